"""What programs that take a pattern or a small program, and then files, do with their arguments."""

import re
from itertools import pairwise

from backburn.analysis.effects import CallEffects
from backburn.analysis.shell import code
from backburn.analysis.shell.files import globs_in, lists
from backburn.analysis.shell.options import has_option, operands, values_of
from backburn.analysis.unknown import UNKNOWN, as_if_known

_GREP_VALUED = tuple(
    "-A -B -C -m -g -t -d --glob --iglob --type --exclude --exclude-dir --include --max-count".split()
)
_SED_ADDRESS = r"(?:[\d$+~,!\s]|/(?:\\.|\[[^\]\n]{1,40}\]|[^/\\\n])*+/[IM]*+)*+"
_SED_PART = r"(?:\\.|(?!(?P=mark))[^\\])*+(?P=mark)"
_SED_COMMAND = re.compile(
    rf"""[\s;]*+ {_SED_ADDRESS} (?: [sy] (?P<mark>[^\\\n]) {_SED_PART} {_SED_PART} [gpiImM\d]*+
    | [aic\#] (?:\\.|[^\n])*+ | [btT:] [^;\n]*+ | [{{}}dDgGhHlnNpPqQxzF=] \d*+
    | (?P<file>[rRwW]) [ \t]*+ (?P<path>[^\n]*+) )""",
    re.S | re.X,
)


def _patterns_and_files(words: list[str], valued: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """The first operand is the pattern, unless an option gives it."""
    patterns = values_of(words, "e", "--regexp", "--expression")
    from_files = values_of(words, "f", "--file")
    valued += tuple(
        w for w in words if re.fullmatch(r"-[A-Za-z]*[ef]|--regexp|--expression|--file", w)
    )
    given = operands(words, valued)
    return (patterns, from_files + given) if patterns or from_files else (given[:1], given[1:])


def greps(effects: CallEffects, words: list[str]) -> None:
    if words[0] == "rg" and "--files" in words[1:2]:  # it only lists them
        lists(effects, words)
        return
    _, places = _patterns_and_files(words, _GREP_VALUED)
    deep = "grep" not in words[0] or has_option(words, "rRd", "--recursive", "--directories")
    effects.read(*(places or (["."] if deep else [])), deep=deep)
    for value in values_of(words, "g", "--glob", "--iglob", "--include"):
        effects.read(*map(as_if_known, globs_in(value)))


def edits_a_stream(effects: CallEffects, words: list[str]) -> None:
    # BSD's `sed -i ''` has an empty suffix, and GNU's -i.safe has no more options in it.
    words = [
        re.sub(r"^(-[A-Za-z]*i)\W.*", r"\1", word)
        for before, word in pairwise(["", *words])
        if (before, word) != ("-i", "")
    ]
    programs, places = _patterns_and_files(words, ())
    in_place = has_option(words, "i", "--in-place")
    effects.touch(*places, changes=in_place)
    written = "\n".join(programs)
    program, position = written.replace(UNKNOWN, "1"), 0
    while command := _SED_COMMAND.match(program, position):
        position = command.end()
        if command["file"]:
            effects.touch(written[slice(*command.span("path"))], changes=command["file"] in "wW")
    if re.search("[erRwW]", program[position:]):  # `e` runs a command
        code.examine_foreign(effects, program[position:])


def runs_awk(effects: CallEffects, words: list[str]) -> None:
    in_place = "inplace" in words
    programs, places = _patterns_and_files(words, ("-v", "-F", "-i"))
    effects.touch(*places, changes=in_place)
    program = "\n".join(programs)
    bare = re.sub(r'/[^/\n"]*+"[^/\n]{0,40}/|"(?:\\.|[^"\\])*+"?', "s", program)
    bare = re.sub(r"\([^()]*+\)", "s", bare)  # in brackets, `>` compares
    if re.search(r"system\s*\(|getline|@load", program) or re.search(
        r"print[^;}\n]{0,500}(?:>|(?<!\|)\|(?!\|))", bare
    ):
        code.examine_foreign(effects, program)
    if "ENVIRON" in program:
        effects.read_secret_variables()


def queries(effects: CallEffects, words: list[str]) -> None:
    given = operands(words)
    in_place = words[0] == "yq" and has_option(words, "i", "--inplace")
    effects.touch(
        *(given if has_option(words, "f", "--from-file") else given[1:]), changes=in_place
    )
    # In `{name, env}` and `{env: .a}` it is only a key.
    query = re.sub(r"\{[\w\s,]*+[}:]", "", "".join(given[:1]))
    if re.search(r"\$ENV\b|(?<![\w.\"$/-])env\b(?![.:]\w+$|:)", query):
        effects.read_secret_variables()
