"""Finding a program for the launcher to run outside."""

import os
import shutil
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
