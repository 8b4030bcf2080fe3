"""Whatever bash runs or writes, the analyser reports, or else it calls the script unresolved.

Bash runs in a scratch folder, with only stubs on its PATH. For a longer run, give a range of seeds:
`python -m tests.policies.test_shell_against_bash 0 50000`.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from backburn.analysis.effects import CallEffects
from backburn.analysis.shell.analysis import effects_of_script
from backburn.analysis.unknown import UNKNOWN
from tests.policies.bash_scripts import STUBS, script_from

BASH = shutil.which("bash")
RECORD = """#!/bin/sh
line=${0##*/}; for word; do line="$line\x1f$word"; done; printf '%s\x1e' "$line" >> "$RECORD"
"""
# The grammar misreads each of these, and the first thousand seeds do not reach them.
MISREAD = [
    "aa a$$",
    'aa <<<$ "b"',
    'aa <<<"a"\\# b',
    "v=bb; aa a{$v#",
    "export v=x{1..3}; aa $v",
    "aa \"${u:-$(('$(bb)'))}\"",
]


def install_stubs(folder):
    (folder / "bin").mkdir()
    for name in STUBS:
        (folder / "bin" / name).write_text(RECORD)
        (folder / "bin" / name).chmod(0o755)
    for name in ("bash", "cat"):
        (folder / "bin" / name).symlink_to(shutil.which(name))


def run_by_bash(script, folder):
    """The commands that reached a stub, and the files that were made."""
    work, record = Path(tempfile.mkdtemp(dir=folder)), folder / "record"
    record.write_text("")
    environment = {"PATH": str(folder / "bin"), "HOME": str(work), "RECORD": str(record)}
    # Its output stays open until whatever it left in the background has ended.
    with subprocess.Popen(
        [BASH, "--norc", "-c", "--", script],
        cwd=work,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as bash:
        with suppress(subprocess.TimeoutExpired):
            bash.communicate(timeout=2)
        with suppress(ProcessLookupError):
            os.killpg(bash.pid, signal.SIGKILL)
    files = [file.name for file in work.iterdir()]
    shutil.rmtree(work)
    return record.read_bytes().decode(errors="replace").split("\x1e")[:-1], files


def is_reported(ran, commands):
    """What is unknown may stand for any text, and for any number of words."""
    for words in commands:
        line = re.sub(r"/dev/fd/63", UNKNOWN, "\x1f".join(words))
        pattern = ".*".join(map(re.escape, re.split(f"\x1f?{UNKNOWN}[\x1f{UNKNOWN}]*", line)))
        if re.fullmatch(pattern, ran, re.S):
            return True
    return False


def compare(scripts, folder):
    """How many commands and files were compared, and each that the analyser missed."""
    install_stubs(folder)
    compared, missed = 0, []
    for script in scripts:
        effects = effects_of_script(script, CallEffects("/w", folder="/w"))
        if "unresolved" not in effects.found:
            ran, files = run_by_bash(script, folder)
            compared += len(ran) + len(files)
            missed += [(script, each) for each in ran if not is_reported(each, effects.commands)]
            written = {file.path.removeprefix("/w/") for file in effects.paths}
            missed += [
                (script, f"> {name}") for name in files if name.isalnum() and name not in written
            ]
    return compared, missed


def test_what_bash_runs_is_reported_or_unresolved(tmp_path):
    compared, missed = compare([*MISREAD, *map(script_from, range(1000))], tmp_path)
    assert missed == []
    assert compared > 500  # so calling everything unresolved does not pass


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        seeds = range(*map(int, sys.argv[1:]))
        compared, missed = compare(map(script_from, seeds), Path(scratch))
    for script, what in sorted(missed, key=lambda each: len(each[0])):
        print(repr(script), "->", repr(what))
    print(f"{compared} compared, {len(missed)} missed")
