"""Ending known destinations. They begin with an answer, in `approvals.py`."""

import re
from collections.abc import Callable

from backburn.core.access import Principal
from backburn.core.destinations import DestinationState
from backburn.core.errors import NotFound
from backburn.core.events import DestinationForgotten
from backburn.core.records import Change, Draft
from backburn.engine.engine import Engine
from backburn.engine.execute import Attempt, execute

_NOT_KNOWN = "There is no known destination with that id. It may have been forgotten, or expired."


async def forget(engine: Engine, person: Principal, id: str) -> None:
    person.require_to_withdraw()
    if not re.fullmatch("[0-9a-f]{32}", id):
        raise NotFound(_NOT_KNOWN)

    def forgetting(state: DestinationState) -> list[Draft]:
        if not state.is_known(engine.control.state, engine.clock()):
            raise NotFound(_NOT_KNOWN)
        return [(DestinationForgotten(person.name), None)]

    await change_destinations(engine, [id], forgetting)


async def change_destinations(
    engine: Engine, streams: list[str], drafts_for: Callable[[DestinationState], list[Draft]]
) -> None:
    """Append to each of these streams what a rule gives for its state, all in one commit."""

    async def decide(_: Attempt) -> Change:
        states = await engine.destinations.current(streams)
        return Change(elsewhere=[(state.head, drafts_for(state)) for state in states.values()])

    await execute(engine, engine.control, decide)
    engine.destinations.drop(streams)
