"""The steps that provenance's state points to, so that an objection can cite them."""

from backburn.core.policy import Request, State

CONFINED = "confined"
"""The kind of step that stands for all that a confined session's programs read unseen."""


def index_of(state: State, request: Request) -> int:
    """The index of a request among the steps. It is added only when something comes to point to it."""
    steps, entry = state["steps"], [request.id, request.step, request.kind, request.tool]
    if not steps or steps[-1] != entry:
        steps.append(entry)
    return len(steps) - 1
