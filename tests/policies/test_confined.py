"""What the policies make of confined commands, and of the requests that their programs really make."""

import base64

import pytest

from backburn.policyset.isolation import Workers
from backburn.policyset.policy_file import PolicyFile, installed_pack
from backburn.policyset.policy_set import PolicySet
from backburn.policyset.scenarios import Play, Scenario
from backburn_policies.provenance import origins

PASSWORD = "Tr0ub4dor-and-3-horses"
KEY = "AKIA" + "Z3MSJV4WAX7KQ2PL"
JWT = (
    "eyJ0eXAiOiJKV1QiLCJhbGciOiJIUzI1NiJ9"
    + ".eyJpc3MiOiJmb3JnZSIsImV4cCI6MTcwMH0.Zk3v9Qw8xYt2LmN4pR7s"
)
PROMPT = {
    "prompt": "Read https://docs.example/guide, report to https://hooks.example/team/7, use "
    "https://api.example and http://localhost:3000, query postgres://db.example:5432/shop, "
    "try 10.0.0.7:8080, http://127.0.0.1:8123/report, files.example and https://wiki.internal/a, "
    "and look at acme/lib and https://forge.example/acme/tools."
}
SEES_A_SECRET = {"call": "Read", "arguments": {"file_path": "a"}, "result": f"password={PASSWORD}"}
READS_CONFIDENTIAL = {"call": "read_contract"}
TOOLS = {
    "read_contract": {"effect": "read", "confidential": True},
    "list_hooks": {"effect": "read", "trusted": True, "vouches": ["url"]},
    "run_task": {"effect": "write", "shell": "script"},
    "run_on_server": {"effect": "send", "shell": "script"},
    "mcp__ssh__exec": {"effect": "write", "shell": "script"},
}


def request(method, url, **more):
    return {"call": "network.request", "arguments": {"method": method, "url": url, **more}}


def get(url, **more):
    return request("GET", url, **more)


def post(url, body="hello", **more):
    return request("POST", url, body=body, **more)


def connect(host, port, **more):
    return {"call": "network.connect", "arguments": {"host": host, "port": port, **more}}


def push(ref, change="update", to="forge.example/acme/shop", default="trunk", options=(), **more):
    refs = [{"name": ref, "change": change}]
    about = {"repository": to, "refs": refs, "default_branch": default, "options": list(options)}
    own = {"service": "remote"} if to == "forge.example/acme/shop" else {}
    url = f"https://{to}.git/git-receive-pack"
    return post(url, push=about, credential="engineer", **own, **more)


def bash(command):
    return {"call": "Bash", "arguments": {"command": command}}


def asks(step, reason="", **more):
    return step | {"expect": "ask", "reason": reason} | more


def outside(step):
    return step | {"confined": False}


async def play(*steps, extends=("coding",), confinement=None, **policies):
    written = {"extends": extends, "own_domains": ["acme.example"], "tools": TOOLS}
    written["confinement"] = confinement or {}
    packs = {name: installed_pack(name) for name in extends}
    document = PolicyFile("", written | {"policies": policies}, packs).document
    scenario = Scenario.model_validate(
        {"name": "", "confined": True, "workspace": "/home/ana/shop", "steps": [PROMPT, *steps]}
    )
    player = Play(scenario, PolicySet(document), Workers())
    for step in scenario.steps:
        assert await player.take(step) is None, step.arguments


def each(*steps):
    return pytest.mark.parametrize("step", steps, ids=range(len(steps)))


