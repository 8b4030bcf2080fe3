"""Values whose shape and place show, with no analysis of the script, that a marker hides nothing."""

import re
from collections.abc import Iterator

from backburn.analysis.credentials.spans import Span

_INERT_VALUE = re.compile(rb"(?=.*\d)[A-Za-z0-9][\w+=-]{15,}")
_INERT_KEY = re.compile(rb"[\w+=%.~-]{20,}")
_PATH_PART = re.compile(rb"(?:^|/)[a-z]{3,}/|/[A-Za-z]{2,8}$")
_SHELL_BREAK = re.compile(rb"""[\s;&|<>`()'"$\\]""")
# No program, option or well-known file is spelt like this.
_ODD_WORD = re.compile(rb"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[A-Za-z0-9][A-Za-z0-9!#%+=@^-]{7,}")
_ASSIGNED = re.compile(rb"""(\w+)=["']?\Z""")
_ATTACHED = re.compile(rb"""(?:\s-p["']?|://[\w.-]*:)\Z""")
_EXPANSION = re.compile(rb"\$\{?(\w+)")
_COMPUTES_NAMES = re.compile(
    rb"\$(?![\w{(?#@*])|\$\{(?!\w)|\\(?:x24|0?44)|\b(?:eval|alias)\b|(?:declare|local|typeset) -\w*n"
)
_LOOK_BACK = 80


def is_inert(data: bytes, span: Span) -> bool:
    """Too long and too odd to be a program's name, with nothing at which a shell or a path splits."""
    form = _INERT_VALUE if span.is_named else _INERT_KEY
    return form.fullmatch(data, span.start, span.end) is not None


def first_word(data: bytes, span: Span) -> Span:
    """As much of a value as surely stays within one word. It may be empty."""
    cut = _SHELL_BREAK.search(data, span.start, span.end)
    return span._replace(end=cut.start()) if cut else span


def plain_spans(data: bytes, spans: list[Span]) -> Iterator[Span]:
    """What can be masked of values that were not analysed: keys, odd words, and parts of words."""
    if not spans:
        return
    expanded = set(_EXPANSION.findall(data))
    computes_names = _COMPUTES_NAMES.search(data) is not None

    def may_be_expanded(name: bytes) -> bool:
        # Pieces such as '$PASS' and 'WORD' may be joined for another shell.
        return computes_names or any(name[: n + 1] in expanded for n in range(len(name)))

    for span in spans:
        if not span.is_named:
            key = data[span.start : span.end]
            if len(key) >= 16 and not _PATH_PART.search(key):
                yield span
            continue
        word = first_word(data, span)
        text = data[word.start : word.end]
        before = data[max(0, word.start - _LOOK_BACK) : word.start]
        if not text or b"/" in text:
            continue
        assigned = _ASSIGNED.search(before)
        is_unread = assigned and not may_be_expanded(assigned[1])
        if is_unread or _ODD_WORD.fullmatch(text) or _ATTACHED.search(before):
            yield word
