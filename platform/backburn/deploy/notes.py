"""Signed notes and checkpoints, as c2sp.org/signed-note and c2sp.org/tlog-checkpoint define them."""

import base64
import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

_ED25519 = b"\x01"
_DASH = "\u2014"


def to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def from_base64(text: str) -> bytes:
    """Refuses a second spelling of the same bytes, so that no edit can go unnoticed."""
    data = base64.b64decode(text, validate=True)
    if to_base64(data) != text:
        raise ValueError("it is not in canonical base64")
    return data


def tidied(note: str) -> str:
    """A note as it was signed, after an editor or a mail has changed its line ends and margins."""
    return "".join(line.strip() + "\n" for line in note.strip().splitlines()) or "\n"


@dataclass(frozen=True)
class Verifier:
    name: str
    public: bytes

    @staticmethod
    def parse(text: str) -> "Verifier":
        parts = re.fullmatch(r"([^\s+]+)\+[0-9a-f]{8}\+([A-Za-z0-9+/]{44})", text.strip())
        verifier = parts and Verifier(parts[1], from_base64(parts[2])[1:])
        if not verifier or str(verifier) != text.strip():
            raise ValueError("it is not a key as `backburn key` prints it: name+id+key")
        return verifier

    @cached_property
    def id(self) -> bytes:
        return hashlib.sha256(self.name.encode() + b"\n" + _ED25519 + self.public).digest()[:4]

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{to_base64(_ED25519 + self.public)}"

    def open(self, note: str) -> str:
        """A note's text, if this key signed it. Signatures by other keys are passed over."""
        text, _, lines = note.rpartition("\n\n")
        if not re.fullmatch(rf"(?:{_DASH} [^\s+]+ \S+\n){{1,100}}", lines):
            raise ValueError("it is not a signed note")
        decoded = [(name, from_base64(sig)) for _, name, sig in map(str.split, lines.splitlines())]
        ours = [sig[4:] for name, sig in decoded if (name, sig[:4]) == (self.name, self.id)]
        if not ours:
            raise ValueError(f"it is not signed by the key {self}")
        key = Ed25519PublicKey.from_public_bytes(self.public)
        try:
            for signature in ours:
                key.verify(signature, f"{text}\n".encode())
        except InvalidSignature:
            raise ValueError("its signature does not match its text") from None
        return f"{text}\n"


@dataclass(frozen=True)
class Signer:
    name: str
    private: Ed25519PrivateKey

    @cached_property
    def verifier(self) -> Verifier:
        return Verifier(self.name, self.private.public_key().public_bytes_raw())

    def sign(self, text: str) -> str:
        signature = to_base64(self.verifier.id + self.private.sign(text.encode()))
        return f"{text}\n{_DASH} {self.name} {signature}\n"


@dataclass(frozen=True)
class Checkpoint:
    origin: str
    size: int
    root: bytes
    note: str

    @staticmethod
    def sign(signer: Signer, origin: str, size: int, root: bytes) -> "Checkpoint":
        return Checkpoint(origin, size, root, signer.sign(f"{origin}\n{size}\n{to_base64(root)}\n"))

    @staticmethod
    def open(verifier: Verifier, note: str) -> "Checkpoint":
        lines = re.match(r"(.+)\n(0|[1-9][0-9]{0,17})\n(\S{44})\n", verifier.open(note))
        if not lines:
            raise ValueError("it is not a checkpoint")
        return Checkpoint(lines[1], int(lines[2]), from_base64(lines[3]), note)


def fork_text(old_origin: str, new_origin: str) -> str:
    return f"backburn-fork-1\nfrom {old_origin}\nto {new_origin}\n"


def origin_after(verifier: Verifier, forks: Iterable[tuple[str, str]]) -> str:
    """The origin in force after these forks, each an origin and its warrant."""
    current = verifier.name
    for origin, warrant in forks:
        if verifier.open(warrant) != fork_text(current, origin):
            raise ValueError("a fork's warrant is for another fork")
        current = origin
    return current
