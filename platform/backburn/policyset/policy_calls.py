"""The calls into a policy's code, and the checks on what it gives back.

They are plain functions so that the same ones run in this process or in a worker.
"""

import msgspec
from msgspec.structs import replace

from backburn.core import jsons
from backburn.core.jsons import Json
from backburn.core.policy import Policy, Request, State, Step
from backburn.core.verdicts import Judgement

_REASON_CHARACTERS = 500
_PAYLOAD_TYPES = {"prompt": str, "call": dict, "result": object, "usage": dict}


class Unstarted:
    """Stands for the state before any step. None cannot, because it is a valid state."""


def _started(policy: Policy, state: State) -> State:
    return policy.start() if state is Unstarted else state


def fold(policy: Policy, state: State, steps: list[Step]) -> State:
    state = _started(policy, state)
    for step in steps:
        folded = policy.fold(state, step)
        if folded is None and state is not None:
            raise TypeError("fold() must return the state")
        state = folded
    return state


def judge(policy: Policy, state: State, request: Request) -> Judgement:
    return policy.judge(_started(policy, state), request)


def rewrite(policy: Policy, state: State, request: Request) -> Json:
    payload = policy.rewrite(_started(policy, state), request)
    if not isinstance(payload, _PAYLOAD_TYPES[request.kind]):
        raise TypeError(
            f"rewrite() turned a {request.kind}'s payload into {type(payload).__name__}"
        )
    return payload


def carry(policy: Policy, state: State) -> Json:
    return jsons.loads(jsons.dumps(policy.carry(_started(policy, state))))


def show(policy: Policy, state: State) -> Json:
    return policy.show(_started(policy, state))


def validate(policy: type[Policy], parameters: Json) -> None:
    policy.model_validate(parameters)


def checked(call: str, value: object) -> object:
    """Hold a third party's answer to the contract. Built-ins are held to it by their tests."""
    if call != "judge":
        if (plain := jsons.parse(jsons.dumps(value))) != value:
            raise TypeError(f"{call}() must give plain JSON: no tuples, and only strings as keys")
        return plain
    if not isinstance(value, Judgement):
        raise TypeError(f"judge() must return a Judgement, not {type(value).__name__}")
    judgement = msgspec.convert(msgspec.to_builtins(value), Judgement)
    if judgement.risk and max(map(abs, msgspec.structs.astuple(judgement.risk))) > 2**53:
        raise ValueError("judge() gave a risk too large to record")
    reason = "".join(c if c.isprintable() else " " for c in judgement.reason[:_REASON_CHARACTERS])
    return replace(judgement, reason=reason, counts=(), labels=())
