"""A catalogue entry for an unknown tool, guessed from its name, its schema and its calls so far.

People confirm drafts without much thought, so a draft errs towards holding: it never trusts or
vouches, and an argument whose use it cannot tell is taken for a destination.
"""

import re
from collections.abc import Iterator

from backburn.analysis.addresses import addresses_in, whole
from backburn.analysis.name_hints import suggested_effect, suggests_destination, words_of
from backburn.core.catalogue import Effect
from backburn.core.jsons import Json

_CONTENT_WORDS = set(
    "subject title body text message content description comment note summary string html "
    "format mode encoding limit count amount date time priority status".split()
)
_PATH_WORDS = set(
    "path paths file files filename filepath dir directory folder attachment attachments".split()
)
_MOST_PATHS, _DEEPEST = 40, 6


def draft_entry(
    tool: str, samples: list[dict[str, Json]], definition: Json = None
) -> dict[str, Json]:
    definition = _mapping(definition)
    effect = _effect(tool, _mapping(definition.get("annotations")))
    examples = [*samples, _example_of(definition.get("inputSchema"))]
    leaves = [leaf for example in examples for leaf in _leaves("", example)]
    destinations = [path for path, value in leaves if _is_destination(path, value)]
    others = [(path, value) for path, value in leaves if path not in destinations]
    paths = [path for path, value in others if _is_path(tool, path, value)]
    content = [
        path for path, _ in others if path not in paths and _last_word(path) in _CONTENT_WORDS
    ]
    if effect == "read":
        # Even a read may visit an address that it is given, and a search may be someone else's.
        # Only a path shows that what it is given stays on this machine.
        if paths and not destinations:
            content, destinations = [], ["*"]
        else:
            effect, content = "fetch", []
    elif effect == "write" and paths:
        destinations.append("*")
    elif effect in ("write", "send"):
        # A write with no path may be a post, so it has to say where it goes.
        effect = "send"
        destinations += [
            path
            for path, value in others
            if path not in paths + content and not isinstance(value, bool)
        ]
        if destinations:
            destinations = [*list(dict.fromkeys(destinations))[: _MOST_PATHS - 1], "*"]
    lists = {"destinations": destinations, "content": content, "paths": paths}
    return {"effect": effect} | {
        key: list(dict.fromkeys(found))[:_MOST_PATHS] for key, found in lists.items() if found
    }


def _effect(tool: str, hints: dict[str, Json]) -> Effect:
    """Hints are the server's own claims, so they do not overrule a name that says worse."""
    if hints.get("destructiveHint") is True:
        return "destroy"
    return suggested_effect(tool) or ("read" if hints.get("readOnlyHint") is True else "send")


def _last_word(path: str) -> str:
    return "".join(words_of(path)[-1:])


def _is_destination(path: str, value: Json) -> bool:
    if isinstance(value, bool):
        return False
    if suggests_destination(path.rpartition(".")[2]):
        return True
    if not isinstance(value, str) or _last_word(path) in _PATH_WORDS | _CONTENT_WORDS:
        return False
    return next(addresses_in(value[:300]), None) is not None and whole(value)[0].kind != "name"


def _is_path(tool: str, path: str, value: Json) -> bool:
    if not isinstance(value, str):
        return False
    word = _last_word(path)
    if word in _PATH_WORDS:
        return word != "file" or not value.isalnum()  # a file may be known by its id
    # As in move_file(source, destination) and read_file(name).
    is_about_files = bool(_PATH_WORDS & {*words_of(tool.rpartition("__")[2]), *words_of(path)})
    if is_about_files and word in ("name", "source", "src", "destination", "dst", "target"):
        return True
    return word not in _CONTENT_WORDS and bool(
        re.fullmatch(r"(?:~|\.\.?)?/\S+|[\w./-]+\.[a-z]{1,4}", value)
    )


def _mapping(value: Json) -> dict[str, Json]:
    return value if isinstance(value, dict) else {}


def _example_of(schema: Json, depth: int = 0) -> Json:
    """A value of the shape that a JSON Schema describes."""
    schema = _mapping(schema)
    if depth < _DEEPEST and (properties := _mapping(schema.get("properties"))):
        return {name: _example_of(each, depth + 1) for name, each in properties.items()}
    if depth < _DEEPEST and "items" in schema:
        return [_example_of(schema["items"], depth + 1)]
    if schema.get("type") == "boolean":
        return False
    return 0 if schema.get("type") in ("integer", "number") else ""


def _leaves(path: str, value: Json) -> Iterator[tuple[str, Json]]:
    if isinstance(value, dict):
        for key, item in value.items():
            if re.fullmatch(r"[\w-]{1,64}", key):
                yield from _leaves(f"{path}.{key}".lstrip("."), item)
    elif isinstance(value, list):
        for item in value[:5]:
            yield from _leaves(path, item)
    elif path:
        yield path, value
