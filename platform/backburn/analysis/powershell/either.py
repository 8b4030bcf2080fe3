"""Scripts that may be for bash or for PowerShell. On Windows, Codex sends PowerShell as `Bash`."""

import re

from backburn.analysis.effects import CallEffects
from backburn.analysis.powershell.parameters import NAMES

CMDLET = re.compile(r"[A-Z][a-z]+-[A-Z][A-Za-z]+")
VARIABLES_TO_BASH = {"null": ["/dev/null"], "env": [""]}
"""Bash has neither set, so `2>$null` writes nothing and `$env:A` is only text."""
# Windows takes a cmdlet in any case. These verbs and aliases name no usual program.
_ONLY_POWERSHELL = re.compile(
    r"(?:add|clear|compress|copy|disable|enable|enter|expand|export|foreach|get|import|install|invoke"
    r"|move|new|out|register|remove|rename|restart|save|select|send|set|start|stop|tee)-[a-z]+"
    r"|ac|cl[cip]|copy|cpi|del|erase|foreach|gci?|g[ipv]|icm|iex|ii|ipmo|irm|iwr|mi|move|nal|ni|rd|ren"
    r"|rni|r[ip]|sa(?:l|jb|ps)|s[cilp]|sls|spps|start|type|chdir|%"
)
# These are programs to bash, but as aliases they may run a script block, as `sort { a }` does.
_ALIASES_TOO = (NAMES.keys() - {"echo"}) | {"diff", "compare", "kill", "ps"}
_BLOCK = re.compile(r"(?:-\w++:)?@?\{(?![}\"])")
_AS_POWERSHELL_QUOTES = str.maketrans("\u2018\u2019\u201a\u201b\u201c\u201d\u201e", "''''\"\"\"")


def roughly_as_bash(script: str) -> str:
    """For one that is not understood as PowerShell, where a backslash escapes nothing."""
    opened = re.sub(r"\\\((?!\s*+[-!])", "; ", script)  # a bracket runs a command, but not `find`'s
    return re.sub(r"\\(?![\n/()])", "/", opened).translate(_AS_POWERSHELL_QUOTES)


def may_do_more(bash: CallEffects, rough: CallEffects) -> bool:
    """Whether a script's rough reading as PowerShell shows what its reading as bash does not."""
    has_more = not rough.found <= bash.found | {"unresolved"}
    return has_more or any(map(_is_powershell, (*bash.commands, *rough.commands)))


def _is_powershell(words: list[str]) -> bool:
    runs_blocks = words[0] in _ALIASES_TOO and any(map(_BLOCK.match, words))
    return runs_blocks or bool(_ONLY_POWERSHELL.fullmatch(words[0]))


def covers(bash: CallEffects, powershell: CallEffects) -> bool:
    """Whether reading a script as PowerShell adds nothing."""
    return (
        powershell.found <= bash.found
        and powershell.git == bash.git
        and set(powershell.destinations) <= set(bash.destinations)
        and set(powershell.paths) <= set(bash.paths)
        and powershell.outside.keys() <= bash.outside.keys()
    )
