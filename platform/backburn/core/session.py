"""The state of a session tree's stream: all that the decider needs, whatever the policies."""

from datetime import datetime
from typing import Literal

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from backburn.core import limits
from backburn.core.approvals import Approval
from backburn.core.erasure import ERASED_WORKSPACE, Resumption
from backburn.core.errors import Conflict
from backburn.core.events import (
    ApprovalAnswered,
    ApprovalChange,
    Approver,
    Decided,
    GrantIssued,
    GrantRevoked,
    PolicyAttached,
    Scope,
    SessionErased,
    SessionLinked,
    SessionOpened,
    SessionResumed,
    SessionStopped,
)
from backburn.core.grants import Grant
from backburn.core.jsons import Json
from backburn.core.packed import Packed
from backburn.core.records import RECORD_BYTES, Draft, Entry, Head, Record


class Stop(Struct, frozen=True):
    """While one is in force, every call is denied."""

    of_what: Literal["session", "agent"]
    by: str
    at: datetime
    reason: str

    @staticmethod
    def of(what: Literal["session", "agent"], by: str, entry: Entry) -> "Stop":
        return Stop(what, by, entry.record.at, entry.content["comment"] if entry.content else "")


class Attachment(Struct, frozen=True):
    """A policy that a person added to one session tree."""

    name: str
    use: str
    parameters: Json

    @staticmethod
    def of(entry: Entry) -> "Attachment | None":
        event = entry.record.event
        if not isinstance(event, PolicyAttached):
            return None
        return Attachment(event.name, event.use, entry.content and entry.content["with"])


