"""How the active policies are doing: how often each fires, is overruled, or can never match."""

from collections import Counter
from dataclasses import dataclass
from datetime import timedelta

from backburn.core.access import Principal
from backburn.core.catalogue import names_tool
from backburn.engine.engine import Engine
from backburn.engine.policies.policy_set import ActivePolicy
from backburn.log import follow, statistics

PERIOD = timedelta(days=30)


@dataclass(frozen=True)
class Health:
    policy: ActivePolicy
    outcomes: Counter[str]
    unmatched: list[str]
    """The tools that it names and that no session has ever used."""


async def policy_health(engine: Engine, person: Principal) -> list[Health]:
    person.require("browse")
    await follow.catch_up(engine.database)
    seen = [tool for tool, _ in await statistics.tools_seen(engine.database)]
    outcomes = await statistics.policy_outcomes(engine.database, engine.clock() - PERIOD)
    return [
        Health(
            active,
            outcomes.get(active.name, Counter()),
            [
                name
                for name in dict.fromkeys(active.policy.tool_names() if active.policy else [])
                if not any(names_tool(name, tool) for tool in seen)
            ],
        )
        for active in engine.control.policies.policies
    ]
