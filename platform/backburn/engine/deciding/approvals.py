"""Answering approvals, and letting them expire."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from backburn.core.access import Principal
from backburn.core.approvals import Approval
from backburn.core.errors import Invalid, NotFound
from backburn.core.events import ApprovalAnswered, ApprovalExpired, Decided
from backburn.core.grants import GrantTerms, issue
from backburn.core.ledger import Ledger
from backburn.core.records import Draft, Entry, split_event_id
from backburn.engine.engine import Engine
from backburn.engine.policies.proposals import attachment
from backburn.log import read, search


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
    ask, comment = await find_ask(engine, approval_id), engine.comment(comment)
    event, version = ask.record.event, ask.record.version
    assert isinstance(event, Decided)

    def decide(ledger: Ledger, now: datetime) -> list[Draft]:
        status = ledger.approvals[version].status_after(decision, person.name, ledger.users, now)
        stop = engine.control.state.stop_on(ledger, ledger.agent)
        if stop and decision == "approve":
            raise Invalid(
                f"{stop.by} has stopped this {stop.of_what}. Nothing can be approved until it is resumed."
            )
        answered = ApprovalAnswered(version, decision, person.name, status)
        drafts: list[Draft] = [(answered, {"comment": comment} if comment else None)]
        if event.kind == "proposal" and status == "approved" and ask.content:
            proposal = ask.content["payload"]
            drafts.append(
                attachment(ledger, proposal["name"], proposal["use"], proposal["with"], person.name)
            )
        if grant and decision == "approve":
            drafts.append(issue(ask, ledger.approvals[version], grant, person.name, now))
        return drafts

    await engine.trees.change(ask.record.stream, engine.clock, decide)


def expiries(approvals: Iterable[Approval], now: datetime) -> list[Draft]:
    return [(ApprovalExpired(a.version), None) for a in approvals if a.status != a.status_at(now)]


async def expire_overdue(engine: Engine) -> None:
    """Record expiries. An overdue approval denies whether or not this has run."""
    for row in await search.overdue_approvals(engine.database, engine.clock()):
        if engine.trees.is_busy(row.stream):
            continue  # a policy that hangs there must not hold up the rest
        await engine.trees.change(
            row.stream, engine.clock, lambda ledger, now: expiries(ledger.approvals.values(), now)
        )
