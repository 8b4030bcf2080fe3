"""What someone who misspelt a name probably meant."""

from collections.abc import Iterable
from difflib import get_close_matches


def suggestion(word: str, known: Iterable[str]) -> str:
    choices = list(known)
    if close := get_close_matches(word[:100].lower(), choices, n=1):
        return f" Did you mean {close[0]!r}?"
    return f" Choose from: {', '.join(sorted(choices))}."
