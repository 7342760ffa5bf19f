"""Differentiating arrays: choosing the head gradients and delivering the results."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import numpy
from numpy import ndarray

from opgraft._core.array import QUIET, Array, contiguous, zeros_of, zeros_on
from opgraft._core.buffer import Buffer
from opgraft._core.device import accelerators
from opgraft._core.errors import ArgumentError, MXNetError, describe
from opgraft._core.escapes import refuse_if_cut
from opgraft._core.op import BUILT_IN, ZERO, Call, Reach
from opgraft._core.process.back_ends import back_ends
from opgraft._core.process.locks import Lock
from opgraft._core.process.timing import is_untimed, profilers, timed
from opgraft._core.state import Tape, changed, state
from opgraft._core.storage import is_sparse, stored_as
from opgraft._core.tape import Entry, Record, Variable, propagate
from opgraft._core.transfer import brought_to
from opgraft._core.types import DType, Tensor, TensorType, may_broadcast_to
from opgraft._core.write import update, write

REQUESTS = ("write", "add", "null")
_WORTH_COMPILING = range(12, 2048)  # Records.
_adding = Lock()  # Several threads may accumulate into one gradient.


def attach_grad(array: Array, request: str, stype: str | None, *, cuts: bool) -> None:
    """`mark_variable` with a new gradient, of zeros."""
    kind = TensorType(array.actual_shape, array.dtype, stype or array.stype)
    again = functools.partial(attach_grad, request=request, stype=stype, cuts=cuts)
    mark_variable(array, zeros_on(array.buffer.device, kind), request, cuts=cuts, again=again)


def mark_variable(
    array: Array,
    grad: Array | None,
    request: str,
    *,
    cuts: bool = True,
    again: Callable[[Array], None] | None = None,
) -> None:
    """Send the gradient of `array` to `grad`. Unless this `cuts` the tape, it also flows on."""
    if request not in REQUESTS:
        raise ArgumentError(f"grad_req must be one of {', '.join(REQUESTS)}, not {request!r}")
    if grad is not None and grad.actual_shape != array.actual_shape:
        raise ArgumentError(f"{describe(grad)} cannot hold the gradient of {describe(array)}")
    if state.tracer is not None:
        state.tracer.consult([array], "it attaches a gradient")
    array.refresh()
    entry, array.buffer.is_scalar = array.origin(), False
    # With "null" it is a constant, so that no operator is asked for a gradient that nobody wants.
    array.entry = array.variable = None if request == "null" else Variable(grad, request)
    if type(entry) is tuple and not cuts:
        record, index = array.entry = entry
        if array.variable is not None:
            record.watchers += ((index, array.variable),)
    if state.tracer is not None:
        state.tracer.attached(array, again)


def attached_grad(array: Array) -> Array | None:
    if state.tracer is not None:
        state.tracer.consult([array], "it uses an array's gradient")
    variable = array.variable
    return None if variable is None or variable.request == "null" else _grad_of(variable)


def is_fresh(array: Array) -> bool:
    """Whether a backward has reached its gradient since an optimizer last used that."""
    variable = array.variable
    if variable is None:
        return False
    answer = variable.is_fresh
    if state.tracer is not None and not state.tracer.has_written(_grad_of(variable)):
        state.tracer.require(guard := lambda: variable.is_fresh == answer, guard)
    return answer


def _grad_of(variable: Variable) -> Array:
    return variable.grad if state.tracer is None else state.tracer.gradient(variable.grad)


def backward(
    heads: Sequence[Array],
    head_grads: Sequence[Array | None],
    *,
    retain_graph: bool = False,
    train_mode: bool = True,
) -> None:
    """Write or add the gradient of every variable that `heads` depend on."""
    if profilers and is_untimed():
        modes = {"retain_graph": retain_graph, "train_mode": train_mode}
        timed("backward", backward, heads, head_grads, **modes)
        return
    if (
        len(heads) == len(head_grads) == 1
        and head_grads[0] is None
        and _is_all_of_its_tape(heads[0])
    ):
        _backward_of_one(heads[0], retain_graph, train_mode)
        return
    with _differentiating((), False, train_mode):
        found = _walk(heads, head_grads, None, retain_graph)
        for variable, grad in found.items():
            if isinstance(variable, Variable) and variable.request != "null":
                _deliver(variable, grad)


def _is_all_of_its_tape(head: Array) -> bool:
    """Whether one graph made it straight from distinct variables, with nothing else to see to."""
    entry, data = head.entry, head.buffer.data
    if type(entry) is not tuple or not (record := entry[0]).op.gradient.is_whole_model:
        return False
    if record.released or record.watchers or record.tape.escapes or state.tape.escapes:
        return False
    if head.layout or type(data) is not ndarray or state.tracer or accelerators:
        return False
    seen = set()
    for parent in record.wanted:
        if parent is not None:
            if type(parent) is tuple or parent in seen:
                return False
            seen.add(parent)
    return True


def _backward_of_one(head: Array, retain_graph: bool, train_mode: bool) -> None:
    """`backward` with no walk, which would cost as much as the whole of a small model does."""
    record, data = head.entry[0], head.buffer.data  # type: ignore[index]
    seed = numpy.ones(data.shape, data.dtype) if data.ndim else _one(data.dtype)
    fields, variables = state.__dict__, record.wanted
    modes = fields["recording"], fields["training"], fields["differentiating"]
    try:  # As `_differentiating` does, at a third of the cost.
        fields["recording"], fields["training"], fields["differentiating"] = False, train_mode, True
        grads = QUIET.copy().run(record.op.gradient.pull, (seed, None), record)
        fields["latest_escape"] = ""
        if not retain_graph:
            record.release(True)
        for position, variable in enumerate(variables):
            if variable is not None and variable.request != "null" and grads[position] is not None:
                _deliver(variable, grads[position])
    finally:
        fields["recording"], fields["training"], fields["differentiating"] = modes


@functools.cache
def _one(dtype: DType) -> ndarray:
    return numpy.array(1, dtype)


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
    with _differentiating(arrays, create_graph, train_mode):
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


def _differentiating(targets: Sequence[Array], create_graph: bool, train_mode: bool) -> changed:
    if state.tracer is not None:
        state.tracer.consult(targets, "it differentiates")
    return changed(recording=create_graph, training=train_mode, differentiating=True)


def _walk(
    heads: Sequence[Array],
    head_grads: Sequence[Array | None],
    targets: set[Entry] | None,
    retain_graph: bool,
) -> dict[Entry, Tensor]:
    if len(heads) != len(head_grads):
        raise ArgumentError(f"there are {len(heads)} heads and {len(head_grads)} head gradients")
    seeds = [(_head_entry(head), _seed(head, grad)) for head, grad in zip(heads, head_grads)]  # noqa: B905
    visited: dict[Record, Reach | None] = {}
    saved = as_recorded if _is_observed() else None
    if saved or targets is not None or accelerators or profilers:
        found = QUIET.copy().run(propagate, seeds, targets=targets, saved=saved, visited=visited)
    else:
        found = QUIET.copy().run(_propagate_plainly, seeds, visited)
    refuse_if_cut([entry for entry, _ in seeds], visited, targets)
    if not retain_graph:
        for record, reach in visited.items():
            if reach is None:
                record.release(targets is None)
            else:
                record.release_within(reach, targets is None)
        if state.tape.escapes is not None:  # What is recorded next begins another step.
            state.tape = Tape(state.tape.scope)
    state.latest_escape = ""
    return found


def _propagate_plainly(
    seeds: Sequence[tuple[Entry, Tensor]], visited: dict[Record, Reach | None]
) -> dict[Entry, Tensor]:
    if (found := (tapes := back_ends.tapes()).walk(seeds, visited)) is None:
        found = propagate(seeds, visited=visited)
        if len(visited) in _WORTH_COMPILING:
            tapes.note(visited)
    return found


def _is_observed() -> bool:
    """Unless the walk is recorded or traced, the rules run on raw data, at NumPy's own speed."""
    return state.recording or state.tracer is not None


