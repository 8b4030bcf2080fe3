import random
from typing import get_args

import pytest

from backburn.analysis.lookalikes import (
    Likeness,
    Spelling,
    domain_of,
    hosts_under,
    keys_like,
    keys_of,
    spelling_of,
)
from backburn.core.places import Place, PlaceKind
from backburn.reports.place_wording import what_passes


def likeness(new, known):
    new, known = (Place(*each.split(" ", 1)) for each in (new, known))
    found = []
    for spelling in (spelling_of, domain_of):
        ours, theirs = spelling(new), spelling(known)
        if ours and theirs and ours != theirs:
            keys = keys_like(ours, hosts_under(ours, new, ()))
            found += [keys[key] for key in keys_of(theirs) if key in keys]
    return min(found, key=get_args(Likeness).index, default=None)


@pytest.mark.parametrize(
    ("new", "known", "expected"),
    [
        ("site acrne.example", "site acme.example", "characters"),
        ("site paypa1.example", "address pay@paypal.example", "characters"),
        ("host xn--cme-5cd.example:8443", "site acme.example", "characters"),
        ("site xn--acm-dma.example", "link acme.example/a?b", "characters"),
        ("address \u043aim@acme.example", "address kim@acme.example", "characters"),
        ("address k\u200bim@acme.example", "address kim@acme.example", "characters"),
        ("name channel \uff47ener\u1d00l", "name channel general", "characters"),
        ("folder /srv/sh0p", "folder /srv/shop", "characters"),
        ("site acmee.example", "site acme.example", "one_edit"),
        ("host ssh://git.amce.example", "site acme.example", "one_edit"),
        ("site ac-me.example", "site acme.example", "one_edit"),
        ("address ana@acme.example", "address anna@acme.example", "one_edit"),
        ("account GB29NWBK60161331926819", "account GB29NWBK60161331926891", "one_edit"),
        ("branch main in git.example/acme/shops", "repository git.example/acme/shop", "one_edit"),
        ("site acme.co", "site acme.com", "elsewhere"),
        ("site acme.co.uk", "site acme.com", "elsewhere"),
        ("site acme.github.io", "site acme.com", "elsewhere"),
        ("address jo.reyes@post.example", "address jo.reyes@acme.example", "elsewhere"),
        ("repository other/ledger", "repository acme/ledger", "elsewhere"),
        ("host acme.com.other.net", "site acme.com", "subdomain"),
        ("link acme.other.net/login", "site acme.com", "subdomain"),
        ("site acme-com.net", "site acme.com", "subdomain"),
        ("address kim@my-firm.co.uk.other.net", "site my-firm.co.uk", "subdomain"),
        ("host api.acme.example", "site acme.example", None),
        ("address lee@acme.example", "address kim@acme.example", None),
        ("address info@acme.example", "address info@other.example", None),
        ("host docs.python.org", "site docs.rs", None),
        ("site python-poetry.org", "site python.org", None),
        ("site one.github.io", "site two.github.io", None),
        ("site 10.0.0.5:8080", "site 10.0.0.6:8080", None),
        ("site [fd00::1]", "site [fd00::2]", None),
        ("site localhost:3000", "site localhost:3001", None),
        ("branch release in acme/shop", "branch releases in acme/shop", None),
        ("repository other/docs", "repository acme/docs", None),
        (
            "repository the remote origin of /a/shop",
            "repository the remote origin of /b/shop",
            None,
        ),
        ("name ticket 42", "name ticket 43", None),
        ("folder /srv/shop2", "folder /srv/shop", None),
        ("site xn--\ud800.example", "site xn---.test", None),
    ],
)
def test_what_looks_like_a_known_place(new, known, expected):
    assert likeness(new, known) == expected


def test_keys_meet_exactly_when_spellings_are_one_edit_apart():
    def neighbours(word):
        for n in range(len(word) + 1):
            before, after = word[:n], word[n:]
            yield from (before + c + rest for c in "abe" for rest in (after, after[1:]))
            yield from (before + after[1:], before + after[1:2] + after[:1] + after[2:])

    chance = random.Random(0)
    for _ in range(500):
        new, known = ("".join(chance.choices("abe", k=chance.randint(1, 4))) for _ in range(2))
        meet = keys_of(Spelling("account", known)) & keys_like(Spelling("account", new)).keys()
        assert bool(meet) == (known in neighbours(new)), (new, known)


def test_a_long_name_has_few_keys():
    for kind in ("address", "account", "repository", "name", "domain"):
        assert len(keys_of(Spelling(kind, "a" * 2000 + "@b.example"))) < 5


@pytest.mark.parametrize(
    "kind, name, words, is_said",
    [
        ("host", "box.example:22", "running commands", True),
        ("host", "[2001:db8::1]:2222", "running commands", True),
        ("host", "api.example", "running commands", False),
        ("host", "api.example:80", "running commands", False),
        ("host", "localhost:8000", "SSH", False),
        ("host", "api.example:8443", "SSH", False),
        ("host", "box.example:8022", "running commands", True),
        ("tool", "claude, started from a command", "Starting this client", True),
        ("tool", "mcp__wiki__get_page", "Starting this client", False),
    ],
)
def test_what_passes_depends_on_the_name(kind, name, words, is_said):
    assert (words in what_passes(Place(kind, name))) == is_said


def test_every_kind_of_place_says_what_passes():
    assert all(what_passes(Place(kind, "x")) for kind in get_args(PlaceKind))
    assert "subdomains" in what_passes(Place("site", "acme.example"))
    for name in ("acme.example:8443", "10.0.0.5", "wiki.corp", "[fd00::1]"):
        assert "exactly this host" in what_passes(Place("site", name))
