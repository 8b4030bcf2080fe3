"""Finding things in arguments and results by the catalogue's paths, such as message.to."""

from collections.abc import Iterator

from backburn.core.jsons import Json


def values_at(value: Json, path: str) -> Iterator[Json]:
    """Every string, number and boolean at or under a path. Lists are looked into at each level."""
    pending = [(value, path)]
    while pending:
        item, rest = pending.pop()
        if isinstance(item, list):
            pending += [(each, rest) for each in reversed(item)]
        elif isinstance(item, dict):
            name, _, deeper = rest.partition(".")
            if name in ("", "*"):
                pending += [(each, deeper) for each in reversed(item.values())]
            else:
                pending += [
                    (item[key], left)
                    for key, left in {name: deeper, rest: ""}.items()
                    if key in item
                ]
        elif rest in ("", "*") and item is not None:
            yield item


def values_at_each(value: Json, paths: list[str]) -> list[Json]:
    return [found for path in paths for found in values_at(value, path)]


def joined_at(value: Json, paths: str) -> list[str]:
    """The one name that several paths, such as owner/repo, make up. None if they are all absent."""
    parts = [",".join(map(str, values_at(value, path))) for path in paths.split("/")]
    return ["/".join(parts)] if any(parts) else []


def keys_at(value: Json, path: str) -> Iterator[str]:
    """Every key under a path."""
    name, _, deeper = path.partition(".")
    for item in value if isinstance(value, list) else ():
        yield from keys_at(item, path)
    for key, item in value.items() if isinstance(value, dict) else ():
        if not path:
            yield key
        if name in ("", "*", key):
            yield from keys_at(item, deeper)


def under(key: str, paths: list[str]) -> list[str]:
    """What is left of each path that leads through this key. An empty one ends at it."""
    parts = (path.partition(".") for path in paths)
    left = [rest for name, _, rest in parts if name in (key, "*")]
    return [*left, ""] if key in paths else left


def without(value: Json, paths: list[str]) -> Json:
    """A copy with nothing at these paths."""
    if isinstance(value, list):
        return [without(item, paths) for item in value]
    if not isinstance(value, dict) or not paths:
        return value
    kept = {}
    for key, item in value.items():
        if "" not in (deeper := under(key, paths)):
            kept[key] = without(item, deeper)
    return kept
