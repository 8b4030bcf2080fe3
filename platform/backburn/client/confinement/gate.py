"""The launcher's line to the server. It alone holds the token, and says that a session is confined."""

import shlex
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from backburn.client import protocol
from backburn.client.confinement.notices import tell_plainly
from backburn.client.confinement.running_calls import RunningCalls
from backburn.client.errors import Blocked, Denied, Pending
from backburn.client.protocol import Patience, new_id
from backburn.client.transports import Transport

Json = dict[str, Any]

_RESTART_SECONDS = 30


class Gate:
    def __init__(self, url: str, token: str, session: str, workspace: Path, wait: float) -> None:
        self.url, self.session, self.workspace, self.wait = url, session, workspace, wait
        self.transport, self._patience = Transport(url, token), Patience(person=wait)
        self.tell: Callable[[str], None] = tell_plainly
        """Shows a line to the person at the terminal."""
        self.mask: Callable[[Json], Json] = lambda arguments: arguments
        """Takes the secrets that only the launcher knows out of a call's arguments."""
        self.running = RunningCalls()
        self._told: set[str] = set()
        self._uncollected: set[str] = set()

    async def settings(self) -> Json:
        """What the policy file adds to the sandbox."""
        flow = protocol.fetch("/v1/confinement", None, self._patience.answer, outage=0)
        return await self.transport.arun(flow)

    async def is_stopped(self) -> bool:
        """True too if the token is revoked, or the server is away for longer than a restart."""
        path = f"/v1/confinement/stop?session={quote(self.session, safe='')}"
        flow = protocol.fetch(path, None, self._patience.answer, _RESTART_SECONDS)
        try:
            return (await self.transport.arun(flow)).get("stopped") is not False
        except Blocked:
            return True

    async def prompt(self, text: str, *, by_person: bool) -> Json:
        fields = {"text": text, "author": "person" if by_person else "model", "prompt_id": new_id()}
        return await self._decide(
            "/v1/prompts", fields | {"cwd": str(self.workspace)}, "the command line"
        )

    async def call(self, tool: str, arguments: Json, subject: str) -> None:
        """Return if the call is allowed as it stands. `subject` names it to a person."""
        fields = {"call_id": new_id(), "tool": tool, "arguments": self.mask(arguments)}
        # A client talks to its model between commands and alongside them, never through one.
        if arguments.get("service") != "model" and (during := self.running.maker_of(arguments)):
            fields["during"] = during
        decision = await self._decide("/v1/calls", fields, subject)
        if "arguments" in decision:
            raise Blocked("Backburn blocked this, because a policy would rewrite it.", decision)

    async def _decide(self, path: str, fields: Json, subject: str) -> Json:
        body = {"session": self.session, "confined": True, **fields}
        flow = protocol.decide(path, body, self._patience, partial(self.tell_held, subject))
        try:
            decision = await self.transport.arun(flow)
        except Denied as denial:
            self.note_settled(denial.decision or {})
            raise
        except Pending as held:
            assert held.decision
            self.tell_held(subject, held.decision)
            raise Pending(
                f"{held} To approve it: {self._link(held.decision)}", held.decision
            ) from None
        self.note_settled(decision)
        return decision

    def note_settled(self, decision: Json) -> None:
        self._uncollected.discard(decision.get("approval_id", ""))

    def tell_how_to_collect(self) -> None:
        """An approval belongs to its session, and by default each run has a new one."""
        if self._uncollected:
            tell_plainly(
                "A request is still held. Once it is approved, repeat it in the same session: "
                f"backburn run --session {shlex.quote(self.session)} -- ..."
            )

    def tell_held(self, subject: str, ask: Json) -> None:
        """Tell the person of each card once."""
        if ask["approval_id"] not in self._told:
            self._told.add(ask["approval_id"])
            self._uncollected.add(ask["approval_id"])
            self.tell(f"Backburn is holding {subject}. Approve or deny it at {self._link(ask)}")

    def _link(self, ask: Json) -> str:
        return f"{self.url}/approvals/{ask['approval_id']}"