def entry_of(array: Array) -> Entry | None:
    """Where a walk from `array` starts. A view follows what has been written to its base."""
    if array.base is not None:
        array.refresh()
    return array.origin()


def _head_entry(head: Array) -> Entry:
    entry = entry_of(head)
    if entry is None:
        raise MXNetError(
            f"cannot differentiate {describe(head)}: it is not in a computational graph. Call "
            "attach_grad() on an input and compute it inside autograd.record(); to differentiate "
            "it a second time, pass retain_graph=True the first time"
            + (state.latest_escape and f". Note that {state.latest_escape}")
        )
    return entry


def _seed(head: Array, grad: Array | None) -> Tensor:
    shape, dtype = head.shape, head.dtype
    if grad is None and (_is_observed() or head.buffer.device._is_gpu):
        grad = BUILT_IN["full"].beside(head, shape=shape, value=1, dtype=dtype)
    elif grad is None and is_sparse(head):
        return numpy.broadcast_to(dtype.type(1), shape)  # That many ones might not fit in memory.
    elif grad is None:
        return numpy.ones(shape, dtype) if shape else numpy.array(1, dtype)
    if not may_broadcast_to(grad.actual_shape, head.actual_shape):
        raise ArgumentError(f"{describe(grad)} cannot be the head gradient of {describe(head)}")
    grad = brought_to(grad, head.buffer.device)
    if state.tracer is not None or grad.shape != shape:  # Lengths that agree now need not always.
        grad = BUILT_IN["broadcast_to"](grad, shape=shape)
    grad = conjugated(BUILT_IN["cast"](grad, dtype=dtype))
    return grad if _is_observed() else grad.data


