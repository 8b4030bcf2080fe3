"""An approval that is remembered gives its places a good origin, for as long as it should."""

import asyncio
import json
import random
from datetime import timedelta

import pytest

from backburn.audit import erasure
from backburn.audit.checkpoints import CheckpointSigner
from backburn.audit.retention import Retention
from backburn.audit.verification import verify_and_record
from backburn.core.access import Principal
from backburn.core.control import token_hash
from backburn.core.destinations import streams_offered
from backburn.core.errors import Forbidden, Invalid, NotFound, Unauthenticated
from backburn.engine import approvals, destinations
from backburn.engine.accounts import people, tokens
from backburn.engine.upkeep import following_the_log
from backburn.log.sequence import sequence
from backburn.policyset.policy_file import parse_policy_file
from backburn.reports.backtest import backtest
from backburn.reports.projections import PROJECTIONS
from tests.audit.evidence import tamper
from tests.in_process import ADMIN, activate, agent_on

TOOLS = {
    "mail": {"effect": "send", "destinations": ["to"], "content": ["body"]},
    "read_salaries": {"effect": "read", "confidential": True},
    "wipe": {"effect": "destroy", "destinations": ["to"]},
}
ORIGIN = {"use": "provenance"}
BEN = "ben@partner.example"


def mail(session, to=BEN, **more):
    return session.call("mail", {"to": to, "body": str(random.random())}, **more)


async def verdict(session, to=BEN):
    return (await mail(session, to))["verdict"]


async def remember(session, scope="user", to=BEN, by="ana"):
    """Returns the destination's id."""
    ask, engine = await mail(session, to), session.engine
    person = engine.control.state.person(by).principal
    await approvals.answer(engine, person, ask["approval_id"], "approve", remember=scope)
    return streams_offered(await approvals.find_ask(engine, ask["approval_id"]), scope)[0]


def stored(engine, text):
    return any(
        text.encode() in salted for (salted,) in tamper(engine, "SELECT salted FROM contents")
    )


@pytest.fixture
async def agent(engine):
    await activate(engine, {"origin": ORIGIN}, tools=TOOLS)
    await people.add_person(engine, ADMIN, "ana", ["approver"])
    await people.add_person(engine, ADMIN, "ada", ["admin"])
    return await agent_on(engine)


async def test_each_scope_reaches_just_its_own_sessions(engine, agent):
    other_agent, first = await agent_on(engine, "other"), agent.session("first", user="Uma")
    sessions = {
        "the same": first,
        "a sub-agent": agent.session(parent="first"),
        "the user's next": agent.session(user="uma"),
        "the user's, by another agent": other_agent.session(user="UMA"),
        "another user's": agent.session(user="vic"),
        "nobody's": agent.session(),
    }
    for scope, passing in {None: 0, "session": 2, "user": 4, "everyone": 6}.items():
        to = f"{scope}@partner.example"
        ask = await mail(first, to)
        await approvals.answer(engine, ADMIN, ask["approval_id"], "approve", remember=scope)
        verdicts = [await verdict(session, to.upper()) for session in sessions.values()]
        assert verdicts == ["allow"] * passing + ["ask"] * (6 - passing), scope


async def test_sessions_with_no_user_are_one_user_for_each_agent(engine, agent):
    await remember(agent)
    answer = await mail(agent.session())
    assert answer["reason"] == "It goes to a known destination, remembered by ana."
    assert await verdict(agent.session(user="uma")) == "ask"
    assert await verdict(await agent_on(engine, "other")) == "ask"


async def test_it_gives_a_good_origin_and_nothing_more(engine, agent):
    await remember(agent)
    both = await mail(agent, [BEN, "eve@evil.example"])
    assert both["verdict"] == "ask" and "eve@" in both["reason"] and BEN not in both["reason"]
    assert (await agent.call("wipe", {"to": BEN}))["verdict"] == "ask"
    await agent.call("read_salaries")
    held = await mail(agent)
    assert held["verdict"] == "ask" and "no good origin" not in held["reason"]
    await activate(engine, {"origin": ORIGIN | {"with": {"action": "deny"}}}, tools=TOOLS)
    assert await verdict(agent.session()) == "deny"


async def test_a_request_that_is_held_for_more_than_its_place_is_still_released(agent):
    await agent.call("read_salaries")
    arguments = {"to": BEN, "body": "the figures"}
    await agent.answer(await agent.call("mail", arguments, "1"), remember="user")
    assert (await agent.call("mail", arguments, "1"))["verdict"] == "allow"
    assert await verdict(agent) == "ask"
    assert await verdict(agent.session()) == "allow"


