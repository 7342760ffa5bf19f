"""What a function's syntax says before it runs: its own names, and where each still matters."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from opgraft._python.source import Definition

Names = frozenset[str]
COMPREHENSIONS = (ast.ListComp, ast.GeneratorExp, ast.DictComp)
RESULT, FIRST = "<result>", "<iterable>"  # Variables of a comprehension's function.
FOLDS = sum, any, all
_LONGEST_CYCLE = 4
_SCOPES = (ast.FunctionDef, ast.Lambda, ast.ClassDef, ast.SetComp, *COMPREHENSIONS)


class Outline(NamedTuple):
    own: Names
    assigned: Names
    shared: Names  # Inner functions use them, so they may matter at any time.
    after: dict[ast.AST, Names]  # For each branch and loop: those that may be read afterwards.
    at_head: dict[ast.AST, Names]  # For each loop: the same from the start of a turn.


@functools.lru_cache(1024)
def outline_of(definition: Definition) -> Outline:
    nodes = list(_in_scope(body_of(definition)))
    outer = {name for x in nodes if isinstance(x, ast.Global | ast.Nonlocal) for name in x.names}
    parameters = {x.arg for x in ast.walk(definition.args) if isinstance(x, ast.arg)}
    inner = [x for x in nodes if isinstance(x, ast.FunctionDef | ast.Lambda)]
    assigned = assigned_in(body_of(definition))
    outline = Outline((assigned | parameters) - outer, assigned, _read(inner), {}, {})
    _live_before(body_of(definition), frozenset(), outline, frozenset(), frozenset())
    return outline


def body_of(definition: Definition) -> list[ast.stmt]:
    if isinstance(definition, ast.Lambda):
        return [ast.copy_location(ast.Return(definition.body), definition.body)]
    return definition.body


def _in_scope(nodes: Iterable[ast.AST]) -> Iterable[ast.AST]:
    for node in nodes:
        yield node
        if not isinstance(node, _SCOPES):
            yield from _in_scope(ast.iter_child_nodes(node))


def assigned_in(nodes: Iterable[ast.AST]) -> Names:
    def names(node: ast.AST) -> Iterable[str]:
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            yield node.id
        elif isinstance(node, ast.FunctionDef):
            yield node.name
        elif isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0]

    return frozenset(name for node in _in_scope(nodes) for name in names(node))


def longest_cycle(loop: ast.For) -> list[str]:
    """Names that each turn hands round, as in `old, new = new, old`, if no turn is cut short."""
    if any(isinstance(x, ast.Break | ast.Continue) for x in _in_scope(loop.body)):
        return []
    origins: dict[str, str | None] = {}
    for node in loop.body:
        moves: dict[str, str | None] = {}
        if isinstance(node, ast.Assign) and len(node.targets) == 1:
            sides = (getattr(side, "elts", [side]) for side in (node.targets[0], node.value))
            named = (x for x in zip(*sides, strict=False) if all(type(y) is ast.Name for y in x))
            moves = {to.id: origins.get(name.id, name.id) for to, name in named}
        origins |= dict.fromkeys(assigned_in([node])) | moves

    def cycle(first: str) -> list[str]:
        names = [first]
        while (name := origins.get(names[-1])) is not None and name not in names:
            names.append(name)
        return names if name == first and 1 < len(names) <= _LONGEST_CYCLE else []

    return max(map(cycle, sorted(origins)), key=len, default=[])


def _read(nodes: Iterable[ast.AST | None]) -> Names:
    def name(node: ast.AST) -> str | None:
        if isinstance(node, ast.AugAssign):
            return getattr(node.target, "id", None)
        return node.id if isinstance(node, ast.Name) and type(node.ctx) is not ast.Store else None

    return frozenset(filter(None, (name(x) for node in nodes if node for x in ast.walk(node))))


def _live_before(
    body: Sequence[ast.stmt], live: Names, outline: Outline, broken: Names, continued: Names
) -> Names:
    """The names that may be read from the start on, given those after each way out."""
    for node in reversed(body):
        outline.after[node] = live
        if isinstance(node, ast.If):
            ways = (
                _live_before(x, live, outline, broken, continued) for x in (node.body, node.orelse)
            )
            live = _read([node.test]).union(*ways)
        elif isinstance(node, ast.For | ast.While):
            live = _live_before_loop(node, live, outline, broken, continued)
        elif isinstance(node, ast.With):
            live = _read(node.items) | _live_before(node.body, live, outline, broken, continued)
        elif isinstance(node, ast.Assign):
            live = (live - assigned_in(node.targets)) | _read([node])
        else:
            ends = {ast.Break: broken, ast.Continue: continued, ast.Return: frozenset[str]()}
            live = ends.get(type(node), live) | _read([node])
    return live


def _live_before_loop(
    node: ast.For | ast.While, after: Names, outline: Outline, broken: Names, continued: Names
) -> Names:
    test, target = getattr(node, "test", None), getattr(node, "target", None)
    is_endless = isinstance(test, ast.Constant) and bool(test.value)
    ended = _live_before(node.orelse, after, outline, broken, continued)
    head = _read([test, target]) | (frozenset() if is_endless else ended)
    bound = assigned_in(filter(None, [target]))
    while not (more := _live_before(node.body, head, outline, after, head) - bound) <= head:
        head |= more
    outline.at_head[node], outline.after[node] = head, after | ended
    return head | _read([getattr(node, "iter", None)])


@functools.lru_cache(1024)
def as_function(node: Any, fold: object) -> ast.FunctionDef:
    """A comprehension as a function of its first iterable. It may do one of `FOLDS` too."""
    if any(isinstance(x, ast.NamedExpr) for x in ast.walk(node)):
        raise NotImplementedError("a comprehension that assigns")
    load, store = ast.Name(RESULT, ast.Load()), ast.Name(RESULT, ast.Store())
    start: ast.expr
    inner: ast.stmt
    if isinstance(node, ast.DictComp):
        start = ast.Dict([], [])
        inner = ast.Assign([ast.Subscript(load, node.key, ast.Store())], node.value)
    elif fold in (any, all):
        start, test = ast.Constant(fold is all), node.elt
        found = test if fold is any else ast.UnaryOp(ast.Not(), test)
        inner = ast.If(found, [ast.Return(ast.Constant(fold is any))], [])
    elif fold is sum:
        start, inner = ast.Constant(0), ast.Assign([store], ast.BinOp(load, ast.Add(), node.elt))
    else:
        start = ast.List([], ast.Load())
        inner = ast.Expr(ast.Call(ast.Attribute(load, "append", ast.Load()), [node.elt], []))
    for clause in reversed(node.generators):
        for test in reversed(clause.ifs):
            inner = ast.If(test, [inner], [])
        source = ast.Name(FIRST, ast.Load()) if clause is node.generators[0] else clause.iter
        inner = ast.For(clause.target, source, [inner], [])
    function: Any = ast.parse("def comprehension(_): pass").body[0]
    function.args.args[0].arg = FIRST
    function.body = [ast.Assign([store], start), inner, ast.Return(load)]
    return ast.fix_missing_locations(ast.copy_location(function, node))
