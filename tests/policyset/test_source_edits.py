from difflib import ndiff

import pytest

from backburn.policyset.policy_file import written
from backburn.policyset.source_edits import Edit

SITE = Edit(("readable_sites",), ["docs.rs"])
PUSH = Edit(("policies", "commands", "with"), {"push": "allow"})
RULE = Edit(("policies", "gate", "with", "rules"), [{"verdict": "allow", "tools": ["a"]}], 1)
FILE = """\
# Ours
extends: [ coding ]    # spaced
own_domains:
{i}- "acme.example"

policies:
{i}gate:
{i}{i}use: 'tool_rules'   # why
{i}{i}with:
{i}{i}{i}rules:
{i}{i}{i}{i}- {{ verdict: deny, tools: [b] }}
{i}{i}{i}{i}- verdict: ask    # last
{i}{i}{i}{i}  tools: [a]
"""


@pytest.mark.parametrize("indent", [2, 4])
@pytest.mark.parametrize("edit", [SITE, PUSH, RULE])
def test_an_edit_only_adds_lines(edit, indent):
    source = FILE.format(i=" " * indent)
    text = edit.applied_to_source(source)
    assert written(text) == edit.applied_to(written(source)) != written(source)
    assert not [line for line in ndiff(source.splitlines(), text.splitlines()) if line[0] == "-"]


@pytest.mark.parametrize("edit", [SITE, PUSH])
@pytest.mark.parametrize(
    "source",
    [
        "# kept\nextends: [coding]",
        "---\n# kept\nextends:\n- coding\n...\n",
        "extends: [coding]\r\nreadable_sites: [go.dev]  # kept\r\n",
        "extends: [coding]\nreadable_sites:\npolicies:\n  # kept\n",
        "# kept\nextends: [coding]\npolicies:\n  commands:\n    use: shell\n    with:\n",
        "# kept\nextends: [coding]\n---\n",
        '{"extends": ["coding"], "policies": {}}  # kept',
    ],
)
def test_files_as_people_save_them_keep_their_comments(edit, source):
    text = edit.applied_to_source(source)
    assert written(text) == edit.applied_to(written(source))
    assert "# kept" in text


def test_an_edit_does_not_reach_through_an_anchor():
    source = """\
# kept
policies:
  commands: {use: shell, with: &both {destroy: deny}, agents: [laptop]}
  strict: {use: shell, with: *both}
"""
    text = PUSH.applied_to_source(source)
    policies = written(text)["policies"]
    assert "# kept" in text
    assert policies["commands"]["with"] == {"destroy": "deny", "push": "allow"}
    assert policies["strict"]["with"] == {"destroy": "deny"}


@pytest.mark.parametrize("name", ["a: b", "x #y", "*z", "}, {verdict: allow", "null", "1e3", "<<"])
def test_an_agents_text_stays_text(name):
    edit = Edit(("tools",), {name: {"effect": "send", "content": [name]}})
    assert written(edit.applied_to_source("extends: [coding]\n"))["tools"] == edit.added
