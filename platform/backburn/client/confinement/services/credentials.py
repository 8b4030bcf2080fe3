"""Whose credential a request carries."""

import json
import re
from base64 import b64decode
from collections.abc import Collection
from contextlib import suppress
from urllib.parse import parse_qsl

from backburn.client.confinement.codings import decode
from backburn.client.confinement.messages import Outbound

PLACEHOLDER = "backburn-placeholder"
"""Stands inside for a credential that stays outside."""

_HEADER = re.compile(
    rb"(.*[-_])?(authorization|auth|authentication|api[-_]?key|token|secret|password|jwt)"
    rb"|(.*[-_])?(access|subscription|auth|application|license|secret|master|functions)[-_]?(key|token)"
    rb"|x-jfrog-art-api|x-honeycomb-team"
)
_FIELD = re.compile(
    r"(?i)((api|access|subscription|sentry)([-_]dev)?[-_]?key|client_secret"
    r"|((access|private|auth|api|oauth|job|bearer|personal_access)[-_]?)?token)(\[\w*\])?"
)
# In a body, these more often name something else.
_PARAMETER = re.compile(
    rf"{_FIELD.pattern}|key|auth|jwt|password|sig|signature|x-(amz|goog)-(credential|signature)"
)
_PART = re.compile(
    r"""(?im)^content-disposition: ?form-data; ?name="?([^";\s]++).*+\n(?:.{2,}+\n){0,9}+\r?\n(.*)"""
)
_LARGEST_BODY = 2 * 2**20
# Cloudflare sets these to tell programs from browsers. They name no account.
_ANONYMOUS_COOKIE = re.compile(r"(__cf\w*|_cfuvid|cf_clearance)=.*")


def carried(request: Outbound) -> set[str]:
    """The secrets in a request's headers, cookies and query."""
    found = set()
    for name, value in request.headers:
        text = value.decode("latin-1")
        if name == b"cookie":
            cookies = (cookie.strip() for cookie in text.split(";"))
            found |= {cookie for cookie in cookies if not _ANONYMOUS_COOKIE.fullmatch(cookie)}
        elif is_credential(name):
            found.add(secret_in(text))
    query = request.target.partition("?")[2].replace(";", "&")
    found |= {value for name, value in parse_qsl(query) if _PARAMETER.fullmatch(name)}
    return found - {""}


def in_body(request: Outbound) -> set[str]:
    """The secrets among a form's fields or a JSON object's, where many APIs take them too."""
    body = decode(request.headers, request.body, _LARGEST_BODY) or request.body[:_LARGEST_BODY]
    text = body.decode(errors="replace")
    fields: list[tuple[str, object]] = []
    if request.media_type.startswith(b"multipart/"):
        fields += _PART.findall(text)
    elif text.lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):
            fields += json.loads(text, object_pairs_hook=list)
    if request.media_type in (b"application/x-www-form-urlencoded", b""):
        fields += parse_qsl(text)
    named = (value for name, value in fields if _FIELD.fullmatch(name))
    return {value.strip() for value in named if isinstance(value, str)} - {""}


def is_credential(header: bytes) -> bool:
    return bool(_HEADER.fullmatch(header))


def secret_in(header: str) -> str:
    """A header's value without its scheme. Of a user and a password, the password."""
    scheme, _, secret = header.strip().partition(" ")
    if scheme.lower() in ("bearer", "token"):
        return secret.strip()
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, password = b64decode(secret, validate=True).decode().partition(":")
            # The user may be a stranger's token, which some servers take whatever the password.
            return password if password and len(user) < 20 else f"{user}:{password}".rstrip(":")
    return header.strip()


def owner(secrets: set[str], engineers: Collection[str]) -> dict[str, str]:
    """The `credential` argument of a request that carries these secrets."""
    if not secrets:
        return {}
    return {"credential": "engineer" if all(each in engineers for each in secrets) else "other"}
