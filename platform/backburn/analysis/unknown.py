"""The mark for text that only running a script would reveal."""

UNKNOWN = "\0"
"""Stands, inside a word, for whatever cannot be known without running something."""


def as_if_known(word: str) -> str:
    """With a letter for each unknown part, where not knowing it is no reason for doubt."""
    return word.replace(UNKNOWN, "x")
