"""The bulk worker: a second process for work that would hold up small decisions.

It is the same application on the same database, behind a Unix socket. The server runs each request
and chore under a work limit, and one that raises `TooMuchWork` goes there whole, as plain HTTP.
"""

import asyncio
import math
import os
import pickle
import re
import socket
import subprocess
import sys
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import monotonic
from urllib.parse import quote

import psutil
import structlog
import uvicorn
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from backburn.core import jsons, limits
from backburn.core.errors import Refusal, Unavailable
from backburn.deploy.deployment import Deployment
from backburn.deploy.server_settings import ServerSettings, load_settings
from backburn.engine.engine import Engine
from backburn.engine.snapshotting import Snapshotter
from backburn.engine.upkeep import Chore, keeping_up
from backburn.log.schema import REVISION
from backburn.log.work_limit import TooMuchWork, WorkLimit, work_limit
from backburn_web import lifespan
from backburn_web.api.agents import DECIDING_ROUTES
from backburn_web.api.problems import problem_response
from backburn_web.api.wire import bearer_hash, body_chunk, declared_size, header, until_hung_up
from backburn_web.app import create_app
from backburn_web.fair_queue import FairQueue, overloaded
from backburn_web.relay import relay

_BULK_ROUTES = re.compile(
    r"/v1/(export|backtests|verifications|erasures)|/audit/(export|verify)|/policies/backtest"
    r"|(/v1)?/sessions/\w+/scenario"
)
_REPEATABLE = WorkLimit(limits.LARGE_BYTES)
_NOT_REPEATABLE = WorkLimit(limits.LARGE_BYTES, ends_at_append=True)
_BODY_BYTES_WHILE_STARTING = 2 * 2**20  # deciding on this much is quicker than starting
_WORK_PER_ROUND = 32  # small decisions, which take a few milliseconds together
_SILENT_SECONDS = 1.5  # two pings
_FROZEN_SECONDS = 5
_WAIT_SECONDS = 8  # a client waits for 10, and should hear why
_CACHE_BYTES = 16 * 2**20
_NO_ANSWER = "The bulk worker ended, or is overloaded. Try again."
_HOST = (b"host", b"localhost")
_HOP_BY_HOP = {b"connection", b"content-length", b"expect", b"transfer-encoding", b"upgrade"}
_CALLER = b"backburn-caller"
"""The caller's address. It is put before a forwarded request's own headers, so it cannot be forged."""


def create_server() -> ASGIApp:
    """What `backburn serve` runs: the application, with a worker for what is too much for it."""
    settings = load_settings(Deployment.inherited().data)
    worker = _Worker(settings)
    queue = FairQueue(_WORK_PER_ROUND, is_paced=True)

    def chores_for(engine: Engine) -> list[Chore]:
        chores = keeping_up(engine) + lifespan.shared_chores(engine, settings)
        return [replace(chore, work=partial(worker.run_chore, chore)) for chore in chores]

    @asynccontextmanager
    async def serving(_: object) -> AsyncIterator[lifespan.State]:
        with closing(worker):
            async with lifespan.serving(settings, chores_for, queue) as state:
                lifespan.when_asked_to_stop(worker.ask_to_stop)
                yield state

    app = create_app(serving)

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        request = _Request(scope, receive, worker)
        if request.is_decision or not _BULK_ROUTES.fullmatch(scope["path"]):
            is_repeatable = request.is_decision or scope["method"] == "GET"
            work_limit.set(_REPEATABLE if is_repeatable else _NOT_REPEATABLE)
            try:
                return await app(dict(scope), request.receive_and_keep, send)
            except TooMuchWork as stopped:
                if stopped.changes:
                    request.kept[:] = jsons.dumps(
                        jsons.parse(bytes(request.kept)) | stopped.changes
                    )
        try:
            await worker.forward(request, send)
        except Refusal as refusal:
            if request.is_decision and not request.has_reply:
                scope["state"]["metrics"].refused(refusal.status)
            # A response left unfinished drops the connection, so it never looks whole.
            if not request.has_reply:
                await problem_response(refusal)(scope, receive, send)
        return None

    return route