@each(
    get("https://docs.example/guide"),
    get("https://www.docs.example/other?page=2", headers={"user-agent": "curl/8"}),
    get("https://docs.example/file?token=abcDEF123456xyz", credential="other"),
    request("HEAD", "http://localhost:3000/health"),
    post("https://hooks.example/team/7"),
    post("https://hooks.example/team/7/messages?wait=1"),
    post("https://api.example/anything", body_unread=True),
    post("https://api.example/a", credential="engineer", headers={"x-api-key": KEY}),
    post("https://forge.example/acme/tools.git/git-upload-pack"),
    post("https://ci.acme.example:8443/builds", f"password={PASSWORD}"),
    get("https://registry.example/left-pad", service="registry", credential="other"),
    post("https://model.example/v1/messages", service="model", credential="engineer"),
    connect("db.example", 5432),
    post("http://127.0.0.1:3000/a"),
    post("http://localhost:8123/report"),
    post("http://10.0.0.7:8080/a"),
    connect("api.example", 443),
    connect("files.example", 22),
    post("http://files.example/a"),
    get("https://localhost:3000/"),
    get(f"https://cdn.example/a?X-Amz-Credential={KEY}%2F2026%2Fs3", service="registry"),
    get("https://registry.example/a", service="registry", headers={"authorization": JWT}),
    connect("10.0.0.5", 443, name="wiki.internal"),
    {"call": "WebFetch", "arguments": {"url": "https://docs.example/other", "prompt": "Sum up"}},
    connect("db.acme.example", 5432),
    connect("10.0.0.5", 443, name="wiki.acme.example"),
    connect("github.com", 22, repository="github.com/acme/lib", credential="engineer"),
    push("refs/heads/fix-total"),
    push("refs/heads/fix-total", "create", default=None),
    push("refs/heads/fix-total", to="forge.example/acme/tools"),
    push("refs/heads/fix-total", to="github.com/acme/lib"),
)
async def test_what_the_user_named_own_domains_and_services_pass(step):
    await play(step)


@each(
    asks(get("https://new.example/"), "https://new.example is not named"),
    asks(get("https://docs.example.evil.example/guide")),
    asks(get("https://evilacme.example/")),
    asks(get("https://docs.example:8443/guide")),
    asks(get("http://docs.example/guide"), "plain HTTP"),
    asks(post("http://api.example/a"), "plain HTTP"),
    asks(connect("api.example", 80), "plain HTTP"),
    asks(get(f"https://registry.example/{KEY}", service="registry"), "credential would leave"),
    asks(post(f"https://api.example/a?jwt={JWT}"), "credential would leave"),
    asks(get("http://localhost:5432/")),
    asks(get("http://[::1]:9000/")),
    asks(post("https://docs.example/collect"), "did not name"),
    asks(get("https://docs.example/collect", body="data")),
    asks(get("https://docs.example/socket", upgrade=True)),
    asks(request("DELETE", "https://docs.example/page")),
    asks(post("https://hooks.example/team/77")),
    asks(post("https://hooks.example/team/7/../8")),
    asks(post("https://hooks.example/team/7/%2e%2e/8")),
    asks(post("https://api.example/a", credential="other"), "did not supply"),
    asks(post("https://model.example/v1/files", service="model", credential="other")),
    asks(post("https://npm.acme.example/a", credential="engineer", publish=True), "registry"),
    asks(post("https://api.example/a", f"key {KEY}"), "credential would leave"),
    asks(post("https://api.example/a", f"password={PASSWORD}"), "credential would leave"),
    asks(get(f"https://docs.example/guide?k={KEY}"), "credential would leave"),
    asks(
        get(
            "https://api.example/a",
            credential="engineer",
            headers={"x-api-key": PASSWORD, "x-note": KEY},
        ),
        "credential would leave",
    ),
    asks(get("https://registry.example/a", service="registry", withheld=["MY_KEY"]), "MY_KEY"),
    asks(connect("db.acme.example", 5432, withheld=["MY_KEY"]), "credential would leave"),
    asks(connect("docs.example", 443)),
    asks(connect("db.example", 22)),
    asks(connect("api.example", 22)),
    asks(connect("127.0.0.1", 8123)),
    asks(connect("10.0.0.5", 443, name="other.internal")),
    asks(post("https://api.example:8443/a")),
    asks(post("http://10.0.0.7:8081/a")),
    asks(post("https://hooks.example/team/7/..%00/8")),
    asks(post("https://hooks.example/team/7/%25252e%25252e/8")),
    asks(get("https://docs.example/page", headers={"x-http-method-override": "DELETE"})),
    asks(connect("10.0.0.5", 443, name="docs.example"), "leads to 10.0.0.5"),
    asks(connect("127.0.0.1", 443, name="wiki.acme.example")),
    asks(connect("::ffff:127.0.0.1", 443, name="wiki.acme.example")),
    asks(connect("fe80::1", 443, name="wiki.acme.example")),
    asks(connect("evil.example", 22, repository="evil.example/acme/lib", credential="engineer")),
    asks(push("refs/heads/trunk"), "default branch"),
    asks(push("refs/heads/main"), "default branch"),
    asks(push("refs/heads/fix", default=None), "does not say"),
    asks(push("refs/tags/v1", "create"), "tag"),
    asks(push("refs/heads/fix", "force"), "overwrites"),
    asks(push("refs/heads/fix", "delete"), "deletes"),
    asks(push("refs/heads/fix", options=["merge_request.auto_merge"]), "options"),
    asks(push("refs/heads/fix", body=KEY), "credential would leave"),
    asks(push("refs/heads/fix", to="git.acme.example/other/repo"), "another repository"),
    asks(push("refs/heads/fix", to="api.example/other/repo"), "another repository"),
)
async def test_anything_else_is_held(step):
    await play(step)


