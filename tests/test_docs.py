"""The manual's examples run, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from backburn.policyset.policy_file import parse_policy_file
from tests.running import Server

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_policy_files_are_sound(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
    for block in blocks(page, "yaml"):
        if re.search("^(policies|tools|extends):", block, re.M) and "handler:" not in block:
            assert parse_policy_file(block, page.name).document


def test_the_walk_through_one_call_names_real_functions():
    page = (ROOT / "docs/architecture.md").read_text()
    steps = re.findall(r"^\| \d \| `(\w+)` \| `(\S+)`", page, re.M)
    assert len(steps) == 8
    for function, file in steps:
        assert f"def {function}(" in (ROOT / file).read_text()


def test_the_sdk_examples_run(tmp_path, conninfo):
    with Server(tmp_path, conninfo, blocks("README.md", "yaml")[0]) as server:
        env = os.environ | {"BACKBURN_URL": server.url, "BACKBURN_TOKEN": server.token("agent")}
        for page, expected in [
            ("README.md", "Backburn denied this"),
            ("docs/sdk.md", "text of contract"),
        ]:
            script = blocks(page, "python")[0]
            assert expected in subprocess.check_output(
                [sys.executable, "-c", script], env=env, text=True
            )


def test_the_example_policy_works_as_a_third_party_package(tmp_path, conninfo):
    page, info = "docs/writing-a-policy.md", tmp_path / "after_tests-1.dist-info"
    (tmp_path / "after_tests.py").write_text(blocks(page, "python")[0])
    info.mkdir()
    (info / "METADATA").write_text("Name: after-tests\nVersion: 1\n")
    entry_points = blocks(page, "toml")[0].replace("project.entry-points.", "").replace('"', "")
    (info / "entry_points.txt").write_text(entry_points)
    document = {"policies": {"gate": {"use": "after_tests"}}}
    with Server(tmp_path / "data", conninfo, document, env={"PYTHONPATH": str(tmp_path)}) as server:
        session = server.session()
        assert session.call("deploy")["verdict"] == "ask"
        session.run("run_tests")
        assert session.call("deploy")["verdict"] == "allow"
