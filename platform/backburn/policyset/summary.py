"""What a policy file changes of its packs, in words, so that its author can see that it was understood."""

from collections.abc import Iterator

from pydantic import BaseModel

from backburn.core.jsons import Json
from backburn.files.yaml_files import as_yaml
from backburn.policyset.policy_file import PolicyFile
from backburn.policyset.policy_set import PolicyEntry, PolicySet
from backburn.policyset.registry import registry

_MOST_LISTED = 20


def tuning_in_words(file: PolicyFile, policies: PolicySet) -> Iterator[str]:
    tuning = policies.catalogue.tuning
    for heading, listed in [
        ("Part of every workspace", tuning.workspace_folders),
        ("May be read, and not sent to", tuning.readable_sites),
        ("Protected, besides the default branch", tuning.protected_branches),
    ]:
        if listed:
            more = f" and {len(listed) - _MOST_LISTED:,} more" if listed[_MOST_LISTED:] else ""
            yield f"{heading}: {', '.join(listed[:_MOST_LISTED])}{more}"
    for name, entry in file.written.get("policies", {}).items():
        if "use" not in entry:
            changes = _changes(file.inherited["policies"][name], file.document["policies"][name])
            yield f"{name}: {'; '.join(changes) or 'the same as in its pack'}"


def dropped_settings(file: PolicyFile) -> Iterator[str]:
    """An entry that repeats its pack's `use` replaces that entry, which is easy to do by mistake."""
    for name, entry in file.written.get("policies", {}).items():
        theirs = file.inherited["policies"].get(name)
        if not theirs or theirs["use"] != entry.get("use"):
            continue
        if dropped := [
            each for each in theirs.get("with", {}) if each not in entry.get("with", {})
        ]:
            yield (
                f"{name}: it replaces the pack's entry, and so drops that entry's "
                f"{', '.join(f'`{each}`' for each in dropped)}. To keep the rest, leave out `use`."
            )


def _changes(before: Json, after: Json) -> Iterator[str]:
    policy = registry().find(before["use"]).policy
    yield from _changed_settings(policy, before.get("with", {}), after.get("with", {}))
    yield from _changed_settings(PolicyEntry, before | {"with": {}}, after | {"with": {}})


def _changed_settings(model: type[BaseModel], before: Json, after: Json) -> Iterator[str]:
    old, new = dict(model.model_validate(before)), dict(model.model_validate(after))
    for name, value in after.items():
        was = old.get(name)
        if was == new.get(name):
            continue
        if isinstance(value, list) and before.get(name) and model is not PolicyEntry:
            yield f"{len(value) - len(before[name])} more in `{name}`, before the pack's"
        elif isinstance(was, str | int) and isinstance(new[name], str | int):
            yield f"`{name}` is {_text(new[name])}, not {_text(was)}"
        else:
            yield f"`{name}` is {_text(value)}"


def _text(value: Json) -> str:
    return as_yaml({"a": value}, flow=True).strip().removeprefix("{a: ").removesuffix("}")
