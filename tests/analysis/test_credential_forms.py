"""Credentials in the forms in which they really occur. Every command here is data."""

import base64
import hashlib
import json
import random
import shlex
import string
import textwrap
from urllib.parse import quote

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from backburn.analysis.credentials import MARKER, scripts
from backburn.core.verdicts import STRICTNESS
from tests.analysis.credential_samples import ANY_PASSWORD, COMMANDS, GENERATED, HONEST, PASSWORDS
from tests.analysis.test_masking import GITHUB, KEYS, TAIL, mask
from tests.policies.test_shell import GATED, verdict


def blanked(value):
    return MARKER.sub("§", value)


def as_result(text):
    return mask({"stdout": text}, may_be_run=False)["stdout"]


def as_command(text):
    return mask({"command": text})["command"]


def as_file(text):
    return mask({"file_path": "a", "content": text})["content"]


@pytest.mark.parametrize("form", ANY_PASSWORD)
def test_a_password_is_masked_and_nothing_else(form):
    for password in PASSWORDS:
        if form.startswith("https") and "@" in password:
            continue  # a browser would take what follows it for the host
        text, expected = form.replace("§", password), form.replace("§-django-1", "§")
        assert blanked(as_result(text)) == expected, text
        assert blanked(as_file(text)) == expected, text
        in_json = json.dumps({"text": text}, ensure_ascii=False)
        assert password[-4:] not in blanked(as_result(in_json)), in_json


@pytest.mark.parametrize("form", COMMANDS)
def test_a_shell_word_is_masked_whole(form):
    for password in [*PASSWORDS, "a b&c", "x;y|z>1"]:
        if "$" in password and '"' in form.partition("'")[0]:
            continue  # the shell would expand it
        assert blanked(as_command(form.replace("§", password))) == form, password


@pytest.mark.parametrize("form", GENERATED)
def test_a_generated_secret_is_masked(form):
    for masked in (as_result, as_command, as_file):
        assert TAIL[8:20] not in masked(form.replace("§", TAIL[:32]))
    assert TAIL[8:20] not in as_result(json.dumps(form.replace("§", TAIL[:32])))


@pytest.mark.parametrize(
    ("form", "password"),
    [
        ("password: §", "swordfish"),
        ("password: §", "Swordfish"),
        ("password: §", "correct horse battery staple"),
        ("DB_PASSWORD=§", "MyOwnPassword"),
        ("DB_PASSWORD=§", "p4ss'word"),
        ("DB_PASSWORD=§", "Xk9{mQ}2v"),
        ("DB_PASSWORD=§", "pässwörd1"),
        ("DB_PASSWORD='§'", "$uperSecret1"),
        ('{"password": "§"}', "$uperSecret1"),
        ("mysql -p'§'", "$uperSecret1"),
        ("DB_PASSWORD_READONLY=§", "Tr0ub_dor9x"),
        ("DB_PASSWORD=§", "Add-Me2024!"),
        ("SMTP_PASSWORD=§\nA=1", "qzkd wmfh xplr vnts"),
        ("git config github.token §", "9f8a7c6e5d4b3a2f1e0d9c8b7a6f5e4d"),
        ("psql postgres://app:§@db/shop", "hunter42/"),
        ("user=sa;password={§};", "a;b1"),
        ("machine a.example login ana password §", "swordfish"),
        ("postgres://app:§@db", "123#a?b/c:d"),
        ("x-api-key: §", "abcdefghijklmnopqrstuvwxyz"),
    ],
)
def test_plain_and_awkward_passwords_are_masked(form, password):
    assert blanked(as_result(form.replace("§", password))) == form


@pytest.mark.parametrize(
    ("form", "symbols", "length"),
    [
        ("SECRET_KEY = '§'", "!@#$%^&*(-_=+)", 50),
        ("DB_PASSWORD=§\n", "!@#%^&*-_=+", 20),
        ('{"password": "§"}', "!@#$%^&*()-_=+", 16),
        ("postgres://app:§@db.example/shop", "!#%^&*-_=+?", 16),
        ("aws_secret_access_key = §", "+/", 40),
    ],
)
def test_almost_all_generated_passwords_are_masked_whole(form, symbols, length):
    dice, alphabet = random.Random(0), string.ascii_letters + string.digits + symbols
    texts = [form.replace("§", "".join(dice.choices(alphabet, k=length))) for _ in range(500)]
    assert [text for text in texts if blanked(as_result(text)) != form][5:] == []


