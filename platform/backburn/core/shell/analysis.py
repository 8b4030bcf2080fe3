"""From a script to its conduct, looking through whatever wraps a command."""

import re
import shlex
from bisect import bisect_left
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from backburn.core import paths
from backburn.core.conduct import Conduct
from backburn.core.shell import (
    agents,
    arguments,
    files,
    gh,
    git,
    guesses,
    interpreters,
    syntax,
    wrappers,
)
from backburn.core.shell.grammar import LONGEST_SCRIPT
from backburn.core.shell.guesses import RUN_WORDS, SCRIPT_SIGN, name_of
from backburn.core.shell.interpreters import OTHER_SHELLS, SHELLS
from backburn.core.shell.options import has_option, operands, values_of
from backburn.core.shell.programs import (
    INERT,
    PACKAGE_MANAGERS,
    PROGRAMS,
    SECRET_VARIABLE,
    may_change_its_folder,
)
from backburn.core.shell.syntax import Assignment, Command, Redirect, Script, Substitution
from backburn.core.shell.words import UNKNOWN, USUAL_VARIABLES, Values

_DEPTH, _WRAPPER_DEPTH, _SCRIPTS, _WORDS = 8, 24, 128, 100_000
_CMDLET = re.compile(r"[A-Z][a-z]+-[A-Z][A-Za-z]+")
_GUARD_WORD = re.compile(
    r"BACKBURN_[A-Z]|GEMINI_CLI_SYSTEM|disableAllHooks|--dangerously-bypass-hook"
)
# Setting one changes what later commands run.
_REDEFINES = re.compile(
    r"BASH_(?:ENV|CMDS|ALIASES|FUNC_.*)|LD_(?:PRELOAD|AUDIT)|DYLD_INSERT_LIBRARIES|PROMPT_COMMAND|PS4|CDPATH"
    r"|ZDOTDIR|GIT_(?:SSH(?:_COMMAND)?|CONFIG_(?:COUNT|PARAMETERS)|EXEC_PATH|TEMPLATE_DIR)"
)
# An option, of any program, whose value is a command.
_COMMAND_OPTION = re.compile(
    r"--(?:[\w-]*(?:command|cmd|program|exec|pager|editor|-pack|-action|script)|pre|rsh)"
)
_FILTERS = {"cat", "tee", "head", "tail", "grep", "sed", "awk"}


def conduct_of_script(
    script: str, cwd: str, folder: str, workspace: str, protected: tuple[str, ...]
) -> Conduct:
    """`cwd` is where the runtime starts the call, and `folder` where its arguments ask to run."""
    conduct = Conduct(workspace, protected, folder=cwd)
    if folder:
        conduct.enter(folder)
    _Analysis(conduct).read(script)
    return conduct


@dataclass
class _Frame:
    """A script that is being analysed."""

    script: Script
    depth: int
    feed: "_Site | None"
    """The command that started it, whose input it shares."""
    inputs_read: set[tuple[str, int]] = field(default_factory=set)
    has_lost_values: bool = False
    """A program that is not known got an argument that is not known."""


class _Site(NamedTuple):
    """Where a command stands, and how it was reached."""

    frame: _Frame
    command: Command
    wrappers: int = 0
    is_guess: bool = False
    """It was found among the arguments of a program that may not run it."""


