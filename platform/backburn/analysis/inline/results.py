"""What operators, and the functions on texts, paths and lists that languages share, return."""

import ast
import posixpath
import re
from collections.abc import Callable

from backburn.analysis.inline.language import Call, Result, each
from backburn.analysis.inline.values import (
    ANYTHING,
    Items,
    Number,
    Value,
    Values,
    combined,
    concatenated,
    elements,
    joined_path,
    list_of,
    union,
)
from backburn.analysis.unknown import UNKNOWN

TEMPORARY = "/tmp/tmp.XXXXXXXXXX"
_VARIABLES = {"HOME": "~", "PWD": ".", "TMPDIR": "/tmp"}
# A glob, `.` and `~` stand for other text, so only joining them to something is sound.
_STANDS_FOR_MORE = re.compile(r"[\0*?\[]|^~|^\.(?:/|$)")
_LONGEST_EDITED = 4096


def name_of(path: str) -> str:
    name = posixpath.basename(path.rstrip("/"))
    if UNKNOWN in path:
        return UNKNOWN
    return "*" if name in ("", ".", "..", "~", "**") else name


def parent_of(path: str) -> str:
    folder, _, name = path.rstrip("/").rpartition("/")
    is_plain = folder and name not in (".", "..", "**") and UNKNOWN not in name
    return folder if is_plain else f"{path}/.."


PATH_PARTS: dict[str, Callable[[str], str]] = {
    "parent": parent_of,
    "name": lambda path: path if path == TEMPORARY else name_of(path),
    "stem": lambda path: posixpath.splitext(name_of(path))[0],
    "suffix": lambda path: UNKNOWN if UNKNOWN in path else posixpath.splitext(path)[1],
}


def operation(operator: ast.operator, left: Values, right: Values) -> Values:
    if len(left) * len(right) > 256:
        return ANYTHING
    return union(_operation(operator, one, other) for one in left for other in right)


def _operation(operator: ast.operator, left: Value, right: Value) -> Values:
    match left, operator, right:
        case Number(), _, Number():
            return (Number(),)
        case Items(keys=None), ast.Add(), Items(keys=None):
            if len(left.elements) + len(right.elements) > 256:
                return ANYTHING
            held = [
                tuple(UNKNOWN if isinstance(v, Items) else v for v in group)
                for group in (*left.elements, *right.elements)
            ]
            return (Items(tuple(held), is_exact=left.is_exact and right.is_exact),)
        case _, ast.Add(), _:
            return concatenated((left,), (right,))
        case _, ast.Div(), _:
            return combined(joined_path, (left,), (right,))
        case str(), ast.Mod(), Items(keys=None, is_exact=True):
            return _filled(left, "%[sd]", "%", list(right.elements))
        case str(), ast.Mod(), _:
            return _filled(left, "%[sd]", "%", [(right,)])
    return ANYTHING


def _filled(template: str, blank: str, special: str, given: list[Values]) -> Values:
    """A template whose blanks are all plain ones. Of any other, only the start is known."""
    pieces = re.split(blank, template)
    if len(pieces) != len(given) + 1 or special in "".join(pieces):
        return (template.partition(special)[0] + UNKNOWN,)
    pairs = zip(pieces, [*given, ("",)], strict=True)
    return concatenated(*(part for piece, values in pairs for part in ((piece,), values)))


def formatted_number(form: ast.expr | None) -> Values:
    """Another form could pad it with any character, or make a character of it."""
    match form:
        case ast.JoinedStr(values=[ast.Constant(value=str(text))]):
            if re.fullmatch(r"\d*(?:\.\d+)?[df]?", text):
                return (Number(),)
    return ANYTHING


def always(*values: Value) -> Result:
    return lambda call: values


def first(call: Call) -> Values:
    return call.given[0] if call.given else ANYTHING


def as_text(call: Call) -> Values:
    return concatenated(call.given[0]) if len(call.given) == 1 else ANYTHING


def of_path(function: Callable[..., str]) -> Result:
    return lambda call: combined(function, first(call))


def joined(call: Call) -> Values:
    return combined(joined_path, *call.given)


def variable(call: Call) -> Values:
    """An environment variable's value."""
    return combined(lambda name: _VARIABLES.get(name, UNKNOWN), first(call))


def same_elements(call: Call) -> Values:
    return list_of(elements(first(call)))


def listing(call: Call) -> Values:
    return list_of(("*",))


def pairs(keys: Values, values: Values) -> Values:
    return list_of((Items((keys, values), is_exact=True, is_fixed=True),))


def entries(call: Call) -> Values:
    found: list[Values] = []
    for mapping in first(call):
        if not isinstance(mapping, Items) or mapping.keys is None:
            return ANYTHING
        found += map(elements, map(pairs, mapping.keys, mapping.elements))
    return list_of(union(found))


def _edited(function: Callable[..., str], count: int) -> Result:
    """A method of texts that takes `count` arguments."""

    def edit(*given: str) -> str:
        is_long = len(given[0]) * max(map(len, given)) > _LONGEST_EDITED * 64
        if is_long or _STANDS_FOR_MORE.search(given[0]) or UNKNOWN in "".join(given):
            return UNKNOWN
        return function(*given)

    return lambda call: combined(edit, *call.given) if len(call.given) == count + 1 else ANYTHING


def _replaced(text: str, old: str, new: str) -> str:
    """Languages differ on later occurrences, and on `$` in the replacement."""
    return text.replace(old, new) if text.count(old) < 2 and "$" not in new else UNKNOWN


def _joined_with(call: Call) -> Values:
    """Either `separator.join(list)` or `list.join(separator)`."""
    match call.given:
        case [(Items() as items,), separator] | [separator, (Items() as items,)]:
            if items.is_exact and items.keys is None:
                return combined(lambda glue, *rest: glue.join(rest), separator, *items.elements)
    return ANYTHING


def _format(call: Call) -> Values:
    templates = (each if isinstance(each, str) else UNKNOWN for each in first(call))
    return union(_filled(each, r"\{\}", "{", call.given[1:]) for each in templates)


TEXT_METHODS: dict[str, Result] = {
    **each(_edited(str.lower, 0), ".lower .toLowerCase"),
    **each(_edited(str.upper, 0), ".upper .toUpperCase"),
    **each(_edited(str.strip, 0), ".strip .trim"),
    **each(_edited(_replaced, 2), ".replace .replaceAll"),
    ".join": _joined_with,
    ".format": _format,
}
