"""Compiling and evaluating CEL over a request."""

import itertools
import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Annotated, Any

from msgspec.structs import asdict
from pydantic import AfterValidator

from backburn.core.jsons import Json
from backburn.core.policy import Request

_UNREPRESENTABLE = re.compile("[\0\ud800-\udfff]")


def _shell(request: Request) -> Json:
    found = request.annotation
    return {
        "does": sorted(found.effects),
        "commands": [" ".join(words) for words in found.commands],
        "paths": [file.path for file in found.paths],
    }


def _annotation(request: Request) -> Json:
    found, own = request.annotation, request.own_domains
    return {
        "destinations": [
            asdict(d)
            | {"kind": d.kind, "value": d.value, "host": d.host or "", "is_own": d.is_within(own)}
            for d in found.destinations
        ],
        "is_blind": found.outgoing.is_blind,
        "paths": [asdict(file) for file in found.paths],
        "effects": sorted(found.effects),
        "labels": sorted(found.labels),
        "service": (found.network and found.network.service) or "",
    }


_FROM_REQUEST: dict[str, tuple[str, Callable[[Request], Json]]] = {
    "kind": ("STRING", lambda request: request.kind),
    "tool": ("STRING", lambda request: request.tool),
    "agent": ("STRING", lambda request: request.agent),
    "user": ("STRING", lambda request: request.user or ""),
    "now": ("TIMESTAMP", lambda request: request.at),
    "is_error": ("BOOL", lambda request: request.is_error),
    "from_user": ("BOOL", lambda request: request.from_user),
    "confined": ("BOOL", lambda request: request.confined),
    "text": ("STRING", lambda request: request.payload if request.kind == "prompt" else ""),
    "arguments": ("DYN", lambda request: request.payload if request.kind == "call" else {}),
    "result": ("DYN", lambda request: request.payload if request.kind == "result" else None),
    "usage": ("DYN", lambda request: request.payload if request.kind == "usage" else {}),
    "catalogue": ("DYN", lambda request: request.facts.model_dump()),
    "shell": ("DYN", _shell),
    "annotation": ("DYN", _annotation),
}


@cache
def _environment() -> Any:
    from cel_expr_python import cel  # slow to import, and most policy files have no CEL
    from cel_expr_python.ext import ext_strings

    types = {name: getattr(cel.Type, kind) for name, (kind, _) in _FROM_REQUEST.items()}
    return cel.NewEnv(
        variables=types | {"counters": cel.Type.DYN, "labels": cel.Type.DYN},
        extensions=[ext_strings.ExtStrings()],
    )


def _code(source: str) -> str:
    return re.sub(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", '""', source)


@lru_cache(maxsize=1024)
def _compiled(source: str) -> tuple[Any, tuple[str, ...]]:
    if stray := _UNREPRESENTABLE.search(source):
        raise ValueError(f"this holds U+{ord(stray[0]):04X}, which CEL cannot")
    try:
        expression = _environment().compile(source)
    except RuntimeError as error:
        noise = r"^.*?<input>:|\s*\[INVALID_ARGUMENT\]| \(in container ''\)"
        cause = re.sub(noise, "", str(error).partition("\n")[0])
        raise ValueError(f"this is not valid CEL, at {cause}") from None
    used = tuple(name for name in _FROM_REQUEST if re.search(rf"\b{name}\b", _code(source)))
    return expression, used


def fields_used(source: str, variable: str) -> set[str]:
    return set(re.findall(rf"(?<![\w.]){variable}\.(\w+)", _code(source)))


def reads_only_by_key(source: str, variable: str) -> bool:
    """False if it tests for a key of this map, or uses the map as a whole."""
    tested, whole = rf"has\(\s*{variable}\b", rf"(?<![\w.]){variable}\b(?!\.\w+\b(?!\()|\[)"
    return not re.search(f"{tested}|{whole}", _code(source))


_KIND_WITH = {
    "text": "prompt",
    "from_user": "prompt",
    "arguments": "call",
    "shell": "call",
    "result": "result",
    "is_error": "result",
    "usage": "usage",
}


def kinds_read(source: str) -> set[str]:
    """The kinds of request that it tests for, or that alone have a variable that it reads."""
    code = re.sub(r"!\s*(?:is_error|from_user)\b", "", _code(source))  # true of every other kind
    # A macro's own variable, as in `exists(text, ...)`, hides the request's.
    free = set(re.findall(r"(?<![\w.])\w+", code)) - set(re.findall(r"\.\w+\(\s*(\w+)\s*,", code))
    tested = re.findall(r"""(?<![\w.])kind\s*==\s*["'](\w+)["']""", source)
    return {kind for name, kind in _KIND_WITH.items() if name in free} | set(tested)


def _giving(*types: str) -> AfterValidator:
    def check(source: str) -> str:
        if (found := _compiled(source)[0].return_type().name()) not in (*types, "DYN"):
            raise ValueError(
                f"this gives {found.lower()}, and should give {' or '.join(types).lower()}"
            )
        return source

    return AfterValidator(check)


Condition = Annotated[str, _giving("BOOL")]
Number = Annotated[str, _giving("INT", "DOUBLE")]


def _representable(value: Json, *, as_doubles: bool = False) -> Json:
    """The evaluator ends a string at a NUL, which would hide the rest of it from a condition.

    It also fails on a lone surrogate, and on an integer of more than 64 bits.
    """
    if isinstance(value, str):
        return _UNREPRESENTABLE.sub("\ufffd", value)
    if isinstance(value, dict):
        fields = {
            _representable(k): _representable(v, as_doubles=as_doubles) for k, v in value.items()
        }
        if len(fields) < len(value):
            raise ValueError("two keys differ only in a NUL or a lone surrogate")
        return fields
    if isinstance(value, list):
        return [_representable(item, as_doubles=as_doubles) for item in value]
    if type(value) is int and (as_doubles or not -(2**63) <= value < 2**64):
        return float(str(value))  # by way of text, so that the largest become infinite
    return value


@cache
def _errors_of_mixed_numbers() -> set[str]:
    """The errors that the evaluator gives for arithmetic on two types of number.

    Its errors have no codes, so it is made to give each one. No other error may be tried again
    with doubles: a division by zero would then pass for a number.
    """
    pairs = list(itertools.permutations(["dyn(1)", "dyn(1u)", "dyn(1.0)"], 2))
    sums = [f"{left} {operator} {right}" for left, right in pairs for operator in "+-*/"]
    return {_environment().compile(each).eval().value() for each in [*sums, "-dyn(1u)"]}


def evaluate(source: str, request: Request, memory: dict[str, Json], *types: type) -> Any:
    expression, used = _compiled(source)
    data = memory | {name: _representable(_FROM_REQUEST[name][1](request)) for name in used}
    value = expression.eval(data=data)
    if bool in types and type(truth := value.value()) is bool:
        return truth
    if value.type().name() == "ERROR" and value.value() in _errors_of_mixed_numbers():
        # CEL will not add 1 to 1.5, though JSON has only one kind of number.
        value = expression.eval(data=_representable(data, as_doubles=True))
    if value.type().name() == "ERROR" or type(value.value()) not in types:
        raise ValueError(f"{source}: {value.value()}")
    return value.value()
