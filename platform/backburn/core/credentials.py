"""Replacing keys, tokens and passwords with markers, before anything else sees them.

A marker holds only letters, digits and hyphens, so a URL or a command keeps its shape around it.
RE2 finds candidates in linear time; Python then looks at each one alone.
"""

import re
from collections.abc import Callable

import re2

from backburn.core import limits
from backburn.core.errors import TooLarge
from backburn.core.jsons import Json

MARKER = re.compile(r"masked-([a-z-]{3,20}?)-([0-9a-f]{16})")

_KEY_FORMATS = {
    "aws-key": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}",
    "github-token": r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_[A-Za-z0-9_]{40,}",
    "gitlab-token": r"gl(?:pat|rt|dt|ptt)-[A-Za-z0-9_-]{20,}",
    "slack-token": r"(?:xox[abeprs]|xapp)-[0-9]{1,16}-[A-Za-z0-9-]{10,}",
    "stripe-key": r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9+/]{24,}=*",
    "api-key": r"sk-[A-Za-z0-9_-]{20,}|(?:gsk_|xai-|pplx-|hf_|r8_)[A-Za-z0-9]{30,}",
    "google-key": r"AIza[A-Za-z0-9_-]{35}|(?:ya29\.|GOCSPX-)[A-Za-z0-9_-]{20,}",
    "package-token": r"npm_[A-Za-z0-9]{36}|(?:pypi-AgE|dckr_pat_)[A-Za-z0-9_-]{20,}",
    "cloud-token": (
        r"do[opr]_v1_[a-f0-9]{64}|dapi[a-f0-9]{32}|shp(?:at|ca|pa|ss)_[a-f0-9]{32}"
        r"|hv[sb]\.[A-Za-z0-9_-]{24,}|SG\.[A-Za-z0-9_-]{22}\.[A-Za-z0-9_-]{43}"
    ),
    "backburn-token": r"bb_[A-Za-z0-9_-]{43}",
    # The later parts are optional so that a search never runs far and then fails.
    "jwt": r"eyJ[A-Za-z0-9_-]{8,}(?:\.eyJ[A-Za-z0-9_-]+(?:\.[A-Za-z0-9_-]*)?)?",
}
_PASSWORD_NAME = r"(?i:pass(?:word|wd|phrase|code)|[_-]pass|[_-]pwd)"
_SECRET_NAME = (
    r"(?i:secret|token|credentials?|authorization|cookie"
    r"|(?:api|access|account|private|secret|signing|encryption|subscription)[_-]?key)"
)
_GAP = r"(?:\s|\\[nr])"
_ASSIGNED = r"""\\?["']?[ \t]*(?:=>|:=|[:=])[ \t]*"""
# Nothing that could end a word in a shell or a parameter in a URL, or start a command.
_BARE = r"""[^\s"'`\\;&|<>(){},]+"""
_VALUE = rf"""(?:\\?"([^"\\\n]+)|'([^'\n]+)|({_BARE}))"""
_IN_CONTEXT = {
    "private-key": (
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
        rf"(?:{_GAP}+(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*)*{_GAP}*"
        rf"([A-Za-z0-9+/=]{{16,}}(?:{_GAP}+[A-Za-z0-9+/=]+)*)"
    ),
    # A password ends at any character that would end the host in some URL parser.
    "url": r"""://[^\s/\\?#@:"'`<>]*:([^\s/\\?#"'`<>;|(),]+)@""",
    "header": (
        rf"""(?i:authorization){_ASSIGNED}\\?["']?(?:[A-Za-z]{{3,10}} +)?([\w.~+/=-]{{8,}})"""
        r"|Bearer +([\w.~+/=-]{16,})"
    ),
    "cookie": r"(?i:cookie): *([\w.-]+=[\w.~+/=%:-]+(?:; ?[\w.-]+=[\w.~+/=%:-]+)*)",
    "login": rf"""(?:-u|--user)[ =]["']?[\w.@-]+:({_BARE})""",
    "password": rf"(?:--{_PASSWORD_NAME} +|{_PASSWORD_NAME}{_ASSIGNED}){_VALUE}",
    "secret": rf"(?:--{_SECRET_NAME} +|{_SECRET_NAME}{_ASSIGNED}){_VALUE}",
}


def _linear(pattern: str) -> "re2._Regexp":
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.never_capture = True
    options.max_mem = 64 << 20
    return re2.compile(pattern.encode(), options)


