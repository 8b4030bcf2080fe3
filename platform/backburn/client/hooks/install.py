"""Putting the hook into a client's settings, taking it out again, and proving that it works."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from backburn.client.hooks.dialects import DIALECTS
from backburn.client.hooks.main import CLIENT_FILE
from backburn.client.protocol import new_id

CHECK_TOOL = "backburn_install_check"
_OURS = re.compile(rf"(?:^|/)backburn-hook'? (?:{'|'.join(DIALECTS)})\b")
_WAIT_SECONDS, _DEADLINE_SECONDS = 540, 600


class InstallError(Exception):
    pass


def _command(client: str) -> str:
    """-E, because a project can set PYTHONPATH. Exit code 2 denies, if the hook cannot even start."""
    script = str(Path(sysconfig.get_path("scripts"), "backburn-hook"))
    words = [sys.executable, "-E", script, client, "--wait", str(_WAIT_SECONDS)]
    return f"{shlex.join(words)} || {{ echo 'Backburn could not start.' >&2; exit 2; }}"


def _credentials(client: str) -> Path:
    return Path(CLIENT_FILE.format(client)).expanduser()


def hooks_for(client: str) -> dict[str, Any]:
    dialect = DIALECTS[client]
    return {
        name: [{"hooks": [dialect.handler(_command(client), _DEADLINE_SECONDS)]}]
        for name in dialect.kinds
    }


def _write(path: Path, value: Any) -> None:
    path = path.resolve()  # settings are often a link into someone's dotfiles
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as file:
        file.write(json.dumps(value, indent=2, ensure_ascii=False) + "\n")
    if path.exists():
        shutil.copymode(path, file.name)
    Path(file.name).replace(path)


def _without_ours(path: Path) -> dict[str, Any]:
    data = path.read_bytes() if path.exists() else b""
    try:
        saved: dict[str, Any] = json.loads(data) if data.strip() else {}
        hooks = {}
        for name, groups in saved.pop("hooks", {}).items():
            for group in groups:
                group["hooks"] = [
                    h for h in group["hooks"] if not _OURS.search(h.get("command", ""))
                ]
            if kept := [group for group in groups if group["hooks"]]:
                hooks[name] = kept
    except json.JSONDecodeError as error:
        raise InstallError(
            f"{path}:{error.lineno}: this is not plain JSON ({error.msg}), so it was left alone."
        ) from None
    except (AttributeError, KeyError, TypeError, UnicodeDecodeError):
        raise InstallError(
            f"{path} does not have the shape of a settings file, so it was left alone."
        ) from None
    return saved | ({"hooks": hooks} if hooks else {})


def connect(client: str, url: str, token: str) -> Path:
    path, credentials = Path.home() / DIALECTS[client].settings_file, _credentials(client)
    saved = _without_ours(path)
    if saved.get("disableAllHooks") or saved.get("hooksConfig", {}).get("enabled") is False:
        raise InstallError(f"{path} switches all hooks off. Remove that setting first.")
    earlier = json.loads(credentials.read_bytes()) if credentials.exists() else None
    _write(credentials, {"url": url, "token": token})
    try:
        _prove(client)
    except InstallError:
        _write(credentials, earlier) if earlier else credentials.unlink()
        raise
    for name, groups in hooks_for(client).items():
        saved.setdefault("hooks", {}).setdefault(name, []).extend(groups)
    _write(path, saved)
    return path


def disconnect(client: str) -> Path:
    path = Path.home() / DIALECTS[client].settings_file
    if path.exists():
        _write(path, _without_ours(path))
    _credentials(client).unlink(missing_ok=True)
    return path


def _prove(client: str) -> None:
    """The server always denies this tool. An outage denies too, so the reason is what proves it."""
    name = next(iter(DIALECTS[client].kinds))
    event = {
        "hook_event_name": name,
        "session_id": f"install-{new_id()}",
        "tool_name": CHECK_TOOL,
        "tool_input": {},
    }
    done = subprocess.run(
        _command(client), shell=True, input=json.dumps(event), capture_output=True, text=True
    )
    if "is connected" not in done.stdout:
        raise InstallError(
            "The test call was not denied by the server, so nothing was changed: "
            f"{done.stdout or done.stderr}"
        )
