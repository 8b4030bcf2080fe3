"""What a confined command sees of the file system: only what is named here or in the plan."""

import os
import pwd
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from backburn.client.confinement.links import follow, is_within, passes_through
from backburn.client.confinement.plan import CannotConfine, Plan
from backburn.client.confinement.sandbox.host_sockets import bound_sockets, is_socket
from backburn.client.confinement.sandbox.mounts import View
from backburn.client.confinement.sandbox.toolchains import own_code, toolchains

_SYSTEM = (
    "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /snap /nix/store /gnu/store "
    "/run/current-system /home/linuxbrew/.linuxbrew /var/cache/fontconfig /var/lib/dpkg "
    "/sys/devices/system/cpu /sys/fs/cgroup /sys/kernel/mm"
).split()
_TEMPORARY = ["/tmp", "/var/tmp"]
_SHARED = "/ /home /var /var/lib /run /mnt /media /srv /usr/local".split()
_KERNEL = [Path("/proc"), Path("/sys"), Path("/dev")]
_TOOL_FOLDER = re.compile(
    r"XDG_(?:CONFIG|DATA|STATE)_HOME|CARGO_(?:HOME|TARGET_DIR)|GO(?:PATH|CACHE|MODCACHE)"
    r"|GRADLE_USER_HOME|(?:PIP|UV|POETRY)_CACHE_DIR|YARN_CACHE_FOLDER|(?i:npm_config_cache)"
)
# Hidden even where a folder above is shown, unless the plan names the path itself.
_CREDENTIALS = (
    ".ssh .gnupg .aws .azure .kube .docker .netrc .git-credentials .config/gh .config/gcloud "
    ".cargo/credentials .cargo/credentials.toml .gem/credentials .local/share/keyrings"
).split()


def view_of(plan: Plan) -> View:
    workspace, home = plan.workspace.resolve(), plan.home.resolve()
    _check_workspace(workspace, home)
    system, code = [Path(folder) for folder in _SYSTEM], own_code(plan.home)
    view = View(private=[*map(Path, _TEMPORARY), plan.home], files=dict(plan.files))
    view.substitutes = dict(plan.mounts)
    view.writable = [workspace, *(workspace / path for path in plan.writable)]
    writable = plan.writable_folders()
    for path, real in zip(view.writable, writable, strict=True):
        # What was written to a missing one would vanish at exit.
        if not os.path.lexists(path) and not any(
            is_within(link, writable) for link in follow(path)[1]
        ):
            with suppress(OSError):
                real.mkdir(parents=True)
    if _is_for_projects(workspace.parent, home):
        view.empty.append(workspace.parent)
    # A PATH or a variable may name anything, such as the home folder itself.
    tools = [path for path in toolchains(plan, system, writable) if not _is_broad(path, home)]
    view.readable = [*system, *tools, *(workspace / path for path in plan.readable)]
    view.readable += [follow(path)[0] if is_within(path, writable) else path for path in code]
    view.protected = dict.fromkeys([*code, *(workspace / path for path in plan.protected)])
    _add_tool_folders(view, plan)
    _add_account(view)
    named = [*view.writable, *plan.readable]
    credentials = [plan.home / name for name in _CREDENTIALS]
    credentials += plan.home.glob(".nvm/versions/node/*/etc/npmrc")
    view.hidden = [path for path in credentials if not any(is_within(n, [path]) for n in named)]
    view.hidden += [
        *_own_data(plan),
        *_not_public("/etc"),
        *_not_public("/usr/local/etc"),
        Path("/etc/environment"),
    ]
    view.hidden += [workspace / path for path in plan.hidden]
    sockets = filter(is_socket, bound_sockets(workspace))
    view.hidden += [path for path in sockets if path not in named]
    for path in view.hidden:
        if is_within(workspace, [follow(path)[0]]):
            raise CannotConfine(f"This folder is within {path}, which is hidden from agents.")
    return view


def _add_tool_folders(view: View, plan: Plan) -> None:
    """Tools that are told to write outside the home folder get private folders there too."""
    for name, value in plan.outside.items():
        if not (_TOOL_FOLDER.fullmatch(name) and value.startswith("/") and ":" not in value):
            continue
        folder = Path(value)
        if _is_broad(folder, plan.home) or passes_through(folder, [*view.private, *view.writable]):
            continue
        if os.access(folder, os.F_OK) or not is_within(folder, view.readable):
            view.private.append(folder)
            view.readable.append(folder / "bin")


def _add_account(view: View) -> None:
    """An account from a directory service has no name inside, where its daemon cannot be reached."""
    accounts = Path("/etc/passwd")
    with suppress(KeyError, OSError):
        own, listed = pwd.getpwuid(os.geteuid()), accounts.read_bytes()
        if os.fsencode(f"\n{own.pw_name}:") not in b"\n" + listed:
            line = f"{own.pw_name}:x:{own.pw_uid}:{own.pw_gid}::{own.pw_dir}:{own.pw_shell}\n"
            view.files.setdefault(accounts, os.fsencode(line) + listed)


def _is_broad(path: Path, home: Path) -> bool:
    """Whether a folder holds far more than one project or program."""
    real = follow(path)[0]
    personal = [home / name for name in (".config", ".cache", ".local", ".local/share")]
    is_shared = str(real) in (*_SHARED, *_TEMPORARY, *_SYSTEM) or is_within(real, _KERNEL[:2])
    return is_shared or real in (home, _KERNEL[2], *personal)


def _is_for_projects(folder: Path, home: Path) -> bool:
    """Whether it is one such as ~/code, where `git worktree add ../x` would put work and no tool writes."""
    if folder == home or not folder.is_relative_to(home):
        return False
    return folder != home / "go" and not folder.relative_to(home).parts[0].startswith(".")


def _check_workspace(workspace: Path, home: Path) -> None:
    if _is_broad(workspace, home):
        raise CannotConfine(
            f"The command could change everything in {workspace}, since the current folder is its "
            "workspace. Change to a project's folder first."
        )
    if home == Path("/"):
        raise CannotConfine("HOME is /. Set it to a folder of your own.")


def _own_data(plan: Plan) -> Iterator[Path]:
    """Backburn's data, tokens and database sockets, and every launcher's scratch folder."""
    for variable, usual in (("XDG_DATA_HOME", ".local/share"), ("XDG_CONFIG_HOME", ".config")):
        yield plan.home / usual / "backburn"
        if folder := plan.outside.get(variable):
            yield Path(folder, "backburn")
    if data := plan.outside.get("BACKBURN_DATA"):
        yield Path(data).expanduser()
    yield from (plan.home / ".backburn", Path("/etc/backburn"), plan.scratch)
    if plan.scratch.parent != Path("/tmp"):
        yield from plan.scratch.parent.glob("backburn-run-*")


def _not_public(folder: str) -> Iterator[Path]:
    """Root, even with no capabilities, could read these as their owner."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink():
                continue
            if not entry.stat().st_mode & stat.S_IROTH:
                if os.access(entry, os.R_OK):
                    yield Path(entry)
            elif entry.is_dir():
                yield from _not_public(entry.path)
