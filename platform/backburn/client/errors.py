"""Why something did not go ahead. Each message is written to be shown to the model."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Blocked(Exception):
    """The call did not run, or the prompt or result is withheld."""

    def __init__(self, message: str, decision: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.decision = decision


class Denied(Blocked):
    """A policy or a person said no."""


class Pending(Blocked):
    """Nobody has answered yet. The same request, made later, collects the approval."""


class Undecided(Blocked):
    """There was no valid answer from the server, which never means allow."""

    def __init__(self, message: str, code: str | None = None, cause: str = "") -> None:
        super().__init__(message)
        self.cause = cause
        """What went wrong, without the words for the model."""
        self.code = code
        """The `code` of the server's last error, or None if it gave none."""


class ToolError(Exception):
    """Takes the place of a tool's exception when a policy has rewritten its text."""
