"""A value that only a blank parts from its name: in options, .netrc, redis.conf, Dockerfiles and SQL."""

import re
from collections.abc import Iterator

from backburn.analysis.credentials import names, values
from backburn.analysis.credentials.literals import literal_kind, quoted_value
from backburn.analysis.credentials.spans import BLANK, Form, Span, as_text, pattern
from backburn.analysis.credentials.words import (
    LINE_END,
    LINE_START,
    bare_at,
    name_before,
    quoted_at,
)

_SPACED_NAME = r"(?i:pass(?:word|wd|phrase)?|pwd|pw|masterauth|secret|token|[a-z][_-]?key)"
_SETS = pattern(
    r"(?i)\b(?:ENV|setx?(?: -\w+)?|setenv|define|(?:login|machine|connect) \S+)\s+\S*\Z"
)
_HEX_KEY = pattern(r"(?=.*[a-f])[0-9a-f]{32,128}")


def _spaced(data: bytes, start: int, end: int) -> Iterator[Span]:
    name_end = start + len(re.split(rb"[ \t\\]", data[start:end])[0])
    name, before = name_before(data, name_end)
    meaning = names.meaning_of(name)
    if meaning is None or meaning == "header":
        return
    is_option = name.startswith("-") and not name.startswith("--no-")
    is_set = is_option or _SETS.search(before) is not None
    starts_line = LINE_START.search(before) is not None
    if inside := quoted_at(data, end):
        is_sql = name.lower() == "password" and re.search(rb"(?i)\b(?:user|role) ", before)
        if is_set or starts_line or is_sql or before.endswith(b":"):
            yield quoted_value(name, meaning, data, *inside)
        return
    word = bare_at(data, end).rstrip(b";")
    if before.endswith((b"[", b"(")):
        word = word.rstrip(b"])")
    text = as_text(word)
    is_whole_line = starts_line and LINE_END.match(data, end + len(word))
    is_netrc = name == "password" and re.search(rb"\b(?:machine|login) \S+\s", before)
    if re.fullmatch(r"[A-Za-z][A-Za-z_'-]*[.,:)]*", text):
        # Help texts and prose: "--password PASSWORD", "--password is", "Password changed".
        is_prose = text.isupper() or values.is_sentence(f"x {text}") or text in ("option", "flag")
        is_directive = is_whole_line and (is_netrc or name in ("requirepass", "masterauth"))
        if is_prose or not (is_set or is_directive):
            return
    elif meaning in ("secret", "token") and _HEX_KEY.fullmatch(key := word.rstrip(b".,)")):
        yield Span("secret", end, end + len(key))
        return
    elif not (is_set or is_whole_line) or text.startswith(tuple("-=:([{<|")):
        return
    yield Span(literal_kind(name, meaning, text), end, end + len(word))


FORMS = [Form(rf"{_SPACED_NAME}{BLANK}+", _spaced)]
