"""What can be told of text in a language that is not analysed: a query, code, or a program's input."""

import re

from backburn.analysis import paths
from backburn.analysis.effects import CallEffects
from backburn.analysis.shell.addresses import urls_in

_SQL_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|--[^\n]*+", re.S)
# SQL, the commands of other databases, and calls in code.
_DESTROYING_STATEMENT = re.compile(
    r"""(?ix) \b (?: drop \s++ (?: (?: foreign | temporary | event | default ) \s++ )?
        (?: table | database | schema | keyspace | index | view | column | user | role | owned
        | collection | partition | materialized | function | procedure | sequence | extension | policy
        | tablespace | trigger | type | domain | constraint | measurement | publication | subscription ) \b
    | alter \s++ table \s [^;]{0,200}? \s drop \s++ (?! not \s | default \b )
    | delete \s++ (?: \w++ \s++ )? from \b | detach \s++ delete \b | flush (?: all | db ) \b
    | reset \s++ (?: master | binary | replica | slave ) \b
    | (?: rm_?(?: tree | sync | dir | rf | r ) | remove_?(?: all | tree )
        | drop (?: _?all | database | index (?:es)? )?
        | delete_? (?: many | all | one ) | (?: destroy | flush )_all ) !? \s*+ \( )
    | \.remove \( \s*+ \{ \s*+ \}
    | \b update \s++ (?: only \s++ )? [\w."`]++ \s++ (?: as \s++ )? (?: \w++ \s++ )? set \b
        (?! [^;]{0,2000} \b where \b )
    | (?: ^ | ; ) \s*+ (?: truncate | (?-i: DELETE ) ) \s++ [\w"`]"""
)
_RUNS_A_COMMAND = re.compile(
    r"(?m)^[ \t]*+(?:\.(?:shell|system|load)\b|\\!|system\s)|(?i:\b(?:to|from) program\b)"
    r"|\b(?:system|popen|exec(?:Sync)?|e?syscmd|writefile|load_extension)\(|\bdata:\w+/javascript"
)
# A call, a Lisp form, an import, or a method of a class.
_CODE = re.compile(
    r"\w!?\(|^\s*+\([a-z]|\b(?:import|require)\s"
    r"|(?<![\w/.=-])[A-Z]\w*+(?:\.|::)\w++(?:[_!?]|\s++\S|(?<=_all)|\.\w++[\s.])"
)
_QUERY = re.compile(
    r"(?i)\s*+(?:(?:select|with|insert|update|delete|create|alter|drop|explain|show|pragma|begin)\s|db\.|\\)"
)
_STATEMENT_SIGN = re.compile(r"[\s(!:*]|^\.|(?i:flush)")
_SETTING = re.compile(r"[A-Z_][A-Z\d_]*+=")
_WORD = re.compile(r"""[^\s"'`(),;=|<>]++""")


def reads_as_code(text: str) -> bool:
    """A database's query is not code here, since `examine` reads it."""
    return bool(_CODE.search(text)) and not (_QUERY.match(text) or _SETTING.match(text))


def examine(effects: CallEffects, text: str) -> None:
    effects.reach(urls_in(text))
    if not _STATEMENT_SIGN.search(text):
        return
    # A comment may stand between SQL's words, and what looks like one may not be one.
    if any(map(_DESTROYING_STATEMENT.search, {text, _SQL_COMMENT.sub(" ", text)})):
        effects.add("destroy")
    if _RUNS_A_COMMAND.search(text):
        effects.add("unresolved")


def examine_foreign(effects: CallEffects, text: str) -> None:
    """For code that is run. The paths in it may be read or changed."""
    effects.add("unresolved")
    examine(effects, text)
    look_for_guard(effects, text)
    if any(paths.is_secret(paths.normalised(word, effects.folder)) for word in _paths_in(text)):
        effects.add("read_secrets")


def look_for_guard(effects: CallEffects, text: str) -> None:
    for word in _paths_in(text):
        effects.mention(word)


def _paths_in(text: str) -> list[str]:
    words = dict.fromkeys(_WORD.findall(text))
    return [word for word in words if len(word) < 4096 and ("/" in word or "\\" in word)]
