"""The launcher's terminal, and a pseudo-terminal that stands for it inside the sandbox.

The command never has the real one, through which it could type into the person's shell. The launcher
copies between the two, so it also sees what was really typed.
"""

import asyncio
import fcntl
import os
import select
import signal
import termios
import tty
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import Any

from backburn.client.confinement.notices import notice, tell_plainly
from backburn.client.confinement.sandbox import Sandbox
from backburn.client.confinement.terminal import screen
from backburn.client.confinement.terminal.keys import ClipboardFilter

_PASSED_ON = "SIGHUP SIGINT SIGQUIT SIGTERM SIGUSR1 SIGUSR2".split()
_READ_BYTES = 2**16
# Nothing signals a change of the command's mode, nor `fg` of a job that is running.
_CHECK_SECONDS = 0.2
_LAST_OUTPUT_SECONDS = 5
_LOCAL_FLAGS = 3  # their place in a terminal's attributes
_LINE_AT_A_TIME = termios.ICANON | termios.ECHO


class NoTerminal:
    """The command has the launcher's own pipes and files, so only signals are passed on."""

    descriptor: int | None = None

    def tell(self, line: str) -> None:
        tell_plainly(line)

    async def attend(self, sandbox: Sandbox) -> int:
        """Start the command, stand for it until it ends, and return its status."""
        loop = asyncio.get_running_loop()
        for number in (signal.Signals[name] for name in _PASSED_ON):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under `nohup`
                loop.add_signal_handler(number, sandbox.signal, number)
        loop.add_signal_handler(signal.SIGTSTP, self._on_stop_signal, sandbox)
        await sandbox.start()
        return await sandbox.wait()

    def _on_stop_signal(self, sandbox: Sandbox) -> None:
        sandbox.signal(signal.SIGSTOP)
        self._suspend(sandbox, os.getpid())

    def _suspend(self, sandbox: Sandbox, target: int) -> None:
        """Stop until the shell says `fg` or `bg`. With no shell to say so, the kernel does not stop."""
        handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        os.kill(target, signal.SIGTSTP)
        signal.signal(signal.SIGTSTP, handler)
        self._on_resumed()
        sandbox.signal(signal.SIGCONT)

    def _on_resumed(self) -> None:
        pass


