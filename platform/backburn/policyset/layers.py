"""How a policy file is laid over its packs."""

from backburn.core.jsons import Json
from backburn.policyset.policy_set import TUNING_LISTS

LISTS = ("own_domains", *TUNING_LISTS)
"""The top-level settings that are lists of names."""


def merged(layers: list[Json]) -> Json:
    """A later layer's tool or policy replaces an earlier one of the same name. Lists are joined."""
    found: Json = {"own_domains": [], "tools": {}, "policies": {}}
    # The other sections are left out when empty, so that a file without them keeps its digest.
    for layer in layers:
        for name in LISTS:
            if layer.get(name):
                found[name] = _joined(found.get(name, []), layer[name])
        found["tools"] |= layer.get("tools", {})
        for name, entry in layer.get("policies", {}).items():
            earlier = {} if "use" in entry else found["policies"].get(name, {})
            found["policies"][name] = amended(earlier, entry)
        for name, listed in layer.get("confinement", {}).items():
            section = found.setdefault("confinement", {})
            section[name] = _joined(section.get(name, []), listed)
    return found


def amended(entry: Json, changes: Json) -> Json:
    """A pack's policy entry with only those settings changed that `changes` gives.

    A list among its parameters is put before the pack's, so that the file's rules decide first and
    none of the pack's is lost.
    """
    result = entry | changes
    for section in ("with", "approval"):
        if section in entry and isinstance(changes.get(section), dict):
            result[section] = entry[section] | changes[section]
    if isinstance(changes.get("with"), dict):
        for name, theirs in entry.get("with", {}).items():
            if isinstance(theirs, list) and isinstance(changes["with"].get(name), list):
                result["with"][name] = changes["with"][name] + theirs
    return result


def _joined(first: list[str], second: list[str]) -> list[str]:
    return list(dict.fromkeys([*first, *second]))
