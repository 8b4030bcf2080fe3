"""Programs whose job is to run another, and where that one's words start."""

import re
from collections.abc import Iterator
from itertools import pairwise

from backburn.analysis.shell.options import has_option, values_of
from backburn.analysis.unknown import UNKNOWN

# For each, its short options that are known to take no value. Any other may or may not.
WRAPPERS = {
    **dict.fromkeys(
        "su runuser nice ionice nohup timeout builtin exec setsid stdbuf busybox chroot flock watch "
        "strace script ssh parallel coproc unshare nsenter taskset bunx uvx pnpx".split(),
        "",
    ),
    **{"sudo": "EHnbisk", "doas": "ns", "env": "i0", "time": "pv", "command": "p", "npx": "yq"},
    "xargs": "0rtpx",
}
_VALUED = {("xargs", "-I"), ("xargs", "-J"), ("env", "-u"), ("conda run", "-n")} | {
    ("uv run", option) for option in ("--with", "--group", "--extra", "--package")
}
_LONG_FLAGS = set(
    "--yes --no-install --quiet --silent --no-sync --frozen --locked --no-project --isolated --offline "
    "--all-extras --no-run-if-empty --null --foreground --preserve-status".split()
)
# A user, a folder, a host or a name comes before the command.
_WITH_AN_OPERAND = {"su", "runuser", "chroot", "flock", "ssh", "taskset", "coproc", "script"}
JOIN_THEIR_ARGUMENTS = {"watch", "ssh", "parallel"}
"""They hand all of them to a shell, as one script."""
_START_A_SHELL = {"su", "runuser", "chroot", "script", "unshare", "nsenter", "parallel"}
_RUNNERS = re.compile(
    r"(?:uv(?: tool)?|poetry|pipenv|pdm|rye|pipx|conda|mamba|micromamba) run "
    r"|(?:npm|pnpm|yarn|bundle) (?:exec|dlx|x) "
)
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.S)


def as_a_wrapper(words: list[str]) -> list[str] | None:
    """The words of a wrapper, with a name such as `uv run` as one of them."""
    if words[0] in WRAPPERS:
        return _with_input(words) if words[0] in ("xargs", "parallel") else words
    if runner := _RUNNERS.match(" ".join([*words[:3], ""])):
        return [runner[0].strip(), *words[runner[0].count(" ") :]]
    return None


def _with_input(words: list[str]) -> list[str]:
    """What they read takes the place of a marker, or else is added at the end."""
    own = words[:8]
    markers = [each for each in values_of(own, "IJ") if each]
    if words[0] == "parallel" or any(re.match(r"-[0rtpx]*i|--rep", word) for word in own[1:]):
        attached = (re.fullmatch(r"(?:-[0rtpx]*i|--rep\w*=)(.+)", word) for word in own[1:])
        markers += ["{}", *(each[1] for each in attached if each)]
    if not markers:
        return [*words, UNKNOWN]
    marker = re.compile("|".join(map(re.escape, markers)))
    replaced = (
        word if before in ("-I", "-J") or word.startswith("-I") else marker.sub(UNKNOWN, word)
        for before, word in pairwise(words)
    )
    return [words[0], *replaced, UNKNOWN]


def runs_its_input(words: list[str]) -> bool:
    """If it is given no command."""
    if words[0] in ("sudo", "doas"):
        return has_option(words, "is", "--login", "--shell")
    return words[0] in _START_A_SHELL or words[-1] == "-"


def possible_starts(words: list[str]) -> Iterator[tuple[int, bool]]:
    """Each index at which the command could start, and whether it starts there if not before."""
    flags, spare = WRAPPERS.get(words[0], ""), int(words[0] in _WITH_AN_OPERAND)
    for index in range(1, len(words)):
        before, word = words[index - 1], words[index]
        if word.startswith("-") or word == "!" or re.fullmatch(r"[\d.]+[smhd]?", word):
            continue
        if ASSIGNMENT.match(word) or (words[0], before) in _VALUED:
            continue
        may_be_value = bool(re.fullmatch(r"--[\w-]+|-[A-Za-z]+", before)) and bool(
            before.strip(f"-{flags}")
        )
        may_be_value &= before not in _LONG_FLAGS
        yield index, not may_be_value and not spare
        if not may_be_value and not spare:
            return
        spare -= not may_be_value
