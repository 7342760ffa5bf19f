"""Walking a function's statements."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy

from opgraft._core.errors import Location
from opgraft._core.types import BOOL
from opgraft._loops.expressions import Expr, constant, static, whole
from opgraft._loops.views import View
from opgraft._ops.elementwise import maximum
from opgraft._python.rewriter import OPERATORS
from opgraft._python.staged import operations
from opgraft._python.staged.evaluator import Closure, Evaluator
from opgraft._python.staged.flow import Unsettled, Way
from opgraft._python.staged.joins import IsLive
from opgraft._python.staged.lists import Growing
from opgraft._python.staged.operations import Method
from opgraft._python.staged.syntax import RESULT, assigned_in, body_of, longest_cycle
from opgraft._python.staged.values import Items, Unsupported

_SHORT = 8  # Turns. Such a loop is unrolled,
_MOST_COPIES = 32  # unless its body would then be there more often than this.
_MOST_UNROLLED = 128  # For a loop that cannot be staged otherwise.
_MOST_STATEMENTS = 20_000
_DEEPEST_CALL = 16
_UNKNOWN_TURNS = 1000
_UNBROKEN = "<unbroken>"
_PLAIN = ast.Assign, ast.Expr, ast.Raise


class Interpreter(Evaluator):
    _copies = _turns = 1  # How often the present statement is there, and how often each runs.
    _statements = _depth = 0

    def invoke(self, closure: Closure, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if self._depth > _DEEPEST_CALL:
            raise Unsupported("it is recursive")
        flow, outer, scope = self.flow, self.scope, closure.new_scope()
        key = scope, RESULT

        def body() -> None:
            for name, value in closure.bound(args, kwargs).items():
                is_changed = name in scope.outline.assigned
                flow.variables[scope, name] = self.stage.held(value) if is_changed else value
            if self._run(body_of(closure.definition)):
                self._leave(None)

        self.scope, self._depth = scope, self._depth + 1
        try:
            if not flow.call(body, is_outermost=self._depth == 1):
                raise Unsupported("it calls a function that never returns")
            result = self.variable(key)
        finally:
            self.scope, self._depth = outer, self._depth - 1
        if not scope.is_enclosed:
            flow.variables = {k: x for k, x in flow.variables.items() if k[0] is not scope}
        return result

    def _run(self, body: Sequence[ast.stmt]) -> bool:
        """Whether its end can be reached."""
        for node in body:
            self._statements += 1
            try:
                if self._statements > _MOST_STATEMENTS:
                    raise Unsupported("it is too long")
                if (method := getattr(self, f"_on_{type(node).__name__}", None)) is None:
                    raise Unsupported(f"it has a statement of the kind {type(node).__name__}")
                if method(node) is False:
                    return False
            except Unsupported as refusal:
                refusal.location = refusal.location or self._location(node)
                raise
            except Exception as error:  # Python will raise it, if it ever gets there.
                raise Unsupported(f"it raises {error!r}", self._location(node)) from error
        return True

    def _location(self, node: ast.stmt) -> Location | None:
        is_users = not self.scope.function.__module__.startswith("opgraft.")
        return Location(self.scope.function.__code__.co_filename, node.lineno) if is_users else None

    def _is_live(self, names: frozenset[str]) -> IsLive:
        scope = self.scope
        kept = names | scope.outline.shared
        return lambda key: key[0] is not scope or key[1] in kept or key[1].startswith("<")

    # Simple statements.

    def _on_Expr(self, node: ast.Expr) -> None:
        self.evaluate(node.value)

    def _on_Pass(self, node: ast.stmt) -> None:
        pass

    _on_Nonlocal = _on_Global = _on_Pass

    def _on_Assign(self, node: ast.Assign) -> None:
        value = self.evaluate(node.value)
        for target in node.targets:
            self.assign(target, value)

    def _on_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value is not None:
            self.assign(node.target, self.evaluate(node.value))

    def _on_AugAssign(self, node: ast.AugAssign) -> None:
        stage, target, name = self.stage, node.target, OPERATORS[type(node.op)]
        if isinstance(target, ast.Subscript):
            owner, key = self.evaluate(target.value), self.evaluate(target.slice)
            if isinstance(owner, tuple):
                raise Unsupported("it assigns to an item of a tuple")
            old = stage.adopted(operations.get_item(stage, owner, key))
        else:
            old = self.evaluate(target)
        value = self.evaluate(node.value)
        if type(old) is View:
            operations.update(stage, name, new := old, value)
        elif type(old) in (list, Growing) and name == "add" and type(value) is not View:
            self.call(Method(new := old, "extend"), [value], {}, node)
        elif hasattr(type(old), f"__i{name}__"):
            raise Unsupported(f"it changes a {type(old).__name__} in place")
        else:
            new = operations.operate(stage, name, old, value)
        if not isinstance(target, ast.Subscript):
            if new is not old:
                self.assign(target, new)
        elif new is not old or (type(owner) is View and old.memory is not owner.memory):
            operations.set_item(stage, owner, key, new)

    def _on_Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if not isinstance(target, ast.Name):
                raise Unsupported("it deletes an item or an attribute")
            self.evaluate(target)
            del self.flow.variables[self.scope.key_of(target.id)]

    def _on_FunctionDef(self, node: ast.FunctionDef) -> None:
        if node.decorator_list:
            raise Unsupported("it decorates an inner function")
        self.bind(node.name, self.closure(node))

    def _on_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            module = __import__(alias.name, fromlist=["_"] * bool(alias.asname))
            self.bind(alias.asname or alias.name.partition(".")[0], module)

    def _on_ImportFrom(self, node: ast.ImportFrom) -> None:
        names, scope = [alias.name for alias in node.names], self.scope.function.__globals__
        module = __import__(node.module or "", scope, None, names, node.level)
        for alias in node.names:
            self.bind(
                alias.asname or alias.name, operations.attribute(self.stage, module, alias.name)
            )

    def _on_With(self, node: ast.With) -> bool:
        for item in node.items:
            if type(self.evaluate(item.context_expr)) is not numpy.errstate or item.optional_vars:
                raise Unsupported("it has a `with` statement")
        return self._run(node.body)

    # Ways out. Where Python would raise, a check fails, and Python makes the call.

    def _on_Assert(self, node: ast.Assert) -> None:
        self.stage.builder.check(self.test(node.test))

    def _on_Raise(self, node: ast.Raise) -> bool:
        self.stage.builder.check(constant(False, BOOL))
        return False

    def _on_Return(self, node: ast.Return) -> bool:
        return self._leave(node.value and self.evaluate(node.value))

    def _leave(self, result: Any) -> bool:
        scope = self.scope
        self.flow.variables[scope, RESULT] = result
        shared = scope.outline.shared if scope.is_enclosed else ()
        self.flow.leave_call(lambda key: key[0] is not scope or key[1] in (RESULT, *shared))
        return False

    def _on_Break(self, node: ast.Break) -> bool:
        if (self.scope, _UNBROKEN) in self.flow.variables:
            self.flow.variables[self.scope, _UNBROKEN] = False
        self.flow.leave_loop()
        return False

    def _on_Continue(self, node: ast.Continue) -> bool:
        self.flow.leave_turn()
        return False

    # Branches and loops.

    def _on_If(self, node: ast.If) -> bool:
        condition = self.test(node.test)
        if isinstance(node.body[-1], ast.Raise) and all(type(x) in _PLAIN for x in node.body):
            self.stage.builder.check(~condition)
            return static(condition) is not True and self._run(node.orelse)
        ways = (functools.partial(self._run, body) for body in (node.body, node.orelse))
        return self.flow.branch(condition, *ways, self._is_live(self.scope.outline.after[node]))  # type: ignore[call-arg]

    def _on_For(self, node: ast.For) -> bool:
        items = operations.items_of(self.stage, self.evaluate(node.iter))

        def turn(position: Expr) -> bool:
            items.verify()
            self.assign(node.target, items.item(position))
            return self._run(node.body)

        def loop() -> bool:
            if is_alive := self._for_each(node, items, turn):
                items.verify()
            return is_alive

        return self._with_else(node, loop)

    def _on_While(self, node: ast.While) -> bool:
        def end() -> bool:
            self.flow.leave_loop()
            return False

        def turn(_position: Expr) -> bool:
            is_live = self._is_live(
                self.scope.outline.at_head[node] | self.scope.outline.after[node]
            )
            goes_on = self.flow.branch(self.test(node.test), lambda: True, end, is_live)
            return goes_on and self._run(node.body)

        def turns(refusal: Unsupported) -> Iterator[Way]:
            yield from [functools.partial(turn, whole(0))] * _MOST_UNROLLED
            raise refusal

        def loop() -> bool:
            try:
                with self.flow.attempt():
                    return self._rolled(node, None, turn)
            except Unsupported as refusal:
                return self._unrolled(node, turns(refusal), 1)

        return self._with_else(node, loop)

    def _with_else(self, node: ast.For | ast.While, loop: Way) -> bool:
        """A hidden variable says whether the loop ended without a `break`."""
        flow, key = self.flow, (self.scope, _UNBROKEN)
        if not node.orelse:
            outer = flow.variables.pop(key, None)
            is_alive = loop()
            flow.variables.update({} if outer is None else {key: outer})
            return is_alive
        if key in flow.variables:
            raise Unsupported("it nests loops that have an `else`")
        flow.variables[key] = True
        if not loop():
            return False
        condition = operations.truth(self.stage, flow.variables.pop(key))
        is_live = self._is_live(self.scope.outline.after[node])
        return flow.branch(condition, lambda: self._run(node.orelse), lambda: True, is_live)

    def _for_each(self, node: ast.For, items: Items, turn: Any) -> bool:
        count = static(items.count)
        short = _MOST_UNROLLED if items.is_pythons else min(_SHORT, _MOST_COPIES // self._copies)
        if count is None or count > max(short, 1):
            try:
                with self.flow.attempt():
                    return self._in_rounds(node, items.count, turn)
            except Unsupported:
                if count is None or count * self._copies > _MOST_UNROLLED:
                    raise
        turns = (functools.partial(turn, whole(position)) for position in range(count))
        return self._unrolled(node, turns, count)

    def _in_rounds(self, node: ast.For, count: Expr, turn: Any) -> bool:
        """Arrays that trade names in each turn have their own again after a round of turns."""
        cycle, variables = longest_cycle(node), self.flow.variables
        if not cycle or any(type(variables.get(self.scope.key_of(x))) is not View for x in cycle):
            return self._rolled(node, count, turn)
        period, rounds = len(cycle), count // len(cycle)
        is_live = self._is_live(self.scope.outline.own)

        def one_round(number: Expr) -> bool:
            return all(turn(number * period + step) for step in range(period))

        def extra(position: Expr) -> bool:
            return self.flow.branch(position < count, lambda: turn(position), lambda: True, is_live)

        is_alive = self._rolled(node, rounds, one_round)
        return is_alive and all(extra(rounds * period + step) for step in range(period - 1))

    def _liveness(self, node: ast.stmt) -> tuple[IsLive, IsLive]:
        outline = self.scope.outline
        return self._is_live(outline.after[node]), self._is_live(outline.at_head[node])

    def _unrolled(self, node: ast.stmt, turns: Iterator[Way], count: int) -> bool:
        before, self._copies = self._copies, self._copies * max(count, 1)
        try:
            return self.flow.unrolled(turns, *self._liveness(node))
        finally:
            self._copies = before

    def _rolled(self, node: Any, count: Expr | None, turn: Any, may_peel: bool = True) -> bool:
        """If variables change their kinds in the first turn, that one is staged apart."""
        flow, before = self.flow, self._turns
        assigned = [
            self.scope.key_of(name)
            for name in sorted(assigned_in(node.body) & self.scope.outline.own)
        ]
        self._turns *= _UNKNOWN_TURNS if count is None else min(count.high, 1 << 30)
        try:
            with flow.attempt():
                is_alive = flow.loop(node, count, turn, self._liveness(node), assigned, may_peel)
            self.stage.most_turns = max(self.stage.most_turns, self._turns)
            return is_alive
        except Unsettled:
            if not may_peel:
                raise
        finally:
            self._turns = before
        if count is not None:
            self.stage.builder.check(count > 0)
        rest = count and maximum(count - 1, 0)
        turns = [
            lambda: turn(whole(0)),
            lambda: self._rolled(node, rest, lambda i: turn(i + 1), False),
        ]
        return self._unrolled(node, iter(turns), 1)