class RunningCall(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    tool: str
    version: int
    step: int
    store_items: tuple[str, ...] = ()


class Versions(Packed[int]):
    decoder = msgspec.json.Decoder(int | None)


class RunningCalls(Packed[RunningCall]):
    decoder = msgspec.json.Decoder(RunningCall | None)


def request_key(session: str, kind: str, request_id: str) -> str:
    return f"{session}/{kind}/{request_id}"


class SessionState(Struct):
    head: Head
    root: str | None = None
    """Set if this is a sub-agent's own stream, which only points to its session tree."""
    agent: str = ""
    """The one that acted last. There are several if one has handed work to another."""
    agents: tuple[str, ...] = ()
    members: dict[str, SessionOpened] = {}
    workspace: str = ""
    """The first that any of its requests gave."""
    steps: int = 0
    requests: Versions = field(default_factory=Versions)
    """The version of the latest decision on each request."""
    running: RunningCalls = field(default_factory=RunningCalls)
    """Allowed calls whose results have not come."""
    approvals: dict[int, Approval] = {}
    unsettled: dict[str, int] = {}
    """Approvals that are pending, or approved and not collected, by their request's digest."""
    grants: dict[int, Grant] = {}
    stop: Stop | None = None
    attached: tuple[Attachment, ...] = ()
    erased: int = 0
    """The version of the latest erasure, if there has been one."""
    resumption: Resumption | None = None
    last_at: datetime | None = None
    has_withheld: bool = False
    """Some prompt or result was kept from the agent, in whole or part."""
    has_confined: bool = False
    """Some request came from inside `backburn run`."""
    site_cards: dict[str, list[int]] = {}
    """The approvals that confined programs' requests have opened, by the digest of their site."""
    last_prompt: int = 0
    """The version of a person's latest prompt."""
    remembered: dict[str, Scope] = {}
    """The streams of the destinations that were remembered from its cards, and so have its content."""

    @property
    def users(self) -> set[str]:
        return {member.user for member in self.members.values() if member.user}

    @property
    def packed_bytes(self) -> int:
        return self.requests.packed_bytes + self.running.packed_bytes

    @property
    def weight(self) -> int:
        """About how many bytes of memory it takes, on the high side."""
        records = len(self.requests.loose) + len(self.running.loose) + len(self.members)
        records += len(self.remembered)
        return RECORD_BYTES * (records + 3 * len(self.approvals)) + 2 * self.packed_bytes

    def open_approval(self, request_digest: str, now: datetime) -> Approval | None:
        version = self.unsettled.get(request_digest)
        if version and self.approvals[version].is_open(now):
            return self.approvals[version]
        return None

    def live_cards(self, site: str | None, now: datetime) -> list[Approval]:
        """A site's approvals that are open, or whose denial stands."""
        return [
            card
            for card in map(self.approvals.__getitem__, self.site_cards.get(site or "", ()))
            if card.is_open(now) or card.denial_stands(self.last_prompt, now)
        ]

    def still_held(self, approval: Approval) -> list[int]:
        """The versions of its asks whose requests have had no verdict since, nor been erased."""
        return [
            waiter.version
            for waiter in approval.waiters
            if waiter.version > self.erased
            and waiter.version
            == self.requests.get(request_key(waiter.session, approval.kind, waiter.request_id))
        ]

    def destinations_erased_by(self, cause: Literal["request", "retention"]) -> list[str]:
        """Those that outlive the session are still in use when it is merely old."""
        return [
            stream
            for stream, scope in self.remembered.items()
            if cause == "request" or scope == "session"
        ]

    def is_full_of_approvals(self, now: datetime) -> bool:
        limit = limits.PENDING_APPROVALS_PER_SESSION
        return (
            len(self.unsettled) >= limit
            and sum(self.approvals[v].is_open(now) for v in self.unsettled.values()) >= limit
        )

    def attaching(self, attachment: Attachment, by: str) -> Draft:
        """The event that adds a policy to this session tree."""
        limit = limits.ATTACHED_POLICIES_PER_SESSION
        if len(self.attached) >= limit:
            raise Conflict(f"The session is at its limit of {limit} added policies.")
        return PolicyAttached(attachment.name, attachment.use, by), {"with": attachment.parameters}

    def evolve(self, entry: Entry) -> None:
        record = entry.record
        match record.event:
            case Decided() as event:
                self._decided(event, record)
                is_unset = self.workspace in ("", ERASED_WORKSPACE)
                if is_unset and event.kind in ("prompt", "call") and entry.content:
                    self.workspace = entry.content.get("workspace", self.workspace)
            case SessionOpened() as event:
                self.agent = event.agent
                if event.agent not in self.agents:
                    self.agents += (event.agent,)
                self.members[event.session] = event
            case SessionLinked(root=root):
                self.root = root
            case event if isinstance(event, ApprovalChange):
                self._follow_up(self.approvals[event.approval], record)
                if isinstance(event, ApprovalAnswered) and event.scope:
                    self.remembered |= dict.fromkeys(event.remembered, event.scope)
            case GrantIssued() as event if content := entry.content:
                approval = self.approvals[event.approval]
                self.grants[record.version] = Grant(
                    record.version,
                    event.tool,
                    content["pins"],
                    content["free"],
                    approval.asks,
                    Approver(event.by, record.at),
                    event.expires_at,
                    approval.policy_set,
                    approval.answers[-1].control,
                    confined=approval.confined,
                    for_site=approval.for_site,
                    cosigners=approval.answers[:-1] if approval.for_site else (),
                )
            case GrantRevoked(grant=version):
                self.grants.pop(version, None)
            case SessionStopped(by=by):
                self.stop = Stop.of("session", by, entry)
            case SessionResumed():
                self.stop = None
            case SessionErased(cause=cause):
                for stream in self.destinations_erased_by(cause):
                    del self.remembered[stream]
                self.erased, self.attached, self.grants = record.version, (), {}
                self.workspace, self.resumption = ERASED_WORKSPACE, Resumption.after(entry.content)
                self.stop = self.stop and replace(self.stop, reason="")
            case PolicyAttached() if attachment := Attachment.of(entry):
                self.attached += (attachment,)
        self.head, self.last_at = Head.after(entry), record.at

    def _decided(self, event: Decided, record: Record) -> None:
        key, version = request_key(event.session, event.kind, event.request_id), record.version
        if event.again and not (event.judged or event.approval):
            self._note_stop(event, key)
        self.requests.put(key, version)
        self.agent, self.steps = event.agent, max(self.steps, event.step)
        if self.resumption:
            self.resumption = self.resumption.evolve(event)
        if event.kind == "call":
            if event.verdict == "allow" and not event.site:  # a program's request gets no result
                self.running.put(
                    key, RunningCall(event.tool, version, event.step, event.store_items)
                )
        elif event.kind in ("prompt", "result"):
            if event.call:
                self.running.remove(request_key(event.session, "call", event.request_id))
            if event.verdict != "allow" or event.shown:
                self.has_withheld = True
            if event.from_user:
                self.last_prompt = version
        if event.confined:
            self.has_confined = True
        if event.approval:
            self._follow_up(self.approvals[event.approval], record)
        if event.expires_at:
            self.approvals[version] = Approval.opened_by(record)
            self.unsettled[event.request_digest] = version
            if event.site:
                live = [card.version for card in self.live_cards(event.site, record.at)]
                self.site_cards[event.site] = [*live, version]

    def _note_stop(self, refusal: Decided, key: str) -> None:
        """In logs of schema 0002, a stop refused a held request without naming its approval."""
        if approval := self.approvals.get(self.unsettled.get(refusal.request_digest, 0)):
            earlier = self.requests.get(key)
            if any(waiter.version == earlier for waiter in approval.waiters):
                approval.stop_reason = refusal.reason

    def _follow_up(self, approval: Approval, record: Record) -> None:
        approval.evolve(record)
        if approval.ending and self.unsettled.get(approval.request_digest) == approval.version:
            del self.unsettled[approval.request_digest]
