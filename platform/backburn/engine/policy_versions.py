"""Changing the active policies. Each version is an event in the control stream."""

from backburn.core.control import Control
from backburn.core.events import PoliciesActivated
from backburn.core.records import Draft
from backburn.engine.engine import Engine
from backburn.engine.policy_file import PolicyFile


async def serve_with(engine: Engine, file: PolicyFile, by: str) -> None:
    """Activate the file that a server starts with, unless one was last started with the same."""

    def decide(control: Control) -> list[Draft]:
        if control.last_served == file.digest:
            return []
        return [
            (
                PoliciesActivated(file.digest, "serve", by),
                {"source": file.source, "document": file.document},
            )
        ]

    await engine.control.change(decide)