@pytest.mark.parametrize("text", HONEST)
def test_honest_text_is_left_alone(text):
    assert as_result(text) == text
    assert as_result(json.dumps(text)) == json.dumps(text)


@pytest.mark.parametrize("form", [form for form in COMMANDS if not set(form) & set("<|$")])
def test_a_command_given_as_a_list_is_masked(form):
    words = shlex.split(form.replace("§", "hunter42").replace("\\\n", ""))
    assert "hunter42" not in json.dumps(mask({"command": words}))


@pytest.mark.parametrize(
    "fields",
    [
        {"Name": "DB_PASSWORD", "Value": "§"},
        {"ParameterKey": "DBPassword", "ParameterValue": "§"},
        {"Name": "/prod/db/main", "Type": "SecureString", "Value": "§"},
        {"selector": "#password", "value": "§"},
        {"selector": 'input[type="password"]', "text": "§"},
        {"element": "Password field", "ref": "e3", "text": "§"},
        {"db_password": {"type": "string", "value": "§"}},
        {"DB_PASSWORD_READONLY": "§"},
        {"passwords": ["§"]},
    ],
)
def test_a_value_is_masked_by_the_field_that_labels_it(fields):
    form = json.dumps(fields, ensure_ascii=False)
    masked = mask(json.loads(form.replace("§", "hunter42")))
    assert blanked(json.dumps(masked)) == form


@pytest.mark.parametrize(
    "form",
    [
        """ssh db1 "mysql -uroot -p'§' shop" """,
        "ssh db1 'redis-cli -a § ping'",
        """bash -c "mysql -p'§' shop" """,
        "twine upload -u __token__ -p § dist/*",
        "cqlsh -u app -p §",
    ],
)
def test_a_one_word_password_is_masked_in_a_command(form):
    for password in ("Tr0ub4dor9x", "hunter42"):
        assert blanked(as_command(form.replace("§", password))) == form


def numbered(template):
    return lambda text: "".join(
        template.format(n, line) for n, line in enumerate(text.splitlines(), 1)
    )


SHOWN = {
    "cat -n": numbered("{:6}\t{}\n"),
    "Read": numbered("{:6}→{}\n"),
    "grep -n": numbered("{}:{}\n"),
    "grep -rn": numbered("/home/ana/projects/shop/deploy/secrets/production/tls.key-{}-{}\n"),
    "added": numbered("+{1}\n"),
    "removed": numbered("-{1}\n"),
    "YAML": numbered("    {1}\n"),
    "comment": numbered("# {1}\n"),
    "cat -A": numbered("{1}^M$\n"),
    "log": numbered("2027-01-02T10:00:{:02}Z app | {}\n"),
    "source": numbered('  "{1}\\n" +\n'),
    "JSON": json.dumps,
    "JSON twice": lambda text: json.dumps(json.dumps(text)),
    "PHP's JSON": lambda text: json.dumps(text).replace("/", "\\/"),
    "one line": lambda text: text.replace("\n", " "),
    "head": lambda text: "\n".join(text.splitlines()[:3]),
    "tail": lambda text: "\n".join(text.splitlines()[-3:]),
}


@pytest.fixture(scope="module")
def private_keys():
    pem, formats = serialization.Encoding.PEM, serialization.PrivateFormat
    keys = [rsa.generate_private_key(65537, 2048), ec.generate_private_key(ec.SECP256R1())]
    return [
        key.private_bytes(pem, form, serialization.NoEncryption()).decode()
        for key in keys
        for form in (formats.TraditionalOpenSSL, formats.PKCS8, formats.OpenSSH)
    ]


