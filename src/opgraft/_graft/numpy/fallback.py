"""A call of official NumPy as an op: recorded, traced, and run again on every call of a graph.

The value is always NumPy's own. The gradient is that of a *model*, a second definition of the
function in differentiable terms, which runs during backward and must reproduce that value.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy

from opgraft._arrays.host import read_only
from opgraft._arrays.likes import Raw
from opgraft._core.array import Array, apply, device_of, quietly
from opgraft._core.device import HOST, Device
from opgraft._core.dim import is_static
from opgraft._core.errors import no_gradient, user_location, warn_of_host_copy
from opgraft._core.namespace import is_on_gpu, namespace_of
from opgraft._core.op import ZERO, Call, Gradient, Op
from opgraft._core.process.back_ends import back_ends
from opgraft._core.pullback import array_of, gradient_through
from opgraft._core.size import TracedSize
from opgraft._core.state import state
from opgraft._core.storage import dense_only
from opgraft._core.transfer import brought_to, copy_to
from opgraft._core.types import (
    DYNAMIC,
    FLOAT32,
    INT64,
    Attrs,
    DType,
    Tensor,
    TensorType,
    leaves,
    map_leaves,
)
from opgraft._core.views import share
from opgraft._graph.ir import Value
from opgraft._graph.staging import Staging
from opgraft._ops.create import full
from opgraft._ops.elementwise import astype, detach
from opgraft._ops.shape import reshape
from opgraft._ops.strided import place_of, window

# From NumPy's result and the arguments to the result again, or NotImplemented. What a gradient may
# flow to is a core array, and all else is plain NumPy.
Model = Callable[[Any, Sequence[Any], dict[str, Any]], Any]


@dataclass(frozen=True)
class Official:
    """A function of NumPy's or SciPy's that returns its result and changes no argument."""

    name: str
    function: Callable[..., object]
    model: Model | None
    is_pure: bool  # Known to be; a function that a later NumPy adds might do anything.


class _Slot(Enum):
    """Where an operand goes in the arguments, or an output in the result."""

    ARRAY, SIZE = range(2)


class OfficialCall(Gradient):
    """One call, with core arrays wherever NumPy takes or gives arrays, and its gradient."""

    def __init__(
        self, official: Official, args: object, kwargs: object, *, keeps_dtype: bool
    ) -> None:
        self.official, self.keeps_dtype = official, keeps_dtype
        slots = {Array: _Slot.ARRAY, TracedSize: _Slot.SIZE}
        self.template = map_leaves(lambda leaf: slots.get(type(leaf), leaf), (args, kwargs))
        self._leading = len(list(itertools.takewhile(lambda x: x is _Slot.ARRAY, self.template[0])))
        self.layout: object = None  # The result with slots for its arrays, once it has been seen.
        self._location = user_location() if official.model is None else None
        self._windows: list[tuple[int, int, Attrs]] | None = None  # Those of the first run.

    def apply(
        self, given: Iterable[Array | TracedSize], device: Device, *, fixed_shapes: bool
    ) -> object:
        """Make the call. `given` holds the arrays and traced sizes of its arguments, in order."""
        official, tracer = self.official, state.tracer
        operands = [
            x if type(x) is Array else apply(full, (), {"shape": (), "value": x, "dtype": INT64})
            for x in given
        ]
        op = Op(
            official.name, self._run, gradient=self, multiple=True, opaque="it is official NumPy"
        )
        op.effects, op.fixed_shapes, op.sparse = not official.is_pure, fixed_shapes, dense_only
        op.gpu_kernel = self._run_on_gpu
        if isinstance(tracer, Staging) or any(type(x.buffer.data) is Value for x in operands):
            op.infer = lambda *types: self._probe(types, fixed_shapes)
        outputs = apply(op, operands, {}, device)
        if tracer is not None and any(leaf is not _Slot.ARRAY for leaf in leaves(self.layout)):
            if not official.is_pure:
                tracer.abandon(f"it calls {official.name}")
            for operand in operands:
                tracer.read(operand, official.name)
        for position, operand, place in (self._windows or ()) if fixed_shapes else ():
            outputs[position] = self._shared(outputs[position], operands[operand], place)
        return _filled(self.layout, outputs)

    def _shared(self, output: Array, operand: Array, place: Attrs) -> Array:
        """An output for which NumPy gave a view, as one."""
        output = share(output, operand, window, **place)
        if state.tracer is not None:  # The place is only this call's.
            state.tracer.may_share(output, operand)
        return output.protected() if output.place.may_overlap else output

    def _run(self, *data: Raw) -> list[Raw]:
        args, kwargs = self.template
        if self._leading == len(data):
            args = (*map(read_only, data), *args[self._leading :])
        else:
            args, kwargs = _filled(self.template, map(read_only, data))
        outputs = self._outputs(self.official.function(*args, **kwargs), data)
        if self._windows is None:
            self._windows = list(_windows_among(outputs, data))
        return outputs

    def _run_on_gpu(self, *data: Raw) -> list[Raw]:
        """CuPy's function of the same name, if it has one that takes these arguments."""
        if (function := back_ends.gpu().counterpart(self.official.name)) is None:
            return NotImplemented
        args, kwargs = _filled(self.template, data)
        try:
            return self._outputs(function(*args, **kwargs), data)
        except (AttributeError, NotImplementedError, OverflowError, TypeError, ValueError):
            return NotImplemented  # If the call is at fault, NumPy will say so.

    def _outputs(self, result: object, data: Sequence[Raw]) -> list[Raw]:
        is_single = type(result) is numpy.ndarray or isinstance(result, numpy.generic)
        if is_single and self.keeps_dtype and result.dtype.kind in "biufc":  # type: ignore[attr-defined]
            self.layout = _Slot.ARRAY
            return [numpy.asarray(result)]
        # A Python float that came from arrays would cut their gradient.
        kinds = (numpy.ndarray, numpy.generic, *((float, complex) if data else ()))

        def is_array(leaf: object) -> bool:
            is_ours = isinstance(leaf, kinds) and numpy.asarray(leaf).dtype.kind in "biufc"
            return is_ours or is_on_gpu(leaf)

        self.layout = map_leaves(lambda leaf: _Slot.ARRAY if is_array(leaf) else leaf, result)
        outputs = [namespace_of(leaf).asarray(leaf) for leaf in leaves(result) if is_array(leaf)]
        if not self.keeps_dtype:
            outputs = [x.astype(_settled(x.dtype, data), copy=False) for x in outputs]
        return outputs or [numpy.zeros((), bool)]  # The tape needs an output to hold.

    def _probe(self, types: Sequence[TensorType], fixed_shapes: bool) -> list[TensorType]:
        """The result's types where there are no values, from a run on made-up ones."""
        draw = numpy.random.default_rng(0).uniform
        shapes = [tuple(n if is_static(n) else 3 for n in each.shape) for each in types]
        samples = [
            draw(0.1, 0.9, shape).astype(x.dtype) for shape, x in zip(shapes, types, strict=True)
        ]
        is_fixed = fixed_shapes and all(is_static(*each.shape) for each in types)
        return [
            TensorType(x.shape if is_fixed else (DYNAMIC,) * x.ndim, x.dtype)
            for x in quietly(self._run, *samples)
        ]

    def pull(self, grads: Sequence[Tensor], call: Call) -> Sequence[Tensor]:
        """Integers and booleans are steps, so no gradient passes through them."""
        grads = [g if _is_inexact(y) else None for g, y in zip(grads, call.outputs, strict=True)]
        wanted = [bool(w) and _is_inexact(x) for w, x in zip(call.wanted, call.inputs, strict=True)]
        if not any(wanted) or all(grad is None for grad in grads):
            return [ZERO] * len(wanted)
        if self.official.model is None:
            raise no_gradient(self.official.name, f" (called at {self._location})")
        known = [detach(output) for output in call.outputs]
        extended = Call([*call.inputs, *known], call.outputs, {}, wanted)
        results = gradient_through(self._modelled, self.official.name).pull(grads, extended)
        return [ZERO if grad is None else grad for grad in results[: len(wanted)]]

    def _modelled(self, *arrays: Array) -> list[Array]:
        """The outputs from the model, given the inputs and then NumPy's outputs."""
        name, model, layout = self.official.name, self.official.model, leaves(self.layout)
        assert model is not None
        if (device := device_of(arrays))._is_gpu:  # Models look at values, and do so with NumPy.
            warn_of_host_copy(name)
            with HOST:
                outputs = self._modelled(*(copy_to(brought_to(x, device), HOST) for x in arrays))
            return [copy_to(output, device) for output in outputs]
        count = len(arrays) - sum(leaf is _Slot.ARRAY for leaf in layout)
        inputs = [x if _is_inexact(x) and x.origin() else x.data for x in arrays[:count]]
        result = _filled(self.layout, [output.data for output in arrays[count:]])
        if not all(any(x.data.size for x in side) for side in (arrays[:count], arrays[count:])):
            return [array_of(x.data) for x in arrays[count:]]  # Nothing can depend on anything.
        modelled = model(result, *_filled(self.template, inputs))
        if modelled is NotImplemented:
            raise no_gradient(name, " for these arguments")
        outputs = []
        for slot, known, own in itertools.zip_longest(layout, leaves(result), leaves(modelled)):
            if slot is _Slot.ARRAY:
                outputs.append(self._checked(own, known, arrays[:count]))
        return outputs

    def _checked(self, own: object, known: numpy.ndarray, inputs: Sequence[Array]) -> Array:
        """One of the model's outputs, with the dtype and shape of NumPy's, which it must equal."""
        if not _is_inexact(known):
            return array_of(known)
        output = own if type(own) is Array else array_of(numpy.asarray(() if own is None else own))
        if output.data.size == known.size:
            output = reshape(astype(output, known.dtype), shape=known.shape)
            if _agree(output.data, known, inputs):
                return output
        raise no_gradient(self.official.name, " here: its rule does not reproduce NumPy's result")