@pytest.mark.parametrize(
    "approval, passes",
    [
        ({"approvers": ["Ana", "cfo"]}, True),
        ({"approvers": ["cfo"]}, False),
        ({"quorum": 2}, False),
        ({"bar_user": True}, False),
    ],
)
async def test_it_answers_only_what_its_giver_could_have(engine, agent, approval, passes):
    await remember(agent.session(user="ana"))
    await activate(engine, {"origin": ORIGIN | {"approval": approval}}, tools=TOOLS)
    assert (await verdict(agent.session(user="ana")) == "allow") == passes


async def test_an_answer_that_cannot_be_remembered_is_refused_whole(engine, agent):
    ask = await mail(agent)
    with pytest.raises(Forbidden, match="admin"):
        await agent.answer(ask, remember="everyone")
    with pytest.raises(Invalid, match="Only an approval"):
        await agent.answer(ask, "deny", remember="user")
    was_admin = engine.control.state.person("ada").principal
    await people.set_roles(engine, ADMIN, "ada", ["approver"])
    with pytest.raises(Unauthenticated):
        await approvals.answer(
            engine, was_admin, ask["approval_id"], "approve", "", None, "everyone"
        )
    await remember(agent, by="ada")  # the role that is left still serves
    await activate(engine, {"origin": ORIGIN | {"approval": {"quorum": 2}}}, tools=TOOLS)
    with pytest.raises(Invalid, match="approve alone"):
        await agent.answer(await mail(agent), remember="user")


async def test_remembering_a_card_with_no_place_only_approves_it(agent):
    await agent.answer(await agent.call("wipe", id="1"), remember="user")
    assert (await agent.call("wipe", id="1"))["verdict"] == "allow"
    assert (await agent.call("wipe"))["verdict"] == "ask"
    assert not agent.engine.cache.peek(agent.id).state.remembered


async def test_it_expires_after_90_days_without_use(agent, clock):
    await remember(agent)
    for _ in range(2):
        clock.advance(days=89, hours=23)
        assert await verdict(agent.session()) == "allow"
    clock.advance(days=90)
    assert await verdict(agent.session()) == "ask"
    await remember(agent.session())
    assert await verdict(agent.session()) == "allow"


async def test_it_ends_with_the_role_that_it_needed(engine, agent):
    await remember(agent, "everyone", "all@partner.example", by="ada")
    await remember(agent, "user", "one@partner.example", by="ada")
    await people.set_roles(engine, ADMIN, "ada", ["approver"])
    await people.set_roles(engine, ADMIN, "ada", ["admin"])
    assert await verdict(agent, "all@partner.example") == "ask"
    assert await verdict(agent, "one@partner.example") == "allow"
    await people.remove_person(engine, ADMIN, "ada")
    assert await verdict(agent, "one@partner.example") == "ask"


async def test_it_ends_with_the_token_that_gave_it(engine, agent):
    token = await tokens.create_token(engine, ADMIN, "bot", ["approver"])
    bot = engine.control.principal(token_hash(token))
    ask = await mail(agent)
    await approvals.answer(engine, bot, ask["approval_id"], "approve", remember="user")
    await tokens.revoke_tokens(engine, ADMIN, "bot")
    assert await verdict(agent) == "ask"


async def test_only_a_known_destination_can_be_forgotten(engine, agent):
    id = await remember(agent)
    with pytest.raises(Forbidden):
        await destinations.forget(engine, Principal("agent", ("agent",)), id)
    await destinations.forget(engine, Principal("rae", ("reviewer",)), id)
    assert await verdict(agent) == "ask"
    for other in (id, agent.id, "0" * 32, "x"):
        with pytest.raises(NotFound):
            await destinations.forget(engine, ADMIN, other)


async def test_two_servers_agree_with_a_plain_model(engine, other_engine, agent, clock):
    dice, known, ids = random.Random(15), {}, {}
    await other_engine.control.refresh()
    for _ in range(150):
        key = user, to = dice.choice("uv"), f"{dice.choice('ab')}@partner.example"
        session = agent.session(user=user).through(dice.choice([engine, other_engine]))
        is_known = key in known and (clock() - known[key]).days < 90
        match dice.choice(["call", "call", "change", "wait"]):
            case "call":
                assert (await verdict(session, to) == "allow") == is_known
                known |= {key: clock()} if is_known else {}
            case "change" if is_known:
                await destinations.forget(session.engine, ADMIN, ids[key])
                del known[key]
            case "change":
                ids[key], known[key] = await remember(session, to=to), clock()
            case "wait":
                clock.advance(days=dice.choice([1, 40]))


