"""Two admins edit the policies at once, and neither loses anything unawares."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

DOCUMENT = "# Ours\npolicies:\n  cap: {use: call_limit, with: {limit: 50}}\n"
MINE = DOCUMENT.replace("50", "40")
THEIRS = DOCUMENT + "  no_pay: {use: tool_rules, with: {rules: [{verdict: deny, tools: [pay]}]}}\n"


@pytest.fixture
def page(server, sign_in):
    server.post("/v1/policies", {"source": DOCUMENT})
    page = sign_in("admin")
    page.goto("/policies")
    return page


def editor(page):
    return page.get_by_label("The policy file")


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name).click()


def active(server):
    return server.get("/v1/policies")["source"]


def test_a_draft_keeps_its_base_through_a_typo_a_reload_back_and_more_clicks(server, page):
    editor(page).fill(MINE.replace("limit:", "limt:"))
    server.post("/v1/policies", {"source": THEIRS})
    press(page, "Activate")
    expect(page.locator("#problem")).to_contain_text("Line 3")
    editor(page).fill(MINE)
    page.go_back()
    page.reload()
    expect(editor(page)).to_have_value(MINE)
    expect(page.locator("#effect")).to_contain_text("Removes the policy no_pay")
    for _ in range(2):
        press(page, "Activate")
        expect(page.locator("#problem")).to_have_text("Nothing was activated.")
        expect(page.locator("#effect")).to_contain_text("Removes the policy no_pay")
        expect(page.locator("#editor .primary")).to_contain_text("Combine")
        expect(page.locator("#problem")).to_be_in_viewport()
    assert active(server) == THEIRS
    press(page, "Combine")
    assert active(server) == THEIRS
    press(page, "Activate")
    document = server.get("/v1/policies")["document"]["policies"]
    assert (document["cap"]["with"], "no_pay" in document) == ({"limit": 40}, True)
    expect(page.get_by_role("button", name="Discard")).to_be_hidden()


def test_replacing_drops_only_the_version_that_was_shown(server, page):
    editor(page).fill(MINE)
    server.post("/v1/policies", {"source": THEIRS})
    press(page, "Activate")
    server.post("/v1/policies", {"source": THEIRS + "  loops: {use: loop}\n"})
    press(page, "Replace")
    expect(page.locator("#effect")).to_contain_text("Removes the policy loops")
    press(page, "Replace")
    assert active(server) == MINE


def test_a_backtest_shows_rewrites_and_shadows_until_the_text_changes(server, page):
    server.session().prompt("Mail ben@acme.example")
    editor(page).fill(
        DOCUMENT
        + "  mail: {use: redact}\n"
        + "  watch: {use: cel, mode: shadow, with: {when: 'true', on: [prompt]}}\n"
    )
    page.get_by_role("button", name="Backtest").click()
    expect(page.locator("#replay li")).to_contain_text(
        "mail would rewrite it. In shadow, watch would deny."
    )
    editor(page).fill(MINE)
    expect(page.locator("#replay")).to_be_hidden()
    press(page, "Discard")
    expect(editor(page)).to_have_value(DOCUMENT)


def test_the_api_and_the_commands_refuse_an_edit_of_an_older_version(server, tmp_path):
    base = server.post("/v1/policies", {"source": DOCUMENT}).json()["number"]
    theirs = server.post("/v1/policies", {"source": THEIRS, "based_on": base}).json()
    rule = {"section": "policies", "name": "no_pay"}
    assert theirs["differences"] == [{"change": "adds", **rule}]
    preview = server.post("/v1/policies/preview", {"source": MINE}).json()
    assert preview["differences"][0] == {"change": "removes", **rule}
    assert server.post("/v1/policies", {"source": MINE, "based_on": base}).status_code == 409
    form = server.http.post("/policies", data={"source": MINE}, headers=server.headers("admin"))
    assert form.status_code == 409
    (tmp_path / "mine.yaml").write_text(MINE)
    refused = server.command(
        "policy", "apply", tmp_path / "mine.yaml", "--based-on", base, check=False
    )
    assert (refused.returncode, "removes the policy no_pay" in refused.stderr) == (1, True)
    assert server.command("policy", "show").stdout == THEIRS


def test_decisions_go_on_while_a_large_catalogue_is_activated(server):
    tools = "".join(f"  tool_{n}: {{effect: send, destinations: [to]}}\n" for n in range(2000))
    server.token("admin")
    server.session().call("tool_0")
    decided = 0
    with ThreadPoolExecutor(1) as thread:
        activation = thread.submit(server.post, "/v1/policies", {"source": f"tools:\n{tools}"})
        while not activation.done():
            server.session().call("tool_0")
            decided += 1
    assert (len(activation.result().json()["document"]["tools"]), decided > 12) == (2000, True)
