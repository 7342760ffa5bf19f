"""Making a call by staging it, and running the routine as one op."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from types import FunctionType
from typing import Any

import numpy

from opgraft._core.array import Array, apply
from opgraft._core.errors import Location
from opgraft._core.state import changed, state
from opgraft._core.views import order_of
from opgraft._core.write import write
from opgraft._graph.capture import Refusal
from opgraft._loops.builder import Builder, finished
from opgraft._loops.expressions import Memory, static, whole
from opgraft._loops.statements import Allocate, Routine, walk
from opgraft._loops.views import View
from opgraft._ops.elementwise import astype
from opgraft._python import trees
from opgraft._python.lifted import Lifted
from opgraft._python.session import Session
from opgraft._python.staged.aliases import Written, require_untold, without_notes
from opgraft._python.staged.evaluator import Closure
from opgraft._python.staged.interpreter import Interpreter
from opgraft._python.staged.lists import Restage
from opgraft._python.staged.pure import is_steady
from opgraft._python.staged.stage import Stage
from opgraft._python.staged.values import Number, Unsupported, described, is_mixed
from opgraft._python.tagged import either
from opgraft._runtime.routine_op import routine_op

_MOST_ATTEMPTS = 32
_WORTH_STAGING = 64  # Turns, for a call that no graph will repeat.


def call_staged(
    session: Session, function: FunctionType, args: Sequence[Any], kwargs: dict[str, Any]
) -> Any:
    """The result, or NotImplemented if Python is to make the call. Then nothing has happened."""
    try:
        call = _staged(session, function, args, kwargs)
    except Unsupported as refusal:
        code = function.__code__
        place = refusal.location or Location(code.co_filename, code.co_firstlineno)
        session.unstaged = session.unstaged or Refusal(str(refusal), place)
        return NotImplemented
    if call is None:
        return NotImplemented
    op = routine_op(call.routine, function.__name__)
    op.executable  # noqa: B018  (A fault of the compiler's must not pass for one of the call's.)
    try:
        outputs = apply(op, call.inputs, {})
    except Exception:  # Python raises it where it is due, or has the integers for it.
        return NotImplemented
    return call.finish(outputs)


def _staged(
    session: Session, function: FunctionType, args: Sequence[Any], kwargs: dict[str, Any]
) -> _Call | None:
    hints: dict[ast.AST, Any] = {}
    for _ in range(_MOST_ATTEMPTS):
        stage = Stage(session, state.tracer, hints)
        try:
            with changed(tracer=stage.lender, recording=False), session.staging():
                if (closure := Closure.of(stage, function)) is None:
                    return None
                result = Interpreter(stage).invoke(closure, args, kwargs)
                least = 1 if session.capture is not None else _WORTH_STAGING
                is_worth = stage.most_turns >= least or session.stages_all
                return _Call(stage, result) if is_worth else None
        except Restage:
            continue
    raise Unsupported("the items of its lists keep changing their kinds")


class _Call:
    """A staged call, with an output for each input that it writes to and each new result."""

    def __init__(self, stage: Stage, result: Any) -> None:
        self._stage, self._outputs = stage, list[Memory]()
        self._positions: dict[View, int] = {}
        self._structure, parts, containers = trees.flatten(result, (), self._is_the_callers)
        if stage.copies_a_list and any(id(x) not in stage.containers for x in containers):
            raise Unsupported("it returns a list that may be one of its arguments")
        self._recipes = [self._recipe(stage.adopted(part)) for part in parts]
        body, results = finished(stage.top), [view.memory for view in self._positions]
        inputs = [view.memory for view in stage.inputs.values()]
        require_untold(body, inputs, results)
        written = {note.memory for note in walk(body) if isinstance(note, Written)}
        self.inputs: list[Array] = list(stage.inputs)
        self._updates: list[tuple[Array, int]] = []
        start = Builder()
        for position, (array, memory) in enumerate(zip(self.inputs, inputs, strict=True)):
            if memory in written:
                if sum(other.buffer is array.buffer for other in self.inputs) > 1:
                    raise Unsupported("it writes to an array that overlaps another")
                inputs[position] = Memory(memory.shape, memory.dtype)
                start.block.append(Allocate(memory))
                start.transfer(View(memory), View(inputs[position]))
                self._updates.append((array, self._output(memory)))
        if not self._outputs:
            self._output(start.filled((), whole(0)).memory)
        self.routine = Routine(inputs, self._outputs, start.block + without_notes(body))

    def _is_the_callers(self, x: Any) -> bool:
        is_made_here = isinstance(x, tuple) or id(x) in self._stage.containers
        return not is_made_here and not any(
            type(y) in (View, Number) for y in trees.flatten(x).leaves
        )

    def _output(self, memory: Memory) -> int:
        self._outputs.append(memory)
        return len(self._outputs) - 1

    def _recipe(self, x: Any) -> Any:
        """A function from the op's outputs to a part of the result."""
        stage, b = self._stage, self._stage.builder
        if type(x) is Number:
            return self._number(x)
        if type(x) is not View:
            if not (is_steady(stage, x) or trees.contents_of(x) is not None):
                raise Unsupported(f"it returns {described(x)}")
            return lambda _outputs: x
        if x.is_whole and x.memory in stage.originals:
            return lambda _outputs, original=stage.originals[x.memory]: original
        if x not in self._positions:
            is_own = ~stage.is_borrowed(x)
            if static(is_own) is False or any(y.memory is x.memory for y in self._positions):
                raise Unsupported("it returns a view of an argument or of another result")
            b.check(is_own)
            self._positions[x] = self._output((x if x.is_whole else b.copy(x)).memory)
        if (axes := x.axes) is None:
            raise Unsupported("it returns an array that may or may not be transposed in memory")
        position = self._positions[x]
        return lambda outputs: Lifted._of(_laid_out(outputs[position], axes))

    def _number(self, x: Number) -> Any:
        b, dtype = self._stage.builder, numpy.promote_types(x.dtype, numpy.dtype(x.cls))
        value = self._output(b.filled((), astype(x.expr, dtype)).memory)
        tag = self._output(b.filled((), x.tag).memory) if is_mixed(x) else value
        return lambda outputs: either(outputs[value], outputs[tag], x.classes)

    def finish(self, outputs: Sequence[Array]) -> Any:
        for array, position in self._updates:
            write(array, outputs[position])
        return trees.unflatten(self._structure, (recipe(outputs) for recipe in self._recipes))


def _laid_out(output: Array, axes: Sequence[int]) -> Array:
    if order_of(output) != axes:  # A result that comes twice has had its turn.
        output.lay_out(axes)
    return output
