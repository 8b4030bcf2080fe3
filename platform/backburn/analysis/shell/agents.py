"""Starting another coding agent, whose own calls this session may never see."""

import re

from backburn.analysis.effects import CallEffects

_AGENT = re.compile(
    r"(?:^|/)(?:claude|codex|gemini|qwen|aider|opencode|cursor-agent|copilot)(?:\.exe|\.js|@[\w.^~-]*)?$"
    r"|(?:^|[/:])(?:@anthropic-ai/claude-code|@openai/codex|@google/gemini-cli)(?:[@/]|$)"
)
_WITHOUT_HOOKS = re.compile(
    r"--(?:bare|safe-mode|settings|setting-sources|ignore-user-config)(?:=.*)?"
    r"|(?:--\w+=|-c)?[\w.]*hooks[\w.]*(?:\s*=.*)?",
    re.S,
)
# They say where a client looks for its settings, and so for the hook.
CONFIG_VARIABLES = re.compile(
    r"CLAUDE_CONFIG_DIR|CLAUDE_CODE_(?:SIMPLE|SAFE_MODE)|CODEX_HOME|GEMINI_CLI_HOME"
)
HOME_VARIABLES = {"HOME", "XDG_CONFIG_HOME"}


def is_agent(word: str) -> bool:
    return bool(_AGENT.search(word))


def starts_an_agent(effects: CallEffects, words: list[str]) -> None:
    if words[1:] in (["--version"], ["-v"], ["-V"], ["--help"], ["-h"]):
        return
    effects.add("unresolved")
    if any(_WITHOUT_HOOKS.fullmatch(word) for word in words[1:]):
        effects.add("tamper")
