"""Refusing a version that would read a user's or an agent's counts as amounts of something else."""

from backburn.core.errors import Invalid
from backburn.core.jsons import Json
from backburn.core.policy import Counting
from backburn.engine.engine import Engine
from backburn.engine.policies.policy_set import PolicySet
from backburn.engine.policies.stored_versions import content_of


async def check_count_units(engine: Engine, document: Json) -> None:
    """Looks at each version that was active within a new or changed count's window."""
    active = {each.name: each.counting for each in engine.control.policies.policies}
    changed = {name: new for name, new in _countings(document).items() if new != active.get(name)}
    now = ended = engine.clock()
    for number, (began, _) in reversed(list(engine.control.state.policy_history.items())):
        changed = {name: new for name, new in changed.items() if ended > now - new.window}
        if not changed:
            return
        for name, old in _countings((await content_of(engine, number))["document"]).items():
            if (new := changed.get(name)) and new.scope == old.scope:
                for key, unit in old.units.items():
                    if new.units.get(key, unit) != unit:
                        raise Invalid(
                            f"policies.{name}: version {number} counted {unit} for each {old.scope} "
                            f"under this name, and those amounts would be read as {new.units[key]}. "
                            "Give the policy another name, which starts a new count."
                        )
        ended = began


def _countings(document: Json) -> dict[str, Counting]:
    policies = PolicySet({"policies": document["policies"]}).policies
    return {each.name: each.counting for each in policies if each.counting}
