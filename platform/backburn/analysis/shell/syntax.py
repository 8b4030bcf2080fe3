"""From a script's text to its steps, with quoting undone and known variables filled in."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from tree_sitter import Node

from backburn.analysis.shell import outlines, pipelines
from backburn.analysis.shell.documents import document_among, expanded_document
from backburn.analysis.shell.grammar import SyntaxTree, is_plain, text_of, tree_of
from backburn.analysis.shell.places import REDIRECTS, Place, feed_of, walk
from backburn.analysis.shell.words import (
    MARKS,
    PREDICTED_PROGRAMS,
    USUAL_VARIABLES,
    Expander,
    Values,
    Variables,
)
from backburn.analysis.unknown import UNKNOWN

_MOST_NODES, _MOST_WORDS, _MOST_PASSES = 50_000, 50_000, 4
_BRIEF = 80
_COMMANDS = {"command", "declaration_command", "unset_command"}
_WORDS = {"raw_string", "ansi_c_string", "string", "concatenation", "word"}
_EXPANSIONS = {"simple_expansion", "expansion", "subscript"}
_REPEATS = {"do_group", "function_definition", "c_style_for_statement"}
# Builtins that can set a variable that their arguments name.
SETTERS = set(
    "read mapfile readarray getopts printf let eval trap wait unset declare typeset local export "
    "readonly coproc".split()
)
# Bash runs a substitution that it finds in a subscript, even one that was quoted or is in a variable.
_ACTIVE_SUBSCRIPT = re.compile(r"\w\[[^\[\]]*?(?:\$\(|`)")
_ARITHMETIC = re.compile(
    r"\(\(|\$\[|\[\[|\w\[|\$\{!|\$\{\w+:[^-=+?]|\b(?:let|declare|typeset|local)\b"
)
_LONGEST_PLAIN_SCRIPT = 1024
_PLAIN_COMMAND = re.compile(r"[\w./][\w./-]*+(?: ++[\w./:=+@%,*-]++)*+", re.A)
_NEED_THE_PARSER = {
    *SETTERS,
    *"echo unsetenv if then elif else fi for select in while until do done case esac function".split(),
}
_IF_SET = re.compile(r"\$\{\w++:?\+[\w ]*+\}")
_IS_SET = re.compile(r"""\[\[? -[nz] "?\$\{?\w++(?::?-)?\}?"? \]\]?""")
# It changes how words are split for that one command only.
_READS_WHOLE_LINES = re.compile(rb"IFS= read ")
_GIVES_CODE = re.compile(r"\b(?:python[\d.]*|node|bun|perl|ruby|php) (?:-\w+ )*-\w*[cepr] ")
_FORMAT = re.compile(r"-[neE]+|%s(?:\\n)?")
_TRACES = re.compile(r"set -\w*x|xtrace")
_INDIRECT = re.compile(r"\s*\$\{!\w++(?![*@]\}|\[[*@]\]\})")


class Command(NamedTuple):
    words: list[str]
    position: int
    feed: tuple[int, int] | None = None
    """The part of the script that supplies its input, unless that is the terminal."""
    shell_end: int = 0
    """Where its shell or subshell ends, and with it the effect of a `cd`."""
    success_end: int = 0
    """What runs between it and here runs only if it succeeded."""
    is_captured: bool = False
    document: tuple[str, bool] | None = None
    """The here-document or here-string that is all of its input, and whether bash expands it."""
    outlined: list[str] | None = None
    """Its words with their outlines, if they have any."""


class Redirect(NamedTuple):
    path: str
    position: int
    writes: bool


class Assignment(NamedTuple):
    name: str
    value: str
    position: int
    is_prefix: bool


class Substitution(NamedTuple):
    """A script within the script, still to be parsed."""

    text: str
    position: int


@dataclass
class Script:
    text: str
    variables: Variables
    is_whole: bool
    steps: list[Command | Redirect | Assignment | Substitution] = field(default_factory=list)
    inputs: list[tuple[int, str]] = field(default_factory=list)
    """Here-documents, here-strings and what is echoed, in order, each with its position."""
    expanded: set[str] = field(default_factory=set)
    """The variables whose values it uses."""
    expands_any_name: bool = False
    """It reads a variable that another names, as `${!name}` does."""

    def documents_for(self, command: Command) -> list[str]:
        """Each text that its whole input may be, or none if the script does not spell that."""
        if not command.document:
            return []
        text, is_expanded = command.document
        return expanded_document(text, self.variables, command.position) if is_expanded else [text]

    def variables_at(self, position: int) -> Values:
        """For a script that this one starts, which sees them only if they are exported."""
        return {
            name: USUAL_VARIABLES[name]
            if values == USUAL_VARIABLES.get(name)
            else [*self.variables.at(name, position), ""]
            for name, values in self.variables.values.items()
        }


def in_brief(step: Command | Redirect | Assignment | Substitution) -> str:
    """A step as a person would know it, on one short line."""
    match step:
        case Command():
            text = " ".join(step.words)
        case Redirect():
            text = f"{'>' if step.writes else '<'} {step.path}"
        case Assignment():
            text = f"{step.name}={UNKNOWN}"
        case Substitution():
            text = f"$({step.text})"
    line = " ".join(MARKS.sub("…", text[:_BRIEF]).split())
    return f"{line}…" if text[_BRIEF:] else line


def parse(text: str, inherited: Values = USUAL_VARIABLES) -> Script:
    if commands := _plain_commands(text):
        return Script(text, Variables(inherited), is_whole=True, steps=list(commands))
    tree = tree_of(text)
    script = Script(text, Variables(inherited), tree.is_sound and not MARKS.search(text))
    try:
        _Reader(tree, script).read()
    except RecursionError:
        script.is_whole = False
    return script


def _plain_commands(text: str) -> list[Command]:
    """Many scripts are only plain words, perhaps joined by `&&`. They need no parser."""
    if len(text) > _LONGEST_PLAIN_SCRIPT:
        return []
    commands, position, pieces = [], 0, text.split(" && ")
    for piece in pieces:
        words = piece.split()
        if not _PLAIN_COMMAND.fullmatch(piece) or words[0] in _NEED_THE_PARSER:
            return []
        success_end = len(text) if len(pieces) > 1 else 0
        commands.append(Command(words, position, None, len(text) + 1, success_end))
        position += len(piece) + len(" && ")
    return commands


class _Reader:
    def __init__(self, tree: SyntaxTree, script: Script) -> None:
        self._tree, self._script, self._variables = tree, script, script.variables
        self._expander = Expander(tree, script.variables)
        self._words_left = _MOST_WORDS
        self._presence_test_end = 0

    @cached_property
    def _is_traced(self) -> bool:
        return bool(_TRACES.search(self._script.text))

    def read(self) -> None:
        script = self._script
        nodes = list(islice(walk(self._tree), _MOST_NODES))
        if b"$" in self._tree.data:
            self._learn(nodes)
        if self._expander.is_spent:  # what uses no vast variable can still be read
            script.is_whole = False
            self._expander = Expander(self._tree, self._variables)
        for node, place in nodes:
            self._step(node, place)
        script.inputs.sort()
        if len(nodes) == _MOST_NODES or self._words_left < 0 or self._expander.is_spent:
            script.is_whole = False
        if "$" not in script.text and "`" not in script.text:
            return
        values = [value for each in self._variables.values.values() for value in each]
        values += [step.value for step in script.steps if isinstance(step, Assignment)]
        if any("$" in each or "`" in each for each in values) and _ARITHMETIC.search(script.text):
            script.is_whole = False

    def _learn(self, nodes: list[tuple[Node, Place]]) -> None:
        for name in re.findall(r"\$\{(\w+):?=", self._script.text):
            self._variables.assign(name, [UNKNOWN])
        repeats = any(node.type in _REPEATS for node, _ in nodes)
        for number in range(_MOST_PASSES):
            has_changed = False
            for node, place in nodes:
                for name, values, span in self._assigned(node, place):
                    # A value that only a later pass finds was carried round a loop, and may keep growing.
                    if number and not set(values) <= set(self._variables.values.get(name, ())):
                        values = [UNKNOWN]
                    has_changed |= self._variables.assign(name, values, span)
            if not (repeats and has_changed):
                return
        self._script.is_whole = False

    def _assigned(
        self, node: Node, place: Place
    ) -> Iterator[tuple[str, list[str], tuple[int, int] | None]]:
        kind = node.type
        if kind == "variable_assignment":
            name, values = self._assignment(node)
            if place.parent == "command" and _READS_WHOLE_LINES.match(
                self._tree.data, node.start_byte
            ):
                return
            # As an argument of `export` and its like, it has its braces expanded.
            if place.parent == "declaration_command" and re.search(r"(?<!\$)\{", text_of(node)):
                values = [UNKNOWN]
            yield name, values, (node.end_byte, place.sure_end)
        elif kind == "for_statement" and (variable := node.child_by_field_name("variable")):
            listed = node.children_by_field_name("value")
            values = [word for words in self._expander.outlined(listed) for word in words]
            if not values or node.children[0].type != "for":
                values = [UNKNOWN]
            body = node.children[-1]
            yield text_of(variable), values, (body.start_byte, body.end_byte)
        elif kind == "variable_name" and place.parent.endswith(("_expression", "unset_command")):
            yield text_of(node), [UNKNOWN], None
        elif kind in _COMMANDS:
            parts = [part for part in _parts(node, place) if part.type != "variable_assignment"]
            for words in self._expander.readings(parts):
                if loop := pipelines.loop_that_reads(node, words):
                    body = loop.children[-1]
                    lines = self._expander.output_of(pipelines.stages_before(loop))
                    yield words[-1], lines, (body.start_byte, body.end_byte)
                    continue
                for name in _names_set_by(words):
                    yield name, [UNKNOWN], None

    def _assignment(self, node: Node) -> tuple[str, list[str]]:
        target, operator, *value = node.children
        name = text_of(target).partition("[")[0]
        if target.type != "variable_name" or operator.type != "=":
            return name, [UNKNOWN]
        return name, ["".join(words) for words in self._expander.outlined(value, splits=False)]

    def _step(self, node: Node, place: Place) -> None:
        script, kind, position = self._script, node.type, node.start_byte
        for text in self._tree.hidden.get(node.id, ()):
            script.steps.append(Substitution(text, position))
        if kind in _COMMANDS:
            self._command(node, place)
        elif kind == "file_redirect":
            self._redirect(node)
        elif kind == "variable_assignment":
            name, values = self._assignment(node)
            is_prefix = place.parent == "command"
            plain = dict.fromkeys(map(outlines.as_unknown, values))
            script.steps += [Assignment(name, value, position, is_prefix) for value in plain]
        elif kind == "for_statement":
            name = text_of(node.children[1])
            script.steps.append(Assignment(name, "", position, is_prefix=False))
        elif kind == "herestring_redirect":
            for words in self._expander.readings(node.named_children[-1:], splits=False):
                script.inputs.append((position, "".join(words)))
        elif kind == "heredoc_redirect" and node.id in self._tree.documents:
            text, is_expanded = self._tree.documents[node.id]
            script.inputs.append((position, text))
            if is_expanded:
                script.expanded.update(re.findall(r"(?<!\\)\$\{?(\w+)", text))
        elif kind == "variable_name" and place.parent in _EXPANSIONS:
            if position >= self._presence_test_end or self._is_traced:
                script.expanded.add(text_of(node))
        elif kind == "test_command" and _IS_SET.fullmatch(text_of(node)):
            self._presence_test_end = node.end_byte
        elif kind == "expansion" and _IF_SET.fullmatch(text_of(node)):
            self._presence_test_end = max(self._presence_test_end, node.end_byte)
        elif kind == "expansion":
            script.expands_any_name |= bool(_INDIRECT.match(text_of(node)))
            # A value that is expanded as a prompt can run anything.
            script.is_whole &= not text_of(node).endswith("@P}")
        elif kind == "function_definition":
            name = text_of(node.child_by_field_name("name") or node)
            script.is_whole &= name not in (*PREDICTED_PROGRAMS, "cd")
        elif kind in _WORDS and place.parent != "command" and b"[" in (node.text or b""):
            for words in self._expander.readings([node], splits=False):
                self._check_subscripts(words)

    def _check_subscripts(self, words: list[str]) -> None:
        if "[" in "".join(words) and any(map(_ACTIVE_SUBSCRIPT.search, words)):
            self._script.is_whole = False

    def _command(self, node: Node, place: Place) -> None:
        if node.type == "command" and not place.redirects and is_plain(node):
            feed, document, readings = place.feed, None, [text_of(node).split()]
        else:
            own = tuple(child for child in node.named_children if child.type in REDIRECTS)
            feed = feed_of(own + place.redirects, place)
            document = document_among(own + place.redirects, self._tree, self._expander)
            readings = self._expander.outlined(_parts(node, place))
        where = node.start_byte, feed, place.shell_end, place.and_end, place.is_captured
        for outlined in readings:
            outlined += ["-" for each in place.redirects if each.id in self._tree.after_a_dash]
            has_outlines = outlines.has_any("".join(outlined))
            words = list(map(outlines.as_unknown, outlined)) if has_outlines else outlined
            if words[:1] == ["xargs"] and feed and not has_outlines and feed == place.feed:
                outlined = [*words, *self._expander.output_of(pipelines.stages_before(node))]
                has_outlines = outlines.has_any(outlined[-1])
            if words and self._words_left > 0:
                kept = outlined[: self._words_left] if has_outlines else None
                self._script.steps.append(
                    Command(words[: self._words_left], *where, document, kept)
                )
                self._check_subscripts(words)
                # Code may print any text in it.
                if words[0] in ("echo", "printf") or _GIVES_CODE.search(" ".join(words[:6])[:256]):
                    printed = " ".join(word for word in words[1:] if not _FORMAT.fullmatch(word))
                    self._script.inputs.append((node.start_byte, printed.replace("\\n", "\n")))
            self._words_left -= len(words)

    def _redirect(self, node: Node) -> None:
        operator = next((child.type for child in node.children if not child.is_named), "")
        resolve = outlines.with_names if ">" in operator else outlines.with_listings
        for words in self._expander.outlined(_split_targets(node)[0]):
            for path in map(resolve, words):
                if not (operator.endswith("&") and re.fullmatch(r"\d*-?", path)):
                    self._script.steps.append(Redirect(path, node.start_byte, ">" in operator))


def _names_set_by(words: list[str]) -> list[str]:
    """Every word that could be the name of a variable that a builtin sets."""
    builtin = next((word for word in words[:4] if word in SETTERS), None)
    text = " ".join(words[1:])
    if not builtin or (builtin == "printf" and not re.search(r"(?<!\S)-v", text)):
        return []
    if builtin == "export" and "=" not in text:
        return []
    attached = re.findall(r"(?<!\S)-[a-z]*?[avp](\w+)", text)
    return attached + re.findall(r"(?<![\w$])(?<!\$\{)[A-Za-z_]\w*", text)


def _split_targets(redirect: Node) -> tuple[list[Node], list[Node]]:
    """The grammar gives a redirection the words that follow its own, which are really arguments."""
    targets = redirect.children_by_field_name("destination")
    count = 0 if any(child.type in (">&-", "<&-") for child in redirect.children) else 1
    while 0 < count < len(targets) and targets[count - 1].end_byte == targets[count].start_byte:
        count += 1
    return targets[:count], targets[count:]


def _parts(command: Node, place: Place) -> list[Node]:
    """The nodes of a command's name and arguments."""
    parts: list[Node] = []
    pending = [*reversed(place.redirects), *reversed(command.children)]
    while pending:
        node = pending.pop()
        if node.type not in REDIRECTS:
            is_prefix = node.type == "variable_assignment" and not parts
            if not is_prefix and node.type not in ("comment", "subshell"):
                parts.append(node)
            continue
        # As in `0<file` and `{fd}>file`, where the word belongs to the redirection.
        if parts and parts[-1].end_byte == node.start_byte and (node.text or b"")[:1] in b"<>":
            is_own_word = len(parts) == 1 or parts[-2].end_byte < parts[-1].start_byte
            if is_own_word and re.fullmatch(rb"\d+|\{\w+\}", parts[-1].text or b""):
                parts.pop()
        if node.type == "file_redirect":
            parts += _split_targets(node)[1]
        elif node.type == "heredoc_redirect":
            following = node.children_by_field_name("argument") + node.children_by_field_name(
                "redirect"
            )
            pending += reversed(following)
    return parts
