"""What credentials look like, and where in a text one is.

Every pattern that runs over a whole text is RE2's, which is linear. Python's `re` sees only values
of bounded length.
"""

import re
from collections.abc import Iterator

import re2

MARKER = re.compile(r"masked-([a-z-]{3,20}?)-([0-9a-f]{16})")

Span = tuple[str | None, int, int]
"""A kind, a start and an end. The kind is None for a candidate that turned out not to be one."""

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
        rf"(?:{_GAP}+(?:Proc-Type: 4,\w+|DEK-Info: [\w-]+,\w+|(?:Version|Comment): [\w .:/@()]*))*"
        rf"{_GAP}*([A-Za-z0-9+/=]{{16,}}(?:{_GAP}+[A-Za-z0-9+/=]+)*)"
    ),
    # A password ends at any character that would end the host in some URL parser.
    "url": r"""://[^\s/\\?#:"'`<>]*:([^\s/\\?#"'`<>]+)@""",
    "header": (
        rf"""(?i:authorization){_ASSIGNED}\\?["']?(?:[A-Za-z]{{3,10}} +)?([\w.~+/=-]{{8,}})"""
        r"|Bearer +([\w.~+/=-]{16,})"
    ),
    "cookie": r"(?i:cookie): *([\w.-]+=[\w.~+/=%:-]+(?:; ?[\w.-]+=[\w.~+/=%:-]+)*)",
    "login": rf"""(?:-u|--user)[ =]["']?[\w.@-]+:({_BARE})""",
    "prose": (
        r"(?i:password (?:to|is):? )"
        r"""(?:\\?["'`]([^\s"'`\\]+)|([^\s"'`]*\d(?:[^\s"'`]*[^\s"'`.,;])?))"""
    ),
    "password": rf"(?:--{_PASSWORD_NAME} +|{_PASSWORD_NAME}{_ASSIGNED}){_VALUE}",
    "secret": rf"(?:--{_SECRET_NAME} +|{_SECRET_NAME}{_ASSIGNED}){_VALUE}",
}


def _linear(pattern: str, *, captures: bool = False) -> "re2._Regexp":
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.never_capture = not captures
    options.max_mem = 64 << 20
    return re2.compile(pattern.encode(), options)


_ANY_KEY = "|".join(_KEY_FORMATS.values())
_WORD_START = r"\b|\\[nrt]|%[0-9A-F]{2}|_|\[[0-9;]*[mK]"  # the last is a terminal's colour code
_KEYS = _linear(f"(?:{_WORD_START})(?:{_ANY_KEY})")
_KEY_KINDS = _linear("|".join(f"({form})" for form in _KEY_FORMATS.values()), captures=True)
_CONTEXTS = _linear("|".join(_IN_CONTEXT.values()))
_CONTEXT_KINDS = {kind: _linear(form, captures=True) for kind, form in _IN_CONTEXT.items()}
_HINT = _linear(
    rf"""{_ANY_KEY}|(?:{_PASSWORD_NAME}|{_SECRET_NAME}|(?i:pwd|"pass))(?:[\\"' \tt]*[:=]|")"""
    rf"|--(?:{_PASSWORD_NAME}|{_SECRET_NAME}|user)|(?i:password (?:to|is))|-u[ =]|Bearer |PRIVATE KEY|://[^/]*@"
)

_PASSWORD_KEY = re.compile(rf"(?:{_PASSWORD_NAME}|^(?i:pwd|pass))$")
_SECRET_KEY = re.compile(rf"{_SECRET_NAME}$")
_CURSOR = re.compile(r"(?i)(?:page|next|sync|continuation|cursor|idempotency)[_-]?token$")
_PLACE_OR_COMMAND = _linear(
    r"://|\$\(|`|(?:^|\s)(?:~?\.{0,2}/|[;&|<>]|--?[a-z]|\$\{?[A-Z_]+\}?$)"
    r"|(?:^|[\s@])(?:(?:[\w-]+\.)+(?:[a-z]{2,24}|[A-Z]{2,24}|[A-Z][a-z]{1,2})|\d+\.\d+\.\d+\.\d+)(?:$|[\s/:])"
)
_NOT_A_PASSWORD = re.compile(r"(?i)(?:none|null|nil|true|false|str|string|\*+|\$|self\.\w+)$")
_HOST_FOLLOWS = re.compile(rb"[\w+-]{0,64}(?:@[\w-]{1,63})?\.(?:[a-z0-9]{2}|[A-Z]{2}|\w+[./])|@\w")
_SHELL_BREAK = re.compile(rb"[\s;&|<>`]|\$\(")
_LONGEST_PASSWORD, _LONGEST_SECRET = 256, 8192


