"""A function's arguments by name, as a tool call has them, and back again."""

import inspect
from collections.abc import Callable
from inspect import Parameter
from typing import Any

Arguments = dict[str, Any]


def by_name(
    function: Callable[..., Any],
    signature: inspect.Signature,
    args: tuple[Any, ...],
    kwargs: Arguments,
) -> tuple[Arguments, Callable[[Arguments], Any]]:
    """The arguments, and what calls the function with those that a policy has allowed."""
    parameters = list(signature.parameters.values())
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()  # a default recipient has to be judged like any other
    arguments, receiver = dict(bound.arguments), []
    if parameters and parameters[0].name in ("self", "cls"):
        receiver.append(arguments.pop(parameters.pop(0).name))
    if parameters and parameters[-1].kind is Parameter.VAR_KEYWORD:
        extra = arguments.pop(parameters.pop().name)
        if clash := extra.keys() & arguments.keys():
            raise TypeError(f"got two values for the argument {clash.pop()!r}")
        arguments |= extra

    def run(allowed: Arguments) -> Any:
        args, kwargs = list(receiver), dict(allowed)
        for parameter in parameters:
            if parameter.kind is Parameter.VAR_POSITIONAL:
                args += kwargs.pop(parameter.name, ())
            elif parameter.name not in kwargs and parameter.default is Parameter.empty:
                raise TypeError(f"a policy removed the required argument {parameter.name!r}")
            elif parameter.kind is not Parameter.KEYWORD_ONLY:
                args.append(kwargs.pop(parameter.name, parameter.default))
        return function(*args, **kwargs)

    return arguments, run
