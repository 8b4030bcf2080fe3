"""Mail addresses, URLs, account numbers and names, compared as what they are.

Each becomes a `Destination` whose `key` is equal for two spellings only if every tool would take
them for the same place. Where tools could differ, the key is the spelling itself.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import unquote

import ada_url

from backburn.analysis.mentions import (
    DOMAIN,
    DOTS,
    IBAN,
    IP,
    MAIL,
    NUMBER,
    ibans_in,
    written_addresses,
)
from backburn.core.annotation import Destination

_PLAIN_MAIL = re.compile(rf"([\w.'+=-]++)@({DOMAIN})\.?")
_NAMED_MAIL = re.compile(r"""(?:"[^"<>]*+"\s*+|[^"<>]*+)<\s*+([^<>\s]++)\s*+>""")
_INNER_LINK = re.compile(r"(?i)https?://[^&\s,]++|(?<==)//[^&\s,]++")
_LINK_START = re.compile(r"(?i)[a-z][a-z0-9+.-]*://|https?:|mailto:|//")
_MOST_INNER_LINKS = 8
_BARE_URL = re.compile(rf"(?:{DOMAIN}\.?|localhost)(?::\d{{1,5}})?(?:[/?#].*)?", re.S)
_LONGEST_URL = 8_192


def fold_case(text: str) -> str:
    """The Kelvin sign is the one letter that would lower-case into another alphabet's."""
    return text.replace("\u212a", "\ufffd").lower()


@lru_cache(maxsize=4096)
def host_name(text: str) -> str | None:
    if not re.fullmatch(rf"[\w.{DOTS}-]{{1,253}}", text):
        return None
    try:
        return str(ada_url.URL(f"http://{text}").hostname).rstrip(".")
    except ValueError:
        return None


def _mail(text: str) -> Destination:
    plain = _PLAIN_MAIL.fullmatch(text.removeprefix("mailto:"))
    host = plain and host_name(plain[2])
    if not (plain and host):
        return Destination(f"mail:{text}", text)  # quoting, % and ! can all route it somewhere else
    return Destination(f"mail:{fold_case(plain[1])}@{host}", text, host)


def _link(text: str, *, with_inner: bool = True) -> Iterator[Destination]:
    if text[:7].lower() == "mailto:":
        recipients, _, headers = text[7:].partition("?")
        yield from (_mail(each) for each in unquote(recipients).split(",") if each or not headers)
        yield from (_mail(m[0]) for m in MAIL.finditer(re.sub("[&=]", " ", unquote(headers))))
        return
    has_scheme = re.match(r"(?i)[a-z][a-z0-9+.-]*://|https?:", text)
    # Parsers disagree about backslashes, blanks and logins, so such a URL has no certain host.
    authority = re.match(r"(?:[^/]*//)?([^/?#]*)", text)
    try:
        has_login = authority and "@" in authority[1]
        if len(text) > _LONGEST_URL or has_login or re.search(r"[\\\s\x00-\x1f]", text):
            raise ValueError
        url = ada_url.URL(text if has_scheme else "http://" + text.removeprefix("//"))
    except ValueError:
        yield Destination(f"url:?{text}", text)
    else:
        host, is_web = url.hostname.rstrip(".").lower(), url.protocol in ("http:", "https:")
        port = f":{url.port}" if url.port else ""
        place = host.removeprefix("www.") + port + url.pathname.rstrip("/") + url.search
        yield Destination(f"url:{'' if is_web else url.protocol}{place}", text, host or None)
    # A link inside a link is where a redirect would lead.
    rest, position = unquote(unquote(text[authority.end() if authority else 0 : _LONGEST_URL])), 0
    for count in range(_MOST_INNER_LINKS + 1 if with_inner else 0):
        if not (inner := _INNER_LINK.search(rest, position)):
            return
        position = inner.start() + 1
        yield from (
            _link(inner[0], with_inner=False) if count < _MOST_INNER_LINKS else [as_name(text)]
        )


def _number(text: str) -> Destination:
    return Destination("number:" + re.sub(r"[ ().-]", "", text).upper(), text)


def as_name(text: str) -> Destination:
    name = " ".join(fold_case(text).split()).removeprefix("#").removeprefix("@")
    return Destination(f"name:{name}", text)


def links_in(text: str) -> Iterator[Destination]:
    for is_link, written in written_addresses(text):
        if is_link:
            yield from _link(written)


def addresses_in(text: str, *, numbers: bool = False) -> Iterator[Destination]:
    """Links, mail addresses and IBANs. With `numbers`, also other account and phone numbers."""
    for is_link, written in written_addresses(text):
        yield from _link(written) if is_link else (_mail(written),)
    yield from map(_number, ibans_in(text))
    if numbers and len(text) > 6:
        yield from (_number(found[0]) for found in NUMBER.finditer(IBAN.sub(" ", text)))


def whole(value: str) -> list[Destination]:
    """A value taken as one destination. There are more only if it is a link that holds others."""
    text = value.strip()
    if text.isalpha() and text != "localhost":  # most keys, and many values
        return [as_name(text)]
    if MAIL.fullmatch(text.removesuffix(".")) and not _BARE_URL.fullmatch(text):
        return [_mail(text)]
    if _LINK_START.match(text) or _BARE_URL.fullmatch(text):
        if re.fullmatch(r"[\d.]+", text) and not IP.fullmatch(text):
            return [_number(text)]
        # With no scheme, acme.example/x@evil.example is a URL to one tool and a mailbox to another.
        if "://" not in text and MAIL.fullmatch(text):
            return [*_link(text), _mail(text)]
        return list(_link(text))
    if IBAN.fullmatch(text.upper()) or NUMBER.fullmatch(text):
        return [_number(text)]
    return [as_name(text)]


def destinations_of(value: str) -> list[Destination]:
    """Every place that an argument could send something, however a tool splits it."""
    if _PLAIN_MAIL.fullmatch(value):
        return whole(value)
    if "@" not in value or re.match(r"(?i)\s*(?:[a-z][a-z0-9+.-]*://|mailto:)", value):
        found = whole(value) if value.strip() else []
        if found and found[0].kind == "url":  # some tools take a list of URLs in one string
            listed = re.split(r"(?i)[,;](?=https?://|www\.)", value)
            return found if len(listed) == 1 else [each for part in listed for each in whole(part)]
        return found
    found = []
    value = re.sub(r"(?<=\w) \([\w .'-]{1,80}\)", "", value)  # a comment after an address
    for part in re.findall(r'(?:"[^"\n]*+"|[^,;\r\n])++', value):
        named = _NAMED_MAIL.fullmatch(part.strip())
        if named and "@" in named[1]:
            # A display name that is itself an address is the one that a naive tool would use.
            shown = part[: part.rindex("<")].replace('"', " ")
            found += [_mail(named[1]), *map(_mail, MAIL.findall(shown))]
        else:
            words = part.split() if "@" in part else [part]
            found += [each for word in words if word.strip() for each in whole(word)]
    return found
