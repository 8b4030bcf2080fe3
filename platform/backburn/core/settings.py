"""Building blocks for anything that a person configures."""

import re
from datetime import timedelta
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, WithJsonSchema

POLICY_NAME = r"^[^\W_][\w .-]{0,63}$"


class Settings(BaseModel):
    """An unknown setting is an error, and `true` is never taken for a number."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        strict=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
    )


_UNIT_SECONDS = {
    name: seconds
    for names, seconds in [
        ("ms", 0.001),
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", 86400),
        ("w week weeks", 604800),
        ("mo mos month months", 30 * 86400),
        ("y yr yrs year years", 365 * 86400),
    ]
    for name in names.split()
}
_PART = r"(\d{1,9}(?:\.\d+)?)\s*([a-z]+)\s*"
_SHORTEST, _LONGEST = timedelta.resolution, timedelta(days=36500)


def parse_duration(value: object) -> timedelta:
    text = str(value).strip()
    # "1M" could be a month, so a lone capital M is not taken for minutes.
    parts = re.findall(_PART, text.lower()) if not re.search(r"\d\s*M\b", text) else []
    if not re.fullmatch(f"(?:{_PART})+", text.lower()) or not (
        parts and all(unit in _UNIT_SECONDS for _, unit in parts)
    ):
        raise ValueError(
            f"{value!r} is not a duration with a unit, such as 30s, 15m, 2h, 7d, 6mo or 1y"
        )
    units = {unit for _, unit in parts}
    if "m" in units and max(_UNIT_SECONDS[unit] for unit in units) > _UNIT_SECONDS["week"]:
        raise ValueError(f"in {value!r}, m is minutes: for months, write 6mo")
    seconds = sum(float(count) * _UNIT_SECONDS[unit] for count, unit in parts)
    if not _SHORTEST.total_seconds() <= seconds <= _LONGEST.total_seconds():
        raise ValueError("a duration must be above zero and at most 100 years")
    return timedelta(seconds=seconds)


Duration = Annotated[
    timedelta,
    BeforeValidator(parse_duration),
    WithJsonSchema({"type": "string", "examples": ["30s", "15m", "2h", "7d"]}),
]


def _plain_name(name: str) -> str:
    # A name with a stray curly quote or comma would match nothing, and so guard nothing.
    if stray := re.search("[\u2018\u2019\u201c\u201d\"',;]", name):
        raise ValueError(f"{name!r} holds {stray[0]!r}; write one name, with plain quotes or none")
    if not name or name != name.strip() or not name.isprintable():
        raise ValueError(f"{name!r} is empty or holds spaces or invisible characters at its edge")
    return name


PlainName = Annotated[str, AfterValidator(_plain_name)]


def _tool_pattern(name: str) -> str:
    if re.search(r"\s", name):
        raise ValueError(f"{name!r} holds a space; separate tools with commas, or use ? for it")
    return name


ToolPattern = Annotated[PlainName, AfterValidator(_tool_pattern)]


def _lower(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


AnyCase = BeforeValidator(_lower)


AskOrDeny = Annotated[Literal["ask", "deny"], AnyCase]
