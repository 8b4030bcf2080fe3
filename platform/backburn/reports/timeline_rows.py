"""Laying out a timeline: a confined program's requests go under its command, and long runs are folded."""

from dataclasses import dataclass, field
from itertools import groupby

from backburn.core.events import Decided
from backburn.core.records import Entry

_LONGEST_UNFOLDED = 5
_SITES_NAMED = 3


@dataclass(frozen=True)
class Row:
    entry: Entry
    requests: list["Row | Fold"] = field(default_factory=list)
    """Those that its command made."""


@dataclass(frozen=True)
class Fold:
    """Requests in a row that all had the same verdict, for the same reason."""

    entries: list[Entry]

    @property
    def one_for_each_site(self) -> list[Entry]:
        firsts: dict[str | None, Entry] = {}
        for entry in self.entries:
            firsts.setdefault(entry.decision.site, entry)
        return list(firsts.values())

    @property
    def samples(self) -> list[Entry]:
        return self.one_for_each_site[:_SITES_NAMED]


def is_request(entry: Entry) -> bool:
    event = entry.record.event
    return isinstance(event, Decided) and event.site is not None


def may_be_folded(entry: Entry) -> bool:
    """A request that opens a card is always in sight."""
    return is_request(entry) and entry.decision.expires_at is None


def command_of(entry: Entry) -> int | None:
    return entry.decision.during if is_request(entry) else None


def laid_out(entries: list[Entry], opened: int | None) -> list[Row | Fold]:
    """`entries` are in order. The one at the version `opened` is not folded."""
    commands = {entry.record.version for entry in entries if not is_request(entry)}
    made_by: dict[int | None, list[Entry]] = {}
    for entry in entries:
        command = command_of(entry)
        made_by.setdefault(command if command in commands else None, []).append(entry)
    rows = _folded(made_by.get(None, []), opened)
    for row in rows:
        if isinstance(row, Row):
            row.requests.extend(_folded(made_by.get(row.entry.record.version, []), opened))
    return rows


def _folded(entries: list[Entry], opened: int | None) -> list[Row | Fold]:
    def likeness(entry: Entry) -> tuple[str, str] | None:
        if not may_be_folded(entry) or entry.record.version == opened:
            return None
        return entry.decision.verdict, entry.decision.reason

    rows: list[Row | Fold] = []
    for key, group in groupby(entries, likeness):
        run = list(group)
        if key and len(run) > _LONGEST_UNFOLDED:
            rows.append(Fold(run))
        else:
            rows += map(Row, run)
    return rows


def in_sight(rows: list[Row | Fold]) -> list[Entry]:
    """The entries whose content the rows show."""
    found = []
    for row in rows:
        found += row.samples if isinstance(row, Fold) else [row.entry, *in_sight(row.requests)]
    return found
