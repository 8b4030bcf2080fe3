"""Connection pools whose timeout covers a whole reply. urllib3's starts again with every byte."""

from __future__ import annotations

import http.client
import io
import socket
import time
from typing import Any

import urllib3


def pool_for(url: str, size: int) -> urllib3.HTTPConnectionPool:
    pool = urllib3.connection_from_url(url, maxsize=size)
    pool.ConnectionCls = _HTTPSConnection if pool.scheme == "https" else _HTTPConnection
    return pool


class _Reader(io.RawIOBase):
    """Reads a socket until its present timeout has passed, counted from now."""

    def __init__(self, connection: socket.socket, raw: Any) -> None:
        self._connection, self._raw = connection, raw
        seconds = connection.gettimeout()
        self._deadline = None if seconds is None else time.monotonic() + seconds

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        if self._deadline is not None:
            if (left := self._deadline - time.monotonic()) <= 0:
                raise TimeoutError("timed out")
            self._connection.settimeout(left)
        count: int | None = self._raw.readinto(buffer)
        return count

    def close(self) -> None:
        self._raw.close()
        super().close()


class _Response(http.client.HTTPResponse):
    def __init__(self, connection: socket.socket, *arguments: Any, **options: Any) -> None:
        super().__init__(connection, *arguments, **options)
        # urllib3 has just set the socket's timeout to what is left of the request's.
        self.fp = io.BufferedReader(_Reader(connection, self.fp.detach()))


class _HTTPConnection(urllib3.connection.HTTPConnection):
    response_class = _Response


class _HTTPSConnection(urllib3.connection.HTTPSConnection):
    response_class = _Response
