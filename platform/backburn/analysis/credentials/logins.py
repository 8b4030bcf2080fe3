"""Passwords that are known by their position: in URLs, headers, commands, SQL and files of logins."""

import re
from collections.abc import Callable, Iterator

from backburn.analysis.credentials import values
from backburn.analysis.credentials.spans import (
    BLANK,
    BREAK,
    QUOTE,
    WORD_START,
    Form,
    Span,
    as_text,
    pattern,
)
from backburn.analysis.credentials.tokens import is_in_address
from backburn.analysis.credentials.words import bare_at, literal_text, quoted_at

_Reader = Callable[[bytes, int, int], Iterator[Span]]


def _password(data: bytes, start: int, end: int) -> Span:
    text = literal_text(data, start, end)
    is_real = values.is_password(text) and not values.is_stand_in(text)
    return Span("password" if is_real else None, start, end)


def _word_at(data: bytes, start: int, trailing: bytes = b";") -> tuple[int, int]:
    """The inside of a string, or else a bare word without its `trailing` punctuation."""
    return quoted_at(data, start) or (start, start + len(bare_at(data, start).rstrip(trailing)))


def _next_word(data: bytes, _: int, end: int) -> Iterator[Span]:
    start, end = _word_at(data, end)
    # `-p` is also how ports are given.
    if not re.match(rb"-|[\d:]{1,11}$", data[start:end]):
        yield _password(data, start, end)


def _likely_word(data: bytes, _: int, end: int) -> Iterator[Span]:
    """Where a password is only one of the things that may stand, it must look like one."""
    start, end = _word_at(data, end)
    text = literal_text(data, start, end)
    if not re.match(r"-|\d+[:/]", text) and values.kind_of("maybe-password", text):
        yield Span("password", start, end)


def _after_user_option(data: bytes, start: int, end: int) -> Iterator[Span]:
    """`-u ana -p word`, to any program but MySQL's, for which that word is a database."""
    if not re.search(rb"(?:mysql|mariadb)[^|;&\n]*$", data[max(0, start - 200) : start]):
        yield from _likely_word(data, start, end)


def _before_user_option(data: bytes, start: int, _: int) -> Iterator[Span]:
    return _after_user_option(data, start, start + len(" -p "))


def _redis_auth(data: bytes, start: int, end: int) -> Iterator[Span]:
    """AUTH takes a password, or a user and a password."""
    user = re.match(rb"[\w.-]+ +(?=[A-Za-z'\"]|\d\w)", data[end : end + 80])
    yield from _next_word(data, start, end + user.end() if user else end)


def _piped(data: bytes, start: int, end: int) -> Iterator[Span]:
    command = re.match(rb"\w+ +(?:-n +|'%s(?:\\n)?' +)?", data[start:end])
    assert command
    start, last = _word_at(data, start + command.end())
    if data.endswith(b"chpasswd", 0, end):  # it reads user:password
        start = max(start, data.find(b":", start, last) + 1)
    yield _password(data, start, last)


def _next_string(data: bytes, _: int, end: int) -> Iterator[Span]:
    if not data.startswith(b"`", end) and (inside := quoted_at(data, end)):
        yield _password(data, *inside)


def _group(source: str, kind: str | None = None) -> _Reader:
    """Reads the first group of a pattern that is found inside the cue."""
    compiled = pattern(source)

    def read(data: bytes, start: int, end: int) -> Iterator[Span]:
        if found := compiled.search(data, start, end):
            if kind is None:
                yield _password(data, *found.span(1))
            elif values.is_secret(as_text(found[1])):
                yield Span(kind, *found.span(1))

    return read


