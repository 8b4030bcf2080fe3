"""A confined program's many requests, and the few cards that come of them."""

import pytest

from backburn.core import limits
from backburn.core.errors import IdReused, Invalid
from backburn.core.events import ApprovalRule, PersonRemoved, PersonSaved, SessionStopped
from backburn.core.verdicts import Judgement
from tests.core.specification import says, told

ABOUT_SITE = Judgement("ask", is_about_site=True)
NEW_SITE = says("ask", judgement=ABOUT_SITE, topics=("site",))
A_SECRET = says("ask", topics=("secret", "site"))


def request(spec, id, *found, url=None, method="GET", confined=True, **more):
    arguments = {"method": method, "url": url or f"https://new.example/{id}", **more}
    return spec.call(
        id, *(found or [NEW_SITE]), tool="network.request", arguments=arguments, confined=confined
    )


def cards(spec):
    return list(spec.state.approvals)


def test_reads_from_one_site_share_a_card_whose_approval_lets_them_all_through(spec):
    for id in "abc":
        request(spec, id)
    assert len(cards(spec)) == 1
    assert told(spec.answer()) == ["approval.answered", "grant.issued"]
    assert [told(request(spec, id)) for id in "cabd"] == [["allow"]] * 4
    assert [each.ending for each in spec.state.approvals.values()] == ["released"]
    spec.wait(hours=8)
    assert told(request(spec, "e")) == ["ask"]


@pytest.mark.parametrize(
    "other",
    [
        {"url": "https://other.example/"},
        {"url": "https://new.example:8443/"},
        {"url": "http://new.example/"},
        {"method": "POST"},
        {"body": "data"},
        {"upgrade": True},
        {"withheld": ["MY_KEY"]},
        {"headers": {"X-HTTP-Method-Override": "DELETE"}},
        {"confined": False},
    ],
    ids=str,
)
def test_a_sites_card_and_its_grant_cover_nothing_else(spec, other):
    request(spec, "a")
    site = spec.reply
    request(spec, "b", **other)
    spec.answer(ask=site)
    request(spec, "b", **other)
    assert spec.reply.decision.verdict == "ask"
    assert told(request(spec, "c", **other)) == ["ask"]


def test_a_read_that_is_asked_about_for_more_than_its_site_has_an_exact_card(spec):
    request(spec, "a")
    site = spec.reply
    spec.answer(ask=site)
    for id, found in [("b", [A_SECRET]), ("c", [NEW_SITE, says("ask", "rules")])]:
        assert told(request(spec, id, *found)) == ["ask"]
        assert told(spec.answer()) == ["approval.answered"]
    assert [card.for_site for card in spec.state.approvals.values()] == [True, False, False]
    assert told(request(spec, "e", NEW_SITE, says("deny", "rules"))) == ["deny"]


def test_a_send_collects_its_approval_once_under_a_new_id(spec):
    send = {"url": "https://new.example/", "method": "POST", "body": "one"}
    request(spec, "a", **send)
    spec.answer()
    assert told(request(spec, "b", **send | {"body": "two"})) == ["ask"]
    assert told(request(spec, "c", **send)) == ["allow"]
    assert told(request(spec, "d", **send)) == ["ask"]


def test_connections_to_one_port_share_a_card_and_pushes_do_not(spec):
    def connect(id, **more):
        arguments = {"host": "db.example", "port": 22, **more}
        return told(
            spec.call(id, NEW_SITE, tool="network.connect", arguments=arguments, confined=True)
        )

    connect("a")
    spec.answer()
    assert connect("b") == connect("c") == ["allow"]
    assert connect("d", port=23) == connect("e", repository="db.example/a/b") == ["ask"]
    assert connect("f", push={"repository": "db.example/a/b", "refs": []}) == ["ask"]


