"""Turning the bytes that a terminal sends into the lines that a person entered.

A program can make a terminal send text too, by asking for its title or the clipboard. Those replies
come inside control strings, which are skipped whole.
"""

import codecs
import re

_MOST_CHARACTERS = 2**20
_ESCAPE_SECONDS = 0.25  # after this, a lone ESC was the key, and not the start of a sequence
_TOKEN = re.compile(
    r"(?P<text>[^\x00-\x1f\x7f-\x9f]+)"
    r"|(?P<string>\x1b[\]P_^X]|[\x90\x98\x9d-\x9f])"
    r"|\x1b\[M[\s\S]{3}"  # a mouse report of the oldest kind
    r"|(?P<partial>\x1b(?:\[M[\s\S]{0,2}|\[[0-?]{0,64}[ -/]?|O)?\Z)"
    r"|(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1bO.|\x1b[^\x1b]|[\s\S]"
)
_STRING_END = re.compile(r"\x07|\x1b\\|\x9c")
_CLIPBOARD_START = re.compile(rb"(?:\x1b\]|\x9d)(?:52|5522);")  # xterm's, and kitty's
_CLIPBOARD_END, _LONGEST_START = re.compile(rb"[\x00-\x1f\x9c]"), 7
# Two ways to spell a key with its modifiers, which clients ask for: kitty's, and xterm's.
_KITTY_KEY = re.compile(
    r"\x1b\[(?P<code>\d{1,7})(?::\d*){0,2}(?:;(?P<held>\d{0,3})(?::(?P<event>\d))?)?(?:;[\d:]*)?u"
)
_XTERM_KEY = re.compile(r"\x1b\[27;(?P<held>\d{1,3});(?P<code>\d{1,7})(?P<event>)~")
_SHIFT, _ALT, _CONTROL = 1, 2, 4
_RELEASE = "3"
_PRIVATE_USE = 0xE000  # kitty's codes for keys that have no character begin here
_PASTE_START, _PASTE_END = "\x1b[200~", "\x1b[201~"
_SHORT_PASTE_CHARACTERS, _SHORT_PASTE_BREAKS = 800, 2  # as Claude Code has them

# The editing keys that readline and the coding clients share: whether each moves or deletes, and how far.
_EDITS = {
    key: edit
    for edit, keys in {
        ("move", "left"): "\x02 \x1b[D \x1bOD",
        ("move", "right"): "\x06 \x1b[C \x1bOC",
        ("move", "word left"): "\x1bb \x1b[1;3D \x1b[1;5D",
        ("move", "word right"): "\x1bf \x1b[1;3C \x1b[1;5C",
        ("move", "start"): "\x01 \x1b[H \x1bOH \x1b[1~",
        ("move", "end"): "\x05 \x1b[F \x1bOF \x1b[4~",
        ("delete", "left"): "\x7f \x08",
        ("delete", "right"): "\x04 \x1b[3~",
        ("delete", "word left"): "\x17 \x1b\x7f",
        ("delete", "word right"): "\x1bd",
        ("delete", "start"): "\x15",
        ("delete", "end"): "\x0b",
    }.items()
    for key in keys.split(" ")
}


