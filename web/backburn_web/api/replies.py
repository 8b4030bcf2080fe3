"""The types of replies that have none in the platform, for the OpenAPI document."""

from dataclasses import dataclass
from datetime import datetime

from pydantic import BaseModel

from backburn.core.approvals import Ending
from backburn.core.events import ApprovalStatus, Scope
from backburn.core.policy import Kind
from backburn.core.verdicts import Verdict
from backburn.reports.approval_cards import GivenAnswer
from backburn.reports.card_places import CardPlace


@dataclass
class Done:
    done: bool = True


class Event(BaseModel, extra="allow"):
    """An event's envelope and, for those who may see it, its content. Other fields vary by type."""

    id: str
    type: str
    version: int
    at: datetime
    session_id: str


class DecisionEvent(Event):
    agent: str
    user: str | None
    kind: Kind
    tool: str
    verdict: Verdict
    reason: str
    approval_id: str | None


class Approval(DecisionEvent):
    """The decision that asked, and what came of it."""

    expires_at: datetime
    status: ApprovalStatus
    ending: Ending | None
    outcome: str
    answers: list[GivenAnswer]
    places: list[CardPlace]
    may_remember: list[Scope]
    answered_by: str | None
    answered_at: datetime | None
    comment: str | None
