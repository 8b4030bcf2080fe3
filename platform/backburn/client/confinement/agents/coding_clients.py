"""Telling which coding client a command starts."""

from pathlib import PurePath

_PROGRAMS = {"claude": "claude-code", "codex": "codex", "gemini": "gemini"}
_PACKAGES = {
    "@anthropic-ai/claude-code": "claude-code",
    "@openai/codex": "codex",
    "@google/gemini-cli": "gemini",
}
_STARTERS = ("env", "node", "npx", "bunx", "pnpx")


def client_of(command: list[str]) -> str | None:
    """`claude-code`, `codex` or `gemini`, even behind `env` or `npx`. None for any other command."""
    for index, word in enumerate(command):
        package = word[:1] + word[1:].partition("@")[0]  # less any version
        name = PurePath(word).name.removesuffix(".js").removesuffix(".exe")
        is_option = index > 0 and (word.startswith("-") or "=" in word)
        if not is_option and name not in _STARTERS:
            return _PACKAGES.get(package) or _PROGRAMS.get(name)
    return None
