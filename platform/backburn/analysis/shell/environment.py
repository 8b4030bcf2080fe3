"""What reading and setting variables does."""

import re

from backburn.analysis.effects import CallEffects
from backburn.analysis.shell import agents, gh
from backburn.analysis.shell.syntax import Script

GUARD_WORD = re.compile(
    r"BACKBURN_[A-Z]|GEMINI_CLI_SYSTEM|disableAllHooks|--dangerously-bypass-hook"
)
_SECRET = re.compile(
    r"(?i)(?:(?:^|_)(?:token|secret|credentials|secret_key_base)|pass(?:word|wd|phrase)|_pwd|(?-i:_PASS|_PAT)"
    r"|(?:api|access|private|secret|signing|encryption|master|auth|license|service|role)_?key)$"
)
_QUANTITY = re.compile(r"(?i)(?:max|min|num|has|is|use)_")
# Setting one changes what later commands run.
_REDEFINES = re.compile(
    r"BASH_(?:ENV|CMDS|ALIASES|FUNC_.*)|LD_(?:PRELOAD|AUDIT)|DYLD_INSERT_LIBRARIES|PROMPT_COMMAND|PS4|CDPATH"
    r"|ZDOTDIR|PERL5(?:OPT|DB)|GIT_(?:SSH(?:_COMMAND)?|CONFIG_(?:COUNT|PARAMETERS)|EXEC_PATH|TEMPLATE_DIR)"
)
# These change what an interpreter runs besides the code that it is given, or where `~` and `/tmp` are.
_CHANGE_INLINE_CODE = {"PYTHONINSPECT", "NODE_OPTIONS", "RUBYOPT", "HOME", "TMPDIR", "PWD"}


def is_secret(name: str) -> bool:
    return bool(_SECRET.search(name)) and not _QUANTITY.match(name)


class Environment:
    def __init__(self, effects: CallEffects) -> None:
        self._effects = effects
        self._gh_settings: list[tuple[str, str]] = []
        self.assigned: set[str] = set()
        self.has_inline_code = False

    def read_by(self, script: Script) -> None:
        if script.expands_any_name or any(map(is_secret, script.expanded)):
            self._effects.read_secret_variables()
        if any(map(GUARD_WORD.match, script.expanded)):
            self._effects.add("tamper")

    def assign(self, name: str, value: str) -> None:
        self.assigned.add(name)
        if name in ("GH_REPO", "GH_HOST"):
            self._gh_settings.append((name, value))
        if name in ("GIT_DIR", "GIT_WORK_TREE"):
            self._effects.work_in(value)
        if GUARD_WORD.match(name) or agents.CONFIG_VARIABLES.fullmatch(name):
            self._effects.add("tamper")
        if _REDEFINES.fullmatch(name):
            self._effects.add("unresolved")

    def finish(self, *, starts_an_agent: bool) -> None:
        """A variable may affect a command that comes before it in the text."""
        for name, value in self._gh_settings:
            gh.redirect(self._effects, name, value)
        if self.has_inline_code and self.assigned & _CHANGE_INLINE_CODE:
            self._effects.add("unresolved")
        if starts_an_agent and self.assigned:  # a client reads many variables
            self._effects.has_other_doubts = True
        # With another home, a client finds no settings, and so no hook.
        if starts_an_agent and self.assigned & agents.HOME_VARIABLES:
            self._effects.add("tamper")
