"""Whether a value is a credential, or a placeholder, a word, a place or a command."""

import re
from urllib.parse import unquote

from backburn.analysis.credentials.names import Meaning
from backburn.analysis.credentials.spans import MARKER
from backburn.analysis.mentions import ibans_in, written_addresses

LONGEST_PASSWORD, LONGEST_SECRET = 256, 8192

_TEMPLATE = re.compile(
    r"""(?x)
    \$\{ | \{\{ | \#\{ | <% | %\(\w+\)s
    | ^\{[\w.:!\[\]'"()-]*\}$ | \{(?:\d?|[a-z_.]{3,}|[A-Z_]{3,})\}
    | ^\$\(.*\)$ | ^`.*`$
    | ^(?: \$(?:env:)?[A-Za-z_]+\d?(?:_\w+)? | \$\d? | %\w+% | %[-\d.]*[a-z] | \\\d
         | <[^<>]*> | <[A-Za-z]+ | \[[^\[\]]*\]
         | [:@][a-z_]+ | @[A-Z_]+@ | __\w+__ | ![A-Za-z]+(?:\ .*)? | [\W_]+ | (.)\1{2,} )$
    | \[\S*(?:a-z|A-Z|0-9)\S*\] | \*{3} | \.{3} | \u2026 | \u2022{3}
    | ^\$(?:\d\w?|argon2\w*|y|apr1|scrypt|pbkdf2[\w-]*)\$ | ^(?:pbkdf2|scrypt|sha\d+)\w*[$:-] | ^ENC[(\[]
    """
)
_PLACEHOLDER = re.compile(
    r"(?i)^(?:your|insert|enter|replace|put|add)(?:[\W_]\D*$|[\W_]?(?:pass|api|secret|token|key))"
    r"|(?:^|[\W_])your[\W_]|[\W_]here$|xxxx"
    r"|change[\W_]?(?:me|this|it)|placeholder|redacted|^(?:example|dummy|sample|fake)(?:[\W_]|$)"
)
_KEYWORDS = frozenset(
    "none null nil undefined true false yes no on off str string bytes int integer bool boolean "
    "text any object unknown optional required hidden masked empty unset todo tbd n/a".split()
)
# What a translation file has under "password".
_LABELS = frozenset(
    "passwort,kennwort,mot de passe,contraseña,senha,palavra-passe,wachtwoord,hasło,heslo,lösenord,"
    "passord,adgangskode,salasana,jelszó,parola,şifre,пароль,密码,密碼,パスワード,비밀번호".split(
        ","
    )
)
_ALGORITHM_OR_VERSION = re.compile(
    r"(?i)(?:(?:scram-)?sha-?(?:1|2|3|224|256|384|512)|md5|aes-?(?:128|256)|base(?:32|64)|utf-?(?:8|16)"
    r"|argon2(?:id|i|d)?|pbkdf2|2fa)(?:-[a-z]+)?|[~^]?\d{1,3}\.\d{1,3}\.\d{1,3}(?:-(?:alpha|beta|rc)[.\d]*)?"
    r"|workspace:[*^~]"
)
# A phrase, a name in code, a call, a time, a quantity or an exclamation.
_NOT_A_LIKELY_PASSWORD = re.compile(
    r"\s|^(?!.*\d[a-z]).*_|^[^A-Z]*_[^A-Z]*$|^Test|^[\w.]+[(\[]|^[\d.:-]+(?:T\d|[a-z]+$)|^[A-Za-z]+!$"
)
_DOLLAR_WORD = re.compile(r"\$(?=.*[a-z])(?=.*[A-Z])[A-Za-z]+\d")
# In a text, these stand for a password far more often than they are one.
_STAND_INS = frozenset(
    "password passwd pass pwd pw passphrase secret token key value val mypassword userpassword "
    "user username name test foo bar baz abc default input arg args data write read prompt "
    "varchar char number func function new await async not lambda self this".split()
)
_SMALL_WORDS = frozenset(
    "the to for of is if or and be must your you not an in with when that this it are was will can "
    "should use used from by as on at no please password passwords passphrase string secret token "
    "key required optional invalid".split()
)
_PATH_OR_COMMAND = re.compile(
    r"://|^//|(?:^|\s)~?\.{0,2}/(?:[\w.*/-]*+(?:\s|$)|[a-z]{3,}/)"
    r"|(?:^|\s)(?:[;&|<>]+(?:\s|$)|--?[a-z]+(?:[\s=-]|$))|[;&|]\s|\.\./|/\.\w"
    r"|^[A-Za-z]:\\|^\.[a-z]+$|/[\w-]+\.[a-z]{1,5}$|\.(?:txt|json|ya?ml|pem|key|env|gpg|conf|sh)$"
    r"|(?:^|[\s@])\d+\.\d+\.\d+\.\d+(?:$|[\s/:])"
    r"|(?:^|\s)(?:[a-z0-9-]+\.)+[a-z]{2,24}(?:$|[\s/:])"
)
_SUBSTITUTION = re.compile(r"\$\([\w./-]+[\s)]|`[^`]*`")
_DELIBERATE = re.compile(
    r"://|[$#{]\{[\w ]{3}|%\(\w+\)s|\[\S*(?:a-z|A-Z|0-9)|[a-z]{2} [a-z/~-]{2}"
    r"|/\w+/|\.[A-Za-z]{4,}[=(]|masked-"
)
_BASE64_KEY = re.compile(r"(?=.*[A-Z])(?=.*\d)[A-Za-z0-9+/]{38,}=*")
_WORDS = re.compile(r"(?:(?:[A-Z]?[a-z]{2,}+|[A-Z]{2,}+(?![a-z])|v(?=\d))\d{0,3}+[_.:/-]*+)++")


