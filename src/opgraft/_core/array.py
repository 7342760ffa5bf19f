"""Arrays, and what happens when an op is applied to them: run it, record it, trace it."""

from __future__ import annotations

import contextvars
import copy
import weakref
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import call
from typing import Any, Literal, NamedTuple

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
from opgraft._core.device_data import DeviceData, is_dense, moved, on_host, unwrapped
from opgraft._core.errors import ArgumentError, MixedDevicesError, blame
from opgraft._core.escapes import note_escape
from opgraft._core.layout import Layout, inverse_permutation, memory_order, whole
from opgraft._core.namespace import namespace_of
from opgraft._core.op import BUILT_IN, Gradient, Op, Operand, missing_gradient
from opgraft._core.process.timing import is_untimed, profilers, timed
from opgraft._core.state import changed, state
from opgraft._core.tape import Entry, LastingRecord, Record, Variable
from opgraft._core.types import OBJECT, Attrs, DType, Shape, Tensor, TensorType, type_of

Order = Literal["C", "K"]  # Of axes in memory: the last one innermost, or kept as they are.
SAVED_REGARDLESS = 1024  # Bytes. Keeping less costs less than asking if the gradient needs it.

# `numpy.errstate` costs more than a small kernel; entering a ready-made context does not.
QUIET = contextvars.Context()
QUIET.run(numpy.seterr, all="ignore")


class Step(NamedTuple):
    """The op that gives a view from its base."""

    op: Op
    indices: Sequence[Array]
    attrs: Attrs

    def take(self, base: Array) -> Array:
        return self.op(base, *self.indices, **self.attrs)

    def recorded(self, base: Array, view: Array) -> Entry | None:
        """The view's place on the tape. The gradient of such an op needs none of its values."""
        if (entry := base.origin()) is None:
            return None
        parents = [entry, *[None] * len(self.indices)]
        inputs = [TensorType(base.actual_shape, base.dtype), *(x.data for x in self.indices)]
        outputs = [TensorType(view.actual_shape, view.dtype)]
        is_lasting = type(entry) is Variable or type(entry[0]) is LastingRecord  # type: ignore[index]
        record = LastingRecord if is_lasting else Record
        return record(self.op, self.attrs, parents, inputs, outputs), 0

    def put(self, base: Array, part: Array) -> Array:
        """The values of `base`, with `part` in the view's place."""
        assert self.op.put_back is not None
        return self.op.put_back(base, part, *self.indices, **self.attrs)


@dataclass(slots=True)
class Link:
    """How a view follows its base."""

    version: int  # The buffer's, when it last did.
    tracks: bool  # It has a variable's gradient, though it was made before `record()`.
    step: Step | None = None  # Without one, the two layouts give it.
    variable: Entry | None = None  # What its base stood for on the tape, when it last did.
    skipped: tuple[weakref.ref[Array], ...] = ()  # Views in between, which may become variables.


