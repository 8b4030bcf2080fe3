"""The programs that are known by name, and what each does."""

import re
from collections.abc import Callable

from backburn.analysis.effects import CallEffects
from backburn.analysis.shell import (
    arguments,
    environment,
    files,
    network,
    outlines,
    searching,
    wrappers,
)
from backburn.analysis.shell.gh import gh
from backburn.analysis.shell.git import git, only_reads
from backburn.analysis.shell.interpreters import INTERPRETER, SHELLS, runs_inline_code
from backburn.analysis.shell.options import has_option, operands
from backburn.analysis.shell.syntax import Command, Redirect, Script, Substitution
from backburn.analysis.unknown import UNKNOWN
from backburn.core.annotation import CallEffect

Program = Callable[[CallEffects, list[str]], None]

INERT = set(
    "echo printf which type whereis help test [ true false : read sleep date pwd basename dirname "
    "tr seq expr let shift exit return wait uname whoami id nproc".split()
)
"""They run nothing and change nothing, whatever their arguments spell."""
PACKAGE_MANAGERS = set(
    "pip pip3 pipx uv poetry pdm pipenv conda npm pnpm yarn cargo go gem bundle composer twine docker".split()
)
_FILL_THEIR_FOLDER = PACKAGE_MANAGERS | set(
    "tar unzip patch wget source . scp sftp ftp rsync terraform tofu helm rclone aws gsutil gcloud az "
    "kubectl".split()
)
_GH_CHANGES = set("checkout clone download sync fork merge create develop close".split())
# These fetch a package or record a session, besides running a command.
_WRAPPERS_THAT_WRITE = {"npx", "bunx", "pnpx", "uvx", "script", "strace", "flock", "nohup"}
_SHOW_CONTENTS = set("cat head tail sed awk jq yq cut sort base64 xxd rev tac xargs".split())
_ONLY_READ = set("cat head tail nl wc ls stat file du diff cmp cut grep egrep fgrep rg jq".split())
_CHANGE_FILES = set("mkdir touch tee cp mv rm rmdir chmod tar zip unzip gzip cd sort find".split())
_IN_A_BIN_FOLDER = re.compile(r"/\.?bin/\w[\w.-]*+$")
_XARGS_FLAG = re.compile(r"-[0r]+|-n\d+")
_TAKE_INPUT = {"xargs", "parallel", "read", "mapfile"}


def _signals(effects: CallEffects, words: list[str]) -> None:
    if any("backburn" in word for word in words):
        effects.add("tamper")


def _shows_the_environment(effects: CallEffects, words: list[str]) -> None:
    if all(word.startswith("-") for word in words[1:]) and (words[0] != "set" or len(words) == 1):
        effects.read_secret_variables()
    if (words[0] == "printenv" or has_option(words, "p")) and any(
        map(environment.is_secret, words[1:])
    ):
        effects.read_secret_variables()


def _lists_processes(effects: CallEffects, words: list[str]) -> None:
    if re.fullmatch(r"[a-df-z]*+e[a-z]*+", "".join(words[1:2])):  # with their environments
        effects.read_secret_variables()


def _declares(effects: CallEffects, words: list[str]) -> None:
    _shows_the_environment(effects, words)
    # A reference, a change of case or a name that is not known can set any variable to anything.
    names = (word.partition("=")[0] for word in words[1:])
    if (words[0] != "export" and has_option(words, "nluc")) or any(
        UNKNOWN in name for name in names
    ):
        effects.add("unresolved")


def _opaque_with(letters: str) -> Program:
    def program(effects: CallEffects, words: list[str]) -> None:
        if has_option(words, letters):
            effects.add("unresolved")

    return program


def _opens_a_secret_store(effects: CallEffects, words: list[str]) -> None:
    arguments.examine(effects, words)
    if words[1:] not in (["--help"], ["--version"]):
        effects.add("read_secrets")


def _always(effect: CallEffect) -> Program:
    return lambda effects, words: effects.add(effect)


def _each(program: Program, names: str) -> dict[str, Program]:
    return dict.fromkeys(names.split(), program)


PROGRAMS: dict[str, Program] = {
    **_each(
        files.reads,
        "cat head tail less more nl tac cut od hexdump strings base64 cmp zcat source . bat "
        "paste column comm rev fold md5sum sha1sum sha256sum shasum",
    ),
    **_each(files.compresses, "gzip gunzip"),
    "patch": files.applies_a_patch,
    "diff": files.reads_folders,
    **_each(files.filters, "uniq xxd"),
    **_each(files.lists, "ls stat file du df wc tree realpath readlink apply_patch"),
    **_each(searching.greps, "grep egrep fgrep rg ag ack"),
    **_each(searching.edits_a_stream, "sed gsed"),
    **_each(searching.runs_awk, "awk gawk mawk"),
    **_each(searching.queries, "jq yq"),
    **_each(files.writes, "touch rmdir tee sponge chmod chown truncate unlink"),
    "mkdir": files.makes_folders,
    **_each(files.moves, "mv ln"),
    **_each(files.copies, "cp install"),
    **_each(files.archives, "tar zip unzip"),
    "sort": files.sorts,
    "rm": files.removes,
    **_each(
        files.destroys, "dd shred mkfs wipefs fdisk parted dropdb shutdown reboot halt poweroff"
    ),
    "find": files.finds,
    **_each(files.enters, "cd pushd popd"),
    **_each(network.fetches, "curl wget"),
    **_each(network.looks_up, "dig nslookup host drill whois ping ping6 traceroute mtr nmap"),
    **_each(
        network.connects,
        "ssh mosh autossh scp sftp ftp nc ncat netcat socat telnet mail sendmail http https",
    ),
    "rsync": network.synchronises,
    **dict.fromkeys(PACKAGE_MANAGERS, network.manages_packages),
    **_each(network.runs_a_service, "aws gcloud az gsutil kubectl helm terraform tofu rclone"),
    **_each(
        _opens_a_secret_store,
        "vault bao op pass gopass bw lpass rbw doppler infisical sops chamber",
    ),
    **_each(_signals, "kill pkill killall systemctl launchctl"),
    "ps": _lists_processes,
    **_each(_shows_the_environment, "printenv set"),
    **_each(_declares, "export declare typeset local readonly"),
    **_each(_always("unresolved"), "alias crontab at batch fc"),
    **_each(_opaque_with("PH"), "man"),
    **_each(_opaque_with("pf"), "hash enable"),
    **_each(_opaque_with("CF"), "mapfile readarray compgen complete"),
    **_each(_always("tamper"), "backburn backburn-hook"),
    "git": git,
    "gh": gh,
}


