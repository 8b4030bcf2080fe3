import pytest

from backburn.audit.erasure import erase_session
from backburn.core.errors import Invalid
from backburn.policyset.scenarios import run_scenarios
from backburn.reports.scenario_export import scenario_of
from tests.in_process import ADMIN, activate, agent_on

SCENARIO = """\
policy: {extends: [coding]}
scenarios:
  - name: Asked once
    user: ana
    steps:
      - {call: WebFetch, arguments: {url: "https://lib.example/a"}, expect: ask, remember: SCOPE}
      - {call: WebFetch, arguments: {url: "https://lib.example/b"}}
      - {call: WebFetch, arguments: {url: "https://lib.example/c"}, session: later, expect: LATER}
      - {call: WebFetch, arguments: {url: "https://lib.example/d"}, session: b, user: bo, expect: OTHER}
      - {call: WebFetch, arguments: {url: "https://go.example/a"}, known: [{kind: site, name: go.example}]}
      - {call: WebFetch, arguments: {url: "https://go.example/b"}, expect: ask}
"""


@pytest.fixture
def failures(tmp_path):
    async def failures(text):
        (tmp_path / "a.test.yaml").write_text(text)
        return [each.failure for each in await run_scenarios(tmp_path / "a.test.yaml")]

    return failures


def scenario(scope="user", later="allow", other="ask"):
    return SCENARIO.replace("SCOPE", scope).replace("LATER", later).replace("OTHER", other)


@pytest.mark.parametrize(
    "expected",
    [("session", "ask", "ask"), ("user", "allow", "ask"), ("everyone", "allow", "allow")],
)
async def test_a_step_remembers_for_its_scope(failures, expected):
    assert await failures(scenario(*expected)) == [None]


async def test_a_step_that_cannot_be_played_says_why(failures):
    with pytest.raises(Invalid, match="add `expect: ask`"):
        await failures(scenario().replace("expect: ask, remember", "remember"))
    assert "another user" in (await failures(scenario().replace("session: b, ", "")))[0]
    unknown_field = scenario().replace("session: later", "checkouts: [{brnch: a}]")
    assert "brnch" in (await failures(unknown_field))[0]


async def test_a_downloaded_session_passes_with_what_another_remembered(engine, failures):
    await activate(engine, {}, extends=["coding"])
    first = await agent_on(engine)
    ask = await first.call("WebFetch", {"url": "https://lib.example/a"})
    await first.answer(ask, remember="user")
    second = first.session()
    for path in "bc":
        allowed = await second.call("WebFetch", {"url": f"https://lib.example/{path}"})
        assert allowed["verdict"] == "allow"
    text = await scenario_of(engine, ADMIN, second.id)
    assert ("approve" not in text.partition("policy:")[0], await failures(text)) == (True, [None])
    await erase_session(engine, ADMIN, first.id)
    text = await scenario_of(engine, ADMIN, second.id)
    assert ("known:" not in text, await failures(text)) == (True, [None])
