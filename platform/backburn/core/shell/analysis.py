"""From a script to its conduct, looking through whatever wraps a command."""

import re
import shlex
from itertools import dropwhile

from backburn.core.conduct import Conduct
from backburn.core.shell import syntax
from backburn.core.shell.options import has_option, operands, values_of
from backburn.core.shell.programs import PROGRAMS, SECRET_VARIABLE
from backburn.core.shell.syntax import UNKNOWN

_DEPTH, _SCRIPTS, _INNER_COMMANDS = 8, 64, 16
_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "ash", "fish", "csh", "tcsh"}
_INTERPRETER = re.compile(r"(?:python|pypy|node|deno|bun|perl|ruby|php|lua|osascript)[\d.]*")
_WRAPPERS = set(
    "sudo doas su runuser env nice ionice nohup time timeout command builtin exec xargs "
    "setsid stdbuf busybox chroot flock watch strace script ssh find parallel trap coproc "
    "unshare nsenter npx bunx uvx pipx".split()
)
# Their arguments are only words, whatever they spell.
_INERT = set(
    "echo printf man which type help test [ true false : read sleep date pwd basename "
    "dirname".split()
)
# Looked for among the arguments of a program that is not known, in case it runs them.
_ALARMING = {
    "rm",
    "git",
    "gh",
    "curl",
    "wget",
    "dd",
    "shred",
    "sudo",
    "ssh",
    "scp",
    "nc",
    "backburn-hook",
    *_SHELLS,
}
_GUARD_WORD = re.compile(
    r"BACKBURN_[A-Z]|GEMINI_CLI_SYSTEM|disableAllHooks|--dangerously-bypass-hook"
)
_PLUS_OPTION = re.compile(r"\+[A-Za-z]+")
# git's options and actions that take a script.
_GIT_RUNS = re.compile(r"foreach|run|-x|--exec(?:=.*)?", re.S)


def conduct_of_script(
    script: str, cwd: str, folder: str, workspace: str, protected: tuple[str, ...]
) -> Conduct:
    """`cwd` is where the runtime starts the call, and `folder` where its arguments ask to run."""
    conduct = Conduct(workspace, protected, folder=cwd)
    if folder or cwd != workspace:
        conduct.enter(folder or ".")
    _Analysis(conduct).script(script, 0)
    return conduct


