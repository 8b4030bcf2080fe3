"""Finding Postgres on this machine, or fetching conda-forge's build if there is none."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from backburn.client import conda
from backburn.core.errors import Unavailable

OLDEST_MAJOR = 15
_FETCHED_MAJOR = 18
_USUAL_PLACES = [
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql@*/bin",
    "usr/local/opt/postgresql@*/bin",
    "Applications/Postgres.app/Contents/Versions/*/bin",
]


def postgres_bin(major: int | None) -> Path:
    """The folder with the server's programs, of exactly this major version if one is given."""
    for folder in _candidates():
        found = _major_of(folder)
        if found and (found == major if major else found >= OLDEST_MAJOR):
            return folder
    return _fetch(major or _FETCHED_MAJOR)


def _candidates() -> Iterator[Path]:
    if chosen := os.environ.get("BACKBURN_POSTGRES_BIN"):
        yield Path(chosen)
    if on_path := shutil.which("postgres"):
        yield Path(on_path).resolve().parent
    for pattern in _USUAL_PLACES:
        yield from sorted(Path("/").glob(pattern), reverse=True)
    for ready in sorted(conda.cache().glob("postgres-*/ready"), reverse=True):
        yield ready.parent / "bin"


def _major_of(folder: Path) -> int | None:
    if not all((folder / name).is_file() for name in ("postgres", "initdb")):
        return None
    said = subprocess.run([folder / "postgres", "--version"], capture_output=True, text=True).stdout
    version = re.search(r"\(PostgreSQL\) (\d+)", said)
    return int(version[1]) if version else None


def _fetch(major: int) -> Path:
    title = f"PostgreSQL {major}"
    try:
        return conda.fetch(f"postgres-{major}", f"postgresql {major}.*", title) / "bin"
    except conda.FetchFailed as error:
        raise Unavailable(
            f"{title} is not installed, and fetching it from conda-forge failed: {error}\n"
            "Install it, or set BACKBURN_POSTGRES_BIN to its bin folder, or give --database-url."
        ) from error
