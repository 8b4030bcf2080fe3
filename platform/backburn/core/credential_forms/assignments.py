"""A value that is known by its name: in configuration, source code, markup, options and queries."""

import re
from collections.abc import Iterator

from backburn.core.credential_forms import names, values
from backburn.core.credential_forms.names import Meaning
from backburn.core.credential_forms.spans import BLANK, BREAK, QUOTE, Form, Span, as_text, pattern

_COLOUR = r"(?:(?:\x1b|\\+u001b)\[[0-9;]*[mK]){0,2}"
_TYPE = r"(?::? {1,2}&?(?:'static )?(?i:str|string|bytes|SecretStr|Optional\[str\]|str \| None)|\[\d*\])"
_OPERATOR = r"(?:=>|:=|\?=|\|\|=?|\?\?|<-|:-|===?|[:=])"
# What can stand between a name and its value.
_ASSIGNS = "|".join(
    [
        # A field for the name and one for the value.
        rf"(?:{QUOTE}|</key>)?,?(?:{BREAK}[ \t\d>+|\\t\x80-\xff-]{{0,40}}|{BLANK}+)?"
        rf"(?:(?:{QUOTE})?(?i:value)(?:{QUOTE})? ?[:=]|<string>|<value>)",
        rf"(?:{QUOTE}[\])]?|\*\*|{_TYPE})?{BLANK}*{_OPERATOR}(?:\*\* )?",
        rf"{QUOTE}, ?(?:default=)?(?:{QUOTE})",  # define('NAME', 'value')
        rf"{QUOTE} \{{[^{{}}]*?default *=",  # a Terraform variable
        rf"\({QUOTE}",  # setName("value")
        rf"(?:{QUOTE})?(?: type=\S{{1,20}})?>",  # <name>value</name>
    ]
)
_NAME_END = pattern(names.CUE + rf"(?={_COLOUR}(?:{_ASSIGNS}|{BLANK}))")
_NAME_START = pattern(r"[\w.-]*+")
_QUOTED = pattern(r"""(?:[bru@$(]|Secret(?:Str)?\(|\[\]byte\()?(\\*+)("{3}|'{3}|["'`])""")
_BLANKS = pattern(rf"{BLANK}{{0,80}}")
_BARE = pattern(
    r"""(?:[^\s"'`\\\x1b]|(?<=\w)'(?=\w++(?:\s|\Z))|\\(?![\\nrt"']|u001b)[^\n]){1,8193}+"""
)
_ELEMENT = pattern(r"(?:<!\[CDATA\[)?([^<>\n]{1,8192}?)(?:\]\]>)?</")
_REST_OF_LINE = pattern(r"""[^\n\r"\\]{0,256}+""")
_LINE_END = pattern(rf"""{BLANK}*+(?:{BREAK}|\Z|\#|{QUOTE})""")
_BLOCK = pattern(rf"(?:[|>][+-]?)?{BREAK}{{1,2}}(?: *\d+(?:\t|\xe2\x86\x92))?{BLANK}{{2,80}}")
# What `cat -n`, `grep -n`, a diff, a list or a comment puts before a line.
_LINE_START = pattern(
    rf"""(?:\A|{BREAK}|{QUOTE})(?:[\w./-]*[:-]\d+[:-]|[\w./-]+:|[\d\s>+#;*|\x80-\xff-]|\\+t)*+\Z"""
)
_CODE = re.compile(
    r"""(?x) ^[&*!(@$]*[A-Za-z_]\w*+(?:(?:\??\.|::|->)[A-Za-z_$]\w*+)*+
    (?:[(\[<](?:[\w.,*=$:-]*+[(\[]?)*+[)\]>]*+(?:\.\w.*)?)?
    [!?]?[,;:)\]}]*$ | ^[(\[{] | ^/.*/[a-z]*[,;]?$"""
)
_CALL = re.compile(r"[a-z_]\w*+(?:\.[A-Za-z_]\w*+)++[(\[]|[a-z_]{3,}+\([A-Za-z_]{3}")
_CODE_NAME = re.compile(
    r"(?:Key|Token|Secret|Credential|_key|_token|_secret|_credential)s?(?:Types?)?$"
)
_QUOTED_SETTING = pattern(r"""(?:-e|--env|--set|--build-arg|-var|export) ["']\Z""")
_TYPE_NAME = re.compile(
    r"(?:Str|String|Text|Bytes|Type|Field|Input|Hash|Value|Data|Schema|Password|Var|Options?|Callback)$"
)
_LAST_IN_LINE = pattern(rf"{QUOTE},?(?:{BREAK}|\Z)")
_IN_BRACES = pattern(r"\{([^{}\n]{0,128};[^{}\n]{0,128})\}")
_BETWEEN_STRINGS = re.compile(
    r"^\s|\s$|^[)\],;}]+(?:[\s.:;,)]|$)|^[+.,%].*[+.,(]$|\\n|^[)\]].*[(\[]$"
)
_NAMES_A_SECRET = re.compile(r"(?i)pass|pwd|secret|token|key|cred|auth")


