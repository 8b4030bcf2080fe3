"""From a script's text to its simple commands, with quoting undone and known variables filled in."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import islice, product

import tree_sitter
import tree_sitter_bash
from tree_sitter import Node

UNKNOWN = "\0"
"""Stands, inside a word, for whatever cannot be known without running something."""

LONGEST_SCRIPT = 256 * 2**10
_MOST_NODES, _MOST_VALUES, _LONGEST_WORD = 50_000, 32, 8_192
# A short script can stand for a vast one, as with a=$a$a.
_MOST_WORDS, _MOST_EXPANDED_CHARACTERS = 50_000, 4 * 2**20
# Limits on the parser's work. They count and never time it, so that a replay gets the same verdict.
_MOST_PIPES, _MOST_BYTES_READ, _ALWAYS_QUICK_BYTES, _CHUNK_BYTES = 2_048, 16 * 2**20, 4_096, 256
_KNOWN_VARIABLES = {"HOME": ["~"], "PWD": ["."], "TMPDIR": ["/tmp"], "IFS": [" "]}


@dataclass
class Script:
    commands: list[list[str]] = field(default_factory=list)
    reads: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    """Here-documents and here-strings, which a shell in the script might run."""
    variables: set[str] = field(default_factory=set)
    """Every variable that is read, set or unset."""
    is_whole: bool = True


@cache
def _parser() -> tree_sitter.Parser:
    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))


def parse(text: str) -> Script:
    data = text[:LONGEST_SCRIPT].replace("\\\n", "").encode("utf-8", "replace")
    head = _quick_to_parse(data)
    root = _parser().parse(head).root_node
    is_all_there = len(text) <= LONGEST_SCRIPT and len(head) == len(data) and UNKNOWN not in text
    script = Script(is_whole=is_all_there and not root.has_error)
    try:
        _Reader(script).read(root)
    except RecursionError:
        script.is_whole = False
    return script


def _quick_to_parse(data: bytes) -> bytes:
    """All of a script, or only its start if the rest would hold the server up.

    The parser takes quadratic time on a long pipeline, and on words that it reads again and again.
    """
    if len(data) <= _ALWAYS_QUICK_BYTES:
        return data
    data = b"|".join(data.split(b"|", _MOST_PIPES + 1)[: _MOST_PIPES + 1])
    bytes_read = 0

    def read(offset: int, _: object) -> bytes:
        nonlocal bytes_read
        bytes_read += _CHUNK_BYTES
        return data[offset : offset + _CHUNK_BYTES] if bytes_read <= _MOST_BYTES_READ else b""

    _parser().parse(read)
    return data if bytes_read <= _MOST_BYTES_READ else data[:_ALWAYS_QUICK_BYTES]


def _text(node: Node) -> str:
    return (node.text or b"").decode("utf-8", "replace")


class _Reader:
    def __init__(self, script: Script) -> None:
        self._script = script
        self._values: dict[str, list[str]] = dict(_KNOWN_VARIABLES)
        self._words_left, self._characters_left = _MOST_WORDS, _MOST_EXPANDED_CHARACTERS

    def read(self, root: Node) -> None:
        nodes = list(islice(self._walk(root), _MOST_NODES))
        self._script.is_whole &= len(nodes) < _MOST_NODES
        # A variable stands for every value that it is ever given, since order is not tracked.
        for node in nodes:
            self._learn(node)
        for node in nodes:
            if node.type == "command":
                self._command(node)
            elif node.type == "declaration_command" and "=" not in _text(node):
                self._script.commands.append(_text(node).split())  # it may print variables
            elif node.type == "file_redirect" and (
                targets := node.children_by_field_name("destination")
            ):
                operator = next(child.type for child in node.children if not child.is_named)
                if not ("&" in operator[1:] and _text(targets[0]).strip("-").isdigit()):
                    (self._script.writes if ">" in operator else self._script.reads).extend(
                        self._words(targets[0])
                    )
            elif node.type == "heredoc_body":
                self._script.inputs.append(_text(node))
            elif node.type == "herestring_redirect":
                self._script.inputs += self._spellings(node.named_children[-1], quoted=True)

    def _walk(self, root: Node) -> Iterator[Node]:
        pending = [root]
        while pending:
            node = pending.pop()
            yield node
            pending += reversed(node.named_children)

    def _learn(self, node: Node) -> None:
        if node.type == "variable_name":
            self._script.variables.add(_text(node))
        elif node.type in ("variable_assignment", "for_statement"):
            name = node.child_by_field_name("name") or node.child_by_field_name("variable")
            values = [
                v
                for value in node.children_by_field_name("value")
                for v in self._spellings(value, quoted=True)
            ]
            is_plain = node.type == "for_statement" or not any(
                child.type == "+=" for child in node.children
            )
            if name:
                known = [
                    *self._values.get(_text(name), []),
                    *((values or [""]) if is_plain else [UNKNOWN]),
                ]
                self._values[_text(name)] = known if len(known) <= _MOST_VALUES else [UNKNOWN]
        elif node.type == "command" and re.match(
            r"(?:read|mapfile|readarray|getopts|printf -v)\b", _text(node)[:12]
        ):
            for word in node.children_by_field_name("argument"):
                self._values[_text(word)] = [UNKNOWN]

    def _command(self, node: Node) -> None:
        parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
        # The grammar gives a redirection the words that follow it, which are really arguments.
        holder = node.parent
        while holder and holder.type in ("pipeline", "list") and holder.end_byte == node.end_byte:
            holder = holder.parent
        if holder and holder.type == "redirected_statement":
            for redirect in holder.children_by_field_name("redirect"):
                parts += redirect.children_by_field_name("destination")[
                    1:
                ] + redirect.children_by_field_name("argument")
        if parts:
            rest = [word for part in parts[1:] for word in self._words(part)]
            for name in self._spellings(parts[0], quoted=False):
                self._add_command([*name.split("\1"), *rest])

    def _add_command(self, words: list[str]) -> None:
        if self._words_left > 0:
            self._script.commands.append(words[: self._words_left])
        self._words_left -= len(words)
        self._script.is_whole &= self._words_left >= 0

    def _words(self, node: Node) -> list[str]:
        return [
            word
            for spelling in self._spellings(node, quoted=False)
            for word in spelling.split("\1")
        ]

    def _spellings(self, node: Node, *, quoted: bool) -> list[str]:
        """Each value that a word can have. U+0001 marks where the shell would split it."""
        if self._characters_left < 0:
            self._script.is_whole = False
            return [UNKNOWN]
        spellings = self._expanded(node, quoted=quoted)
        self._characters_left -= sum(map(len, spellings)) + len(spellings)
        return spellings

    def _expanded(self, node: Node, *, quoted: bool) -> list[str]:
        text, kind = _text(node), node.type
        if kind in ("word", "number"):
            return [re.sub(r"\\(.)", r"\1", text, flags=re.S)]
        if kind == "raw_string":
            return [text[1:-1]]
        if kind == "ansi_c_string":
            try:
                return [codecs.escape_decode(text[2:-1].encode())[0].decode("utf-8", "replace")]
            except ValueError:
                return [UNKNOWN]
        if kind in ("simple_expansion", "expansion"):
            values = self._values.get(text.strip("${} "), [UNKNOWN])
            return values if quoted else [re.sub(r"\s+", "\1", value) for value in values]
        if kind == "string":
            return self._joined(self._string_pieces(node))
        if kind in ("concatenation", "command_name"):
            pieces = [
                self._spellings(child, quoted=quoted) if child.is_named else [UNKNOWN]
                for child in node.children
            ]
            has_braces = any(
                child.type == "word" and _text(child) == "{" for child in node.children
            )
            joined = self._joined(pieces)
            return [each for word in joined for each in _braces(word)] if has_braces else joined
        if kind == "command_substitution" and text in (
            "$(pwd)",
            "$(git rev-parse --show-toplevel)",
        ):
            return ["."]
        return ["/dev/fd/63"] if kind == "process_substitution" else [UNKNOWN]

    def _string_pieces(self, node: Node) -> list[list[str]]:
        data, done, pieces = node.text or b"", 1, []
        for child in [*(c for c in node.named_children if c.type != "string_content"), None]:
            start = len(data) - 1 if child is None else child.start_byte - node.start_byte
            literal = data[done:start].decode("utf-8", "replace")
            if child:
                written = _text(child)
                literal += written[: len(written) - len(written.lstrip())]
            pieces.append([re.sub(r'\\(["\\$`])', r"\1", literal)])
            if child:
                pieces.append(self._spellings(child, quoted=True))
                done = child.end_byte - node.start_byte
        return pieces

    def _joined(self, pieces: list[list[str]]) -> list[str]:
        joined = ["".join(choice) for choice in islice(product(*pieces), _MOST_VALUES + 1)]
        is_huge = len(joined) > _MOST_VALUES or (
            len(pieces) > 1 and len(joined[0]) > _LONGEST_WORD * 8
        )
        return [UNKNOWN] if is_huge else joined


def _braces(word: str) -> list[str]:
    parts = re.fullmatch(r"([^{}]*)\{([^{}]*,[^{}]*)\}([^{}]*)", word)
    if parts and word.count(",") < _MOST_VALUES:
        return ["\1".join(parts[1] + choice + parts[3] for choice in parts[2].split(","))]
    return [word if "," not in word and ".." not in word else UNKNOWN]
