import signal
import subprocess
import sys

import pytest

from backburn.cli.output_file import whole_or_nothing
from backburn.deploy import durable_files

KILLED = """
import os, signal, sys
from pathlib import Path
from backburn.cli.output_file import whole_or_nothing
from backburn.deploy import durable_files

if sys.argv[2] == "named":
    durable_files._open_unnamed = lambda folder: None
with whole_or_nothing(Path(sys.argv[1])) as file:
    file.write(b"keys and content")
    file.flush()
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture(params=["unnamed", "named"])
def drafts(request, monkeypatch):
    """Drafts are named on macOS, and on some of Linux's file systems."""
    if request.param == "named":
        monkeypatch.setattr(durable_files, "_open_unnamed", lambda folder: None)
    return request.param


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_killed_write_keeps_the_old_file_and_its_draft_does_not_stay(tmp_path, drafts):
    path = tmp_path / "backup.zip"
    path.write_bytes(b"old")
    assert (
        subprocess.run([sys.executable, "-c", KILLED, path, drafts]).returncode == -signal.SIGKILL
    )
    if drafts == "unnamed" and sys.platform == "linux":
        assert contents(tmp_path) == {"backup.zip": b"old"}
    durable_files.write_durably(tmp_path / "other", b"new")
    assert contents(tmp_path) == {"backup.zip": b"old", "other": b"new"}
    assert (tmp_path / "other").stat().st_mode & 0o777 == 0o600


def test_cleaning_up_spares_a_write_under_way_and_what_is_not_a_draft(tmp_path, drafts):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes").write_bytes(b"mine")
    (tmp_path / ".backburn-partial-12345678").symlink_to("mine")
    with whole_or_nothing(tmp_path / "first") as file:
        file.write(b"1")
        durable_files.write_durably(tmp_path / "second", b"2")
    kept = [(tmp_path / name).read_bytes() for name in ("first", "second", "mine/notes")]
    assert kept == [b"1", b"2", b"mine"]


def test_a_write_that_fails_leaves_nothing(tmp_path, drafts):
    with pytest.raises(KeyboardInterrupt), whole_or_nothing(tmp_path / "export") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert contents(tmp_path) == {}
