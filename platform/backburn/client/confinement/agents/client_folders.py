"""Where each coding client keeps its conversations, its preferences and its trust in a workspace."""

import os
import re

from backburn.client.confinement.agents import kept_values
from backburn.client.confinement.agents.folder_copy import ClientFolder, folder_of
from backburn.client.confinement.plan import CannotConfine, Plan
from backburn.client.confinement.toml_text import parse_toml, write_toml
from backburn.client.hooks.install import write_whole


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
        project = parse_toml(self.read(self._CONFIG))["projects"]
        return bool(project[str(self.plan.workspace)]["trust_level"] == "trusted")

    def trust_workspace(self) -> None:
        settings = parse_toml(self.read(self._CONFIG))
        project = settings.setdefault("projects", {}).setdefault(str(self.plan.workspace), {})
        project.setdefault("trust_level", "trusted")
        self.write(self._CONFIG, write_toml(settings))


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