_HOST = r"(?:[\w.${}%,-]++|\[[\w:.]++\]|(?=/))"
# The password runs to the last @ that a host follows, but never into a query or another URL.
_LOGIN = pattern(
    rf"""([^\s/\\?#:"'`<>\[]{{0,128}}+):((?:(?![:=(]//|[?&]\w+=[\w.+-]*@\w+\.|\\[nr"])[^\s"`]){{1,256}})@{_HOST}"""
)
_PLAIN_LOGIN = pattern(rf"""([^\s/\\?#:"'`<>\[]{{0,128}}+):([^\s/\\?#"'`<>]{{1,2048}})@{_HOST}""")
_MORE_PASSWORD = pattern(r"""@(?!\d+[/#?])[^\s@.:/#?]{0,64}+[/#?][^\s@"',]{0,128}+@[A-Za-z]""")
_WEB_SCHEME = pattern(r"(?i)http|ws|ftp|git|ssh|file")
_LONE_USER = pattern(r"([\w-]{20,256}+):?@")


def _url(data: bytes, start: int, _: int) -> Iterator[Span]:
    start = data.index(b"/", data.index(b"/", start) + 1) + 1
    if (user := _LONE_USER.match(data, start)) and values.is_generated(as_text(user[1])):
        yield Span("secret", *user.span(1))
        return
    is_web = _WEB_SCHEME.search(data[max(0, start - 12) : start]) is not None
    found = _PLAIN_LOGIN.match(data, start)
    # In postgres://user:p@ss#word@host, what follows the first @ is no host.
    if not found or (not is_web and _MORE_PASSWORD.match(data, found.end(2))):
        found = _LOGIN.match(data, start)
        if not found or _could_be_host_and_path(found[1], found[2], is_web=is_web):
            return
    text = as_text(found[2])
    is_digest = data.startswith(b"@sha256:", found.end(2))
    if not (values.is_template(text) or values.is_stand_in(text) or is_digest):
        yield Span("password", *found.span(2))


def _could_be_host_and_path(user: bytes, password: bytes, *, is_web: bool) -> bool:
    """A strict parser ends the host at / ? # or \\, as in https://evil.example:443#@good.example."""
    has_port = re.match(rb"(?:\d{0,5}|\$\w+)[/?#\\]", password)
    if is_web:
        return bool(has_port or re.search(rb"[.@]|localhost|^\d+$", user))
    return bool(has_port and (b"." in user or b"/" in has_port[0]))


def _after_user(data: bytes, _: int, end: int) -> Iterator[Span]:
    """`curl -u user:password`. In `docker run -u 1000:1000`, the pair is a user and a group."""
    start, end = _word_at(data, end)
    key = re.fullmatch(rb"([\w-]{20,256}):(?:[Xx]|api_token)?", data[start:end])
    if key and values.kind_of("maybe-key", as_text(key[1])):  # some services take a key for a user
        yield Span("secret", start, start + key.end(1))
        return
    user = re.match(rb"([\w$][\w.@\\${}+/-]*|(?=:))[:%](?!//)", data[start:end])
    if not user:
        return
    start += user.end()
    if start == end:
        start, end = _word_at(data, start)
    group = data[start:end]
    is_owner = re.search(
        rb"(?:docker|podman|compose) [^|;&\n]*$", data[max(0, start - 200) : start]
    )
    if not (group.isdigit() or group == user[1] or (is_owner and re.fullmatch(rb"[a-z-]+", group))):
        yield _password(data, start, end)


_AUTHORIZATION = pattern(
    rf"(?:{QUOTE}\]?)?{BLANK}*(?:=>|[:=,])?{BLANK}*(?:{QUOTE})?(?:([A-Za-z][\w-]{{2,15}}) +)?"
    r"(?:(?:token|key)=\\*\"?)?([\w.~+/=:|-]{8,8192}+)(?![(\[])"
)


def _authorization(data: bytes, start: int, _: int) -> Iterator[Span]:
    if found := _AUTHORIZATION.match(data, start + len("authorization")):
        text = as_text(found[2])
        is_basic = found[1] == b"Basic" and re.fullmatch(r"[A-Za-z]\w*[A-Z][\w+/]*=*", text)
        is_token = values.is_secret(text) and not text.startswith("Credential=")
        if (is_basic and not values.is_place_or_command(text)) or (
            is_token and (found[1] or values.is_generated(text) or text.isalnum())
        ):
            yield Span("secret", *found.span(2))
        else:
            yield Span(None, *found.span(2))


