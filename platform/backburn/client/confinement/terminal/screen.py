"""What the launcher itself writes to a terminal: a notice, and the undoing of a program's modes."""

import re

_MODE = re.compile(rb"\x1b\[\?([\d;]{1,64})([hl])|\x1b\[([<>])(\d{0,4})u|\x1b\[>4(?:;(\d))?m")
_LONGEST_MODE = 72
_CURSOR = b"25"
# Application keys, the other screen, mouse and focus reports, bracketed paste, and held drawing.
_OFF_IN_A_SHELL = b"1 47 1047 1049 1000 1002 1003 1004 1006 2004 2026 2031".split()
_MOST_KEYBOARDS = 64


class Modes:
    """The modes that a program has set. One that is killed leaves them, and the shell unusable."""

    def __init__(self) -> None:
        self._undoing: dict[bytes, bytes] = {}
        self._keyboards, self._tail = 0, b""

    def note(self, output: bytes) -> None:
        text, end = self._tail + output, 0
        for found in _MODE.finditer(text):
            numbers, switch, stack, count, other_keys = found.groups()
            end = found.end()
            if numbers:
                for number in numbers.split(b";"):
                    self._switch(number, is_on=switch == b"h")
            elif stack:
                change = 1 if stack == b">" else -int(count or 1)
                self._keyboards = min(max(self._keyboards + change, 0), _MOST_KEYBOARDS)
            else:
                self._undoing[b"keys"] = b"" if other_keys in (None, b"0") else b"\x1b[>4m"
        self._tail = text[max(end, len(text) - _LONGEST_MODE) :]

    def undoing(self) -> bytes:
        return b"\x1b[<u" * self._keyboards + b"".join(self._undoing.values())

    def _switch(self, number: bytes, *, is_on: bool) -> None:
        if number == _CURSOR:
            self._undoing[number] = b"" if is_on else b"\x1b[?25h"
        elif number in _OFF_IN_A_SHELL:
            self._undoing[number] = b"\x1b[?%bl" % number if is_on else b""


def printable(line: str) -> str:
    """Part of a notice is the agent's, and must not move the cursor or reorder the rest."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)


def notice(line: str, *, is_full_screen: bool) -> bytes:
    """A program that draws the screen would lose its place after a new line, so it is drawn over."""
    text = printable(line).encode()
    if is_full_screen:
        return b"\a\x1b7\x1b[H\x1b[0;7m%b\x1b[0m\x1b[K\x1b8" % text
    return b"\r\n%b\r\n" % text
