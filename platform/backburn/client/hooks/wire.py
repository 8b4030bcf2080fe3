"""One HTTP request on a bare socket. Importing `http.client` would take longer than the decision."""

from __future__ import annotations

import _socket

from backburn.client.protocol import Send

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def send(url: str, token: str, request: Send) -> tuple[int, bytes]:
    scheme, _, rest = url.partition("://")
    authority, slash, prefix = rest.partition("/")
    host, _, port = authority.rpartition(":")
    if not port.isdigit():
        host, port = authority, "443" if scheme == "https" else "80"
    connection = _connect(host.strip("[]"), int(port), request.timeout, scheme == "https")
    body = request.body or b""
    # HTTP/1.0, so that the reply is never chunked and ends when the connection does.
    head = (
        f"POST {slash}{prefix}{request.path} HTTP/1.0\r\nHost: {authority}\r\n"
        f"Authorization: Bearer {token}\r\nContent-Type: application/json\r\n"
        f"Content-Length: {len(body)}\r\n\r\n"
    )
    try:
        connection.sendall(head.encode() + body)
        reply = b"".join(iter(lambda: connection.recv(1 << 16), b""))
    finally:
        connection.close()
    if not (reply.startswith(b"HTTP/1.") and reply[9:12].isdigit()):
        raise OSError("it hung up")
    return int(reply[9:12]), reply.partition(b"\r\n\r\n")[2]


def _connect(host: str, port: int, timeout: float, is_tls: bool) -> Any:
    if is_tls or not host.replace(".", "").isdigit():
        import socket

        connection = socket.create_connection((host, port), timeout)
        if not is_tls:
            return connection
        import ssl

        return ssl.create_default_context().wrap_socket(connection, server_hostname=host)
    bare = _socket.socket()
    bare.settimeout(timeout)
    bare.connect((host, port))
    return bare
