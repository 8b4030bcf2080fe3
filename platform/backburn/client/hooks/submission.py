"""What a person gave the client, judged from how the client was started and what it was sent.

The prompt's text cannot show that it was piped in, scheduled by the model, or given by an agent that
started this client. The client's process and the hook's own notes can. Text on the command line is a
person's as it stands. Any other counts only in a mode where a person types, less the client's markup.
"""

from __future__ import annotations

import json
import os
import zlib

from backburn.client.hooks import agent_files, authorship, pairing, processes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from backburn.client.hooks import Event
    from backburn.client.hooks.processes import LinuxProcess

_SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "fish")
# What each client sets for the commands that its model runs.
_CLAUDE_CHILD = "CLAUDE_CODE_CHILD_SESSION"
_AGENT_VARIABLES = {_CLAUDE_CHILD, "CODEX_THREAD_ID", "GEMINI_CLI"}
_GUARDED, _SCHEDULED = "guarded clients", "scheduled lines"
_PROMPTED, _INTERACTIVE = "prompted clients", "interactive clients"
# Codex's subcommands that an editor or an app talks to, and those that open its own screen.
_CODEX_HOSTED = ("app-server", "remote-control")
_CODEX_SCREENS = ("", "resume", "fork", "agents")
_CODEX_OPTIONS_WITH_VALUES = (
    "-a --ask-for-approval -c --config -C --cd -i --image -m --model -p --profile -s --sandbox "
    "--add-dir --disable --enable --env --local-provider --remote --remote-auth-token-env"
).split()
GEMINI_PROMPT_OPTIONS = ("-p", "--prompt", "-i", "--prompt-interactive")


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
        return _without_scheduled(_SUBMITTED[client](event, process), event)
    except OSError:  # the prompt can still be judged, as one that vouches for nothing
        return ""


def is_run_by_an_agent() -> bool:
    """Whether this very process comes of a command that a coding client's model ran."""
    return _is_started_by_an_agent(processes.Process(os.getpid()), list(processes.ancestors()))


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
        is_client = _is_named(client, line[0])
    return (line[0], line[1:]) if is_client else (None, line)


def _is_named(client: str, process: LinuxProcess) -> bool:
    return any(name.startswith(client) for name in _program_names(process))


def _program_names(process: LinuxProcess) -> list[str]:
    """The program's name, and its script's if Node runs it."""
    names = [os.path.basename(word) for word in process.arguments() if not word.startswith("--")]
    return names[:2] if names and names[0].startswith("node") else names[:1] or [""]


def _is_started_by_an_agent(process: LinuxProcess | None, elders: list[LinuxProcess]) -> bool:
    """A detached client keeps its variables, and one with a cleared environment its ancestors."""
    # Claude Code sets its variable for hooks too, so there it says nothing.
    variables = set(process.variables()) if process else os.environ.keys() - {_CLAUDE_CHILD}
    if variables & _AGENT_VARIABLES:
        return True
    return any(pairing.is_remembered("", _GUARDED, elder.id) for elder in elders)


def _claude_code(event: Event, process: LinuxProcess | None) -> str:
    prompt: str = event["prompt"]
    arguments = process.arguments()[1:] if process else []
    # An editor or an SDK program sends each prompt as a message of its own.
    is_hosted = process is None or _option(arguments, "--input-format") == "stream-json"
    is_interactive = process and _reads_a_terminal(process) and not {"-p", "--print"} & {*arguments}
    is_typed = (is_hosted or is_interactive) and not _may_be_initial_prompt(event, process)
    if is_typed and prompt not in arguments:
        return authorship.persons_part("claude-code", prompt)
    return _longest(_within(prompt, arguments))


def _may_be_initial_prompt(event: Event, process: LinuxProcess | None) -> bool:
    """Claude Code submits its main agent's `initialPrompt` first, just as it does a typed prompt."""
    if not event.get("agent_type"):
        return False
    key = process.id if process else "unseen"
    if pairing.is_remembered(event["session_id"], _PROMPTED, key):
        return False
    pairing.remember(event["session_id"], _PROMPTED, key)
    variables = process.variables() if process else os.environ
    own_folder = variables.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")
    folder = event.get("cwd") or "."
    inline = _option(process.arguments(), "--agents") if process else ""
    return not agent_files.starts_silently(event["agent_type"], folder, own_folder, inline)


