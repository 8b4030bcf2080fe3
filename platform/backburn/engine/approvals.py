"""Answering approvals. The rules are in `core/answering.py`."""

from typing import Literal

from backburn.core.access import Principal
from backburn.core.answering import AnswerCommand, take_answer
from backburn.core.errors import NotFound
from backburn.core.events import Decided
from backburn.core.grants import GrantTerms
from backburn.core.records import Change, Entry, split_event_id
from backburn.engine.engine import Engine
from backburn.engine.execute import Attempt, execute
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
) -> None:
    person.require("approve")
    ask = await find_ask(engine, approval_id)
    given = AnswerCommand(person, ask, decision, engine.comment(comment), grant)
    stream = ask.record.stream

    async def decide(attempt: Attempt) -> Change:
        return await with_past(engine, stream, take_answer, cached.state, given, attempt.now)

    async with engine.cache.visit(stream) as cached:
        await execute(engine, cached, decide)
    # More requests may share a denied card than fit one append, and a grant may cover other cards.
    if decision == "deny" or grant:
        await settle_session(engine, stream)
