"""What a script's variables hold, as far as the script itself says."""

import re
import shlex

from backburn.analysis.powershell.parameters import is_error_action
from backburn.analysis.powershell.programs import as_word
from backburn.analysis.powershell.values import require
from backburn.analysis.unknown import UNKNOWN

_READABLE = set("_ psitem ? true false null lastexitcode pwd matches psversiontable".split())
# Setting one of PowerShell's own fails, or changes what later commands do.
_RESERVED = re.compile(
    r"ps\w*|\w*preference|maximum\w*|log\w*event|is(?:coreclr|linux|macos|windows)|_|args|consolefilename"
    r"|enabledexperimentalfeatures|error(?:view)?|event\w*|executioncontext|false|foreach"
    r"|formatenumerationlimit|home|host|input|lastexitcode|matches|myinvocation|nestedpromptlevel|ofs"
    r"|outputencoding|pid|profile|pwd|sender|shellid|stacktrace|switch|this|transcript|true"
)
_WINDOWS_FOLDERS = {
    "USERPROFILE": "~",
    "APPDATA": "~/AppData/Roaming",
    "LOCALAPPDATA": "~/AppData/Local",
    **dict.fromkeys(("TEMP", "TMP"), "~/AppData/Local/Temp"),
}
# These choose what a command's name runs, or where `~` is.
_REDEFINES = re.compile(
    r"PATH(?:EXT)?|COMSPEC|PS\w*|HOME\w*|SYSTEMROOT|WINDIR|COR(?:ECLR)?_\w*|DOTNET_STARTUP_HOOKS"
)
_MOST_EXPANDED_CHARACTERS = 2**18


def exported(name: str, value: str) -> str:
    """The bash that sets a variable of the environment, where case does not matter."""
    name = name.upper()
    require(name.isascii() and name not in _WINDOWS_FOLDERS and not _REDEFINES.fullmatch(name))
    return f"export {name}={shlex.quote(as_word(value))}"


class Variables:
    def __init__(self, *, is_windows: bool) -> None:
        self._folders = _WINDOWS_FOLDERS if is_windows else {}
        self._values = {"home": "~"}
        self._characters_left = _MOST_EXPANDED_CHARACTERS

    def value_of(self, name: str) -> str:
        """One that the script has not set could hold anything, a secret or a script block included."""
        name = name.lower()
        require(name in self._values or name in _READABLE)
        value = self._values.get(name, UNKNOWN)
        self._characters_left -= len(value)
        require(self._characters_left >= 0)
        return value

    def folder_in(self, name: str) -> str:
        """The value of a variable of the environment."""
        return self._folders.get(name.upper(), UNKNOWN)

    def assign(self, name: str, value: str, *, is_sure: bool) -> None:
        """It is not sure in a block, which may run any number of times."""
        name = name.lower()
        if name in ("erroractionpreference", "progresspreference"):
            require(is_error_action(value))
        elif name != "null":
            require(not _RESERVED.fullmatch(name))
            require(is_sure or self._values.get(name, UNKNOWN) == UNKNOWN)
            self._values[name] = value if is_sure else UNKNOWN