def _windows_among(outputs: Sequence[Any], data: Sequence[Any]) -> Iterator[tuple[int, int, Attrs]]:
    """Each output that is a view of an operand: their positions, and where it lies in that."""
    views = (pair for pair in enumerate(outputs) if pair[1].base is not None)
    for (position, output), (operand, x) in itertools.product(views, enumerate(data)):
        if output.dtype == x.dtype and numpy.may_share_memory(output, x):
            yield position, operand, place_of(output, x)


def _filled(template: object, arrays: Iterable[Any]) -> Any:
    supply = iter(arrays)

    def fill(leaf: object) -> object:
        if type(leaf) is not _Slot:
            return leaf
        return next(supply) if leaf is _Slot.ARRAY else int(next(supply))

    return map_leaves(fill, template)


def _is_inexact(tensor: Tensor) -> bool:
    return tensor.dtype.kind in "fc"


def _settled(dtype: DType, inputs: Sequence[Raw]) -> DType:
    """A result's dtype: floats are as wide as the widest input's, and otherwise float32."""
    if dtype.kind not in "fc":
        return dtype
    widths = [numpy.finfo(x.dtype).dtype for x in inputs if _is_inexact(x)] or [FLOAT32]
    return numpy.result_type(*widths, *(["complex64"] if dtype.kind == "c" else []))


def _agree(own: numpy.ndarray, known: numpy.ndarray, inputs: Sequence[Array]) -> bool:
    """Whether two results differ only by rounding, which cancellation ties to the inputs' size."""
    if numpy.array_equal(own, known):
        return True

    def largest(x: numpy.ndarray) -> float:
        return numpy.abs(x).max(initial=0, where=numpy.isfinite(x))

    margin = numpy.finfo(known.dtype).eps ** (1 / 3)
    error = numpy.abs(own - known).max(initial=0, where=numpy.isfinite(known))
    scales = (largest(x) for x in (known, *(x.data for x in inputs if _is_inexact(x))))
    return any(error <= margin * scale for scale in scales)
