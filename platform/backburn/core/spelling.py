"""How names are spelt: which spellings are one name, and what a misspelling probably meant."""

from collections.abc import Iterable
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import lru_cache
from unicodedata import normalize


def folded_name(name: str) -> str:
    """One form for a name in any case, with its accents in any encoding."""
    return normalize("NFKC", name).casefold().strip()


@lru_cache(maxsize=4096)
def names_actor(pattern: str, name: str) -> bool:
    """Whether a name or a glob means this agent or user, in any case."""
    pattern, name = folded_name(pattern), folded_name(name)
    return name == pattern or fnmatchcase(name, pattern)


def suggestion(word: str, known: Iterable[str]) -> str:
    choices = list(known)
    if close := get_close_matches(word[:100].lower(), choices, n=1):
        return f" Did you mean {close[0]!r}?"
    return f" Choose from: {', '.join(sorted(choices))}."
