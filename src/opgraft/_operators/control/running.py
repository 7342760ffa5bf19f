"""Control flow over flat lists of arrays.

Under a trace each becomes one op that holds its functions as graphs. If those cannot be staged, a
scan is unrolled, and the others abandon the trace and run as they do eagerly.
A step of a scan or a loop returns its outputs, followed by the next states.
"""

from __future__ import annotations

import functools
import importlib
import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from types import ModuleType
from typing import Any, TypeVar

from opgraft._arrays.handle import unwrap_all, wrap
from opgraft._core.array import Array
from opgraft._core.dim import may_equal
from opgraft._core.errors import ArgumentError
from opgraft._core.pullback import ArrayFunction
from opgraft._core.state import changed, state
from opgraft._core.tracer import level_of
from opgraft._core.types import BOOL, TensorType
from opgraft._graph.capture import Capture
from opgraft._graph.interpret import evaluate
from opgraft._graph.ir import placeholder
from opgraft._operators.control.staging import Bodies
from opgraft._operators.lookup import function_at
from opgraft._operators.outline import outline
from opgraft._operators.watcher import Watcher, watcher
from opgraft._ops.create import full
from opgraft._ops.elementwise import identity
from opgraft._ops.index import unstack
from opgraft._ops.shape import concatenate, expand_dims, split, stack

Item = TypeVar("Item")
_MOST_UNROLLED = 64  # Turns.


def scan(
    step: ArrayFunction,
    data: Sequence[Array],
    states: Sequence[Array],
    has_scalars: bool = True,
    watching: Callable[[], AbstractContextManager[None]] = nullcontext,
) -> list[Array]:
    """The stacked outputs of `step(*rows, *states)`, and the last states.

    Without `has_scalars`, a row of a vector has the shape (1,). `step` may be called just once,
    inside `watching()`, which raises if that did what must be done in every turn.
    """
    lengths = [x.actual_shape[0] if x.ndim else 0 for x in data]
    if 0 in lengths or not data or not all(may_equal(lengths[0], n) for n in lengths):
        raise ArgumentError("foreach needs arrays with one length, at least 1, along axis 0")
    # Straight code is quicker for a few turns, since its products are planned together.
    is_long = type(data[0].shape[0]) is not int or lengths[0] > _MOST_UNROLLED or outline()
    if is_long and level_of(Capture, state.tracer) and not level_of(Watcher, state.tracer):
        columns = [x if has_scalars or x.ndim > 1 else expand_dims(x, 1) for x in data]
        if (rolled := _rolled(step, columns, states, watching)) is not None:
            return rolled()
    return _unrolled(step, data, states, has_scalars)


def _rolled(
    step: ArrayFunction,
    data: Sequence[Array],
    states: Sequence[Array],
    watching: Callable[[], AbstractContextManager[None]],
) -> Callable[[], list[Array]] | None:
    count = len(states)
    try:
        bodies = Bodies("foreach", [*states, *data])
        starts, sequences = bodies.values[:count], bodies.values[count:]
        rows = [placeholder(x.type._replace(shape=x.shape[1:])) for x in sequences]
        with watching():
            results = bodies.results(step, *rows, *starts)
    except Exception:  # If it is a real fault, running the code raises it again.
        return None
    outputs, ends = _parted([value.type for value in results], count)
    if ends != [value.type for value in starts] or not (bodies.can_be_a_routine or outline()):
        return None
    graph = bodies.graph(results, *rows)
    stepper = bodies.runner(graph)

    def run(*arrays: Array) -> list[Array]:
        def turn(*own: Array) -> Sequence[Array]:
            return stepper([*own[len(data) :], *arrays[count:], *own[: len(data)]])

        return _unrolled(turn, arrays[count : count + len(data)], arrays[:count], has_scalars=True)

    types = [kind._replace(shape=(sequences[0].shape[0], *kind.shape)) for kind in outputs] + ends
    return lambda: bodies.as_op(
        [graph], count, lambda: _routines().scan(graph, count, len(data)), run, types
    )


