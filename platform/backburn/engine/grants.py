"""Revoking a grant."""

from datetime import datetime

from backburn.core.access import Principal
from backburn.core.errors import NotFound
from backburn.core.events import GrantRevoked
from backburn.core.ledger import SessionState
from backburn.core.records import Draft, split_event_id
from backburn.engine.engine import Engine
from backburn.engine.settling import settle_tree


async def revoke_grant(engine: Engine, person: Principal, grant_id: str) -> None:
    if not person.may("stop"):
        person.require("approve")
    stream, version = split_event_id(grant_id)

    def decide(ledger: SessionState, _: datetime) -> list[Draft]:
        if ledger.head.stream != stream or version not in ledger.grants:
            raise NotFound("There is no such grant, or it has already been revoked.")
        return [(GrantRevoked(version, person.name), None)]

    await engine.trees.change(stream, engine.clock, decide)
    await settle_tree(engine, stream)  # the calls that it covered wait again
