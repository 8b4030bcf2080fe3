"""Omnigent, installed from PyPI and run on loopback with the same risk policy."""

import itertools
import json
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
from psycopg.conninfo import conninfo_to_dict

from tests.benchmarks.load import post
from tests.running import RISK, eventually, free_port

REQUIREMENT = "omnigent[postgres]==0.19.1"
NO_CALLS_HOME = {
    "DO_NOT_TRACK": "1",
    "OMNIGENT_ANALYTICS": "0",
    "OMNIGENT_DISABLE_TELEMETRY": "true",
    "OMNIGENT_NO_UPDATE_CHECK": "1",
    "OMNIGENT_DISABLE_CATALOG_LOOKUP": "1",
    "OMNIGENT_DISABLE_KEYRING": "1",
}


class Peer:
    def __init__(self, port):
        self.port = port
        self.http = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False)

    def is_up(self):
        with suppress(httpx.TransportError):
            return self.http.get("/health").is_success

    def reads(self):
        """A new session's endless `read_document` calls."""
        agents = self.http.get("/v1/agents?limit=100").json()["data"]
        agent = next(each["id"] for each in agents if each["name"] == "bench")
        session = self.http.post("/v1/sessions", json={"agent_id": agent}).json()["id"]
        call = {"name": "read_document", "arguments": {"doc_id": "a"}}
        body = {"event": {"type": "PHASE_TOOL_CALL", "data": call}}
        return itertools.repeat(post(f"/v1/sessions/{session}/policies/evaluate", body))


@contextmanager
def omnigent(venv, conninfo, scratch):
    handler = "omnigent.policies.builtins.risk_score.risk_score_policy"
    policy = {
        "type": "function",
        "handler": handler,
        "factory_params": RISK | {"escalate_action": "DENY"},
    }
    agent = {
        "spec_version": 1,
        "name": "bench",
        "executor": {"config": {"harness": "claude-sdk"}},
        "guardrails": {"policies": {"session_risk": policy}},
    }
    (scratch / "agent").mkdir(parents=True)
    (scratch / "agent/config.yaml").write_text(json.dumps(agent))
    (scratch / "server.yaml").write_text("telemetry: false\n")
    peer = Peer(free_port())
    url = "postgresql+psycopg://{user}@/{dbname}?host={host}".format(**conninfo_to_dict(conninfo))
    options = {
        "host": "127.0.0.1",
        "port": peer.port,
        "database-uri": url,
        "artifact-location": scratch / "artifacts",
        "config": scratch / "server.yaml",
        "agent": scratch / "agent",
    }
    command = [
        Path(venv).absolute() / "bin/omnigent",
        "server",
        "--no-open",
        *(f"--{k}={v}" for k, v in options.items()),
    ]
    folders = dict.fromkeys(["HOME", "TMPDIR", "OMNIGENT_HARNESS_TMP_PARENT"], str(scratch))
    environment = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", **folders, **NO_CALLS_HOME}
    log = scratch / "server.log"
    with (
        log.open("w") as out,
        subprocess.Popen(command, cwd=scratch, env=environment, stdout=out, stderr=out) as process,
    ):
        try:
            eventually(lambda: process.poll() is not None or peer.is_up(), 120)
            assert process.poll() is None, log.read_text()
            yield peer
        finally:
            process.terminate()
