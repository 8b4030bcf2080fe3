"""The launcher's side of the channel to the first process inside."""

import asyncio
import marshal
import os
import signal
import socket
import stat
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from backburn.client.confinement.plan import CannotConfine, Plan
from backburn.client.confinement.sandbox.environment import environment_inside

ANSWER_SECONDS = 30
_LARGEST_INPUT = 256 * 2**20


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
        self.ready: asyncio.Future[socket.socket | None] = self._loop.create_future()
        self._awaited = deque([self.ready])  # answers come in the order of the requests
        self._turns = asyncio.Semaphore(32)  # so that the channel's buffer never fills
        self.on_stop: Callable[[], None] = lambda: None
        """Called when the command is suspended. SIGCONT resumes it."""
        self.before_stop: Callable[[], None] = lambda: None
        """Called before the launcher can suspend itself along with the command."""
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
            with ExitStack() as files:
                streams = [self._stream(number, files) for number in range(3)]
                await self._ask(b"start 0", [files.enter_context(memory_file(command)), *streams])
        except OSError as error:
            raise CannotConfine(f"The sandbox could not start the command: {error}") from None

    async def wait(self) -> int:
        """The command's status, or 128 plus its signal. All that it started has then ended."""
        status = await self._process.wait()
        return status if status >= 0 else 128 - status

    @property
    def has_failed(self) -> bool:
        """Whether the command has ended with an error of its own, and not by a signal."""
        return 0 < (self._process.returncode or 0) < 126

    def signal(self, number: int) -> None:
        """Signal the command's process group, if it is running."""
        if number == signal.SIGSTOP:
            self.before_stop()
        with suppress(OSError):
            self._channel.send(b"signal %d" % number)

    def _stream(self, number: int, files: ExitStack) -> int:
        """Through /proc, a command can open its streams anew, in any mode and on the host's mounts."""
        status = os.fstat(number)
        if stat.S_ISDIR(status.st_mode):
            raise CannotConfine(
                "A standard stream is a folder, which would lead out of the sandbox."
            )
        if stat.S_ISREG(status.st_mode) and number == 0:
            if status.st_size > _LARGEST_INPUT:
                raise CannotConfine(
                    "The input file is over 256 MiB. Pipe it in with `cat` instead."
                )
            copy, offset = files.enter_context(memory_file(b"")), os.lseek(0, 0, os.SEEK_CUR)
            while chunk := os.pread(0, 2**20, offset):
                offset += os.write(copy, chunk)
            os.lseek(copy, 0, os.SEEK_SET)
            return copy
        return self._terminal if self._terminal is not None and os.isatty(number) else number

    async def _connect(self, family: int, address: str, port: int) -> socket.socket:
        with ExitStack() as on_failure:
            connection = on_failure.enter_context(await self._socket(family))
            async with asyncio.timeout(ANSWER_SECONDS):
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
        async with asyncio.timeout(ANSWER_SECONDS), self._turns:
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
            self.before_stop()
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

    async def end(self) -> None:
        self._disconnect()  # at which the first process exits
        try:
            await asyncio.wait_for(self._process.wait(), 5)
        except TimeoutError:
            self._process.kill()
            await self._process.wait()


@contextmanager
def memory_file(content: bytes) -> Iterator[int]:
    with os.fdopen(os.memfd_create("backburn"), "w+b") as file:
        file.write(content)
        file.seek(0)
        yield file.fileno()
