"""Real servers and commands, for tests and benchmarks."""

import itertools
import json
import os
import random
import socket
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import psycopg
from psycopg.conninfo import make_conninfo

from backburn.cli.options import operator, run_on
from backburn.deploy.deployment import Deployment
from backburn.engine.accounts.tokens import create_token

# Below the ports that the kernel gives to connections, one of which could take a port before its
# server starts. Each test process has its own thousand.
_FIRST_PORT = 20_000 + 1000 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw11")[2:]) % 12)
_PORTS = itertools.cycle(random.sample(range(_FIRST_PORT, _FIRST_PORT + 1000), 1000))

RISK = {
    "threshold": 50,
    "tool_points": {"read_document": 30},
    "guarded_tools": ["send_report"],
    "escalate_action": "deny",
}


def risk(action="deny", *, entry=None, **parameters):
    return {
        "use": "risk_score",
        "with": RISK | {"escalate_action": action} | parameters,
        **(entry or {}),
    }


def new_id():
    return uuid.uuid4().hex


def free_port():
    for port in itertools.islice(_PORTS, 1000):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("no port is free")


def eventually(check, seconds=20):
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"{check} never became true"
        time.sleep(0.02)
    return value


def backburn(*arguments, check=True, **options):
    command = [sys.executable, "-m", "backburn", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=180, **options)
    assert not check or done.returncode == 0, done.stderr + done.stdout
    return done


def new_database(admin_conninfo, template="template0"):
    name = f"test_{new_id()}"
    with psycopg.connect(admin_conninfo, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
    return make_conninfo(admin_conninfo, dbname=name)


class Server:
    """`backburn serve` in a process of its own. With no `conninfo` it runs a private Postgres."""

    def __init__(self, data, conninfo=None, document=None, workers=1, env=None, settings=None):
        self.data, self.conninfo, self.port = Path(data), conninfo, free_port()
        self.url, self.log = f"http://127.0.0.1:{self.port}", self.data / f"serve-{self.port}.log"
        self.where = ["--data", str(data), *(["--database-url", conninfo] if conninfo else [])]
        self.arguments = ["serve", "--port", str(self.port), "--workers", str(workers), *self.where]
        self.env, self._tokens = os.environ | (env or {}), {}
        self.data.mkdir(exist_ok=True)
        if settings:
            (self.data / "settings.yaml").write_text(json.dumps(settings))
        if document is not None:
            file = self.data / f"policies-{self.port}.yaml"
            file.write_text(document if isinstance(document, str) else json.dumps(document))
            self.arguments += ["--policies", str(file)]
        limits = httpx.Limits(max_connections=200)
        self.http = httpx.Client(base_url=self.url, timeout=60, limits=limits, trust_env=False)

    def start(self):
        with self.log.open("a") as log:
            command = [sys.executable, "-m", "backburn", *self.arguments]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=self.env)
        eventually(self.is_healthy, 120)
        return self

    def is_healthy(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(httpx.TransportError):
            return self.http.get("/healthz").status_code == 200

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        self.process.wait(60)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.http.close()
        self.stop()

    def command(self, *arguments, **options):
        return backburn(*arguments, *self.where, **options)

    def with_engine(self, work):
        # On a thread of its own, because a browser or an async test may be running a loop on this one.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(run_on, Deployment(self.data, self.conninfo), work).result()

    def token(self, name, role=None):
        """A token for this name. The role defaults to the name."""
        role = role or name
        if (name, role) not in self._tokens:
            if self.conninfo:
                token = self.with_engine(
                    lambda e: create_token(e, operator(), name, role.split(","))
                )
            else:
                token = self.command("token", "create", name, "--role", role).stdout.strip()
            self._tokens[name, role] = token
        return self._tokens[name, role]

    def headers(self, name, role=None):
        return {"Authorization": f"Bearer {self.token(name, role)}"}

    def get(self, path, role="reviewer", **query):
        reply = self.http.get(path, params=query or None, headers=self.headers(role))
        assert reply.status_code == 200, reply.text
        return reply.json()

    def post(self, path, body, name="admin", role=None):
        return self.http.post(path, content=json.dumps(body), headers=self.headers(name, role))

    def answer(self, ask, decision="approve", by="approver", **more):
        return self.post(
            f"/v1/approvals/{ask['approval_id']}", {"decision": decision, **more}, by, "approver"
        )

    def session(self, agent="agent", name=None, **fields):
        self.token(agent, "agent")
        return AgentSession(self, agent, {"session": name or new_id(), **fields})

    def sql(self, statement, *parameters):
        with psycopg.connect(self.conninfo, autocommit=True) as connection:
            cursor = connection.execute(statement, parameters or None)
            return cursor.fetchall() if cursor.description else None


class AgentSession:
    def __init__(self, server, agent, fields):
        self.server, self.agent, self.fields = server, agent, fields
        self.name, self.id = fields["session"], None

    def send(self, path, body, status=200):
        reply = self.server.post(path, self.fields | body, self.agent, "agent")
        assert reply.status_code == status, reply.text
        self.id = reply.json().get("session_id", self.id)
        return reply.json()

    def prompt(self, text, author="person", status=200, **more):
        return self.send("/v1/prompts", {"text": text, "author": author, **more}, status)

    def call(self, tool, arguments=None, id=None, status=200, **more):
        body = {"call_id": id or new_id(), "tool": tool, "arguments": arguments or {}, **more}
        return self.send("/v1/calls", body, status)

    def result(self, tool, result, id=None, status=200, **more):
        body = {"call_id": id or new_id(), "tool": tool, "result": result, **more}
        return self.send("/v1/results", body, status)

    def run(self, tool, arguments=None, result="ok"):
        id = new_id()
        assert self.call(tool, arguments, id)["verdict"] == "allow"
        return self.result(tool, result, id)

    def propose(self, name, use, parameters, status=200, **more):
        return self.send(
            "/v1/policy-proposals", {"name": name, "use": use, "with": parameters, **more}, status
        )

    def read_twice(self):
        self.call("read_document")
        self.call("read_document")
        return self

    def child(self, **fields):
        return self.server.session(self.agent, parent=self.name, **fields)

    def state(self):
        return self.server.get(f"/v1/sessions/{self.id}")["state"]

    def events(self):
        return self.server.get(f"/v1/sessions/{self.id}/events", limit=1000)["items"]
