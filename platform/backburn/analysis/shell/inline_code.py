"""Code that a command gives to an interpreter: finding its text, and judging what it does."""

import re
from collections.abc import Callable
from typing import NamedTuple

from backburn.analysis import paths
from backburn.analysis.effects import CallEffects
from backburn.analysis.inline import javascript, one_liners, python
from backburn.analysis.inline.actions import Actions, Argument, Started
from backburn.analysis.shell import arguments, code, environment, guesses, outlines, unknown
from backburn.analysis.shell.addresses import urls_in
from backburn.analysis.shell.sites import Reader, Site
from backburn.analysis.shell.syntax import Command
from backburn.analysis.unknown import UNKNOWN, as_if_known

_LONGEST_CODE = 128 * 2**10
_WRITING_FUNCTION = re.compile(
    r"(?i)save\w*|write\w*|dump|export\w*|to_?[a-z]+|imwrite|\w*FileHandler"
)
_READING_FUNCTION = re.compile(r"(?i)\w*(?:load|read|parse|check|lint|valid|compile)\w*")


class _Interpreter(NamedTuple):
    name: re.Pattern[str]
    read: Callable[[str, list[str]], Actions]
    flag: re.Pattern[str]
    """An option that changes nothing that matters."""
    gives_code: re.Pattern[str]
    """The option that the code follows."""


_INTERPRETERS = [
    _Interpreter(re.compile(name), read, re.compile(flag), re.compile(gives_code))
    for name, read, flag, gives_code in (
        (
            r"(?:python|pypy)[\d.]*t?|py",
            python.read,
            r"-[bBEIOPqsSu3]+|-W[a-z:]+|-X(?:dev|utf8)",
            r"-[bBEIOPqsSu]*c",
        ),
        (
            r"node|nodejs|bun|tsx|deno",
            javascript.read,
            r"--input-type=(?:module|commonjs)|--no-(?:warnings|deprecation)|--experimental-(?:strip-types|vm-modules)"
            r"|--import=tsx(?:/esm)?",
            r"-(?:e|p|pe)|--eval|--print",
        ),
        (
            r"perl[\d.]*",
            one_liners.read_perl,
            r"-(?:[0-7lanpw]+|[0-7lanpw]*i[\w.~]*)",
            r"-[0-7lanpw]*[eE]",
        ),
        (r"ruby[\d.]*", one_liners.read_ruby, r"-r(?:json|yaml|date|time|set)|-w", "-e"),
        (r"php[\d.]*", one_liners.read_php, "-n", "-r"),
    )
]
_VALUED = {"-W": "-W", "-X": "-X", "--input-type": "--input-type=", "--import": "--import="}


def judge(reader: Reader, words: list[str], site: Site) -> bool:
    """Whether all of the code could be found and read. What could be read is noted either way."""
    interpreter = next((each for each in _INTERPRETERS if each.name.fullmatch(words[0])), None)
    found = _code_and_arguments(interpreter, words, site) if interpreter else None
    if not interpreter or not found:
        return False
    sources, given = found
    is_read = True
    for source in sources:
        reader.budget.characters -= len(source)
        if len(source) > _LONGEST_CODE or reader.budget.characters < 0:
            return False
        # What the shell fills in becomes code, wherever it stands.
        actions = interpreter.read(as_if_known(source), given)
        if _goes_beyond_outlines(actions, source, site):
            actions.doubt()
        _apply(reader, actions, site)
        is_read &= "unresolved" not in actions.found and UNKNOWN not in source
    if words[0].startswith("perl"):
        is_read &= _reads_lines(reader.effects, words, given[1:])
    reader.environment.has_inline_code = True
    return is_read


def _goes_beyond_outlines(actions: Actions, source: str, site: Site) -> bool:
    """What is known only in outline may be used as a path, and if it is a listing, only be read."""
    command = site.command
    document, is_expanded = command.document or ("", False)
    values = site.frame.script.variables.values
    names = re.findall(r"\$\{?(\w+)", document) if is_expanded else []
    given = "".join(
        [*(command.outlined or ()), *(v for n in set(names) for v in values.get(n, ()))]
    )
    if not outlines.has_any(given):
        return False
    has_listing = outlines.with_names(given) != outlines.with_listings(given)
    changes = actions.written or actions.calls_a_library
    return bool(actions.started or "://" in source + given or (has_listing and changes))


def _code_and_arguments(
    interpreter: _Interpreter, words: list[str], site: Site
) -> tuple[list[str], list[str]] | None:
    """Each text that the code may be, and its list of arguments, which starts with a name."""
    rest = ["-e", *words[2:]] if words[:2] == ["deno", "eval"] else words[1:]
    while rest:
        if rest[0] in _VALUED and rest[1:]:
            rest = [_VALUED[rest[0]] + rest[1], *rest[2:]]
        if not interpreter.flag.fullmatch(rest[0]):
            break
        rest = rest[1:]
    is_python = interpreter.read is python.read
    if rest[1:] and interpreter.gives_code.fullmatch(rest[0]):
        # The others go on reading options, which may give more code.
        if not is_python and any(word.startswith(("-", UNKNOWN)) for word in rest[2:3]):
            return None
        return [rest[1]], [rest[0], *rest[2:]]
    documents = site.frame.script.documents_for(site.command)
    if rest[:1] not in ([], ["-"]) or not documents or words[0].startswith(("php", "perl")):
        return None
    return documents, (rest or [""]) if is_python else [words[0], *rest]


