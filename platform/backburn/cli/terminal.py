"""Printing text that others wrote."""

import sys


def printable(text: str) -> str:
    """Escape whatever a terminal would act on or hide."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def tell(message: str) -> None:
    """Say something to the person, leaving standard output for the result."""
    print(printable(message), file=sys.stderr, flush=True)
