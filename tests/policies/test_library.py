import json
from pathlib import Path

import jsonschema
import pytest

from backburn.core.errors import Invalid
from backburn.files.yaml_files import YamlFile
from backburn.policyset.packs import installed_packs
from backburn.policyset.policy_file import json_schema, parse_policy_file
from backburn.policyset.scenarios import run_scenarios
from tests.test_docs import ROOT, blocks

PACKS = ROOT / "policies/backburn_policies/packs"


@pytest.mark.parametrize(
    "file",
    [
        Path(__file__).with_name("library.test.yaml"),
        *(PACKS / f"{name}.yaml" for name in installed_packs()),
    ],
    ids=lambda file: file.name,
)
async def test_scenarios_pass(file):
    assert {outcome.failure for outcome in await run_scenarios(file)} == {None}


async def test_the_manuals_scenarios_pass(tmp_path):
    examples = [
        block
        for page in ("policies", "changing-policy")
        for block in blocks(f"docs/{page}.md", "yaml")
        if "scenarios:" in block
    ]
    assert len(examples) >= 7
    for example in examples:
        (tmp_path / "example.yaml").write_text(example)
        assert {outcome.failure for outcome in await run_scenarios(tmp_path / "example.yaml")} == {
            None
        }


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("{use: cel, with: {when: 'tol == 1'}}", "undeclared reference to 'tol'"),
        ("{use: cel, with: {when: tool}}", "should give bool"),
        ("{use: cel, with: {when: counters.n > 1}}", "counters.n"),
        ("{use: redact, with: {patterns: {a: '(?=x)'}}}", "RE2"),
        ("{use: tool_rules, with: {rules: [{verdict: deny, tool: [a]}]}}", "Did you mean 'tools'?"),
    ],
)
def test_mistakes_are_found_at_load(entry, cause):
    with pytest.raises(Invalid, match="file:2: ") as refused:
        parse_policy_file(f"policies:\n  a: {entry}", "file")
    assert cause in str(refused.value)


def test_the_published_schema_is_current_and_fits_the_packs():
    published = json.loads((ROOT / "docs/policy.schema.json").read_text())
    current = json_schema()["$defs"]
    assert all(
        current[name] == part for name, part in published["$defs"].items() if name != "PolicyEntry"
    )
    validator = jsonschema.Draft202012Validator(published)
    for name, (_, text) in installed_packs().items():
        validator.validate(YamlFile(text, name).value)
    assert not validator.is_valid(
        {"policies": {"a": {"use": "risk_score", "with": {"treshold": 1}}}}
    )
