"""Ids for a client that gives none, carried from a call's process to its result's in an empty file."""

import os
import zlib

from backburn.client.protocol import new_id


def _folder(session: str, tool: str) -> str:
    name = zlib.crc32(f"{session}\0{tool}".encode("utf-8", "replace"))
    return os.path.expanduser(f"~/.cache/backburn/running/{name:08x}")


def remember(session: str, tool: str, call_id: str) -> None:
    folder = _folder(session, tool)
    os.makedirs(folder, 0o700, exist_ok=True)
    os.close(os.open(f"{folder}/{call_id}", os.O_CREAT, 0o600))


def recall(session: str, tool: str) -> str:
    """A running call of this tool. With none, a new id, which makes the result ungoverned."""
    folder = _folder(session, tool)
    for call_id in os.listdir(folder) if os.path.isdir(folder) else ():
        try:
            os.unlink(f"{folder}/{call_id}")
        except FileNotFoundError:  # a parallel result took it
            continue
        return call_id
    return new_id()
