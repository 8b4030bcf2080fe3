"""One session under a policy document, with no server."""

import asyncio
import json

from backburn.policyset.policy_file import parse_policy_file
from backburn.policyset.policy_set import PolicySet
from backburn.policyset.scenarios import Play, Scenario, ScenarioStep


def policies(**document):
    return PolicySet(parse_policy_file(json.dumps(document), "test").document)


def allows(policy_set, history, tool, arguments):
    """Whether a call is allowed after these scenario steps, which must go as they expect."""
    steps = [ScenarioStep(**step) for step in (*history, {"call": tool, "arguments": arguments})]

    async def play():
        session = Play(Scenario(name="test", steps=steps), policy_set, workers=None)
        return [await session.take(step) for step in steps]

    *earlier, problem = asyncio.run(play())
    assert not any(earlier), earlier
    assert "failed with an error" not in (problem or ""), problem
    return problem is None
