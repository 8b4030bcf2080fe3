"""What the name of a field, a variable or an option says about its value."""

import re
from functools import lru_cache
from typing import Literal

Meaning = Literal["password", "secret", "token", "maybe-password", "maybe-key", "header"]
"""From the names that always hold a credential to those that do only if the value looks like one."""

# After a telling word, these say which value it is. Any other word says something about the value.
_VARIANTS = frozenset(
    "prod production dev development test staging stage live local old new value base data "
    "b hex plain text raw string str confirm confirmation again current primary secondary".split()
)

CUE = (
    r"(?i:(?:pass(?:word|wd|phrase|code|wort)?|pwd|[_.-]pw|(?-i:[a-z]Pw)|psk|secrets?|token|credentials?"
    r"|authorization|auth|cookie|(?:[a-z0-9][_.-]?|(?:api|ess|ret) |[?&])key|salt|pepper|sig(?:nature)?)"
    rf"(?:[_.-]?(?:{'|'.join(sorted(_VARIANTS, reverse=True))}))?(?:_?\d{{1,2}})?)"
)
"""How every name with a meaning ends."""

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PASSWORD = re.compile(
    r"pass(?:word|wd|phrase|code|wort)$|(?:require|store|key|ssh|db|bind|root|admin|smtp) ?pass$"
    r"|(?:root|bind|db|admin|user) ?pwd?$|masterauth$|rediscli auth$|\bpsk$"
)
_SECRET = re.compile(
    r"secret$|(?:api|access|account|private|secret|signing|encryption|subscription|master|license"
    r"|licence|auth|shared|preshared|hmac|jwt|session|app|application|service|client) ?key$"
)
_TOKEN = re.compile(r"token$|credentials?$")
_MAYBE_KEY = re.compile(r"\b(?:key|auth|salt|pepper|secrets|sig|amz signature|goog signature)$")
_CURSOR = re.compile(
    r"(?:page|next|sync|continuation|cursor|idempotency|pagination|resume|public ?key|cancellation)"
    r" ?token$|\b(?:public|pub|cache|primary|foreign|sort|partition|row|range|hash|idempotency|object"
    r"|s|gpg|ssh|host|site|issue|project|publishable|dedup|routing|unique|item|file) ?key$"
)


@lru_cache(maxsize=4096)
def _meaning(name: str) -> Meaning | None:
    words = [word.lower() for word in _WORD.findall(name)]
    if len(words) > 1 and words[-1] in _VARIANTS:
        words.pop()
    phrase = " ".join(words)
    if phrase.endswith(("authorization", "cookie")):
        return "header"
    if _PASSWORD.search(phrase):
        return "password"
    if words and words[-1] in ("pass", "pwd", "pw"):
        is_setting = len(words) > 1 and (name.isupper() or words[-1] != "pass")
        return "password" if is_setting or name in ("Pwd", "pwd") else "maybe-password"
    if _CURSOR.search(phrase):
        return None
    if _SECRET.search(phrase):
        return "secret"
    if _TOKEN.search(phrase):
        return "token"
    # Alone, `key` is what any table has.
    return "maybe-key" if _MAYBE_KEY.search(phrase) and phrase != "key" else None


def meaning_of(name: str) -> Meaning | None:
    return _meaning(name[-48:])
