"""Answering approvals and revoking grants. The rules for an answer are in `core/answering.py`."""

from typing import Literal

from backburn.core.access import Principal
from backburn.core.answering import AnswerCommand, take_answer
from backburn.core.destinations import audiences_of, permission_for, streams_offered
from backburn.core.errors import Invalid, NotFound
from backburn.core.events import Decided, GrantRevoked, Scope
from backburn.core.grants import GrantTerms
from backburn.core.records import Change, Draft, Entry, split_event_id
from backburn.core.session import SessionState
from backburn.engine.engine import Engine
from backburn.engine.execute import Attempt, change_session, execute
from backburn.engine.past import with_past
from backburn.engine.settling import settle_session
from backburn.log import read


async def find_ask(engine: Engine, approval_id: str) -> Entry:
    ask = await read.entry(engine.database, *split_event_id(approval_id))
    if not (ask and isinstance(ask.record.event, Decided) and ask.record.event.expires_at):
        raise NotFound("There is no approval with that id.")
    return ask


async def answer(
    engine: Engine,
    person: Principal,
    approval_id: str,
    decision: Literal["approve", "deny"],
    comment: str = "",
    grant: GrantTerms | None = None,
    remember: Scope | None = None,
) -> None:
    person.require("approve")
    if remember:
        person.require(permission_for(remember))
        if decision == "deny":
            raise Invalid("Only an approval can be remembered. Deny it without `remember`.")
    ask = await find_ask(engine, approval_id)
    given = AnswerCommand(person, ask, decision, engine.comment(comment), grant, remember)
    stream, offered = ask.record.stream, streams_offered(ask, remember) if remember else []

    async def decide(attempt: Attempt) -> Change:
        destinations = await engine.destinations.current(offered) if offered else {}
        return await with_past(
            engine, stream, take_answer, cached.state, given, attempt.now, destinations
        )

    async with engine.cache.visit(stream) as cached:
        await execute(engine, cached, decide)
        engine.destinations.drop(offered)
    if remember and offered:
        engine.waiting.wake_audience(audiences_of(ask)[remember])
    # More requests may share a denied card than fit one append, and a grant may cover other cards.
    if decision == "deny" or grant or ask.decision.for_site:
        await settle_session(engine, stream)


async def revoke_grant(engine: Engine, person: Principal, grant_id: str) -> None:
    person.require_to_withdraw()
    stream, version = split_event_id(grant_id)

    def revocation(state: SessionState) -> list[Draft]:
        if state.head.stream != stream or version not in state.grants:
            raise NotFound("There is no such grant, or it has already been revoked.")
        return [(GrantRevoked(version, person.name), None)]

    await change_session(engine, stream, revocation)
    await settle_session(engine, stream)  # the calls that it covered wait again
