"""What the gateway adds to an MCP call, and what a hook costs over a bare interpreter."""

import asyncio
import json
import subprocess
import sys
import time

from mcp import Client, StdioServerParameters

from tests.benchmarks.bench import row
from tests.benchmarks.load import Figures, timed
from tests.client.adapters import BIN, ECHO_SERVER, Rig
from tests.running import new_id


def run(bench):
    with bench.server() as server:
        rig = Rig(server.url, server.token("agent"), bench.scratch)
        for size in (20, 20_000):
            asyncio.run(_gateway(rig, size, bench.scaled(500)))
        _hook(rig, bench.scaled(200))


async def _gateway(rig, size, count):
    command = [*ECHO_SERVER, "/dev/null"]
    direct = Client(StdioServerParameters(command=command[0], args=command[1:]))
    arguments, latencies = {"text": "word " * (size // 5)}, ([], [])
    async with direct, rig.gateway("--", *command) as gated:
        for _ in range(count):
            for client, taken in zip((direct, gated), latencies, strict=True):
                began = time.perf_counter()
                assert not (await client.call_tool("plain", arguments)).is_error
                taken.append(time.perf_counter() - began)
    bare, ours = (Figures(taken, sum(taken)) for taken in latencies)
    row(f"An MCP call of {size:,} bytes each way", bare)
    row("Through the gateway", ours, _added(ours, bare))


def _hook(rig, count):
    def started(*command):
        event = {
            "hook_event_name": "PreToolUse",
            "session_id": rig.name,
            "tool_use_id": new_id(),
            "tool_name": "Read",
            "tool_input": {"file_path": "a.py"},
        }
        given = json.dumps(event).encode()
        assert not subprocess.run(command, input=given, env=rig.env, capture_output=True).stdout

    bare = ours = Figures([], 0)
    for _ in range(count):
        bare += timed(lambda: started(sys.executable, "-c", "import json"), 1)
        ours += timed(lambda: started(BIN / "backburn-hook", "claude-code"), 1)
    row("An interpreter that imports json", bare)
    row("A hook, with its decision", ours, _added(ours, bare))


def _added(ours, bare):
    return f"+{ours.p50 - bare.p50:.1f} ms"
