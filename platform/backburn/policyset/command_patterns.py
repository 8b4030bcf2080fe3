"""From held scripts to the commands that they were held for, and to entries for `allow_commands`."""

import shlex
from collections import Counter

from backburn.analysis import named_commands
from backburn.core.annotation import CallEffect
from backburn.core.policy import Request

Words = tuple[str, ...]

_HELD_FOR: frozenset[CallEffect] = frozenset({"destroy", "force_push", "upload", "approve"})
_OFTEN, _MOST_OFFERED = 2, 5


def held_commands(request: Request) -> list[Words]:
    """Those of its commands that naming would excuse. One that names an address is left to its place."""
    effects = request.annotation.effects
    if effects & named_commands.NEVER_EXCUSED or effects.isdisjoint(_HELD_FOR):
        return []
    held, script = [], named_commands.script_of(request)
    for words in dict.fromkeys(c.words for c in named_commands.plain_commands(script)):
        found = named_commands.alone(request, words)
        is_placed = found.destinations or found.git.posts
        if found.effects & _HELD_FOR and not (is_placed or "publish" in found.effects):
            held.append(words)
    return held


def widened(request: Request, words: Words) -> Words:
    """With `*` for a last word that names something after a subcommand, unless that is a file."""
    before = [word for word in words[:-1] if not word.startswith("-")]
    if len(before) < 2 or not named_commands.matches("*", words[-1:]):
        return words
    found = named_commands.alone(request, words)
    # A Git command's last word may be a file too, or the commit that work is lost to.
    is_about_files = found.paths or (words[0] == "git" and words[1] not in ("branch", "push"))
    # In `npm run db:drop`, the last word says what is done, and is no name.
    is_name = named_commands.alone(request, (*words[:-1], "name")).effects == found.effects
    return (*words[:-1], "*") if is_name and not is_about_files else words


def kind_of(request: Request) -> tuple[Words, ...]:
    """Calls with the same value were held for the same commands."""
    return tuple(sorted({widened(request, words) for words in held_commands(request)}))


def patterns_for(requests: list[Request]) -> list[list[str]]:
    """First the commands that were repeated exactly, and then with a wildcard where they differed."""
    held = [(request, words) for request in requests for words in held_commands(request)]
    exact = Counter(words for _, words in held if "*" not in "".join(words))
    variants: dict[Words, list[Words]] = {}
    for request, words in held:
        if words in exact:
            variants.setdefault(widened(request, words), []).append(words)
    repeated = [words for words, count in exact.items() if count >= _OFTEN]
    general = [
        wide if len(set(each)) > 1 else each[0]
        for wide, each in variants.items()
        if len(each) >= _OFTEN
    ]
    return [
        sorted(map(_spelled, each))
        for each in (repeated, general)
        if 0 < len(each) <= _MOST_OFFERED
    ]


def _spelled(words: Words) -> str:
    return " ".join(word if word == "*" else shlex.quote(word) for word in words)
