"""Loading what the rules ask for from the log: earlier events, and earlier versions of the policies."""

from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from backburn.core.control import Control
from backburn.core.past import NotLoaded, Past, Terms
from backburn.engine.engine import Engine
from backburn.log import read
from backburn.policyset.policy_set import PolicySet

P = ParamSpec("P")
T = TypeVar("T")


async def with_past(
    engine: Engine,
    stream: str,
    rule: Callable[Concatenate[Control, Past, P], T],
    *arguments: P.args,
    **keywords: P.kwargs,
) -> T:
    """Run a pure rule about a session tree, loading whatever it turns out to need. Most need nothing."""
    past = Past()
    while True:
        try:
            return rule(engine.control.state, past, *arguments, **keywords)
        except NotLoaded as missing:
            what, version = missing.what, missing.version
        if what == "entry":
            past.entries[version] = await read.entry(engine.database, stream, version)
        else:
            past.terms[version] = _terms(await engine.control.policies_at(version))


def _terms(policies: PolicySet) -> Terms:
    """A policy that was added to a session is not among them, as it never changes."""
    entries = {policy.name: policy.entry for policy in policies.policies if not policy.shadow}
    asked: dict[str, object] = {
        name: (entry.use, entry.parameters, entry.approval.model_dump(exclude={"timeout"}))
        for name, entry in entries.items()
    }
    return Terms(asked, policies.catalogue)
