from playwright.sync_api import expect

DOCUMENT = """\
extends: [coding]    # keep this
"""


def fetch(server, path):
    return server.session().call("WebFetch", {"url": f"https://docs.lib.example/{path}"})


def test_a_suggestion_is_backtested_and_activated_in_two_clicks(server, sign_in):
    for path in "abc":
        server.answer(fetch(server, path))
    (listed,) = server.get("/v1/policies/suggestions")["items"]
    edited = server.get(f"/v1/policies/suggestions/{listed['id']}")["source"]
    assert edited == DOCUMENT + "readable_sites: [docs.lib.example]\n"
    as_auditor = server.http.get("/policies", headers=server.headers("auditor")).text
    assert "Approved 3 times" in as_auditor and "lib.example" not in as_auditor
    page = sign_in("admin")
    page.goto("/policies")
    editor, suggested = page.get_by_label("The policy file"), page.get_by_text("Backtest this")
    editor.fill(DOCUMENT + "# my own draft\n")
    suggested.click()
    expect(editor).to_have_value(edited)
    page.get_by_role("button", name="Discard").click()
    expect(editor).to_have_value(DOCUMENT + "# my own draft\n")
    suggested.click()
    expect(page.locator("#replay li")).to_contain_text(["Held \u2192 Allowed"] * 3)
    expect(page.locator("#replay code")).to_have_text(
        [f"https://docs.lib.example/{p}" for p in "abc"]
    )
    page.get_by_role("button", name="Activate").click()
    expect(page.get_by_text("A hold appears here once")).to_be_visible()
    assert fetch(server, "d")["verdict"] == "allow"
