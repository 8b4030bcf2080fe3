"""Finding Postgres on this machine, or fetching conda-forge's build if there is none."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import platformdirs

from backburn.core.errors import Unavailable
from backburn.deploy.file_locks import lock_within

OLDEST_MAJOR = 15
_FETCHED_MAJOR = 18
_FETCH_SECONDS = 1800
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


def _cache() -> Path:
    # Postgres will not run as root, and the account that it runs as cannot enter root's home.
    shared = os.geteuid() == 0
    return (platformdirs.site_cache_path if shared else platformdirs.user_cache_path)("backburn")


def _candidates() -> Iterator[Path]:
    if chosen := os.environ.get("BACKBURN_POSTGRES_BIN"):
        yield Path(chosen)
    if on_path := shutil.which("postgres"):
        yield Path(on_path).resolve().parent
    for pattern in _USUAL_PLACES:
        yield from sorted(Path("/").glob(pattern), reverse=True)
    for ready in sorted(_cache().glob("postgres-*/ready"), reverse=True):
        yield ready.parent / "bin"


def _major_of(folder: Path) -> int | None:
    if not all((folder / name).is_file() for name in ("postgres", "initdb")):
        return None
    said = subprocess.run([folder / "postgres", "--version"], capture_output=True, text=True).stdout
    version = re.search(r"\(PostgreSQL\) (\d+)", said)
    return int(version[1]) if version else None


def _fetch(major: int) -> Path:
    import rattler  # slow to import, and needed once

    prefix = _cache() / f"postgres-{major}"

    async def install() -> None:
        packages = await rattler.solve(
            ["conda-forge"],
            [f"postgresql {major}.*"],
            gateway=rattler.Gateway(cache_dir=_cache() / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            packages, prefix, cache_dir=_cache() / "packages", show_progress=False
        )

    umask = os.umask(0o022)
    try:
        _cache().mkdir(parents=True, exist_ok=True)
        with (_cache() / "fetch.lock").open("w") as lock, ThreadPoolExecutor(1) as thread:
            lock_within(_FETCH_SECONDS, lock)
            if not (prefix / "ready").exists():
                print(
                    f"Fetching PostgreSQL {major} from conda-forge into {prefix}", file=sys.stderr
                )
                thread.submit(asyncio.run, asyncio.wait_for(install(), _FETCH_SECONDS)).result()
                (prefix / "ready").touch()
    except Exception as error:
        raise Unavailable(
            f"PostgreSQL {major} is not installed, and fetching it from conda-forge failed: "
            f"{str(error) or 'it took too long'}\n"
            "Install it, or set BACKBURN_POSTGRES_BIN to its bin folder, or give --database-url."
        ) from error
    finally:
        os.umask(umask)
    return prefix / "bin"
