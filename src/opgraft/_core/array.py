"""Arrays, and what happens when an op is applied to them: run it, record it, trace it."""

from __future__ import annotations

import contextvars
import copy
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy
from numpy import ndarray

from opgraft._core.buffer import Buffer
from opgraft._core.device import (
    UNPLACED,
    Device,
    accelerator,
    accelerators,
    current_device,
    share_memory,
)
from opgraft._core.device_data import is_dense, moved, on_host
from opgraft._core.errors import ArgumentError, MixedDevicesError, blame
from opgraft._core.escapes import note_escape
from opgraft._core.namespace import namespace_of
from opgraft._core.op import BUILT_IN, Gradient, Op, Operand
from opgraft._core.process.timing import is_untimed, profilers, timed
from opgraft._core.state import state
from opgraft._core.tape import Entry, Record, Variable
from opgraft._core.types import OBJECT, Attrs, DType, Shape, Tensor, TensorType, type_of

SAVED_REGARDLESS = 1024  # Bytes. Keeping less costs less than asking if the gradient needs it.

# `numpy.errstate` costs more than a small kernel; entering a ready-made context does not.
QUIET = contextvars.Context()
QUIET.run(numpy.seterr, all="ignore")


class Array(Operand):
    """A buffer, or a contiguous window of one, and its place on the tape.

    Its operators have no front end's semantics; `NDArray` and `ndarray` each wrap one of these.
    """

    __slots__ = ("__weakref__", "base", "buffer", "entry", "seen", "variable", "window")
    rank = 3
    seen: tuple[int, Entry | None]  # Of a view: the buffer's version and the base's entry.

    def __init__(self, buffer: Buffer, entry: Entry | None = None) -> None:
        self.buffer = buffer
        self.window: tuple[int, Shape] | None = None  # Offset and shape; None for the whole.
        self.base: Array | None = None  # The array that a view's gradient goes to.
        self.entry = entry
        self.variable: Variable | None = None

    @property
    def data(self) -> Any:
        """The raw data. Holding on to it makes the buffer's next write copy."""
        return self.buffer.data if self.window is None else self.within(self.buffer.data)

    def within(self, whole: Any) -> Any:
        """This array's part of a buffer's data."""
        if self.window is None:
            return whole
        offset, shape = self.window
        return whole.reshape(-1)[offset : offset + math.prod(shape)].reshape(shape)

    @property
    def offset(self) -> int:
        return 0 if self.window is None else self.window[0]

    @property
    def actual_shape(self) -> Shape:
        """The shape of the present data, even while a trace treats a length as variable."""
        return self.buffer.data.shape if self.window is None else self.window[1]

    @property
    def shape(self) -> Shape:
        tracer = state.tracer
        return self.actual_shape if tracer is None else tracer.shape(self, self.actual_shape)

    @property
    def ndim(self) -> int:
        return len(self.actual_shape)

    @property
    def dtype(self) -> DType:
        return self.buffer.data.dtype

    @property
    def stype(self) -> str:
        return getattr(self.buffer.data, "stype", "default")

    def read(self, how: str) -> Any:
        """The raw data on the host, for Python to look at. A trace that does so is not replayed."""
        state.reads += 1
        if state.tracer is not None:
            state.tracer.read(self, how)
        return on_host(self.data)

    def dense(self, how: str) -> Any:
        """`read`, as a NumPy array whatever the storage."""
        state.reads += 1
        if state.tracer is not None:
            state.tracer.read(self, how)
        data = self.buffer.data if self.window is None else self.data
        return data if type(data) is ndarray else data.dense()

    def exported(self, how: str) -> Any:
        """`dense`, for a use that the user may not know to cut the gradient."""
        self.escape(how)
        return self.dense(how)

    def escape(self, how: str) -> None:
        """The values are about to go where no gradient can follow, perhaps unnoticed."""
        if state.recording and self.dtype.kind in "fc":
            self.refresh()
            if (entry := self.origin()) is not None:
                note_escape(entry, how)

    def origin(self) -> Entry | None:
        """Where this array's gradient goes, if anywhere."""
        entry = self.entry
        if type(entry) is tuple:
            record, index = entry
            if index in record.released and (self.variable or record.is_history(index)):
                entry = self.entry = self.variable
        return entry

    def alias(self) -> Array:
        """An array on the same memory, unknown to the tape."""
        alias = Array(self.buffer)
        alias.window = self.window
        return alias

    def detached(self) -> Array:
        """An alias through which no gradient flows, in a graph either."""
        alias = self.alias()
        if state.tracer is not None:
            state.tracer.equate(alias, BUILT_IN["detach"](self))
        return alias

    def share(self, source: Array, offset: int) -> Array:
        """Make this array, just computed from `source`, a view of `source`'s memory."""
        if is_dense(source.buffer.data):
            self.window, self.buffer = (source.offset + offset, self.actual_shape), source.buffer
            self.base = base = source.base or source
            self.seen = (self.buffer.version, base.entry)
            if state.tracer is not None:
                state.tracer.equate(self, self)
        return self

    def refresh(self) -> None:
        """Derive a view from its base again, if the base was written since it last was."""
        base = self.base
        if base is None or self.seen[0] == self.buffer.version:
            return
        if state.tracer is not None or self.seen[1] is not base.entry:
            derived = BUILT_IN["window"](base, **self.place_in(base))
            if self.seen[1] is not base.entry:
                self.entry = derived.entry
            if state.tracer is not None:
                state.tracer.equate(self, derived)
        self.seen = (self.buffer.version, base.entry)

    def place_in(self, base: Array) -> Attrs:
        """The attributes of the `window` op that takes this view from `base`."""
        for length in base.shape:
            length.__index__()  # The offset is only right for these lengths: a trace must know.
        return {"offset": self.offset - base.offset, "shape": self.actual_shape}

    def apply(self, op: Op, operands: Sequence[Tensor], attrs: Attrs) -> Tensor:
        return apply(op, operands, attrs, self.buffer.device)

    def __repr__(self) -> str:
        return f"Array({self.data!r})"