_ANY_KEY = "|".join(_KEY_FORMATS.values())
_KEYS = _linear(rf"(?:\b|\\[nrt]|%[0-9A-F]{{2}}|_)(?:{_ANY_KEY})")
_KEY_KIND = re.compile(
    "|".join(
        f"(?P<{kind.replace('-', '_')}>{form})" for kind, form in _KEY_FORMATS.items()
    ).encode()
)
_CONTEXTS = _linear("|".join(_IN_CONTEXT.values()))
_CONTEXT_KINDS = {kind: re.compile(form.encode()) for kind, form in _IN_CONTEXT.items()}
# Run once over a whole request as JSON. Most requests end here.
_HINT = _linear(
    rf"""{_ANY_KEY}|(?:{_PASSWORD_NAME}|{_SECRET_NAME}|(?i:pwd|"pass))(?:[\\"' t]*[:=]|")"""
    rf"|--(?:{_PASSWORD_NAME}|{_SECRET_NAME}|user)|-u[ =]|Bearer |PRIVATE KEY|://[^/]*@"
)

_PASSWORD_KEY = re.compile(rf"(?:{_PASSWORD_NAME}|^(?i:pwd|pass))$")
_SECRET_KEY = re.compile(rf"{_SECRET_NAME}$")
_CURSOR = re.compile(r"(?i)(?:page|next|sync|continuation|cursor|idempotency)[_-]?token$")
_PLACE_OR_COMMAND = re.compile(
    r"""(?x) :// | \$\( | ` | (?:^|\s) (?: ~?\.{0,2}/ | [;&|<>] | -{1,2}[a-z] | \$\{?[A-Z_]+\}?$ )
    | (?:^|[\s@]) [a-z0-9-]++ (?:\.[a-z0-9-]++(?=\.))*+ \.[a-z]{2,24} (?:$|[\s/:])"""
)
_NOT_A_PASSWORD = re.compile(r"(?i)(?:none|null|nil|true|false|str|string|\*+|\$|self\.\w+)$")
_HOST_FOLLOWS = re.compile(rb"[\w+-]{0,64}(?:@[\w-]{1,63})?\.[a-z0-9][a-z0-9-]")


def _is_password(text: str) -> bool:
    return bool(
        0 < len(text) <= 256
        and not _PLACE_OR_COMMAND.search(text)
        and not _NOT_A_PASSWORD.match(text)
        and not MARKER.search(text)
    )


def _is_secret(text: str) -> bool:
    """Names like `token` also hold ordinary words, so the value must look the part too."""
    return bool(
        8 <= len(text) <= 8192
        and re.search(r"\d|[a-z][A-Z].{12}", text)
        and not re.search(r"\s|^0x|://|\$\(|`", text)
        and not MARKER.search(text)
        # An AWS secret is base64, so it can begin with a slash.
        and (not _PLACE_OR_COMMAND.search(text) or re.fullmatch(r"(?=.*[A-Z])[\w+/=]{40,}", text))
    )


def _key_lines(body: bytes) -> int:
    """How much of what follows a PEM header is key material, not words put there to be hidden."""
    end = 0
    for line in re.finditer(rb"\\[nr]|([A-Za-z0-9+/=]+)", body):
        if line[1]:
            if line[1].islower() or (len(line[1]) < 16 and len(line[1]) % 4):
                break
            end = line.end()
    return end


