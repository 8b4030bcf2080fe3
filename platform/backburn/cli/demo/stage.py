"""The processes that the demo runs: a real server, and an agent for each act."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2

from backburn.cli.options import operator, run_on
from backburn.core.errors import Unavailable
from backburn.core.events import Role
from backburn.deploy.deployment import Deployment
from backburn.engine.accounts.people import add_person
from backburn.engine.accounts.signing_in import link_for
from backburn.engine.accounts.tokens import create_token
from backburn.engine.engine import Engine

_START_SECONDS = 60


@dataclass
class Stage:
    deployment: Deployment
    url: str
    server: subprocess.Popen[str]
    http: httpx2.Client

    def token(self, name: str, *roles: Role) -> str:
        return run_on(self.deployment, lambda engine: create_token(engine, operator(), name, roles))

    def sign_in_link(self, name: str) -> str:
        async def invite(engine: Engine) -> str:
            await add_person(engine, operator(), name, ["admin"])
            return await link_for(engine, operator(), name)

        return self.url + run_on(self.deployment, invite)

    def api(self, token: str, path: str, body: object = None) -> Any:
        reply = self.http.request(
            "POST" if body else "GET", path, json=body, headers={"Authorization": f"Bearer {token}"}
        )
        if reply.status_code != 200:
            raise Unavailable(f"The demo's server answered {reply.status_code}: {reply.text}")
        return reply.json()

    def agent(self, name: str, *arguments: str) -> Iterator[dict[str, Any]]:
        """Run the agent, giving each thing that it reports. It pauses until the next is asked for."""
        command = ["backburn.cli.demo.agent", *arguments]
        with _python(command, self._environment_of(name), subprocess.PIPE) as process:
            assert process.stdin and process.stdout
            for line in process.stdout:
                yield json.loads(line)
                print(file=process.stdin, flush=True)
            if process.wait():
                raise Unavailable("The demo's agent failed.")

    def run(self, name: str, command: list[str], folder: Path) -> subprocess.CompletedProcess[str]:
        """Run a command to its end, as this agent."""
        return subprocess.run(
            command,
            cwd=folder,
            env=self._environment_of(name),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )

    def _environment_of(self, agent: str) -> dict[str, str]:
        """A URL and an agent's token, and no way to the database. The sink needs no proxy."""
        environment = {
            name: value
            for name, value in os.environ.items()
            if not (name.startswith("BACKBURN_") or name.lower().endswith("_proxy"))
        }
        token = self.token(agent, "agent")
        return environment | {"BACKBURN_URL": self.url, "BACKBURN_TOKEN": token}


@contextmanager
def _python(
    arguments: list[str], environment: dict[str, str], pipe: int, log: Any = None
) -> Iterator[subprocess.Popen[str]]:
    command = [sys.executable, "-P", "-m", *arguments]
    with subprocess.Popen(
        command, env=environment, stdin=pipe, stdout=pipe, stderr=log, text=True
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def open_stage(deployment: Deployment, port: int) -> Iterator[Stage]:
    deployment.export()
    policies, log = Path(__file__).with_name("policies.yaml"), deployment.data / "demo-server.log"
    arguments = ["backburn", "serve", "--port", str(port), "--policies", str(policies)]
    url = f"http://127.0.0.1:{port}"
    with (
        httpx2.Client(base_url=url, timeout=30, trust_env=False) as http,
        log.open("w") as errors,
        _python(arguments, dict(os.environ), subprocess.DEVNULL, errors) as server,
    ):
        deadline = time.monotonic() + _START_SECONDS
        while not _is_healthy(http):
            if server.poll() is not None or time.monotonic() > deadline:
                raise Unavailable(f"The demo's server did not start:\n{log.read_text()}")
            time.sleep(0.05)
        yield Stage(deployment, url, server, http)


def _is_healthy(http: httpx2.Client) -> bool:
    with suppress(httpx2.HTTPError):
        return http.get("/healthz", timeout=2).is_success
    return False
