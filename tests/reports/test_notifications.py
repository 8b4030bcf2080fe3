import base64
import json

import pytest
from standardwebhooks import Webhook

from tests.client.outages import outage, serving
from tests.running import Server, eventually, risk

SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()
DOCUMENT = {"policies": {"risk": risk("ask", guarded_tools=["send*"])}}


@pytest.mark.parametrize("content", [False, True])
def test_a_signed_webhook_is_retried_and_carries_content_only_if_asked(tmp_path, conninfo, content):
    received = []

    def fail_once(handler, body):
        received.append((dict(handler.headers), body))
        return (500 if len(received) == 1 else 200), b""

    with serving(fail_once) as url, outage("slow") as dead:
        settings = {
            "public_url": "https://bb.example/",
            "webhook": {"url": url, "secret": SECRET, "content": content},
            "slack": {"url": dead},
        }
        with Server(tmp_path, conninfo, DOCUMENT, workers=2, settings=settings) as server:
            ask = server.session().read_twice().call("send_report", {"body": "private words"})
            eventually(
                lambda: server.sql(
                    "SELECT 1 FROM deliveries WHERE target = 'webhook' AND due_at IS NULL"
                )
            )
            assert "Secure" in server.http.get("/login").headers["set-cookie"]
    assert [headers["webhook-id"] for headers, _ in received] == [ask["id"]] * 2
    headers, body = received[1]
    assert (
        Webhook(SECRET).verify(body, headers)["data"]["url"]
        == f"https://bb.example/approvals/{ask['id']}"
    )
    assert (b"private words" in body) == content


def test_an_agents_words_stay_plain_text_in_slack(tmp_path, conninfo):
    received = []
    with (
        serving(lambda _, body: received.append(json.loads(body)) or (200, b"ok")) as url,
        Server(tmp_path, conninfo, DOCUMENT, settings={"slack": {"url": url}}) as server,
    ):
        server.session().read_twice().call("send<!channel>", {"body": "private words"})
        message = eventually(lambda: received)[0]
    words, link = [block["text"] for block in message["blocks"]]
    assert (words["type"], "send&lt;!channel&gt;" in words["text"]) == ("plain_text", True)
    assert link["text"].startswith(f"<{server.url}/approvals/")
    assert "private words" not in json.dumps(message)
