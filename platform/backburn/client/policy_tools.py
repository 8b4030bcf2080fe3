"""The only two tools through which an agent can touch policy."""

from typing import Any

from backburn.client.flows import Flow
from backburn.client.protocol import Conversation

BROWSE, PROPOSE = "browse_policy_registry", "propose_policy"

SCHEMAS: list[dict[str, Any]] = [
    {
        "name": BROWSE,
        "description": "List the policies that can be proposed, with the JSON Schemas of their parameters.",
        "input_schema": {"type": "object", "properties": {}, "additionalProperties": False},
    },
    {
        "name": PROPOSE,
        "description": (
            "Propose a policy for this session. It takes effect only if a person approves it, and "
            "can only add asks or denials: no policy can be replaced, loosened or removed."
        ),
        "input_schema": {
            "type": "object",
            "properties": {
                "name": {"type": "string", "description": "A short name for the new policy."},
                "use": {"type": "string", "description": "A policy's name in the registry."},
                "with": {"type": "object", "description": "Its parameters."},
            },
            "required": ["name", "use"],
            "additionalProperties": False,
        },
    },
]


def run(conversation: Conversation, name: str, arguments: dict[str, Any]) -> Flow[Any]:
    if name == BROWSE:
        return (yield from conversation.registry()).get("items")
    if name != PROPOSE:
        raise LookupError(
            f"There is no policy tool {name!r}; there are only {BROWSE} and {PROPOSE}."
        )
    if not {"name", "use"} <= arguments.keys() <= {"name", "use", "with"}:
        raise TypeError(f"{PROPOSE} takes `name`, `use` and, optionally, `with`.")
    decision = yield from conversation.propose(
        arguments["name"], arguments["use"], arguments.get("with", {})
    )
    return f"{decision['reason']} The policy now runs beside the others in this session."
