"""Process 1 of the sandbox. It makes sockets for the launcher, starts the command and reaps orphans.

It is run as a script, with no site packages, and imports little because every run waits for it.
"""

import _signal as signal  # type: ignore[import-not-found]
import _socket
import ctypes
import marshal
import os
import select
import sys
import termios

_PR_SET_DUMPABLE = 4
_CANNOT_EXECUTE, _NOT_FOUND = 126, 127


def main() -> None:
    # The command has the same user id, and could otherwise trace this process or take its channel.
    libc = ctypes.CDLL(None)
    libc.prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    channel = _socket.socket(fileno=int(sys.argv[1]))
    os.set_inheritable(channel.fileno(), False)
    has_terminal = os.isatty(1)
    os.setsid()
    if has_terminal and libc.ioctl(1, ctypes.c_ulong(termios.TIOCSCTTY), 0):
        sys.exit("The command's terminal belongs to another session.")
    children, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # process 1 gets only the signals that it handles
    channel.send(b"ready")
    command = 0
    while True:
        if children in select.select([channel.fileno(), children], [], [])[0]:
            os.read(children, 4096)
            _reap(command, channel)
            continue
        message, attached, _, _ = channel.recvmsg(64, _socket.CMSG_SPACE(16))
        if not message:
            os._exit(128 + signal.SIGKILL)  # the launcher has gone; the kernel ends all the others
        verb, number = message.split()
        if verb == b"socket":
            _send_socket(channel, int(number))
        elif verb == b"signal" and command:
            _signal_group(command, int(number))
        elif verb == b"start":
            command = _start(list(memoryview(attached[0][2]).cast("i")), has_terminal=has_terminal)
            channel.send(b"started")


def _send_socket(channel: _socket.socket, family: int) -> None:
    """A socket stays in the network namespace where it was made, whoever binds or connects it."""
    try:
        made = _socket.socket(family)
    except OSError as error:
        channel.send(b"error %d" % (error.errno or 0))
        return
    descriptor = made.fileno().to_bytes(4, sys.byteorder)
    channel.sendmsg([b"socket"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptor)])
    made.close()


def _signal_group(command: int, number: int) -> None:
    try:
        os.killpg(os.getpgid(command), number)
    except OSError:
        return


def _reap(command: int, channel: _socket.socket) -> None:
    while command:
        child, status = os.waitpid(-1, os.WNOHANG | os.WUNTRACED)
        if not child:
            return
        if child == command and os.WIFSTOPPED(status):
            channel.send(b"stopped")
        elif child == command:
            code = os.waitstatus_to_exitcode(status)
            os._exit(code if code >= 0 else 128 - code)


def _start(descriptors: list[int], *, has_terminal: bool) -> int:
    """The descriptors are a file with the command and its environment, then its three streams."""
    arguments, environment = marshal.loads(os.pread(descriptors[0], 2**24, 0))
    started, starting = os.pipe()
    if child := os.fork():
        for descriptor in (starting, *descriptors):
            os.close(descriptor)
        os.read(started, 1)  # ends at exec, by when the process group exists
        os.close(started)
        return child
    try:
        # A group of its own under this session's leader, or the kernel would discard Ctrl-Z.
        os.setpgid(0, 0)
        if has_terminal:
            signal.signal(signal.SIGTTOU, signal.SIG_IGN)
            os.tcsetpgrp(1, os.getpid())
        for number in (signal.SIGTTOU, signal.SIGTSTP, signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        for stream, descriptor in enumerate(descriptors[1:]):
            os.dup2(descriptor, stream)
        for descriptor in descriptors:
            os.close(descriptor)
        os.execvpe(arguments[0], arguments, environment)
    except (OSError, ValueError) as error:
        is_missing = isinstance(error, FileNotFoundError)
        reason = "not found in the sandbox" if is_missing else getattr(error, "strerror", error)
        os.write(2, f"backburn run: {arguments[0]!r}: {reason}\n".encode())
        os._exit(_NOT_FOUND if is_missing else _CANNOT_EXECUTE)


if __name__ == "__main__":
    main()
