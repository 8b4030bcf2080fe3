"""The shipped policy files that others can extend. Packages offer them through an entry point."""

import hashlib
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import entry_points
from importlib.resources import files

from backburn.core import jsons
from backburn.core.events import PackUsed
from backburn.core.jsons import Json

UNKNOWN_RELEASE = "0"


@dataclass(frozen=True)
class Pack:
    name: str
    release: str
    """The version of the package that shipped it."""
    document: Json

    @cached_property
    def used(self) -> PackUsed:
        digest = hashlib.sha256(jsons.canonical(self.document)).hexdigest()
        return PackUsed(self.name, self.release, digest)


@cache
def installed_packs() -> dict[str, tuple[str, str]]:
    """Each pack's release and text, by name. Its scenarios are beside it, as NAME.test.yaml."""
    found = {}
    for point in entry_points(group="backburn.packs"):
        release = point.dist.version if point.dist else UNKNOWN_RELEASE
        for file in files(point.value).iterdir():
            if file.name.endswith(".yaml") and file.name.count(".") == 1:
                found[file.name.removesuffix(".yaml")] = release, file.read_text("utf-8")
    return dict(sorted(found.items()))
