"""A page that changes under someone's hands never does what they did not mean."""

import pytest
from playwright.sync_api import expect

from tests.running import risk

POLICIES = {
    "mail": risk("ask", threshold=0),
    "brief": risk(
        "ask", threshold=0, guarded_tools=["post"], entry={"approval": {"timeout": "4s"}}
    ),
    "money": risk("ask", threshold=0, guarded_tools=["pay"], entry={"approval": {"quorum": 2}}),
}
WORDS = "ja jd kja, just ask jack and dad"


@pytest.fixture(autouse=True)
def empty_queue(server):
    for ask in server.get("/v1/approvals", status="pending")["items"]:
        server.answer(ask, "deny")


def card_for(page, ask):
    return page.locator(f"#approval-{ask['approval_id']}")


def assert_unanswered(server, page, *asks):
    page.wait_for_timeout(1500)  # longer than a shortcut waits
    assert [server.get(f"/v1/approvals/{ask['id']}")["answers"] for ask in asks] == [[]] * len(asks)


@pytest.mark.parametrize("tool", ["post", "send_report"])
def test_a_comment_whose_card_ends_answers_nothing(server, sign_in, tool):
    page, session = sign_in("approver"), server.session()
    first, second = session.call(tool), session.call("send_report", {"n": 2})
    card_for(page, first).get_by_label("Comment for the agent").press_sequentially("Well, ")
    if tool == "send_report":
        server.answer(first, by="ben")
    expect(card_for(page, first).get_by_role("button", name="Approve")).to_be_disabled()
    page.keyboard.type(WORDS)
    expect(page.locator("#typing")).to_be_visible()
    assert_unanswered(server, page, second)
    page.keyboard.press("Escape")
    page.keyboard.type("jd")
    expect(card_for(page, second)).to_contain_text(f"Denied by {page.person}")


def test_text_that_misses_the_comment_answers_nothing(server, sign_in):
    session = server.session()
    answered, *others = [session.call("send_report", {"n": n}) for n in range(3)]
    page = sign_in("approver")
    page.wait_for_load_state("load")
    page.keyboard.type(f"c{WORDS}")  # on no card
    server.answer(answered, by="ben")
    expect(card_for(page, answered)).to_contain_text("Approved by ben")
    page.keyboard.press("Escape")
    page.keyboard.type(f"jc{WORDS}")  # on an answered card
    for text in ["add a note", "a note", "do not", "jack did", "Ok ja"]:  # with no `c`
        page.keyboard.press("Escape")
        card_for(page, others[0]).focus()
        page.keyboard.type(text)
    card_for(page, others[0]).get_by_label("Comment for the agent").press("Tab")
    page.keyboard.type("on the button\n")
    assert_unanswered(server, page, *others)


def test_slow_typing_and_second_thoughts_answer_nothing(server, sign_in):
    session = server.session()
    asks = [session.call("send_report", {"n": n}) for n in range(2)]
    page = sign_in("approver")
    page.wait_for_load_state("load")
    page.clock.install()
    card, comment = card_for(page, asks[0]), page.locator("[name=comment]").first

    def type_slowly(*keys):
        for key in keys:
            page.keyboard.press(key)
            page.clock.run_for(450)
        page.clock.run_for(2000)
        expect(page.locator("#typing")).to_be_visible()
        page.keyboard.press("Escape")

    for text in ["ask Ben", "jack knows", "aka the vendor", "django is down", "aj", "dk"]:
        card.locator("h3").first.click()
        type_slowly(*text)
    type_slowly("j", "a", "Backspace", "a")
    comment.press_sequentially("No, ")
    card.locator(".request").dblclick()
    type_slowly("a")
    expect(comment).to_have_value("")
    for after_tab in [" see ticket", " ", ["Enter"]]:
        comment.press_sequentially("no")
        type_slowly("Tab", *after_tab)
    page.keyboard.press("a")
    expect(page.get_by_text("Approving… any key cancels")).to_be_visible()
    page.locator("h1").click()
    type_slowly("a")
    assert_unanswered(server, page, *asks)


