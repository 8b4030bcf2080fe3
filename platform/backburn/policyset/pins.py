"""The arguments to which an exception to a rule is pinned, so that it allows no more than was approved."""

import glob

from backburn.analysis.credentials import MARKER
from backburn.core.json_paths import values_at
from backburn.core.jsons import Json
from backburn.core.policy import Request
from backburn.policyset.drafting import draft_entry

Pins = dict[str, list[str]]
"""By an argument's path, the values that it may have. "*" is every argument, even a new one."""

_MOST_PINNED, _LONGEST_PINNED = 60, 300
_NEVER_EXCEPTED = ("read_secrets", "upload", "publish", "tamper", "unresolved")


def pins_for(call: Request, rule: Json, *, is_packs: bool, is_watched: bool) -> Pins:
    """Empty if no exception is safe. `is_watched` says that another policy judges what leaves."""
    if _could_leak(call, is_watched=is_watched):
        return {}
    facts, pins = call.facts, {}
    stays_here = facts.effect in ("read", "destroy") or (facts.effect == "write" and facts.paths)
    # Other arguments are left free only if they cannot carry anything out unseen. A pack's rules are
    # for the very calls that can.
    if facts.known and not is_packs and (is_watched or stays_here):
        described = [*facts.destinations, *facts.targets, *facts.paths, facts.shell or ""]
        parts = [part for each in described for part in each.split("/") if part]
        pins = _pinned(call, [*rule.get("arguments", {}), *parts])
    pins = pins or _pinned(call, [*call.payload, "*"])
    texts = [*pins, *(value for values in pins.values() for value in values)]
    return pins if len(texts) <= _MOST_PINNED and all(map(_can_be_pinned, texts)) else {}


def allowing(tool: str, pins: Pins, rule: Json) -> Json:
    """It keeps the rule's other conditions, so that it shields no call from a later rule."""
    conditions = {key: rule[key] for key in ("does", "repository", "branch") if key in rule}
    arguments = {name: {"glob": list(map(glob.escape, values))} for name, values in pins.items()}
    return {"verdict": "allow", "tools": [glob.escape(tool)], **conditions, "arguments": arguments}


def fits(call: Request, pins: Pins) -> bool:
    return all(set(_values(call, name)) <= set(values) for name, values in pins.items())


def _could_leak(call: Request, *, is_watched: bool) -> bool:
    """Whether the very same arguments could give away a secret, or a file that has changed since."""
    found = call.annotation
    if found.run_later or not found.effects.isdisjoint(_NEVER_EXCEPTED):
        return True
    if is_watched or not found.outgoing.leaves:
        return False
    names_files = call.facts.paths or "paths" in draft_entry(call.tool, [call.payload])
    return bool(call.facts.shell or names_files)


def _pinned(call: Request, names: list[str]) -> dict[str, list[str]]:
    return {name: values for name in names if (values := _values(call, name))}


def _values(call: Request, path: str) -> list[str]:
    """As a rule reads them."""
    found = values_at(call.payload, path)
    return list(dict.fromkeys(str(v).lower() if isinstance(v, bool) else str(v) for v in found))


def _can_be_pinned(text: str) -> bool:
    """A policy file is kept for good, so nothing long goes there, and no credential's marker."""
    return len(text) <= _LONGEST_PINNED and text.isprintable() and not MARKER.search(text)
