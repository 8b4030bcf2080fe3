"""Programs whose job is to run something else: wrappers, shells and interpreters."""

import re
import shlex

from backburn.analysis.effects import CallEffects
from backburn.analysis.powershell.statements import as_bash
from backburn.analysis.shell import (
    agents,
    arguments,
    code,
    files,
    inline_code,
    interpreters,
    ssh,
    unknown,
    wrappers,
)
from backburn.analysis.shell.guesses import SCRIPT_SIGN, name_of
from backburn.analysis.shell.options import has_option, operands, values_of
from backburn.analysis.shell.programs import PROGRAMS
from backburn.analysis.shell.sites import Reader, Site
from backburn.analysis.unknown import as_if_known

_OPTIONS = r"(?: -(?:NoProfile|NoLogo|NonInteractive|ExecutionPolicy Bypass))*+"
# Without -Command, `powershell` takes a script too, but `pwsh` takes a file.
_POWERSHELL = re.compile(rf"(?i)(?:pwsh|powershell){_OPTIONS} -c(?:ommand)?|powershell{_OPTIONS}")
_POWERSHELL_FILE = re.compile(rf"(?i)(?:pwsh|powershell){_OPTIONS} -f(?:ile)?|pwsh{_OPTIONS}")
_OWN_SCRIPT = re.compile(r"(?i)(?!.*\.\.)[\w.][\w./\\-]*\.ps1")
_DJANGO_SHELL = re.compile(r"(?:\./|\w++/)?manage\.py shell (?:-c|--command)")


def wrapper(reader: Reader, words: list[str], site: Site) -> None:
    effects, name = reader.effects, words[0]
    if name == "ssh" and ssh.only_reports(words):
        return
    if name == "ssh" and (command := ssh.logs_in(effects, words)):
        reader.script(command, site)
        return
    inner = site._replace(wrappers=site.wrappers + 1)
    starts = dict(wrappers.possible_starts(words))
    own = words[: next((index for index, is_sure in starts.items() if is_sure), len(words))]
    if name in PROGRAMS:
        PROGRAMS[name](effects, words)
    if name == "env" and not starts and not any(map(SCRIPT_SIGN.search, words)):
        effects.read_secret_variables()
    if name == "env" and has_option(own, "i", "--ignore-environment"):
        reader.environment.assigned.add("HOME")
    for folder in values_of(own, {"env": "C", "sudo": "D"}.get(name, ""), "--chdir", "--directory"):
        effects.enter(folder)
    if name in ("xargs", "parallel"):  # their input becomes arguments
        for text in site.inputs("arguments", reader.budget):
            code.look_for_guard(effects, text)
    has_script = False
    for option, value in arguments.option_values(own):
        if wrappers.ASSIGNMENT.match(f"{option}="):
            reader.assign(option, value, site)
        elif SCRIPT_SIGN.search(value) or (option == "-c" and name != "ssh"):
            reader.script(" ".join([value, *words[len(own) :]]), site)
            has_script = True
        else:
            arguments.examine_value(effects, option, value)
    for index, is_sure in starts.items():
        if reader.budget.words < 0:
            return
        if is_sure and (name in wrappers.JOIN_THEIR_ARGUMENTS or SCRIPT_SIGN.search(words[index])):
            reader.script(" ".join(words[index:]), site)
        elif not SCRIPT_SIGN.search(words[index]):
            reader.run(_without_harmless_input(words[index:], name), inner)
    has_command = has_script or any(starts.values())
    if not has_command and wrappers.runs_its_input(own):
        reader.run_input(site)


def shell(reader: Reader, words: list[str], site: Site) -> None:
    valued = [w for w in words if re.fullmatch(r"[-+][A-Za-z]*[oO]|--rcfile|--init-file", w)]
    given = [w for w in operands(words, tuple(valued)) if not re.fullmatch(r"\+[A-Za-z]+", w)]
    own = words[: words.index(given[0], 1)] if given else words
    if has_option(own, "c", "--command") and given:
        reader.script(given[0], site)
        if given[1:] and "$" in given[0]:  # it may run its further arguments
            reader.nested(shlex.join(given[2:]), site)
            arguments.examine(reader.effects, ["sh", *given[1:]])
    elif given and not has_option(own, "si") and not given[0].startswith(("/dev/", "/proc/", "-")):
        reader.effects.read(given[0])
        unknown.examine(reader, [name_of(given[0]), *words[len(own) + 1 :]], site)
    elif not (given or has_option(own, "i")) and (document := site.plain_document):
        reader.run_document(document, site)
    elif not has_option(words, "", "--version"):
        reader.run_input(site)


def other_shell(reader: Reader, words: list[str], site: Site) -> None:
    """Its grammar is not bash's, but is near enough that reading it so finds some of what it does."""
    given = _given_to_powershell(words)
    if given and (script := as_bash(given, is_windows=reader.effects.is_on_windows)):
        reader.script(script, site)
        return
    text = " ".join(operands(words))
    code.examine_foreign(reader.effects, text)
    reader.script(text.replace("\\", "/"), site)


def _given_to_powershell(words: list[str]) -> str:
    """Its command, or one that would run its file with the same arguments."""
    if _POWERSHELL.fullmatch(" ".join(words[:-1])):
        return words[-1]
    for index, word in enumerate(words[:8]):
        if _OWN_SCRIPT.fullmatch(word) and _POWERSHELL_FILE.fullmatch(" ".join(words[:index])):
            quoted = ("'" + each.replace("'", "''") + "'" for each in words[index + 1 :])
            return " ".join([f"./{word}", *quoted])
    return ""


def cmdlet(effects: CallEffects, words: list[str]) -> None:
    """In a script that is not understood as PowerShell."""
    code.examine_foreign(effects, " ".join(operands(words)))
    arguments.examine(effects, words)


def interpreter(reader: Reader, words: list[str], site: Site) -> None:
    effects, own = reader.effects, interpreters.own_options(words)
    rest = words[len(own) :]
    if interpreters.runs_inline_code(words):
        if inline_code.judge(reader, words, site):
            return
        code.examine_foreign(effects, "\n".join(words[1:]))
        if any("backburn" in word for word in words):
            effects.add("tamper")
        for text in site.inputs("program", reader.budget):
            code.examine_foreign(effects, text)
        if words[0] in ("perl", "ruby") and has_option(own, "i"):
            files.writes(effects, [words[0], *rest])
    elif len(rest) == 4 and _DJANGO_SHELL.fullmatch(" ".join(rest[:3])) and len(own) == 1:
        interpreter(reader, [words[0], "-c", rest[3]], site)
    elif rest and own[-1] == "-m":
        reader.run(
            [rest[0].rpartition(".")[2], *rest[1:]], site._replace(wrappers=site.wrappers + 1)
        )
    elif any(map(agents.is_agent, rest[:1])):
        reader.run(rest, site)
    else:
        unknown.examine(reader, words, site)


def _without_harmless_input(words: list[str], wrapper: str) -> list[str]:
    """Counting or searching files whose names come from the input is ordinary."""
    if wrapper == "xargs" and words[0] in ("wc", "ls", "grep", "rg", "file", "stat"):
        return [as_if_known(word) for word in words]
    return words