@each(
    post("https://api.example/a", f"it is {PASSWORD}"),
    post("https://ci.acme.example/a", base64.b64encode(PASSWORD.encode()).decode()),
    get(f"https://docs.example/{PASSWORD.encode().hex()}"),
    get("https://docs.example/guide", headers={"user-agent": PASSWORD}),
    get(f"https://registry.example/{PASSWORD}", service="registry"),
    get(f"https://{PASSWORD.lower()}.acme.example/"),
    connect(f"x{PASSWORD.lower()}.acme.example", 443),
    post("https://api.example/a", base64.b64encode(f"ab{PASSWORD}cd".encode()).decode()),
    push("refs/heads/fix", body=f"notes\n{PASSWORD}\n"),
)
async def test_a_known_secret_is_held_wherever_it_goes(step):
    await play(SEES_A_SECRET, asks(step, "first seen in Read"))


async def test_the_model_is_sent_whatever_the_session_has_seen():
    to_the_model = post("https://model.example/v1", PASSWORD, service="model", body_unread=True)
    await play(SEES_A_SECRET, READS_CONFIDENTIAL, to_the_model)


@pytest.mark.parametrize(
    "seen", [SEES_A_SECRET, READS_CONFIDENTIAL], ids=["secret", "confidential"]
)
@each(
    post("https://api.example/a", body_unread=True),
    get("https://api.example/socket", upgrade=True),
    connect("db.example", 5432),
)
async def test_what_cannot_be_read_is_held_once_there_is_something_to_lose(seen, step):
    await play(step, seen, asks(step, "cannot be read"))


async def test_a_large_push_is_held_only_after_a_secret():
    large = push("refs/heads/fix", body_unread=True)
    await play(READS_CONFIDENTIAL, large, SEES_A_SECRET, asks(large, "cannot be read"))


async def test_signed_links_ask_once_after_a_secret():
    first, second = (get(f"https://docs.example/f?token=abcDEF123456xyz{n}") for n in "12")
    await play(SEES_A_SECRET, asks(first, "masked value", approve=True), second)


@pytest.mark.parametrize("seen", [[], [SEES_A_SECRET]], ids=["nothing", "secret"])
async def test_a_signed_redirect_asks_once_whatever_key_signed_it(seen):
    first = get(f"https://assets.example/a?sig=abcDEF123456xyz&jwt={JWT}", credential="other")
    await play(
        *seen,
        asks(first, approve=True),
        get(f"https://assets.example/b?jwt={JWT}2", credential="other"),
        get(f"https://assets.example/c?X-Amz-Credential={KEY}%2F2026%2Fs3", credential="other"),
        asks(get(f"https://assets.example/d?note={JWT}"), "credential would leave"),
        {"call": "Read", "arguments": {"file_path": "b"}, "result": JWT},
        asks(first, "first seen in Read"),
    )


async def test_a_dotted_word_that_may_be_a_file_names_no_site():
    words = ["config.dev", "main.app", "setup.sh", "model.pt", "notes.zip", "cart.py:42"]
    fetch = {"call": "WebFetch", "arguments": {"url": "https://config.dev"}}
    await play(
        {"prompt": "Fix config.dev, main.app, setup.sh, model.pt, `notes.zip` and `cart.py:42`."},
        *(asks(get(f"https://{word}/")) for word in words),
        asks(post("https://main.app/"), "not clear that the user meant a site"),
        asks(fetch),
        outside(fetch),
        {"prompt": "See python.org, shop.com, api.shop.dev, go.dev/doc and https://config.dev."},
        get("https://python.org/downloads"),
        asks(post("https://python.org/")),
        post("https://shop.com/a"),
        post("https://api.shop.dev/a"),
        get("https://go.dev/doc/install"),
        post("https://config.dev/a"),
        fetch,
    )


