"""Undoing a body's `Content-Encoding`."""

import zlib

from backburn.client.confinement.messages import Headers

_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


def decode(headers: Headers, body: bytes, limit: int) -> bytes | None:
    """The body as its receiver will read it, or None if that is unclear or over `limit` bytes."""
    coding = b",".join(value for name, value in headers if name == b"content-encoding").lower()
    if coding in (b"", b"identity"):
        return body if len(body) <= limit else None
    if coding in (b"gzip", b"x-gzip", b"deflate"):
        return _inflate(body, limit)
    if coding == b"zstd":
        return _unzstd(body, limit)
    return None


def _inflate(body: bytes, limit: int) -> bytes | None:
    stream = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        plain = stream.decompress(body, limit + 1)
    except zlib.error:
        return None
    return plain if stream.eof and not stream.unused_data and len(plain) <= limit else None


def _unzstd(body: bytes, limit: int) -> bytes | None:
    import zstandard  # slow to import, and few programs use it

    try:
        with zstandard.ZstdDecompressor().stream_reader(body, read_across_frames=True) as stream:
            plain = stream.read(limit + 1)
    except zstandard.ZstdError:
        return None
    return plain if len(plain) <= limit else None
