"""What an expression may stand for. A path is its text, which may be a glob or hold UNKNOWN."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import product
from math import prod

from backburn.analysis.unknown import UNKNOWN

_MOST_VALUES, _LONGEST_TEXT = 128, 65_536
LIBRARY = "library."
"""Starts the name of anything from the project's own modules, or from a package."""


@dataclass(frozen=True)
class Ref:
    """Something imported or built in, by its full name. `a.b()` is what calling `a.b` returns."""

    name: str

    @property
    def is_library(self) -> bool:
        return self.name.startswith(LIBRARY)


@dataclass(frozen=True)
class Number:
    """A number, truth value or null, as it is written into a text."""

    text: str = "*"


@dataclass(frozen=True, eq=False)
class Items:
    """A list, or with `keys` a mapping. Each element is all that it may stand for."""

    elements: tuple["Values", ...]
    keys: tuple["Values", ...] | None = None
    is_exact: bool = False
    """It has these elements and no others, in this order."""
    is_fixed: bool = False
    """It cannot be changed, as a tuple cannot."""


Value = str | Ref | Number | Items
Values = tuple[Value, ...]
ANYTHING: Values = (UNKNOWN,)
CLASS = Ref("class")
"""The class of some object."""
FUNCTION = Ref("function")
"""One that the code itself defines, and so is read where it stands."""


def union(groups: Iterable[Iterable[Value]]) -> Values:
    """Past the limit only references are kept, since each use of one has to be judged."""
    merged = tuple(dict.fromkeys(value for group in groups for value in group))
    if len(merged) > _MOST_VALUES:
        return (UNKNOWN, *(value for value in merged if isinstance(value, Ref)))
    return merged


def texts(values: Values) -> list[str]:
    return list(dict.fromkeys(map(_text, values))) or [UNKNOWN]


def _text(value: Value) -> str:
    if isinstance(value, Number):
        return value.text
    return value if isinstance(value, str) else UNKNOWN


def combined(function: Callable[..., str], *parts: Values) -> Values:
    """The function's result for each choice of the parts' texts."""
    choices = [texts(part) for part in parts]
    longest = sum(max(map(len, each)) for each in choices)
    if prod(map(len, choices)) > _MOST_VALUES or longest > _LONGEST_TEXT:
        return ANYTHING
    return union([(function(*chosen) for chosen in product(*choices))])


def concatenated(*parts: Values) -> Values:
    return combined(lambda *pieces: "".join(pieces), *parts)


def joined_path(*parts: str) -> str:
    """A part that starts at the root or at the home folder replaces all before it."""
    starts = [index for index, part in enumerate(parts) if part.startswith(("/", "~"))]
    return "/".join(filter(None, parts[max(starts, default=0) :])) or "."


def list_of(values: Values) -> Values:
    """A list of any length whose elements are among these."""
    return (Items((values,)),)


def elements(values: Values) -> Values:
    """What a loop over it may yield."""
    groups: list[Values] = []
    for value in values:
        if isinstance(value, Items):
            groups += value.elements if value.keys is None else value.keys
        else:
            groups.append(ANYTHING)
    return union(groups)


def element_at(values: Values, index: Values) -> Values:
    groups: list[Values] = []
    wanted = texts(index)
    for value in values:
        if not isinstance(value, Items):
            groups.append(ANYTHING)
        elif value.keys is None and value.is_exact and all(map(_is_position, wanted)):
            groups += [each for at in wanted for each in value.elements[int(at) : int(at) + 1]]
        else:
            groups += value.elements
    return union(groups) or ANYTHING


def _is_position(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 6


def is_literal(values: Values) -> bool:
    """Whether the code itself spells all of it."""
    pending, seen = list(values), set()
    while pending:
        value = pending.pop()
        if isinstance(value, Items) and value not in seen:
            seen.add(value)
            pending += [each for group in (*value.elements, *(value.keys or ())) for each in group]
        elif not isinstance(value, Items) and (UNKNOWN in _text(value) or value == Number()):
            return False
    return True
