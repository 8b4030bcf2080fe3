"""The programs that an engineer has installed outside the system's folders, without their settings."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path

from backburn.client.confinement.links import follow, is_within, passes_through
from backburn.client.confinement.plan import Plan

# Version managers, whose programs on PATH are only shims, and interpreters that environments link to.
_IN_HOME = (
    ".pyenv .rbenv .nodenv .goenv .jenv .nvm .fnm .volta .asdf .tool-versions .rustup .ghcup .opam "
    ".sdkman/candidates .rvm/rubies .rvm/gems .nix-profile .local/share/uv/python .local/share/fnm "
    ".local/share/mise/installs .local/share/pnpm/global .cache/ms-playwright .cache/node/corepack"
).split()
_VARIABLES = (
    "PYENV_ROOT RBENV_ROOT NVM_DIR VOLTA_HOME ASDF_DATA_DIR RUSTUP_HOME GOROOT JAVA_HOME "
    "DOTNET_ROOT ANDROID_HOME PLAYWRIGHT_BROWSERS_PATH"
).split()
_LIBRARIES = "lib lib64 libexec include pyvenv.cfg".split()
# Beside `bin` in an installation, but the engineer's own data in the home folder or in ~/.local.
_RESOURCES = "share conda-meta".split()


def toolchains(plan: Plan, shown: list[Path], writable: list[Path]) -> list[Path]:
    """What to show besides `shown`. Nothing that is written in `writable` adds to it."""

    def is_new(path: Path) -> bool:
        return (
            path.is_absolute() and not passes_through(path, writable) and os.access(path, os.F_OK)
        )

    found = [plan.home / name for name in _IN_HOME]
    found += [Path(plan.outside[name]) for name in _VARIABLES if name in plan.outside]
    found = list(filter(is_new, found))
    for folder in filter(is_new, map(Path, dict.fromkeys(os.get_exec_path(plan.outside)))):
        if not is_within(folder, shown + found):
            found += [folder, *_beside(folder, plan.home)]
            for link in filter(is_new, _linked_programs(folder)):
                found += _installation(link, plan.home)
    command = shutil.which(plan.command[0], path=plan.outside.get("PATH"))
    if command and is_new(Path(command).absolute()):
        found += _installation(Path(command).absolute(), plan.home)
    return list(filter(is_new, dict.fromkeys(found)))


def own_code(home: Path) -> list[Path]:
    """All that Backburn's commands load. Hooks run it inside, and the next launcher outside."""
    found = [Path(__file__).parents[4], *_installation(Path(sys.executable), home)]
    for prefix in {sys.prefix, sys.base_prefix}:
        found += [Path(prefix, "bin"), *_beside(Path(prefix, "bin"), home)]
    found += [
        Path(entry) for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))
    ]
    for package in ("backburn_web", "backburn_policies"):
        if spec := PathFinder.find_spec(package):
            found += [Path(folder).parent for folder in spec.submodule_search_locations or []]
    return [path for path in dict.fromkeys(found) if path.exists()]


def _linked_programs(folder: Path) -> Iterator[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink() and os.access(entry, os.X_OK) and entry.is_file():
                yield Path(entry)


def _installation(program: Path, home: Path) -> list[Path]:
    """A program, and what it is likely to load."""
    real = follow(program)[0]
    if "node_modules" in real.parts:
        return [program, Path(*real.parts[: real.parts.index("node_modules") + 1])]
    if real.parent.name == "bin":
        return [program, real.parent, *_beside(real.parent, home)]
    return [program]


def _beside(folder: Path, home: Path) -> list[Path]:
    prefix = folder.parent
    if prefix.name == "node_modules":
        return [prefix]
    if folder.name not in ("bin", "sbin") or prefix == home:
        return []
    names = _LIBRARIES if prefix == home / ".local" else _LIBRARIES + _RESOURCES
    found = [prefix / name for name in names]
    if (prefix / "pyvenv.cfg").is_file():
        # By way of the environment's own link, which names the interpreter that it was made from.
        interpreter = follow(folder / "python")[0].parent
        if interpreter != folder and interpreter.name == "bin":
            found += [folder / "python", interpreter, interpreter.parent / "lib"]
    return found
