"""The fold of the control stream: who may call, and which policies are active."""

import hashlib
from dataclasses import dataclass, field
from datetime import datetime

from msgspec import Struct

from backburn.core.access import Principal
from backburn.core.events import LogCreated, PoliciesActivated, TokenCreated, TokenRevoked
from backburn.core.jsons import Json
from backburn.core.records import CONTROL_STREAM, Entry, Head


class Token(Struct, frozen=True):
    id: str
    principal: Principal
    created_at: datetime
    created_by: str


def token_hash(token: str) -> str:
    """Tokens are 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(token.encode()).hexdigest()


@dataclass
class Control:
    head: Head = field(default_factory=lambda: Head(CONTROL_STREAM))
    created: LogCreated | None = None
    tokens: dict[str, Token] = field(default_factory=dict)
    """Live tokens, by hash."""
    policy_set: int = 0
    policy_document: Json = field(default_factory=dict)
    last_served: str | None = None
    """The digest of the policies that `serve` was last started with."""

    def fold(self, entry: Entry) -> None:
        record, content = entry.record, entry.content
        match record.event:
            case LogCreated() as event:
                self.created = event
            case TokenCreated(id=id, name=name, roles=roles, by=by) if content:
                self.tokens[content["hash"]] = Token(id, Principal(name, roles), record.at, by)
            case TokenRevoked(id=id):
                self.tokens = {hash: t for hash, t in self.tokens.items() if t.id != id}
            case PoliciesActivated(digest=digest, origin=origin):
                self.policy_set = record.version
                # Lost content leaves None, which cannot be loaded and so denies everything.
                self.policy_document = content and content["document"]
                if origin == "serve":
                    self.last_served = digest
        self.head = Head.after(entry)