class LineReader:
    def __init__(self, *, skips_long_pastes: bool = False) -> None:
        self._skips_long_pastes, self._paste_start = skips_long_pastes, 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished, self._last_heard = "", 0.0
        self._is_in_string = self._is_pasting = False
        self._line, self._cursor = "", 0

    def feed(self, data: bytes, now: float) -> list[str]:
        """The lines that these bytes complete. `now` is in seconds."""
        text, is_late = self._decoder.decode(data), now - self._last_heard > _ESCAPE_SECONDS
        if not is_late or self._is_in_string or _STRING_END.search(text):
            text = self._unfinished + text
        self._unfinished, self._last_heard = "", now
        lines, position = [], 0
        while position < len(text):
            if self._is_in_string:
                position = self._skip_string(text, position)
                continue
            token = _TOKEN.match(text, position)
            assert token
            position = token.end()
            if token["string"]:
                self._is_in_string = True
            elif token["partial"]:
                self._unfinished = token[0]
            elif line := self._press(_plain_key(token[0])):
                lines.append(line)
        return lines

    def _skip_string(self, text: str, position: int) -> int:
        if end := _STRING_END.search(text, position):
            self._is_in_string = False
            return end.end()
        # Alt-] opens a string that nothing closes. Enter, pressed alone, shows that it was a key.
        self._is_in_string = text != "\r"
        self._unfinished = "\x1b" if text.endswith("\x1b") else ""
        return len(text)

    def _press(self, key: str) -> str:
        """Apply a key or a run of text, and return the line if that enters it."""
        if key == _PASTE_START:
            self._is_pasting, self._paste_start = True, self._cursor
        elif key == _PASTE_END:
            self._end_paste()
        elif key == "\x1b\r" or (self._is_pasting and key in ("\r", "\n", "\t")):
            self._insert("\n")
        elif key in ("\r", "\n", "\x03"):
            line, self._line, self._cursor = self._line, "", 0
            return "" if key == "\x03" else line
        elif key == "\t":  # what it completes is unknown, but the word has ended
            self._insert(" ")
        elif key in _EDITS:
            action, reach = _EDITS[key]
            start, end = sorted((self._cursor, target := self._reach(reach)))
            if action == "delete":
                self._line, target = self._line[:start] + self._line[end:], start
            self._cursor = target
        elif key[:1] >= " " and not "\x7f" <= key[0] <= "\x9f":
            self._insert(key)
        return ""

    def _end_paste(self) -> None:
        start, end = self._paste_start, self._cursor
        pasted = self._line[start:end] if self._is_pasting else ""
        is_long = len(pasted) > _SHORT_PASTE_CHARACTERS or pasted.count("\n") > _SHORT_PASTE_BREAKS
        if is_long and self._skips_long_pastes:
            self._line, self._cursor = f"{self._line[:start]} {self._line[end:]}", start + 1
        self._is_pasting = False

    def _insert(self, text: str) -> None:
        if len(self._line) < _MOST_CHARACTERS:
            self._line = self._line[: self._cursor] + text + self._line[self._cursor :]
            self._cursor += len(text)

    def _reach(self, reach: str) -> int:
        before, after = self._line[: self._cursor], self._line[self._cursor :]
        return {
            "left": max(self._cursor - 1, 0),
            "right": min(self._cursor + 1, len(self._line)),
            "word left": before.rstrip().rfind(" ") + 1,
            "word right": len(self._line) - len("".join(after.lstrip().partition(" ")[1:])),
            "start": before.rfind("\n") + 1,
            "end": self._cursor + len(after.partition("\n")[0]),
        }[reach]


class ClipboardFilter:
    """Empties a terminal's replies that hold the clipboard, which any program can ask it for."""

    def __init__(self) -> None:
        self._tail, self._is_dropping = b"", False

    def passed(self, data: bytes) -> bytes:
        """Nothing is held back, which would delay the Escape key, so a reply's start goes through."""
        kept = b""
        while data:
            if self._is_dropping:
                end = _CLIPBOARD_END.search(data)
                data, self._is_dropping = data[end.start() :] if end else b"", not end
            elif start := _CLIPBOARD_START.search(self._tail + data):
                length = start.end() - len(self._tail)
                kept, data = kept + data[:length], data[length:]
                self._tail, self._is_dropping = b"", True
            else:
                self._tail = (self._tail + data)[-_LONGEST_START:]
                return kept + data
        return kept


def _plain_key(key: str) -> str:
    """A key as a terminal spells it when no program has asked for more."""
    spelled = _KITTY_KEY.fullmatch(key) or _XTERM_KEY.fullmatch(key)
    if not spelled:
        return key
    code, held = int(spelled["code"]), int(spelled["held"] or 1) - 1
    if spelled["event"] == _RELEASE or code >= _PRIVATE_USE:
        return ""
    plain = chr(code)
    if plain == "\r" and held & (_SHIFT | _ALT | _CONTROL):
        return "\x1b\r"
    if held & _CONTROL:
        return chr(code & 0x1F) if plain.isalpha() else ""
    if held & _ALT:
        return f"\x1b{plain}"
    return plain.upper()[:1] if held & _SHIFT else plain
