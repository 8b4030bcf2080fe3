"""Approvals and grants end with their giver's rights or their policy, and with nothing else."""

import json
from datetime import timedelta

import pytest

from backburn.core.control import token_hash
from backburn.core.errors import Unauthenticated
from backburn.core.events import ApprovalAnswered, GrantIssued, PoliciesActivated
from backburn.core.grants import GrantTerms
from backburn.engine import approvals
from backburn.engine.accounts import people, tokens
from backburn.engine.execute import change_control, change_session
from backburn.reports import approval_cards
from backburn.reports.grants import grants_in_force
from backburn.reports.lists import Window
from tests.in_process import ADMIN, activate, agent_on
from tests.running import risk

MAIL = {"to": "a", "body": "b"}
PIN = GrantTerms(["to"], timedelta(hours=1))
POLICIES = {
    "mail": risk("ask", threshold=0),
    "money": risk("ask", threshold=0, guarded_tools=["pay"], entry={"approval": {"quorum": 2}}),
}
TOOLS = {"send_report": {"effect": "send", "destinations": ["to"]}}


async def removed(engine):
    await people.remove_person(engine, ADMIN, "ana")
    await people.add_person(engine, ADMIN, "ana", ["approver"])


async def demoted(engine):
    await people.set_roles(engine, ADMIN, "ana", ["reviewer"])
    await people.set_roles(engine, ADMIN, "ana", ["approver"])


async def revoked(engine):
    await tokens.revoke_tokens(engine, ADMIN, "Ana")
    await tokens.create_token(engine, ADMIN, "Ana", ["approver"])


each_loss = pytest.mark.parametrize("lose", [removed, demoted, revoked])


@pytest.fixture
async def token(engine):
    await activate(engine, POLICIES, tools=TOOLS)
    await people.add_person(engine, ADMIN, "ana", ["approver"])
    return token_hash(await tokens.create_token(engine, ADMIN, "Ana", ["approver"]))


async def live_grants(engine):
    return len((await grants_in_force(engine, ADMIN, Window())).items)


@each_loss
async def test_all_that_someone_gave_ends_on_every_server_and_stays_ended(
    engine, other_engine, token, lose
):
    agent, ana = await agent_on(engine), engine.control.principal(token)
    granted, half = await agent.call("send_report", MAIL, "g"), await agent.call("pay", {}, "p")
    uncollected = await agent.call("send_report", {"to": "z"}, "u")
    await approvals.answer(engine, ana, granted["id"], "approve", grant=PIN)
    await agent.call("send_report", MAIL, "g")
    for ask in (half, uncollected):
        await approvals.answer(engine, ana, ask["id"], "approve")

    await lose(other_engine)  # this server's cache knows nothing of it
    assert (await agent.call("send_report", MAIL))["verdict"] == "ask"
    assert (await agent.call("send_report", {"to": "z"}, "u"))["verdict"] == "ask"
    await agent.answer(half, by="ben")
    assert (await agent.call("pay", {}, "p"))["verdict"] == "ask"
    with pytest.raises(Unauthenticated):
        engine.control.principal(token)
    with pytest.raises(Unauthenticated):  # a request that was already under way
        await approvals.answer(engine, ana, uncollected["id"], "approve")

    ana = engine.control.state.person("ana").principal
    await approvals.answer(engine, ana, half["id"], "approve")
    assert (await agent.call("pay", {}, "p"))["reason"] == "Approved by ben and ana."


@each_loss
async def test_lists_show_it_with_no_request_from_the_agent(engine, other_engine, token, lose):
    agent = await agent_on(engine)
    ask = await agent.call("send_report", MAIL)
    await agent.answer(ask, by="ana", grant=PIN)
    await agent.answer(await agent.call("send_report", {"to": "z"}), by="ben", grant=PIN)
    assert await live_grants(engine) == 2
    assert "granted until" in (await approval_cards.get_card(engine, ADMIN, ask["id"])).outcome
    await lose(other_engine)
    await engine.control.refresh()  # as checking any token does
    assert await live_grants(engine) == 1
    (card,) = (await approval_cards.list_cards(engine, ADMIN, "pending", Window())).items
    assert (card.ask.record.id, card.view()["answered_by"]) == (ask["id"], None)
    assert card.granted_until is None
    assert "ended with a change to their access" in card.outcome


