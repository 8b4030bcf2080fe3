"""The host's Unix sockets. A read-only mount does not stop a connection, so each must be covered."""

import os
import re
import socket
from pathlib import Path

_BOUND = re.compile(rb"^\w+: (?:\w+ +){6}([^@\n].*)$", re.MULTILINE)


def bound_sockets(workspace: Path) -> set[Path]:
    """Those of this network namespace, so none that was made inside.

    The kernel lists each as it was named, so a relative name is taken to be in the workspace.
    """
    names = set(_BOUND.findall(Path("/proc/net/unix").read_bytes()))
    return {workspace / os.fsdecode(name) for name in names}


def is_socket(path: Path) -> bool:
    try:
        return path.is_socket()
    except OSError:
        return False


def is_listening(path: Path) -> bool:
    """False for a socket's leftover file, which a server inside will want to replace."""
    descriptor = os.open(path, os.O_PATH)  # a socket's own name is limited to about 100 bytes
    # Connecting a datagram socket sends nothing, and is refused only if nothing is bound there.
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
        try:
            probe.connect(f"/proc/self/fd/{descriptor}")
        except OSError as error:
            return not isinstance(error, ConnectionRefusedError)
        finally:
            os.close(descriptor)
    return True