def is_noise(text: str) -> bool:
    """Whether it has so many different symbols that any syntax in it is chance, as in a Django key."""
    return (
        20 <= len(text) <= LONGEST_PASSWORD
        and len(set(text) & set("!@#$%^&*()=+_~")) >= 5
        and re.search(r"\d[A-Za-z]|[A-Za-z]\d", text) is not None
        and not _DELIBERATE.search(text)
    )


def is_template(text: str) -> bool:
    if is_noise(text):
        return False
    return bool(_TEMPLATE.search(text) or _PLACEHOLDER.search(text) or MARKER.search(text))


def without_literal_dollar(text: str) -> str:
    """Where nothing expands it, $uperSecret1 is to be judged as a word and not as a variable."""
    return text[1:] if _DOLLAR_WORD.fullmatch(text[:LONGEST_PASSWORD]) else text


def is_place_or_command(text: str) -> bool:
    """Policies must see these, whatever name they were given."""
    if _BASE64_KEY.fullmatch(text):  # it may begin with a slash
        return False
    if "%" in text and any(written_addresses(unquote(unquote(text)))):  # as in a redirect
        return True
    if is_noise(text):
        return any(written_addresses(text))
    return bool(
        _PATH_OR_COMMAND.search(text)
        or _SUBSTITUTION.search(text)
        or any(written_addresses(text))
        or (len(text) <= 42 and text.isupper() and ibans_in(text))
    )


def is_sentence(text: str) -> bool:
    words = text.split()
    return (
        len(words) > 1
        and not is_noise(text)
        and (len(words) > 8 or any(word.strip(".,:()?!").lower() in _SMALL_WORDS for word in words))
    )


def is_stand_in(text: str) -> bool:
    return text.lower().rstrip(":") in _STAND_INS


def is_generated(text: str) -> bool:
    """Whether it looks drawn at random, and not put together from words."""
    if len(text) < 16 or re.search(r"\s", text) or _WORDS.fullmatch(text):
        return False
    pieces = [piece for piece in re.split(r"[_.:-]", text[:200]) if len(piece) >= 7]
    return any(
        re.search(r"\d\D|[a-f]\d{4}|(?:[a-z][A-Z](?>.*?(?=[a-z][A-Z]))){3}", piece[:48])
        for piece in pieces
    )


def is_jumbled(text: str) -> bool:
    """Whether its case changes too often for a name in code."""
    pieces = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", text[:64])
    return (
        len(pieces) >= 4
        and sum(map(len, pieces)) <= 3 * len(pieces)
        and not re.search(r"[_.(]", text)
    )


def _is_label(text: str) -> bool:
    """The word "password" in another language, by itself or in a phrase."""
    words = text.lower().rstrip(":?!.")
    return words.replace(" ", "").replace("-", "").isalpha() and any(
        f" {label} " in f" {words} " for label in _LABELS
    )


def is_password(text: str) -> bool:
    return (
        0 < len(text) <= LONGEST_PASSWORD
        and text.lower() not in _KEYWORDS
        and not _is_label(text)
        and not _ALGORITHM_OR_VERSION.fullmatch(text)
        and not is_template(text)
        and not is_place_or_command(text)
    )


def is_secret(text: str) -> bool:
    """Names like `token` also hold ordinary words, so the value must look the part too."""
    if is_noise(text):
        return not is_place_or_command(text)
    return bool(
        8 <= len(text) <= LONGEST_SECRET
        and (re.search(r"\d|^[a-z]{24,}$", text) or is_generated(text))
        and not re.search(r"\s|^0x[0-9a-fA-F]{1,40}$|^[~^<>=v]*\d+\.\d+[.\w-]*$", text)
        and not is_template(text)
        and not is_place_or_command(text)
    )


def kind_of(meaning: Meaning | None, text: str) -> str | None:
    """The kind of marker for a value under a name with this meaning, if it is to be masked."""
    match meaning:
        case "password":
            return "password" if is_password(text) else None
        case "maybe-password":
            is_mixed = re.search(r"[A-Za-z]", text) and re.search(r"[\d!@#$%&*]", text)
            is_name = _NOT_A_LIKELY_PASSWORD.search(text[:LONGEST_PASSWORD])
            is_likely = is_mixed and not is_name and len(text) >= 6
            return "password" if is_likely and is_password(text) else None
        case "secret" | "token":
            return "secret" if is_secret(text) else None
        case "maybe-key":
            return "secret" if is_generated(text) and is_secret(text) else None
    return None
