"""Checking a claim, made inside the sandbox, that a person wrote a prompt.

Any process there can make the claim. The launcher owns the command line and the keyboard, so it
believes only whole words that came through one of them, in their order, and only once.
"""

from bisect import bisect_right
from collections import defaultdict, deque

_MOST_LINES = 200
_LONGEST_PROMPT = 2**20
_QUOTES = "'\"`\\"  # a shell removes these, and a client takes a backslash to continue a line


class PersonsWords:
    def __init__(self, arguments: list[str]) -> None:
        """`arguments` are those that give a coding client its first prompt."""
        self._arguments = arguments
        self._lines: deque[str] = deque(maxlen=_MOST_LINES)

    def note_line(self, line: str) -> None:
        self._lines.append(line)

    def take(self, claimed: str) -> str:
        """The part of a prompt that a person gave, which may be none. It cannot be claimed again."""
        arguments, self._arguments = self._arguments, []
        words = claimed.split() if len(claimed) <= _LONGEST_PROMPT else []
        found, _ = _found_in(arguments, words)
        if len(found) < len(words):
            typed, last_line = _found_in(list(self._lines), words)
            if len(typed) > len(found) and _is_most(typed, words):
                found = typed
                # Earlier lines go too: they were answers to the client's menus, or abandoned.
                for _ in range(last_line + 1):
                    self._lines.popleft()
        if not _is_most(found, words):
            return ""
        return claimed if len(found) == len(words) else " ".join(found)

    def forget_arguments(self) -> None:
        """The agent has begun to act, so a prompt that was not yet reported never will be."""
        self._arguments = []


def _is_most(found: list[str], words: list[str]) -> bool:
    """A client may complete or respell a few words. Fewer than half in common is another text."""
    return bool(found) and 2 * len(found) >= len(words)


def _found_in(lines: list[str], words: list[str]) -> tuple[list[str], int]:
    """Those of the words that the lines hold in the same order, and the last line that holds one."""
    places: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for number, line in enumerate(lines):
        for index, word in enumerate(line.split()):
            places[word.strip(_QUOTES)].append((number, index))
    found, place = [], (-1, -1)
    for word in words:
        options = places.get(word.strip(_QUOTES), [])
        if (index := bisect_right(options, place)) < len(options):
            found.append(word)
            place = options[index]
    return found, place[0]
