"""Walking a function's expressions, and making its calls."""

from __future__ import annotations

import ast
import functools
import inspect
import math
from collections.abc import Callable, Hashable, Sequence
from types import FunctionType, MethodType
from typing import Any

import numpy

from opgraft._core.types import leaves
from opgraft._loops.expressions import Expr, next_serial, static
from opgraft._loops.views import Order, View
from opgraft._python import operators
from opgraft._python.operands import opened
from opgraft._python.rewriter import OPERATORS, syntax_of
from opgraft._python.source import Definition
from opgraft._python.staged import arithmetic, operations
from opgraft._python.staged.flow import Flow
from opgraft._python.staged.library import call_library
from opgraft._python.staged.lists import Growing
from opgraft._python.staged.operations import Method
from opgraft._python.staged.stage import Stage
from opgraft._python.staged.syntax import FOLDS, as_function, outline_of
from opgraft._python.staged.values import Lazy, Maybe, Unsupported, Unusable, is_dynamic
from opgraft._python.substitutes import folding
from opgraft._python.substitutes.table import substitute_for
from opgraft._python.trust import Trust, trust_in

_NOT_PLAIN = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_CHOSEN = "<chosen>"


def _takes_all(function: Any, call: ast.Call) -> bool:
    """Whether a function runs a generator to its end, at once."""
    if function is numpy.fromiter:
        return len(call.args) + len(call.keywords) < 3
    whole = sum, min, max, list, tuple, sorted, dict, math.fsum, math.prod
    if type(function) is not Method:
        return function in whole
    extended, read = (
        {x.id for x in ast.walk(y) if type(x) is ast.Name} for y in (call.func, call.args[0])
    )
    return function.name == "extend" and extended.isdisjoint(read)


def _is_iterator(x: object) -> bool:
    return isinstance(x, Lazy) and not x.is_reusable


class Scope:
    """That of one call. The names that no scope has are those of `function`, which is Python's."""

    def __init__(
        self, definition: Definition, function: FunctionType, parent: Scope | None
    ) -> None:
        self.outline, self.function, self.parent = outline_of(definition), function, parent
        self.is_enclosed = False  # An inner function may outlive the call.

    def key_of(self, name: str) -> tuple[Scope, str] | None:
        if name in self.outline.own:
            return self, name
        return self.parent.key_of(name) if self.parent else None


