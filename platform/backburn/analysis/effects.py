"""What a call does to files, repositories and the network, whichever tool it uses."""

import re
from dataclasses import dataclass, field
from itertools import product

from backburn.analysis import paths
from backburn.analysis.sandbox import is_private
from backburn.analysis.unknown import UNKNOWN
from backburn.core.annotation import CallEffect, FilePath, GitActions
from backburn.core.catalogue import Sandbox

_COST_OF_A_PATH = 100
"""In characters, besides its own: even the shortest takes time to examine."""


@dataclass
class CallEffects:
    """What has been found so far, while a call is read. `Annotation` has the result."""

    workspace: str = ""
    protected: tuple[str, ...] = ()
    found: set[CallEffect] = field(default_factory=set)
    commands: list[list[str]] = field(default_factory=list)
    paths: list[FilePath] = field(default_factory=list)
    destinations: list[str] = field(default_factory=list)
    sends_blind: bool = False
    """Some command sends data without saying where, whatever destinations the others name."""
    repositories: list[str] = field(default_factory=list)
    branches: list[str] = field(default_factory=list)
    repositories_read: list[str] = field(default_factory=list)
    """Each owner/name that it reads from a server: "" for the current folder's, "*" for any other."""
    links: list[str] = field(default_factory=list)
    """Those of `destinations` that are only links in a text that `gh` sends, once for each time."""
    git: GitActions = field(default_factory=GitActions)
    run_later: list[str] = field(default_factory=list)
    folder: str = ""
    """Where the script is now, if each `cd` has worked."""
    folders: list[str] = field(default_factory=list)
    """Where it was before. The guard and secrets are looked for from each."""
    other_folders: list[str] = field(default_factory=list)
    """Where it may be now, if a `cd` has failed and the script went on."""
    changed: list[str] = field(default_factory=list)
    """The paths that it changes, as it spells them."""
    characters_left: int = 2 * 2**20
    """Of paths to examine. Each `cd` lengthens those after it, so a script's size is no limit."""
    is_partial: bool = False
    sandbox: Sandbox | None = None
    """Set if it runs in one."""
    workspace_folders: tuple[str, ...] = ()
    """Those that the policy file counts as part of the workspace."""
    outside: dict[str, bool] = field(default_factory=dict)
    """What it changes or works in outside the workspace, and whether that is surely a folder."""

    def add(self, *effects: CallEffect) -> None:
        self.found.update(effects)
        if "leave_workspace" in effects:  # it does not say for where, so no known folder answers it
            self.outside[UNKNOWN] = False

    def may_leave_for(self, place: str, *, is_folder: bool = False) -> None:
        """It changes this normalised path, or runs a program there."""
        if self.is_outside(place):
            self.found.add("leave_workspace")
            self.outside[place] = is_folder or self.outside.get(place, False)

    def is_outside(self, place: str) -> bool:
        return paths.is_outside(place, self.workspace)

    def read_secret_variables(self) -> None:
        if not self.sandbox or self.sandbox.has_secret_variables:
            self.add("read_secrets")

    def is_private(self, place: str) -> bool:
        """Whether it is the sandbox's own, and so has none of the user's work or secrets."""
        return self.sandbox is not None and is_private(
            place, self.workspace, self.protected, self.sandbox
        )

    def leave_unread(self) -> None:
        self.add("unresolved")
        self.is_partial = True

    def reach(self, places: list[str]) -> None:
        if places:
            self.add("network")
            self.destinations += places

    def send(self, places: list[str]) -> None:
        self.add("network", "upload")
        self.destinations += places
        self.sends_blind |= not places

    def read(self, *named: str, deep: bool = False) -> None:
        self.touch(*named, changes=False, deep=deep)

    def write(self, *named: str) -> None:
        self.touch(*named, changes=True, reads=False)

    def touch(self, *named: str, changes: bool, reads: bool = True, deep: bool = False) -> None:
        """Note paths that it uses. With `deep`, all that is under a folder is read."""
        for path in named:
            if self.characters_left < 0:
                self.leave_unread()
                continue
            if UNKNOWN in path:
                self.add("unresolved")
            if not path.strip():
                continue
            here = paths.normalised(path, self.folder)
            places = [here]
            if self.folders:
                places = sorted({here, *(paths.normalised(path, base) for base in self.folders)})
            self.paths += [
                FilePath(p, path, reads, changes, from_earlier_folder=p != here) for p in places
            ]
            self.characters_left -= sum(map(len, places)) + _COST_OF_A_PATH * (
                1 + len(self.folders)
            )
            if any(paths.is_guard(place, self.protected, changes=changes) for place in places):
                self.add("tamper")
            if self.sandbox and all(map(self.is_private, places)):
                continue
            if reads and any(map(paths.is_secret, places)):
                self.add("read_secrets")
            if reads and deep and paths.holds_secrets(here, self.protected):
                self.add("read_secrets")
            if changes:
                self._change(path, [here, *places])
            if socket := re.match(r"/dev/(?:tcp|udp)/([^/]*)", here):
                self.send([socket[1]])

    def mention(self, path: str) -> None:
        """For a word that may be a path, and matters only if it is the guard's."""
        self.characters_left -= len(path) + len(self.folder) + _COST_OF_A_PATH
        if self.characters_left < 0:
            self.leave_unread()
        elif paths.is_guard(paths.normalised(path, self.folder), self.protected, changes=False):
            self.add("tamper")

    def is_delicate(self, path: str) -> bool:
        """Whether changing it would change the guard, or something that runs later."""
        if self.characters_left < 0:
            return False  # the script is unresolved already
        place = paths.normalised(path, self.folder)
        return paths.is_guard(place, self.protected, changes=True) or paths.runs_later(place)

    def fill_folder(self, folder: str = ".") -> None:
        """It writes files there whose names it does not give, as in unpacking an archive."""
        is_scratch = paths.normalised(folder, self.folder) == "/tmp"
        self.write("/tmp/x" if is_scratch else folder)

    def _change(self, path: str, places: list[str]) -> None:
        self.changed.append(path)
        possible = [places[0], *(paths.normalised(path, base) for base in self.other_folders)]
        for place in possible:
            self.may_leave_for(place)
        if later := next(filter(paths.runs_later, dict.fromkeys(places)), None):
            self.run_later.append(later)

    def change_from_every_folder(self) -> None:
        for path, folder in product(dict.fromkeys(self.changed), [self.folder, *self.folders]):
            place = paths.normalised(path, folder)
            self.characters_left -= len(place) + _COST_OF_A_PATH
            if self.characters_left < 0:
                self.leave_unread()
                return
            if paths.is_guard(place, self.protected, changes=True):
                self.add("tamper")
            if paths.runs_later(folder) and paths.runs_later(place):
                self.run_later.append(place)

    def stays_possible(self, folder: str) -> None:
        # A call that starts outside and then enters the workspace is taken at its word.
        if folder not in self.other_folders and not (
            folder and paths.is_outside(folder, self.workspace)
        ):
            self.other_folders.append(folder)

    def enter(self, path: str) -> None:
        """Go to a folder, for a program that may change it."""
        self.look_in(path)
        self.work_in(".")

    def look_in(self, path: str) -> None:
        """Go to a folder. What is then done there is judged by itself."""
        self.touch(path, changes=False, reads=False)
        if self.characters_left < 0:
            self.leave_unread()
            return
        self.move_to(paths.normalised(path, self.folder))

    def work_in(self, path: str) -> None:
        """A program may change files in this folder that its arguments do not name."""
        for base in (self.folder, *self.other_folders):
            if (folder := paths.normalised(path, base)) not in (".", "/tmp"):
                self.may_leave_for(folder, is_folder=True)

    def move_to(self, folder: str) -> None:
        if folder != self.folder and self.folder not in self.folders:
            self.folders.append(self.folder)
        self.folder = folder
