"""What people see of an approval."""

from datetime import datetime

import msgspec
from msgspec import Struct, field

from backburn.core.access import Principal
from backburn.core.approvals import Approval
from backburn.core.events import ApprovalAnswered, ApprovalStatus, Decided, GrantIssued
from backburn.core.jsons import Json
from backburn.core.records import Entry
from backburn.engine.deciding.approvals import find_ask
from backburn.engine.engine import Engine
from backburn.engine.state.tree import Tree
from backburn.engine.views.events import event_view
from backburn.log import follow, read, search, statistics
from backburn.log.search import Page, Window

_LISTED_CONTENT_BYTES = 2**20


class GivenAnswer(Struct):
    decision: str
    by: str
    at: datetime
    comment: str | None


class Card(Struct):
    ask: Entry
    approval: Approval
    status: ApprovalStatus
    answers: list[GivenAnswer]
    with_content: bool
    objection: str | None
    """Why the person looking cannot answer it."""
    granted_until: datetime | None = None
    lead_up: list[Entry] = field(default_factory=list)
    """Earlier prompts and calls, once `add_lead_ups` has been called."""

    @property
    def outcome(self) -> str:
        if self.status == "expired":
            return "Expired, so it was denied."
        if self.granted_until:
            return (
                f"Approved by {self.answers[-1].by}, and granted until "
                f"{self.granted_until:%d %b %H:%M} UTC."
            )
        names = " and ".join(answer.by for answer in self.answers if answer.decision == "approve")
        if self.status == "pending":
            return names and f"Approved by {names}; it needs another person."
        return (
            f"Approved by {names}."
            if self.status == "approved"
            else f"Denied by {self.answers[-1].by}."
        )

    def view(self) -> Json:
        view = event_view(self.ask, self.with_content)
        for name in ("original", "approved", "again", "comment"):
            view.pop(name, None)
        last = self.answers[-1] if self.answers and self.status in ("approved", "denied") else None
        return view | {
            "type": "approval",
            "status": self.status,
            "collected": self.approval.collected,
            "answers": msgspec.to_builtins(self.answers),
            "answered_by": last and last.by,
            "answered_at": last and last.at,
            "comment": last and last.comment,
        }


async def list_cards(
    engine: Engine, person: Principal, status: ApprovalStatus | None, window: Window
) -> Page[Card]:
    """Content over 1 MiB is left out of a list; `get_card` has it."""
    person.require("list_approvals")
    await follow.catch_up(engine.database)
    page = await search.find_approvals(engine.database, status, engine.clock(), window)
    keys = [(row.stream, row.version) for row in page.items]
    asks = await read.entries(engine.database, keys, _LISTED_CONTENT_BYTES)
    cards = await _cards(engine, person, asks)
    return Page([card for card in cards if status in (None, card.status)], page.next)


async def get_card(engine: Engine, person: Principal, approval_id: str) -> Card:
    person.require("list_approvals")
    return (await _cards(engine, person, [await find_ask(engine, approval_id)]))[0]


async def add_lead_ups(engine: Engine, cards: list[Card]) -> None:
    readable = {
        (card.ask.record.stream, card.ask.record.version): card
        for card in cards
        if card.with_content
    }
    earlier = await statistics.lead_ups(engine.database, list(readable))
    wanted = list({key for keys in earlier.values() for key in keys})
    found = {
        (e.record.stream, e.record.version): e
        for e in await read.entries(engine.database, wanted, read.SMALL)
    }
    for ask, card in readable.items():
        card.lead_up = [found[key] for key in earlier[ask] if key in found]


async def _cards(engine: Engine, person: Principal, asks: list[Entry]) -> list[Card]:
    keys = [(ask.record.stream, ask.record.version) for ask in asks]
    later = await read.follow_ups(engine.database, keys)
    return [
        _card(ask, later.get(key, []), person, await _barred(engine, ask), engine.clock())
        for ask, key in zip(asks, keys, strict=True)
    ]


async def _barred(engine: Engine, ask: Entry) -> set[str]:
    """Every user in the ask's tree, if one of its policies bars them."""

    async def users(tree: Tree) -> set[str]:
        return tree.ledger.users

    bars = any(rule.bar_user for rule in Approval.opened_by(ask.record).rules)
    return await engine.trees.visit(ask.record.stream, users) if bars else set()


def _card(
    ask: Entry, later: list[Entry], person: Principal, users: set[str], now: datetime
) -> Card:
    event, approval = ask.record.event, Approval.opened_by(ask.record)
    assert isinstance(event, Decided)
    objection: str | None = "Answering needs the approver role."
    if person.may("approve"):
        objection = approval.objection_to(person.name, users)
    with_content = person.may("read_content") or objection is None
    answers = []
    for entry in later:
        approval.fold(entry.record)
        if isinstance(given := entry.record.event, ApprovalAnswered):
            comment = entry.content["comment"] if with_content and entry.content else None
            answers.append(GivenAnswer(given.decision, given.by, entry.record.at, comment))
    grants = [e.record.event.expires_at for e in later if isinstance(e.record.event, GrantIssued)]
    return Card(
        ask,
        approval,
        approval.status_at(now),
        answers,
        with_content,
        objection,
        max(grants, default=None),
    )
