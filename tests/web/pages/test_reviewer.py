import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.running import new_id, risk

POLICIES = {
    "session_risk": risk("ask"),
    "redact": {
        "use": "replace_text",
        "with": {"old": "41.50", "new": "[price]"},
        "agents": ["mixed"],
    },
    "faulty": {"use": "misbehave", "agents": ["mixed"]},
    "never": {
        "use": "always",
        "with": {"verdict": "deny", "tool": "forbidden"},
        "agents": ["mixed"],
    },
}
HOSTILE = "</pre></title><img src=x onerror=alert(1)><script>alert(1)</script>\"'{{7*7}}"


@pytest.fixture(scope="module")
def eventful(server):
    session = server.session("mixed", HOSTILE + "\u202e", user=HOSTILE)
    session.prompt(HOSTILE + "\0\ud800")
    session.run(HOSTILE, {HOSTILE: HOSTILE, "k\0\ud800": 1}, "the rate is 41.50\nand no more")
    session.child().read_twice()
    session.call("raise", {"x": HOSTILE})
    session.call("forbidden")
    session.result("sneaky", HOSTILE)
    server.answer(
        session.call("send_report", {"to": HOSTILE}), comment=HOSTILE, grant={"pin": ["to"]}
    )
    session.ask = session.call("send_report", {HOSTILE: HOSTILE + "\n\ud800"})
    return session


def test_sessions_are_listed_live_and_filtered_in_the_url(server, sign_in):
    page, agent = sign_in("reviewer"), new_id()
    page.get_by_label("Agent").fill(agent)
    page.get_by_role("button", name="Filter").click()
    page.mouse.move(0, 0)
    expect(page.get_by_text("No session matches")).to_be_visible()
    server.session(agent, "calm", user="ben").call("search")
    server.session(agent, "risky", user="ana").read_twice().call("send_report")
    expect(page.locator("tbody tr")).to_contain_text(["risky", "calm"])
    expect(page.locator("tbody tr").first.locator(".meter.over")).to_contain_text("60")
    for query, found in [
        ("has=pending", "risky"),
        ("min_risk=50", "risky"),
        ("tool=search", "calm"),
        ("user=ben&since=1h", "calm"),
    ]:
        page.goto(f"/sessions?agent={agent}&{query}")
        expect(page.locator("tbody tr")).to_contain_text([found])
        expect(page.locator("tbody tr")).to_have_count(1)
    page.goto("/sessions?since=01/02/2027")
    expect(page.locator("main")).to_contain_text("ambiguous")


def test_a_step_opens_to_its_rulings_and_state_and_stays_open_as_more_arrive(server, sign_in):
    session, page = server.session().read_twice(), sign_in("reviewer")
    page.goto(f"/sessions/{session.id}")
    page.locator("#step-3 summary").click()
    expect(page.locator("#step-3 .states pre")).to_contain_text(['"score": 30', '"score": 60'])
    expect(page.locator("#step-3 .ruling")).to_contain_text("session_risk 1+")
    expect(page.locator("#step-3 .ruling")).not_to_contain_text("has changed since")
    session.call("send_report")
    expect(page.locator("#step-4")).to_contain_text("Waiting")
    expect(page.locator(".risk")).to_contain_text("Threshold 50")
    expect(page.locator(".risk circle.ask")).to_have_count(1)
    page.get_by_role("link", name="Link to this step").click()
    expect(page).to_have_url(f"{server.url}/sessions/{session.id}/steps/3#step-3")
    expect(page.locator("#step-3 .states")).to_be_visible()


def test_a_long_session_is_paged_and_any_steps_state_is_exact(server, sign_in):
    session, page = server.session(), sign_in("reviewer")
    for _ in range(620):
        session.call("read_document")
    page.goto(f"/sessions/{session.id}")
    page.get_by_role("link", name="Earlier").click()
    expect(page.get_by_text("Events 422 to 521 of 621")).to_be_visible()
    for _ in ("folded from the start", "from a snapshot", "past an edited snapshot"):
        page.goto(f"/sessions/{session.id}/steps/600")
        expect(page.locator(".states pre")).to_contain_text(['"score": 17940', '"score": 17970'])
        if "from a" in _:
            assert server.sql(
                """UPDATE snapshots SET state = '{"initial":0,"counts":{}}' RETURNING 1"""
            )


