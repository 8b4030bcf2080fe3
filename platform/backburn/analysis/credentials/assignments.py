"""A value that is assigned to a telling name: in configuration, source code, markup and queries."""

import re
from collections.abc import Iterator

from backburn.analysis.credentials import names, values
from backburn.analysis.credentials.literals import is_code, literal_kind, quoted_value
from backburn.analysis.credentials.names import Meaning
from backburn.analysis.credentials.spans import BLANK, BREAK, QUOTE, Form, Span, as_text, pattern
from backburn.analysis.credentials.words import (
    LINE_END,
    LINE_START,
    bare_at,
    name_before,
    quoted_at,
)

_COLOUR = r"(?:(?:\x1b|\\+u001b)\[[0-9;]*[mK]){0,2}"
_TYPE = r"(?::? {1,2}&?(?:'static )?(?i:str|string|bytes|SecretStr|Optional\[str\]|str \| None)|\[\d*\])"
_OPERATOR = r"(?:=>|:=|\?=|\|\|=?|\?\?|<-|:-|===?|[:=])"
_NEXT_FIELD = rf",?(?:{BREAK}[ \t\d>+|\\t\x80-\xff-]{{0,40}}|{BLANK}+)?"
_TYPE_FIELD = rf"(?:{QUOTE})?(?:--type |[Tt]ype(?:{QUOTE})?: ?)(?:{QUOTE})?[A-Za-z]+(?:{QUOTE})?"
# What can stand between a name and its value.
_ASSIGNS = "|".join(
    [
        # A field for the name and one for the value.
        rf"(?:{QUOTE}|</key>)?{_NEXT_FIELD}(?:{_TYPE_FIELD}{_NEXT_FIELD})?"
        rf"(?:(?:{QUOTE})?(?i:(?:parameter)?value)(?:{QUOTE})? ?[:=]|<string>|<value>|--value )",
        rf"(?:{QUOTE}[\])]?|\*\*|{_TYPE})?{BLANK}*{_OPERATOR}(?:\*\* )?",
        rf"{QUOTE}, ?(?:default=)?(?:{QUOTE})",  # define('NAME', 'value')
        rf"{QUOTE} \{{[^{{}}]*?default *=",  # a Terraform variable
        rf"\({QUOTE}",  # setName("value")
        rf"(?:{QUOTE})?(?: type=\S{{1,20}})?>",  # <name>value</name>
    ]
)
_NAME_END = pattern(names.CUE + rf"(?={_COLOUR}(?:{_ASSIGNS}|{BLANK}))")
_BLANKS = pattern(rf"{BLANK}{{0,80}}")
_PARAMETER = pattern(r"""[^\s"'`\\&#<>)]{0,8193}+""")
_ELEMENT = pattern(r"(?:<!\[CDATA\[)?([^<>\n]{1,8192}?)(?:\]\]>)?</")
_REST_OF_LINE = pattern(r"""[^\n\r"\\]{0,256}+""")
_BLOCK = pattern(rf"(?:[|>][+-]?)?{BREAK}{{1,2}}(?: *\d+(?:\t|\xe2\x86\x92))?{BLANK}{{2,80}}")
_QUOTED_SETTING = pattern(r"""(?:-e|--env|--set|--build-arg|-var|export) ["']\Z""")
_LAST_IN_LINE = pattern(rf"{QUOTE},?(?:{BREAK}|\Z)")
_MOST_ITEMS = 256
_FIRST_ITEM = pattern(rf"\[(?:\s|\\+n){{0,80}}+(?={QUOTE})")
_NEXT_ITEM = pattern(rf"{QUOTE},(?:\s|\\+n){{0,80}}+(?={QUOTE})")
_DASHED_ITEM = pattern(rf"{BREAK}{{1,2}}{BLANK}{{0,80}}- ")
# How mail providers write an app's password. Other words after `NAME=word` may be a command.
_APP_PASSWORD = pattern(rf"[a-z]{{4}}(?: [a-z]{{4}}){{3}}(?= *(?:{BREAK}|\Z|\\*\"))")
_IN_BRACES = pattern(r"\{([^{}\n]{0,128};[^{}\n]{0,128})\}")


def _unquoted_length(value: bytes, before: bytes) -> int:
    """How much of a word is the value. That depends on what separates the name from the one before."""
    if before.endswith(b"${"):
        return len(value.partition(b"}")[0])
    if before.rstrip().endswith(b";") and not before.endswith(b"; export "):
        value = value.partition(b";")[0]
    value = re.split(rb"[;,&](?=[A-Za-z_][A-Za-z_ ]{2,30}=[^=])|</", value, maxsplit=1)[0]
    value = value.rstrip(b",;")
    for opening, closing in (b"()", b"[]", b"{}"):
        unclosed = before.count(opening) - before.count(closing)
        if unclosed > 0 and value.count(closing) > value.count(opening):
            value = value.rstrip(bytes([closing]))
    return len(value)


