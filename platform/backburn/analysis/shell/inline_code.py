"""Code that a command gives to an interpreter: finding its text, and having it read."""

import re
from collections.abc import Callable
from typing import NamedTuple

from backburn.analysis.effects import CallEffects
from backburn.analysis.inline import javascript, one_liners, python
from backburn.analysis.inline.actions import Actions
from backburn.analysis.shell import inline_actions, outlines, unknown
from backburn.analysis.shell.sites import Reader, Site
from backburn.analysis.unknown import UNKNOWN, as_if_known

_LONGEST_CODE = 128 * 2**10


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
            r"-(?:[0-7lanpw]+|[0-7lanpw]*i[\w.~]*|C[SDAIOEio]+|Mutf8)",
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
        reader.budget.characters -= actions.work  # one call may hold many pieces of code
        if _goes_beyond_outlines(actions, source, site):
            actions.doubt()
        inline_actions.apply(reader, actions, site)
        if actions.imports_a_library and given[1:]:  # a library may read them itself
            unknown.examine(reader, ["library", *given[1:]], inline_actions.inside(site))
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
