"""Setting up the sandbox with bubblewrap, keeping it whole, and clearing up after it."""

import asyncio
import json
import os
import socket
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, closing
from pathlib import Path
from subprocess import TimeoutExpired

from backburn.client.confinement.links import follow
from backburn.client.confinement.plan import CannotConfine, Plan
from backburn.client.confinement.sandbox.bubblewrap import (
    explain_failure,
    find_bubblewrap,
)
from backburn.client.confinement.sandbox.channel import ANSWER_SECONDS, Sandbox, memory_file
from backburn.client.confinement.sandbox.config_copy import ConfigCopy
from backburn.client.confinement.sandbox.environment import withheld
from backburn.client.confinement.sandbox.git_folders import repository_above
from backburn.client.confinement.sandbox.guard import Guard, start_remounter
from backburn.client.confinement.sandbox.lost_work import PrivateHome
from backburn.client.confinement.sandbox.mounts import Mounts
from backburn.client.confinement.sandbox.placeholders import Placeholders
from backburn.client.confinement.sandbox.repositories import Repositories
from backburn.client.confinement.sandbox.standby import Duties, Standby
from backburn.client.confinement.sandbox.sweep import Sweep
from backburn.client.confinement.sandbox.syscall_filter import syscall_filter
from backburn.client.confinement.sandbox.view import view_of
from backburn.client.confinement.sandbox.workspace import add_workspace

_ISOLATION = (
    "--unshare-user --unshare-ipc --unshare-pid --unshare-net --unshare-uts --unshare-cgroup-try "
    "--cap-drop ALL --die-with-parent --as-pid-1"
).split()


@asynccontextmanager
async def open_sandbox(
    plan: Plan, terminal: int | None, tell: Callable[[str], None]
) -> AsyncIterator[Sandbox]:
    """Make the namespaces, without starting the command.

    `terminal` is the slave end of the command's pty. `tell` shows a line to the person.
    """
    async with AsyncExitStack() as stack:
        try:
            sandbox = await _set_up(plan, terminal, tell, stack)
        except (OSError, TimeoutExpired) as error:
            raise CannotConfine(f"The sandbox could not be set up: {error}") from None
        yield sandbox
        if sandbox.has_failed and (names := withheld(plan)):
            tell(
                f"These variables look like secrets, and stayed outside: {', '.join(map(ascii, names))}. "
                "The policy file's `confinement.variables` lets one in."
            )


async def _set_up(
    plan: Plan, terminal: int | None, tell: Callable[[str], None], stack: AsyncExitStack
) -> Sandbox:
    view = view_of(plan)
    program = find_bubblewrap(plan)
    own, protected = add_workspace(view, plan)
    if not own and (above := repository_above(plan)):
        tell(f"Git will see no repository here. To use it, start in {str(above)!a}.")
    config = ConfigCopy(plan, view, own / "config") if own else None
    remounter = await stack.enter_async_context(start_remounter()) if view.redirected else None
    placeholders = stack.enter_context(Placeholders())
    mounts = Mounts(view, plan.scratch, placeholders)
    repositories = Repositories(plan, protected)
    sweep = Sweep(plan, view, repositories, config)
    _drop_writable_import_paths(mounts)
    process, channel = await _spawn(program, mounts.arguments(), plan, terminal)
    sandbox = Sandbox(plan, terminal, process, channel)
    # These are undone only after the sandbox has ended.
    afterwards = stack.enter_context(ExitStack())
    stack.push_async_callback(sandbox.end)
    first = await _first_process(sandbox, plan)
    guard = afterwards.enter_context(closing(Guard(plan, mounts, repositories, first)))
    await guard.complete(remounter)
    sweep.home = afterwards.enter_context(closing(PrivateHome(plan, first)))
    standby = Standby(Duties(guard, sweep, placeholders, plan.scratch))
    afterwards.callback(standby.dismiss)
    afterwards.callback(lambda: sweep.run(guard.uncovered(), tell))
    sandbox.before_stop = standby.wake
    stack.callback(asyncio.create_task(_guard(guard, sandbox, tell)).cancel)
    return sandbox


def _drop_writable_import_paths(mounts: Mounts) -> None:
    """`python -m` and PYTHONPATH can put the workspace on `sys.path`, and some imports come later."""
    for entry in list(sys.path):
        real, links = follow(Path(entry))
        if any(map(mounts.is_writable, (real, *links))):
            sys.path.remove(entry)


async def _guard(guard: Guard, sandbox: Sandbox, tell: Callable[[str], None]) -> None:
    tell(await guard.keep())
    await sandbox.end()


async def _spawn(
    program: Path, mounts: list[str], plan: Plan, terminal: int | None
) -> tuple[asyncio.subprocess.Process, socket.socket]:
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    options = [*mounts, "--chdir", str(plan.workspace.resolve())]
    if libraries := plan.outside.get("LD_LIBRARY_PATH"):  # some builds of Python need it
        options += ["--setenv", "LD_LIBRARY_PATH", libraries]
    init = [os.path.realpath(sys.executable), "-IS", Path(__file__).resolve().with_name("init.py")]
    with (
        theirs,
        memory_file(b"".join(os.fsencode(option) + b"\0" for option in options)) as arguments,
        memory_file(syscall_filter()) as seccomp,
        (plan.scratch / "bubblewrap.log").open("wb") as log,
        (plan.scratch / "bubblewrap.json").open("wb") as info,
    ):
        process = await asyncio.create_subprocess_exec(
            program,
            *(*_ISOLATION, "--seccomp", str(seccomp), "--args", str(arguments)),
            *map(str, ("--info-fd", info.fileno(), "--", *init, theirs.fileno())),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.DEVNULL if terminal is None else terminal,
            stderr=log,
            env={},
            pass_fds=(theirs.fileno(), arguments, seccomp, info.fileno()),
            start_new_session=True,  # so that the person's Ctrl-C does not end bubblewrap itself
        )
    return process, ours


async def _first_process(sandbox: Sandbox, plan: Plan) -> int:
    """Its id outside, once it is ready."""
    try:
        await asyncio.wait_for(sandbox.ready, ANSWER_SECONDS)
    except OSError:
        await sandbox.end()
        said = (plan.scratch / "bubblewrap.log").read_text(errors="replace")
        raise CannotConfine(explain_failure(said)) from None
    return int(json.loads((plan.scratch / "bubblewrap.json").read_bytes())["child-pid"])
