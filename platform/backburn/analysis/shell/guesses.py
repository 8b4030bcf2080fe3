"""Which arguments of a program that is not known could be a command that it runs."""

import re
from collections.abc import Iterator
from itertools import pairwise

from backburn.analysis.shell import agents, interpreters, verbs, wrappers
from backburn.analysis.shell.interpreters import OTHER_SHELLS, SHELLS
from backburn.analysis.shell.programs import PROGRAMS
from backburn.analysis.unknown import UNKNOWN

SCRIPT_SIGN = re.compile(r"[\s;|&<>`]|\$\(")
RUN_WORDS = {"run", "exec", "x", "dlx", "foreach", "--"}
# After one of these come the names of packages or services.
_NAMING_WORDS = set(
    "install add remove uninstall upgrade search info show pull up logs restart".split()
)
# No other program can run these, or else they are everyday words.
_NEVER_GUESSED = set(
    "cd pushd popd set export declare typeset local readonly alias hash enable source . command builtin "
    "exec coproc at batch mail ping host http https cmd more less view ex ed most time script watch "
    "r py screen patch complete".split()
)
_PROSE = re.compile(r"\s(?:the|an?|is|of|should|when|that)\s")
_TITLE = re.compile(r"[\w-]++: [^;&|<>`$\n]*+")
_RUNS_CODE = re.compile(r"--(?:eval|print|interactive)")
# As in -c, -lc, -Command, -EncodedCommand and --init-command.
_GIVES_A_SCRIPT = re.compile(
    r"(?i)-[a-z]*[ce]|/[ck]$|--(?:init-)?(?:c|com|comm\w*|enc\w*|exec\w*)(?:=|$)"
)
_SCRIPT = re.compile(r".*\.(?:sh|ps1|py|[cm]?js|ts)")
_ACT_ALONE = {"env", "printenv", "shutdown", "reboot", "poweroff", "halt"}


def name_of(word: str) -> str:
    if UNKNOWN in word:
        return word
    name = word.rpartition("/")[2].lower()
    return re.sub(r"(?<=\w)@[\w.^~-]++$", "", name) if "@" in name else name.removesuffix(".exe")


def _is_known(word: str) -> bool:
    name = name_of(word)
    if "/" in word and not re.search(r"bin/[^/]+$", word):  # src/git is a folder
        return agents.is_agent(word) and "@" in word
    return (
        any(name in names for names in (PROGRAMS, SHELLS, OTHER_SHELLS, wrappers.WRAPPERS))
        or name in interpreters.WAITING_PROGRAMS
        or name.startswith(("mkfs.", "eval"))
        or bool(interpreters.INTERPRETER.fullmatch(name))
        or agents.is_agent(word)
    )


def command_starts(words: list[str], *, is_fed: bool) -> Iterator[int]:
    is_told_to_run = False
    # With nothing at its terminal, a program that would only wait there does nothing.
    is_detached = words[:3] in (["docker", "run", "-d"], ["podman", "run", "-d"])
    takes_names = is_detached or verbs.only_inspects(words)
    for index, (before, word) in enumerate(pairwise(words), 1):
        if before in _NAMING_WORDS and index == 2:
            return
        name = name_of(word)
        is_program = _is_known(word) and (name not in _NEVER_GUESSED or before in RUN_WORDS)
        if before in ("run", "exec") and word.startswith(UNKNOWN) and "/" not in word:
            yield index
        elif is_program and (before == "-m" or before not in verbs.NAME_OPTIONS):
            # A name at the very end is more often a thing than a command, as in `logs mysql`.
            is_bare = index == len(words) - 1 and name not in _ACT_ALONE
            is_value = before.startswith("--") and before != "--" and "=" not in before
            may_be_a_name = (takes_names or is_value) and not is_fed
            if may_be_a_name and _would_only_wait(name, words[index + 1 : index + 64]):
                continue  # as in `pgrep node` and `--platform node`
            if is_bare and agents.is_agent(word) and _SCRIPT.fullmatch(words[0]) and not is_fed:
                continue  # as in `setup.sh codex`
            if not is_bare or is_told_to_run or index == 1 or is_fed:
                yield index
        is_told_to_run |= word in RUN_WORDS


def _would_only_wait(name: str, following: list[str]) -> bool:
    if not following:
        return name not in _ACT_ALONE
    is_other_option = following[0].startswith("--") and not _RUNS_CODE.match(following[0])
    is_shell = name in SHELLS or name in OTHER_SHELLS
    if is_shell and any(_GIVES_A_SCRIPT.match(word) for word in following):
        return False
    return is_other_option and (is_shell or bool(interpreters.INTERPRETER.fullmatch(name)))


def may_be_a_script(text: str) -> bool:
    if not (SCRIPT_SIGN.search(text) and re.match(r"""\s*(?:[a-z./~$(!"'\\]|\{ |\w+=)""", text)):
        return False
    return not (_PROSE.search(text) or _TITLE.fullmatch(text)) or is_plainly_a_script(text)


def is_plainly_a_script(text: str) -> bool:
    """Whether a known program stands where a command would."""
    starts = re.findall(r"(?:^|[;|&(\n])[ \t]*+([\w./@-]++)(?=\s|$|[;|&)])", text)
    return any(_is_known(each) and name_of(each) not in _NEVER_GUESSED for each in starts)