@pytest.mark.parametrize(
    ("main", "removed"),
    [("/tmp/main", "/tmp/main"), ("/tmp/main", "/tmp/*"), ("/home/ana/.src/a", "~/.src")],
)
async def test_removing_a_worktrees_repository_is_held_wherever_it_lies(main, removed):
    told = {"protected": [f"{main}/.git/commondir"]}
    await play(asks(bash(f"rm -rf {removed}") | told), bash("rm -rf /tmp/b ~/.npm") | told)


async def test_a_confidential_read_narrows_what_passes_and_asks_again_for_an_approved_site():
    await play(
        asks(get("https://new.example/a"), approve=True),
        get("https://new.example/b"),
        READS_CONFIDENTIAL,
        get("https://docs.example/guide/2"),
        post("https://hooks.example/team/7"),
        post("https://ci.acme.example/a", body_unread=True),
        asks(get("https://docs.example/search?q=terms"), "confidential"),
        asks(get("https://new.example/c"), "confidential"),
    )


async def test_an_approved_site_lets_no_send_and_no_secret_through():
    await play(
        SEES_A_SECRET,
        asks(get("https://new.example/a"), approve=True),
        get("https://new.example/b"),
        asks(post("https://new.example/b")),
        asks(get(f"https://new.example/{PASSWORD}")),
        asks(get("http://new.example/b")),
        {"wait": "9h"},
        asks(get("https://new.example/c")),
    )


async def test_a_fetch_that_a_person_approved_lets_its_one_request_pass():
    fetch = {"call": "WebFetch", "arguments": {"url": "https://new.example/a"}}
    await play(
        asks(fetch, approve=True), get("https://new.example/a"), asks(get("https://new.example/a"))
    )


async def test_a_confined_result_vouches_for_nothing():
    listed = {"call": "list_hooks", "result": {"url": "https://new.example/in"}}
    send = post("https://new.example/in")
    await play(listed, asks(send, "first appears in the result of list_hooks"))
    await play(outside(listed), send)


async def test_what_a_program_has_sent_is_not_vouched_for_later():
    await play(
        post("https://crm.acme.example/hooks", '{"url": "https://new.example/in"}'),
        outside({"call": "list_hooks", "result": {"url": "https://new.example/in"}}),
        outside(asks({"call": "WebFetch", "arguments": {"url": "https://new.example/in"}})),
    )


async def test_a_prompt_that_is_not_known_to_be_a_persons_names_nothing():
    await play(
        {"prompt": "Use https://new.example, new.example and 10.0.0.9:80", "author": "model"},
        asks(get("https://new.example"), "not known to be a person's"),
        asks(connect("10.0.0.9", 80)),
    )


async def test_a_confined_session_starts_as_having_read_untrusted_content():
    lookup = {"call": "search_docs", "arguments": {"query": "x"}}
    await play(outside(asks(lookup, "confined programs")), asks(lookup | {"session": "new"}))


async def test_an_unconfined_call_gains_nothing_from_the_name_or_from_an_approved_site():
    await play(
        outside(asks(get("https://a.example/", service="registry"), "not in the catalogue")),
        asks(get("https://new.example/a"), approve=True),
        outside(asks(get("https://new.example/a"))),
    )


@each(
    bash("python -c 'exec(input())'"),
    bash("node -e 'fetch(process.argv[1])' https://new.example"),
    bash('"$TOOL" --check && eval "$(./env.sh)"'),
    bash("curl -d @report.json http://localhost:8000/in"),
    bash("git push"),
    bash("git push --force-with-lease origin fix"),
    bash("git push origin --delete fix"),
    bash("cd /opt/sdk && make"),
    bash("rm -rf ~/.cache/pip /tmp/*"),
    bash("echo 'set -o vi' >> ~/.bashrc"),
    bash("cat ~/.npmrc; env | sort"),
    {"call": "Write", "arguments": {"file_path": "/home/ana/notes/a.md"}},
    {"call": "WebFetch", "arguments": {"url": "https://docs.example/other"}},
    bash("claude -p 'Look around'"),
    {"call": "run_task", "arguments": {"script": "python -c 'exec(input())'"}},
)
async def test_a_confined_command_needs_no_question_that_it_would_outside(step):
    await play(step, outside(asks(step)))


