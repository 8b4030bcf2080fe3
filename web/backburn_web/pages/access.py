"""Where admins manage people and tokens."""

from typing import get_args

from fastapi import APIRouter, Response

from backburn.core.access import parse_roles
from backburn.core.events import PersonRole
from backburn.engine.accounts import people, signing_in, tokens
from backburn_web.pages.rendering import page, see
from backburn_web.pages.viewer import Form, Viewer, Viewing, site_of

router = APIRouter(prefix="/access")


async def _form(viewer: Viewer) -> tuple[Form, str]:
    viewer.person.require("administer")
    form = await viewer.form()
    return form, form.get("name", "").strip()


async def _page(viewer: Viewer, **shown_once: str) -> Response:
    control = viewer.engine.control.state
    return await page(
        viewer, "access.html", control=control, roles=get_args(PersonRole), shown_once=shown_once
    )


async def _page_with_link(viewer: Viewer, name: str) -> Response:
    link = site_of(viewer.request) + signing_in.as_invitation(
        await signing_in.link_for(viewer.engine, viewer.person, name)
    )
    return await _page(
        viewer,
        about=f"Give this link to {name}. It signs them in once, within 24 hours, to choose a password.",
        secret=link,
    )


@router.get("")
async def access(viewer: Viewing) -> Response:
    viewer.person.require("administer")
    return await _page(viewer)


@router.post("/people")
async def add_person(viewer: Viewing) -> Response:
    form, name = await _form(viewer)
    await people.add_person(viewer.engine, viewer.person, name, parse_roles(form.getlist("role")))
    return await _page_with_link(viewer, name)


@router.post("/people/link")
async def new_link(viewer: Viewing) -> Response:
    _, name = await _form(viewer)
    return await _page_with_link(viewer, name)


@router.post("/people/roles")
async def set_roles(viewer: Viewing) -> Response:
    form, name = await _form(viewer)
    await people.set_roles(viewer.engine, viewer.person, name, parse_roles(form.getlist("role")))
    return see("/access")


@router.post("/people/remove")
async def remove_person(viewer: Viewing) -> Response:
    _, name = await _form(viewer)
    await people.remove_person(viewer.engine, viewer.person, name)
    return see("/access")


@router.post("/tokens")
async def create_token(viewer: Viewing) -> Response:
    form, name = await _form(viewer)
    token = await tokens.create_token(
        viewer.engine, viewer.person, name, parse_roles(form.getlist("role"))
    )
    return await _page(
        viewer,
        about=f"This is the token for {name}. Copy it now: only its hash is kept.",
        secret=token,
    )


@router.post("/tokens/revoke")
async def revoke_token(viewer: Viewing) -> Response:
    form, _ = await _form(viewer)
    await tokens.revoke_tokens(viewer.engine, viewer.person, form.get("id", ""))
    return see("/access")
