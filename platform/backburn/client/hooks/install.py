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

from backburn.client.hooks import json_text
from backburn.client.hooks.dialects import DIALECTS
from backburn.client.hooks.main import CLIENT_FILE
from backburn.client.protocol import DENIED, new_id

CHECK_TOOL = "backburn_install_check"
_OURS = re.compile(rf"(?:^|[/ ])backburn-hook'? (?:{'|'.join(DIALECTS)})\b")
# Keys of `hooks` that are not events: Gemini CLI's, then those of Codex's managed settings.
_NOT_EVENTS = ("enabled", "disabled", "notifications", "managed_dir", "windows_managed_dir")
WAIT_SECONDS, _DEADLINE_SECONDS = 540, 600
_OPTIONS = f"--wait {WAIT_SECONDS}"
# An administrator's copy comes before any that the user's PATH leads to.
_ON_ANY_MACHINE = 'PATH="/usr/local/bin:$PATH" PYTHONPATH= PYTHONHOME= backburn-hook'


class InstallError(Exception):
    pass


def _command(client: str, options: str = _OPTIONS, *, portable: bool = False) -> str:
    """It ignores PYTHONPATH, which a project can set. Exit code 2 denies, if the hook cannot start."""
    script = str(Path(sysconfig.get_path("scripts"), "backburn-hook"))
    program = _ON_ANY_MACHINE if portable else shlex.join([sys.executable, "-E", script])
    failure = "{ echo 'Backburn could not start.' >&2; exit 2; }"
    return f"{program} {client} {options} || {failure}"


def _credentials(client: str) -> Path:
    return Path(CLIENT_FILE.format(client)).expanduser()


def hooks_for(client: str, options: str = _OPTIONS, *, portable: bool = False) -> dict[str, Any]:
    dialect, command = DIALECTS[client], _command(client, options, portable=portable)
    return {
        name: [{"hooks": [dialect.handler(command, _DEADLINE_SECONDS)]}] for name in dialect.kinds
    }


def write_whole(path: Path, text: str) -> None:
    """Replace a file in one step, so that a client never reads half of it."""
    path = path.resolve()  # settings are often a link into someone's dotfiles
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(text.encode())
    if path.exists():
        shutil.copymode(path, file.name)
    Path(file.name).replace(path)


def parsed(text: str) -> Any:
    return json.loads(json_text.without_comments(text))


def read_without_ours(path: Path, *, accepts_comments: bool) -> str:
    try:
        # A byte order mark is dropped, because not every client can read past one.
        data = path.read_bytes() if path.exists() else b""
        text = data.decode(json.detect_encoding(data))
        text = text if text.strip() else "{}\n"
        saved = parsed(text) if accepts_comments else json.loads(text)
        while parts := _first_of_ours(saved):
            bare = [part for part in parts if not json_text.holds_comment(text, part)]
            text = json_text.remove(text, (bare or parts)[-1])
            saved = parsed(text)
    except json.JSONDecodeError as error:
        raise InstallError(
            f"{path}:{error.lineno}: this is not plain JSON ({error.msg}), so it was left alone."
        ) from None
    except (AttributeError, KeyError, RecursionError, TypeError, UnicodeDecodeError):
        raise InstallError(
            f"{path} does not have the shape of a settings file, so it was left alone."
        ) from None
    return text


def without_ours(saved: dict[str, Any]) -> dict[str, Any]:
    """The same for settings that are already parsed."""
    text = json.dumps(saved, default=str)
    while parts := _first_of_ours(json.loads(text)):
        text = json_text.remove(text, parts[-1])
    return dict(json.loads(text))


def _first_of_ours(saved: Any) -> list[json_text.Path]:
    """The path of a handler of ours, then of each wider part that holds nothing else."""
    hooks = saved.get("hooks", {})
    for name, groups in hooks.items():
        if name in _NOT_EVENTS:
            continue
        if not isinstance(groups, list):
            raise TypeError(name)
        for number, group in enumerate(groups):
            for index, handler in enumerate(group["hooks"]):
                if not _OURS.search(handler.get("command", "")):
                    continue
                path = ("hooks", name, number, "hooks", index)
                parts: list[json_text.Path] = [path]
                for members, depth in ((group["hooks"], 3), (groups, 2), (hooks, 1)):
                    if len(members) > 1:
                        break
                    parts.append(path[:depth])
                return parts
    return []


def _with_ours(text: str, hooks: dict[str, Any]) -> str:
    if "hooks" not in parsed(text):
        return json_text.append(text, [], hooks, key="hooks")
    for name, groups in hooks.items():
        if name in parsed(text)["hooks"]:
            text = json_text.append(text, ["hooks", name], groups[0])
        else:
            text = json_text.append(text, ["hooks"], groups, key=name)
    return text


def _refuse_if_switched_off(client: str, path: Path, saved: Any) -> None:
    switches = saved.get("hooksConfig") or {}
    is_off = saved.get("disableAllHooks") or switches.get("enabled") is False
    if client == "codex" and (config := path.with_name("config.toml")).exists():
        import tomllib  # slow to import, and `backburn run` loads this module

        try:
            features = tomllib.loads(config.read_text("utf-8-sig")).get("features", {})
        except ValueError as error:
            raise InstallError(f"{config}: {error}.") from None
        path, is_off = config, features.get("hooks") is False
    if is_off:
        raise InstallError(f"{path} switches all hooks off. Remove that setting first.")
    if "backburn" in (switches.get("disabled") or []):
        raise InstallError(f"{path} lists backburn under hooksConfig.disabled. Remove it first.")


def connect(client: str, url: str, token: str) -> Path:
    dialect, credentials = DIALECTS[client], _credentials(client)
    path = Path(dialect.settings_file())
    text = read_without_ours(path, accepts_comments=dialect.accepts_comments)
    _refuse_if_switched_off(client, path, parsed(text))
    earlier = credentials.read_text() if credentials.exists() else None
    write_whole(credentials, json.dumps({"url": url, "token": token}, indent=2) + "\n")
    try:
        _prove(client)
    except InstallError:
        write_whole(credentials, earlier) if earlier else credentials.unlink()
        raise
    write_whole(path, _with_ours(text, hooks_for(client)))
    return path


def disconnect(client: str) -> Path:
    dialect = DIALECTS[client]
    path = Path(dialect.settings_file())
    if path.exists():
        write_whole(path, read_without_ours(path, accepts_comments=dialect.accepts_comments))
    _credentials(client).unlink(missing_ok=True)
    return path


def _prove(client: str) -> None:
    """The server always denies this tool. An outage blocks it too, but not as a denial."""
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
    if DENIED not in done.stdout:
        raise InstallError(
            "The test call was not denied by the server, so nothing was changed: "
            f"{done.stdout or done.stderr}"
        )