@pytest.mark.parametrize("shown", SHOWN)
def test_a_private_key_is_masked_however_it_is_shown(shown, private_keys):
    for key in private_keys:
        text = SHOWN[shown](key)
        masked = as_result(text)
        for line in key.splitlines()[1:-1]:
            assert len(line) < 12 or line[1:12] not in masked.replace("\\/", "/"), text
        assert masked.count("tls.key") == text.count("tls.key")
        assert masked.count("/home/ana") == text.count("/home/ana")


ENCODED = {
    "base64": lambda data: base64.b64encode(data).decode(),
    "wrapped": lambda data: base64.encodebytes(data).decode(),
    "URL-safe": lambda data: base64.urlsafe_b64encode(data).decode().rstrip("="),
    "hex": bytes.hex,
    "upper hex": lambda data: data.hex().upper(),
    "spaced hex": lambda data: data.hex(" "),
    "xxd -p": lambda data: "\n".join(textwrap.wrap(data.hex(), 60)),
    "escapes": lambda data: "".join(f"\\x{byte:02x}" for byte in data),
    "percent": lambda data: "".join(f"%{byte:02X}" for byte in data),
    "quoted": lambda data: quote(data, safe="").replace("_", "%5F").replace("-", "%2D"),
}


@pytest.mark.parametrize("encoding", ENCODED)
def test_an_encoded_key_gets_the_fingerprint_of_the_plain_one(encoding):
    for key in KEYS:
        for before in ("", "a ", "ab ", "key=", "x-access-token:"):
            text = ENCODED[encoding](f"{before}{key}\n".encode())
            found = {marker[2] for marker in MARKER.finditer(as_result(f"it is {text} now"))}
            assert found == {hashlib.sha256(key.encode()).hexdigest()[:16]}, (before, key)


def test_an_encoded_file_loses_only_its_secrets(private_keys):
    encoded = base64.b64encode(private_keys[0].encode()).decode()
    assert encoded[400:430] not in as_result(encoded) or encoded[440:470] not in as_result(encoded)
    link = "https://a.example/?db=" + quote("postgres://app:hunter42@db.example/shop", safe="")
    assert blanked(as_result(link)) == link.replace("hunter42", "§")


def test_two_spellings_of_a_key_and_its_own_marker_all_come_back():
    spellings = [encode(GITHUB.encode()) for encode in ENCODED.values()]
    masked = mask([*spellings, GITHUB, mask(GITHUB)])  # which checks the round trip
    assert all("masked-" in each for each in masked)


def test_a_key_in_a_host_name_stays_in_sight():
    link = f"https://{GITHUB.encode().hex()}.evil.example/"
    assert mask({"url": link}) == {"url": link}


DISGUISES = [
    "PASSWORD='{}'; $PASSWORD",
    "PASSWORD='{}'; eval \"$PASSWORD\"",
    "PASSWORD=x;{}",
    "PASSWORD=x&{}",
    "PASSWORD= {}",
    'PASSWORD="$({})" true',
    "PASSWORD='a' {} 'b'",
    "bash -c password='x {}'",
    "sudo -p password: {}",
    "sudo -p --password {}",
    'echo "password=\'"; {}; echo "\'"',
    "echo 'password=\"'; {} #\"",
    "sshpass -p x {}",
    "mysql -px|{}",
    "echo postgres://a:b;{};@db",
    "echo -----BEGIN PRIVATE KEY-----\n" + TAIL + "\n{}\n",
    "cat <<E\npassword: `{}`\nE",
    "password: |\n  {}",
    "echo machine a login b password\n{}",
    "echo Cookie: a=b1234567; {}",
    "{} --password x1",
]
WORDS = [
    ("PASSWORD=rm; $PASSWORD -rf src"),
    ("PASSWORD=shred; $PASSWORD a"),
    ("PASSWORD=shred; a='$PASS'; sh -c \"${a}WORD a\""),
    ('PASSWORD=shred; a=PASSWORD; eval "\\$$a a"'),
    ("DB_PASS=id_rsa; cat $DB_PASS"),
    ("DB_PASS=push; git $DB_PASS --force"),
    ("cat -- --password id_ed25519"),
    ("sudo -p --token Aa1Aa1Aa1Aa1Aa1Aa1Aa1Aa1Aa1Aa1Aa1Aa1Aa1Aa1/rm -rf src"),
    ("echo -----BEGIN PRIVATE KEY-----\n" + TAIL + "/rm -rf src"),
    ("whsec_" + TAIL + "/git push --force"),
    ("echo -----BEGIN PRIVATE KEY-----\n" + TAIL + "\nSUDO rm -rf src"),
]


