"""Earlier versions of the policies, and whether a card still asks what they ask now."""

from weakref import WeakKeyDictionary

from backburn.core.control import Control
from backburn.core.events import Ruling
from backburn.core.records import CONTROL_STREAM
from backburn.engine.engine import Engine
from backburn.log import read
from backburn.policyset.policy_set import PolicySet

_KEPT = 16
# By the active set, so that they are dropped with it.
_earlier: WeakKeyDictionary[PolicySet, dict[int, PolicySet]] = WeakKeyDictionary()


async def policy_set_at(engine: Engine, version: int) -> PolicySet:
    if version == engine.control.state.policy_set:
        return engine.control.policies
    kept = _earlier.setdefault(engine.control.policies, {})
    if version not in kept:
        entry = await read.entry(engine.database, CONTROL_STREAM, version)
        if len(kept) >= _KEPT:
            kept.clear()
        kept[version] = PolicySet(entry.content and entry.content["document"] if entry else {})
    return kept[version]


async def changed_asks(
    engine: Engine, asks: tuple[Ruling, ...], tool: str, policy_set: int
) -> tuple[list[Ruling], list[Ruling]]:
    """The asks whose policy has been edited since that version, and those whose policy is gone.

    A change to the tool's own entry edits them all. The rest of the catalogue is of no account, and
    nor is an upgrade of the packs: whatever more that holds is a topic that was not on the card.
    """
    if policy_set == engine.control.state.policy_set:
        return [], []
    first, last = _terms(await policy_set_at(engine, policy_set)), _terms(engine.control.policies)
    gone = [ask for ask in asks if ask.name in first and ask.name not in last]
    names: set[str] = set()
    for start, end in _between_upgrades(engine.control.state, policy_set):
        then, later = await policy_set_at(engine, start), await policy_set_at(engine, end)
        before, after = _terms(then), _terms(later)
        is_redefined = then.catalogue.tool(tool) != later.catalogue.tool(tool)
        names |= {a.name for a in asks if is_redefined or before.get(a.name) != after.get(a.name)}
    return [ask for ask in asks if ask.name in names and ask not in gone], gone


def _between_upgrades(control: Control, since: int) -> list[tuple[int, int]]:
    """The first and last version of each run of people's edits."""
    runs = [(since, since)]
    for version, (_, activated) in control.policy_history.items():
        if version > since and activated.origin == "upgrade":
            runs.append((version, version))
        elif version > since:
            runs[-1] = runs[-1][0], version
    return [(start, end) for start, end in runs if start != end]


def _terms(policies: PolicySet) -> dict[str, object]:
    """What each enforced policy asks, and who may answer. One added to a session never changes."""
    return {
        policy.name: (
            policy.entry.use,
            policy.entry.parameters,
            policy.entry.approval.model_dump(exclude={"timeout"}),
        )
        for policy in policies.policies
        if not policy.shadow
    }