_PAIR = r"[\w.-]+=[\w.~+/=%:|-]+"
_COOKIES = pattern(rf"{_PAIR}(?:; ?(?!(?i:domain|path|expires|max-age|samesite)=){_PAIR})*")


def _cookies(data: bytes, start: int, end: int) -> Iterator[Span]:
    if found := _COOKIES.search(data, start, end + values.LONGEST_SECRET):
        held = [pair.partition("=")[2] for pair in as_text(found[0]).split(";")]
        is_place = any(map(values.is_place_or_command, held)) or is_in_address(data, *found.span())
        is_secret = any(map(values.is_secret, held)) and not is_place
        yield Span("secret" if is_secret else None, *found.span())


def _said(data: bytes, _: int, end: int) -> Iterator[Span]:
    if inside := quoted_at(data, end):
        yield _password(data, *inside)
    elif re.search(rb"\d", word := bare_at(data, end).rstrip(b".,;)")) and len(word) > 3:
        if re.fullmatch(rb"\d+-[a-z]+", word):  # as in 12-character
            return
        yield _password(data, end, end + len(word))


def _said_key(data: bytes, _: int, end: int) -> Iterator[Span]:
    start, end = _word_at(data, end, b".,;)")
    yield Span(values.kind_of("maybe-key", as_text(data[start:end])), start, end)


_SECRET_DATA = pattern(rf": (?:{QUOTE})?([A-Za-z0-9+/]{{6,}}+=*+)(?![\w.:-])")
_END_OF_DATA = pattern(r"(?:kind|metadata|type|apiVersion)\\*\"?:|---|\}")


def _kubernetes_data(data: bytes, start: int, end: int) -> Iterator[Span]:
    """Every value of a Secret is one, whatever it is called."""
    if not re.search(rb'kind\\*"?: ?\\*"?Secret\b', data[max(0, start - 2048) : end + 8192]):
        return
    last = _END_OF_DATA.search(data, end, end + 8192)
    limit = last.start() if last else min(len(data), end + 8192)
    for found in _SECRET_DATA.finditer(data, end, limit):
        if len(found[1]) % 4 == 0 and not found[1].islower():
            yield Span("secret", *found.span(1))
    yield Span(None, limit, limit)


def _option(programs: str, option: str) -> str:
    """An option of a program, within one command."""
    return rf"{WORD_START}(?:{programs})(?:\.exe)?(?: +(?:[^\s|;&]+|\\+(?:\n|n)))*? +(?:{option})"


# A short option means a password only to these programs.
_PASSWORD_OPTIONS = [
    _option(r"mysql\w*|mariadb[\w-]*|7za?|unrar|rar", "-p"),
    _option(r"login|mongo\w*", "-p +"),
    rf"{WORD_START}sshpass +-p *",
    _option("redis-cli|valkey-cli", "-a +"),
    _option("mysqladmin|mariadb-admin", "password +"),
    _option("sqlcmd|bcp|zip|unzip|ipmitool|mosquitto_[ps]ub", "-P +"),
    _option(r"ldap[a-z]+|security add-\w+-password", "-w +"),
    _option("ssh-keygen", "-[NP] +"),
    _option("openssl", r"-k +|-pass\w* +pass:"),
    rf"{WORD_START}htpasswd +-\w*b\w* +(?:[./]\S+ +)?[\w.@-]+ +",
    rf"{WORD_START}rabbitmqctl +(?:add_user|change_password) +\S+ +",
    rf"{WORD_START}secret set +\w+ +(?:--body|-b) +",
    rf"{WORD_START}ConvertTo-SecureString +(?:-String +)?",
]
_STRING = rf"""{QUOTE}[^"'`\n]{{1,128}}{QUOTE}"""
_FIELD = r"""(?:[^\s:"\\]|\\+:)+"""

