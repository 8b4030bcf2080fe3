"""Git over SSH. The real `ssh` runs outside, with the engineer's keys, and only for git's commands.

A remote that is a folder on this machine is served in the same way, by git itself.
"""

import asyncio
import json
import re
import shlex
import socket
import sys
from asyncio import StreamReader, StreamWriter
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from backburn.client.confinement.gate import Gate
from backburn.client.confinement.messages import Origin
from backburn.client.confinement.plan import Plan
from backburn.client.confinement.services import ssh_inside
from backburn.client.confinement.services.pushes import (
    FLUSH,
    MOST_READ,
    Incomplete,
    Push,
    parse_push,
    rejection,
)
from backburn.client.confinement.services.remotes import Remotes
from backburn.client.confinement.services.repositories import Repository
from backburn.client.confinement.services.ssh_inside import ERRORS, FAILED, FRAME, OUTPUT, STATUS
from backburn.client.confinement.stops import closing_when_stopped
from backburn.client.confinement.stream_server import serve_streams
from backburn.client.errors import Blocked, Pending

SSH_PORT = 18472
_MOST_AT_ONCE, _MOST_WAITING = 16, 256
_OPENING_SECONDS = 10
_PUSH_SECONDS = 600  # git runs its pre-push hook between reading the refs and sending the push
_ARGUMENTS = re.compile(
    r"(?:-o\0SendEnv=GIT_PROTOCOL\0)?(?:-[46]\0)?(?:-p\0(?P<port>\d{1,5})\0)?"
    r"(?:(?P<user>\w[\w.+-]*)@)?(?P<host>[\w:][\w.:-]*)\0"
    r"git-(?P<program>upload|receive)-pack '(?P<path>[\w/~.][\w/~.@+=, -]{0,1000})'",
    re.ASCII,
)
# Nothing but the conversation may cross, whatever the engineer's settings lend to a login.
_OPTIONS = (
    "-T -a -x -oClearAllForwardings=yes -oPermitLocalCommand=no -oBatchMode=yes -oConnectTimeout=30"
    " -oServerAliveInterval=30 -oSendEnv=GIT_PROTOCOL"
).split()


class Opening(NamedTuple):
    repository: Repository
    is_push: bool
    arguments: list[str]
    """For the real `ssh`."""
    variables: dict[str, str]


def parse_opening(line: bytes) -> Opening:
    try:
        sent = json.loads(line)
        found = _ARGUMENTS.fullmatch("\0".join(sent["arguments"]))
        variables = {"GIT_PROTOCOL": "version=2"} if sent["protocol"] == "version=2" else {}
    except (ValueError, KeyError, TypeError, RecursionError):
        found = None
    if not found or not 0 < int(found["port"] or 22) < 2**16:
        raise Blocked("Backburn lends SSH only to git's fetches and pushes, with no other options.")
    origin = Origin("ssh", found["host"].lower(), int(found["port"] or 22))
    arguments = [*_OPTIONS]
    for option, name in (("-p", "port"), ("-l", "user")):
        if found[name]:
            arguments += [option, found[name]]
    arguments += [found["host"], f"git-{found['program']}-pack '{found['path']}'"]
    repository = Repository(origin, found["path"], found["user"] or "")
    return Opening(repository, found["program"] == "receive", arguments, variables)


