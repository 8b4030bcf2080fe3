"""Upgrades take on corrected packs, and no edit is lost to another."""

import asyncio
import json
from dataclasses import replace

import pytest

from backburn.core.errors import Conflict, Invalid
from backburn.core.events import PoliciesActivated
from backburn.engine.execute import change_control
from backburn.engine.policy_versions import DEFAULT_SOURCE, apply, roll_back, serve_with, version
from backburn.policyset import packs, policy_file
from backburn.policyset.policy_edits import combined
from backburn.policyset.policy_file import parse_policy_file, written
from backburn.reports import backtest
from backburn.reports.policy_health import notes_on_active
from tests.in_process import ADMIN, activate, agent_on

FILE = "# Ours\nextends: [house]\npolicies:\n  cap: {use: call_limit, with: {limit: 50}}\n"
RULE = "  no_pay: {use: tool_rules, with: {rules: [{verdict: deny, tools: [pay]}]}}\n"


def denying(*tools):
    rules = [{"verdict": "deny", "tools": list(tools)}]
    return {"policies": {"house": {"use": "tool_rules", "with": {"rules": rules}}}}


@pytest.fixture
def install():
    """Installs a release of the pack `house`, which denies the tools given."""

    def install(release, *tools, name="house"):
        packs.installed_packs()[name] = release, json.dumps(denying(*tools))
        policy_file.installed_pack.cache_clear()

    install("1.0", "wipe")
    yield install
    packs.installed_packs.cache_clear()
    policy_file.installed_pack.cache_clear()


def file(source, path="/etc/policies.yaml"):
    return replace(parse_policy_file(source, "test"), path=path)


def origins(engine):
    return [event.origin for _, event in engine.control.state.policy_history.values()]


def active(engine):
    return engine.control.state.policy_document


async def as_first_released(engine, source, origin):
    """A version as schema 0002 stored it, with its packs only merged in."""
    stored = file(source)
    content = {"source": source, "document": stored.document}
    event = PoliciesActivated(stored.digest, origin, "ada")
    await change_control(engine, lambda _: [(event, content)])


@pytest.mark.parametrize("origin", ["default", "serve", "apply"])
async def test_servers_that_start_together_take_on_a_correction_once(
    engine, other_engine, install, origin
):
    source, name = (DEFAULT_SOURCE, "default") if origin == "default" else (FILE, "house")
    install("1.0", "wipe", name=name)
    await as_first_released(engine, source, origin)
    install("1.1", "wipe", "drop", name=name)
    given = file(source) if origin == "serve" else None
    await asyncio.gather(*(serve_with(e, given, "cli") for e in [engine, other_engine] * 2))
    await serve_with(engine, given, "cli")
    assert origins(engine) == [origin, "upgrade"]
    assert (await version(engine, engine.control.state.policy_set)).source == source
    assert (await (await agent_on(engine)).call("drop"))["verdict"] == "deny"


async def test_an_upgrade_keeps_a_rule_added_since_the_file_was_served(engine, install):
    await as_first_released(engine, FILE, "serve")
    await as_first_released(engine, FILE + RULE, "apply")
    install("1.1", "drop")
    await serve_with(engine, file(FILE), "cli")
    assert active(engine) == file(FILE + RULE).document


@pytest.mark.parametrize(("older", "tools"), [("1.10", ["wipe"]), ("1.9", ["never_seen"])])
async def test_an_older_server_takes_no_correction_away(engine, install, older, tools):
    install("1.10", "wipe")
    await serve_with(engine, file(FILE), "cli")
    for _ in range(2):
        install("1.10", "drop")
        await serve_with(engine, file(FILE), "cli")
        install(older, *tools)
        await serve_with(engine, file(FILE), "cli")
    await apply(engine, ADMIN, file(FILE + RULE))
    assert origins(engine) == ["serve", "upgrade", "apply"]
    assert active(engine)["policies"]["house"] == denying("drop")["policies"]["house"]


