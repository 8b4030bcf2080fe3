"""Ranking what people keep approving, with as many answers as the list ever reads."""

import json
from concurrent.futures import ThreadPoolExecutor

from backburn.reports.answered_cards import MOST_APPROVED, MOST_REFUSED
from tests.benchmarks.bench import row
from tests.benchmarks.load import timed

HOLDS = 100


def held_call(hold, number):
    return [
        ("WebFetch", {"url": f"https://docs.lib{hold}.example/{number}"}),
        ("Write", {"file_path": f"/home/ana/lib{hold}/{number}.py", "content": "x = 1\n" * 300}),
        ("Bash", {"command": f"make test | tail -{number}; curl https://lib{hold}.example/"}),
    ][hold % 3]


def run(bench):
    with bench.server({"extends": ["coding"]}) as server:

        def answer(hold, number, decision):
            ask = server.session().call(*held_call(hold, number), workspace="/home/ana/shop")
            server.answer(ask, decision).raise_for_status()

        def load(label):
            headers = server.headers("admin")

            def get():
                server.http.get("/policies", headers=headers).raise_for_status()

            get()  # starts the bulk worker
            row(label, timed(get, 5))

        refused, approved = bench.scaled(MOST_REFUSED - 1), bench.scaled(MOST_APPROVED)
        answer(HOLDS, 0, "deny")  # makes the tokens
        answers = [(HOLDS + n, n, "deny") for n in range(1, refused)]
        answers += [(n % HOLDS, n, "approve") for n in range(approved)]
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda each: answer(*each), answers))
        load(f"/policies, with {approved:,} approvals and {refused:,} refusals")
        tuned = {
            "extends": ["coding"],
            "readable_sites": [f"lib{n}.example" for n in range(HOLDS)],
            "workspace_folders": [f"/home/ana/lib{n}" for n in range(HOLDS)],
        }
        server.post("/v1/policies", {"source": json.dumps(tuned)}).raise_for_status()
        load(f"The same, once all {HOLDS} holds have been quieted")
