"""The process that forks a worker for third-party policies whenever the server sends it a socket."""

import os
import pickle
import signal
import socket
from contextlib import suppress

from backburn.policyset import policy_calls
from backburn.policyset.children import LENGTH_BYTES, channel_to_parent, framed, next_socket
from backburn.policyset.registry import registry


def _serve(connection: socket.socket) -> None:
    os.nice(10)  # a policy that spins must not slow the server
    connection.setblocking(True)
    connection.sendall(framed(os.getpid()))
    incoming = connection.makefile("rb")
    while header := incoming.read(LENGTH_BYTES):
        seconds, function, arguments = pickle.loads(incoming.read(int.from_bytes(header)))
        # The server kills a late worker. This ends one whose server has died.
        signal.setitimer(signal.ITIMER_REAL, seconds + 1)
        reply: tuple[object, object]
        try:
            reply = (None, policy_calls.checked(function.__name__, function(*arguments)))
        except BaseException as error:
            reply = ((type(error).__name__, str(error)), None)
        signal.setitimer(signal.ITIMER_REAL, 0)
        connection.sendall(framed(reply))


def main() -> None:
    registry()  # imported once here, so that each fork starts at once
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    server = channel_to_parent()
    while connection := next_socket(server):
        if os.fork() == 0:
            server.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            with suppress(BaseException):
                _serve(connection)
            os._exit(0)
        connection.close()


if __name__ == "__main__":
    main()
