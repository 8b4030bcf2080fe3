"""Which places could be mistaken for each other.

Comparing a new place with every known one would not scale. So a known place's spelling is filed
under a few keys, and a new one gives the keys that anything like it would be filed under.
"""

import hashlib
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal, NamedTuple

from backburn.analysis.places import registrable_domain
from backburn.core.places import Place

Likeness = Literal["characters", "one_edit", "subdomain", "elsewhere"]
"""From the closest to the loosest."""

LONGEST_HOST = 253
_LONGEST_EDITED = 100
_ANY_CHARACTER = "\0"
_HOST = re.compile(r"(?:[a-z][a-z0-9+.-]*://)?([^/?:\[]*)")
_ONLY_NUMBERS = re.compile(r"[\d.]*")
_LATIN_VARIANT = re.compile(
    r"LATIN (?:SMALL LETTER|LETTER SMALL CAPITAL) (?:DOTLESS |SCRIPT )?([A-Z])(?: WITH .*)?"
)
# Lower-case Cyrillic, Greek, Armenian and others, by the letter that they or their capitals pass for.
_PASS_FOR = {
    "a": "\u0430\u03b1\u0251",
    "b": "\u0432\u044c\u03b2",
    "c": "\u0441\u03f2",
    "d": "\u0501",
    "e": "\u0435\u04bd\u03b5",
    "g": "\u0581",
    "h": "\u04bb\u043d\u0570",
    "j": "\u0458\u03f3",
    "k": "\u043a\u03ba",
    "l": "i1|\u0456\u04cf\u03b9\u0269\u01c0",
    "m": "\u043c",
    "n": "\u043f\u03b7\u0578",
    "o": "0\u043e\u03bf\u03c3\u0585",
    "p": "\u0440\u03c1",
    "q": "\u051b\u0566",
    "r": "\u0433",
    "s": "\u0455",
    "t": "\u0442\u03c4",
    "u": "\u03c5\u03bc\u057d",
    "v": "\u0475\u03bd",
    "w": "\u051d\u0461\u03c9\u0561",
    "x": "\u0445\u03c7",
    "y": "\u0443\u04af\u03b3",
    "z": "\u03b6",
    "-": "\u2010\u2012\u2013\u2014\u2212",
    "/": "\u2044\u2215",
}
_CONFUSED = {ord(each): letter for letter, others in _PASS_FOR.items() for each in others}
_CONFUSED_PAIRS = {"rn": "m", "vv": "w", "cl": "d"}
# So many sites and repositories are called these that sharing one says nothing.
_COMMON_NAMES = frozenset(
    """www api app apps auth blog cdn cloud code data demo dev doc docs download files git go help
    home login mail my news shop static status store support test web website wiki""".split()
)


class Spelling(NamedTuple):
    """What a reader recognises a place by. Only those of one kind are compared."""

    kind: str
    text: str

    @property
    def id(self) -> int:
        return _key("spelling", self.kind, self.text)


def spelling_of(place: Place) -> Spelling | None:
    """None for a place that is recognised by its domain alone."""
    if place.kind in ("site", "host", "link"):
        return None
    if place.kind in ("branch", "repository"):
        name = place.name.partition(" in ")[2] if place.kind == "branch" else place.name
        # A remote whose address is not known is described by its checkout's folder.
        return Spelling("folder" if " " in name else "repository", name)
    return Spelling(place.kind, place.name)


def domain_of(place: Place) -> Spelling | None:
    """Its registrable domain, or its internal host. Neighbouring IP addresses are no look-alikes."""
    host = _host_of(place)
    if _ONLY_NUMBERS.fullmatch(host) or len(host) > LONGEST_HOST:
        return None
    return Spelling("domain", registrable_domain(host) or host)


def keys_of(known: Spelling) -> set[int]:
    """The keys that it is filed under."""
    parts = _parts_of(known)
    keys = {_shape_key(known.kind, parts.whole)}
    if parts.own_name:
        keys.add(_key("name", known.kind, parts.own_name))
    if stem := parts.stem:
        patterns = [stem[:n] + _ANY_CHARACTER + stem[n + 1 :] for n in range(len(stem))]
        keys.update(_key("edit", known.kind, each, parts.rest) for each in [stem, *patterns])
    return keys


