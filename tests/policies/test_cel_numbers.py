"""CEL adds 1 to 1.5, and tells that from other errors whatever the evaluator calls them."""

from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from backburn.core.policy import Request
from backburn_policies import cel_expressions


@pytest.fixture(autouse=True, params=["as worded today", "reworded"])
def evaluator(request, monkeypatch):
    real = cel_expressions._environment()

    def reworded(value):
        if value.type().name() != "ERROR":
            return value
        return SimpleNamespace(type=value.type, value=lambda: value.value()[::-1])

    def compile(source):
        return SimpleNamespace(eval=lambda **given: reworded(real.compile(source).eval(**given)))

    def forget():
        cel_expressions._compiled.cache_clear()
        cel_expressions._errors_of_mixed_numbers.cache_clear()

    if request.param == "reworded":
        monkeypatch.setattr(
            cel_expressions, "_environment", lambda: SimpleNamespace(compile=compile)
        )
    forget()
    yield
    forget()


def value_of(operator, a, b):
    request = Request("id", "call", {"a": a, "b": b}, datetime.now(UTC), "agent", "session")
    return cel_expressions.evaluate(f"arguments.a {operator} arguments.b", request, {}, int, float)


@pytest.mark.parametrize(
    ("a", "operator", "b", "expected"),
    [
        (1, "+", 1.5, 2.5),
        (1.5, "-", 1, 0.5),
        (3, "*", 0.5, 1.5),
        (1.5, "/", 2, 0.75),
        (2**63, "/", 2, 2.0**62),
        (7, "/", 2, 3),
    ],
)
def test_arithmetic_takes_any_two_numbers(a, operator, b, expected):
    assert value_of(operator, a, b) == expected


@pytest.mark.parametrize(
    ("a", "operator", "b"), [(0, "/", 0), (1, "/", 0), (2**62, "*", 4), ("1", "+", 1.5)]
)
def test_any_other_error_stays_an_error(a, operator, b):
    with pytest.raises(ValueError):
        value_of(operator, a, b)
