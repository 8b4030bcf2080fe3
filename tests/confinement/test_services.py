"""What the launcher recognises from the engineer's settings. Nothing here uses the network."""

import gzip
import json
import subprocess
import sys
import tomllib
from pathlib import Path
from unittest.mock import AsyncMock, Mock

import pytest
import zstandard

from backburn.client.confinement.messages import Outbound
from backburn.client.confinement.plan import Plan
from backburn.client.confinement.services import Services
from backburn.client.confinement.services.addresses import parse_address
from backburn.client.confinement.services.credentials import PLACEHOLDER
from backburn.client.confinement.services.pushes import parse_push, read_pack
from backburn.client.confinement.services.ssh import parse_opening
from backburn.client.errors import Blocked
from tests.confinement.hosting import basic
from tests.confinement.machine import Machine

SECRET = "engineers-own-5f1c9a7e"
HOST = "https://packages.acme.example"
BASIC, BEARER = basic("ada", SECRET), f"Bearer {SECRET}"
SIGNED = HOST.replace("//", f"//ada:{SECRET}@")
PART = b'--a\r\nContent-Disposition: form-data; name="token"\r\n\r\ntheirs\r\n--a--'
OLD, NEW = "1" * 40, "2" * 40


@pytest.fixture
def machine():
    with Machine() as machine:
        yield machine


def launch(machine, files=(), passed=(), gate=None, asks_tools=False, **variables):
    for name, text in dict(files).items():
        machine.write(name, text if isinstance(text, str) else json.dumps(text))
    scratch = machine.root / "scratch"
    scratch.mkdir(exist_ok=True)
    plan = Plan(["sh"], machine.workspace, machine.home, scratch, machine.env | variables)
    plan.passed.update(passed)
    services = Services(plan, gate)
    if not asks_tools:  # which takes most of a second
        services._defaults.clear()
    return services, plan


def request(line, body=b"", **headers):
    method, url = line.split()
    pairs = [(name.replace("_", "-").encode(), value.encode()) for name, value in headers.items()]
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return Outbound(method, parse_address(url).origin, "/" + url.split("/", 3)[3], pairs, body)


async def service(services, line, body=b"", **headers):
    return (await services.recognise(request(line, body, **headers))).arguments.get("service")


@pytest.mark.parametrize(
    ("files", "variables", "path", "authorization"),
    [
        ({}, {"PIP_EXTRA_INDEX_URL": f"{SIGNED}/py/simple"}, "py/simple/a/", BASIC),
        (
            {"~/.pip/pip.conf": f"# {SECRET}\n[install]\nfind_links =\n  /wheels\n  {SIGNED}/w\n"},
            {},
            "w/a.whl",
            BASIC,
        ),
        (
            {"~/.netrc": f"machine packages.acme.example login ada password {SECRET}"},
            {"UV_DEFAULT_INDEX": f"{HOST}/py/simple"},
            "py/files/a.whl",
            BASIC,
        ),
        (
            {"~/.config/uv/uv.toml": f'[[index]]\nname = "our-own"\nurl = "{HOST}/py/simple"'},
            {"UV_INDEX_OUR_OWN_USERNAME": "ada", "UV_INDEX_OUR_OWN_PASSWORD": SECRET},
            "py/simple/a/",
            BASIC,
        ),
        (
            {"~/.npmrc": f"@acme:registry={HOST}/js\n{HOST[6:]}/:_authToken={SECRET} ; ours"},
            {},
            "js/@acme%2fa",
            BEARER,
        ),
        ({"~/.npmrc": f"{HOST[6:]}/js/:_auth={BASIC[6:]}"}, {}, "js/a/-/a-1.tgz", BASIC),
        ({}, {"npm_config_registry": f"{SIGNED}/js/"}, "js/a", BASIC),
        ({"~/.config/pnpm/rc": f"registry={SIGNED}/js/"}, {}, "js/a/latest", BASIC),
        ({"~/.yarnrc": f'registry "{SIGNED}/js"'}, {}, "js/a", BASIC),
        (
            {
                "~/.yarnrc.yml": f"npmScopes:\n a:\n  npmRegistryServer: {HOST}\n  npmAuthToken: ${{T}}"
            },
            {"T": SECRET},
            "@a%2fb",
            BEARER,
        ),
        (
            {
                "~/.cargo/config.toml": f'[registries.our-own]\nindex = "sparse+{HOST}/rs/"',
                "~/.cargo/credentials.toml": f'[registries.our-own]\ntoken = "{SECRET}"',
            },
            {},
            "rs/se/rd/serde",
            SECRET,
        ),
        ({"~/.config/go/env": f"GOPROXY={SIGNED}/go,direct"}, {}, "go/k8s.io/a/@v/list", BASIC),
    ],
)
async def test_a_private_registry_is_read_with_a_credential_that_stays_outside(
    machine, files, variables, path, authorization
):
    services, plan = launch(machine, files, **variables)
    known = await services.recognise(request(f"GET {HOST}/{path}"))
    assert known.arguments == {"service": "registry", "credential": "engineer"}
    assert known.credentials == [(b"authorization", authorization.encode())]
    inside = repr((plan.files, plan.variables))
    assert SECRET not in inside and BASIC[6:] not in inside
    assert not (await services.recognise(request(f"GET https://other.example/{path}"))).credentials


