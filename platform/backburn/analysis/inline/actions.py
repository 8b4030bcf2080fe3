"""What a piece of code does, in the terms of the shell commands that would do the same."""

from dataclasses import dataclass, field
from typing import NamedTuple

from backburn.core.annotation import CallEffect


class Started(NamedTuple):
    """A program's words, or a script for a shell."""

    command: list[str] | str
    folder: str = ""


class Argument(NamedTuple):
    """A text that is given to a function of some library."""

    function: str
    keyword: str
    value: str


@dataclass
class Actions:
    found: set[CallEffect] = field(default_factory=set)
    read: list[str] = field(default_factory=list)
    written: list[str] = field(default_factory=list)
    listed: list[str] = field(default_factory=list)
    entered: list[str] = field(default_factory=list)
    started: list[Started] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    """What it gives to the scripts that it starts."""
    variables_read: list[str] = field(default_factory=list)
    variables_set: list[tuple[str, str]] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    """Every text that it spells or puts together, but for those that it only prints."""
    arguments: list[Argument] = field(default_factory=list)
    word_lists: list[list[str]] = field(default_factory=list)
    """The lists that it gives to a library, which may take one for a command line."""
    settings_read: list[str] = field(default_factory=list)
    """The last name of each value that it takes from a library, as in `settings.SECRET_KEY`."""
    work: int = 0
    """The steps that it took to read."""
    imports_a_library: bool = False
    calls_a_library: bool = False
    """Some of what it calls is not known, and may do anything with any of its texts."""

    def doubt(self) -> None:
        self.found.add("unresolved")

    def run(self, program: str, *paths: str) -> None:
        """It does what this program, with its options, would do with these paths."""
        operands = [f"./{path}" if path.startswith("-") else path for path in paths]
        self.started.append(Started([*program.split(), *operands]))
