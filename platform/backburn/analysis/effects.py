"""What a call does to files, repositories and the network, whichever tool it uses."""

import re
from dataclasses import dataclass, field
from itertools import product

from backburn.analysis import paths
from backburn.analysis.client_files import is_clients_own, is_projects_settings
from backburn.analysis.disposable import is_disposable
from backburn.analysis.position import Position
from backburn.analysis.sandbox import is_private, overlaps_repository
from backburn.analysis.unknown import UNKNOWN
from backburn.core.annotation import CallEffect, FilePath, GitActions
from backburn.core.catalogue import Sandbox

_COST_OF_A_PATH = 100
"""In characters, besides its own: even the shortest takes time to examine."""


@dataclass
class CallEffects(Position):
    """What has been found so far, while a call is read. `Annotation` has the result."""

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
    keeps_folder: bool = False
    """The next call may start where this one ends, and not say so."""
    may_read_settings: bool = False
    """It surely only reads what it names, so a project's shared settings for a client are no secret."""
    worked_in: list[str] = field(default_factory=list)
    """The folders that it runs a program in, as it spells them."""
    disposed: list[str] = field(default_factory=list)
    """What it removes with no loss, as it spells it."""
    changed: list[str] = field(default_factory=list)
    """The paths that it changes, as it spells them."""
    characters_left: int = 2 * 2**20
    """Of paths to examine. Each `cd` lengthens those after it, so a script's size is no limit."""
    is_partial: bool = False
    unread: str = ""
    sandbox: Sandbox | None = None
    """Set if it runs in one."""
    outside: dict[str, bool] = field(default_factory=dict)
    """What it changes or works in outside the workspace, and whether that is surely a folder."""
    clients: list[str] = field(default_factory=list)
    """The coding clients that it starts with a plain prompt."""
    has_other_doubts: bool = False
    """It is unresolved for some other reason than those."""

    def add(self, *effects: CallEffect) -> None:
        self.found.update(effects)
        self.has_other_doubts |= "unresolved" in effects
        if "leave_workspace" in effects:  # it does not say for where, so no known folder answers it
            self.outside[UNKNOWN] = False

    def may_leave_for(self, place: str, *, is_folder: bool = False) -> None:
        """It changes this normalised path, or runs a program there."""
        if not self.is_outside(place):
            return
        if is_folder or not is_clients_own(place, self.workspace, self.protected):
            self.found.add("leave_workspace")
            self.outside[place] = is_folder or self.outside.get(place, False)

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
            for place in places:
                self._look_for_guard(place, changes=changes)
            if self.sandbox and all(map(self.is_private, places)):
                continue
            if reads and any(map(paths.is_secret, places)):
                self.add("read_secrets")
            if reads and deep and any(map(self._holds_secrets, self._possible(path))):
                self.add("read_secrets")
            if changes:
                self._change(path, [here, *places])
            if socket := re.match(r"/dev/(?:tcp|udp)/([^/]*)", here):
                self.send([socket[1]])

    def _look_for_guard(self, place: str, *, changes: bool) -> None:
        if not paths.is_guard(place, self.protected, changes=changes):
            return
        is_read_here = not changes and self.may_read_settings and self.project_of(place)
        if not (is_read_here and is_projects_settings(place, self.protected)):
            self.add("tamper")
        elif place.endswith(".local.json"):  # it is not committed, so it may hold a key
            self.add("read_secrets")

    def _holds_secrets(self, place: str) -> bool:
        return paths.holds_secrets(place, self.protected)

    def _possible(self, path: str) -> list[str]:
        """What it names from each folder that the script may be in now."""
        return [paths.normalised(path, base) for base in (self.folder, *self.other_folders)]

    def _spend(self, place: str) -> bool:
        """Whether there was time left to examine it."""
        self.characters_left -= len(place) + _COST_OF_A_PATH
        if self.characters_left < 0:
            self.leave_unread()
        return self.characters_left >= 0

    def mention(self, path: str) -> None:
        """For a word that may be a path, and matters only if it is the guard's."""
        if not self._spend(self.folder + path):
            return
        self._look_for_guard(paths.normalised(path, self.folder), changes=False)

    def is_delicate(self, path: str) -> bool:
        """Whether changing it would change the guard, or something that runs later."""
        if self.characters_left < 0:
            return False  # the script is unresolved already
        place = paths.normalised(path, self.folder)
        return paths.is_guard(place, self.protected, changes=True) or paths.runs_later(place)

    def fill_folder(self, folder: str = ".") -> None:
        """It writes files there whose names it does not give, as in unpacking an archive."""
        is_scratch = paths.is_temporary_root(paths.normalised(folder, self.folder))
        self.write("/tmp/x" if is_scratch else folder)
        self.work_in(folder)

    def _change(self, path: str, places: list[str]) -> None:
        self.changed.append(path)
        for place in self._possible(path):
            self.may_leave_for(place)
        if later := next(filter(paths.runs_later, dict.fromkeys(places)), None):
            self.run_later.append(later)

    def change_from_every_folder(self) -> None:
        """For a script whose steps may run in another order."""
        for path, folder in product(dict.fromkeys(self.changed), [self.folder, *self.folders]):
            if not self._spend(place := paths.normalised(path, folder)):
                return
            if paths.is_guard(place, self.protected, changes=True):
                self.add("tamper")
            if paths.runs_later(folder) and paths.runs_later(place):
                self.run_later.append(place)
            if folder in self.other_folders:
                self.may_leave_for(place)
        for path in dict.fromkeys(self.worked_in):
            self.work_in(path)
        if not all(map(self.is_disposable, dict.fromkeys(self.disposed))):
            self.add("destroy")

    def is_disposable(self, path: str) -> bool:
        """Whether removing it loses no work, from whichever folder the script has been in."""
        earlier = [paths.normalised(path, base) for base in self.folders if not self.has_left(base)]
        places = [*self._possible(path), *earlier]
        return all(map(self._spend, places)) and all(map(self._is_disposable, set(places)))

    def _is_disposable(self, place: str) -> bool:
        workspace, project = self.workspace, self.project_of(place)
        if self.sandbox and not project and overlaps_repository(place, self.protected):
            return False
        folders = filter(None, (workspace, *self.workspace_folders, project))
        projects = tuple(paths.spelled_as_in(workspace, each) for each in folders)
        is_made_again = is_disposable(paths.spelled_as_in(workspace, place), projects)
        return is_made_again or self.is_private(place)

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

    def change_folder(self, path: str) -> None:
        """For the shell's `cd`. A later one is not trusted to bring it back from outside."""
        origin = self.folder
        self.look_in(path)
        for folder in (origin, self.folder):
            if self.is_outside(folder) and not self.has_left(folder):
                self.may_be_in(folder)
        if self.keeps_folder:
            self.work_in(".")

    def work_in(self, path: str) -> None:
        """A program may change files in this folder that its arguments do not name."""
        self.worked_in.append(path)
        if path == "." and self.folder == self.workspace and not self.other_folders:
            return
        for folder in self._possible(path) if self.characters_left >= 0 else ():
            if self._spend(folder) and not paths.is_temporary_root(folder):
                self.may_leave_for(folder, is_folder=True)
