"""The state of the stream in which MCP servers' definitions of their tools are recorded."""

from msgspec import Struct

from backburn.core.errors import TooLarge
from backburn.core.events import ToolDefined
from backburn.core.records import Entry, Head

_MOST_FOR_AN_AGENT = 50_000
_CHANGES_KEPT = 20


class DefinitionsState(Struct):
    head: Head
    latest: dict[str, dict[str, tuple[str, int]]] = {}
    """By tool and agent, the latest digest and version."""
    changes: dict[str, list[int]] = {}
    """By agent, the versions of its last few changes to a definition."""

    @property
    def weight(self) -> int:
        return 0  # there is one such stream, and it is always wanted

    def evolve(self, entry: Entry) -> None:
        event, version = entry.record.event, entry.record.version
        if isinstance(event, ToolDefined):
            if event.changed:
                changes = [*self.changes.get(event.agent, []), version]
                self.changes[event.agent] = changes[-_CHANGES_KEPT:]
            self.latest.setdefault(event.tool, {})[event.agent] = event.digest, version
        self.head = Head.after(entry)

    def news(self, agent: str, digests: dict[str, str]) -> list[ToolDefined]:
        """An event for each of these tools that is new or has changed."""
        events = []
        for tool, digest in digests.items():
            known = self.latest.get(tool, {}).get(agent)
            if not known or known[0] != digest:
                events.append(ToolDefined(agent, tool, digest, changed=bool(known)))
        # Each agent has a limit of its own, and at that limit can still report a changed tool.
        new = sum(not event.changed for event in events)
        if new and new + sum(agent in each for each in self.latest.values()) > _MOST_FOR_AN_AGENT:
            raise TooLarge(f"{agent} is at its limit of {_MOST_FOR_AN_AGENT:,} defined tools.")
        return events
