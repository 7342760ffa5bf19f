"""Control flow over flat lists of arrays.

Under a trace a scan is unrolled, and a loop or a choice becomes one op that holds graphs. If its
code cannot be staged, the trace is abandoned and it runs as it does eagerly.
A step of a scan or a loop returns its outputs, followed by the next states.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import TypeVar

from opgraft._arrays.handle import unwrap_all, wrap
from opgraft._core.array import Array, apply
from opgraft._core.errors import ArgumentError
from opgraft._core.pullback import ArrayFunction
from opgraft._core.state import changed, state
from opgraft._core.types import TensorType
from opgraft._operators.control.staging import Staged, deciding_op
from opgraft._operators.lookup import function_at
from opgraft._operators.watcher import watcher
from opgraft._ops.create import full
from opgraft._ops.elementwise import identity
from opgraft._ops.shape import concatenate, stack

Item = TypeVar("Item")

# These are public operators, so that an export can follow an unrolled scan.
_split, _squeeze, _stack = map(function_at, ("nd.split", "np.squeeze", "nd.stack"))


def scan(
    step: ArrayFunction, data: Sequence[Array], states: Sequence[Array], has_scalars: bool
) -> list[Array]:
    """The stacked outputs of `step(*rows, *states)`, and the last states.

    Without `has_scalars`, a row of a vector has the shape (1,).
    """
    lengths = {int(x.shape[0]) if x.ndim else 0 for x in data}
    if len(lengths) != 1 or 0 in lengths:
        raise ArgumentError("foreach needs arrays with one length, at least 1, along axis 0")

    def rows(x: Array) -> list[Array]:
        parts = _split(wrap(x, False), num_outputs=max(lengths), axis=0)
        parts = parts if isinstance(parts, list) else [parts]
        return unwrap_all([_squeeze(p, 0) for p in parts] if has_scalars or x.ndim > 1 else parts)

    history = []
    for row in zip(*map(rows, data), strict=True):
        outputs, states = _parted(step(*row, *states), len(states))
        history.append([wrap(output, False) for output in outputs])
    return [*(_stack(*each, axis=0)._array for each in zip(*history, strict=True)), *states]


def loop(
    test: ArrayFunction, step: ArrayFunction, states: Sequence[Array], limit: int, always_pads: bool
) -> list[Array]:
    """The outputs of `step` while `test` holds, stacked and padded to `limit`, and the states.

    After no step at all there are no outputs, unless `always_pads`.
    """

    def as_op() -> list[Array]:
        tester, stepper = Staged(test, states, "while_loop"), Staged(step, states, "while_loop")
        outputs, ends = _parted(stepper.results, len(states))
        if ends != stepper.arguments:
            raise ArgumentError("a variable changes its shape or dtype")

        def run(*arrays: Array) -> list[Array]:
            own, *shares = _shares(arrays, states, tester.captured, stepper.captured)
            return _looped(
                _bound(tester, shares[0]), _bound(stepper, shares[1]), own, limit, lambda: outputs
            )

        results = [kind._replace(shape=(limit, *kind.shape)) for kind in outputs] + ends
        op = deciding_op("while_loop", run, results)
        return apply(
            op, [*states, *tester.captured, *stepper.captured], {}, states[0].buffer.device
        )

    def output_types() -> list[TensorType]:
        if not always_pads:
            return []
        with changed(training=False):
            return _parted(Staged(step, states, "while_loop").results, len(states))[0]

    return _traced("while_loop", as_op) or _looped(test, step, states, limit, output_types)


def choice(condition: Array, then: ArrayFunction, otherwise: ArrayFunction) -> list[Array]:
    """What one of two functions without arguments gives."""

    def as_op() -> list[Array]:
        first, second = Staged(then, (), "cond"), Staged(otherwise, (), "cond")
        if first.results != second.results:
            raise ArgumentError("its branches give different shapes or dtypes")

        def run(*arrays: Array) -> Sequence[Array]:
            own, *shares = _shares(arrays, [condition], first.captured, second.captured)
            return first.run(shares[0]) if holds(own) else second.run(shares[1])

        operands = [condition, *first.captured, *second.captured]
        return apply(deciding_op("cond", run, first.results), operands, {}, condition.buffer.device)

    return _traced("cond", as_op) or list(then() if holds([condition]) else otherwise())


def _traced(name: str, as_op: Callable[[], list[Array]]) -> list[Array] | None:
    if state.tracer is None or watcher():  # That wants to see the operators run.
        return None
    try:
        return as_op()
    except Exception as error:  # If it is a real fault, running the code raises it again.
        reason = str(error).partition("\n")[0]
        state.tracer.abandon(f"its {name} cannot be a graph ({reason})")
        return None


def _looped(
    test: ArrayFunction,
    step: ArrayFunction,
    states: Sequence[Array],
    limit: int,
    output_types: Callable[[], list[TensorType]],
) -> list[Array]:
    history: list[list[Array]] = []
    while len(history) < limit and holds(test(*states)):
        outputs, states = _parted(step(*states), len(states))
        history.append([identity(output) for output in outputs])  # A later step may write to it.

    def zeros(kind: TensorType | Array) -> Array:
        shape = (limit - len(history), *kind.shape)
        return full.beside(states[0], shape=shape, value=0, dtype=kind.dtype)

    if not history:
        return [*map(zeros, output_types()), *states]
    if len({tuple(x.actual_shape for x in outputs) for outputs in history}) > 1:
        raise ArgumentError("every step of a while_loop must give outputs of the same shapes")
    columns = zip(*history, strict=True)
    return [*(concatenate(stack(each, 0), zeros(each[0]), axis=0) for each in columns), *states]


def holds(results: Sequence[Array]) -> bool:
    if len(results) != 1 or math.prod(results[0].actual_shape) != 1:
        raise ArgumentError("a condition must be one array with one element")
    return bool(results[0].dense("a condition").item())


def _parted(results: Sequence[Item], state_count: int) -> tuple[list[Item], list[Item]]:
    count = len(results) - state_count
    return list(results[:count]), list(results[count:])


def _shares(arrays: Sequence[Array], *likes: Sequence[Array]) -> list[list[Array]]:
    supply = iter(arrays)
    return [list(itertools.islice(supply, len(like))) for like in likes]


def _bound(staged: Staged, captured: Sequence[Array]) -> ArrayFunction:
    return lambda *arguments: staged.run([*arguments, *captured])
