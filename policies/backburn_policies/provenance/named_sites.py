"""How much of a site a person's prompt names, for judging a confined session's requests.

`named_links` has each link as host, port, path and query. `named_authorities` has their hosts and
ports, each with whether plain HTTP may be used. `named_hosts` has those hosts that were written
alone, with no scheme, port or path, and `dotted_words` those that may as well be a file's name.
"""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from backburn.analysis.addresses import whole
from backburn.analysis.network import authority_key
from backburn.analysis.places import INTERNAL_DOMAINS, address_of, link_parts
from backburn.analysis.shell.ssh import LOGIN
from backburn.core.annotation import Destination
from backburn.core.network import NetworkCall
from backburn.core.policy import State

_DEEPEST_PATH = 32
_THIS_MACHINE = re.compile(r"^(?:127\.0\.0\.1|\[::1\]|0\.0\.0\.0)(?=:|$)")
_ADDRESS_AND_PORT = re.compile(r"(?<![\w./:@-])\d{1,3}(?:\.\d{1,3}){3}:\d{1,5}(?![\w@/?]|\.\w)")
# A server may take one of these to lead out of the folder that the path starts in.
_LEAVES_FOLDER = re.compile(r"/\.\.|\.\.(?:[/;]|$)|\\|%[0-9a-fA-F]{2}")
# Anyone can register config.dev, model.pt or notes.zip, so a word alone needs the form of a host.
_PLAINLY_A_HOST = re.compile(
    r"(?:www|api|docs)\..+\..+|.+\.(?:com|edu|gov|example|(?:com?|org|gov|ac)\.[a-z]{2})"
)
_LIKELY_A_HOST = re.compile(r".+\.(?:org|net|io)")


def note_link(state: State, link: Destination) -> None:
    scheme, authority, rest = _parts(link)
    is_word = not (scheme or "/" in link.text or _is_plainly_a_host(link))
    if is_word and not _LIKELY_A_HOST.fullmatch(link.host or ""):
        state["dotted_words"][authority] = True
        return
    named = state["named_authorities"]
    may_be_plain = not (scheme or link.text.lower().startswith("https:"))
    named[authority] = may_be_plain or named.get(authority, False)
    if is_word and ":" not in link.text:
        return  # it may be read, as the rest of a link's site may
    if not scheme:
        state["named_links"][authority + rest] = True
    elif authority.rpartition(":")[2].isdigit():  # as in postgres://db.example:5432/shop
        state["named_links"][authority] = True
    # Each port of this machine or its network is another program. Another host has one owner.
    if not (rest or ":" in link.text or _is_local(link.host or "")):
        state["named_hosts"][authority] = True


def note_addresses(state: State, prompt: str) -> None:
    """Such as 10.0.0.5:8080, which is not taken for a link elsewhere."""
    for written in _ADDRESS_AND_PORT.findall(prompt):
        if (link := whole(written)[0]).host:
            note_link(state, link)


def is_named(state: State, call: NetworkCall) -> bool:
    """Whether the user wrote its host alone, or a link that it is at or under."""
    links, authority = state["named_links"], _one_spelling(authority_key(call))
    if call.host.removeprefix("www.") in state["named_hosts"]:
        return True
    if call.scheme:
        return any(authority + target in links for target in _targets_above(call.target))
    # A tunnel reaches every path. The requests to an address that was looked up are judged too.
    named = links if call.resolved_from is None else state["named_authorities"]
    return authority in named or (call.port in (80, 443) and authority.rpartition(":")[0] in named)


def is_downgrade(state: State, call: NetworkCall) -> bool:
    """Whether it uses plain HTTP, though none of the user's links to that host and port does."""
    if call.scheme in ("http", "ws"):
        authority = authority_key(call)
    elif not call.scheme and call.port == 80 and call.resolved_from is None:
        authority = authority_key(call).rpartition(":")[0]
    else:
        return False
    if call.host.removeprefix("www.") in state["named_hosts"]:
        return False
    return state["named_authorities"].get(_one_spelling(authority)) is False


def is_only_a_word(state: State, link: Destination) -> bool:
    """Whether the user wrote its host only as a word that may be a file's name."""
    if not (link.host and state["dotted_words"]):
        return False
    authority = _parts(link)[1]
    return authority in state["dotted_words"] and authority not in state["named_authorities"]


def is_on_named_site(state: State, link: Destination) -> bool:
    scheme, authority, _ = _parts(link)
    return bool(link.host) and not scheme and authority in state["named_authorities"]


def is_named_login(state: State, link: Destination) -> bool:
    """Whether `ssh` goes to a host that the user wrote, by itself or with that user's name."""
    if not (login := LOGIN.fullmatch(link.text)):
        return False
    spellings = {login["host"], f"{login['user'] or ''}{login['host']}"}
    return any(whole(each)[0].key in state["named"] for each in spellings)


def _parts(link: Destination) -> tuple[str | None, str, str]:
    scheme, authority, rest = link_parts(link)
    return scheme, _one_spelling(authority), rest


def _one_spelling(authority: str) -> str:
    return _THIS_MACHINE.sub("localhost", authority)


def _targets_above(target: str) -> Iterator[str]:
    """Itself, the root, and each start of the path. Git adds .git to a repository's link."""
    path, mark, query = target.partition("?")
    yield from (path.rstrip("/") + mark + query, "")
    if _LEAVES_FOLDER.search(unquote(unquote(path))):
        return
    above = ""
    for part in path.split("/")[1 : _DEEPEST_PATH + 1]:
        above += f"/{part}"
        yield from (above, above.removesuffix(".git"))


def _is_plainly_a_host(link: Destination) -> bool:
    host = link.host or ""
    has_no_owner = _is_local(host) or link.is_within(INTERNAL_DOMAINS) or "." not in host
    return bool(has_no_owner or address_of(host) or _PLAINLY_A_HOST.fullmatch(host))


def _is_local(host: str) -> bool:
    address = address_of(host)
    return not address.is_global if address else f".{host}".endswith(".localhost")
