"""The policies that are installed. They are imported once, at start, and only from entry points."""

import inspect
import pkgutil
import sys
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from msgspec import Struct

from backburn.analysis import annotation
from backburn.core.jsons import Json
from backburn.core.policy import Policy
from backburn.core.spelling import suggestion
from backburn.policyset.code_digest import code_digest

GROUP = "backburn.policies"


class Installed(Struct, frozen=True):
    policy: type[Policy]
    built_in: bool
    code: str
    """A digest of its code, taken as it is imported."""


@dataclass
class Description:
    name: str
    description: str
    version: str
    schema: dict[str, Json]
    """The JSON Schema of its parameters."""


class Registry:
    def __init__(self) -> None:
        self.installed: dict[str, Installed] = {}
        self._broken: dict[str, str] = {}
        points = [
            (p, bool(p.dist and p.dist.name == "backburn")) for p in entry_points(group=GROUP)
        ]
        # Built-ins come first, so that no package can take one's name.
        for point, built_in in sorted(points, key=lambda pair: (not pair[1], pair[0].name)):
            if taken := self.installed.get(point.name):
                if not taken.built_in:
                    self._broken[point.name] = "two installed packages use this name"
                    del self.installed[point.name]
                continue
            try:
                policy = point.load()
                if not (isinstance(policy, type) and issubclass(policy, Policy)):
                    raise TypeError(f"{point.value} is not a subclass of Policy")
                packages = set() if built_in else _packages_with(point)
                # A policy reads `request.annotation` without importing the code that makes it.
                code = code_digest(point.module, annotation.__name__, packages=packages)
                self.installed[point.name] = Installed(policy, built_in, code)
            except Exception as error:
                self._broken[point.name] = f"{type(error).__name__}: {error}"

    def find(self, name: str) -> Installed:
        if name in self._broken:
            raise LookupError(f"the policy {name!r} could not be loaded: {self._broken[name]}")
        if name not in self.installed:
            raise LookupError(f"no policy {name!r} is installed.{suggestion(name, self.installed)}")
        return self.installed[name]

    @cached_property
    def descriptions(self) -> dict[str, Description]:
        return {
            name: Description(
                name, inspect.getdoc(i.policy) or "", i.policy.version, i.policy.model_json_schema()
            )
            for name, i in self.installed.items()
        }


def _packages_with(point: EntryPoint) -> set[str]:
    """The top-level packages and modules of an entry point's distribution."""
    top = sys.modules[point.module.partition(".")[0]]
    files = (point.dist and point.dist.files) or []
    listed = {file.parts[0].partition(".")[0] for file in files if file.suffix in (".py", ".so")}
    if top.__name__ in listed:
        return listed
    # An editable install does not list its files. They are side by side in its source folder.
    folders = [str(Path(path).parent) for path in getattr(top, "__path__", None) or [top.__file__]]
    return {top.__name__, *(module.name for module in pkgutil.iter_modules(folders))}


@cache
def registry() -> Registry:
    return Registry()
