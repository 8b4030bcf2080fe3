"""From what a command should see to bubblewrap's mounts. The deepest mount decides for each path."""

import errno
import os
import stat
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from backburn.client.confinement.links import follow, is_within
from backburn.client.confinement.plan import GENERATED, CannotConfine
from backburn.client.confinement.sandbox.placeholders import Placeholders

DEAD_SOCKET, EMPTY_FOLDER = GENERATED / "empty/socket", GENERATED / "empty/folder"
_ROOT = Path("/")


@dataclass
class View:
    """The file system as a confined command should see it."""

    private: list[Path] = field(default_factory=list)
    """Empty and writable, and gone when the run ends."""
    empty: list[Path] = field(default_factory=list)
    """Read-only where they would be private, so that work put there fails at once."""
    readable: list[Path] = field(default_factory=list)
    writable: list[Path] = field(default_factory=list)
    substitutes: dict[Path, Path] = field(default_factory=dict)
    """For a path inside, another folder of the host's to show there, writable."""
    protected: dict[Path, bytes | None] = field(default_factory=dict)
    """With the content of the placeholder, should one be needed; None makes it a folder."""
    movable: dict[Path, bytes | None] = field(default_factory=dict)
    """Protected too, but the folders above stay ordinary ones: `git mv` cannot cross a mount point."""
    unprotected: list[Path] = field(default_factory=list)
    """Folders that stay writable within a protected one."""
    redirected: dict[Path, Path] = field(default_factory=dict)
    """For a protected file, the path inside to which it is a link there."""
    hidden: list[Path] = field(default_factory=list)
    files: dict[Path, bytes] = field(default_factory=dict)


class Kind(Enum):
    READABLE = auto()
    WRITABLE = auto()
    PRIVATE = auto()
    EMPTY = auto()  # a read-only folder that holds only other mounts
    FILE = auto()
    LINK = auto()


class Mount(NamedTuple):
    kind: Kind
    source: Path | None = None
    """If not the same path on the host."""


_OF_THE_HOST = (Kind.READABLE, Kind.WRITABLE)


