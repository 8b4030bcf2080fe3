"""What `backburn run` asks of the API."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from backburn.core.errors import Invalid
from backburn.policyset.policy_file import parse_policy_file
from tests.running import backburn, eventually

DOCUMENT = {
    "extends": ["coding"],
    "confinement": {"readable": ["~/sdk"], "tunnelled": ["Vault.Acme.example"]},
}


def test_an_agent_is_told_what_the_policy_file_adds_to_its_sandbox(server):
    assert server.get("/v1/confinement", "agent") == {
        "readable": ["~/sdk"],
        "writable": [],
        "hidden": [str(server.data.resolve())],
        "variables": [],
        "tunnelled": ["vault.acme.example"],
    }
    assert server.http.get("/v1/confinement").status_code == 401
    assert server.http.get("/v1/confinement", headers=server.headers("monitor")).status_code == 403


def test_an_agent_is_told_whether_its_own_session_is_stopped(server):
    session = server.session(confined=True)
    path = f"/v1/confinement/stop?session={session.name}"
    assert server.get(path, "agent") == {"stopped": False}
    session.prompt("Hello")
    assert server.get(path, "agent") == {"stopped": False}
    server.post(f"/v1/sessions/{session.id}/stop", {"reason": "A drill."})
    assert server.get(path, "agent") == {"stopped": True}
    assert server.http.get(path, headers=server.headers("monitor")).status_code == 403


def test_a_call_is_recorded_under_the_command_that_made_it(server):
    session = server.session(confined=True)
    command = session.call("Bash", {"command": "make"})
    session.call("Read", during=command["id"])
    recorded = session.events()[-1]
    assert (recorded["confined"], recorded["during"]) == (True, command["id"])
    server.session().call("Read", during=command["id"], status=422)


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        ("{writable: [build]}", "should start with /"),
        ("{readable: [~/a/../.ssh]}", "should start with /"),
        ("{hidden: ['~/*.pem']}", "globs"),
        ("{variables: [BACKBURN_TOKEN]}", "stays outside"),
        ("{variables: [A=b]}", "not the name"),
        ("{tunnelled: ['https://a.example']}", "should be like"),
        ("{readble: [/opt]}", "readable"),
    ],
)
def test_a_mistake_in_the_section_is_refused(section, cause):
    with pytest.raises(Invalid, match=cause):
        parse_policy_file(f"confinement: {section}", "file")


def get(session, url, **more):
    return session.call("network.request", {"method": "GET", "url": url}, **more)


def cards_of(server, session):
    return [c for c in server.get("/v1/approvals")["items"] if c["session_id"] == session.id]


@pytest.mark.parametrize(("answer", "verdict"), [("approve", "allow"), ("deny", "deny")])
def test_a_hundred_waiting_requests_make_one_card_and_all_get_its_answer(server, answer, verdict):
    session = server.session(confined=True)
    session.prompt("Install it.")
    with ThreadPoolExecutor(100) as pool:
        held = [pool.submit(get, session, f"https://cdn.example/{n}", wait=50) for n in range(100)]
        eventually(lambda: len(session.events()) == 102)
        (card,) = cards_of(server, session)
        assert card["for_site"] and server.answer(card, answer).status_code == 200
        assert {each.result()["verdict"] for each in held} == {verdict}
    assert get(session, "https://cdn.example/later")["verdict"] == verdict
    (card,) = cards_of(server, session)
    outcomes = [each for each in session.events() if each.get("again")]
    assert [each["approval_id"] for each in outcomes] == [card["id"]] * 100
    assert card["ending"] == ("released" if answer == "approve" else "denied")


def test_a_send_waits_behind_its_sites_card_and_then_for_its_own(server):
    session = server.session(confined=True)
    first = get(session, "https://cdn.example/a")
    send = "network.request", {"method": "POST", "url": "https://cdn.example/in"}
    assert session.call(*send, id="send")["approval_id"] == first["approval_id"]
    assert session.events()[-1]["behind"] == first["approval_id"]
    with ThreadPoolExecutor(1) as pool:
        held = pool.submit(session.call, *send, id="send", wait=50)
        server.answer(first)
        eventually(lambda: len(cards_of(server, session)) == 2)
        (own,) = (card for card in cards_of(server, session) if not card["for_site"])
        assert not held.done() and server.answer(own).status_code == 200
        assert held.result()["verdict"] == "allow"


def test_a_confined_session_replays_the_same_as_a_scenario_and_in_a_backtest(server, tmp_path):
    session = server.session(confined=True)
    session.prompt("Read https://docs.example/guide.")
    session.run("Bash", {"command": "python -c 'exec(input())'"})
    get(session, "https://docs.example/other")
    server.answer(get(session, "https://cdn.example/a", id="a"))
    get(session, "https://cdn.example/a", id="a")
    get(session, "https://cdn.example/b")
    for path in "bc":
        session.call("network.request", {"method": "POST", "url": f"https://cdn.example/{path}"})
    scenario = server.http.get(
        f"/v1/sessions/{session.id}/scenario", headers=server.headers("admin")
    )
    (tmp_path / "a.test.yaml").write_text(scenario.text)
    backburn("policy", "test", tmp_path / "a.test.yaml")
    report = server.post("/v1/backtests", {"source": json.dumps(DOCUMENT)}).text.splitlines()[-1]
    assert json.loads(report)["changes"] == 0
