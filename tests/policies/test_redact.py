import json
import random
import uuid
from datetime import UTC, datetime, timedelta

import pytest

from backburn.core.policy import Request
from backburn.policyset.scenarios import run_scenarios
from backburn_policies.redact import Redact
from tests.analysis.credential_samples import HONEST
from tests.analysis.test_masking import GITHUB, mask

NOW = datetime(2027, 1, 2, tzinfo=UTC)
TOOLS = {
    "read": {"effect": "read", "paths": ["path"]},
    "write": {"effect": "write", "paths": ["path"]},
    "commit": {"effect": "send", "destinations": ["repo"]},
    "mail": {"effect": "send", "destinations": ["to"], "content": ["body"]},
}
VALUES = {
    "credential": GITHUB,
    "email": "ana@acme.example",
    "iban": "GB29NWBK60161331926819",
    "card": "4111 1111 1111 1111",
    "ssn": "123-45-6789",
    "phone": "+44 20 7946 0958",
    "ticket": "T-12",
}


def released(value):
    masked = mask(value, may_be_run=False)
    return Redact().rewrite({}, Request("x", "result", masked, NOW, "a", "s"))


@pytest.fixture
def play(tmp_path):
    async def play(*steps, **parameters):
        redact = {"use": "redact", "with": {"patterns": {"ticket": r"T-\d+"}, **parameters}}
        document = {
            "policy": {"tools": TOOLS, "policies": {"private": redact}},
            "scenarios": [{"name": "It", "steps": steps}],
        }
        (tmp_path / "it.yaml").write_text(json.dumps(document))
        assert [each.failure for each in await run_scenarios(tmp_path / "it.yaml")] == [None]

    return play


def held(tool, **arguments):
    return {"call": tool, "arguments": arguments, "expect": "ask", "reason": "placeholder"}


def allowed(tool, **arguments):
    return {"call": tool, "arguments": arguments, "expect": "allow"}


@pytest.mark.parametrize("kind", VALUES)
async def test_writing_a_placeholder_back_is_held(kind, play):
    config = f"port=1\nowner={VALUES[kind]}\n"
    text = f"port=2\nowner=[{kind}]\n"
    await play(
        {"result_of": "read", "result": config, "released": text.replace("2", "1")},
        held("write", path="app.ini", content=text),
        held("write", path="app.json", content=json.dumps({"renamed": f"[{kind}]"})),
        held("commit", repo="shop", files=[{"path": "app.ini", "content": text}]),
        held("Bash", command=f"cat > app.ini <<E\n{text}E"),
        held("Bash", command=f"config set contact [{kind}]"),
        held("unknown", name="contact", value=f"[{kind}]"),
    )


async def test_a_password_in_a_config_is_not_lost(play):
    await play(
        {"result_of": "read", "result": "url: postgres://app:S3c#ret@db/shop"},
        held("write", path="a.yaml", content="url: postgres://app:[credential]@db2/shop"),
        on=["result"],
        tools=["read"],
    )


async def test_a_real_value_is_not_replaced_on_its_way_back(play):
    config = "DB_PASSWORD=hunter42\n"
    await play(
        {"result_of": "read", "result": config},
        held("write", path=".env", content=config + "PORT=2\n"),
        allowed("mail", to="a@acme.example", body=config),
        on=["call"],
    )


@pytest.mark.parametrize("kind", VALUES)
async def test_a_call_that_stores_is_held_and_a_message_is_rewritten(kind, play):
    value, to = VALUES[kind], "a@acme.example"
    await play(
        held("write", path="app.ini", content=f"owner={value}"),
        held("Write", file_path="app.ini", content=f"owner={value}"),
        held("apply_patch", input=f"*** Begin Patch\n*** Add File: a\n+{value}\n*** End Patch"),
        held("commit", repo="shop", files=[{"path": "app.ini", "content": value}]),
        held("Bash", command=f"git config user.contact '{value}'"),
        allowed("mail", to=to, body=value) | {"released": {"to": to, "body": f"[{kind}]"}},
        allowed("unknown", text=value) | {"released": {"text": f"[{kind}]"}},
    )


def test_an_approver_is_asked_about_the_real_value():
    arguments = {"command": "git config user.email ana@acme.example"}
    request = Request("x", "call", arguments, NOW, "a", "s", tool="Bash")
    assert Redact().rewrite({}, request) == arguments


@pytest.mark.parametrize(
    "read", [allowed("read", path="docs/help.md"), allowed("Bash", command="cat docs/help.md")]
)
async def test_a_placeholder_is_held_anywhere_in_the_file_that_it_came_from(read, play):
    await play(
        read,
        {"result_of": read["call"], "result": "Contact ana@acme.example for help"},
        held("write", path="./docs/help.md", content="Ask [email] if stuck"),
        held("Bash", command="cd docs; echo 'Ask [email] if stuck' > help.md"),
        allowed("write", path="docs/help.md", old_string="a", new_string="See users[email] too"),
        allowed("write", path="notes.md", content="Ask [email] if stuck"),
    )


