"""Serving a listener inside the sandbox, with a bounded number of connections."""

import asyncio
import socket
from asyncio import StreamReader, StreamWriter
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager

Handler = Callable[[StreamReader, StreamWriter], Coroutine[None, None, None]]


@asynccontextmanager
async def serve_streams(
    listener: socket.socket, handle: Handler, most: int
) -> AsyncIterator[set[asyncio.Task[None]]]:
    """Gives the open connections' tasks. Each connection is closed when its task ends."""
    tasks: set[asyncio.Task[None]] = set()

    def accept(reader: StreamReader, writer: StreamWriter) -> None:
        if len(tasks) >= most:
            writer.close()
            return
        tasks.add(task := asyncio.create_task(handle(reader, writer)))
        task.add_done_callback(tasks.discard)
        task.add_done_callback(lambda _: writer.close())

    server = await asyncio.start_server(accept, sock=listener)
    try:
        yield tasks
    finally:
        server.close()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
