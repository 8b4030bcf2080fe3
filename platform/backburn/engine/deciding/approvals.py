"""Answering approvals, and letting them expire."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from backburn.core import jsons, limits
from backburn.core.access import Principal
from backburn.core.approvals import Approval
from backburn.core.credentials import Masker
from backburn.core.errors import Conflict, Invalid, NotFound
from backburn.core.events import ApprovalAnswered, ApprovalExpired, Decided, PolicyAttached
from backburn.core.grants import GrantTerms, issue
from backburn.core.ledger import Ledger
from backburn.core.records import Draft, Entry, split_event_id
from backburn.engine.engine import Engine
from backburn.engine.policies.policy_set import POLICY_NAME
from backburn.engine.policies.proposals import check_attachable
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
        stop = ledger.stop or engine.control.state.stopped_agents.get(ledger.agent)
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


def attachment(ledger: Ledger, name: str, use: str, parameters: object, by: str) -> Draft:
    if ledger.erased:
        raise Conflict("This session was erased, so it is closed.")
    if len(ledger.attached) >= limits.ATTACHED_POLICIES_PER_SESSION:
        raise Conflict(
            f"The session is at its limit of {limits.ATTACHED_POLICIES_PER_SESSION} added policies."
        )
    return PolicyAttached(name, use, by), {"with": parameters}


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


async def attach_policy(
    engine: Engine, person: Principal, session: str, name: str, use: str, parameters: object
) -> None:
    """Add a policy to one live session tree, on the same terms as an approved proposal."""
    person.require("stop")
    if not re.fullmatch(POLICY_NAME, name):
        raise Invalid("Give the policy a name of up to 64 letters, digits, spaces and . - _")
    parameters = Masker(engine.keys.digest).mask(parameters, jsons.dumps(parameters))
    await check_attachable(engine.workers, use, parameters)
    await engine.trees.change(
        session,
        engine.clock,
        lambda ledger, _: [attachment(ledger, name, use, parameters, person.name)],
    )
