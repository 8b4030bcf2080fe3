"""Python values as the JSON that policies judge."""

import dataclasses
from collections.abc import Collection, Iterator, Mapping
from datetime import date, time
from enum import Enum
from typing import Any


def plain(value: Any) -> Any:
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, Enum):
        return plain(value.value)
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return _fields(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value).decode("utf-8", "backslashreplace")
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Iterator):
        raise TypeError(f"a {type(value).__name__} cannot be checked without using it up")
    if hasattr(value, "model_dump") and not isinstance(value, type):
        return plain(value.model_dump())
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return _fields({f.name: getattr(value, f.name) for f in dataclasses.fields(value)})
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(item) for item in value]
    if any("__str__" in vars(base) for base in type(value).__mro__[:-1]):
        return str(value)
    if isinstance(value, Collection):
        return [plain(item) for item in value]
    # An object's default text names none of its fields, and would hide them from every policy.
    public = {name: item for name, item in getattr(value, "__dict__", {}).items() if name[0] != "_"}
    return _fields(public) if public else repr(value)


def _fields(mapping: Mapping[Any, Any]) -> dict[str, Any]:
    fields = {str(plain(key)): plain(item) for key, item in mapping.items()}
    if len(fields) != len(mapping):
        raise TypeError("two keys of a mapping are the same as text")
    return fields
