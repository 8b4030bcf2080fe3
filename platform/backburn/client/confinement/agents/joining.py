"""Joining every agent inside the sandbox to the launcher's session tree."""

import os
import shlex
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from backburn.client import protocol
from backburn.client.confinement.agents.client_folders import show_client_folder
from backburn.client.confinement.agents.coding_clients import ClientStart, prompt_arguments
from backburn.client.confinement.agents.hook_settings import connect_hooks
from backburn.client.confinement.agents.persons_words import PersonsWords
from backburn.client.confinement.agents.project_tokens import mask_project_tokens
from backburn.client.confinement.agents.relay import Relay
from backburn.client.confinement.agents.relay_server import RelayServer
from backburn.client.confinement.gate import Gate
from backburn.client.confinement.inside import MARKER, RELAY_URL
from backburn.client.confinement.plan import API_PORT, CannotConfine, Plan
from backburn.client.confinement.sandbox import Sandbox
from backburn.client.confinement.sandbox.git_folders import linked_git_folder
from backburn.client.confinement.terminal.keys import LineReader
from backburn.client.hooks.main import RELAY_TOKEN, server_of
from backburn.client.hooks.submission import is_run_by_an_agent


def server_for(client: str | None) -> tuple[str, str]:
    """The address and token in the environment, or else those that `connect` saved for this client."""
    try:
        if client and not os.environ.get("BACKBURN_TOKEN"):
            return server_of(client)
        return protocol.settings()
    except (OSError, KeyError, TypeError, AttributeError):
        raise CannotConfine(
            f"The saved token is damaged. Run `backburn connect {client}` again."
        ) from None
    except ValueError as error:
        raise CannotConfine(str(error)) from None


class Agents:
    def __init__(self, plan: Plan, gate: Gate, start: ClientStart | None) -> None:
        self._command, self._gate = plan.command, gate
        self._client = start.client if start else None
        # An agent can give its command a terminal, and type into it.
        self._is_persons = not is_run_by_an_agent()
        self._words = PersonsWords(prompt_arguments(start) if start and self._is_persons else [])
        # Claude Code's hook takes a long paste for an attachment, so nothing inside may claim one.
        self._keys = LineReader(skips_long_pastes=self._client == "claude-code")
        plan.variables |= {"BACKBURN_URL": RELAY_URL, "BACKBURN_TOKEN": RELAY_TOKEN}
        self._linked = linked_git_folder(plan.workspace.resolve(), plan)
        plan.files[MARKER] = b""
        mask_project_tokens(plan)
        self._folder = show_client_folder(plan, self._client)
        connect_hooks(plan, self._folder, gate.wait)
        if self._folder and not self._folder.has_sign_in():
            gate.tell(
                f"Backburn found no sign-in for {self._client}, and does not keep one that is made "
                "inside. Start the client once without `backburn run`, and sign in there."
            )

    async def open_session(self) -> None:
        """Record the command line as the session's first prompt."""
        if self._client:  # its hook reports the prompt, and knows which argument that is
            await self._gate.prompt(Path(self._command[0]).name, by_person=False)
        else:
            has_terminal = any(map(os.isatty, (0, 1, 2)))
            text = shlex.join(self._command)
            await self._gate.prompt(text, by_person=self._is_persons and has_terminal)
        if await self._gate.is_stopped():  # a stop refuses calls, but not prompts
            raise CannotConfine("That session, or its agent, is stopped. A reviewer can resume it.")

    def note_typed(self, data: bytes) -> None:
        if self._is_persons:
            for line in self._keys.feed(data, time.monotonic()):
                self._words.note_line(line)

    @asynccontextmanager
    async def serving(self, sandbox: Sandbox) -> AsyncIterator[None]:
        relay = Relay(self._gate, self._words, self._linked, is_client=bool(self._client))
        async with RelayServer(relay.handle).serving(await sandbox.listen(API_PORT)):
            if self._folder:
                async with self._folder.keeping():
                    yield
            else:
                yield