class Mounts:
    def __init__(self, view: View, scratch: Path, placeholders: Placeholders) -> None:
        self._scratch, self._placeholders = scratch / "files", placeholders
        self._scratch.mkdir()
        self._table = {_ROOT: Mount(Kind.EMPTY), EMPTY_FOLDER: Mount(Kind.EMPTY)}
        # Git would commit an empty file in a hidden one's place, but passes over or refuses a socket.
        os.mknod(dead := self._scratch / "socket", stat.S_IFSOCK)
        self._table[DEAD_SOCKET] = Mount(Kind.FILE, dead)
        self._empty_file = self._file(b"")
        self._links: set[Path] = set()
        self.guards: dict[Path, Path] = {}
        """Each path that is protected or covered on the host, and where its cover is inside."""
        self._add_shown(view)
        for path in view.hidden:
            self._hide(path)
        for path in view.unprotected:
            is_plain = follow(path)[0] == path and self.is_writable(path)
            if is_plain and self._make_mount_point(path, None) == path:
                self._bind(path, Kind.WRITABLE)
        for path, content in view.protected.items():
            self._protect(path, content)
        for path, content in view.files.items():
            self._add_file(path, content)
        self.redirected = [path for path in view.redirected if path in self.guards]
        """Bubblewrap makes these read-only, and `guard` then mounts a link on each."""
        for number, path in enumerate(self.redirected):
            self.guards[path] = GENERATED / f"links/{number}"
            self._table[self.guards[path]] = Mount(Kind.LINK, view.redirected[path])
        self._pin_parents()
        for path in view.empty:
            if self._kind_at(path) is Kind.PRIVATE:
                self._table[path] = Mount(Kind.EMPTY)
        for path, content in view.movable.items():
            self._protect(path, content)
        for link in self._links:
            if link not in self._table and self._kind_at(link) not in _OF_THE_HOST:
                self._table[link] = Mount(Kind.LINK, link.readlink())

    def shows(self, path: Path) -> bool:
        """Whether the host's own file is at this real path inside."""
        kind, source = self._table[self._holder(path)]
        return kind in _OF_THE_HOST and source is None

    def is_writable(self, path: Path) -> bool:
        """Whether the command can change the host's own file at this real path."""
        return self._table[self._holder(path)] == Mount(Kind.WRITABLE) and path not in self.guards

    def arguments(self) -> list[str]:
        arguments, last = ["--proc", "/proc", "--dev", "/dev"], []
        if os.geteuid() == 0:  # who needs no capability to change the kernel's settings
            arguments += ["--ro-bind", "/proc/sys", "/proc/sys"]
        for path in sorted(self._table, key=lambda path: path.parts):
            (kind, source), place = self._table[path], str(path)
            if kind is Kind.LINK:
                arguments += ["--symlink", str(source), place]
            elif kind is Kind.WRITABLE:
                arguments += ["--bind", str(source or path), place]
            elif kind in (Kind.READABLE, Kind.FILE):
                arguments += ["--ro-bind", str(source or path), place]
            elif path != _ROOT:
                arguments += ["--tmpfs", place]
            if kind is Kind.EMPTY:
                last += ["--remount-ro", place]
        return arguments + last

    def _holder(self, path: Path) -> Path:
        while path not in self._table:
            path = path.parent
        return path

    def _kind_at(self, path: Path) -> Kind:
        return self._table[self._holder(path)].kind

    def source(self, place: Path) -> Path:
        """Where on the host a path inside is kept."""
        holder = self._holder(place)
        source = self._table[holder].source
        return source / place.relative_to(holder) if source else place

    def _bind(self, place: Path, kind: Kind) -> None:
        source = self.source(place)
        self._table[place] = Mount(kind, None if source == place else source)

    def _place(self, path: Path) -> tuple[Path, list[Path]]:
        """Where a path leads inside, where only some of the host's links exist, and by which links."""
        place, links = follow(path, lambda link: link in self._links or self.shows(link))
        self._links.update(links)
        return place, links

    def _add_shown(self, view: View) -> None:
        for path in view.private:
            real, links = follow(path)
            self._table[real] = Mount(Kind.PRIVATE)
            self._links.update(links)
        for path, source in view.substitutes.items():
            self._table[self._place(path)[0]] = Mount(Kind.WRITABLE, source)
        hidden = [follow(path)[0] for path in view.hidden]
        writable = [follow(path)[0] for path in view.writable]
        wanted = [(path, Kind.READABLE) for path in view.readable]
        wanted += [(path, Kind.WRITABLE) for path in view.writable]
        shown = {}
        for path, kind in wanted:
            real, links = follow(path)
            others = [folder for folder in writable if folder != real]
            if any(is_within(link, others) for link in links) and not is_within(real, others):
                raise CannotConfine(
                    f"{path} leads to {real} by a link that a confined command could have made. "
                    "Name the real folder instead."
                )
            if not os.access(real, os.F_OK) or is_within(real, hidden):
                continue
            if is_within(path, view.substitutes):
                place = self._place(path.parent)[0] / path.name
                self._table[place] = Mount(kind, None if real == place else real)
            else:
                self._links.update(links)
                shown[real] = kind
        for real in sorted(shown, key=lambda path: path.parts):
            if not self.shows(real) or self._kind_at(real) not in (shown[real], Kind.WRITABLE):
                self._table[real] = Mount(shown[real])

    def _hide(self, path: Path) -> None:
        real, links = follow(path)
        for place in {real, self._place(path)[0]} if links else [real]:
            if self._kind_at(place) not in _OF_THE_HOST:
                continue
            if not os.access(source := self.source(place), os.F_OK):
                self.guards[place] = DEAD_SOCKET  # for when it appears
            elif source.is_dir():
                self._table[place], self.guards[place] = Mount(Kind.EMPTY), EMPTY_FOLDER
            else:
                is_work = self._kind_at(place) is Kind.WRITABLE
                self._table[place] = self._table[DEAD_SOCKET] if is_work else self._empty_file
                self.guards[place] = DEAD_SOCKET

    def _protect(self, path: Path, content: bytes | None) -> None:
        place, links = self._place(path)
        for link in links:
            if self._kind_at(link) is Kind.WRITABLE:
                self.guards[link] = link  # bubblewrap cannot mount on a link, so that is done later
        if self._kind_at(place) is Kind.WRITABLE:
            place = self._make_mount_point(place, content)
            self._bind(place, Kind.READABLE)
            self.guards[place] = place

    def _make_mount_point(self, place: Path, content: bytes | None) -> Path:
        """The place, once it exists, or else the nearest one above, in which it cannot be made."""
        above = self._holder(place)
        for name in place.relative_to(above).parts:
            step = above / name
            try:
                self._placeholders.hold(self.source(step), content if step == place else None)
            except OSError as error:
                if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR):
                    raise
                break
            above = step
        return above

    def _add_file(self, path: Path, content: bytes) -> None:
        self._protect(path, b"")
        place, file = self._place(path)[0], self._file(content)
        if place in self.guards:
            self.guards[place] = GENERATED / f"copies/{len(self._table)}"
            self._table[self.guards[place]] = file
        if self._kind_at(place) is Kind.READABLE and not self.source(place).exists():
            self._rebuild(next(above for above in place.parents if self.source(above).is_dir()))
        self._table[place] = file

    def _rebuild(self, folder: Path) -> None:
        """Show a read-only folder entry by entry, which leaves room for a new one."""
        for entry in self.source(folder).iterdir():
            if (place := folder / entry.name) in self._table:
                continue
            if entry.is_symlink():
                self._table[place] = Mount(Kind.LINK, entry.readlink())
            else:
                self._bind(place, Kind.READABLE)
        self._table[folder] = Mount(Kind.EMPTY)

    def _file(self, content: bytes) -> Mount:
        source = self._scratch / str(len(list(self._scratch.iterdir())))
        source.write_bytes(content)
        source.chmod(0o755 if content.startswith(b"#!") else 0o644)
        return Mount(Kind.FILE, source)

    def _pin_parents(self) -> None:
        """Make a mount point of each folder above a guarded path, so that none can be renamed."""
        added = [
            path
            for path, mount in self._table.items()
            if mount.source or mount.kind is Kind.PRIVATE
        ]
        paths = (*added, *filter(os.path.lexists, self.guards))
        parents = {path.parent for path in paths}
        for folder in parents.union(*(parent.parents for parent in parents)):
            if (kind := self._kind_at(folder)) is Kind.WRITABLE:
                self._bind(folder, Kind.WRITABLE)
            elif kind is Kind.PRIVATE:
                self._table[folder] = Mount(Kind.PRIVATE)
