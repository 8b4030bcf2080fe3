"""JavaScript as Python's syntax tree, so that one reader serves both.

Only the flow of values is kept. Syntax that has no counterpart becomes `Other`, whose value is
unknown and whose parts are still read.
"""

import ast
import re
from functools import cache
from itertools import count

import tree_sitter
from tree_sitter import Node

from backburn.analysis.inline.names import UNPACKED, TooComplex

_DEEPEST = 100
_MOST_BYTES_READ, _CHUNK_BYTES = 4 * 2**20, 256
_FUNCTIONS = {"arrow_function", "function_expression", "generator_function", "method_definition"}
_NAMES = {"identifier", "shorthand_property_identifier", "shorthand_property_identifier_pattern"}
# These change what a name means, or are not the same in every runtime.
_REFUSED = re.compile(r"with_statement|html_comment|jsx_\w+|decorator")
_ESCAPE = re.compile(r"\\(?:x(\w\w)|u(\w{4})|u\{(\w{1,6})\}|(\r\n|.))", re.S)
_ESCAPED = dict(zip("nrtbfv0", "\n\r\t\b\f\v\0", strict=True)) | {"\n": "", "\r\n": ""}


class Other(ast.expr):
    _fields = ("parts",)

    def __init__(self, *parts: ast.AST) -> None:
        self.parts = list(parts)


@cache
def _parser() -> tree_sitter.Parser:
    import tree_sitter_javascript

    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_javascript.language()))


def parse(source: str) -> tuple[ast.AST, frozenset[str]]:
    """The tree, and the names that its top level declares. Raises SyntaxError or TooComplex."""
    data, bytes_read = source.encode("utf-8", "replace"), 0

    # Recovering from errors can take quadratic time, so the parser's reading is counted.
    def read(offset: int, _: object) -> bytes:
        nonlocal bytes_read
        bytes_read += _CHUNK_BYTES
        return data[offset : offset + _CHUNK_BYTES] if bytes_read <= _MOST_BYTES_READ else b""

    root = _parser().parse(read).root_node
    if bytes_read > _MOST_BYTES_READ:
        raise TooComplex
    # JavaScript also ends a line, and so a comment, at these.
    if root.has_error or re.search("[\u2028\u2029]|\r(?!\n)", source):
        raise SyntaxError
    translation = _Translation(data)
    tree = translation.of(root)
    declarators = (
        each.child_by_field_name("name")
        for statement in root.named_children
        if statement.type == "lexical_declaration"
        for each in statement.named_children
    )
    declared = (translation.text(name) for name in declarators if name)
    return ast.Expression(tree), frozenset(declared)


