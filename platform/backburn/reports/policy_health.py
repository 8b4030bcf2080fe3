"""How the active policies are doing: how often each fires, is overruled, or can never match."""

import asyncio
import re
from collections import Counter
from dataclasses import dataclass
from datetime import timedelta

from backburn.core import jsons
from backburn.core.access import Principal
from backburn.core.catalogue import names_tool
from backburn.engine.engine import Engine
from backburn.engine.stored_versions import outdated_packs, packs_in
from backburn.policyset.policy_set import ActivePolicy
from backburn.reports import statistics
from backburn.reports.projections import PROJECTIONS

PERIOD = timedelta(days=30)


@dataclass(frozen=True)
class Health:
    policy: ActivePolicy
    outcomes: Counter[str]
    unmatched: list[str]
    """The tools that it names and that no session has ever used."""


async def notes_on_active(engine: Engine) -> list[str]:
    """What an admin should know about the active version, though it runs."""
    control = engine.control.state
    holders = [
        *(person.principal for person in control.people.values() if not person.removed),
        *(token.principal for token in control.tokens.values()),
    ]
    approvers = [each.name for each in holders if each.may("approve")]
    return [
        *engine.control.policies.doubts(control.agents, approvers),
        *(
            f"The pack {pack.name} has a newer edition, which a pin or a rollback keeps out. "
            "Activate the file without `pin_packs` to take it on."
            for pack in await outdated_packs(engine)
        ),
    ]


async def policy_health(engine: Engine, person: Principal) -> list[Health]:
    person.require("browse")
    await PROJECTIONS.catch_up(engine.database)
    seen = list(await statistics.tools_seen(engine.database))
    outcomes = await statistics.policy_outcomes(engine.database, engine.clock() - PERIOD)
    policies = engine.control.policies.policies
    # A pack names the tools of many clients, so one that is never used there is no misspelling.
    unmatched = await asyncio.to_thread(_unmatched, policies, seen, await _named_by_packs(engine))
    return [
        Health(active, outcomes.get(active.name, Counter()), unmatched.get(active.name, []))
        for active in policies
    ]


async def _named_by_packs(engine: Engine) -> set[tuple[str, str]]:
    """Each policy's name, with each text in the packs' entry of that name."""
    number = engine.control.state.policy_set
    packs = await packs_in(engine, number) if number else {}
    return {
        (name, text)
        for pack in packs.values()
        for name, entry in pack.document["policies"].items()
        for text in jsons.strings(entry)
    }


def _unmatched(
    policies: list[ActivePolicy], seen: list[str], from_packs: set[tuple[str, str]]
) -> dict[str, list[str]]:
    # A plain name is looked up among the tools and their parts after each MCP prefix.
    plain = {
        *seen,
        *(tool[at.start() + 2 :] for tool in seen for at in re.finditer("(?=__)", tool)),
    }

    def matches(name: str) -> bool:
        is_glob = re.search(r"[*?[]", name)
        return name in plain or bool(is_glob and any(names_tool(name, tool) for tool in seen))

    return {
        active.name: [
            name
            for name in dict.fromkeys(active.policy.tool_names())
            if (active.name, name) not in from_packs and not matches(name)
        ]
        for active in policies
        if active.policy
    }