def name_before(data: bytes, end: int) -> tuple[str, bytes]:
    """The name that ends here, and some of the text before it."""
    window = data[max(0, end - 160) : end]
    backwards = _NAME_START.match(window[::-1])
    assert backwards
    start = len(window) - backwards.end()
    if window[:start].endswith(b"\\"):  # the letter of an escape
        start += 1
    return as_text(window[start:]), window[:start]


def quoted_at(data: bytes, position: int) -> tuple[int, int] | None:
    """Where the inside of a string that opens here starts and ends."""
    opening = _QUOTED.match(data, position)
    if not opening:
        return None
    start, closing = opening.end(), opening[1] + opening[2]
    limit = start + values.LONGEST_SECRET
    end = data.find(closing, start, limit)
    for _ in range(8):
        is_escaped = end > start and data[end - 1] == ord("\\") and data[end - 2] != ord("\\")
        is_doubled = end > start and data.startswith(b"''", end)  # in YAML and SQL
        if not (is_escaped or is_doubled):
            break
        end = data.find(closing, end + (2 if is_doubled else 1), limit)
    return (start, end) if end >= start and data.find(b"\n", start, end) < 0 else None


def bare_at(data: bytes, position: int) -> bytes:
    found = _BARE.match(data, position)
    return found[0] if found else b""


def _literal_kind(name: str, meaning: Meaning, text: str) -> str | None:
    """For a value that is surely data, and not code."""
    squeezed = re.sub(r"[\W_]", "", text[:100]).lower()
    is_name = re.fullmatch(r"[A-Za-z_.:-]{1,80}", text) and (
        squeezed in re.sub(r"[\W_]", "", name).lower()
        or ((text.isupper() or "_" in text or ":" in text) and _NAMES_A_SECRET.search(text))
    )
    if is_name or values.is_stand_in(text) or values.is_sentence(text) or len(text) < 3:
        return None
    # People choose these as they choose passwords.
    is_chosen = meaning == "secret" and (
        name.isupper() or re.search(r"(?i)(?:secret|jwt|client)_?(?:key|secret)$", name)
    )
    if (
        is_chosen
        and re.fullmatch(r"\S{10,}", text)
        and not text.isupper()
        and values.is_password(text)
    ):
        return "secret"
    return values.kind_of(meaning, text)


def _quoted_value(name: str, meaning: Meaning, data: bytes, start: int, end: int) -> Span:
    text = as_text(data[start:end])
    # The first quote may have closed a string, as in input("Password: ") or "password=" + word + "&".
    if _BETWEEN_STRINGS.search(text) and not values.is_noise(text):
        return Span(None, start, start)
    return Span(_literal_kind(name, meaning, text), start, end)


