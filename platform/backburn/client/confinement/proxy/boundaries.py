"""Giving a multipart body a fixed boundary.

A program picks a new one for each upload, so no later try would be the request that was approved.
The boundary is replaced in what is sent too, or it could carry data that nobody had seen.
"""

import re

from backburn.client.confinement.messages import Outbound

_FIXED = b"BackburnBoundary"
_BOUNDARY = re.compile(rb"""(?i); ?boundary="?([\w'()+,./:=?-]{16,70})"?(?:;|$)""")
# With these, the receiver would notice or could not undo a change to the bytes.
_FIXING_THE_BODY = re.compile(rb"content-encoding|.*(digest|md5|sha\d*|signature|checksum).*")


class BoundaryReplacer:
    """The new boundary is as long as the old, so `Content-Length` stays true."""

    def __init__(self, old: bytes, new: bytes) -> None:
        self._old, self._new, self._held = b"--" + old, b"--" + new, b""

    def feed(self, data: bytes) -> bytes:
        """What can be passed on so far. Empty `data` marks the end."""
        *parts, last = (self._held + data).split(self._old)
        cut = max(len(last) - len(self._old) + 1, 0) if data else len(last)
        self._held = last[cut:]  # it may be the start of a boundary
        return self._new.join([*parts, last[:cut]])


def fix_boundary(request: Outbound) -> BoundaryReplacer | None:
    """Change the header, and return what changes the body to match."""
    if request.media_type != b"multipart/form-data":
        return None
    if any(_FIXING_THE_BODY.fullmatch(name) for name, _ in request.headers):
        return None
    for index, (name, value) in enumerate(request.headers):
        if name == b"content-type" and (found := _BOUNDARY.search(value)):
            new = _FIXED.ljust(len(found[1]), b"x")
            request.headers[index] = name, value[: found.start(1)] + new + value[found.end(1) :]
            return BoundaryReplacer(found[1], new)
    return None
