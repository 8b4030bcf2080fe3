"""Programs that the launcher runs outside."""

import os
import shutil
import subprocess
from pathlib import Path

from backburn.client.confinement.links import passes_through
from backburn.client.confinement.plan import Plan


def find_program(name: str, plan: Plan) -> Path | None:
    """The first on PATH that a confined command cannot have put there, as it could in `.venv/bin`."""
    writable = plan.writable_folders()
    for folder in (*os.get_exec_path(plan.outside), "/usr/bin", "/bin"):
        found = shutil.which(name, path=folder) if folder.startswith("/") else None
        if found and not passes_through(Path(found), writable):
            return Path(found)
    return None


def run_git(plan: Plan, *arguments: str, given: bytes = b"") -> bytes | None:
    """What git prints, or None if it fails. It runs outside, and never in the workspace."""
    if not (git := find_program("git", plan)):
        return None
    done = subprocess.run(
        [git, "-c", "core.fsmonitor=", *arguments],
        env=plan.outside | {"GIT_ALLOW_PROTOCOL": "none"},  # or it might fetch a missing object
        cwd="/",
        input=given,
        capture_output=True,
        timeout=10,
    )
    return None if done.returncode else done.stdout