def _unrolled(
    step: ArrayFunction, data: Sequence[Array], states: Sequence[Array], has_scalars: bool
) -> list[Array]:
    count, is_watched = int(data[0].shape[0]), watcher() is not None
    # These are public operators, so that an export can follow them.
    public_split, public_squeeze, public_stack = map(
        function_at, ("nd.split", "np.squeeze", "nd.stack")
    )

    def rows(x: Array) -> Sequence[Array]:
        if not is_watched:
            return (unstack if has_scalars or x.ndim > 1 else split)(x, axis=0, count=count)
        parts = public_split(wrap(x, False), num_outputs=count, axis=0)
        parts = parts if isinstance(parts, list) else [parts]
        return unwrap_all(
            [public_squeeze(p, 0) for p in parts] if has_scalars or x.ndim > 1 else parts
        )

    history = []
    for row in zip(*map(rows, data), strict=True):
        outputs, states = _parted(step(*row, *states), len(states))
        history.append([wrap(output, False) for output in outputs])
    return [*(public_stack(*each, axis=0)._array for each in zip(*history, strict=True)), *states]


def loop(
    test: ArrayFunction, step: ArrayFunction, states: Sequence[Array], limit: int, always_pads: bool
) -> list[Array]:
    """The outputs of `step` while `test` holds, stacked and padded to `limit`, and the states.

    After no step at all there are no outputs, unless `always_pads`.
    """
    count = len(states)

    def as_op() -> list[Array]:
        bodies = Bodies(
            "while_loop", [*states, full.beside(states[0], shape=(limit, 0), value=0, dtype=BOOL)]
        )
        *starts, measure = bodies.values
        verdict, results = (bodies.results(function, *starts) for function in (test, step))
        outputs, ends = _parted([value.type for value in results], count)
        if ends != [value.type for value in starts]:
            raise ArgumentError("a variable changes its shape or dtype")
        _require_one(verdict)
        graphs = bodies.graph(verdict), bodies.graph(results)
        tester, stepper = map(bodies.runner, graphs)

        def run(*arrays: Array) -> list[Array]:
            def output_types() -> list[TensorType]:
                data = dict(zip(graphs[1].inputs, (x.data for x in arrays), strict=True))
                return [
                    x._replace(shape=tuple(evaluate(n, data) for n in x.shape)) for x in outputs
                ]

            states, others = arrays[:count], arrays[count:]
            test, step = (functools.partial(_with, each, others) for each in (tester, stepper))
            return _looped(test, step, states, others[0].shape[0], output_types)

        types = [kind._replace(shape=(measure.shape[0], *kind.shape)) for kind in outputs] + ends
        return bodies.as_op(
            graphs, count, lambda: _routines().while_loop(*graphs, count), run, types
        )

    def output_types() -> list[TensorType]:
        if not always_pads:
            return []
        with changed(training=False):
            bodies = Bodies("while_loop", states)
            return _parted([value.type for value in bodies.results(step, *bodies.values)], count)[0]

    return _traced("while_loop", as_op) or _looped(test, step, states, int(limit), output_types)


def choice(condition: Array, then: ArrayFunction, otherwise: ArrayFunction) -> list[Array]:
    """What one of two functions without arguments gives."""

    def as_op() -> list[Array]:
        bodies = Bodies("cond", [condition])
        results = bodies.results(then), bodies.results(otherwise)
        types, others = ([value.type for value in each] for each in results)
        if types != others:
            raise ArgumentError("its branches give different shapes or dtypes")
        graphs = list(map(bodies.graph, results))
        first, second = map(bodies.runner, graphs)

        def run(*arrays: Array) -> Sequence[Array]:
            return (first if holds(arrays[:1]) else second)(arrays)

        return bodies.as_op(graphs, 0, lambda: _routines().cond(*graphs), run, types)

    return _traced("cond", as_op) or list(then() if holds([condition]) else otherwise())


def _with(run: Callable[..., list[Array]], others: Sequence[Array], *first: Array) -> list[Array]:
    return run([*first, *others])


def _routines() -> ModuleType:
    return importlib.import_module("opgraft._loops.control")  # Most programs never need it.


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


def _require_one(results: Sequence[Any]) -> None:
    if len(results) != 1 or not may_equal(math.prod(results[0].shape), 1):
        raise ArgumentError("a condition must be one array with one element")


def holds(results: Sequence[Array]) -> bool:
    _require_one([x.data for x in results])
    return bool(results[0].dense("a condition").item())


def _parted(results: Sequence[Item], state_count: int) -> tuple[list[Item], list[Item]]:
    count = len(results) - state_count
    return list(results[:count]), list(results[count:])
