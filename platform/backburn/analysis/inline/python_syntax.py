"""Parsing Python, also where its f-strings are written for a newer version than the server's."""

import ast
import hashlib
import re
import warnings

_ESCAPE = r"\\[^{}N\n]"
_TEXT = rf"""(?: " (?: [^"\\{{}}\n] | {_ESCAPE} )*+ " | ' (?: [^'\\{{}}\n] | {_ESCAPE} )*+ ' )"""
_FIELD = rf"""\{{ (?: [^"'\\{{}}\#\n] | {_TEXT} | \{{\w*+\}} )*+ \}}"""
# Comments and other texts are matched too, so that nothing inside one is taken for an f-string.
_TOKEN = re.compile(
    rf"""\#[^\n]*+
    | \b [fF] (?P<quote>["']) (?! (?P=quote){{2}} )
      (?: \{{\{{ | {_FIELD} | {_ESCAPE} | (?!(?P=quote)) [^\\{{\n] )*+ (?P=quote)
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
            return ast.parse(_with_texts_moved_out(source))


def _with_texts_moved_out(source: str) -> str:
    """Before 3.12, a text in an f-string's field cannot have a backslash or the f-string's quotes.

    Each becomes a variable that is set at the end, since the order of statements is not tracked.
    """
    # The code cannot contain its own digest, and so cannot give these variables another value.
    stem = "_" + hashlib.sha256(source.encode("utf-8", "replace")).hexdigest()[:24]
    assignments: list[str] = []

    def variable(text: re.Match[str]) -> str:
        name = f"{stem}_{len(assignments)}"
        assignments.append(f"{name} = {text[0]}")
        return f" {name} "

    def field(found: re.Match[str]) -> str:
        return re.sub(_TEXT, variable, found[0], flags=re.X)

    def token(found: re.Match[str]) -> str:
        if not found["quote"] or re.search("'''|\"\"\"", found[0]):
            return found[0]
        return re.sub(rf"\{{\{{ | {_FIELD}", field, found[0], flags=re.X)

    return "\n".join([_TOKEN.sub(token, source), *assignments])
