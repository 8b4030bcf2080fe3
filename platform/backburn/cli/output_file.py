"""Where a command writes its result."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Annotated

import typer

from backburn.core.errors import Invalid

Output = Annotated[
    Path, typer.Option("--output", "-o", metavar="FILE", help="Or - for standard output.")
]


@contextmanager
def whole_or_nothing(path: Path) -> Iterator[IO[bytes]]:
    """The file gets its name only once it is complete, and only its owner can read it."""
    from backburn.deploy.durable_files import replacing

    try:
        if str(path) == "-":
            yield sys.stdout.buffer
        elif path.exists() and not path.is_file():
            with path.open("wb") as device:
                yield device
        else:
            with replacing(path.resolve()) as file:
                yield file
    except OSError as error:
        raise Invalid(f"{path} could not be written: {error.strerror}.") from None