class Closure:
    description = "an inner function"

    def __init__(
        self,
        definition: Definition,
        function: FunctionType,
        parent: Scope | None,
        defaults: Sequence[Any],
        keyword_defaults: dict[str, Any],
    ) -> None:
        self.definition, self._function, self._parent = definition, function, parent
        self._defaults, self._keyword_defaults = defaults, keyword_defaults
        self.serial = next_serial()

    @staticmethod
    def of(stage: Stage, function: object) -> Closure | None:
        if type(function) is not FunctionType or function.__code__.co_flags & _NOT_PLAIN:
            return None
        function = stage.session.watched_function(function)
        if trust_in(function) is not Trust.FOLLOWED or not (definition := syntax_of(function)):
            return None
        return Closure(
            definition, function, None, function.__defaults__ or (), function.__kwdefaults__ or {}
        )

    def new_scope(self) -> Scope:
        return Scope(self.definition, self._function, self._parent)

    def bound(self, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        given = self.definition.args
        names = [x.arg for x in (*given.posonlyargs, *given.args)]
        named = {x.arg for x in (*given.args, *given.kwonlyargs)}
        found = dict(zip(names[::-1], self._defaults[::-1], strict=False)) | self._keyword_defaults
        found |= {name: x for name, x in kwargs.items() if name in named}
        found |= zip(names, args, strict=False)
        extra = {name: x for name, x in kwargs.items() if name not in named}
        is_twice = not (kwargs.keys() & named).isdisjoint(names[: len(args)])
        is_over = (len(args) > len(names) and not given.vararg) or (extra and not given.kwarg)
        if is_twice or is_over or len(found) < len(names) + len(given.kwonlyargs):
            raise Unsupported("it calls a function with the wrong arguments")
        rest = (given.vararg, tuple(args[len(names) :])), (given.kwarg, extra)
        return found | {parameter.arg: value for parameter, value in rest if parameter}

    def __call__(self, *_args: object, **_kwargs: object) -> None:
        raise Unsupported("it gives an inner function to other code")


class Evaluator:
    scope: Scope = None  # type: ignore[assignment]

    def __init__(self, stage: Stage) -> None:
        self.stage, self.flow = stage, Flow(stage)

    def invoke(self, closure: Closure, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError

    def evaluate(self, node: ast.expr) -> Any:
        if (method := getattr(self, f"_of_{type(node).__name__}", None)) is None:
            raise Unsupported(f"it has an expression of the kind {type(node).__name__}")
        return self.stage.adopted(method(node))

    def test(self, node: ast.expr) -> Expr:
        """The truth of an expression."""
        if isinstance(node, ast.BoolOp):
            tests = [functools.partial(self._as_bool, x) for x in node.values]
            return operations.truth(self.stage, self._first_decisive(tests, node.op))
        return operations.truth(self.stage, self.evaluate(node))

    def _as_bool(self, node: ast.expr) -> Any:
        return arithmetic.number(self.stage.builder, self.test(node), bool)

    def _owned(self, value: Any, node: ast.AST) -> Any:
        """A container that `node` has just made."""
        if type(value) is list and node in self.stage.hints:
            return Growing(self.stage, self.stage.hints[node], value, node)
        if type(value) in (list, dict):
            self.stage.containers[id(value)] = value, self.stage.builder.block, node
        return value

    # Variables.

    def variable(self, key: tuple[Scope, str]) -> Any:
        if key not in self.flow.variables:
            raise Unsupported(f"it may read {key[1]} before it assigns to it")
        if type(value := self.flow.variables[key]) is Maybe:
            self.stage.builder.check(value.flag)
            value = value.value
        if any(
            type(leaf) is Unusable
            for leaf in (value, *(value if type(value) in (tuple, list) else ()))
        ):
            name = "its result" if key[1].startswith("<") else key[1]
            raise Unsupported(f"{name} may be {getattr(value, 'reason', 'unlike things')}")
        return value

    def bind(self, name: str, value: Any) -> None:
        if (key := self.scope.key_of(name)) is None:
            raise Unsupported(f"it assigns to {name}, which outlives the call")
        self.flow.variables[key] = self.stage.held(value)

    def assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name | ast.Subscript) and any(map(_is_iterator, leaves(value))):
            raise Unsupported("it keeps an iterator for later")
        if isinstance(target, ast.Name):
            self.bind(target.id, value)
        elif isinstance(target, ast.Subscript):
            operations.set_item(
                self.stage, self.evaluate(target.value), self.evaluate(target.slice), value
            )
        elif isinstance(target, ast.Tuple | ast.List):
            self._unpack(target, value)
        elif isinstance(target, ast.Attribute) and target.attr == "shape":
            self._reshape(self.evaluate(target.value), value)
        else:
            raise Unsupported("it assigns to an attribute")

    def _reshape(self, x: Any, shape: Any) -> None:
        """Another array takes its place in all variables, if nothing else can hold it."""
        variables, stage = self.flow.variables, self.stage
        holders = [key for key, value in variables.items() if value is x]
        is_own = (
            type(x) is View and x.order is Order.PACKED and static(stage.is_borrowed(x)) is False
        )
        if not is_own or sum(y is x for y in leaves(list(variables.values()))) != len(holders):
            raise Unsupported("it sets the shape of an array that others may hold")
        stage.writing(x)
        variables.update(dict.fromkeys(holders, self.call(Method(x, "reshape"), [shape], {})))

    def _unpack(self, target: ast.Tuple | ast.List, value: Any) -> None:
        parts = list(target.elts)
        star = next((i for i, x in enumerate(parts) if isinstance(x, ast.Starred)), None)
        values = operations.unpacked(self.stage, value, len(parts) if star is None else None)
        if star is not None:
            end = len(values) - len(parts) + star + 1
            values[star:end] = [self._owned(values[star:end], parts[star])]
            parts[star] = parts[star].value  # type: ignore[attr-defined]
        for part, each in zip(parts, values, strict=True):
            self.assign(part, each)

    def _of_Name(self, node: ast.Name) -> Any:
        if (key := self.scope.key_of(node.id)) is not None:
            return self.variable(key)
        return self.stage.session.variable(self.scope.function, node.id)

    def _of_NamedExpr(self, node: ast.NamedExpr) -> Any:
        self.assign(node.target, value := self.evaluate(node.value))
        return value

    # Displays.

    def _of_Constant(self, node: ast.Constant) -> Any:
        return node.value

    def _spread(self, nodes: Sequence[ast.expr]) -> list[Any]:
        def values(node: ast.expr) -> list[Any]:
            if isinstance(node, ast.Starred):
                return operations.unpacked(self.stage, self.evaluate(node.value))
            return [self.evaluate(node)]

        return [value for node in nodes for value in values(node)]

    def _of_Tuple(self, node: ast.Tuple) -> Any:
        return tuple(self._spread(node.elts))

    def _of_List(self, node: ast.List) -> Any:
        return self._owned(self._spread(node.elts), node)

    def _of_Dict(self, node: ast.Dict) -> Any:
        table = self._owned({}, node)
        for key, value in zip(node.keys, node.values, strict=True):
            if key is None:
                table.update(opened(self.stage.session, self.evaluate(value)))
            else:
                operations.set_item(self.stage, table, self.evaluate(key), self.evaluate(value))
        return table

    def _of_Slice(self, node: ast.Slice) -> slice:
        return slice(
            *(part and self.evaluate(part) for part in (node.lower, node.upper, node.step))
        )

    def closure(self, node: Definition) -> Closure:
        given, self.scope.is_enclosed = node.args, True
        pairs = zip(given.kwonlyargs, given.kw_defaults, strict=True)
        named = {parameter.arg: self.evaluate(value) for parameter, value in pairs if value}
        return Closure(node, self.scope.function, self.scope, self._spread(given.defaults), named)

    _of_Lambda = closure

    def _comprehension(self, node: Any, fold: object = None) -> Any:
        function = Closure(as_function(node, fold), self.scope.function, self.scope, (), {})
        return self.invoke(function, [self.evaluate(node.generators[0].iter)], {})

    _of_ListComp = _of_DictComp = _comprehension

    # Operators.

    def _of_Attribute(self, node: ast.Attribute) -> Any:
        return operations.attribute(self.stage, self.evaluate(node.value), node.attr)

    def _of_Subscript(self, node: ast.Subscript) -> Any:
        owner, key = self.evaluate(node.value), self.evaluate(node.slice)
        found = operations.get_item(self.stage, owner, key)
        return self._owned(found, node) if type(key) is slice else found

    def _of_BinOp(self, node: ast.BinOp) -> Any:
        operands = self.evaluate(node.left), self.evaluate(node.right)
        result = operations.operate(self.stage, OPERATORS[type(node.op)], *operands)
        return self._owned(result, node) if list in map(type, operands) else result

    def _of_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return arithmetic.number(self.stage.builder, ~self.test(node.operand), bool)
        return operations.operate(self.stage, OPERATORS[type(node.op)], self.evaluate(node.operand))

    def _of_Compare(self, node: ast.Compare) -> Any:
        values = [self.evaluate(node.left)]

        def step(number: int) -> Any:
            values.append(self.evaluate(node.comparators[number]))
            return self._compared(type(node.ops[number]), *values[-2:])

        steps = [functools.partial(step, number) for number in range(len(node.ops))]
        return self._first_decisive(steps, ast.And())

    def _compared(self, kind: type, x: Any, y: Any) -> Any:
        if kind in OPERATORS:
            return operations.operate(self.stage, OPERATORS[kind], x, y)
        if kind in (ast.Is, ast.IsNot):
            if any(map(is_dynamic, (x, y))) and not any(
                each is None or each is NotImplemented for each in (x, y)
            ):
                raise Unsupported("it asks whether two arrays or numbers are one object")
            return (x is y) is (kind is ast.Is)
        if any(
            is_dynamic(z) or isinstance(z, Growing | Lazy)
            for z in (x, y, *leaves(y if type(y) is not dict else ()))
        ):
            if getattr(y, "ndim", 1) != 1 or getattr(x, "ndim", 0):
                raise Unsupported("it looks for something in an array of several axes")
            found = operations.truth(self.stage, self.call(folding.holds, [y, x], {}))
            return arithmetic.number(self.stage.builder, found if kind is ast.In else ~found, bool)
        return operators.contains(self.stage.session, x, y, kind is ast.In)

    def _of_BoolOp(self, node: ast.BoolOp) -> Any:
        return self._first_decisive(
            [functools.partial(self.evaluate, x) for x in node.values], node.op
        )

    def _first_decisive(self, steps: Sequence[Callable[[], Any]], op: ast.boolop) -> Any:
        first = steps[0]()
        if len(steps) == 1:
            return first
        truth = operations.truth(self.stage, first)
        is_decisive = ~truth if type(op) is ast.And else truth
        return self._chosen(is_decisive, lambda: first, lambda: self._first_decisive(steps[1:], op))

    def _of_IfExp(self, node: ast.IfExp) -> Any:
        ways = (functools.partial(self.evaluate, x) for x in (node.body, node.orelse))
        return self._chosen(self.test(node.test), *ways)

    def _chosen(self, condition: Expr, *options: Callable[[], Any]) -> Any:
        key = self.scope, _CHOSEN

        def way(option: Callable[[], Any]) -> bool:
            value = option()
            self.flow.variables[key] = value
            return True

        then, otherwise = (functools.partial(way, option) for option in options)
        self.flow.branch(condition, then, otherwise, lambda _key: True)
        value = self.variable(key)
        del self.flow.variables[key]
        return value

    # Calls.

    def _of_Call(self, node: ast.Call) -> Any:
        function, first = self.evaluate(node.func), node.args[0] if node.args else None
        if isinstance(first, ast.GeneratorExp):
            if function in FOLDS and len(node.args) == 1 and not node.keywords:
                return self._comprehension(first, function)
            if not _takes_all(function, node):
                raise Unsupported("it passes a generator on")
            args = [self._comprehension(first), *self._spread(node.args[1:])]
        else:
            args = self._spread(node.args)
        kwargs: dict[str, Any] = {}
        for keyword in node.keywords:
            value = self.evaluate(keyword.value)
            given = {keyword.arg: value} if keyword.arg else opened(self.stage.session, value)
            kwargs = dict(**kwargs, **given)  # It raises for a name that comes twice.
        return self.call(function, args, kwargs, node)

    def call(
        self,
        function: Any,
        args: Sequence[Any],
        kwargs: dict[str, Any],
        node: ast.AST | None = None,
    ) -> Any:
        stage, session = self.stage, self.stage.session
        if type(function) is functools.partial:
            if session.is_outside(function):
                session.read_whole(function.keywords)
            return self.call(
                function.func, [*function.args, *args], function.keywords | kwargs, node
            )
        if function is functools.partial:
            return functools.partial(args[0], *args[1:], **kwargs)
        if type(function) is MethodType and (
            trust_in(function.__func__) is Trust.FOLLOWED or substitute_for(function.__func__)
        ):
            return self.call(function.__func__, [function.__self__, *args], kwargs, node)
        if not isinstance(function, type | Closure | Method) and (
            method := session.special(function, "__call__")
        ):
            return self.call(method, [function, *args], kwargs, node)
        if (own := self._substitute(function, args, kwargs)) is not None:
            result = self.call(own, args, kwargs)
            if result is not NotImplemented:
                return result
        inner = getattr(function, "_compiles", function)
        if closure := inner if type(inner) is Closure else Closure.of(stage, inner):
            if node is not None and any(map(_is_iterator, leaves((list(args), kwargs)))):
                raise Unsupported("it passes an iterator on")
            return self.invoke(closure, args, kwargs)
        result = call_library(stage, function, args, kwargs)
        is_new = (
            function is list
            or function is dict
            or (type(function) is Method and function.name == "copy")
        )
        return self._owned(result, node) if is_new and node else result

    def _substitute(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        is_staged = any(
            is_dynamic(x) or isinstance(x, Growing | Lazy | Closure) for x in leaves(list(args))
        )
        if not (is_staged and isinstance(function, Hashable)):
            return None
        if (
            function in folding.AS_LOOPS
            and not kwargs
            and len(args) in folding.AS_LOOPS[function][1]
        ):
            return folding.AS_LOOPS[function][0]
        return substitute_for(function)
