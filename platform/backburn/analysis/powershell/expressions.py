"""Reading strings, arguments and expressions, each to its value or `UNKNOWN`.

An expression that is understood only computes. The commands inside it are kept in `nested`.
"""

import re
from abc import ABC, abstractmethod

from backburn.analysis.powershell.values import Argument, NotUnderstood, Translation, require
from backburn.analysis.powershell.variables import Variables
from backburn.analysis.unknown import UNKNOWN

BLANKS = r"(?:[ \t]|(?<=[ \t])`\n)*+"
NAME = r"[A-Za-z_][A-Za-z\d_]*+"
_VARIABLE = (
    rf"\$(?:(?P<env>env:)?(?P<name>{NAME})(?![\w:?])|\{{(?P<braced>{NAME})\}}|(?P<status>\?))"
)
_BARE = r"[\w./\\:=~*?+%!^@#\[\]-]++"
_END_OF_WORD = r"(?=[ \t\n;|,)}]|&&|\Z)"
# PowerShell makes two words of `]a`, `.'a'` and `$a=b`.
_START_OF_WORD = (
    rf"[\w/\\~]|--[a-z]|\.++[\w/\\]|@[\w-]++/|(?:[.*?+%^:\[]|-[\d-])(?:{_BARE})?{_END_OF_WORD}"
    rf"|{_VARIABLE}(?:[/\\-]|(?<=\}})\w|{_END_OF_WORD})"
)
_NUMBER = r"-?[0-9]++(?:\.[0-9]++)?(?:[kmg]b)?(?!\w)"
_OPERATOR = (
    r"-(?:c?(?:eq|ne|gt|ge|lt|le|(?:not)?(?:like|match|contains|in)|split|replace)|and|or|join|f)\b"
    r"|\.\.|[+/%,]|\*(?!>)|-(?=[ $(])"
)
# No object has a method of one of these names that changes anything. A file has `Replace`.
_METHOD = (
    r"\.(?:trim(?:start|end)?|to(?:string|lower|upper)|(?:starts|ends)with|contains|split|substring"
    r"|pad(?:left|right))\("
)
_ESCAPES = {"`n": "\n", "`t": "\t", '""': '"'}


class Expressions(ABC):
    def __init__(self, text: str, variables: Variables) -> None:
        self.text, self.position, self.variables = text, 0, variables
        self.nested: list[str] = []
        """The bash for what runs while the current command's arguments are worked out."""

    @abstractmethod
    def inner(self, closer: str) -> Translation:
        """The statements up to a closing bracket."""

    def take(self, pattern: str) -> re.Match[str] | None:
        if found := re.compile(pattern, re.I).match(self.text, self.position):
            self.position = found.end()
        return found

    def expect(self, pattern: str) -> re.Match[str]:
        if not (found := self.take(pattern)):
            raise NotUnderstood
        return found

    def group(self) -> str:
        """The value of what follows a `(`."""
        bash, output = self.inner(r"\)")
        self.nested.append(bash)
        return output.text

    def block(self) -> None:
        """What follows a `{`. It may run any number of times."""
        if (bash := self.inner(r"\}").bash) != "true":
            self.nested.append(f"while true; do\n{bash}\ndone")

    def expression(self) -> str:
        value = self._operand()
        while self.take(rf"{BLANKS}(?:{_OPERATOR})[ \t\n]*+"):
            self._operand()
            value = UNKNOWN
        return value

    def _operand(self) -> str:
        if self.take(rf"(?:(?:!|-not\b){BLANKS})++"):
            self._operand()
            return UNKNOWN
        if self.take(_NUMBER):  # its text may differ, as that of 01 or 1kb does
            return UNKNOWN
        if self.take(r"@\(|\[math\]::(?:round|floor|ceiling|min|max)\("):
            self.group()
            value = UNKNOWN
        elif self.take(r"\$?\("):
            value = self.group()
        elif text := self.take(r"@'\n(?:'@|(?s:(.*?))\n'@)"):
            value = text[1] or ""
        else:
            value = self._string_or_variable()
        while member := self.take(rf"({_METHOD})|\.{NAME}|(\[)"):
            value = UNKNOWN
            if member[1]:
                self.group()
            elif member[2]:
                self.nested.append(self.inner(r"\]").bash)
        return value

    def _string_or_variable(self) -> str:
        if single := self.take(r"'((?:[^']|'')*+)'"):
            return single[1].replace("''", "'")
        if not self.take('"'):
            return self._variable()
        pieces = []
        while not self.take('"(?!")'):
            if plain := self.take(r'[^"$`]++|(?-i:`[nt])|""|\$(?=["\s|)])'):
                pieces.append(_ESCAPES.get(plain[0], plain[0]))
            elif self.take(r"\$\("):
                start = self.position
                pieces.append(self.group())
                # PowerShell finds its end by counting brackets, in quotes or not, and undoubles quotes.
                require(_is_plainly_bracketed(self.text[start : self.position - 1]))
            else:
                pieces.append(self._variable())
        return "".join(pieces)

    def _variable(self) -> str:
        found = self.expect(_VARIABLE)
        name = found["name"] or found["braced"] or found["status"]
        require(name.isascii())
        if not found["env"]:
            return self.variables.value_of(name)
        if (value := self.variables.folder_in(name)) == UNKNOWN:
            self.nested.append(f': "${name.upper()}"')
        return value

    def argument(self) -> Argument:
        if self.take(r"\{"):
            self.block()
            return Argument([UNKNOWN], "block")
        # PowerShell cuts `-a.b` in two, and expands nothing in `-a$b`.
        if parameter := self.take(rf"(?:-(?![\d-])[\w=/-]*+|--){_END_OF_WORD}"):
            return Argument([parameter[0]], "parameter")
        start, items = self.position, [self.word()]
        while self.take(rf"{BLANKS},{BLANKS}"):
            items.append(self.word())
        is_bare = len(items) > 1 and self.text[start : self.position] == ",".join(items)
        return Argument(items, "bare list" if is_bare else "value")

    def word(self) -> str:
        if self.take(rf"""(?=['"(]|[$@]\(|@'|{_VARIABLE}[.\[])"""):
            value = self._operand()
        else:
            self.expect(f"(?={_START_OF_WORD})")
            pieces = []
            while not self.take(_END_OF_WORD):
                bare = self.take(_BARE)
                pieces.append(bare[0] if bare else self._string_or_variable())
            value = "".join(pieces)
        self.expect(_END_OF_WORD)
        return value


def _is_plainly_bracketed(text: str) -> bool:
    quoted = re.findall(r"""'[^']*+'|"[^"]*+"|#""", text)
    return not re.search(r'""|`', text) and not re.search(r"[()#]", "".join(quoted))