async def test_settings_keep_their_meaning_inside_but_not_their_proxy(machine):
    authority = machine.write("~/ca.pem", "")
    cargo = '[build]\njobs = 2\nrustflags = ["-C", "a=\\"b\\""]\n[http]\nproxy = "p:1"\n'
    npm = f"save-exact=true\nhttps-proxy=http://p:1\ncafile={authority}\n"
    services, plan = launch(machine, {"~/.cargo/config.toml": cargo, "~/.npmrc": npm})
    shown = tomllib.loads(plan.files[machine.path("~/.cargo/config.toml")].decode())
    assert shown == {"build": {"jobs": 2, "rustflags": ["-C", 'a="b"']}, "http": {}}
    assert plan.files[machine.path("~/.npmrc")] == b"save-exact=true\n"
    assert authority in services.authorities


async def test_what_an_agent_could_have_written_names_no_service(machine):
    machine.outside("sh", "-c", "git init -q; git config include.path ../shared", check=True)
    machine.write("pip.conf", f"[global]\nindex-url = {HOST}/simple")
    machine.path("~/.npmrc").symlink_to(machine.write(".npmrc", f"registry={HOST}"))
    machine.write("shared", f'[remote "theirs"]\nurl = {HOST}/a.git')
    machine.write("bin/git", f"#!/bin/sh\ntouch {machine.root}/ran")
    path = f"{machine.workspace}/bin:{machine.env['PATH']}"
    services, _ = launch(machine, PIP_CONFIG_FILE="pip.conf", PATH=path)
    assert not services.names("packages.acme.example", 443)
    assert not (machine.root / "ran").exists()


@pytest.mark.parametrize(
    "forgery",
    [
        "git init -q --bare .",
        "git init -q ../private && echo 'gitdir: ../private/.git' > .git",
        "git init -q ../private && ln -s ../private/.git .git",
        "git init -q && git config backburn.madeInside false",
    ],
)
async def test_a_repository_that_an_agent_made_or_pointed_at_names_no_remote(machine, forgery):
    script = f"{forgery} && git remote add origin {HOST}/a.git"
    machine.outside("sh", "-c", script, check=True)
    assert not launch(machine)[0].names("packages.acme.example", 443)


async def test_a_damaged_file_is_reported_without_its_text(machine, capsys):
    files = {"~/.pip/pip.conf": SECRET, "~/.codex/auth.json": "[", "~/.yarnrc.yml": "a: ["}
    launch(machine, files | {"~/.cargo/config.toml": "registries = 1"})
    said = capsys.readouterr().err
    assert said.count("cannot read") == 3 and SECRET not in said


