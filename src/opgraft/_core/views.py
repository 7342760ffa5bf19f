"""Making an array that shares another's memory.

A view has its base's buffer and a layout of its own, so a write to either shows in both. The tape
and a trace know only values, and to them a view is an op on its base:

    column = m[:, 0]      column = getitem(m, key)
    column *= 2           column = column * 2;  m = setitem(m, column, key)      in `write`
    m += 1                m = m + 1;  column = getitem(m, key)                   in `Array.refresh`

In a trace each view keeps that op as its `step`, whose lengths may vary from call to call. Outside
one, a view of a view hangs straight from their base, and their layouts give the step.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

from numpy import ndarray

from opgraft._core.array import Array, Link, Step, explain, owned
from opgraft._core.buffer import Buffer
from opgraft._core.device_data import DeviceData, is_dense, on_host, unwrapped
from opgraft._core.layout import Layout, layout_in, memory_order
from opgraft._core.op import BUILT_IN, Op, Operand
from opgraft._core.process.timing import profilers
from opgraft._core.size import example_of
from opgraft._core.state import state
from opgraft._core.types import Attrs, DType, Shape, Tensor, map_leaves

_MOST_SKIPPED = 3


def view(x: Array, op: Op, *indices: Array, **attrs: Any) -> Array:
    """`op` of `x` and 0-d `indices`, on the memory of `x` wherever NumPy's result would be."""
    if x.buffer.is_scalar and op.put_back is None:  # No write could reach the scalar.
        x = BUILT_IN["identity"](x)
    buffer = x.buffer
    if state.tracer is not None or profilers or type(buffer.data) is not ndarray:
        return share(op(x, *indices, **attrs), x, op, *indices, **attrs)
    (raw, layout), step = _seen(x, op, indices, attrs), Step(op, indices, attrs)
    result = Array(buffer if layout else Buffer(owned(raw, "C"), buffer.device))
    if layout:
        hang(result, x, layout, step)
    if state.recording:
        x.refresh()
        result.entry = step.recorded(x, result)
    return result


def share(result: Array, x: Array, op: Op, *indices: Array, **attrs: Any) -> Array:
    """Make `result`, which was just computed, what `view` would have given."""
    if not is_dense(x.buffer.data) or not is_dense(result.buffer.data):
        if state.tracer is not None:
            state.tracer.would_view(result, x, op)
        return result
    if layout := _seen(x, op, indices, map_leaves(example_of, attrs))[1]:
        result.buffer = x.buffer
        hang(result, x, layout, Step(op, indices, attrs))
    elif result.layout is not None:  # NumPy's copy would be in C order.
        result = in_order(result, None)
    if op is BUILT_IN["reshape"]:
        depend_on_contiguity(result, x)
    return result


def hang(result: Array, x: Array, layout: Layout, step: Step | None) -> None:
    """Make `result`, which has the buffer of `x`, its view. `step` is kept only where needed."""
    fields = state.__dict__
    is_paused = not fields["recording"] and fields["tape"].scope is not None
    link = Link(x.buffer.version, not is_paused and (x.base is None or x.link.tracks))
    result.layout, result.base, result.link = layout, x, link
    if fields["recording"]:
        link.variable = x.holder.origin()
    if (tracer := fields["tracer"]) is not None:
        link.step = step
        tracer.viewed(result, x)
    elif layout.dtype != x.dtype:
        link.step = step
    elif x.base is not None and x.link.step is None and x.variable is None:
        result.base, link.skipped = x.base, (weakref.ref(x), *x.link.skipped[:_MOST_SKIPPED])


def untracked(x: Array) -> Array:
    """`x`, which if it is a view made outside `record()` stays a constant, as in `mx.nd`."""
    if x.base is not None:
        x.link.tracks = False
    return x


def step_of(x: Array) -> Step | None:
    return None if x.base is None else x.link.step


def layout_of(x: Array, op: Op, **attrs: Any) -> Layout | None:
    """The layout that `view` would give, or None for a copy."""
    is_viewable = is_dense(x.buffer.data)
    return _seen(x, op, (), map_leaves(example_of, attrs))[1] if is_viewable else None


def depend_on_contiguity(result: Array, x: Array) -> None:
    """Tell a trace that `result` shares the memory of `x` or not, as `x` is contiguous or not."""
    source = x
    while source.base and (step := step_of(source)) and step.op is BUILT_IN["reshape"]:
        source = source.base
    if state.tracer is not None and (step_of(source) or not source.is_contiguous):
        state.tracer.may_share(result, x)


def _seen(x: Array, op: Op, indices: Sequence[Array], attrs: Attrs) -> tuple[Any, Layout | None]:
    """The op's result as raw data, and its layout if it is a view."""
    data, positions = x.data, [int(on_host(index.data)) for index in indices]
    try:
        with data.gpu if type(data) is DeviceData else nullcontext():
            raw = (op.view or op.kernel)(unwrapped(data), *positions, **attrs)
    except Exception as error:
        raise explain(error, op, [data], attrs) from error.__cause__
    if x.buffer.is_scalar:
        return raw, None
    is_writable = op.put_back is not None and x.is_writable
    return raw, layout_in(unwrapped(x.buffer.data), raw, is_writable)


def order_of(x: Array) -> tuple[int, ...]:
    """The axes as they lie in memory, from the outermost."""
    if x.layout is None or x.layout.is_contiguous:
        return tuple(range(x.ndim))
    return memory_order(x.layout.shape, x.layout.strides)


def in_order(x: Array, order: Sequence[int] | None) -> Array:
    """A new array with the values of `x`, whose axes lie in memory in `order`, or in C order."""
    if order is not None and list(order) == sorted(order):
        order = None
    result: Array = BUILT_IN["identity"](x)
    if result.layout is not None or order is not None:
        result.lay_out(order)
    return result


def viewed(rearrange: Callable[..., Array], x: Array, *args: object) -> Array:
    """`rearrange(x, *args)`, with a view for each op that it applies."""
    viewer: Any = rearrange(Viewer(x), *args)
    return viewer.array


class Viewer(Operand):
    """Stands for an array in code that rearranges it, so that each op makes a view."""

    __slots__ = ("array",)
    rank = 4

    def __init__(self, array: Array) -> None:
        self.array = array

    @property
    def shape(self) -> Shape:
        return self.array.shape

    @property
    def actual_shape(self) -> Shape:
        return self.array.actual_shape

    @property
    def ndim(self) -> int:
        return self.array.ndim

    @property
    def dtype(self) -> DType:
        return self.array.dtype

    def apply(self, op: Op, operands: Sequence[Tensor], attrs: Attrs) -> Tensor:
        return Viewer(view(self.array, op, **attrs))
