"""What a program is told when its request does not go ahead."""

import re
from http import HTTPStatus

import h11

from backburn.client.confinement.messages import Outbound
from backburn.client.errors import Blocked, Undecided


class Refusal(Blocked):
    """The proxy's own, with the status to answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def malformed(why: str) -> Refusal:
    return Refusal(400, f"Backburn did not send this request, because {why}.")


def unreachable(place: object, error: Exception) -> Refusal:
    status = 504 if isinstance(error, TimeoutError) else 502
    why = str(error) or "it timed out"
    return Refusal(status, f"Backburn allowed this, but got no answer from {place}: {why}.")


def text_of(refusal: Blocked) -> bytes:
    """One line. It may quote the agent or a server, so it has no control characters."""
    printable = "".join(each if each.isprintable() else " " for each in str(refusal))
    return printable.strip().encode() + b"\n"


def head_of(refusal: Blocked, *, is_last: bool) -> h11.Response:
    """git and curl show the body. Python shows only the reason phrase, and npm its own header."""
    if isinstance(refusal, Refusal):
        status = refusal.status
    else:
        status = 503 if isinstance(refusal, Undecided) else 403
    text = text_of(refusal)
    line = _for_header(text)
    headers = [
        (b"Content-Type", b"text/plain; charset=utf-8"),
        (b"Content-Length", b"%d" % len(text)),
        (b"Cache-Control", b"no-store"),
        (b"X-Content-Type-Options", b"nosniff"),
        (b"npm-notice", line),
    ]
    if is_last:
        headers.append((b"Connection", b"close"))
    reason = b"%b: %b" % (HTTPStatus(status).phrase.encode(), line)
    return h11.Response(status_code=status, headers=headers, reason=reason)


def is_pip_reading_an_index(request: Outbound) -> bool:
    headers = dict(request.headers)
    is_pip = headers.get(b"user-agent", b"").startswith(b"pip/")
    return is_pip and request.method == "GET" and b"pypi.simple" in headers.get(b"accept", b"")


def for_pip(text: str) -> tuple[bytes, bytes]:
    """The content type and body of a 200 that refuses.

    pip skips an index that answers with an error, and says only that the package does not exist.
    It also skips one of an unknown type, but then it prints the type.
    """
    return b"text/plain; " + _for_header(text.encode()), text.encode()


def _for_header(text: bytes) -> bytes:
    return re.sub(rb"[^ -~]+", b"?", text.strip())[:1000].strip()
