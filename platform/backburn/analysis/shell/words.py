"""What a script's words expand to, as far as the script itself says."""

import codecs
import re
from collections.abc import Iterator
from itertools import islice, product

from tree_sitter import Node

from backburn.analysis.shell import outlines, pipelines
from backburn.analysis.shell.braces import braces
from backburn.analysis.shell.grammar import SyntaxTree, text_of
from backburn.analysis.unknown import UNKNOWN

Values = dict[str, list[str]]
USUAL_VARIABLES: Values = {"HOME": ["~"], "PWD": ["."], "TMPDIR": ["/tmp"], "IFS": [" "]}
_ANY_OTHER = "*"
UNSEEN_VARIABLES: Values = {_ANY_OTHER: [UNKNOWN]}
"""A script that another starts may be given variables in ways that are not followed."""

_MOST_VALUES, _MOST_READINGS, _LONGEST_WORD = 32, 64, 65_536
# A short script can stand for a vast one, as with a=$a$a.
_MOST_EXPANDED_CHARACTERS = 4 * 2**20
_COST_OF_AN_EDIT = 1024
_SET_BY_BASH = re.compile(r"_|BASH\w*|REPLY|OPT(?:ARG|IND)|OLDPWD|S?RANDOM|SECONDS|LINENO|MAPFILE")
_PLAIN_EXPANSION = re.compile(r"\s*\$(?:(\w+)|\{(\w+)\})")
_EDITED_EXPANSION = re.compile(r"\s*\$\{(\w+)(:-|%%?|##?)([\w./*:=@ -]{1,64})\}")
# The environment's names are in capitals, so one in lower case that the script never sets is empty.
_OWN_NAME = re.compile(r"\$[a-z]\w*+|\$\{[a-z]\w*+\}", re.A)
_PATH_WITH_NAMES = re.compile(rf'("?)(\w[\w-]*+/(?:[\w./-]|{_OWN_NAME.pattern})*\.\w+)\1', re.A)
_PLAIN_WORDS = re.compile(rb"[ \w./:=+@%,*-]*+")
# While a word is built, control characters mark where it splits, that it has quotes (and so stays
# though empty), and the braces and commas that are only text.
_SPLIT, _QUOTES = "\1", "\2"
MARKS = re.compile("[\0-\5\x0e-\x11]")
_KNOWN_OUTPUT = {
    "pwd": ".",
    "git rev-parse --show-toplevel": ".",
    "mktemp": "/tmp/tmp.XXXXXXXXXX",
    "mktemp -d": "/tmp/tmp.XXXXXXXXXX",
}
PREDICTED_PROGRAMS = {"pwd", "cat", "echo", *outlines.PROGRAMS}
"""Their output is taken as known, so a script that redefines one is not understood."""


class Variables:
    """A variable stands for every value that it is ever given, since order is not tracked."""

    def __init__(self, inherited: Values) -> None:
        self.values = {name: list(values) for name, values in inherited.items()}
        self._inherited = inherited
        self._set_within: dict[str, set[tuple[int, int]]] = {}

    def assign(self, name: str, values: list[str], span: tuple[int, int] | None = None) -> bool:
        """`span` is the part of the script in which it has surely been set. True if a value is new."""
        known = self.values.get(name, [])
        merged = list(dict.fromkeys([*known, *values]))
        if len(merged) > _MOST_VALUES or _SET_BY_BASH.fullmatch(name):
            merged = list(dict.fromkeys([*known, UNKNOWN]))
        self.values[name] = merged
        if span and len(spans := self._set_within.setdefault(name, set())) < _MOST_VALUES:
            spans.add(span)
        return merged != known

    def is_never_set(self, name: str) -> bool:
        return _ANY_OTHER not in self._inherited and name not in self.values

    def at(self, name: str, position: int) -> list[str]:
        values = self.values.get(name, [])
        spans = self._set_within.get(name, ())
        is_set = name in self._inherited or any(start <= position < end for start, end in spans)
        return values if is_set or UNKNOWN in values else [*values, UNKNOWN]


