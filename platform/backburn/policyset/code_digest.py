"""A digest of some modules' code, and of all the code that they import, directly or not.

Only the files' contents count, so it is the same wherever they are installed. Nothing is imported.
"""

import hashlib
import pkgutil
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, resolve_name

# Parsing every file would add 0.2 s to each start. This also matches in comments, which is harmless.
_IMPORT = re.compile(r"(?:from +([\w.]+)[\s\\]*)?import\b *(\((?:#.*|[^)])*|(?:\\\n|[^;\n])*)")


def code_digest(*modules: str, packages: Collection[str] = ()) -> str:
    """Imports are followed within Backburn, and within these other top-level `packages`."""
    followed = {"backburn", "backburn_policies", *packages}
    digests: dict[str, bytes] = {}
    waiting = list(modules)
    while waiting:
        name = waiting.pop()
        if name not in digests and name.partition(".")[0] in followed:
            digests[name], imported = _read(name)
            waiting += [name.rpartition(".")[0], *imported]
    return hashlib.sha256(b"".join(sorted(digests.values()))).hexdigest()


@cache
def _read(module: str) -> tuple[bytes, list[str]]:
    """The digest of a module's file and the names that it imports. Both are empty if it has no file."""
    spec = _find(module)
    if not (spec and spec.origin and spec.loader and hasattr(spec.loader, "get_data")):
        return b"", []
    code = spec.loader.get_data(spec.origin)
    return hashlib.sha256(code).digest(), list(_imports(code.decode(errors="replace"), spec.parent))


def _imports(source: str, package: str | None) -> Iterator[str]:
    for origin, listed in _IMPORT.findall(source):
        names = re.findall(r"\w[\w.]*", listed)
        if not origin:
            yield from names
            continue
        with suppress(ImportError):  # dots that lead out of the package
            origin = resolve_name(origin, package)
            yield from [origin, *(f"{origin}.{name}" for name in names)]


@cache
def _find(module: str) -> ModuleSpec | None:
    """Like `find_spec`, which would import the module's parents."""
    if "." not in module:
        return find_spec(module)
    parent = _find(module.rpartition(".")[0])
    for folder in (parent and parent.submodule_search_locations) or []:
        if (finder := pkgutil.get_importer(folder)) and (spec := finder.find_spec(module)):
            return spec
    return None
