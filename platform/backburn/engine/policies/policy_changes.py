"""Earlier versions of the policies, and whether a card still asks what they ask now."""

from weakref import WeakKeyDictionary

from backburn.core.events import Ruling
from backburn.core.records import CONTROL_STREAM
from backburn.engine.engine import Engine
from backburn.engine.policies.policy_set import PolicySet
from backburn.log import read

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

    A change to the tool's own entry edits them all. The rest of the catalogue is of no account.
    """
    if policy_set == engine.control.state.policy_set:
        return [], []
    then, now = await policy_set_at(engine, policy_set), engine.control.policies
    before, after = _terms(then), _terms(now)
    gone = [ask for ask in asks if ask.name in before and ask.name not in after]
    is_redefined = then.catalogue.tool(tool) != now.catalogue.tool(tool)
    edited = [
        ask
        for ask in asks
        if ask not in gone and (is_redefined or before.get(ask.name) != after.get(ask.name))
    ]
    return edited, gone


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