class Expander:
    def __init__(self, tree: SyntaxTree, variables: Variables) -> None:
        self._tree, self._variables = tree, variables
        self._characters_left = _MOST_EXPANDED_CHARACTERS
        self._chosen: dict[str, str] = {}

    @property
    def is_spent(self) -> bool:
        return self._characters_left < 0

    def readings(self, nodes: list[Node], *, splits: bool = True) -> list[list[str]]:
        """The words that some nodes make, once for each choice of their variables' values."""
        return [
            list(map(outlines.as_unknown, each)) for each in self.outlined(nodes, splits=splits)
        ]

    def outlined(self, nodes: list[Node], *, splits: bool = True) -> list[list[str]]:
        """Likewise, with an outline wherever something is known of a value's form."""
        if self.is_spent:
            return [[UNKNOWN]]
        written = self._tree.data[nodes[0].start_byte : nodes[-1].end_byte] if nodes else b""
        if splits and _PLAIN_WORDS.fullmatch(written):
            return [written.decode().split()]
        choices = dict(self._choices_in(nodes))
        chosen = list(islice(product(*choices.values()), _MOST_READINGS + 1))
        if len(chosen) > _MOST_READINGS:
            chosen = [tuple(each[0] if len(each) == 1 else UNKNOWN for each in choices.values())]
        readings = []
        for values in chosen:
            self._chosen = dict(zip(choices, values, strict=True))
            readings.append(self._words(nodes, splits=splits))
        return readings

    def _choices_in(self, nodes: list[Node]) -> Iterator[tuple[str, list[str]]]:
        """The values of each variable, by its name, and of each substitution, by its node's id."""
        pending = list(nodes)
        while pending:
            node = pending.pop()
            if node.type in ("simple_expansion", "expansion"):
                text = text_of(node)
                if found := _PLAIN_EXPANSION.fullmatch(text) or _EDITED_EXPANSION.fullmatch(text):
                    name = found[1] or found[2]
                    yield name, self._variables.at(name, node.start_byte)
            elif node.type == "command_substitution":
                if node.named_child_count == 1 and node.id not in self._tree.hidden:
                    commands = pipelines.stages(node.named_children, takes_a_list=False)
                    yield f"({node.id})", self.output_of(commands)
            elif node.type in ("string", "concatenation", "command_name", "variable_assignment"):
                pending += node.named_children

    def output_of(self, commands: list[Node]) -> list[str]:
        """Each outline of what a pipeline of these prints."""
        names = [text_of(command.children[0]) for command in commands]
        if not names:
            return [UNKNOWN]
        if names[-1] == "wc":  # what it counts does not matter
            commands = commands[-1:]
        elif not outlines.PROGRAMS.issuperset(names):
            return [UNKNOWN]
        stages = [self.outlined(command.named_children) for command in commands]
        chosen = list(islice(product(*stages), _MOST_VALUES + 1))
        if len(chosen) > _MOST_VALUES:
            return [UNKNOWN]
        return list(
            dict.fromkeys(each for one in chosen for each in outlines.of_pipeline(list(one)))
        )

    def _words(self, nodes: list[Node], *, splits: bool) -> list[str]:
        # The grammar sometimes cuts a word in two. Nodes that touch are one word.
        groups: list[list[Node]] = []
        for node in nodes:
            word = node.children[0] if node.type == "command_name" else node
            pieces = word.children if word.type == "concatenation" else [word]
            if groups and groups[-1][-1].end_byte == node.start_byte:
                groups[-1] += pieces
            else:
                groups.append(list(pieces))
        words: list[str] = []
        for group in groups:
            if splits and (pattern := self._with_unset_names(group)):
                marked = pattern
            elif len(group) == 1:
                marked = self._piece(group[0], quoted=not splits)
            else:
                marked = self._joined(group, quoted=not splits)
            if splits:
                fields = [
                    f for each in braces(marked) or [UNKNOWN] for f in each.split(_SPLIT) if f
                ]
            else:
                fields = [marked]
            words += [_unmarked(each) for each in fields]
            self._characters_left -= sum(map(len, fields)) + 16 * len(fields)
        return words

    def _with_unset_names(self, group: list[Node]) -> str:
        """For a path such as `routes/$id.tsx`, whose variables nothing in the script sets."""
        written = self._tree.data[group[0].start_byte : group[-1].end_byte]
        if b"$" not in written or len(written) > 256:
            return ""
        found = _PATH_WITH_NAMES.fullmatch(written.decode("utf-8", "replace"))
        path = found[2] if found and ".." not in found[2] else ""
        names = (name.strip("${}") for name in _OWN_NAME.findall(path))
        if not all(map(self._variables.is_never_set, names)):
            return ""
        return _OWN_NAME.sub(outlines.ANY_NAME, path)

    def _joined(self, nodes: list[Node], *, quoted: bool) -> str:
        pieces, length = [], 0
        for node in nodes:
            pieces.append(self._piece(node, quoted=quoted))
            length += len(pieces[-1])
            if self.is_spent or (len(nodes) > 1 and length > _LONGEST_WORD):
                return UNKNOWN
        for node, following in zip(nodes, pieces[1:], strict=False):
            # Braces are expanded first, so they can complete a variable's name.
            if node.type == "$" or (node.type == "simple_expansion" and following[:1] in "{,}"):
                return UNKNOWN
        return "".join(pieces)

    def _piece(self, node: Node, *, quoted: bool) -> str:
        kind = node.type
        if kind == "concatenation":
            return self._joined(node.children, quoted=quoted)
        if kind == "variable_assignment":
            return _braces_hidden(self._joined(node.children, quoted=True))
        if kind == "string":
            return _QUOTES + _braces_hidden(self._string(node))
        if kind in ("simple_expansion", "expansion", "command_substitution"):
            value = _braces_hidden(self._value(node))
            if quoted:
                return value
            is_usual = self._variables.values["IFS"] == [" "]
            return re.sub(r"[ \t\n]+", _SPLIT, value) if is_usual else UNKNOWN
        if kind == "arithmetic_expansion":
            return outlines.NUMBER
        if kind == "process_substitution":
            return "/dev/fd/63"
        if node.child_count and kind != "brace_expression":
            return UNKNOWN
        text = text_of(node)
        if kind == "raw_string":
            return _QUOTES + _braces_hidden(text[1:-1])
        if kind == "ansi_c_string":
            return _QUOTES + _braces_hidden(_ansi_c(text[2:-1]))
        if text.startswith(("~-", "~+", "$$")) or "`" in kind:
            return UNKNOWN
        if "\\" not in text:
            return text
        return re.sub(r"\\(.)", lambda escape: _braces_hidden(escape[1]), text, flags=re.S)

    def _string(self, node: Node) -> str:
        data, done, pieces = self._tree.data, node.start_byte + 1, []
        for child in node.named_children:
            if child.type != "string_content":
                # The grammar counts the blanks before an expansion as part of it.
                written = child.text or b""
                start = child.end_byte - len(written.lstrip())
                pieces += [_unescaped(data[done:start]), self._value(child)]
                done = child.end_byte
        pieces.append(_unescaped(data[done : node.end_byte - 1]))
        is_huge = len(pieces) > 3 and sum(map(len, pieces)) > _LONGEST_WORD
        return UNKNOWN if is_huge else "".join(pieces)

    def _value(self, node: Node) -> str:
        if node.type == "command_substitution":
            output = self._output(node)
            return self._chosen.get(f"({node.id})", UNKNOWN) if output == UNKNOWN else output
        text = text_of(node)
        if node.type == "arithmetic_expansion" or text.strip() == "$$":
            return outlines.NUMBER
        if edited := _EDITED_EXPANSION.fullmatch(text):
            self._characters_left -= _COST_OF_AN_EDIT
            return outlines.of_expansion(self._chosen.get(edited[1], UNKNOWN), edited[2], edited[3])
        plain = _PLAIN_EXPANSION.fullmatch(text)
        return self._chosen.get(plain[1] or plain[2], UNKNOWN) if plain else UNKNOWN

    def _output(self, substitution: Node) -> str:
        """What a command prints, in the few cases where its text says."""
        if substitution.named_child_count != 1 or substitution.id in self._tree.hidden:
            return UNKNOWN
        statement = substitution.named_children[0]
        if statement.type == "command":
            text = text_of(statement)
            echoed = re.fullmatch(r"echo ([\w/][\w/.:@=-]*)", text)
            return echoed[1] if echoed else _KNOWN_OUTPUT.get(text, UNKNOWN)
        if statement.type == "redirected_statement" and statement.child_count == 2:
            command, redirect = statement.children
            text, is_expanded = self._tree.documents.get(redirect.id, (UNKNOWN, False))
            is_alone = redirect.child_count == 4 and command.text == b"cat"
            if is_alone and not (is_expanded and re.search(r"[$`\\]", text)):
                return text.rstrip("\n")
        return UNKNOWN


def _braces_hidden(text: str) -> str:
    return text.replace("{", "\3").replace("}", "\4").replace(",", "\5")


def _unmarked(text: str) -> str:
    return text.replace("\3", "{").replace("\4", "}").replace("\5", ",").replace(_QUOTES, "")


def _unescaped(data: bytes) -> str:
    text = data.decode("utf-8", "replace")
    return re.sub(r'\\(["\\$`])', r"\1", text) if "\\" in text else text


def _ansi_c(text: str) -> str:
    if not re.fullmatch(r"""(?:[^\\]|\\(?:[abfnrtv\\'"]|x[0-9A-Fa-f]{2}|[0-3][0-7]{2}))*+""", text):
        return UNKNOWN
    decoded = codecs.escape_decode(text.encode())[0].decode("utf-8", "replace")
    return UNKNOWN if MARKS.search(decoded) else decoded