class Masker:
    """Masks one request, and remembers enough to give the agent its real values back."""

    def __init__(self, fingerprint: Callable[[bytes], str]) -> None:
        self._fingerprint = fingerprint
        self._originals: dict[str, Json] = {}
        self._candidates = 0

    def mask(self, value: Json, as_json: bytes) -> Json:
        return self._walk(value, "") if _HINT.search(as_json) else value

    def unmask(self, value: Json) -> Json:
        if not self._originals:
            return value
        if isinstance(value, str):
            if value in self._originals:
                return self._originals[value]
            return MARKER.sub(lambda found: str(self._originals.get(found[0], found[0])), value)
        if isinstance(value, dict):
            return {self.unmask(key): self.unmask(item) for key, item in value.items()}
        return [self.unmask(item) for item in value] if isinstance(value, list) else value

    def text(self, text: str) -> str:
        if len(text) < 8:
            return text
        data = text.encode("utf-8", "surrogatepass")
        if not _HINT.search(data):
            return text
        data = self._replace(data, _KEYS, _key_span)
        return self._replace(data, _CONTEXTS, _context_span).decode("utf-8", "surrogatepass")

    def _walk(self, value: Json, name: str) -> Json:
        if isinstance(value, dict):
            # Headers and environments often come as lists of {"name": ..., "value": ...}.
            label = value.get("name", value.get("key"))
            masked: dict[str, Json] = {}
            for key, item in value.items():
                new_key = self.text(key)
                while new_key != key and (new_key in value or new_key in masked):
                    new_key += "_"
                is_labelled = key == "value" and isinstance(label, str)
                masked[new_key] = self._walk(item, str(label) if is_labelled else key)
            return masked
        if isinstance(value, list):
            return [self._walk(item, name) for item in value]
        if type(value) is int and _PASSWORD_KEY.search(name[-20:]):
            return self._marker("password", value)
        return self._named(self.text(value), name[-40:]) if isinstance(value, str) else value

    def _named(self, text: str, name: str) -> str:
        if _PASSWORD_KEY.search(name) and _is_password(text):
            return self._marker("password", text)
        if _SECRET_KEY.search(name) and not _CURSOR.search(name):
            if name.lower().endswith(("authorization", "cookie")):
                return self.text(f"{name}: {text}").partition(": ")[2]
            if _is_secret(text):
                return self._marker("secret", text)
        return text

    def _replace(self, data: bytes, candidates: "re2._Regexp", locate: "_Locate") -> bytes:
        pieces, done, position = [], 0, 0
        while candidate := candidates.search(data, position):
            self._candidates += 1
            if self._candidates > limits.CREDENTIALS_PER_REQUEST:
                raise TooLarge(
                    f"The request is over the limit of {limits.CREDENTIALS_PER_REQUEST:,} "
                    "values that look like credentials."
                )
            kind, start, position = locate(data, *candidate.span())
            if kind:
                secret = data[start:position].decode("utf-8", "surrogatepass")
                pieces += [data[done:start], self._marker(kind, secret).encode()]
                done = position
        return b"".join([*pieces, data[done:]])

    def _marker(self, kind: str, secret: str | int) -> str:
        digest = self._fingerprint(str(secret).encode("utf-8", "surrogatepass"))
        marker = f"masked-{kind}-{digest[:16]}"
        self._originals[marker] = secret
        return marker


_Locate = Callable[[bytes, int, int], tuple[str | None, int, int]]
"""From a candidate to its kind and span. With no kind, the search goes on from the span's end."""


def _key_span(data: bytes, start: int, end: int) -> tuple[str | None, int, int]:
    found = _KEY_KIND.search(data, start, end)
    assert found and found.lastgroup
    kind, start, key = found.lastgroup.replace("_", "-"), found.start(), found[0]
    in_login = b"://" in data[max(0, start - 80) : start].rpartition(b" ")[2]
    follows = _HOST_FOLLOWS.match(data, end)
    # Masking part of a mail address or a host would hide where something goes.
    is_place = follows and not (in_login and b"@" in follows[0])
    is_prose = key.startswith(b"sk-") and key.islower() and not re.search(rb"[a-z0-9]{20}", key)
    if is_place or is_prose or (kind == "jwt" and key.count(b".") < 2):
        return None, start, end
    return kind, start, end


def _context_span(data: bytes, start: int, end: int) -> tuple[str | None, int, int]:
    kind, found = next(
        (kind, found)
        for kind, form in _CONTEXT_KINDS.items()
        if (found := form.match(data, start, end))
    )
    assert found.lastindex
    name_end, end = found.span(found.lastindex)
    value = data[name_end:end].decode("utf-8", "surrogatepass")
    if kind == "private-key":
        length = _key_lines(data[name_end:end])
        return (kind if length else None), name_end, name_end + length
    if kind == "url":
        return (None if MARKER.fullmatch(value) else "password"), name_end, end
    if kind in ("password", "login"):
        # In `-u 1000:1000` the pair is a user and a group.
        is_password = _is_password(value) and not (kind == "login" and value.isdigit())
        return ("password", name_end, end) if is_password else (None, name_end, name_end)
    name = data[max(0, start - 20) : name_end].decode("latin-1").rstrip("\\\"' \t:=>")
    if _CURSOR.search(name) or not _is_secret(value.replace("; ", ";")):
        return None, name_end, name_end
    return "secret", name_end, end