def _unquoted_value(
    name: str, meaning: Meaning, data: bytes, start: int, *, before: bytes, operator: bytes
) -> Span:
    in_query = before.endswith((b"?", b"&", b"&amp;")) and _PARAMETER.match(data, start)
    word = in_query[0] if in_query else bare_at(data, start)
    end = start + _unquoted_length(word, before)
    text, is_tight = as_text(data[start:end]), operator == b"="
    if is_tight and len(text) < 3:
        return Span(None, start, start)
    starts_line = LINE_START.search(before) is not None
    is_setting = name.startswith("-") or before.endswith(b"${")
    if is_tight:
        is_setting |= name.isupper() or before.endswith((b"?", b"&", b";"))
    # In a shell, `NAME= word` runs the word.
    if not text or (operator.startswith(b"= ") and name.isupper()):
        return Span(None, start, start)
    is_whole_line = starts_line and LINE_END.match(data, end) is not None
    if starts_line and not is_whole_line and meaning == "password" and not name.startswith("-"):
        if grouped := _APP_PASSWORD.match(data, start):
            return Span("password", *grouped.span())
        rest = _REST_OF_LINE.match(data, start)
        phrase = as_text(rest[0]).partition(" #")[0].rstrip() if rest else ""
        # After `=`, the next word may be a command.
        if not is_tight and re.fullmatch(r"[a-z0-9]+(?: [a-z0-9]+){2,6}", phrase):
            return Span(literal_kind(name, meaning, phrase), start, start + len(phrase))
    code = text if is_setting else as_text(word if len(word) - len(text) < 4 else data[start:end])
    if is_code(name, meaning, code, is_setting=is_setting, is_whole_line=is_whole_line):
        return Span(None, start, end)
    if text.isdigit() and len(text) < 4:
        return Span(None, start, start)
    return Span(literal_kind(name, meaning, text), start, end)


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
        is_method = "password." in name.lower()  # password.encode("latin1")
        is_pair = re.search(
            rb"(?i)(?:define|env|get|set|put|property|fetch|add|fill|type)\w*\( ?\\*.#?$", before
        )
        inside = quoted_at(data, cue.end() + len(operator[:-1].rstrip(b"\\")))
        if inside and not is_method and (is_setter or is_pair):
            yield quoted_value(name, meaning, data, *inside)
    elif operator.endswith(b">") and not operator.endswith(b"=>"):
        is_tag = re.search(rb"<(?:\w+:)?$|=\\*.$|<key>$|<name>$", before)
        if is_tag and (element := _ELEMENT.match(data, end)):
            yield quoted_value(name, meaning, data, *element.span(1))
    else:
        yield from _value(name, meaning, data, end, before=before, operator=operator)


def _items(name: str, meaning: Meaning, data: bytes, position: int) -> Iterator[Span]:
    """The values in a list, written in brackets or with a dash before each."""
    item = _FIRST_ITEM.match(data, position) or _DASHED_ITEM.match(data, position)
    for _ in range(_MOST_ITEMS):
        if not item:
            return
        inside = quoted_at(data, item.end())
        start, end = inside or (item.end(), item.end() + len(bare_at(data, item.end())))
        if not (inside or LINE_END.match(data, end)):
            return
        yield quoted_value(name, meaning, data, start, end)
        item = _NEXT_ITEM.match(data, end) or _DASHED_ITEM.match(data, end + 1 if inside else end)


def _value(
    name: str, meaning: Meaning, data: bytes, start: int, *, before: bytes, operator: bytes
) -> Iterator[Span]:
    blanks = _BLANKS.match(data, start)
    assert blanks
    start, operator = blanks.end(), operator + blanks[0]
    if name.lower().endswith("s") and (items := list(_items(name, meaning, data, start))):
        yield from items
    elif operator.rstrip().endswith(b":") and (block := _BLOCK.match(data, start)):
        word = bare_at(data, block.end())
        is_text = data[start] in b"|>" or values.is_generated(as_text(word))
        if (inside := quoted_at(data, block.end())) and _LAST_IN_LINE.match(data, inside[1]):
            yield quoted_value(name, meaning, data, *inside)
        elif is_text and LINE_END.match(data, block.end() + len(word)):
            yield quoted_value(name, meaning, data, block.end(), block.end() + len(word))
    elif inside := quoted_at(data, start):
        yield quoted_value(name, meaning, data, *inside)
    elif operator == b"=" and before.endswith(b";") and (braced := _IN_BRACES.match(data, start)):
        yield quoted_value(name, meaning, data, *braced.span(1))  # as ODBC quotes it
    elif operator == b"=" and _QUOTED_SETTING.search(before):  # -e 'NAME=two words'
        if inside := quoted_at(data, start - len(name) - 2):
            yield quoted_value(name, meaning, data, start, inside[1])
    elif not re.search(rb"==|\|\||\?\?|<-", operator):
        if b"alue" in operator:  # the value's own field starts the line
            before = b"\n"
        yield _unquoted_value(name, meaning, data, start, before=before, operator=operator)


FORMS = [Form(f"{names.CUE}{_COLOUR}(?:{_ASSIGNS})", _assigned)]
