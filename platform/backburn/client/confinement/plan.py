"""What a confined command is given. Each part of the launcher adds what it needs."""

from dataclasses import dataclass, field
from pathlib import Path

from backburn.client.confinement.links import follow

# The sandbox has a loopback of its own, so these are always free.
API_PORT, PROXY_PORT = 18470, 18471
GENERATED = Path("/run/backburn")
"""Inside, the folder for files that the launcher makes."""
NOTHING_RAN = 125
"""The launcher's exit status if the command was never started."""


class CannotConfine(Exception):
    """Nothing was run. The message says why, and what to do."""


@dataclass
class Plan:
    command: list[str]
    workspace: Path
    home: Path
    scratch: Path
    """A private folder outside, which lasts for this run and is not shown inside."""
    outside: dict[str, str]
    """The launcher's own environment."""
    readable: list[Path] = field(default_factory=list)
    writable: list[Path] = field(default_factory=list)
    protected: list[Path] = field(default_factory=list)
    """Within what is writable: these cannot be made, changed, moved or removed."""
    hidden: list[Path] = field(default_factory=list)
    """Out of sight, even within what is shown."""
    files: dict[Path, bytes] = field(default_factory=dict)
    """Shown read-only, in place of anything at the same path."""
    mounts: dict[Path, Path] = field(default_factory=dict)
    """For a path inside, the folder outside that is shown there, writable. Other entries may lie within."""
    variables: dict[str, str] = field(default_factory=dict)
    """Set inside."""
    passed: set[str] = field(default_factory=set)
    """The names of variables that go inside even if they look like secrets."""
    issued: set[str] = field(default_factory=set)
    """Tokens that a provider has given, during this run, in exchange for the engineer's own."""
    tunnelled: list[str] = field(default_factory=list)
    """Patterns for hosts whose TLS is not ended, as programs pin their certificates or show their own."""

    def writable_folders(self) -> list[Path]:
        """The real paths of the workspace and the other folders that the command can change."""
        return [follow(self.workspace / folder)[0] for folder in (self.workspace, *self.writable)]
