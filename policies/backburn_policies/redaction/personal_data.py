"""What personal data looks like, and what only resembles it.

Each kind has a pattern, which finds candidates, and a check, which also reads the text around one.
"""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple

from backburn.analysis.credentials import MARKER

DataKind = Literal["credential", "email", "iban", "card", "ssn", "phone"]

FORMS: dict[DataKind, str] = {
    "credential": MARKER.pattern,
    "email": r"[\pL\w][\pL\w.%+-]*@[\pL\w-]+(?:\.[\pL\w-]+)*\.\pL{2,}",
    "iban": r"\b[A-Z]{2}\d{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\b",
    "card": r"(?:\b|_)(?:[2-6]\d{12,18}|[2-6]\d{3}(?:[ -]\d{4}){3,5}|3\d{3}[ -]\d{6}[ -]\d{4,5})(?:\b|_)",
    "ssn": r"\b\d{3}-\d{2}-\d{4}\b",
    "phone": r"\+\d(?:[ ().-]{0,2}\d){7,14}\b|(?:\(\d{3}\) ?|\b\d{3}[ .-])\d{3}[ .-]\d{4}\b",
}


class Candidate(NamedTuple):
    before: bytes
    """The last few bytes before it. For a field's whole value, the field's name."""
    text: bytes
    after: bytes


Part = tuple[int, int] | None
"""The part of a candidate that is personal data."""

_UUID = re.compile(rb"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NAMED_AS_OTHER = re.compile(
    rb"(?:(?i:(?<![a-z])(?:ids?|uid|guid|seed|hash|sha|checksum|nonce|inode|size|bytes|offset|time"
    rb"|timestamp|ts|version|build|serial|isbn|ean|imei|sku))|[a-z]I[Dd])\W{0,3}[:=]\W{0,4}\Z"
)
_SIGNED = re.compile(rb"(?:\de?[+-]|[=:(\[,] ?-)\Z")
_NOT_A_COUNTRY_CODE = re.compile(
    rb"\+(?:0|\d{1,9}$|\d+\.\d+(?:$|[ )-])|(?:19|20)\d\d-\d\d-\d\d|\d{1,3}(?:\.\d{1,3}){3}$|\d\.\d\d?\.)"
)
_NAMED_AS_CARD = re.compile(rb"(?i)card|visa|maestro|(?<![a-z])(?:pan|cc)(?![a-z])")
_NAMED_AS_PHONE = re.compile(rb"(?i)phone|tel\b|fax|mobile|call")
# Issuers' prefixes, with the lengths that they commonly have.
_CARD = re.compile(
    rb"(?:4\d{3}|5[0-8]\d\d|2(?:20[0-4]|2[2-9]\d|[3-6]\d\d|7[01]\d|720)|6(?:011|[2-7]\d\d)|35[2-8]\d)\d{12}"
    rb"|3[47]\d{13}|3(?:0[0-5]|[689]\d)\d{11}"
)
_IBAN_LENGTHS = {
    country: length
    for length, countries in {
        15: "NO",
        16: "BE",
        18: "DK FI FK FO GL NL SD",
        19: "MK SI",
        20: "AT BA EE KZ LT LU MN XK",
        21: "CH HR LI LV",
        22: "BG BH CR DE GB GE IE ME RS VA",
        23: "AE GI IL IQ OM SO TL",
        24: "AD CZ ES MD PK RO SA SE SK TN VG",
        25: "LY PT ST",
        26: "IS TR",
        27: "BI DJ FR GR IT MC MR SM",
        28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
        29: "BR EG PS QA UA",
        30: "JO KW MU YE",
        31: "MT SC",
        32: "LC",
        33: "RU",
    }.items()
    for country in countries.encode().split()
}
# Endings of files, units and attributes, which no mailbox has.
_NOT_A_DOMAIN = re.compile(
    rb"(?i)\.(?:png|jpe?g|gif|svg|webp|ico|js|mjs|ts|css|json|ya?ml|txt|html|tgz|gz|whl|patch|lock"
    rb"|service|socket|timer|target|mount|slice|weight|data|shape|transpose|alpha|beta|rc|final)$"
    rb"|^(?:v?\d+\.\d|\d(?:\.\d)?x\.|self\.|np\.)|(?-i:\.[a-z]+[A-Z]\w*$)"
)
# SSH names its algorithms and extensions as name@domain.
_SSH_NAME = re.compile(
    rb"(?:[a-z0-9]+(?:-[a-z0-9]+)+|zlib|keepalive|f?statvfs|fsync|hardlink|limits|ping|eow)"
    rb"@(?:openssh\.(?:com|org)|libssh\.org|ssh\.com|tinyssh\.org|lysator\.liu\.se)"
)
# No area code begins with 1, though the stock example of a phone number does.
_NOT_A_LINE = re.compile(rb"1(?!23)|\d00\D\d00\D\d000")


