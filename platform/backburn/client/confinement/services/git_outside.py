"""Running git and SSH outside the sandbox, as the engineer.

They never run in the workspace, and take no program, hook or setting from it.
"""

import asyncio
import hashlib
import os
import re
import signal
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cached_property

from backburn.client.confinement.services.addresses import basic
from backburn.client.confinement.services.git_settings import GitSettings
from backburn.client.confinement.services.settings import Settings

_SECONDS = 30
_MOST_COMMITS = 5000
_LARGEST_COMMIT = 2**20
_FOR_REACHING_REMOTES = r"(credential|http|ssh|url|protocol|safe)\..*|core\.sshcommand"


class GitOutside:
    def __init__(self, settings: Settings, git: GitSettings) -> None:
        self._settings, self._git = settings, git

    @asynccontextmanager
    async def running(
        self, *command: str, variables: dict[str, str] | None = None, errors: int = DEVNULL
    ) -> AsyncIterator[Process]:
        process = await asyncio.create_subprocess_exec(
            *command,
            stdin=PIPE,
            stdout=PIPE,
            stderr=errors,
            cwd=self._settings.plan.scratch,
            env=self._environment | (variables or {}),
            start_new_session=True,  # with no terminal, it cannot prompt over the agent's screen
        )
        try:
            yield process
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                # Its pipes close only once they are read to the end.
                with suppress(TimeoutError, RuntimeError):
                    await asyncio.wait_for(process.communicate(), 1)

    @property
    def ssh_command(self) -> str:
        """A line for the shell, as git would choose it."""
        variables = self._environment
        chosen = variables.get("GIT_SSH_COMMAND") or dict(self._entries).get("core.sshcommand")
        return chosen or ('"$GIT_SSH"' if variables.get("GIT_SSH") else "ssh")

    async def authorization(self, url: str) -> bytes | None:
        """What the engineer's credential helper has for a URL."""
        answer = await self._output("credential", "fill", given=f"url={url}\n\n".encode())
        fields = dict(line.partition(b"=")[::2] for line in answer.splitlines())
        if b"password" not in fields:
            return None
        return basic(fields.get(b"username", b""), fields[b"password"])

    async def default_branch(self, url: str) -> str | None:
        """The remote's own word for it. The workspace's `origin/HEAD` is the agent's to write."""
        listing = await self._output("ls-remote", "--symref", "--", url, "HEAD")
        found = re.search(rb"(?m)^ref: refs/heads/(\S+)\tHEAD$", listing)
        return found[1].decode(errors="replace") if found else None

    async def descends(self, new: str, old: str, pushed: list[bytes]) -> bool:
        """Whether `old` is provably an ancestor of `new`, by the pushed commits and the workspace's.

        The agent can forge objects, grafts and replacements, so each commit's id is checked here.
        """
        algorithm = "sha1" if len(new) == 40 else "sha256"
        known = {_commit_id(commit, algorithm): commit for commit in pushed}
        waiting, seen = deque([new]), {new}
        with suppress(OSError, EOFError, ValueError):  # which include a timeout
            async with asyncio.timeout(_SECONDS), self._objects(algorithm) as objects:
                while waiting and old not in seen and len(seen) < _MOST_COMMITS:
                    name = waiting.popleft()
                    commit = known.get(name) or await _read_object(objects, name)
                    if _commit_id(commit, algorithm) == name:
                        parents = [each for each in _parents(commit) if each not in seen]
                        waiting += parents
                        seen.update(parents)
        return old in seen

    @asynccontextmanager
    async def _objects(self, algorithm: str) -> AsyncIterator[Process]:
        """A reader of the workspace's objects, in an empty repository of the launcher's."""
        empty = self._settings.plan.scratch / f"{algorithm}.git"
        if not empty.exists():
            await self._output(
                "init", "--bare", "--template=", f"--object-format={algorithm}", str(empty)
            )
        objects = self._settings.git_folder / "objects"
        variables = {"GIT_DIR": str(empty), "GIT_OBJECT_DIRECTORY": str(objects)}
        async with self.running("git", "cat-file", "--batch", variables=variables) as process:
            yield process

    async def _output(self, *arguments: str, given: bytes = b"") -> bytes:
        """What git prints, or nothing if it fails."""
        with suppress(OSError):  # which includes a timeout
            async with asyncio.timeout(_SECONDS), self.running("git", *arguments) as process:
                output, _ = await process.communicate(given)
                return output if process.returncode == 0 else b""
        return b""

    @cached_property
    def _entries(self) -> list[tuple[str, str]]:
        """Less any helper or other file that an agent can write."""
        entries = self._git.matching(_FOR_REACHING_REMOTES)
        return [each for each in entries if not self._settings.names_untrusted(each[1])]

    @cached_property
    def _environment(self) -> dict[str, str]:
        """A helper would load an agent's code if, say, `PYTHONPATH` named the workspace."""
        settings, entries = self._settings, self._entries
        variables = {
            name: value
            for name, value in settings.variables.items()
            if not name.startswith("GIT_") or name.startswith(("GIT_SSH", "GIT_SSL", "GIT_ASKPASS"))
            if not settings.names_untrusted(value)
        }
        for number, (name, value) in enumerate(entries):
            variables |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
        return variables | {
            "PATH": settings.search_path,
            "GIT_CONFIG_COUNT": str(len(entries)),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CEILING_DIRECTORIES": str(settings.plan.scratch.parent),
            "GIT_TERMINAL_PROMPT": "0",
        }


async def _read_object(reader: Process, name: str) -> bytes:
    """Empty if it is missing."""
    assert reader.stdin and reader.stdout
    reader.stdin.write(f"{name}\n".encode())
    header = (await reader.stdout.readline()).split()
    if len(header) != 3:
        return b""
    if int(header[2]) > _LARGEST_COMMIT:
        raise ValueError("It is too large to be a commit.")
    return (await reader.stdout.readexactly(int(header[2]) + 1))[:-1]


def _commit_id(commit: bytes, algorithm: str) -> str:
    return hashlib.new(algorithm, b"commit %d\0%b" % (len(commit), commit)).hexdigest()


def _parents(commit: bytes) -> list[str]:
    """As git reads them: only the lines straight after the tree."""
    found = re.match(rb"tree [0-9a-f]+\n((?:parent [0-9a-f]{40,64}\n)*)", commit)
    return found[1].decode().split()[1::2] if found else []
