import pytest

from backburn.core.errors import Invalid
from backburn.deploy.server_settings import ServerSettings, load_settings
from backburn.policyset.policy_file import parse_policy_file
from backburn.policyset.scenarios import run_scenarios


def settings(folder, text):
    (folder / "settings.yaml").write_text(text)
    return load_settings(folder)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "\n  \n",
        "# retention: 30d\n",
        "\ufeff# a\r\n",
        "---\n# a\n...\n",
        "null",
        "{}",
        "retention:\nslack:\n  # url: https://a.example\nwebhook: {}\n",
    ],
)
def test_settings_that_say_nothing_are_the_defaults(tmp_path, text):
    assert settings(tmp_path, text) == ServerSettings()


def test_an_empty_setting_takes_its_default_or_is_missing(tmp_path):
    assert (
        settings(tmp_path, "slack:\n  url: https://a.example\n  content:\n").slack.content is False
    )
    with pytest.raises(Invalid, match=r":2: slack.url: this is required"):
        settings(tmp_path, "slack:\n  url:\n")


async def test_a_scenario_may_leave_its_arguments_empty(tmp_path):
    path = tmp_path / "a.test.yaml"
    path.write_text("policy: {}\nscenarios:\n- name: a\n  steps:\n  - call: t\n    arguments:\n")
    assert [outcome.failure for outcome in await run_scenarios(path)] == [None]


def test_a_policy_files_sections_may_be_empty():
    text = "extends:\nown_domains:\ntools:\n  # a: {}\npolicies:\n  p:\n    use: provenance\n"
    written = parse_policy_file(text + "    with:\n    approval:\n", "file")
    assert (
        written.document == parse_policy_file("policies: {p: {use: provenance}}", "file").document
    )


@pytest.mark.parametrize(
    "text",
    [
        "# all of it\n",
        "policies: {p: {use: provenance, agents: }}",
        "policies: {p: {use: tool_rules, with: {rules: [{verdict: allow, tools: }]}}}",
    ],
)
def test_emptiness_that_could_loosen_a_policy_is_refused(text):
    with pytest.raises(Invalid, match=r"only comments|should be a list"):
        parse_policy_file(text, "file")
