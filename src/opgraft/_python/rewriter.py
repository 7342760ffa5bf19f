"""Rewriting a function, so that it tells `h`, a `Hooks`, of whatever reaches beyond its locals.

    x = scale * self.w[i]      x = h.binary("mul", h.globals["scale"], h.item(h.at(self).w)[i])
    for a, b in f(x): ...      for a, b in h.iterate(h.callee(h.globals["f"])(x), (None, None)): ...

The order of evaluation and the line numbers stay. A function that is defined inside is left as it
is, and is rewritten when it is called.
"""

from __future__ import annotations
import __future__

import ast
import copy
import functools
import itertools
import pickle
import warnings
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any, NamedTuple, TypeVar

from opgraft._core.process.locks import Lock
from opgraft._python.source import Definition, definition_of, vouch_for

HOOKS = "__hooks__"
Pattern = tuple["Pattern", ...] | None  # How a target unpacks what it is given.
Node = TypeVar("Node", bound=ast.AST)

OPERATORS = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.Mod: "mod",
    ast.FloorDiv: "floordiv",
    ast.Pow: "pow",
    ast.MatMult: "matmul",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.USub: "neg",
    ast.UAdd: "pos",
    ast.Invert: "invert",
}
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_REMEMBERED = 4096
_parsing = Lock()  # Python 3.11 loses count of its depth if two threads build syntax trees.


class _Unsupported(Exception):
    """The function binds an outer variable by a statement that cannot be redirected."""


class _Known:
    """Stands for a function in a cache. Equal code from another file has other lines."""

    def __init__(self, function: FunctionType) -> None:
        self.function: FunctionType | None = function
        self._key = function.__code__, function.__code__.co_filename

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Known) and self._key == other._key


class _Rewritten(NamedTuple):
    definition: Definition
    code: CodeType
    has_loops: bool


def _found(function: FunctionType) -> _Rewritten | None:
    with _parsing.here():
        return _rewritten(_Known(function))


def rewritten_code(function: FunctionType) -> CodeType | None:
    """Code that has `HOOKS` among its free variables, or None if there is no source to go by."""
    return found.code if (found := _found(function)) else None


def syntax_of(function: FunctionType) -> Definition | None:
    return found.definition if (found := _found(function)) else None


def has_loops(function: FunctionType) -> bool:
    return found.has_loops if (found := _found(function)) else False


@functools.lru_cache(_REMEMBERED)
def _rewritten(known: _Known) -> _Rewritten | None:
    function, known.function = known.function, None  # The cache must not keep its closure alive.
    assert function is not None
    if (definition := definition_of(function)) is None:
        return None
    code = function.__code__
    try:
        body = _Rewriter(definition, code).function()
    except (_Unsupported, RecursionError):
        return None
    # The class mangles private names as the original did, and hides the function's own name.
    outer = ", ".join(dict.fromkeys([HOOKS, *code.co_freevars]))
    module: Any = ast.parse(f"def outer({outer}):\n class _____{_class_of(code)}: pass")
    module.body[0].body[0].body = [body]
    flags = code.co_flags & __future__.annotations.compiler_flag
    with warnings.catch_warnings(action="ignore"):
        compiled = compile(ast.fix_missing_locations(module), code.co_filename, "exec", flags, True)
    for name in "outer", f"_____{_class_of(code)}", code.co_name:
        compiled = next(x for x in compiled.co_consts if getattr(x, "co_name", None) == name)
    vouch_for(compiled := _renamed(compiled, compiled.co_qualname, code.co_qualname))
    loops = ast.For | ast.While | ast.comprehension
    return _Rewritten(definition, compiled, any(isinstance(x, loops) for x in ast.walk(definition)))


def _class_of(code: CodeType) -> str:
    """The name of the innermost class around a function, or ""."""
    parts = code.co_qualname.split(".")
    classes = [a for a, b in itertools.pairwise(parts) if "<locals>" not in (a, b)]
    return classes[-1].lstrip("_") if classes and classes[-1].isidentifier() else ""


def _renamed(code: CodeType, old: str, new: str) -> CodeType:
    inner = (_renamed(x, old, new) if isinstance(x, CodeType) else x for x in code.co_consts)
    return code.replace(co_consts=tuple(inner), co_qualname=code.co_qualname.replace(old, new, 1))


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """All inside `node` that can bind a name in its scope."""
    for child in ast.iter_child_nodes(node):
        if not (isinstance(node, ast.comprehension) and child is node.target):
            yield child
            if not isinstance(child, _SCOPES):
                yield from _own_nodes(child)


def _bound_by_statement(node: ast.AST) -> str | None:
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    if isinstance(node, ast.NamedExpr):
        return node.target.id
    return getattr(node, "rest", None) or getattr(node, "name", None)


