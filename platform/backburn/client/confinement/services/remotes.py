"""Describing a fetch or a push, and recognising one over HTTP."""

import asyncio
import re
from typing import Any
from urllib.parse import unquote

from backburn.client.confinement.codings import decode
from backburn.client.confinement.messages import Origin, Outbound, Recognition
from backburn.client.confinement.services.addresses import Address, authorization_in, parse_address
from backburn.client.confinement.services.credentials import PLACEHOLDER, carried, owner
from backburn.client.confinement.services.git_outside import GitOutside
from backburn.client.confinement.services.git_settings import GitSettings, Repository
from backburn.client.confinement.services.netrc_file import netrc_authorization
from backburn.client.confinement.services.pushes import (
    MOST_READ,
    Command,
    Push,
    parse_push,
    read_pack,
    rejection,
)
from backburn.client.confinement.services.settings import Settings
from backburn.client.errors import Blocked

_REQUEST = re.compile(
    r"GET (/[^?]*)/info/refs\?service=git-(upload|receive)-pack|POST (/[^?]*)/git-(upload|receive)-pack"
)
_DESCRIBING_SECONDS = 60
_REPORT = b"application/x-git-receive-pack-result"


class Remotes:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._git = settings, GitSettings(settings)
        self.outside = GitOutside(settings, self._git)
        self._authorizations: dict[str, bytes] = {}
        self._default_branches: dict[Repository, str | None] = {}

    @property
    def origins(self) -> set[Origin]:
        return {each.origin for each in self._git.remotes if each.origin.scheme != "ssh"}

    def is_own(self, repository: Repository, *, is_push: bool) -> bool:
        remote = self._git.remotes.get(repository)
        return remote is not None and (remote.takes_pushes or not is_push)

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
        is_plain = Address(repository.origin, repository.path).rest(request) is not None
        secrets = carried(request)
        known = Recognition(owner(secrets, ()))
        if is_plain and secrets == {PLACEHOLDER} and request.origin in self.origins:
            authorization = await self._authorization(repository)
            known.credentials = [(b"authorization", authorization or b"")]
            known.arguments = {"credential": "engineer"} if authorization else {}
        if re.fullmatch(r"[\w/~.-]{1,200}", repository.path, re.ASCII):  # it goes to a terminal
            known.subject = f"a push to {repository}" if is_push else f"a fetch from {repository}"
        known.arguments["repository"] = str(repository)
        is_strangers = known.arguments.get("credential") == "other"
        if is_plain and not is_strangers and self.is_own(repository, is_push=is_push):
            known.arguments["service"] = "remote"
            known.is_body_judged = False
        if is_push and request.method == "POST":
            push = parse_push(_decoded(request))
            if push.commands:  # git tries its credentials with an empty push before a large one
                known.arguments |= await self.describe(repository, push)
                known.is_body_judged = False
                known.refusal = lambda reason: (_REPORT, rejection(push, reason))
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
        remote = self._git.remotes.get(repository)
        if remote and not self._default_branches.get(repository):
            self._default_branches[repository] = await self.outside.default_branch(remote.url)
        return self._default_branches.get(repository)

    async def _authorization(self, repository: Repository) -> bytes | None:
        # A helper may use the network, so it hears only URLs from the settings, never the agent's.
        neighbours = (v for k, v in self._git.remotes.items() if k.origin == repository.origin)
        url = (self._git.remotes.get(repository) or next(neighbours)).url
        if url not in self._authorizations:
            found = (
                self._extra_header(url)
                or netrc_authorization(self._settings, repository.origin)
                or await self.outside.authorization(url)
                or authorization_in(url)
            )
            if found:
                self._authorizations[url] = found
        return self._authorizations.get(url)

    def _extra_header(self, url: str) -> bytes | None:
        remote = parse_address(url)
        assert remote
        for name, header in reversed(self._git.matching(r"http\.(.*\.)?extraheader")):
            scope = name.removeprefix("http.").removesuffix("extraheader").rstrip(".")
            place = parse_address(scope) if scope else remote
            field, _, value = header.partition(":")
            if not place or place.origin != remote.origin or field.lower() != "authorization":
                continue
            if f"{remote.path}/".startswith(f"{place.path}/"):
                return value.strip().encode()
        return None


def _decoded(request: Outbound) -> bytes:
    """Empty, and so refused, if it cannot be decoded."""
    if not any(name == b"content-encoding" for name, _ in request.headers):
        return request.body
    return decode(request.headers, request.body, MOST_READ) or b""
