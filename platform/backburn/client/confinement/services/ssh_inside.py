"""What git runs inside in place of `ssh`. It hands the conversation to the launcher.

It sends a line of JSON and then its input. It gets back frames: a channel, a length and data.
It is run as a file, so it imports nothing of Backburn's.
"""

import json
import os
import socket
import struct
import sys
import threading
from contextlib import suppress

FRAME = struct.Struct("!BI")
STATUS, OUTPUT, ERRORS = 0, 1, 2
FAILED = 255


def main(port: int, arguments: list[str]) -> int:
    launcher = socket.create_connection(("127.0.0.1", port))
    launcher.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    opening = {"arguments": arguments, "protocol": os.environ.get("GIT_PROTOCOL")}
    launcher.sendall(json.dumps(opening).encode() + b"\n")
    threading.Thread(target=_send_input, args=[launcher], daemon=True).start()
    frames = launcher.makefile("rb")
    with suppress(OSError, struct.error):
        while True:
            channel, size = FRAME.unpack(frames.read(FRAME.size))
            data = frames.read(size)
            if channel == STATUS:
                return int(data)
            stream = sys.stdout if channel == OUTPUT else sys.stderr
            stream.buffer.write(data)
            stream.buffer.flush()
    return FAILED


def _send_input(launcher: socket.socket) -> None:
    with suppress(OSError):
        while data := os.read(0, 65536):
            launcher.sendall(data)
        launcher.shutdown(socket.SHUT_WR)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), sys.argv[2:]))
