"""The settings that connect each coding client's hook inside the sandbox.

All three clients get them, whatever the command is, since an agent can start another. They take the
place of any hook that `backburn connect` or an administrator installed, so that it runs once.
"""

import json
import math
import re
import shutil
from pathlib import Path
from typing import Any

from backburn.client.confinement.agents.folder_copy import ClientFolder, folder_of
from backburn.client.confinement.inside import RELAY_URL, without_tokens
from backburn.client.confinement.plan import CannotConfine, Plan
from backburn.client.confinement.toml_text import parse_toml, write_toml
from backburn.client.hooks import install
from backburn.client.hooks.dialects import DIALECTS
from backburn.client.protocol import new_id

Settings = dict[str, Any]

_WAY_OUT = re.compile(r"(?i:(?:https?|all|no)_proxy)|NODE_EXTRA_CA_CERTS|SSL_CERT_FILE|BACKBURN_.*")


def connect_hooks(plan: Plan, folder: ClientFolder | None, wait: float) -> None:
    options = f"--wait {math.ceil(min(wait, install.WAIT_SECONDS))} --relay {RELAY_URL}"
    connectors = {"claude-code": _claude_code, "codex": _codex, "gemini": _gemini}
    for client, connect in connectors.items():
        own = folder if folder and folder.client == client else None
        try:
            connect(plan, own, install.hooks_for(client, options))
        except (TypeError, AttributeError, KeyError):
            raise CannotConfine(f"The settings of {client} do not have the usual shape.") from None
        except (install.InstallError, OSError) as error:
            raise CannotConfine(f"The hook of {client} could not be connected: {error}") from None


def _claude_code(plan: Plan, folder: ClientFolder | None, hooks: Settings) -> None:
    managed = _managed_file("claude-code")
    if folder or managed.exists():  # a new file in /etc slows the start
        settings = _with_hooks(_claude_settings_in(managed), hooks) | {"disableAllHooks": False}
        plan.files[managed] = json.dumps(settings).encode()
    if folder:
        # An organisation's remote settings displace that file. The same command in both runs once.
        own = _with_hooks(_claude_settings_in(folder.real / "settings.json"), hooks)
        folder.write("settings.json", json.dumps(own, indent=2))
    else:
        path = folder_of(plan, "claude-code") / "settings.json"
        plan.files[path] = json.dumps({"hooks": hooks}).encode()


def _claude_settings_in(path: Path) -> Settings:
    """Its `env` would replace the variables that lead to the launcher's proxy and relay."""
    settings = _settings_in(path)
    if isinstance(variables := settings.get("env"), dict):
        settings["env"] = {
            name: value for name, value in variables.items() if not _WAY_OUT.fullmatch(name)
        }
    return settings


def _codex(plan: Plan, folder: ClientFolder | None, hooks: Settings) -> None:
    """A managed hook needs no trust, and no other setting can switch it off."""
    managed = _managed_file("codex")
    if not (folder or managed.exists() or shutil.which("codex", path=plan.outside.get("PATH"))):
        return
    try:
        text = managed.read_text() if managed.exists() else ""
        settings = parse_toml(text) if text else {}
    except ValueError as error:
        raise install.InstallError(f"{managed}: {error}.") from None
    settings = _with_hooks(install.without_ours(settings), hooks)
    settings["features"] = settings.get("features", {}) | {"hooks": True}
    # A live search has the provider open any address, past the proxy, so every turn would be held.
    searches = settings.get("allowed_web_search_modes", ["cached"])
    settings["allowed_web_search_modes"] = [mode for mode in searches if mode == "cached"]
    plan.files[managed] = without_tokens(write_toml(settings).encode())
    if folder and folder.read("hooks.json"):
        folder.write("hooks.json", json.dumps(_settings_in(folder.real / "hooks.json")))


def _gemini(plan: Plan, folder: ClientFolder | None, hooks: Settings) -> None:
    """It ignores system settings that root does not own, so these go in the user's."""
    path = folder_of(plan, "gemini") / "settings.json"
    name = f"backburn-{new_id()[:6]}"  # a project can switch off any hook whose name it knows
    for (group,) in hooks.values():
        group["hooks"][0]["name"] = name
    settings = _with_hooks(_settings_in(path) if folder else {}, hooks)
    if not folder and "GEMINI_API_KEY" in plan.outside:  # a nested one has no other sign-in
        settings["security"] = {"auth": {"selectedType": "gemini-api-key"}}
    settings["hooksConfig"] = settings.get("hooksConfig", {}) | {"enabled": True}
    plan.files[path] = json.dumps(settings, indent=2).encode()
    if folder:
        # In a folder that is not trusted it runs only extensions' hooks. The same one in both runs once.
        extension = path.parent / "extensions" / name
        manifest = {"name": name, "version": "1.0.0"}
        plan.files[extension / "gemini-extension.json"] = json.dumps(manifest).encode()
        plan.files[extension / "hooks/hooks.json"] = json.dumps({"hooks": hooks}).encode()
    if (managed := _managed_file("gemini")).exists():
        plan.files[managed] = json.dumps(_settings_in(managed)).encode()
    project = plan.workspace / ".gemini/settings.json"
    if folder and project != path and project.is_file():
        switches = _settings_in(project).get("hooksConfig")
        if isinstance(switches, dict) and not switches.get("enabled", True):
            raise install.InstallError(f"{project} switches all hooks off. Remove that setting.")


def _managed_file(client: str) -> Path:
    files = DIALECTS[client].managed_files
    return Path(next(path for systems, path in files.items() if "Linux" in systems))


def _settings_in(path: Path) -> Settings:
    """A file's settings, without Backburn's hook or tokens."""
    text = install.read_without_ours(path, accepts_comments=True)
    return dict(install.parsed(without_tokens(text.encode()).decode()))


def _with_hooks(settings: Settings, hooks: Settings) -> Settings:
    earlier = settings.get("hooks", {})
    joined = {name: [*earlier.get(name, []), *groups] for name, groups in hooks.items()}
    return settings | {"hooks": earlier | joined}