class Array(Operand):
    """Elements of a buffer, and their place on the tape. `_core/views.py` explains views.

    Its operators have no front end's semantics; `NDArray` and `ndarray` each wrap one of these.
    """

    __slots__ = ("__weakref__", "base", "buffer", "entry", "layout", "link", "owner", "variable")
    rank = 3
    link: Link  # Only a view has one.
    owner: weakref.ref[Any]  # Once it has views: the public array that they name as their base.

    def __init__(self, buffer: Buffer, entry: Entry | None = None) -> None:
        self.buffer = buffer
        self.layout: Layout | None = None  # None for the buffer's data as it is; never for a view.
        self.base: Array | None = None  # The array that a view is an op on.
        self.entry = entry
        self.variable: Variable | None = None

    @property
    def data(self) -> Any:
        """The raw data. Holding on to it makes the buffer's next write copy."""
        return self.buffer.data if self.layout is None else self.layout.within(self.buffer.data)

    def within(self, memory: Any) -> Any:
        """This array's part of a buffer's data."""
        return memory if self.layout is None else self.layout.within(memory)

    @property
    def place(self) -> Layout:
        """The layout, spelled out even if it is the buffer's own."""
        return self.layout or whole(unwrapped(self.buffer.data))

    @property
    def is_contiguous(self) -> bool:
        return self.layout is None or self.layout.is_contiguous

    @property
    def is_writable(self) -> bool:
        return self.layout is None or self.layout.is_writable

    @property
    def root(self) -> Array:
        """The array that this one is a view of, through any others, or else itself."""
        array = self
        while array.base is not None:
            array = array.base
        return array

    @property
    def actual_shape(self) -> Shape:
        """The shape of the present data, even while a trace treats a length as variable."""
        return (self.layout or self.buffer.data).shape

    @property
    def shape(self) -> Shape:
        tracer = state.tracer
        return self.actual_shape if tracer is None else tracer.shape(self, self.actual_shape)

    @property
    def ndim(self) -> int:
        return len(self.actual_shape)

    @property
    def dtype(self) -> DType:
        return (self.layout or self.buffer.data).dtype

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
        (fields := state.__dict__)["reads"] += 1
        if fields["tracer"] is not None:
            fields["tracer"].read(self, how)
        data = self.buffer.data if self.layout is None else self.data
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
        alias.layout = self.layout
        return alias

    def detached(self) -> Array:
        """An alias through which no gradient flows, in a graph either."""
        alias = self.alias()
        if state.tracer is not None:
            state.tracer.equate(alias, BUILT_IN["detach"](self))
            state.tracer.viewed(alias, self)
        return alias

    def lay_out(self, order: Sequence[int] | None) -> None:
        """Give an array that has no views yet its axes in that order in memory, or in C order."""
        if not is_dense(data := self.data):
            return
        if order is None:
            self.buffer.data, self.layout = contiguous(data), None
        else:
            self.buffer.data = memory = contiguous(data.transpose(order))
            self.layout = whole(unwrapped(memory).transpose(inverse_permutation(order)))

    def protected(self) -> Array:
        """Make this array read-only."""
        if is_dense(self.buffer.data):
            self.layout = self.place._replace(is_writable=False)
        elif state.tracer is not None:
            state.tracer.would_protect(self)
        return self

    def refresh(self) -> None:
        """Derive a view from its base again, if it is out of date to the tape or to a trace."""
        stale, view, buffer = [], self, self.buffer
        while (base := view.base) is not None and (link := view.link):
            for skipped in filter(None, map(call, link.skipped)):
                if skipped.variable is not None:
                    view.base, link.skipped = (base := skipped), ()
                    break
            is_recorded = link.version < buffer.recorded or view._lacks_variable(base)
            if not is_recorded and link.version == buffer.version:
                break
            stale.append((view, base, is_recorded))
            view = base
        for view, base, is_recorded in reversed(stale):
            view._derive(base, is_recorded)

    def _lacks_variable(self, base: Array) -> bool:
        """Whether this is a view of a variable, and its place on the tape does not say so."""
        if not self.link.tracks or self.variable or (state.tracer and not state.recording):
            return False
        if type(variable := base.holder.origin()) is not Variable:
            return False
        entry = self.origin()
        is_spent = entry is None or (type(entry) is tuple and bool(entry[0].released))
        return is_spent or self.link.variable is not variable

    def _derive(self, base: Array, is_recorded: bool) -> None:
        is_own = self.variable not in (None, base.variable) and self.origin() is self.variable
        if is_recorded and is_own:
            self.entry = _severed(self) if type(base.origin()) is tuple else self.entry
        elif state.tracer is not None:
            with changed(recording=is_recorded):
                self.follow(self.step_from(base).take(base))
        elif is_recorded:
            self.entry = self.step_from(base).recorded(base, self) or self.variable
        self.link.version = self.buffer.version
        if is_recorded:
            self.link.variable = base.holder.origin()

    @property
    def holder(self) -> Array:
        """The nearest of this array and its bases that has a variable, or else the root."""
        array = self
        while array.base is not None and array.variable is None:
            array = array.base
        return array

    def follow(self, contents: Array) -> None:
        """This view has taken the values of `contents`, and if recording is on, their gradient."""
        self.link.version = self.buffer.version
        if state.recording:
            self.entry = contents.origin() or self.variable
        if state.tracer is not None:
            state.tracer.equate(self, contents, is_write=True)

    def step_from(self, base: Array) -> Step:
        return self.link.step or Step(BUILT_IN["window"], (), self.place.relative_to(base.place))

    def apply(self, op: Op, operands: Sequence[Tensor], attrs: Attrs) -> Tensor:
        return apply(op, operands, attrs, self.buffer.device)

    def __repr__(self) -> str:
        return f"Array({self.data!r})"