def test_the_denial_of_a_site_stands_for_retries_until_a_person_next_speaks(spec):
    request(spec, "a")
    request(spec, "b")
    assert told(spec.answer("deny", comment="Use the mirror.")) == [
        "approval.answered",
        "deny",
        "deny",
    ]
    assert told(request(spec, "c")) == told(request(spec, "d", method="POST")) == ["deny"]
    assert spec.reply.decision.reason == "Denied by bo."
    assert spec.reply.content["comment"] == "Use the mirror."
    assert told(request(spec, "e", says("allow"))) == ["allow"]
    spec.prompt(author="model")
    assert told(request(spec, "f")) == ["deny"] and len(cards(spec)) == 1
    spec.prompt()
    assert told(request(spec, "g")) == ["ask"]


def test_the_denial_of_a_send_stands_for_that_send_for_an_hour(spec):
    send = {"url": "https://new.example/", "method": "POST"}
    request(spec, "a", **send)
    spec.answer("deny")
    assert told(request(spec, "b", **send)) == ["deny"]
    assert told(request(spec, "c", **send, body="mended")) == ["ask"]
    spec.wait(hours=1)
    assert told(request(spec, "d", **send)) == ["ask"]


@pytest.mark.parametrize("methods", [("GET", "POST"), ("POST", "GET")], ids="-".join)
def test_a_hundred_reads_and_sends_make_one_card_whose_approval_lets_no_other_send_out(
    spec, methods
):
    for n in range(100):
        assert told(request(spec, f"a{n}", method=methods[n % 2])) == ["ask"]
    (card,) = cards(spec)
    send = f"a{2 + methods.index('POST')}"
    assert told(request(spec, send, method="POST")) == []
    assert spec.reply.decision.behind == card
    spec.answer(ask=spec.past.entry(card))
    assert told(request(spec, send, method="POST")) == ["ask"] and len(cards(spec)) == 2
    spec.answer()
    assert told(request(spec, send, method="POST")) == ["allow"]


def test_what_waits_behind_a_card_is_denied_with_it_and_has_its_own_after_an_expiry(spec):
    for id in "ab":
        request(spec, id, method="POST")
    spec.answer("deny", ask=spec.past.entry(cards(spec)[0]))
    assert told(request(spec, "b", method="POST")) == ["deny"]
    assert "waited behind" in spec.reply.decision.reason
    for id in "cd":
        request(spec, id, method="POST")
    spec.wait(hours=1)
    assert told(request(spec, "d", method="POST")) == ["ask"] and len(cards(spec)) == 3


def test_what_waits_behind_a_card_is_judged_again_after_a_policy_change_or_a_stop(spec):
    for id in "abc":
        request(spec, id, method="POST")
    spec.activate(guard="other terms")
    assert told(request(spec, "b", says("deny"), method="POST")) == ["deny"]
    spec.happened(SessionStopped("bo"), {"comment": "A drill."})
    assert told(request(spec, "c", method="POST")) == ["deny"]


def test_reads_stop_waiting_behind_a_send_that_nobody_answers(spec):
    for id, method in zip("abc", ("POST", "GET", "POST"), strict=True):
        request(spec, id, method=method)
    spec.wait(seconds=30)
    assert told(request(spec, "c", method="POST")) == ["ask"] and len(cards(spec)) == 1
    assert told(request(spec, "c", method="POST")) == []
    assert told(request(spec, "b")) == ["ask"] and spec.reply.decision.for_site
    spec.answer()
    assert told(request(spec, "b")) == ["allow"]
    for id in "ac":
        request(spec, id, method="POST")
        assert spec.reply.decision.verdict == "ask" and len(cards(spec)) == 2


def test_a_read_that_is_granted_leaves_the_sites_next_card_waiting(spec):
    request(spec, "a")
    spec.answer()
    request(spec, "a")
    request(spec, "b", says("ask", judgement=ABOUT_SITE, topics=("site", "masked")))
    assert told(request(spec, "c")) == ["allow"]
    assert spec.state.approvals[cards(spec)[1]].is_waiting


