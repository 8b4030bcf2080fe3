"""Keeping the deployment's keys in the data folder."""

import os
import secrets
import shutil
import tempfile
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from backburn.core.errors import Conflict
from backburn.core.keys import Keys

_FILES = ("secret.key", "signing.key")


def load_keys(data: Path, *, create: bool) -> Keys:
    folder = data / "keys"
    if not folder.exists():
        if not create:
            raise Conflict(
                f"This database already holds a log, but its keys are not in {folder}. "
                "Give --data the folder that it was started with, or copy that folder's keys here."
            )
        _create(folder)
    try:
        secret, seed = (bytes.fromhex((folder / name).read_text()) for name in _FILES)
        return Keys(secret, Ed25519PrivateKey.from_private_bytes(seed))
    except (OSError, ValueError) as error:
        raise Conflict(f"The keys in {folder} cannot be read: {error}") from None


def _create(folder: Path) -> None:
    draft = Path(tempfile.mkdtemp(dir=folder.parent))
    for name in _FILES:
        write_durably(draft / name, secrets.token_hex(32).encode() + b"\n")
    try:
        draft.rename(folder)
    except OSError:  # another command got there first
        shutil.rmtree(draft)
    _sync_folder(folder.parent)


def write_durably(path: Path, data: bytes) -> None:
    """Replace a file, readable by its owner alone, so that a crash leaves the old or the new."""
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    Path(file.name).replace(path)
    _sync_folder(path.parent)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
