import pytest

from backburn.core.errors import Invalid
from backburn.policyset.policy_file import load_policy_file
from backburn.policyset.registry import registry

CLEAN = """\
policies:
  session_risk:
    use: risk_score
    with:
      threshold: 50
      tool_points: {read_document: 30}
      guarded_tools: [send_report]
    approval: {timeout: 15m}
"""


@pytest.fixture
def load(tmp_path):
    def load(content):
        file = tmp_path / "policies.yaml"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_policy_file(file).document

    return load


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        f"# a note\n---\n{CLEAN}\n\n---\n",
        CLEAN.rstrip().replace("\n", "  \n"),
        CLEAN.replace("threshold: 50", "<<: {threshold: 50}"),
        CLEAN.replace("threshold: 50", "threshold: 050"),
    ],
)
def test_files_as_people_save_them_mean_the_same(load, saved):
    assert load(saved) == load(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("threshold", "treshold", 5, "Did you mean 'threshold'?"),
        ("policies", "polices", 1, "Did you mean 'policies'?"),
        ("timeout", "timout", 8, "Did you mean 'timeout'?"),
        ("use: risk_score", "use: risk-score", 3, "Did you mean 'risk_score'?"),
        ("use: risk_score", "use: broken_import", 3, "could not be loaded"),
        ("50", "fifty", 5, "whole number"),
        ("50", "true", 5, "whole number"),
        ("50", "50\n      threshold: 500", 6, "also on line 5"),
        ("[send_report]", "send_report", 7, "should be a list"),
        ("[send_report]", "[\u201csend_report\u201d]", 7, "plain quotes"),
        ("[send_report]", "[send_report send_mail]", 7, "commas"),
        ("[send_report]", "[*_report]", 7, "quotes around"),
        ("15m", "15", 8, "with a unit"),
        ("15m", "1M", 8, "with a unit"),
        ("    use", "\tuse", 3, "tab"),
        ("    use", "  \xa0\xa0use", 3, "non-breaking"),
        ("15m}", "15m, approvers: [ana], quorum: 2}", 8, "quorum of 2"),
        ("50", "!!python/object/apply:os.getpid []", 5, ""),
    ],
)
def test_a_mistake_is_refused_with_file_line_and_cause(load, old, new, line, cause):
    with pytest.raises(Invalid) as refused:
        load(CLEAN.replace(old, new))
    assert f"policies.yaml:{line}: " in str(refused.value)
    assert cause in str(refused.value)


ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 20))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("# nothing\n", "empty"),
        ("- a list", "mapping"),
        (CLEAN + "---\n" + CLEAN, "second YAML document"),
        ("# caf\xe9\n".encode("cp1252") + CLEAN.encode(), "not UTF-8"),
        ("a: " + "[" * 5000, "nested deeper"),
        ("a: &a [*a]", "nested deeper"),
        (ALIAS_BOMB, "200,000 values"),
        ("#" * 2**20 + "\n" + CLEAN, "1 MiB"),
    ],
    ids=range(8),
)
def test_an_unusable_file_is_refused(load, content, cause):
    with pytest.raises(Invalid, match=cause):
        load(content)


def test_no_package_can_take_a_built_ins_name():
    assert registry().find("risk_score").built_in