async def test_parallel_sessions_renew_it_once(engine, other_engine, agent, clock):
    id = await remember(agent)
    await other_engine.control.refresh()
    clock.advance(days=1)
    sessions = [agent.session().through(each) for each in [engine, other_engine] * 20]
    assert set(await asyncio.gather(*map(verdict, sessions))) == {"allow"}
    assert tamper(engine, f"SELECT count(*) FROM events WHERE stream = '{id}'") == [(2,)]


async def test_other_requests_that_wait_at_the_place_go_ahead(engine, other_engine, agent):
    await other_engine.control.refresh()
    following = following_the_log(other_engine)
    await following.work()
    sessions = [agent, agent.session(), agent.session().through(other_engine)]
    waiting = [asyncio.create_task(mail(session, wait=30)) for session in sessions]
    stranger = asyncio.create_task(mail(agent.session(user="vic"), wait=30))
    while len(engine.waiting.streams) + len(other_engine.waiting.streams) < 4:
        await asyncio.sleep(0.01)
    await remember(agent)
    await sequence(engine.database)
    await following.work()
    answers = await asyncio.wait_for(asyncio.gather(*waiting), 10)
    assert [answer["verdict"] for answer in answers] == ["allow"] * 3
    engine.waiting.stop_holding()
    assert (await stranger)["verdict"] == "ask"


async def test_a_request_goes_ahead_once_a_wider_place_is_known(engine, agent):
    tools = {"fetch": {"effect": "fetch", "destinations": ["url"]}} | TOOLS
    await activate(engine, {"origin": ORIGIN}, tools=tools)
    reading = asyncio.create_task(agent.call("fetch", {"url": "https://in.example/a"}, wait=30))
    while not engine.waiting.streams:
        await asyncio.sleep(0.01)
    await remember(agent.session(), to="https://in.example/b")
    assert (await asyncio.wait_for(reading, 10))["verdict"] == "allow"


async def test_erasing_a_user_erases_all_that_came_from_their_cards(engine, agent):
    await remember(agent.session(user="uma"))
    await remember(agent.session(user="uma"), "everyone", "all@partner.example", by="ada")
    await remember(agent.session(user="vic"), to="kept@other.example")
    await remember(agent.session(user="Uma"), to="spelt@otherwise.example")
    await erasure.erase_user(engine, ADMIN, "uma")
    assert not stored(engine, "partner.example")
    assert await verdict(agent.session(user="uma"), "spelt@otherwise.example") == "ask"
    assert await verdict(agent.session(user="uma")) == "ask"
    assert await verdict(agent.session(user="vic"), "all@partner.example") == "ask"
    assert await verdict(agent.session(user="vic"), "kept@other.example") == "allow"
    await CheckpointSigner(engine).sign_all()
    assert (await verify_and_record(engine, ADMIN)).problem is None
    envelopes = b"".join(each for (each,) in tamper(engine, "SELECT envelope FROM events"))
    assert b"partner" not in envelopes


async def test_it_outlasts_its_session_s_retention_but_not_its_user(engine, agent):
    old = agent.session(user="uma")
    await remember(old)
    await remember(old, "session", "once@elsewhere.example")
    await erasure.erase_session_tree(engine, old.id, "retention", "retention")
    await erasure.ERASURE.catch_up(engine.database)
    assert stored(engine, BEN) and not stored(engine, "once@")
    assert await verdict(agent.session(user="uma")) == "allow"
    await erasure.erase_user(engine, ADMIN, "uma")
    assert not stored(engine, BEN)


async def test_retention_erases_its_name_once_it_has_long_ended(engine, agent, clock):
    retention = Retention(engine, timedelta(days=30))
    await destinations.forget(engine, ADMIN, await remember(agent, to="old@forgotten.example"))
    await remember(agent)
    for days, kept in ((29, 2), (2, 1), (88, 1), (2, 0)):
        clock.advance(days=days)
        await PROJECTIONS.catch_up(engine.database)
        await retention.erase_ended_destinations()
        assert tamper(engine, "SELECT count(*) FROM destinations") == [(kept,)]


async def test_a_backtest_knows_what_was_known_at_the_time(engine, agent):
    async def changes(entry):
        source = json.dumps({"tools": TOOLS, "policies": {"origin": entry}})
        reports = backtest(engine, ADMIN, parse_policy_file(source, "test"))
        return [change.decision_id async for report in reports for change in report.changed]

    id = await remember(agent)
    passed = [await mail(agent.session())]
    await destinations.forget(engine, ADMIN, id)
    await remember(agent.session())
    passed.append(await mail(agent.session()))
    await people.remove_person(engine, ADMIN, "ana")
    assert await verdict(agent.session()) == "ask"
    assert await changes(ORIGIN) == []
    assert await changes(ORIGIN | {"approval": {"quorum": 2}}) == [each["id"] for each in passed]
