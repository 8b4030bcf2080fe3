"""From a syntax tree to its actions.

Whatever can touch the world outside the process has to be called where it is named, or through a
plain variable, so that its arguments can be read. Any other use of it is unresolved.
"""

import ast
import re

from backburn.analysis.inline import libraries
from backburn.analysis.inline.actions import Actions
from backburn.analysis.inline.evaluation import Evaluation
from backburn.analysis.inline.language import Act, Call, Language
from backburn.analysis.inline.names import UNPACKED, Names, TooComplex
from backburn.analysis.inline.values import CLASS, Number, Ref, Values, is_literal, texts
from backburn.analysis.unknown import UNKNOWN

_SHOW = re.compile(r"builtins\.(?:print|repr|dir|help|len)|pprint\.pprint|console\.\w+")
# These tell what something is, and not what it holds.
_ONLY_LOOK = re.compile(
    r"builtins\.(?:dir|hasattr|callable|isinstance|len)|inspect\.(?:signature|get\w+)"
)
_MAY_BE_SHOWN = {"__dict__", "__class__", "__mro__", "__bases__"}
# With these, code can spell an address or a path that no reader of it would see.
_DECODES = re.compile(
    r"(?i)\w*(?:decode\w*|decompress|inflate\w*)|a2b_\w+|unhexlify|fromhex|chr|atob|from(?:char)?code\w*"
    r"|unquote\w*|unescape|translate|reversed?|bytes|bytearray"
)


def read(
    root: ast.AST, language: Language, arguments: list[str], declared: frozenset[str] = frozenset()
) -> Actions:
    """`arguments` are those that the program finds in its own list of them."""
    actions = Actions()
    try:
        names = Names(root)
    except TooComplex:
        return Actions(found={"unresolved"})
    evaluation = Evaluation(names, language, arguments, declared)
    try:
        _Reader(actions, names, language, evaluation).read()
    except (TooComplex, RecursionError):
        actions.doubt()
    actions.work = evaluation.work
    return actions