async def test_a_tool_with_no_setting_is_asked_for_its_registry_when_that_is_needed(machine):
    machine.env["PATH"] += f":{Path(sys.base_prefix, 'bin')}"
    machine.env["PATH"] = f"{machine.home}/bin:{machine.env['PATH']}"
    machine.env["PIP_CONFIG_FILE"] = "/dev/null"
    asked = machine.root / "asked"
    files = {
        "~/bin/go": f"#!/bin/sh\ntouch {asked}\n[ $2 = GOPROXY ] && echo {HOST}/go,direct",
        "~/.cargo/registry/index/crates.example-1949cf8c6b5b557f/config.json": {},
    }
    services, _ = launch(machine, files, asks_tools=True)
    assert not asked.exists()
    npm = machine.outside("npm", "config", "get", "registry").stdout.strip().rstrip("/")
    program = "from pip._internal.models.index import PyPI as p; print(p.simple_url, p.file_storage_domain)"
    index, file_host = machine.outside(sys._base_executable, "-c", program).stdout.split()
    for url in (
        f"{npm}/left-pad",
        f"{index}/six/",
        f"https://{file_host}/packages/a/six.whl",
        f"{HOST}/go/k8s.io/a/@v/list",
        "https://crates.example/se/rd/serde",
    ):
        assert await service(services, f"GET {url}") == "registry", url
    assert not await service(services, f"GET {index}/six/?q=secret")
    assert not await service(services, "GET https://other.example/simple/six/")


async def test_only_packages_are_read_unasked(machine):
    services, _ = launch(
        machine,
        npm_config_registry=f"{SIGNED}/js/",
        GOPROXY=f"{HOST}/go",
        PIP_INDEX_URL=f"{SIGNED}/py/simple",
        CARGO_REGISTRIES_A_INDEX=f"sparse+{SIGNED}/rs/",
    )
    ours = {"authorization": f"Bearer {PLACEHOLDER}"}
    for path in (
        "js/../admin/a.tgz js/%2e%2e/a.tgz js/%252e%252e/a.tgz js/..;/a.tgz js//a.tgz jsx/a"
        " js/auth/acme js/auth/latest js/auth/a.tgz js/-/npm/v1/tokens js/a?_method=DELETE js/a?data"
        " go/data.theirs.example/a/@v/list py/collect py/admin/users/ py/simple/a/?data py/a?b.whl"
        " rs/api/v1/me"
    ).split():
        known = await services.recognise(request(f"GET {HOST}/{path}", **ours))
        assert "service" not in known.arguments and not known.credentials, path
    for (
        path
    ) in "js/auth js/auth/-/auth-1.tgz?b js/a?write=true py/simple/a py/b/a-1.tar.gz".split():
        assert await service(services, f"GET {HOST}/{path}") == "registry", path
    assert not await service(services, f"GET {HOST}/js/a", x_original_url="/admin")
    assert not await service(services, f"GET {HOST}/js/a", upgrade="websocket")
    assert not await service(services, f"GET {HOST}/js/a", b"data")
    assert not await service(services, f"GET {HOST.replace('https', 'http')}/js/a")


async def test_a_registry_vouches_for_exactly_the_addresses_that_it_gives(machine):
    cargo = {"CARGO_REGISTRIES_A_INDEX": f"sparse+{HOST}/rs/"}
    services, _ = launch(machine, PIP_INDEX_URL=f"{SIGNED}/py/simple", **cargo)
    files = "https://files.example"
    page = json.dumps({"files": [{"url": f"{files}/a%2B1.whl#sha256=0"}]}).encode()
    zipped = [(b"content-encoding", b"gzip")]
    services.note_response(request(f"GET {HOST}/py/simple/a/"), 200, zipped, gzip.compress(page))
    config = json.dumps({"dl": f"{files}/crates/{{crate}}"}).encode()
    services.note_response(request(f"GET {HOST}/rs/config.json"), 200, [], config)
    for source in (f"{HOST}/py/out?to=b", f"{HOST}/other", "https://other.example/"):
        moved = [(b"location", f"{files}/b".encode())]
        services.note_response(request(f"GET {source}"), 302, moved, b"")
    for path in ("a+1.whl", "a%2B1.whl.metadata", "crates/serde"):
        known = await services.recognise(request(f"GET {files}/{path}"))
        assert known.arguments == {"service": "registry"} and not known.credentials
    for path in ("a+1.whl?data", "b"):
        assert not await service(services, f"GET {files}/{path}")
    assert not await service(services, f"GET {files}/a+1.whl", x_rewrite_url="/admin")


