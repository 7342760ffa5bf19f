"""Running a function of one example on many.

It runs on the first example under a capture, so that whatever it differentiates becomes plain ops.
Each of those is then applied to all examples at once. If it cannot be captured, it runs on each.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy

from opgraft._core.array import Array, apply, from_host
from opgraft._core.dim import is_static
from opgraft._core.errors import ArgumentError, CheckFailedError, describe
from opgraft._core.op import Op, Operand
from opgraft._core.pullback import array_of, gradient_through
from opgraft._core.state import call_traced, call_unobserved, state
from opgraft._core.types import OBJECT, Attrs, DType, Shape, Tensor
from opgraft._core.views import view
from opgraft._graph.capture import Capture
from opgraft._graph.interpret import TypeChangedError
from opgraft._graph.ir import CONSTANT, Node, Value, schedule
from opgraft._ops import batching  # noqa: F401  (It gives ops their rules.)
from opgraft._ops.create import full, zeros
from opgraft._ops.elementwise import astype, identity
from opgraft._ops.index import ALL, getitem, unstack
from opgraft._ops.reduce import all_true
from opgraft._ops.shape import broadcast_to, expand_dims, stack
from opgraft._runtime.stand_ins import StandIns
from opgraft._runtime.taping import Taping

ArrayFunction = Callable[[Sequence[Array]], Sequence[Array]]


class _Batched(Operand):
    """One value for each example. To an op it looks like a single one."""

    __slots__ = ("all",)
    rank = 4

    def __init__(self, values: Array) -> None:
        self.all = values

    @property
    def shape(self) -> Shape:
        return self.all.shape[1:]

    @property
    def ndim(self) -> int:
        return self.all.ndim - 1

    @property
    def dtype(self) -> DType:
        return self.all.dtype

    def apply(self, op: Op, operands: Sequence[Tensor], attrs: Attrs) -> Tensor:
        if not operands:
            return self.all.apply(op, operands, attrs)
        values = _with_arrays(operands)
        result: Any = NotImplemented
        if op.batch is not None:
            given = (x.all if type(x) is _Batched else expand_dims(x, 0) for x in values)
            result = op.batch(op, *given, **attrs)
        # The parts of a composite may have a worse gradient than it has.
        if result is NotImplemented and op.decompose and (op is getitem or not state.recording):
            parts = op.decompose(*values, **attrs)
            if parts is not NotImplemented:
                return parts
        if result is NotImplemented:
            results = _in_a_loop(op, values, attrs)
            result = results if op.multiple else results[0]
        return list(map(_Batched, result)) if op.multiple else _Batched(result)


def _with_arrays(operands: Sequence[Tensor]) -> list[Tensor]:
    """A number among the operands takes the dtype of the last array."""
    like: Tensor = [x for x in operands if isinstance(x, Operand)][-1]
    return [
        x if isinstance(x, Operand) else full.beside(like, shape=(), value=x, dtype=like.dtype)
        for x in operands
    ]


def _in_a_loop(op: Op, operands: Sequence[Tensor], attrs: Attrs) -> list[Array]:
    """An op that has no rule, as one op that applies it to each example."""
    is_batched = [type(x) is _Batched for x in operands]

    def each(*arrays: Tensor) -> list[Tensor]:
        count = arrays[is_batched.index(True)].shape[0]
        pairs = zip(arrays, is_batched, strict=True)
        columns = [unstack(x, axis=0, count=count) if own else [x] * count for x, own in pairs]
        rows = [op(*example, **attrs) for example in zip(*columns, strict=True)]
        return [stack(column, 0) for column in (zip(*rows, strict=True) if op.multiple else [rows])]

    def kernel(*data: Tensor) -> list[Tensor]:
        return [x.data for x in call_unobserved(each, *map(array_of, data))]

    name = f"vmap({op})"
    loop = Op(name, kernel, gradient=gradient_through(each, name), multiple=True, fixed_shapes=True)
    loop.opaque, loop.takes_device_data = "it has no rule for many examples", True
    return loop(*(x.all if type(x) is _Batched else x for x in operands))


def mapped_over(function: ArrayFunction, arrays: Sequence[Array]) -> list[Array]:
    """The stacked results of `function` for each position along the first axis of the `arrays`."""
    count = arrays[0].actual_shape[0]

    def example(number: int) -> list[Array]:
        return [view(x, getitem, key=(number, *[ALL] * (x.ndim - 1))) for x in arrays]

    first = example(0) if count else [zeros(x.shape[1:], x) for x in arrays]
    stand_ins = StandIns(first)
    capture = Capture(state.tracer, on_abandon=stand_ins.end_trace)
    for stand_in, array in zip(stand_ins.arrays, first, strict=True):
        if state.tracer is not None:
            state.tracer.equate(stand_in, array)
        capture.argument(stand_in, stand_in.actual_shape)
    taping = Taping(capture, stand_ins, is_replayed=False)
    results = call_traced(taping, function, stand_ins.arrays)
    values = call_traced(taping, lambda: list(map(capture.value, results)))
    if (batched := _all_at_once(capture, values, arrays)) is not None:
        return batched
    stand_ins.dissolve()
    int(arrays[0].shape[0])  # A trace must know the number of turns.
    # An example's results may be views of what the next one writes to.
    rows = [list(map(identity, results))]
    rows += (list(map(identity, function(example(number)))) for number in range(1, count))
    return [_stacked(column, count) for column in zip(*rows, strict=True)]


def _stacked(parts: Sequence[Array], count: int) -> Array:
    if odd := next((x for x in parts if x.actual_shape != parts[0].actual_shape), None):
        raise ArgumentError(
            f"vmap cannot stack results as unlike as {describe(parts[0])} and {describe(odd)}"
        )
    dtype = numpy.result_type(*(x.dtype for x in parts))
    return (
        stack([astype(x, dtype) for x in parts], 0)
        if count
        else zeros((0, *parts[0].shape), parts[0])
    )


def _all_at_once(
    capture: Capture, outputs: Sequence[Value], arrays: Sequence[Array]
) -> list[Array] | None:
    """None if the examples may take different courses, or if the order among them matters."""
    if capture.refusal or capture.stores or capture.updates or capture.effects:
        return None
    known: dict[Value, Any] = {value: array for array, value in capture.inputs.items()}
    known.update(zip(list(known), map(_Batched, arrays), strict=False))
    nodes = schedule([*outputs, *capture.expected], known)
    every = [value for node in nodes for value in node.outputs]
    is_empty = not arrays[0].actual_shape[0] and any(
        node.op.batch is None and node.inputs for node in nodes
    )
    if is_empty or not all(
        is_static(*x.shape) and x.stype == "default" and x.dtype != OBJECT for x in every
    ):
        return None
    try:
        for node in nodes:
            results = _evaluated(node, [known[x] for x in node.inputs])
            known.update(zip(node.outputs, results, strict=True))
    except (
        TypeChangedError,
        CheckFailedError,
    ):  # An opaque op takes another course for some example.
        return None
    for condition in map(known.get, capture.expected):
        holds = all_true(condition.all if type(condition) is _Batched else condition)
        if not holds.data:
            return None
        if state.tracer is not None:
            state.tracer.expect(holds)
    count = arrays[0].shape[0]
    return [
        identity(x.all) if type(x) is _Batched else broadcast_to(x, shape=(count, *x.shape))
        for x in (known[value] for value in outputs)
    ]


def _evaluated(node: Node, operands: list[Any]) -> Sequence[Any]:
    op = node.op
    if op is CONSTANT:
        return [from_host(node.attrs["data"].copy())]
    result = op(*operands, **node.attrs) if operands else apply(op, (), node.attrs)
    return result if op.multiple else [result]
