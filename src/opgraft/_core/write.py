"""The one way in which an array's contents change."""

from __future__ import annotations

from typing import Any

import numpy

from opgraft._core.array import Array, explain, quietly
from opgraft._core.errors import ArgumentError
from opgraft._core.op import BUILT_IN, Op, Operand
from opgraft._core.process.timing import is_untimed, profilers, timed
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
    if not (type(target.buffer.data) is type(source.buffer.data) is numpy.ndarray):
        source = stored_as(brought_to(source, target.buffer.device), target.stype)
    tracer, recording = state.tracer, state.recording
    if recording or tracer is not None:
        source.refresh()
        if target.base is not None:
            base = target.base
            write(base, BUILT_IN["splice"](base, source, offset=target.place_in(base)["offset"]))
            return
    if tracer is not None:
        tracer.writing(target, source)
        if target.base is not None:  # That ended the trace, which made a view of its stand-in.
            write(target, source)
            return
    if target.window is None:
        data = source.data
        target.buffer.replace(data.copy() if source.buffer.shared else data)
    else:
        target.within(target.buffer.writable())[...] = source.data
        target.buffer.finish_write()
    if recording:
        target.entry = source.origin() or target.variable


def update(target: Array, op: Op, *operands: Tensor, **attrs: Any) -> None:
    """`write(target, op(target, *operands))`, without a new array when nothing is watching."""
    if profilers and is_untimed():
        timed(op.name, update, target, op, *operands, **attrs)
        return
    is_watched = state.recording or state.tracer is not None
    in_place = None if is_watched else op.in_place
    if in_place is not None and not all(map(_is_dense, (target, *operands))):
        in_place = _sparse_in_place(op, [target, *operands], attrs)
    if in_place is None:
        write(target, op(target, *operands, **attrs))
        return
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
    if takes_any_storage(op):
        return op.in_place
    kernel = choose(op, raw, attrs)
    return kernel and kernel.in_place


def _is_dense(operand: Tensor) -> bool:
    if isinstance(operand, Array):
        return type(operand.buffer.data) is numpy.ndarray
    return not isinstance(operand, Operand)
