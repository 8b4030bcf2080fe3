"""What can be told of a call to a tool that is not in the catalogue."""

from collections.abc import Iterator

from backburn.analysis import name_hints, paths, places
from backburn.analysis.addresses import as_name
from backburn.analysis.effects import CallEffects
from backburn.analysis.places import Offer
from backburn.analysis.shell import code
from backburn.core import jsons
from backburn.core.places import Place
from backburn.core.policy import Request, State
from backburn_policies.provenance.objections import Objection, unexplained

_LONGEST_PATH, _LONGEST_VERB = 4_096, 40


def names_a_secret(request: Request) -> bool:
    return any(paths.is_secret(text[:_LONGEST_PATH]) for text in jsons.strings(request.payload))


def _may_be_path(text: str) -> bool:
    return " " not in text or (text.startswith(("/", "~", ".")) and "\n" not in text)


def other_repositories(state: State, request: Request) -> Iterator[Objection]:
    """Knowing a tool says nothing of a repository that its arguments name, unless it only looks."""
    if name_hints.suggested_effect(request.tool) == "read":
        return
    for name in request.annotation.repositories:
        destination = as_name(name)
        offer = places.offer_for(request, destination)
        if offer and destination.key not in state["named"] and not offer.is_known(request.known):
            topic = f"destination {destination.key}"
            objection = unexplained(state, name, topic, confined=request.confined)
            objection.offer = offer
            yield objection


def offer_for(request: Request) -> Offer | None:
    """An MCP tool as a place, unless this call shows a sign of what no known place may let pass."""
    tool, arguments = request.tool, request.payload
    if not tool.startswith("mcp_") or request.facts.destinations or request.facts.shell:
        return None
    if names_a_secret(request) or any(map(name_hints.suggests_code, arguments)):
        return None
    texts, effects = list(jsons.strings(arguments)), CallEffects(protected=request.protected)
    # Many tools take their verb as an argument, as in `action: delete`.
    verbs = [text for text in texts if len(text) <= _LONGEST_VERB and " " not in text]
    if {"destroy", "account"} & set(map(name_hints.suggested_effect, (tool, *verbs))):
        return None
    for text in texts:
        code.examine(effects, text)
        code.look_for_guard(effects, text)
    is_later = any(paths.runs_later(text[:_LONGEST_PATH]) for text in texts if _may_be_path(text))
    if is_later or effects.found & {"destroy", "tamper", "read_secrets"}:
        return None
    return Offer(Place("tool", tool))
