"""What Claude Code is given in place of a result that is withheld.

It checks a replacement against the tool's own schema, and uses the original if that fails. So the
shape and every fixed choice stay, and all else goes.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_DEEPEST_SHAPE = 100  # well inside Python's recursion limit
_LONGEST_CHOICE = 24
_SHORTEST_LIST = 2  # a question has at least two options
# The fields that hold one of a few fixed words, in any built-in tool's result.
_CHOICES = frozenset(
    "action cell_type disabledReason edit_mode folder_audience kind level mediaType method mode "
    "notText old_cell_type outcome rail rel role scope severity status taskType type unanswered "
    "verdict".split()
)
_BLANK_PNG = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGP4DwABAQEAsTj2FAAAAABJRU5ErkJggg=="
)


def replacement(tool: str, result: Any, why: str) -> Any:
    if tool.startswith("mcp__"):  # a server chooses its own keys, so they go too
        return [{"type": "text", "text": why}]
    kind = result.get("type") if tool == "Read" and isinstance(result, dict) else None
    # The model's API refuses a whole conversation that holds a broken image or document.
    if kind == "image":
        return {
            "type": kind,
            "file": {"base64": _BLANK_PNG, "type": "image/png", "originalSize": 1},
        }
    if kind in ("notebook", "parts", "pdf"):
        lines = {"numLines": 1, "startLine": 1, "totalLines": 1}
        return {"type": "text", "file": {"filePath": why, "content": why, **lines}}
    return blanked(result, why)


def blanked(value: Any, why: str, key: str = "", depth: int = 0) -> Any:
    if depth > _DEEPEST_SHAPE:
        return why
    if isinstance(value, dict):
        return {name: blanked(item, why, name, depth + 1) for name, item in value.items()}
    if isinstance(value, list):
        return [blanked(item, why, key, depth + 1) for item in value[:_SHORTEST_LIST]]
    if type(value) in (int, float):
        return 1  # some must be positive
    if isinstance(value, str):
        return value if not value or (key in _CHOICES and _is_choice(value)) else why
    return False if key == "isImage" else value


def _is_choice(value: str) -> bool:
    word = value.removeprefix("image/").replace("-", "_")
    return len(word) <= _LONGEST_CHOICE and word.isascii() and word.isidentifier()
