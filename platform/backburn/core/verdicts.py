"""What a policy can say about a request, and how several answers become one."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Literal

from msgspec import Struct

from backburn.core.places import Place

Verdict = Literal["allow", "ask", "deny"]

STRICTNESS: dict[Verdict, int] = {"allow": 0, "ask": 1, "deny": 2}


class Risk(Struct, frozen=True):
    """A reading for the dashboard: the score now, and what this request adds if it is allowed."""

    score: int
    threshold: int
    adds: int = 0


class Citation(Struct, frozen=True, omit_defaults=True):
    """Points a reviewer to an earlier decision, and to a value to look for there."""

    decision: str
    label: str
    value: str = ""


class Count(Struct, frozen=True):
    """An amount to add to a user's or an agent's count."""

    scope: Literal["user", "agent"]
    key: str
    amount: int
    window: timedelta


class Judgement(Struct, frozen=True):
    """One policy's answer.

    `reason` is kept for good, so it must not quote content; `detail` and `citations` may, and can
    be erased. `topics` say what an ask is about: an approval answers only the topics it was shown.
    """

    verdict: Verdict
    reason: str = ""
    detail: str = ""
    topics: tuple[str, ...] = ()
    citations: tuple[Citation, ...] = ()
    risk: Risk | None = None
    counts: tuple[Count, ...] = ()
    labels: tuple[str, ...] = ()
    """For what this call writes to a shared store."""
    is_about_site: bool = False
    """It would ask the same of any read from this site, so those can share a card and its answer."""
    places: tuple[Place, ...] = ()
    """For an ask, those that its card offers to remember. For an allow, those that the call goes to."""
    alternatives: tuple[Place, ...] = ()
    """Other places that would answer an ask if they were known, such as a folder's parents."""


ALLOW = Judgement("allow")


def strictest(verdicts: Iterable[Verdict]) -> Verdict:
    """Deny beats ask beats allow, in any order."""
    return max(verdicts, key=STRICTNESS.__getitem__, default="allow")
