"""Where `ssh`, `scp` and `rsync` go, when their arguments leave no doubt of it."""

import re
from getopt import GetoptError, getopt

from backburn.analysis.effects import CallEffects
from backburn.analysis.shell import files
from backburn.analysis.shell.options import has_option, operands
from backburn.analysis.unknown import UNKNOWN

_HOST = r"(?P<user>\w[\w.-]*+@)?(?P<host>\w[\w.-]*+|\[[\da-fA-F:]++\])"
LOGIN = re.compile(rf"ssh://{_HOST}(?::(?P<port>\d{{1,5}}))?", re.A)
"""How such a destination is written. The host may be an alias in the user's own settings."""
_PLAIN_HOST = re.compile(_HOST, re.A)
_REMOTE_PATH = re.compile(rf"(?P<login>{_HOST}):(?!:|//).*", re.A | re.S)
# Only options that forward nothing, run nothing and cannot lead to another host.
_SSH_OPTIONS, _SCP_OPTIONS = "46CTnqtvxai:l:o:p:", "46BCOpqrvi:l:o:P:"
_PLAIN_SETTING = re.compile(
    r"(?i)(?:BatchMode|Compression|Connect(?:Timeout|ionAttempts)|IdentitiesOnly|LogLevel"
    r"|(?:Password|Pubkey)Authentication|PreferredAuthentications|RequestTTY"
    r"|ServerAlive(?:Interval|CountMax)|StrictHostKeyChecking)[= ][\w,-]++"
    r"|UserKnownHostsFile[= ]/dev/null"
)
_RSYNC_DETOURS = ("--rsh", "--rsync-path", "--remote-option", "--files-from", "--port", "--daemon")


def only_reports(words: list[str]) -> bool:
    """Whether it prints its version, or its settings for a host, and connects to nothing."""
    try:
        options, given = getopt(words[1:], "GVTl:p:")
    except GetoptError:
        return False
    is_plain = len(given) < 2 and all(map(_PLAIN_HOST.fullmatch, given))
    reports = any(option in ("-G", "-V") for option, _ in options)
    return reports and is_plain and all(re.fullmatch(r"[\w.-]*", value) for _, value in options)


def logs_in(effects: CallEffects, words: list[str]) -> str:
    """Note where `ssh` goes, and return what it runs there. If either is in doubt, do neither."""
    try:
        options, given = getopt(words[1:], _SSH_OPTIONS)
        later, command = getopt(given[1:], _SSH_OPTIONS)  # it takes options after the host too
    except GetoptError:
        return ""
    # With no command, it runs whatever its input holds.
    if not "".join(command).strip() or not _send(effects, given[:1], options + later, "-p"):
        return ""
    return " ".join(command)


def copies(effects: CallEffects, words: list[str]) -> bool:
    """Note what `scp` or `rsync` copies, and where. If that is in doubt, note nothing."""
    options: list[tuple[str, str]] = []
    if words[0] == "rsync":
        paths = operands(words, ("--exclude", "--include"))
        if has_option(words, "eM", *_RSYNC_DETOURS) or UNKNOWN in "".join(words):
            return False
    else:
        try:
            options, paths = getopt(words[1:], _SCP_OPTIONS)
        except GetoptError:
            return False
    if any(path.startswith("-") or UNKNOWN in path for path in paths):
        return False
    # A colon before any slash makes a path remote.
    remote = [_REMOTE_PATH.fullmatch(path) for path in paths if ":" in path.partition("/")[0]]
    logins = [each["login"] for each in remote if each]
    if not logins or len(logins) < len(remote) or not _send(effects, logins, options, "-P"):
        return False
    files.copies(effects, [words[0], "--", *paths])
    return True


def _send(
    effects: CallEffects, logins: list[str], options: list[tuple[str, str]], port_option: str
) -> bool:
    ports = [f":{value}" for option, value in options if option == port_option]
    addresses = [f"ssh://{login}{''.join(ports)}" for login in logins]
    is_plain = all(map(_PLAIN_HOST.fullmatch, logins)) and all(map(LOGIN.fullmatch, addresses))
    for option, value in options:
        if UNKNOWN in value or (option == "-o" and not _PLAIN_SETTING.fullmatch(value)):
            is_plain = False
        elif option == "-i":
            effects.mention(value)  # signing with a key shows it to nobody
    if is_plain:
        effects.send(addresses)
    return is_plain