@pytest.mark.parametrize("first_released", [True, False])
async def test_a_pin_keeps_the_packs_that_the_deployment_had(engine, install, first_released):
    if first_released:
        await as_first_released(engine, FILE, "serve")
    else:
        await serve_with(engine, file(FILE), "cli")
    before, pinned = active(engine), "pin_packs: true\n" + FILE
    for release in ("1.1", "1.2"):
        install(release, "drop", release)
        await serve_with(engine, file(pinned), "cli")
        assert active(engine) == before
    agent = await agent_on(engine)
    assert (await agent.call("drop"))["verdict"] == "allow"
    reports = [each async for each in backtest.backtest(engine, ADMIN, file(pinned))]
    assert reports[-1].changes == 0
    assert "newer edition" in (await notes_on_active(engine))[0]
    await apply(engine, ADMIN, file(pinned + RULE))
    assert (await agent.call("drop"))["verdict"] == "allow"
    await apply(engine, ADMIN, file(FILE))
    assert (await agent.call("drop"))["verdict"] == "deny"


def test_a_pin_with_no_packs_is_refused():
    with pytest.raises(Invalid, match=r"test:1: pin_packs: there are no packs"):
        file("pin_packs: true\n")


async def test_a_rollback_outlasts_a_restart_but_not_the_next_release(engine, install):
    await as_first_released(engine, FILE, "serve")
    first, before = engine.control.state.policy_set, active(engine)
    install("1.1", "drop")
    await serve_with(engine, None, "cli")
    await roll_back(engine, ADMIN, first)
    await serve_with(engine, file(FILE), "cli")
    assert active(engine) == before
    install("1.2", "drop", "shred")
    await serve_with(engine, None, "cli")
    assert origins(engine) == ["serve", "upgrade", "rollback", "upgrade"]


async def test_a_rule_added_since_outlasts_edits_of_the_file_until_someone_says_so(engine, install):
    await serve_with(engine, file(FILE), "cli")
    await apply(engine, ADMIN, file(FILE + RULE, None))
    for limit in ("40", "30"):
        (note,) = await serve_with(engine, file(FILE.replace("50", limit)), "cli")
        assert "adds the policy no_pay" in note
        assert active(engine) == file(FILE.replace("50", limit) + RULE).document
    assert (await version(engine, engine.control.state.policy_set)).source.startswith("# Ours")
    await apply(engine, ADMIN, file(FILE.replace("50", "20")))
    assert await serve_with(engine, file(FILE.replace("50", "10")), "cli") == []
    assert active(engine) == file(FILE.replace("50", "10")).document


async def test_a_start_that_would_lose_one_of_two_changes_is_refused(engine, install):
    await serve_with(engine, file(FILE), "cli")
    await apply(engine, ADMIN, file(FILE.replace("50", "5"), None))
    with pytest.raises(Conflict, match="both have changed the policy cap"):
        await serve_with(engine, file(FILE.replace("50", "60")), "cli")
    assert origins(engine) == ["serve", "apply"]


async def test_the_first_file_replaces_the_default_and_keeps_what_was_added_to_it(engine):
    await serve_with(engine, None, "cli")
    await apply(engine, ADMIN, file(f"{DEFAULT_SOURCE}policies:\n{RULE}", None))
    await serve_with(engine, file("policies: {loops: {use: loop}}"), "cli")
    assert list(active(engine)["policies"]) == ["loops", "no_pay"]


@pytest.mark.parametrize(
    "mine",
    [
        FILE.replace("\n", "\r\n"),
        f"---\n{FILE}---\n",
        FILE.replace("50", "050"),
        FILE + "tools:\n#  a: {effect: read}\nown_domains:\n",
        json.dumps(written(FILE)),
    ],
    ids=range(5),
)
def test_files_as_people_save_them_are_combined(mine):
    theirs = f"{FILE}{RULE}tools: {{b: {{effect: send}}}}\nown_domains: [acme.example]\n"
    assert written(combined(FILE, theirs, mine)[0]) == written(theirs)


def test_combining_changes_nothing_through_an_anchor():
    base = "own_domains: [a.example]\ntools: &t {a: {effect: read}}\nother: *t\n"
    theirs = "own_domains: [b.example]\ntools: {b: {effect: send}}\nother: {a: {effect: read}}\n"
    mine = base + "extends: [coding]\n"
    assert written(combined(base, theirs, mine)[0]) == written(theirs) | {"extends": ["coding"]}


async def test_an_edit_of_an_older_version_is_refused_and_a_second_click_is_not(engine, install):
    base = await apply(engine, ADMIN, file(FILE))
    clicks = [apply(engine, ADMIN, file(FILE + RULE), base) for _ in range(2)]
    assert await asyncio.gather(*clicks) == [base + 1] * 2
    with pytest.raises(Conflict, match="removes the policy no_pay; changes the policy cap"):
        await apply(engine, ADMIN, file(FILE.replace("50", "9")), base)
    with pytest.raises(Conflict, match="removes the policy no_pay"):
        await roll_back(engine, ADMIN, base, base)


