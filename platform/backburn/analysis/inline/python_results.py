"""What Python's functions on paths and lists return."""

import posixpath
import re

from backburn.analysis.inline import results
from backburn.analysis.inline.language import Call, Result, each
from backburn.analysis.inline.values import (
    ANYTHING,
    CLASS,
    Items,
    Number,
    Ref,
    Values,
    combined,
    elements,
    is_literal,
    joined_path,
    list_of,
)


def temporary(call: Call) -> Values:
    if "dir" in call.keywords:
        return combined(joined_path, call.keywords["dir"], ("tmpXXXXXX",))
    return (results.TEMPORARY,)


def _found(call: Call) -> Values:
    """What a search of a folder yields."""
    patterns = call.argument(1, "pattern") or ("*",)
    middle = ("**" if call.name == ".rglob" else "",)
    return list_of(combined(joined_path, results.first(call), middle, patterns))


def _globbed(call: Call) -> Values:
    return (
        ANYTHING if call.keywords.keys() & {"root_dir", "dir_fd"} else list_of(results.first(call))
    )


def _walked(call: Call) -> Values:
    folders, names = combined(joined_path, results.first(call), ("**",)), list_of(("*",))
    return list_of((Items((folders, names, names), is_exact=True, is_fixed=True),))


def _with_suffix(call: Call) -> Values:
    if len(call.given) != 2:
        return ANYTHING
    return combined(lambda path, suffix: posixpath.splitext(path)[0] + suffix, *call.given)


def _with_name(call: Call) -> Values:
    return combined(joined_path, combined(results.parent_of, results.first(call)), *call.given[1:])


def _split(call: Call) -> Values:
    """Only where splitting at blanks and as a shell does give the same words."""
    match call.given:
        case [(str(text),)] if is_literal((text,)) and not re.search(r"""["'\\#]""", text):
            if not call.keywords:
                return (Items(tuple((word,) for word in text.split()), is_exact=True),)
    return ANYTHING


def _one_element(call: Call) -> Values:
    if len(call.given) != 1 or "default" in call.keywords:
        return ANYTHING
    return elements(call.given[0])


RESULTS: dict[str, Result] = {
    **results.TEXT_METHODS,
    **each(
        results.joined, "os.path.join pathlib.Path pathlib.PosixPath pathlib.PurePath .joinpath"
    ),
    **each(results.as_text, "builtins.str os.fspath .resolve .absolute .expanduser .as_posix"),
    **each(results.as_text, "expanduser abspath realpath normpath", "os.path."),
    **each(results.always("."), "os.getcwd pathlib.Path.cwd"),
    "pathlib.Path.home": results.always("~"),
    "tempfile.gettempdir": results.always("/tmp"),
    **each(temporary, "tempfile.mkdtemp tempfile.TemporaryDirectory"),
    "os.path.dirname": results.of_path(results.parent_of),
    "os.path.basename": results.of_path(results.name_of),
    ".with_suffix": _with_suffix,
    ".with_name": _with_name,
    **each(_found, ".glob .rglob .iterdir"),
    **each(_globbed, "glob.glob glob.iglob"),
    "os.listdir": results.listing,
    "os.walk": _walked,
    "os.environ.copy": results.always(Ref("os.environ")),  # so that each use of it is judged
    **each(results.variable, "os.getenv os.environ.get"),
    **each(results.same_elements, "sorted list set tuple reversed iter", "builtins."),
    **each(_one_element, "next max min", "builtins."),
    "builtins.enumerate": lambda call: results.pairs((Number(),), elements(results.first(call))),
    "builtins.type": results.always(CLASS),
    "builtins.range": results.always(Items(((Number(),),))),
    **each(results.always(Number()), "builtins.len builtins.int os.getpid time.time"),
    ".items": results.entries,
    ".keys": results.same_elements,
    **each(_split, ".split shlex.split"),
}
