"""Finding which of an ask's places are known. Live decisions, scenarios and backtests all use this."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from backburn.core import limits
from backburn.core.control import Control
from backburn.core.destinations import SCOPES, DestinationState, destination_stream, digest_of
from backburn.core.events import ApprovalRule
from backburn.core.places import Place
from backburn.core.policy import Request
from backburn.core.records import Head
from backburn.core.verdicts import Judgement

Load = Callable[[list[str]], Awaitable[dict[str, DestinationState]]]
"""Gives the state of each of these streams."""


@dataclass(slots=True)
class Recall:
    """For one request."""

    load: Load
    control: Control
    root: str
    """The stream of its session tree."""
    upto: int | None = None
    """For a request of the past, the version of the control stream that it read."""
    given: frozenset[Place] = frozenset()
    """For a scenario, places that count as known whatever their streams say."""
    read: dict[str, Head] = field(default_factory=dict)
    """Where each stream that was looked at ended."""

    async def known(
        self, request: Request, ask: Judgement, rule: ApprovalRule | None
    ) -> dict[Place, DestinationState]:
        places = dict.fromkeys((*ask.places, *ask.alternatives))
        if not places or len(places) > limits.PLACES_PER_LOOKUP:
            return {}
        place_of: dict[str, Place] = {}
        for place in places:
            digest = digest_of(place, request.fingerprint)
            for scope in SCOPES:
                stream = destination_stream(digest, scope, self.root, request.agent, request.user)
                place_of[stream] = place
        known: dict[Place, DestinationState] = {}
        # The widest scope comes last and wins, so that use keeps it from expiring.
        states = await self.load(list(place_of))
        for stream, place in place_of.items():
            state = states[stream]
            self.read.setdefault(stream, state.head)
            is_known = state.is_known(self.control, request.at, upto=self.upto)
            if (is_known and state.answers(rule, request.user)) or place in self.given:
                known[place] = state
        return known