def wide(use, **parameters):
    return {"spend": {"use": use, "with": {"scope": "user", "window": "1h", **parameters}}}


def counter(add):
    return wide("cel", when="counters.n > 9", counters={"n": {"add": add}})


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (wide("budget", limit=9), wide("budget", limit=9, measure="tokens")),
        (wide("budget", limit=9), wide("budget", limit=9, argument="amount", tools=["pay"])),
        (counter("1"), counter("arguments.amount")),
        (wide("call_limit", tools=["pay"]), wide("call_limit", tools=["refund"])),
        (wide("call_limit"), wide("call_limit", scope="agent")),
        (
            wide("cel", when="counters.n > 3", counters={"n": {"when": 'tool == "read"'}}),
            wide("cel", when="counters.n > 3", counters={"n": {"when": 'tool == "wire"'}}),
        ),
    ],
)
async def test_counts_are_never_read_as_amounts_of_something_else(engine, clock, before, after):
    await activate(engine, before)
    await activate(engine, {})
    with pytest.raises(Invalid, match="another name"):
        await activate(engine, after)
    clock.advance(minutes=61)
    await activate(engine, after)
    after["spend"]["with"]["window"] = "1d"
    with pytest.raises(Invalid, match="another name"):
        await apply(engine, ADMIN, file(json.dumps({"policies": after})))


async def test_a_count_goes_on_through_a_change_that_keeps_its_unit(engine):
    await activate(engine, counter("arguments.amount"))
    agent = await agent_on(engine)
    await agent.call("pay", {"amount": 10})
    await activate(engine, counter("double(arguments.amount)"))
    assert (await agent.call("pay", {"amount": "0.50"}))["verdict"] == "deny"


async def test_a_backtest_reports_rewrites_and_shadow_verdicts(engine):
    def redact(kind, **entry):
        return {"use": "redact", "with": {"kinds": [kind]}, **entry}

    async def changes(policies):
        candidate = file(json.dumps({"policies": policies}))
        reports = [each async for each in backtest.backtest(engine, ADMIN, candidate)]
        return [(c.rewrite, c.explanation) for each in reports for c in each.changed], reports[-1]

    await activate(engine, {"cards": redact("card")})
    agent = await agent_on(engine)
    await agent.call("orders", id="c")
    await agent.result("orders", "ana@acme.example paid by 4111 1111 1111 1111", "c")
    await agent.prompt("Mail ben@acme.example")
    assert (await changes({"cards": redact("card")}))[0] == []
    assert (await changes({}))[0] == [("removed", "It would no longer be rewritten.")]
    found, totals = await changes({"mail": redact("email")})
    assert [rewrite for rewrite, _ in found] == ["changed", "added"]
    assert (totals.changes, totals.verdicts, totals.rewrites) == (2, 0, 2)
    none = {"use": "call_limit", "with": {"limit": 0}, "mode": "shadow"}
    found, totals = await changes(
        {"cards": redact("card"), "mail": redact("email", mode="shadow"), "none": none}
    )
    assert [words.partition(".")[0] for _, words in found] == [
        "In shadow, none would deny",
        *["In shadow, mail would rewrite"] * 2,
    ]
    assert (totals.shadow_verdicts, "hypothetical" in totals.summary) == (3, False)


async def test_a_changed_entry_takes_corrections_for_as_long_as_its_pack_has_it(engine, install):
    amending = "extends: [house]\npolicies: {house: {mode: shadow}}\n"
    await serve_with(engine, file(amending), "cli")
    install("1.1", "drop")
    await serve_with(engine, None, "cli")
    corrected = denying("drop")["policies"]["house"] | {"mode": "shadow"}
    assert active(engine)["policies"] == {"house": corrected}
    packs.installed_packs()["house"] = "1.2", "policies: {renamed: {use: shell}}"
    policy_file.installed_pack.cache_clear()
    assert "were not taken on" in (await serve_with(engine, None, "cli"))[0]
    pinned = "extends: [house]\npin_packs: true\npolicies: {renamed: {mode: shadow}}\n"
    with pytest.raises(Invalid, match="its packs lack"):
        await apply(engine, ADMIN, file(pinned))
    assert active(engine)["policies"] == {"house": corrected}