class _Request:
    """A caller's request, which can be forwarded even after the application has read some of it."""

    def __init__(self, scope: Scope, receive: Receive, worker: "_Worker") -> None:
        self.scope, self._receive, self._worker = scope, receive, worker
        self.is_decision = scope["path"] in DECIDING_ROUTES
        self.kept, self.bytes_read, self.has_more = bytearray(), 0, True
        self.has_reply = False

    async def receive_and_keep(self) -> Message:
        message = await self._receive()
        if message["type"] == "http.request":
            self.kept += message["body"]
            self.bytes_read, self.has_more = len(self.kept), message["more_body"]
            if self.bytes_read > limits.LARGE_BYTES and self.is_decision:
                self._worker.start()
                if self._worker.is_ready or self.bytes_read > _BODY_BYTES_WHILE_STARTING:
                    raise TooMuchWork
        return message

    def size(self) -> int:
        """The memory to allow for it in the worker."""
        if self.has_more:
            return declared_size(self.scope, limits.REQUEST_BYTES) or limits.REQUEST_BYTES
        return max(self.bytes_read, limits.LARGE_BYTES)

    async def body(self, ended: asyncio.Event) -> AsyncIterator[bytes]:
        """All of it, or enough for the worker to refuse it as too large."""
        yield bytes(self.kept)
        while self.has_more and self.bytes_read <= limits.REQUEST_BYTES:
            chunk, self.has_more = body_chunk(await self._receive())
            self.bytes_read += len(chunk)
            yield chunk
        ended.set()

    async def hang_up(self, body_ended: asyncio.Event) -> None:
        await body_ended.wait()
        await until_hung_up(self._receive)


class _Worker:
    """The server's side. The process is started when it is first needed, and again if it has ended."""

    def __init__(self, settings: ServerSettings) -> None:
        self._settings = settings
        self.is_ready = self._is_silent = False
        # Only this user can open the folder, and its path is short enough for a socket's.
        self._path = Path(os.environ["PROMETHEUS_MULTIPROC_DIR"], f"bulk-{os.getpid()}")
        self._process: subprocess.Popen[bytes] | None = None
        self._decisions: dict[_Request, str] = {}
        """Those under way there, each with its token."""

    def start(self) -> None:
        if self._process and self._process.poll() is None:
            return
        self.is_ready = self._is_silent = False
        self._path.unlink(missing_ok=True)
        with _as_unavailable(), socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(self._path))
            listener.listen(4096)  # requests queue here while it starts
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(listener.fileno()), REVISION],
                stdin=subprocess.PIPE,
                bufsize=0,
                pass_fds=[listener.fileno()],
                start_new_session=True,
            )
            assert self._process.stdin
            pickle.dump(self._settings, self._process.stdin)  # their file may have been edited
        self._watching = asyncio.create_task(self._watch(self._process))

    async def _watch(self, process: subprocess.Popen[bytes]) -> None:
        """Kill it once it neither answers nor uses processor time, which fails its requests."""
        used, alive_at = None, monotonic()
        while process.poll() is None:
            with suppress(psutil.Error):
                before, used = used, psutil.Process(process.pid).cpu_times()
                if used != before:
                    alive_at = monotonic()
            with suppress(TimeoutError, Unavailable):
                await asyncio.wait_for(self._run("ping"), 0.5)
                self.is_ready, alive_at = True, monotonic()
            self._is_silent = monotonic() > alive_at + _SILENT_SECONDS
            if monotonic() > alive_at + _FROZEN_SECONDS:
                structlog.get_logger().error("the bulk worker froze")
                process.kill()
            await asyncio.sleep(0.5)

    def ask_to_stop(self) -> None:
        """Like any server, it then gives held requests their `ask` back, and finishes the rest."""
        if self._process:
            self._process.terminate()

    def close(self) -> None:
        if self._process:
            self._process.kill()

    async def run_chore(self, chore: Chore) -> None:
        work_limit.set(_REPEATABLE)
        try:
            await chore.work()
        except TooMuchWork:
            self.start()
            await self._run(chore.name)

    async def forward(self, request: _Request, send: Send) -> None:
        if request.is_decision:
            self._admit(request)
        body_ended = asyncio.Event()
        relaying = asyncio.create_task(self._relay(request, request.body(body_ended), send))
        hung_up = asyncio.create_task(request.hang_up(body_ended))
        try:
            seconds: float = _WAIT_SECONDS
            while not (relaying.done() or hung_up.done()):
                await asyncio.wait(
                    [relaying, hung_up], timeout=seconds, return_when=asyncio.FIRST_COMPLETED
                )
                # A wait for the worker to start, and then for it to be found frozen, is too long.
                if self._is_silent and request.is_decision and not request.has_reply:
                    raise Unavailable(_NO_ANSWER)
                seconds = 0.5
            if relaying.done():
                relaying.result()
        finally:
            relaying.cancel()  # which hangs up on the worker, and so stops an export or a held ask
            hung_up.cancel()
            self._decisions.pop(request, None)

    def _admit(self, request: _Request) -> None:
        """One token may take half of the memory, and one that has nothing there is never refused."""
        token, size, most = bearer_hash(request.scope), request.size(), limits.LARGE_BYTES_PER_TOKEN
        own = sum(other.size() for other, owner in self._decisions.items() if owner == token)
        total = sum(other.size() for other in self._decisions)
        if own and (own + size > most or total + size > 2 * most):
            raise overloaded()
        self._decisions[request] = token

    async def _relay(self, request: _Request, body: AsyncIterator[bytes], send: Send) -> None:
        async def pass_on(message: Message) -> None:
            request.has_reply = True
            await send(message)

        scope = request.scope
        target = scope["raw_path"] + b"?" + scope["query_string"]
        headers = [(_CALLER, jsons.dumps(scope["client"]))]
        headers += [pair for pair in scope["headers"] if pair[0] not in _HOP_BY_HOP]
        if not header(scope, b"host"):
            headers.append(_HOST)
        self.start()
        with _as_unavailable():
            await relay(self._path, scope["method"], target, headers, body, pass_on)

    async def _run(self, chore: str) -> None:
        reply: asyncio.Queue[Message] = asyncio.Queue()
        with _as_unavailable():
            await relay(self._path, "POST", f"/{quote(chore)}".encode(), [_HOST], None, reply.put)
        if reply.get_nowait()["status"] != 200:
            body = b"".join(reply.get_nowait()["body"] for _ in range(reply.qsize()))
            raise Unavailable(jsons.loads(body)["detail"])


