"""Which folders a script may be in as it is read, and which of them count as the workspace."""

import re
from dataclasses import dataclass, field

from backburn.analysis import paths, system_folders

WORKTREES = re.compile(r"(?:[.-]|__?)worktrees(?:/[^/]+|$)")
"""What follows a repository's name where editors and worktree managers keep its worktrees."""


@dataclass
class Position:
    workspace: str = ""
    workspace_folders: tuple[str, ...] = field(default=(), kw_only=True)
    """Those that the policy file counts as part of the workspace."""
    folder: str = field(default="", kw_only=True)
    """Where the script is now, if each `cd` has worked."""
    folders: list[str] = field(default_factory=list, kw_only=True)
    """Where it was before. The guard and secrets are looked for from each."""
    other_folders: list[str] = field(default_factory=list, kw_only=True)
    """Where else it may be now: a `cd` may have failed, or not be what it seems."""
    opening_folder: str = field(default="", kw_only=True)
    """Where the `cd` that it opens with leads, until it returns to where it started."""

    @property
    def is_on_windows(self) -> bool:
        return bool(re.match(r"[A-Z]:(?:/|$)", self.workspace or self.folder))

    def project_of(self, place: str) -> str | None:
        """The workspace, the folder that counts as part of it, or its worktree, that holds a path."""
        workspace = self.workspace
        place = paths.spelled_as_in(workspace, place)
        for folder in filter(None, (workspace, *self.workspace_folders)):
            if (rest := paths.relative_to(place, folder, workspace)) is not None:
                return place.removesuffix(rest).rstrip("/") or "/"
        worktree = place.startswith(workspace) and WORKTREES.match(place, len(workspace))
        if worktree and not system_folders.holds_everything(workspace):
            return place[: worktree.end()]
        return None

    def is_outside(self, place: str) -> bool:
        return paths.is_outside(place or ".", self.workspace) and self.project_of(place) is None

    def has_left(self, folder: str) -> bool:
        """Whether the script started there, opened with a `cd` elsewhere, and has not come back."""
        return bool(self.opening_folder) and self.folders[:1] == [folder]

    def move_to(self, folder: str) -> None:
        if self.has_left(folder):
            self.opening_folder = ""
        if folder != self.folder and self.folder not in self.folders:
            self.folders.append(self.folder)
        self.folder = folder

    def may_be_in(self, folder: str) -> None:
        if folder not in self.other_folders:
            self.other_folders.append(folder)

    def stays_possible(self, folder: str) -> None:
        """The `cd` that left it may have failed, unless that was to a folder which surely exists."""
        if not (self.has_left(folder) and self.opening_folder in (self.workspace, "/tmp")):
            self.may_be_in(folder)

    def go_back(self) -> None:
        """For `cd -` and `popd`, which lead to one of the folders that it has been in."""
        for folder in filter(self.is_outside, self.folders):
            self.may_be_in(folder)
        self.opening_folder = ""
        self.move_to(self.folders[-1] if self.folders else self.folder)
