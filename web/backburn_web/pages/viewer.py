"""Who is looking at a page, and whether a form really came from one."""

import hmac
import secrets
from dataclasses import dataclass, field
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import Depends, Request, Response
from starlette.datastructures import ImmutableMultiDict

from backburn.core.access import Principal
from backburn.core.errors import Forbidden, Invalid
from backburn.engine.accounts import signing_in
from backburn.engine.engine import Engine
from backburn_web.api.dependencies import TheEngine, bearer
from backburn_web.api.wire import read_body

Form = ImmutableMultiDict[str, str]

_FORM_BYTES = 4 * 2**20


def _cookie_name(request: Request, purpose: str) -> str:
    # Cookies are shared between ports, so each deployment names its own.
    prefix = "__Host-" if _is_https(request) else ""
    return f"{prefix}backburn-{purpose}-{request.state.engine.keys.secret_key_id[:6]}"


def _is_https(request: Request) -> bool:
    public_url = request.state.settings.public_url or ""
    return request.url.scheme == "https" or public_url.startswith("https:")


def cookie(request: Request, purpose: str = "session") -> str:
    return request.cookies.get(_cookie_name(request, purpose), "")


def set_cookie(request: Request, response: Response, value: str, purpose: str = "session") -> None:
    """An empty value removes it."""
    lifetime = int(signing_in.LIFETIME["browser"].total_seconds()) if value else 0
    name, is_https = _cookie_name(request, purpose), _is_https(request)
    response.set_cookie(name, value, lifetime, secure=is_https, httponly=True, samesite="lax")


def csrf_token(engine: Engine, secret: str) -> str:
    return engine.keys.digest(f"csrf\0{secret}".encode("utf-8", "surrogatepass"))


def visitor_secret(request: Request) -> str:
    """What ties the sign-in form to a browser that has no session yet."""
    return cookie(request, "visitor") or secrets.token_urlsafe(16)


async def checked_form(request: Request, expected: str | None) -> Form:
    body = await read_body(request.scope, request.receive, _FORM_BYTES)
    try:
        form = Form(parse_qsl(body.decode(), keep_blank_values=True, max_num_fields=1000))
    except ValueError:
        raise Invalid("The form could not be read.") from None
    is_ours = request.headers.get("sec-fetch-site", "none") in ("same-origin", "none")
    if expected and not (
        is_ours and hmac.compare_digest(form.get("csrf", "").encode(), expected.encode())
    ):
        raise Forbidden(
            "This form is out of date or came from another site. Reload the page and try again."
        )
    return form


@dataclass
class Viewer:
    request: Request
    engine: Engine
    person: Principal
    csrf: str | None
    """None for a bearer token, which no other site can make a browser send."""
    needs_password: bool = False
    form: Form = field(default_factory=Form)
    """What was posted. It is checked before any route runs, so that none can forget to."""

    def posted(self, name: str) -> str:
        return self.form.get(name, "")


async def _viewer(request: Request, engine: TheEngine) -> Viewer:
    if request.headers.get("authorization", "").lower().startswith("bearer"):
        viewer = Viewer(request, engine, await bearer(request, engine), None)
    else:
        person = await signing_in.signed_in(engine, cookie(request))
        needs_password = not (person.password_hash or person.subject)
        csrf = csrf_token(engine, cookie(request))
        viewer = Viewer(request, engine, person.principal, csrf, needs_password)
    viewer.person.require("list_approvals")  # every person's role has this, and no agent's
    request.state.viewer = viewer
    if request.method == "POST":
        viewer.form = await checked_form(request, viewer.csrf)
    return viewer


Viewing = Annotated[Viewer, Depends(_viewer)]


def site_of(request: Request) -> str:
    """The address that people reach this server at, for links."""
    return request.state.settings.public_url or str(request.base_url).rstrip("/")
