"""What each expression in a syntax tree may stand for, as far as the code itself says."""

import ast
from dataclasses import replace

from backburn.analysis.inline import results
from backburn.analysis.inline.language import Call, Language, is_spread
from backburn.analysis.inline.names import FUNCTIONS, Function, Names, TooComplex
from backburn.analysis.inline.values import (
    ANYTHING,
    CLASS,
    FUNCTION,
    Items,
    Number,
    Ref,
    Value,
    Values,
    combined,
    concatenated,
    element_at,
    elements,
    list_of,
    union,
)
from backburn.analysis.unknown import UNKNOWN

_MOST_WORK, _DEEPEST = 200_000, 60
_CHARACTERS_PER_STEP = 32
# These call a function with each element.
_VISITS = set("forEach map flatMap filter find some every".split())
_APPENDS = {"append", "push", "add"}
_KEEP_A_LIST = {*_VISITS, *"items keys values get index count length includes join slice".split()}
_ONLY_READ_A_LIST = set("print len sorted list set tuple enumerate reversed zip any all".split())


class Evaluation:
    def __init__(
        self, names: Names, language: Language, arguments: list[str], declared: frozenset[str]
    ) -> None:
        """`declared` has the names that hide a built-in one throughout the code."""
        self._names, self._language, self._declared = names, language, declared
        self._arguments = Items(tuple((each,) for each in arguments), is_exact=True)
        self._known: dict[ast.AST, Values] = {}
        self._open: set[ast.AST] = set()
        self.work = 0
        self.circular: set[ast.AST] = set()
        """Whatever was worked out from one of these took it for unknown."""

    def of(self, node: ast.AST) -> Values:
        """For an expression, or for the place where a name is bound."""
        if node in self._open or len(self._open) > _DEEPEST:
            self.circular.add(node)
            return ANYTHING
        if node not in self._known:
            self._open.add(node)
            self._known[node] = self._evaluate(node)
            self._open.remove(node)
        values = self._known[node]
        self._spend(1 + sum(map(_size, values)))
        return values

    def _spend(self, work: int) -> None:
        self.work += work
        if self.work > _MOST_WORK:
            raise TooComplex

    def call(self, node: ast.Call, name: str) -> Call:
        """A name that starts with a dot is a method's."""
        given = [self.of(each) for each in node.args]
        if name.startswith(".") and isinstance(node.func, ast.Attribute):
            given.insert(0, self.of(node.func.value))
        keywords = {each.arg: self.of(each.value) for each in node.keywords if each.arg}
        return Call(name, given, keywords, is_spread(node))

    def _evaluate(self, node: ast.AST) -> Values:
        match node:
            case ast.Constant(value=str(text)):
                return (text,)
            case ast.Constant(value=bytes(data)):
                return (data.decode("latin-1"),)
            case ast.Constant(value=int(number)) if abs(number) > 2**64:
                return (Number(),)
            case ast.Constant():
                return (Number(str(node.value)),)
            case ast.Name(ctx=ast.Load()):
                return self._name(node)
            case ast.Name() | ast.Tuple(ctx=ast.Store()) | ast.List(ctx=ast.Store()):
                return self._assigned(node)
            case ast.arg():
                return self._parameter(node)
            case ast.alias():
                return self._imported(node)
            case ast.Attribute():
                return union(self.member(value, node.attr) for value in self.of(node.value))
            case ast.Call():
                return self._result(node)
            case ast.Subscript():
                return self._subscript(node)
            case ast.JoinedStr():
                return concatenated(*map(self.of, node.values))
            case ast.FormattedValue(conversion=-1, format_spec=None) | ast.Await():
                return self.of(node.value)
            case ast.FormattedValue() if all(isinstance(v, Number) for v in self.of(node.value)):
                return results.formatted_number(node.format_spec)
            case ast.BinOp():
                return results.operation(node.op, self.of(node.left), self.of(node.right))
            case ast.Lambda():
                return (FUNCTION,)
            case ast.IfExp():
                return union([self.of(node.body), self.of(node.orelse)])
            case ast.BoolOp():
                return union(map(self.of, node.values))
            case ast.List() | ast.Tuple() | ast.Set():
                is_exact = not any(isinstance(each, ast.Starred) for each in node.elts)
                is_exact &= not isinstance(node, ast.Set)
                held = tuple(map(self.of, node.elts))
                return (Items(held, is_exact=is_exact, is_fixed=isinstance(node, ast.Tuple)),)
            case ast.Starred():
                return elements(self.of(node.value))
            case ast.Dict():
                pairs = list(zip(node.keys, node.values, strict=True))
                keys = tuple(self.of(key) if key else self._spread(value) for key, value in pairs)
                held = tuple(self.of(value) if key else ANYTHING for key, value in pairs)
                return (Items(held, keys, is_exact=True),)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp():
                return list_of(self.of(node.elt))
        return ANYTHING

    def _spread(self, node: ast.expr) -> Values:
        """The keys that `**node` adds. The environment stands for its own."""
        values = self.of(node)
        return values if values == (Ref(self._language.environment),) else ANYTHING

    def _name(self, use: ast.Name) -> Values:
        own = self._names.own_bindings(use)
        bindings = own or self._names.bindings.get(use.id, [])
        values = union(map(self.of, bindings))
        builtin = None if own or use.id in self._declared else self._language.builtin(use.id)
        if builtin and not (bindings and self._language.is_harmless(builtin)):
            values = union([values, self._resolved(builtin)])
        elif not bindings:
            stars = [ref for alias in self._names.bindings.get("*", ()) for ref in self.of(alias)]
            values = union(self.member(ref, use.id) for ref in stars) or (Ref(f"unbound.{use.id}"),)
        if any(isinstance(value, Items) for value in values):
            return self._after_changes(use.id, values)
        return values

    def _after_changes(self, name: str, values: Values) -> Values:
        """A list is what it was made with only if no use of its name could change it."""
        added: list[Values] = []
        uses = self._names.uses[name]
        self._spend(len(uses))
        for use in uses:
            parent = self._names.parents[use]
            call = self._names.call_of(parent)
            if isinstance(parent, ast.Attribute) and parent.attr in _APPENDS and call:
                added += map(self.of, call.args)
            elif not self._only_reads(use):
                return union([(v for v in values if not isinstance(v, Items)), ANYTHING])
        return tuple(_with_added(value, added) for value in values)

    def _only_reads(self, use: ast.AST) -> bool:
        match self._names.parents[use]:
            case ast.Subscript(ctx=context) | ast.Starred(ctx=context):
                return isinstance(context, ast.Load)
            case ast.Attribute(attr=method, ctx=ast.Load()):
                return method in _KEEP_A_LIST
            case ast.Call(func=ast.Name(id=name)) if name in _ONLY_READ_A_LIST:
                return name not in self._names.bindings
            case ast.Call(func=ast.Attribute(attr="join", value=ast.Constant())):
                return True
            case ast.Call(func=function):
                known = self._language.functions
                return all(isinstance(v, Ref) and v.name in known for v in self.of(function))
            case ast.For() | ast.comprehension() | ast.Compare() | ast.FormattedValue() | ast.If():
                return True
            case ast.UnaryOp() | ast.BinOp():
                return True
        return False

    def _assigned(self, target: ast.AST) -> Values:
        match parent := self._names.parents[target]:
            case ast.Assign(targets=[_]) | ast.AnnAssign() | ast.NamedExpr():
                values = self.of(parent.value) if parent.value else ()
                is_shared = isinstance(parent, ast.NamedExpr)
                return tuple(UNKNOWN if is_shared and isinstance(v, Items) else v for v in values)
            case ast.withitem():
                return self.of(parent.context_expr)
            case ast.For() | ast.comprehension():
                return elements(self.of(parent.iter))
            case ast.AugAssign() if all(isinstance(v, Number) for v in self.of(parent.value)):
                # A text that is multiplied repeats itself.
                return (Number(),) if isinstance(parent.op, ast.Add | ast.Sub) else ANYTHING
            case ast.Tuple() | ast.List():
                whole = self.of(parent)
                if any(isinstance(each, ast.Starred) for each in parent.elts):
                    return elements(whole)
                position = next(n for n, each in enumerate(parent.elts) if each is target)
                self._spend(position)
                is_mapping = any(isinstance(v, Items) and v.keys is not None for v in whole)
                return ANYTHING if is_mapping else element_at(whole, (Number(str(position)),))
        return ANYTHING

    def _parameter(self, parameter: ast.arg) -> Values:
        function = next(f for f in self._names.ancestors(parameter) if isinstance(f, FUNCTIONS))
        listed = function.args.args
        self._spend(len(listed))
        if parameter not in listed or function.args.posonlyargs:
            return ANYTHING
        position = listed.index(parameter)
        if visited := self._visited_by(function):
            return elements(self.of(visited)) if position == 0 and len(listed) < 3 else ANYTHING
        calls = self._names.calls_to(function)
        if not calls or any(map(is_spread, calls)):
            return ANYTHING
        given = [each for call in calls for each in call.args[position : position + 1]]
        given += [k.value for call in calls for k in call.keywords if k.arg == parameter.arg]
        defaults, from_end = function.args.defaults, len(listed) - position
        if from_end <= len(defaults):
            given.append(defaults[-from_end])
        return union(map(self.of, given)) or ANYTHING

    def _visited_by(self, function: Function) -> ast.expr | None:
        match self._names.parents[function]:
            case ast.Call(func=ast.Attribute(value=visited, attr=method)) if method in _VISITS:
                return visited
        return None

    def _imported(self, alias: ast.alias) -> Values:
        statement, module = self._names.parents[alias], self._language.module
        if not isinstance(statement, ast.ImportFrom):
            return (module(alias.name if alias.asname else alias.name.partition(".")[0]),)
        source = module("." * statement.level + (statement.module or ""))
        return (source,) if alias.name == "*" else self.member(source, alias.name)

    def member(self, value: Value, name: str) -> Values:
        if isinstance(value, Ref) and value not in (CLASS, FUNCTION):
            return self._resolved(self._language.member(value, name))
        if isinstance(value, str) and name in results.PATH_PARTS:
            return combined(results.PATH_PARTS[name], (value,))
        return ANYTHING

    def _resolved(self, ref: Ref) -> Values:
        return self._language.constants.get(ref.name, (ref,))

    def _subscript(self, node: ast.Subscript) -> Values:
        whole, language = self.of(node.value), self._language
        if whole == (Ref(language.environment),):
            return results.variable(Call("", [self.of(node.slice)], {}))
        if whole == (Ref(language.arguments),):
            whole = (self._arguments,)
        if isinstance(node.slice, ast.Slice):
            return (
                list_of(elements(whole)) if all(isinstance(v, Items) for v in whole) else ANYTHING
            )
        return element_at(whole, self.of(node.slice))

    def _result(self, node: ast.Call) -> Values:
        language = self._language
        found: list[Values] = []
        for function in self.of(node.func):
            name = function.name if isinstance(function, Ref) else f".{_method_of(node)}"
            if name in language.importers:
                modules = self.call(node, name).texts(0)
                found.append(tuple(map(language.module, modules)))
            elif name in language.results:
                call = self.call(node, name)
                found.append(ANYTHING if call.is_spread else language.results[name](call))
            elif name in language.objects or (isinstance(function, Ref) and function.is_library):
                found.append((Ref(f"{name[:256]}()"),))
            else:
                found.append(ANYTHING)
        return union(found)


def _method_of(call: ast.Call) -> str:
    return call.func.attr if isinstance(call.func, ast.Attribute) else ""


def _with_added(value: Value, added: list[Values]) -> Value:
    """A list inside it could be changed through another name, so only its texts are kept."""
    if not isinstance(value, Items):
        return value
    held = tuple(tuple(map(_flattened, group)) for group in (*value.elements, *added))
    return replace(value, elements=held, is_exact=value.is_exact and not added)


def _flattened(value: Value) -> Value:
    if not isinstance(value, Items):
        return value
    if not value.is_fixed:
        return UNKNOWN
    held = (tuple(UNKNOWN if isinstance(v, Items) else v for v in each) for each in value.elements)
    return replace(value, elements=tuple(held))


def _size(value: Value) -> int:
    if isinstance(value, Items):
        return 1 + sum(map(len, value.elements)) // 4
    return len(value) // _CHARACTERS_PER_STEP if isinstance(value, str) else 1
