"""An approval: one exact request, waiting for named people, until it expires.

The one wider kind is for a site, and `sites` describes it.
"""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct

from backburn.core.errors import Conflict, Forbidden, NotWaiting
from backburn.core.events import (
    ApprovalAnswered,
    ApprovalCovered,
    ApprovalExpired,
    ApprovalRule,
    ApprovalStatus,
    ApprovalUncovered,
    ApprovalWithdrawn,
    Approver,
    Decided,
    Ruling,
)
from backburn.core.policy import Kind
from backburn.core.records import Record

ANY_APPROVER = ApprovalRule()
_DENIAL_STANDS = timedelta(hours=1)
_DELAYS_READS = timedelta(seconds=30)

Ending = Literal[
    "released",  # the agent collected the approval
    "granted",  # a grant let the request through before anyone approved it
    "not_needed",  # the policies let it through before anyone approved it
    "asked_again",  # it was held on a new card
    "denied",  # by a person
    "denied_by_policy",
    "stopped",
    "expired",  # nobody answered
    "uncollected",  # approved, and the agent did not come back in time
    "erased",
]
_STATUS: dict[Ending, ApprovalStatus] = {
    "released": "approved",
    "granted": "approved",
    "not_needed": "approved",
    "asked_again": "expired",
    "denied": "denied",
    "denied_by_policy": "denied",
    "stopped": "denied",
    "expired": "expired",
    "uncollected": "expired",
    "erased": "expired",
}


class Answer(Struct, frozen=True):
    version: int
    decision: Literal["approve", "deny"]
    by: str
    at: datetime
    control: int


class Waiter(Struct, frozen=True, array_like=True, gc=False):
    """An ask that waits for an approval."""

    version: int
    session: str
    request_id: str


