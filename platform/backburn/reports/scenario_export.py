"""A recorded session, as a scenario."""

from collections.abc import AsyncIterator, Iterable
from datetime import datetime

from backburn.core.access import Principal
from backburn.core.approvals import Approval
from backburn.core.errors import NotFound
from backburn.core.events import Decided, DestinationRemembered, Ruling
from backburn.core.jsons import Json
from backburn.core.outcomes import enforced
from backburn.engine import policy_versions
from backburn.engine.engine import Engine
from backburn.files.yaml_files import as_yaml
from backburn.log import read
from backburn.reports.timelines import outline


async def scenario_of(engine: Engine, person: Principal, session: str) -> str:
    """It carries the policies that are active now, and expects the verdicts that were given then."""
    person.require("read_content")
    recorded = await outline(engine, person, session)
    if recorded.erased:
        raise NotFound("This session's content was erased.")
    held: dict[tuple[str, str, str], Json] = {}
    steps: list[Json] = []
    held_requests: list[tuple[Decided, Json]] = []
    places: dict[str, Json] = {}
    workspace = ""
    async for event, content, pause in _decisions(engine, recorded.stream):
        key = (event.session, event.kind, event.request_id)
        if event.again:
            if event.verdict == "allow" and key in held:
                held[key]["approve"] = True
            continue
        if pause:
            steps.append({"wait": f"{pause}s"})
        step = _step(event, content["payload"])
        if event.kind == "call" and content.get("cwd") not in (None, content.get("workspace")):
            step["cwd"] = content["cwd"]
        if event.confined:
            step["confined"] = True
        step |= {name: content[name] for name in ("protected", "checkouts") if name in content}
        verdict = enforced(event.policies)
        for stream in event.known:
            if stream not in places:
                places[stream] = await _place_of(engine, stream)
        if known := [places[stream] for stream in event.known if places[stream]]:
            step["known"] = known
        if verdict == "allow" and len(known) < len(event.known):
            verdict = "ask"  # a place's name has been erased, so an approval stands in for it
        if verdict != "allow":
            held[key] = step
            if event.site:
                held_requests.append((event, step))
            step |= {"expect": verdict} | ({"approve": True} if event.verdict == "allow" else {})
        steps.append(step)
        workspace = content.get("workspace", workspace)
    _expect_what_sites_bring(held_requests, recorded.approvals.values())
    about = {
        "name": recorded.root.name,
        "agent": recorded.root.agent,
        "user": recorded.root.user,
        "workspace": workspace,
    }
    document = (await policy_versions.version(engine)).document
    scenario = {name: value for name, value in about.items() if value} | {"steps": steps}
    return as_yaml({"scenarios": [scenario], "policy": document})


async def _place_of(engine: Engine, destination: str) -> Json:
    """A known destination's kind and name, or None if that has been erased."""
    async for page in read.stream_pages(engine.database, destination):
        for entry in page:
            if isinstance(event := entry.record.event, DestinationRemembered) and entry.content:
                return {"kind": event.kind, "name": entry.content["name"]}
    return None


def _expect_what_sites_bring(held: list[tuple[Decided, Json]], cards: Iterable[Approval]) -> None:
    """A scenario approves at once, so the reads that waited for a site's card with its first pass."""
    about_sites = {topic for card in cards if card.for_site for topic in _topics(card.asks)}
    approved: dict[str | None, set[str]] = {}
    for event, step in held:
        topics = _topics(event.policies)
        if step["expect"] == "ask" and topics and topics <= approved.get(event.site, set()):
            del step["expect"]
            step.pop("approve", None)
        elif step.get("approve") and topics <= about_sites:
            approved.setdefault(event.site, set()).update(topics)


def _topics(rulings: Iterable[Ruling]) -> set[str]:
    return {topic for ruling in rulings if not ruling.shadow for topic in ruling.topics}


async def _decisions(engine: Engine, stream: str) -> AsyncIterator[tuple[Decided, Json, int]]:
    last: datetime | None = None
    async for page in read.stream_pages(engine.database, stream):
        for entry in page:
            event, at = entry.record.event, entry.record.at
            if isinstance(event, Decided) and event.judged and entry.content:
                pause = 0 if event.again else max(int((at - (last or at)).total_seconds()), 0)
                last = at if pause or not last else last
                yield event, entry.content, pause


def _step(event: Decided, payload: Json) -> dict[str, Json]:
    if event.kind == "prompt":
        return {"prompt": payload} | ({} if event.from_user else {"author": "model"})
    if event.kind == "result":
        failure = {"is_error": True} if event.is_error else {}
        return {"result_of": event.tool, "result": payload} | failure
    if event.kind == "call":
        return {"call": event.tool, "arguments": payload}
    return {"usage": payload}
