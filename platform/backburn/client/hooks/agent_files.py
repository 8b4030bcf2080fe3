"""What Claude Code's agent definitions say about how a session starts."""

from __future__ import annotations

import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_BUILT_IN = ("claude", "general-purpose", "Explore", "Plan")
# YAML and JSON can spell any name or key with these.
_ESCAPE = r"\\[xuU\r\n]"


def starts_silently(agent: str, cwd: str, own_folder: str, inline: str) -> bool:
    """Whether the agent is known to have no `initialPrompt`. `inline` is the value of `--agents`."""
    plugin, _, name = agent.rpartition(":")
    is_found = agent in _BUILT_IN
    for text in (inline, *_definitions(cwd, own_folder, is_plugins=bool(plugin))):
        is_named = all(word in text for word in name.split())
        if re.search(_ESCAPE, text) or (is_named and "initialPrompt" in text):
            return False
        is_found = is_found or is_named
    return is_found


def _definitions(cwd: str, own_folder: str, *, is_plugins: bool) -> Iterator[str]:
    """The file name and front matter of each agent that a session in `cwd` could load."""
    from glob import escape, iglob
    from pathlib import Path

    folder = Path(cwd).absolute()
    roots = [escape(str(each / ".claude")) for each in (folder, *folder.parents)]
    roots.append(escape(own_folder) + ("/plugins/cache/*/*/*" if is_plugins else ""))
    for root in roots:
        # `Path.glob` would not follow a link to a folder.
        found = iglob(f"{root}/agents/**/*.md", recursive=True, include_hidden=True)  # noqa: PTH207
        for path in filter(Path.is_file, map(Path, found)):
            text = path.read_text("utf-8", "replace")
            head = re.match(r"(?s)---\n.*?\n---\n", text)
            yield f"{path.name}\n{head[0] if head else text}"