def from_host(values: Any, dtype: DType | None = None, device: Device = UNPLACED) -> Array:
    """An array holding a copy of a NumPy array, a scalar or nested lists, or raw sparse data."""
    if isinstance(values, Operand):
        data = values if dtype is None else quietly(BUILT_IN["cast"], values, dtype=dtype)
    elif type(values) is ndarray and values.dtype is dtype:
        data = values.copy()
    else:
        data = quietly(numpy.array, values, dtype, order="C")
    array = Array(Buffer(data, device))
    if state.tracer is not None:
        state.tracer.constant(array, values)
    return array


def zeros_of(kind: TensorType, device: Device = UNPLACED) -> Any:
    """Raw zeros of any storage type."""
    shape, dtype, stype = kind
    if stype != "default":
        return moved(BUILT_IN["sparse_zeros"](shape=shape, dtype=dtype, stype=stype), device)
    if device._is_gpu:
        attrs = {"shape": shape, "value": 0, "dtype": dtype}
        return accelerator(device).run(BUILT_IN["full"], (), attrs)
    return numpy.zeros(shape, dtype)


def zeros_on(device: Device, kind: TensorType) -> Array:
    """An array of zeros that no trace sees being made."""
    return Array(Buffer(zeros_of(kind, device), device))


def device_of(arrays: Iterable[Array]) -> Device:
    """Where a call on these arrays puts its results, and whatever else it makes."""
    for array in arrays:
        if array.buffer.device is not UNPLACED:
            return array.buffer.device
    return current_device()


def box(thing: Any) -> Any:
    """Raw data that carries a Python object through the tape or a graph; `item()` opens it."""
    data = numpy.empty((), OBJECT)
    data[()] = thing
    return data