async def test_a_stored_grant_ends_with_its_giver_too(engine, token):
    agent = await agent_on(engine)
    version = int((await agent.call("send_report", MAIL))["id"].rpartition("-")[2])
    issued = GrantIssued(version, "send_report", engine.clock() + PIN.duration, "ana")
    as_stored = [
        (ApprovalAnswered(version, "approve", "ana", "approved"), None),
        (issued, {"pins": {"to": "a"}, "free": ["body"]}),
    ]
    await change_session(engine, agent.id, lambda *_: as_stored)
    assert (await agent.call("send_report", MAIL | {"body": "2"}))["verdict"] == "allow"
    await removed(engine)
    assert (await agent.call("send_report", MAIL | {"body": "3"}))["verdict"] == "ask"


async def test_other_changes_of_access_end_nothing(engine, token):
    agent = await agent_on(engine)
    await agent.answer(await agent.call("send_report", MAIL), by="ana", grant=PIN)
    await tokens.create_token(engine, ADMIN, "ana", ["reviewer"])
    await tokens.revoke_tokens(engine, ADMIN, "ana")
    await people.set_own_password(engine, "ana", "a new password")
    for roles in (["admin"], ["approver", "auditor"], ["approver"]):
        await people.set_roles(engine, ADMIN, "ana", roles)
    assert engine.control.principal(token).may("approve")
    assert (await agent.call("send_report", MAIL | {"body": "2"}))["verdict"] == "allow"


async def test_a_token_keeps_no_power_that_its_person_has_lost(engine):
    await people.add_person(engine, ADMIN, "ana", ["admin"])
    held = token_hash(await tokens.create_token(engine, ADMIN, "ana", ["admin", "auditor"]))
    namesake = await agent_on(engine, "ana")
    await people.set_roles(engine, ADMIN, "ana", ["auditor"])
    assert engine.control.principal(held).roles == ("auditor",)
    await people.remove_person(engine, ADMIN, "ana")
    assert held not in engine.control.state.tokens
    assert (await namesake.call("search"))["verdict"] == "allow"


@pytest.mark.parametrize(
    ("change", "carries_on"),
    [
        ({"tools": TOOLS | {"other": {"effect": "read"}}}, True),
        ({"own_domains": ["acme.example"]}, True),
        ({"policies": {"mail": POLICIES["mail"]}}, True),
        ({"policies": {"mail": POLICIES["mail"] | {"approval": {"timeout": "2h"}}}}, True),
        ({"tools": {"send_report": {"effect": "destroy"}}}, False),
        ({"policies": {"mail": risk("ask", threshold=0, tool_points={})}}, False),
        ({"policies": {"mail": POLICIES["mail"] | {"approval": {"approvers": ["ben"]}}}}, False),
        ({"policies": {"renamed": POLICIES["mail"]}}, False),
    ],
)
async def test_a_grant_or_an_approval_ends_only_with_what_it_answered(
    engine, other_engine, token, change, carries_on
):
    agent = await agent_on(engine)
    await agent.answer(await agent.call("send_report", MAIL), grant=PIN)
    await agent.answer(await agent.call("send_report", {"to": "z"}, "u"))
    await activate(other_engine, **{"policies": POLICIES, "tools": TOOLS} | change)
    assert await live_grants(other_engine) == carries_on
    verdict = "allow" if carries_on else "ask"
    assert (await agent.call("send_report", MAIL | {"body": "2"}))["verdict"] == verdict
    assert (await agent.call("send_report", {"to": "z"}, "u"))["verdict"] == verdict


async def test_a_grant_outlasts_an_upgrade_of_the_packs_but_no_edit_after_it(engine, token):
    agent = await agent_on(engine)
    await agent.answer(await agent.call("send_report", MAIL), grant=PIN)
    corrected = {"send_report": TOOLS["send_report"] | {"content": ["body"]}}
    document = engine.control.state.policy_document | {"tools": corrected}
    source = json.dumps({"policies": POLICIES, "tools": TOOLS})
    upgrade = (
        PoliciesActivated("digest", "upgrade", "cli"),
        {"source": source, "document": document},
    )
    await change_control(engine, lambda _: [upgrade])
    await activate(engine, POLICIES, tools=corrected | {"other": {"effect": "read"}})
    assert (await agent.call("send_report", MAIL | {"body": "2"}))["verdict"] == "allow"
    await activate(engine, POLICIES, tools=TOOLS)
    assert await live_grants(engine) == 0


async def test_a_card_warns_that_its_policy_was_edited_and_gives_no_live_grant(engine, token):
    agent = await agent_on(engine)
    ask = await agent.call("send_report", MAIL)
    await activate(engine, {"mail": risk("ask", threshold=0, tool_points={})}, tools=TOOLS)
    assert "may be asked again" in (await approval_cards.get_card(engine, ADMIN, ask["id"])).outcome
    await agent.answer(ask, grant=PIN)
    assert await live_grants(engine) == 0