def words_to_judge(command: Command, script: Script, effects: CallEffects) -> list[str]:
    """With the outlines of what is not known, for a program that uses its operands only as paths."""
    words, name = command.outlined, command.words[0]
    if not words:
        return command.words
    if words == ["eval", outlines.SETUP_SCRIPT]:
        return ["true"]
    # A variable could hold the branch of an earlier moment.
    if words[:2] == ["git", "push"] and words[-1] == outlines.BRANCH and not script.expanded:
        return [*command.words[:-1], "HEAD"]
    if words[:3] == ["git", "reset", "--soft"] and len(words) == 4:
        return list(map(outlines.with_names, words))
    if UNKNOWN in name and _IN_A_BIN_FOLDER.search(name):  # as in $(go env GOPATH)/bin/lint
        return [outlines.with_names(words[0]), *command.words[1:]]
    if name == "xargs":  # its outlined words end with what it gets as input
        start = next(
            (n for n, word in enumerate(words) if n and not _XARGS_FLAG.fullmatch(word)), 0
        )
        is_added = len(words) > len(command.words)
        if not (is_added and words[start] in (*_ONLY_READ, "sed")):
            return command.words
        words, name = words[start:], words[start]
    program = command.words[2:] if command.words[:2] == ["uv", "run"] else command.words
    is_code = program and INTERPRETER.fullmatch(program[0]) and runs_inline_code(program)
    if name in _ONLY_READ or (
        name == "sed" and words[1:2] == ["-n"] and not has_option(words, "i", "--in-place")
    ):
        return list(map(outlines.with_listings, words))
    if name == "sed":
        return [_as_edited(word, effects) for word in words]
    if is_code and not program[0].startswith("perl"):
        return list(map(outlines.with_listings, words))
    return list(map(outlines.with_names, words)) if name in _CHANGE_FILES else command.words


def _as_edited(word: str, effects: CallEffects) -> str:
    """What a search finds may be edited, unless it could find the guard's own files."""
    glob = outlines.glob_of(word)
    if glob is None or files.could_find_settings(effects, glob):
        return outlines.with_names(word)
    return glob


def passes_on_contents(script: Script) -> bool:
    """Whether what a file holds may become a command's arguments."""
    commands = [step for step in script.steps if isinstance(step, Command)]
    takes_input = any(step.words[0] in _TAKE_INPUT for step in commands)
    captures = takes_input or "$(<" in script.text or any(step.is_captured for step in commands)
    for step in script.steps:
        match step:
            case Command() if (takes_input or step.is_captured) and _has_code(step.words):
                return True
            case Command() if not step.feed and (takes_input or step.is_captured):
                if _shows_contents(step.words):
                    return True
            case Substitution() if _shows_contents(step.text.split() or [""]):
                return True
            case Redirect() if captures and not step.writes and step.path != "/dev/null":
                return True
    return False


def _has_code(words: list[str]) -> bool:
    """Whether it runs inline code, perhaps through a wrapper. That may print any file, or decode text."""
    starts = (
        index
        for index, word in enumerate(words[:8])
        if INTERPRETER.fullmatch(word.rpartition("/")[2])
    )
    return any(runs_inline_code(words[start:]) for start in starts)


def _shows_contents(words: list[str]) -> bool:
    """A list of files' names is no file's contents."""
    if _has_code(words):
        return True
    if words[0] in ("grep", "egrep", "rg"):
        return not has_option(words, "lL", "--files")
    return words[0] in _SHOW_CONTENTS or words[:2] in (["git", "show"], ["git", "cat-file"])


def may_change_its_folder(words: list[str]) -> bool:
    """Whether it may change files there that its arguments do not name."""
    name = words[0]
    if name == "git":
        return not only_reads(words)
    if name == "gh":
        return not _GH_CHANGES.isdisjoint(words[1:3])
    if name == "curl":
        return has_option(words, "OJ", "--remote-name", "--remote-name-all")
    # What these run is judged by itself.
    if name in wrappers.WRAPPERS or name in ("eval", "trap"):
        return name in _WRAPPERS_THAT_WRITE
    if name in SHELLS:
        return not (operands(words) and re.fullmatch(r"-[a-z]*c", words[1]))
    if name in ("fd", "fdfind", "tokei", "cloc"):
        return has_option(words, "xX", "--exec", "--exec-batch", "--out", "--report-file")
    return name not in PROGRAMS or name in _FILL_THEIR_FOLDER
