"""What each coding client calls its events, and how it is told no.

No dialect ever says "allow" for want of an objection, which would skip the client's own prompt.
"""

from __future__ import annotations

import json
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from backburn.client.hooks import Event

_CANNOT_REWRITE = "Backburn blocked this, because a policy would rewrite it and this client cannot."
_UNWITHHELD = "unwithheld/"
# Claude Code's tools with an argument that it will later submit as a prompt.
_LATER_PROMPTS = {
    "CronCreate": "prompt",
    "ScheduleWakeup": "prompt",
    "ProposeGoal": "condition",
    "SetGoal": "condition",
}


def session_of(event: Event) -> str:
    """A sub-agent's session is named under its parent's."""
    root: str = event["session_id"]
    return f"{root}/{event['agent_id']}" if event.get("agent_id") else root


class Dialect:
    """What clients have in common. A module is imported only by the events that need it."""

    folder_variable: str
    default_folder: str
    settings_name: str
    """The user's settings, within the folder that the variable names."""
    guard_files: tuple[str, ...] = ()
    """The files there that could switch the hook off, if the server cannot know them by name."""
    accepts_comments = False
    managed_files: dict[str, str]
    """An administrator's settings, by platform."""
    managed_caveat = ""
    after_install = "Restart the client."
    kinds: dict[str, str]
    """For each event that is hooked: whether it is a prompt, a call, a result or a batch's end."""

    def settings_file(self) -> str:
        folder = os.environ.get(self.folder_variable) or os.path.expanduser(self.default_folder)
        return os.path.join(folder, self.settings_name)

    def moved_settings(self) -> tuple[str, ...]:
        """The server knows where settings usually are, and must be told of any other place."""
        if not (folder := os.environ.get(self.folder_variable)):
            return ()
        spellings = sorted({os.path.abspath(folder), os.path.realpath(folder)})
        return tuple(os.path.join(each, name) for each in spellings for name in self.guard_files)

    def workspace(self) -> str:
        """The project's folder, if the client fixes one. A call's `cwd` is the model's to choose."""
        return ""

    def handler(self, command: str, seconds: int) -> Event:
        return {"type": "command", "command": command, "timeout": seconds}

    def managed(self, hooks: Event) -> str:
        raise NotImplementedError

    def result(self, event: Event) -> tuple[Any, bool]:
        """What the tool gave, and whether that is an error."""
        return event["tool_response"], False

    def deny(self, event: Event, why: str) -> Event:
        name = event.get("hook_event_name", "PreToolUse")
        if self.kinds.get(name, "call") == "call":
            return _specific(name, permissionDecision="deny", permissionDecisionReason=why)
        return {"decision": "block", "reason": why}

    def rewrite(self, event: Event, payload: Any) -> Event:
        raise NotImplementedError

    def note_allowed_call(self, event: Event, tool: str, call_id: str) -> None:
        pass

    def call_id_of_result(self, event: Event, tool: str) -> str | None:
        return event.get("tool_use_id")

    def note_objection(self, event: Event) -> None:
        """Called for each denial or rewrite."""

    def end_batch(self, event: Event) -> Event:
        return {}


class ClaudeCode(Dialect):
    folder_variable, default_folder = "CLAUDE_CONFIG_DIR", "~/.claude"
    settings_name = "settings.json"
    guard_files = (settings_name, "settings.local.json", "remote-settings.json")
    managed_files = {
        "Linux": "/etc/claude-code/managed-settings.json",
        "macOS": "/Library/Application Support/ClaudeCode/managed-settings.json",
    }
    kinds = {
        "PreToolUse": "call",
        "PreSkillShellCommand": "call",
        "PostToolUse": "result",
        "PostToolUseFailure": "result",
        "PostToolBatch": "batch",
        "UserPromptSubmit": "prompt",
    }

    def workspace(self) -> str:
        return os.environ.get("CLAUDE_PROJECT_DIR", "")

    def handler(self, command: str, seconds: int) -> Event:
        return super().handler(command, seconds) | {"onFailure": "block"}

    def managed(self, hooks: Event) -> str:
        return json.dumps({"hooks": hooks, "allowManagedHooksOnly": True}, indent=2)

    def result(self, event: Event) -> tuple[Any, bool]:
        failed = event["hook_event_name"] == "PostToolUseFailure"
        return event.get("error") if failed else event["tool_response"], failed

    def deny(self, event: Event, why: str) -> Event:
        denial = super().deny(event, why)
        if event.get("hook_event_name") != "PostToolUse":
            return denial
        from backburn.client.hooks.withholding import replacement

        blank = replacement(str(event.get("tool_name")), event.get("tool_response"), why)
        return denial | _specific("PostToolUse", updatedToolOutput=blank)

    def rewrite(self, event: Event, payload: Any) -> Event:
        if event["hook_event_name"] == "PreToolUse":
            return _specific("PreToolUse", updatedInput=payload)
        if event["hook_event_name"] == "PostToolUse":
            return _specific("PostToolUse", updatedToolOutput=payload)
        return self.deny(event, _CANNOT_REWRITE)

    def note_allowed_call(self, event: Event, tool: str, call_id: str) -> None:
        if argument := _LATER_PROMPTS.get(tool):
            from backburn.client.hooks.submission import note_scheduled

            note_scheduled(str(event["tool_input"].get(argument, "")))

    def note_objection(self, event: Event) -> None:
        # A failed call's output cannot be replaced, so the turn is stopped before the model reads it.
        if event.get("hook_event_name") == "PostToolUseFailure":
            from backburn.client.hooks import pairing

            pairing.remember(session_of(event), _UNWITHHELD, "marked")

    def end_batch(self, event: Event) -> Event:
        from backburn.client.hooks import pairing

        if not pairing.recall(session_of(event), _UNWITHHELD):
            return {}
        why = "Backburn stopped this turn: it would withhold a failed call's output."
        return self.deny(event, why)


