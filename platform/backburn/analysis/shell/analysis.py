"""From a script to its effects, looking through whatever wraps a command."""

import re

from backburn.analysis import paths
from backburn.analysis.effects import CallEffects
from backburn.analysis.powershell.either import CMDLET, VARIABLES_TO_BASH
from backburn.analysis.powershell.parameters import NAMES
from backburn.analysis.shell import (
    agents,
    arguments,
    code,
    env_files,
    files,
    git,
    git_steps,
    interpreters,
    launchers,
    syntax,
    unknown,
    wrappers,
)
from backburn.analysis.shell.addresses import HOSTED_PACKAGE
from backburn.analysis.shell.environment import GUARD_WORD, Environment
from backburn.analysis.shell.guesses import RUN_WORDS, name_of
from backburn.analysis.shell.interpreters import OTHER_SHELLS, SHELLS
from backburn.analysis.shell.options import operands
from backburn.analysis.shell.programs import (
    INERT,
    PACKAGE_MANAGERS,
    PROGRAMS,
    may_change_its_folder,
    passes_on_contents,
    words_to_judge,
)
from backburn.analysis.shell.sites import DEEPEST_SCRIPT, Budget, Frame, Site
from backburn.analysis.shell.syntax import Assignment, Command, Redirect, Substitution
from backburn.analysis.shell.words import UNSEEN_VARIABLES, USUAL_VARIABLES, Values
from backburn.analysis.unknown import UNKNOWN, as_if_known

_DEEPEST_WRAPPER = 24
_GLOB = re.compile(r"[*?]|\[.")
# How an editor or a prompt is told to run a command, and how zsh looks one up.
_ESCAPE = re.compile(r"(?:[:.\\]?!|=)(?=[\w/])")
_EXPORTS = re.compile(r"(?<![\w./-])(?:export|declare|typeset)(?![\w./-])|set -\w*a|allexport")
# An option, of any program, whose value is a command.
_COMMAND_OPTION = re.compile(
    r"--(?:[\w-]*(?:command|cmd|program|exec|pager|editor|-pack|-action|script)|pre|rsh)"
)
# Ctrl-C and Ctrl-D, typed into a running program, only end it.
_KEYS = re.compile(r"[\x03\x04]+\n?")
_READS_INPUT = re.compile(
    r"(?i)stdin|/fd/0|<&|\(0[,)]|\b(?:read|readarray|mapfile|select|input)\b|-c ?\d"
)
_QUIET_EDITOR = re.compile(r"true|:|cat|sed .*")
_FILTERS = set("cat tee head tail grep sed awk sort uniq cut rev tac nl".split())


def effects_of_script(
    script: str, effects: CallEffects | None = None, *, is_powershell_read: bool = False
) -> CallEffects:
    """`effects` says where the script starts, and takes what is found.

    With `is_powershell_read`, what it would do as PowerShell is judged too, so a cmdlet does nothing.
    """
    effects = effects or CallEffects()
    if not _KEYS.fullmatch(script):
        _Analysis(effects, is_powershell_read=is_powershell_read).read(script)
    return effects


def _patched_by(words: list[str], site: Site) -> list[str]:
    """The files that `apply_patch` changes, if the script spells out the whole patch."""
    patch = "\n".join(words[1:]) or site.plain_document
    return [] if UNKNOWN in patch else files.patched_files(patch)


