"""A card's look-ups read a few rows each, however many destinations are known and however alike."""

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles

from backburn.log.database import Database
from backburn.reports.approval_cards import get_card
from backburn.reports.projections import PROJECTIONS
from tests.audit.evidence import tamper
from tests.in_process import ADMIN, activate, agent_on

# Every copy has the original's place and domain, so most rows share the values that are looked up.
COPIES = """
    INSERT INTO destinations
    SELECT md5(n::text)::uuid, version, position, at, kind, place, scope, md5(n::text)::uuid, agent,
        "user", session, giver, control, is_for_any_approver, expires_at, uses, used_at,
        forgotten_at, forgotten_by, name, spelling, domain
    FROM destinations, generate_series(1, 20000) AS n;
    INSERT INTO likenesses
    SELECT (SELECT min(key) FROM likenesses), n FROM generate_series(1, 20000) AS n;
    INSERT INTO place_counts SELECT n::text, 1, now(), 0, null FROM generate_series(1, 20000) AS n;
    ANALYZE destinations, likenesses, place_counts
"""


class Explain(sa.Executable, sa.ClauseElement):
    inherit_cache = False

    def __init__(self, query):
        self.query = query


@compiles(Explain)
def _(explain, compiler, **options):
    return f"EXPLAIN (ANALYZE, FORMAT JSON) {compiler.process(explain.query, **options)}"


def rows_read(node):
    own = node["Actual Rows"] + node.get("Rows Removed by Filter", 0)
    own = own * node["Actual Loops"] if "Relation Name" in node else 0
    return own + sum(map(rows_read, node.get("Plans", ())))


async def test_a_card_reads_few_of_20_000_destinations(engine, monkeypatch):
    await activate(engine, {"places": {"use": "going_to"}})
    agent = await agent_on(engine)
    ask = await agent.call("go", {"kind": "address", "names": ["kim@partner.example"]})
    await agent.answer(ask, remember="session")
    await PROJECTIONS.catch_up(engine.database)
    tamper(engine, COPIES)
    rows_by_index, counts = Database.rows_by_index, []

    async def explained(database, query):
        (((plan,),),) = await rows_by_index(database, Explain(query))
        counts.append(rows_read(plan["Plan"]))
        return await rows_by_index(database, query)

    monkeypatch.setattr(Database, "rows_by_index", explained)
    names = ["kim@partner.example", "kin@partner.example", "jo@partner.org", "new@other.example"]
    ask = await agent.session().call("go", {"kind": "address", "names": names})
    card = await get_card(engine, ADMIN, ask["approval_id"])
    assert [place.is_suspect for place in card.places] == [False, True, True, False]
    assert len(counts) == 4 and max(counts) < 200, counts
