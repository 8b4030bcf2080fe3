"""Running third-party policies in processes that can be killed."""

import asyncio
import os
import pickle
import signal
import socket
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from backburn.engine.worker import LENGTH_BYTES, framed

CALLS_AT_ONCE_PER_POLICY = 128
_IDLE_WORKERS = 64
_START_SECONDS = 60


class PolicyFailure(Exception):
    """`summary` is content-free. `detail` is the policy's own message, which may quote content."""

    def __init__(self, summary: str, detail: str = "") -> None:
        super().__init__(summary)
        self.summary, self.detail = summary, detail[:2000]


class PolicyTimeout(PolicyFailure):
    pass


@dataclass
class _Worker:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    pid: int = 0

    async def receive(self) -> Any:
        length = int.from_bytes(await self.reader.readexactly(LENGTH_BYTES))
        return pickle.loads(await self.reader.readexactly(length))

    def kill(self) -> None:
        if self.pid and not self.reader.at_eof():
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)
        self.writer.close()


class Workers:
    """Each call in progress has a worker to itself, so one that hangs holds up no other."""

    def __init__(self) -> None:
        self._idle: list[_Worker] = []
        self._parent: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._turns: dict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(CALLS_AT_ONCE_PER_POLICY)
        )

    async def call(
        self, name: str, seconds: float, function: Callable[..., Any], *arguments: Any
    ) -> Any:
        async with self._turns[name]:
            worker = await self._take()
            try:
                worker.writer.write(framed((seconds, function, arguments)))
                async with asyncio.timeout(seconds):
                    error, value = await worker.receive()
            except BaseException as cause:
                worker.kill()
                if isinstance(cause, TimeoutError):
                    raise PolicyTimeout(f"it did not answer within {seconds:g} s") from None
                if isinstance(cause, asyncio.IncompleteReadError | OSError):
                    raise PolicyFailure("its process ended") from None
                raise
            if len(self._idle) < _IDLE_WORKERS:
                self._idle.append(worker)
            else:
                worker.kill()
        if error:
            raise PolicyFailure(f"it raised {error[0]}", error[1])
        return value

    def close(self) -> None:
        while self._idle:
            self._idle.pop().kill()
        if self._parent:
            process, channel = self._parent
            channel.close()
            process.kill()
            process.wait()

    async def _take(self) -> _Worker:
        while self._idle:
            worker = self._idle.pop()
            if not worker.reader.at_eof():
                return worker
            worker.kill()
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._channel(), [b"."], [theirs.fileno()])
        worker = _Worker(*await asyncio.open_unix_connection(sock=ours))
        worker.pid = await asyncio.wait_for(worker.receive(), _START_SECONDS)
        return worker

    def _channel(self) -> socket.socket:
        if self._parent is None or self._parent[0].poll() is not None:
            ours, theirs = socket.socketpair()
            with theirs:
                command = [
                    sys.executable,
                    "-P",
                    "-m",
                    "backburn.engine.worker",
                    str(theirs.fileno()),
                ]
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
            ours.setblocking(False)
            self._parent = process, ours
        return self._parent[1]
