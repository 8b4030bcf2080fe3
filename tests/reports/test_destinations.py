"""The list of known destinations, and what a card says of its places."""

import pytest
import sqlalchemy as sa

from backburn.audit.erasure import erase_session, erase_user
from backburn.core.access import Principal
from backburn.core.control import token_hash
from backburn.core.errors import Forbidden, NotFound
from backburn.engine import approvals
from backburn.engine.accounts.tokens import create_token, revoke_tokens
from backburn.engine.destinations import forget
from backburn.reports import approval_cards
from backburn.reports.approval_cards import get_card, list_cards
from backburn.reports.destinations import (
    DestinationFilter,
    ended_before,
    get_destination,
    list_destinations,
)
from backburn.reports.lists import Window
from backburn.reports.projections import PROJECTIONS
from backburn.reports.tables import destinations, likenesses, place_counts
from backburn.subscriptions import rebuild
from tests.in_process import ADMIN, activate, agent_on

BO, CY = Principal("bo", ("approver",)), Principal("cy", ("approver",))
AUDITOR, REVIEWER = Principal("au", ("auditor",)), Principal("rae", ("reviewer",))
POLICIES = {
    "places": {"use": "going_to", "agents": ["agent"]},
    "private": {"use": "going_to", "agents": ["payroll"], "approval": {"approvers": ["bo"]}},
}


@pytest.fixture
async def agent(engine):
    await activate(engine, POLICIES, own_domains=["ourfirm.example"])
    return await agent_on(engine)


def go(session, *names, kind="address", **more):
    return session.call("go", {"kind": kind, "names": list(names), **more})


async def remember(session, *names, scope="user", by=BO, comment="", **more):
    ask = await go(session, *names, **more)
    await approvals.answer(session.engine, by, ask["approval_id"], "approve", comment, None, scope)
    return ask


async def listed(engine, person=REVIEWER, **where):
    return (await list_destinations(engine, person, DestinationFilter(**where), Window())).items


async def names(engine, person=REVIEWER, **where):
    return [each.name for each in await listed(engine, person, **where)]


async def histories(session, *places, person=BO, **more):
    ask = await go(session, *places, **more)
    card = await get_card(session.engine, person, ask["approval_id"])
    return [place.history for place in card.places]


async def contents_of(engine):
    await PROJECTIONS.catch_up(engine.database)
    tables = destinations, likenesses, place_counts
    return [set(await engine.database.rows(sa.select(table))) for table in tables]


async def test_the_list_follows_a_destination_from_its_card_to_its_end(engine, agent, clock):
    ana = agent.session(user="ana")
    ask = await remember(ana, "kim@partner.example", comment="Our supplier.")
    await remember(ana, "docs.example", kind="site", scope="session")
    token = await create_token(engine, ADMIN, "Dee", ["admin"])
    dee = engine.control.state.tokens[token_hash(token)]
    await remember(ana, "100%_sure\0\ud800", kind="name", scope="everyone", by=dee.principal)
    await remember(ana, "/srv/shop", kind="folder")
    folder, odd, site, kim = await listed(engine)
    assert (kim.kind, kim.scope, kim.user, kim.by) == ("address", "user", "ana", "bo")
    assert (kim.approval_id, kim.comment) == (ask["approval_id"], "Our supplier.")
    assert (kim.uses, kim.last_used_at, (kim.expires_at - kim.at).days) == (0, None, 90)
    assert odd.name == "100%_sure\0\ud800"
    for where, expected in [
        ({"name": "PARTNER"}, [kim]),
        ({"name": "%"}, [odd]),
        ({"kind": "site"}, [site]),
        ({"scope": "user", "user": "ANA", "session": ana.id}, [folder, kim]),
        ({"by": "dee"}, [odd]),
        ({"agent": "other"}, []),
        ({"status": "ended"}, []),
    ]:
        assert await listed(engine, **where) == expected, where
    first = await list_destinations(engine, REVIEWER, DestinationFilter(), Window(None, 3))
    rest = await list_destinations(engine, REVIEWER, DestinationFilter(), Window(int(first.next)))
    assert (rest.items, rest.next) == ([kim], None)

    await forget(engine, CY, folder.id)
    await revoke_tokens(engine, ADMIN, dee.id)
    clock.advance(days=60)
    for _ in range(2):
        assert (await go(agent.session(user="ana"), kim.name))["verdict"] == "allow"
    clock.advance(days=20)
    assert [each.status for each in await listed(engine, status="all")] == [
        "forgotten",
        "withdrawn",
        "known",
        "known",
    ]
    clock.advance(days=20)
    (used,) = await listed(engine)
    assert (used.id, used.uses, (used.expires_at - used.last_used_at).days) == (kim.id, 2, 89)
    assert (await get_destination(engine, REVIEWER, site.id)).status == "expired"
    assert (await get_destination(engine, REVIEWER, folder.id)).forgotten_by == "cy"
    assert set(await ended_before(engine.database, clock(), 10)) == {folder.id, odd.id, site.id}

    await remember(agent.session(user="ana"), "/srv/shop", kind="folder", by=CY)
    again = (await listed(engine))[0]
    assert (again.id, again.by, again.forgotten_by) == (folder.id, "cy", None)
    before = await contents_of(engine)
    await rebuild(engine.database)
    assert await contents_of(engine) == before