FORMS = [
    Form(r""":\\*/\\*/[^\s/@"]*(?::[^\s@]*)?@""", _url),
    Form(r"(?i:authorization)(?:\\*[\"']|[ \t]*[:=])", _authorization),
    Form(rf"{WORD_START}Bearer +[\w.~+/=-]{{16,}}", _group(r"Bearer +(.*[^.])", "secret")),
    Form(rf"(?i:cookie)(?:{QUOTE})?[: ] *(?:{QUOTE})?{_PAIR}", _cookies),
    Form(_option("curl", f"-b +{QUOTE}{_PAIR}"), _cookies),
    Form(r"(?:^|[\s\"'])(?:-[a-zA-Z]{0,3}[uU] |-u|--(?:proxy-)?user[ =]|--auth[ =])", _after_user),
    *(Form(option, _next_word) for option in _PASSWORD_OPTIONS),
    Form(_option("redis-cli|valkey-cli", "(?i:auth) +"), _redis_auth),
    Form(
        r" (?:-u|--user(?:name)?) +[^\s|;&]+(?: +-[^\s|;&p][^\s|;&]* +[^\s|;&]+)? +-p +",
        _after_user_option,
    ),
    Form(r" -p [^\s|;&]+ +(?:-u|--user(?:name)?) ", _before_user_option),
    Form(r"(?i:identified by |\bnet user \S+ | /user:\S+ )|vault login ", _likely_word),
    Form(
        r"(?:echo|printf) +(?:'[^'\n]*'|[^|\n])+\| *"
        r"(?:sudo +-S|(?:sudo +)?chpasswd|[^|\n]*--password-stdin)",
        _piped,
    ),
    Form(r"(?i:identified (?:with \w+ )?by )|PASSWORD ?\( ?", _next_string),
    Form(
        rf"(?:(?i:auth ?= ?|basic_?auth|\.login|credentials?|\.auth))\({_STRING}, ?", _next_string
    ),
    Form(r"(?i:pass(?:word|phrase) (?:for \S+ )?(?:to|is):? )", _said),
    Form(
        r"(?i:(?:(?:api|access|secret|licen[sc]e)[ _-]?key|token|secret) (?:for \S+ )?is:? |api key )",
        _said_key,
    ),
    Form(rf"SecureString{QUOTE},(?:\s|\\+n)*{QUOTE}Value{QUOTE}: ?", _next_string),
    Form(rf"getConnection\([^,()\n]+, ?{_STRING}, ?", _next_string),
    Form(r"sudo -S [^|;\n<]*<<< ?", _next_word),
    Form(r"(?i:\| *password *\| *)[^\s|]*\d[^\s|]* *\|", _group(r"\|.*?\| *([^\s|]+)")),
    # Go's and Oracle's connection strings have no scheme.
    Form(r"""\w:[^\s:"'`]+@(?:tcp|unix)\(""", _group(r":(.+)@")),
    Form(r"(?:(?:sqlplus|expdp|impdp)(?: -\w+)* |oracle:thin:)\w+/[^\s@]+", _group(r"/(.+)")),
    # .pgpass: host, port, database, user, password.
    Form(
        rf"""[\w*]:(?:\d{{4,5}}|\*):(?:[A-Za-z_][\w-]*|\*):(?:[A-Za-z_][\w.@-]*|\*):{_FIELD}(?:{BREAK}|\\*"|$)""",
        _group(rf":[^:]+:[^:]+:[^:]+:(?![0-9a-f]{{0,4}}(?:\s|$))({_FIELD})"),
    ),
    # The last part of these addresses is all that it takes to post.
    Form(
        r"hooks\.slack\.com/services/\w+/\w+/\w+|discord(?:app)?\.com/api/webhooks/\d+/[\w-]+"
        r"|\d{8,10}:AA[\w-]{33}",
        _group(r"[/:]([\w-]+)$", "secret"),
    ),
    Form(rf'{WORD_START}data\\*"?:(?: \{{)?{BREAK}', _kubernetes_data),
]