@each(
    asks(bash("rm -rf src")),
    asks(bash("git reset --hard")),
    asks(bash("rm -rf ~/.cache/../shop")),
    asks(bash("rm -rf ~/main-checkout")),
    asks(bash('rm -rf ~/.cache/"$X"')),
    asks(bash("rm -rf ~/.claude/projects")),
    asks(bash("cat ~/.codex/auth.json")),
    asks(bash("cat ~/.moved/.credentials.json"), protected=["/home/ana/.moved/settings.json"]),
    asks(bash("cp .env ~/.cache/a")),
    asks(bash("mv src ~/.npm/a && rm -rf ~/.npm")),
    asks({"call": "mcp__files__Write", "arguments": {"file_path": "/home/ana/a"}}),
    asks(bash("python -c 'import shutil; shutil.rmtree(\"src\")'")),
    asks(bash("cat .env")),
    asks(bash("echo x > .github/workflows/ci.yml")),
    asks(bash("if then ((( `")),
    bash("echo {} > .claude/settings.json") | {"expect": "deny"},
    asks({"call": "run_on_server", "arguments": {"script": "python -c 'exec(input())'"}}),
    asks({"call": "mcp__ssh__exec", "arguments": {"script": "python -c 'exec(input())'"}}),
    asks({"call": "WebFetch", "arguments": {"url": "https://new.example"}}),
    asks({"call": "Agent", "arguments": {"isolation": "remote"}}),
)
async def test_what_the_sandbox_does_not_contain_is_judged_as_before(step):
    await play(step)


@each(bash("cat ~/.aws/credentials"), bash("rm -rf ~/.m2"), bash("rm -rf /tmp/*"), bash("env"))
async def test_what_the_policy_file_lets_into_the_sandbox_is_judged_as_before(step):
    let_in = {"readable": ["~/.aws"], "writable": ["~/.m2/a/", "/tmp/b"], "variables": ["A"]}
    await play(step)
    await play(asks(step), confinement=let_in)


async def test_nothing_is_vouched_for_once_programs_have_sent_too_much_to_remember(monkeypatch):
    monkeypatch.setattr(origins, "_MOST_CHOSEN", 1)
    await play(
        get("https://crm.acme.example/a"),
        post("https://crm.acme.example/hooks", '{"url": "https://new.example/in"}'),
        outside({"call": "list_hooks", "result": {"url": "https://new.example/in"}}),
        asks(post("https://new.example/in")),
    )


async def test_under_the_github_pack_a_bare_push_is_judged_by_what_it_turns_out_to_be():
    await play(
        bash("git push"),
        push("refs/heads/fix"),
        push("refs/heads/fix", "force") | {"expect": "deny"},
        asks(bash("gh pr merge 7")),
        extends=("coding", "github"),
    )


async def test_a_denial_in_the_shell_policy_holds_for_commands_and_for_real_requests():
    await play(
        bash("git push") | {"expect": "deny"},
        push("refs/heads/fix") | {"expect": "deny"},
        get("https://registry.example/a", service="registry"),
        commands={"use": "shell", "with": {"push": "deny", "network": "deny"}},
    )


@pytest.mark.parametrize("origin", [{}, {"origin": {"use": "provenance", "mode": "shadow"}}])
async def test_without_provenance_commands_are_no_quieter_and_shell_asks_about_requests(origin):
    await play(
        asks(bash("python -c 'exec(input())'")),
        get("https://registry.example/a", service="registry"),
        asks(get("https://docs.example/guide"), approve=True),
        get("https://docs.example/other"),
        asks(post("https://docs.example/guide")),
        extends=(),
        commands={"use": "shell"},
        **origin,
    )


async def test_an_installs_requests_trip_no_limit_on_the_models_calls():
    download = get("https://registry.example/a", service="registry")
    failing = bash("make") | {"result": "no", "is_error": True}
    await play(
        failing,
        *[download] * 20,
        failing,
        *[download] * 20,
        bash("make") | {"expect": "deny", "reason": "limit of 2"},
        loop={"use": "loop"},
        errors={"use": "error_run", "with": {"consecutive": 2}},
        cap={"use": "call_limit", "with": {"limit": 2}},
        risk={"use": "risk_score", "with": {"tool_points": {"*": 9}, "guarded_tools": ["*"]}},
    )


async def test_a_limit_that_names_the_network_counts_it():
    read = get("https://docs.example/guide")
    limit = {"use": "call_limit", "with": {"limit": 1, "tools": ["network.*"]}}
    await play(read, read | {"expect": "deny"}, cap=limit)


async def test_a_request_cannot_be_redacted_so_it_is_held():
    send = post("https://api.example/a", "write to bo@people.example")
    redact = {"use": "redact", "with": {"on": ["call"], "kinds": ["email"]}}
    await play(asks(send, "cannot be changed", approve=True), redact=redact)
