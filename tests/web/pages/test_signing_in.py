import re
from importlib.metadata import version

import httpx
import pytest
from authlib.oauth2 import OAuth2Request
from authlib.oidc.core import OpenIDCode
from oidc_provider_mock import User, run_server_in_thread
from playwright.sync_api import expect

from backburn_web.app import PAGE_ROUTERS
from tests.running import Server, risk

POLICIES = {"session_risk": risk("ask")}
PASSWORD = "correct horse battery"


def log_in(page, name, password=PASSWORD):
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in").click()


def test_the_first_start_prints_a_link_that_works_once(tmp_path, conninfo, open_page):
    with Server(tmp_path, conninfo) as server:
        link = re.search(r"http\S+/login/\S+", server.log.read_text())[0]
        page, stranger = open_page(server), open_page(server)
        page.goto(link)
        page.get_by_role("link", name="set a password").click()
        page.get_by_label("New password").fill(PASSWORD)
        page.get_by_role("button", name="Set password").click()
        expect(page.get_by_text("Your password is set")).to_be_visible()
        stranger.goto(link)
        expect(stranger.get_by_role("alert")).to_contain_text("has been used")
        server.stop()
        expect(page.get_by_text("The server is not answering")).to_be_visible()
        server.start()
        expect(page.get_by_text("The server is not answering")).to_be_hidden()
        assert server.log.read_text().count("/login/") == 1


def test_the_first_link_is_void_once_there_is_someone_else(tmp_path, conninfo):
    with Server(tmp_path, conninfo) as server:
        server.command("user", "add", "ana", "--role", "admin")
        assert (
            server.http.get(re.search(r"http\S+/login/\S+", server.log.read_text())[0]).status_code
            == 401
        )


def test_a_password_signs_in_and_returns_to_the_page_asked_for(server, open_page):
    server.command(
        "user",
        "add",
        "Ana",
        "--role",
        "reviewer",
        "--role",
        "approver",
        "--password-stdin",
        input=PASSWORD + "\r\n",
    )
    assert server.sql("SELECT 1 FROM contents WHERE position('$argon2id$' IN salted) > 0")
    page = open_page(server)
    page.goto("/decisions?tool=x")
    log_in(page, "ana", "wrong password")
    expect(page.get_by_role("alert")).to_contain_text("do not match")
    log_in(page, "ana")
    expect(page).to_have_url(f"{server.url}/decisions?tool=x")
    cookies = page.context.cookies()
    assert all(cookie["httpOnly"] and cookie["sameSite"] == "Lax" for cookie in cookies)
    page.goto("/account")
    page.get_by_role("button", name="Sign out").click()
    page.context.add_cookies(cookies)
    page.goto("/login?next=//elsewhere.example")
    expect(page.locator("[name=next]")).to_have_value("/")
    assert page.request.get("/live").status == 401


def test_guessing_is_throttled(server, open_page):
    server.command("user", "add", "ben", "--role", "reviewer", "--password-stdin", input=PASSWORD)
    page = open_page(server)
    page.goto("/login")
    for n in range(5):
        log_in(page, "ben", f"guess {n}")
    log_in(page, "ben")
    expect(page.get_by_role("alert")).to_contain_text("Too many attempts")


def test_an_admin_manages_people_and_tokens(server, sign_in, open_page):
    admin, newcomer = sign_in("admin"), open_page(server)
    admin.goto("/access")
    admin.get_by_label("The new person's name").fill("cy@acme.example")
    admin.get_by_role("group", name="The new person's roles").get_by_label("approver").check()
    admin.get_by_role("button", name="Add person").click()
    newcomer.goto(admin.locator("#secret").text_content())
    newcomer.get_by_role("button", name="Sign in").click()
    expect(newcomer.get_by_role("heading", name="Approvals")).to_be_visible()
    admin.locator("li", has_text="cy@acme.example").get_by_role("button", name="Remove").click()
    expect(newcomer.get_by_role("heading", name="Sign in")).to_be_visible()

    admin.get_by_label("The new token's name").fill("made-here")
    admin.get_by_role("button", name="Create token").click()
    headers = {"Authorization": f"Bearer {admin.locator('#secret').text_content()}"}
    assert server.http.get("/v1/policy-registry", headers=headers).status_code == 200
    admin.locator("li", has_text="made-here").get_by_role("button", name="Revoke").click()
    expect(admin.get_by_text("made-here")).to_have_count(0)
    assert server.http.get("/v1/policy-registry", headers=headers).status_code == 401


@pytest.fixture
def mended_mock(monkeypatch):
    """The mock provider's last release for Python 3.11 was written for an older Authlib."""
    if not version("oidc-provider-mock").startswith("0.3."):
        return
    for name in ("redirect_uri", "data"):
        moved = property(lambda request, name=name: getattr(request.payload, name))
        monkeypatch.setattr(OAuth2Request, name, moved, raising=False)
    for name, method in {
        "get_client_claims": lambda code, _: {"iss": code.get_jwt_config(None)["iss"]},
        "get_client_algorithm": lambda code, _: code.get_jwt_config(None)["alg"],
        "resolve_client_private_key": lambda code, _: code.get_jwt_config(None)["key"],
    }.items():
        monkeypatch.setattr(OpenIDCode, name, method)


