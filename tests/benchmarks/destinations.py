"""Deciding for a user with 100,000 known destinations, against one with next to none."""

import itertools
import json
import random

import uvloop

from tests.benchmarks.bench import compare, row
from tests.benchmarks.load import Figures, closed_loop, post, timed
from tests.running import new_id

DOCUMENT = {
    "extends": ["default"],
    "tools": {
        "read": {"effect": "read"},
        "mail": {"effect": "send", "destinations": ["to"], "content": ["body"]},
    },
}
PER_CARD, PER_SESSION = 500, 50


def address(number):
    return f"person{number}@partner{number % 1000}.example"


def remember(server, user, count):
    for start in range(0, count, PER_CARD):
        to = [address(n) for n in range(start, min(start + PER_CARD, count))]
        ask = server.session(user=user).call("mail", {"to": to})
        server.answer(ask, remember="user").raise_for_status()


def calls(server, user, tool, recipients):
    """Endless calls, in sessions of ordinary length."""
    token = server.token("agent", "agent")
    while True:
        session = new_id()
        for number, to in zip(range(PER_SESSION), recipients, strict=False):
            body = {"session": session, "user": user, "call_id": str(number), "tool": tool}
            body["arguments"] = {"to": to, "body": f"Notes, part {number}"}
            yield post("/v1/calls", json.dumps(body).encode(), token)


def run(bench):
    count, dice = bench.scaled(100_000), random.Random(0)
    with bench.server(DOCUMENT) as server:
        remember(server, "many", count)
        remember(server, "one", 1)
        server.get("/v1/destinations", "admin")  # waits for the read models
        _pages(server)

        def sends(user, recipients, tool="mail"):
            return server, lambda: calls(server, user, tool, recipients)

        usual = itertools.repeat(address(0))
        new = (f"{new_id()}@new.example" for _ in itertools.count())
        any_known = (address(dice.randrange(count)) for _ in itertools.count())
        for rivals in (
            {
                "A read, by a user with none": sends("none", usual, "read"),
                f"By one with {count:,}": sends("many", usual, "read"),
            },
            {
                "A mail to a new address, by a user with none": sends("none", new),
                f"By one with {count:,}": sends("many", new),
                "By the same, to any of those": sends("many", any_known),
            },
            {
                "A mail to the usual address, by a user with one": sends("one", usual),
                f"By one with {count:,}": sends("many", usual),
            },
        ):
            compare(bench.scale, rivals)
        _in_parallel(bench, server, usual)


def _pages(server):
    def card(to):
        ask = server.session(user="many").call("mail", {"to": to})
        return f"/approvals/{ask['approval_id']}"

    def load(label, path):
        headers = server.headers("admin")
        row(label, timed(lambda: server.http.get(path, headers=headers).raise_for_status(), 10))

    for query in ("", "?name=person77@", "?user=nobody", "?status=ended"):
        load(f"/destinations{query}", f"/destinations{query}")
    lookalikes = [f"person{n}@partner{n}x.example" for n in range(PER_CARD)]
    cards = [card(to) for to in lookalikes[:25]]
    load("A card with a look-alike", cards[0])
    load("/approvals, with 25 such cards", "/approvals")
    load(f"A card with {PER_CARD} look-alikes", card(lookalikes))


def _in_parallel(bench, server, usual):
    users = [f"user{n}" for n in range(64)]
    for user in users:
        remember(server, user, 1)
    rivals = {"64 sessions, of 64 users": users, "64 sessions, of one user": ["many"] * 64}
    totals = dict.fromkeys(rivals, Figures([], 0))
    for _, (label, names) in itertools.product(range(3), rivals.items()):
        sessions = [calls(server, name, "mail", usual) for name in names]
        totals[label] += uvloop.run(closed_loop(server.port, sessions, 2 * bench.scale))
    first = next(iter(totals.values()))
    for label, figures in totals.items():
        row(label, figures, f"{figures.rate / first.rate:.2f}x the throughput")
