"""Telling a credential that is written out from the code that handles one."""

import re

from backburn.analysis.credentials import values
from backburn.analysis.credentials.names import Meaning
from backburn.analysis.credentials.spans import Span
from backburn.analysis.credentials.words import literal_text

_CODE = re.compile(
    r"""(?x) ^[&*!(@$]*[A-Za-z_]\w*+(?:(?:\??\.|::|->)[A-Za-z_$]\w*+)*+
    (?:[(\[<](?:[\w.,*=$:-]*+[(\[]?)*+[)\]>]*+(?:\.\w.*)?)?
    [!?]?[,;:)\]}]*$ | ^[(\[{] | ^/.*/[a-z]*[,;]?$"""
)
_NAME_WITH_DIGITS = re.compile(
    r"(?i)^(?:pass(?:word|wd)?|pwd?|token|key|[a-z])\d$|^[a-z_]\w*\.[a-z_]|^[a-z]+(?:_[a-z]+\d*)+$"
    r"|^u?int\d|Array$"
)
_CALL = re.compile(
    r"[a-z_]\w*+(?:\.[A-Za-z_]\w*+)++[(\[]|[a-z_]{3,}+\([A-Za-z_]{3}"
    r"|[a-z_]{3}[A-Za-z_]*+[(\[][\w.+*/%:-]*+[)\]]"
)
_CODE_NAME = re.compile(
    r"(?:Key|Token|Secret|Credential|_key|_token|_secret|_credential)s?(?:Types?)?$"
)
_TYPE_NAME = re.compile(
    r"(?:Str|String|Text|Bytes|Type|Field|Input|Hash|Value|Data|Schema|Password|Var|Options?|Callback)$"
)
_BETWEEN_STRINGS = re.compile(
    r"^\s|\s$|^[)\],;}]+(?:[\s.:;,)]|$)|^[+.,%].*[+.,(]$|\\n|^[)\]].*[(\[]$"
)
_NAMES_A_SECRET = re.compile(r"(?i)pass|pwd|secret|token|key|cred|auth")


def literal_kind(name: str, meaning: Meaning, text: str) -> str | None:
    """For a value that is surely data, and not code."""
    squeezed = re.sub(r"[\W_]", "", text[:100]).lower()
    squeezed_name = re.sub(r"[\W_]", "", name).lower()
    is_name = re.fullmatch(r"[A-Za-z_.:/-]{1,80}", text) and (
        squeezed in squeezed_name
        or ("/" in text and squeezed.endswith(squeezed_name))  # a route or an action
        or ((text.isupper() or "_" in text or ":" in text) and _NAMES_A_SECRET.search(text))
    )
    if is_name or values.is_stand_in(text) or values.is_sentence(text) or len(text) < 3:
        return None
    # People choose these as they choose passwords.
    is_chosen = meaning == "secret" and (
        name.isupper() or re.search(r"(?i)(?:secret|jwt|client)_?(?:key|secret)$", name)
    )
    is_long_word = re.fullmatch(r"\S{10,}", text) and not text.isupper()
    if is_chosen and is_long_word and values.is_password(text):
        return "secret"
    return values.kind_of(meaning, text)


def quoted_value(name: str, meaning: Meaning, data: bytes, start: int, end: int) -> Span:
    text = literal_text(data, start, end)
    # The first quote may have closed a string, as in input("Password: ") or "password=" + word + "&".
    if _BETWEEN_STRINGS.search(text) and not values.is_noise(text):
        return Span(None, start, start)
    return Span(literal_kind(name, meaning, text), start, end)


def is_code(
    name: str, meaning: Meaning, word: str, *, is_setting: bool, is_whole_line: bool
) -> bool:
    """Whether an unquoted word is an expression or a type, and not the credential itself."""
    text = word.rstrip(",;:)]}")
    if _CALL.match(word):
        return True
    if not _CODE.match(word[:200]):
        return False
    if meaning != "password" and not is_setting and _CODE_NAME.search(text):
        return True
    if values.is_generated(text) and not re.search(r"[(\[]", word):
        return False
    if values.is_jumbled(text) or (
        is_setting and re.match(r"[(\[{][^)\]}]*\d", word) and word == text
    ):
        return False
    if re.search(r"^[(\[{]|[(\[<]$|[(\[<].*[)\]>,]|[(\[][a-z_.]+$", word):
        return True
    if is_setting:
        return bool(re.fullmatch(r"\D*[_.]\D*", text) and _NAMES_A_SECRET.search(text))
    if re.search(r"\d", text):
        return _NAME_WITH_DIGITS.search(text) is not None
    is_statement = word != text or name.startswith(("self.", "this.")) or not is_whole_line
    is_capitalised = meaning == "password" and re.fullmatch(r"(?:[A-Z][a-z]+)+", text)
    if is_capitalised and not is_statement:
        return _TYPE_NAME.search(text) is not None
    return bool(re.search(r"[_.]|->|::", text) or is_statement or not text.islower())
