"""The policy file's `confinement` section: what `backburn run` adds to every sandbox."""

import posixpath
import re
from typing import Annotated

from pydantic import AfterValidator

from backburn.analysis.addresses import host_name
from backburn.core.catalogue import Sandbox
from backburn.core.settings import Settings


def _path(path: str) -> str:
    # A relative path would let whoever chooses the workspace choose what it means.
    if not (re.match(r"/|~(?:/|$)", path) and path.isprintable()) or ".." in path.split("/"):
        raise ValueError(f"{path!r} should start with / or ~/, and hold no `..`")
    if re.search(r"[*?$]", path):
        raise ValueError(f"{path!r} should be one path; globs and variables are not expanded")
    return path


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError(f"{name!r} is not the name of an environment variable")
    if name.startswith("BACKBURN_"):
        raise ValueError(f"{name} is Backburn's own, and stays outside")
    return name


def _host(text: str) -> str:
    if not (host := host_name(text.removeprefix("*."))):
        raise ValueError(f"{text!r} should be like vault.acme.example or *.acme.example")
    return f"*.{host}" if text.startswith("*.") else host


Path = Annotated[str, AfterValidator(_path)]


class Confinement(Settings):
    readable: list[Path] = []
    """More files and folders that a confined command can read."""
    writable: list[Path] = []
    """More that it can change."""
    hidden: list[Path] = []
    """What it cannot see, even within a folder that it can."""
    variables: list[Annotated[str, AfterValidator(_variable)]] = []
    """Environment variables that go inside even if they look like secrets."""
    tunnelled: list[Annotated[str, AfterValidator(_host)]] = []
    """Hosts whose TLS is pinned or mutual. Connections to them are judged by host and port alone."""

    @property
    def sandbox(self) -> Sandbox:
        shown = tuple(map(posixpath.normpath, [*self.readable, *self.writable]))
        return Sandbox(shown, has_secret_variables=bool(self.variables))
