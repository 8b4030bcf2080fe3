"""Claude Code's transcripts, from ~/.claude/projects."""

import re
from collections.abc import Iterator
from pathlib import PureWindowsPath

from backburn.core.jsons import Json
from backburn.importers.transcripts.reader import Dated, Reader

# How a typed slash command is stored. What it expands to is an entry of its own.
_COMMAND = re.compile(
    r"(?:<command-message>[^<]*</command-message>\s*)?<command-name>([^<]*)</command-name>\s*"
    r"(?:<command-message>[^<]*</command-message>\s*)?<command-args>(.*)</command-args>\s*",
    re.S,
)


class ClaudeCodeReader(Reader):
    client = "claude-code"

    def __init__(self) -> None:
        super().__init__()
        self._first_folder = ""

    @staticmethod
    def recognises(entry: dict[str, Json]) -> bool:
        kind = entry.get("type")
        if kind in ("user", "assistant"):
            return "sessionId" in entry and "message" in entry
        return kind in ("summary", "file-history-snapshot") or bool(kind and "sessionId" in entry)

    def requests(self, entry: Json, line: int) -> Iterator[Dated]:
        if entry.get("type") == "progress" and entry["data"]["type"] == "agent_progress":
            entry = _sub_agents_entry(entry)
        if entry.get("type") in ("user", "assistant"):
            marks, content = entry, entry["message"]["content"]
        elif entry.get("type") == "attachment" and entry["attachment"]["type"] == "queued_command":
            # A prompt that arrived in the middle of a turn
            marks, content = entry | entry["attachment"], entry["attachment"]["prompt"]
        else:
            return
        self.set_time(entry["timestamp"])
        sub_agent = entry.get("agentId", "sub-agent") if entry.get("isSidechain") else None
        self.set_session(entry["sessionId"], sub_agent)
        self.cwd = entry.get("cwd", "")
        self._first_folder = self._first_folder or self.cwd
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        for index, block in enumerate(blocks):
            if block["type"] == "tool_use":
                yield self.call(
                    block["id"], block["name"], block["input"], branch=self._branch(entry)
                )
            elif block["type"] == "tool_result":
                failed = bool(block.get("is_error"))
                yield self.result(block["tool_use_id"], block.get("content"), is_error=failed)
            elif block["type"] == "text" and entry["type"] != "assistant":
                command = _COMMAND.fullmatch(block["text"])
                text = " ".join(command.groups()) if command else block["text"]
                yield from self.prompt(
                    f"{entry['uuid']}/{index}", text, by_person=_by_person(marks)
                )

    def _branch(self, entry: Json) -> str:
        """After a `cd` out of the project, `gitBranch` may still be the project's."""
        branch = entry.get("gitBranch") or ""
        is_in_project = PureWindowsPath(self.cwd).is_relative_to(self._first_folder)  # either slash
        return branch if is_in_project and branch != "HEAD" else ""


def _sub_agents_entry(progress: Json) -> Json:
    """Some versions copy a sub-agent's entries into its parent's file, which is often shared alone."""
    data = progress["data"]
    marks = {"isSidechain": True, "agentId": data.get("agentId", "sub-agent")}
    return progress | data["message"] | marks


def _by_person(marks: Json) -> bool:
    """Older versions write fewer of these marks, but each one that is there must agree."""
    return (
        not any(map(marks.get, ("isMeta", "isCompactSummary", "isSidechain")))
        and (marks.get("origin") or {"kind": "human"})["kind"] == "human"
        and marks.get("promptSource", "typed") in ("typed", "queued", "sdk")
        and marks.get("commandMode", "prompt") == "prompt"
    )
