"""The type of a flow. It is apart from the protocol because `typing` is too slow for a hook to load."""

from collections.abc import Generator
from typing import Any, TypeVar

T = TypeVar("T")
Flow = Generator[Any, Any, T]