async def test_a_name_is_seen_only_by_those_who_may_see_its_card(engine, agent):
    payroll = (await agent_on(engine, "payroll")).session(user="ana")
    await remember(payroll, "union@lawyers.example", comment="In confidence.")
    await remember(agent.session(), "kim@partner.example")
    everything = ["kim@partner.example", "union@lawyers.example"]
    assert await names(engine, REVIEWER) == await names(engine, BO) == everything
    assert await names(engine, CY) == ["kim@partner.example", None]
    assert await names(engine, AUDITOR) == [None, None]
    assert "confidence" not in repr(await listed(engine, CY))
    assert await names(engine, CY, name="lawyers") == await names(engine, AUDITOR, name="@") == []
    with pytest.raises(Forbidden):
        await listed(engine, Principal("agent", ("agent",)))

    ask = await go(agent.session(), "union@lawyer.example")
    seen = {p.name: (await get_card(engine, p, ask["approval_id"])).view() for p in (BO, CY)}
    assert seen["bo"]["places"][0]["history"]["looks_like"]["name"] == "union@lawyers.example"
    assert seen["cy"]["places"][0]["history"]["looks_like"] == {
        "how": "one_edit",
        "kind": "address",
        "name": None,
        "destination_id": None,
    }
    unasked = (await get_card(engine, AUDITOR, ask["approval_id"])).view()
    assert (unasked["places"], unasked["may_remember"]) == ([], [])


async def test_erasure_leaves_nothing_that_came_from_a_name(engine, agent):
    ana, ben = agent.session(user="ana"), agent.session(user="ben")
    await remember(ben, "lee@partner.example")
    only_bens = await contents_of(engine)
    await remember(ana, "kim@partner.example", "lee@partner.example", "doc@clinic.example")
    gone = (await listed(engine))[0]
    await erase_user(engine, ADMIN, "ana")
    assert await contents_of(engine) == only_bens
    await rebuild(engine.database)
    assert await contents_of(engine) == only_bens
    for id in (gone.id, "not an id"):
        with pytest.raises(NotFound):
            await get_destination(engine, ADMIN, id)
    await erase_session(engine, ADMIN, ben.id)
    assert await contents_of(engine) == [set(), set(), set()]


async def test_a_card_says_who_has_met_its_places_and_what_they_look_like(
    engine, agent, monkeypatch
):
    ana, ben = agent.session(user="ana"), agent.session(user="ben")
    await remember(ana, "kim@partner.example", "old@former.example")
    await forget(engine, BO, (await listed(engine, name="former"))[0].id)
    await go(ana, "kim@partner.example")
    await ana.answer(await go(ana, "eve@rival.example"), "deny")
    await go(ana, "held@unanswered.example")

    places = ["kim@partner.example", "eve@rival.example", "held@unanswered.example"]
    met, refused, new = await histories(ben, *places)
    assert (met.allowed, met.refused, met.is_known, met.is_known_to_others) == (1, 0, False, True)
    assert (refused.allowed, refused.refused, refused.is_known_to_others) == (0, 1, False)
    assert (new.allowed, new.refused, new.is_known_to_others) == (0, 0, False)
    assert [each.looks_like for each in (met, refused, new)] == [None] * 3
    (known,) = await histories(ana, "kim@partner.example", is_confidential=True)
    assert (known.is_known, known.is_known_to_others) == (True, False)

    async def likenesses_of(*places, **more):
        found = [each.looks_like for each in await histories(ana, *places, **more)]
        return [each and (each.how, each.name) for each in found]

    expected = {
        "kim@p\u0430rtner.example": ("characters", "kim@partner.example"),
        "kin@partner.example": ("one_edit", "kim@partner.example"),
        "sales@partner.org": ("elsewhere", "kim@partner.example"),
        "boss@ourfirrn.example": ("characters", "ourfirm.example"),
        "boss@ourfirm.example": None,
        "sales@partner.example": None,
        "old@formers.example": None,
    }
    assert await likenesses_of(*expected) == list(expected.values())
    url = "https://partner.example.other.example/login"
    assert await likenesses_of("other.example", kind="site", url=url) == [
        ("subdomain", "kim@partner.example")
    ]
    # Reading from a domain does not make it a good place for mail, but mail that is known does.
    await remember(ana, "partner.org", kind="site")
    assert await likenesses_of("jo@partner.org") == [("elsewhere", "kim@partner.example")]
    await remember(ana, "jo@partner.org")
    assert await likenesses_of("sam@partner.org") == [None]

    monkeypatch.setattr(approval_cards, "_PLACES_CHECKED", 3)
    cards = (await list_cards(engine, BO, "pending", Window())).items
    assert sum(bool(place.history) for card in cards for place in card.places) == 3
