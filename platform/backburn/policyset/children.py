"""A child process that is started when first needed, and sent a socket for each piece of work.

It ends when its channel closes, so it never outlives its parent, even one that is killed.
"""

import asyncio
import errno
import pickle
import socket
import subprocess
import sys
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import psutil
import structlog

from backburn.core.errors import Unavailable

T = TypeVar("T")

LENGTH_BYTES = 8
_TRIES = 140  # for longer than it takes to replace a child that has frozen
_FROZEN_SECONDS = 5


def framed(value: object) -> bytes:
    data = pickle.dumps(value)
    return len(data).to_bytes(LENGTH_BYTES) + data


@dataclass
class Link:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    @staticmethod
    async def over(connection: socket.socket) -> "Link":
        return Link(*await asyncio.open_unix_connection(sock=connection, limit=2**19))

    async def send(self, value: object) -> None:
        if self.writer.is_closing():
            raise ConnectionResetError
        self.writer.write(framed(value))
        await self.writer.drain()

    async def receive(self) -> Any:
        try:
            length = int.from_bytes(await self.reader.readexactly(LENGTH_BYTES))
            return pickle.loads(await self.reader.readexactly(length))
        except asyncio.IncompleteReadError:
            raise ConnectionResetError from None


class Child:
    def __init__(self, module: str, *arguments: str) -> None:
        self._module, self._arguments = module, arguments
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    async def connect(self) -> Link:
        ours, theirs = socket.socketpair()
        with theirs:
            try:
                await self._hand_over(theirs)
            except OSError as error:
                ours.close()
                raise Unavailable(
                    f"A child process is not taking work: {error.strerror}."
                ) from None
        return await Link.over(ours)

    async def _hand_over(self, connection: socket.socket) -> None:
        # The channel holds a few hundred, which a burst can fill while the child starts.
        for _ in range(_TRIES):
            with suppress(BlockingIOError):
                socket.send_fds(self._channel(), [b"."], [connection.fileno()])
                return
            await asyncio.sleep(0.05)
        raise BlockingIOError(errno.EAGAIN, "it is too far behind")

    @property
    def is_running(self) -> bool:
        return self._running is not None and self._running[0].poll() is None

    async def unless_frozen(self, answer: Awaitable[T]) -> T:
        """Wait for an answer that the child gives as soon as it can.

        One that is busy or starting may take long. One that gives none and uses no processor time
        either is killed, which ends all its work. The next piece of work starts another.
        """
        self._channel()  # which starts it
        task, running = asyncio.ensure_future(answer), self._running
        used, idle_seconds = None, 0
        try:
            while idle_seconds < _FROZEN_SECONDS:
                before, used = used, running and _processor_time(running[0].pid)
                if (await asyncio.wait([task], timeout=1))[0]:
                    return task.result()
                idle_seconds = idle_seconds + 1 if before in (None, used) else 0
        finally:
            task.cancel()
        if self._running is running:
            structlog.get_logger().error("a child process froze", module=self._module)
            self.close()
        raise Unavailable("A child process froze, and is being replaced. Try again.")

    def close(self) -> None:
        if self._running:
            (process, channel), self._running = self._running, None
            channel.close()
            process.kill()
            with suppress(subprocess.TimeoutExpired):  # one that is stuck on a disk ends later
                process.wait(0.5)

    def _channel(self) -> socket.socket:
        if self._running is None or self._running[0].poll() is not None:
            self.close()
            ours, theirs = socket.socketpair()
            with theirs:
                process = subprocess.Popen(
                    [
                        sys.executable,
                        "-P",
                        "-m",
                        self._module,
                        str(theirs.fileno()),
                        *self._arguments,
                    ],
                    stdin=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
            ours.setblocking(False)
            self._running = process, ours
        return self._running[1]


def _processor_time(pid: int) -> float | None:
    with suppress(psutil.Error):
        return float(sum(psutil.Process(pid).cpu_times()[:2]))
    return None


def channel_to_parent() -> socket.socket:
    return socket.socket(fileno=int(sys.argv[1]))


def next_socket(channel: socket.socket) -> socket.socket | None:
    """None once the parent has gone."""
    descriptors = socket.recv_fds(channel, 1, 1)[1]
    return socket.socket(fileno=descriptors[0]) if descriptors else None
