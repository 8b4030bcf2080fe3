"""One row for each decision, derived from the log alone."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import datetime
from hashlib import sha256
from typing import Literal

import msgspec
from msgspec import Struct

from backburn.audit.checking import bad_event, checked_record
from backburn.audit.contents import Contents
from backburn.core.approvals import Approval
from backburn.core.events import Decided
from backburn.core.records import SALT_BYTES, Record, event_id
from backburn.log import read, scan
from backburn.log.database import Database
from backburn.log.read import EventKey
from backburn.reports.approval_histories import History, histories, implied_refusals, may_refuse

Ran = Literal["yes", "no", "unknown"]


class RowFilter(Struct, frozen=True, omit_defaults=True):
    agent: str | None = None
    user: str | None = None
    tool: str | None = None
    policy: str | None = None
    verdict: Literal["allow", "ask", "deny"] | None = None

    def admits(self, event: Decided) -> bool:
        return (
            self.agent in (None, event.agent)
            and self.user in (None, event.user)
            and self.tool in (None, event.tool)
            and self.verdict in (None, event.verdict)
            and (
                self.policy is None
                or any(ruling.name == self.policy and ruling.objects for ruling in event.policies)
            )
        )


class PolicyCell(Struct, omit_defaults=True, gc=False):
    name: str
    version: str
    verdict: str
    shadow: bool = False


class Row(Struct, gc=False):
    position: int
    id: str
    time: datetime
    agent: str
    user: str | None
    session_id: str
    session: str
    kind: str
    tool: str
    request_id: str
    verdict: str
    reason: str
    policies: list[PolicyCell]
    error: bool
    ungoverned: bool
    ran: Ran | None
    hash: str
    approval_id: str | None = None
    approval_status: str | None = None
    approved_by: str | None = None
    approved_at: datetime | None = None
    denied_by: str | None = None
    content: msgspec.Raw | None = None
    approval_ending: str | None = None


async def decision_rows(
    database: Database, start: int, end: int, where: RowFilter, now: datetime, *, content: bool
) -> AsyncGenerator[tuple[int, list[Row]]]:
    """Batches of rows, each with the position that it reaches."""
    contents, takes_all = Contents(database), where == RowFilter()
    async with aclosing(scan.scan(database, start, end, content=content, follow_ups=True)) as pages:
        async for page in pages:
            records, ends = [], []
            for stored in page:
                if stored.position != start or stored.envelope is None:
                    raise bad_event(start, None, "it is missing")
                if sha256(stored.envelope).digest() != stored.hash:
                    raise bad_event(start, None, "its envelope has been changed")
                record, start = checked_record(start, None, stored.envelope), start + 1
                records.append(record)
                if stored.follows and may_refuse(record):
                    ends.append(record)
            implied, chosen = await implied_refusals(database, ends), []
            for stored, record in zip(page, records, strict=True):
                if implied:
                    record = implied.get(record.id, record)
                event = record.event
                if type(event) is not Decided or event.retold:
                    continue
                if takes_all or where.admits(event):
                    chosen.append((stored, record, _row(stored, record, event)))
            held = [(record, row) for _, record, row in chosen if row.approval_id]
            await _add_approvals(database, held, now)
            batch = []
            for stored, record, row in chosen:
                batch.append(row)
                if content and (salted := await contents.checked(stored, record)):
                    row.content = msgspec.Raw(salted[SALT_BYTES:])
                    if not stored.salted:  # so that only one large content is held at a time
                        yield stored.position, batch
                        row.content, batch = None, []
            yield start, batch
    if start < end:
        raise bad_event(start, None, "it is missing")


def _row(stored: scan.Stored, record: Record, event: Decided) -> Row:
    ran: Ran | None = None
    if event.kind == "result":
        ran = "yes"
    elif event.kind == "call":
        # What follows an allow or a deny can only be its result. A held call is looked into further.
        ran = "yes" if stored.has_follow_up else "unknown" if event.verdict == "allow" else "no"
    row = Row(
        stored.position,
        record.id,
        record.at,
        event.agent,
        event.user,
        event.session,
        event.session_name,
        event.kind,
        event.tool,
        event.request_id,
        event.verdict,
        event.reason,
        [PolicyCell(r.name, r.version, r.verdict, r.shadow) for r in event.policies],
        event.error,
        event.ungoverned,
        ran,
        (stored.hash or b"").hex(),
    )
    if event.approved and event.verdict == "allow":
        # One person may have both approved and granted it.
        row.approved_by = ", ".join(dict.fromkeys(each.by for each in event.approved))
        row.approved_at = event.approved[-1].at
    if (event.approval or event.expires_at) and (approval := record.awaited_approval):
        row.approval_id = event_id(record.stream, approval)
    return row


async def _add_approvals(database: Database, rows: list[tuple[Record, Row]], now: datetime) -> None:
    def approval_of(record: Record) -> EventKey:
        return record.stream, record.awaited_approval

    found = await histories(database, {approval_of(record) for record, _ in rows})
    approvals = {key: history.approval for key, history in found.items()}
    decisions = {key: _decisions_on_call(history) for key, history in found.items()}
    calls = [(key[0], version) for key in decisions for version in decisions[key]]
    reported = {
        key
        for key, entries in (await read.follow_ups(database, calls)).items()
        if any(getattr(entry.record.event, "call", None) == key[1] for entry in entries)
    }
    ran = {key: _what_ran(key, decisions[key], reported) for key in decisions}
    for record, row in rows:
        if (key := approval_of(record)) in found:
            _add_answers(row, approvals[key], now)
            if row.kind == "call" and row.verdict != "allow":
                row.ran = ran[key].get(row.request_id, "no")
                if row.id == row.approval_id and row.ran == "no":
                    row.ran = _collected(decisions[key], ran[key])


def _add_answers(row: Row, approval: Approval, now: datetime) -> None:
    row.approval_status, row.approval_ending = approval.status_at(now), approval.ending_at(now)
    if approval.ending == "erased" and approval.answered == "approved":
        row.approval_status = "approved"  # nobody refused it, so there is no refusal to match
    signatures = approval.approvers if approval.answered == "approved" else approval.granted
    if approval.answered == "denied":
        row.denied_by = approval.answers[-1].by
    elif signatures and not row.approved_by:
        row.approved_by = ", ".join(signature.by for signature in signatures)
        row.approved_at = signatures[-1].at


def _decisions_on_call(history: History) -> dict[int, Decided]:
    """By version: the asks that shared an approval, and the verdicts that they then got."""
    return {
        record.version: record.event
        for record in (history.ask, *history.later)
        if type(record.event) is Decided and record.event.kind == "call"
    }


def _what_ran(
    approval: EventKey, decisions: dict[int, Decided], reported: set[EventKey]
) -> dict[str, Ran]:
    """By request id. A call whose result was reported ran, whatever its verdict."""
    ran: dict[str, Ran] = {}
    for version, event in decisions.items():
        if (approval[0], version) in reported:
            ran[event.request_id] = "yes"
        elif event.verdict == "allow":
            ran.setdefault(event.request_id, "unknown")
    return ran


def _collected(decisions: dict[int, Decided], ran: dict[str, Ran]) -> Ran:
    """Whether the call that was let through ran. It may be a retry under another id."""
    allowed = (event for event in decisions.values() if event.verdict == "allow")
    return next((ran[event.request_id] for event in allowed), "no")
