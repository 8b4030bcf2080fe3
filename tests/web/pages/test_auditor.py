import os
import subprocess
import sys

import httpx
import pytest
from playwright.sync_api import expect

from tests.running import Server, backburn, risk
from tests.test_docs import blocks

POLICIES = {"session_risk": risk("ask")}


def test_from_sign_in_to_a_verified_bundle(server, sign_in, tmp_path):
    server.session().read_twice().call("send_report")
    page = sign_in("auditor")
    page.get_by_role("link", name="Audit", exact=True).click()
    for role, name in [
        ("link", "Save key"),
        ("link", "Save checkpoint"),
        ("button", "Download bundle"),
        ("button", "Download CSV"),
    ]:
        with page.expect_download() as download:
            page.get_by_role(role, name=name).click()
        download.value.save_as(tmp_path / name.split()[1])
    expect(page.locator("#exports tbody tr").first).to_contain_text(f"{page.person} csv")
    page.get_by_role("button", name="Verify now").click()
    expect(page.locator("#verification")).to_contain_text("Verified.")

    # As Notepad would save them.
    for name in ("key", "checkpoint"):
        (tmp_path / name).write_bytes(
            (tmp_path / name).read_text().strip().replace("\n", "\r\n").encode("utf-16")
        )
    offline = {"cwd": tmp_path, "env": os.environ | {"BACKBURN_DATA": str(tmp_path / "none")}}
    printed = backburn(
        "verify", "bundle", "--key", "key", "--checkpoint", "checkpoint", **offline
    ).stdout
    assert ("1 held" in printed, "consistent with the saved" in printed, "Warning" in printed) == (
        True,
        True,
        False,
    )
    assert "proves nothing" in backburn("verify", "bundle", **offline).stdout
    assert "not a bundle" in backburn("verify", "CSV", check=False, **offline).stdout
    assert not (tmp_path / "none").exists()

    independent = [
        sys.executable,
        "-c",
        blocks("docs/audit.md", "python")[0],
        "bundle",
        server.command("key").stdout.strip(),
    ]
    assert subprocess.run(independent, **offline).returncode == 0
    (tmp_path / "bundle").write_text(
        (tmp_path / "bundle").read_text().replace('\\"ask\\"', '\\"allow\\"')
    )
    failed = backburn("verify", "bundle", "--key", "key", check=False, **offline)
    assert (failed.returncode, "first bad event" in failed.stdout) == (1, True)
    assert subprocess.run(independent, capture_output=True, **offline).returncode == 1


def test_an_admin_erases_a_session(server, sign_in):
    session, page, reader = server.session(), sign_in("admin"), sign_in("reviewer")
    session.prompt("private words")
    reader.goto(f"/sessions/{session.id}/steps/2")
    reader.locator(".step").get_by_text("private words").first.select_text()
    page.goto(f"/sessions/{session.id}")
    page.get_by_text("Erase\u2026").click()
    page.get_by_role("button", name="Erase this session").click()
    for each in (page, reader):
        expect(each.get_by_text("content was erased")).to_be_visible()
        assert "private words" not in each.content()
    assert server.get("/v1/sessions", limit=1)["items"][0]["status"] == "erased"
    session.call("tool")
    assert server.get("/v1/sessions", limit=1)["items"][0]["status"] == "open"
    assert "erasures account for" in server.command("verify").stdout


def test_a_failed_export_never_looks_whole(tmp_path, conninfo):
    with Server(tmp_path / "data", conninfo) as server:
        session, output = server.session().read_twice(), tmp_path / "out.csv"
        assert "Exported 2 decisions" in server.command("export", "-o", output).stderr
        whole = output.read_bytes()
        server.sql(
            "SET session_replication_role = replica; DELETE FROM events WHERE stream = "
            f"'{session.id}' AND version = 2"
        )
        assert server.command("export", "-o", output, check=False).returncode == 1
        assert (output.read_bytes(), sorted(path.name for path in tmp_path.iterdir())) == (
            whole,
            ["data", "out.csv"],
        )
        with pytest.raises(httpx.RemoteProtocolError):
            server.http.get("/v1/export?format=csv", headers=server.headers("auditor"))
        failed = server.command("verify", check=False)
        assert (failed.returncode, f"{session.id}-2" in failed.stdout) == (1, True)
        assert "Failed." in server.http.get("/audit", headers=server.headers("auditor")).text


def test_credentials_reach_no_table_log_or_export(server):
    key = "ghp_" + "Zq9" * 12
    session = server.session(name=f"run {key}", user=key).read_twice()
    session.prompt(f"use {key}")
    session.run(f"tool {key}", {key: key, "url": f"https://u:{key}@h.example"}, {"password": key})
    server.answer(session.call("send_report", {"body": key}, key), comment=key)
    session.send("/v1/calls", {"call_id": "c", "tool": "t", "arguments": key}, 422)
    server.post(f"/v1/sessions/{session.id}/stop", {"reason": key})
    export = server.http.get(
        "/v1/export", params={"content": True}, headers=server.headers("admin")
    ).text
    server.http.get("/v1/export", params={"user": key}, headers=server.headers("admin"))
    tables = server.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    assert "masked-github-token" in export
    assert key not in export + server.log.read_text() + repr(
        [server.sql(f"SELECT * FROM {name}") for (name,) in tables]
    )
