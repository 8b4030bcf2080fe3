"""Recognising a client's ordinary use of its model's API, under the engineer's own account."""

import re
from contextlib import suppress
from urllib.parse import parse_qsl

from backburn.client.confinement.codings import decode
from backburn.client.confinement.messages import Headers, Origin, Outbound, Recognition
from backburn.client.confinement.services.credentials import (
    carried,
    is_credential,
    owner,
    secret_in,
)
from backburn.client.confinement.services.model_requests import parse_strictly, reaches_elsewhere
from backburn.client.confinement.services.providers import Provider, providers
from backburn.client.confinement.services.settings import Settings

# Another parameter could name an account, in a way that is not known to be a credential.
_USUAL_QUERY = re.compile(r"[^?]*(\?(beta=true|alt=sse|api-version=[\w-]+))?")
_LARGEST_REQUEST = 64 * 2**20
_UPGRADE_REQUIRED = 426


class Models:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._providers = settings, list(providers(settings))
        for provider in self._providers:
            self._add_tokens(provider, provider.tokens)

    @property
    def origins(self) -> set[Origin]:
        places = (each.addresses + each.token_endpoints for each in self._providers)
        return {place.origin for group in places for place in group}

    async def recognise(self, request: Outbound) -> Recognition | None:
        if self._refreshed(request):
            arguments = {"service": "model", "credential": "engineer"}
            return Recognition(arguments, is_body_judged=False, wants_body=True)
        unusual = None
        for provider in self._providers:
            rests = [
                rest for each in provider.addresses if (rest := each.rest(request)) is not None
            ]
            if not rests:
                continue
            if not self._knows(provider, carried(request)):
                continue
            known = _signed(provider, request)
            if rests[0] == "/responses" and request.is_upgrade:
                # A WebSocket's frames are not read. On this status Codex uses plain requests.
                return Recognition(answer=_UPGRADE_REQUIRED)
            is_usual = any(re.fullmatch(provider.ordinary, f"{request.method} {r}") for r in rests)
            if request.method == "POST" and not _USUAL_QUERY.fullmatch(request.target):
                is_usual = False
            if is_usual and not request.is_upgrade and await _stays_with_provider(request):
                known.arguments["service"] = "model"
                known.is_body_judged = False
                return known
            if known.arguments:
                unusual = known
        return unusual

    def note_response(self, request: Outbound, status: int, headers: Headers, body: bytes) -> None:
        """Take the tokens that a refresh of the engineer's sign-in gives to be theirs too."""
        if status == 200 and body and (provider := self._refreshed(request)):
            with suppress(ValueError, AttributeError):
                granted = parse_strictly(decode(headers, body, _LARGEST_REQUEST) or b"")
                values = (granted.get(f"{kind}_token") for kind in ("access", "refresh", "id"))
                tokens = {value for value in values if isinstance(value, str) and value}
                self._add_tokens(provider, tokens)
                self._settings.plan.issued |= tokens

    def _add_tokens(self, provider: Provider, tokens: set[str]) -> None:
        provider.tokens |= tokens
        for token in tokens:
            self._settings.withheld.add("the client's sign-in", token)

    def _knows(self, provider: Provider, secrets: set[str]) -> bool:
        """Whether these are all the engineer's. A client outside may have refreshed the sign-in."""
        secrets = secrets - provider.keys.keys()
        if not secrets <= provider.tokens:
            for fresh in providers(self._settings):
                if fresh.addresses == provider.addresses:
                    self._add_tokens(provider, fresh.tokens)
        return secrets <= provider.tokens

    def _refreshed(self, request: Outbound) -> Provider | None:
        """The provider whose sign-in this request refreshes, if that is the engineer's."""
        if request.method != "POST" or request.has_more or "?" in request.target:
            return None
        for provider in self._providers:
            if any(endpoint.rest(request) == "" for endpoint in provider.token_endpoints):
                fields = _fields(request)
                secrets = carried(request) | {str(fields.get("refresh_token"))}
                if fields.get("grant_type") == "refresh_token" and self._knows(provider, secrets):
                    return provider
        return None


def _signed(provider: Provider, request: Outbound) -> Recognition:
    known = Recognition(owner(carried(request), provider.tokens | provider.keys.keys()))
    for name, value in request.headers:
        secret = secret_in(value.decode("latin-1"))
        if secret in provider.keys and is_credential(name):
            key = provider.keys[secret]
            known.credentials.append((name, value.replace(secret.encode(), key.encode())))
        elif secret in provider.tokens:
            known.credentials.append((name, value))  # as it is, but kept out of the record
    return known


async def _stays_with_provider(request: Outbound) -> bool:
    if request.has_more and request.read_rest:
        await request.read_rest()
    if request.has_more:
        return False
    if not request.body:
        return True
    try:
        body = parse_strictly(decode(request.headers, request.body, _LARGEST_REQUEST) or b"")
    except ValueError:
        return False
    return not reaches_elsewhere(body)


def _fields(request: Outbound) -> dict[str, object]:
    """Those of a form or a JSON object. There are none if a server could read other ones in it."""
    try:
        if request.media_type == b"application/json":
            found = parse_strictly(request.body)
        elif request.media_type == b"application/x-www-form-urlencoded":
            pairs = parse_qsl(request.body.decode().replace(";", "&"), strict_parsing=True)
            found = dict(pairs) if len(dict(pairs)) == len(pairs) else None
        else:
            return {}
    except ValueError:
        return {}
    is_plain = isinstance(found, dict) and all(re.fullmatch("[a-z_]+", name) for name in found)
    return found if is_plain else {}
