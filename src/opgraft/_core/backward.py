"""Differentiating arrays: choosing the head gradients and delivering the results."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy
from numpy import ndarray

from opgraft._core.array import QUIET, Array, contiguous, zeros_of
from opgraft._core.buffer import Buffer
from opgraft._core.errors import ArgumentError, MXNetError, describe
from opgraft._core.escapes import refuse_if_cut
from opgraft._core.op import BUILT_IN, ZERO
from opgraft._core.process.locks import Lock
from opgraft._core.state import Tape, changed, state
from opgraft._core.storage import is_sparse, stored_as
from opgraft._core.tape import Entry, Record, Variable, propagate
from opgraft._core.timing import is_untimed, profilers, timed
from opgraft._core.transfer import brought_to
from opgraft._core.types import Tensor, TensorType, may_broadcast_to
from opgraft._core.write import update, write

REQUESTS = ("write", "add", "null")
_adding = Lock()  # Several threads may accumulate into one gradient.


def mark_variable(array: Array, grad: Array | None, request: str) -> None:
    """Make `array` a leaf of the tape whose gradient goes to `grad`."""
    if request not in REQUESTS:
        raise ArgumentError(f"grad_req must be one of {', '.join(REQUESTS)}, not {request!r}")
    if grad is not None and grad.actual_shape != array.actual_shape:
        raise ArgumentError(f"{describe(grad)} cannot hold the gradient of {describe(array)}")
    if state.tracer is not None:
        state.tracer.abandon("it attaches a gradient")
    array.refresh()
    # With "null" it is a constant, so that no operator is asked for a gradient that nobody wants.
    array.entry = array.variable = None if request == "null" else Variable(grad, request)


def watch(array: Array, grad: Array | None, request: str) -> None:
    """`mark_variable`, except that the gradient also flows on to what `array` was computed from."""
    array.refresh()
    entry = array.origin()
    mark_variable(array, grad, request)
    if type(entry) is tuple:
        record, index = array.entry = entry
        if array.variable is not None:
            record.watchers += ((index, array.variable),)


def backward(
    heads: Sequence[Array],
    head_grads: Sequence[Array | None],
    *,
    retain_graph: bool = False,
    create_graph: bool = False,
    train_mode: bool = True,
) -> None:
    """Write or add the gradient of every variable that `heads` depend on."""
    if profilers and is_untimed():
        flags = {"retain_graph": retain_graph, "create_graph": create_graph}
        timed("backward", backward, heads, head_grads, train_mode=train_mode, **flags)
        return
    with _differentiating(create_graph, train_mode):
        found = _walk(heads, head_grads, None, retain_graph)
        for variable, grad in found.items():
            if isinstance(variable, Variable) and variable.request != "null":
                _deliver(variable, grad)


def gradients(
    heads: Sequence[Array],
    head_grads: Sequence[Array | None],
    arrays: Sequence[Array],
    *,
    retain_graph: bool = False,
    create_graph: bool = False,
    train_mode: bool = True,
) -> list[Array | None]:
    """The gradient of each of `arrays`; None for one that `heads` do not depend on."""
    with _differentiating(create_graph, train_mode):
        entries = [array.origin() for array in arrays]
        found = _walk(heads, head_grads, {entry for entry in entries if entry}, retain_graph)
        return [
            _tied(stored_as(_as_array(found[entry], array), _grad_stype(array)), array)
            if entry in found
            else None
            for array, entry in zip(arrays, entries, strict=True)
        ]


def _tied(grad: Array, array: Array) -> Array:
    """A recorded gradient that is constant can still be differentiated, and gives zero."""
    if not state.recording or grad.origin() is not None or is_sparse(grad) or is_sparse(array):
        return grad
    return BUILT_IN["overwrite"](BUILT_IN["stop_gradient"](array), grad)


def _grad_stype(array: Array) -> str:
    grad = None if array.variable is None else array.variable.grad
    return array.stype if grad is None else grad.stype


def _differentiating(create_graph: bool, train_mode: bool) -> changed:
    if state.tracer is not None:
        state.tracer.abandon("it differentiates")
    return changed(recording=create_graph, training=train_mode, tracer=None, differentiating=True)


def _walk(
    heads: Sequence[Array],
    head_grads: Sequence[Array | None],
    targets: set[Entry] | None,
    retain_graph: bool,
) -> dict[Entry, Tensor]:
    if len(heads) != len(head_grads):
        raise ArgumentError(f"there are {len(heads)} heads and {len(head_grads)} head gradients")
    seeds = [(_entry_of(head), _seed(head, grad)) for head, grad in zip(heads, head_grads)]  # noqa: B905
    visited: list[Record] = []
    # Unless the walk is itself recorded, the rules run on raw data, at NumPy's own speed.
    saved = as_recorded if state.recording else None
    found = QUIET.copy().run(propagate, seeds, targets=targets, saved=saved, visited=visited)
    refuse_if_cut([entry for entry, _ in seeds], visited, targets)
    if not retain_graph:
        for record in visited:
            record.release(targets is None)
        if state.tape.escapes is not None:  # What is recorded next begins another step.
            state.tape = Tape(state.tape.scope)
    state.latest_escape = ""
    return found


def _entry_of(head: Array) -> Entry:
    if head.base is not None:
        with changed(recording=True):
            head.refresh()
    entry = head.origin()
    if entry is None:
        raise MXNetError(
            f"cannot differentiate {describe(head)}: it is not in a computational graph. Call "
            "attach_grad() on an input and compute it inside autograd.record(); to differentiate "
            "it a second time, pass retain_graph=True the first time"
            + (state.latest_escape and f". Note that {state.latest_escape}")
        )
    return entry


def _seed(head: Array, grad: Array | None) -> Tensor:
    shape, dtype = head.actual_shape, head.dtype
    if grad is None and head.buffer.device._is_gpu:
        grad = BUILT_IN["full"].beside(head, shape=(), value=1, dtype=dtype)
    if grad is None and is_sparse(head) and not state.recording:
        return numpy.broadcast_to(dtype.type(1), shape)  # That many ones might not fit in memory.
    if grad is None:
        ones = numpy.ones(shape, dtype) if shape else numpy.array(1, dtype)
        return Array(Buffer(ones, head.buffer.device)) if state.recording else ones
    if not may_broadcast_to(grad.shape, shape):
        raise ArgumentError(f"{describe(grad)} cannot be the head gradient of {describe(head)}")
    grad = brought_to(grad, head.buffer.device)
    if grad.shape != shape:
        grad = BUILT_IN["broadcast_to"](grad, shape=shape)
    grad = conjugated(BUILT_IN["cast"](grad, dtype=dtype))
    return grad if state.recording else grad.data


def conjugated(grad: Tensor) -> Tensor:
    """Convert between a complex gradient as users see it and as the rules do.

    Users get dL/dx + i dL/dy, the direction of steepest ascent. The rules carry its conjugate,
    which makes each holomorphic rule the plain derivative.
    """
    return BUILT_IN["conjugate"](grad) if grad.dtype.kind == "c" else grad


def as_recorded(record: Record) -> tuple[list[Tensor], list[Tensor]]:
    """A record's saved values, linked to the tape as they were when it was made."""

    def linked(data: Any, entry: Entry | None) -> Tensor:
        return Array(Buffer(data), entry) if hasattr(data, "nbytes") else data

    inputs = [linked(data, entry) for data, entry in zip(record.inputs, record.parents)]  # noqa: B905
    return inputs, [linked(data, (record, i)) for i, data in enumerate(record.outputs)]


def _as_array(grad: Tensor, like: Array) -> Array:
    if grad is ZERO:
        grad = zeros_of(TensorType(like.actual_shape, like.dtype, like.stype), like.buffer.device)
    grad = conjugated(grad)
    if isinstance(grad, Array):
        return BUILT_IN["identity"](grad)
    return Array(Buffer(contiguous(grad), like.buffer.device))


def _deliver(variable: Variable, grad: Tensor) -> None:
    target, variable.is_fresh = variable.grad, True
    if type(grad) is ndarray and variable.request == "write" and target.window is None:
        data = target.buffer.data  # The usual case, for which `write` is too slow.
        if type(data) is ndarray and grad.dtype is data.dtype and grad.dtype.kind == "f":
            target.buffer.replace(grad if grad.flags.c_contiguous else grad.copy())
            return
    if grad is ZERO and variable.request == "add":
        return
    source = _as_array(grad, target)
    if source.dtype != target.dtype:
        source = BUILT_IN["cast"](source, dtype=target.dtype)
    if variable.request == "add":
        addend = stored_as(source, target.stype) if is_sparse(target) else source
        with _adding.here():
            update(target, BUILT_IN["add"], addend)
    else:
        write(target, source)