def _children(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def _field(node: Node, name: str) -> Node:
    if child := node.child_by_field_name(name):
        return child
    raise SyntaxError


def _unescaped(escape: re.Match[str]) -> str:
    if escape[4] is None:
        return chr(int(escape[1] or escape[2] or escape[3], 16))
    if escape[4].isdigit():  # an octal escape
        return "\0"
    return _ESCAPED.get(escape[4], escape[4])


class _Translation:
    def __init__(self, data: bytes) -> None:
        self._data, self._depth, self._classes, self._numbers = data, 0, 0, count()

    def text(self, node: Node) -> str:
        return self._data[node.start_byte : node.end_byte].decode("utf-8", "replace")

    def _name(self, node: Node) -> str:
        if "\\" in (name := self.text(node)):  # a name may be spelled with escapes
            raise SyntaxError
        return name

    def of(self, node: Node) -> ast.expr:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise TooComplex
        if _REFUSED.fullmatch(node.type):
            raise SyntaxError
        translated = self._expression(node) or Other(*self._parts(node))
        self._depth -= 1
        return translated

    def _at(self, node: Node, field: str) -> ast.expr:
        return self.of(_field(node, field))

    def _expression(self, node: Node) -> ast.expr | None:
        match kind := node.type:
            case "identifier" | "shorthand_property_identifier" | "import" | "meta_property":
                return ast.Name(self._name(node), ast.Load())
            case "this" if not self._classes:  # it may be the global object
                return ast.Name("this", ast.Load())
            case "string" | "template_string":
                return ast.JoinedStr([self._piece(each) for each in node.named_children])
            case "number" if (digits := self.text(node)).isdigit() and len(digits) < 16:
                return ast.Constant(int(digits) if digits[0] != "0" or digits == "0" else 2**65)
            case "true" | "false" | "null":
                return ast.Constant(None if kind == "null" else kind == "true")
            case "parenthesized_expression" if len(_children(node)) == 1:
                return self.of(_children(node)[0])
            case "await_expression":
                return ast.Await(self.of(_children(node)[0]))
            case "spread_element":
                return ast.Starred(self.of(_children(node)[0]), ast.Load())
            case "member_expression" | "subscript_expression":
                key = node.child_by_field_name("property") or _field(node, "index")
                return self._member(self._at(node, "object"), key, ast.Load())
            case "call_expression" | "new_expression":
                function = node.child_by_field_name("function") or _field(node, "constructor")
                listed = node.child_by_field_name("arguments")
                given = (
                    [listed]
                    if listed and listed.type != "arguments"
                    else _children(listed)
                    if listed
                    else []
                )
                return ast.Call(self.of(function), [self.of(each) for each in given], [])
            case "binary_expression":
                return self._binary(node)
            case "unary_expression" if _field(node, "operator").type != "delete":
                return ast.UnaryOp(ast.Not(), self._at(node, "argument"))
            case "ternary_expression":
                parts = (
                    self._at(node, each) for each in ("condition", "consequence", "alternative")
                )
                return ast.IfExp(*parts)
            case "array" if len(_children(node)) >= [c.type for c in node.children].count(","):
                return ast.List([self.of(each) for each in _children(node)], ast.Load())
            case "object":
                entries = [self._entry(each) for each in _children(node)]
                return ast.Dict([key for key, _ in entries], [value for _, value in entries])
            case _ if kind in _FUNCTIONS and not node.child_by_field_name("name"):
                return self._function(node)
        return None

    def _piece(self, node: Node) -> ast.expr:
        if node.type == "template_substitution":
            return ast.FormattedValue(self.of(_children(node)[0]), -1, None)
        try:
            return ast.Constant(_ESCAPE.sub(_unescaped, self.text(node)))
        except ValueError as error:
            raise SyntaxError from error

    def _key(self, key: Node) -> ast.expr:
        if key.type.endswith(("property_identifier", "identifier_pattern")):
            return ast.Constant(self._name(key))
        translated = self.of(_children(key)[0] if key.type == "computed_property_name" else key)
        match translated:
            case ast.JoinedStr(values=pieces) if all(isinstance(p, ast.Constant) for p in pieces):
                return ast.Constant("".join(getattr(each, "value", "") for each in pieces))
        return translated

    def _member(self, owner: ast.expr, key: Node, context: ast.expr_context) -> ast.expr:
        match translated := self._key(key):
            case ast.Constant(value=str(name)):
                return ast.Attribute(owner, name, context)
        return ast.Subscript(owner, translated, context)

    def _entry(self, node: Node) -> tuple[ast.expr | None, ast.expr]:
        if node.type == "pair":
            key = self._key(_field(node, "key"))
            is_inherited = getattr(key, "value", "") == "__proto__"
            return None if is_inherited else key, self._at(node, "value")
        return self._key(node) if node.type in _NAMES else None, self.of(node)

    def _binary(self, node: Node) -> ast.expr:
        left, right = self._at(node, "left"), self._at(node, "right")
        operator = _field(node, "operator").type
        if operator in ("||", "??", "&&"):
            return ast.BoolOp(ast.Or(), [left, right])
        if operator in ("+", "-", "*", "/", "%"):
            return ast.BinOp(left, ast.Add() if operator == "+" else ast.Sub(), right)
        return ast.Compare(left, [ast.Eq()], [right])

    def _function(self, node: Node) -> ast.Lambda:
        single, listed = (
            node.child_by_field_name("parameter"),
            node.child_by_field_name("parameters"),
        )
        names, body = [], []
        for pattern in [single] if single else _children(listed) if listed else []:
            name, unpacked = self._as_a_name(pattern)
            names.append(ast.arg(name))
            body += unpacked
        parameters = ast.arguments([], names, None, [], [], None, [])
        return ast.Lambda(parameters, Other(*body, self._at(node, "body")))

    def _as_a_name(self, pattern: Node) -> tuple[str, list[ast.AST]]:
        """A name for the whole value, and the assignments that take it apart."""
        if pattern.type == "identifier":
            return self._name(pattern), []
        name = f"{UNPACKED}{next(self._numbers)}"
        return name, self._unpack(pattern, name)

    def _assign(self, pattern: Node, value: ast.expr) -> list[ast.AST]:
        if pattern.type in _NAMES:
            return [ast.Assign([ast.Name(self._name(pattern), ast.Store())], value)]
        if pattern.type in ("member_expression", "subscript_expression"):
            key = pattern.child_by_field_name("property") or _field(pattern, "index")
            return [
                ast.Assign([self._member(self._at(pattern, "object"), key, ast.Store())], value)
            ]
        name, unpacked = self._as_a_name(pattern)
        return [ast.Assign([ast.Name(name, ast.Store())], value), *unpacked]

    def _unpack(self, pattern: Node, name: str) -> list[ast.AST]:
        def whole() -> ast.expr:
            return ast.Name(name, ast.Load())

        steps: list[ast.AST] = []
        if pattern.type == "assignment_pattern":
            either = ast.BoolOp(ast.Or(), [whole(), self._at(pattern, "right")])
            return self._assign(_field(pattern, "left"), either)
        if pattern.type == "rest_pattern":
            return self._assign(_children(pattern)[0], Other(whole()))
        if pattern.type not in ("array_pattern", "object_pattern"):
            raise SyntaxError
        position = 0
        for part in pattern.children:
            position += part.type == ","
            if part.type == "rest_pattern":
                steps += self._assign(part, whole())
            elif not part.is_named or part.type == "comment":
                continue
            elif pattern.type == "array_pattern":
                steps += self._assign(
                    part, ast.Subscript(whole(), ast.Constant(position), ast.Load())
                )
            else:
                key = part.child_by_field_name("key") or part.child_by_field_name("left") or part
                value = self._member(whole(), key, ast.Load())
                if part.type == "object_assignment_pattern":
                    value = ast.BoolOp(ast.Or(), [value, self._at(part, "right")])
                steps += self._assign(part.child_by_field_name("value") or key, value)
        return steps

    def _parts(self, node: Node) -> list[ast.AST]:
        """Statements, and whatever else binds a name or has no value that is followed."""
        match kind := node.type:
            case "expression_statement":
                inner = _children(node)[0]
                if inner.type == "assignment_expression":
                    return self._assign(_field(inner, "left"), self._at(inner, "right"))
                return [ast.Expr(self.of(inner))]
            case "variable_declarator":
                value = node.child_by_field_name("value")
                return self._assign(
                    _field(node, "name"), self.of(value) if value else ast.Constant(None)
                )
            case "assignment_expression" | "augmented_assignment_expression":
                return self._assign(_field(node, "left"), Other(self._at(node, "right")))
            case "update_expression":
                return self._assign(_field(node, "argument"), ast.Constant(2**65))
            case "unary_expression":
                return self._assign(_field(node, "argument"), Other())
            case "for_in_statement":
                return self._loop(node)
            case "import_statement":
                return self._import(node)
            case "export_statement" if node.child_by_field_name("source"):
                raise SyntaxError
            case "catch_clause" if caught := node.child_by_field_name("parameter"):
                return [*self._assign(caught, Other()), self._at(node, "body")]
            case "method_definition":
                return [self._key(_field(node, "name")), self._function(node)]
            case "function_declaration" | "generator_function_declaration":
                return self._assign(_field(node, "name"), self._function(node))
            case "function_expression" | "generator_function":
                return [*self._assign(_field(node, "name"), Other()), self._function(node)]
            case "class" | "class_declaration":
                name = node.child_by_field_name("name")
                self._classes += 1
                parts = [self.of(each) for each in _children(node) if each != name]
                self._classes -= 1
                return [*(self._assign(name, Other()) if name else []), *parts]
        if kind == "regex":
            return []
        return [self.of(each) for each in _children(node)]

    def _loop(self, node: Node) -> list[ast.AST]:
        name, unpacked = self._as_a_name(_field(node, "left"))
        source = self._at(node, "right")
        if _field(node, "operator").type == "in":
            source = Other(source)
        body: list[ast.stmt] = [ast.Expr(Other(*unpacked, self._at(node, "body")))]
        loop = ast.For(ast.Name(name, ast.Store()), source, body, [])
        keyword = node.child_by_field_name("kind")
        if node.child_by_field_name("value"):
            raise SyntaxError
        # Any function may set a variable that is not the loop's own.
        return [loop] if keyword and keyword.type != "var" else [ast.Global([name]), loop]

    def _import(self, node: Node) -> list[ast.AST]:
        source = getattr(self._key(_field(node, "source")), "value", None)
        if not isinstance(source, str):
            raise SyntaxError
        steps: list[ast.AST] = [ast.Import([ast.alias(source, UNPACKED)])]
        pending = [each for each in _children(node) if each.type == "import_clause"]
        while pending:
            part = pending.pop()
            if part.type == "import_specifier":
                name = _field(part, "name")
                local = self._name(part.child_by_field_name("alias") or name)
                steps.append(ast.ImportFrom(source, [ast.alias(self._name(name), local)], 0))
            elif part.type == "identifier":
                steps.append(ast.Import([ast.alias(source, self._name(part))]))
            else:
                pending += _children(part)
        return steps