class _Analysis:
    def __init__(self, conduct: Conduct) -> None:
        self._conduct = conduct
        self._seen: set[str] = set()
        self._characters_left = 2 * syntax.LONGEST_SCRIPT
        self._fed_to_a_shell: list[syntax.Script] = []

    def script(self, text: str, depth: int) -> None:
        conduct = self._conduct
        if text in self._seen:
            return
        if depth > _DEPTH or len(self._seen) >= _SCRIPTS or self._characters_left < 0:
            conduct.leave_unread()
            return
        self._seen.add(text)
        self._characters_left -= len(text)
        # The parser stops at a NUL, so what is unknown goes to it as a variable.
        script = syntax.parse(text.replace(UNKNOWN, "${__unknown}") if depth else text)
        if not script.is_whole:
            conduct.leave_unread()
        if any(_GUARD_WORD.match(name) for name in script.variables):
            conduct.traits.add("tamper")
        if any(
            SECRET_VARIABLE.search(name) and re.search(rf"\$\{{?{name}\b", text)
            for name in script.variables
        ):
            conduct.traits.add("read_secrets")
        if script.variables & {
            "BASH_ENV",
            "LD_PRELOAD",
            "GIT_SSH_COMMAND",
            "GIT_CONFIG_COUNT",
            "PROMPT_COMMAND",
        }:
            conduct.traits.add("unresolved")
        for words in script.commands:
            self._command(words, script, depth, may_wrap=True)
        for path in script.reads:
            conduct.touch(path, changes=False)
        for path in script.writes:
            conduct.touch(path, changes=True, reads=False)

    def _command(
        self, words: list[str], script: syntax.Script, depth: int, *, may_wrap: bool
    ) -> None:
        conduct, name = self._conduct, _name(words[0])
        words = [name, *words[1:]]
        conduct.commands.append(words)
        if UNKNOWN in words[0] or re.search(r"[*?]|\[.", name):
            conduct.traits.add("unresolved")
        if name in _INERT or (name == "command" and has_option(words, "vV")):
            return
        if name not in ("git", "grep", "rg") and any(_GUARD_WORD.search(word) for word in words):
            conduct.traits.add("tamper")
        if name in _SHELLS or name == "eval":
            self._shell(words, script, depth)
            return
        if _INTERPRETER.fullmatch(name):
            self._interpreter(words)
        if program := PROGRAMS.get(name.partition(".")[0] if name.startswith("mkfs") else name):
            program(conduct, words)
        elif name not in _WRAPPERS:
            for word in words[1:]:
                if "/" in word or word.startswith("."):
                    conduct.touch(word.rpartition("=")[2].replace(UNKNOWN, "x"), changes=False)
        if name in ("source", ".") and any(word.startswith("/dev/") for word in words):
            conduct.traits.add("unresolved")
        if name == "env" and (folders := values_of(words, "", "-C", "--chdir")):
            conduct.enter(folders[0])  # any later one belongs to the command that it runs
        if name == "git" and {"rebase", "submodule", "bisect"} & set(words):
            for word in dropwhile(lambda word: not _GIT_RUNS.fullmatch(word), words):
                if " " in word:
                    self.script(word.removeprefix("--exec="), depth + 1)
        runs_others = (
            name in _WRAPPERS or not program or bool({"run", "exec", "foreach"} & set(words[1:3]))
        )
        if may_wrap and runs_others:
            self._wrapped(words, script, depth)

    def _wrapped(self, words: list[str], script: syntax.Script, depth: int) -> None:
        """Every word that could start a command is tried, so no wrapper's options need be known."""
        is_wrapper, tried, reached_a_program = words[0] in _WRAPPERS, 0, False
        # What these add to a command's arguments comes from their input.
        extra = [UNKNOWN] if {"xargs", "parallel"} & set(words[:4]) else []
        first = 1
        if words[0] == "find":
            first = next(
                (n for n, w in enumerate(words) if re.match("-(?:exec|ok)", w)), len(words)
            )
        for index, word in enumerate(words[first:], first):
            name = _name(word)
            is_known = (
                name in PROGRAMS
                or name in _SHELLS
                or name == "eval"
                or _INTERPRETER.fullmatch(name)
            )
            if name in _ALARMING or (
                is_known and (is_wrapper or words[index - 1] in ("run", "exec", "-m", "--"))
            ):
                tried += 1
                reached_a_program = reached_a_program or name not in _WRAPPERS
                if tried > _INNER_COMMANDS:
                    self._conduct.traits.add("unresolved")
                    return
                is_harmless = name in ("wc", "ls", "grep", "rg", "file", "stat")
                self._command(
                    words[index:] + extra * (not is_harmless), script, depth, may_wrap=False
                )
            if (
                is_wrapper
                and UNKNOWN in word
                and "=" not in word.partition(UNKNOWN)[0]
                and not tried
            ):
                self._conduct.traits.add("unresolved")
            if is_wrapper and not reached_a_program and re.search(r"\s", word):
                self.script(re.sub(r"^(?:-S|--\w[\w-]*=)", "", word), depth + 1)

    def _shell(self, words: list[str], script: syntax.Script, depth: int) -> None:
        valued = [w for w in words if re.fullmatch(r"[-+][A-Za-z]*[oO]|--rcfile|--init-file", w)]
        given = [
            word for word in operands(words, tuple(valued)) if not _PLUS_OPTION.fullmatch(word)
        ]
        if words[0] == "eval":
            self.script(" ".join(words[1:]), depth + 1)
        elif has_option(words, "c", "--command") and given:
            self.script(given[0], depth + 1)
            if given[1:] and "$" in given[0]:  # it may run its further arguments
                self.script(shlex.join(given[2:]), depth + 1)
        elif given and not has_option(words, "s") and not given[0].startswith(("/dev/", "-")):
            self._conduct.touch(given[0], changes=False)
        elif not has_option(words, "", "--version"):
            # It runs its input. What the script plainly feeds it is at least as bad as when run bare.
            self._conduct.traits.add("unresolved")
            self._inputs(script, depth)

    def _inputs(self, script: syntax.Script, depth: int) -> None:
        if any(script is each for each in self._fed_to_a_shell):
            return
        self._fed_to_a_shell.append(script)
        echoed = [
            " ".join(operands(each)) for each in script.commands if each[0] in ("echo", "printf")
        ]
        for text in script.inputs + echoed:
            self.script(text, depth + 1)

    def _interpreter(self, words: list[str]) -> None:
        leading = words[
            : next((n for n, word in enumerate(words) if n and word[:1] != "-"), len(words))
        ]
        # The rest of an option such as ruby's -Itest is its value, not more options.
        options = [re.sub(r"^(-[A-Za-z]*?)[IWX].+", r"\1I", word) for word in leading]
        is_python = words[0].startswith("py")
        runs_input = leading == words and not has_option(
            words, "vVh", "--version", "--help", "--test"
        )
        if (
            runs_input
            or "-" in leading
            or "eval" in words[1:2]
            or has_option(options, "c" if is_python else "eEpr", "--eval", "--print")
        ):
            self._conduct.traits.add("unresolved")
            if any(re.search(r"backburn|\.claude/settings", word) for word in words):
                self._conduct.traits.add("tamper")


def _name(word: str) -> str:
    return word.rpartition("/")[2].lower().removesuffix(".exe") if UNKNOWN not in word else word
