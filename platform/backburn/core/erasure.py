"""What a session carries across an erasure, so that it can go on from a state no looser than before.

Each policy's state is reduced to what quotes no content, and kept as the erasure's own content:
`states`, by `key_of`, and `has_lost_policy`, as a policy that was added to the session is content.
"""

from msgspec import Struct

from backburn.core.events import Decided, Ruling
from backburn.core.jsons import Json
from backburn.core.records import Content

ASK_TO_RESUME = Ruling(
    "(erasure)",  # no policy can have this name
    "1",
    "ask",
    "This session was erased, and a policy does not know its past. Approving lets it go on without that.",
)


ERASED_WORKSPACE = "/(erased)"
"""Until a prompt gives the workspace again, every folder is outside it."""


def key_of(name: str, use: str) -> str:
    return f"{use}/{name}"


def states_in(erasure: Content | None) -> dict[str, Json]:
    return erasure["states"] if erasure else {}


class Resumption(Struct, frozen=True):
    """Which policies may judge an erased session without a person's leave."""

    has_lost_policy: bool
    carried: tuple[str, ...]
    approved: tuple[str, ...] = ()
    """The names of those that a person has let start afresh."""

    @staticmethod
    def after(erasure: Content | None) -> "Resumption":
        has_lost_policy = erasure["has_lost_policy"] if erasure else True
        return Resumption(has_lost_policy, tuple(states_in(erasure)))

    def covers(self, name: str, use: str) -> bool:
        return name in self.approved or key_of(name, use) in self.carried

    def lacks(self, stateful: tuple[tuple[str, str], ...]) -> bool:
        """Whether any of these policies would judge as if the erased past had not happened."""
        return self.has_lost_policy or not all(self.covers(*policy) for policy in stateful)

    def evolve(self, event: Decided) -> "Resumption":
        names = [ruling.name for ruling in event.policies]
        if event.verdict != "allow" or ASK_TO_RESUME.name not in names:
            return self
        return Resumption(False, self.carried, (*self.approved, *names))
