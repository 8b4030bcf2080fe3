"""Each page, signed in, over a log of a million decisions."""

import random

from backburn.cli.options import operator
from backburn.core.records import session_id
from backburn.engine.accounts.people import add_person
from backburn.engine.accounts.signing_in import link_for
from tests.benchmarks.bench import row
from tests.benchmarks.large_log import LONG_SESSION, server_on_large_log
from tests.benchmarks.load import timed
from tests.running import new_id


def run(bench):
    with server_on_large_log(bench) as server:
        name, dice, long = new_id(), random.Random(0), session_id("agent-0", LONG_SESSION)
        server.with_engine(lambda engine: add_person(engine, operator(), name, ["admin"]))
        server.http.get(server.with_engine(lambda engine: link_for(engine, operator(), name)))
        events = server.get(f"/v1/sessions/{long}")["events"]
        paths = [
            "/sessions",
            "/sessions?user=user-7&has=denials",
            "/sessions?tool=never_used",
            "/sessions?cursor=5000",
            "/sessions/{long}",
            "/sessions/{long}/steps/{step}",
            "/sessions/{long}/steps/{step}/detail",
            "/approvals",
            "/approvals?status=denied",
            "/decisions",
            "/decisions?since=all",
            "/decisions?since=7d&agent=agent-1&tool=tool_3",
            "/decisions?since=all&verdict=deny",
            "/decisions?since=all&policy=session_risk",
            "/decisions?since=all&user=user-7",
            "/decisions?since=all&tool=tool_3&kind=prompt",
            "/audit",
            "/access",
            "/live",
        ]
        for path in paths:

            def load(path=path):
                server.http.get(
                    path.format(long=long, step=dice.randint(1, events))
                ).raise_for_status()

            row(path, timed(load, 30))
