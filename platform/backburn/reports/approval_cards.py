"""What people see of an approval."""

from dataclasses import dataclass
from datetime import datetime

import msgspec
from msgspec import Struct, field

from backburn.core import limits
from backburn.core.access import Principal
from backburn.core.approvals import Approval, Ending
from backburn.core.destinations import scopes_for
from backburn.core.events import (
    ApprovalAnswered,
    ApprovalStatus,
    ApprovalUncovered,
    GrantIssued,
    Scope,
)
from backburn.core.jsons import Json
from backburn.core.outcomes import signers
from backburn.core.policy_changes import changed_asks
from backburn.core.records import Entry, split_event_id
from backburn.engine.approvals import find_ask
from backburn.engine.engine import Engine
from backburn.engine.past import with_past
from backburn.log import read
from backburn.reports import lists, statistics
from backburn.reports.approval_histories import History, histories
from backburn.reports.card_places import CardPlace, card_place, places_on, with_histories
from backburn.reports.events import event_view
from backburn.reports.lists import Page, Window
from backburn.reports.place_wording import for_whom
from backburn.reports.sweep import bring_session_up_to_date, bring_up_to_date

_LISTED_CONTENT_BYTES = 2**20
_PLACES_CHECKED = 2 * limits.PLACES_PER_CARD
"""In one list. A card that is opened alone always has its places checked."""
_ENDINGS: dict[Ending | None, str] = {
    "not_needed": "The policies then allowed it without an answer.",
    "asked_again": "It was then held again, on a new card.",
    "expired": "Expired, so it was denied.",
    "uncollected": "It expired before the agent collected it, so it was denied.",
    "erased": "The session was erased, so it was never let through.",
}


@dataclass
class GivenAnswer:
    decision: str
    by: str
    at: datetime
    comment: str | None
    withdrawn: bool
    """Its giver lost a right to approve before the agent collected it."""
    remember: Scope | None
    destination_ids: tuple[str, ...]
    """For whom it remembered the card's places, and the destinations that this made."""


class Card(Struct):
    ask: Entry
    approval: Approval
    status: ApprovalStatus
    ending: Ending | None
    answers: list[GivenAnswer]
    with_content: bool
    objection: str | None
    """Why the person looking cannot answer it."""
    granted_until: datetime | None = None
    """Set while a grant that was given on it is in force."""
    is_outdated: bool = False
    """It is still open, and a policy that asked has been edited since."""
    is_unenforced: bool = False
    """It is still open, and every policy that asked is gone or in shadow mode."""
    has_lost_grant: bool = False
    places: list[CardPlace] = field(default_factory=list)
    """Those that it offers to remember. They are content."""
    may_remember: list[Scope] = field(default_factory=list)
    """For whom the person looking may remember them."""
    lead_up: list[Entry] = field(default_factory=list)
    """Earlier prompts and calls, once `add_lead_ups` has been called."""

    @property
    def is_final(self) -> bool:
        return bool(self.ending) or not self.approval.is_unsettled

    @property
    def cited(self) -> list[str]:
        """The values that the asks point to. A shadow policy's are left out."""
        details = (self.ask.content or {}).get("details", {})
        asked = [details[ask.name] for ask in self.approval.asks if ask.name in details]
        return [citation["value"] for detail in asked for citation in detail["citations"]]

    @property
    def outcome(self) -> str:
        """What people answered, and then what the agent got."""
        return " ".join(filter(None, [self._answers_in_words(), self._ending_in_words()]))

    def _answers_in_words(self) -> str:
        approval = self.approval
        if approval.answered == "denied":
            return f"Denied by {approval.answers[-1].by}."
        if not approval.answers:
            withdrawn = " and ".join(answer.by for answer in self.answers)
            return withdrawn and f"The approval by {withdrawn} ended with a change to their access."
        approved = f"Approved by {signers(approval.approvers)}"
        if approval.answered == "pending":
            return f"{approved} only." if self.ending else f"{approved}; it needs another person."
        if scope := next((a.remember for a in self.answers if not a.withdrawn), None):
            ask = self.ask.decision
            approved += f" and remembered for {for_whom(scope, ask.agent, ask.user)}"
        if self.granted_until:
            return f"{approved}, and granted until {self.granted_until:%d %b %H:%M} UTC."
        return f"{approved}."

    def _ending_in_words(self) -> str:
        approval = self.approval
        match self.ending:
            case None if self.is_outdated:
                return "Its policy has changed since, so the agent may be asked again."
            case None if approval.cover:
                return (
                    f"A grant from {signers(approval.granted)} covers it until "
                    f"{approval.cover.until:%d %b %H:%M} UTC. The agent has yet to collect it."
                )
            case None if self.is_unenforced:
                return "Its policy is no longer enforced, so the agent may need no answer."
            case None if approval.answered == "approved" and approval.is_unsettled:
                return "The agent has yet to collect it."
            case None if self.has_lost_grant:
                return "The grant that covered it has ended, so it is waiting again."
            case "expired" if self.has_lost_grant:
                return "It expired, and the grant that covered it has ended, so it was denied."
            case "granted":
                return f"Allowed under a grant from {signers(approval.granted)}."
            case "denied_by_policy":
                return f"Then a policy denied it. {approval.final_reason}"
            case "stopped":
                return f"Denied by a stop. {approval.final_reason or ''}".strip()
        return _ENDINGS.get(self.ending, "")

    def view(self) -> Json:
        view = event_view(self.ask, self.with_content)
        for name in ("original", "approved", "again", "comment"):
            view.pop(name, None)
        counted = [answer for answer in self.answers if not answer.withdrawn]
        last = counted[-1] if self.approval.answered != "pending" else None
        return view | {
            "type": "approval",
            "status": self.status,
            "ending": self.ending,
            "outcome": self.outcome,
            "collected": self.approval.collected,
            "answers": msgspec.to_builtins(self.answers),
            "places": msgspec.to_builtins(self.places),
            "may_remember": self.may_remember,
            "answered_by": last and last.by,
            "answered_at": last and last.at,
            "comment": last and last.comment,
        }


