from typing import Any, Literal

from fastapi import APIRouter, Response

from backburn.core.destinations import SCOPES
from backburn.core.errors import Invalid
from backburn.core.events import ApprovalStatus
from backburn.core.grants import GrantTerms
from backburn.core.records import released
from backburn.engine import approvals
from backburn.policyset.registry import registry
from backburn.reports import approval_cards
from backburn.reports.grants import grants_in_force
from backburn_web.api.routing import JsonResponse
from backburn_web.pages.filters import window_from
from backburn_web.pages.rendering import page, see
from backburn_web.pages.viewer import Viewer, Viewing

router = APIRouter()

_CARDS = 25


async def _cards_page(viewer: Viewer, cards: list[approval_cards.Card], **context: Any) -> Response:
    await approval_cards.add_lead_ups(viewer.engine, cards)
    return await page(
        viewer, "approvals.html", cards=cards, registry=registry().descriptions, **context
    )


@router.get("/approvals")
async def queue(viewer: Viewing, status: ApprovalStatus = "pending") -> Response:
    # Oldest first, so that a new request is added below and moves nothing.
    window = window_from(viewer, _CARDS, oldest_first=status == "pending")
    found = await approval_cards.list_cards(viewer.engine, viewer.person, status, window)
    return await _cards_page(viewer, found.items, tab=status, next=found.next)


@router.get("/approvals/{approval}")
async def one(viewer: Viewing, approval: str) -> Response:
    card = await approval_cards.get_card(viewer.engine, viewer.person, approval)
    return await _cards_page(viewer, [card], tab=None, next=None)


@router.get("/approvals/{approval}/outcome")
async def outcome(viewer: Viewing, approval: str) -> Response:
    card = await approval_cards.get_card(viewer.engine, viewer.person, approval)
    return JsonResponse(
        {
            "status": card.status,
            "words": card.outcome,
            "erased": card.ask.content is None,
            "final": card.is_final,
            "answerable": card.status == "pending" and not card.objection,
        }
    )


@router.post("/approvals/{approval}")
async def answer(viewer: Viewing, approval: str) -> Response:
    viewer.person.require("approve")
    form, choice, terms = viewer.form, viewer.posted("decision"), None
    if choice not in ("approve", "remember", "grant", "deny"):
        raise Invalid("Choose Approve or Deny.")
    decision: Literal["approve", "deny"] = "deny" if choice == "deny" else "approve"
    if choice == "grant":
        # By number, because a name can hold characters that a form would change.
        content = (await approvals.find_ask(viewer.engine, approval)).content
        arguments = released(content) if content else None
        names = enumerate(arguments if isinstance(arguments, dict) else ())
        pins = [name for n, name in names if str(n) in form.getlist("pin")]
        terms = GrantTerms.typed(pins, form.get("duration", "1h"))
    scope = None
    if choice == "remember":
        scope = next((each for each in SCOPES if each == viewer.posted("scope")), None)
        if scope is None:
            raise Invalid("Choose for whom to remember it.")
    comment = viewer.posted("comment")
    await approvals.answer(viewer.engine, viewer.person, approval, decision, comment, terms, scope)
    if "json" in viewer.request.headers.get("accept", ""):
        return await outcome(viewer, approval)
    return see(f"/approvals/{approval}")


@router.get("/grants")
async def list_grants(viewer: Viewing) -> Response:
    found = await grants_in_force(viewer.engine, viewer.person, window_from(viewer))
    return await page(viewer, "grants.html", found=found, tab="grants")


@router.post("/grants/{grant}/revoke")
async def revoke(viewer: Viewing, grant: str) -> Response:
    await approvals.revoke_grant(viewer.engine, viewer.person, grant)
    return see("/grants")
