"""A person's terminal: a pseudo-terminal that is the controlling one of the program that runs in it."""

import os
import re
import select
import subprocess
import termios
import time
from contextlib import suppress


class TerminalWindow:
    def __init__(self, command, cwd, env):
        self._ours, self._theirs = os.openpty()
        self.resize(50, 160)
        self.first_attributes, self.unread = self.attributes(), ""
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self._theirs)
        command = ["setsid", "--ctty", *map(str, command)]
        self.process = subprocess.Popen(command, cwd=cwd, env=env, **streams)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self._ours)  # a hang-up
        os.close(self._theirs)
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(20)
        self.process.kill()
        self.process.wait()

    def attributes(self):
        return termios.tcgetattr(self._theirs)

    def resize(self, rows, columns):
        termios.tcsetwinsize(self._theirs, (rows, columns))

    def type(self, keys):
        os.write(self._ours, keys.encode())

    def expect(self, pattern):
        """Wait for this to be shown, and return all up to its end."""
        self.read_until(lambda: re.search(pattern, self.unread))
        end = re.search(pattern, self.unread).end()
        shown, self.unread = self.unread[:end], self.unread[end:]
        return shown

    def status(self):
        self.read_until(lambda: self.process.poll() is not None)
        return self.process.returncode

    def read_until(self, is_over):
        deadline = time.monotonic() + 60
        while not is_over():
            assert time.monotonic() < deadline, self.unread[-2000:]
            if select.select([self._ours], [], [], 0.05)[0]:
                self.unread += os.read(self._ours, 2**16).decode(errors="replace")