@contextmanager
def _as_unavailable() -> Iterator[None]:
    try:
        yield
    except OSError:
        raise Unavailable(_NO_ANSWER) from None


def _create_worker(settings: ServerSettings) -> ASGIApp:
    """The worker's side: it answers forwarded requests, and runs a chore when it is asked to."""
    # A decision waits for its turn once its body has come, and not before.
    on_arrival, turns = FairQueue(math.inf), FairQueue(1)
    app = create_app(lambda _: lifespan.serving(settings, keeping_up, on_arrival, _CACHE_BYTES))

    async def do_chore(engine: Engine, name: str) -> Response:
        try:
            if name != "ping":
                chores = {chore.name: chore for chore in lifespan.shared_chores(engine, settings)}
                await chores[name].work()
                await Snapshotter(engine).save_due(even_if_busy=True)
        except Exception as error:
            return problem_response(error)
        return Response()

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        if not (caller := header(scope, _CALLER)):
            response = await do_chore(scope["state"]["engine"], scope["path"].removeprefix("/"))
            return await response(scope, receive, send)
        scope["client"] = jsons.loads(caller)
        if scope["path"] in DECIDING_ROUTES:
            return await _decide_in_turn(app, turns, scope, receive, send)
        return await app(scope, receive, send)

    return route


async def _decide_in_turn(
    app: ASGIApp, turns: FairQueue, scope: Scope, receive: Receive, send: Send
) -> None:
    """Decide one at a time. A turn lasts from the end of the body to the answer, or to a hold."""
    has_turn = False

    def end_turn() -> None:
        nonlocal has_turn
        if has_turn:
            has_turn = False
            turns.next_round()

    async def receive_in_turn() -> Message:
        nonlocal has_turn
        end_turn()  # a request that is held listens for its caller to hang up
        message = await receive()
        if message["type"] == "http.request" and not message["more_body"]:
            if turn := turns.turn(bearer_hash(scope)):
                await asyncio.wait([turn], timeout=_WAIT_SECONDS)
                if turn.cancel():
                    raise overloaded()
            has_turn = True
        return message

    async def save_and_send(message: Message) -> None:
        if has_turn:
            with suppress(Refusal):  # a snapshot lets the server take the session's next request
                await Snapshotter(scope["state"]["engine"]).save_due(even_if_busy=True)
            end_turn()
        await send(message)

    try:
        await app(scope, receive_in_turn, save_and_send)
    finally:
        end_turn()


def _exit_with_server() -> None:
    sys.stdin.buffer.read()  # the pipe closes when the server ends, even if it is killed
    os._exit(0)


if __name__ == "__main__":
    if sys.argv[2] != REVISION:  # or this process would migrate the database under its server
        sys.exit("Backburn was upgraded while this server was running. Restart it.")
    os.nice(5)
    config = uvicorn.Config(
        _create_worker(pickle.load(sys.stdin.buffer)),
        fd=int(sys.argv[1]),
        lifespan="on",
        proxy_headers=False,
        access_log=False,
        log_config=None,
        server_header=False,
        date_header=False,
        timeout_graceful_shutdown=5,
    )
    threading.Thread(target=_exit_with_server, daemon=True).start()
    uvicorn.Server(config).run()