def _codex(event: Event, process: LinuxProcess | None) -> str:
    prompt: str = event["prompt"]
    if process is None:
        return authorship.persons_part("codex", prompt)
    arguments = process.arguments()[1:]
    # Piped input follows the prompt. An option's value, such as a commit's title, is never first.
    given = _longest([text for text in arguments if f"{prompt}\n".startswith(f"{text.rstrip()}\n")])
    is_typed = _is_typed_into_codex(process, prompt)
    return authorship.persons_part("codex", prompt) if is_typed and given != prompt else given


def _is_typed_into_codex(process: LinuxProcess, prompt: str) -> bool:
    first, words = "", iter(process.arguments()[1:])
    for word in words:
        if word in _CODEX_OPTIONS_WITH_VALUES:
            next(words, "")
        elif not word.startswith("-"):
            first = word
            break
    if first in _CODEX_HOSTED:
        return True
    if not _reads_a_terminal(process):
        return False
    if first in _CODEX_SCREENS or " " in first:
        return True
    # A single word is a subcommand, unless it turns out to be the opening prompt.
    if first == prompt:
        pairing.remember("", _INTERACTIVE, process.id)
    return pairing.is_remembered("", _INTERACTIVE, process.id)


def _gemini(event: Event, process: LinuxProcess | None) -> str:
    """It puts piped input and a blank line before the prompt, and expands commands and @files."""
    if process is None:
        return authorship.after_gemini_input(event["prompt"])
    process = _first_gemini(process)
    arguments = process.arguments()[1:]
    if {"--acp", "--experimental-acp"} & set(arguments):
        return authorship.persons_part("gemini", event["prompt"])
    prompt, typed = authorship.before_gemini_files(event["prompt"]), []
    if not _reads_a_terminal(process):
        if "SANDBOX" in process.variables():
            arguments = _without_piped_input(arguments)
    elif not _option(arguments, "-p", "--prompt"):
        typed = _within(prompt, _last_typed_in_gemini(event))
    texts = [_option([text], *GEMINI_PROMPT_OPTIONS) or text for text in arguments]
    given = _within(prompt, texts)
    if not _option(arguments, *GEMINI_PROMPT_OPTIONS):
        given = [" ".join(given)]  # unquoted words
    return _longest([*typed, *given])


def _first_gemini(process: LinuxProcess) -> LinuxProcess:
    """The one that a person started. It starts itself again, with what the project's .env sets."""
    try:
        parent = processes.Process(process.parent_pid)
    except OSError:
        return process
    return _first_gemini(parent) if _is_named("gemini", parent) else process


def _without_piped_input(arguments: list[str]) -> list[str]:
    """On entering its sandbox, Gemini CLI puts the input before the prompt, or adds it as one."""
    for index, word in enumerate(arguments[:-1]):
        if word in ("-p", "--prompt"):
            may_be_added = word == "--prompt" and index == len(arguments) - 2
            prompt = "" if may_be_added else arguments[index + 1].rpartition("\n\n")[2]
            return [*arguments[:index], prompt]
    return arguments


_SUBMITTED = {"claude-code": _claude_code, "codex": _codex, "gemini": _gemini}


def _reads_a_terminal(process: LinuxProcess) -> bool:
    # Node opens its terminal again by name, which in a sandbox is the console's.
    return process.input_name().startswith(("/dev/pts/", "/dev/tty", "/dev/console"))


def _option(arguments: list[str], *names: str) -> str:
    for word, following in zip(arguments, [*arguments[1:], ""], strict=False):
        name, equals, value = word.partition("=")
        if name in names:
            return value if equals else following
    return ""


def _longest(texts: list[str]) -> str:
    return max(texts, key=len, default="")


def _within(prompt: str, given: list[str]) -> list[str]:
    """Of the texts that a person gave, those that went into this prompt."""
    # A command's expansion holds only its arguments.
    texts = given + [text.partition(" ")[2] for text in given if text.startswith("/")]
    held = set(prompt.replace("@", " @").split())

    def is_within(text: str) -> bool:
        # Gemini CLI respells each @path, and puts a space before it.
        words = [word for word in text.replace("@", " @").split() if not word.startswith("@")]
        return bool(words) and held.issuperset(words)

    return list(filter(is_within, texts))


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