class Codex(Dialect):
    """A denial's reason takes a result's place, and any other field voids the hook."""

    folder_variable, default_folder = "CODEX_HOME", "~/.codex"
    settings_name = "hooks.json"
    guard_files = (settings_name, "config.toml", ".env")
    managed_files = {"Linux and macOS": "/etc/codex/requirements.toml"}
    after_install = "Codex skips a new hook until you trust it, under /hooks."
    kinds = {"PreToolUse": "call", "PostToolUse": "result", "UserPromptSubmit": "prompt"}

    def managed(self, hooks: Event) -> str:
        lines = ["allow_managed_hooks_only = true", "[features]", "hooks = true"]
        for name, (group,) in hooks.items():
            lines += [f"[[hooks.{name}]]", f"[[hooks.{name}.hooks]]"]
            lines += [f"{key} = {json.dumps(value)}" for key, value in group["hooks"][0].items()]
        return "\n".join(lines)

    def rewrite(self, event: Event, payload: Any) -> Event:
        if event["hook_event_name"] == "PreToolUse":
            return _specific("PreToolUse", permissionDecision="allow", updatedInput=payload)
        return self.deny(event, _as_reason(event, payload))


class Gemini(Dialect):
    """Its events carry no call id, so a result is paired with an allowed call of the same tool."""

    folder_variable, default_folder = "GEMINI_CLI_HOME", "~"
    settings_name = ".gemini/settings.json"
    accepts_comments = True
    managed_files = {
        "Linux": "/etc/gemini-cli/settings.json",
        "macOS": "/Library/Application Support/GeminiCli/settings.json",
    }
    managed_caveat = (
        "Gemini CLI cannot lock a hook on: a user can still disable it, by naming it under "
        "hooksConfig.disabled in their own or a project's settings."
    )
    kinds = {"BeforeTool": "call", "AfterTool": "result", "BeforeAgent": "prompt"}

    def handler(self, command: str, seconds: int) -> Event:
        milliseconds = seconds * 1000
        return {"type": "command", "name": "backburn", "command": command, "timeout": milliseconds}

    def managed(self, hooks: Event) -> str:
        return json.dumps({"hooks": hooks, "hooksConfig": {"enabled": True}}, indent=2)

    def result(self, event: Event) -> tuple[Any, bool]:
        response = event["tool_response"]
        return response.get("llmContent") or response.get("error"), bool(response.get("error"))

    def deny(self, event: Event, why: str) -> Event:
        return {"decision": "deny", "reason": why}

    def rewrite(self, event: Event, payload: Any) -> Event:
        if event["hook_event_name"] == "BeforeTool":
            return _specific("BeforeTool", tool_input=payload)
        return self.deny(event, _as_reason(event, payload))

    def note_allowed_call(self, event: Event, tool: str, call_id: str) -> None:
        from backburn.client.hooks import pairing

        pairing.remember(session_of(event), tool, call_id)

    def call_id_of_result(self, event: Event, tool: str) -> str | None:
        from backburn.client.hooks import pairing

        return pairing.recall(session_of(event), tool)


DIALECTS = {"claude-code": ClaudeCode(), "codex": Codex(), "gemini": Gemini()}


def _specific(name: str, **fields: Any) -> Event:
    return {"hookSpecificOutput": {"hookEventName": name, **fields}}


def _as_reason(event: Event, payload: Any) -> str:
    """Where a denial's reason replaces a result, that is how a rewritten one gets through."""
    if "tool_response" not in event:
        return _CANNOT_REWRITE
    return payload if payload and isinstance(payload, str) else json.dumps(payload)
