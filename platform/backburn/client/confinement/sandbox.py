"""Starting bubblewrap, and the launcher's side of the channel to the first process inside."""

import asyncio
import marshal
import os
import socket
import stat
import sys
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path

from backburn.client.confinement.bubblewrap import explain_failure, find_bubblewrap
from backburn.client.confinement.environment import environment_inside
from backburn.client.confinement.mounts import Mounts
from backburn.client.confinement.placeholders import Placeholders
from backburn.client.confinement.plan import CannotConfine, Plan
from backburn.client.confinement.syscall_filter import syscall_filter
from backburn.client.confinement.view import view_of

_ANSWER_SECONDS = 30
_ISOLATION = (
    "--unshare-user --unshare-ipc --unshare-pid --unshare-net --unshare-uts --unshare-cgroup-try "
    "--cap-drop ALL --die-with-parent --as-pid-1"
).split()


class Sandbox:
    def __init__(
        self,
        plan: Plan,
        terminal: int | None,
        process: asyncio.subprocess.Process,
        channel: socket.socket,
    ) -> None:
        self._plan, self._terminal, self._process, self._channel = plan, terminal, process, channel
        self._loop = asyncio.get_running_loop()
        self._ready: asyncio.Future[socket.socket | None] = self._loop.create_future()
        self._awaited = deque([self._ready])  # answers come in the order of the requests
        self._turns = asyncio.Semaphore(32)  # so that the channel's buffer never fills
        self.on_stop: Callable[[], None] = lambda: None
        """Called when the command is suspended. SIGCONT resumes it."""
        channel.setblocking(False)
        self._loop.add_reader(channel, self._receive)

    async def listen(self, port: int) -> socket.socket:
        """A non-blocking socket that listens on the sandbox's 127.0.0.1."""
        with ExitStack() as on_failure:
            listener = on_failure.enter_context(await self._socket(socket.AF_INET))
            listener.bind(("127.0.0.1", port))
            listener.listen(socket.SOMAXCONN)
            on_failure.pop_all()
        return listener

    async def connect(self, port: int) -> socket.socket:
        """A non-blocking connection to a server inside. Raises `OSError` if none listens."""
        try:
            return await self._connect(socket.AF_INET, "127.0.0.1", port)
        except ConnectionRefusedError:
            return await self._connect(socket.AF_INET6, "::1", port)

    async def start(self) -> None:
        """Start the command. Those of the launcher's streams that are terminals become its own."""
        command = marshal.dumps((self._plan.command, environment_inside(self._plan)))
        try:
            streams = [self._stream(number) for number in range(3)]
            with _memory_file(command) as file:
                await self._ask(b"start 0", [file, *streams])
        except OSError as error:
            raise CannotConfine(f"The sandbox could not start the command: {error}") from None

    async def wait(self) -> int:
        """The command's status, or 128 plus its signal. All that it started has then ended."""
        status = await self._process.wait()
        return status if status >= 0 else 128 - status

    def signal(self, number: int) -> None:
        """Signal the command's process group, if it is running."""
        with suppress(OSError):
            self._channel.send(b"signal %d" % number)

    def _stream(self, number: int) -> int:
        if stat.S_ISDIR(os.fstat(number).st_mode):
            raise CannotConfine(
                "A standard stream is a folder, which would lead out of the sandbox."
            )
        return self._terminal if self._terminal is not None and os.isatty(number) else number

    async def _connect(self, family: int, address: str, port: int) -> socket.socket:
        with ExitStack() as on_failure:
            connection = on_failure.enter_context(await self._socket(family))
            async with asyncio.timeout(_ANSWER_SECONDS):
                await self._loop.sock_connect(connection, (address, port))
            on_failure.pop_all()
        return connection

    async def _socket(self, family: int) -> socket.socket:
        made = await self._ask(b"socket %d" % family, [])
        if made is None:
            raise OSError("The launcher has too many open files.")
        made.setblocking(False)
        return made

    async def _ask(self, request: bytes, descriptors: list[int]) -> socket.socket | None:
        async with asyncio.timeout(_ANSWER_SECONDS), self._turns:
            socket.send_fds(self._channel, [request], descriptors)
            answer = self._loop.create_future()
            self._awaited.append(answer)
            made: socket.socket | None = await answer
            return made

    def _receive(self) -> None:
        try:
            message, descriptors, _, _ = socket.recv_fds(self._channel, 64, 1)
        except ConnectionError:
            message, descriptors = b"", []
        if not message:
            self._disconnect()
            return
        if message == b"stopped":
            self.on_stop()
            return
        made = socket.socket(fileno=descriptors[0]) if descriptors else None
        if made:
            made.set_inheritable(False)
        answer = self._awaited.popleft()
        if answer.cancelled():
            if made:
                made.close()
        elif message.startswith(b"error"):
            number = int(message.split()[1])
            answer.set_exception(OSError(number, os.strerror(number)))
        else:
            answer.set_result(made)

    def _disconnect(self) -> None:
        if self._channel.fileno() >= 0:
            self._loop.remove_reader(self._channel)
            self._channel.close()
        while self._awaited:
            if not (answer := self._awaited.popleft()).done():
                answer.set_exception(ConnectionResetError("The sandbox has ended."))

    async def _end(self) -> None:
        self._disconnect()  # at which the first process exits
        try:
            await asyncio.wait_for(self._process.wait(), 5)
        except TimeoutError:
            self._process.kill()
            await self._process.wait()


