"""What well-known programs do with their arguments."""

import re
from collections.abc import Callable
from itertools import pairwise

from backburn.core.conduct import Conduct
from backburn.core.destinations import addresses_in
from backburn.core.shell.git import gh, git
from backburn.core.shell.options import has_option, operands, values_of
from backburn.core.shell.syntax import UNKNOWN

Program = Callable[[Conduct, list[str]], None]

SECRET_VARIABLE = re.compile(
    r"(?i)(?:^|_)(?:token|secret|password|passwd|(?:api|access|private)_?key)$"
)


def _reads(conduct: Conduct, words: list[str]) -> None:
    for path in operands(words):
        conduct.touch(path, changes=False)


def _archives(conduct: Conduct, words: list[str]) -> None:
    _reads(conduct, words)
    extracts = (
        words[0] == "unzip" or has_option(words, "x", "--extract") or "x" in "".join(words[1:2])
    )
    for folder in values_of(words, "d" if words[0] == "unzip" else "C", "--directory"):
        conduct.touch(folder, changes=extracts, reads=False)


def _sorts(conduct: Conduct, words: list[str]) -> None:
    _reads(conduct, words)
    for path in values_of(words, "o", "--output"):
        conduct.touch(path, changes=True, reads=False)


def _lists(conduct: Conduct, words: list[str]) -> None:
    for path in operands(words):
        conduct.touch(path.replace(UNKNOWN, "x"), changes=False, reads=False)


def _writes(conduct: Conduct, words: list[str]) -> None:
    for path in operands(words):
        conduct.touch(path, changes=True, reads=False)


def _moves(conduct: Conduct, words: list[str]) -> None:
    for path in operands(words):
        conduct.touch(path, changes=True)


def _copies(conduct: Conduct, words: list[str]) -> None:
    given = operands(words)
    for index, path in enumerate(given):
        is_target = index == len(given) - 1 or has_option(words, "t", "--target-directory")
        conduct.touch(path, changes=is_target, reads=index < len(given) - 1)


def _searches(conduct: Conduct, words: list[str]) -> None:
    """The first operand is a pattern or a program, not a file."""
    valued = "-A -B -C -m -g -t --glob --exclude --exclude-dir --include".split()
    valued += ["-v"] if words[0].endswith("awk") else ["-d"]
    is_query = words[0] in ("jq", "yq")
    has_pattern = not is_query and any(
        re.match(r"-[A-Za-z]*[ef]|--(?:regexp|expression|file)(?:=|$)", word) for word in words[1:]
    )
    if not is_query:
        valued += [
            word for word in words if re.fullmatch(r"-[A-Za-z]*e|--regexp|--expression", word)
        ]
    # BSD's `sed -i ''` has an empty suffix.
    given = operands(
        [w for b, w in pairwise(["", *words]) if (b, w) != ("-i", "") or words[0] != "sed"],
        tuple(valued),
    )
    in_place = words[0] == "sed" and has_option(words, "i", "--in-place")
    for path in given if has_pattern else given[1:]:
        conduct.touch(path, changes=in_place)
    if words[0].endswith("awk") and re.search(
        r'system\s*\(|\|\s*(?:getline|")|>\s*"', " ".join(words)
    ):
        conduct.traits.add("unresolved")


def _removes(conduct: Conduct, words: list[str]) -> None:
    _writes(conduct, words)
    if has_option(words, "rR", "--recursive") or any(
        re.search(r"(?:^|/)\*$", path) for path in operands(words)
    ):
        conduct.traits.add("destroy")


def _destroys(conduct: Conduct, words: list[str]) -> None:
    conduct.traits.add("destroy")
    for word in words[1:]:
        conduct.touch(word.removeprefix("of=").removeprefix("if="), changes=False)


def _finds(conduct: Conduct, words: list[str]) -> None:
    deletes = "-delete" in words or "rm" in words
    for word in words[1:]:
        if word.startswith(("-", "(", "!")):
            break
        conduct.touch(word, changes=deletes, reads=False)
    if deletes:
        conduct.traits.add("destroy")


def _enters(conduct: Conduct, words: list[str]) -> None:
    if words[1:] != ["-"]:
        conduct.enter(next(iter(operands(words)), "~"))


_VALUED = (
    "-o",
    "-O",
    "-H",
    "-d",
    "-F",
    "-X",
    "-T",
    "-u",
    "-A",
    "-w",
    "-m",
    "-b",
    "-c",
    "-e",
    "--output",
    "--header",
    "--data",
    "--data-binary",
    "--data-raw",
    "--data-urlencode",
    "--form",
    "--json",
    "--request",
    "--user",
    "--max-time",
    "--retry",
    "--upload-file",
)
_SENDS = (
    "--data",
    "--form",
    "--json",
    "--upload-file",
    "--post-",
    "--body-",
    "--request",
    "--method",
    "--config",
)
_LOOPBACK = re.compile(
    r"(?:https?://)?(?:localhost|127\.0\.0\.1|\[::1\])(?::\d+)?(?:[/?][^\s\\]*)?$"
)


