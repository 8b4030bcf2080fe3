"""Third-party policies run in workers that can neither hold up nor outlive the server."""

import asyncio
import os
import subprocess
import sys
from contextlib import closing, suppress
from datetime import UTC, datetime

import psutil
import pytest
from sample_policies import Misbehave

from backburn.core.policy import Fingerprint, Request
from backburn.policyset import policy_calls
from backburn.policyset.isolation import PolicyFailure, PolicyTimeout, Workers
from tests.faults.freezing import child_running, frozen
from tests.running import eventually

# It has no `if __name__ == "__main__"`, so a worker that ran it again would print twice, or fail.
SERVER = """
import asyncio, os, time
from backburn.policyset.isolation import Workers

async def main():
    workers = Workers()
    pids = await asyncio.gather(*(workers.call("p", 9, os.getpid) for _ in range(2)))
    busy = asyncio.create_task(workers.call("p", 0.5, time.sleep, 60))
    await asyncio.sleep(0.1)
    print("ready", flush=True)
    time.sleep(60)

asyncio.run(main())
"""


@pytest.fixture
async def workers():
    with closing(Workers()) as workers:
        yield workers


def judge(workers, tool, seconds=9, payload=None):
    request = Request("id", "call", payload, datetime.now(UTC), "agent", "session", tool=tool)
    return workers.call("misbehave", seconds, policy_calls.judge, Misbehave(), {}, request)


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


async def test_a_frozen_worker_is_killed_at_its_deadline_and_holds_up_no_other_call(workers):
    worker = psutil.Process(await workers.call("p", 9, os.getpid))
    with frozen(worker.pid):
        # Far more than a socket holds, so sending it blocks.
        stuck = asyncio.create_task(judge(workers, "search", 1, "x" * 2**23))
        await asyncio.sleep(0)
        assert (await judge(workers, "search")).verdict == "allow"
        assert not stuck.done()
        with pytest.raises(PolicyTimeout):
            await stuck
        eventually(lambda: has_ended(worker))


async def test_workers_are_still_used_and_killed_after_their_fork_server_dies(workers):
    worker = psutil.Process(await workers.call("p", 9, os.getpid))
    fork_server = psutil.Process(child_running(os.getpid(), "multiprocessing.forkserver"))
    fork_server.kill()
    eventually(lambda: has_ended(fork_server))
    pids = await asyncio.gather(*(workers.call("p", 9, os.getpid) for _ in range(2)))
    assert worker.pid in pids
    workers.close()
    eventually(lambda: has_ended(worker))


async def test_an_idle_worker_that_has_died_is_replaced(workers):
    worker = psutil.Process(await workers.call("p", 9, os.getpid))
    worker.kill()
    eventually(lambda: not worker.is_running())
    assert (await judge(workers, "search")).verdict == "allow"


async def test_the_deployments_key_does_not_reach_a_worker(workers):
    with pytest.raises(PolicyFailure, match="LookupError"):
        await workers.call("p", 9, Fingerprint.__call__, Fingerprint(bytes.hex), b"guess")


def test_workers_run_no_stray_code_and_end_with_a_server_that_is_killed(tmp_path):
    (script := tmp_path / "server.py").write_text(SERVER)
    (here := tmp_path / "workspace").mkdir()
    for module in ("multiprocessing", "backburn", "socket"):
        (here / f"{module}.py").write_text("raise SystemExit('imported from the current folder')")
    # With -E, as some installers start a command, no environment variable could prevent that.
    command = [sys.executable, "-E", script]
    with subprocess.Popen(command, cwd=here, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout.readline() == "ready\n"
            descendants = psutil.Process(server.pid).children(recursive=True)
        finally:
            server.kill()
    assert len(descendants) >= 3  # the fork server, an idle worker and a busy one
    eventually(lambda: all(map(has_ended, descendants)))
