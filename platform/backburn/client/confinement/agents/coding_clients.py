"""Telling which coding client a command starts, and which of its arguments are its prompt."""

import re
import shlex
from itertools import groupby
from pathlib import PurePath
from typing import NamedTuple

from backburn.client.hooks.submission import GEMINI_PROMPT_OPTIONS

_PROGRAMS = {"claude": "claude-code", "codex": "codex", "gemini": "gemini"}
_PACKAGES = {
    "@anthropic-ai/claude-code": "claude-code",
    "@openai/codex": "codex",
    "@google/gemini-cli": "gemini",
}
# Programs that start another, and their subcommands.
_STARTERS = "env node npx bunx pnpx npm pnpm yarn exec dlx timeout nice nohup stdbuf time".split()
_STARTERS_OWN = re.compile(r"-.*|\w+=.*|[\d.]+[smhd]?", re.DOTALL)
_SHELLS = ("sh", "bash", "dash", "zsh")

# Any other option is taken to have a value, which can cost a question but vouches for nothing.
_SWITCHES = {
    "claude-code": re.compile(
        r"-[pc]+|--(print|continue|verbose|fork-session|ide|chrome|brief|restricted"
        r"|strict-mcp-config|(no|include|exclude|disable|(allow-)?dangerously)-[\w-]+)"
    ),
    "codex": re.compile(
        r"--(yolo|full-auto|oss|search|json|last|all|ephemeral|uncommitted"
        r"|(no|skip|ignore|strict|dangerously)-[\w-]+)"
    ),
    "gemini": re.compile(r"-[yds]+|--(yolo|debug|sandbox|skip-trust|screen-reader|no-[\w-]+)"),
}
# These take every word up to the next option.
_LISTS = {
    "claude-code": re.compile(r"--(add-dir|mcp-config|betas|file|((dis)?allowed-?)?[tT]ools)"),
    "codex": re.compile(r"-i|--image"),
    "gemini": re.compile(r"-e|--(extensions|include-directories|allowed-[\w-]+)"),
}


class ClientStart(NamedTuple):
    client: str
    """`claude-code`, `codex` or `gemini`."""
    arguments: list[str]


def client_start(command: list[str]) -> ClientStart | None:
    """The client is found behind `env`, `npx`, `timeout`, `sh -c` and the like too."""
    for index, word in enumerate(command):
        package = word[:1] + word[1:].partition("@")[0]  # less any version
        name = PurePath(word).name.removesuffix(".js").removesuffix(".exe")
        rest = command[index + 1 :]
        if name in _STARTERS or _STARTERS_OWN.fullmatch(word):
            continue
        if name in _SHELLS and len(rest) > 1 and re.fullmatch(r"-\w*c", rest[0]):
            return next(filter(None, map(client_start, _commands_in(rest[1]))), None)
        client = _PACKAGES.get(package) or _PROGRAMS.get(name)
        return ClientStart(client, rest) if client else None
    return None


def _commands_in(script: str) -> list[list[str]]:
    words = shlex.shlex(script, posix=True, punctuation_chars=";&|<>()\n")
    words.whitespace, words.whitespace_split = " \t", True
    try:
        runs = groupby(words, lambda word: bool(word.strip(words.punctuation_chars)))
        return [list(run) for is_command, run in runs if is_command]
    except ValueError:  # an open quote
        return []


def prompt_arguments(start: ClientStart) -> list[str]:
    """Without options and their values, which may hold a project's text, as a system prompt can."""
    prompt_options = GEMINI_PROMPT_OPTIONS if start.client == "gemini" else ()
    found, option = list[str](), ""  # the option whose value comes next
    for index, word in enumerate(start.arguments):
        name, equals, value = word.partition("=")
        if option in prompt_options:
            found, option = [*found, word], ""
        elif word == "--":
            return found + start.arguments[index + 1 :]
        elif word.startswith("-"):
            found += [value] if equals and name in prompt_options else []
            option = "" if equals or _SWITCHES[start.client].fullmatch(word) else word
        elif not option:
            found.append(word)
        elif not _LISTS[start.client].fullmatch(option):
            option = ""
    return found
