"""The launcher's own lines to the person, which may quote an agent."""

import os
from contextlib import suppress


def printable(line: str) -> str:
    """Part of a notice is the agent's, and must not move the cursor or reorder the rest."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)


def tell_plainly(line: str) -> None:
    """Tell the person on standard error, when the launcher has not taken a terminal."""
    with suppress(OSError):
        os.write(2, f"{printable(line)}\n".encode())


def notice(line: str, *, is_full_screen: bool) -> bytes:
    """A program that draws the screen would lose its place after a new line, so it is drawn over."""
    text = printable(line).encode()
    if is_full_screen:
        return b"\a\x1b7\x1b[H\x1b[0;7m%b\x1b[0m\x1b[K\x1b8" % text
    return b"\r\n%b\r\n" % text