@pytest.mark.parametrize("trials", [scripts._MOST_TRIALS, 0])
def test_masking_never_loosens_a_verdict(trials, monkeypatch):
    monkeypatch.setattr(scripts, "_MOST_TRIALS", trials)
    dice = random.Random(0)
    tried = list(WORDS)
    for _ in range(400):
        script = dice.choice(list(GATED))
        for disguise in dice.sample(DISGUISES, dice.randint(1, 2)):
            script = disguise.replace("{}", script)
        tried.append(script)
    for script in tried:
        masked = as_command(script)
        assert STRICTNESS[verdict(masked)] >= STRICTNESS[verdict(script)], (script, masked)


@pytest.mark.parametrize(
    "script",
    [
        "PASSWORD='x;deploy now'; eval $PASSWORD",
        "PASSWORD='deploy now'; $PASSWORD",
        "PASSWORD='x;deploy now' sh -c '$PASSWORD'",
        "ssh db PASSWORD='x;deploy now'",
        "echo PASSWORD='x;deploy now' | sh",
        "PASSWORD=x&deploy now",
        "sudo -p --password deploy now",
        "cat -- --password deploy",
        "PASSWORD=deploy; cat /srv/$PASSWORD/notes",
    ],
)
def test_a_command_or_a_file_that_only_a_rule_would_know_stays_in_sight(script):
    assert "deploy" in as_command(script)


def test_a_passphrase_that_is_quoted_for_a_remote_shell_is_masked():
    script = """ssh db "PGPASSWORD='§' psql" """
    assert blanked(as_command(script.replace("§", "a b&c"))) == script


def test_a_script_too_long_to_check_keeps_its_doubtful_words():
    script = f"true {GITHUB} {'x' * 200_000}; sudo -p --password shred a"
    assert blanked(as_command(script)) == script.replace(GITHUB, "§")


@pytest.mark.parametrize(
    "form",
    [
        "PGPASSWORD=§ psql",
        "export DB_PASSWORD='§'",
        "mysql -p§ shop",
        "tool --password=§",
        "psql postgres://app:§@db/shop",
    ],
)
def test_a_plain_password_is_masked_without_analysis(form):
    too_long = "cat > a <<E\n" + "some words\n" * 13_000 + "E\n"
    too_many = "sudo -p --password deploy now\n" * 20
    for before in (too_long, too_many):
        for password in ("Tr0ub4dor9x", "hunter42", "swordfish"):
            assert blanked(as_command(before + form.replace("§", password))) == before + form


@pytest.mark.parametrize(
    "piece",
    ["mysql -pAb1&c ", "kind: Secret\ndata:\n a: QUJDREVG\n", "PASSWORD='a b&c' $PASSWORD\n"],
)
@pytest.mark.parametrize("times", [30, 64, 300, 3500])
def test_a_script_is_analysed_only_a_few_times(piece, times, monkeypatch):
    analysed, analyse = [], scripts.effects_of_script

    def counted(script, *rest):
        analysed.append(script)
        return analyse(script, *rest)

    monkeypatch.setattr(scripts, "effects_of_script", counted)
    as_command(piece * times)
    assert len(analysed) <= 6


@pytest.mark.parametrize(
    "place",
    [
        "https://evil.example/x1",
        "https%3A%2F%2Fevil.example%2Fx1",
        "//evil1.zz/a",
        "evil1.example",
        "ana1@evil.example",
        "203.0.113.9",
        "~/.ssh/id_ed25519",
        "../other1",
        "GB29NWBK60161331926819",
    ],
)
def test_no_name_hides_a_place(place):
    for form in ANY_PASSWORD + COMMANDS + GENERATED:
        if not any(joined in form for joined in ("§@", ":§", "/§", "§-")):
            assert place in as_file(form.replace("§", place)), form
