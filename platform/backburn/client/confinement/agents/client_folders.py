"""Where each coding client keeps its conversations, its preferences and its trust in a workspace."""

import json
import re
import shutil
from contextlib import suppress
from pathlib import Path

from backburn.client.confinement.agents import kept_values
from backburn.client.confinement.agents.folder_copy import ClientFolder, folder_of
from backburn.client.confinement.links import follow
from backburn.client.confinement.plan import CannotConfine, Plan
from backburn.client.confinement.toml_text import parse_toml, write_toml
from backburn.client.hooks.install import write_whole

_HISTORY = "history.jsonl"


class _ClaudeCode(ClientFolder):
    client, sign_in = "claude-code", ".credentials.json"
    other_sign_ins = (
        "ANTHROPIC_(API_KEY|AUTH_TOKEN)|CLAUDE_CODE_(OAUTH_TOKEN|USE_)|apiKeyHelper|primaryApiKey"
    )
    _CONFIG = ".claude.json"

    def show_state(self) -> None:
        is_moved = self.plan.outside.get("CLAUDE_CONFIG_DIR")
        self._config = (self.real if is_moved else self.plan.home) / self._CONFIG
        self.copy_in(self._config)
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            self._drop_other_projects()
        self._config_at_start = self.read(self._CONFIG)
        # With this set, it looks for that file in its folder, where the copy is.
        self.plan.variables["CLAUDE_CONFIG_DIR"] = str(self.real)
        # It would fetch its plugin catalogue at every start, since none is kept.
        self.plan.variables["CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL"] = "1"
        is_first_run = not (self.kept / "projects").exists()
        self.keep_folder("projects")
        self.keep_file(_HISTORY)
        memory = f"projects/{re.sub('[^A-Za-z0-9]', '-', str(self.plan.workspace))}/memory"
        self.guard(self.real / memory)
        if is_first_run and (self.real / memory).is_dir():
            with suppress(FileExistsError):  # another first run is copying it
                shutil.copytree(self.real / memory, self.kept / memory, symlinks=True)

    def _drop_other_projects(self) -> None:
        """Their entries hold prompts, and the keys of their MCP servers."""
        config = kept_values.parsed(self.read(self._CONFIG))
        own = [self.plan.workspace, *self.plan.workspace.parents]
        if (link := self.plan.workspace / ".git").is_file():  # a worktree uses its repository's
            own += Path(link.read_text().removeprefix("gitdir: ").strip()).parents
        entries = config["projects"].items()
        config["projects"] = {path: entry for path, entry in entries if Path(path) in own}
        self.write(self._CONFIG, json.dumps(config))

    def is_workspace_trusted(self) -> bool:
        project = kept_values.parsed(self.read(self._CONFIG))["projects"][str(self.plan.workspace)]
        return project["hasTrustDialogAccepted"] is True

    def trust_workspace(self) -> None:
        path = ["projects", str(self.plan.workspace), "hasTrustDialogAccepted"]
        self.write(self._CONFIG, kept_values.with_value(self.read(self._CONFIG), path, value=True))

    def save_preferences(self) -> None:
        changed = kept_values.changed_preferences(self._config_at_start, self.read(self._CONFIG))
        if changed:
            text = self._config.read_text("utf-8") if self._config.exists() else "{}"
            if not text:  # a client outside is rewriting it
                return
            for key, value in changed.items():
                text = kept_values.with_value(text, [key], value)
            write_whole(self._config, text)


class _Codex(ClientFolder):
    client, sign_in = "codex", "auth.json"
    other_sign_ins = "(OPENAI|CODEX)_API_KEY|model_provider"
    _CONFIG = "config.toml"

    def show_state(self) -> None:
        self.keep_folder("sessions")
        self.keep_folder("archived_sessions")
        self.keep_file(_HISTORY)
        self.plan.variables["CODEX_SQLITE_HOME"] = str(self.keep_folder("databases"))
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
    other_sign_ins = "(GEMINI|GOOGLE)_API_KEY|GOOGLE_GENAI_USE_"
    _TRUSTED = "trustedFolders.json"

    def show_state(self) -> None:
        # Each project has a folder in `tmp`, by the name that this file gives it.
        self.write("projects.json", json.dumps({"projects": {str(self.plan.workspace): "project"}}))
        self.keep_folder("tmp/project")
        self.plan.readable += [self.real / "tmp/bin", self.plan.home / ".agents/skills"]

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
    shown = [follow(each)[0] for each in (plan.workspace, *plan.readable, *plan.writable)]
    for other in _FOLDERS.keys() - {client}:
        # Elsewhere it is out of sight already, and a nested client can make an empty one.
        folder = follow(folder_of(plan, other))[0]
        if folder.exists() and any(
            folder.is_relative_to(each) and folder != each for each in shown
        ):
            plan.hidden.append(folder)
    try:
        return _FOLDERS[client](plan) if client else None
    except OSError as error:
        raise CannotConfine(f"The settings of {client} could not be copied: {error}") from None