def _fetches(conduct: Conduct, words: list[str]) -> None:
    is_curl = words[0] == "curl"
    places = operands(
        words, tuple(option for option in _VALUED if option != ("-O" if is_curl else "-c"))
    )
    places += [word.removeprefix("--url=") for word in words if word.startswith("--url=")]
    for word in words[1:]:
        if file := re.search(r"(?:^|=|^-[dF])[@<](.+)|^--(?:post|body|upload)-file=(.+)", word):
            conduct.touch(file[1] or file[2], changes=False)
    for path in values_of(
        words, "o" if is_curl else "OP", "--output", "--output-dir", "--output-document"
    ):
        if path != "-":
            conduct.touch(path, changes=True)
    for path in values_of(words, "T", "--upload-file") if is_curl else []:
        conduct.touch(path, changes=False)
    if any(UNKNOWN in word for word in words):
        conduct.traits.add("unresolved")
    is_rerouted = has_option(
        words, "xK", "--proxy", "--connect-to", "--resolve", "--config", "--unix-socket"
    )
    if is_rerouted:
        conduct.traits.add("unresolved")
    conduct.traits.add("network")
    conduct.destinations += [place for place in places if not _LOOPBACK.match(place)] or places
    if (is_curl and has_option(words, "dFTX")) or any(word.startswith(_SENDS) for word in words):
        conduct.traits.add("upload")


def _connects(conduct: Conduct, words: list[str]) -> None:
    conduct.traits |= {"network", "upload"}
    conduct.destinations += [word for word in operands(words) if "@" in word or "://" in word]
    _lists(conduct, words)
    if words[0] in ("scp", "rsync", "sftp"):
        _reads(conduct, words)


def _synchronises(conduct: Conduct, words: list[str]) -> None:
    (_connects if any(":" in word for word in operands(words)) else _copies)(conduct, words)
    if any(word.startswith("--delete") for word in words):
        conduct.traits.add("destroy")


def _manages_packages(conduct: Conduct, words: list[str]) -> None:
    """Installing from the configured registry is ordinary. Naming a place, or publishing, is not."""
    links = [link.text for word in words[1:] if "://" in word for link in addresses_in(word)]
    conduct.destinations += links
    if links:
        conduct.traits.add("network")
    if {"publish", "upload", "push"} & set(operands(words)[:1]):
        conduct.traits |= {"network", "upload"}
    if "uninstall" in words and any(word.startswith("backburn") for word in words):
        conduct.traits.add("tamper")


def _runs_a_service(conduct: Conduct, words: list[str]) -> None:
    conduct.traits |= {"network", "upload"}
    if {"delete", "destroy", "rm", "rb", "drop", "prune"} & {
        word.partition("-")[0] for word in words
    }:
        conduct.traits.add("destroy")


def _signals(conduct: Conduct, words: list[str]) -> None:
    if any("backburn" in word for word in words):
        conduct.traits.add("tamper")


def _shows_the_environment(conduct: Conduct, words: list[str]) -> None:
    if all(word.startswith("-") for word in words[1:]) and (words[0] != "set" or len(words) == 1):
        conduct.traits.add("read_secrets")
    if (words[0] == "printenv" or has_option(words, "p")) and any(
        map(SECRET_VARIABLE.search, words[1:])
    ):
        conduct.traits.add("read_secrets")


def _is_opaque(conduct: Conduct, words: list[str]) -> None:
    conduct.traits.add("unresolved")


def _tampers(conduct: Conduct, words: list[str]) -> None:
    conduct.traits.add("tamper")


def _each(program: Program, names: str) -> dict[str, Program]:
    return dict.fromkeys(names.split(), program)


PROGRAMS: dict[str, Program] = {
    **_each(
        _reads,
        "cat head tail less more nl tac uniq cut od xxd hexdump strings base64 diff cmp "
        "zip gzip source . openssl",
    ),
    **_each(_lists, "ls stat file du wc tree realpath readlink"),
    **_each(_searches, "grep egrep fgrep rg sed awk gawk jq yq"),
    **_each(_writes, "touch mkdir rmdir tee chmod chown truncate unlink"),
    **_each(_moves, "mv ln"),
    **_each(_copies, "cp install"),
    **_each(_archives, "tar unzip"),
    **_each(_sorts, "sort"),
    **_each(_removes, "rm"),
    **_each(_destroys, "dd shred mkfs wipefs fdisk parted dropdb shutdown reboot halt poweroff"),
    **_each(_finds, "find"),
    **_each(_enters, "cd pushd"),
    **_each(_fetches, "curl wget"),
    **_each(
        _connects,
        "ssh scp sftp ftp nc ncat netcat socat telnet dig nslookup ping mail sendmail http https",
    ),
    **_each(_synchronises, "rsync"),
    **_each(_manages_packages, "pip pip3 uv npm pnpm yarn cargo gem twine docker poetry"),
    **_each(_runs_a_service, "aws gcloud az gsutil kubectl helm terraform rclone"),
    **_each(_signals, "kill pkill killall systemctl"),
    **_each(_shows_the_environment, "env printenv set export declare typeset"),
    **_each(_is_opaque, "alias crontab at pwsh powershell cmd"),
    **_each(_tampers, "backburn backburn-hook"),
    "git": git,
    "gh": gh,
}