def test_rewrites_errors_and_ungoverned_calls_each_look_different(sign_in, eventful):
    page = sign_in("reviewer")
    page.goto(f"/sessions/{eventful.id}")
    for badge, words in [("error", "raise"), ("deny", "forbidden"), ("ungoverned", "sneaky")]:
        expect(page.locator("summary", has=page.locator(f".badge.{badge}"))).to_contain_text(
            [words]
        )
    expect(page.locator("summary", has_text="\u21b3")).to_have_count(2)
    page.locator("summary", has_text="Rewritten").click()
    expect(page.locator(".diff del")).to_have_text("- the rate is 41.50")
    expect(page.locator(".diff ins")).to_have_text("+ the rate is [price]")


def test_an_auditor_sees_the_timeline_without_content(sign_in, eventful):
    page = sign_in("auditor")
    page.goto(f"/sessions/{eventful.id}/steps/4")
    expect(page.get_by_text("Seeing content needs the reviewer role")).to_be_visible()
    assert "the rate is" not in page.content()


@pytest.mark.parametrize("what", ["session", "agent"])
def test_stopping_denies_every_call_until_someone_resumes(server, sign_in, what):
    agent = new_id()
    session, other, page = server.session(agent), server.session(agent), sign_in("reviewer")
    session.call("search", id="before")
    page.goto(f"/sessions/{session.id}")
    page.get_by_text("Stop\u2026").click()
    page.get_by_label("Reason").fill("Looks hijacked.")
    page.locator(f"button[value={what}]").click()
    expect(page.locator(".notice.bad", has_text="is stopped")).to_contain_text("Looks hijacked.")
    denied = session.child().call("search")
    assert denied["reason"] == f"This {what} was stopped by {page.person}. Comment: Looks hijacked."
    assert session.call("search", id="before")["verdict"] == "deny"
    assert other.call("search")["verdict"] == ("deny" if what == "agent" else "allow")
    page.get_by_role("button", name=f"Resume {what}").click()
    expect(page.get_by_text("is stopped")).to_have_count(0)
    assert session.call("search")["verdict"] == "allow"


def test_decisions_are_searched_and_counted(server, sign_in):
    agent, page = new_id(), sign_in("auditor")
    for _ in range(3):
        server.session(agent, user=agent).read_twice().call("send_report")
    for query in (
        f"agent={agent}",
        f"user={agent}&since=all",
        f"agent={agent}&since=30d&until=2999",
    ):
        page.goto(f"/decisions?{query}")
        expect(page.locator(".stats dd")).to_have_text(["6", "3", "0"])
    page.locator(".rank", has_text="session_risk").click()
    expect(page.locator("tbody tr")).to_have_count(3)
    page.locator("tbody a").first.click()
    expect(page.locator("details[open] .ruling")).to_contain_text("threshold of 50")


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 375)])
def test_every_page_is_accessible_fits_and_keeps_text_as_text(sign_in, eventful, scheme, width):
    page = sign_in("admin", color_scheme=scheme, viewport={"width": width, "height": 800})
    for path in [
        "/sessions",
        "/sessions?agent=nobody",
        f"/sessions/{eventful.id}",
        "/approvals",
        "/approvals?status=approved",
        "/grants",
        "/decisions",
        "/policies",
        "/policies/2",
        "/audit",
        "/access",
        "/account",
        "/login",
        "/nothing",
    ]:
        page.goto(path)
        page.evaluate(
            "for (const each of document.querySelectorAll('main details:not(.menu)')) each.open = true"
        )
        expect(page.get_by_text("Loading\u2026")).to_have_count(0)
        violations = Axe().run(page).response["violations"]
        serious = [
            (v["id"], v["nodes"][0]["html"])
            for v in violations
            if v["impact"] in ("serious", "critical")
        ]
        assert serious == [], path
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path
        assert page.locator("main img, main script").count() == 0, path
        assert "\u202e" not in page.content(), path
