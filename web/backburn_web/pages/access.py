"""Where admins manage people and tokens."""

from typing import get_args

from fastapi import APIRouter, Depends, Response

from backburn.core.access import parse_roles
from backburn.core.events import PersonRole
from backburn.engine.accounts import people, signing_in, tokens
from backburn_web.pages.rendering import page, see
from backburn_web.pages.viewer import Viewer, Viewing, site_of


async def _admins_only(viewer: Viewing) -> None:
    viewer.person.require("administer")


router = APIRouter(prefix="/access", dependencies=[Depends(_admins_only)])


@router.get("")
async def access(viewer: Viewing) -> Response:
    return await _page(viewer)


async def _page(viewer: Viewer, **shown_once: str) -> Response:
    control = viewer.engine.control.state
    return await page(
        viewer, "access.html", control=control, roles=get_args(PersonRole), shown_once=shown_once
    )


@router.post("/people/link")
async def new_link(viewer: Viewing) -> Response:
    name = viewer.posted("name").strip()
    path = await signing_in.link_for(viewer.engine, viewer.person, name)
    link = site_of(viewer.request) + signing_in.as_invitation(path)
    use = "It signs them in once, within 24 hours, to choose a password."
    return await _page(viewer, about=f"Give this link to {name}. {use}", secret=link)


@router.post("/people")
async def add_person(viewer: Viewing) -> Response:
    name, roles = viewer.posted("name").strip(), parse_roles(viewer.form.getlist("role"))
    await people.add_person(viewer.engine, viewer.person, name, roles)
    return await new_link(viewer)


@router.post("/people/roles")
async def set_roles(viewer: Viewing) -> Response:
    name, roles = viewer.posted("name").strip(), parse_roles(viewer.form.getlist("role"))
    await people.set_roles(viewer.engine, viewer.person, name, roles)
    return see("/access")


@router.post("/people/remove")
async def remove_person(viewer: Viewing) -> Response:
    await people.remove_person(viewer.engine, viewer.person, viewer.posted("name").strip())
    return see("/access")


@router.post("/tokens")
async def create_token(viewer: Viewing) -> Response:
    name, roles = viewer.posted("name").strip(), parse_roles(viewer.form.getlist("role"))
    token = await tokens.create_token(viewer.engine, viewer.person, name, roles)
    about = f"This is the token for {name}. Copy it now: only its hash is kept."
    return await _page(viewer, about=about, secret=token)


@router.post("/tokens/revoke")
async def revoke_token(viewer: Viewing) -> Response:
    await tokens.revoke_tokens(viewer.engine, viewer.person, viewer.posted("id"))
    return see("/access")
