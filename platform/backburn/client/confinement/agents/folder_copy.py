"""A coding client's own folder, as it is inside the sandbox.

The client gets a private copy of its settings, which it may change and which is then thrown away.
Its conversations are kept apart, for confined runs in this workspace alone. So no other project's can
be read, and a client outside never loads a text or follows a link that an agent left.
"""

import asyncio
import hashlib
import re
import stat
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from backburn.client.confinement.agents import kept_values
from backburn.client.confinement.inside import without_tokens
from backburn.client.confinement.links import follow, is_within
from backburn.client.confinement.plain_file import read_plain_file
from backburn.client.confinement.plan import CannotConfine, Plan
from backburn.client.hooks.dialects import DIALECTS
from backburn.client.hooks.install import write_whole

# Folders of what a client loads and runs, and of the client itself. They are shown read-only.
_LOADED = (
    "acknowledgments agents bin commands extensions hooks local output-styles packages plugins "
    "policies prompts rules scripts skills themes workflows"
).split()
_OTHER_PROJECTS = re.compile(r".*\.(?:jsonl|sqlite.*)|\.claude\.json\..*")  # histories and backups
_LARGEST_FILE = 32 * 2**20
_SYNC_SECONDS = 1


def folder_of(plan: Plan, client: str) -> Path:
    dialect = DIALECTS[client]
    default = plan.home / dialect.default_folder.lstrip("~/")
    moved = plan.outside.get(dialect.folder_variable)
    return ((plan.workspace / moved if moved else default) / dialect.settings_name).parent


class ClientFolder:
    client: str
    sign_in: str
    """The name of the file that holds its tokens."""
    other_sign_ins: str
    """A pattern for the variables and settings with which it needs no such file."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.real = plan, folder_of(plan, self.client)
        self.copy = plan.scratch / self.client
        workspace = hashlib.sha256(bytes(plan.workspace)).hexdigest()[:32]
        self.kept = self.real / "backburn" / workspace
        self._writable = plan.writable_folders()
        self.guard(self.real)
        self.copy.mkdir(0o700)
        self.real.mkdir(0o700, parents=True, exist_ok=True)
        plan.mounts[self.real] = self.copy
        for entry in self.real.iterdir():
            if entry.name in _LOADED and entry.is_dir():
                self.guard(entry)
                plan.readable.append(entry)
            elif not _OTHER_PROJECTS.fullmatch(entry.name):
                self.copy_in(entry)
        self._synced = self.read(self.sign_in)
        self.show_state()
        # That the person trusts this workspace is remembered for confined runs alone.
        self._trust_marker = self._kept_path("trusted")
        if self._trust_marker.exists():
            with suppress(ValueError, TypeError, AttributeError):  # the client will ask instead
                self.trust_workspace()

    def show_state(self) -> None:
        """Name what is to be kept, such as the folders that hold its conversations."""
        raise NotImplementedError

    def is_workspace_trusted(self) -> bool:
        raise NotImplementedError

    def trust_workspace(self) -> None:
        raise NotImplementedError

    def save_preferences(self) -> None:
        """Take from the copy any values that cannot make the client run or allow anything."""

    def has_sign_in(self) -> bool:
        settings = map(self.read, ("settings.json", ".claude.json", "config.toml", ".env"))
        known = "\n".join([*self.plan.outside, *settings])
        return bool(self._synced or re.search(self.other_sign_ins, known))

    @asynccontextmanager
    async def keeping(self) -> AsyncIterator[None]:
        syncing = asyncio.create_task(self._keep_syncing())
        try:
            yield
        finally:
            syncing.cancel()
            for save in (self._sync_sign_in, self._save_trust, self.save_preferences):
                # The agent may have left anything in the copy.
                with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
                    save()

    async def _keep_syncing(self) -> None:
        """A refresh ends the old token, so clients on both sides need the new one at once."""
        while True:
            await asyncio.sleep(_SYNC_SECONDS)
            with suppress(OSError, ValueError, RecursionError):
                self._sync_sign_in()

    def _sync_sign_in(self) -> None:
        real = self.real / self.sign_in
        outside, inside = real.read_text(), self.read(self.sign_in)
        if outside != self._synced:
            self.write(self.sign_in, outside)
            self._synced = outside
        elif inside != outside and (
            new := kept_values.refreshed(outside, inside, self.plan.issued)
        ):
            write_whole(real, new)
            self._synced = new

    def _save_trust(self) -> None:
        if self.is_workspace_trusted():
            self._trust_marker.touch()

    def copy_in(self, file: Path) -> None:
        self.guard(file)
        with suppress(FileNotFoundError):  # a running client's temporary file, or a broken link
            about = file.stat()
            if stat.S_ISREG(about.st_mode) and about.st_size <= _LARGEST_FILE:
                (self.copy / file.name).write_bytes(without_tokens(file.read_bytes()))
                (self.copy / file.name).chmod(stat.S_IMODE(about.st_mode))

    def read(self, name: str) -> str:
        """A file of the copy, or nothing if the agent has put a link or a pipe in its place."""
        return (read_plain_file(self.copy / name, _LARGEST_FILE) or b"").decode(errors="replace")

    def write(self, name: str, text: str) -> None:
        """It is made outside the copy and moved in, so that no link there is followed."""
        staged = self.plan.scratch / "staged"
        staged.touch(0o600)
        staged.write_text(text)
        staged.replace(self.copy / name)

    def keep_folder(self, name: str) -> Path:
        """Returns its path inside."""
        self._kept_path(name).mkdir(0o700, exist_ok=True)
        (self.copy / name).mkdir(0o700, parents=True)
        self.plan.mounts[self.real / name] = self.kept / name
        return self.real / name

    def keep_file(self, name: str) -> None:
        self._kept_path(name).touch(0o600)
        (self.copy / name).touch(0o600)
        self.plan.mounts[self.real / name] = self.kept / name

    def _kept_path(self, name: str) -> Path:
        self.guard(path := self.kept / name)
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        return path

    def guard(self, path: Path) -> None:
        """Settings may lie in the workspace, or be links into it, as when it holds one's dotfiles."""
        real, links = follow(path)
        planted = [link for link in links if is_within(link, self._writable)]
        if planted and not is_within(real, self._writable):
            raise CannotConfine(
                f"{path} leads to {real} by {planted[0]}, a link that a confined command could "
                "have made. Remove that link."
            )
        for each in (*planted, real):
            if is_within(each, self._writable) and not each.is_relative_to(self.real):
                self.plan.protected.append(each)
