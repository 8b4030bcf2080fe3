"""A script's syntax tree, and whether bash would read the script as the tree says.

The grammar was made for editors. Where it differs from bash it often reports no error, so the tree
is believed only if every byte lies in a token that bash would also take for one.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise

import tree_sitter
import tree_sitter_bash
from tree_sitter import Node

from backburn.analysis.shell import repairs

LONGEST_SCRIPT = 256 * 2**10
_MOST_NODES = 100_000
# Limits on the parser's work. They count and never time it, so that a replay gets the same verdict.
_MOST_PIPES, _MOST_BYTES_READ, _ALWAYS_QUICK_BYTES, _CHUNK_BYTES = 2_048, 16 * 2**20, 4_096, 256
_MOST_REPARSED_BYTES, _MOST_TRIAL_PARSES, _LONGEST_SUBSTITUTION = 2**19, 512, 1_024

_MOST_REPAIRS, _LONGEST_REPAIRED = 8, 32 * 2**10

_BACKTICKS = rb"`((?:\\.|[^`\\])*+)`"
_ONLY_BACKTICKS = re.compile(rb"(?:[ \t]*%b)+" % _BACKTICKS, re.S)
_SUBSTITUTION = re.compile(rb"\\.|\$\{\w+\}|%b|(\$[({\[]|`)" % _BACKTICKS, re.S)
_CLOSERS = {b"$(": b")", b"${": b"}", b"$[": b"]", b"`": b"`"}
_LONE_DOLLAR = rb"""\$(?![\w({\['"@*#?$!-])"""
_WORD = re.compile(rb"""(?:\\.|[^ \t\n'"\\`$;&|<>()]|%b)++""" % _LONE_DOLLAR)
_QUOTED_TEXT = re.compile(rb"""(?:\\.|[^"\\`$]|%b|\$(?=['"]))*+""" % _LONE_DOLLAR)
_PATTERN_PART = rb"""\\.|'[^'`$]*+'|"[^"\\`(]*+"|\$\{\w+\}|\$(?![({\['])"""
_PATTERN = re.compile(rb"""(?:%b|[^ \t\n'"\\`$;&<>])*+""" % _PATTERN_PART)
_OPERAND = re.compile(rb"""(?:%b|[^'"\\`$<>}]|[<>](?!\())*+""" % _PATTERN_PART)
_PLAIN_COMMAND = re.compile(rb"[\w./-]++(?: ++[\w./:=+@%,*-]++)*+")
_DELIMITER = re.compile(rb"""([\w.-]+)|\\([\w.-]+)|'([^'\\\n]+)'|"([^"\\\n$`]+)\"""")
_RESERVED = set(
    b"! { } [[ ]] if then elif else fi for while until do done case esac function".split()
)
_TEXTS = {"word", "number", "regex", "extglob_pattern", "variable_name", "test_operator"}
_UNBROKEN = set(
    "concatenation variable_assignment simple_expansion command_name translated_string".split()
)
_ON_ONE_LINE = {
    *("command", "declaration_command", "unset_command", "variable_assignments", "negated_command"),
    *("redirected_statement", "file_redirect", "herestring_redirect"),
}
_CODE = {"command_substitution", "process_substitution"}
_NOT_CODE = {"expansion", "arithmetic_expansion", "subscript"}


@dataclass
class SyntaxTree:
    root: Node
    data: bytes
    is_sound: bool
    """Bash would read all of the script, and read it this way."""
    documents: dict[int, tuple[str, bool]] = field(default_factory=dict)
    """By node, each here-document's text, and whether bash expands it."""
    hidden: dict[int, list[str]] = field(default_factory=dict)
    """By node, the scripts in its text for which the grammar gives no nodes, or wrong ones."""
    after_a_dash: set[int] = field(default_factory=set)
    """The here-documents whose command has a last argument, `-`, for which there is no node."""


@cache
def _parser() -> tree_sitter.Parser:
    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))


def text_of(node: Node) -> str:
    return _decoded(node.text or b"")


def is_plain(command: Node) -> bool:
    """Whether a command is only words that mean what they say, as most are. It needs no closer look."""
    return bool(_PLAIN_COMMAND.fullmatch(command.text or b""))


def _decoded(data: bytes) -> str:
    return data.decode("utf-8", "replace")


def tree_of(text: str) -> SyntaxTree:
    """Bash joins a line that ends in a backslash to the next, except in a literal or a comment.

    Only a parse can find those. So all are joined, and the first wrong join is undone until none is.
    """
    data = text[:LONGEST_SCRIPT].encode("utf-8", "replace")
    escapes = re.finditer(rb"\\.", data, re.S) if b"\\\n" in data else ()
    joins = [escape.start() for escape in escapes if escape[0] == b"\\\n"]
    bytes_left = _MOST_REPARSED_BYTES
    while True:
        starts = [0, *(join + 2 for join in joins)]
        joined = b"".join(data[a:b] for a, b in zip(starts, [*joins, len(data)], strict=True))
        head = _quick_to_parse(joined)
        root = _parser().parse(head).root_node
        is_all_there = len(text) <= LONGEST_SCRIPT and len(head) == len(joined)
        tree = SyntaxTree(root, head, is_all_there and not root.has_error)
        literals = _Audit(tree).run()
        wrong = _first_wrong_joins(joins, literals)
        bytes_left -= max(len(data), 16_384)
        if not wrong or bytes_left < 0:
            tree.is_sound &= not wrong
            may_repair = is_all_there and not (wrong or tree.is_sound)
            return (_repaired(tree, has_joins=bool(joins)) if may_repair else None) or tree
        del joins[wrong.start : wrong.stop]


def _repaired(tree: SyntaxTree, *, has_joins: bool) -> SyntaxTree | None:
    """A sound tree of the same script, if respelling it gives one."""
    root, data = tree.root, tree.data
    expected: repairs.Expected = []
    # Which lines bash joins was decided on the misread tree, whose literals may be wrong.
    if len(data) > _LONGEST_REPAIRED or (has_joins and root.has_error):
        return None
    for _ in range(_MOST_REPAIRS):
        before = data
        data, expected = repairs.repaired(root, data, expected)
        if data == before or _quick_to_parse(data) != data:
            return None
        root = _parser().parse(data).root_node
        tree = SyntaxTree(root, data, not root.has_error and repairs.holds(root, expected))
        _Audit(tree).run()
        if tree.is_sound:
            return tree
    return None


def _first_wrong_joins(joins: list[int], literals: list[tuple[int, int, bool]]) -> range:
    places = [join - 2 * number for number, join in enumerate(joins)]
    for start, end, may_end in sorted(literals) if joins else ():
        if wrong := range(bisect_right(places, start), bisect_right(places, end)):
            return wrong[:1] if may_end else wrong  # as a comment ends at its first
    return range(0)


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


class _Audit:
    """Checks a tree against bash's rules for tokens, and fills in its documents and hidden scripts."""

    def __init__(self, tree: SyntaxTree) -> None:
        self._tree, self._data = tree, tree.data
        self._literals: list[tuple[int, int, bool]] = []
        self._trials_left = _MOST_TRIAL_PARSES

    def run(self) -> list[tuple[int, int, bool]]:
        """Returns where each literal starts and ends, and whether undoing one join may end it."""
        tree, root = self._tree, self._tree.root
        self._require(
            not (self._data[: root.start_byte] + self._data[root.end_byte :]).strip(b" \t\n")
        )
        pending = [(root, True)]
        for _ in range(_MOST_NODES):
            if not pending:
                return self._literals
            node, is_code = pending.pop()
            kind, children = node.type, node.children
            if not children:
                self._token(node, kind, is_code=is_code)
            elif kind == "command" and is_plain(node):
                self._require(children[0].text not in _RESERVED)
            elif kind == "command_substitution" and "`" in children[0].type:
                text = node.text or b""
                self._require(_ONLY_BACKTICKS.fullmatch(text) and b'\\"' not in text)
                tree.hidden[node.id] = list(self._substitutions(text))
            else:
                if kind == "heredoc_redirect":
                    children = self._document(node, children)
                else:
                    self._spacing(node, kind, children)
                is_arithmetic = children[0].type == "((" or kind in _NOT_CODE
                is_code = kind in _CODE or (is_code and not is_arithmetic)
                named = (child for child in children if child.is_named)
                pending += [(child, is_code or child.type == "do_group") for child in named]
        tree.is_sound = False
        return self._literals

    def _require(self, condition: object) -> None:
        if not condition:
            self._tree.is_sound = False

    def _token(self, node: Node, kind: str, *, is_code: bool) -> None:
        start, end = node.start_byte, node.end_byte
        text = self._data[start:end]
        if kind == "comment":
            self._literals.append((start, end, True))
            is_valid = is_code and self._starts_a_word(start)
        elif kind in ("raw_string", "ansi_c_string"):
            self._literals.append((start + (kind == "ansi_c_string"), end - 1, False))
            # In arithmetic, and in "${x:-'…'}", a single quote is only a character.
            is_valid = is_code or not re.search(rb"[`$]", text[1:])
            if kind == "ansi_c_string":
                is_valid &= bool(re.fullmatch(rb"\$'(?:\\.|[^'\\])*+'", text, re.S))
        elif kind == "string_content":
            is_valid = bool(_QUOTED_TEXT.fullmatch(text))
        elif kind == "heredoc_start" and self._tree.root.has_error and not text.isalnum():
            # A wrong join may have swallowed the line that ends it.
            self._literals.append((self._data.find(b"\n", end), len(self._data), True))
            return
        elif kind not in _TEXTS:
            return
        elif not is_code:
            is_valid = bool(_OPERAND.fullmatch(text))
        else:
            form = _PATTERN if kind in ("regex", "extglob_pattern") else _WORD
            is_comment = text[:1] == b"#" and self._starts_a_word(start)
            is_valid = bool(form.fullmatch(text)) and not is_comment
        if not is_valid:
            self._tree.is_sound = False
            self._tree.hidden[node.id] = list(self._substitutions(text))

    def _starts_a_word(self, start: int) -> bool:
        before = self._data[max(start - 2, 0) : start]
        return before[-1:] in b" \t\n;" and before not in (b"\\ ", b"\\\t", b"\\;")

    def _spacing(self, node: Node, kind: str, children: list[Node]) -> None:
        """What lies between tokens: the grammar skips more than bash does."""
        if kind == "string":
            blanks = b" \t\n\r"
        else:
            blanks = b"" if kind in _UNBROKEN else b" \t" if kind in _ON_ONE_LINE else b" \t\n"
        done = node.start_byte
        for child in children:
            if child.start_byte > done and self._data[done : child.start_byte].strip(blanks):
                self._dropped(self._data[done : child.start_byte], child)
            done = child.end_byte
        self._require(not self._data[done : node.end_byte].strip(blanks))
        if kind in ("command", "declaration_command", "variable_assignments"):
            # The grammar may cut a word in two, and take the end of a value for the next word.
            for child, following in pairwise(children):
                if child.end_byte == following.start_byte and "redirect" not in following.type:
                    self._require(not child.type.endswith(("_redirect", "_assignment")))
        elif kind == "command_substitution":  # it may take arithmetic for a subshell
            self._require(not self._data.startswith(b"(", children[0].end_byte))
        elif kind == "herestring_redirect":
            self._require(len(children) > 1 and children[-2].type == "<<<")
        elif kind == "command_name":
            self._require(node.text not in _RESERVED)
        elif kind == "simple_expansion":
            after = self._data[node.end_byte : node.end_byte + 1]
            name = (node.text or b"").lstrip()[1:]
            is_cut = re.fullmatch(rb"[A-Za-z_]\w*\w", name + after) and after
            self._require(re.fullmatch(rb"[A-Za-z_]\w*|\d+|[@*#?$!-]", name) and not is_cut)
        elif children[0].type == "[" and kind == "test_command":
            self._require(self._is_one_command(node))
        elif children[0].type in ("[[", "{") and kind in ("test_command", "compound_statement"):
            self._require(self._data[children[0].end_byte :][:1] in b" \t\n(")

    def _dropped(self, text: bytes, following: Node) -> None:
        """The grammar loses a lone `-` before a here-document, as in `git commit -F - <<EOF`."""
        is_dash = re.fullmatch(rb" +- *", text) and following.type == "heredoc_redirect"
        self._require(is_dash and not following.child_by_field_name("argument"))
        self._tree.after_a_dash.add(following.id)

    def _is_one_command(self, test: Node) -> bool:
        """`[` is a command like any other, so `>` redirects it and `||` or a new line ends it."""
        pending, done = [test], test.start_byte
        if self._data[done + 1 : done + 2] not in b" \t":
            return False
        while pending:
            node = pending.pop()
            if node.type.endswith("ary_expression") or node.type == "test_command":
                pending += reversed(node.children)
                continue
            is_operator = not node.is_named and re.search(r"[<>|&;(]", node.type)
            is_other = node.type in ("parenthesized_expression", "redirected_statement")
            if is_operator or is_other or b"\n" in self._data[done : node.start_byte]:
                return False
            done = node.end_byte
        return True

    def _document(self, node: Node, children: list[Node]) -> list[Node]:
        """Finds a here-document's text as bash does. Returns the nodes on its first line."""
        line = [child for child in children if child.type not in ("heredoc_body", "heredoc_end")]
        opener = next((child for child in line if child.type == "heredoc_start"), node)
        delimiter = _DELIMITER.fullmatch(opener.text or b"")
        start = self._data.find(b"\n", opener.end_byte)
        if not delimiter or start < line[-1].end_byte:
            self._tree.is_sound = False
            return children
        done = node.start_byte
        for child in line:
            self._require(not self._data[done : child.start_byte].strip(b" \t"))
            done = child.end_byte
        self._require(not self._data[done:start].strip(b" \t"))
        self._require(self._data[opener.end_byte] in b" \t\n;&|<>")
        strips_tabs = any(child.type == "<<-" for child in line)
        word = re.escape(delimiter[delimiter.lastindex or 1])
        last_line = re.compile(rb"\n%b%b(?=\n|\Z)" % (rb"\t*" if strips_tabs else b"", word))
        found = last_line.search(self._data, start, node.end_byte + 1)
        self._require(found and found.end() == node.end_byte)
        end = found.start() if found else node.end_byte
        text = self._data[start + 1 : end + 1]
        if strips_tabs:
            text = re.sub(rb"(?m)^\t+", b"", text)
        is_expanded = bool(delimiter[1])
        self._tree.documents[node.id] = (_decoded(text), is_expanded)
        if is_expanded:
            self._tree.hidden[node.id] = list(dict.fromkeys(self._substitutions(text)))
        else:
            self._literals.append((start, node.end_byte, False))
        return line

    def _substitutions(self, text: bytes) -> Iterator[str]:
        """A script for each expansion in a text in which quotes are only characters."""
        position = 0
        while found := _SUBSTITUTION.search(text, position):
            position = found.end()
            self._require(found[0] != b"\\\n")
            if found[1] is not None:
                yield _decoded(re.sub(rb"\\([\\`$])", rb"\1", found[1]))
            elif found[2]:
                rest = text[found.start() : found.start() + _LONGEST_SUBSTITUTION]
                if not (expansion := self._shortest_expansion(rest, _CLOSERS[found[2]])):
                    self._tree.is_sound = False
                    return
                position = found.start() + len(expansion)
                yield f': "{_decoded(expansion)}"'

    def _shortest_expansion(self, text: bytes, closer: bytes) -> bytes:
        end = 2
        while self._trials_left > 0 and (end := text.find(closer, end) + 1):
            self._trials_left -= 1
            if not _parser().parse(b': "%b"' % text[:end]).root_node.has_error:
                return text[:end]
        return b""
