"""What the system knows of a running process: who started it, how, and what feeds its input."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any


class LinuxProcess:
    """Reads /proc, because importing psutil takes ten times as long as the rest of the hook."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        fields = self._read("stat").rpartition(")")[2].split()
        self.parent_pid = int(fields[1])
        self.id = f"{pid}-{fields[19]}"  # with its start time, since a pid is used again

    def arguments(self) -> list[str]:
        return self._read("cmdline").split("\0")[:-1]

    def variables(self) -> dict[str, str]:
        """The environment that it started with, before any project's settings were read."""
        entries = (entry.partition("=") for entry in self._read("environ").split("\0") if entry)
        return {name: value for name, _, value in entries}

    def input_name(self) -> str:
        return os.readlink(f"/proc/{self.pid}/fd/0")

    def _read(self, name: str) -> str:
        with open(f"/proc/{self.pid}/{name}", "rb") as file:
            return file.read().decode("utf-8", "replace")


class PortableProcess(LinuxProcess):
    """The same where there is no /proc, as on macOS."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.parent_pid = self._ask("ppid")
        self.id = f"{pid}-{self._ask('create_time'):.0f}"

    def arguments(self) -> list[str]:
        return list(self._ask("cmdline"))

    def variables(self) -> dict[str, str]:
        return dict(self._ask("environ"))

    def input_name(self) -> str:
        import subprocess

        command = ["/usr/sbin/lsof", "-a", "-p", str(self.pid), "-d", "0", "-Fn"]
        return subprocess.run(command, capture_output=True, text=True).stdout.rpartition("\nn")[2]

    def _ask(self, method: str) -> Any:
        import psutil

        try:
            return getattr(psutil.Process(self.pid), method)()
        except psutil.Error as error:
            raise OSError(str(error)) from None


Process = LinuxProcess if sys.platform == "linux" else PortableProcess


def ancestors() -> Iterator[LinuxProcess]:
    """This process's parent, then that one's, for as far as they can be seen."""
    pid = os.getppid()
    while pid > 0:
        try:
            process = Process(pid)
        except OSError:
            return
        yield process
        pid = process.parent_pid
