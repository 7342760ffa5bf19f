"""The one way in which an array's contents change."""

from __future__ import annotations

from typing import Any

import numpy

from opgraft._core.array import Array, explain, owned, quietly
from opgraft._core.errors import ArgumentError
from opgraft._core.layout import Layout
from opgraft._core.op import BUILT_IN, Op, Operand
from opgraft._core.process.timing import is_untimed, profilers, timed
from opgraft._core.size import sizes_of
from opgraft._core.sparse import SparseData
from opgraft._core.state import state
from opgraft._core.storage import choose, stored_as, takes_any_storage
from opgraft._core.transfer import brought_to
from opgraft._core.types import Attrs, Tensor


def write(target: Array, source: Array) -> None:
    """Give `target` the contents of `source`, which has its shape and dtype.

    To the tape and to a trace this is a functional update: `target` now stands for `source`, and
    whatever saved the old contents keeps them.
    """
    if target.actual_shape != source.actual_shape:
        raise ArgumentError(
            f"cannot store shape {source.actual_shape} in an array of shape {target.actual_shape}"
        )
    if target.layout is not None:
        _require_writable(target.layout)
    if not (type(target.buffer.data) is type(source.buffer.data) is numpy.ndarray):
        source = stored_as(brought_to(source, target.buffer.device), target.stype)
    if state.recording or state.tracer is not None:
        source.refresh()
        if target.base is not None:
            _write_through(target, source)
            return
    _store(target, source)


def _store(target: Array, source: Array) -> None:
    buffer = target.buffer
    if state.tracer is not None:
        state.tracer.writing(target, source)
        if target.base is not None:  # That ended the trace, which made a view of its stand-in.
            write(target, source)
            return
    if target.layout is not None:
        target.within(buffer.writable())[...] = source.data
        buffer.finish_write()
    elif source.buffer.shared:
        buffer.replace(source.data.copy())
    else:
        buffer.replace(source.buffer.data if source.layout is None else owned(source.data, "C"))
    if state.recording:
        target.entry, buffer.recorded = source.origin() or target.variable, buffer.version


def _write_through(view: Array, source: Array) -> None:
    """Update each base in turn, up to the array that they all are views of."""
    if state.recording:
        _put_on_tape(view)
    view.refresh()
    if state.tracer is not None and sizes_of(source.shape) != sizes_of(view.shape):
        source = BUILT_IN["broadcast_to"](source, shape=view.shape)  # They need not always agree.
    elif source.buffer is view.buffer:
        source = BUILT_IN["identity"](source)
    written = []
    while (base := view.base) is not None:
        if view.place.may_overlap:
            raise ArgumentError(
                "elements of this view share memory, so a write to it can be neither recorded nor "
                "traced; write to the array that it views"
            )
        written.append((view, source))
        view, source = base, view.step_from(base).put(base, source)
    _store(view, source)
    for view, contents in written:
        if view.variable is not None or not state.recording:  # Else backward must meet the base.
            view.follow(contents)


def _put_on_tape(view: Array) -> None:
    """Have each constant view between `view` and its root derived anew.

    All of it is about to be written back, and its other elements would lose their gradient.
    """
    base = view.base
    while base is not None and base.base is not None:
        if not base.link.tracks and base.origin() is None:
            base.link.version = view.link.version = -1
        base = base.base


def _require_writable(layout: Layout) -> None:
    if not layout.is_writable:
        raise ArgumentError("the array is read-only; write to a copy() of it")


def update(target: Array, op: Op, *operands: Tensor, **attrs: Any) -> None:
    """`write(target, op(target, *operands))`, without a new array when nothing is watching."""
    if profilers and is_untimed():
        timed(op.name, update, target, op, *operands, **attrs)
        return
    is_watched = state.recording or state.tracer is not None
    in_place = None if is_watched else op.in_place
    if in_place is not None and not all(map(_is_dense, (target, *operands))):
        in_place = _sparse_in_place(op, [target, *operands], attrs)
        if in_place is None and target.is_writable and target.layout and target.layout.may_overlap:
            raise ArgumentError(  # Writing all of it back would undo the part that changed.
                "elements of this view share memory, so it cannot be updated on a GPU or from a "
                "sparse array; write to the array that it views"
            )
    if in_place is None:
        write(target, op(target, *operands, **attrs))
        return
    if target.layout is not None:
        _require_writable(target.layout)
    # The operands are fetched second: a view of this buffer would make it seem to be in use.
    data = target.within(target.buffer.writable())
    inputs = [data, *(x.data if isinstance(x, Array) else x for x in operands)]
    try:
        quietly(in_place, *inputs, **attrs)
    except Exception as error:
        raise explain(error, op, inputs, attrs) from None
    target.buffer.finish_write()


def _sparse_in_place(op: Op, operands: list[Tensor], attrs: Attrs) -> Any:
    raw = [x.data if isinstance(x, Array) else x for x in operands]
    if not all(isinstance(x, SparseData) and x.usable() for x in raw if isinstance(x, Operand)):
        return None
    if not operands[0].is_contiguous:
        return None
    if takes_any_storage(op):
        return op.in_place
    kernel = choose(op, raw, attrs)
    return kernel and kernel.in_place


def _is_dense(operand: Tensor) -> bool:
    if isinstance(operand, Array):
        return type(operand.buffer.data) is numpy.ndarray
    return not isinstance(operand, Operand)
