"""Regular expressions that people write. RE2 runs them in linear time, whatever they are."""

from functools import lru_cache
from typing import Annotated

import re2
from pydantic import AfterValidator


@lru_cache(maxsize=1024)
def compiled(pattern: str) -> "re2._Regexp":
    options = re2.Options()
    options.log_errors = False
    return re2.compile(pattern.encode(), options)


def _checked(pattern: str) -> str:
    try:
        compiled(pattern)
    except re2.error as error:
        cause = error.args[0].decode() if isinstance(error.args[0], bytes) else error.args[0]
        raise ValueError(f"this is not a pattern that RE2 takes: {cause}") from None
    return pattern


Pattern = Annotated[str, AfterValidator(_checked)]