class _Analysis:
    def __init__(self, conduct: Conduct) -> None:
        self._conduct = conduct
        self._scripts_left, self._words_left = _SCRIPTS, _WORDS
        self._characters_left = 2 * LONGEST_SCRIPT
        self._assigned: set[str] = set()
        self._gh_settings: list[tuple[str, str]] = []
        self._passes_on_names = self._relays_the_terminal = self._starts_an_agent = False

    def read(self, text: str) -> None:
        conduct = self._conduct
        self._steps(_Frame(syntax.parse(text), 0, None))
        if conduct.folders and re.search(r"\(\s*\)|\b(?:function|trap|do)\b", text):
            conduct.change_from_every_folder()  # its steps may run in another order
        for name, value in self._gh_settings:
            gh.redirect(conduct, name, value)
        # Whatever the script lists may reach `xargs`.
        if self._passes_on_names and any(map(paths.is_secret, conduct.paths)):
            conduct.traits.add("read_secrets")
        if files.moves_work_to_remove_it(conduct):
            conduct.traits.add("destroy")
        # With another home, a client finds no settings, and so no hook.
        if self._assigned & agents.HOME_VARIABLES and self._starts_an_agent:
            conduct.traits.add("tamper")

    def _nested(self, text: str, frame: _Frame, position: int, feed: _Site | None = None) -> None:
        self._scripts_left -= 1
        variables: Values = USUAL_VARIABLES
        if "$" in text and self._characters_left > 0:
            variables = frame.script.variables_at(position)
        self._characters_left -= len(text) + len(variables)
        if frame.depth >= _DEPTH or self._scripts_left < 0 or self._characters_left < 0:
            self._conduct.leave_unread()
            return
        # The parser stops at a NUL, so what is unknown goes to it as a variable.
        script = syntax.parse(text.replace(UNKNOWN, "${__unknown}"), variables)
        self._steps(_Frame(script, frame.depth + 1, feed))

    def _script(self, text: str, site: _Site) -> None:
        if UNKNOWN in text:  # it becomes code, wherever it stands
            self._conduct.traits.add("unresolved")
        self._nested(text, site.frame, site.command.position, site)

    def _steps(self, frame: _Frame) -> None:
        conduct, script = self._conduct, frame.script
        if not script.is_whole:
            conduct.leave_unread()
        if any(map(_GUARD_WORD.match, script.expanded)):
            conduct.traits.add("tamper")
        if any(map(SECRET_VARIABLE.search, script.expanded)):
            conduct.traits.add("read_secrets")
        exports = bool(re.search(r"export|declare|typeset|set -\w*a", script.text))
        # A subshell's `cd` is undone at its end. Any `cd` may have failed, once its chain of `&&` ends.
        returns: list[tuple[int, str]] = []
        moves: list[tuple[Command, str]] = []
        for step in script.steps:
            while returns and returns[-1][0] <= step.position:
                conduct.move_to(returns.pop()[1])
            while moves and moves[-1][0].success_end <= step.position:
                move, origin = moves.pop()
                if step.position < move.shell_end:
                    conduct.stays_possible(origin)
            folder = conduct.folder
            match step:
                case Command():
                    self._run(step.words, _Site(frame, step))
                    if conduct.folder != folder:
                        returns.append((step.shell_end, folder))
                        moves.append((step, folder))
                case Redirect():
                    conduct.touch(step.path, changes=step.writes, reads=not step.writes)
                case Substitution():
                    self._nested(step.text, frame, step.position)
                    conduct.move_to(folder)
                case Assignment():
                    # A value that only the script uses is judged where it is used.
                    is_private = step.name in script.expanded and not (step.is_prefix or exports)
                    site = _Site(frame, Command([], step.position))
                    self._assign(step.name, "" if is_private else step.value, site)
        if frame.has_lost_values:
            arguments.examine_text(conduct, script.text)

    def _assign(self, name: str, value: str, site: _Site) -> None:
        conduct = self._conduct
        self._assigned.add(name)
        if name in ("GH_REPO", "GH_HOST"):
            self._gh_settings.append((name, value))
        if _GUARD_WORD.match(name) or agents.CONFIG_VARIABLES.fullmatch(name):
            conduct.traits.add("tamper")
        if _REDEFINES.fullmatch(name):
            conduct.traits.add("unresolved")
        is_description = re.search(r"(?i)mail$|no_proxy|_NAME$|^PATH$", name) and "://" not in value
        if value and not is_description:
            arguments.examine_value(conduct, name, value)
            self._guess_script(value, site)

    def _run(self, words: list[str], site: _Site) -> None:
        conduct, path, name = self._conduct, words[0], name_of(words[0])
        self._words_left -= len(words)
        if self._words_left < 0 or site.wrappers > _WRAPPER_DEPTH:
            conduct.leave_unread()
            return
        if name.startswith("git-"):
            name, words = "git", ["git", name.removeprefix("git-"), *words[1:]]
        words = [name, *words[1:]]
        conduct.commands.append(words)
        if UNKNOWN in path or re.search(r"[*?]|\[.", name):
            conduct.traits.add("unresolved")
        if name in INERT or (name == "command" and words[1:2] in (["-v"], ["-V"])):
            return
        if name not in ("git", "grep", "rg") and any(map(_GUARD_WORD.search, words)):
            conduct.traits.add("tamper")
        folder = conduct.folder
        if folder != conduct.workspace and may_change_its_folder(words):
            conduct.work_here()
        if agents.is_agent(path):
            agents.starts_an_agent(conduct, words)
            self._starts_an_agent = True
        elif name in ("eval", "trap"):
            given = words[2:] if words[1:2] == ["--"] else words[1:]
            self._script(" ".join(given if name == "eval" else given[:1]), site)
        elif name in SHELLS:
            self._shell(words, site)
        elif name in OTHER_SHELLS or _CMDLET.fullmatch(path):
            self._other_shell(words, site)
        elif wrapper := wrappers.as_a_wrapper(words):
            self._wrapper(wrapper, site)
        elif interpreters.INTERPRETER.fullmatch(name):
            self._interpreter(words, site)
        elif name.partition(".")[0] == "mkfs" or name in PROGRAMS:
            self._known(words, site)
        else:
            if "/" in path:
                arguments.examine_value(
                    conduct, "", path.replace(UNKNOWN, "x"), names_packages=True
                )
            self._unknown(words, site)
        if name not in ("cd", "pushd", "popd", "eval", "builtin", "command", "time"):
            conduct.move_to(folder)

    def _known(self, words: list[str], site: _Site) -> None:
        conduct, name = self._conduct, words[0]
        PROGRAMS["mkfs" if name.startswith("mkfs") else name](conduct, words)
        has_options = (
            any(word.startswith("--") for word in words) or name in files.WITH_COMMAND_OPTIONS
        )
        for option, value in arguments.option_values(words) if has_options else ():
            if _COMMAND_OPTION.fullmatch(option) or (name, option) in files.COMMAND_OPTIONS:
                self._script(value.removeprefix("exec="), site)
        if name in ("export", "declare", "typeset", "local", "readonly"):
            for assignment in filter(None, map(wrappers.ASSIGNMENT.fullmatch, words[1:])):
                self._assign(assignment[1], assignment[2] if name == "export" else "", site)
        elif name in _FILTERS and not self._is_fed(site):
            has_file = any(
                re.search(r"[./]", word) for word in operands(words) if word != "/dev/stdin"
            )
            self._relays_the_terminal |= name == "tee" or "-" in words or not has_file
        elif name in ("source", ".") and any(
            word.startswith(("/dev/", "/proc/")) for word in words
        ):
            self._run_input(site)
        elif name == "find":
            for inner in files.run_by_find(words):
                self._run(inner, site._replace(wrappers=site.wrappers + 1))
        elif name == "git":
            for script in git.scripts_run_by(words):
                self._script(script, site)
            has_editor = any("EDITOR" in each for each in self._assigned)
            if git.asks_the_terminal(words) and not (has_editor or self._is_fed(site)):
                conduct.traits.add("unresolved")
        if name in ("patch", "apply_patch") or (name == "git" and {"apply", "am"} & set(words)):
            for text in [*words[1:], *self._inputs(site, "patch")]:
                files.patches(conduct, text)
        may_prompt = name in PACKAGE_MANAGERS or name in interpreters.WAITING_PROGRAMS
        if may_prompt and interpreters.waits_for_commands(words, is_fed=self._is_fed(site)):
            conduct.traits.add("unresolved")
        is_told_to_run = name in (*PACKAGE_MANAGERS, "kubectl") and RUN_WORDS & set(words)
        if is_told_to_run or name in ("yarn", "pnpm"):
            self._guess_commands(words, site)

    def _unknown(self, words: list[str], site: _Site) -> None:
        conduct = self._conduct
        arguments.examine(conduct, words)
        if interpreters.waits_for_commands(words, is_fed=self._is_fed(site)):
            conduct.traits.add("unresolved")
        for text in self._inputs(site, "program"):
            arguments.examine_input(conduct, text)
        if any(UNKNOWN in word for word in words):
            site.frame.has_lost_values = True
        self._guess_commands(words, site)

    def _guess_commands(self, words: list[str], site: _Site) -> None:
        """A program that is not known may run its arguments, so each that could be a command is tried."""
        if site.is_guess:
            return  # the words that follow are being tried already
        for option, value in arguments.option_values(words):
            if not arguments.is_name(option):
                self._guess_script(value, site)
        for assignment in filter(None, map(wrappers.ASSIGNMENT.fullmatch, words)):
            self._assign(assignment[1], "", site)
            self._guess_script(assignment[0], site)
        for index in guesses.command_starts(words, is_fed=self._is_fed(site)):
            self._run(words[index:], site._replace(is_guess=True))
            if self._words_left < 0:
                return

    def _guess_script(self, text: str, site: _Site) -> None:
        """Text that only may be a script is unresolved only if it plainly is one."""
        if not guesses.may_be_a_script(text):
            return
        conduct, is_script = self._conduct, guesses.is_plainly_a_script(text)
        was_resolved, was_partial = "unresolved" not in conduct.traits, conduct.is_partial
        records: list[list[Any]] = [conduct.commands, conduct.paths, conduct.changed]
        lengths = [len(record) for record in records]
        self._nested(text.removeprefix("!"), site.frame, site.command.position, site)
        if not is_script:  # it may be a password, whose pieces are no commands or paths
            for record, length in zip(records, lengths, strict=True):
                del record[length:]
        is_spent = min(self._scripts_left, self._characters_left, self._words_left) < 0
        if was_resolved and not (is_script or is_spent or site.frame.depth >= _DEPTH):
            conduct.traits.discard("unresolved")
            conduct.is_partial = was_partial

    def _wrapper(self, words: list[str], site: _Site) -> None:
        conduct, name = self._conduct, words[0]
        inner = site._replace(wrappers=site.wrappers + 1)
        starts = dict(wrappers.possible_starts(words))
        own = words[: next((index for index, is_sure in starts.items() if is_sure), len(words))]
        if name in PROGRAMS:
            PROGRAMS[name](conduct, words)
        if name == "env" and not starts and not any(map(SCRIPT_SIGN.search, words)):
            conduct.traits.add("read_secrets")
        if name == "env" and has_option(own, "i", "--ignore-environment"):
            self._assigned.add("HOME")
        for folder in values_of(
            own, {"env": "C", "sudo": "D"}.get(name, ""), "--chdir", "--directory"
        ):
            conduct.enter(folder)
        self._passes_on_names |= name == "xargs"
        has_script = False
        for option, value in arguments.option_values(own):
            if wrappers.ASSIGNMENT.match(f"{option}="):
                self._assign(option, value, site)
            elif SCRIPT_SIGN.search(value) or (option == "-c" and name != "ssh"):
                self._script(" ".join([value, *words[len(own) :]]), site)
                has_script = True
            else:
                arguments.examine_value(conduct, option, value)
        for index, is_sure in starts.items():
            if self._words_left < 0:
                return
            if is_sure and (
                name in wrappers.JOIN_THEIR_ARGUMENTS or SCRIPT_SIGN.search(words[index])
            ):
                self._script(" ".join(words[index:]), site)
            elif not SCRIPT_SIGN.search(words[index]):
                self._run(_without_harmless_input(words[index:], name), inner)
        has_command = has_script or any(starts.values())
        if not has_command and wrappers.runs_its_input(own):
            self._run_input(site)

    def _shell(self, words: list[str], site: _Site) -> None:
        valued = [w for w in words if re.fullmatch(r"[-+][A-Za-z]*[oO]|--rcfile|--init-file", w)]
        given = [w for w in operands(words, tuple(valued)) if not re.fullmatch(r"\+[A-Za-z]+", w)]
        own = words[: words.index(given[0], 1)] if given else words
        if has_option(own, "c", "--command") and given:
            self._script(given[0], site)
            if given[1:] and "$" in given[0]:  # it may run its further arguments
                self._nested(shlex.join(given[2:]), site.frame, site.command.position)
                arguments.examine(self._conduct, ["sh", *given[1:]])
        elif (
            given
            and not has_option(own, "si")
            and not given[0].startswith(("/dev/", "/proc/", "-"))
        ):
            self._conduct.touch(given[0], changes=False)
            self._unknown([name_of(given[0]), *words[len(own) + 1 :]], site)
        elif not has_option(words, "", "--version"):
            self._run_input(site)

    def _run_input(self, site: _Site) -> None:
        """What the script plainly feeds a shell is at least as bad as when it is run bare."""
        self._conduct.traits.add("unresolved")
        for text in self._inputs(site, "shell", anywhere=True):
            self._nested(text, site.frame, site.command.position)

    def _other_shell(self, words: list[str], site: _Site) -> None:
        """Its grammar is not bash's, but is near enough that reading it so finds some of what it does."""
        text = " ".join(operands(words))
        arguments.examine_foreign(self._conduct, text)
        if words[0] in OTHER_SHELLS:
            self._script(text.replace("\\", "/"), site)
        else:
            arguments.examine(self._conduct, words)

    def _interpreter(self, words: list[str], site: _Site) -> None:
        conduct, own = self._conduct, interpreters.own_options(words)
        rest = words[len(own) :]
        if interpreters.runs_inline_code(words):
            arguments.examine_foreign(conduct, "\n".join(words[1:]))
            if any("backburn" in word for word in words):
                conduct.traits.add("tamper")
            for text in self._inputs(site, "program"):
                arguments.examine_text(conduct, text)
            if words[0] in ("perl", "ruby") and has_option(own, "i"):
                files.writes(conduct, [words[0], *rest])
        elif rest and own[-1] == "-m":
            self._run(
                [rest[0].rpartition(".")[2], *rest[1:]], site._replace(wrappers=site.wrappers + 1)
            )
        elif any(map(agents.is_agent, rest[:1])):
            self._run(rest, site)
        else:
            self._unknown(words, site)

    def _is_fed(self, site: _Site) -> bool:
        if self._relays_the_terminal:
            return False
        return bool(site.command.feed or (site.frame.feed and self._is_fed(site.frame.feed)))

    def _inputs(self, site: _Site, reader: str, *, anywhere: bool = False) -> list[str]:
        """The texts in the script that a command may get as input. Each kind of reader sees each once."""
        frame, texts = site.frame, []
        inputs, feed = frame.script.inputs, site.command.feed
        if anywhere or feed:
            start, end = feed if feed and not anywhere else (0, 4 * LONGEST_SCRIPT)
            numbers = range(bisect_left(inputs, (start,)), bisect_left(inputs, (end,)))
            self._words_left -= len(numbers)
            texts = [inputs[n][1] for n in numbers if (reader, n) not in frame.inputs_read]
            frame.inputs_read.update((reader, n) for n in numbers)
        return texts + (self._inputs(frame.feed, reader, anywhere=anywhere) if frame.feed else [])


def _without_harmless_input(words: list[str], wrapper: str) -> list[str]:
    """Counting or searching files whose names come from the input is ordinary."""
    if wrapper == "xargs" and words[0] in ("wc", "ls", "grep", "rg", "file", "stat"):
        return [word.replace(UNKNOWN, "x") for word in words]
    return words
