"""Command hooks for coding clients. They start a process for each event, so they import almost nothing."""

TYPE_CHECKING = False  # importing `typing` would slow every hook
if TYPE_CHECKING:
    from typing import Any

    Event = dict[str, Any]
    """What a coding client gives its hook, or reads back."""
