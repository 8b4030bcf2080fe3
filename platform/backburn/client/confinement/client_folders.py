"""A coding client's own folder, as it is inside the sandbox.

The client gets a private copy of its settings, which it may change and which is then thrown away.
Only what is listed here reaches the real folder, so a file that a later release runs cannot persist.
"""

import asyncio
import hashlib
import os
import re
import stat
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from backburn.client.confinement import kept_values
from backburn.client.confinement.inside import without_tokens
from backburn.client.confinement.plan import CannotConfine, Plan
from backburn.client.hooks.dialects import DIALECTS
from backburn.client.hooks.install import write_whole

# Folders of what a client loads and runs, and of the client itself. They are shown read-only.
_LOADED = (
    "acknowledgments agents bin commands extensions hooks local output-styles packages plugins "
    "policies prompts rules scripts skills themes workflows"
).split()
_HISTORY = "history.jsonl"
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

    def __init__(self, plan: Plan) -> None:
        self.plan, self.real = plan, folder_of(plan, self.client)
        self.copy = plan.scratch / self.client
        self.copy.mkdir(0o700)
        self.real.mkdir(0o700, parents=True, exist_ok=True)
        plan.mounts[self.real] = self.copy
        for entry in self.real.iterdir():
            if entry.name in _LOADED and entry.is_dir():
                plan.readable.append(entry)
            elif entry.name != _HISTORY and ".sqlite" not in entry.name:
                self.copy_in(entry)
        self._synced = self.read(self.sign_in)
        self.show_state()
        # That the person trusts this workspace is remembered for confined runs alone.
        workspace = hashlib.sha256(bytes(plan.workspace)).hexdigest()[:32]
        self._trust_marker = self.real / "backburn" / f"trusted-{workspace}"
        if self._trust_marker.exists():
            with suppress(ValueError, TypeError, AttributeError):  # the client will ask instead
                self.trust_workspace()

    def show_state(self) -> None:
        """Show, writable, the real folders that hold its conversations."""
        raise NotImplementedError

    def is_workspace_trusted(self) -> bool:
        raise NotImplementedError

    def trust_workspace(self) -> None:
        raise NotImplementedError

    def save_preferences(self) -> None:
        """Take from the copy any values that cannot make the client run or allow anything."""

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
            self._trust_marker.parent.mkdir(exist_ok=True)
            self._trust_marker.touch()

    def copy_in(self, file: Path) -> None:
        with suppress(FileNotFoundError):  # a running client's temporary file, or a broken link
            about = file.stat()
            if stat.S_ISREG(about.st_mode) and about.st_size <= _LARGEST_FILE:
                (self.copy / file.name).write_bytes(without_tokens(file.read_bytes()))
                (self.copy / file.name).chmod(stat.S_IMODE(about.st_mode))

    def read(self, name: str) -> str:
        """A file of the copy, or nothing if the agent has put a link or a pipe in its place."""
        try:
            descriptor = os.open(self.copy / name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except OSError:
            return ""
        try:
            is_file = stat.S_ISREG(os.fstat(descriptor).st_mode)
            return os.read(descriptor, _LARGEST_FILE).decode("utf-8", "replace") if is_file else ""
        finally:
            os.close(descriptor)

    def write(self, name: str, text: str) -> None:
        """It is made outside the copy and moved in, so that no link there is followed."""
        staged = self.plan.scratch / "staged"
        staged.touch(0o600)
        staged.write_text(text)
        staged.replace(self.copy / name)

    def keep_folder(self, name: str) -> Path:
        folder = self.real / name
        folder.mkdir(0o700, parents=True, exist_ok=True)
        (self.copy / name).mkdir(0o700, parents=True)
        self.plan.writable.append(folder)
        return folder

    def keep_history(self) -> None:
        (self.real / _HISTORY).touch(0o600)
        self.plan.writable.append(self.real / _HISTORY)


class _ClaudeCode(ClientFolder):
    client, sign_in = "claude-code", ".credentials.json"
    _CONFIG = ".claude.json"
    _LONGEST_NAME = 200

    def show_state(self) -> None:
        is_moved = self.plan.outside.get("CLAUDE_CONFIG_DIR")
        self._config = (self.real if is_moved else self.plan.home) / self._CONFIG
        self.copy_in(self._config)
        self._config_at_start = self.read(self._CONFIG)
        # With this set, it looks for that file in its folder, where the copy is.
        self.plan.variables["CLAUDE_CONFIG_DIR"] = str(self.real)
        # It would fetch its plugin catalogue at every start, since none is kept.
        self.plan.variables["CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL"] = "1"
        # Other projects' conversations stay out of sight. A long name ends in a hash of Claude's own.
        name = re.sub(r"[^A-Za-z0-9]", "-", str(self.plan.workspace))
        self.keep_folder(f"projects/{name}" if len(name) <= self._LONGEST_NAME else "projects")
        self.keep_history()

    def is_workspace_trusted(self) -> bool:
        project = kept_values.parsed(self.read(self._CONFIG))["projects"][str(self.plan.workspace)]
        return project["hasTrustDialogAccepted"] is True

    def trust_workspace(self) -> None:
        path = ["projects", str(self.plan.workspace), "hasTrustDialogAccepted"]
        self.write(self._CONFIG, kept_values.with_value(self.read(self._CONFIG), path, value=True))

    def save_preferences(self) -> None:
        changed = kept_values.changed_preferences(self._config_at_start, self.read(self._CONFIG))
        if changed:
            text = self._config.read_text() if self._config.exists() else ""
            for key, value in changed.items():
                text = kept_values.with_value(text, [key], value)
            write_whole(self._config, text)


class _Codex(ClientFolder):
    client, sign_in = "codex", "auth.json"
    _CONFIG = "config.toml"

    def show_state(self) -> None:
        self.keep_folder("sessions")
        self.keep_folder("archived_sessions")
        self.keep_history()
        # Its databases hold queued prompts and goals, so confined runs have a set of their own.
        self.plan.variables["CODEX_SQLITE_HOME"] = str(self.keep_folder("backburn/databases"))
        self.plan.readable.append(self.plan.home / ".agents/skills")

    def is_workspace_trusted(self) -> bool:
        project = kept_values.parsed_toml(self.read(self._CONFIG))["projects"]
        return bool(project[str(self.plan.workspace)]["trust_level"] == "trusted")

    def trust_workspace(self) -> None:
        table = f"projects.{kept_values.quoted(str(self.plan.workspace))}"
        text = f'{self.read(self._CONFIG)}\n[{table}]\ntrust_level = "trusted"\n'
        kept_values.parsed_toml(text)  # fails if the person's own settings have an answer
        self.write(self._CONFIG, text)


class _Gemini(ClientFolder):
    client, sign_in = "gemini", "oauth_creds.json"
    _TRUSTED = "trustedFolders.json"

    def show_state(self) -> None:
        """Each project has a folder in `tmp`, with a file that says whose it is."""
        workspace, tmp = str(self.plan.workspace), self.real / "tmp"
        markers = (each for each in tmp.glob("*/.project_root") if each.is_file())
        marker = next((each for each in markers if each.read_bytes() == workspace.encode()), None)
        if marker is None:
            name = re.sub(r"[^a-z0-9]+", "-", self.plan.workspace.name.lower()).strip("-")
            if name in ("", "bin") or (tmp / name).exists():
                name = f"{name or 'project'}-{os.urandom(4).hex()}"
            marker = tmp / name / ".project_root"
            marker.parent.mkdir(0o700, parents=True)
            marker.write_text(workspace)
        self.keep_folder(f"tmp/{marker.parent.name}")
        self.plan.protected.append(marker)
        self.plan.readable += [tmp / "bin", self.plan.home / ".agents/skills"]

    def is_workspace_trusted(self) -> bool:
        folders = kept_values.parsed(self.read(self._TRUSTED))
        return folders[str(self.plan.workspace)] in ("TRUST_FOLDER", "TRUST_PARENT")

    def trust_workspace(self) -> None:
        text, workspace = self.read(self._TRUSTED), str(self.plan.workspace)
        if workspace not in kept_values.parsed(text):
            self.write(self._TRUSTED, kept_values.with_value(text, [workspace], "TRUST_FOLDER"))


_FOLDERS = {kind.client: kind for kind in (_ClaudeCode, _Codex, _Gemini)}


def show_client_folder(plan: Plan, client: str | None) -> ClientFolder | None:
    """Give the client that the command starts its own folder, and hide every other client's."""
    for other in _FOLDERS.keys() - {client}:
        # Elsewhere it is out of sight already, and a nested client can make an empty one.
        folder = folder_of(plan, other)
        shown = [plan.workspace, *plan.readable, *plan.writable]
        if folder.exists() and any(
            folder.is_relative_to(each) and folder != each for each in shown
        ):
            plan.hidden.append(folder)
    try:
        return _FOLDERS[client](plan) if client else None
    except OSError as error:
        raise CannotConfine(f"The settings of {client} could not be copied: {error}") from None
