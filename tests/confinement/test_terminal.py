"""A confined command in a terminal, started from a shell with job control."""

import shlex
import signal
import sys

import pytest

from tests.confinement.terminal_window import TerminalWindow

DOCUMENT = {"extends": ["coding"]}
PROMPT = r"shell\$ "
# It says what it is told, and what happens to it. It waits for signals in a thread, since Python does not
# run the handler of one that comes just before a blocking read until that read returns.
LISTENER = """
import os, signal, sys, threading
say = lambda *words: os.write(1, " ".join(map(str, words)).encode() + b"\\n")
NAMES = {signal.SIGWINCH: "resized", signal.SIGINT: "interrupted", signal.SIGCONT: "continued"}
def report():
    while True:
        say(NAMES[signal.sigwait(NAMES)], "at size", *os.get_terminal_size())
signal.pthread_sigmask(signal.SIG_BLOCK, NAMES)
threading.Thread(target=report, daemon=True).start()
say("size", *os.get_terminal_size())
for line in sys.stdin:
    say("heard", line.strip())
sys.exit(7)
"""


@pytest.fixture
def shell(machine):
    env = machine.env | {"PS1": "shell$ ", "RUN": shlex.join(map(str, machine.launcher()))}
    with TerminalWindow(["bash", "--norc", "--noediting"], machine.workspace, env) as window:
        window.expect(PROMPT)
        yield window


def test_resizing_ctrl_c_ctrl_z_and_fg_reach_the_command(machine, shell):
    machine.write("listener.py", LISTENER)
    shell.type("$RUN python listener.py\r")
    shell.expect("size 160 50")
    shell.resize(30, 100)
    shell.expect("resized at size 100 30")
    shell.type("\x03")
    shell.expect("interrupted")
    shell.type("\x1a")
    shell.expect("Stopped")
    shell.expect(PROMPT)
    assert shell.attributes() == shell.first_attributes
    shell.resize(20, 90)
    shell.type("fg\r")
    shell.read_until(
        lambda: "continued" in shell.unread and "resized at size 90 20" in shell.unread
    )
    shell.type("hello\r")
    shell.expect("heard hello")
    shell.type("\x04")
    shell.expect(PROMPT)
    shell.type("echo status $?\r")
    shell.expect("status 7")
    assert shell.attributes() == shell.first_attributes


def test_a_job_in_the_background_leaves_the_keyboard_to_the_shell(machine, shell):
    machine.write("listener.py", LISTENER)
    shell.type("$RUN python listener.py &\r")
    shell.expect("size 160 50")
    shell.type("echo $((6 * 7))\r")
    shell.expect("42")
    shell.type("fg\r")
    shell.read_until(lambda: shell.attributes() != shell.first_attributes)
    shell.type("hello\r")
    assert "heard echo" not in shell.expect("heard hello")


def test_pipes_and_redirects_stay_apart_from_the_terminal(machine, shell):
    machine.write("streams.sh", "cat; echo complaint >&2; test -t 2 && ! test -t 0 && ! test -t 1")
    shell.type("printf 'a\\nb' | $RUN sh streams.sh > out; echo status $?\r")
    assert "complaint" in shell.expect("status 0")
    assert machine.path("out").read_bytes() == b"a\nb"


def test_a_command_in_a_pipeline_can_ask_for_a_password_and_be_interrupted(machine, shell):
    machine.write("ask.py", "import getpass, time\nprint(len(getpass.getpass()), 'long')\n")
    shell.type("$RUN python ask.py | cat\r")
    shell.expect("Password: ")
    shell.type("hunter2\r")
    assert "hunter2" not in shell.expect(PROMPT)
    shell.type("$RUN sh -c 'echo $((6 * 7)); exec sleep 50' | cat\r")
    shell.expect("42")
    shell.type("\x03")
    shell.expect(PROMPT)


def test_a_command_that_is_killed_leaves_the_terminal_as_it_was(machine):
    script = r"stty raw -echo; printf '\033[?1049h\033[?25l\033[>1u'; seq 20000; kill -9 $$"
    command = [*machine.launcher(), "sh", "-c", script]
    with TerminalWindow(command, machine.workspace, machine.env) as window:
        window.expect(r"\n20000\n\x1b\[<u\x1b\[\?1049l\x1b\[\?25h")
        assert (window.status(), window.attributes()) == (137, window.first_attributes)


def test_a_hang_up_reaches_the_command(machine):
    script = "trap 'touch hung-up; exit 3' HUP; echo ready; sleep 50 & wait"
    command = [*machine.launcher(), "sh", "-c", script]
    with TerminalWindow(command, machine.workspace, machine.env) as window:
        window.expect("ready")
    assert (window.process.returncode, machine.path("hung-up").exists()) == (3, True)


def test_with_no_terminal_a_signal_reaches_the_command(machine):
    script = "import time; print(flush=True); time.sleep(50)"
    with machine.start(sys.executable, "-c", script) as launcher:
        launcher.stdout.readline()
        launcher.terminate()
        assert launcher.wait(20) == 128 + signal.SIGTERM
