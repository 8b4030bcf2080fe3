"""What a language's tables say, and the call that their entries are given."""

import ast
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from backburn.analysis.inline.actions import Actions
from backburn.analysis.inline.values import ANYTHING, Items, Ref, Values, texts
from backburn.analysis.unknown import UNKNOWN

_Entry = TypeVar("_Entry")


@dataclass
class Call:
    name: str
    given: list[Values]
    """Its positional arguments. For a method, the first is the object."""
    keywords: dict[str, Values]
    is_spread: bool = False
    """It has further arguments, as with `*rest`."""

    def argument(self, position: int, keyword: str = "") -> Values | None:
        if position < len(self.given):
            return self.given[position]
        return self.keywords.get(keyword)

    def texts(self, position: int, keyword: str = "", default: str = UNKNOWN) -> list[str]:
        values = self.argument(position, keyword)
        return [default] if values is None else texts(values)

    def options(self, position: int) -> dict[str, Values]:
        """An argument such as `{recursive: true}`. A key that cannot be read is UNKNOWN."""
        match self.argument(position):
            case None:
                return {}
            case (Items(keys=tuple(keys), is_exact=True) as mapping,):
                names = [texts(key)[0] if len(key) == 1 else UNKNOWN for key in keys]
                return dict(zip(names, mapping.elements, strict=True))
        return {UNKNOWN: ANYTHING}


Act = Callable[[Actions, Call], None]
Result = Callable[[Call], Values]


@dataclass(frozen=True)
class Language:
    """A reference that no table has is unresolved wherever it is used."""

    builtin: Callable[[str], Ref | None]
    module: Callable[[str], Ref]
    member: Callable[[Ref, str], Ref]
    harmless: re.Pattern[str]
    """References that touch nothing outside the process, however they are used."""
    functions: Mapping[str, Act]
    """These may only be called, so that their arguments can be read."""
    methods: Mapping[str, Act]
    """Likewise, on an object of any kind."""
    results: Mapping[str, Result]
    """What a function returns. A method's name starts with a dot."""
    constants: Mapping[str, Values]
    objects: frozenset[str]
    """Functions whose result has members in the tables."""
    importers: frozenset[str]
    environment: str
    arguments: str
    reflection: re.Pattern[str]
    """Members that lead from any object to what the tables would refuse."""
    indexes_members: bool = False
    """`a["b"]` is `a.b`."""

    def is_harmless(self, ref: Ref) -> bool:
        return ref.name not in self.functions and bool(self.harmless.fullmatch(ref.name))


def each(entry: _Entry, names: str, prefix: str = "") -> dict[str, _Entry]:
    return {prefix + name: entry for name in names.split()}


def is_spread(call: ast.Call) -> bool:
    return any(isinstance(given, ast.Starred) for given in call.args) or any(
        keyword.arg is None for keyword in call.keywords
    )