def _pattern(target: ast.expr) -> Pattern:
    if not isinstance(target, ast.Tuple | ast.List):
        return None
    before_star = itertools.takewhile(lambda x: not isinstance(x, ast.Starred), target.elts)
    return tuple(map(_pattern, before_star))


class _Rewriter(ast.NodeTransformer):
    def __init__(self, definition: Definition, code: CodeType) -> None:
        self._definition = pickle.loads(
            pickle.dumps(definition)
        )  # `deepcopy` takes five times as long.
        self._code = code
        nodes = list(_own_nodes(definition))
        declared = {n for x in nodes if isinstance(x, ast.Global | ast.Nonlocal) for n in x.names}
        by_statements = set(filter(None, map(_bound_by_statement, nodes)))
        if declared & by_statements:
            raise _Unsupported
        stored = {x.id for x in nodes if isinstance(x, ast.Name) and type(x.ctx) is not ast.Load}
        parameters = {x.arg for x in nodes if isinstance(x, ast.arg)}
        self._locals = (parameters | stored | by_statements) - declared
        self._temporaries = (f"__kept{number}__" for number in itertools.count())

    def function(self) -> ast.stmt:
        node = self._definition
        node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
        for parameter in ast.walk(node.args):
            if isinstance(parameter, ast.arg):
                parameter.annotation = None
        if isinstance(node, ast.Lambda):
            node.body = self.visit(node.body)
            return ast.copy_location(ast.Expr(node), node)
        vars(node).update(decorator_list=[], returns=None, type_params=[])
        node.body = self.generic_visit(ast.Module(node.body, [])).body  # type: ignore[attr-defined]
        return node

    def _hook(self, name: str, at: ast.AST, *arguments: object) -> ast.expr:
        given = [x if isinstance(x, ast.expr) else ast.Constant(x) for x in arguments]  # type: ignore[arg-type]
        return ast.copy_location(ast.Call(self._member(name), given, []), at)

    def _member(self, name: str) -> ast.expr:
        return ast.Attribute(ast.Name(HOOKS, ast.Load()), name, ast.Load())

    def _through(self, hook: str, node: Node, field: str, *others: object) -> Node:
        """`node`, rewritten, with one of its operands passed through a hook."""
        self.generic_visit(node)
        operand = getattr(node, field)
        setattr(node, field, self._hook(hook, operand, operand, *others))
        return node

    # Variables, attributes and items.

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id in self._locals or node.id == "__debug__":
            return node
        name, owner = node.id, _class_of(self._code)
        if owner and name.startswith("__") and not name.endswith("__"):
            name = f"_{owner}{name}"
        scope = self._member("cells" if name in self._code.co_freevars else "globals")
        return ast.copy_location(ast.Subscript(scope, ast.Constant(name), node.ctx), node)

    def visit_Global(self, node: ast.stmt) -> ast.stmt:
        return ast.copy_location(ast.Pass(), node)

    visit_Nonlocal = visit_Global

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        return self._through("at", node, "value")

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        return self._through("item", node, "value")

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        patterns = [x for x in map(_pattern, node.targets) if x is not None]
        if not patterns or (isinstance(node.value, ast.Tuple) and not any(patterns[0])):
            return self.generic_visit(node)  # type: ignore[return-value]
        if len(node.targets) > 1:
            return self._through("use", node, "value")
        return self._through("iterate", node, "value", None, patterns[0])

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        plain = ast.Pass() if node.value is None else ast.Assign([node.target], node.value)
        return self.visit(ast.copy_location(plain, node))

    def visit_AugAssign(self, node: ast.AugAssign) -> list[ast.stmt]:
        """What holds the target is evaluated once, so it is kept in a variable."""
        target: Any = self.visit(node.target)
        lines: list[ast.stmt] = []

        def kept(value: ast.expr) -> ast.expr:
            name = next(self._temporaries)
            lines.append(ast.Assign([ast.Name(name, ast.Store())], value))
            return ast.Name(name, ast.Load())

        if not isinstance(target, ast.Name):
            target.value = kept(target.value)
        if isinstance(target, ast.Subscript):
            target.slice = kept(ast.Subscript(self._member("key"), target.slice, ast.Load()))
        old = copy.copy(target)
        old.ctx = ast.Load()
        is_count = type(node.op) is ast.Add and type(getattr(node.value, "value", None)) is int
        if is_count and not isinstance(target, ast.Name):
            old = self._hook("counted", node, self._hook("counting", node), old)
        new = self._hook("in_place", node, OPERATORS[type(node.op)], old, self.visit(node.value))
        return [ast.copy_location(line, node) for line in (*lines, ast.Assign([target], new))]

    def visit_ImportFrom(self, node: ast.ImportFrom) -> list[ast.stmt]:
        module, names = "." * node.level + (node.module or ""), [x.name for x in node.names]
        return [node, ast.Expr(self._hook("imported", node, module, *names))]

    # Operators.

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        return self._hook("binary", node, OPERATORS[type(node.op)], node.left, node.right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        if isinstance(node.op, ast.Not):
            return self._through("tested", node, "operand")
        return self._hook("unary", node, OPERATORS[type(node.op)], self.visit(node.operand))

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        kind, operands = type(node.ops[0]), [node.left, *node.comparators]
        if len(operands) > 2:
            node.left, *node.comparators = (self._hook("use", x, x) for x in operands)
        elif kind in OPERATORS:
            return self._hook("binary", node, OPERATORS[kind], *operands)
        elif kind in (ast.In, ast.NotIn):
            return self._hook("contains", node, *operands, kind is ast.In)
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        self.generic_visit(node)
        node.values[:-1] = (self._hook("tested", x, x) for x in node.values[:-1])
        return node

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.expr:
        return self._through("shown", node, "value")

    def visit_Dict(self, node: ast.Dict) -> ast.expr:
        self.generic_visit(node)
        pairs = zip(node.keys, node.values, strict=True)
        node.values = [x if key else self._hook("opened", x, x) for key, x in pairs]
        return node

    # Calls.

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if isinstance(node.func, ast.Name) and node.func.id == "super" and not node.args:
            return node  # The compiler must see it.
        return self._through("callee", node, "func")

    def visit_keyword(self, node: ast.keyword) -> ast.AST:
        return self.generic_visit(node) if node.arg else self._through("opened", node, "value")

    def visit_Starred(self, node: ast.Starred) -> ast.AST:
        is_target = isinstance(node.ctx, ast.Store)
        return self.generic_visit(node) if is_target else self._through("iterate", node, "value")

    # Control flow.

    def visit_If(self, node: Node) -> Node:
        return self._through("tested", node, "test")

    visit_While = visit_IfExp = visit_Assert = visit_If

    def visit_For(self, node: ast.For) -> ast.stmt:
        return self._through("iterate", node, "iter", _pattern(node.target))

    def visit_YieldFrom(self, node: ast.YieldFrom) -> ast.expr:
        return self._through("iterate", node, "value")

    def visit_withitem(self, node: ast.withitem) -> ast.AST:
        return self._through("context", node, "context_expr")

    def visit_Try(self, node: ast.Try) -> list[ast.AST]:
        notice = [ast.Expr(self._hook("trying", node))] if node.handlers else []
        return [*notice, self.generic_visit(node)]

    def visit_Match(self, node: ast.Match) -> ast.stmt:
        return self._through("use", node, "subject")

    def visit_match_case(self, node: ast.match_case) -> ast.AST:
        """A pattern can hold nothing but names and literals."""
        pattern, node.pattern = node.pattern, ast.MatchAs()
        self.generic_visit(node)
        node.pattern, node.guard = pattern, node.guard and self._hook("tested", pattern, node.guard)
        return node

    # Inner scopes.

    def visit_ListComp(self, node: Any) -> ast.expr:
        outer = self._locals
        for clause in node.generators:
            source, pattern = self.visit(clause.iter), _pattern(clause.target)
            names = (x.id for x in ast.walk(clause.target) if isinstance(x, ast.Name))
            self._locals = self._locals.union(names)
            clause.iter = self._hook("iterate", source, source, pattern)
            clause.ifs = [self._hook("tested", test, self.visit(test)) for test in clause.ifs]
        for field in {"elt", "key", "value"}.intersection(node._fields):
            setattr(node, field, self.visit(getattr(node, field)))
        self._locals = outer
        return node

    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp

    def visit_Lambda(self, node: ast.Lambda) -> ast.expr:
        self._visit_defaults(node.args)
        return self._hook("made", node, node)

    def visit_FunctionDef(self, node: Any) -> ast.stmt:
        """Decorators stay on their lines, by which the function's source is found."""
        self._visit_defaults(node.args)
        last = [node, *node.decorator_list][-1]
        node.decorator_list = [self._hook("callee", x, self.visit(x)) for x in node.decorator_list]
        node.decorator_list.append(ast.copy_location(self._member("made"), last))
        return node

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_ClassDef(self, node: ast.ClassDef) -> list[ast.stmt]:
        """Its body is not rewritten, which does no harm if it only defines methods."""
        node.bases = list(map(self.visit, node.bases))
        is_plain = all(
            isinstance(line, ast.FunctionDef | ast.Pass)
            or isinstance(getattr(line, "value", None), ast.Constant)
            for line in node.body
        )
        notice = ast.Expr(self._hook("unseen", node, f"it computes in the class {node.name}"))
        return [node] if is_plain else [notice, node]

    def _visit_defaults(self, given: ast.arguments) -> None:
        given.defaults = list(map(self.visit, given.defaults))
        given.kw_defaults = [default and self.visit(default) for default in given.kw_defaults]
