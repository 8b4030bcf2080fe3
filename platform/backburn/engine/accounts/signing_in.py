"""Passwords, one-time links and browser sessions.

A link or a cookie is a ticket: a name, the account's version and a random part. It is good while
its keyed digest is in the database and the account has not changed hands or password.
"""

import base64
import secrets
from contextlib import suppress
from datetime import timedelta
from typing import Literal

from backburn.core.access import Principal
from backburn.core.control import Control, Person
from backburn.core.errors import Conflict, Throttled, Unauthenticated
from backburn.engine.accounts import sign_ins
from backburn.engine.accounts.people import add_person, existing, has_password
from backburn.engine.engine import Engine

Purpose = Literal["link", "browser"]

FIRST_ADMIN = "first-admin"
LIFETIME: dict[Purpose, timedelta] = {"link": timedelta(hours=24), "browser": timedelta(hours=12)}
_ATTEMPT_WINDOW = timedelta(minutes=5)
# The tight limit is per name and address, so that a stranger cannot easily lock someone out.
_ATTEMPTS = {"name and address": 5, "name": 30, "address": 100}


def _digest(engine: Engine, purpose: str, text: str) -> str:
    return engine.keys.digest(f"{purpose}\0{text}".encode("utf-8", "surrogatepass"))


async def _issue(engine: Engine, purpose: Purpose, name: str, since: int, suffix: str = "") -> str:
    account = base64.urlsafe_b64encode(f"{since}:{name}".encode()).decode().rstrip("=")
    ticket, now = f"{account}.{secrets.token_urlsafe(24)}{suffix}", engine.clock()
    await sign_ins.begin(
        engine.database, _digest(engine, purpose, ticket), now, now + LIFETIME[purpose]
    )
    return ticket


def _account(ticket: str) -> tuple[str, int]:
    since, _, name = (
        base64.urlsafe_b64decode(ticket.partition(".")[0] + "==").decode().partition(":")
    )
    return name, int(since)


async def start_session(engine: Engine, person: Person, *, by_link: bool = False) -> str:
    suffix = ".link" if by_link else ""
    return await _issue(engine, "browser", person.principal.name, person.since, suffix)


def came_by_link(cookie: str) -> bool:
    """Such a session may set a password without giving the old one. That is what a link is for."""
    return cookie.endswith(".link")


async def signed_in(engine: Engine, cookie: str) -> Person:
    if cookie and await sign_ins.is_live(
        engine.database, _digest(engine, "browser", cookie), engine.clock()
    ):
        await engine.control.refresh()
        name, since = _account(cookie)
        person = engine.control.state.person(name)
        if person and person.since == since and person.principal.roles:
            return person
    raise Unauthenticated("Sign in to go on.")


async def sign_out(engine: Engine, cookie: str) -> None:
    await sign_ins.end(engine.database, _digest(engine, "browser", cookie), engine.clock())


async def check_password(engine: Engine, name: str, password: str, address: str) -> Person:
    name, now = name.strip().casefold(), engine.clock()
    counters = {"address": address, "name and address": f"{name}\0{address}", "name": name}

    async def count(kind: str, change: int) -> int:
        digest = _digest(engine, kind, counters[kind])
        return await sign_ins.count_attempt(
            engine.database, digest, now, now + _ATTEMPT_WINDOW, change
        )

    # Counted before the check, or a burst of guesses would all pass under the limit.
    for kind in counters:
        if await count(kind, 1) > _ATTEMPTS[kind]:
            raise Throttled("Too many attempts. Wait five minutes, then try again.")
    await engine.control.refresh()
    person = engine.control.state.person(name)
    if not (await has_password(person, password) and person):
        raise Unauthenticated("That name and password do not match.")
    for kind in counters:
        await count(kind, -1)
    return person


async def link_for(engine: Engine, admin: Principal, name: str) -> str:
    """The path of a link that signs this person in once."""
    admin.require("administer")
    await engine.control.refresh()
    person = existing(engine.control.state, name)
    if person.subject:
        raise Conflict(f"{person.principal.name} signs in through the provider.")
    return "/login/" + await _issue(engine, "link", person.principal.name, person.since)


def _is_first_start(control: Control) -> bool:
    people = [person for person in control.people.values() if not person.removed]
    return all(
        person.principal.name == FIRST_ADMIN and not person.password_hash for person in people
    )


async def first_link(engine: Engine) -> str | None:
    """A link for the first admin. It is given, and works, only while there is nobody else."""
    if not _is_first_start(engine.control.state):
        return None
    return "/login/" + await _issue(engine, "link", FIRST_ADMIN, 0)


def as_invitation(link: str) -> str:
    """A link to send to someone. It waits for a click, so that a chat's preview cannot use it up."""
    return link.replace("/login/", "/login/invitation/")


async def redeem_link(engine: Engine, ticket: str) -> Person:
    if await sign_ins.end(engine.database, _digest(engine, "link", ticket), engine.clock()):
        name, since = _account(ticket)
        await engine.control.refresh()
        if not since and _is_first_start(engine.control.state):
            with suppress(Conflict):
                await add_person(engine, Principal("first start", ("admin",)), name, ["admin"])
            return existing(engine.control.state, name)
        if (person := engine.control.state.person(name)) and person.since == since:
            return person
    raise Unauthenticated(
        "That link has been used or has expired. `backburn user link NAME` makes another."
    )
