"""The deployment's two keys. They are kept outside the database, which records only their ids."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from backburn.core.events import LogCreated
from backburn.deploy.notes import Signer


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
