"""Every form of credential, searched for at once."""

from collections.abc import Iterator

from backburn.analysis.credentials import (
    assignments,
    directives,
    encodings,
    logins,
    names,
    private_keys,
)
from backburn.analysis.credentials.spans import Form, Span, linear, linear_set
from backburn.analysis.credentials.tokens import ANY_KEY, KEYS

_PLAIN = [KEYS, *private_keys.FORMS, *logins.FORMS, *assignments.FORMS, *directives.FORMS]
_PLAIN_CUES = linear_set(form.cue for form in _PLAIN)


def _spans(forms: list[Form], held: list[int] | None, data: bytes) -> Iterator[Span]:
    for index in sorted(held or ()):
        yield from forms[index].spans(data)


def _in_plain_text(data: bytes) -> Iterator[Span]:
    return _spans(_PLAIN, _PLAIN_CUES.Match(data), data)


_ALL = [*_PLAIN, *encodings.forms(_in_plain_text)]
_ALL_CUES = linear_set(form.cue for form in _ALL)
# In JSON, a name may be a field's or an item's, and a command may be a list of words.
_IN_JSON = [
    f'{names.CUE}"',
    r"""(?i:password)(?:['\]\\ ]|Field|field|input|text|box)+"|"SecureString\"""",
    r'"-[puaPwU]|"--user"',
]
_HINT = linear("|".join([ANY_KEY, *(form.cue for form in _ALL[1:]), *_IN_JSON]))


def may_hold_credentials(data: bytes) -> bool:
    """A quick test, which also works on a whole request as JSON. Most requests end here."""
    return _HINT.search(data) is not None


def credentials_in(data: bytes) -> Iterator[Span]:
    """Every candidate, in no order. They may overlap."""
    return _spans(_ALL, _ALL_CUES.Match(data), data)
