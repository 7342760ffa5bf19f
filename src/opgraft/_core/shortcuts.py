"""`run` without its loop over operands, for dense arrays that no trace is watching.

Python's operators and replayed graphs come here first. For anything out of the ordinary each
declines, and has done nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy
from numpy import ndarray

from opgraft._core.array import QUIET, SAVED_REGARDLESS, Array, lean_record
from opgraft._core.buffer import Buffer
from opgraft._core.device import Device
from opgraft._core.layout import layout_in
from opgraft._core.op import Op
from opgraft._core.process.timing import is_untimed, profilers, timed
from opgraft._core.state import state
from opgraft._core.tape import Entry, Record
from opgraft._core.types import Attrs
from opgraft._core.views import hang

_NO_ATTRS: Attrs = {}
_new = object.__new__


def array_on(data: ndarray, device: Device, entry: Entry | None) -> Array:
    """`Array(Buffer(data, device), entry)`. The two constructors cost a tenth of a small op."""
    buffer, array = _new(Buffer), _new(Array)
    buffer.data, buffer.device = data, device
    array.buffer, array.entry = buffer, entry
    buffer.version = buffer.recorded = 0
    buffer.shared = buffer.is_scalar = False
    array.layout = array.base = array.variable = None
    return array


def new_array(result: Any, device: Device) -> Array:
    """A kernel's result, unknown to the tape."""
    is_fit = type(result) is ndarray and result.flags.c_contiguous
    return array_on(result if is_fit else numpy.asarray(result, order="C"), device, None)


def run_unary(op: Op, x: Array) -> Any:
    if profilers and is_untimed():
        return timed(op.name, run_unary, op, x)
    buffer, entry = x.buffer, x.entry
    data = buffer.data
    if type(data) is not ndarray or x.layout or buffer.shared or data.dtype.kind != "f":
        return NotImplemented
    result = QUIET.copy().run(op.kernel, data)
    if type(result) is not ndarray:
        return NotImplemented
    if type(entry) is tuple and entry[0].released:
        entry = x.origin()
    if entry is None or not state.recording:
        return array_on(result, buffer.device, None)
    keep = Record if data.nbytes <= SAVED_REGARDLESS else lean_record
    return array_on(result, buffer.device, (keep(op, _NO_ATTRS, (entry,), [data], [result]), 0))


def run_binary(op: Op, x: Array, y: Array | float, is_reflected: bool) -> Any:
    if profilers and is_untimed():
        return timed(op.name, run_binary, op, x, y, is_reflected)
    buffer, first, second = x.buffer, x.entry, None
    left, right = buffer.data, y
    if type(left) is not ndarray or x.layout or buffer.shared or left.dtype.kind != "f":
        return NotImplemented
    if type(y) is Array:
        right, second = y.buffer.data, y.entry
        if (
            type(right) is not ndarray
            or y.layout
            or y.buffer.shared
            or right.dtype is not left.dtype
        ):
            return NotImplemented
        if type(second) is tuple and second[0].released:
            second = y.origin()
    if type(first) is tuple and first[0].released:
        first = x.origin()
    if is_reflected:
        left, right, first, second = right, left, second, first
    try:
        result = QUIET.copy().run(op.kernel, left, right)
    except (ValueError, OverflowError):
        return NotImplemented
    if type(result) is not ndarray:
        return NotImplemented
    if (first is None and second is None) or not state.recording:
        return array_on(result, buffer.device, None)
    keep = Record if result.nbytes <= SAVED_REGARDLESS else lean_record
    record = keep(op, _NO_ATTRS, (first, second), [left, right], [result])
    return array_on(result, buffer.device, (record, 0))


def run_view(take: Callable[[ndarray, Any], Any], x: Array, argument: object) -> Any:
    """`take(data, argument)` is NumPy's view, or its scalar for one element."""
    buffer = x.buffer
    if type(buffer.data) is not ndarray or buffer.is_scalar or _is_watched(x):
        return NotImplemented
    try:
        raw = take(buffer.data if x.layout is None else x.data, argument)
    except Exception:
        return NotImplemented
    if type(raw) is not ndarray:
        element = Buffer(numpy.array(raw), buffer.device)
        element.is_scalar = True
        return Array(element)
    layout = layout_in(buffer.data, raw, x.layout is None or x.layout.is_writable)
    assert layout is not None
    hang(result := Array(buffer), x, layout, None)
    return result


def run_product(kernel: Callable[[ndarray, ndarray], Any], x: Array, y: Array) -> Any:
    """`x @ y` for a matrix `y`, which is read in place whatever its strides."""
    left = x.buffer.data if x.layout is None else x.data
    right = y.buffer.data if y.layout is None else y.data
    if not (type(left) is type(right) is ndarray) or _is_watched(x) or _is_watched(y):
        return NotImplemented
    if right.ndim != 2 or not (depth := len(right)) or left.dtype != right.dtype:
        return NotImplemented
    try:
        if left.ndim == 2:
            return array_on(QUIET.copy().run(kernel, left, right), x.buffer.device, None)
        if left.shape[-1] != depth:
            return NotImplemented
        result = QUIET.copy().run(kernel, left.reshape(-1, depth), right)
    except Exception:
        return NotImplemented
    return array_on(result.reshape(*left.shape[:-1], right.shape[1]), x.buffer.device, None)


def _is_watched(x: Array) -> bool:
    if profilers or state.tracer is not None:
        return True
    return (x.entry is not None or x.base is not None) and state.recording


def run_graph(
    op: Op, arrays: Sequence[Array], attrs: Attrs
) -> tuple[Sequence[Any], Record | None] | None:
    """The raw results and the record of an op that saves everything and words its own errors."""
    if profilers and is_untimed():
        return timed(op.name, run_graph, op, arrays, attrs)
    inputs, parents, is_recorded = [], [], False
    for array in arrays:
        buffer, entry = array.buffer, array.entry
        if array.layout or buffer.shared or type(buffer.data) is not ndarray:
            return None
        if type(entry) is tuple and state.recording:
            entry = array.origin()
        is_recorded = is_recorded or entry is not None
        inputs.append(buffer.data)
        parents.append(entry)
    if not (is_recorded and state.recording):
        return QUIET.copy().run(op.kernel, *inputs, **attrs), None
    op = op.for_recording(parents)  # type: ignore[misc]
    outputs = QUIET.copy().run(op.kernel, *inputs)
    return outputs, Record(op, attrs, parents, inputs, outputs)