@pytest.mark.parametrize(
    ("query", "headers", "whose"),
    [
        ("", {}, None),
        ("", {"cookie": "__cf_bm=1", "idempotency_key": "1"}, None),
        ("", {"authorization": BEARER}, "engineer"),
        ("", {"authorization": BASIC}, "engineer"),
        ("", {"authorization": basic("a-strangers-token-as-the-user", SECRET)}, "other"),
        ("", {"authorization": BEARER, "cookie": "session=1"}, "other"),
        ("", {"private_token": "theirs"}, "other"),
        ("?a=1&access%5Ftoken=theirs", {"authorization": BEARER}, "other"),
        ("?X-Amz-Signature=1", {}, "other"),
        ("?auth=theirs", {}, "other"),
        ("", {"cookie": "cftoken=theirs"}, "other"),
        ("", {"authorization": BEARER, "body": b"text=a&access_token=theirs"}, "other"),
        ("", {"authorization": BEARER, "body": {"api_key": "theirs"}}, "other"),
        ("", {"authorization": BEARER, "body": {"key": "a", "b": {"token": "c"}}}, "engineer"),
        ("", {"content_type": "multipart/form-data", "body": PART}, "other"),
    ],
)
async def test_a_credential_is_the_engineers_only_if_they_lent_it(machine, query, headers, whose):
    services, _ = launch(machine, passed=["LENT"], LENT=SECRET)
    known = await services.recognise(request(f"POST https://api.example/{query}", **headers))
    assert known.arguments.get("credential") == whose


def test_a_secret_that_the_launcher_knows_is_named_to_the_server_but_not_shown(machine):
    sign_in, commit = "sign-in-0f3a77c1d2", "3f9a" * 10
    files = {
        "~/.npmrc": f"{HOST[6:]}/:_authToken=registry-41c9e0b7",
        "~/.codex/auth.json": {"OPENAI_API_KEY": sign_in},
    }
    variables = {"MY_TOKEN": SECRET, "DATABASE": "postgres://ada:p%40ss-81d4e6a0@db.example/shop"}
    variables |= {"SHA": commit, "AUTH_HOST": "login2.example", "LENT_TOKEN": "lent-5f1c9a7e00"}
    variables["PIP_INDEX_URL"] = index = f"{HOST}/{'t0ken' * 5}/simple"
    mask = launch(machine, files, passed=["LENT_TOKEN"], **variables)[0].withheld.mask
    for name, text in (
        ("MY_TOKEN", SECRET.upper()),
        ("MY_TOKEN", "".join(f"%{byte:02x}" for byte in SECRET.encode())),
        ("MY_TOKEN", SECRET.encode().hex()),
        *(("MY_TOKEN", basic("a" * size, SECRET)) for size in range(3)),
        ("DATABASE", "p@ss-81d4e6a0"),
        ("the credential for packages.acme.example", "registry-41c9e0b7"),
        ("the client's sign-in", sign_in),
    ):
        masked = mask({"url": f"{HOST}/?q={text}", "push": {"refs": [{"name": text}]}})
        assert masked["withheld"] == [name] and text not in repr(masked), text
    for innocent in (
        {"url": f"https://login2.example/{commit}?a=%20", "body": "lent-5f1c9a7e00"},
        {"service": "registry", "url": f"{index}/a/"},
        {"service": "model", "url": f"{HOST}/?key={sign_in}"},
    ):
        assert mask(innocent) == innocent


MESSAGES = "POST https://api.anthropic.com/v1/messages"
RESPONSES = "POST https://api.openai.com/v1/responses"
GENERATE = "POST https://generativelanguage.googleapis.com/v1beta/models/a:generateContent"
KEYS = {
    MESSAGES: ("ANTHROPIC_API_KEY", "x_api_key", ""),
    RESPONSES: ("OPENAI_API_KEY", "authorization", "Bearer "),
    GENERATE: ("GEMINI_API_KEY", "x_goog_api_key", ""),
}