@asynccontextmanager
async def open_sandbox(plan: Plan, terminal: int | None) -> AsyncIterator[Sandbox]:
    """Make the namespaces, without starting the command. `terminal` is a pty's slave end."""
    program = find_bubblewrap(plan)
    with Placeholders() as placeholders:
        try:
            view = view_of(plan)
            mounts = Mounts(view, plan.scratch, placeholders)
            sandbox = await _spawn(program, mounts.arguments(), plan, terminal)
        except OSError as error:
            raise CannotConfine(f"The sandbox could not be set up: {error}") from None
        try:
            await _until_ready(sandbox, plan)
            yield sandbox
        finally:
            await sandbox._end()


async def _spawn(program: Path, mounts: list[str], plan: Plan, terminal: int | None) -> Sandbox:
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    options = [*mounts, "--chdir", str(plan.workspace.resolve())]
    if libraries := plan.outside.get("LD_LIBRARY_PATH"):  # some builds of Python need it
        options += ["--setenv", "LD_LIBRARY_PATH", libraries]
    init = [os.path.realpath(sys.executable), "-IS", Path(__file__).resolve().with_name("init.py")]
    with (
        theirs,
        _memory_file(b"".join(os.fsencode(option) + b"\0" for option in options)) as arguments,
        _memory_file(syscall_filter()) as seccomp,
        (plan.scratch / "bubblewrap.log").open("wb") as log,
    ):
        process = await asyncio.create_subprocess_exec(
            *(program, *_ISOLATION, "--seccomp", str(seccomp), "--args", str(arguments)),
            *map(str, ("--", *init, theirs.fileno())),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.DEVNULL if terminal is None else terminal,
            stderr=log,
            env={},
            pass_fds=(theirs.fileno(), arguments, seccomp),
            start_new_session=True,  # so that the person's Ctrl-C does not end bubblewrap itself
        )
    return Sandbox(plan, terminal, process, ours)


async def _until_ready(sandbox: Sandbox, plan: Plan) -> None:
    try:
        await asyncio.wait_for(sandbox._ready, _ANSWER_SECONDS)
    except OSError:
        await sandbox._end()
        said = (plan.scratch / "bubblewrap.log").read_text(errors="replace")
        raise CannotConfine(explain_failure(said)) from None


@contextmanager
def _memory_file(content: bytes) -> Iterator[int]:
    with os.fdopen(os.memfd_create("backburn"), "w+b") as file:
        file.write(content)
        file.seek(0)
        yield file.fileno()