def _reads_lines(effects: CallEffects, words: list[str], files: list[str]) -> bool:
    """Perl's `-n` and `-p` open each argument, and take one such as `id|` for a command."""
    options = words[1 : len(words) - len(files) - 1]
    effects.touch(*files, changes=any("i" in option for option in options))
    return not any(re.search(r"^\s*[|<>+]|\|\s*$", name) for name in files)


def _apply(reader: Reader, actions: Actions, site: Site) -> None:
    effects = reader.effects
    # A program that the code starts does not get the code's own text as its input.
    inner = Site(site.frame, Command([], site.command.position), site.wrappers + 1)
    effects.add(*actions.found - {"upload"})
    if "upload" in actions.found:
        effects.send([])
    _enter(effects, actions)
    effects.read(*dict.fromkeys(actions.read))
    effects.write(*dict.fromkeys(actions.written))
    if any(_may_find_the_guard(effects, path) for path in dict.fromkeys(actions.written)):
        actions.doubt()
    effects.touch(*map(as_if_known, actions.listed), changes=False, reads=False)
    for name in actions.variables_read:
        if UNKNOWN in name or "*" in name or environment.is_secret(name):
            effects.read_secret_variables()
    for name, value in actions.variables_set:
        reader.assign(name, value, inner)
        if UNKNOWN in name:
            actions.doubt()
    for started in actions.started:
        _start(reader, started, inner)
    for text in dict.fromkeys(actions.texts):
        _examine_text(effects, text, is_used_unseen=actions.calls_a_library)
    for argument in dict.fromkeys(actions.arguments):
        _examine_argument(reader, argument, inner)


def _may_find_the_guard(effects: CallEffects, path: str) -> bool:
    """Unlike the shell's, a wildcard in code may match a hidden folder."""
    wild = re.match(r"(?:\./)*(?:\*+/)+", path)
    hidden = (".claude", ".codex", ".git")
    return bool(
        wild and any(effects.is_delicate(f"{each}/{path[wild.end() :]}") for each in hidden)
    )


def _enter(effects: CallEffects, actions: Actions) -> None:
    """Order is not tracked, so each path is judged from both folders. A loop could climb any way up."""
    folders = list(dict.fromkeys(actions.entered))
    if len(folders) > 1 or any(".." in each.split("/") for each in folders):
        actions.doubt()
    for folder in folders[:1]:
        effects.stays_possible(effects.folder)
        effects.enter(folder)


def _start(reader: Reader, started: Started, site: Site) -> None:
    effects, folder = reader.effects, reader.effects.folder
    if reader.budget.is_spent:
        effects.leave_unread()
        return
    if started.folder:
        effects.enter(started.folder)
    if isinstance(started.command, str):
        reader.script(started.command, site)
    else:
        reader.run(started.command, site)
    effects.move_to(folder)


def _examine_text(effects: CallEffects, text: str, *, is_used_unseen: bool) -> None:
    """Where each use of a text is known, the rest is only data, as what `echo` prints is."""
    is_one_word = len(text) < 4096 and not re.search(r"\s", text)
    if is_one_word and environment.GUARD_WORD.match(text):
        effects.add("tamper")
    if is_used_unseen or is_one_word:
        code.look_for_guard(effects, text)
    if not is_used_unseen:
        return
    code.examine(effects, text)
    if UNKNOWN in text and urls_in(text):
        effects.add("unresolved")
    is_path = is_one_word and ("/" in text or text.startswith(".")) and "://" not in text
    if is_path and paths.is_secret(paths.normalised(text, effects.folder)):
        effects.add("read_secrets")


def _examine_argument(reader: Reader, argument: Argument, site: Site) -> None:
    """As for an argument of a program that is not known."""
    effects, (function, keyword, value) = reader.effects, argument
    if value == UNKNOWN:
        return
    arguments.examine_value(effects, f"--{keyword}" if keyword else "", value)
    if " " in value and guesses.is_plainly_a_script(value.partition("\n")[0].partition(" ")[0]):
        unknown.guess_script(reader, as_if_known(value), site)
    is_path = len(value) < 4096 and re.match(r"[~/.]|[\w.-]+/", value) and "\n" not in value
    if not is_path or _READING_FUNCTION.fullmatch(function):
        return
    if _WRITING_FUNCTION.fullmatch(function) or effects.is_delicate(as_if_known(value)):
        effects.write(as_if_known(value))
