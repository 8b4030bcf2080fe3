"""What each tool does, said once for all policies."""

from fnmatch import fnmatchcase
from functools import lru_cache


@lru_cache(maxsize=16384)
def names_tool(pattern: str, tool: str) -> bool:
    """Whether a pattern matches exactly, by glob, or as the part after an MCP prefix."""
    return tool == pattern or fnmatchcase(tool, pattern) or fnmatchcase(tool, f"*__{pattern}")
