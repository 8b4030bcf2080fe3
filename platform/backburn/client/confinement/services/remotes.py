"""Describing a fetch or a push, and recognising one over HTTP."""

import asyncio
import re
from typing import Any
from urllib.parse import unquote

from backburn.client.confinement.codings import decode
from backburn.client.confinement.gate import Gate
from backburn.client.confinement.messages import Headers, Origin, Outbound, Recognition
from backburn.client.confinement.services.addresses import Address, authorization_in, parse_address
from backburn.client.confinement.services.credentials import PLACEHOLDER, carried, owner
from backburn.client.confinement.services.git_outside import GitOutside
from backburn.client.confinement.services.git_settings import GitSettings
from backburn.client.confinement.services.netrc_file import netrc_authorization
from backburn.client.confinement.services.pushes import (
    FLUSH,
    MOST_READ,
    Command,
    Push,
    parse_push,
    read_pack,
    rejection,
)
from backburn.client.confinement.services.repositories import Repository
from backburn.client.confinement.services.settings import Settings
from backburn.client.errors import Blocked

_REQUEST = re.compile(
    r"GET (/[^?]*)/info/refs\?service=git-(upload|receive)-pack|POST (/[^?]*)/git-(upload|receive)-pack"
)
_EXTRA_HEADER = r"http\.(.*\.)?extraheader"
_DESCRIBING_SECONDS = 60
_REPORT = b"application/x-git-receive-pack-result"


