"""Reading the engineer's settings, and showing them inside without their credentials."""

import os
import re
import sys
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from backburn.client.confinement.links import passes_through
from backburn.client.confinement.plan import Plan
from backburn.client.confinement.sandbox.git_folders import linked_git_folder
from backburn.client.confinement.services.addresses import without_userinfo
from backburn.client.confinement.services.credentials import PLACEHOLDER
from backburn.client.confinement.services.withheld import Withheld

Table = dict[str, Any]

_SECRET = re.compile(r"(?i)(token|password|secret|_auth|authident|[-_:]key|^key)$")
# Inside there is one proxy and one authority, and these would replace them.
_ROUTING = re.compile(
    r"(?i)(.*_)?(https?[-_]?|no[-_]?)?proxy|(.*[:_])?(client-)?cert(file)?|(.*:)?keyfile"
    r"|(.*_)?ca(file|info)?|(https)?cafilepath"
)
_PATH = re.compile(r"""(?<![\w./-])/[^\s"':;,]+""")
_AUTHORITY = re.compile(r"(?i)(pip_)?cert|(npm_config_)?cafile|cainfo|(https)?cafilepath")


class Settings:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.home, self.variables = plan, plan.home, plan.outside
        self.withheld = Withheld(plan)
        self._unreadable: set[Path] = set()
        self.authorities: list[Path] = []
        """Files of certificate authorities that the settings name."""
        above = (plan.workspace, *plan.workspace.parents)
        self.top = next((each for each in above if (each / ".git").exists()), plan.workspace)
        """The top of the working tree."""
        self.git_folder = linked_git_folder(self.top.resolve(), plan) or self.top.resolve() / ".git"
        """Where the repository keeps its objects and settings. For a worktree, that is elsewhere."""
        self._writable = [self.git_folder, *plan.writable_folders()]

    def folder(self, variable: str, default: str) -> Path:
        return self.home / (self.variables.get(variable) or default)

    def is_trusted(self, path: Path) -> bool:
        """False for what an agent could have written, in this run or an earlier one."""
        return not passes_through(path, self._writable)

    def names_untrusted(self, text: str) -> bool:
        """Whether a command line or a variable's value has the full path of such a file."""
        paths = _PATH.findall(re.sub(r"~(?=/)|\$\{?HOME\b\}?", lambda _: str(self.home), text))
        if any(re.search(rf"{re.escape(str(each))}(?![\w.-])", text) for each in self._writable):
            return True  # even with blanks in its name
        return not all(self.is_trusted(Path(path)) for path in paths)

    @cached_property
    def search_path(self) -> str:
        """`PATH` without folders such as the workspace's `.venv/bin`, for programs run outside."""
        folders = map(Path, self.variables.get("PATH", os.defpath).split(os.pathsep))
        return os.pathsep.join(
            str(each) for each in folders if each.is_absolute() and self.is_trusted(each)
        )

    def read(self, path: Path, parse: Callable[[str], Any]) -> Table:
        """Empty if the file is missing, or is not the engineer's alone."""
        if not os.path.isfile(path) or not self.is_trusted(path):  # noqa: PTH113 (Path's may raise)
            return {}
        try:
            table = parse(path.read_text("utf-8-sig"))
        except (OSError, ValueError):
            # The error's own words could quote a line with a credential.
            if path not in self._unreadable:
                self._unreadable.add(path)
                print(f"Backburn cannot read {path}, and goes on without it.", file=sys.stderr)
            return {}
        return table if isinstance(table, dict) else {}

    def carry(
        self, path: Path, parse: Callable[[str], Any], write: Callable[[Table], str]
    ) -> Table:
        """Read a file, and show it inside at the same path without its credentials."""
        table = self.read(path, parse)
        if table:
            self.plan.files[path] = write(self._scrubbed(table)).encode()
        return table

    def carry_variables(self, pattern: str) -> dict[str, str]:
        """Read the variables whose names match, and set them inside without their credentials."""
        matches = re.compile(pattern).fullmatch
        found = {name: value for name, value in self.variables.items() if matches(name)}
        for name, value in self._scrubbed(found).items():
            if name not in self.plan.passed:
                self.plan.variables[name] = value
        return found

    def _scrubbed(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._scrubbed(each) for each in value]
        if not isinstance(value, dict):
            return without_userinfo(value) if isinstance(value, str) else value
        kept = {}
        for name, each in value.items():
            is_text = isinstance(each, str)
            if is_text and _AUTHORITY.fullmatch(str(name)):
                self.add_authority(each)
            if is_text and _SECRET.search(str(name)):
                kept[name] = PLACEHOLDER
            elif not (is_text and _ROUTING.fullmatch(str(name))):
                kept[name] = self._scrubbed(each)
        return kept

    def add_authority(self, name: str) -> None:
        path = self.home / name.removeprefix("~/")
        if os.path.isfile(path) and self.is_trusted(path) and path not in self.authorities:  # noqa: PTH113
            self.authorities.append(path)

    def expand(self, text: str) -> str:
        """Fill in each `${NAME}`, `${NAME?}` and `${NAME:-default}` from the environment."""
        return re.sub(
            r"\$\{(\w+)(?:\?|:?-([^}]*))?\}",
            lambda found: self.variables.get(found[1]) or found[2] or "",
            text,
        )


def table_at(table: Table, *names: str) -> Table:
    """The table nested under these names, or an empty one: a settings file may hold anything."""
    for name in names:
        inner = table.get(name)
        table = inner if isinstance(inner, dict) else {}
    return table


def text_at(table: Table, *names: str) -> str:
    value = table_at(table, *names[:-1]).get(names[-1])
    return value if isinstance(value, str) else ""
