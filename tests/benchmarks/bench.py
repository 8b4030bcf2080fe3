"""What the benchmarks share: a Postgres, a scratch folder, and a way to print."""

import itertools
import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import psutil
import uvloop

from tests.benchmarks.load import Figures, closed_loop, post
from tests.running import Server, new_database, new_id, risk

RISK_ONLY = {"policies": {"session_risk": risk()}}


@dataclass
class Bench:
    postgres: str
    scratch: Path
    peer_venv: Path | None
    scale: float
    """Shrinks every size and duration, for a quick look."""
    with_peers: bool = True

    def scaled(self, count):
        return max(1, int(count * self.scale))

    def folder(self):
        return self.scratch / new_id()[:8]

    def server(self, document=RISK_ONLY, **options):
        return Server(self.folder(), new_database(self.postgres), document, **options)


def environment_with(requirement, venv, python):
    """A virtual environment that has this package, made on first use."""
    if not any(venv.glob(f"lib/*/site-packages/{re.match('[a-z]+', requirement)[0]}-*")):
        subprocess.run([python, "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin/pip", "install", "--quiet", requirement], check=True)
    return venv


def reads(server, session=None, agent="agent"):
    """A session's endless `read_document` calls."""
    fields = {"session": session or new_id(), "tool": "read_document", "arguments": {"doc_id": "a"}}
    start = json.dumps(fields)[:-1] + ',"call_id":'
    token, run = server.token(agent, "agent"), new_id()[:8]
    return (post("/v1/calls", f'{start}"{run}{n}"}}'.encode(), token) for n in itertools.count())


def row(label, figures, note=""):
    times = f"p50 {figures.p50:8.2f} ms  p99 {figures.p99:8.2f} ms"
    print(f"  {label:<52} {times}  {figures.rate:8,.0f}/s  {note}", flush=True)


def compare(seconds, rivals):
    """Each rival is a server and a way to start a session on it. They take turns, one session each."""
    totals = dict.fromkeys(rivals, Figures([], 0))
    for _, (label, (server, new_session)) in itertools.product(range(3), rivals.items()):
        totals[label] += uvloop.run(closed_loop(server.port, [new_session()], seconds))
    first = next(iter(totals.values()))
    for label, figures in totals.items():
        row(label, figures, f"{figures.p50 / first.p50:.2f}x")


def megabytes_of(server):
    """The resident memory of a server's process, and of its children."""
    process = psutil.Process(server.process.pid)
    own, *children = [each.memory_info().rss / 1e6 for each in (process, *process.children())]
    return own, sum(children)
