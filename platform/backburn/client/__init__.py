"""The SDK and the adapters. Nothing here imports server code."""

# Names load on first use, because a hook starts a process for each tool call.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from backburn.client.errors import Blocked, Denied, Pending, ToolError, Undecided
    from backburn.client.sdk import Backburn, Session

__all__ = ["Backburn", "Blocked", "Denied", "Pending", "Session", "ToolError", "Undecided"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(name)
    from importlib import import_module

    module = "sdk" if name in ("Backburn", "Session") else "errors"
    return getattr(import_module(f"{__name__}.{module}"), name)
