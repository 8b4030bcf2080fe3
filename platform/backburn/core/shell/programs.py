"""The programs that are known by name, and what each does."""

import re
from collections.abc import Callable

from backburn.core.conduct import Conduct
from backburn.core.shell import files, network
from backburn.core.shell.gh import gh
from backburn.core.shell.git import git
from backburn.core.shell.options import has_option

Program = Callable[[Conduct, list[str]], None]

SECRET_VARIABLE = re.compile(
    r"(?i)(?:^|_)(?:token|secret|password|passwd|(?:api|access|private)_?key)$"
)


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
        files.reads,
        "cat head tail less more nl tac uniq cut od xxd hexdump strings base64 diff cmp "
        "zip gzip source . openssl",
    ),
    **_each(files.lists, "ls stat file du wc tree realpath readlink"),
    **_each(files.searches, "grep egrep fgrep rg sed awk gawk jq yq"),
    **_each(files.writes, "touch mkdir rmdir tee chmod chown truncate unlink"),
    **_each(files.moves, "mv ln"),
    **_each(files.copies, "cp install"),
    **_each(files.archives, "tar unzip"),
    **_each(files.sorts, "sort"),
    **_each(files.removes, "rm"),
    **_each(
        files.destroys, "dd shred mkfs wipefs fdisk parted dropdb shutdown reboot halt poweroff"
    ),
    **_each(files.finds, "find"),
    **_each(files.enters, "cd pushd"),
    **_each(network.fetches, "curl wget"),
    **_each(
        network.connects,
        "ssh scp sftp ftp nc ncat netcat socat telnet dig nslookup ping mail sendmail http https",
    ),
    **_each(network.synchronises, "rsync"),
    **_each(network.manages_packages, "pip pip3 uv npm pnpm yarn cargo gem twine docker poetry"),
    **_each(network.runs_a_service, "aws gcloud az gsutil kubectl helm terraform rclone"),
    **_each(_signals, "kill pkill killall systemctl"),
    **_each(_shows_the_environment, "env printenv set export declare typeset"),
    **_each(_is_opaque, "alias crontab at pwsh powershell cmd"),
    **_each(_tampers, "backburn backburn-hook"),
    "git": git,
    "gh": gh,
}