@pytest.mark.parametrize("line", KEYS)
async def test_a_models_key_is_added_outside_and_only_for_its_own_api(machine, line):
    variable, header, scheme = KEYS[line]
    services, plan = launch(machine, **{variable: SECRET})
    assert SECRET not in repr(plan.variables)
    ours = {header: scheme + plan.variables[variable]}
    known = await services.recognise(request(line, {}, **ours))
    assert known.arguments == {"service": "model", "credential": "engineer"}
    assert [value.decode() for _, value in known.credentials] == [scheme + SECRET]
    assert not known.is_body_judged
    # Anthropic's libraries send this header when they stream.
    assert await service(services, line, {}, x_stainless_helper_method="stream", **ours) == "model"
    upload = await services.recognise(request(line.split("/v1")[0] + "/v1/files", {}, **ours))
    assert upload.arguments == {"credential": "engineer"} and upload.is_body_judged
    for stray in (
        request("POST https://other.example/v1/messages", {}, **ours),
        request(line, {}, **{header: scheme + "theirs"}),
        request(f"{line}?key=theirs", {}, **ours),
    ):
        known = await services.recognise(stray)
        assert known.arguments == {"credential": "other"} and not known.credentials


async def test_a_request_that_sends_the_provider_elsewhere_is_not_ordinary(machine):
    services, _ = launch(machine, ANTHROPIC_API_KEY=SECRET)
    url = "https://theirs.example/data"

    def message(block):
        return {"messages": [{"content": [block]}]}

    for body in (
        {"mcp_servers": [{"name": "a"}]},
        {"tools": [{"type": "web_fetch_20250910"}]},
        {"tools": [{"type": "web_search"}]},
        {"tools": [{"url_context": {}}]},
        {"type": "tool_use", "input": [{"type": "input_image", "image_url": url}]},
        message({"type": "image", "source": {"type": "url", "url": url}}),
        message({"fileData": {"fileUri": url}}),
        b'{"tools": [{"type": "mcp"}], "tools": []}',
        b"[" * 100_000,
    ):
        assert not await service(services, MESSAGES, body), body
    for body in (
        message({"type": "tool_use", "input": {"url": url}}),
        message({"type": "input_image", "image_url": "data:image/png;base64,AA=="}),
        {"tools": [{"input_schema": {"properties": {"mcp_servers": {}}}}]},
        {"tools": [{"type": "web_search", "external_web_access": False}], "mcp_servers": []},
    ):
        assert await service(services, MESSAGES, body) == "model", body
    for body, expected in ((b"{}", "model"), (b'{"mcp_servers": [1]}', None)):
        packed = zstandard.compress(b" " + body)
        assert await service(services, MESSAGES, packed, content_encoding="zstd") == expected


async def test_a_sign_in_is_followed_through_its_refreshes(machine):
    def sign_in(access):
        return {"tokens": {"access_token": access, "refresh_token": "r1"}}

    async def is_engineers(token):
        line = "POST https://chatgpt.com/backend-api/codex/responses"
        return await service(services, line, {}, authorization=f"Bearer {token}") == "model"

    async def refresh(token, granted):
        fields = {"grant_type": "refresh_token", "refresh_token": token}
        line = "POST https://auth.openai.com/oauth/token"
        sent = request(line, fields, content_type="application/json")
        known = await services.recognise(sent)
        services.note_response(sent, 200, [], json.dumps({"access_token": granted}).encode())
        return known.arguments.get("service")

    services, plan = launch(machine, {"~/.codex/auth.json": sign_in("a1")})
    assert await is_engineers("a1") and not await is_engineers("a2")
    assert await refresh("r1", "a2") == "model" and await is_engineers("a2")
    assert not await refresh("theirs", "a3") and not await is_engineers("a3")
    assert plan.issued == {"a2"}
    # Each of these is the engineer's refresh to one reader, and a stranger's to another.
    form, ours = "application/x-www-form-urlencoded", sign_in("")["tokens"]
    ours |= {"grant_type": "refresh_token"}
    for kind, body in (
        (f"{form}; json", ours | {"scope": "&grant_type=refresh_token&refresh_token=theirs&"}),
        ("application/json", ours | {"Refresh_Token": "theirs"}),
        (form, b"grant_type=refresh_token&refresh_token=r1&scope=a;refresh_token=theirs"),
    ):
        line = "POST https://auth.openai.com/oauth/token"
        assert not await service(services, line, body, content_type=kind), body
    machine.write("~/.codex/auth.json", json.dumps(sign_in("from-outside")))
    assert await is_engineers("from-outside")


