"""Fetching conda-forge's build of a program that this machine lacks."""

import asyncio
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import platformdirs

from backburn.client.file_locks import wait_for_lock

_FETCH_SECONDS = 1800


class FetchFailed(Exception):
    """The message is the cause alone."""


def cache() -> Path:
    # Postgres will not run as root, and the account that it runs as cannot enter root's home.
    shared = os.geteuid() == 0
    return (platformdirs.site_cache_path if shared else platformdirs.user_cache_path)("backburn")


def fetch(folder: str, requirement: str, title: str) -> Path:
    """Install into this folder of the cache, unless that has been done, and return its path."""
    prefix = cache() / folder
    if (prefix / "ready").exists():
        return prefix
    umask = os.umask(0o022)
    try:
        cache().mkdir(parents=True, exist_ok=True)
        with (cache() / "fetch.lock").open("w") as lock, ThreadPoolExecutor(1) as thread:
            wait_for_lock(_FETCH_SECONDS, lock)
            if not (prefix / "ready").exists():
                print(f"Fetching {title} from conda-forge into {prefix}", file=sys.stderr)
                install = asyncio.wait_for(_install(requirement, prefix), _FETCH_SECONDS)
                thread.submit(asyncio.run, install).result()
                (prefix / "ready").touch()
    except Exception as error:
        raise FetchFailed(str(error) or "it took too long") from error
    finally:
        os.umask(umask)
    return prefix


async def _install(requirement: str, prefix: Path) -> None:
    import rattler  # slow to import, and needed once

    packages = await rattler.solve(
        ["conda-forge"],
        [requirement],
        gateway=rattler.Gateway(cache_dir=cache() / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(packages, prefix, cache_dir=cache() / "packages", show_progress=False)
