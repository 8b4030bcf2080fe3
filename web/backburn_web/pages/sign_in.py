from fastapi import APIRouter, Request, Response

from backburn.core.control import Person
from backburn.core.errors import Invalid, NotFound, Refusal
from backburn.engine.accounts import people, signing_in
from backburn.engine.engine import Engine
from backburn_web.api.dependencies import TheEngine
from backburn_web.pages.provider import CALLBACK, Provider
from backburn_web.pages.rendering import local_path, page, render, see
from backburn_web.pages.viewer import (
    Viewing,
    checked_form,
    cookie,
    csrf_token,
    set_cookie,
    visitor_secret,
)

router = APIRouter()


def _login_page(
    request: Request, then: str | None, refusal: Refusal | None = None, name: str = ""
) -> Response:
    secret = visitor_secret(request)
    response = render(
        request,
        "login.html",
        refusal.status if refusal else 200,
        csrf=csrf_token(request.state.engine, secret),
        next=local_path(then),
        problem=refusal and str(refusal),
        name=name,
        has_provider=bool(request.state.provider),
    )
    set_cookie(request, response, secret, "visitor")
    return response


async def _signed_in(
    request: Request, engine: Engine, person: Person, then: str | None, *, by_link: bool = False
) -> Response:
    response = see(local_path(then))
    set_cookie(request, response, await signing_in.start_session(engine, person, by_link=by_link))
    return response


def _address(request: Request) -> str:
    return request.client.host if request.client else ""


def _provider(request: Request) -> Provider:
    provider: Provider | None = request.state.provider
    if provider is None:
        raise NotFound("No OpenID Connect provider is set up.")
    return provider


@router.get("/login")
async def login(request: Request, next: str | None = None) -> Response:
    return _login_page(request, next)


@router.post("/login")
async def with_password(request: Request, engine: TheEngine) -> Response:
    form = await checked_form(request, csrf_token(engine, visitor_secret(request)))
    name = form.get("username", "")[:200]
    try:
        person = await signing_in.check_password(
            engine, name, form.get("password", ""), _address(request)
        )
    except Refusal as refusal:
        return _login_page(request, form.get("next"), refusal, name)
    return await _signed_in(request, engine, person, form.get("next"))


@router.get("/login/oidc")
async def to_provider(request: Request, engine: TheEngine, next: str | None = None) -> Response:
    provider = _provider(request)
    try:
        return await provider.begin(request, engine, local_path(next))
    except Refusal as refusal:
        return _login_page(request, next, refusal)


@router.get(CALLBACK)
async def from_provider(request: Request, engine: TheEngine) -> Response:
    provider = _provider(request)
    try:
        response = await _signed_in(request, engine, *await provider.finish(request, engine))
    except Refusal as refusal:
        response = _login_page(request, None, refusal)
    set_cookie(request, response, "", "oidc")
    return response


@router.get("/login/invitation/{ticket}")
async def invitation(request: Request, ticket: str) -> Response:
    return render(request, "invitation.html", ticket=ticket)


@router.get("/login/{ticket}")
async def with_link(request: Request, engine: TheEngine, ticket: str) -> Response:
    try:
        person = await signing_in.redeem_link(engine, ticket)
    except Refusal as refusal:
        return _login_page(request, None, refusal)
    return await _signed_in(
        request, engine, person, "/account" if person.password_hash else "/", by_link=True
    )


@router.post("/logout")
async def logout(viewer: Viewing) -> Response:
    await signing_in.sign_out(viewer.engine, cookie(viewer.request))
    response = see("/login")
    set_cookie(viewer.request, response, "")
    return response


@router.get("/account")
async def account(viewer: Viewing, changed: bool = False) -> Response:
    me = viewer.engine.control.state.person(viewer.person.name) if viewer.csrf else None
    return await page(
        viewer,
        "account.html",
        me=me,
        by_link=signing_in.came_by_link(cookie(viewer.request)),
        changed=changed,
        shortest=people.SHORTEST_PASSWORD,
    )


@router.post("/account")
async def change_password(viewer: Viewing) -> Response:
    form, engine, name = viewer.form, viewer.engine, viewer.person.name
    if not viewer.csrf:
        raise Invalid("A token has no password.")
    if not signing_in.came_by_link(cookie(viewer.request)):
        try:
            await signing_in.check_password(
                engine, name, form.get("current", ""), _address(viewer.request)
            )
        except Refusal as refusal:
            raise Invalid(f"Your current password was not accepted. {refusal}") from None
    await people.set_own_password(engine, name, form.get("password", ""))
    return await _signed_in(
        viewer.request, engine, people.existing(engine.control.state, name), "/account?changed=1"
    )
