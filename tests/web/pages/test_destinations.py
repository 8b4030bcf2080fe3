from playwright.sync_api import expect

POLICIES = {"places": {"use": "going_to"}}


def go(session, *names, kind="address"):
    return session.call("go", {"kind": kind, "names": list(names)})


def test_a_place_is_remembered_on_its_card_used_and_forgotten(server, sign_in):
    page, session = sign_in("approver"), server.session(user="ana")
    go(session, "kim@partner.example")
    card = page.locator(".card")
    expect(card).to_contain_text("nobody has met it before")
    expect(card).to_contain_text("exactly this address")
    expect(card.locator("[name=scope] option")).to_have_text(["For this session", "For ana"])
    card.get_by_label("Comment for the agent").fill("<i>Our supplier.</i>")
    card.get_by_role("button", name="Approve and remember").click()
    expect(card).to_contain_text(f"Approved by {page.person} and remembered for ana.")

    later = server.session(user="ana")
    assert go(later, "kim@partner.example")["verdict"] == "allow"
    ask = go(later, "<b>new</b>@other.example", "kim@partrier.example", "kim@partner.org")
    card = page.locator(f"#approval-{ask['approval_id']}")
    expect(card.locator(".places li").first).to_contain_text(
        "Looks like the known address kim@partner.example"
    )
    expect(card.locator(".places")).to_contain_text("<b>new</b>@other.example")
    card.get_by_role("button", name="Approve", exact=True).click()
    expect(card).to_contain_text(f"Approved by {page.person}.")

    page.goto(f"/sessions/{session.id}")
    expect(page.locator(".timeline")).to_contain_text("and remembered its place for its user")
    page.goto(f"/sessions/{later.id}")
    page.locator("summary", has_text="Known destination").click()
    page.get_by_role("link", name="Known destination").click()
    row = page.locator("tbody tr")
    for words in [
        "kim@partner.example",
        page.person,
        "<i>Our supplier.</i>",
        "1 call",
        "89 d left",
    ]:
        expect(row).to_contain_text(words)

    page.get_by_role("link", name="Destinations").click()
    row.get_by_role("button", name="Forget").click()
    expect(page.get_by_text("No destination is known")).to_be_visible()
    assert go(later, "kim@partner.example")["verdict"] == "ask"
    page.get_by_label("Status").select_option("Ended")
    page.get_by_role("button", name="Search").click()
    expect(row).to_contain_text(f"Forgotten by {page.person}")


def test_the_api_remembers_lists_and_forgets(server):
    session = server.session()
    ask = go(session, "docs.example", kind="site")
    path = f"/v1/approvals/{ask['approval_id']}"
    card = server.get(path, "admin")
    assert card["may_remember"] == ["session", "user", "everyone"]
    assert card["places"][0]["history"]["allowed"] == 0
    assert "places" not in server.get("/v1/decisions", session_id=session.id)["items"][0]
    assert server.answer(ask, remember="everyone").status_code == 403
    assert server.answer(ask, remember="always").status_code == 422
    assert server.answer(ask, "deny", remember="user").status_code == 422
    form = {"decision": "remember", "scope": "always"}
    page_path = path.removeprefix("/v1")
    assert (
        server.http.post(page_path, data=form, headers=server.headers("admin")).status_code == 422
    )

    card = server.post(path, {"decision": "approve", "remember": "everyone"}).json()
    (known,) = server.get("/v1/destinations", session_id=session.id, kind="site")["items"]
    assert card["answers"][0]["destination_ids"] == [known["id"]]
    assert (known["name"], known["scope"], known["status"]) == ("docs.example", "everyone", "known")
    one = f"/v1/destinations/{known['id']}"
    assert server.get(one, "auditor")["name"] is None
    shown = server.http.get("/destinations", headers=server.headers("auditor")).text
    assert "Not shown" in shown and "docs.example" not in shown and "Forget" not in shown
    assert server.post(f"{one}/forget", {}, "auditor").status_code == 403
    assert server.post(f"{one}/forget", {}).status_code == 200
    assert server.post(f"{one}/forget", {}).status_code == 404
    assert server.get(one)["status"] == "forgotten"


def test_a_card_says_which_of_its_places_each_sentence_is_about(server):
    ask = go(server.session(), "a.example:22", "b.example:22", "c.example", kind="host")
    path = f"/approvals/{ask['approval_id']}"
    shown = server.http.get(path, headers=server.headers("admin")).text
    assert "Each host like <code>a.example:22</code>: Any request" in shown
    assert "<code>c.example</code>: Any request" in shown
