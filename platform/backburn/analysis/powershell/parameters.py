"""The cmdlets that are understood, and binding their arguments to their parameters."""

from typing import NamedTuple

from backburn.analysis.powershell.values import Argument, require
from backburn.analysis.unknown import UNKNOWN

Bound = dict[str, list[str]]
"""The items of each parameter that is given, by its name in lower case."""


class _Cmdlet(NamedTuple):
    aliases: str = ""
    positional: str = ""
    valued: str = ""
    switches: str = ""


_COMPARISONS = "eq ne gt ge lt le like notlike match notmatch in notin contains notcontains"
_CMDLETS = {
    "get-location": _Cmdlet("gl pwd"),
    "set-location": _Cmdlet("sl cd chdir", "path"),
    "push-location": _Cmdlet("pushd", "path"),
    "pop-location": _Cmdlet("popd"),
    "get-childitem": _Cmdlet(
        "gci ls dir",
        "path filter",
        "include exclude depth",
        "recurse force file directory hidden name",
    ),
    "get-item": _Cmdlet("gi", "path", "", "force"),
    "test-path": _Cmdlet("", "path", "pathtype"),
    "resolve-path": _Cmdlet("rvpa", "path", "", "relative"),
    "join-path": _Cmdlet("", "path childpath"),
    "split-path": _Cmdlet("", "path", "", "parent leaf"),
    "get-command": _Cmdlet("gcm", "name", "", "all"),
    "get-content": _Cmdlet(
        "gc cat type", "path", "totalcount head first tail last encoding", "raw"
    ),
    "get-filehash": _Cmdlet("", "path algorithm"),
    "select-string": _Cmdlet(
        "sls",
        "pattern path",
        "context encoding exclude",
        "simplematch casesensitive allmatches notmatch list quiet raw",
    ),
    "set-content": _Cmdlet("", "path value", "encoding", "nonewline force"),
    "add-content": _Cmdlet("", "path value", "encoding", "nonewline force"),
    "out-file": _Cmdlet("", "filepath encoding", "width", "append nonewline force"),
    "tee-object": _Cmdlet("tee", "filepath", "", "append"),
    "new-item": _Cmdlet("ni", "path", "itemtype value", "force"),
    "mkdir": _Cmdlet("md", "path", "", "force"),
    "copy-item": _Cmdlet("cpi cp copy", "path destination", "", "recurse force"),
    "move-item": _Cmdlet("mi mv move", "path destination", "", "force"),
    "rename-item": _Cmdlet("rni ren", "path newname", "", "force"),
    "remove-item": _Cmdlet("ri rm del erase rd rmdir", "path", "", "recurse force"),
    "invoke-webrequest": _Cmdlet(
        "iwr irm invoke-restmethod curl wget",
        "uri",
        "method body infile outfile contenttype timeoutsec",
        "usebasicparsing skiphttperrorcheck",
    ),
    "where-object": _Cmdlet("where ?", "property value", "", _COMPARISONS),
    "foreach-object": _Cmdlet("foreach %", "process"),
    "select-object": _Cmdlet(
        "select", "property", "first last skip index expandproperty excludeproperty", "unique"
    ),
    "sort-object": _Cmdlet("sort", "property", "", "descending unique"),
    "group-object": _Cmdlet("group", "property", "", "noelement"),
    "measure-object": _Cmdlet(
        "measure", "property", "", "line word character sum average maximum minimum"
    ),
    "format-table": _Cmdlet("ft", "property", "", "autosize wrap hidetableheaders"),
    "format-list": _Cmdlet("fl", "property", "", "force"),
    "out-string": _Cmdlet("", "", "width", "stream"),
    "out-null": _Cmdlet(),
    "out-host": _Cmdlet(),
    "convertfrom-json": _Cmdlet("", "", "depth"),
    "convertto-json": _Cmdlet("", "", "depth", "compress"),
    "write-output": _Cmdlet("echo", "value"),
    "write-host": _Cmdlet("", "value", "foregroundcolor", "nonewline"),
    "get-date": _Cmdlet("", "", "format"),
    "start-sleep": _Cmdlet("sleep", "seconds", "milliseconds"),
    "exit": _Cmdlet("", "value"),
}
NAMES = {alias: name for name, each in _CMDLETS.items() for alias in (name, *each.aliases.split())}
"""Each cmdlet's name, by that or an alias."""
_TAKE_BLOCKS = {"where-object", "foreach-object", "sort-object", "group-object", "select-object"}
# The others open a prompt.
_ERROR_ACTIONS = {"stop", "continue", "silentlycontinue", "ignore"}


def is_error_action(text: str) -> bool:
    return text.lower() in _ERROR_ACTIONS


def bind(name: str, arguments: list[Argument]) -> Bound:
    """Parameters must be spelled in full. Only one called `value`, which is data, may be unknown."""
    cmdlet = _CMDLETS[name]
    positional = cmdlet.positional.split()
    valued = {*positional, *cmdlet.valued.split(), "erroraction"}
    synonyms = {"ea": "erroraction", "literalpath": "path" if "path" in valued else "filepath"}
    given: dict[str, Argument] = {}
    operands = []
    rest = iter(arguments)
    for argument in rest:
        if argument.kind != "parameter":
            operands.append(argument)
            continue
        parameter = argument.items[0][1:].lower()
        parameter = synonyms.get(parameter, parameter)
        require(parameter not in given)
        if parameter in cmdlet.switches.split():
            given[parameter] = Argument([])
        else:
            given[parameter] = next(rest, argument)
            require(parameter in valued and given[parameter].kind != "parameter")
    if name in ("write-output", "write-host") and operands:  # they take any number
        operands = [Argument([item for each in operands for item in each.items])]
    free = [parameter for parameter in positional if parameter not in given]
    require(len(operands) <= len(free))
    given.update(zip(free, operands, strict=False))
    for parameter, argument in given.items():
        if argument.kind == "block":
            require(name in _TAKE_BLOCKS)
        else:
            require(parameter != "process")  # `ForEach-Object Delete` calls a method
            require(parameter == "value" or UNKNOWN not in "".join(argument.items))
    bound = {parameter: argument.items for parameter, argument in given.items()}
    require(all(map(is_error_action, bound.get("erroraction", ()))))
    return bound
