"""Answering approvals."""

from datetime import datetime
from typing import Literal

from msgspec.structs import replace

from backburn.core.access import Principal
from backburn.core.approvals import Approval
from backburn.core.control import Control
from backburn.core.errors import Invalid, NotFound, Unauthenticated
from backburn.core.events import ApprovalAnswered, Decided
from backburn.core.grants import GrantTerms, issue
from backburn.core.ledger import SessionState
from backburn.core.outcomes import denied_by
from backburn.core.records import Draft, Entry, seal, split_event_id
from backburn.engine.cache.tree import Tree
from backburn.engine.engine import Engine
from backburn.engine.proposals import attachment
from backburn.engine.settling import refusals, settle_approval, settle_tree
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
    ask, comment = await find_ask(engine, approval_id), engine.comment(comment)
    event, version = ask.record.event, ask.record.version
    assert isinstance(event, Decided)

    async def attempt(tree: Tree) -> None:
        ledger, control, now = tree.ledger, engine.control.state, engine.clock()
        approval, control_head = ledger.approvals[version], control.head
        await settle_approval(engine, tree, approval, now)
        drafts = await engine.appender.drafts_on(
            ledger.head, control_head, lambda: decide(ledger, control, now)
        )
        if decision == "deny":
            said = " ".join(filter(None, [await comments(engine, ledger, approval), comment]))
            outcome = replace(denied_by(person.name), comment=said)
            drafts += await refusals(engine, ledger, approval, outcome)
        await engine.trees.append(tree, seal(ledger.head, now, drafts), control_head)

    def decide(ledger: SessionState, control: Control, now: datetime) -> list[Draft]:
        # The request may have been under way for some time.
        if person.as_of and not control.still_counts(person.name, person.as_of, now):
            raise Unauthenticated("Your access changed while this answer was on its way.")
        approval, stop = ledger.approvals[version], control.stop_on(ledger, ledger.agent)
        if stop and decision == "approve" and approval.answered == "pending":
            raise Invalid(
                f"{stop.by} has stopped this {stop.of_what}. Nothing can be approved until it is resumed."
            )
        status = approval.status_after(decision, person.name, ledger.users, now)
        answered = ApprovalAnswered(version, decision, person.name, status, control.head.version)
        drafts: list[Draft] = [(answered, {"comment": comment} if comment else None)]
        if event.kind == "proposal" and status == "approved" and ask.content:
            proposal = ask.content["payload"]
            drafts.append(
                attachment(ledger, proposal["name"], proposal["use"], proposal["with"], person.name)
            )
        if grant and decision == "approve":
            drafts.append(issue(ask, approval, grant, person.name, now))
        return drafts

    async def settle(tree: Tree) -> None:
        await settle_approval(engine, tree, tree.ledger.approvals[version], engine.clock())

    await engine.trees.visit(ask.record.stream, attempt)
    if decision == "deny":
        await engine.trees.visit(ask.record.stream, settle)  # more requests may share the card
    elif grant:
        # It may cover other cards, or its policy may have been edited since the ask.
        await settle_tree(engine, ask.record.stream)


async def comments(engine: Engine, ledger: SessionState, approval: Approval) -> str:
    """What those who answered have to say to the agent."""
    keys = [(ledger.head.stream, answer.version) for answer in approval.answers]
    answers = await read.entries(engine.database, keys, read.ANY_SIZE)
    return " ".join(entry.content["comment"] for entry in answers if entry.content)
