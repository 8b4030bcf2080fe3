"""What programs that reach the network do with their arguments."""

import re
from itertools import pairwise, takewhile

from backburn.analysis import paths
from backburn.analysis.effects import CallEffects
from backburn.analysis.shell import arguments, files, http_clients, ssh, verbs
from backburn.analysis.shell.addresses import HOSTED_PACKAGE, LOOPBACK, is_host
from backburn.analysis.shell.options import has_option, operands, values_of, without_dash
from backburn.analysis.unknown import UNKNOWN

_OUTPUTS = ("--output", "--output-dir", "--output-document")
_REROUTES = (
    "--proxy1.0 --preproxy --socks4a --socks5-hostname --connect-to --resolve --config --unix-socket "
    "--doh-url --dns-servers --execute --input-file --abstract-unix-socket --request-target --alt-svc "
    "--ipfs-gateway --path-as-is"
).split()
# What these say, as a service's first words, only reads.
_SERVICE_READS = re.compile(
    r"\w+ (?:help|version|--version|--help)$"
    r"|kubectl (?:get|describe|logs|top|explain|version|api-resources)\b"
    r"|kubectl (?:wait|events|rollout (?:status|history)|auth (?:can-i|whoami))(?: |$)"
    r"|kubectl (?:kustomize|port-forward|cluster-info$|api-versions$)(?: |$)"
    r"|kubectl config (?:current-context|get-contexts)\b"
    r"|helm (?:list|ls|status|history|lint|template)\b|terraform (?:fmt|validate)\b"
    r"|aws [\w-]+ (?:ls|describe-[\w-]+|list-[\w-]+|get-caller-identity)(?: |$)"
)
# With these, a service's read runs a plugin, or opens a port to other machines.
_DOES_MORE = ("--address", "--enable-", "--helm-command", "--network", "--mount")
_DRY_RUN = re.compile(
    r"(?:npm|pnpm|cargo|poetry) publish(?: --(?:allow-dirty|no-git-checks|access[ =]\w++)| -p \w[\w-]*+)*+"
    r" --dry-run(?: --(?:allow-dirty|no-git-checks|access[ =]\w++)| -p \w[\w-]*+)*+"
)
_PRIVATE_ADDRESS = re.compile(
    r"(?:https?://)?(?:10\.\d++|192\.168|172\.(?:1[6-9]|2\d|3[01]))\.\d++\.\d++(?::\d++)?(?:/\S*+)?"
)
_PORT_CHECK = re.compile(r"(?:nc|ncat|netcat) -v?zv?(?: -v| -w ?\d++)*+ (\w[\w.-]*+) (\d++)")
_PACKAGE_VERBS = set("add install i require update why info remove rm prune".split())
_SERVICE_VALUED = ("-n", "--namespace", "--context", "--profile", "--region")


def fetches(effects: CallEffects, words: list[str]) -> None:
    is_curl = words[0] == "curl"
    places, options = http_clients.parsed(words)
    for word in words[1:]:
        if file := re.search(r"(?:^|=|^-[dF])[@<](.+)|^--(?:post|body|upload)-file=(.+)", word):
            effects.read(file[1] or file[2])
    outputs = values_of(words, "o" if is_curl else "OP", *_OUTPUTS)
    logs = values_of(words, "Dc" if is_curl else "oa", "--dump-header", "--cookie-jar", "--trace")
    effects.touch(*without_dash(outputs), changes=True)
    if is_curl:
        effects.read(*values_of(words, "T", "--upload-file"))
    effects.touch(*without_dash(logs), changes=True)
    keeps_its_name = not is_curl or has_option(words, "O", "--remote-name")
    for place in places:
        if place.lower().startswith("file://"):
            effects.read(f"file://{place[7:]}")
        elif keeps_its_name:
            saved = paths.normalised(place.rpartition("/")[2], effects.folder)
            effects.run_later += filter(paths.runs_later, [saved])
    names = [words[0], *(name for name, _ in options)]
    is_rerouted = has_option(names, "xK" if is_curl else "ei", *_REROUTES)
    # Behind one address, a CDN or a cloud serves whichever tenant the header names.
    is_rerouted |= http_clients.names_a_host(options) and any(map(_is_shared, places))
    if UNKNOWN in "".join(words) or is_rerouted:
        effects.add("unresolved")
    effects.add("network")
    effects.destinations += places
    if http_clients.sends(words[0], options):
        effects.add("upload")


