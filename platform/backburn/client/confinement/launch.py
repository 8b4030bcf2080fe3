"""Setting up everything around a confined command, running it, and taking it all down."""

import asyncio
import os
import signal
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

from backburn.client.confinement.agents import Agents, ClientStart
from backburn.client.confinement.gate import Gate
from backburn.client.confinement.plan import CannotConfine, Plan
from backburn.client.confinement.proxy import Proxy
from backburn.client.confinement.sandbox import open_sandbox
from backburn.client.confinement.services import Services
from backburn.client.confinement.terminal import open_terminal
from backburn.client.errors import Blocked, Undecided

_ADVICE = {
    "not_found": "Is that a Backburn server of release 0.3 or later?",
    "unauthenticated": "Make a token with `backburn token create NAME --role agent`.",
    "forbidden": "Make a token with `backburn token create NAME --role agent`.",
}


async def launch(
    command: list[str], client: ClientStart | None, gate: Gate, published: list[int]
) -> int:
    """Run a command confined, and return its exit status. `CannotConfine` means that nothing ran."""
    task = asyncio.current_task()
    assert task
    # Until the command starts and takes these over, they must still leave no copy of a sign-in behind.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    try:
        return await _launch(command, client, gate, published)
    except asyncio.CancelledError:
        raise CannotConfine("The start was interrupted.") from None
    except Undecided as error:
        raise CannotConfine(
            f"No session could be opened at {gate.url}: {error.cause.rstrip('?')}. "
            + _ADVICE.get(
                error.code or "", "Check BACKBURN_URL, and that `backburn serve` is running."
            )
        ) from None
    except Blocked as refusal:
        raise CannotConfine(
            f"The server at {gate.url} did not accept the session. {refusal}"
        ) from None


async def _launch(
    command: list[str], client: ClientStart | None, gate: Gate, published: list[int]
) -> int:
    async with AsyncExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="backburn-run-")))
        plan = Plan(command, gate.workspace, Path.home(), scratch, dict(os.environ))
        _add_settings(plan, await gate.settings())
        agents = Agents(plan, gate, client)
        opening = asyncio.create_task(agents.open_session())  # while bubblewrap starts
        stack.push_async_callback(_abandon, opening)
        services = Services(plan, gate)
        gate.mask = services.withheld.mask
        proxy = Proxy(plan, gate, services)
        terminal = await stack.enter_async_context(open_terminal(on_typed=agents.note_typed))
        gate.tell = terminal.tell
        sandbox = await stack.enter_async_context(
            open_sandbox(plan, terminal.descriptor, terminal.tell)
        )
        await opening
        for part in (
            proxy.serving(sandbox, published),
            services.serving(sandbox),
            agents.serving(sandbox),
        ):
            await stack.enter_async_context(part)
        return await terminal.attend(sandbox)


async def _abandon(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)


def _add_settings(plan: Plan, settings: dict[str, list[str]]) -> None:
    plan.readable += [Path(folder).expanduser() for folder in settings["readable"]]
    plan.writable += [Path(folder).expanduser() for folder in settings["writable"]]
    plan.hidden += [Path(folder).expanduser() for folder in settings["hidden"]]
    plan.passed.update(settings["variables"])
    plan.tunnelled += settings["tunnelled"]