def conjugated(grad: Tensor) -> Tensor:
    """Convert between a complex gradient as users see it and as the rules do.

    Users get dL/dx + i dL/dy, the direction of steepest ascent. The rules carry its conjugate,
    which makes each holomorphic rule the plain derivative.
    """
    return BUILT_IN["conjugate"](grad) if grad.dtype.kind == "c" else grad


def as_recorded(record: Record) -> Call:
    """A record's saved values, linked to the tape as they were when it was made."""

    def linked(data: Tensor, entry: Entry | None) -> Tensor:
        return Array(Buffer(data), entry) if hasattr(data, "nbytes") else data

    inputs = [linked(data, entry) for data, entry in zip(record.inputs, record.parents)]  # noqa: B905
    outputs = [linked(data, (record, i)) for i, data in enumerate(record.outputs)]
    call = Call(inputs, outputs, record.attrs, record.wanted)
    return call if state.tracer is None else state.tracer.recall(call, record.serial)


def _as_array(grad: Tensor, like: Array) -> Array:
    if grad is ZERO and like.stype == "default" and state.tracer is not None:
        grad = BUILT_IN["full"].beside(like, shape=like.shape, value=0, dtype=like.dtype)
    elif grad is ZERO:
        shape = tuple(map(int, like.shape))
        grad = zeros_of(TensorType(shape, like.dtype, like.stype), like.buffer.device)
    grad = conjugated(grad)
    if isinstance(grad, Array):
        return BUILT_IN["identity"](grad)
    return Array(Buffer(contiguous(grad), like.buffer.device))


def _deliver(variable: Variable, grad: Tensor) -> None:
    target = variable.grad if state.tracer is None else _grad_of(variable)
    variable.is_fresh = True
    if type(grad) is ndarray and variable.request == "write" and target.layout is None:
        data = target.buffer.data  # The usual case, for which `write` is too slow.
        if type(data) is ndarray and (dtype := grad.dtype) is data.dtype and dtype.kind == "f":
            target.buffer.replace(grad if grad.flags.c_contiguous else grad.copy())
            return
    if grad is ZERO and variable.request == "add" and state.tracer is None:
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
