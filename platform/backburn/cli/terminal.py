"""Printing text that others wrote."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from backburn.client.confinement import notices


def printable(text: str) -> str:
    """Escape whatever a terminal would act on or hide."""
    return "\n".join(map(notices.printable, text.split("\n")))


def show(text: str) -> None:
    """Print a result."""
    print(printable(text))


def tell(message: str) -> None:
    """Say something to the person, leaving standard output for the result."""
    print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function to call with what is done and the total. It draws only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
