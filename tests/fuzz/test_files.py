"""The files that people write or bring: each is read, or refused with a message."""

import asyncio
import json
from pathlib import Path

import pytest
from hypothesis import example, given

from backburn.deploy.server_settings import load_settings
from backburn.files.yaml_files import YamlFile, as_yaml
from backburn.importers.omnigent_import import convert_omnigent
from backburn.policyset.packs import installed_packs
from backburn.policyset.policy_file import parse_policy_file
from backburn.policyset.policy_set import PolicySet
from backburn.policyset.scenarios import run_scenarios
from tests.fuzz.mutations import as_bytes, documents_like, examples, texts_like, unless_refused
from tests.importers.test_omnigent_import import BEHAVIOUR

LIBRARY = YamlFile(
    (Path(__file__).parents[1] / "policies/library.test.yaml").read_text(), "library"
).value
POLICY_FILES = [
    *({"policies": {name: entry}} for name, entry in LIBRARY["policy"]["policies"].items()),
    {
        "extends": ["default"],
        "own_domains": ["acme.example"],
        "tools": {"send*": {"effect": "send", "destinations": ["to"], "content": ["a.b"]}},
        "policies": {
            "risk": {
                "use": "risk_score",
                "with": {"tool_points": {"read": 30}, "guarded_tools": ["send"]},
                "approval": {"timeout": "5m", "approvers": ["ana", "ben"], "quorum": 2},
            }
        },
    },
]
SCENARIO_FILES = [
    {
        "policy": LIBRARY["policy"]
        | {
            "policies": {
                name: entry
                for name, entry in LIBRARY["policy"]["policies"].items()
                if scenario["agent"] in entry["agents"]
            }
        },
        "scenarios": [scenario],
    }
    for scenario in LIBRARY["scenarios"]
]
SETTINGS = {
    "public_url": "https://backburn.example:8443",
    "retention": "90d",
    "oidc": {
        "issuer": "https://id.example",
        "client_id": "a",
        "client_secret": "b",
        "roles": {"staff": ["reviewer"]},
    },
    "webhook": {"url": "http://[::1]:1/hook", "secret": "whsec_" + "A" * 32, "content": True},
}
ANCHORS = 'a: &a {b: 1, c: [0x1f, 1.5, ~, "\\u00e9"]}\nd:\n  <<: *a\n  e: |\n    x\nf: 2027-01-31\n'


def yaml_like(*samples):
    return documents_like(*samples) | texts_like(*map(as_yaml, samples))


def scenario(policy=POLICY_FILES[0], **fields):
    only = {"name": "only", "steps": [{"call": "a"}], **fields}
    return json.dumps({"policy": policy, "scenarios": [only]})


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    def saved(name, text):
        (folder / name).write_bytes(as_bytes(text))
        return folder / name

    folder = tmp_path_factory.mktemp("files")
    return saved


@examples(200)
@given(texts_like(ANCHORS, installed_packs()["default"][1]))
@example("a: 1\n%YAML 1.9\n---\n")
@example("%YAML 1.9\n---\na: 1")
@example('a: "\\U99999999"')
@example("a: !!int")
@example("a: !!bool")
@example("a: !!set")
@example("a: 0x" + "f" * 5000)
def test_yaml_is_plain_json_or_refused(text):
    if file := unless_refused(YamlFile, text, "file"):
        assert YamlFile(as_yaml([file.value]), "again").value == [file.value]


def test_an_emoji_that_json_escaped_is_one_character():
    assert YamlFile(json.dumps({"\U0001f600": "\U0001f600"}), "file").value == {
        "\U0001f600": "\U0001f600"
    }


@examples(150)
@given(yaml_like(*POLICY_FILES))
@example(json.dumps({"policies": {"p": {"use": "cel", "with": {"when": "tool == '\ud800'"}}}}))
def test_a_policy_file_that_is_taken_loads(text):
    if file := unless_refused(parse_policy_file, text, "policies"):
        policies = PolicySet(file.document)
        assert (len(file.digest), [p.problem for p in policies.policies if p.problem]) == (64, [])
        policies.doubts([])


@examples(60)
@given(yaml_like(*SCENARIO_FILES))
@example(scenario(policy="a\0"))
@example(scenario(agent="\ud800"))
@example(scenario(steps=[{"call": "a", "session": "\ud800"}]))
@example(scenario(steps=[{"wait": "36500d"}] * 90))
def test_scenarios_run_or_are_refused(saved, text):
    unless_refused(asyncio.run, run_scenarios(saved("a.test.yaml", text)))


@examples(60)
@given(yaml_like(SETTINGS))
def test_settings_are_read_or_refused(saved, text):
    unless_refused(load_settings, saved("settings.yaml", text).parent)


@examples(100)
@given(yaml_like(*(YamlFile(text, "agent").value for text, _ in BEHAVIOUR.values())))
def test_an_omnigent_file_is_converted_or_refused(saved, text):
    if converted := unless_refused(convert_omnigent, saved("agent.yaml", text)):
        assert parse_policy_file(converted, "converted").document["policies"]
