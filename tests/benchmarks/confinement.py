"""What `backburn run` costs, beside Anthropic's sandbox-runtime and no sandbox at all.

Both sandboxes end TLS. Backburn also records each request durably and judges it under the coding
pack, where the peer looks its host up in a list. The rivals take turns.
"""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil

from backburn.client.confinement.proxy.authority import Authority
from tests import install_node
from tests.benchmarks.bench import row
from tests.benchmarks.load import Figures, timed
from tests.confinement.machine import Machine
from tests.confinement.web import Site

PEER = "@anthropic-ai/sandbox-runtime@0.0.78"
PEER_PREFIX = Path(".benchmarks/sandbox-runtime").absolute()
BARE, OURS, THEIRS = "no sandbox", "backburn run", "sandbox-runtime"
ROUNDS = 5


def run(bench):
    with ExitStack() as stack:
        server = stack.enter_context(bench.server({"extends": ["coding"]}))
        machine = stack.enter_context(Machine(server))
        authority = Authority(machine.root)
        roots = str(machine.write("~/roots.pem", authority.certificate.decode()))
        machine.env |= {"SSL_CERT_FILE": roots, "NODE_EXTRA_CA_CERTS": roots}
        plain = stack.enter_context(Site())
        secure = stack.enter_context(Site(authority.context_for("127.0.0.1")))
        sites = {
            "HTTP": f"http://127.0.0.1:{plain.port}",
            "HTTPS": f"https://127.0.0.1:{secure.port}",
        }
        # As package registries, the sites can be read without a question.
        machine.env |= {"PIP_INDEX_URL": sites["HTTP"], "PIP_EXTRA_INDEX_URL": sites["HTTPS"]}
        launchers = {BARE: [], OURS: [Path(sys.executable).with_name("backburn"), "run", "--"]}
        if bench.with_peers and (peer := _peer(machine, [plain.port, secure.port])):
            launchers[THEIRS] = peer

        _start(machine, launchers, bench.scaled(20))
        machine.write("client.py", Path(__file__).with_name("confined_client.py").read_text())
        clients = {
            name: stack.enter_context(machine.start_outside(*launcher, sys.executable, "client.py"))
            for name, launcher in launchers.items()
        }
        for scheme, url in sites.items():
            _latency(clients, f"{scheme}, a kept connection", url=url, count=bench.scaled(200))
            count = bench.scaled(50)
            _latency(clients, f"{scheme}, a new connection", url=url, count=count, is_kept=False)
        size = bench.scaled(200) * 10**6
        for scheme, url in sites.items():
            wheel = f"{url}/bytes/{size}.whl"
            for name, figures in _in_turn(clients, url=wheel, count=1).items():
                print(f"  {f'{scheme} download: {name}':<52} {size / figures.p50 / 1e3:8,.0f} MB/s")
        for name, client in clients.items():
            if name != BARE:
                now, peak = _megabytes(client)
                print(f"  {f'Memory: {name}':<52} {now:8,.0f} MB, at most {peak:,.0f} MB")


def _peer(machine, ports):
    """The peer's command line, or None if what it needs is missing."""
    bundled = Path(install_node.PREFIX).glob("node_modules/@openai/**/rg")  # Codex ships ripgrep
    ripgrep, npm = shutil.which("rg") or next(bundled, None), shutil.which("npm")
    if not (ripgrep and npm and shutil.which("socat") and shutil.which("bwrap")):
        print("  sandbox-runtime is left out: it needs npm, bubblewrap, socat and ripgrep")
        return None
    command = PEER_PREFIX / "node_modules/.bin/srt"
    if not command.exists():
        quietly = ["--no-audit", "--no-fund", "--ignore-scripts", "--loglevel=error"]
        subprocess.run([npm, "install", *quietly, "--prefix", PEER_PREFIX, PEER], check=True)
    allowed = [f"127.0.0.1:{port}" for port in ports]
    settings = {
        "network": {"allowedDomains": allowed, "deniedDomains": [], "tlsTerminate": {}},
        "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []},
        "ripgrep": {"command": os.fspath(ripgrep)},
    }
    return [command, "--settings", machine.write("~/srt.json", json.dumps(settings)), "--"]


def _start(machine, launchers, count):
    totals = dict.fromkeys(launchers, Figures([], 0))
    for round in range(count + 1):
        for name, launcher in launchers.items():
            taken = timed(lambda words=launcher: machine.outside(*words, "true", check=True), 1)
            if round:  # the first fills the caches
                totals[name] += taken
    for name, figures in totals.items():
        row(f"Start, run `true` and exit: {name}", figures)


def _latency(clients, label, **order):
    totals = _in_turn(clients, **order | {"url": f"{order['url']}/package/"})
    for name, figures in totals.items():
        added = "" if name == BARE else f"+{figures.p50 - totals[BARE].p50:.1f} ms"
        row(f"{label}: {name}", figures, added)


def _in_turn(clients, **order):
    totals = dict.fromkeys(clients, Figures([], 0))
    for _ in range(ROUNDS):
        for name, client in clients.items():
            print(json.dumps(order), file=client.stdin, flush=True)
            line = client.stdout.readline()
            assert line, client.stderr.read()
            seconds = json.loads(line)
            totals[name] += Figures(seconds, sum(seconds))
    return totals


def _megabytes(client):
    """The resident memory of every process but the confined program: now, and the sum of their peaks."""
    launcher = psutil.Process(client.pid)
    now = peak = 0
    for process in (launcher, *launcher.children(recursive=True)):
        if process.cmdline() != [sys.executable, "client.py"]:
            lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
            kilobytes = dict(line.split()[:2] for line in lines if line.startswith("Vm"))
            now += int(kilobytes.get("VmRSS:", 0))
            peak += int(kilobytes.get("VmHWM:", 0))
    return now * 1024 / 1e6, peak * 1024 / 1e6