class Terminal(NoTerminal):
    def __init__(self, ttys: list[int], on_typed: Callable[[bytes], None]) -> None:
        self._on_typed, self._loop = on_typed, asyncio.get_running_loop()
        self._has_input, self._is_piped = 0 in ttys, not {0, 1} <= set(ttys)
        self._screen = ttys[-1]
        try:  # its own description, so that the shell's is not left non-blocking
            self._keyboard = os.open(os.ttyname(ttys[0]), os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK)
        except OSError:  # it is another user's, as after `su`
            self._keyboard = os.dup(ttys[0])
        self._master, self._slave = os.openpty()
        self.descriptor = self._slave
        os.set_blocking(self._master, False)
        if self._is_in_foreground() and self._takes_lines(self._keyboard):
            termios.tcsetattr(self._slave, termios.TCSANOW, termios.tcgetattr(self._keyboard))
        self._copy_size()
        self._saved: list[Any] | None = None
        """The real terminal's attributes, while it is raw."""
        self._unsent, self._is_closed = b"", False
        self._modes, self._clipboard = screen.Modes(), ClipboardFilter()
        self._commands = screen.CommandFilter()
        # A terminal that is slow or paused must not hold up the proxy.
        self._writer = ThreadPoolExecutor(1)

    def tell(self, line: str) -> None:
        is_full_screen = bool(self._saved) and not self._takes_lines(self._slave)
        self._writer.submit(self._write, notice(line, is_full_screen=is_full_screen))

    async def attend(self, sandbox: Sandbox) -> int:
        sandbox.on_stop = lambda: self._on_command_stopped(sandbox)
        self._loop.add_signal_handler(signal.SIGWINCH, self._follow)
        self._loop.add_reader(self._master, self._show_output)
        self._follow()
        following = asyncio.create_task(self._keep_following())
        try:
            return await super().attend(sandbox)
        finally:
            following.cancel()
            self._loop.remove_signal_handler(signal.SIGWINCH)

    def close(self) -> None:
        self._is_closed = True
        self._loop.remove_reader(self._master)
        self._loop.remove_writer(self._master)
        self._show_remaining_output()
        self._writer.submit(self._write, self._modes.undoing())
        self._release()
        self._writer.shutdown()
        for descriptor in (self._master, self._slave, self._keyboard):
            os.close(descriptor)

    async def _keep_following(self) -> None:
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            self._follow()

    def _follow(self) -> None:
        """Bring the size, the real terminal's mode, and who reads the keyboard up to date."""
        self._loop.remove_reader(self._keyboard)
        with suppress(OSError, termios.error):  # the terminal has hung up, and SIGHUP follows
            self._copy_size()
            if not self._is_in_foreground():
                self._saved = None
                return
            # In a pipeline the keyboard may be a pager's, until the command asks for single keys.
            is_free = self._takes_lines(self._keyboard)
            flags = termios.tcgetattr(self._slave)[_LOCAL_FLAGS]
            wants_keys = not self._is_piped or flags & _LINE_AT_A_TIME != _LINE_AT_A_TIME
            if wants_keys and (is_free or not (self._saved or self._is_piped)):
                self._take()
            if not self._unsent and (self._saved or (self._has_input and is_free)):
                self._loop.add_reader(self._keyboard, self._read_keys)

    def _take(self) -> None:
        # Going raw would turn an end of file that was typed ahead into a NUL.
        while self._has_input and select.select([self._keyboard], [], [], 0)[0]:
            if not self._read_keys():
                break
        self._saved = self._saved or termios.tcgetattr(self._keyboard)
        tty.setraw(self._keyboard, termios.TCSANOW)

    def _release(self) -> None:
        """Give the terminal back. Unread input goes, as it may be replies that the command asked for."""
        self._loop.remove_reader(self._keyboard)
        with suppress(TimeoutError):
            self._writer.submit(lambda: None).result(_LAST_OUTPUT_SECONDS)
        saved, self._saved = self._saved, None
        if saved and self._is_in_foreground():
            with suppress(termios.error):
                termios.tcsetattr(self._keyboard, termios.TCSAFLUSH, saved)

    def _on_stop_signal(self, sandbox: Sandbox) -> None:
        sandbox.signal(signal.SIGTSTP)  # the launcher stops when the command does

    def _on_command_stopped(self, sandbox: Sandbox) -> None:
        # A raw terminal sent no signal, so the rest of the job is still running.
        whole_job = 0 if self._saved else os.getpid()
        self._show_remaining_output()
        self._release()
        self._suspend(sandbox, whole_job)

    def _on_resumed(self) -> None:
        self._follow()

    def _read_keys(self) -> bool:
        """Pass on what was typed, and say whether there was any."""
        try:
            if not self._is_in_foreground():
                raise InterruptedError
            keys = os.read(self._keyboard, _READ_BYTES)
            if not keys and self._takes_lines(self._keyboard):
                self._send_keys(termios.tcgetattr(self._slave)[-1][termios.VEOF])
                return False
        except (OSError, termios.error):
            keys = b""
        if not keys:
            self._loop.remove_reader(self._keyboard)  # until the next check
            return False
        self._on_typed(keys)
        self._send_keys(self._clipboard.passed(keys))
        return True

    def _send_keys(self, keys: bytes = b"") -> None:
        self._unsent += keys
        with suppress(BlockingIOError):
            self._unsent = self._unsent[os.write(self._master, self._unsent) :]
        if self._unsent:
            self._loop.remove_reader(self._keyboard)
            self._loop.add_writer(self._master, self._send_keys)
        elif self._loop.remove_writer(self._master):
            self._follow()

    def _show_output(self) -> None:
        """Show one piece, and read no more until the terminal has taken it."""
        if output := self._read_output():
            if self._is_piped and not self._saved:
                self._follow()  # a prompt for a password comes just after echo goes off
            self._loop.remove_reader(self._master)
            written = self._loop.run_in_executor(self._writer, self._write, output)
            written.add_done_callback(self._on_written)

    def _on_written(self, _: object) -> None:
        if not self._is_closed:
            self._loop.add_reader(self._master, self._show_output)

    def _show_remaining_output(self) -> None:
        for _ in range(64):  # more than a pseudo-terminal holds; a background process may write on
            if not (output := self._read_output()):
                break
            self._writer.submit(self._write, output)

    def _read_output(self) -> bytes:
        try:
            output = os.read(self._master, _READ_BYTES)
        except OSError:
            return b""
        self._modes.note(output)
        return self._commands.passed(output)

    def _write(self, data: bytes) -> None:
        with suppress(OSError):
            while data:
                select.select([], [self._screen], [])
                with suppress(BlockingIOError):
                    data = data[os.write(self._screen, data) :]

    def _copy_size(self) -> None:
        size = fcntl.ioctl(self._keyboard, termios.TIOCGWINSZ, bytes(8))
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, size)

    def _is_in_foreground(self) -> bool:
        try:
            return os.tcgetpgrp(self._keyboard) == os.getpgrp()
        except OSError:  # it is not the controlling terminal, so it has no job control
            return True

    @staticmethod
    def _takes_lines(descriptor: int) -> bool:
        return bool(termios.tcgetattr(descriptor)[_LOCAL_FLAGS] & termios.ICANON)


@asynccontextmanager
async def open_terminal(on_typed: Callable[[bytes], None]) -> AsyncIterator[NoTerminal]:
    if not (ttys := [descriptor for descriptor in (0, 1, 2) if os.isatty(descriptor)]):
        yield NoTerminal()
        return
    terminal = Terminal(ttys, on_typed)
    try:
        yield terminal
    finally:
        terminal.close()