def test_an_ended_card_offers_nothing_and_the_timeline_names_its_call(server, sign_in):
    session = server.session()
    first, second = [session.call("send_report", {"to": "a", "n": n}) for n in range(2)]
    page = sign_in("approver")
    server.answer(first, by="ben", grant={"pin": ["to"], "duration": "1h"})
    card = card_for(page, second)
    expect(card).to_contain_text("A grant from ben covers it")
    expect(card.get_by_text("Allow for the rest of the session")).to_be_hidden()
    assert card.locator("header p").inner_text().strip() == "Timeline"
    card.get_by_role("link", name="Timeline").click()
    expect(page.locator(".timeline")).to_contain_text("ben approved call 1, send_report")
    expect(page.locator(".timeline")).to_contain_text("A grant covers call 2, send_report")


def test_the_timeline_names_the_agent_that_work_was_handed_to(server, sign_in):
    session = server.session("giver", name="job")
    session.call("search")
    server.token("taker", "agent")
    handoff = server.post("/v1/handoffs", {"session": "job", "to": "taker"}, "giver", "agent")
    server.session("taker", name="part", parent=handoff.json()["parent"]).call("search")
    page = sign_in("reviewer")
    page.goto(f"/sessions/{session.id}")
    expect(page.locator(".timeline")).to_contain_text("Handed to taker (session part)")


def test_a_second_click_on_clear_lands_on_no_card(server, sign_in):
    session = server.session()
    answered, waiting = [session.call("send_report", {"n": n}) for n in range(2)]
    page = sign_in("approver", viewport={"width": 1280, "height": 2000})
    approve = card_for(page, answered).get_by_role("button", name="Approve").bounding_box()
    server.answer(answered, by="ben")
    expect(page.locator("#clear")).to_be_visible()
    page.clock.install()
    page.clock.pause_at(2**42 / 1000)
    page.locator("#clear").click()
    page.mouse.click(approve["x"] + 9, approve["y"] + 9)
    page.clock.resume()
    assert_unanswered(server, page, waiting)


def test_an_open_card_follows_its_request_to_the_end(server, sign_in):
    session = server.session()
    ask, page = session.call("pay"), sign_in("approver")
    outcome = card_for(page, ask).locator(".outcome")
    server.answer(ask, by="ben")
    expect(outcome).to_have_text("Approved by ben; it needs another person.")
    page.get_by_role("button", name="Approve").click()
    expect(outcome).to_contain_text("yet to collect it")
    server.post(f"/v1/sessions/{session.id}/stop", {"reason": "Why"})
    expect(outcome).to_contain_text("Denied by a stop")


def test_an_erased_card_is_emptied_where_it_stands(server, sign_in):
    erased = server.session()
    first = erased.call("send_report", {"to": "private words"})
    second = server.session().call("send_report", {"to": "kept words"})
    page = sign_in("approver", viewport={"width": 1280, "height": 2000})
    before = card_for(page, second).bounding_box()
    server.post(f"/v1/sessions/{erased.id}/erase", {})
    expect(card_for(page, first)).to_contain_text("The content has been erased")
    assert ("private words" in page.content(), "kept words" in page.content()) == (False, True)
    assert card_for(page, second).bounding_box() == before


def test_enter_in_a_stale_stop_menu_stops_only_the_session(server, sign_in):
    session, page = server.session(), sign_in("reviewer")
    session.call("search")
    server.post(f"/v1/sessions/{session.id}/stop", {"reason": "Why"})
    page.goto(f"/sessions/{session.id}")
    server.post(f"/v1/sessions/{session.id}/resume", {})
    expect(page.get_by_text("This session is stopped")).to_have_count(0)
    page.get_by_text("Stop…").click()
    page.get_by_label("Reason").fill("Again")
    page.keyboard.press("Enter")
    expect(page.get_by_text("This session is stopped")).to_be_visible()
    assert server.session().call("search")["verdict"] == "allow"
