"""What reaches the person's terminal: a program's output, and the undoing of modes."""

import re

_MODE = re.compile(rb"\x1b\[\?([\d;]{1,64})([hl])|\x1b\[([<>])(\d{0,4})u|\x1b\[>4(?:;(\d))?m")
_LONGEST_MODE = 72
_CURSOR = b"25"
# Application keys, the other screen, mouse and focus reports, bracketed paste, and held drawing.
_OFF_IN_A_SHELL = b"1 47 1047 1049 1000 1002 1003 1004 1006 2004 2026 2031".split()
_MOST_KEYBOARDS = 64
# A terminal skips most control characters within a sequence, and some skip all that is not ASCII.
_ESCAPE = rb"\x1b[\x00-\x17\x19\x1c-\x1f\x7f-\xff]*"
_COMMAND = rb"(?:%b\]|\xc2\x9d)" % _ESCAPE
# Titles, colours, links, notifications, the pointer's shape, and a shell's marks.
_HARMLESS = rb"(?:[012489]|1[012]|22|99|104|11[012]|133|777)[;\x07\x1b]"
_OTHER_COMMAND = re.compile(rb"%b(?!%b)" % (_COMMAND, _HARMLESS))
_UNFINISHED = re.compile(rb"(?:%b\d{0,3}|%b|\xc2)\Z" % (_COMMAND, _ESCAPE))
_LONGEST_UNFINISHED, _CANCEL = 64, b"\x18"


class CommandFilter:
    """Voids the operating system commands (OSC) that act outside the window, as on the clipboard."""

    def __init__(self) -> None:
        self._held = b""

    def passed(self, output: bytes) -> bytes:
        """The start of a sequence, which shows nothing yet, waits for the rest."""
        text, self._held = self._held + output, b""
        if unfinished := _UNFINISHED.search(text):
            text, self._held = text[: unfinished.start()], unfinished[0]
            if len(self._held) > _LONGEST_UNFINISHED:
                self._held = _CANCEL
        # A terminal discards a command whose number it does not know.
        return _OTHER_COMMAND.sub(rb"\g<0>9999;", text)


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
