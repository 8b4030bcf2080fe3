"""A month of seeded traffic, decided by the real engine: a million decisions, and one long session."""

import asyncio
import json
import random
from datetime import timedelta

import psycopg
import uvloop

from backburn.audit.checkpoints import CheckpointSigner
from backburn.engine.opening import open_engine
from backburn.log.erasure import ERASURE
from backburn.reports.projections import PROJECTIONS
from tests.in_process import Clock, activate, agent_on
from tests.running import Server, new_database, risk

DOCUMENT = {
    "policies": {"session_risk": risk("ask", threshold=300, entry={"approval": {"timeout": "60d"}})}
}
TOOLS = ["read_document", "send_report", *(f"tool_{n}" for n in range(18))]
WORDS = [
    "vendor",
    "review",
    "quarter",
    "pricing",
    "renewal",
    "finding",
    "backup",
    "contract",
    "region",
    "seat",
]
LONG_SESSION, DAYS, AT_ONCE = "long", 30, 200


def server_on_large_log(bench):
    data = bench.scratch / "large"
    note = data / "conninfo.json"
    if not note.exists():
        data.mkdir(exist_ok=True)
        conninfo = new_database(bench.postgres)
        print("  filling the log...", flush=True)
        uvloop.run(_fill(data, conninfo, bench.scaled(1_000_000), bench.scaled(10_000)))
        with psycopg.connect(conninfo, autocommit=True) as connection:
            connection.execute("VACUUM ANALYZE")
        note.write_text(json.dumps(conninfo))
    return Server(data, json.loads(note.read_text()))


async def _fill(data, conninfo, decisions, long_session):
    clock, dice = Clock(), random.Random(0)
    clock.offset = -timedelta(days=DAYS)
    async with open_engine(data, conninfo, clock) as engine:
        await activate(engine, DOCUMENT["policies"])
        agents = [await agent_on(engine, f"agent-{n}") for n in range(5)]

        async def work(session, pairs, answers=True):
            await session.prompt(" ".join(dice.choices(WORDS, k=12)))
            for n in range(pairs):
                tool = dice.choices(TOOLS, [8, 2, *[1] * 18])[0]
                arguments = {
                    "recipient": f"p{dice.randrange(99)}@acme.example",
                    "query": dice.choice(WORDS),
                }
                decision = await session.call(tool, arguments, str(n))
                if decision["verdict"] == "ask" and answers:
                    await session.answer(decision, dice.choice(["approve", "deny"]))
                    decision = await session.call(tool, arguments, str(n))
                if decision["verdict"] == "allow":
                    await session.result(
                        tool, {"text": " ".join(dice.choices(WORDS, k=30))}, str(n)
                    )
                clock.offset = min(clock.offset + timedelta(days=DAYS) * 2 / decisions, timedelta())

        left = decisions - long_session
        while left > 0:
            sizes = [dice.choice([2, 5, 10, 40]) for _ in range(min(AT_ONCE, left // 30 + 1))]
            sessions = [
                dice.choice(agents).session(user=f"user-{dice.randrange(200)}") for _ in sizes
            ]
            await asyncio.gather(*map(work, sessions, sizes), PROJECTIONS.catch_up(engine.database))
            left -= sum(2 * size + 1 for size in sizes)
        clock.offset = timedelta()
        await work(agents[0].session(LONG_SESSION, user="user-0"), long_session // 2, answers=False)
        await PROJECTIONS.catch_up(engine.database)
        await ERASURE.catch_up(engine.database)
        await CheckpointSigner(engine).sign_all()