def test_after_a_few_denials_sends_that_all_differ_get_no_card(spec):
    for n in range(limits.DENIALS_PER_SITE):
        request(spec, f"a{n}", method="POST")
        spec.answer("deny")
    assert told(request(spec, "b", method="POST")) == ["deny"]
    assert "nobody was asked" in spec.reply.decision.reason
    assert told(request(spec, "read")) == ["ask"]


def test_a_flood_is_remembered_neither_by_its_card_nor_as_running(spec, monkeypatch):
    monkeypatch.setattr(limits, "REQUESTS_PER_CARD", 2)
    for id in "abcd":
        request(spec, id)
    (card,) = spec.state.approvals.values()
    assert len(card.waiters) == 2
    spec.answer(ask=spec.past.entry(card.version))
    assert [told(request(spec, id)) for id in "dcba"] == [["allow"]] * 4
    assert not spec.state.running.loose
    assert told(request(spec, "a")) == [] and spec.reply.decision.verdict == "allow"
    spec.wait(minutes=2)
    assert told(request(spec, "a")) == ["deny"]


def test_a_site_that_needs_two_people_lasts_only_while_both_may_approve(spec):
    for name in ("bo", "cy"):
        spec.happened_to_control(PersonSaved(name, ("approver",), "admin"))
    of_two = says("ask", judgement=ABOUT_SITE, rule=ApprovalRule(quorum=2))
    request(spec, "a", of_two)
    assert told(spec.answer(by="bo")) == ["approval.answered"]
    assert told(spec.answer(by="cy")) == ["approval.answered", "grant.issued"]
    assert told(request(spec, "b", of_two)) == told(request(spec, "c", of_two)) == ["allow"]
    spec.happened_to_control(PersonRemoved("bo", "admin"))
    assert told(request(spec, "d", of_two)) == ["grant.revoked", "ask"]


def test_a_sites_approval_does_not_answer_a_policy_that_was_edited_since(spec):
    request(spec, "a")
    spec.answer()
    spec.activate(guard="other terms")
    assert told(request(spec, "b")) == ["grant.revoked", "ask"]


def test_a_site_takes_no_other_grant(spec):
    request(spec, "a")
    with pytest.raises(Invalid, match="covers its site"):
        spec.answer(pin=["url"])


def test_what_was_approved_or_granted_for_inside_is_of_no_use_outside(spec):
    spec.call("a", says("ask"), confined=True)
    spec.answer(pin=["to"])
    assert told(spec.call("b", says("ask"))) == ["ask"]
    assert spec.sweep() == []
    with pytest.raises(IdReused):
        spec.call("a", says("ask"))
    assert told(spec.call("c", says("ask"), confined=True)) == ["allow"]


def test_a_call_names_its_command_which_is_no_part_of_what_is_approved(spec):
    spec.call("make")
    command = spec.reply.record
    (ask,) = spec.call("a", says("ask"), tool="other", during=command.id)
    assert ask.during == command.version
    spec.answer()
    assert told(spec.call("b", says("ask"), tool="other")) == ["allow"]
    for stray in (f"{command.stream}-99", f"{'a' * 32}-1"):
        with pytest.raises(Invalid, match="same session tree"):
            spec.call("c", during=stray)


@pytest.mark.parametrize(
    "wrong",
    [
        {"url": "ftp://a.example/"},
        {"url": "https://docs.example@evil.example/"},
        {"url": "https://docs.example\\.evil.example/"},
        {"url": "https://a.example:70000/"},
        {"url": 7},
        {"service": "anything"},
        {"body_unread": "no"},
        {"push": {"repository": "a", "refs": [{"name": "x", "change": "merge"}]}},
    ],
    ids=str,
)
def test_a_malformed_request_is_refused(spec, wrong):
    with pytest.raises(Invalid, match=r"network\.request"):
        request(spec, "a", **wrong)