def may_hold_credentials(data: bytes) -> bool:
    """A quick test, which also works on a whole request as JSON. Most requests end here."""
    return _HINT.search(data) is not None


def kind_by_name(name: str) -> str | None:
    """What a field of this name holds: a `password`, a `header`, a `secret`, or nothing special."""
    name = name[-40:]
    if _PASSWORD_KEY.search(name):
        return "password"
    if not _SECRET_KEY.search(name) or _CURSOR.search(name):
        return None
    return "header" if name.lower().endswith(("authorization", "cookie")) else "secret"


def _is_place_or_command(text: str) -> bool:
    return _PLACE_OR_COMMAND.search(text.encode("utf-8", "surrogatepass")) is not None


def is_password(text: str) -> bool:
    return (
        0 < len(text) <= _LONGEST_PASSWORD
        and not _NOT_A_PASSWORD.match(text)
        and not MARKER.search(text)
        and not _is_place_or_command(text)
    )


def is_secret(text: str) -> bool:
    """Names like `token` also hold ordinary words, so the value must look the part too."""
    return bool(
        8 <= len(text) <= _LONGEST_SECRET
        and re.search(r"\d|[a-z][A-Z].{12}", text)
        and not re.search(r"\s|^0x", text)
        and not MARKER.search(text)
        # An AWS secret is base64, so it can begin with a slash.
        and (not _is_place_or_command(text) or re.fullmatch(r"(?=.*[A-Z])[\w+/=]{40,}", text))
    )


def keys_in(data: bytes) -> Iterator[Span]:
    """Keys and tokens that are known by their format."""
    for candidate in _KEYS.finditer(data):
        found = _KEY_KINDS.search(data, *candidate.span())
        kind, (start, end), key = list(_KEY_FORMATS)[found.lastindex - 1], found.span(), found[0]
        in_login = b"://" in data[max(0, start - 80) : start].rpartition(b" ")[2]
        follows = _HOST_FOLLOWS.match(data, end, end + 400)
        # Masking part of a mail address or a host would hide where something goes.
        is_place = follows and not (in_login and b"@" in follows[0])
        is_prose = key.startswith(b"sk-") and key.islower() and not re.search(rb"[a-z0-9]{20}", key)
        is_partial = kind == "jwt" and key.count(b".") < 2
        yield (None if is_place or is_prose or is_partial else kind), start, end


def secrets_in(data: bytes, *, may_be_run: bool) -> Iterator[Span]:
    """Secrets that are known by what surrounds them."""
    position = 0
    while candidate := _CONTEXTS.search(data, position):
        text = candidate[0]
        context, found = next(
            (name, m) for name, form in _CONTEXT_KINDS.items() if (m := form.match(text))
        )
        start, value = candidate.start() + found.start(found.lastindex), found[found.lastindex]
        # Quotes prove nothing in a command, which may be read by a shell more than once.
        if (
            may_be_run
            and context not in ("private-key", "cookie")
            and (cut := _SHELL_BREAK.search(value))
        ):
            value = value[: cut.start()]
        name = data[max(0, candidate.start() - 20) : start][-60:]
        kind, length = _classify(context, name, value)
        # A short value that is no secret may still hold one. Searching a long one again is quadratic.
        position = start + (length if kind or length > _LONGEST_PASSWORD else 0)
        yield kind, start, start + length


def _classify(context: str, name: bytes, value: bytes) -> tuple[str | None, int]:
    if context == "private-key":
        length = _key_lines(value)
        return (context, length) if length else (None, len(value))
    text, kind = value.decode("utf-8", "surrogatepass"), None
    if context == "url":
        kind = "password" if text and not MARKER.fullmatch(text) else None
    elif context in ("password", "login", "prose"):
        # In `-u 1000:1000` the pair is a user and a group.
        kind = (
            "password"
            if is_password(text) and not (context == "login" and text.isdigit())
            else None
        )
    elif not _CURSOR.search(name.decode("latin-1").rstrip("\\\"' \t:=>")):
        kind = "secret" if is_secret(text.replace("; ", ";")) else None
    return kind, len(value)


def _key_lines(body: bytes) -> int:
    """How much of what follows a PEM header is key material, not words put there to be hidden."""
    end = 0
    for line in re.finditer(rb"\\[nr]|([A-Za-z0-9+/=]+)", body):
        if line[1]:
            if line[1].islower() or (len(line[1]) < 16 and len(line[1]) % 4):
                break
            end = line.end()
    return end
