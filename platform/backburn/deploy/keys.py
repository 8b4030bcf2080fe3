"""The deployment's two keys. They are kept outside the database, which records only their ids."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from backburn.core.errors import Conflict
from backburn.core.events import LogCreated
from backburn.deploy.durable_files import sync_folder, write_durably
from backburn.deploy.notes import Signer
from backburn.deploy.scratch_folders import scratch_folder

KEY_FILES = ("secret.key", "signing.key")


@dataclass(frozen=True)
class Keys:
    secret: bytes = field(repr=False)
    signing: Ed25519PrivateKey = field(repr=False)

    def digest(self, data: bytes) -> str:
        """A digest that nobody without the key can test guesses against."""
        return hashlib.blake2b(data, key=self.secret, digest_size=16).hexdigest()

    @property
    def secret_key_id(self) -> str:
        return hashlib.blake2b(key=self.secret, person=b"key id", digest_size=8).hexdigest()

    @cached_property
    def signer(self) -> Signer:
        public = b"\x01" + self.signing.public_key().public_bytes_raw()
        return Signer(f"backburn/{hashlib.sha256(public).hexdigest()[:16]}", self.signing)

    @property
    def verifier_key(self) -> str:
        return str(self.signer.verifier)

    @property
    def ids(self) -> LogCreated:
        """The first event of a log that was started with these keys."""
        return LogCreated(self.secret_key_id, self.verifier_key)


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