def _severed(view: Array) -> Entry:
    """For a variable that is a view, after a recorded write that did not go through it."""
    name = "A variable that is a view of an array which was written while recording"
    gradient = missing_gradient(name, "Attach the gradient to a copy, or to the whole array.")
    kinds = [type_of(view.data)]
    return Record(Op("a view", box, gradient=gradient), {}, [view.variable], kinds, kinds), 0


def from_host(
    values: Any, dtype: DType | None = None, device: Device = UNPLACED, order: Order = "C"
) -> Array:
    """An array holding a copy of a NumPy array, a scalar or nested lists, or raw sparse data."""
    if isinstance(values, Operand):
        data = values if dtype is None else quietly(BUILT_IN["cast"], values, dtype=dtype)
    elif type(values) is ndarray and values.dtype is dtype:
        data = values.copy(order)
    else:
        data = quietly(numpy.array, values, dtype, order=order)
    array = holding(data, device)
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
    if type(data) is DeviceData:
        return data if data.raw.flags.c_contiguous else data.copy()
    return data if isinstance(data, Operand) else namespace_of(data).asarray(data, order="C")


def owned(data: Any, order: Order) -> Any:
    """A result without gaps, in C order or in its own, that keeps no much larger array alive."""
    if type(data) is not ndarray:
        return contiguous(data)
    if data.flags.c_contiguous or order == "C":
        return data.copy() if _is_part(data) else contiguous(data)
    is_packed = data.transpose(memory_order(data.shape, data.strides)).flags.c_contiguous
    return data if is_packed and not _is_part(data) else data.copy(order)


def _is_part(data: Any) -> bool:
    """Whether keeping it would make the next write to a much larger array copy all of that."""
    return type(data) is ndarray and getattr(data.base, "nbytes", 0) > 2 * data.nbytes


def holding(data: Any, device: Device, entry: Entry | None = None) -> Array:
    """An array of data that has no gaps, whatever the order of its axes."""
    array = Array(Buffer(data, device), entry)
    if type(array.buffer.data) is ndarray and not data.flags.c_contiguous:
        array.lay_out(memory_order(data.shape, data.strides))
    return array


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
    order: Order | None = None  # Of the result, if an operand has a layout.
    for operand in operands:
        entry = None
        if type(operand) is Array:
            buffer = operand.buffer
            data = buffer.data
            if (layout := operand.layout) is not None:
                data, order = layout.within(data), (order or "C") if layout.is_contiguous else "K"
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

    if order is not None:
        outputs = [owned(data, order) for data in (result if op.multiple else [result])]
        kept = lean_record(op, attrs, parents, inputs, outputs) if is_recorded else None
        if kept is not None:
            kept.inputs = [data.copy("K") if _is_part(data) else data for data in kept.inputs]
        arrays = [
            holding(data, device, (kept, i) if kept else None) for i, data in enumerate(outputs)
        ]
        return arrays if op.multiple else arrays[0]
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
