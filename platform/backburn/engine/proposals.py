"""Attaching a policy to one session, as an agent proposes or a reviewer decides."""

import re
from contextlib import suppress

from backburn.analysis.masking import Masker
from backburn.core import jsons, limits
from backburn.core.access import Principal
from backburn.core.errors import Invalid, TooLarge
from backburn.core.jsons import Json
from backburn.core.session import Attachment
from backburn.core.settings import POLICY_NAME
from backburn.engine.engine import Engine
from backburn.engine.execute import change_session
from backburn.files.problems import describe
from backburn.policyset import policy_calls
from backburn.policyset.isolation import PolicyFailure, Workers
from backburn.policyset.policy_file import problems_with_policy
from backburn.policyset.policy_set import DEADLINE
from backburn.policyset.registry import registry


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
    if policy.counting:
        raise Invalid(
            "An added policy is for one session, so its scope cannot be a user or an agent."
        )


async def attach_policy(
    engine: Engine, person: Principal, session: str, name: str, use: str, parameters: object
) -> None:
    """Add a policy to one live session tree, on the same terms as an approved proposal."""
    person.require("stop")
    if not re.fullmatch(POLICY_NAME, name):
        raise Invalid("Give the policy a name of up to 64 letters, digits, spaces and . - _")
    parameters = Masker(engine.keys.digest).mask(parameters, jsons.dumps(parameters))
    await check_attachable(engine.workers, use, parameters)
    attachment = Attachment(name, use, parameters)
    await change_session(engine, session, lambda state: [state.attaching(attachment, person.name)])
