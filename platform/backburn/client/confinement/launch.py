"""Setting up everything around a confined command, running it, and taking it all down."""

import os
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

from backburn.client.confinement.agents import Agents
from backburn.client.confinement.gate import Gate
from backburn.client.confinement.plan import CannotConfine, Plan
from backburn.client.confinement.proxy import Proxy
from backburn.client.confinement.sandbox import open_sandbox
from backburn.client.confinement.services import Services
from backburn.client.confinement.terminal import open_terminal
from backburn.client.errors import Blocked


async def launch(command: list[str], gate: Gate, published: list[int]) -> int:
    """Run a command confined, and return its exit status. `CannotConfine` means that nothing ran."""
    async with AsyncExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="backburn-run-")))
        plan = Plan(command, gate.workspace, Path.home(), scratch, dict(os.environ))
        try:
            _add_settings(plan, await gate.settings())
            agents = Agents(plan, gate)
            await agents.open_session()
        except Blocked as refusal:
            raise CannotConfine(
                f"The server at {gate.url} did not accept the session. {refusal}"
            ) from None
        services = Services(plan, gate)
        gate.mask = services.withheld.mask
        proxy = Proxy(plan, gate, services)
        terminal = await stack.enter_async_context(open_terminal(on_typed=agents.note_typed))
        gate.tell = terminal.tell
        sandbox = await stack.enter_async_context(
            open_sandbox(plan, terminal.descriptor, terminal.tell)
        )
        for part in (
            proxy.serving(sandbox, published),
            services.serving(sandbox),
            agents.serving(sandbox),
        ):
            await stack.enter_async_context(part)
        return await terminal.attend(sandbox)


def _add_settings(plan: Plan, settings: dict[str, list[str]]) -> None:
    plan.readable += [Path(folder).expanduser() for folder in settings["readable"]]
    plan.writable += [Path(folder).expanduser() for folder in settings["writable"]]
    plan.hidden += [Path(folder).expanduser() for folder in settings["hidden"]]
    plan.passed.update(settings["variables"])
    plan.tunnelled += settings["tunnelled"]
