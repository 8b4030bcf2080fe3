"""Running third-party policies in worker processes, which are killed at the policy's deadline."""

import asyncio
import multiprocessing.forkserver
import os
import pickle
import signal
import socket
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import psutil
import structlog

from backburn.policyset import policy_calls
from backburn.policyset.registry import registry

_CALLS_AT_ONCE_PER_POLICY = 128
_IDLE_WORKERS = 64
_FROZEN_SECONDS = 5
_LENGTH_BYTES = 8

# `multiprocessing` has no public way to do these three things, so its private names are used here.
_internals: Any = multiprocessing
# Find the fork server, to replace one that has frozen.
_fork_server = _internals.forkserver._forkserver
# Start Python with -P. Otherwise it imports from the current folder, where an agent may write.
_flags = _internals.util._args_from_interpreter_flags()
_internals.util._args_from_interpreter_flags = lambda: [*_flags, "-P"]
# Keep each worker from running `__main__` again. This takes effect when the fork server imports us.
_internals.spawn.prepare = lambda _: None


class PolicyFailure(Exception):
    """`summary` is content-free. `detail` is the policy's own message, which may quote content."""

    def __init__(self, summary: str, detail: str = "") -> None:
        super().__init__(summary)
        self.summary, self.detail = summary, detail[:2000]


class PolicyTimeout(PolicyFailure):
    pass


def _serve(server: socket.socket) -> None:
    """A worker's main function. It answers calls until the server has gone."""
    os.setsid()  # Ctrl-C is for the server
    os.nice(10)  # a policy that spins must not slow the server
    with suppress(EOFError, OSError, pickle.UnpicklingError), server.makefile("rb") as calls:
        while True:
            seconds, function, arguments = pickle.load(calls)
            # The server kills a late worker. This ends one whose server has died.
            signal.setitimer(signal.ITIMER_REAL, seconds + 1)
            reply: tuple[object, object]
            try:
                reply = (None, policy_calls.checked(function.__name__, function(*arguments)))
            except BaseException as error:
                reply = ((type(error).__name__, str(error)), None)
            signal.setitimer(signal.ITIMER_REAL, 0)
            data = pickle.dumps(reply)
            server.sendall(len(data).to_bytes(_LENGTH_BYTES) + data)


def _start(theirs: socket.socket) -> psutil.Process:
    """Start a worker. This blocks until the fork server answers."""
    context = multiprocessing.get_context("forkserver")
    policies = [each.policy.__module__ for each in registry().installed.values()]
    context.set_forkserver_preload([__name__, "multiprocessing.popen_forkserver", *policies])
    with theirs:
        process = context.Process(target=_serve, args=[theirs], daemon=True)
        process.start()
    # The process's own `kill` does nothing once its fork server has been replaced.
    return psutil.Process(process.pid)


@dataclass
class _Worker:
    """The server's end. A `multiprocessing.Pipe` would need a thread, which doubles a call's cost."""

    process: psutil.Process
    connection: socket.socket
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def exchange(self, call: object) -> Any:
        self.writer.write(pickle.dumps(call))
        length = int.from_bytes(await self.reader.readexactly(_LENGTH_BYTES))
        return pickle.loads(await self.reader.readexactly(length))

    def is_alive(self) -> bool:
        """Whether an idle one has sent nothing. All that it can send is its end."""
        try:
            self.connection.recv(1, socket.MSG_PEEK)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def kill(self) -> None:
        with suppress(psutil.NoSuchProcess):
            self.process.kill()
        self.writer.transport.abort()


class Workers:
    """Each call in progress has a worker to itself, so one that hangs holds up no other."""

    def __init__(self) -> None:
        self._idle: list[_Worker] = []
        self._starting = asyncio.Lock()  # so that a frozen fork server is replaced only once
        self._starter = ThreadPoolExecutor(1)
        self._limits: dict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(_CALLS_AT_ONCE_PER_POLICY)
        )

    async def call(
        self, name: str, seconds: float, function: Callable[..., Any], *arguments: Any
    ) -> Any:
        async with self._limits[name]:
            worker = await self._take()
            try:
                async with asyncio.timeout(seconds):
                    error, value = await worker.exchange((seconds, function, arguments))
            except BaseException as cause:
                worker.kill()
                if isinstance(cause, TimeoutError):
                    raise PolicyTimeout(f"it did not answer within {seconds:g} s") from None
                if isinstance(cause, EOFError | OSError):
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
        _kill_fork_server()  # at exit, `multiprocessing` would wait for ever on a frozen one

    async def _take(self) -> _Worker:
        while self._idle:
            worker = self._idle.pop()
            if worker.is_alive():
                return worker
            worker.kill()
        try:
            async with self._starting:
                ours, theirs = socket.socketpair()
                process = await _unless_frozen(
                    asyncio.wrap_future(self._starter.submit(_start, theirs))
                )
            return _Worker(process, ours, *await asyncio.open_unix_connection(sock=ours))
        except (EOFError, OSError, psutil.Error):
            raise PolicyFailure("its process did not start") from None


async def _unless_frozen(start: asyncio.Future[psutil.Process]) -> psutil.Process:
    """Wait for a worker to start, and make it fail by killing the fork server if that has frozen.

    One that is still importing policies may take long, but it uses processor time.
    """
    used, idle_seconds = None, 0
    while not (await asyncio.wait([start], timeout=1))[0]:
        before, used = used, psutil.Process(_fork_server._forkserver_pid).cpu_times()
        idle_seconds = idle_seconds + 1 if before in (None, used) else 0
        if idle_seconds == _FROZEN_SECONDS:
            structlog.get_logger().error("the fork server of policy workers froze")
            await asyncio.to_thread(_kill_fork_server)
    return start.result()


def _kill_fork_server() -> None:
    """Its workers carry on, and the next one to be needed starts another fork server."""
    if pid := _fork_server._forkserver_pid:
        os.kill(pid, signal.SIGKILL)
        with suppress(FileNotFoundError):  # its socket, in the temporary folder
            _fork_server._stop()
