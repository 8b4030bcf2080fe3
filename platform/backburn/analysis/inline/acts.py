"""What the functions that languages share do: to files, other programs and the network."""

from itertools import islice, product

from backburn.analysis.inline.actions import Actions, Started
from backburn.analysis.inline.language import Act, Call
from backburn.analysis.inline.values import Items, Values, is_literal, texts
from backburn.analysis.unknown import UNKNOWN

_MOST_READINGS = 64
_READING_METHODS = {"GET", "HEAD"}


def nothing(actions: Actions, call: Call) -> None:
    """For a function that is harmless as long as it is only called."""


def reads(actions: Actions, call: Call) -> None:
    actions.read += call.texts(0)


def writes(actions: Actions, call: Call) -> None:
    actions.written += call.texts(0)


def lists(actions: Actions, call: Call) -> None:
    actions.listed += call.texts(0, "path", default=".")


def enters(actions: Actions, call: Call) -> None:
    actions.entered += call.texts(0)


def opens(actions: Actions, call: Call) -> None:
    """With a mode such as `rb`, `w` or `r:gz`."""
    paths = call.texts(0, "file" if "file" in call.keywords else "name")
    modes = {mode.partition(":")[0] for mode in call.texts(1, "mode", default="r")}
    if "opener" in call.keywords:
        actions.doubt()
    if not all(mode.strip("bt") in ("w", "a", "x") for mode in modes):
        actions.read += paths
    if not all(mode.strip("btsU") == "r" for mode in modes):
        actions.written += paths


def like(program: str, count: int = 1) -> Act:
    """It does what the program would do with its first `count` arguments."""

    def act(actions: Actions, call: Call) -> None:
        if any(keyword.endswith("dir_fd") for keyword in call.keywords):
            actions.doubt()
        for paths in _choices(actions, [call.texts(position) for position in range(count)]):
            # Removing what a search of every folder finds is as broad as removing a folder.
            actions.run("rm -r" if program == "rm" and "**" in paths[0] else program, *paths)

    return act


def reads_a_variable(actions: Actions, call: Call) -> None:
    actions.variables_read += call.texts(0, "key")


def sets_a_variable(actions: Actions, call: Call) -> None:
    reads_a_variable(actions, call)
    actions.variables_set += product(call.texts(0)[:_MOST_READINGS], call.texts(1))


def start_script(actions: Actions, scripts: Values, folders: Values) -> None:
    for script, folder in _choices(actions, [texts(scripts), texts(folders)]):
        actions.started.append(Started(script, folder))


def start_program(actions: Actions, commands: Values, folders: Values) -> None:
    """Each command is a list of words, or only the program's name."""
    for command in commands:
        if isinstance(command, Items) and command.is_exact and command.keys is None:
            choices = [texts(word) for word in command.elements]
        else:
            choices = [texts((command,))]
        for folder, *words in _choices(actions, [texts(folders), *choices]):
            actions.started.append(Started(words or [UNKNOWN], folder))


def request(actions: Actions, urls: list[str], method: str, sent: dict[str, Values]) -> None:
    """As `curl` would make it. `sent` has its options, other than those that send nothing."""
    options = [] if method.upper() in _READING_METHODS else ["-X", method]
    for name, values in sent.items():
        if name == "headers" and is_literal(values):
            headers = [each for each in values if isinstance(each, Items) and each.keys is not None]
            options += [word for each in headers for word in _header_options(each)]
            if len(headers) < len(values):
                actions.doubt()
        elif name in ("data", "json", "body", "content"):
            options += ["--data-raw", "data" if is_literal(values) else UNKNOWN]
        else:
            actions.doubt()
    for url in urls:
        # A client may have a base address of its own, and `*` stands for any name or number.
        if "://" not in url or url.startswith("-") or "*" in url:
            actions.doubt()
        actions.started.append(Started(["curl", *options, url]))


def _header_options(headers: Items) -> list[str]:
    pairs = zip(headers.keys or (), headers.elements, strict=False)
    lines = (f"{' '.join(texts(name))}: {' '.join(texts(value))}" for name, value in pairs)
    return [word for line in lines for word in ("-H", line)]


def _choices(actions: Actions, choices: list[list[str]]) -> list[tuple[str, ...]]:
    chosen = list(islice(product(*choices), _MOST_READINGS + 1))
    if len(chosen) > _MOST_READINGS:
        actions.doubt()
    return chosen
