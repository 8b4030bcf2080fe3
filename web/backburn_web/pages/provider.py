"""Signing in through OpenID Connect."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import structlog
from fastapi import Request, Response
from itsdangerous import BadData, URLSafeTimedSerializer

from backburn.core.control import Person
from backburn.core.errors import Forbidden, Unauthenticated
from backburn.deploy.server_settings import Oidc
from backburn.engine.accounts.people import admit_from_provider
from backburn.engine.engine import Engine
from backburn_web.pages.viewer import cookie, set_cookie, site_of

CALLBACK = "/login/oidc/callback"
_FLOW_SECONDS = 600
_ANSWER_SECONDS = 10


class Provider:
    def __init__(self, settings: Oidc) -> None:
        from authlib.integrations.starlette_client import OAuth  # slow to import, and optional

        self._settings = settings
        self._client: Any = OAuth().register(
            "oidc",
            client_id=settings.client_id,
            client_secret=settings.client_secret,
            server_metadata_url=settings.issuer.rstrip("/") + "/.well-known/openid-configuration",
            client_kwargs={
                "scope": " ".join(settings.scopes),
                "code_challenge_method": "S256",
                "timeout": _ANSWER_SECONDS,
            },
        )

    async def begin(self, request: Request, engine: Engine, then: str) -> Response:
        # Authlib keeps the state, the nonce and the verifier here; they travel in a signed cookie.
        request.scope["session"] = {"next": then}
        async with _as_failed_sign_in():
            response: Response = await self._client.authorize_redirect(
                request, site_of(request) + CALLBACK
            )
        set_cookie(request, response, _signer(engine).dumps(request.scope["session"]), "oidc")
        return response

    async def finish(self, request: Request, engine: Engine) -> tuple[Person, str]:
        try:
            flow = _signer(engine).loads(cookie(request, "oidc"), _FLOW_SECONDS)
        except BadData:
            raise Unauthenticated(
                "That sign-in took too long or began in another browser. Try again."
            ) from None
        request.scope["session"] = flow
        async with _as_failed_sign_in():
            claims = (await self._client.authorize_access_token(request))["userinfo"]
        name_claim = self._settings.name_claim
        if not isinstance(name := claims.get(name_claim), str):
            raise Forbidden(f"The provider sent no {name_claim!r} claim to name you by.")
        if name_claim == "email" and claims.get("email_verified") in (False, "false"):
            raise Forbidden("The provider has not verified your mail address.")
        groups = claims.get(self._settings.groups_claim) or []
        groups = [groups] if isinstance(groups, str) else groups
        roles = [role for group in groups for role in self._settings.roles.get(str(group), [])]
        person = await admit_from_provider(engine, name, f"{claims['iss']} {claims['sub']}", roles)
        return person, flow["next"]


def _signer(engine: Engine) -> URLSafeTimedSerializer:
    return URLSafeTimedSerializer(engine.keys.digest(b"oidc flow"))


@asynccontextmanager
async def _as_failed_sign_in() -> AsyncIterator[None]:
    try:
        # The client's own timeout starts again with every byte.
        async with asyncio.timeout(_ANSWER_SECONDS):
            yield
    except Exception as error:
        cause = str(getattr(error, "error", "") or type(error).__name__)[:80]
        structlog.get_logger().warning("sign-in through the provider failed", cause=cause)
        raise Unauthenticated(
            "The provider did not sign you in. Try again, or ask an admin to check the log."
        ) from None