class Approval(Struct):
    version: int
    kind: Kind
    tool: str
    step: int
    request_digest: str
    shown: str | None
    asks: tuple[Ruling, ...]
    """The rulings on the card."""
    policy_set: int
    expires_at: datetime
    waiters: list[Waiter]
    """Identical requests under different ids share a card."""
    answered: ApprovalStatus = "pending"
    """What people's answers come to. `status_at` also takes in what became of the request."""
    answers: tuple[Answer, ...] = ()
    """Those that have not been withdrawn."""
    ending: Ending | None = None
    final_reason: str | None = None
    """The reason of the decision that closed it, once the log has one."""
    final_version: int = 0
    """The version of that decision."""
    cover: ApprovalCovered | None = None
    """Set while grants answer all that it asks."""
    granted: tuple[Approver, ...] = ()
    stop_reason: str | None = None
    """Set if a stop refused one of its requests and left it open, as in logs of schema 0002."""
    collected: bool = False
    confined: bool = False
    for_site: bool = False
    """It is for every read from one site, or connection to it, so different requests share it."""
    delays_reads_until: datetime | None = None
    """For one exact request to a site: when that site's reads stop waiting behind it."""

    @staticmethod
    def opened_by(record: Record) -> "Approval":
        event = record.event
        assert isinstance(event, Decided) and event.expires_at
        is_exact_request = event.site and not event.for_site
        return Approval(
            record.version,
            event.kind,
            event.tool,
            event.step,
            event.request_digest,
            event.shown,
            tuple(ruling for ruling in event.policies if ruling.is_asking),
            event.policy_set,
            event.expires_at,
            [Waiter(record.version, event.session, event.request_id)],
            confined=event.confined,
            for_site=event.for_site,
            delays_reads_until=record.at + _DELAYS_READS if is_exact_request else None,
        )

    def evolve(self, record: Record) -> None:
        """Take in a later event about this approval."""
        match record.event:
            case ApprovalAnswered(decision=decision, by=by, status=status, control=control):
                self.answers += (Answer(record.version, decision, by, record.at, control),)
                self.answered = status
                if status == "denied":
                    self.ending = self.ending or "denied"
            case ApprovalWithdrawn(by=by, status=status):
                self.answers = tuple(answer for answer in self.answers if answer.by != by)
                self.answered = status
            case ApprovalExpired(cause=cause):
                self.ending = self.ending or self._ending_by_expiry(cause, record.at)
            case ApprovalCovered() as event:
                self.cover, self.granted = event, event.granted
            case ApprovalUncovered():
                self.cover, self.granted = None, ()
            case Decided() as event if (
                event.request_digest != self.request_digest and not self.for_site
            ):
                pass  # the result of a call that ran while it was held is no verdict on the call
            case Decided(verdict="ask", expires_at=None) as event:
                self.waiters.append(Waiter(record.version, event.session, event.request_id))
            case Decided() as event if self.final_reason is None and not event.retold:
                self.ending = self.ending or self._ending_by_decision(event, record.at)
                self.final_reason, self.final_version = event.reason, record.version
                self.collected = self.answered == "approved" and bool(event.approved)
                if self.ending == "granted":
                    self.granted = event.approved

    def _ending_by_expiry(self, cause: str, at: datetime) -> Ending:
        if cause == "stop":
            return "stopped"
        # Logs of schema 0002 give no cause, and only an erasure ended an approval early there.
        return "erased" if cause == "erasure" or at < self.expires_at else self._timed_out

    def _ending_by_decision(self, event: Decided, at: datetime) -> Ending:
        if event.verdict == "ask":
            return "asked_again"
        if event.verdict == "allow":
            if self.answered == "approved":
                return "released"
            return "granted" if event.approved else "not_needed"
        if event.judged:
            return "denied_by_policy"
        return self._timed_out if at >= self.expires_at else "stopped"

    @property
    def _timed_out(self) -> Ending:
        return "uncollected" if self.answered == "approved" else "expired"

    @property
    def is_unsettled(self) -> bool:
        """Pending, or approved and not collected. A proposal takes effect when it is approved."""
        return not (self.ending or (self.kind == "proposal" and self.answered == "approved"))

    @property
    def is_waiting(self) -> bool:
        """It has not ended, and neither people nor a grant have let its request go ahead."""
        return not (self.ending or self.answered == "approved" or self.cover)

    @property
    def deadline(self) -> datetime:
        """A request that a grant covers can be collected for as long as the grant lasts."""
        return max(self.expires_at, self.cover.until) if self.cover else self.expires_at

    def is_covered(self, now: datetime) -> bool:
        return self.cover is not None and now < self.cover.until

    def ending_at(self, now: datetime) -> Ending | None:
        """An overdue approval has ended, whether or not the log says so yet."""
        return self._timed_out if self.is_unsettled and now >= self.deadline else self.ending

    def status_at(self, now: datetime) -> ApprovalStatus:
        ending = self.ending_at(now)
        if ending is None and self.is_covered(now):
            return "approved"
        if ending is None or (ending == "asked_again" and self.collected):
            return self.answered
        return _STATUS[ending]

    def is_open(self, now: datetime) -> bool:
        """Whether a request can still wait for it, or collect it."""
        return not self.ending and now < self.deadline

    def wait_ends(self, asked_at: datetime) -> datetime:
        """When a request that has waited behind it since `asked_at` is to be judged again."""
        if self.delays_reads_until and asked_at < self.delays_reads_until:
            return min(self.delays_reads_until, self.expires_at)
        return self.expires_at

    def denial_stands(self, last_prompt: int, now: datetime) -> bool:
        """For a program's retries. A person's next prompt ends it, as they may have said to try again."""
        if self.ending != "denied":
            return False
        answer = self.answers[-1]
        return answer.version > last_prompt and now - answer.at < _DENIAL_STANDS

    @property
    def approvers(self) -> tuple[Approver, ...]:
        return tuple(Approver(a.by, a.at) for a in self.answers if a.decision == "approve")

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
        if self.answered != "pending":
            raise NotWaiting(f"{self.answers[-1].by} has already {self.answered} this request.")
        if self.ending_at(now) == "expired":
            raise NotWaiting("This request expired before it was answered, so it was denied.")
        if self.ending:
            raise NotWaiting(
                f"This request is no longer waiting. {self.final_reason or ''}".strip()
            )
        if self.is_covered(now):
            raise NotWaiting("This request is no longer waiting. A grant covers it.")
        if objection := self.objection_to(person, users):
            raise Forbidden(objection)
        if decision == "deny":
            return "denied"
        signers = [answer.by for answer in self.answers]
        if _among(person, signers):
            raise Conflict("You have already approved this request; it needs another person.")
        return self.status_with([*signers, person])

    def status_with(self, signers: list[str]) -> ApprovalStatus:
        is_met = all(
            sum(_may_answer(rule, person) for person in signers) >= rule.quorum
            for rule in self.rules
        )
        return "approved" if is_met else "pending"


def covers(card: tuple[Ruling, ...], ask: Ruling) -> bool:
    """Whether whoever saw that card saw this ask: the same policy, about nothing new.

    The caller leaves out of `card` any policy that has been changed since.
    """
    return any(
        (seen.name, seen.rule) == (ask.name, ask.rule) and set(ask.topics) <= set(seen.topics)
        for seen in card
    )


def is_barred(asks: tuple[Ruling, ...], person: str, users: Collection[str]) -> bool:
    return any(ask.rule and ask.rule.bar_user for ask in asks) and _among(person, users)


def suffices_alone(rule: ApprovalRule | None, person: str, user: str | None) -> bool:
    """Whether this person's approval would meet the rule, for an agent that acts for `user`."""
    if rule is None:
        return True
    is_barred = rule.bar_user and _among(person, [user or ""])
    return rule.quorum == 1 and _may_answer(rule, person) and not is_barred


def _may_answer(rule: ApprovalRule, person: str) -> bool:
    return not rule.approvers or _among(person, rule.approvers)


def _among(person: str, names: Collection[str]) -> bool:
    return person.casefold() in {name.casefold() for name in names}