def test_a_provider_signs_people_in_with_roles_from_their_groups(
    tmp_path, conninfo, open_page, mended_mock
):
    users = [
        User(sub="dee", claims={"email": "dee@acme.example", "groups": ["security", "other"]}),
        User(sub="eve", claims={"email": "eve@acme.example", "groups": ["other"]}),
        User(sub="fake", claims={"email": "dee@acme.example", "groups": ["security"]}),
    ]
    with run_server_in_thread(user_claims=users, require_nonce=True) as provider:
        issuer = f"http://127.0.0.1:{provider.server_port}"
        oidc = {
            "issuer": issuer,
            "client_id": "bb",
            "client_secret": "s",
            "roles": {"security": ["reviewer", "approver"]},
        }
        with Server(tmp_path, conninfo, settings={"oidc": oidc}) as server:

            def sign_in_as(subject):
                page = open_page(server)
                page.route(
                    re.compile("^https://"), lambda route: route.abort()
                )  # the mock's stylesheet
                page.goto("/account")
                page.get_by_role("link", name="Use single sign-on").click()
                page.locator(f"button[value={subject}]").click()
                return page.locator("main")

            expect(sign_in_as("dee")).to_contain_text("dee@acme.example approver reviewer")
            expect(sign_in_as("eve")).to_contain_text("None of your groups")
            expect(sign_in_as("fake")).to_contain_text("Another account is already named")
            server.command("user", "remove", "dee@acme.example")
            expect(sign_in_as("dee")).to_contain_text("removed your access")
            assert server.http.get("/login/oidc/callback?code=x&state=y").status_code == 401


ANYONE = {"reviewer", "approver", "auditor", "admin"}
BROWSERS, STOPPERS = ANYONE - {"approver"}, {"reviewer", "admin"}
AUDITORS = {"auditor", "admin"}
# By the longest prefix that matches. The session has asked, so its approver may see it.
WHO_MAY = {
    "GET /": ANYONE,
    "GET /sessions": BROWSERS,
    "GET /sessions/": ANYONE,
    "GET /decisions": BROWSERS,
    "GET /decisions/": ANYONE,
    "GET /access": {"admin"},
    "GET /audit": AUDITORS,
    "GET /export": AUDITORS,
    "GET /checkpoint": BROWSERS,
    "GET /key": BROWSERS,
    "POST /audit": AUDITORS,
    "POST /verifications": AUDITORS,
    "GET /policies": BROWSERS,
    "GET /policies/suggestions/{}": STOPPERS,
    "GET /sessions/{}/scenario": STOPPERS,
    "POST /sessions/{}/policies": STOPPERS,
    "POST /policies/backtest": STOPPERS,
    "POST /policies/preview": STOPPERS,
    "POST /backtests": STOPPERS,
    "POST /": {"admin"},
    "POST /account": ANYONE,
    "POST /logout": ANYONE,
    "POST /approvals": {"approver", "admin"},
    "POST /destinations": STOPPERS | {"approver"},
    "POST /grants": STOPPERS | {"approver"},
    "POST /sessions/{}/stop": STOPPERS,
    "POST /sessions/{}/resume": STOPPERS,
    "POST /agents": STOPPERS,
}


@pytest.mark.parametrize("role", [*sorted(ANYONE), "agent", None])
def test_every_route_with_every_role(server, role):
    session = server.session().read_twice()
    ask = session.call("send_report")["id"]
    pages = [
        (method, route.path)
        for router in PAGE_ROUTERS
        for route in router.routes
        for method in route.methods
    ]
    api = [
        (m.upper(), p)
        for p, item in server.get("/openapi.json")["paths"].items()
        for m in item
        if "people" in item[m].get("tags", [])
    ]
    ids = {
        "session": session.id,
        "approval": ask,
        "decision": ask,
        "grant": ask,
        "agent": "nobody",
        "version": "2",
    }
    for method, path in pages + api:
        if path.startswith("/login"):
            continue
        url = re.sub(r"{([a-z]+)\w*}", lambda name: ids.get(name[1], "x"), path)
        reply = server.http.request(method, url, headers=server.headers(role) if role else {})
        shape = f"{method} {re.sub('{[^}]*}', '{}', path).removeprefix('/v1')}"
        allowed = WHO_MAY[max((prefix for prefix in WHO_MAY if shape.startswith(prefix)), key=len)]
        refused = reply.status_code in (401, 403) or reply.headers.get("location", "").startswith(
            "/login?"
        )
        assert (refused, reply.status_code < 500) == (role not in allowed, True), shape
        assert "frame-ancestors 'none'" in reply.headers["content-security-policy"]


def test_every_form_needs_its_token_and_its_own_site(server, sign_in):
    page = sign_in("admin")
    page.goto("/account")
    csrf, cookies = (
        page.locator("[name=csrf]").first.input_value(),
        {c["name"]: c["value"] for c in page.context.cookies()},
    )
    forms = [
        route.path for router in PAGE_ROUTERS for route in router.routes if "POST" in route.methods
    ]
    with httpx.Client(base_url=server.url, cookies=cookies, trust_env=False) as browser:
        for path in forms:
            url = re.sub(r"{\w+}", "1", path)
            assert browser.post(url, data={"csrf": "wrong"}).status_code == 403, path
            assert (
                browser.post(
                    url, data={"csrf": csrf}, headers={"Sec-Fetch-Site": "same-site"}
                ).status_code
                == 403
            ), path
        assert browser.post("/v1/agents/x/resume").status_code == 401
