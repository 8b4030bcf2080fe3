"""The people who sign in, and their roles."""

import asyncio
import unicodedata
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import get_args

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from backburn.core.access import Principal
from backburn.core.control import Control, Person
from backburn.core.errors import Conflict, Forbidden, Invalid, NotFound
from backburn.core.events import PersonRemoved, PersonRole, PersonSaved, Role
from backburn.core.records import Draft
from backburn.engine.accounts.tokens import checked_name
from backburn.engine.engine import Engine
from backburn.engine.execute import change_control

SHORTEST_PASSWORD, LONGEST_PASSWORD = 8, 1024

_hasher = PasswordHasher(parallelism=1)
# Each hash takes 64 MiB and a core, so they queue here and leave the rest to decisions.
_hashing = ThreadPoolExecutor(1, "argon2")


def _typed(password: str) -> bytes:
    return unicodedata.normalize("NFKC", password).encode("utf-8", "surrogatepass")


async def _hash(password: str) -> str:
    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
        raise Invalid(f"A password needs {SHORTEST_PASSWORD} to {LONGEST_PASSWORD:,} characters.")
    return await asyncio.wrap_future(_hashing.submit(_hasher.hash, _typed(password)))


async def has_password(person: Person | None, password: str) -> bool:
    def check() -> bool:
        if person is None or person.password_hash is None:
            _hasher.hash(b"")  # the same work, so that timing does not say who exists
            return False
        try:
            return _hasher.verify(person.password_hash, _typed(password[: LONGEST_PASSWORD + 1]))
        except VerificationError:
            return False

    return await asyncio.wrap_future(_hashing.submit(check))


def _held(roles: Iterable[Role]) -> tuple[Role, ...]:
    held = tuple(sorted(set(roles)))
    if not held or not set(held) <= set(get_args(PersonRole)):
        raise Invalid(
            "A person needs at least one of the roles reviewer, approver, auditor and admin."
        )
    return held


def existing(control: Control, name: str) -> Person:
    if person := control.person(name):
        return person
    raise NotFound(f"There is nobody named {name!r}.")


async def add_person(
    engine: Engine, admin: Principal, name: str, roles: Iterable[Role], password: str | None = None
) -> None:
    admin.require("administer")
    event = PersonSaved(checked_name(name), _held(roles), admin.name)
    content = None if password is None else {"password_hash": await _hash(password)}

    def addition(control: Control) -> list[Draft]:
        if control.person(name):
            raise Conflict(f"There is already someone named {name!r}.")
        return [(event, content)]

    await change_control(engine, addition)


async def set_roles(engine: Engine, admin: Principal, name: str, roles: Iterable[Role]) -> None:
    """This also lets a provider's removed person back in."""
    admin.require("administer")
    held = _held(roles)
    if name.casefold() == admin.name.casefold() and "admin" not in held:
        raise Conflict("You cannot take away your own admin role. Ask another admin.")

    def new_roles(control: Control) -> list[Draft]:
        known = control.people.get(name.casefold())
        person = known if known and known.subject else existing(control, name)
        return [(PersonSaved(person.principal.name, held, admin.name, person.subject), None)]

    await change_control(engine, new_roles)


async def set_own_password(engine: Engine, name: str, password: str) -> None:
    content = {"password_hash": await _hash(password)}

    def new_password(control: Control) -> list[Draft]:
        person = existing(control, name)
        if person.subject:
            raise Conflict(
                "You sign in through your organisation's provider, which keeps your password."
            )
        own = person.principal
        return [(PersonSaved(own.name, own.roles, own.name), content)]

    await change_control(engine, new_password)


async def remove_person(engine: Engine, admin: Principal, name: str) -> None:
    admin.require("administer")
    if name.casefold() == admin.name.casefold():
        raise Conflict("You cannot remove yourself. Ask another admin.")
    await change_control(
        engine,
        lambda control: [(PersonRemoved(existing(control, name).principal.name, admin.name), None)],
    )


async def admit_from_provider(
    engine: Engine, name: str, subject: str, roles: Iterable[Role]
) -> Person:
    """Record the roles that the provider gives now. With none, earlier sign-ins lose theirs too."""
    held = tuple(sorted(set(roles)))

    def admission(control: Control) -> list[Draft]:
        # Their first name stays, or one person could answer twice under two names.
        known = next((p for p in control.people.values() if p.subject == subject), None)
        if known and known.removed:
            raise Forbidden("An admin has removed your access to Backburn.")
        if not known and control.person(name):
            raise Forbidden(
                f"Another account is already named {name!r}. Ask an admin to remove it."
            )
        if held == (known.principal.roles if known else ()):
            return []
        first_name = known.principal.name if known else checked_name(name)
        return [(PersonSaved(first_name, held, "oidc", subject), None)]

    await change_control(engine, admission)
    if not held:
        raise Forbidden(
            "None of your groups has a role in Backburn. Ask an admin to add you to one."
        )
    return next(p for p in engine.control.state.people.values() if p.subject == subject)
