"""What agents, approvers and an administrator do while the faults happen."""

import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from random import Random

from tests.faults.client import REVOKE_PATH
from tests.running import new_id, risk

LONG_TREES = ["long-0", "long-1", "long-2"]
LONG_TREE_EVENTS = 1_000
LARGE_RESULT = "All work and no play. " * 18_500
_AGENTS = 8
# Trees and users are replaced as the run goes, so that limits are reached again and again.
_LIVE_TREES, _EPISODES_PER_TREE, _TREES_PER_USER = 3, 30, 2


def policy_document(generation):
    """Each generation moves a limit, so that judging by an old one shows in the verdicts."""
    searches = {"tools": ["search"], "limit": 2 + generation % 3}
    payments = {"tools": ["pay"], "limit": 3 + generation % 5, "scope": "user"}
    return {
        "policies": {
            "risk_asks": risk("ask", threshold=(30, 30, 60, 60)[generation % 4]),
            "risk_denies": risk("deny", threshold=(150, 210)[generation % 2]),
            "session_limit": {"use": "call_limit", "with": searches},
            "user_limit": {"use": "call_limit", "with": payments},
        }
    }


def activate(client, generation):
    source = f"# Generation {generation}\n{json.dumps(policy_document(generation))}"
    return client.post("admin", "/v1/policies", {"source": source})


def revoke(client, name):
    return client.post("admin", REVOKE_PATH, {"id": name})


def answer(client, approval_id, decision, by="ana"):
    return client.post(by, f"/v1/approvals/{approval_id}", {"decision": decision})


class Session:
    """A sub-agent's name is its tree's, a slash and its own."""

    def __init__(self, client, name, user="nobody", agent="agent"):
        self._client, self._agent = client, agent
        self._fields = {"session": name, "user": user}
        if "/" in name:
            self._fields["parent"] = name.partition("/")[0]

    def prompt(self):
        return self._post("/v1/prompts", {"prompt_id": new_id(), "text": "Carry on."})

    def call(self, tool, port=None, **fields):
        body = {"call_id": new_id(), "tool": tool, "arguments": {}} | fields
        return self._post("/v1/calls", body, port)

    def repeat(self, call):
        return self._post(call.path, call.body)

    def finish(self, call, result="ok"):
        if call.verdict == "allow":
            body = {"call_id": call.body["call_id"], "tool": call.body["tool"], "result": result}
            self._post("/v1/results", body)

    def _post(self, path, body, port=None):
        return self._client.post(self._agent, path, self._fields | body, port)


class Workload:
    def __init__(self, client, seed):
        self._client, self._seed = client, seed
        self._episodes, self._stopping = itertools.count(), threading.Event()
        self._threads, self._actors = ThreadPoolExecutor(_AGENTS + 3), []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._threads.shutdown(wait=False)

    def start(self):
        list(self._threads.map(self._grow, LONG_TREES))
        actors = [*[self._agent] * _AGENTS, self._approver, self._approver, self._administrator]
        self._actors = [
            self._threads.submit(actor, Random(f"{self._seed}/{number}"))
            for number, actor in enumerate(actors)
        ]

    def raise_any_failure(self):
        for actor in self._actors:
            if actor.done():
                actor.result()

    def finish(self):
        self._stopping.set()
        self._threads.shutdown()
        self.raise_any_failure()

    def _grow(self, tree):
        # A new sub-agent's first call is two events. Each tree stays at one server, for speed.
        port = self._client.ports[LONG_TREES.index(tree) % len(self._client.ports)]
        for number in range(LONG_TREE_EVENTS // 2):
            if not self._stopping.is_set():
                Session(self._client, f"{tree}/{number}").call("list_files", port)

    def _agent(self, random):
        weights = {
            self._use_a_tool: 12,
            self._send_one_id_everywhere: 2,
            self._wait_for_an_answer: 2,
            self._race_to_collect: 2,
            self._prompt: 1,
        }
        while not self._stopping.wait(random.uniform(0, 0.1)):
            [episode] = random.choices(list(weights), list(weights.values()))
            episode(self._some_session(random), random)

    def _some_session(self, random):
        member = random.choice(["", "", "/scout", "/writer"])
        if random.random() < 0.15:
            return Session(self._client, random.choice(LONG_TREES) + member)
        tree = next(self._episodes) // _EPISODES_PER_TREE + random.randrange(_LIVE_TREES)
        return Session(self._client, f"tree-{tree}{member}", f"user-{tree // _TREES_PER_USER}")

    def _use_a_tool(self, session, random):
        call = session.call(random.choice(["read_document", "search", "pay"]))
        session.finish(call, LARGE_RESULT if random.random() < 0.04 else "ok")

    def _send_one_id_everywhere(self, session, random):
        tool, id = random.choice(["read_document", "search", "pay"]), new_id()
        self._at_every_server(lambda port: session.call(tool, port, call_id=id))

    def _wait_for_an_answer(self, session, random):
        call = session.call("send_report", arguments={"to": random.randrange(3)}, wait=1)
        while call.verdict == "ask" and not self._stopping.is_set():
            call = session.repeat(call)
        session.finish(call)

    def _race_to_collect(self, session, random):
        arguments = {"to": new_id()}
        ask = session.call("send_report", arguments=arguments)
        if ask.verdict == "ask":
            answer(self._client, ask.reply["approval_id"], "approve")
            self._at_every_server(
                lambda port: session.call("send_report", port, arguments=arguments), times=2
            )
            session.finish(session.repeat(ask))

    def _prompt(self, session, random):
        session.prompt()

    def _approver(self, random):
        while not self._stopping.wait(random.uniform(0.1, 0.5)):
            name = random.choice(["ana", "ben"])
            pending = self._client.get(name, "/v1/approvals?status=pending")
            for approval in pending.reply["items"]:
                decision = "approve" if random.random() < 0.75 else "deny"
                answer(self._client, approval["id"], decision, name)

    def _administrator(self, random):
        """Makes each change through one server, and at once tries it at all of them."""
        for generation in itertools.count(1):
            visitor = f"visitor-{generation}"
            self._client.create_agent_token(visitor)
            session = Session(self._client, "visit", agent=visitor)

            def search(port, session=session):
                session.call("search", port)

            self._at_every_server(search)
            activate(self._client, generation)
            self._at_every_server(search)
            revoke(self._client, visitor)
            self._at_every_server(search)
            if self._stopping.wait(random.uniform(0.2, 1.5)):
                return

    def _at_every_server(self, send, times=1):
        ports = self._client.ports * times
        with ThreadPoolExecutor(len(ports)) as threads:
            list(threads.map(send, ports))
