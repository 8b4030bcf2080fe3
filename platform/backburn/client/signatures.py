"""A function's arguments by name, as a tool call has them, and back again."""

import inspect
from collections.abc import Callable
from inspect import Parameter
from typing import Any


class Invocation:
    def __init__(
        self,
        function: Callable[..., Any],
        signature: inspect.Signature,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> None:
        self._function = function
        self._parameters = list(signature.parameters.values())
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()  # a default recipient has to be judged like any other
        self._receiver: list[Any] = []
        self.arguments: dict[str, Any] = dict(bound.arguments)
        if self._parameters and self._parameters[0].name in ("self", "cls"):
            self._receiver.append(self.arguments.pop(self._parameters.pop(0).name))
        if self._parameters and self._parameters[-1].kind is Parameter.VAR_KEYWORD:
            extra = self.arguments.pop(self._parameters.pop().name)
            if clash := extra.keys() & self.arguments.keys():
                raise TypeError(f"got two values for the argument {clash.pop()!r}")
            self.arguments |= extra

    def run(self, arguments: dict[str, Any]) -> Any:
        args, kwargs = list(self._receiver), dict(arguments)
        for parameter in self._parameters:
            if parameter.kind is Parameter.VAR_POSITIONAL:
                args += kwargs.pop(parameter.name, ())
            elif parameter.name not in kwargs and parameter.default is Parameter.empty:
                raise TypeError(f"a policy removed the required argument {parameter.name!r}")
            elif parameter.kind is not Parameter.KEYWORD_ONLY:
                args.append(kwargs.pop(parameter.name, parameter.default))
        return self._function(*args, **kwargs)
