"""Checking a policy that is to be attached to one session."""

from contextlib import suppress

from backburn.core import jsons, limits
from backburn.core.errors import Invalid, TooLarge
from backburn.core.jsons import Json
from backburn.engine.files.policy_file import problems_with_policy
from backburn.engine.files.yaml_files import describe
from backburn.engine.policies import policy_calls
from backburn.engine.policies.policy_set import DEADLINE
from backburn.engine.policies.registry import registry
from backburn.engine.policies.workers import PolicyFailure, Workers


async def check_attachable(workers: Workers, use: str, parameters: Json) -> None:
    if len(jsons.dumps(parameters)) > limits.PROPOSAL_BYTES:
        raise TooLarge("The parameters are over the limit of 64 KiB.")
    with suppress(LookupError):  # reported below, with a suggestion
        installed = registry().find(use)
        if not installed.built_in:
            # Its validators are third-party code too, here run on an agent's input.
            try:
                await workers.call(
                    use,
                    DEADLINE.total_seconds(),
                    policy_calls.validate,
                    installed.policy,
                    parameters,
                )
            except PolicyFailure as failure:
                raise Invalid(
                    f"{use} refused the parameters: {failure.detail or failure.summary}"
                ) from None
    if problems := problems_with_policy(use, parameters):
        raise Invalid(" ".join(map(describe, problems[:10])))
    policy = registry().find(use).policy.model_validate(parameters)
    if policy.rewrites:
        raise Invalid(f"{use} would rewrite payloads. An added policy can only ask or deny.")
    if policy.is_wide:
        raise Invalid(
            "An added policy is for one session, so its scope cannot be a user or an agent."
        )
