"""Programs that are not known, which may do whatever their arguments and input say."""

import re
from itertools import pairwise
from typing import Any

from backburn.analysis import paths
from backburn.analysis.effects import CallEffects
from backburn.analysis.shell import arguments, code, guesses, interpreters, verbs, wrappers
from backburn.analysis.shell.sites import DEEPEST_SCRIPT, Reader, Site
from backburn.analysis.unknown import UNKNOWN, as_if_known

_MOST_GUESSES = 20
_TAKES_CODE = set("-c -e -E -r --eval --execute --command --code runner eval".split())
_WRITES = re.compile(r"--(?:write|fix[\w-]*|in-?place|rm)|-w|(?:[\w-]*-)?format|\w*fmt|fix|clean")
_ONLY_REPORTS = {"--check", "--dry-run", "--diff", "check", "lint", "validate"}
_OWN_SCRIPT = re.compile(r"(?!.*(?:node_modules|site-packages)/).*\.(?:py|sh|[cm]?js|ts)")
_SKILL = re.compile(r"\.(?:claude|codex|gemini|cursor|agents)/skills/\w[\w-]*+")
_NAMES_NO_TARGET = re.compile(r"-c|-v|--.*(?:config|exclude|ignore|cache|prefix|volume).*")


def examine(reader: Reader, words: list[str], site: Site) -> None:
    effects, only_inspects = reader.effects, verbs.only_inspects(words)
    arguments.examine(effects, words)
    if interpreters.waits_for_commands(words, is_fed=reader.is_fed(site)):
        effects.add("unresolved")
    for text in site.inputs("program", reader.budget):
        arguments.examine_input(effects, text)
    _may_change(effects, words, only_inspects=only_inspects)
    if verbs.sends(words):
        effects.send([])
    # A second word such as `test` may be anything to a program that is not known.
    if not (only_inspects and verbs.only_inspects(words[:1])):
        _inline_code(effects, words)
        site.frame.has_lost_values |= UNKNOWN in "".join(words)
        if interpreters.takes_a_script_as_input(words):
            reader.run_input(site)
    guess_commands(reader, words, site)


def _inline_code(effects: CallEffects, words: list[str]) -> None:
    given = [*pairwise(words), *(word.partition("=")[::2] for word in words if word[:2] == "--")]
    for before, word in given:
        if before in _TAKES_CODE and code.reads_as_code(word):
            code.examine_foreign(effects, word)


def _may_change(effects: CallEffects, words: list[str], *, only_inspects: bool) -> None:
    """It may change any file that it is given, which matters for few unless it says that it writes."""
    reports = not _ONLY_REPORTS.isdisjoint(words)
    writes = any(_WRITES.fullmatch(word) for word in words if not reports or word[:1] == "-")
    if (only_inspects or reports) and not writes:
        return
    if interpreters.INTERPRETER.fullmatch(words[0]):  # the file that it runs is the program
        words = words[len(interpreters.own_options(words)) :]
    # A script can change any file unseen, so that it is told of a skill's folder shows nothing.
    may_use_skills = not writes and bool(_OWN_SCRIPT.fullmatch("".join(words[:1])))

    def is_delicate(path: str) -> bool:
        return effects.is_delicate(path) and not (may_use_skills and _is_a_skill(effects, path))

    if effects.folder != effects.workspace and is_delicate("."):
        effects.add("unresolved")
    for option, value in arguments.option_values(words):
        is_path = len(value) < 4096 and ("/" in value or "." in value) and "://" not in value
        if not is_path or " " in value.partition("/")[0] or _NAMES_NO_TARGET.fullmatch(option):
            continue
        path = as_if_known(value)
        is_target = writes and (option in ("", "-i", "-r", "-R") or _WRITES.fullmatch(option))
        if is_target:
            effects.may_leave_for(paths.normalised(path, effects.folder))
        if is_delicate(path):
            effects.write(path)


def _is_a_skill(effects: CallEffects, path: str) -> bool:
    """Whether it is the folder of one of the project's skills."""
    place = paths.normalised(path, effects.folder)
    inside = paths.relative_to(place, effects.workspace, effects.workspace)
    return bool(effects.workspace and inside and _SKILL.fullmatch(inside))


def guess_commands(reader: Reader, words: list[str], site: Site) -> None:
    """It may run its arguments, so each that could be a command is tried."""
    if site.is_guess:
        return  # the words that follow are being tried already
    only_inspects = verbs.only_inspects(words)
    for option, value in arguments.option_values(words):
        is_name = option in verbs.NAME_OPTIONS
        if not (is_name or only_inspects) or (
            (option == "--filter" or not is_name) and guesses.is_plainly_a_script(value)
        ):
            guess_script(reader, value, site)
    for assignment in filter(None, map(wrappers.ASSIGNMENT.fullmatch, words)):
        reader.assign(assignment[1], "", site)
        guess_script(reader, assignment[0], site)
    for count, index in enumerate(guesses.command_starts(words, is_fed=reader.is_fed(site))):
        if count == _MOST_GUESSES:  # each reads all the words after it
            reader.effects.leave_unread()
            return
        reader.run(words[index:], site._replace(is_guess=True))
        if reader.budget.words < 0:
            return


def guess_script(reader: Reader, text: str, site: Site) -> None:
    """Text that only may be a script is unresolved only if it plainly is one."""
    if not guesses.may_be_a_script(text):
        return
    effects, is_script = reader.effects, guesses.is_plainly_a_script(text)
    was_resolved, was_partial = "unresolved" not in effects.found, effects.is_partial
    records: list[list[Any]] = [effects.commands, effects.paths, effects.changed]
    lengths = [len(record) for record in records]
    reader.nested(text.removeprefix("!"), site, shares_input=True)
    if not is_script:  # it may be a password, whose pieces are no commands or paths
        for record, length in zip(records, lengths, strict=True):
            del record[length:]
    is_cut_short = reader.budget.is_spent or site.frame.depth >= DEEPEST_SCRIPT
    if was_resolved and not (is_script or is_cut_short):
        effects.found.discard("unresolved")
        effects.is_partial = was_partial
