"""The changes to a policy file that might quiet a kind of hold, narrowest first.

None of them lifts a hold on confidential content or a credential. One that opens a way out is
offered only where a policy such as `provenance` goes on watching what leaves, for every agent.
"""

import glob
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

from backburn.analysis import named_commands, paths
from backburn.analysis.calls import effects_of
from backburn.analysis.places import registrable_domain
from backburn.core.jsons import Json
from backburn.core.places import PlaceKind
from backburn.core.policy import Request
from backburn.core.records import Entry
from backburn.policyset import pins
from backburn.policyset.command_patterns import patterns_for
from backburn.policyset.policy_file import PolicyFile
from backburn.policyset.policy_set import ActivePolicy
from backburn.policyset.source_edits import Edit
from backburn.policyset.trials import Trial, asks_on
from backburn.policyset.tuning import why_not_a_site, why_not_a_workspace

Breadth = Literal["site", "folder", "tool", "exception", "command", "kind"]

_MOST_HOSTS = 3
# By policy and setting. Those that can let data out, such as `upload` and `run_later`, are left out.
# So are those that lose work, since approving one removal says nothing of the next.
_KINDS = {
    "shell": {
        "leave_workspace": "every change outside the workspace",
        "feature_push": "every push of a feature branch to the workspace's own remotes",
        "push": "every push that overwrites nothing, even of a tag or to the default branch",
        "approve": "every approval of a pull request",
    },
    "provenance": {
        "push": "every confined push that overwrites nothing, the default branch included",
    },
}
_PUSHES = ("feature_push", "push")


@dataclass(frozen=True)
class Remedy:
    breadth: Breadth
    description: str
    edit: Edit
    bears_on: Callable[[Request], bool]
    """Whether it could make a difference to another request. In doubt, it could."""


def remedies(file: PolicyFile, active: Trial, cards: list[Entry], draft: Json) -> Iterator[Remedy]:
    """For cards of one kind. Whether each one works is for a trial to show.

    `draft` is the catalogue entry that is drafted for the first card's tool, if it has none.
    """
    requests = [active.request(card) for card in cards]
    if requests[0].kind != "call":
        return
    is_watched = active.is_watched
    for sites in _offered(active, cards, "site") if is_watched else ():
        yield from _sites(sites, requests)
    for folders in _offered(active, cards, "folder"):
        yield from _folders(folders)
    if is_watched and draft:
        yield from _catalogue_entry(requests, draft)
    for card, request in zip(cards, requests, strict=True):
        for policy, judgement in active.objections(card).items():
            if policy.entry.use == "tool_rules" and judgement.verdict == "ask":
                number = int(judgement.topics[0]) if judgement.topics else None
                yield from _exception(file, policy, number, request, is_watched=is_watched)
    asking = {ask.name for ask in asks_on(cards[0])}
    for policy in active.policies.policies:
        if policy.name in asking and policy.entry.use == "shell":
            yield from _commands(policy, requests, is_watched=is_watched)
    for policy in active.policies.policies:
        if policy.name in asking and policy.entry.use in _KINDS:
            yield from _kinds(policy, requests[0], is_watched=is_watched)


def _offered(active: Trial, cards: list[Entry], kind: PlaceKind) -> list[list[str]]:
    """Each list of such places that one of the cards would offer now. An old card has none of its own."""
    found: list[list[str]] = []
    for card in cards:
        places = [place for each in active.objections(card).values() for place in each.places]
        names = sorted({place.name for place in places if place.kind == kind})
        if names and names not in found:
            found.append(names)
    return found


def _sites(sites: list[str], requests: list[Request]) -> Iterator[Remedy]:
    # An address or an internal name may answer a plain read with secrets, so none is offered.
    if any(":" in site or registrable_domain(site) != site for site in sites):
        return
    hosts = {
        each.host
        for request in requests
        for each in request.annotation.destinations
        if each.host and each.is_within(sites) and not each.in_content
    }
    if 0 < len(hosts) <= _MOST_HOSTS and not any(map(why_not_a_site, hosts)):
        yield _readable(sorted(hosts))
    yield _readable(sites)


def _readable(sites: list[str]) -> Remedy:
    return Remedy(
        "site",
        f"Let agents read {' and '.join(sites)}. Sending there is still held, and so is a read "
        "that could carry something confidential.",
        Edit(("readable_sites",), list(sites)),
        lambda request: any(each.is_within(sites) for each in request.annotation.destinations),
    )


