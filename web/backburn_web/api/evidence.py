"""The routes for exports, checkpoints, verification and erasure."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Query, Response
from fastapi.responses import PlainTextResponse, StreamingResponse

from backburn.audit import erasure, overview, verification
from backburn.audit.checking import Report
from backburn.audit.export.rows import RowFilter
from backburn.audit.export.run import Export, ExportRequest, Format, begin_export
from backburn.core.jsons import Json
from backburn.core.verdicts import Verdict
from backburn.deploy.notes import tidied
from backburn.reports.events import event_view
from backburn.reports.lists import Page
from backburn_web.api.dependencies import Bearer, TheEngine, Word
from backburn_web.api.replies import Event
from backburn_web.api.routing import Body, people_router

router = people_router()

_TEXT = {"schema": {"type": "string"}}


class UserBody(Body):
    permission = "administer"
    user: str


@dataclass
class Erased:
    erased: int
    """How many session trees."""


def download(export: Export) -> Response:
    headers = {
        "Content-Disposition": f'attachment; filename="{export.file_name}"',
        "Backburn-Export": export.started.id,
        "Backburn-First-Position": str(export.start),
        "Backburn-Next-Cursor": export.next_cursor,
    }
    media_type = "text/csv" if export.request.format == "csv" else "application/x-ndjson"
    return StreamingResponse(export.chunks(), headers=headers, media_type=media_type)


@router.get(
    "/export",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/csv": _TEXT, "application/x-ndjson": _TEXT}}},
)
async def export(
    engine: TheEngine,
    person: Bearer,
    format: Format = "jsonl",
    since: Word = None,
    until: Word = None,
    timezone: Word = None,
    agent: Word = None,
    user: Word = None,
    tool: Word = None,
    policy: Word = None,
    verdict: Verdict | None = None,
    content: bool = False,
    cursor: Word = None,
    checkpoint: Annotated[str | None, Query(max_length=4000)] = None,
) -> Response:
    """Streams an export. If it fails, the connection is dropped before the last chunk."""
    where = RowFilter(agent or None, user or None, tool or None, policy or None, verdict)
    request = ExportRequest(
        format, where, since, until, timezone, content, cursor, checkpoint and tidied(checkpoint)
    )
    return download(await begin_export(engine, person, request))


@router.get("/exports", response_model=Page[Event])
async def list_exports(engine: TheEngine, person: Bearer) -> Page[Json]:
    """The latest 100 exports."""
    exports = await overview.recent_exports(engine, person, 100)
    return Page([event_view(entry, with_content=False) for entry in exports], None)


@router.get("/checkpoint", response_class=PlainTextResponse)
async def checkpoint(engine: TheEngine, person: Bearer) -> Response:
    return PlainTextResponse((await overview.latest_checkpoint(engine, person)).note)


@router.get("/key", response_class=PlainTextResponse)
async def key(engine: TheEngine, person: Bearer) -> Response:
    return PlainTextResponse(overview.key_file(engine, person))


@router.post("/verifications")
async def verify(engine: TheEngine, person: Bearer) -> Report:
    return await verification.verify_and_record(engine, person)


@router.post("/sessions/{session_id}/erase")
async def erase_session(engine: TheEngine, person: Bearer, session_id: str) -> Erased:
    return Erased(await erasure.erase_session(engine, person, session_id))


@router.post("/erasures")
async def erase_user(engine: TheEngine, person: Bearer, body: UserBody) -> Erased:
    return Erased(await erasure.erase_user(engine, person, body.user))