async def list_cards(
    engine: Engine, person: Principal, status: ApprovalStatus | None, window: Window
) -> Page[Card]:
    """Content over 1 MiB is left out of a list; `get_card` has it."""
    person.require("list_approvals")
    await bring_up_to_date(engine)
    page = await lists.find_approvals(engine.database, status, engine.clock(), window)
    asks = await read.entries(engine.database, page.items, _LISTED_CONTENT_BYTES)
    cards = await _cards(engine, person, asks)
    return Page([card for card in cards if status in (None, card.status)], page.next)


async def get_card(engine: Engine, person: Principal, approval_id: str) -> Card:
    person.require("list_approvals")
    await bring_session_up_to_date(engine, split_event_id(approval_id)[0])
    return (await _cards(engine, person, [await find_ask(engine, approval_id)]))[0]


async def add_lead_ups(engine: Engine, cards: list[Card]) -> None:
    readable = {card.ask.record.key: card for card in cards if card.with_content}
    earlier = await statistics.lead_ups(engine.database, list(readable))
    wanted = list({key for keys in earlier.values() for key in keys})
    found = {e.record.key: e for e in await read.entries(engine.database, wanted, read.SMALL)}
    for ask, card in readable.items():
        card.lead_up = [found[key] for key in earlier[ask] if key in found]


async def _cards(engine: Engine, person: Principal, asks: list[Entry]) -> list[Card]:
    found = await histories(engine.database, [ask.record.key for ask in asks])
    later = [record for history in found.values() for record in history.later]
    answers = [r.key for r in later if isinstance(r.event, ApprovalAnswered) and r.content_digest]
    comments = {
        entry.record.id: entry.content["comment"]
        for entry in await read.entries(engine.database, answers, read.SMALL)
        if entry.content
    }
    issued = {r.key: r.event for r in later if isinstance(r.event, GrantIssued)}
    granted_until = {
        (key[0], issued[key].approval): issued[key].expires_at
        for key in await lists.grants_in_force(engine.database, list(issued), engine.clock())
    }
    cards = []
    for ask in asks:
        key = ask.record.key
        card = await _card(engine, person, ask, found[key], comments)
        card.granted_until = granted_until.get(key)
        if not card.is_final:
            approval = card.approval
            edited, gone = await with_past(engine, ask.record.stream, changed_asks, approval)
            card.is_outdated = bool(edited)
            card.is_unenforced = bool(gone) and len(gone) == len(approval.asks)
        cards.append(card)
    await _check_places(engine, person, cards)
    return cards


async def _check_places(engine: Engine, person: Principal, cards: list[Card]) -> None:
    """Say what the log knows of the places on the waiting cards."""
    checked, room = [], _PLACES_CHECKED
    for card in cards:
        if card.status == "pending" and 0 < len(card.places) <= room:
            checked.append(card)
            room -= len(card.places)
    found = await with_histories(engine, person, [card.ask for card in checked])
    for card, places in zip(checked, found, strict=True):
        card.places = places


async def _barred(engine: Engine, ask: Entry) -> set[str]:
    """Every user in the ask's session tree, if one of its policies bars them."""
    if not any(rule.bar_user for rule in Approval.opened_by(ask.record).rules):
        return set()
    async with engine.cache.visit(ask.record.stream) as cached:
        return cached.state.users


async def _card(
    engine: Engine, person: Principal, ask: Entry, history: History, comments: dict[str, str]
) -> Card:
    approval, users, now = history.approval, await _barred(engine, ask), engine.clock()
    objection: str | None = "Answering needs the approver role."
    if person.may("approve"):
        objection = approval.objection_to(person.name, users)
    with_content = person.may("read_content") or objection is None
    counted = {answer.version for answer in approval.answers}
    answers = [
        GivenAnswer(
            record.event.decision,
            record.event.by,
            record.at,
            comments.get(record.id) if with_content else None,
            withdrawn=record.version not in counted,
            remember=record.event.scope,
            destination_ids=record.event.remembered,
        )
        for record in history.later
        if isinstance(record.event, ApprovalAnswered)
    ]
    status = approval.status_at(now)
    places = [card_place(place) for place in places_on(ask)] if with_content else []
    can_answer = status == "pending" and objection is None
    return Card(
        ask,
        approval,
        status,
        approval.ending_at(now),
        answers,
        with_content,
        objection,
        has_lost_grant=any(type(each.event) is ApprovalUncovered for each in history.later),
        places=places,
        may_remember=scopes_for(person, approval) if places and can_answer else [],
    )
