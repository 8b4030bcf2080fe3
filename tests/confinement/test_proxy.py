"""The proxy in `backburn run`, with a real server, a real sandbox and real programs."""

import json
import shutil
import socket
import sys
from pathlib import Path

import httpx
import pytest

from backburn.client.confinement.proxy.authority import Authority
from tests.confinement.machine import Machine
from tests.confinement.web import Site
from tests.running import Server, eventually, free_port, new_database

DOCUMENT = {"extends": ["coding"]}
PIP = f"{Path(sys.executable).resolve()} -m pip"  # the Python outside the environment has it

# For each line of input, a command, it prints what that command printed.
SHELL = """
import json, subprocess, sys
for line in sys.stdin:
    done = subprocess.run(json.loads(line), shell=True, text=True, stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    print(json.dumps(done.stdout), flush=True)
"""


class Confined:
    """One `backburn run` that takes many commands."""

    def __init__(self, machine, **options):
        machine.write("shell.py", SHELL)
        self.process = machine.start(sys.executable, "shell.py", **options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.told = self.process.communicate(timeout=60)[1]

    def begin(self, command):
        print(json.dumps(command), file=self.process.stdin, flush=True)

    def finish(self):
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        return json.loads(line)

    def __call__(self, command):
        self.begin(command)
        return self.finish()


@pytest.fixture
def secure(machine):
    """A site on this machine, with a certificate that the engineer trusts."""
    authority = Authority(machine.root)
    machine.env["SSL_CERT_FILE"] = str(machine.write("~/roots.pem", authority.certificate.decode()))
    with Site(authority.context_for("localhost")) as site:
        site.url = f"https://localhost:{site.port}"
        yield site


def cards_for(server, site):
    pending = server.get("/v1/approvals", status="pending")["items"]
    return [card for card in pending if f":{site.port}" in json.dumps(card)]


def answer(server, card, decision="approve"):
    assert server.answer({"approval_id": card["id"]}, decision).status_code == 200


def test_programs_show_why_they_are_held_and_work_once_it_is_approved(server, machine, secure):
    url, secret = secure.url, "outside-77ab12cd34ef"
    with Confined(machine, env={"SHOP_TOKEN": secret}) as run:
        refusals = [
            run(f"curl -s {url}/a"),
            run(f"{PIP} download --disable-pip-version-check -i {url}/simple a"),
            run(f"git ls-remote {url}/r.git"),
            run(f"npm view a --registry {url} --no-update-notifier"),
            run(f"python -c \"import urllib.request as r; r.urlopen('{url}')\""),
        ]
        [card] = cards_for(server, secure)
        for text in refusals:
            assert "holding this for approval" in text and f"/approvals/{card['id']}" in text, text
        assert secure.connections == 0

        answer(server, card)
        assert run(f"curl -s {url}/a") == "ok"
        read = f"print(r.urlopen('{url}').read().decode(), end='')"
        assert run(f'python -c "import urllib.request as r; {read}"') == "ok"
        if shutil.which("wget"):
            assert run(f"wget -qO- {url}/a") == "ok"

        # Approving reads does not approve sends, and a send's approval is for those bytes, once.
        assert "holding" in run(f"curl -s {url}/in -d one")
        [send] = cards_for(server, secure)
        answer(server, send)
        assert "holding" in run(f"curl -s {url}/in -d two")
        assert run(f"curl -s {url}/in -d one") == "ok"
        assert "holding" in run(f"curl -s {url}/in -d one")

        # Nor does it approve a read with a secret that stayed outside, of which a file had a copy.
        assert "SHOP_TOKEN" in run(f"curl -s {url}/a?q={secret}")
        assert secret not in json.dumps(cards_for(server, secure))
    assert [each.size for each in secure.received if each.method == "POST"] == [3]
    assert run.told.count(f"/approvals/{card['id']}") == 1


def test_a_hundred_requests_wait_on_one_card(server, machine):
    with Site() as site, Site() as other, Confined(machine, wait=60) as run:
        many = "curl -s --no-progress-meter --parallel --parallel-immediate --parallel-max 100"
        run.begin(f"{many} 'http://127.0.0.1:{site.port}/[1-100]'")
        [card] = eventually(lambda: cards_for(server, site))
        query = {"session_id": card["session_id"], "verdict": "ask", "limit": 200}
        eventually(lambda: len(server.get("/v1/decisions", **query)["items"]) >= 100)
        assert (len(cards_for(server, site)), site.connections) == (1, 0)
        answer(server, card)
        assert run.finish() == "ok" * 100

        run.begin(f"curl -s -w %{{http_code}} http://127.0.0.1:{other.port}/")
        answer(server, eventually(lambda: cards_for(server, other))[0], "deny")
        denial = run.finish()
        assert denial.startswith("Backburn denied this.") and denial.endswith("403")
        assert other.connections == 0
    assert run.told.count("Backburn is holding") == 2


def test_a_development_server_needs_no_question_and_can_be_published(server, machine):
    port = free_port()
    machine.write("index.html", "hello")
    with Confined(machine, options=["--publish", port]) as run:
        assert run(f"curl -s localhost:{port} || echo not yet") == "not yet\n"
        serve = f"python -m http.server -b 127.0.0.1 {port} >/dev/null 2>&1 &"
        wait = f"curl -s --retry 20 --retry-delay 1 --retry-connrefused localhost:{port}"
        assert run(f"{serve} {wait}") == "hello"
        assert run(f"curl -s --noproxy '*' 127.0.0.1:{port}") == "hello"
        assert httpx.get(f"http://127.0.0.1:{port}", trust_env=False).text == "hello"
        assert "own server cannot be reached" in run(f"curl -s {server.url}/healthz")
    assert "holding" not in run.told
    with socket.create_server(("127.0.0.1", port)):
        done = machine.run("touch", "ran", options=["--publish", port])
    assert done.returncode == 125 and f"Port {port} cannot be published" in done.stderr
    assert not machine.path("ran").exists()


def test_nothing_leaves_once_the_server_is_gone(postgres, tmp_path):
    with (
        Server(tmp_path, new_database(postgres), DOCUMENT) as server,
        Machine(server) as machine,
        Site() as site,
        Confined(machine, env={"PIP_INDEX_URL": f"http://127.0.0.1:{site.port}/simple"}) as run,
    ):
        fetch = f"curl -s -w %{{http_code}} http://127.0.0.1:{site.port}/simple/a/"
        assert run(fetch) == "ok200"
        server.kill()
        text = run(f"{fetch} > one & {fetch} --noproxy '*' > two; wait; cat one two")
        assert text.count("got no decision") == text.count("\n503") == 2
        assert len(site.received) == 1
