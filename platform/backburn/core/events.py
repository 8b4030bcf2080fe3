"""Everything that can happen. These are stored for good, so none of them holds content.

Where an event has content, its docstring gives the keys. A release that adds an event or a field
raises `records.SCHEMA`, so that an older reader stops rather than misreads.
"""

from datetime import datetime
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from backburn.core.places import PlaceKind
from backburn.core.policy import Kind
from backburn.core.policy import Label as Label
from backburn.core.verdicts import Verdict

Role = Literal["agent", "reviewer", "approver", "auditor", "admin", "monitor"]
PersonRole = Literal["reviewer", "approver", "auditor", "admin"]
ApprovalStatus = Literal["pending", "approved", "denied", "expired"]
Scope = Literal["session", "user", "everyone"]


class Part(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    pass


class BaseEvent(Part, frozen=True, tag_field="type"):
    pass


# The control stream


class LogCreated(BaseEvent, frozen=True, tag="log.created"):
    secret_key_id: str
    verifier_key: str


class LogForked(BaseEvent, frozen=True, tag="log.forked"):
    """The log lost events that were signed, so checkpoints go on under a new origin."""

    origin: str
    abandoned: str | None
    """The last checkpoint that this machine knew under the old origin."""
    by: str
    warrant: str
    """A signed note that names both origins, so that access to the database alone cannot fork."""


class TokenCreated(BaseEvent, frozen=True, tag="token.created"):
    """Content: `hash`."""

    id: str
    name: str
    roles: tuple[Role, ...]
    by: str


class TokenRevoked(BaseEvent, frozen=True, tag="token.revoked"):
    id: str
    by: str


class PersonSaved(BaseEvent, frozen=True, tag="person.saved"):
    """Content: `password_hash`, if this sets a password."""

    name: str
    roles: tuple[Role, ...]
    by: str
    subject: str | None = None
    """Set for someone who signs in through OpenID Connect: the issuer and their id there."""


class PersonRemoved(BaseEvent, frozen=True, tag="person.removed"):
    name: str
    by: str


class AgentStopped(BaseEvent, frozen=True, tag="agent.stopped"):
    """Content: `comment`."""

    agent: str
    by: str


class AgentResumed(BaseEvent, frozen=True, tag="agent.resumed"):
    agent: str
    by: str


class PackUsed(Part, frozen=True):
    """Which content of a pack a version of the policies has."""

    name: str
    release: str
    """The version of the package that shipped it."""
    digest: str


class PoliciesActivated(BaseEvent, frozen=True, tag="policies.activated"):
    """Content: `source` as it was written, `document` as it is enforced, and `packs` by name.

    For a file, also its `path`, and the text `given` if other changes were combined with it.
    """

    digest: str
    origin: Literal["default", "serve", "apply", "rollback", "upgrade"]
    by: str
    packs: tuple[PackUsed, ...] = ()
    restores: int | None = None
    """For a rollback, the version that it went back to."""


# A session tree's stream


class SessionOpened(BaseEvent, frozen=True, tag="session.opened"):
    session: str
    name: str
    agent: str
    user: str | None = None
    parent: str | None = None
    implied: bool = False
    """Opened because a child named it, before any request of its own."""


class SessionLinked(BaseEvent, frozen=True, tag="session.linked"):
    """The only event in a sub-agent's own stream. Its history is in the stream `root`."""

    root: str


class SessionStopped(BaseEvent, frozen=True, tag="session.stopped"):
    """Content: `comment`."""

    by: str


class SessionResumed(BaseEvent, frozen=True, tag="session.resumed"):
    by: str


class SessionErased(BaseEvent, frozen=True, tag="session.erased"):
    """The content of every earlier event in this stream is deleted.

    Content: `states` and `has_lost_policy`, as `erasure` describes. It also ends a destination that
    was remembered from an erased session, and has no content there.
    """

    cause: Literal["request", "retention"]
    by: str


class ApprovalRule(Part, frozen=True):
    """Who can answer one policy's ask."""

    approvers: tuple[str, ...] = ()
    quorum: int = 1
    bar_user: bool = False


class Ruling(Part, frozen=True):
    """What one policy said."""

    name: str
    version: str
    verdict: Verdict
    reason: str = ""
    error: bool = False
    rewrote: bool = False
    shadow: bool = False
    """Recorded, and not enforced."""
    topics: tuple[str, ...] = ()
    """Keyed digests of the judgement's topics."""
    rule: ApprovalRule | None = None
    cleared_by: int | None = None
    """The version of the approval or grant that answered this ask."""
    risk: tuple[int, int] | None = None
    """The score after this decision, and the threshold."""

    @property
    def is_asking(self) -> bool:
        return self.verdict == "ask" and not (self.cleared_by or self.shadow)

    @property
    def objects(self) -> bool:
        """It did anything but allow or, in shadow mode, would have."""
        return self.verdict != "allow" or self.rewrote


class Approver(Part, frozen=True):
    by: str
    at: datetime


class Decided(BaseEvent, frozen=True, tag="decision"):
    """A request and the verdict on it.

    Content: `payload`; `released` if it was rewritten; `details`; `workspace`; `cwd`;
    `protected`; `checkouts`; a person's `comment`; for an ask, the `places` that it offers, each a
    `kind` and a `name`.
    """

    kind: Kind
    agent: str
    session: str
    session_name: str
    request_id: str
    request_digest: str = field(name="identity")
    """A keyed digest of the request as it was sent."""
    verdict: Verdict
    reason: str
    control: int
    """The version of the control stream that was read."""
    policy_set: int
    """The version, in the control stream, of the policies that judged."""
    policies: tuple[Ruling, ...] = ()
    user: str | None = None
    tool: str = ""
    step: int = 0
    from_user: bool = False
    is_error: bool = False
    ungoverned: bool = False
    again: bool = False
    imported: bool = False
    """It comes from a transcript, and nothing was enforced."""
    judged: bool = True
    """False if the policies were not asked, as for a stop or a person's denial."""
    error: bool = False
    """The verdict comes from a failure, not from a judgement."""
    shown: str | None = None
    """A keyed digest of the payload, if it was rewritten."""
    expires_at: datetime | None = None
    """Set on the ask that opens an approval."""
    approval: int | None = None
    """The version of an earlier ask that this one waits for, collects or was refused by."""
    approved: tuple[Approver, ...] = ()
    retold: bool = False
    """It tells the agent of a denial or an expiry that already counts as its refusal."""
    call: int | None = None
    """For a result, the version of the latest decision on its call."""
    shared: tuple[tuple[str, int], ...] = ()
    """Each shared stream that was read, with its version."""
    store_items: tuple[str, ...] = ()
    inherited: tuple[Label, ...] = ()
    confined: bool = False
    """It came from inside `backburn run`."""
    during: int | None = None
    """The version of the decision on the command that made this call."""
    site: str | None = None
    """For a confined program's use of the network, a keyed digest of where it goes."""
    for_site: bool = False
    """The approval that this opens is for every read from its site, or connection to it."""
    behind: int | None = None
    """For an ask with no card yet, the version of its site's card, which is to be answered first."""
    places: tuple[str, ...] = ()
    """Keyed digests: for an ask, of the places that it offers, in order; else of where it goes."""
    known: tuple[str, ...] = ()
    """The streams of the known destinations that answered a policy's ask, in whole or part."""

    @property
    def risk(self) -> tuple[int, int] | None:
        """The score and threshold of whichever policy is closest to its threshold."""
        readings = [ruling.risk for ruling in self.policies if ruling.risk]
        if len(readings) == 1:
            return readings[0]
        return max(readings, key=lambda risk: risk[0] / max(risk[1], 1), default=None)

    def refused(self, reason: str, approval: int) -> "Decided":
        """The decision that follows this ask when its approval is denied, expires or is stopped."""
        return replace(
            self,
            verdict="deny",
            reason=reason,
            policies=(),
            again=True,
            judged=False,
            expires_at=None,
            for_site=False,
            approval=approval,
            approved=(),
            call=None,
            shared=(),
            known=(),
        )


class ApprovalAnswered(BaseEvent, frozen=True, tag="approval.answered"):
    """Content: `comment`."""

    approval: int
    decision: Literal["approve", "deny"]
    by: str
    status: ApprovalStatus
    """Still pending if another person has to approve too."""
    control: int = 0
    """The version of the control stream that was read."""
    remembered: tuple[str, ...] = ()
    """The streams of the destinations that this answer made known."""
    scope: Scope | None = None
    """For whom it did."""


class ApprovalWithdrawn(BaseEvent, frozen=True, tag="approval.withdrawn"):
    """The person who gave this approval lost a right to approve before it was collected."""

    approval: int
    by: str
    status: ApprovalStatus


class ApprovalCovered(BaseEvent, frozen=True, tag="approval.covered"):
    """Grants answer all that a held call was asked, so its agent has only to come back."""

    approval: int
    grants: tuple[int, ...]
    granted: tuple[Approver, ...]
    until: datetime


class ApprovalUncovered(BaseEvent, frozen=True, tag="approval.uncovered"):
    """A grant that covered a held call ended before its agent came back."""

    approval: int


class ApprovalExpired(BaseEvent, frozen=True, tag="approval.expired"):
    approval: int
    cause: Literal["timeout", "stop", "erasure"] = "timeout"


class GrantIssued(BaseEvent, frozen=True, tag="grant.issued"):
    """Content: `pins`, the arguments that must stay the same, and `free`, the names of the others.

    If its approval is for a site, `pins` has only `site`.
    """

    approval: int
    tool: str
    expires_at: datetime
    by: str


class GrantRevoked(BaseEvent, frozen=True, tag="grant.revoked"):
    grant: int
    by: str
    cause: Literal["request", "giver", "policy"] = "request"
    """`by` revoked it, changed its giver's access, or changed a policy that it answered."""


class PolicyAttached(BaseEvent, frozen=True, tag="policy.attached"):
    """Content: `with`, the parameters."""

    name: str
    use: str
    by: str


# A user's, an agent's or a shared store's stream


class Counted(BaseEvent, frozen=True, tag="counted"):
    decision: str
    key: str
    amount: int
    seconds: float
    """For how long it counts."""


class Labelled(BaseEvent, frozen=True, tag="labelled"):
    item: str
    """A keyed digest of the item's name, or empty for the whole store."""
    label: Label


# The stream of one place, for one session tree, one user or everyone. Its id is the destination's.


class DestinationRemembered(BaseEvent, frozen=True, tag="destination.remembered"):
    """It takes the place of any earlier one. Content: the place's `name`; the answer's `comment`."""

    kind: PlaceKind
    place: str
    """A keyed digest of the place."""
    scope: Scope
    agent: str
    user: str | None
    approval: str
    """The id of the approval that it came with. The agent and the user are that request's."""
    by: str
    control: int
    """The version of the control stream that was read."""


class DestinationRenewed(BaseEvent, frozen=True, tag="destination.renewed"):
    """A call used it. At most one use an hour is written here; `Decided.known` has them all."""

    remembered: int
    """The version of the event that made it known."""


class DestinationForgotten(BaseEvent, frozen=True, tag="destination.forgotten"):
    by: str


# The stream of tools' definitions


class ToolDefined(BaseEvent, frozen=True, tag="tool.defined"):
    """Content: `definition`, as its server gave it."""

    agent: str
    tool: str
    digest: str
    changed: bool


# The streams of exports and of verifications


class ExportStarted(BaseEvent, frozen=True, tag="export.started"):
    by: str
    format: str
    filters: dict[str, str]
    content: bool


class ExportFinished(BaseEvent, frozen=True, tag="export.finished"):
    export: int
    """The version of its start. One with no finish was cut short."""
    by: str
    format: str
    filters: dict[str, str]
    content: bool
    first_position: int
    next_position: int
    rows: int


class LogVerified(BaseEvent, frozen=True, tag="log.verified"):
    by: str
    events: int
    problem: str | None = None


Event = (
    LogCreated
    | LogForked
    | ToolDefined
    | Counted
    | Labelled
    | DestinationRemembered
    | DestinationRenewed
    | DestinationForgotten
    | SessionErased
    | ExportStarted
    | ExportFinished
    | LogVerified
    | TokenCreated
    | TokenRevoked
    | PersonSaved
    | PersonRemoved
    | AgentStopped
    | AgentResumed
    | PoliciesActivated
    | SessionOpened
    | SessionLinked
    | SessionStopped
    | SessionResumed
    | Decided
    | ApprovalAnswered
    | ApprovalWithdrawn
    | ApprovalCovered
    | ApprovalUncovered
    | ApprovalExpired
    | GrantIssued
    | GrantRevoked
    | PolicyAttached
)


ApprovalChange = (
    ApprovalAnswered | ApprovalWithdrawn | ApprovalCovered | ApprovalUncovered | ApprovalExpired
)


def follows(event: Event) -> int | None:
    """The earlier event in the same stream whose outcome this one records."""
    if isinstance(event, Decided):
        return event.approval or event.call
    if isinstance(event, ApprovalChange | GrantIssued):
        return event.approval
    if isinstance(event, DestinationRenewed):
        return event.remembered
    return event.export if isinstance(event, ExportFinished) else None
