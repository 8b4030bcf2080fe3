import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from tests.running import risk

POLICIES = {
    "session_risk": risk("ask", entry={"agents": ["agent"]}),
    "two_people": risk("ask", entry={"agents": ["payer"], "approval": {"quorum": 2}}),
}
MAIL = {"subject": "Review", "recipient": "a@acme.example"}


@pytest.fixture(autouse=True)
def empty_queue(server):
    for ask in server.get("/v1/approvals", status="pending")["items"]:
        server.answer(ask, "deny")


@pytest.fixture
def session(server):
    session = server.session(user="ana")
    session.prompt("Send the review to the team.")
    session.call("read_document", {"doc_id": "vendor-pricing"})
    session.call("read_document")
    return session


def card_for(page, ask):
    return page.locator(f"#approval-{ask['approval_id']}")


def test_a_request_appears_by_itself_and_one_click_resumes_the_agent(sign_in, session):
    page = sign_in("approver")
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(session.call, "send_report", MAIL, wait=50)
        expect(page).to_have_title(re.compile(r"^\(1\) Approvals"))
        card = page.locator(".card")
        for words in [
            "send_report",
            "a@acme.example",
            "threshold of 50",
            "Send the review to",
            "vendor-pricing",
            "min left",
        ]:
            expect(card).to_contain_text(words)
        card.get_by_label("Comment for the agent").fill("Fine this once.")
        card.get_by_label("Comment for the agent").press("Enter")  # must not answer
        card.get_by_role("button", name="Approve").click()
        assert (
            waiting.result(30)["reason"] == f"Approved by {page.person}. Comment: Fine this once."
        )
    expect(card).to_contain_text(f"Approved by {page.person}")
    expect(page).to_have_title(re.compile("^Approvals"))


def test_the_recipient_comes_first_and_a_20_kb_body_is_all_there(sign_in, session):
    body = "".join(f"line {n:04} of the body\n" for n in range(1000)) + "THE END"
    session.call(
        "send_report",
        {
            "body": body,
            "subject": "Hi",
            "envelope": {"recipient": "x\u202e@p\u0430y.example\u200b"},
        },
    )
    page = sign_in(
        "approver", viewport={"width": 375, "height": 700}, is_mobile=True, has_touch=True
    )
    first = page.locator(".request dd").first
    expect(first).to_contain_text("xU+202E@p\u0430y.exampleU+200B")
    expect(first).to_contain_text("Mixes alphabets")
    expect(first).to_be_in_viewport()
    assert page.locator(".request pre").text_content() == body
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.get_by_role("button", name="Deny").tap()
    expect(page.locator(".outcome")).to_contain_text("Denied by")


def test_blank_space_and_bulk_hide_no_recipient(sign_in, session):
    options = {"rows": list(range(300)), "to": "far@evil.example"}
    session.call(
        "send_report", {"cc": "a@acme.example" + "\n" * 60 + "b@evil.example", "message": options}
    )
    page = sign_in("approver")
    expect(page.locator(".request dd").first).to_have_text("far@evil.example")
    expect(page.locator(".request pre").first).to_have_text(
        "a@acme.example60 line breaks\nb@evil.example"
    )
    assert all(box.is_checked() for box in page.locator("[name=pin]").all())


def test_it_works_by_keyboard(sign_in, session):
    for n in range(2):
        session.call("send_report", {"n": n}, f"c{n}")
    page = sign_in("approver")
    page.wait_for_load_state("load")
    page.keyboard.type("ja")
    expect(page.locator(".outcome").first).to_contain_text("Approved by")
    page.keyboard.type("jcadd a")
    page.keyboard.press("Tab")
    page.wait_for_timeout(1300)  # the run of typing ends
    page.keyboard.press("Enter")
    expect(page.locator(".outcome")).to_contain_text(["Approved by", "Denied by"])
    assert session.call("send_report", {"n": 0}, "c0")["verdict"] == "allow"
    assert session.call("send_report", {"n": 1}, "c1")["comment"] == "add a"


@pytest.mark.parametrize("width", [375, 1280])
def test_updates_never_move_a_button(server, sign_in, session, width):
    asks = [session.call("send_report", {"n": n}) for n in range(3)]
    page = sign_in("approver", viewport={"width": width, "height": 3000})
    button = card_for(page, asks[2]).get_by_role("button", name="Approve")
    before = button.bounding_box()
    card_for(page, asks[0]).get_by_role("button", name="Deny").click()
    server.answer(asks[1], by="someone-else")
    newer = session.call("send_report", {"n": 3})
    expect(card_for(page, asks[1])).to_contain_text("Approved by someone-else")
    expect(card_for(page, asks[1]).get_by_role("button", name="Approve")).to_be_disabled()
    expect(card_for(page, newer)).to_be_visible()
    assert button.bounding_box() == before
    page.get_by_role("button", name="Clear the answered ones").click()
    expect(page.locator(".card")).to_have_count(2)


def test_the_second_of_two_answers_is_told(server, sign_in, session):
    ask, page = session.call("send_report", MAIL), sign_in("approver")

    def get_there_first(route):
        server.answer(ask, "deny", by="ben")
        route.continue_()

    page.route(f"**/approvals/{ask['approval_id']}", get_there_first)
    page.get_by_role("button", name="Approve").click()
    expect(page.locator(".outcome")).to_have_text("ben has already denied this request.")


def test_a_grant_covers_50_sends_to_one_destination_until_it_is_revoked(sign_in, session):
    session.call("send_report", MAIL, "first")
    page = sign_in("approver")
    page.get_by_text("Allow for the rest of the session").click()
    page.get_by_role("button", name="Grant for this session").click()
    expect(page.locator(".outcome")).to_contain_text("Approved by")
    assert session.call("send_report", MAIL, "first")["verdict"] == "allow"
    assert {
        session.call("send_report", MAIL | {"subject": f"No. {n}"})["verdict"] for n in range(50)
    } == {"allow"}
    assert session.call("send_report", MAIL | {"recipient": "b@acme.example"})["verdict"] == "ask"
    assert session.call("send_report", MAIL | {"bcc": "b@acme.example"})["verdict"] == "ask"
    page.get_by_role("link", name="Grants").click()
    expect(page.locator("tbody")).to_contain_text("a@acme.example")
    page.get_by_role("button", name="Revoke").click()
    expect(page.get_by_text("No grants are in force")).to_be_visible()
    assert session.call("send_report", MAIL)["verdict"] == "ask"


def test_two_people_are_needed_where_the_policy_says_so(server, sign_in):
    session = server.session("payer").read_twice()
    session.call("send_report", MAIL, "c")
    for verdict, words in [("ask", "needs another person"), ("allow", " and ")]:
        page = sign_in("approver")
        expect(page.locator(".grant")).to_have_count(0)
        page.get_by_role("button", name="Approve").click()
        expect(page.locator(".outcome")).to_contain_text(words)
        assert session.call("send_report", MAIL, "c")["verdict"] == verdict


def test_a_proposal_shows_its_parameters_in_plain_form(sign_in, session):
    session.propose("mine", "risk_score", {"threshold": 10, "guarded_tools": ["post"]})
    card = sign_in("approver").locator(".card")
    for words in [
        "proposes a policy",
        "guarded_tools[0]",
        "A guarded tool escalates when",
        "only add asks and denials",
    ]:
        expect(card).to_contain_text(words)


def test_it_works_without_scripts(sign_in, session):
    session.call("send_report", MAIL, "c")
    sign_in("approver", java_script_enabled=False).get_by_role("button", name="Approve").click()
    assert session.call("send_report", MAIL, "c", wait=20)["verdict"] == "allow"
