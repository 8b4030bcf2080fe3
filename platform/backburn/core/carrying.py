"""What a session carries across an erasure, so that it can go on from a state no looser than before.

Each policy's state is reduced to what quotes no content, and kept as the erasure's own content.
"""

from backburn.core.events import Decided, Ruling
from backburn.core.jsons import Json
from backburn.core.records import Content

ASK_TO_RESUME = Ruling(
    "(erasure)",  # no policy can have this name
    "1",
    "ask",
    "This session was erased, and a policy lost what it knew. Approving lets it go on without that.",
)


def carried(states: dict[tuple[str, str], Json], *, is_whole: bool) -> Content:
    """`states` are by each policy's name and `use`."""
    return {
        "states": {f"{use}/{name}": state for (name, use), state in states.items()},
        "whole": is_whole,
    }


def state_in(erasure: Content | None, name: str, use: str) -> Json:
    return erasure["states"].get(f"{use}/{name}") if erasure else None


def is_whole(erasure: Content | None) -> bool:
    return bool(erasure and erasure["whole"])


def was_let_resume(event: Decided) -> bool:
    return event.verdict == "allow" and any(r.name == ASK_TO_RESUME.name for r in event.policies)
