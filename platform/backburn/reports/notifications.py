"""Telling a webhook or Slack that a request is waiting. Nothing here is on the decision path."""

import asyncio
import html
import json
from datetime import datetime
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


def notifying(engine: Engine, settings: ServerSettings, site: str) -> list[Chore]:
    """A chore for each target, so that a dead one holds up no other."""
    return [
        Chore(f"notify {name}", 0.5, partial(_notify, engine, site, name, target))
        for name, target in (("webhook", settings.webhook), ("slack", settings.slack))
        if target
    ]


async def _notify(engine: Engine, site: str, name: str, target: Slack | Webhook) -> None:
    await deliveries.enqueuing(name).advance(engine.database)
    due = await deliveries.claim(engine.database, name)
    if not due:
        return

    async def deliver(ask: Entry) -> None:
        key, headers = ask.record.key, {"Content-Type": "application/json"}
        if isinstance(target, Webhook):
            body = _webhook_message(site, ask)
            headers |= _signature(target.secret, ask.record.id, engine.clock(), body)
        else:
            body = _slack_message(site, ask)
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


def _webhook_message(site: str, ask: Entry) -> str:
    at, facts = ask.record.at.isoformat(), _facts(ask, site)
    return json.dumps({"type": "approval.requested", "timestamp": at, "data": facts})


def _signature(secret: str, id: str, now: datetime, body: str) -> dict[str, str]:
    return {
        "webhook-id": id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Signer(secret).sign(id, now, body),
    }


def _slack_message(site: str, ask: Entry) -> str:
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
    return json.dumps(message)
