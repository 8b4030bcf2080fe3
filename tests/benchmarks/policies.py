"""What policies add to a decision over HTTP, beside the risk policy in the same run."""

import itertools
import random
import time

from backburn.policyset.policy_file import parse_policy_file
from tests.benchmarks.bench import compare
from tests.benchmarks.large_log import WORDS
from tests.benchmarks.load import post
from tests.running import new_id, risk

MAIL = {"recipient": "team@acme.example", "body": "The review is attached."}
MIX = [
    risk(),
    {"use": "call_limit", "with": {"limit": 10**9}},
    {"use": "cel", "with": {"when": 'tool == "pay" && arguments.amount > 1000'}},
    {"use": "tool_rules", "with": {"rules": [{"verdict": "deny", "tools": ["drop_*"]}]}},
    {"use": "budget", "with": {"limit": 100}},
    {"use": "loop", "with": {"ignore_tools": ["send"]}},
    {"use": "error_run"},
    {"use": "shell"},
    {"use": "redact"},
    {"use": "provenance"},
]
CODING = parse_policy_file("extends: [coding]", "the benchmark").document
DOCUMENT = {
    "extends": ["coding"],
    "own_domains": ["acme.example"],
    "tools": {
        "read": {"effect": "read"},
        "send": {"effect": "send", "destinations": ["recipient"], "content": ["body"]},
    },
    "policies": {
        "risk": risk(entry={"agents": ["risk"]}),
        **{name: {**entry, "agents": ["coding"]} for name, entry in CODING["policies"].items()},
        "origin": {"use": "provenance", "agents": ["provenance", "coding"]},
        "wide": {
            "use": "call_limit",
            "with": {"limit": 10**9, "scope": "agent"},
            "agents": ["wide"],
        },
        **{f"p{n}": {**entry, "agents": ["twenty"]} for n, entry in enumerate(MIX * 2)},
    },
}


def page(dice, size):
    """Prose with a link or an address in about every hundred words."""
    words = (
        dice.choice(WORDS)
        if dice.random() > 0.01
        else dice.choice(["https://s{}.example/a", "p{}@b.example"]).format(dice.randrange(10**6))
        for _ in range(size // 8)
    )
    return " ".join(words)


def requests(server, agent, tool, arguments, result=None, session=None):
    token, names = server.token(agent, "agent"), {"session": session or new_id(), "tool": tool}
    for id in map(f"{new_id()[:6]}{{}}".format, itertools.count()):
        yield post("/v1/calls", {**names, "call_id": id, "arguments": arguments(id)}, token)
        if result:
            yield post("/v1/results", {**names, "call_id": id, "result": result()}, token)


def run(bench):
    dice, seconds = random.Random(0), bench.scale
    pages = [page(dice, 4096) for _ in range(500)]
    with bench.server(DOCUMENT) as server:

        def small(agent, session=None):
            return server, lambda: requests(server, agent, "send", lambda _: MAIL, session=session)

        def with_results(agent):
            return server, lambda: requests(
                server,
                agent,
                "Bash",
                lambda id: {"command": f"cat src/{id}.py | head"},
                lambda: dice.choice(pages),
            )

        compare(
            seconds,
            {
                "One risk policy": small("risk"),
                "20 policies, two of each": small("twenty"),
                "A limit across sessions": small("wide"),
            },
        )
        compare(
            seconds,
            {
                "Risk, shell calls with 4 KB results": with_results("risk"),
                "The coding pack, the same": with_results("coding"),
            },
        )
        long = server.session("provenance")
        for megabytes in (1, 9):
            text, began = page(dice, megabytes * 10**6), time.perf_counter()
            long.run("read", result=text)
            print(
                f"  Provenance takes in a result of {megabytes} MB in {time.perf_counter() - began:.2f} s"
            )
        compare(
            seconds,
            {
                "Provenance, a fresh session": small("provenance"),
                "After reading 10 MB": small("provenance", long.name),
            },
        )