def _folders(folders: list[str]) -> Iterator[Remedy]:
    if any(re.search(r"[*?$]|, ", f) or why_not_a_workspace(f) for f in folders):
        return

    def works_there(request: Request) -> bool:
        if "leave_workspace" not in request.annotation.effects:
            return False
        outside = [paths.homely(path) for path in effects_of(request).outside]
        return any(paths.is_under(path, paths.homely(f)) for path in outside for f in folders)

    yield Remedy(
        "folder",
        f"Count {' and '.join(folders)} as part of every workspace. Secrets, destroying and files "
        "that run later are still held there.",
        Edit(("workspace_folders",), list(folders)),
        works_there,
    )


def tool_edit(tool: str, entry: Json) -> Edit:
    # An agent chose this name. As a glob it could cover other tools.
    return Edit(("tools",), {glob.escape(tool): entry})


def _catalogue_entry(requests: list[Request], entry: Json) -> Iterator[Remedy]:
    tool = requests[0].tool
    if any(request.tool != tool for request in requests):
        return
    # Only its name says that what it is given stays on this machine.
    if entry["effect"] in ("read", "write"):
        return
    yield Remedy(
        "tool",
        f"Add {tool} to the catalogue. The entry is drafted from its name and its calls, so check "
        "what the tool really does.",
        tool_edit(tool, entry),
        lambda request: request.tool == tool,
    )


def _exception(
    file: PolicyFile, policy: ActivePolicy, number: int | None, call: Request, *, is_watched: bool
) -> Iterator[Remedy]:
    """An allow just before the rule that asked, or before the default if `number` is None."""
    own = file.written.get("policies", {}).get(policy.name, {}).get("with", {}).get("rules", [])
    rule = policy.entry.parameters["rules"][number - 1] if number else {}
    is_packs = number is not None and number > len(own)
    if pinned := pins.pins_for(call, rule, is_packs=is_packs, is_watched=is_watched):
        allow = pins.allowing(call.tool, pinned, rule)
        yield Remedy(
            "exception",
            f"Make an exception in {policy.name} for {call.tool}, with these arguments.",
            Edit(("policies", policy.name, "with", "rules"), [allow], number and number - 1),
            lambda other: other.tool == call.tool and pins.fits(other, pinned),
        )


def _commands(
    policy: ActivePolicy, requests: list[Request], *, is_watched: bool
) -> Iterator[Remedy]:
    if not is_watched and any(request.annotation.outgoing.leaves for request in requests):
        return
    for patterns in patterns_for(requests):
        wildcard = " `*` is any one word but an option." if "*" in "".join(patterns) else ""
        yield Remedy(
            "command",
            f"Allow {'these commands' if patterns[1:] else 'this command'}, for every agent and "
            f"workspace.{wildcard} The rest of a script is still judged, and nothing confidential "
            "may leave.",
            Edit(("policies", policy.name, "with", "allow_commands"), list(patterns)),
            partial(_runs_any, patterns),
        )


def _runs_any(patterns: list[str], request: Request) -> bool:
    plain = named_commands.plain_commands(named_commands.script_of(request))
    commands = [*request.annotation.commands, *(command.words for command in plain)]
    return any(named_commands.matches(each, words) for each in patterns for words in commands)


def _kinds(policy: ActivePolicy, request: Request, *, is_watched: bool) -> Iterator[Remedy]:
    held = [
        kind
        for kind in _KINDS[policy.entry.use]
        if kind in _kinds_of(request)
        and getattr(policy.policy, kind) in ("ask", None)
        and (is_watched or kind not in _PUSHES)
    ]
    for kind in held:
        yield _allowing(policy, [kind])
    if len(held) > 1:
        yield _allowing(policy, held)


def _kinds_of(request: Request) -> set[str]:
    kinds: set[str] = {*request.annotation.effects}
    if "push" in kinds:
        kinds.add("feature_push")
    return kinds


def _allowing(policy: ActivePolicy, kinds: list[str]) -> Remedy:
    words = ", and ".join(_KINDS[policy.entry.use][kind] for kind in kinds)
    return Remedy(
        "kind",
        f"Allow {words}. That includes what an injected agent tries.",
        Edit(("policies", policy.name, "with"), dict.fromkeys(kinds, "allow")),
        lambda request: not _kinds_of(request).isdisjoint(kinds),
    )
