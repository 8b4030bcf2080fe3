"""What a person gave the client, judged from how the client was started and what it was sent.

The prompt's text cannot show that it was piped in, scheduled by the model, or given by an agent that
started this client. The client's process and the hook's own notes can.
"""

from __future__ import annotations

import json
import os
import zlib

from backburn.client.hooks import authorship, pairing, processes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from backburn.client.hooks.dialects import Event
    from backburn.client.hooks.processes import LinuxProcess

_SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "fish")
# What each client sets for the commands that its model runs.
_CLAUDE_CHILD = "CLAUDE_CODE_CHILD_SESSION"
_AGENT_VARIABLES = {_CLAUDE_CHILD, "CODEX_THREAD_ID", "GEMINI_CLI"}
_GUARDED, _SCHEDULED = "guarded clients", "scheduled lines"


def persons_words(client: str, event: Event) -> str:
    """The part of the event's prompt that a person wrote, which may be none."""
    if event.get("agent_id") or event.get("source", "user") not in ("user", "sdk"):
        return ""
    try:
        process, elders = _client_process(client, event)
        if process:
            pairing.remember("", _GUARDED, process.id)
        if _is_started_by_an_agent(process, elders):
            return ""
        words = authorship.persons_part(_SUBMITTED[client](event, process))
        return _without_scheduled(words, event)
    except OSError:  # the prompt can still be judged, as one that vouches for nothing
        return ""


def note_scheduled(prompt: str) -> None:
    """Claude Code later submits a prompt that the model scheduled just as it does a typed one."""
    for key in _line_keys(prompt):
        pairing.remember("", _SCHEDULED, key)


def _client_process(client: str, event: Event) -> tuple[LinuxProcess | None, list[LinuxProcess]]:
    """The client that ran this hook through a shell, if one did, and the processes above it."""
    line = list(processes.ancestors())
    while line and _program_names(line[0])[0].lstrip("-") in _SHELLS:
        del line[0]
    if not line:
        return None, []
    if client == "claude-code":  # its binary may be named for its version
        named = os.environ.get("CLAUDE_PID"), os.environ.get("CLAUDE_CODE_SESSION_ID")
        is_client = named == (str(line[0].pid), event["session_id"])
    else:
        is_client = any(name.startswith(client) for name in _program_names(line[0]))
    return (line[0], line[1:]) if is_client else (None, line)


def _program_names(process: LinuxProcess) -> list[str]:
    """The program's name, and its script's if Node runs it."""
    names = [os.path.basename(word) for word in process.arguments() if not word.startswith("--")]
    return names[:2] if names and names[0].startswith("node") else names[:1] or [""]


def _is_started_by_an_agent(process: LinuxProcess | None, elders: list[LinuxProcess]) -> bool:
    """A detached client keeps its variables, and one with a cleared environment its ancestors."""
    # Claude Code sets its variable for hooks too, so there it says nothing.
    variables = process.variables() if process else os.environ.keys() - {_CLAUDE_CHILD}
    if variables & _AGENT_VARIABLES:
        return True
    return any(pairing.is_remembered("", _GUARDED, elder.id) for elder in elders)


def _claude_code(event: Event, process: LinuxProcess | None) -> str:
    prompt: str = event["prompt"]
    if process is None:
        return prompt
    arguments = process.arguments()
    # An editor or an SDK program sends each prompt as a message of its own.
    is_hosted = _option(arguments, "--input-format") == "stream-json"
    if is_hosted or (_reads_a_terminal(process) and not {"-p", "--print"} & set(arguments)):
        return prompt
    return _longest_within(prompt, arguments[1:])


def _codex(event: Event, process: LinuxProcess | None) -> str:
    prompt: str = event["prompt"]
    arguments = process.arguments() if process else []
    return _longest_within(prompt, arguments[1:]) if {"exec", "e"} & set(arguments) else prompt


def _gemini(event: Event, process: LinuxProcess | None) -> str:
    """It puts piped input and a blank line before the prompt, and expands commands and @files."""
    prompt = authorship.before_gemini_files(event["prompt"])
    arguments = process.arguments() if process else []
    if {"--acp", "--experimental-acp"} & set(arguments):
        return prompt
    if process and _reads_a_terminal(process) and not _option(arguments, "-p", "--prompt"):
        return _longest_within(prompt, _last_typed_in_gemini(event))
    if process and "SANDBOX" not in os.environ:  # entering its sandbox makes the input an argument
        return _longest_within(prompt, arguments[1:])
    return authorship.after_gemini_input(event["prompt"])


_SUBMITTED = {"claude-code": _claude_code, "codex": _codex, "gemini": _gemini}


def _reads_a_terminal(process: LinuxProcess) -> bool:
    return process.input_name().startswith(("/dev/pts/", "/dev/tty"))


def _option(arguments: list[str], *names: str) -> str:
    for word, following in zip(arguments, [*arguments[1:], ""], strict=False):
        name, equals, value = word.partition("=")
        if name in names:
            return value if equals else following
    return ""


def _longest_within(prompt: str, given: list[str]) -> str:
    """Of the texts that a person gave, the one that became this prompt."""
    texts = [text.partition("=")[2] if text.startswith("--prompt=") else text for text in given]
    # A command's expansion holds only its arguments.
    texts += [text.partition(" ")[2] for text in texts if text.startswith("/")]
    held = set(prompt.replace("@", " @").split())

    def is_within(text: str) -> bool:
        # Gemini CLI respells each @path, and puts a space before it.
        words = [word for word in text.replace("@", " @").split() if not word.startswith("@")]
        return bool(words) and held.issuperset(words)

    return max(filter(is_within, texts), key=len, default="")


def _last_typed_in_gemini(event: Event) -> list[str]:
    """It logs each line that is typed, beside its folder of transcripts, before it expands it."""
    folder = os.path.dirname(os.path.dirname(event.get("transcript_path") or ""))
    entries = _json_in(os.path.join(folder, "logs.json")) if os.path.isabs(folder) else None
    return [entry["message"] for entry in entries or [] if entry["type"] == "user"][-1:]


def _without_scheduled(words: str, event: Event) -> str:
    scheduled = pairing.remembered("", _SCHEDULED)
    # Tasks that outlive a session are kept in the project, where anyone may have put them.
    project = os.environ.get("CLAUDE_PROJECT_DIR") or event.get("cwd") or "."
    saved = _json_in(os.path.join(project, ".claude/scheduled_tasks.json"))
    tasks = saved.get("tasks") if isinstance(saved, dict) else None
    for task in tasks if isinstance(tasks, list) else []:
        if isinstance(task, dict):
            scheduled |= _line_keys(str(task.get("prompt", "")))
    if not scheduled:
        return words
    lines = words.splitlines(keepends=True)
    return "".join(line for line in lines if not _line_keys(line) & scheduled)


def _line_keys(text: str) -> set[str]:
    """A checksum of each line's letters and digits, so that no text is kept and spacing is ignored."""
    lines = ("".join(filter(str.isalnum, line)) for line in text.splitlines())
    return {f"{zlib.crc32(line.encode()):08x}" for line in lines if line}


def _json_in(path: str) -> Any:
    try:
        with open(path, "rb") as file:
            return json.load(file)
    except (OSError, ValueError):
        return None
