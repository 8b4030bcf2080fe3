"""Bearer tokens. Only their hashes are stored."""

import re
import secrets
from collections.abc import Iterable

from backburn.core.access import Principal
from backburn.core.control import Control, token_hash
from backburn.core.errors import Invalid, NotFound
from backburn.core.events import Role, TokenCreated, TokenRevoked
from backburn.core.records import Draft
from backburn.engine.engine import Engine
from backburn.engine.execute import change_control


def checked_name(name: str) -> str:
    if not re.fullmatch(r"[^\W_](?:[\w .@+'-]{0,126}\w)?", name):
        raise Invalid(
            f"{name[:130]!r} cannot be a name. Use up to 128 letters, digits, spaces and . @ + ' - _, "
            "starting and ending with a letter or digit."
        )
    return name


async def create_token(engine: Engine, admin: Principal, name: str, roles: Iterable[Role]) -> str:
    admin.require("administer")
    held = tuple(sorted(set(roles)))
    if not held:
        raise Invalid("A token needs at least one role.")
    if "agent" in held and len(held) > 1:
        raise Invalid("An agent's token can hold no other role, or it could answer its own asks.")
    token = "bb_" + secrets.token_urlsafe(32)
    event = TokenCreated(secrets.token_hex(6), checked_name(name), held, admin.name)
    await change_control(engine, lambda _: [(event, {"hash": token_hash(token)})])
    return token


async def revoke_tokens(engine: Engine, admin: Principal, name_or_id: str) -> int:
    """Revoke the token with this id, or all of those with this name. Returns how many."""
    admin.require("administer")
    revoked: list[Draft] = []

    def revocations(control: Control) -> list[Draft]:
        tokens = [t for t in control.tokens.values() if name_or_id in (t.id, t.principal.name)]
        if not tokens:
            raise NotFound(f"No live token has the name or id {name_or_id!r}.")
        revoked[:] = [(TokenRevoked(token.id, admin.name), None) for token in tokens]
        return revoked

    await change_control(engine, revocations)
    return len(revoked)
