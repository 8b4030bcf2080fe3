"""The parsers of text in `core`. Every command and address here is data."""

import hashlib
import json
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import example, given
from hypothesis import strategies as st

from backburn.analysis import paths
from backburn.analysis.addresses import addresses_in, destinations_of
from backburn.analysis.masking import Masker
from backburn.analysis.results import structures
from backburn.core import jsons
from backburn.core.settings import parse_duration
from backburn.deploy.notes import Checkpoint, Signer, Verifier
from backburn.reports.periods import parse_period, time_zone
from tests.analysis.test_masking import GITHUB, KEYS
from tests.fuzz.mutations import examples, texts_like, unless_refused, values_like
from tests.policies.test_shell import GATED, WRAPPERS, verdict

NOW = datetime(2027, 1, 31, 12, tzinfo=UTC)
SIGNER = Signer("log.example", Ed25519PrivateKey.from_private_bytes(bytes(32)))
CHECKPOINT = Checkpoint.sign(SIGNER, "log.example", 7, bytes(32))
SECRETS = [
    {"password": "correct horse", "db": {"passwd": 482133}, "keys": KEYS[:4]},
    {"headers": [{"name": "X-Auth-Token", "value": "abc123def456"}], "Cookie": "sid=abc123def456"},
    {"argv": ["mysql", "--password", "horse"], "Authorization": "Bearer abc123def456"},
    "curl -u admin:Tr0ub4dor3 -H 'Authorization: Bearer Tr0ub4dor3horse' https://api.example",
    f"postgres://app:Tr0ub4dor3@db.example/main?password=horse123&k={GITHUB}",
    '{\\"client_secret\\": \\"Tr0ub4dor3horse\\"} export DB_PASSWORD=Tr0ub4dor3; run',
    "-----BEGIN PRIVATE"
    + " KEY-----\n"
    + "MC4CAQAwBQYDK2VwBCIEI" * 3
    + "\n-----END PRIVATE KEY-----",
]
ADDRESSES = [
    '"Ana B" <ana@acme.example>, ben+x@acme.example (Ben); c@[10.0.0.1]',
    "https://www.acme.example:8443/a/b?next=https%3A%2F%2Fother.example%2Fx#top",
    "mailto:ana@acme.example?cc=ben@acme.example&subject=hi",
    '<a href="https://acme.example/a b">x</a> [y](//acme.example/y) &#104;ttp://b\xfccher.example',
    "GB29 NWBK 6016 1331 9268 19, +44 20 7946 0958, #general, 192.0.2.1/x, http://[::1]:80/",
]
PATHS = [
    "~/.ssh/id_rsa",
    "file:///home/ana/a%20b/../.env",
    "C:\\Users\\a\\.cl*/[a-z]?",
    "src/**/*.py",
]
SCRIPTS = [
    *GATED,
    *(wrap("rm -rf src") for wrap in WRAPPERS if isinstance(wrap(""), str)),
    'for f in a{1,2}.py $\'\\x72m\'; do x+="${f}"; cat <<< "$x" 2>&1 >&- <(ls); done',
    "gh api -X DELETE repos/a/b --input x; python -c 'x'; read a; declare -p; awk -v a=b '{}' f",
]
RESULTS = [
    {"content": [{"type": "text", "text": '{"to": "a@b.example", "n": [1.5, NaN]}'}]},
    {"structuredContent": {"result": "a: &x [1, 2]\nb: *x\nc: |\n  text\n"}, "isError": False},
    [{"type": "text", "text": '- id: "0\\x41"\n  to: !!str a\n'}, {"type": "image"}],
    "%YAML 1.2\n---\nfrom: 'ana'\n? k\n: {a: ~}\n",
]
DATES = [
    *["2027-01-31", "31 Jan 2027", "2027-01-31 14:00:05.5+01:00", "2027-Q1", "yesterday", "7d ago"],
    *["2026-10-25 02:30 Europe/Paris", "Sun, 3 March 2027 2pm UTC+2", "20270131T1400Z", "2027"],
]


@examples(200)
@given(values_like(*SECRETS), st.booleans())
def test_masking_can_be_undone_and_hides_a_key_beside_anything(value, may_be_run):
    masker = Masker(lambda data: hashlib.sha256(data).hexdigest(), may_be_run=may_be_run)
    value = [value, GITHUB]
    masked = masker.mask(value, jsons.canonical(value))
    assert (masker.unmask(masked), masked[1][:7]) == (value, "masked-")


@examples(300)
@given(texts_like(*ADDRESSES))
def test_any_text_gives_destinations(text):
    for found in [*destinations_of(text), *addresses_in(text, numbers=True)]:
        assert found.key.partition(":")[0] in ("mail", "url", "number", "name")


@examples(200)
@given(texts_like(*PATHS), texts_like(*PATHS), st.sampled_from(["", "/home/ana/shop"]))
@example("\udc80", "\udc80", "")
def test_any_text_is_a_path(text, pattern, workspace):
    path = paths.normalised(text, workspace)
    assert ".." not in path.split("/") or not workspace
    paths.is_outside(path, workspace)
    paths.is_secret(path)
    paths.is_guard(path, ("/srv/guard",), changes=True)
    paths.matches(path, pattern)
    assert paths.matches(path, "**")


@examples(400)
@given(texts_like(*SCRIPTS))
def test_any_script_is_judged_and_none_hides_the_command_before_it(script):
    verdict(script)
    assert verdict(f"rm -rf src\n{script}") != "allow"


@examples(300)
@given(values_like(*RESULTS) | texts_like(RESULTS[-1]), st.booleans())
def test_any_result_has_structures_that_are_json(result, every_block):
    json.dumps(structures(result, every_block=every_block), allow_nan=False)


@examples(300)
@given(texts_like(*DATES), st.just("UTC") | texts_like("Europe/Paris", "Pacific/Kiritimati"))
@example("2026:" + "9" * 60, "UTC")
def test_a_period_is_read_or_refused(text, zone):
    zone = unless_refused(time_zone, zone) or UTC
    if period := unless_refused(parse_period, text, text, NOW, zone):
        assert period == (None, None) or period[0] < period[1]


@examples(100)
@given(texts_like("30s", "1h 30m", "0.001 ms", "2 weeks"))
@example("0.00001 ms")
def test_a_duration_is_above_zero_or_refused(text):
    with suppress(ValueError):
        assert timedelta() < parse_duration(text) <= timedelta(days=36500)


@examples(200)
@given(texts_like(CHECKPOINT.note), texts_like(str(SIGNER.verifier)))
def test_a_changed_note_or_key_never_vouches_for_anything_else(note, key):
    with suppress(ValueError):
        opened = Checkpoint.open(SIGNER.verifier, note)
        assert (opened.origin, opened.size, opened.root) == ("log.example", 7, bytes(32))
    with suppress(ValueError):
        assert Verifier.parse(key) == SIGNER.verifier