def _is_shared(address: str) -> bool:
    """Not this machine or a private address, where the header only picks one of your own sites."""
    return not (LOOPBACK.match(address) or _PRIVATE_ADDRESS.fullmatch(address))


def looks_up(effects: CallEffects, words: list[str]) -> None:
    """The name itself goes to whoever serves its domain."""
    effects.send(_hosts(words))
    if any(UNKNOWN in word for word in words):
        effects.add("unresolved")


def _hosts(words: list[str], *, is_expected: bool = True) -> list[str]:
    given = operands(words)
    return [w.lstrip("@") for w in given if "://" in w or is_host(w, is_expected=is_expected)]


def connects(effects: CallEffects, words: list[str]) -> None:
    if words[0] in ("scp", "rsync") and ssh.copies(effects, words):
        return
    if check := _PORT_CHECK.fullmatch(" ".join(words)):  # it sends nothing
        effects.reach([] if LOOPBACK.match(check[1]) else [f"{check[1]}:{check[2]}"])
        return
    # A host with no user may be an alias, and the other words files, so it does not say where data goes.
    effects.send([word for word in operands(words) if "@" in word or "://" in word])
    effects.reach(_hosts(words, is_expected=False))
    files.lists(effects, words)
    if words[0] in ("scp", "rsync", "sftp"):
        files.copies(effects, words)


def synchronises(effects: CallEffects, words: list[str]) -> None:
    (connects if any(":" in word for word in operands(words)) else files.copies)(effects, words)
    if any(word.startswith(("--del", "--remove-s")) for word in words):
        effects.add("destroy")


def manages_packages(effects: CallEffects, words: list[str]) -> None:
    """Installing from the configured registry is ordinary. Naming a place, or publishing, is not."""
    if _DRY_RUN.fullmatch(" ".join(words)):
        return
    given = operands(words)
    runs_a_task = words[0] == "docker" or given[:1] in (["run"], ["unpublish"], ["token"])
    if words[0] in ("yarn", "pnpm", "composer"):  # they need no `run`
        runs_a_task = not _PACKAGE_VERBS & set(given[:3])
    arguments.examine(effects, words, names_packages=not runs_a_task)
    actions = set(given[: 2 if words[0] == "docker" else 1])
    publishes = actions & {"publish", "upload", "push", "deprecate"} or "--push" in words
    if publishes or (runs_a_task and words[0] != "docker" and verbs.sends(words)):
        effects.send([])
    effects.reach(list(filter(HOSTED_PACKAGE.match, given)))
    if {"uninstall", "remove"} & set(words) and any(word.startswith("backburn") for word in words):
        effects.add("tamper")


def runs_a_service(effects: CallEffects, words: list[str]) -> None:
    arguments.examine(effects, words)
    said = " ".join(words if len(words) == 2 else [words[0], *operands(words, _SERVICE_VALUED)])
    leading = takewhile(
        lambda pair: pair[0] in _SERVICE_VALUED or pair[1][:1] == "-", pairwise(words)
    )
    has_other_options = len(words) != 2 and any(
        w[:1] == "-" and w.partition("=")[0] not in _SERVICE_VALUED for _, w in leading
    )
    has_other_options |= any(word.startswith(_DOES_MORE) for word in words if words[0] == "kubectl")
    if _SERVICE_READS.match(said) and not has_other_options and UNKNOWN not in "".join(words):
        effects.add("network")
    else:
        effects.send([])
