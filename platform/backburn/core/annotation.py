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
    is_partial: bool = False
    """Some of its script was not read, so it may do anything else too."""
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
