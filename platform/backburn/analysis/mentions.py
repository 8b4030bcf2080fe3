"""Finding where a text mentions an address. `addresses` says which place each one is."""

import re
from collections.abc import Iterator
from itertools import filterfalse

from backburn.analysis import markup

_LOCAL = r"[\w.!#$%&'*+/=?^{|}~-]"
DOTS = "\u3002\uff0e\uff61"
DOMAIN = rf"[\w-]++(?:[.{DOTS}][\w-]++)++"
MAIL = re.compile(
    rf"""(?:(?<!{_LOCAL}){_LOCAL}++|"[^"\n]{{1,64}}")@(?:{DOMAIN}|\[[\w.:]{{2,50}}\])"""
)
IP = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}")
IBAN = re.compile(
    r"(?<!\w)[A-Za-z]{2}\d{2}"
    r"(?:[A-Za-z0-9]{10,30}|(?:[ -][A-Z0-9]{4}){2,7}(?:[ -](?=[A-Z]*\d)[A-Z0-9]{1,3})?)(?![\w@])"
)
NUMBER = re.compile(r"(?<![\w.,+-])\+?\(?\d(?:[ ().-]{0,2}\d){6,30}(?![\w@]|[.,-]\d)")
_TAIL = r"""[^\s<>"`\u2014\uff0c\uff1b\u3001]*+"""
_LINK = re.compile(
    rf"""(?ix) (?<![a-z0-9+.-]) (?: [a-z][a-z0-9+.-]{{1,20}}:// | (?:https?|mailto):) {_TAIL}
    | (?<=[("'=]) //[\w\[] {_TAIL}
    | (?<![\w@.{DOTS}-]) (?<!\w[/\\]) (?P<host>{DOMAIN}) (?![\w.+-]{{0,64}}+@)
      (?P<rest>(?::\d{{1,5}})?(?:[/?]{_TAIL})?)"""
)
_IBAN_DIGITS = re.compile(r"[0-9](?<=[A-Za-z]{2}[0-9])[0-9]")
# With nothing else to mark it as a link, a dotted word needs one of these: most are names in code.
_COMMON_ENDINGS = frozenset(
    "info com net org edu gov io co ai app dev xyz biz top site online me us uk eu de fr ru cn "
    "jp br example test invalid ca au nz nl ch se dk fi es pt ie cz sk hu ro bg gr ua kz su kr tw hk "
    "sg vn ph pk ir il ae za ng ke mx tv gg ly tk ga cf gq pw icu club vip tech website".split()
)
# These are words too, so they count only after a subdomain, which is where data would be put.
_WORD_ENDINGS = frozenset(
    "it in no am im li lt lv ee si hr pl cc link cloud live shop fun pro".split()
)
_FILE_ENDINGS = frozenset("js ts py md go rb txt json yaml yml toml html css d git lock".split())


def _trimmed(link: str) -> str:
    """Without the punctuation of the sentence or the Markdown around it."""
    link = link.partition("](")[0]
    spare = {close: link.count(close) - link.count(open) for open, close in ("()", "[]", "{}")}
    end = len(link)
    while end and (
        link[end - 1] in ".,;:!?'*\u2019\u201d\u3002" or spare.get(link[end - 1], 0) > 0
    ):
        spare[link[end - 1]] = spare.get(link[end - 1], 0) - 1
        end -= 1
    return link[:end]


def _is_link(found: re.Match[str]) -> bool:
    if not found["host"]:
        return not found[0].endswith("://") or found[0].count("/") > 2  # a scheme alone is a word
    host = found["host"].lower()
    ending = re.split(f"[.{DOTS}]", host)[-1]
    if host.startswith("www.") or ending in _COMMON_ENDINGS:
        return True
    if ending in _WORD_ENDINGS and host.count(".") > 1:
        return True
    has_path = "/" in found["rest"] or "=" in found["rest"]
    return has_path and bool(
        IP.fullmatch(host) or (ending.isalpha() and len(ending) > 1 and ending not in _FILE_ENDINGS)
    )


def written_addresses(text: str) -> Iterator[tuple[bool, str]]:
    """Each link and mail address as it is written, with whether it is a link."""
    for link in markup.targets(text):
        yield True, link
    text = markup.unescaped(text)
    for word in filterfalse(str.isalnum, text.split()):
        if (
            "." not in word[:-1] and ":" not in word[:-1] and "@" not in word and word.isascii()
        ) or len(word) < 4:
            continue
        outside = []
        for part in word.replace("](", "] (").split():
            position = 0
            for found in _LINK.finditer(part):
                if _is_link(found) and (link := _trimmed(found[0])):
                    yield True, link
                    outside.append(part[position : found.start()])
                    position = found.end()
            outside.append(part[position:])
        if "@" in word:
            for found in MAIL.finditer(" ".join(outside)):
                yield False, found[0].lstrip("'*{|=")


def ibans_in(text: str) -> list[str]:
    # Searching for the digits first is many times quicker than trying every letter.
    starts = (found.start() - 2 for found in _IBAN_DIGITS.finditer(text))
    return [found[0] for start in starts if start >= 0 and (found := IBAN.match(text, start))]
