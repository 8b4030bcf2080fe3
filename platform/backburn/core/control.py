"""The state of the control stream: who may call, and which policies are active."""

import hashlib
from dataclasses import dataclass, field
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from backburn.core.access import Permission, Principal
from backburn.core.events import (
    AgentResumed,
    AgentStopped,
    LogCreated,
    LogForked,
    PersonRemoved,
    PersonSaved,
    PoliciesActivated,
    TokenCreated,
    TokenRevoked,
)
from backburn.core.jsons import Json
from backburn.core.records import CONTROL_STREAM, Entry, Head, Record
from backburn.core.session import SessionState, Stop

_TO_ANSWER: set[Permission] = {"approve", "administer"}


class Token(Struct, frozen=True):
    id: str
    principal: Principal
    created_at: datetime
    created_by: str


class Person(Struct, frozen=True):
    principal: Principal
    since: int
    """The version that added them or last set their password. Earlier sign-ins are void."""
    password_hash: str | None
    subject: str | None
    removed: bool = False


class LostRight(Struct, frozen=True):
    """When a name last lost a right to approve, and who took it away."""

    version: int
    at: datetime
    by: str


def token_hash(token: str) -> str:
    """Tokens are 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(token.encode()).hexdigest()


@dataclass
class Control:
    head: Head = field(default_factory=lambda: Head(CONTROL_STREAM))
    created: LogCreated | None = None
    forks: tuple[tuple[str, str], ...] = ()
    tokens: dict[str, Token] = field(default_factory=dict)
    """Live tokens, by hash."""
    people: dict[str, Person] = field(default_factory=dict)
    """By casefolded name. The removed stay, so that a provider cannot sign them in again."""
    agents: set[str] = field(default_factory=set)
    """Every name that an agent's token has had."""
    stopped_agents: dict[str, Stop] = field(default_factory=dict)
    lost_rights: dict[str, LostRight] = field(default_factory=dict)
    """By casefolded name."""
    losses: dict[tuple[str, Permission], list[int]] = field(default_factory=dict)
    """The versions at which a casefolded name lost a permission, as a person or with a token."""
    unsettled_at: int = 0
    """The version of the latest event that may have ended an approval or a grant."""
    policy_set: int = 0
    policy_document: Json = field(default_factory=dict)
    policy_history: dict[int, tuple[datetime, PoliciesActivated]] = field(default_factory=dict)

    def person(self, name: str) -> Person | None:
        person = self.people.get(name.casefold())
        return person if person and not person.removed else None

    def stop_on(self, session: SessionState, agent: str) -> Stop | None:
        """Work that one agent handed to another stops with either."""
        if session.stop or not self.stopped_agents:
            return session.stop
        return next(filter(None, map(self.stopped_agents.get, (agent, *session.agents))), None)

    def still_counts(self, name: str, control: int, at: datetime) -> bool:
        """Whether an answer given in this name, at this version of this stream, still counts.

        Answers in logs of schema 0002 have no version, and go by their time.
        """
        lost = self.lost_rights.get(name.casefold())
        if lost is None:
            return True
        if control:
            return control >= lost.version
        # A removed person's token could still answer then, so being later is not enough.
        return at > lost.at and self._may_approve(name)

    def has_lost(
        self, name: str, permission: Permission, *, after: int, upto: int | None = None
    ) -> bool:
        """Whether it lost this between two versions of this stream, even if it has it again."""
        versions = self.losses.get((name.casefold(), permission), ())
        return any(after < each and (upto is None or each <= upto) for each in versions)

    def _may_approve(self, name: str) -> bool:
        holders = [self.person(name), *self.tokens.values()]
        return any(
            holder.principal.name.casefold() == name.casefold() and holder.principal.may("approve")
            for holder in holders
            if holder
        )

    def evolve(self, entry: Entry) -> None:
        record, content = entry.record, entry.content
        match record.event:
            case LogCreated() as event:
                self.created = event
            case LogForked(origin=origin, warrant=warrant):
                self.forks += ((origin, warrant),)
            case TokenCreated(id=id, name=name, roles=roles, by=by) if content:
                self.tokens[content["hash"]] = Token(
                    id, Principal(name, roles, record.version), record.at, by
                )
                if "agent" in roles:
                    self.agents.add(name)
            case TokenRevoked(id=id, by=by):
                for hash, token in list(self.tokens.items()):
                    if token.id == id:
                        del self.tokens[hash]
                        holder = token.principal
                        self._note_loss(holder.name, holder.permissions, record, by)
            case PersonSaved(name=name, roles=roles, subject=subject, by=by):
                principal = Principal(name, roles, record.version)
                since, password_hash = record.version, content and content["password_hash"]
                if old := self.person(name):
                    lost = old.principal.permissions - principal.permissions
                    self._take_away(name, lost, record, by)
                    if not record.content_digest:
                        since, password_hash = old.since, old.password_hash
                self.people[name.casefold()] = Person(
                    principal, since, password_hash or None, subject
                )
            case PersonRemoved(name=name, by=by):
                self._take_away(name, Principal(name, ("admin",)).permissions, record, by)
                self.people[name.casefold()] = replace(self.people[name.casefold()], removed=True)
            case AgentStopped(agent=agent, by=by):
                self.stopped_agents[agent] = Stop.of("agent", by, entry)
                self.unsettled_at = record.version
            case AgentResumed(agent=agent):
                self.stopped_agents.pop(agent, None)
            case PoliciesActivated() as event:
                self.policy_set = self.unsettled_at = record.version
                self.policy_history[record.version] = record.at, event
                # Lost content leaves None, which cannot be loaded and so denies everything.
                self.policy_document = content and content["document"]
        self.head = Head.after(entry)

    def _take_away(self, name: str, lost: set[Permission], record: Record, by: str) -> None:
        """A token acts in its name, so it loses each role that gives what that person has lost."""
        for hash, token in list(self.tokens.items()):
            holder = token.principal
            if holder.name.casefold() == name.casefold():
                kept = [r for r in holder.roles if not lost & Principal(name, (r,)).permissions]
                if kept:
                    self.tokens[hash] = replace(token, principal=replace(holder, roles=tuple(kept)))
                else:
                    del self.tokens[hash]
        self._note_loss(name, lost, record, by)

    def _note_loss(self, name: str, lost: set[Permission], record: Record, by: str) -> None:
        """End the answers that needed these permissions. What it can still sign in with may give more."""
        key, version, needed = name.casefold(), record.version, lost & _TO_ANSWER
        if not needed:
            return
        for permission in needed:
            self.losses.setdefault((key, permission), []).append(version)
        if "approve" in lost:
            self.lost_rights[key], self.unsettled_at = LostRight(version, record.at, by), version
        for hash, token in self.tokens.items():
            if token.principal.name.casefold() == key:
                self.tokens[hash] = replace(
                    token, principal=replace(token.principal, as_of=version)
                )
        if person := self.people.get(key):
            self.people[key] = replace(person, principal=replace(person.principal, as_of=version))
