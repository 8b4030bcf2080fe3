"""Revoking a grant."""

from backburn.core.access import Principal
from backburn.core.errors import NotFound
from backburn.core.events import GrantRevoked
from backburn.core.records import Draft, split_event_id
from backburn.core.session import SessionState
from backburn.engine.engine import Engine
from backburn.engine.execute import change_session
from backburn.engine.settling import settle_session


async def revoke_grant(engine: Engine, person: Principal, grant_id: str) -> None:
    if not person.may("stop"):
        person.require("approve")
    stream, version = split_event_id(grant_id)

    def revocation(state: SessionState) -> list[Draft]:
        if state.head.stream != stream or version not in state.grants:
            raise NotFound("There is no such grant, or it has already been revoked.")
        return [(GrantRevoked(version, person.name), None)]

    await change_session(engine, stream, revocation)
    await settle_session(engine, stream)  # the calls that it covered wait again