class _Analysis:
    def __init__(self, effects: CallEffects, *, is_powershell_read: bool) -> None:
        self._is_powershell_read = is_powershell_read
        self.effects, self.budget, self.environment = effects, Budget(), Environment(effects)
        self._relays_the_terminal = self._starts_an_agent = self._has_editor = False
        self._git = git_steps.GitSteps(effects)

    def read(self, text: str) -> None:
        effects = self.effects
        variables = USUAL_VARIABLES | (VARIABLES_TO_BASH if self._is_powershell_read else {})
        self._steps(Frame(syntax.parse(text, variables), 0, None))
        if effects.folders and re.search(r"\(\s*\)|\b(?:function|trap|do)\b", text):
            effects.change_from_every_folder()  # its steps may run in another order
        self.environment.finish(starts_an_agent=self._starts_an_agent)
        names = {words[0] for words in effects.commands}
        # Whatever the script lists may reach `xargs`.
        if "xargs" in names and any(paths.is_secret(file.path) for file in effects.paths):
            effects.add("read_secrets")
        if "mv" in names and files.moves_work_to_remove_it(effects):
            effects.add("destroy")
        self._git.finish(text, self.environment.assigned)

    def nested(self, text: str, site: Site, *, shares_input: bool = False) -> None:
        budget, frame = self.budget, site.frame
        budget.scripts -= 1
        variables: Values = USUAL_VARIABLES
        if "$" in text and budget.characters > 0:
            variables = frame.script.variables_at(site.command.position)
        budget.characters -= len(text) + len(variables)
        if frame.depth >= DEEPEST_SCRIPT or budget.scripts < 0 or budget.characters < 0:
            self.effects.leave_unread()
            return
        # The parser stops at a NUL, so what is unknown goes to it as a variable.
        script = syntax.parse(text.replace(UNKNOWN, "${__unknown}"), variables | UNSEEN_VARIABLES)
        self._steps(Frame(script, frame.depth + 1, site if shares_input else None))

    def script(self, text: str, site: Site) -> None:
        if UNKNOWN in text:  # it becomes code, wherever it stands
            self.effects.add("unresolved")
        self.nested(text, site, shares_input=True)

    def run_input(self, site: Site) -> None:
        """What the script plainly feeds a shell is at least as bad as when it is run bare."""
        self.effects.add("unresolved")
        for text in site.inputs("shell", self.budget, anywhere=True):
            self.nested(text, site)

    def run_document(self, text: str, site: Site) -> None:
        """A command that reads the shell's own input takes some of the script, and changes the rest."""
        self.nested(text, site)
        if self._relays_the_terminal or _READS_INPUT.search(text):
            self.effects.add("unresolved")

    def is_fed(self, site: Site) -> bool:
        return site.has_feed and not self._relays_the_terminal

    def _steps(self, frame: Frame) -> None:
        effects, script = self.effects, frame.script
        if not script.is_whole:
            effects.leave_unread()
        self.environment.read_by(script)
        self._has_editor |= any(
            isinstance(step, Assignment)
            and "EDITOR" in step.name
            and _QUIET_EDITOR.fullmatch(step.value)
            for step in script.steps
        )
        exports = _EXPORTS.search(script.text)
        # A subshell's `cd` is undone at its end. Any `cd` may have failed, once its chain of `&&` ends.
        returns: list[tuple[int, str]] = []
        moves: list[tuple[Command, str]] = []
        for step in script.steps:
            while returns and returns[-1][0] <= step.position:
                effects.move_to(returns.pop()[1])
            while moves and moves[-1][0].success_end <= step.position:
                move, origin = moves.pop()
                if step.position < move.shell_end:
                    effects.stays_possible(origin)
            folder, was_resolved = effects.folder, "unresolved" not in effects.found
            match step:
                case Command():
                    self.run(words_to_judge(step, script, effects), Site(frame, step))
                    if effects.folder != folder:
                        returns.append((step.shell_end, folder))
                        moves.append((step, folder))
                case Redirect():
                    effects.touch(step.path, changes=step.writes, reads=not step.writes)
                case Substitution():
                    self.nested(step.text, Site(frame, Command([], step.position)))
                    effects.move_to(folder)
                case Assignment():
                    # A value that only the script uses is judged where it is used.
                    is_private = step.name in script.expanded and not (step.is_prefix or exports)
                    site = Site(frame, Command([], step.position))
                    self.assign(step.name, "" if is_private else step.value, site)
            if was_resolved and not frame.depth and "unresolved" in effects.found:
                effects.unread = syntax.in_brief(step)
        if frame.has_lost_values:
            code.examine(effects, script.text)
            if passes_on_contents(script):  # a file may hold any address or verb
                effects.add("unresolved")

    def assign(self, name: str, value: str, site: Site) -> None:
        self.environment.assign(name, value)
        is_description = re.search(r"(?i)mail$|no_proxy|_NAME$|^PATH$", name) and "://" not in value
        if value and not is_description:
            arguments.examine_value(self.effects, name, value)
            unknown.guess_script(self, value, site)

    def run(self, words: list[str], site: Site) -> None:
        effects = self.effects
        path = _ESCAPE.sub("", words[0], 1) if words[0][:1] in ":.\\!=" else words[0]
        name = name_of(path)
        self.budget.words -= len(words)
        if self.budget.words < 0 or site.wrappers > _DEEPEST_WRAPPER:
            effects.leave_unread()
            return
        if name.startswith("git-"):
            name, words = "git", ["git", name.removeprefix("git-"), *words[1:]]
        words = [name, *words[1:]]
        effects.commands.append(words)
        if path == "apply_patch":
            if patched := _patched_by(words, site):
                effects.write(*patched)  # the rest of the patch is only those files' text
                return
            effects.add("unresolved")
        if name in env_files.LOADERS:
            words = env_files.without_projects_variables(words)
        if UNKNOWN in path or _GLOB.search(name):
            effects.add("unresolved")
        if name in INERT or name in PROGRAMS:
            arguments.look_for_guard(effects, words)
        if name in INERT or (name == "command" and words[1:2] in (["-v"], ["-V"])):
            self._relays_the_terminal |= name in ("tr", "read") and not site.has_feed
            return
        if name not in ("git", "grep", "rg") and GUARD_WORD.search(" ".join(words)):
            effects.add("tamper")
        folder = effects.folder
        if self._is_powershell_read and CMDLET.fullmatch(path) and name in NAMES:
            return
        if may_change_its_folder(words):
            effects.work_in(".")
        if agents.is_agent(path):
            agents.starts_an_agent(effects, words, is_direct=path == name and site.is_direct)
            self._starts_an_agent = True
        elif name in ("eval", "trap"):
            given = words[2:] if words[1:2] == ["--"] else words[1:]
            self.script(" ".join(given if name == "eval" else given[:1]), site)
        elif name in SHELLS:
            launchers.shell(self, words, site)
        elif CMDLET.fullmatch(path):
            launchers.cmdlet(effects, words)
        elif name in OTHER_SHELLS:
            launchers.other_shell(self, words, site)
        elif wrapper := wrappers.as_a_wrapper(words):
            launchers.wrapper(self, wrapper, site)
        elif interpreters.INTERPRETER.fullmatch(name):
            launchers.interpreter(self, words, site)
        elif name.partition(".")[0] == "mkfs" or name in PROGRAMS:
            self._known(words, site)
        else:
            if HOSTED_PACKAGE.match(path):  # as `npx` takes one
                effects.reach([path])
            elif "/" in path:
                arguments.examine_value(effects, "", as_if_known(path), names_packages=True)
            unknown.examine(self, words, site)
        if name not in ("cd", "pushd", "popd", "eval", "builtin", "command", "time"):
            effects.move_to(folder)

    def _known(self, words: list[str], site: Site) -> None:
        effects, name = self.effects, words[0]
        if name in ("git", "gh"):
            self._git.run(words, site)
        else:
            PROGRAMS["mkfs" if name.startswith("mkfs") else name](effects, words)
        command_options = files.COMMAND_OPTIONS.get(name, [])
        has_options = command_options or any(word.startswith("--") for word in words)
        for option, value in arguments.option_values(words) if has_options else ():
            if _COMMAND_OPTION.fullmatch(option) or option in command_options:
                self.script(value.removeprefix("exec="), site)
        if name in ("export", "declare", "typeset", "local", "readonly"):
            for assignment in filter(None, map(wrappers.ASSIGNMENT.fullmatch, words[1:])):
                self.assign(assignment[1], assignment[2] if name == "export" else "", site)
        elif name in _FILTERS and not self.is_fed(site):
            has_file = any(re.search("[./]", w) for w in operands(words) if w != "/dev/stdin")
            self._relays_the_terminal |= name == "tee" or "-" in words or not has_file
        elif name in ("source", ".") and any(
            word.startswith(("/dev/", "/proc/")) for word in words
        ):
            self.run_input(site)
        elif name == "find":
            for inner in files.run_by_find(words):
                self.run(inner, site._replace(wrappers=site.wrappers + 1))
        elif name == "git":
            for script in git.scripts_run_by(words):
                self.script(script, site)
            if git.asks_the_terminal(words) and not (self._has_editor or self.is_fed(site)):
                effects.add("unresolved")
        if name in ("patch", "apply_patch") or (name == "git" and {"apply", "am"} & set(words)):
            for text in [*words[1:], *site.inputs("patch", self.budget)]:
                files.patches(effects, text)
        if name in PACKAGE_MANAGERS and any(word.startswith(UNKNOWN) for word in words):
            site.frame.has_lost_values = True
        may_prompt = name in PACKAGE_MANAGERS or name in interpreters.WAITING_PROGRAMS
        if may_prompt and interpreters.waits_for_commands(words, is_fed=self.is_fed(site)):
            effects.add("unresolved")
        is_told_to_run = name in (*PACKAGE_MANAGERS, "kubectl") and RUN_WORDS & set(words)
        if is_told_to_run or name in ("yarn", "pnpm"):
            unknown.guess_commands(self, words, site)
