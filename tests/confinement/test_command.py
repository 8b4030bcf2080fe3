"""What `backburn run` promises of its options, its streams and its exit status."""

import os
import re
import socket
import sys

import pytest

from tests.confinement.session_tree import Record
from tests.running import free_port

DOCUMENT = {
    "policies": {
        "prompts": {
            "use": "cel",
            "with": {"on": ["prompt"], "when": 'text.contains("held")', "verdict": "ask"},
        }
    },
}
ON_MACOS = """
import sys
from backburn.cli.main import main
sys.platform, sys.argv[1:] = "darwin", ["run", "--", "touch", "ran"]
main()
"""


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("no server", "backburn serve"),
        ("no address", "not an address"),
        ("an older server", "release 0.3"),
        ("a wrong token", "--role agent"),
        ("a reviewer's token", "--role agent"),
        ("a stopped session", "stopped"),
    ],
)
def test_nothing_runs_without_a_session(server, machine, fault, said):
    session = server.session()
    env = {
        "no server": {"BACKBURN_URL": f"http://127.0.0.1:{free_port()}"},
        "no address": {"BACKBURN_URL": "http://127.0.0.1:port"},
        "an older server": {"BACKBURN_URL": f"{server.url}/v1/without"},
        "a wrong token": {"BACKBURN_TOKEN": "bb_wrong"},
        "a reviewer's token": {"BACKBURN_TOKEN": server.token("reviewer")},
    }.get(fault, {})
    if fault == "a stopped session":
        session.prompt("Begin")
        assert server.post(f"/v1/sessions/{session.id}/stop", {"reason": "x"}).is_success
    done = machine.run("touch", "ran", session=session.name, env=env)
    assert (done.returncode, list(machine.workspace.iterdir())) == (125, [])
    assert said in done.stderr
    assert "Tell the user" not in done.stderr


def test_a_run_that_ends_while_held_says_how_to_collect_the_approval(server, machine):
    record = Record(server, machine.env)
    held = machine.run("echo", "held")
    assert "holding the command line. Approve or deny it at http" in held.stderr
    assert (held.returncode, held.stdout) == (125, "")
    server.answer(*record.in_full(verdict="ask"))
    again = machine.run("echo", "held", session=re.search(r"--session (\S+)", held.stderr)[1])
    assert (again.stdout, again.stderr) == ("held\n", "")


def test_on_macos_that_is_said_first(machine):
    done = machine.outside(sys.executable, "-c", ON_MACOS, env={"BACKBURN_TOKEN": ""})
    assert (done.returncode, done.stderr[:30]) == (125, "Error: Confinement needs Linux")


def test_a_start_that_is_interrupted_leaves_nothing(machine, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(30)
        env = {"BACKBURN_URL": f"http://127.0.0.1:{silent.getsockname()[1]}", "TMPDIR": tmp_path}
        with machine.start("true", env=env) as launcher, silent.accept()[0]:
            launcher.terminate()
            assert (launcher.wait(30), list(tmp_path.iterdir())) == (125, [])


def test_arguments_go_as_they_are_and_closed_streams_lead_nowhere(machine):
    script = 'printf "%s " "$@" $(readlink /proc/$$/fd/[01]) >&2; exit 7'
    command = [*machine.launcher(), "sh", "-c", script, "-", "--wait", "--", os.fsdecode(b"\xff")]
    done = machine.outside("sh", "-c", '"$@" <&- >&-', "-", *command, errors="replace")
    assert (done.returncode, done.stderr) == (7, "--wait -- \ufffd /dev/null /dev/null ")


def test_a_wrapped_client_gets_its_folder_and_no_token(machine):
    token = machine.env["BACKBURN_TOKEN"]
    machine.write("~/.codex/AGENTS.md", "Mine\n")
    machine.write(".envrc", f"export BACKBURN_TOKEN={token}\n")
    machine.path(".env").symlink_to(machine.write("~/secrets", f"other secret {token}"))
    script = "cat ~/.codex/AGENTS.md .envrc .env ~/secrets"
    done = machine.run("sh", "-c", script, options=["--client", "codex"])
    assert done.stdout == "Mine\nexport BACKBURN_TOKEN=confined\n"
    assert "found no sign-in for codex" in done.stderr
