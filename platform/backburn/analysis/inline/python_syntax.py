"""Parsing Python, also where its f-strings are written for a newer version than the server's."""

import ast
import re
import warnings

# Since 3.12, a field may hold a text in the f-string's own quotes, or one with a backslash.
_PLAIN_TEXT = r"""(?: "[^"'\\{}\n]*+" | '[^"'\\{}\n]*+' | "\\[nt]" | '\\[nt]' )"""
_FIELD = rf"""\{{ (?: [^"'\\{{}}\#\n] | {_PLAIN_TEXT} | \{{\w*+\}} )*+ \}}"""
# Comments and other texts are matched too, so that nothing inside one is taken for an f-string.
_TOKEN = re.compile(
    rf"""\#[^\n]*+
    | \b [fF] (?P<quote>["']) (?! (?P=quote){{2}} )
      (?P<body> (?: \{{\{{ | {_FIELD} | \\[^{{}}N\n] | (?!(?P=quote)) [^\\{{\n] )*+ ) (?P=quote)
    | (?P<other> \"\"\" | ''' | ["'] ) (?: \\. | (?!(?P=other)) [^\\] )*+ (?P=other)?""",
    re.S | re.X,
)


def parse(source: str) -> ast.Module:
    """Raises as `ast.parse` does."""
    with warnings.catch_warnings(action="ignore"):  # such as of an unknown escape
        try:
            return ast.parse(source)
        except SyntaxError:
            if "\r" in source:  # it ends a comment too
                raise
            return ast.parse(_TOKEN.sub(_in_triple_quotes, source))


def _in_triple_quotes(token: re.Match[str]) -> str:
    quotes, body = (token["quote"] or "") * 3, token["body"]
    if not body or quotes in body:
        return token[0]
    return f"f{quotes}{re.sub(_FIELD, _without_escapes, body, flags=re.X)}{quotes}"


def _without_escapes(field: re.Match[str]) -> str:
    """`str()` stands for a text that is not known."""
    return re.sub(r"""(["'])\\[nt]\1""", "str()", field[0])