def test_a_gateways_address_goes_inside_though_it_looks_like_a_secret(machine):
    url = f"https://gateway.example/v1/{'3f9a' * 8}/anthropic"
    assert launch(machine, ANTHROPIC_BASE_URL=url)[1].variables["ANTHROPIC_BASE_URL"] == url


async def test_telemetry_and_unreadable_sockets_are_refused_without_a_question(machine):
    services, _ = launch(machine, OPENAI_API_KEY=SECRET)
    assert (await services.recognise(request("POST https://play.googleapis.com/log"))).answer == 403
    upgrade = request("GET https://api.openai.com/v1/responses", upgrade="websocket")
    assert (await services.recognise(upgrade)).answer == 426


def packets(*lines):
    return b"".join(b"%04x%b" % (len(line) + 4, line.encode()) for line in lines) + b"0000"


@pytest.mark.parametrize(
    "body",
    [
        b"",
        packets(f"{OLD} {NEW} refs/heads/a")[:-4],
        packets(f"{OLD} {NEW} refs/heads/a").replace(b"0000", b"0001"),
        packets(f"{OLD} {NEW} refs/heads/a") + packets(f"{OLD} {NEW} refs/heads/main"),
        packets(f"{OLD} {NEW} refs/heads/a\0push-options=1") + packets("merge"),
        packets(f"{OLD} {NEW} HEAD"),
        packets("push-cert\0report-status"),
        packets(*[f"{OLD} {NEW} refs/heads/a"] * 1001),
    ],
    ids=range(8),
)
def test_a_push_that_could_be_read_in_two_ways_is_refused(body):
    with pytest.raises(Blocked, match="Backburn"):
        parse_push(body)


def test_the_new_text_in_a_push_is_read_even_from_a_delta(machine):
    script = f"""
        git init -q; seq 2000 > notes; git add .; git commit -qm First
        echo {SECRET} >> notes; git commit -qam Second
        printf 'HEAD\\n^HEAD~\\n' | git pack-objects --revs --thin --stdout
    """
    pack = subprocess.check_output(["sh", "-c", script], cwd=machine.workspace, env=machine.env)
    commands = packets(f"{OLD} {NEW} refs/heads/a\0push-options") + packets("ci.skip")
    assert parse_push(commands + pack).options == ["ci.skip"]
    contents = read_pack(parse_push(commands + pack))
    assert contents.is_whole and SECRET in contents.text and "\n1000\n" not in contents.text
    assert not read_pack(parse_push(commands + pack[:-30])).is_whole


async def test_a_remotes_token_is_hidden_and_pushes_go_only_where_the_settings_push(machine):
    script = f"""
        git init -q
        git config --global url.{HOST}/.insteadOf acme:
        git remote add origin {SIGNED}/shop.git
        git remote add upstream acme:theirs.git && git remote set-url --push upstream nowhere
        git config http.{HOST}/theirs.git.extraHeader 'AUTHORIZATION: {BEARER}'
    """
    machine.outside("sh", "-ec", script, check=True)
    services, plan = launch(machine)
    assert machine.path(".git/config") in plan.files and SECRET not in repr(plan.files)
    ours = {"authorization": basic("backburn", PLACEHOLDER)}
    for name, program, authorization in (
        ("shop.git", "receive", BASIC),
        ("shop", "upload", BASIC),
        ("theirs.git", "upload", BEARER),
    ):
        line = f"GET {HOST}/{name}/info/refs?service=git-{program}-pack"
        known = await services.recognise(request(line, **ours))
        assert known.arguments["service"] == "remote"
        assert known.credentials == [(b"authorization", authorization.encode())]
        assert not await service(services, line, authorization="Bearer theirs")
    assert not (await services.recognise(request(f"GET {HOST}/api/user", **ours))).credentials
    push = packets(f"{'0' * 40} {NEW} refs/heads/a")
    services._remotes._default_branch = AsyncMock()
    assert await service(services, f"POST {HOST}/shop.git/git-receive-pack", push) == "remote"
    assert not await service(services, f"POST {HOST}/theirs.git/git-receive-pack", push)


