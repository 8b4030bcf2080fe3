"""Letting Pydantic, and so the OpenAPI document, describe a field that holds a msgspec struct."""

from typing import Annotated, Any, TypeVar

import msgspec
from pydantic import GetPydanticSchema, WithJsonSchema

T = TypeVar("T")


def _schema(struct: type, handler: Any) -> Any:
    _, schemas = msgspec.json.schema_components([struct])
    return handler(Annotated[Any, WithJsonSchema(schemas[struct.__name__])])


Described = Annotated[T, GetPydanticSchema(_schema)]
"""For a struct with no other struct inside it."""
