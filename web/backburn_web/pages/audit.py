import msgspec
from fastapi import APIRouter, Response

from backburn.audit import overview, verification
from backburn.audit.export.rows import RowFilter
from backburn.audit.export.run import ExportRequest, Format, begin_export
from backburn.core.errors import Invalid
from backburn.deploy.notes import tidied
from backburn_web.api.evidence import download
from backburn_web.pages.rendering import page, see
from backburn_web.pages.viewer import Viewing

router = APIRouter(prefix="/audit")


def _saved_as(name: str, text: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(text, headers=headers, media_type="text/plain")


@router.get("")
async def audit(viewer: Viewing) -> Response:
    standing = await overview.overview(viewer.engine, viewer.person)
    return await page(viewer, "audit.html", standing=standing, key=viewer.engine.keys.verifier_key)


@router.get("/checkpoint")
async def checkpoint(viewer: Viewing) -> Response:
    viewer.person.require("audit")
    latest = await overview.latest_checkpoint(viewer.engine, viewer.person)
    return _saved_as(f"checkpoint-{latest.size}.txt", latest.note)


@router.get("/key")
async def key(viewer: Viewing) -> Response:
    viewer.person.require("audit")
    return _saved_as("backburn.key.txt", overview.key_file(viewer.engine, viewer.person))


@router.post("/export")
async def export(viewer: Viewing) -> Response:
    viewer.person.require("audit")
    given = {name: value.strip() for name, value in viewer.form.items() if value.strip()}
    try:
        format = msgspec.convert(given.get("format"), Format)
        where = msgspec.convert(given, RowFilter)
    except msgspec.ValidationError as error:
        raise Invalid(f"The form is not valid: {error}.") from None
    saved = tidied(given["checkpoint"]) if "checkpoint" in given else None
    period = given.get("since"), given.get("until"), given.get("timezone")
    request = ExportRequest(format, where, *period, content="content" in given, checkpoint=saved)
    return download(await begin_export(viewer.engine, viewer.person, request))


@router.post("/verify")
async def verify(viewer: Viewing) -> Response:
    await verification.verify_and_record(viewer.engine, viewer.person)
    return see("/audit")
