"""Uvicorn's HTTP protocol, with limits on a request's size and on how slow a client may be.

It sets no timer for a request, not even uvicorn's for keep-alive. Each connection is looked at every
few seconds, and time counts against a client only while the server is ready for what it has to send.
Callbacks that run for every request name their base class, which is quicker than `super()`.
"""

import asyncio
import socket
from contextlib import suppress

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from backburn.core import limits
from backburn.core.errors import Refusal
from backburn_web.api.problems import problem_response

_CHECK_SECONDS = 2
_UNSENT_IN_KERNEL = 2**17
_PIPELINED_REQUESTS = 1_000
_FRAMING_PER_BODY_BYTE = 8  # a chunk of one byte takes five more
_TOO_MUCH_FRAMING = (
    "The request's URL and headers, or its chunk extensions and trailers, are over the limit of "
    f"{limits.HEADER_BYTES // 2**10} KiB."
)


class TooSlow(Refusal):
    status, code = 408, "too_slow"


class HeadersTooLarge(Refusal):
    status, code = 431, "headers_too_large"


class LimitedProtocol(HttpToolsProtocol):
    _has_headers = False
    """A request's headers have come, and its body has not ended."""
    _is_refused = False
    _framing_left = limits.HEADER_BYTES
    """How many more bytes may come that are not body: URL, headers, chunk extensions and trailers."""
    _body_bytes = 0
    _unsent_bytes = 0
    _unread_seconds: float = 0
    _idle_seconds: float = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        # The kernel would take megabytes, and a slow reader's progress through them cannot be seen.
        with suppress(OSError):  # it has gone already
            transport.get_extra_info("socket").setsockopt(
                socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _UNSENT_IN_KERNEL
            )
        self._seconds_left: float = limits.SENDING_SECONDS
        self._timer = self.loop.call_later(_CHECK_SECONDS, self._check)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        # The parser gathers a header in quadratic time, so it is never given more than may come.
        rest = data if len(data) < self._framing_left else memoryview(data)
        while rest and not (self._is_refused or self.transport.is_closing()):
            piece, rest = rest[: self._framing_left], rest[self._framing_left :]
            self._framing_left -= len(piece)
            HttpToolsProtocol.data_received(self, piece)
            if not self._framing_left:
                self._refuse(HeadersTooLarge(_TOO_MUCH_FRAMING))
            elif len(self.pipeline) > _PIPELINED_REQUESTS:
                self._drop()

    def on_headers_complete(self) -> None:
        self._has_headers, self._body_bytes = True, 0
        self._framing_left, self._seconds_left = limits.HEADER_BYTES, limits.SENDING_SECONDS
        HttpToolsProtocol.on_headers_complete(self)

    def on_body(self, body: bytes) -> None:
        size = len(body)
        self._body_bytes += size
        if self._framing_left < limits.HEADER_BYTES:
            framing = self._framing_left + size * (1 + _FRAMING_PER_BODY_BYTE)
            self._framing_left = min(framing, limits.HEADER_BYTES)
        # A body that has been refused is still read, so that its sender can hear why, but not for ever.
        if self._seconds_left < limits.SENDING_SECONDS and self._body_bytes <= limits.REQUEST_BYTES:
            seconds = self._seconds_left + size / limits.SLOWEST_BYTES_PER_SECOND
            self._seconds_left = min(seconds, limits.SENDING_SECONDS)
        HttpToolsProtocol.on_body(self, body)

    def on_message_complete(self) -> None:
        self._has_headers = False
        self._framing_left, self._seconds_left = limits.HEADER_BYTES, limits.SENDING_SECONDS
        HttpToolsProtocol.on_message_complete(self)

    def on_response_complete(self) -> None:
        self._idle_seconds = 0
        if self.pipeline:
            super().on_response_complete()
        elif not self.transport.is_closing():
            self.flow.resume_reading()

    def resume_writing(self) -> None:
        self._unread_seconds = 0
        super().resume_writing()

    def _check(self) -> None:
        self._timer = self.loop.call_later(_CHECK_SECONDS, self._check)
        if self._is_refused:
            self._drop()
            return
        self._check_reading()
        if not self.transport.is_closing():
            self._check_sending()

    def _check_reading(self) -> None:
        before, self._unsent_bytes = self._unsent_bytes, self.transport.get_write_buffer_size()
        if not self._unsent_bytes or self._unsent_bytes < before:
            self._unread_seconds = 0
            return
        self._unread_seconds += _CHECK_SECONDS
        if self._unread_seconds > limits.READING_SECONDS:
            self._drop()

    def _check_sending(self) -> None:
        if self._has_headers:
            if self.flow.read_paused or self.cycle.waiting_for_100_continue:
                return
        elif self.cycle and not self.cycle.response_complete:
            return
        if self._has_begun_request():
            self._seconds_left -= _CHECK_SECONDS
            if self._seconds_left < 0:
                self._refuse(
                    TooSlow(
                        f"The request came too slowly. Send its headers within {limits.SENDING_SECONDS} s, "
                        f"and its body at {limits.SLOWEST_BYTES_PER_SECOND // 2**10} KiB a second or more."
                    )
                )
        else:
            self._idle_seconds += _CHECK_SECONDS
            if self._idle_seconds > (
                self.timeout_keep_alive if self.cycle else limits.SENDING_SECONDS
            ):
                self.transport.close()  # an answer could be taken for that of a request on its way

    def _has_begun_request(self) -> bool:
        """Each request gets a new scope at its first byte. Blank lines before it count as framing."""
        is_new = self.cycle is not None and self.scope is not self.cycle.scope
        return is_new or self._has_headers or self._framing_left < limits.HEADER_BYTES

    def _refuse(self, refusal: Refusal) -> None:
        if self._has_headers:
            may_answer = not (self.cycle.response_started or self.pipeline)
        else:
            may_answer = self.cycle is None or self.cycle.response_complete
        if not may_answer or self.transport.is_closing():
            self._drop()
            return
        self._is_refused = True
        if self._has_headers:
            self.cycle.disconnected = True
            self.cycle.message_event.set()
        problem = problem_response(refusal)
        headers = [*problem.raw_headers, (b"connection", b"close")]
        head = STATUS_LINE[refusal.status] + b"".join(b"%b: %b\r\n" % pair for pair in headers)
        self.transport.write(head + b"\r\n" + problem.body)
        # Closing with input unread would reset the connection, and the answer could be lost.
        self.transport.write_eof()
        self.flow.resume_reading()
        self._timer.cancel()
        self._timer = self.loop.call_later(_CHECK_SECONDS, self._check)

    def _drop(self) -> None:
        # uvloop does not abort a transport that is closing, and so waiting for its writes to end.
        with suppress(OSError), self.transport.get_extra_info("socket").dup() as duplicate:
            duplicate.shutdown(socket.SHUT_RDWR)
        self.transport.abort()
