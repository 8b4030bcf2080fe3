"""Telling a webhook or Slack that a request is waiting. Nothing here is on the decision path."""

import asyncio
import html
import json
from collections.abc import Callable
from functools import partial

import httpx2
import structlog
from standardwebhooks import Webhook as Signer

from backburn.core.events import Decided
from backburn.core.jsons import Json
from backburn.core.records import Entry, released
from backburn.deploy.server_settings import ServerSettings, Slack, Webhook
from backburn.engine.engine import Engine
from backburn.engine.upkeep import Chore
from backburn.log import read
from backburn.reports import deliveries

_TIMEOUT_SECONDS = 10
_LONGEST_PAUSE_SECONDS = 300
_SLACK_SECTION = 2_900

Message = tuple[str, dict[str, str]]


def notifying(engine: Engine, settings: ServerSettings, site: str) -> list[Chore]:
    """A chore for each target, so that a dead one holds up no other."""

    def chore(name: str, target: Slack, compose: Callable[[Entry], Message]) -> Chore:
        enqueuing = deliveries.enqueuing(name)

        async def notify() -> None:
            await enqueuing.advance(engine.database)
            await _deliver_due(engine, name, target, compose)

        return Chore(enqueuing.name, 0.5, notify)

    chores = []
    if webhook := settings.webhook:
        chores.append(chore("webhook", webhook, partial(_webhook_message, engine, webhook, site)))
    if slack := settings.slack:
        chores.append(chore("slack", slack, partial(_slack_message, site)))
    return chores


async def _deliver_due(
    engine: Engine, name: str, target: Slack, compose: Callable[[Entry], Message]
) -> None:
    due = await deliveries.claim(engine.database, name)
    if not due:
        return

    async def deliver(ask: Entry) -> None:
        key, (body, headers) = ask.record.key, compose(ask)
        headers["Content-Type"] = "application/json"
        try:
            # Streamed, so that the reply's body is never read.
            async with (
                asyncio.timeout(_TIMEOUT_SECONDS),
                http.stream("POST", target.url, content=body, headers=headers) as reply,
            ):
                failure = None if reply.is_success else f"status {reply.status_code}"
        except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
            failure = type(error).__name__  # its message would give the URL, which is a secret
        if failure:
            structlog.get_logger().warning(
                "notification failed", target=name, cause=failure, attempt=due[key]
            )
        retry_in = None
        if failure and failure != "status 410":
            retry_in = min(2 ** min(due[key] - 1, 20), _LONGEST_PAUSE_SECONDS)
        await deliveries.settle(engine.database, name, key, retry_in)

    asks = await read.entries(engine.database, list(due), read.SMALL if target.content else 0)
    # Making a client reads the trusted certificates, which would hold up decisions.
    async with await asyncio.to_thread(httpx2.AsyncClient, timeout=None) as http:
        await asyncio.gather(*map(deliver, asks))


def _facts(ask: Entry, site: str) -> dict[str, Json]:
    event = ask.record.event
    assert isinstance(event, Decided) and event.expires_at
    facts = {
        "approval_id": ask.record.id,
        "url": f"{site}/approvals/{ask.record.id}",
        "agent": event.agent,
        "kind": event.kind,
        "tool": event.tool,
        "reason": event.reason,
        "expires_at": event.expires_at.isoformat(),
    }
    if ask.content:
        facts["payload"] = released(ask.content)
    return facts


def _webhook_message(engine: Engine, webhook: Webhook, site: str, ask: Entry) -> Message:
    asked_at, now = ask.record.at.isoformat(), engine.clock()
    body = json.dumps(
        {"type": "approval.requested", "timestamp": asked_at, "data": _facts(ask, site)}
    )
    return body, {
        "webhook-id": ask.record.id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Signer(webhook.secret).sign(ask.record.id, now, body),
    }


def _slack_message(site: str, ask: Entry) -> Message:
    facts = _facts(ask, site)
    what = facts["tool"] or f"a {facts['kind']}"
    words = [f"{facts['agent']} needs approval for {what}. {facts['reason']}"]
    if "payload" in facts:
        words.append(json.dumps(facts["payload"]))
    # The agent chose these words. As plain text they cannot become links or mentions.
    escaped = [html.escape(text, quote=False)[:_SLACK_SECTION] for text in words]
    texts = [{"type": "plain_text", "emoji": False, "text": text} for text in escaped]
    link = f"<{facts['url']}|Review it in Backburn>"
    texts.append({"type": "mrkdwn", "verbatim": True, "text": link})
    message = {
        "text": "An agent's request is waiting for approval in Backburn.",
        "blocks": [{"type": "section", "text": text} for text in texts],
        "unfurl_links": False,
        "unfurl_media": False,
    }
    return json.dumps(message), {}
