"""What a call does to files, repositories and the network, whichever tool it uses."""

from dataclasses import dataclass, field
from typing import Literal

from backburn.core import paths
from backburn.core.shell.syntax import UNKNOWN

Trait = Literal[
    "destroy",
    "force_push",
    "push",
    "leave_workspace",
    "read_secrets",
    "network",
    "upload",
    "tamper",
    "unresolved",
]

MEANINGS: dict[Trait, str] = {
    "tamper": "touches Backburn's own data, token, commands or hook settings",
    "destroy": "destroys something",
    "force_push": "force-pushes",
    "push": "pushes to a repository",
    "leave_workspace": "changes or enters something outside the workspace",
    "read_secrets": "reads secrets",
    "upload": "sends data over the network",
    "network": "reaches the network",
    "unresolved": "cannot be fully understood without running it",
}


@dataclass
class Conduct:
    workspace: str = ""
    protected: tuple[str, ...] = ()
    traits: set[Trait] = field(default_factory=set)
    commands: list[list[str]] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    destinations: list[str] = field(default_factory=list)
    repositories: list[str] = field(default_factory=list)
    branches: list[str] = field(default_factory=list)
    """Those that it changes on a server. An empty name is one that the call does not say."""
    repositories_read: list[str] = field(default_factory=list)
    """Each owner/name that it reads from a server. An empty name is one that the call does not say."""
    run_later: list[str] = field(default_factory=list)
    """The files that it changes which something will run later, unjudged, such as a Git hook."""
    folders: list[str] = field(default_factory=list)
    """Every folder that the script has entered. A relative path is tried against each."""
    characters_left: int = 2 * 2**20
    """Of paths to examine. Each `cd` lengthens those after it, so a script's size is no limit."""
    is_partial: bool = False
    """Some of the script was not read, so it may do anything else too."""

    def leave_unread(self) -> None:
        self.traits.add("unresolved")
        self.is_partial = True

    def touch(self, path: str, *, changes: bool, reads: bool = True) -> None:
        if self.characters_left < 0:
            self.leave_unread()
            return
        if UNKNOWN in path:
            self.traits.add("unresolved")
        if not path.strip():
            return
        places = {paths.normalised(path, base) for base in (self.workspace, *self.folders[-8:])}
        self.paths += sorted(places)
        self.characters_left -= sum(map(len, places))
        if any(paths.is_guard(place, self.protected, changes=changes) for place in places):
            self.traits.add("tamper")
        if reads and any(map(paths.is_secret, places)):
            self.traits.add("read_secrets")
        if changes and paths.is_outside(paths.normalised(path, self.folder), self.workspace):
            self.traits.add("leave_workspace")
        if path.startswith(("/dev/tcp/", "/dev/udp/")):
            self.traits |= {"network", "upload"}

    @property
    def folder(self) -> str:
        return self.folders[-1] if self.folders else self.workspace

    def enter(self, path: str) -> None:
        self.touch(path, changes=False, reads=False)
        if self.characters_left < 0:
            self.leave_unread()
            return
        self.folders.append(paths.normalised(path, self.folder))
        if paths.is_outside(
            f"{self.folder}/x" if self.folder == "/tmp" else self.folder, self.workspace
        ):
            self.traits.add("leave_workspace")
