"""JSON as real tools produce it.

This uses the standard library because the faster parsers refuse lone surrogates, which real tool
output has.
"""

import json
import math
from collections.abc import Callable, Iterator
from typing import Any

from backburn.core import limits
from backburn.core.errors import Invalid, Refusal

Json = Any


def _finite(text: str) -> float | str:
    number = float(text)
    return number if math.isfinite(number) else text


# NaN and the infinities are kept as text, so that whatever is read can be written as strict JSON.
_decode = json.JSONDecoder(parse_constant=str, parse_float=_finite).decode


def _encoder(*, sort_keys: bool) -> Callable[[Json, int], list[str]]:
    """What `json.dumps` builds anew for each value, which is most of its cost for a small one."""
    refuse, text = json.JSONEncoder().default, json.encoder.encode_basestring_ascii
    return json.encoder.c_make_encoder(None, refuse, text, None, ":", ",", sort_keys, False, False)  # type: ignore[attr-defined,no-any-return]


_encode, _encode_sorted = _encoder(sort_keys=False), _encoder(sort_keys=True)

_TOO_DEEP = f"The JSON is nested deeper than the limit of {limits.NESTING} levels."


def dumps(value: Json) -> bytes:
    return "".join(_encode(value, 0)).encode()


def canonical(value: Json) -> bytes:
    """The same bytes for equal values, whatever the order of their keys."""
    return "".join(_encode_sorted(value, 0)).encode()


def are_equal(one: Json, other: Json) -> bool:
    """Unlike `==`, this tells 1 from 1.0 and from true."""
    return one is other or canonical(one) == canonical(other)


def loads(data: bytes) -> Json:
    """Read what `dumps` wrote."""
    return _decode(data.decode())


def parse(data: bytes) -> Json:
    """Read JSON from outside, or refuse it with the cause."""
    try:
        text = data.decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise Refusal(f"The JSON is not UTF-8: bad byte at offset {error.start}.") from None
    return parse_text(text)


def parse_text(text: str) -> Json:
    try:
        value = _decode(text)
    except RecursionError:
        raise Invalid(_TOO_DEEP) from None
    except ValueError as error:
        raise Refusal(f"This is not valid JSON: {error}.") from None
    if text.count("{") + text.count("[") > limits.NESTING:
        _check_nesting(value)
    return value


def _check_nesting(value: Json) -> None:
    level = [value] if type(value) in (dict, list) else []
    for _ in range(limits.NESTING):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return
    raise Invalid(_TOO_DEEP)


def embedded(text: str) -> Json:
    """The object or array that a string spells, or None. Tools often return JSON as text."""
    text = text.lstrip("\ufeff \t\r\n")
    if not text.startswith(("{", "[")):
        return None
    try:
        return parse_text(text)
    except Refusal:
        return None


def as_bytes(text: str) -> bytes:
    """UTF-8, with any lone surrogate kept."""
    return text.encode("utf-8", "surrogatepass")


def strings(value: Json) -> Iterator[str]:
    """Every key and string in a value."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict):
            yield from item
            pending.extend(reversed(item.values()))
        elif isinstance(item, list):
            pending.extend(reversed(item))