class Remotes:
    def __init__(self, settings: Settings, gate: Gate) -> None:
        self._settings, self._gate, self._git = settings, gate, GitSettings(settings)
        self.outside = GitOutside(settings, self._git)
        self._authorizations: dict[str, bytes] = {}
        self._default_branches: dict[Repository, str | None] = {}
        self._readable: set[str] = set()
        """Other repositories on the remotes' hosts, which this run has been allowed to read."""
        for repository, remote in self._git.remotes.items():
            self._withhold(repository.origin, authorization_in(remote.url) or b"")
        for _, header in self._git.matching(_EXTRA_HEADER):
            settings.withheld.add("git's extra header", header.partition(":")[2])

    @property
    def origins(self) -> set[Origin]:
        return {each.origin for each in self._git.remotes if each.origin.scheme != "ssh"}

    def is_own(self, repository: Repository, *, is_push: bool) -> bool:
        remote = self._git.remote_for(repository)
        return remote is not None and (remote.takes_pushes or not is_push)

    def folder_of(self, repository: Repository) -> str | None:
        """Where it is, if it is a remote on this machine."""
        remote = self._git.remote_for(repository)
        return remote.url if remote and remote.url.startswith("/") else None

    def connection_to(self, repository: Repository, *, is_push: bool) -> dict[str, Any]:
        """The arguments of a `network.connect` that reads a repository as the engineer."""
        call: dict[str, Any] = {"host": repository.origin.host, "port": repository.origin.port}
        call |= {"repository": str(repository), "credential": "engineer"}
        return call | ({"service": "remote"} if self.is_own(repository, is_push=is_push) else {})

    async def describe(self, repository: Repository, push: Push) -> dict[str, Any]:
        """The arguments that say what a push would change, and what it carries."""
        contents = read_pack(push)
        refs = []
        try:
            async with asyncio.timeout(_DESCRIBING_SECONDS):
                for command in push.commands:
                    change = await self._change(command, contents.commits)
                    # With the commit named, an approval does not hold for any other.
                    refs.append({"name": command.ref, "change": change, "commit": command.new})
        except TimeoutError:
            raise Blocked("Backburn ran out of time to read this push. Push fewer refs.") from None
        described: dict[str, Any] = {"repository": str(repository), "refs": refs}
        described["default_branch"] = await self._default_branch(repository)
        if push.options:
            described["options"] = push.options
        arguments: dict[str, Any] = {"push": described}
        if contents.text:
            arguments["body"] = contents.text
        if not contents.is_whole:
            arguments["body_unread"] = True
        return arguments

    async def recognise(self, request: Outbound) -> Recognition | None:
        found = _REQUEST.fullmatch(f"{request.method} {request.target}")
        if not found:
            return None
        repository = Repository(request.origin, unquote(found[1] or found[3]))
        is_push = "receive" in (found[2], found[4])
        sends_refs = is_push and request.method == "POST"
        is_plain = Address(repository.origin, repository.path).rest(request) is not None
        secrets = carried(request)
        known = Recognition(owner(secrets, ()) | {"repository": str(repository)})
        if re.fullmatch(r"[\w/~.-]{1,200}", repository.path, re.ASCII):  # it goes to a terminal
            known.subject = f"a push to {repository}" if is_push else f"a fetch from {repository}"
        is_ordinary = is_plain and secrets <= {PLACEHOLDER} and not request.is_upgrade
        if is_ordinary and request.origin in self.origins:
            await self._admit(repository, known.subject)
            known.credentials = await self._credentials(repository, is_asked=bool(secrets))
            known.arguments.pop("credential", None)
            if any(value for _, value in known.credentials):
                known.arguments["credential"] = "engineer"
            known.is_body_judged = not self.is_own(repository, is_push=is_push)
            if not sends_refs or self.is_own(repository, is_push=True):
                known.arguments["service"] = "remote"
        if sends_refs:
            push = parse_push(_decoded(request))
            if push.commands:  # git tries its credentials with an empty push before a large one
                known.arguments |= await self.describe(repository, push)
                known.is_body_judged = False
                known.refusal = lambda reason: (_REPORT, rejection(push, reason))
            elif request.body == FLUSH and str(repository) in self._readable:
                known.arguments["service"] = "remote"
        return known

    def note_response(self, request: Outbound, status: int) -> None:
        if status == 401 and PLACEHOLDER in carried(request):
            self._authorizations.clear()  # a helper's token may have expired

    async def _change(self, command: Command, commits: list[bytes]) -> str:
        """The server refuses a command whose `old` is not the ref's value, so it can be believed."""
        if command.deletes:
            return "delete"
        if command.creates:
            return "create"
        is_forward = await self.outside.descends(command.new, command.old, commits)
        return "update" if is_forward else "force"

    async def _default_branch(self, repository: Repository) -> str | None:
        """Only the engineer's own remotes are asked, since this comes before the verdict."""
        remote = self._git.remote_for(repository)
        if remote and not self._default_branches.get(repository):
            self._default_branches[repository] = await self.outside.default_branch(remote.url)
        return self._default_branches.get(repository)

    async def _admit(self, repository: Repository, subject: str | None) -> None:
        """The engineer's credential opens all that they have on a host, so each repository is judged."""
        if not self.is_own(repository, is_push=False) and str(repository) not in self._readable:
            call = self.connection_to(repository, is_push=False)
            subject = subject or f"a fetch from {repository.origin.authority}"
            await self._gate.call("network.connect", call, subject)
            self._readable.add(str(repository))

    async def _credentials(self, repository: Repository, *, is_asked: bool) -> Headers:
        """As git would send them: extra headers always, and a password once the server has asked."""
        # A helper may use the network, so it hears only URLs from the settings, never the agent's.
        neighbours = (v for k, v in self._git.remotes.items() if k.origin == repository.origin)
        url = (self._git.remote_for(repository) or next(neighbours)).url
        headers = self._extra_headers(url)
        if is_asked and b"authorization" not in headers:
            headers[b"authorization"] = await self._authorization(url, repository.origin) or b""
        return list(headers.items())

    async def _authorization(self, url: str, origin: Origin) -> bytes | None:
        if re.match(r"\w+://[^/:]*:[^/]*@", url):  # it has its own password
            return authorization_in(url)
        if url not in self._authorizations:
            found = (
                netrc_authorization(self._settings, origin)
                or await self.outside.authorization(url)
                or authorization_in(url)
            )
            if found:
                self._authorizations[url] = found
                self._withhold(origin, found)
        return self._authorizations.get(url)

    def _withhold(self, origin: Origin, authorization: bytes) -> None:
        self._settings.withheld.add(f"git's credential for {origin.host}", authorization.decode())

    def _extra_headers(self, url: str) -> dict[bytes, bytes]:
        remote, headers = parse_address(url), dict[bytes, bytes]()
        assert remote
        for name, header in self._git.matching(_EXTRA_HEADER):
            scope = name.removeprefix("http.").removesuffix("extraheader").rstrip(".")
            place = parse_address(scope) if scope else remote
            if not place or place.origin != remote.origin:
                continue
            if not f"{remote.path}/".startswith(f"{place.path}/"):
                continue
            if found := re.fullmatch(r"([\w-]+): *([ -~]*[!-~]) *", header, re.ASCII):
                headers[found[1].lower().encode()] = found[2].encode()
            elif not header:  # an empty one clears the list
                headers.clear()
        return headers


def _decoded(request: Outbound) -> bytes:
    """Empty, and so refused, if it cannot be decoded."""
    if not any(name == b"content-encoding" for name, _ in request.headers):
        return request.body
    return decode(request.headers, request.body, MOST_READ) or b""
