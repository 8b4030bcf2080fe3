"""Why no change is offered for a hold, and what a person can do instead."""

import re

from backburn.analysis import places
from backburn.core.annotation import CallEffect
from backburn.core.records import Entry
from backburn.policyset.command_patterns import held_commands
from backburn.policyset.trials import Trial, asks_on

_AFTER_A_REPOSITORY = re.compile(r"read (?:of|from) (?:a|one) repository|repository that was read")
_PUBLIC = (
    "These came of reading a repository. If it is public, name it in provenance's "
    "`public_repositories`, which quiets them."
)
_BY_EFFECT: dict[CallEffect, str] = {
    "tamper": "No change is offered for touching Backburn or a client's hooks.",
    "read_secrets": "No change is offered for reading secrets.",
    "unresolved": "A command that is not understood could do anything, so no change is offered. "
    "Have the agent spell out the part in doubt.",
    "publish": "No change is offered for making something public.",
}


def why_unexplained(card: Entry) -> str:
    if _came_of_a_repository(card):
        return _PUBLIC
    return "These depend on more than the request, such as the session's past, so no change is offered."


def why_no_remedy(active: Trial, card: Entry) -> str:
    request = active.request(card)
    found = request.annotation
    if request.kind != "call":
        return f"Changes are offered only for calls, and this is a {request.kind}."
    if _came_of_a_repository(card):
        return _PUBLIC
    if why := next((why for effect, why in _BY_EFFECT.items() if effect in found.effects), None):
        return why
    remember = " Approve and remember, on the next card, quiets it." if card.decision.places else ""
    if found.run_later:
        return f"No change is offered for a file that runs later, unjudged.{remember}"
    if not active.is_watched and (found.outgoing.leaves or "push" in found.effects):
        return "No way out is offered unless `provenance` is enforced for every agent."
    if found.destinations and found.outgoing.has_content and request.facts.known:
        return f"No change is offered for sending data to a place.{remember}"
    if held_commands(request):
        return "No command was approved twice in a form that `allow_commands` could name."
    if request.facts.shell and found.effects & {"destroy", "force_push", "upload"}:
        return (
            "`allow_commands` names only a command that is spelled out, with no variable, glob or "
            "input, and allowing the whole kind would be too wide."
        )
    urls = [each for each in found.destinations if each.kind == "url"]
    if request.facts.known and not all(map(places.is_public, urls)):
        return f"Only a public site is offered, since an internal one may answer with secrets.{remember}"
    if not request.facts.known:
        return f"Check what this tool really does, and then add it to the catalogue.{remember}"
    if remember:
        return f"No setting is as narrow as this place.{remember}"
    if any(policy.entry.use == "tool_rules" for policy in active.objections(card)):
        return "An exception needs the same arguments twice, and none that could carry data out."
    return "Only allowing the whole kind of hold would quiet these, and that is too wide to offer."


def _came_of_a_repository(card: Entry) -> bool:
    return any(_AFTER_A_REPOSITORY.search(ask.reason) for ask in asks_on(card))
