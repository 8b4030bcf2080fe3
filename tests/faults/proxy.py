"""A TCP proxy on loopback that can cut, stall or silence what passes through it."""

import socket
import threading
from contextlib import suppress


class Proxy:
    def __init__(self, target):
        """`target` is a port on loopback, or the path of a Unix socket."""
        self.target = target
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._links, self._flowing, self._closed = set(), threading.Event(), False
        self._flowing.set()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closed = True
        self.reset()

    def cut(self):
        for link in self._links.copy():
            link.cut()

    def lose_replies(self):
        """Each open connection delivers one more request, and is cut when the reply comes."""
        for link in self._links.copy():
            link.loses_reply = True

    def silence(self):
        """The open connections pass nothing more, not even a close. New ones work."""
        for link in self._links.copy():
            link.silence()

    def stall(self):
        self._flowing.clear()

    def reset(self):
        """End a stall. What it held back never arrives."""
        self.cut()
        self._flowing.set()

    def _accept(self):
        self._listener.settimeout(0.2)  # closing a listener does not wake a thread that waits on it
        with self._listener:
            while not self._closed:
                with suppress(OSError):
                    caller, _ = self._listener.accept()
                    threading.Thread(target=self._serve, args=[caller], daemon=True).start()

    def _serve(self, caller):
        is_tcp = isinstance(self.target, int)
        callee = socket.socket(socket.AF_INET if is_tcp else socket.AF_UNIX)
        link = _Link(caller, callee, self._flowing)
        self._links.add(link)
        with caller, callee, suppress(OSError):
            for end in (caller, callee) if is_tcp else (caller,):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            callee.connect(("127.0.0.1", self.target) if is_tcp else self.target)
            link.relay()
        self._links.discard(link)


class _Link:
    def __init__(self, caller, callee, flowing):
        self._caller, self._callee, self._flowing = caller, callee, flowing
        self.loses_reply = self._is_silent = False
        self._was_cut = threading.Event()

    def relay(self):
        replies = threading.Thread(
            target=self._copy, args=[self._callee, self._caller], daemon=True
        )
        replies.start()
        self._copy(self._caller, self._callee)
        replies.join()

    def silence(self):
        self._is_silent = True

    def cut(self):
        self._was_cut.set()
        for end in (self._caller, self._callee):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _copy(self, source, sink):
        with suppress(OSError):
            while (data := source.recv(2**16)) and not (self.loses_reply and sink is self._caller):
                self._flowing.wait()
                if self._is_silent:
                    break
                sink.sendall(data)
        if self._is_silent:
            self._was_cut.wait()
        self.cut()
