"""The annex's own side. It ends when the server that started it does."""

import asyncio
import os
import signal
import socket
import sys
from contextlib import suppress

import uvloop
from starlette.types import ASGIApp, Message, Scope

from backburn.core import limits
from backburn.core.errors import Refusal
from backburn.engine.snapshotting import Snapshotter, fold_and_save
from backburn.log.schema import REVISION
from backburn.policyset.children import Link, channel_to_parent, next_socket
from backburn_web.api.agents import DECIDING_ROUTES
from backburn_web.api.wire import bearer_hash
from backburn_web.app import create_app
from backburn_web.lifespan import State, as_annex
from backburn_web.turns import Turns


async def _serve() -> None:
    app, channel, turns, tasks = create_app(), channel_to_parent(), Turns(), set()
    channel.setblocking(True)
    async with as_annex() as state:
        while connection := await asyncio.to_thread(next_socket, channel):
            tasks.add(task := asyncio.create_task(_take(app, state, turns, connection)))
            task.add_done_callback(tasks.discard)


async def _take(app: ASGIApp, state: State, turns: Turns, connection: socket.socket) -> None:
    link = await Link.over(connection)
    job = _Job(link, state, turns)
    try:
        with suppress(OSError, Refusal):
            await job.run(app, await link.receive())
    finally:
        job.end_turn()
        link.writer.close()


class _Job:
    """A decision has a turn from the end of its body until it is answered, or held for a person."""

    def __init__(self, link: Link, state: State, turns: Turns) -> None:
        self._link, self._state, self._turns = link, state, turns
        self._reading = asyncio.Lock()
        self._token: str | None = None
        self._has_turn = False

    async def run(self, app: ASGIApp, scope: Scope) -> None:
        if scope["type"] == "stop holding":
            self._state["engine"].waiting.stop_holding()
        elif scope["type"] == "fold":
            await self._take_turn("fold")
            await fold_and_save(self._state["engine"], scope["stream"])
        elif scope["type"] == "http":
            self._token = bearer_hash(scope) if scope["path"] in DECIDING_ROUTES else None
            await app({**scope, "state": self._state | scope["state"]}, self._receive, self._send)
        self.end_turn()
        await self._link.send(None)
        # Closing first would fail the server's next write, and it would drop the answer unread.
        async with self._reading:
            while await self._link.reader.read(limits.LARGE_BYTES):
                pass

    def end_turn(self) -> None:
        if self._has_turn:
            self._has_turn = False
            self._turns.release()

    async def _take_turn(self, token: str) -> None:
        await self._turns.acquire(token)
        self._has_turn = True

    async def _receive(self) -> Message:
        self.end_turn()
        try:
            async with self._reading:
                message: Message = await self._link.receive()
        except OSError:
            return {"type": "http.disconnect"}
        if self._token and message["type"] == "http.request" and not message.get("more_body"):
            await self._take_turn(self._token)
        return message

    async def _send(self, message: Message) -> None:
        if self._has_turn:
            # So that the session's next small request need not wait here for a fold.
            with suppress(Refusal):
                await Snapshotter(self._state["engine"]).save_due(even_if_busy=True)
            self.end_turn()
        body, size = message.get("body", b""), limits.LARGE_BYTES
        with suppress(OSError):  # `_receive` says that the caller has gone
            # In pieces, since the server handles each in one go.
            *earlier, last = range(0, len(body) or 1, size)
            for start in earlier:
                piece = body[start : start + size]
                await self._link.send({**message, "body": piece, "more_body": True})
            await self._link.send({**message, "body": body[last:]} if last else message)


if __name__ == "__main__":
    if sys.argv[2] != REVISION:  # or this process would migrate the database under its server
        sys.exit("Backburn was upgraded while this server was running. Restart it.")
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # the server ends it, after the last request
    os.nice(5)
    uvloop.run(_serve())
