"""This process's copy of the control stream. Every append checks it, so a stale copy cannot decide."""

import asyncio

from backburn.core import jsons
from backburn.core.access import Principal
from backburn.core.control import Control
from backburn.core.errors import Unauthenticated
from backburn.core.jsons import Json
from backburn.core.records import Entry, Head
from backburn.log import read
from backburn.log.database import Database
from backburn.policyset.policy_set import PolicySet

_EARLIER_KEPT = 16


class ControlPlane:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.state = Control()
        self.swept_to = 0
        """The `unsettled_at` for which this process has settled every open approval and grant."""
        self._lock = asyncio.Lock()
        self._refreshes_begun = self._refreshes_done = 0
        self._built = self.state.policy_document, PolicySet({})
        self._prepared: tuple[Json, PolicySet] | None = None
        self._earlier: dict[int, PolicySet] = {}

    @property
    def head(self) -> Head:
        return self.state.head

    @property
    def policies(self) -> PolicySet:
        document = self.state.policy_document
        if self._built[0] is not document:
            prepared, self._prepared, self._earlier = self._prepared, None, {}
            if prepared and jsons.dumps(prepared[0]) == jsons.dumps(document):
                self._built = document, prepared[1]
            else:
                self._built = document, PolicySet(document)
        return self._built[1]

    async def policies_at(self, version: int) -> PolicySet:
        active, kept = self.policies, self._earlier
        if version == self.state.policy_set:
            return active
        if version not in kept:
            entry = await read.entry(self._database, self.head.stream, version)
            if len(kept) >= _EARLIER_KEPT:
                kept.clear()
            kept[version] = PolicySet(entry.content and entry.content["document"] if entry else {})
        return kept[version]

    async def prepare(self, document: Json) -> None:
        """Load policies that are about to be activated, so that no decision here waits for that."""
        self._prepared = document, await asyncio.to_thread(PolicySet, document)

    def principal(self, token_hash: str) -> Principal:
        if token := self.state.tokens.get(token_hash):
            return token.principal
        raise Unauthenticated(
            "This token is unknown or has been revoked. Was it made with this server's --data?"
        )

    async def refresh(self) -> None:
        """Return once everything committed before this call is folded in."""
        needed = self._refreshes_begun + 1
        async with self._lock:
            # Callers that queued behind one read share the next.
            if self._refreshes_done >= needed:
                return
            self._refreshes_begun += 1
            try:
                await self._read_into(self.state)
            except read.Rewound:
                self.state = await self._read_into(Control())
            self._refreshes_done = self._refreshes_begun

    async def evolve(self, entries: list[Entry]) -> None:
        await self.refresh()  # another task may be reading these very events

    async def _read_into(self, state: Control) -> Control:
        latest = await read.head_of(self._database, state.head.stream)
        async for page in read.pages_between(self._database, state.head, latest):
            for entry in page:
                state.evolve(entry)
        return state
