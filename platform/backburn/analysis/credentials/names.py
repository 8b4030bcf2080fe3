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

# After a telling word, these say that the value is something about a credential.
_ATTRIBUTES = frozenset(
    "file path dir url uri endpoint address arn id ids name ref type kind version hash hashed hasher "
    "digest sha md fingerprint prefix suffix length len min max size count limit policy pattern regex "
    "format algorithm alg encoder encoding encryption method mode at time date timeout ttl age expiry "
    "expires expiration lifetime days field label hint placeholder text message error title header "
    "env var command cmd provider backend store user username email public template page class "
    "reset strength validator rule rules index key contract mint".split()
)

CUE = (
    r"(?i:(?:pass(?:word|wd|phrase|code|wort)?|pwd|[_.-]pw|(?-i:[a-z]Pw)|psk|secrets?|token|credentials?"
    r"|authorization|auth|cookie|(?:[a-z0-9][_.-]?|(?:api|ess|ret) |[?&])key|salt|pepper|sig(?:nature)?)"
    rf"(?:[_.-]?(?:{'|'.join(sorted(_VARIANTS, reverse=True))}))?(?:_?\d{{1,2}})?"
    r"|(?:password|passwd|_pass|_pwd|secret|token|(?:api|access|private)[_-]?key|(?-i:_KEY))"
    r"(?:[_-][a-z0-9]{1,16}|(?-i:[A-Z][a-z]{1,15})){1,2}"
    r"|password\.[a-z]{1,16}|passwords|(?:api|access|auth|secret)[_-]?(?:key|token)s)"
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
# These mostly hold a label, a route, a package's version, or the name of a stored secret.
_ACTION_OR_REFERENCE = re.compile(
    r"\b(?:forgot(?:ten)?|lost|reset|recover|change|update|show|hide|toggle|generate|enter|confirm"
    r"|repeat|retype|invalid|wrong|incorrect|weak|missing|your) password$"
    r"|\b(?:existing|pull|tls) secret$"
)
_WEAKER: dict[Meaning | None, Meaning] = {
    "password": "maybe-password",
    "secret": "maybe-key",
    "token": "maybe-key",
    "maybe-key": "maybe-key",
}
_CONTROL = re.compile(r"(?i)[\W_]?(?:input|field|text ?box|box)\W{0,3}$")
_PLURAL = re.compile(r"(?:password|(?:api|access|auth|secret) ?(?:key|token))s$")


@lru_cache(maxsize=4096)
def _meaning(name: str) -> Meaning | None:
    words = [word.lower() for word in _WORD.findall(name)]
    if len(words) > 1 and words[-1] in _VARIANTS:
        words.pop()
    phrase = " ".join(words)
    if meaning := _meaning_of_ending(name, words):
        return _WEAKER.get(meaning) if _ACTION_OR_REFERENCE.search(phrase) else meaning
    if _PLURAL.search(phrase):
        return _WEAKER.get(_meaning_of_ending(name, phrase[:-1].split()))
    # Any other word may say whose it is, as in API_KEY_OPENWEATHER, so the value must look the part.
    for _ in range(2):
        if len(words) < 2 or words.pop() in _ATTRIBUTES:
            break
        if meaning := _meaning_of_ending(name, words):
            return _WEAKER.get(meaning)
    return None


def _meaning_of_ending(name: str, words: list[str]) -> Meaning | None:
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


def meaning_of_label(label: str) -> Meaning | None:
    """For a name that is itself a value, such as a parameter's path or a selector of a form's field."""
    return meaning_of(_CONTROL.sub("", label[-64:]))
