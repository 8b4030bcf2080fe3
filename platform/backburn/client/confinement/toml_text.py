"""Reading and writing TOML. The standard library only reads it."""

import json
from typing import Any


def parse_toml(text: str) -> dict[str, Any]:
    import tomllib  # slow to import

    return tomllib.loads(text)


def write_toml(table: dict[str, Any]) -> str:
    return "".join(f"{_toml(name)} = {_toml(value)}\n" for name, value in table.items())


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(k)} = {_toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)
