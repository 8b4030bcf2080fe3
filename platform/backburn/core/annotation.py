"""What a request does and where it goes, as typed values. `analysis.annotation` works them out."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Literal

from msgspec import Struct

from backburn.core.network import NetworkCall

CallEffect = Literal[
    "destroy",
    "force_push",
    "push",
    "leave_workspace",
    "read_secrets",
    "network",
    "upload",
    "publish",
    "approve",
    "tamper",
    "unresolved",
]


class Destination(Struct, frozen=True, gc=False):
    key: str
    """`kind:value`. Two spellings have one key only if every tool would take them for one place."""
    text: str
    """As it was written."""
    host: str | None = None
    """Set only if it is certain which host this reaches."""
    argument: str = ""
    """The argument that holds it, if the catalogue lists that under `destinations` or `content`."""
    in_content: bool = False
    """It is a link in what is sent, and does not say where the call itself goes."""

    @property
    def kind(self) -> str:
        """`mail`, `url`, `number` or `name`."""
        return self.key.partition(":")[0]

    @property
    def value(self) -> str:
        return self.key.partition(":")[2]

    def is_within(self, domains: Sequence[str]) -> bool:
        return self.host is not None and any(f".{self.host}".endswith(f".{d}") for d in domains)


class Outgoing(Struct, frozen=True):
    """What a call sends, and where."""

    destinations: tuple[Destination, ...] = ()
    has_content: bool = False
    leaves: bool = False
    is_addressed: bool = False
    """An argument that the catalogue describes says where it goes."""
    is_blind: bool = False
    """It may send something out, and nothing says where."""


class FilePath(Struct, frozen=True, gc=False):
    path: str
    """With `.` and `..` resolved."""
    text: str
    """As it was written."""
    is_read: bool
    is_changed: bool
    from_earlier_folder: bool = False
    """The same text taken from a folder that the script has left, in case a `cd` failed."""

    def __str__(self) -> str:
        return self.path


ANY_REMOTE, DEFAULT_REMOTE = "*", ""
"""For a setting that could affect any remote, and for one that says where a bare push goes."""


class PushedRef(Struct, frozen=True, gc=False):
    source: str
    """`HEAD`, or what the command calls it. Empty if the ref is deleted."""
    destination: str = ""
    """Empty if Git works it out from the source."""


class Switch(Struct, frozen=True, gc=False):
    """A change of the branch that is checked out."""

    folder: str = ""
    branch: str = ""
    """Empty if it is not certain which branch that leaves checked out, or where."""
    may_be_path: bool = False
    """As in `git checkout NAME`, which restores a file if there is no such branch."""


class GitPush(Struct, frozen=True):
    folder: str | None
    """None if it is not certain in which folder it runs, or on which machine."""
    remote: str
    """A name or an address. Empty if Git's settings choose."""
    refs: tuple[PushedRef, ...]
    is_plain: bool
    """No option makes it push more than `refs`, or do more than push."""
    overwrites: bool
    """It forces or deletes."""
    after: Switch | None = None
    """The script's own change of branch, if one may come first."""


class Post(Struct, frozen=True, gc=False):
    """An issue, a pull request, a comment or a label that `gh` writes."""

    folder: str | None
    repository: str
    """As owner/name. Empty for the folder's own."""


class GitActions(Struct, frozen=True):
    """What a script does with `git` and `gh`."""

    pushes: tuple[GitPush, ...] = ()
    posts: tuple[Post, ...] = ()
    other_effects: frozenset[CallEffect] = frozenset()
    """The effects that it would have without those."""
    is_otherwise_blind: bool = False
    """Something other than those sends data without saying where."""
    switch: Switch | None = None
    """Its last change of branch, if it succeeds."""
    tags: tuple[str, ...] = ()
    """Those that it makes."""
    changed_remotes: tuple[str, ...] = ()
    """Those that it adds or changes."""
    is_redirected: bool = False
    """A variable or an option could send its pushes and posts elsewhere than they say."""
    redirects_later: bool = False
    """It exports such a variable, which a shell may keep for later calls."""
    makes_repository: bool = False
    """It does so anywhere, other than by `adds_submodule`."""
    adds_submodule: bool = False
    """To a repository in the workspace, so the new one is there too."""
    worktrees: tuple[tuple[str, str], ...] = ()
    """For each that it adds, the folder that it does so in, and the new one."""
    brought_in: str = ""
    """What it puts within reach of a push that is not the project's own: a path, or a description."""


class Annotation(Struct, frozen=True, dict=True):
    """The facts about a request that policies share. Only a call has more than labels."""

    labels: frozenset[str]
    """`untrusted` and `confidential`, for what it brings into the session."""
    own_labels: frozenset[str]
    """Without those that it inherits from a shared store."""
    effects: frozenset[CallEffect] = frozenset()
    paths: tuple[FilePath, ...] = ()
    commands: tuple[tuple[str, ...], ...] = ()
    repositories: tuple[str, ...] = ()
    """Each owner/name that it changes on a server. Here and below, "" is one that it does not name."""
    branches: tuple[str, ...] = ()
    repositories_read: tuple[str, ...] = ()
    run_later: tuple[str, ...] = ()
    """The files that it changes which something will run later, unjudged, such as a Git hook."""
    outside: tuple[tuple[str, bool], ...] = ()
    """Each path outside the workspace that it changes or works in, and whether that is surely a folder."""
    git: GitActions = GitActions()
    clients: tuple[str, ...] = ()
    """The coding clients that it starts, if nothing else makes it unresolved."""
    is_partial: bool = False
    """Some of its script was not read, so it may do anything else too."""
    unread: str = ""
    """The first command that makes it unresolved, if one alone does, with … for what is not known."""
    network: NetworkCall | None = None
    """Set for a confined program's request or connection."""
    _find_outgoing: Callable[[], Outgoing] = Outgoing

    @cached_property
    def outgoing(self) -> Outgoing:
        """Worked out only if it is read, since that searches all of a call's text for addresses."""
        return self._find_outgoing()

    @property
    def destinations(self) -> tuple[Destination, ...]:
        return self.outgoing.destinations
