"""What is read from a repository is confidential to it, unless the repository is known to be public."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from backburn.analysis import results
from backburn.core.json_paths import joined_at
from backburn.core.jsons import Json
from backburn.core.policy import Request, State
from backburn_policies.provenance import remotes

UNKNOWN = ""
"""Stands for a repository that a result does not name."""

_IN_A_URL = re.compile(r"https?://[^/]+/(?:api/v3/)?(?:repos/)?([\w.-]+/[\w.-]+)")


def written_by(state: State, call: Request) -> list[str]:
    facts = call.facts
    if facts.shell:
        names = list(call.annotation.repositories)
        if not call.confined:  # there, a push is judged when it is made
            names += remotes.targets_of(state, call)
        return [name.lower() for name in names if name]
    if not facts.repository or facts.effect == "read":
        return []
    return [name.lower() for name in joined_at(call.payload, facts.repository)] or [UNKNOWN]


def listed_in(result: Json) -> Iterator[tuple[str, bool]]:
    """The repository of each item that a search found, and whether the server calls it public."""
    for structure in results.structures(result, every_block=True):
        items = structure
        if isinstance(structure, dict):
            items = structure.get("items", [] if structure.get("total_count") == 0 else None)
        if isinstance(items, list):
            yield from map(_source, items)
        elif structure:
            yield UNKNOWN, False


def _source(item: Json) -> tuple[str, bool]:
    if not isinstance(item, dict):
        return UNKNOWN, False
    about = item.get("repository", item)
    if isinstance(about, str):
        return about.lower(), False
    if isinstance(about, dict) and isinstance(about.get("full_name"), str):
        return about["full_name"].lower(), about.get("private") is False
    in_url = _IN_A_URL.match(str(item.get("repository_url") or item.get("html_url")))
    return in_url[1].lower() if in_url else UNKNOWN, False


def private_in(state: State, public: list[str], call: Request) -> dict[str, int | None]:
    """Each repository that has been read and is not known to be public, with the step that read it.

    A command can read one and write elsewhere in the same call, which has no step yet.
    """
    reads: dict[str, int | None] = dict(state["repositories"])
    for name in call.annotation.repositories_read if call.facts.shell else ():
        reads.setdefault(name, None)
    return {
        name: read
        for name, read in reads.items()
        if name == UNKNOWN
        or not (name in state["public"] or any(fnmatchcase(name, glob.lower()) for glob in public))
    }
