"""An approval: one exact request, waiting for named people, until it expires."""

from collections.abc import Collection
from datetime import datetime
from typing import Literal

from msgspec import Struct

from backburn.core.errors import Conflict, Forbidden
from backburn.core.events import (
    ApprovalAnswered,
    ApprovalExpired,
    ApprovalRule,
    ApprovalStatus,
    Decided,
    Ruling,
    Signature,
)
from backburn.core.records import Record

ANY_APPROVER = ApprovalRule()


class Answer(Struct, frozen=True):
    version: int
    decision: Literal["approve", "deny"]
    by: str
    at: datetime


class Approval(Struct):
    version: int
    identity: str
    shown: str | None
    asks: tuple[Ruling, ...]
    """The rulings on the card."""
    expires_at: datetime
    status: ApprovalStatus = "pending"
    answers: tuple[Answer, ...] = ()
    collected: bool = False

    @staticmethod
    def opened_by(record: Record) -> "Approval":
        event = record.event
        assert isinstance(event, Decided) and event.expires_at
        asks = tuple(r for r in event.policies if r.is_asking)
        return Approval(record.version, event.identity, event.shown, asks, event.expires_at)

    def fold(self, record: Record) -> None:
        """Take in a later event about this approval."""
        match record.event:
            case ApprovalAnswered(decision=decision, by=by, status=status):
                self.answers += (Answer(record.version, decision, by, record.at),)
                self.status = status
            case ApprovalExpired():
                self.status = "expired"
            case Decided(approved=approved) if approved:
                self.collected = True

    def status_at(self, now: datetime) -> ApprovalStatus:
        return "expired" if self.status == "pending" and now >= self.expires_at else self.status

    def is_open(self, now: datetime) -> bool:
        """Whether a request can still wait for it, or collect it."""
        return (
            self.status in ("pending", "approved") and not self.collected and now < self.expires_at
        )

    @property
    def signatures(self) -> tuple[Signature, ...]:
        return tuple(Signature(a.by, a.at) for a in self.answers if a.decision == "approve")

    @property
    def rules(self) -> list[ApprovalRule]:
        return [ask.rule or ANY_APPROVER for ask in self.asks] or [ANY_APPROVER]

    def objection_to(self, person: str, users: Collection[str]) -> str | None:
        """Why this person cannot answer. `users` are those for whom the agent acts."""
        if is_barred(self.asks, person, users):
            return "The agent acts for you, so someone else has to answer this request."
        if not any(_may_answer(rule, person) for rule in self.rules):
            named = sorted({name for rule in self.rules for name in rule.approvers})
            return f"Only {', '.join(named)} may answer this request."
        return None

    def status_after(
        self, decision: str, person: str, users: Collection[str], now: datetime
    ) -> ApprovalStatus:
        """The status if this person gives this answer. Refuses an answer that cannot count."""
        status = self.status_at(now)
        if status == "expired":
            raise Conflict("This request expired before it was answered, so it was denied.")
        if status != "pending":
            raise Conflict(f"{self.answers[-1].by} has already {status} this request.")
        if objection := self.objection_to(person, users):
            raise Forbidden(objection)
        if decision == "deny":
            return "denied"
        signers = [answer.by for answer in self.answers]
        if _among(person, signers):
            raise Conflict("You have already approved this request; it needs another person.")
        return "approved" if self.is_satisfied_by([*signers, person]) else "pending"

    def is_satisfied_by(self, people: list[str]) -> bool:
        return all(
            sum(_may_answer(rule, person) for person in people) >= rule.quorum
            for rule in self.rules
        )


def covers(card: tuple[Ruling, ...], ask: Ruling) -> bool:
    """Whether whoever saw that card saw this ask: the same policy, about nothing new."""
    return any(
        (seen.name, seen.version, seen.rule) == (ask.name, ask.version, ask.rule)
        and set(ask.topics) <= set(seen.topics)
        for seen in card
    )


def is_barred(asks: tuple[Ruling, ...], person: str, users: Collection[str]) -> bool:
    return any(ask.rule and ask.rule.bar_user for ask in asks) and _among(person, users)


def _may_answer(rule: ApprovalRule, person: str) -> bool:
    return not rule.approvers or _among(person, rule.approvers)


def _among(person: str, names: Collection[str]) -> bool:
    return person.casefold() in {name.casefold() for name in names}
