"""The deployment's two keys. They are kept outside the database, which records only their ids."""

import base64
import hashlib
from dataclasses import dataclass, field

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey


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

    @property
    def verifier_key(self) -> str:
        """The public key, as C2SP signed notes write it: name+id+key."""
        public = b"\x01" + self.signing.public_key().public_bytes_raw()
        name = f"backburn/{hashlib.sha256(public).hexdigest()[:16]}"
        key_id = hashlib.sha256(name.encode() + b"\n" + public).hexdigest()[:8]
        return f"{name}+{key_id}+{base64.b64encode(public).decode()}"
