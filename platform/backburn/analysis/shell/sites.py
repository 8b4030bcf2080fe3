"""Where a command stands in a script, and what it gets as input there."""

import re
from bisect import bisect_left
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from backburn.analysis.effects import CallEffects
from backburn.analysis.shell.environment import Environment
from backburn.analysis.shell.grammar import LONGEST_SCRIPT
from backburn.analysis.shell.syntax import Command, Script
from backburn.analysis.unknown import UNKNOWN

DEEPEST_SCRIPT = 8


@dataclass
class Budget:
    """What is left of the work that one call may take."""

    scripts: int = 128
    words: int = 100_000
    characters: int = 2 * LONGEST_SCRIPT

    @property
    def is_spent(self) -> bool:
        return min(self.scripts, self.words, self.characters) < 0


@dataclass
class Frame:
    """A script that is being analysed."""

    script: Script
    depth: int
    feed: "Site | None"
    """The command that started it, whose input it shares."""
    inputs_read: set[tuple[str, int]] = field(default_factory=set)
    has_lost_values: bool = False
    """A program that is not known got an argument that is not known."""


class Site(NamedTuple):
    """Where a command stands, and how it was reached."""

    frame: Frame
    command: Command
    wrappers: int = 0
    is_guess: bool = False
    """It was found among the arguments of a program that may not run it."""

    @property
    def has_feed(self) -> bool:
        return bool(self.command.feed or (self.frame.feed and self.frame.feed.has_feed))

    @property
    def is_direct(self) -> bool:
        """The call's own script runs it, perhaps under `timeout`, and gives it no input."""
        is_bare = self.wrappers == int(self.command.words[:1] == ["timeout"])
        return is_bare and not (self.frame.depth or self.is_guess or self.has_feed)

    @property
    def plain_document(self) -> str:
        """The here-document that is surely its whole input, if nothing is filled into it."""
        text, is_expanded = self.command.document or ("", False)
        is_filled_in = UNKNOWN in text or (is_expanded and re.search(r"[$`\\]", text))
        return "" if is_filled_in or self.wrappers or self.is_guess else text

    def inputs(self, reader: str, budget: Budget, *, anywhere: bool = False) -> list[str]:
        """The texts in the script that it may get as input. Each kind of reader sees each once."""
        frame, texts = self.frame, []
        inputs, feed = frame.script.inputs, self.command.feed
        if anywhere or feed:
            start, end = feed if feed and not anywhere else (0, 4 * LONGEST_SCRIPT)
            numbers = range(bisect_left(inputs, (start,)), bisect_left(inputs, (end,)))
            budget.words -= len(numbers)
            texts = [inputs[n][1] for n in numbers if (reader, n) not in frame.inputs_read]
            frame.inputs_read.update((reader, n) for n in numbers)
        return texts + (frame.feed.inputs(reader, budget, anywhere=anywhere) if frame.feed else [])


class Reader(Protocol):
    """The analysis of a call, to which a program hands whatever it runs in turn."""

    effects: CallEffects
    budget: Budget
    environment: Environment

    def run(self, words: list[str], site: Site) -> None: ...

    def script(self, text: str, site: Site) -> None: ...

    def nested(self, text: str, site: Site, *, shares_input: bool = False) -> None: ...

    def assign(self, name: str, value: str, site: Site) -> None: ...

    def run_input(self, site: Site) -> None: ...

    def run_document(self, text: str, site: Site) -> None: ...

    def is_fed(self, site: Site) -> bool: ...