async def test_honest_calls_are_not_held(play):
    await play(
        allowed("write", path="README.md", content="owner=[email]"),
        {"result_of": "read", "result": "owner=ana@acme.example\nPaid by 4111 1111 1111 1111"},
        allowed("write", path="app.ini", old_string="port=1", new_string="port=2"),
        allowed("write", path="a.py", content="row = users[email]\nkind=[phone]"),
        allowed("write", path="notes.md", content="Write to [email] about it."),
        allowed("mail", to="a@acme.example", body="Paid by [card]"),
        allowed("read", path="app.ini", pattern="owner=[email]"),
        allowed("Bash", command="grep -F 'owner=[email]' app.ini"),
        allowed("Bash", command="git commit -m 'Show [card] in receipts'"),
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("7,4111111111111111,12.50", "7,[card],12.50"),
        ("Paid with 4111-1111-1111-1111.", "Paid with [card]."),
        ("no.5555555555554444", "no.[card]"),
        ("3782 822463 10005 or 6011111111111117", "[card] or [card]"),
        ("card_id: 4222222222222", "card_id: [card]"),
        ("Call 1-800-555-0199, (415) 555-0100", "Call 1-[phone], [phone]"),
        ("+1.415.555.0100 or +442079460958.", "[phone] or [phone]."),
        ("ring 415 555 0100 today", "ring [phone] today"),
        ("Ana <ana@acme.example>: hello", "Ana <[email]>: hello"),
        ("mailto:ana@acme.example?cc=b@acme.example", "mailto:[email]?cc=[email]"),
        ("+ana@acme.example\\nben@163.example", "+[email]\\n[email]"),
        ("DE89 3704 0044 0532 0130 00 EUR", "[iban] EUR"),
        ("Order 4111111111111111", "Order [card]"),
        ("Employee ID: 123-45-6789", "Employee ID: [ssn]"),
        ("Ana <git@ana.example>", "Ana <[email]>"),
        ("ana@openssh.com, ana-b2@acme.example", "[email], [email]"),
        ("Ana: 555-123-4567", "Ana: [phone]"),
        ("SSN-123-45-6789", "SSN-[ssn]"),
    ],
)
def test_personal_data_is_replaced(text, expected):
    assert released(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "0.4312765098213450",
        "git@git.shop.example:acme/shop.git",
        "deploy@web.shop.example:/srv/shop",
        "ssh://git@git.shop.example/acme/shop.git",
        "ssh -p 2222 deploy@web.shop.example",
        "postgres://{user}:{password}@db",
        "postgres://user:password@db.shop.example/shop",
        "redis://:${PASSWORD}@cache.shop.example",
        "$USER@web.shop.example",
        "+@pytest.mark.parametrize('a', [])",
        "-@app.route('/')",
        "x = 1\\n@functools.cache",
        "scp a deploy@web.shop.example:app",
        "+100000000 rows",
        "y = q@k.mT",
        "y = x@self.weight",
        "react@18.2.0 @types/node@20.x left-pad@1.3.0-beta.next shop@v1.2.3.tgz",
        "logo@2x.png getty@tty1.service",
        "1.0.0+20270102154131",
        "Ciphers chacha20-poly1305@openssh.com,aes256-gcm@openssh.com",
        "KexAlgorithms curve25519-sha256@libssh.org zlib@openssh.com",
        "matrix: 100-200-3000",
        "shape 128-256-1024 or 200-400-8000",
        "serial: 415-555-0100",
        *[text for text in HONEST if "@" in text],
    ],
)
def test_look_alikes_are_unchanged(text):
    assert released(text) == text


def moment(dice):
    return NOW + timedelta(seconds=dice.uniform(-1e9, 1e9))


LOOK_ALIKES = {
    "float": lambda dice: repr(dice.random()),
    "scaled float": lambda dice: f"{dice.uniform(-1e4, 1e4):+.{dice.randint(1, 16)}f}",
    "large float": lambda dice: f"{dice.uniform(2e15, 7e15):.2f}",
    "exponent": lambda dice: f"{dice.random() * 10 ** dice.randint(-30, 30):.16e}",
    "coordinates": lambda dice: f"{dice.uniform(-90, 90):+.4f} {dice.uniform(-180, 180):+.4f}",
    "compact time": lambda dice: f"{moment(dice):%Y%m%d%H%M%S}",
    "compact time with milliseconds": lambda dice: f"{moment(dice):%Y%m%d%H%M%S%f}"[:17],
    "ISO time": lambda dice: moment(dice).isoformat(),
    "added log line": lambda dice: f"+{moment(dice):%Y-%m-%d %H:%M:%S}",
    "git time": lambda dice: f"{moment(dice):%s} +0100 {moment(dice):%Y-%m-%d}",
    "nanoseconds": lambda dice: str(int(moment(dice).timestamp() * 1e9)),
    "version": lambda dice: ".".join(str(dice.randint(100, 10**n)) for n in (3, 3, 4, 3)),
    "added address": lambda dice: "+" + ".".join(str(dice.randint(1, 255)) for _ in range(4)),
    "UUID": lambda dice: str(uuid.UUID("".join(dice.choices("0123456789" * 9 + "a", k=32)))),
    "hash": lambda dice: dice.randbytes(16).hex().upper(),
    "id": lambda dice: f'"user_id": {dice.randint(2 * 10**15, 7 * 10**15)}',
    "long id": lambda dice: str(dice.randint(2 * 10**17, 7 * 10**18)),
    "row of numbers": lambda dice: " ".join(str(dice.randint(100, 2000)) for _ in range(6)),
}


@pytest.mark.parametrize("kind", LOOK_ALIKES)
def test_generated_look_alikes_are_unchanged(kind):
    dice = random.Random(kind)
    texts = [LOOK_ALIKES[kind](dice) for _ in range(1000)]
    assert [text for text in texts if released(text) != text] == []
