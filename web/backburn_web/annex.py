"""The annex: a second process for work that would hold up small decisions.

It is a whole server on the same database, so it needs nothing from this one but the request. ASGI
messages pass to and fro over a socket for each request.
"""

import asyncio
import re
from contextlib import suppress

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from backburn.core import limits
from backburn.core.errors import Unavailable
from backburn.log import read
from backburn.log.schema import REVISION
from backburn.policyset.children import Child, Link
from backburn_web.api.problems import problem_response

_WHILE_STARTING_BYTES = 2 * 2**20
_GREETING_SECONDS = 0.5
_READS_MUCH_OF_THE_LOG = re.compile(
    r"/v1/(export|backtests|verifications)|/audit/(export|verify)|/policies/backtest"
    r"|(/v1)?/sessions/\w+/scenario"
)


class Annex(Child):
    def __init__(self) -> None:
        super().__init__("backburn_web.annex_process", REVISION)
        self._watching: asyncio.Task[None] | None = None
        self._is_ready = False

    @property
    def takes_over(self) -> int:
        """The size above which it takes a body. Starting takes longer than deciding on a modest one."""
        return limits.LARGE_BYTES if self._is_ready else _WHILE_STARTING_BYTES

    def start(self) -> None:
        if not self._watching or self._watching.done():
            self._watching = asyncio.create_task(self._watch())

    async def connect(self) -> Link:
        self.start()
        return await super().connect()

    async def _watch(self) -> None:
        """Greet it for as long as it runs, so that no request waits for one that has frozen."""
        while True:
            with suppress(Unavailable):
                await self.unless_frozen(self._ask({"type": "hello"}))
                self._is_ready = True
            await asyncio.sleep(_GREETING_SECONDS)
            if not self.is_running:
                self._is_ready = False
                return

    async def relay(self, scope: Scope, receive: Receive, send: Send, *taken: Message) -> None:
        """Have it answer a request, of which the messages `taken` have been received already."""
        link = await self.connect()
        plain = {**scope, "app": None, "state": {"settings": scope["state"]["settings"]}}
        passing_on = asyncio.create_task(_pass_on(link, [plain, *taken], receive))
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
        await self._ask({"type": "fold", "stream": stream})

    async def stop_holding(self) -> None:
        if self.is_running:
            with suppress(Unavailable):
                await self._ask({"type": "stop holding"})

    async def _ask(self, job: Message) -> None:
        link = await self.connect()
        try:
            await link.send(job)
            await link.receive()
        except OSError:
            raise _ended() from None
        finally:
            link.writer.close()


class HandingOn:
    """Sends the annex people's heavy requests, and any GET that turns out to need a large content."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not (annex := scope["state"]["annex"]):
            return await self.app(scope, receive, send)
        if not _READS_MUCH_OF_THE_LOG.fullmatch(scope["path"]):
            limit = read.heaviest.set(
                limits.LARGE_BYTES if scope["method"] == "GET" else read.ANY_SIZE
            )
            try:
                with suppress(read.Heavy):
                    return await self.app(dict(scope), receive, send)
            finally:
                read.heaviest.reset(limit)
        try:
            await annex.relay(scope, receive, send)
        except Unavailable as refusal:
            await problem_response(refusal)(scope, receive, send)
        return None


def _ended() -> Unavailable:
    return Unavailable("The process for heavy work ended, or is overloaded. Try again.")


async def _pass_on(link: Link, first: list[Message], receive: Receive) -> None:
    """The last message says that the caller has gone, which stops an export or a held ask."""
    with suppress(OSError):
        for message in first:
            await link.send(message)
        while message["type"] != "http.disconnect":
            await link.send(message := await receive())
