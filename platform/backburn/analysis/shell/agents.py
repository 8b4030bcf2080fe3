"""Starting another coding agent, whose own calls this session may never see."""

import re
from itertools import pairwise

from backburn.analysis import paths
from backburn.analysis.effects import CallEffects
from backburn.analysis.shell.addresses import is_host, urls_in
from backburn.analysis.unknown import UNKNOWN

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
# These change neither its hooks, nor its permissions, nor where it works.
_PLAIN_OPTIONS = {
    "claude": {"-p", "--print", "--model", "--output-format", "--max-turns", "--verbose"},
    "codex": {"-m", "--model", "--json", "--base", "--commit", "--uncommitted"},
    "gemini": {"-p", "--prompt", "-m", "--model", "-o", "--output-format"},
}
_GIVE_A_PROMPT = {"-p", "--print", "--prompt"}
_VALUED = {"-m", "--model", "-o", "--output-format", "--max-turns", "--base", "--commit"}
# A client's subcommands are in lower case, and none is a greeting.
_MAY_BE_A_SUBCOMMAND = re.compile(r"(?![A-Z]|(?:hi|hello|ping)$)\w[\w-]*")
_LONGEST_PROMPT = 8192
_WORD = re.compile(r"""[^\s"'`(),;=|<>@]++""")
HOME_VARIABLES = {"HOME", "XDG_CONFIG_HOME"}


def is_agent(word: str) -> bool:
    return bool(_AGENT.search(word))


def starts_an_agent(effects: CallEffects, words: list[str], *, is_direct: bool) -> None:
    """`is_direct` if it starts on this machine, as this user, with no input."""
    if words[1:] in (["--version"], ["-v"], ["-V"], ["--help"], ["-h"]):
        return
    # In another folder it would not find the project's hooks.
    is_here = effects.folder == effects.workspace and not effects.other_folders
    if is_direct and is_here and _has_only_a_plain_prompt(effects, words):
        effects.found.add("unresolved")
        effects.clients.append(words[0])
    else:
        effects.add("unresolved")
    if any(_WITHOUT_HOOKS.fullmatch(word) for word in words[1:]):
        effects.add("tamper")


def _has_only_a_plain_prompt(effects: CallEffects, words: list[str]) -> bool:
    """The client may take its prompt for a person's, so that must name no address or delicate file."""
    plain = _PLAIN_OPTIONS.get(words[0], set())
    options = {word.partition("=")[0] for word in words[1:] if word.startswith("-")}
    ends_by_itself = words[1:2] == ["exec"] if words[0] == "codex" else options & _GIVE_A_PROMPT
    text = " ".join(words[1:])
    if not (plain and ends_by_itself and options <= plain) or len(text) > _LONGEST_PROMPT:
        return False
    # Any other subcommand may change its settings.
    start = 2 if words[:3] == ["codex", "exec", "review"] else int(words[0] == "codex")
    given = (word for before, word in pairwise(words[start:]) if before not in _VALUED)
    if any(map(_MAY_BE_A_SUBCOMMAND.fullmatch, given)):
        return False
    if UNKNOWN in text or urls_in(text):
        return False
    said = {word.rstrip(".:!?") for word in _WORD.findall(text)} - {""}
    return not any(
        is_host(word)
        or effects.is_delicate(word)
        or paths.is_secret(paths.normalised(word, effects.folder))
        for word in said
    )
