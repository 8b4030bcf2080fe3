"""A git repository's address, in one form for every protocol."""

import re
from pathlib import Path
from typing import NamedTuple

from backburn.client.confinement.messages import Origin
from backburn.client.confinement.services.addresses import parse_address


class Repository(NamedTuple):
    origin: Origin
    """Its scheme is `ssh`, `http` or `https`."""
    path: str
    user: str = ""
    """The account that SSH signs in to."""

    def __str__(self) -> str:
        is_usual = (self.origin.scheme, self.origin.port) == ("ssh", 22)
        host = self.origin.host if is_usual else self.origin.authority
        return f"{host}/{self.path.strip('/').removesuffix('.git')}"


class Remote(NamedTuple):
    url: str
    """As git outside would use it: with any password, or a folder's full path."""
    takes_pushes: bool


def parse_repository(url: str) -> Repository | None:
    if place := parse_address(url):
        return Repository(place.origin, place.path)
    found = re.fullmatch(
        r"(?:git\+)?ssh://(?:([^@/]+)@)?(\[[^]]+\]|[^:/]+)(?::(\d{1,5}))?(/.*)", url
    ) or re.fullmatch(r"(?:([^@/:]+)@)?(\[[^]]+\]|[^:/]+)():(?!//|:)(.+)", url)
    if not found:
        return None
    user, host, port, path = found.groups()
    origin = Origin("ssh", host.strip("[]").lower(), int(port or 22))
    return Repository(origin, re.sub("^/~", "~", path), user or "")


def url_for_folder(folder: Path) -> str:
    """How git inside reaches a repository on this machine: through the relay that it uses for SSH."""
    return f"ssh://backburn-folder@localhost{folder}"
