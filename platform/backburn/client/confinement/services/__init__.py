"""The services that the engineer's own settings name: registries, model APIs and git remotes.

The settings are read once, at launch. Inside, the tools get them with placeholders for credentials,
and the real ones are added to a request only after it is allowed.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from backburn.client.confinement.gate import Gate
from backburn.client.confinement.ip_addresses import is_loopback
from backburn.client.confinement.messages import Headers, Outbound, Recognition
from backburn.client.confinement.plan import Plan
from backburn.client.confinement.sandbox import Sandbox
from backburn.client.confinement.services.cargo_registries import cargo_registries
from backburn.client.confinement.services.credentials import carried, in_body, owner
from backburn.client.confinement.services.defaults import Default
from backburn.client.confinement.services.go_registries import go_registries
from backburn.client.confinement.services.incidental import SWITCHES, is_incidental
from backburn.client.confinement.services.models import Models
from backburn.client.confinement.services.node_registries import node_registries
from backburn.client.confinement.services.python_registries import python_registries
from backburn.client.confinement.services.registries import Registries, Registry
from backburn.client.confinement.services.remotes import Remotes
from backburn.client.confinement.services.settings import Settings
from backburn.client.confinement.services.ssh import SSH_PORT, SshRelay


class Services:
    def __init__(self, plan: Plan, gate: Gate) -> None:
        settings = Settings(plan)
        finders = (python_registries, node_registries, cargo_registries, go_registries)
        found = [each for find in finders for each in find(settings)]
        registries = [each for each in found if isinstance(each, Registry)]
        self._defaults = [each for each in found if not isinstance(each, Registry)]
        self._asking: asyncio.Task[None] | None = None
        self._registries, self.withheld = Registries(registries), settings.withheld
        for each in registries:
            authorization = (each.authorization or b"").decode(errors="replace")
            self.withheld.add(f"the credential for {each.address.origin.host}", authorization)
            self.withheld.exempt(each.address.path)
        self._models = Models(settings)
        self._remotes = Remotes(settings, gate)
        self._ssh = SshRelay(plan, gate, self._remotes)
        plan.variables |= SWITCHES
        origins = self._registries.origins | self._models.origins | self._remotes.origins
        self._named = {(origin.host, origin.port) for origin in origins}
        self.loopback_ports = {port for host, port in self._named if is_loopback(host)}
        self.authorities = settings.authorities

    def names(self, host: str, port: int) -> bool:
        """Whether the engineer's settings name this server."""
        return (host, port) in self._named

    async def recognise(self, request: Outbound) -> Recognition:
        """Raises `Blocked` for a push that cannot be read, or a repository that may not be."""
        known = (
            await self._remotes.recognise(request)
            or await self._models.recognise(request)
            or await self._as_registry(request)
            or Recognition({"credential": "other"})
        )
        if "service" not in known.arguments and is_incidental(request):
            return Recognition(answer=403)
        if known.arguments.get("credential") == "other":
            del known.arguments["credential"]
            known.arguments |= owner(carried(request), self.withheld.lent)
        if request.body and "service" not in known.arguments and known.is_body_judged:
            secrets = in_body(request)
            if not secrets <= self.withheld.lent:
                known.arguments["credential"] = "other"
        return known

    async def _as_registry(self, request: Outbound) -> Recognition | None:
        known = self._registries.recognise(request)
        is_usual = (request.origin.scheme, request.origin.port) == ("https", 443)
        if (known and "service" in known.arguments) or not is_usual or is_incidental(request):
            return known
        self._asking = self._asking or asyncio.create_task(self._add_defaults())
        await asyncio.shield(self._asking)
        return self._registries.recognise(request)

    async def _add_defaults(self) -> None:
        asking = (asyncio.to_thread(_listed, default) for default in self._defaults)
        for registries in await asyncio.gather(*asking):
            self._registries.add(registries)
        self._named |= {(origin.host, origin.port) for origin in self._registries.origins}

    def note_response(
        self, request: Outbound, status: int, headers: Headers, body_start: bytes
    ) -> None:
        self._remotes.note_response(request, status)
        self._models.note_response(request, status, headers, body_start)
        self._registries.note_response(request, status, headers, body_start)

    @asynccontextmanager
    async def serving(self, sandbox: Sandbox) -> AsyncIterator[None]:
        async with self._ssh.serving(await sandbox.listen(SSH_PORT)):
            yield


def _listed(default: Default) -> list[Registry]:
    return list(default())