def _is_in_longer_number(found: Candidate) -> bool:
    """As in a float, a version, a timestamp or a UUID."""
    before, text, after = found
    return bool(
        re.search(rb"(?:\d|(?<![\w.)\]]))\.\Z", before)
        or re.match(rb"\.\d", after)
        or any(
            uuid.start() < len(before) + len(text) - 1 and uuid.end() > len(before) + 1
            for uuid in _UUID.finditer(before + text + after)
        )
    )


def _passes_luhn(digits: bytes) -> bool:
    values = [byte - ord("0") for byte in reversed(digits)]
    return (sum(values[::2]) + sum(sum(divmod(2 * value, 10)) for value in values[1::2])) % 10 == 0


def _card(found: Candidate) -> Part:
    """Groups of four may have a year or a code beside them, so each run of four groups is tried."""
    is_named = _NAMED_AS_CARD.search(found.before) is not None
    is_grouped = not found.text.strip(b"_").isdigit()
    is_other = _NAMED_AS_OTHER.search(found.before) or _SIGNED.search(found.before)
    if _is_in_longer_number(found) or (is_other and not (is_named or is_grouped)):
        return None
    groups = [group.span() for group in re.finditer(rb"\d+", found.text)]
    width, passing = min(len(groups), 4), []
    for first in range(len(groups) - width + 1):
        start, end = groups[first][0], groups[first + width - 1][1]
        digits = re.sub(rb"\D", b"", found.text[start:end])
        if _passes_luhn(digits) and (is_named or _CARD.fullmatch(digits)):
            passing.append((start, end))
    return (passing[0][0], passing[-1][1]) if passing else None


def _iban(found: Candidate) -> Part:
    """A currency or a word in capitals may follow it. Its country says where it ends."""
    length = _IBAN_LENGTHS.get(found.text[:2], 0)
    whole = re.match(rb"(?: ?\w){%d}\b" % length, found.text)
    if not length or not whole:
        return None
    text = whole[0].decode().replace(" ", "")
    is_valid = int("".join(str(int(c, 36)) for c in text[4:] + text[:4])) % 97 == 1
    return whole.span() if is_valid else None


def _is_part_of_code(found: Candidate) -> bool:
    """As in PO-123-45-6789 or 123-456-7890-12."""
    return bool(re.search(rb"(?:\d\d|[A-Z])-\Z", found.before) or re.match(rb"-\d", found.after))


def _ssn(found: Candidate) -> Part:
    is_named = re.search(rb"(?i)ssn|social|tax", found.before)
    is_other = _is_in_longer_number(found) or _is_part_of_code(found)
    return (0, len(found.text)) if is_named or not is_other else None


def _is_signed_number(found: Candidate) -> bool:
    """A sum, a build number, an offset from UTC, a float, or a date or an address that a diff adds."""
    return bool(
        re.search(rb"[A-Za-z0-9)]\Z", found.before.removesuffix(b"\\n"))
        or _NOT_A_COUNTRY_CODE.match(found.text)
        or re.match(rb"\.\d", found.after)
    )


def _is_among_numbers(found: Candidate) -> bool:
    before, text, after = found
    has_neighbour = re.search(rb"(?:\d\d|[02-9]) +\Z", before) or re.match(rb" +\d", after)
    if text.count(b" ") == 2 and (has_neighbour or text.startswith((b"0", b"1"))):
        return True
    if _NOT_A_LINE.match(text) or _NAMED_AS_OTHER.search(before):
        return True
    without_country = found._replace(before=re.sub(rb"(?<![\w.])1\.\Z", b"", before))
    return _is_part_of_code(found) or _is_in_longer_number(without_country)


def _phone(found: Candidate) -> Part:
    is_other = _is_signed_number if found.text.startswith(b"+") else _is_among_numbers
    is_named = _NAMED_AS_PHONE.search(found.before[-20:])
    return (0, len(found.text)) if is_named or not is_other(found) else None


def _email(found: Candidate) -> Part:
    before, text, after = found
    start = 1 if before.endswith(b"\\") and text[:1] in b"nrt" else 0  # the letter of an escape
    user, _, domain = text[start:].partition(b"@")
    is_login = re.search(
        rb"://[^\s/?#\"',;]*\Z|\b(?:ssh|sftp|ssh-copy-id) (?:-\S+ (?:[\d~./]\S* )?)*\Z", before
    )
    is_remote_path = after.startswith(b":") and (
        user == b"git"
        or re.match(rb":(?:[~/]|[\w.-]+/|[\w.-]+\.git\b)", after)
        or re.search(rb"\b(?:scp|rsync) [^\n]*\Z", before)
    )
    is_template = re.search(rb"[$%]\Z", before)
    is_call = after.startswith(b"(") and b"." not in user and len(user) < 3
    if (
        not user.strip(b"+-")
        or is_login
        or is_remote_path
        or is_template
        or is_call
        or _NOT_A_DOMAIN.search(domain)
        or _SSH_NAME.fullmatch(text, start)
    ):
        return None
    return start, len(text)


CHECKS: dict[str, Callable[[Candidate], Part]] = {
    "card": _card,
    "email": _email,
    "iban": _iban,
    "phone": _phone,
    "ssn": _ssn,
}