def quietly(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call `function` with NumPy's floating-point warnings off."""
    return QUIET.copy().run(function, *args, **kwargs)


def contiguous(data: Any) -> Any:
    """A kernel's result as a buffer holds it."""
    if type(data) is ndarray:
        return data if data.flags.c_contiguous else data.copy()
    return data if isinstance(data, Operand) else namespace_of(data).asarray(data, order="C")


def apply(op: Op, operands: Sequence[Tensor], attrs: Attrs, device: Device = UNPLACED) -> Any:
    """Apply `op` to arrays and scalars. The result is an `Array`, or a list if it has several."""
    tracer = state.tracer
    if tracer is None:
        return run(op, operands, attrs, device)
    return tracer.apply(op, operands, attrs, device)


def run(op: Op, operands: Sequence[Tensor], attrs: Attrs, device: Device) -> Any:
    """`apply`, unseen by any trace. Every eager op comes through here, so it calls little."""
    if profilers and is_untimed():
        return timed(op.name, run, op, operands, attrs, device)
    recording = state.recording
    inputs: list[Any] = []
    parents: list[Entry | None] = []
    is_recorded, is_plain = False, not device._is_gpu
    for operand in operands:
        entry = None
        if type(operand) is Array:
            buffer = operand.buffer
            data = buffer.data if operand.window is None else operand.data
            if recording:
                if operand.base is not None:
                    operand.refresh()
                if (entry := operand.entry) is not None:
                    if type(entry) is tuple and entry[0].released:
                        entry = operand.origin()
                    is_recorded = is_recorded or entry is not None
            if type(data) is not ndarray or buffer.shared:
                is_plain = False
            inputs.append(data)
        else:
            is_plain = is_plain and not isinstance(operand, Operand)
            inputs.append(operand)
        parents.append(entry)

    if is_recorded and op.for_recording is not None:
        op = op.for_recording(parents)
    try:
        if not is_plain:
            device = _common_device(operands, device) if accelerators else device
            result = _run_unusual(op, operands, inputs, attrs, is_recorded, device)
        elif attrs:
            result = QUIET.copy().run(op.kernel, *inputs, **attrs)
        else:
            result = QUIET.copy().run(op.kernel, *inputs)
    except Exception as error:
        raise explain(error, op, inputs, attrs) from error.__cause__

    if op.multiple:
        outputs = list(map(contiguous, result))
        if not is_recorded:
            return [Array(Buffer(data, device)) for data in outputs]
        record = lean_record(op, attrs, parents, inputs, outputs)
        return [Array(Buffer(data, device), (record, i)) for i, data in enumerate(outputs)]
    if type(result) is not ndarray or not result.flags.c_contiguous:
        result = contiguous(result)
    if not is_recorded:
        return Array(Buffer(result, device))
    return Array(Buffer(result, device), (lean_record(op, attrs, parents, inputs, [result]), 0))


def _common_device(operands: Sequence[Tensor], device: Device) -> Device:
    for own in (x.buffer.device for x in operands if type(x) is Array):
        if device is UNPLACED:
            device = own
        elif own is not UNPLACED and not share_memory(own, device):
            raise MixedDevicesError.of(device, own)
    return device


def _run_unusual(
    op: Op,
    operands: Sequence[Tensor],
    inputs: list[Any],
    attrs: Attrs,
    is_recorded: bool,
    device: Device,
) -> Any:
    """Run on a GPU, on sparse or abstract data, or on memory that another library may change."""
    exposed = [i for i, x in enumerate(operands) if type(x) is Array and x.buffer.shared]
    for i in exposed:  # A new object, since the same one stands for the same contents.
        inputs[i] = inputs[i].copy() if is_recorded or device._is_gpu else inputs[i].view()
    if device._is_gpu:
        return quietly(accelerator(device).run, op, inputs, attrs)
    result = quietly(op, *inputs, **attrs)

    def private(data: Any) -> Any:
        parts = [data] if isinstance(data, ndarray) else getattr(data, "parts", ())
        aliased = any(numpy.may_share_memory(part, inputs[i]) for part in parts for i in exposed)
        return copy.deepcopy(data) if aliased else data

    return [private(data) for data in result] if op.multiple else private(result)


def lean_record(
    op: Op, attrs: Attrs, parents: Sequence[Entry | None], inputs: list[Any], outputs: list[Any]
) -> Record:
    """A record that holds only the values which the gradient needs."""
    if type(op.gradient).saves is Gradient.saves:
        return Record(op, attrs, parents, inputs, outputs)
    for position, data in enumerate(inputs):
        if getattr(data, "nbytes", 0) > SAVED_REGARDLESS and not op.gradient.saves(
            position, parents
        ):
            inputs[position] = type_of(data)
    if outputs[0].nbytes > SAVED_REGARDLESS and not op.gradient.saves(-1, parents):
        outputs = [type_of(data) for data in outputs]
    return Record(op, attrs, parents, inputs, outputs)


def explain(error: Exception, op: Op, inputs: Sequence[Any], attrs: Attrs) -> Exception:
    """The error to raise for a kernel that failed. The type rule words it better, if it objects."""
    if op.infer is not None and not op.opaque and isinstance(error, ValueError):
        dtype = next((x.dtype for x in inputs if hasattr(x, "dtype")), None)
        types = [type_of(x) if hasattr(x, "dtype") else TensorType((), dtype) for x in inputs]  # type: ignore[arg-type]
        try:
            op.infer(*types, **attrs)
        except ArgumentError as objection:
            error = objection.with_traceback(error.__traceback__)
    return blame(error, op.name, inputs)
