"""Codex's rollouts, from ~/.codex/sessions. Tools get the names and arguments that its hooks give."""

import posixpath
import shlex
from collections.abc import Iterator
from urllib.parse import unquote

from backburn.core import jsons
from backburn.core.jsons import Json
from backburn.importers.transcripts.reader import Dated, Reader

_SHELLS = ("exec_command", "shell", "shell_command", "local_shell")
# These run and await a script. The calls that it makes are recorded as items of their own.
_SCRIPT_TOOLS = ("exec", "wait")


class CodexReader(Reader):
    client = "codex"

    def __init__(self) -> None:
        super().__init__()
        self._is_persons: bool | None = None
        self._left_out: set[str] = set()

    @staticmethod
    def recognises(entry: dict[str, Json]) -> bool:
        return entry.get("type") == "session_meta" and "payload" in entry

    def requests(self, entry: Json, line: int) -> Iterator[Dated]:
        kind, payload = entry["type"], entry.get("payload")
        if kind == "session_meta" and self._is_persons is None:  # a fork repeats its parent's
            self._open(payload)
        elif kind == "turn_context":
            self.cwd = payload.get("cwd") or self.cwd
        elif kind == "response_item":
            self.set_time(entry["timestamp"])
            yield from self._response_item(payload, line)
        elif kind == "event_msg" and payload["type"] == "item_completed":
            self.set_time(entry["timestamp"])
            yield from self._scripted_call(payload["item"])

    def _open(self, meta: Json) -> None:
        source = meta.get("source", "cli")
        spawn = source.get("subagent") if isinstance(source, dict) else None
        parent = spawn.get("thread_spawn", {}) if isinstance(spawn, dict) else {}
        root = meta.get("session_id") or parent.get("parent_thread_id") or meta["id"]
        self.set_session(root, None if root == meta["id"] else meta["id"])
        self.cwd = meta.get("cwd", "")
        is_users = meta.get("thread_source", "user") == "user" and root == meta["id"]
        self._is_persons = is_users and source in ("cli", "exec", "vscode")

    def _response_item(self, item: Json, line: int) -> Iterator[Dated]:
        kind = item["type"]
        if kind == "agent_message" or (kind == "message" and item["role"] == "user"):
            yield from self._message(item, line)
        elif kind == "function_call":
            yield from self._call(item, jsons.parse((item["arguments"] or "{}").encode()))
        elif kind == "custom_tool_call":
            yield from self._call(item, {"command": item["input"]})
        elif kind == "local_shell_call":
            yield from self._call(item | {"name": "local_shell"}, item["action"])
        elif kind.endswith("_call_output") and item["call_id"] not in self._left_out:
            yield self.result(item["call_id"], item["output"])

    def _message(self, item: Json, line: int) -> Iterator[Dated]:
        marks = item.get("internal_chat_message_metadata_passthrough") or {}
        kinds = dict(enumerate(marks.get("content_item_kinds") or []))
        is_users = bool(self._is_persons) and item["type"] == "message"
        for index, block in enumerate(item["content"]):
            if block["type"] == "input_text":
                by_person = is_users and kinds.get(index, "user.text") == "user.text"
                yield from self.prompt(f"{line}/{index}", block["text"], by_person=by_person)

    def _call(self, item: Json, arguments: Json) -> Iterator[Dated]:
        call_id, tool = item["call_id"], hook_name(item.get("namespace") or "", item["name"])
        if tool in _SCRIPT_TOOLS or (tool == "write_stdin" and not arguments.get("chars")):
            self._left_out.add(call_id)
        elif tool in _SHELLS:
            folder = arguments.get("workdir") or arguments.get("working_directory")
            command = _script(arguments.get("cmd") or arguments["command"])
            cwd = posixpath.join(self.cwd, folder) if folder else ""
            yield self.call(call_id, "Bash", {"command": command}, cwd)
        else:
            yield self.call(call_id, tool, arguments)

    def _scripted_call(self, item: Json) -> Iterator[Dated]:
        kind, call_id = item["type"], item.get("id")
        if call_id in self.tools:  # the model made this call directly
            return
        if kind == "CommandExecution" and item.get("source") != "user_shell":
            cwd = unquote(item["cwd"].removeprefix("file://"))
            yield self.call(call_id, "Bash", {"command": _script(item["command"])}, cwd)
            yield self.result(call_id, item.get("aggregated_output"))
        elif kind == "FileChange":
            yield self.call(call_id, "apply_patch", {"command": _patch(item["changes"])})
            yield self.result(call_id, item.get("stdout"))
        elif kind == "McpToolCall":
            tool = f"mcp__{item['server']}__{item['tool']}"
            yield self.call(call_id, tool, item.get("arguments") or {})
            error = item.get("error")
            yield self.result(call_id, error or item.get("result"), is_error=bool(error))


def hook_name(namespace: str, name: str) -> str:
    """What Codex's hooks call a tool. They leave out some namespaces, and join on the others."""
    if namespace.startswith("mcp__"):
        return f"{namespace.removesuffix('__')}__{name}"
    is_bare = namespace in ("functions", "goals", "message_user")
    is_spawn = (namespace, name) == ("multi_agent_v1", "spawn_agent")
    return name if is_bare or is_spawn else namespace + name


def _script(command: str | list[str]) -> str:
    if isinstance(command, str):
        return command
    is_wrapped = len(command) == 3 and command[0].endswith("sh") and command[1] in ("-c", "-lc")
    return command[2] if is_wrapped else shlex.join(command)


def _patch(changes: dict[str, Json]) -> str:
    lines = ["*** Begin Patch"]
    for path, change in changes.items():
        lines.append(f"*** {change['type'].title()} File: {path}")
        if change.get("move_path"):
            lines.append(f"*** Move to: {change['move_path']}")
        if change["type"] == "add":
            lines += [f"+{line}" for line in change["content"].splitlines()]
        lines += change.get("unified_diff", "").splitlines()
    return "\n".join([*lines, "*** End Patch"])
