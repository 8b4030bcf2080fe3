"""Keys and tokens that are known by their format.

The prefixes and lengths are those that their issuers publish, and that the gitleaks rules record.
"""

import re
from collections.abc import Iterator

from backburn.analysis.credentials.spans import Form, Span, linear, pattern

_ALNUM, _WORD, _HEX, _BASE64 = "[A-Za-z0-9]", "[A-Za-z0-9_-]", "[a-f0-9]", "[A-Za-z0-9+/]"

# A kind, its prefixes, and what follows a prefix.
_FORMATS = [
    ("aws-key", "AKIA ASIA ABIA ACCA", "[A-Z0-9]{16}"),
    ("aws-key", "ABSK", _BASE64 + "{100,}=*"),
    ("github-token", "ghp_ gho_ ghu_ ghs_ ghr_", _ALNUM + "{30,}"),
    ("github-token", "github_pat_", r"\w{40,}"),
    ("gitlab-token", "glpat- glrt- gldt- glptt- glcbt- glft- gloas- glsoat-", _WORD + "{20,}"),
    ("gitlab-token", "glagent- glimt- glffct- GR1348941", _WORD + "{20,}"),
    ("slack-token", "xoxa- xoxb- xoxc- xoxe- xoxp- xoxr- xoxs- xapp-", r"\d+-[A-Za-z0-9-]{10,}"),
    ("stripe-key", "sk_live_ sk_test_ rk_live_ rk_test_", _ALNUM + "{16,}"),
    ("stripe-key", "whsec_", _BASE64 + "{24,}=*"),
    ("api-key", "sk-", _WORD + "{20,}"),
    ("api-key", "gsk_ xai- pplx- hf_ r8_ api_org_ lin_api_ ntn_ pnu_ sbp_ tvly-", _ALNUM + "{30,}"),
    ("api-key", "PMAK- xkeysib- lsv2_ nvapi- pcsk_ figd_ sq0atp- sq0csp- sgp_", _WORD + "{40,}"),
    ("api-key", "ATATT3", "[A-Za-z0-9_=-]{100,}"),
    ("google-key", "AIza", _WORD + "{35}"),
    ("google-key", "ya29. GOCSPX-", _WORD + "{20,}"),
    ("package-token", "npm_", _ALNUM + "{36}"),
    ("package-token", "pypi-AgE dckr_pat_ dckr_oat_", _WORD + "{20,}"),
    ("package-token", "rubygems_ CLOJARS_ AKCp", _ALNUM + "{48,}"),
    ("cloud-token", "doo_v1_ dop_v1_ dor_v1_ sntryu_", _HEX + "{64}"),
    ("cloud-token", "dapi shpat_ shpca_ shppa_ shpss_ pul-", _HEX + "{32,}"),
    ("cloud-token", "hvs. hvb. glsa_ HRKU- pscale_tkn_ pscale_pw_ tskey- fo1_", _WORD + "{24,}"),
    ("cloud-token", "dp.pt. dp.sa. dp.ct.", _ALNUM + "{40,}"),
    ("cloud-token", "glc_ fm2_ ops_eyJ sntrys_eyJ", "[A-Za-z0-9+/_]{60,}=*"),
    ("cloud-token", "SG.", rf"{_WORD}{{22}}\.{_WORD}{{43}}"),
    ("cloud-token", "sha256~", _WORD + "{43}"),
    ("private-key", "AGE-SECRET-KEY-1", "[A-Z0-9]{58}"),
    ("backburn-token", "bb_", _WORD + "{43}"),
    # The later parts are optional so that a search never runs far and then fails.
    ("jwt", "eyJ", rf"{_WORD}{{8,}}(?:\.eyJ{_WORD}+(?:\.{_WORD}*)?)?"),
]
PREFIXES = [prefix for _, prefixes, _ in _FORMATS for prefix in prefixes.split()]
_KINDS = {prefix.encode(): kind for kind, prefixes, _ in _FORMATS for prefix in prefixes.split()}
_PREFIX = pattern("|".join(map(re.escape, PREFIXES)))
ANY_KEY = "|".join(
    f"(?:{'|'.join(map(re.escape, prefixes.split()))}){rest}" for _, prefixes, rest in _FORMATS
)
# The last is a terminal's colour code.
_WORD_START = r"\b|\\[nrt]|\\u00[0-9a-fA-F]{2}|%[0-9A-Fa-f]{2}|_|\[[0-9;]*[mK]"
_KEY = linear(ANY_KEY)
_HOST_FOLLOWS = pattern(r"[\w+-]{0,64}(?:@[\w-]{1,63})?\.(?:[a-z0-9]{2}|[A-Z]{2}|\w+[./])|@\w")
_FILLER = pattern(r"(?i)x{12}|0{16}|your[_-]|[_-]here$")


def is_in_address(data: bytes, start: int, end: int) -> bool:
    """Whether this is part of a mail address or a host, so that masking would hide a destination."""
    follows = _HOST_FOLLOWS.match(data, end, end + 400)
    if not follows:
        return False
    is_login = b"@" in follows[0] and b"://" in data[max(0, start - 80) : start].rpartition(b" ")[2]
    return not is_login


def _key(data: bytes, start: int, end: int) -> Iterator[Span]:
    found = _KEY.search(data, start, end)
    (start, end), key = found.span(), found[0]
    prefix = _PREFIX.match(key)
    assert prefix
    kind = _KINDS[prefix[0]]
    is_words = key.islower() and not re.search(rb"[a-z0-9]{20}", key)
    is_partial = kind == "jwt" and key.count(b".") < 2
    is_prose = is_words and kind in ("api-key", "cloud-token")
    if is_prose or is_partial or _FILLER.search(key[:80]) or is_in_address(data, start, end):
        yield Span(None, start, end)
    else:
        yield Span(kind, start, end)


KEYS = Form(f"(?:{_WORD_START})(?:{ANY_KEY})", _key)


def keys_in(data: bytes) -> Iterator[tuple[str | None, int, int]]:
    """The kind, start and end of each. The kind is None for one that only resembles a key."""
    return ((span.kind, span.start, span.end) for span in KEYS.spans(data))