def keys_like(new: Spelling, hosts: Iterable[str] = ()) -> dict[int, Likeness]:
    """The keys of whatever it could be mistaken for, each with the closest way in which it could.

    For a domain, `hosts` are those under it that the request names.
    """
    parts, keys = _parts_of(new), dict[int, Likeness]()
    if parts.own_name:
        keys[_key("name", new.kind, parts.own_name)] = "elsewhere"
    if new.kind == "domain":
        for host in {new.text, *hosts}:
            keys |= dict.fromkeys(_keys_inside(host, new.text), "subdomain")
    for pattern in _one_edit_from(parts.stem):
        keys[_key("edit", new.kind, pattern, parts.rest)] = "one_edit"
    keys[_shape_key(new.kind, parts.whole)] = "characters"
    return keys


def hosts_under(domain: Spelling, place: Place, named: Iterable[str]) -> list[str]:
    """The place's own host, and those of `named` that are in its domain."""
    return [host for host in (_host_of(place), *named) if host.endswith(f".{domain.text}")]


class _Parts(NamedTuple):
    """Of a spelling, with one letter for all that pass for each other."""

    whole: str
    stem: str = ""
    """The part in which one edit is worth a warning."""
    rest: str = ""
    own_name: str = ""
    """The part that is worth a warning when it turns up with another ending or owner."""


def _parts_of(spelling: Spelling) -> _Parts:
    kind, text = spelling
    stem = rest = own_name = ""
    if kind == "domain":
        text = _in_unicode(text)
        stem, _, rest = text.partition(".")
        own_name = stem
    elif kind == "address":
        stem, _, rest = text.rpartition("@")
        rest = _in_unicode(rest)
        text = f"{stem}@{rest}"
        # Everyone has an info@, but jo.reyes@ is one person.
        own_name = stem if "." in stem else ""
    elif kind == "repository":
        stem, own_name = text, text.rpartition("/")[2]
    elif kind == "account" or (kind == "name" and not re.search(r"\d", text)):
        stem = text  # ticket 42 is not mistaken for ticket 43, nor a folder for its neighbour
    return _Parts(
        _skeleton(text),
        _skeleton(stem) if len(stem) <= _LONGEST_EDITED else "",
        _skeleton(rest),
        "" if own_name in _COMMON_NAMES else _skeleton(own_name),
    )


def _one_edit_from(stem: str) -> list[str]:
    """Patterns for the stem with a character added, changed or left out, or with two swapped."""
    if not stem:
        return []
    patterns = [stem + _ANY_CHARACTER]
    for n, character in enumerate(stem):
        before, after = stem[:n], stem[n + 1 :]
        patterns += [
            before + _ANY_CHARACTER + character + after,
            before + _ANY_CHARACTER + after,
            before + after,
            before + after[:1] + character + after[1:],
        ]
    return patterns


def _keys_inside(host: str, domain: str) -> list[int]:
    """For acme.example as in acme.example.other.net, acme-example.net or acme.other.net."""
    labels = _in_unicode(host).split(".")
    subdomain = labels[: -len(domain.split("."))]
    keys = [_key("name", "domain", _skeleton(s)) for s in subdomain if s not in _COMMON_NAMES]
    dotted = _skeleton(".".join(labels[:-1]))
    for words in (dotted.split("."), re.split("[.-]", dotted)):
        for length in (2, 3):
            runs = (words[n : n + length] for n in range(len(words) - length + 1))
            keys += [_shape_key("domain", ".".join(run)) for run in runs]
    return keys


def _host_of(place: Place) -> str:
    if place.kind == "address":
        return place.name.rpartition("@")[2]
    found = _HOST.match(place.name) if place.kind in ("site", "host", "link") else None
    return found[1] if found else ""


def _in_unicode(host: str) -> str:
    labels = host.split(".")
    for n, label in enumerate(labels):
        if label.startswith("xn--") and len(label) <= LONGEST_HOST:
            with suppress(UnicodeError):
                labels[n] = label[4:].encode("ascii").decode("punycode")
    return ".".join(labels)


def _skeleton(text: str) -> str:
    """Without case, accents or invisible characters, and with one letter for all that look alike."""
    if not text.isascii():
        text = "".join(map(_plain, unicodedata.normalize("NFKD", text).casefold()))
    return text.lower().translate(_CONFUSED)


def _plain(character: str) -> str:
    if unicodedata.category(character) in ("Mn", "Cf"):
        return ""
    variant = _LATIN_VARIANT.fullmatch(unicodedata.name(character, ""))
    return variant[1] if variant else character


def _shape_key(kind: str, skeleton: str) -> int:
    for pair, letter in _CONFUSED_PAIRS.items():
        skeleton = skeleton.replace(pair, letter)
    return _key("shape", kind, skeleton)


def _key(*parts: str) -> int:
    data = "\n".join(parts).encode("utf-8", "surrogatepass")
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), signed=True)
