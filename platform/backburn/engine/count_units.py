"""Refusing a version that would read a user's or an agent's counts wrongly, or forget them."""

from backburn.core.catalogue import names_tool
from backburn.core.errors import Invalid
from backburn.core.jsons import Json
from backburn.core.policy import Counting
from backburn.engine.engine import Engine
from backburn.engine.stored_versions import content_of
from backburn.policyset.policy_set import PolicySet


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
            if name in changed and (misreading := _misreading(old, changed[name])):
                raise Invalid(
                    f"policies.{name}: under this name, version {number} counted {misreading}. "
                    "Give the policy another name, which starts a new count."
                )
        ended = began


def _misreading(old: Counting, new: Counting) -> str | None:
    if old.scope != new.scope:
        return f"for each {old.scope}, and those counts would be forgotten"
    for key, unit in old.units.items():
        if new.units.get(key, unit) != unit:
            return f"{unit}, and those amounts would be read as {new.units[key]}"
    for tool in old.tools:
        if not any(names_tool(pattern, tool) for pattern in new.tools):
            return f"calls of {tool}, which would be read as calls of other tools"
    return None


def _countings(document: Json) -> dict[str, Counting]:
    policies = PolicySet({"policies": document["policies"]}).policies
    return {each.name: each.counting for each in policies if each.counting}
