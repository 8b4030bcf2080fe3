"""A setting works, fails closed and says why, or is refused."""

import pytest

from backburn.core.access import Principal
from backburn.core.errors import Invalid, TooLarge
from backburn.engine import tool_definitions
from backburn.policyset.policy_file import parse_policy_file
from backburn.policyset.policy_set import PolicySet
from tests.in_process import ADMIN, activate, agent_on
from tests.running import risk

NONE = {"use": "call_limit", "with": {"limit": 0}}


async def test_agents_are_named_by_glob_and_in_any_case(engine):
    await activate(engine, {"none": NONE | {"agents": ["payments-*", "Ledger", "bot-[12]"]}})
    expected = {
        "payments-eu": "deny",
        "Payments-US": "deny",
        "ledger": "deny",
        "bot-2": "deny",
        "bot-3": "allow",
        "old-payments-eu": "allow",
    }
    for name, verdict in expected.items():
        assert (await (await agent_on(engine, name)).call("pay"))["verdict"] == verdict, name
    assert engine.control.policies.doubts(engine.control.state.agents) == []


async def test_barring_a_user_who_is_not_known_denies_and_says_why(engine):
    await activate(engine, {"risk": risk("ask", entry={"approval": {"bar_user": True}})})
    agent = await (await agent_on(engine)).read_twice()
    answer = await agent.call("send_report")
    assert (answer["verdict"], "names no user" in answer["reason"]) == ("deny", True)
    parent = await agent.session(user="ana").read_twice()
    child = agent.session(parent=parent.fields["session"])
    assert (await child.call("send_report"))["verdict"] == "ask"


@pytest.mark.parametrize(
    ("user", "verdict"), [("ANA", "deny"), ("temp-Bo", "deny"), ("anna", "allow"), (None, "allow")]
)
async def test_initial_scores_go_by_any_spelling(engine, user, verdict):
    await activate(engine, {"risk": risk(initial_scores_by_actor={"Ana": 50, "temp-*": 50})})
    session = (await agent_on(engine)).session(user=user)
    assert (await session.call("send_report"))["verdict"] == verdict


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("{use: loop, agents: ['^pay.*$']}", "no token can have the name"),
        ("{use: loop, agents: ['team:payments']}", "no token can have the name"),
        ("{use: loop, agents: ['!ci']}", "no token can have the name"),
        ("{use: loop, with: {window: 2, threshold: 3}}", "holds nothing"),
        ("{use: tool_rules, with: {rules: [{verdict: allow}, {verdict: deny}]}}", "rule 2 never"),
        ("{use: risk_score, with: {guarded_tools: [pay]}}", "nothing adds points"),
        ("{use: risk_score, with: {sensitive_labels: {a: 1}, label_keys: []}}", "label_keys"),
        ("""{use: cel, with: {when: 'text.contains("x")'}}""", "about a prompt"),
        ("""{use: cel, with: {when: 'kind == "result"'}}""", "about a result"),
        ("{use: cel, with: {when: counters.n > 3, counters: {n: {when: is_error}}}}", "counters.n"),
        ("{use: cel, with: {when: 'true', scope: user}}", "apply only to `counters`"),
    ],
)
def test_a_setting_that_could_never_guard_is_refused(entry, cause):
    with pytest.raises(Invalid, match="file:2: ") as refused:
        parse_policy_file(f"policies:\n  a: {entry}", "file")
    assert cause in str(refused.value)


@pytest.mark.parametrize(
    ("entry", "note"),
    [
        ("{use: call_limit, approval: {quorum: 2}}", "never asks"),
        ("{use: loop, deadline: 5s}", "third-party"),
        ("{use: tool_rules, with: {rules: [{verdict: allow, tools: [a]}]}}", "allows every call"),
        ("{use: loop, approval: {approvers: [anna]}}", "nobody named 'anna'"),
        ("{use: budget, with: {limit: 5, ask_at: [9]}}", "checkpoint 9"),
        ("{use: loop, approval: {approvers: [ANA]}}", None),
        ("""{use: cel, with: {when: 'tool == "pay" && !is_error'}}""", None),
        ("""{use: cel, with: {when: 'arguments.a.exists(text, text == "result")'}}""", None),
        ("""{use: cel, with: {when: 'tool == "x" && arguments.text == "y"'}}""", None),
    ],
)
def test_a_setting_that_is_only_unused_gets_a_note(entry, note):
    policies = PolicySet(parse_policy_file(f"policies:\n  a: {entry}", "file").document)
    notes = policies.doubts([], ["ana"])
    assert [note in each for each in notes] == ([True] if note else [])


async def test_one_agents_tool_definitions_use_up_only_its_own_limit(engine, monkeypatch):
    monkeypatch.setattr("backburn.core.definitions._MOST_FOR_AN_AGENT", 3)

    def define(agent, names, text="one"):
        tools = {name: {"description": text} for name in names}
        return tool_definitions.record_definitions(engine, Principal(agent, ("agent",)), tools)

    await define("flood", "abc")
    with pytest.raises(TooLarge, match="flood is at its limit of 3"):
        await define("flood", "d")
    await define("other", "xyz")
    await define("flood", "a", "changed")
    assert (await tool_definitions.latest_definitions(engine)) == dict(
        zip("bcxyza", range(2, 8), strict=True)
    )


async def test_one_agents_many_definitions_do_not_hide_anothers_change(engine):
    for agent, count in [("quiet", 1), ("flood", 600)]:
        for text in ("one", "two"):
            tools = {f"tool_{n}": {"description": text} for n in range(count)}
            await tool_definitions.record_definitions(engine, Principal(agent, ("agent",)), tools)
    changes = await tool_definitions.recent_changes(engine, ADMIN)
    assert [each.record.event.agent for each in changes] == ["flood"] * 20 + ["quiet"]


async def test_a_loops_window_grows_to_its_threshold(engine):
    await activate(engine, {"loops": {"use": "loop", "with": {"threshold": 12}}})
    agent = await agent_on(engine)
    verdicts = [(await agent.call("search"))["verdict"] for _ in range(12)]
    assert verdicts == ["allow"] * 11 + ["ask"]