def _unquoted_length(value: bytes, before: bytes) -> int:
    """How much of a word is the value. That depends on what separates the name from the one before."""
    if before.endswith((b"?", b"&", b"&amp;")):
        return len(re.split(rb"[&#<>)]", value)[0])
    if before.endswith(b"${"):
        return len(value.partition(b"}")[0])
    if before.rstrip().endswith(b";") and not before.endswith(b"; export "):
        value = value.partition(b";")[0]
    value = re.split(rb"[;,&](?=[A-Za-z_][A-Za-z_ ]{2,30}=[^=])|</", value)[0].rstrip(b",;")
    for opening, closing in (b"()", b"[]", b"{}"):
        unclosed = before.count(opening) - before.count(closing)
        if unclosed > 0 and value.count(closing) > value.count(opening):
            value = value.rstrip(bytes([closing]))
    return len(value)


def _is_code(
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
        return bool(
            re.search(
                r"(?i)^(?:pass(?:word|wd)?|pwd?|token|key|[a-z])\d$|^[a-z_]\w*\.[a-z_]|^[a-z]+(?:_[a-z]+\d*)+$|^u?int\d|Array$",
                text,
            )
        )
    is_statement = word != text or name.startswith(("self.", "this.")) or not is_whole_line
    is_capitalised = meaning == "password" and re.fullmatch(r"(?:[A-Z][a-z]+)+", text)
    if is_capitalised and not is_statement:
        return _TYPE_NAME.search(text) is not None
    return bool(re.search(r"[_.]|->|::", text) or is_statement or not text.islower())


def _unquoted_value(
    name: str, meaning: Meaning, data: bytes, start: int, *, before: bytes, operator: bytes
) -> Span:
    word = bare_at(data, start)
    end = start + _unquoted_length(word, before)
    text, is_tight = as_text(data[start:end]), operator == b"="
    starts_line = _LINE_START.search(before) is not None
    is_setting = name.startswith("-") or before.endswith(b"${")
    if is_tight:
        is_setting |= name.isupper() or before.endswith((b"?", b"&", b";"))
    # In a shell, `NAME= word` runs the word.
    if not text or (operator.startswith(b"= ") and name.isupper()):
        return Span(None, start, start)
    is_whole_line = starts_line and _LINE_END.match(data, end) is not None
    if starts_line and not is_whole_line and meaning == "password" and not name.startswith("-"):
        rest = _REST_OF_LINE.match(data, start)
        phrase = as_text(rest[0]).partition(" #")[0].rstrip() if rest else ""
        # After `=`, the next word may be a command.
        if not is_tight and re.fullmatch(r"[a-z0-9]+(?: [a-z0-9]+){2,6}", phrase):
            return Span(_literal_kind(name, meaning, phrase), start, start + len(phrase))
    code = text if is_setting else as_text(word if len(word) - len(text) < 4 else data[start:end])
    if _is_code(name, meaning, code, is_setting=is_setting, is_whole_line=is_whole_line):
        return Span(None, start, start)
    if text.isdigit() and len(text) < 4:
        return Span(None, start, start)
    return Span(_literal_kind(name, meaning, text), start, end)


def _assigned(data: bytes, start: int, end: int) -> Iterator[Span]:
    cue = _NAME_END.match(data, start)
    if not cue:
        return
    name, before = name_before(data, cue.end())
    if before.lower().endswith((b"api ", b"secret ", b"access ")):
        name = f"{as_text(before.split()[-1])} {name}"
    meaning, operator = names.meaning_of(name), data[cue.end() : end]
    if name == "key" and before.endswith((b"?", b"&")):
        meaning = "maybe-key"
    if meaning is None or meaning == "header":
        return
    if operator.endswith((b'"', b"'", b"`")):  # an argument of a call
        is_setter = re.search(r"(?:^|\.)(?:set|with|[a-z]+$)", name) and operator.startswith(b"(")
        is_pair = re.search(
            rb"(?i)(?:define|env|get|set|put|property|fetch|add)\w*\( ?\\*.$", before
        )
        inside = quoted_at(
            data, len(data[:end][-8:].rstrip(b"\"'`").rstrip(b"\\")) + max(0, end - 8)
        )
        if inside and (is_setter or is_pair):
            yield _quoted_value(name, meaning, data, *inside)
    elif operator.endswith(b">") and not operator.endswith(b"=>"):
        is_tag = re.search(rb"<(?:\w+:)?$|=\\*.$|<key>$|<name>$", before)
        if is_tag and (element := _ELEMENT.match(data, end)):
            yield _quoted_value(name, meaning, data, *element.span(1))
    else:
        yield from _value(name, meaning, data, end, before=before, operator=operator)


def _value(
    name: str, meaning: Meaning, data: bytes, start: int, *, before: bytes, operator: bytes
) -> Iterator[Span]:
    blanks = _BLANKS.match(data, start)
    assert blanks
    start, operator = blanks.end(), operator + blanks[0]
    if operator.rstrip().endswith(b":") and (block := _BLOCK.match(data, start)):
        word = bare_at(data, block.end())
        is_text = data[start] in b"|>" or values.is_generated(as_text(word))
        if (inside := quoted_at(data, block.end())) and _LAST_IN_LINE.match(data, inside[1]):
            yield _quoted_value(name, meaning, data, *inside)
        elif is_text and _LINE_END.match(data, block.end() + len(word)):
            yield _quoted_value(name, meaning, data, block.end(), block.end() + len(word))
    elif inside := quoted_at(data, start):
        yield _quoted_value(name, meaning, data, *inside)
    elif operator == b"=" and before.endswith(b";") and (braced := _IN_BRACES.match(data, start)):
        yield _quoted_value(name, meaning, data, *braced.span(1))  # as ODBC quotes it
    elif operator == b"=" and _QUOTED_SETTING.search(before):  # -e 'NAME=two words'
        if inside := quoted_at(data, start - len(name) - 2):
            yield _quoted_value(name, meaning, data, start, inside[1])
    elif not re.search(rb"==|\|\||\?\?|<-", operator):
        if b"alue" in operator:  # the value's own field starts the line
            before = b"\n"
        yield _unquoted_value(name, meaning, data, start, before=before, operator=operator)


# Where a blank alone parts a name from its value: options, .netrc, redis.conf, Dockerfiles, SQL.
_SETS = pattern(
    r"(?i)\b(?:ENV|setx?(?: -\w+)?|setenv|define|(?:login|machine|connect) \S+)\s+\S*\Z"
)


def _spaced(data: bytes, start: int, end: int) -> Iterator[Span]:
    name_end = start + len(re.split(rb"[ \t\\]", data[start:end])[0])
    name, before = name_before(data, name_end)
    meaning = names.meaning_of(name)
    if meaning is None or meaning == "header":
        return
    is_option = name.startswith("-") and not name.startswith("--no-")
    is_set = is_option or _SETS.search(before) is not None
    starts_line = _LINE_START.search(before) is not None
    if inside := quoted_at(data, end):
        is_sql = name.lower() == "password" and re.search(rb"(?i)\b(?:user|role) ", before)
        if is_set or starts_line or is_sql or before.endswith(b":"):
            yield _quoted_value(name, meaning, data, *inside)
        return
    word = bare_at(data, end).rstrip(b";")
    if before.endswith((b"[", b"(")):
        word = word.rstrip(b"])")
    text = as_text(word)
    is_whole_line = starts_line and _LINE_END.match(data, end + len(word))
    is_netrc = name == "password" and re.search(rb"\b(?:machine|login) \S+\s", before)
    if re.fullmatch(r"[A-Za-z][A-Za-z_'-]*[.,:)]*", text):
        # Help texts and prose: "--password PASSWORD", "--password is", "Password changed".
        is_prose = text.isupper() or values.is_sentence(f"x {text}") or text in ("option", "flag")
        is_directive = is_whole_line and (is_netrc or name in ("requirepass", "masterauth"))
        if is_prose or not (is_set or is_directive):
            return
    elif not (is_set or is_whole_line) or text.startswith(tuple("-=:([{<|")):
        return
    yield Span(_literal_kind(name, meaning, text), end, end + len(word))


_SPACED_NAME = r"(?i:pass(?:word|wd|phrase)?|pwd|pw|masterauth|secret|token|[a-z][_-]?key)"

FORMS = [
    Form(f"{names.CUE}{_COLOUR}(?:{_ASSIGNS})", _assigned),
    Form(rf"{_SPACED_NAME}{BLANK}+", _spaced),
]
