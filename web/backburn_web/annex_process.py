"""The annex's own side. It ends when the server that started it does."""

import asyncio
import os
import signal
import socket
from contextlib import suppress
from typing import Any

import uvloop
from starlette.types import ASGIApp, Message

from backburn.core import limits
from backburn.core.errors import Refusal
from backburn.engine.children import Link, channel_to_parent, next_socket
from backburn.engine.state.snapshotting import fold_and_save
from backburn_web.app import create_app
from backburn_web.lifespan import as_annex


async def _serve() -> None:
    app, channel, tasks = create_app(), channel_to_parent(), set()
    channel.setblocking(True)
    async with as_annex() as state:
        # Held asks are given back, and the rest is finished. The server ends this process after that.
        asyncio.get_running_loop().add_signal_handler(
            signal.SIGTERM, state["engine"].waiting.stop_holding
        )
        while connection := await asyncio.to_thread(next_socket, channel):
            tasks.add(task := asyncio.create_task(_answer(app, state, connection)))
            task.add_done_callback(tasks.discard)


async def _answer(app: ASGIApp, state: dict[str, Any], connection: socket.socket) -> None:
    link = await Link.over(connection)

    async def receive() -> Message:
        with suppress(OSError):
            message: Message = await link.receive()
            return message
        return {"type": "http.disconnect"}

    async def send(message: Message) -> None:
        body, size = message.get("body", b""), limits.LARGE_BYTES
        with suppress(OSError):  # `receive` says that the caller has gone
            # In pieces, since the server handles each in one go.
            *earlier, last = range(0, len(body) or 1, size)
            for start in earlier:
                await link.send({**message, "body": body[start : start + size], "more_body": True})
            await link.send({**message, "body": body[last:]} if last else message)

    try:
        with suppress(OSError, Refusal):
            scope = await link.receive()
            if scope["type"] == "fold":
                await fold_and_save(state["engine"], scope["stream"])
            else:
                await app({**scope, "state": dict(state)}, receive, send)
            await link.send(None)
            # Closing first would fail the server's next write, and it would drop the answer unread.
            while await link.reader.read(limits.LARGE_BYTES):
                pass
    finally:
        link.writer.close()


if __name__ == "__main__":
    os.nice(5)
    uvloop.run(_serve())
