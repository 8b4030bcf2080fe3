"""The folder in which a server's processes keep their counts."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def metrics_folder() -> Iterator[str]:
    """In memory where that is possible: a write to a mapped file on a full disk kills the process."""
    from backburn.deploy.scratch_folders import scratch_folder

    parent = Path("/dev/shm" if os.access("/dev/shm", os.W_OK) else tempfile.gettempdir())
    with scratch_folder(parent, "backburn-counts-") as folder:
        yield str(folder)
