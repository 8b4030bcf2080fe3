"""A request as the arguments of a `network.request` call."""

import re
from typing import Any

from backburn.client.confinement.codings import decode
from backburn.client.confinement.messages import Outbound, Recognition

MOST_JUDGED = 1024 * 1024
"""How much of a body is shown to the policies."""

_CODING = rb"(?:gzip|deflate|br|zstd|identity|compress|\*)"
_TYPE = rb"(?:\*/\*|application/(?:json|octet-stream|x-www-form-urlencoded)|text/(?:plain|html))"
# Any header can carry a secret, so one is routine only with a value that has no room for it.
_ROUTINE = {
    b"host": rb".*",  # the proxy writes these three
    b"connection": rb".*",
    b"upgrade": rb".*",
    b"accept": _TYPE,
    b"accept-encoding": rb"%b(?:, ?%b){0,5}" % (_CODING, _CODING),
    b"accept-language": rb"\*|en(?:-us)?",
    b"cache-control": rb"no-cache|no-store|max-age=0",
    b"content-encoding": _CODING,
    b"content-type": _TYPE + rb"(?:; ?charset=utf-8)?",
    b"pragma": rb"no-cache",
    b"sec-fetch-mode": rb"cors|navigate",
    b"sec-websocket-version": rb"13",
    b"user-agent": rb"node|undici|(?:curl|git|wget|python-[a-z]{5,8})/[0-9.]{1,10}",
}
_PRINTABLE_RUN = re.compile(rb"[\t\n\r -~]{10,}")


def describe(request: Outbound, known: Recognition, body_digest: str | None) -> dict[str, Any]:
    """`body_digest` is of the whole body, and is given only if there is one to judge."""
    arguments: dict[str, Any] = {"method": request.method, "url": request.url}
    if headers := _notable_headers(request, known):
        arguments["headers"] = headers
    if body_digest:
        text, is_whole = _body_text(request)
        arguments |= {"body": text, "body_digest": body_digest}
        if not is_whole:
            arguments["body_unread"] = True
    if request.is_upgrade:
        arguments["upgrade"] = True
    return arguments | known.arguments


def _notable_headers(request: Outbound, known: Recognition) -> dict[str, str]:
    left_out = {name for name, _ in known.credentials}
    if request.is_upgrade:
        # It is new each time, so no approval could be collected. The frames are not read either.
        left_out.add(b"sec-websocket-key")
    values: dict[bytes, list[bytes]] = {}
    for name, value in request.headers:
        if name not in left_out:
            values.setdefault(name, []).append(value)
    joined = {name: b", ".join(each) for name, each in values.items()}
    return {
        name.decode(): value.decode(errors="backslashreplace")
        for name, value in joined.items()
        if not (name in _ROUTINE and re.fullmatch(_ROUTINE[name], value, re.IGNORECASE))
    }


def _body_text(request: Outbound) -> tuple[str, bool]:
    """What can be read of the body, and whether that is all of it."""
    decoded = None if request.has_more else decode(request.headers, request.body, MOST_JUDGED)
    data = request.body[:MOST_JUDGED] if decoded is None else decoded
    try:
        text, is_whole = data.decode(), decoded is not None
    except UnicodeDecodeError:
        text, is_whole = b"\n".join(_PRINTABLE_RUN.findall(data)).decode(), False
    if decoded is not None and decoded != request.body:
        # gzip and zstd have fields that hold any text and are no part of what they decode to.
        beside = _PRINTABLE_RUN.findall(request.body[:MOST_JUDGED])
        text = "\n".join([text, *map(bytes.decode, beside)])
    return text, is_whole
