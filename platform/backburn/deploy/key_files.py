"""Keeping the deployment's keys in the data folder."""

import secrets
from collections.abc import Sequence
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from backburn.core.errors import Conflict
from backburn.deploy.durable_files import sync_folder, write_durably
from backburn.deploy.keys import Keys
from backburn.deploy.scratch_folders import scratch_folder

KEY_FILES = ("secret.key", "signing.key")


def load_keys(data: Path, *, create: bool) -> Keys:
    folder = data / "keys"
    if not folder.exists():
        if not create:
            raise Conflict(
                f"This database already holds a log, but its keys are not in {folder}. "
                "Give --data the folder that it was started with, or copy that folder's keys here."
            )
        save_keys(data, [secrets.token_hex(32).encode() + b"\n" for _ in KEY_FILES])
    try:
        return parse_keys([(folder / name).read_bytes() for name in KEY_FILES])
    except (OSError, ValueError) as error:
        raise Conflict(f"The keys in {folder} cannot be read: {error}") from None


def parse_keys(files: Sequence[bytes]) -> Keys:
    secret, seed = (bytes.fromhex(file.decode()) for file in files)
    return Keys(secret, Ed25519PrivateKey.from_private_bytes(seed))


def save_keys(data: Path, files: Sequence[bytes]) -> None:
    """Both files appear at once, and keys that are already there stay."""
    try:
        with scratch_folder(data) as scratch:
            (draft := scratch / "keys").mkdir(mode=0o700)
            for name, file in zip(KEY_FILES, files, strict=True):
                write_durably(draft / name, file)
            draft.rename(data / "keys")
    except OSError as error:
        if not (data / "keys").exists():  # else another command got there first
            raise Conflict(f"The keys cannot be saved in {data}: {error.strerror}.") from None
    sync_folder(data)
