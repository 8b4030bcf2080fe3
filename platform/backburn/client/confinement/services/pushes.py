"""Reading a push in git's own protocol, and refusing one in it."""

import re
import zlib
from dataclasses import dataclass, field
from typing import NamedTuple

from backburn.client.errors import Blocked

FLUSH = b"0000"
MOST_READ = 2**20
_MOST_REFS = 1000
_COMMAND = re.compile(
    r"([0-9a-f]{40}|[0-9a-f]{64}) ([0-9a-f]{40}|[0-9a-f]{64}) (refs/[^\0- \x7f]+)"
)
_COMMIT, _TREE, _OFFSET_DELTA, _REF_DELTA = 1, 2, 6, 7


class Command(NamedTuple):
    old: str
    new: str
    ref: str

    @property
    def creates(self) -> bool:
        return not self.old.strip("0")

    @property
    def deletes(self) -> bool:
        return not self.new.strip("0")


@dataclass
class Push:
    commands: list[Command] = field(default_factory=list)
    capabilities: set[bytes] = field(default_factory=set)
    options: list[str] = field(default_factory=list)
    pack: bytes = b""
    """All of it, or its start."""


class Contents(NamedTuple):
    """What could be read of a pack."""

    text: str
    commits: list[bytes]
    is_whole: bool


class Incomplete(Blocked):
    def __init__(self) -> None:
        super().__init__("Backburn blocked this push, because its list of refs does not end.")


def parse_push(data: bytes) -> Push:
    """Raises `Blocked` for anything that a server might read in another way."""
    push = Push()
    lines, rest = _until_flush(data)
    for line in lines:
        text, _, capabilities = line.partition(b"\0")
        push.capabilities.update(capabilities.split())
        if found := _COMMAND.fullmatch(text.decode(errors="replace")):
            push.commands.append(Command(*found.groups()))
        elif text == b"push-cert":
            raise Blocked("Backburn cannot judge a signed push. Push with --no-signed.")
        elif not re.fullmatch(rb"shallow [0-9a-f]+", line):
            raise _unreadable()
    if len(push.commands) > _MOST_REFS:
        raise Blocked(f"Backburn judges up to {_MOST_REFS} refs in a push. Push fewer at a time.")
    if b"push-options" in push.capabilities:
        lines, rest = _until_flush(rest)
        push.options = [line.decode(errors="replace") for line in lines]
    if not b"PACK".startswith(rest[:4]):
        raise _unreadable()
    push.pack = rest
    return push


def _until_flush(data: bytes) -> tuple[list[bytes], bytes]:
    lines, at = [], 0
    while (size := data[at : at + 4]) != FLUSH:
        if len(size) < 4:
            raise Incomplete
        if not re.fullmatch(rb"[0-9a-f]{4}", size) or int(size, 16) <= 4:
            raise _unreadable()
        lines.append(data[at + 4 : at + int(size, 16)].removesuffix(b"\n"))
        at += int(size, 16)
    return lines, data[at + 4 :]


def _unreadable() -> Blocked:
    return Blocked("Backburn blocked this push, because it cannot tell which refs it would change.")


def read_pack(push: Push) -> Contents:
    """The new commits and files. Of a changed file, a pack may hold only the parts that differ."""
    if not push.pack:
        return Contents("", [], is_whole=True)
    pack, at, room = memoryview(push.pack), 12, MOST_READ
    id_size = len(push.commands[0].new) // 2
    texts, commits, is_whole = [], [], False
    try:
        for _ in range(int.from_bytes(pack[8:12])):
            kind, at = pack[at] >> 4 & 7, _after_number(pack, at)
            if kind == _OFFSET_DELTA:
                at = _after_number(pack, at)
            elif kind == _REF_DELTA:
                at += id_size
            content, at = _inflate(pack, at, room)
            room -= len(content) + 1
            if kind == _COMMIT:
                commits.append(content)
            if kind in (_OFFSET_DELTA, _REF_DELTA):
                content = _inserted(content)
            if kind == _TREE:
                content = b"\n".join(re.findall(rb"(?s)\d+ ([^\0]*)\0.{%d}" % id_size, content))
            texts.append(content.decode(errors="replace"))
        is_whole = len(pack) == at + id_size
    except (IndexError, zlib.error):
        pass  # it is cut short, too large or damaged
    return Contents("\n".join(texts), commits, is_whole)


def _after_number(data: bytes | memoryview, at: int) -> int:
    while data[at] & 0x80:
        at += 1
    return at + 1


def _inflate(pack: memoryview, at: int, room: int) -> tuple[bytes, int]:
    stream, content = zlib.decompressobj(), b""
    while not stream.eof:
        piece = pack[at : at + 4096]
        if not piece or len(content) >= room:
            raise IndexError
        content += stream.decompress(piece, room - len(content))
        at += len(piece)
    return content, at - len(stream.unused_data)


def _inserted(delta: bytes) -> bytes:
    """The bytes that a delta adds, without its instructions to copy from its base."""
    at, parts = _after_number(delta, _after_number(delta, 0)), []
    while at < len(delta):
        instruction, at = delta[at], at + 1
        if instruction & 0x80:
            parts.append(b"\n")
            at += (instruction & 0x7F).bit_count()
        else:
            parts.append(delta[at : at + instruction])
            at += instruction
    return b"".join(parts)


def rejection(push: Push, reason: str) -> bytes:
    """A server's report that it changed no ref. Git shows the reason beside each."""
    line = " ".join(reason.split())[:2000]
    refused = (_packet(f"ng {command.ref} {line}\n".encode()) for command in push.commands)
    report = _packet(b"unpack ok\n") + b"".join(refused) + FLUSH
    if b"side-band-64k" not in push.capabilities:
        return report
    pieces = (report[at : at + 60_000] for at in range(0, len(report), 60_000))
    return b"".join(_packet(b"\1" + piece) for piece in pieces) + FLUSH


def _packet(data: bytes) -> bytes:
    return b"%04x%b" % (len(data) + 4, data)
