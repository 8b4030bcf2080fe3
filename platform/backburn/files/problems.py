"""What is wrong with a file's settings, in plain words."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from pydantic import BaseModel, ValidationError

from backburn.core.jsons import Json
from backburn.core.spelling import suggestion

Location = tuple[str | int, ...]
Problem = tuple[Location, str]

_PLAINER = {
    "missing": "this is required.",
    "dict_type": "this should be a mapping of `key: value` pairs, indented under it.",
    "model_type": "this should be a mapping of `key: value` pairs, indented under it.",
    "list_type": "this should be a list, such as [a, b].",
    "int_type": "this should be a whole number, without quotes or separators.",
    "bool_type": "this should be true or false.",
    "string_type": "this should be text; put quotes around it.",
    "too_short": "this should not be empty.",
}


def problems_with(model: type[BaseModel], value: Json, at: Location = ()) -> list[Problem]:
    try:
        model.model_validate(value)
    except ValidationError as error:
        return [((*at, *detail["loc"]), _message(model, dict(detail))) for detail in error.errors()]
    return []


@cache
def _schema(model: type[BaseModel]) -> Json:
    return model.model_json_schema()


def _message(model: type[BaseModel], detail: dict[str, Any]) -> str:
    if detail["type"] == "extra_forbidden":
        keys = set(_keys_at(_schema(model), detail["loc"][:-1]))
        return "there is no such setting." + suggestion(str(detail["loc"][-1]), keys)
    message = (
        str(detail["msg"]).removeprefix("Value error, ").replace("Input should", "this should")
    )
    return _PLAINER.get(detail["type"], message if message.endswith((".", "?")) else message + ".")


def _keys_at(root: Json, location: Location, schema: Json = None) -> Iterator[str]:
    schema = root if schema is None else schema
    if not isinstance(schema, dict):
        return
    if "$ref" in schema:
        schema = root["$defs"][schema["$ref"].rpartition("/")[2]]
    for option in schema.get("anyOf", []):
        yield from _keys_at(root, location, option)
    if not location:
        yield from schema.get("properties", {})
        return
    others = [
        schema.get("items"),
        schema.get("additionalProperties"),
        *schema.get("patternProperties", {}).values(),
    ]
    for child in [schema.get("properties", {}).get(location[0]), *others]:
        if child:
            yield from _keys_at(root, location[1:], child)


def describe(problem: Problem) -> str:
    location, message = problem
    path = ".".join(str(part) for part in location if part != "[key]")
    return f"{path}: {message}" if path else message
