"""The `cd` that a script opens with. Of any other, it is not certain that it runs, or where to."""

import re

_KEYWORD = "cd|pushd|popd|if|while|until|for|case|select|function|time|coproc|eval|alias|enable"
_OPENING_CD = re.compile(
    rf"""(?: \s*+ (?: \#[^\n]*+\n | (?!(?:{_KEYWORD})\b) [a-z][\w ./=-]*+ [;\n] ) ){{0,8}}+
    \s*+ cd [ ]++ (?: "(?P<double>[^"$`\n]++)" | '(?P<single>[^'\n]++)' | (?P<bare>[\w./~][\w./:@+-]*+) )
    [ ]*+ (?:&&|;|\n)""",
    re.X,
)


def opening_folder(script: str) -> str:
    """Where it goes, if it is spelled out and only plain commands come before it."""
    found = _OPENING_CD.match(script, 0, 4096)
    return (found["double"] or found["single"] or found["bare"]) if found else ""
