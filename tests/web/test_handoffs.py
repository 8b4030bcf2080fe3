"""Work that one agent hands to another carries its state, and never loses it unnoticed."""

import asyncio

import pytest

from backburn.client import Backburn, Blocked, Session
from tests.running import risk

POLICIES = {
    "risk": risk(),
    "reads only": {"use": "call_limit", "agents": ["reader"], "with": {"limit": 3}},
    "mails": {"use": "call_limit", "agents": ["mailer"], "with": {"limit": 1, "tools": ["draft"]}},
}


def ticket(server, session, to="mailer", status=200):
    reply = server.post("/v1/handoffs", {"session": session.name, "to": to}, session.agent, "agent")
    assert reply.status_code == status, reply.text
    return reply.json().get("parent")


def test_naming_another_agents_session_is_refused(server):
    first = server.session("reader").read_twice()
    for parent in (first.name, first.id):
        refusal = server.session("mailer", parent=parent).call("send_report", status=409)
        assert "/v1/handoffs" in refusal["detail"]
    between = server.session("mailer", parent="new", ancestors=[first.name, "newer"])
    between.call("send_report", status=409)


def test_a_ticket_joins_the_tree_and_each_agent_keeps_its_own_policies(server):
    server.token("mailer", "agent")
    first = server.session("reader").read_twice()
    second = server.session("mailer", parent=ticket(server, first))
    assert second.call("send_report")["verdict"] == "deny"
    assert second.child().call("send_report")["verdict"] == "deny"
    turns = [(second, "draft"), (first, "search"), (second, "search"), (second, "draft")]
    assert [who.call(tool)["verdict"] for who, tool in turns] == ["allow", "deny", "allow", "deny"]


def test_a_ticket_is_for_one_agent_and_one_session(server):
    server.token("mailer", "agent")
    first, other = server.session("reader").read_twice(), server.session("reader").read_twice()
    given = ticket(server, first)
    server.session("thief", parent=given).call("search", status=403)
    server.session("mailer", parent=given.replace(first.id, other.id)).call("search", status=403)
    for damaged in (f" {given}", f'"{given}"', given.removeprefix("handoff:")):
        server.session("mailer", parent=damaged).call("search", status=403)
    ticket(server, first, to="nobody", status=404)
    ticket(server, server.session("reader"), status=404)


@pytest.mark.parametrize(
    "hand_off",
    [Session.hand_off, lambda session, to: asyncio.run(session.ahand_off(to))],
    ids=["sync", "async"],
)
def test_the_sdk_hands_off(server, hand_off):
    with (
        Backburn(server.url, server.token("reader", "agent")) as reader,
        Backburn(server.url, server.token("mailer", "agent")) as mailer,
    ):
        first = reader.session()
        for _ in range(2):
            first.invoke("read_document", {}, str)
        second = mailer.session(parent=hand_off(first, "mailer")).child()
        with pytest.raises(Blocked, match="denied"):
            second.invoke("send_report", {}, str)