class _Reader:
    def __init__(
        self, actions: Actions, names: Names, language: Language, evaluation: Evaluation
    ) -> None:
        self._actions, self._names, self._language = actions, names, language
        self._evaluation, self._of = evaluation, evaluation.of
        self._called: set[str] = set()
        self._decodes = self._computes_a_member = False

    def read(self) -> None:
        actions = self._actions
        for node in self._names.nodes:
            self._check(node)
        for node in list(self._evaluation.circular):
            if any(map(self._is_powerful, self._refs(node))):
                actions.doubt()
        if self._decodes and (
            actions.calls_a_library or actions.started or self._computes_a_member
        ):
            actions.doubt()
        if actions.calls_a_library:
            libraries.check_names(actions, self._called)

    def _refs(self, node: ast.AST) -> list[Ref]:
        return [value for value in self._of(node) if isinstance(value, Ref)]

    def _is_powerful(self, ref: Ref) -> bool:
        return not (ref.is_library or self._language.is_harmless(ref))

    def _check(self, node: ast.AST) -> None:
        match node:
            case ast.alias():
                is_followed = node.name != "*" and not self._names.is_in_class(node)
                if not is_followed and any(map(self._is_powerful, self._refs(node))):
                    self._actions.doubt()
                self._check_module(self._refs(node))
            case ast.Attribute():
                self._check_member(node)
            case ast.Subscript():
                self._check_subscript(node)
            case ast.Call():
                self._check_call(node)
            case ast.AugAssign(target=ast.Name(id=name), op=ast.BitOr()):  # it may set variables
                bound = map(self._of, self._names.bindings[name])
                if any(Ref(self._language.environment) in values for values in bound):
                    self._actions.doubt()
            case ast.MatchClass(kwd_attrs=[_, *_]):  # it reads attributes by name
                self._actions.doubt()
        if isinstance(node, ast.expr) and isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
            for ref in self._refs(node):
                self._check_use(node, ref)
            if isinstance(node, ast.Constant | ast.JoinedStr | ast.BinOp | ast.Call):
                self._note_texts(node)

    def _check_module(self, modules: list[Ref]) -> None:
        for module in modules:
            libraries.check_module(self._actions, module.name)

    def _note_texts(self, node: ast.expr) -> None:
        if isinstance(self._names.parents[node], ast.Expr) or self._is_only_shown(node):
            return
        spelled = [each for each in self._of(node) if isinstance(each, str) and each != UNKNOWN]
        self._actions.texts += spelled
        if self._language.indexes_members and any(
            map(self._language.reflection.fullmatch, spelled)
        ):
            self._actions.doubt()

    def _is_only_shown(self, node: ast.AST, functions: re.Pattern[str] = _SHOW) -> bool:
        parent = self._names.parents[node]
        while isinstance(parent, ast.JoinedStr | ast.FormattedValue):
            node, parent = parent, self._names.parents[parent]
        if not isinstance(parent, ast.Call) or parent.func is node:
            return False
        called = self._of(parent.func)
        return all(isinstance(each, Ref) and functions.fullmatch(each.name) for each in called)

    def _check_use(self, node: ast.expr, ref: Ref) -> None:
        language, parent = self._language, self._names.parents[node]
        is_extended = isinstance(parent, ast.Attribute)  # the longer name is checked in its turn
        if ref.is_library:
            is_version = re.search(r"(?i)\.(?:__\w+__|version)$|\.json(?:\.|$)", ref.name)
            is_used = not (is_extended or is_version or self._is_followed(node, ref))
            is_import = isinstance(node, ast.Call) and not ref.name.endswith("()")
            self._actions.calls_a_library |= is_used and not is_import
            if is_used and not self._names.call_of(node):
                self._actions.settings_read.append(ref.name.rpartition(".")[2])
        elif ref.name.startswith(f"{language.environment}.") and language.indexes_members:
            self._actions.variables_read.append(ref.name.split(".")[2])
        elif language.is_harmless(ref) or is_extended or self._is_followed(node, ref):
            return
        elif ref.name == language.environment:
            is_looked_into = _is_searched(node, parent) or _is_indexed(node, parent)
            if not (is_looked_into or self._is_passed_to_a_program(node)):
                self._actions.variables_read.append(UNKNOWN)
        elif ref.name == language.arguments:
            is_read = isinstance(getattr(parent, "ctx", None), ast.Load) and _is_indexed(
                node, parent
            )
            if not (is_read or self._is_only_shown(node)):
                self._actions.doubt()
        elif call := self._names.call_of(node):
            if ref.name in language.functions:
                self._act(language.functions[ref.name], self._evaluation.call(call, ref.name))
            elif ref.name in language.importers:
                self._check_module(self._refs(call))
                # Further arguments change which module Python returns.
                given = self._evaluation.call(call, ref.name)
                is_plain = language.indexes_members or (len(call.args) == 1 and not call.keywords)
                names = "".join(given.texts(0))
                if UNKNOWN in names or not is_plain or ("__import__" in ref.name and "." in names):
                    self._actions.doubt()
            else:
                self._actions.doubt()
        elif ref.name.startswith("unbound.") or not self._may_be_passed(node, ref):
            self._actions.doubt()

    def _is_passed_to_a_program(self, node: ast.expr) -> bool:
        """As the `env` of a `subprocess` call, whose program would inherit it anyway."""
        parent = self._names.parents[node]
        if isinstance(parent, ast.Dict) and parent.keys[0] is None and parent.values[0] is node:
            parent = self._names.parents[parent]
        if not (isinstance(parent, ast.keyword) and parent.arg == "env"):
            return False
        call = self._names.parents[parent]
        called = self._of(call.func) if isinstance(call, ast.Call) else ()
        return bool(called) and all(
            isinstance(each, Ref) and each.name.startswith("subprocess.") for each in called
        )

    def _may_be_passed(self, node: ast.expr, ref: Ref) -> bool:
        parent = self._names.parents[node]
        if isinstance(parent, ast.Await):  # it has the same value, and is checked in its turn
            return True
        if isinstance(parent, ast.UnaryOp) or self._is_only_shown(node, _ONLY_LOOK):
            return True
        if isinstance(parent, ast.Expr):  # `node -p` prints it
            is_statement = isinstance(node, ast.Call | ast.Await)
            return is_statement and not self._holds_the_environment(ref)
        if isinstance(parent, ast.withitem):
            is_plain = isinstance(parent.optional_vars, ast.Name | None)
            return is_plain and not self._names.is_in_class(parent)
        # What a function of the tables has made may be handed to another.
        if isinstance(parent, ast.Call) and ref.name.endswith("()"):
            called = self._of(parent.func)
            return all(isinstance(f, Ref) and f.name in self._language.functions for f in called)
        return False

    def _holds_the_environment(self, ref: Ref) -> bool:
        """Whether printing it shows every variable, as `node -p` may with any statement's value."""
        language = self._language
        return language.indexes_members and f"{language.environment}.".startswith(f"{ref.name}.")

    def _is_followed(self, node: ast.expr, ref: Ref) -> bool:
        """Whether it is only given to a plain variable, whose uses are checked in its place."""
        match self._names.parents[node]:
            case ast.Assign(targets=[ast.Name(id=name)]) as assignment:
                is_unpacked = name.startswith(UNPACKED)
                may_be_printed = self._holds_the_environment(ref) and not is_unpacked
                return not (may_be_printed or self._names.is_in_class(assignment))
        return False

    def _act(self, act: Act, call: Call) -> None:
        if call.is_spread:
            self._actions.doubt()
        act(self._actions, call)

    def _check_member(self, node: ast.Attribute) -> None:
        language, owners = self._language, self._of(node.value)
        is_tabled = all(isinstance(each, Ref) and not each.is_library for each in owners)
        if not isinstance(node.ctx, ast.Load):
            self._check_change(node, (node.attr,))
        if language.reflection.fullmatch(node.attr):
            is_named = getattr(self._names.parents[node], "attr", "") in ("__name__", "name")
            is_known = is_tabled and not node.attr.startswith("__") and not language.indexes_members
            is_powerful = any(map(self._is_powerful, self._refs(node.value)))
            is_shown = node.attr in _MAY_BE_SHOWN and self._is_only_shown(node) and not is_powerful
            if not (is_known or is_named or is_shown or _is_inherited(node)):
                self._actions.doubt()
        if node.attr in language.methods:
            self._check_method(node, owners)

    def _check_method(self, node: ast.Attribute, owners: Values) -> None:
        names = [each.name for each in owners if isinstance(each, Ref) and not each.is_library]
        call = self._names.call_of(node)
        # Through a class, the object is an argument like the others.
        if any(name == CLASS.name or name.startswith("pathlib.") for name in names):
            self._actions.doubt()
        elif len(names) == len(owners):
            return  # the tables know these by their full names
        elif call:
            method = self._language.methods[node.attr]
            self._act(method, self._evaluation.call(call, f".{node.attr}"))
        else:
            self._actions.doubt()

    def _check_change(self, node: ast.Attribute | ast.Subscript, keys: tuple[str, ...]) -> None:
        """Changing a part of the standard library would make the tables wrong."""
        parent = self._names.parents[node]
        for owner in self._refs(node.value):
            if owner.name == self._language.environment:
                values = texts(self._of(parent.value)) if isinstance(parent, ast.Assign) else [""]
                self._actions.variables_set += [(key, each) for key in keys[:8] for each in values]
                if len(keys) > 8 or isinstance(parent, ast.AugAssign | ast.Tuple):
                    self._actions.doubt()
            elif not owner.is_library and not any(
                f"{owner.name}.{key}" in ("sys.path", "sys.stdout", "process.exitCode")
                for key in keys
            ):
                self._actions.doubt()

    def _check_subscript(self, node: ast.Subscript) -> None:
        keys = self._of(node.slice)
        if not isinstance(node.ctx, ast.Load):
            self._check_change(node, tuple(texts(keys)))
        elif Ref(self._language.environment) in self._of(node.value):
            self._actions.variables_read += texts(keys)
        if isinstance(node.slice, ast.Slice):
            self._decodes |= node.slice.step is not None and is_literal(self._of(node.value))
        elif self._language.indexes_members and not all(isinstance(k, Number) for k in keys):
            self._computes_a_member = True
            if self._names.call_of(node) or self._is_called_by_name(node):
                self._actions.doubt()

    def _is_called_by_name(self, node: ast.expr) -> bool:
        match self._names.parents[node]:
            case ast.Assign(targets=[ast.Name(id=name)]):
                return any(map(self._names.call_of, self._names.uses.get(name, ())))
        return False

    def _check_call(self, node: ast.Call) -> None:
        functions = self._refs(node.func)
        names = {function.name.rpartition(".")[2] for function in functions}
        self._called |= {function.name for function in functions}
        if isinstance(node.func, ast.Attribute) and len(functions) < len(self._of(node.func)):
            names.add(node.func.attr)
            self._called.add(node.func.attr)
        # As a statement it only checks syntax. Its result could be made into a function.
        is_kept = not isinstance(self._names.parents[node], ast.Expr)
        if is_kept and Ref("builtins.compile") in functions:
            self._actions.doubt()
        if CLASS in functions:  # it may be a file's, and open another
            self._actions.doubt()
        if any(map(_DECODES.fullmatch, names)) or Ref("Buffer.from") in functions:
            given = self._evaluation.call(node, ".").given
            self._decodes |= "chr" in names or any(
                is_literal(each) for each in given[:2] if each != ("utf-8",)
            )
        for function in functions:
            if function.is_library:
                libraries.check_call(self._actions, self._evaluation.call(node, function.name))


def _is_searched(node: ast.AST, parent: ast.AST) -> bool:
    match parent:
        case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[searched]):
            return searched is node
    return False


def _is_inherited(node: ast.Attribute) -> bool:
    match node:
        case ast.Attribute(attr="__init__", value=ast.Call(func=ast.Name(id="super"), args=[])):
            return True
    return False


def _is_indexed(node: ast.AST, parent: ast.AST) -> bool:
    return isinstance(parent, ast.Subscript) and parent.value is node
