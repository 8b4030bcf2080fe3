"""The annex: a second process for work that would hold up small decisions.

It is a whole server on the same database, so it needs nothing from this one but the request. ASGI
messages pass to and fro over a socket for each request.
"""

import asyncio
from contextlib import suppress

from starlette.types import Message, Receive, Scope, Send

from backburn.core.errors import Unavailable
from backburn.engine.children import Child, Link


class Annex(Child):
    def __init__(self) -> None:
        super().__init__("backburn_web.annex_process")

    async def relay(self, scope: Scope, receive: Receive, send: Send, *read: Message) -> None:
        """Have it answer a request, of which the messages `read` have been taken already."""
        link = await self.connect()
        plain = {key: value for key, value in scope.items() if key != "state"}
        passing_on = asyncio.create_task(_pass_on(link, [plain, *read], receive))
        started = False
        try:
            while message := await link.receive():
                await send(message)
                started = True
        except OSError:
            # A response left unfinished drops the connection, so it never looks whole.
            if not started:
                raise _ended() from None
        finally:
            passing_on.cancel()
            link.writer.close()

    async def fold(self, stream: str) -> None:
        link = await self.connect()
        try:
            await link.send({"type": "fold", "stream": stream})
            await link.receive()
        except OSError:
            raise _ended() from None
        finally:
            link.writer.close()


def _ended() -> Unavailable:
    return Unavailable("The process for large requests ended. Try again.")


async def _pass_on(link: Link, first: list[Message], receive: Receive) -> None:
    """The last message says that the caller has gone, which stops an export or a held ask."""
    with suppress(OSError):
        for message in first:
            await link.send(message)
        while message["type"] != "http.disconnect":
            await link.send(message := await receive())
