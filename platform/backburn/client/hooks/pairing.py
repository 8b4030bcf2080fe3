"""Ids carried from one hook's process to a later one's, each as an empty file."""

import os
import zlib


def _folder(session: str, tool: str) -> str:
    name = zlib.crc32(f"{session}\0{tool}".encode("utf-8", "replace"))
    return os.path.expanduser(f"~/.cache/backburn/running/{name:08x}")


def remember(session: str, tool: str, call_id: str) -> None:
    folder = _folder(session, tool)
    os.makedirs(folder, 0o700, exist_ok=True)
    os.close(os.open(f"{folder}/{call_id}", os.O_CREAT, 0o600))


def recall(session: str, tool: str) -> str | None:
    """Takes one of the ids that were remembered."""
    folder = _folder(session, tool)
    for call_id in os.listdir(folder) if os.path.isdir(folder) else ():
        try:
            os.unlink(f"{folder}/{call_id}")
        except FileNotFoundError:  # a parallel result took it
            continue
        return call_id
    return None


def remembered(session: str, tool: str) -> set[str]:
    """All of them, which stay."""
    folder = _folder(session, tool)
    return set(os.listdir(folder)) if os.path.isdir(folder) else set()


def is_remembered(session: str, tool: str, call_id: str) -> bool:
    return os.path.exists(f"{_folder(session, tool)}/{call_id}")
