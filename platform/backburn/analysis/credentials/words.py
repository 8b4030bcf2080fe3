"""Reading the name before a position and the word after it, in whatever syntax."""

import re

from backburn.analysis.credentials import values
from backburn.analysis.credentials.spans import BLANK, BREAK, QUOTE, as_text, pattern

_LOOK_BACK = 160
_NAME_START = pattern(r"[\w.-]*+")
_QUOTED = pattern(r"""(?:[bruNE@$(]|Secret(?:Str)?\(|\[\]byte\()?(\\*+)("{3}|'{3}|["'`])""")
_BARE = pattern(r"""(?:[^\s"'`\\\x1b]++|(?<=\w)'(?=\w++(?:\s|\Z))|\\(?![\\nrt"']|u001b)[^\n])++""")
LINE_END = pattern(rf"""{BLANK}*+(?:{BREAK}|\Z|\#|{QUOTE})""")
# What `cat -n`, `grep -n`, a diff, a list or a comment puts before a line.
LINE_START = pattern(
    rf"""(?:\A|{BREAK}|{QUOTE})(?:[\w./-]*[:-]\d+[:-]|[\w./-]+:|[\d\s>+#;*|\x80-\xff-]|\\+t)*+\Z"""
)


def run_start(backwards: re.Pattern[bytes], data: bytes, end: int, longest: int) -> int:
    """Where the run of a pattern's characters that ends here starts."""
    found = backwards.match(data[max(0, end - longest) : end][::-1])
    return end - found.end() if found else end


def name_before(data: bytes, end: int) -> tuple[str, bytes]:
    """The name that ends here, and some of the text before it."""
    first, start = max(0, end - _LOOK_BACK), run_start(_NAME_START, data, end, _LOOK_BACK)
    if data.endswith(b"\\", first, start):  # the letter of an escape
        start = min(start + 1, end)
    return as_text(data[start:end]), data[first:start]


def quoted_at(data: bytes, position: int) -> tuple[int, int] | None:
    """Where the inside of a string that opens here starts and ends."""
    opening = _QUOTED.match(data, position)
    if not opening:
        return None
    start, closing = opening.end(), opening[1] + opening[2]
    limit = start + values.LONGEST_SECRET
    end = data.find(closing, start, limit)
    for _ in range(8):
        is_escaped = end > start and data[end - 1] == ord("\\") and data[end - 2] != ord("\\")
        is_doubled = end > start and data.startswith(b"''", end)  # in YAML and SQL
        if not (is_escaped or is_doubled):
            break
        end = data.find(closing, end + (2 if is_doubled else 1), limit)
    return (start, end) if end >= start and data.find(b"\n", start, end) < 0 else None


def literal_text(data: bytes, start: int, end: int) -> str:
    """The text by which to judge a value. Single quotes and JSON expand no variables."""
    text = as_text(data[start:end])
    is_literal = data.endswith((b"'", b'": "', b'":"'), 0, start)
    return values.without_literal_dollar(text) if is_literal else text


def bare_at(data: bytes, position: int) -> bytes:
    """The unquoted word that starts here. Of one too long to be a credential, only the start."""
    found = _BARE.match(data, position, position + values.LONGEST_SECRET + 1)
    return found[0] if found else b""
