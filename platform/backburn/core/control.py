"""The fold of the control stream: who may call, and which policies are active."""

import hashlib
from dataclasses import dataclass, field
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from backburn.core.access import Principal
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
from backburn.core.ledger import Ledger
from backburn.core.records import CONTROL_STREAM, Entry, Head
from backburn.core.stops import Stop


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
    policy_set: int = 0
    policy_document: Json = field(default_factory=dict)
    policy_history: dict[int, tuple[datetime, PoliciesActivated]] = field(default_factory=dict)
    last_served: str | None = None
    """The digest of the policies that `serve` was last started with."""

    def person(self, name: str) -> Person | None:
        person = self.people.get(name.casefold())
        return person if person and not person.removed else None

    def stop_on(self, ledger: Ledger, agent: str) -> Stop | None:
        return ledger.stop or self.stopped_agents.get(agent)

    def fold(self, entry: Entry) -> None:
        record, content = entry.record, entry.content
        match record.event:
            case LogCreated() as event:
                self.created = event
            case LogForked(origin=origin, warrant=warrant):
                self.forks += ((origin, warrant),)
            case TokenCreated(id=id, name=name, roles=roles, by=by) if content:
                self.tokens[content["hash"]] = Token(id, Principal(name, roles), record.at, by)
                if "agent" in roles:
                    self.agents.add(name)
            case TokenRevoked(id=id):
                self.tokens = {hash: t for hash, t in self.tokens.items() if t.id != id}
            case PersonSaved(name=name, roles=roles, subject=subject):
                since, password_hash = record.version, content and content["password_hash"]
                if not record.content_digest and (old := self.person(name)):
                    since, password_hash = old.since, old.password_hash
                self.people[name.casefold()] = Person(
                    Principal(name, roles), since, password_hash or None, subject
                )
            case PersonRemoved(name=name):
                self.people[name.casefold()] = replace(self.people[name.casefold()], removed=True)
            case AgentStopped(agent=agent, by=by):
                self.stopped_agents[agent] = Stop.of("agent", by, entry)
            case AgentResumed(agent=agent):
                self.stopped_agents.pop(agent, None)
            case PoliciesActivated(digest=digest, origin=origin) as event:
                self.policy_set, self.policy_history[record.version] = (
                    record.version,
                    (record.at, event),
                )
                # Lost content leaves None, which cannot be loaded and so denies everything.
                self.policy_document = content and content["document"]
                if origin == "serve":
                    self.last_served = digest
        self.head = Head.after(entry)