class SshRelay:
    def __init__(self, plan: Plan, gate: Gate, remotes: Remotes) -> None:
        self._gate, self._remotes = gate, remotes
        self._slots = asyncio.Semaphore(_MOST_AT_ONCE)
        self._retries: set[Repository] = set()
        """Where a held push may connect once more, since it used up the connection's approval."""
        inside = [sys.executable, "-I", "-S", ssh_inside.__file__, str(SSH_PORT)]
        plan.variables |= {"GIT_SSH_COMMAND": shlex.join(inside), "GIT_SSH_VARIANT": "ssh"}

    @asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[None]:
        async with (
            serve_streams(listener, self._attend, _MOST_WAITING) as tasks,
            closing_when_stopped(self._gate, lambda: [task.cancel for task in tasks]),
        ):
            yield

    async def _attend(self, reader: StreamReader, writer: StreamWriter) -> None:
        try:
            try:
                line = await asyncio.wait_for(reader.readline(), _OPENING_SECONDS)
                status = await self._relay(parse_opening(line), reader, writer)
            except Blocked as refusal:
                await _send(writer, ERRORS, f"{refusal}\n".encode())
                status = FAILED
            await _send(writer, STATUS, b"%d" % status)
            # To close with input unread would reset the connection, and lose the last frames.
            await asyncio.wait_for(_discard(reader), _OPENING_SECONDS)
        except (OSError, ValueError):
            pass  # it left, stalled, or sent a line with no end

    async def _relay(self, opening: Opening, reader: StreamReader, writer: StreamWriter) -> int:
        repository, outside = opening.repository, self._remotes.outside
        call = self._remotes.connection_to(repository, is_push=opening.is_push)
        if opening.is_push and repository in self._retries:
            self._retries.remove(repository)
        else:
            await self._gate.call("network.connect", call, f"a connection to {repository} over SSH")
        command = ["/bin/sh", "-c", f'{outside.ssh_command} "$@"', "ssh", *opening.arguments]
        if folder := self._remotes.folder_of(repository):
            command = ["git", "receive-pack" if opening.is_push else "upload-pack", folder]
        async with (
            self._slots,
            outside.running(*command, variables=opening.variables, errors=PIPE) as ssh,
        ):
            assert ssh.stdout and ssh.stderr
            sending = asyncio.create_task(self._send_input(opening, call, reader, ssh))
            try:
                await asyncio.gather(
                    _copy(ssh.stdout, writer, OUTPUT), _copy(ssh.stderr, writer, ERRORS)
                )
                status = await ssh.wait()
            finally:
                sending.cancel()
                (report,) = await asyncio.gather(sending, return_exceptions=True)
        if isinstance(report, Blocked):
            raise report
        if isinstance(report, bytes):
            await _send(writer, OUTPUT, report)
        return status if status >= 0 else FAILED

    async def _send_input(
        self, opening: Opening, call: dict[str, Any], reader: StreamReader, ssh: Process
    ) -> bytes | None:
        """Pass git's side on. If it is a push that is refused, return the report for git instead."""
        assert ssh.stdin
        try:
            if opening.is_push:
                start, push = await asyncio.wait_for(_read_push(reader), _PUSH_SECONDS)
                if push.commands:
                    described = await self._remotes.describe(opening.repository, push)
                    subject = f"a push to {opening.repository}"
                    try:
                        await self._gate.call("network.connect", call | described, subject)
                    except Blocked as refusal:
                        if isinstance(refusal, Pending):
                            self._retries.add(opening.repository)
                        if push.pack:  # git reads no report until it has sent it all
                            await asyncio.wait_for(_discard(reader), _PUSH_SECONDS)
                        # The server then ends as if there were nothing to push.
                        ssh.stdin.write(FLUSH)
                        return rejection(push, str(refusal))
                ssh.stdin.write(start)
                if not push.pack:
                    return None
            while data := await reader.read(65536):
                ssh.stdin.write(data)
                await ssh.stdin.drain()
            return None
        finally:
            ssh.stdin.close()


async def _read_push(reader: StreamReader) -> tuple[bytes, Push]:
    """Read the commands, and the start of the pack if one is due. Git ends its input after a pack."""
    start = b""
    while True:
        data = await reader.read(MOST_READ - len(start))
        start += data
        is_last = not data or len(start) >= MOST_READ
        try:
            push = parse_push(start)
        except Incomplete:
            if is_last:
                raise
        else:
            if is_last or all(command.deletes for command in push.commands):
                return start, push


async def _copy(source: StreamReader, writer: StreamWriter, channel: int) -> None:
    while data := await source.read(65536):
        await _send(writer, channel, data)


async def _send(writer: StreamWriter, channel: int, data: bytes) -> None:
    writer.write(FRAME.pack(channel, len(data)) + data)
    await writer.drain()


async def _discard(reader: StreamReader) -> None:
    while await reader.read(65536):
        pass
