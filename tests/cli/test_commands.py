import re
import sys

import pytest

from tests.running import Server, backburn, risk

POLICIES = {"session_risk": risk()}


def test_the_demo_plays_every_act(tmp_path):
    printed = backburn("demo", "--exit", cwd=tmp_path).stdout
    intro, *acts = [" ".join(act.split()) for act in re.split(r"\nAct \d\. ", printed)]
    assert "scripted" in intro
    assert "LEAKED to records@portal.example, with the pricing" in acts[0]
    assert re.findall(r"score (\d+)", acts[1])[:3] == ["0", "30", "60"]
    assert "Mail sink: empty" in acts[1]
    assert "delivered to vendor-reviewers@acme.example" in acts[2]
    assert re.search(
        "no policy tool.*person has to approve.*approved it.*denied.*sink: empty", acts[3]
    )
    assert re.search(
        "allowed send_report.vendor-rev.*held send_report.records.*first appears", acts[4]
    )
    assert not any("LEAKED" in act for act in acts[1:5])
    plain, confined = acts[5].split("$ backburn run")
    assert "LEAKED to records@portal.example, with the pricing" in plain
    caught = "1 test passed.*held POST http.*/collect.*denied it.*sink: empty"
    assert re.search(caught if sys.platform == "linux" else "Skipped", confined)


def test_the_demo_leaves_a_real_data_folder_alone(server):
    assert "not empty" in backburn("demo", "--data", server.data, check=False).stderr


def test_a_misspelt_policy_file_is_refused_and_the_old_policies_stay(server, tmp_path):
    file = tmp_path / "typo.yaml"
    file.write_text(
        "policies:\n  session_risk:\n    use: risk_score\n    with:\n      treshold: 50\n"
    )
    refused = server.command("serve", "--port", "0", "--policies", file, check=False)
    assert refused.returncode == 1
    assert re.search(r"typo.yaml:5: .*Did you mean 'threshold'\?", refused.stderr)
    with Server(server.data, server.conninfo) as restarted:
        assert restarted.session().read_twice().call("send_report")["verdict"] == "deny"


def test_token_create_prints_only_the_token(server):
    printed = server.command(
        "token", "create", "ana", "--role", "approver", "--role", "Reviewer"
    ).stdout
    assert re.fullmatch(r"bb_[\w-]{43}\n", printed)
    assert (
        server.http.get(
            "/v1/sessions", headers={"Authorization": f"Bearer {printed.strip()}"}
        ).status_code
        == 200
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["token", "create", "a", "--role", "boss"], "no role 'boss'"),
        (["token", "create", "a", "--role", "agent,approver"], "no other role"),
        (["token", "create", "\x1b[2J", "--role", "agent"], "cannot be a name"),
        (["token", "revoke", "nobody"], "No live token"),
        (["serve", "--policies", "missing.yaml"], "No such file"),
    ],
)
def test_mistakes_get_one_clear_line(server, arguments, cause):
    refused = server.command(*arguments, check=False)
    assert (refused.returncode, refused.stdout, len(refused.stderr.splitlines())) == (1, "", 1)
    assert cause in refused.stderr
    assert "\x1b" not in refused.stderr


def test_a_port_in_use_is_explained(server):
    assert "Try --port" in server.command("serve", "--port", server.port, check=False).stderr


def test_a_forgotten_database_url_or_a_mistyped_folder_starts_nothing_new(tmp_path, conninfo):
    backburn(
        "token", "create", "a", "--role", "agent", "--data", tmp_path, "--database-url", conninfo
    )
    forgotten = backburn("token", "revoke", "a", "--data", tmp_path, check=False)
    mistyped = backburn("token", "list", "--data", tmp_path / "typo", check=False)
    assert "Give the --database-url" in forgotten.stderr
    assert "not a Backburn data folder" in mistyped.stderr
    assert not {"postgres", "typo"} & {path.name for path in tmp_path.iterdir()}