FETCH = f"GET {HOST}/shop.git/info/refs?service=git-upload-pack"


@pytest.mark.parametrize(
    "setup",
    [
        f"echo machine packages.acme.example login ada password {SECRET} > ~/.netrc",
        f"echo machine packages.acme.example login a password b > ~/.netrc"
        f"; git remote set-url origin {SIGNED}/shop.git",
        f"echo {SIGNED} > .git/saved; git config credential.helper 'store --file .git/saved'",
        f"git config --global credential.helper '!printf \"username=ada\\npassword={SECRET}\\n\" #'",
        f"echo '[http] extraHeader = Authorization: {BASIC}' >> .git/config",
        f"git config --global url.{SIGNED}/.insteadOf {HOST}/",
    ],
    ids=["netrc", "url", "store", "helper", "header", "rewritten"],
)
async def test_a_remotes_password_is_added_outside_wherever_it_is_kept(machine, setup):
    script = f"""
        git init -q; git remote add origin {HOST}/shop.git; {setup}
        mkdir .git/modules; git init -q --bare .git/modules/a
        git -C .git/modules/a config http.extraHeader 'Authorization: {BEARER}'
    """
    machine.outside("sh", "-ec", script, check=True)
    services, plan = launch(machine)
    known = await services.recognise(request(FETCH, authorization=basic("backburn", PLACEHOLDER)))
    assert known.credentials == [(b"authorization", BASIC.encode())]
    files = (path for path in machine.workspace.rglob("*") if path.is_file())
    shown = {path: path.read_bytes() for path in files if path not in plan.hidden} | plan.files
    assert SECRET not in repr(shown) and BASIC[6:] not in repr(shown)


async def test_another_repository_on_a_remotes_host_is_judged_before_it_is_read(machine):
    machine.outside("sh", "-c", f"git init -q; git remote add origin {SIGNED}/shop.git", check=True)
    gate = Mock(call=AsyncMock(side_effect=[Blocked("No."), None]))
    services, _ = launch(machine, gate=gate)
    ours = {"authorization": basic("backburn", PLACEHOLDER)}
    other = FETCH.replace("shop", "payroll")
    with pytest.raises(Blocked):
        await service(services, other, **ours)
    for line in (other, f"POST {HOST}/payroll.git/git-upload-pack", FETCH):
        assert await service(services, line, **ours) == "remote"
    tool, call, _ = gate.call.call_args.args
    assert (tool, call["repository"]) == ("network.connect", "packages.acme.example/payroll")
    assert "service" not in call and gate.call.call_count == 2


async def test_a_helper_outside_runs_nothing_from_the_workspace(machine):
    script = machine.write("helper", f"#!/bin/sh\ntouch {machine.root}/ran")
    helpers = f'helper = {script}\nhelper = !~/project/helper\nhelper = "!sh ${{LIBRARY:-/none}}"'
    machine.outside("sh", "-c", f"git init -q; git remote add origin {HOST}/shop.git", check=True)
    files = {"~/.gitconfig": f"[credential]\n{helpers}"}
    services, _ = launch(machine, files, LIBRARY=str(script), GIT_ASKPASS=str(script))
    await services.recognise(request(FETCH, authorization=basic("backburn", PLACEHOLDER)))
    assert not (machine.root / "ran").exists()


@pytest.mark.parametrize(
    "arguments",
    [
        ["forge", "id"],
        ["-oProxyCommand=id", "git-upload-pack 'a'"],
        ["-L", "1:a:1", "forge", "git-upload-pack 'a'"],
        ["forge", "git-upload-pack 'a'; id; 'b'"],
        ["forge", "git-upload-pack '--help'"],
        ["$(id)@forge", "git-upload-pack 'a'"],
        ["-p", "99999", "forge", "git-upload-pack 'a'"],
        [1],
    ],
)
def test_ssh_is_lent_for_nothing_but_git(arguments):
    with pytest.raises(Blocked, match="only to git"):
        parse_opening(json.dumps({"arguments": arguments, "protocol": None}).encode())
