"""Where each name in a syntax tree is given a value, and where it is used."""

import ast
from collections import defaultdict
from collections.abc import Iterator

_MOST_NODES, _DEEPEST = 40_000, 100
UNPACKED = "%"
"""Starts the name that a translation gives to a value which a pattern takes apart."""
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp)
Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class TooComplex(Exception):
    """The code is past a limit on its size, or on the work of reading it."""


class Names:
    """Order is not tracked, so a name stands for every value that it is ever given."""

    def __init__(self, root: ast.AST) -> None:
        self.nodes: list[ast.AST] = []
        self.parents: dict[ast.AST, ast.AST] = {}
        self.bindings: dict[str, list[ast.AST]] = defaultdict(list)
        self.uses: dict[str, list[ast.Name]] = defaultdict(list)
        self._shared: set[str] = set()
        self._own: dict[tuple[ast.AST, str], list[ast.AST]] = {}
        pending = [(root, 0)]
        while pending:
            node, depth = pending.pop()
            if depth > _DEEPEST or len(self.nodes) > _MOST_NODES:
                raise TooComplex
            self.nodes.append(node)
            for child in reversed(list(ast.iter_child_nodes(node))):
                if not isinstance(child, ast.expr_context | ast.operator):
                    self.parents[child] = node
                    pending.append((child, depth + 1))
            self._note(node)

    def _note(self, node: ast.AST) -> None:
        match node:
            case ast.Name(ctx=ast.Load()):
                self.uses[node.id].append(node)
            case ast.Global() | ast.Nonlocal():
                self._shared.update(node.names)
            case ast.NamedExpr():  # in a generator, it may run at any later time
                self._shared.add(node.target.id)
            case _ if name := _name_bound_by(node):
                self.bindings[name].append(node)
                if scope := self._scope_opened_for(node):
                    self._own.setdefault((scope, name), [])
                for outer in self.ancestors(node):
                    if (outer, name) in self._own:
                        self._own[outer, name].append(node)

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while parent := self.parents.get(node):
            yield parent
            node = parent

    def _scope_opened_for(self, binding: ast.AST) -> ast.AST | None:
        """The function or loop whose parameter or variable it is."""
        outer = (each for each in self.ancestors(binding) if not isinstance(each, ast.Tuple))
        parent = next(outer)
        if isinstance(parent, ast.arguments | ast.comprehension):
            return self.parents[parent]
        return parent if isinstance(parent, ast.For) and isinstance(binding, ast.Name) else None

    def own_bindings(self, use: ast.Name) -> list[ast.AST]:
        """Inside a function or loop that sets the name on entry, no binding outside counts."""
        inner: ast.AST = use
        is_deferred = False
        for outer in self.ancestors(use) if use.id not in self._shared else ():
            if own := self._own.get((outer, use.id)):
                if isinstance(outer, ast.For):
                    is_inside = isinstance(inner, ast.stmt) and not (is_deferred or outer.orelse)
                elif isinstance(outer, COMPREHENSIONS):
                    first = outer.generators[0].iter
                    is_inside = first is not use and first not in self.ancestors(use)
                else:
                    is_inside = isinstance(inner, ast.stmt) or inner is getattr(outer, "body", None)
                if is_inside:
                    return own
            if isinstance(outer, ast.ClassDef):  # its names are looked up by other rules
                break
            is_deferred |= isinstance(outer, (*FUNCTIONS, ast.GeneratorExp))
            inner = outer
        return []

    def call_of(self, node: ast.AST) -> ast.Call | None:
        """The call in which it is the function."""
        parent = self.parents.get(node)
        return parent if isinstance(parent, ast.Call) and parent.func is node else None

    def calls_to(self, function: Function) -> list[ast.Call] | None:
        """Every call of a function, unless something else may call it too."""
        parent = self.parents[function]
        if not isinstance(function, ast.Lambda):
            name, holder = "" if function.decorator_list else function.name, parent
        elif isinstance(parent, ast.Assign) and len(parent.targets) == 1:
            name, holder = getattr(parent.targets[0], "id", ""), parent
        else:
            return None
        if not name or self.is_in_class(holder):
            return None
        calls = [call for use in self.uses.get(name, ()) if (call := self.call_of(use))]
        return calls if len(calls) == len(self.uses.get(name, ())) else None

    def is_in_class(self, node: ast.AST) -> bool:
        """Whether a name that is bound here becomes an attribute of a class."""
        for outer in (node, *self.ancestors(node)):
            if isinstance(outer, (*FUNCTIONS, ast.ClassDef)):
                return isinstance(outer, ast.ClassDef)
        return False


def _name_bound_by(node: ast.AST) -> str | None:
    match node:
        case ast.Name():
            return node.id
        case ast.arg():
            return node.arg
        case ast.alias():
            return node.asname or node.name.partition(".")[0]
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return node.name
        case ast.ExceptHandler() | ast.MatchAs() | ast.MatchStar():
            return node.name
        case ast.MatchMapping():
            return node.rest
    return None
