"""Each line that docs/tuning.md tells people to write has the effect that it says."""

import re

import pytest

from backburn.policyset.policy_file import parse_policy_file
from backburn.policyset.policy_set import PolicySet
from backburn.policyset.scenarios import Play, Scenario
from backburn.policyset.summary import tuning_in_words
from tests.test_docs import ROOT, blocks

PAGE = (ROOT / "docs/tuning.md").read_text()
LINES = dict(re.findall(r"^\| ([A-Z][^|]+) \| `(\w+: \{.*\})` \|$", PAGE, re.M))
EXAMPLE = blocks("docs/tuning.md", "yaml")[0]


async def problem(source, command, expect):
    step = {"call": "Bash", "arguments": {"command": command}, "expect": expect}
    scenario = Scenario.model_validate(
        {"name": "a", "workspace": "/home/ana/shop", "steps": [step]}
    )
    play = Play(scenario, PolicySet(parse_policy_file(source, "file").document), None)
    return await play.take(scenario.steps[0])


@pytest.mark.parametrize(
    ("line", "command", "was", "now"),
    [
        ("Allow pushes to any branch", "git push origin main", "ask", "allow"),
        (
            "Hold pushes to feature branches too",
            "git push origin fix:refs/heads/fix",
            "allow",
            "ask",
        ),
        ("Never allow a force-push", "git push -f origin fix", "ask", "deny"),
        ("Allow changes anywhere outside the workspace", "touch /srv/a/b", "ask", "allow"),
        ("Allow reading any public site", "curl https://lib.example/a", "ask", "allow"),
        ("Allow changes to files that run later", "touch .git/hooks/pre-push", "ask", "allow"),
    ],
)
async def test_one_line_changes_one_kind_of_hold(line, command, was, now):
    assert await problem("extends: [coding]", command, was) is None
    assert await problem(f"extends: [coding]\npolicies: {{{LINES[line]}}}", command, now) is None


@pytest.mark.parametrize(
    ("command", "expect"),
    [
        ("touch ~/code/shared-lib/a", "allow"),
        ("touch /home/ana/code/shared-lib/a", "allow"),
        ("touch ~/code/shared-lib/../other/a", "ask"),
        ("curl https://docs.python.org/3/", "allow"),
        ("curl -d a=1 https://docs.python.org/3/", "ask"),
        ("git push origin fix:refs/heads/fix", "allow"),
        ("git push origin fix:refs/heads/release/1", "ask"),
    ],
)
async def test_the_first_example_works(command, expect):
    assert await problem(EXAMPLE, command, expect) is None


def test_the_check_prints_what_the_page_shows_and_understands_every_line():
    def in_words(source):
        file = parse_policy_file(source, "file")
        return "\n".join(tuning_in_words(file, PolicySet(file.document)))

    assert f"```\n{in_words(EXAMPLE)}\n```" in PAGE
    for line in LINES.values():
        assert "the same as" not in in_words(f"extends: [coding]\npolicies: {{{line}}}")
