"""What programs that reach the network do with their arguments."""

import re

from backburn.core.conduct import Conduct
from backburn.core.destinations import addresses_in
from backburn.core.shell import files
from backburn.core.shell.options import has_option, operands, values_of
from backburn.core.shell.syntax import UNKNOWN

_VALUED = (
    "-o -O -H -d -F -X -T -u -A -w -m -b -c -e --output --header --data --data-binary --data-raw "
    "--data-urlencode --form --json --request --user --max-time --retry --upload-file"
).split()
_SENDS = tuple(
    "--data --form --json --upload-file --post- --body- --request --method --config".split()
)
_LOOPBACK = re.compile(
    r"(?:https?://)?(?:localhost|127\.0\.0\.1|\[::1\])(?::\d+)?(?:[/?][^\s\\]*)?$"
)


def fetches(conduct: Conduct, words: list[str]) -> None:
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


def connects(conduct: Conduct, words: list[str]) -> None:
    conduct.send([word for word in operands(words) if "@" in word or "://" in word])
    files.lists(conduct, words)
    if words[0] in ("scp", "rsync", "sftp"):
        files.reads(conduct, words)


def synchronises(conduct: Conduct, words: list[str]) -> None:
    (connects if any(":" in word for word in operands(words)) else files.copies)(conduct, words)
    if any(word.startswith("--delete") for word in words):
        conduct.traits.add("destroy")


def manages_packages(conduct: Conduct, words: list[str]) -> None:
    """Installing from the configured registry is ordinary. Naming a place, or publishing, is not."""
    links = [link.text for word in words[1:] if "://" in word for link in addresses_in(word)]
    conduct.destinations += links
    if links:
        conduct.traits.add("network")
    if {"publish", "upload", "push"} & set(operands(words)[:1]):
        conduct.send([])
    if "uninstall" in words and any(word.startswith("backburn") for word in words):
        conduct.traits.add("tamper")


def runs_a_service(conduct: Conduct, words: list[str]) -> None:
    conduct.send([])
    if {"delete", "destroy", "rm", "rb", "drop", "prune"} & {
        word.partition("-")[0] for word in words
    }:
        conduct.traits.add("destroy")
