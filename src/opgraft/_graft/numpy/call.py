"""What it takes to call one of official NumPy's functions on opgraft arrays."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeGuard

import numpy
from numpy.lib.stride_tricks import as_strided

from opgraft._arrays.handle import Flat, Handle
from opgraft._arrays.mode import is_np_default_dtype, mode
from opgraft._arrays.promotion import as_array, has_doubles, promoted
from opgraft._core.array import Array, device_of, from_host
from opgraft._core.device import Device, usable_device
from opgraft._core.device_data import is_dense
from opgraft._core.errors import ArgumentError
from opgraft._core.layout import extent
from opgraft._core.process.forks import uses_blas
from opgraft._core.size import TracedSize
from opgraft._core.state import state
from opgraft._core.types import BOOL, FLOAT16, DType, as_dtype, leaves, map_leaves, with_axis
from opgraft._core.views import view
from opgraft._core.write import write
from opgraft._graft.numpy.fallback import Official, OfficialCall
from opgraft._graft.numpy.families.registry import MEMBERS, Known, on_core_arrays
from opgraft._graft.numpy.spelled_out import spelled_out
from opgraft._graft.numpy.writers import WRITERS
from opgraft._operators.gate import Gate
from opgraft._operators.numpy.memory import inspected
from opgraft._operators.table import NO_VALUE, Operator, by_keyword
from opgraft._ops.elementwise import astype, where
from opgraft._ops.strided import place_of, window


def _numpys(names: str) -> frozenset[str]:
    return frozenset(f"numpy.{name}" for name in names.split())


# These show, store or load values, or change a setting. They are plain calls, and no ops.
DIRECT = _numpys(
    """array2string array_repr array_str base_repr binary_repr format_float_positional
    format_float_scientific from_dlpack frombuffer fromfile fromiter fromregex fromstring genfromtxt
    get_printoptions getbufsize geterr geterrcall info load loadtxt printoptions save savetxt savez
    savez_compressed set_printoptions setbufsize seterr seterrcall"""
)
# These look at nothing but shapes and dtypes.
QUESTIONS = _numpys(
    """broadcast_shapes can_cast common_type einsum_path iscomplexobj isdtype isrealobj
    isscalar issubdtype iterable mintypecode promote_types result_type typename"""
)
MUTATORS = _numpys("copyto fill_diagonal place put put_along_axis putmask ufunc.at")
WINDOWS = _numpys("lib.stride_tricks.as_strided lib.stride_tricks.sliding_window_view")
VALUE_SIZED = _numpys(
    """argwhere bincount compress extract intersect1d ix_ polydiv polymul roots setdiff1d setxor1d
    trim_zeros union1d unique unique_all unique_counts unique_inverse unique_values"""
)
# An array of integers given for one of these parameters may decide the shape of the result.
_SIZING = frozenset(
    """M N axes axis axis1 axis2 bins count deg dimensions indices_or_sections k key m n new_shape
    num obj offset pad_width repeats reps shape start window_shape""".split()  # noqa: SIM905
)
_NUMPYS_OWN = (numpy.ndarray, numpy.generic, numpy.poly1d, type, TracedSize)
# These keywords say how to compute or store a result, and not what it is.
_INCIDENTAL = ("casting", "copy", "kind", "like", "order", "signature", "subok")


def _unary(
    x: object, /, out: object = None, *, where: object = True, **kwargs: object
) -> object: ...
def _binary(
    x1: object, x2: object, /, out: object = None, *, where: object = True, **kwargs: object
) -> object: ...


def _signature(function: Callable[..., object]) -> inspect.Signature | None:
    try:
        return inspect.signature(function)
    except ValueError:  # Before 2.4, NumPy's C functions have none.
        like = {1: _unary, 2: _binary}.get(getattr(function, "nin", 0))
        return inspect.signature(like) if callable(like) else None


class Fallback:
    """One function, ufunc or ufunc method."""

    def __init__(
        self,
        function: Callable[..., object],
        name: str,
        native: Operator | None,
        operator_for: Callable[[Callable[..., object]], Operator],
        is_listed: bool = False,
    ) -> None:
        """A function that `is_listed` has no effects, and results of shapes that seldom vary."""
        self.function, self.name, self.native = function, name, native
        self.signature, self._operator_for = _signature(function), operator_for
        self.parameters = list(self.signature.parameters) if self.signature else []
        self.is_ufunc = isinstance(function, numpy.ufunc)
        is_method = isinstance(getattr(function, "__self__", None), numpy.ufunc)
        self._key = key = f"numpy.ufunc.{function.__name__}" if is_method else name
        self.mutates = key in MUTATORS
        self.is_listed = is_listed or key in MEMBERS or self.is_ufunc or native is not None
        model = MEMBERS[key].model if key in MEMBERS else native and self._natively
        self.least_float = MEMBERS[key].least_float if key in MEMBERS else FLOAT16
        pure = _on_a_copy(function) if self.mutates else function
        modelled = on_core_arrays(model, pure) if model else None
        if native is None or not native.calls_back:  # The user's function might wait for a fork.
            pure, modelled = uses_blas(pure), modelled and uses_blas(modelled)
        self.official = Official(name, pure, modelled, is_pure=self.is_listed)

    def restated(
        self, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> tuple[Sequence[Any], dict[str, Any]]:
        """A public call with `out` as a keyword, and with nothing else for NumPy to write to."""
        kwargs = {name: value for name, value in kwargs.items() if value is not NO_VALUE}
        if isinstance(self.function, numpy.ufunc):
            if outs := args[self.function.nin :]:
                args, kwargs["out"] = args[: self.function.nin], outs[0] if len(outs) == 1 else outs
            if "where" in kwargs:
                kwargs["kept"] = kwargs.get("out")
        elif self.signature and "out" in self.parameters[: len(args)]:
            args, kwargs = by_keyword(self.signature, args, kwargs, self.parameters.index("out"))
        elif self.mutates and not args and self.parameters[:1] and self.parameters[0] in kwargs:
            args = [kwargs.pop(self.parameters[0])]
        kwargs.pop("overwrite_input", None)
        return args, kwargs

    def __call__(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if self.name in QUESTIONS:
            args, kwargs = map_leaves(self._stand_in, (args, kwargs))
            return self.function(*args, **kwargs)
        device = kwargs.pop("ctx", None) or kwargs.pop("device", None)
        device = usable_device(None if device == "cpu" else device)
        if self.name in DIRECT or (self.mutates and args and type(args[0]) is not Array):
            return map_leaves(_as_operand, self._directly(args, kwargs))
        if self.is_ufunc and "where" in kwargs:
            return self._masked(args, kwargs)
        args, kwargs = map_leaves(_as_operand, (tuple(args), kwargs))
        if self.name in WINDOWS and args and is_dense(getattr(args[0], "data", None)):
            return self._window(*args, **kwargs)
        if state.tracer is not None and mode.is_numpys:
            result = spelled_out(self._key, self.function, args, kwargs)
            if result is not NotImplemented:
                return result
        if self.least_float == FLOAT16:
            result = self._computed(args, kwargs, device)
        else:
            result = self._computed_widely(args, kwargs, device)
        if not self.mutates:
            return result
        write(args[0], astype(result, args[0].dtype))
        return None

    def _window(self, x: Array, *args: object, **kwargs: object) -> Array:
        """NumPy only says where the elements are, so it needs none, and they may be on a GPU."""
        inspected(x)
        hollow = as_strided(numpy.empty(1, x.dtype), x.place.shape, x.place.strides)
        raw = self.function(hollow, *args, **kwargs)
        assert isinstance(raw, numpy.ndarray)
        if self.function is as_strided and not _is_within(raw, hollow):
            raise ArgumentError("the strides must lead only to elements of the array that is given")
        result = view(x, window, **place_of(raw, hollow))
        return result if raw.flags.writeable else result.protected()

    def _named(self, args: Sequence[object], kwargs: dict[str, object]) -> dict[str, Any]:
        return {**dict(zip(self.parameters, args, strict=False)), **kwargs}

    def _computed_widely(
        self, args: Sequence[object], kwargs: dict[str, Any], device: Device
    ) -> object:
        """`_computed` in floats of at least `least_float`, and rounded to the usual dtype."""
        wide, asked = self.least_float, self._named(args, kwargs).get("dtype")
        floats = [x.dtype for x in leaves((args, kwargs)) if _is_inexact(x)]
        if not floats:
            return self._computed(args, kwargs, device)
        usual = numpy.result_type(*floats) if asked is None else as_dtype(asked)
        if asked is not None and usual == FLOAT16:
            if "dtype" in kwargs:
                kwargs = {**kwargs, "dtype": wide}
            else:
                args = with_axis(tuple(args), self.parameters.index("dtype"), wide)
        args, kwargs = map_leaves(lambda x: _at_least(x, wide), (args, kwargs))
        result = self._computed(args, kwargs, device)
        return map_leaves(lambda x: _at_most(x, usual), result) if usual.kind in "fc" else result

    def _computed(
        self, args: Sequence[object], kwargs: dict[str, object], device: Device
    ) -> object:
        named = self._named(args, kwargs)
        is_typed = mode.is_numpys or named.get("dtype") is not None or "signature" in named
        given = leaves((args, kwargs))
        if state.tracer is not None and any(callable(x) and not isinstance(x, type) for x in given):
            state.tracer.abandon(f"it gives {self.name} a Python function")
        operands = [leaf for leaf in given if type(leaf) in (Array, TracedSize)]
        if is_np_default_dtype() or has_doubles(given):
            is_typed |= not any(type(x) is Array and x.dtype.kind in "fc" for x in operands)
        call = OfficialCall(self.official, args, kwargs, keeps_dtype=is_typed or self.mutates)
        is_fixed = self._has_fixed_shapes(named) and TracedSize not in map(type, operands)
        with device:
            device = device_of(x for x in operands if type(x) is Array)
        return call.apply(operands, device, fixed_shapes=is_fixed)

    def _has_fixed_shapes(self, named: dict[str, object]) -> bool:
        """Whether the shapes of the arguments settle those of the results."""
        if self.is_ufunc or self.mutates:
            return True
        if not self.is_listed or self.name in VALUE_SIZED or isinstance(named.get("bins"), str):
            return False
        sizes = leaves([value for name, value in named.items() if name in _SIZING])
        is_sized = any(type(x) is Array and x.dtype.kind in "biu" for x in sizes)
        return not is_sized and not named.get("full")

    def _stand_in(self, leaf: object) -> object:
        if type(leaf) is not Array:
            return leaf
        if leaf.buffer.is_scalar:
            return leaf.dtype.type()
        shape = leaf.shape if self.name == "numpy.einsum_path" else leaf.actual_shape
        return numpy.broadcast_to(numpy.zeros((), leaf.dtype), tuple(map(int, shape)))

    def _directly(self, args: Sequence[object], kwargs: dict[str, object]) -> object:
        if state.tracer is not None:
            state.tracer.abandon(f"it calls {self.name}")
        values = Array.exported if self.mutates or ".from" in self.name else Array.dense
        args, kwargs = map_leaves(
            lambda x: values(x, self.name).copy() if type(x) is Array else x, (args, kwargs)
        )
        function: Callable[..., object] = WRITERS.get(self.name, self.function)
        return function(*args, **kwargs)

    def _masked(self, args: Sequence[object], kwargs: dict[str, Any]) -> Array | tuple[Array, ...]:
        """A ufunc's `where`. The places left out keep what `out` had, or else are 0."""
        mask, kept = kwargs.pop("where"), kwargs.pop("kept", None)
        gate = Gate(self._operator_for(self.function), self.name, is_numpy=True, symbolic=False)
        if mask is True:
            return gate.compute(args, kwargs)
        mask = astype(as_array(mask), BOOL)
        # What is left out may lie outside the domain, and must not reach the gradient as NaN.
        args = [where(mask, x, x.dtype.type(1).item()) if type(x) is Array else x for x in args]
        results = gate.compute(args, kwargs)
        parts = [as_array(part) for part in leaves(results)]
        others = [False if x is None else as_array(x) for x in leaves(kept) * len(parts)]
        merged = [where(mask, *promoted(*pair)) for pair in zip(parts, others, strict=False)]
        return tuple(merged) if len(merged) > 1 else merged[0]

    def _natively(self, _known: Known, *args: object, **kwargs: object) -> object:
        """The model of a call that the native function lacked only an incidental keyword for."""
        assert self.native is not None
        dropped = kwargs.keys() & _INCIDENTAL - self.native.signature.parameters.keys()
        if not dropped:
            return NotImplemented
        gate = Gate(self.native, self.name, is_numpy=True, symbolic=False)
        return gate(args, {name: kwargs[name] for name in kwargs.keys() - dropped})


def _is_within(part: numpy.ndarray, whole: numpy.ndarray) -> bool:
    """Whether a view that starts where `whole` does has only its elements."""
    width = whole.itemsize
    (low, high), (first, last) = (extent(x.shape, x.strides) for x in (whole, part))
    is_inside = whole.size and low <= first and last <= high
    if not part.size or not is_inside or any(stride % width for stride in part.strides):
        return not part.size
    if whole.flags.forc:
        return True
    marks = numpy.zeros((high - low) // width + 1, bool)[-low // width :]
    held, wanted = (
        as_strided(marks, x.shape, [n // width for n in x.strides]) for x in (whole, part)
    )
    held[...] = True
    return bool(wanted.all())


def _as_operand(leaf: object) -> object:
    """NumPy's arrays are copied, since their owner may change them before backward."""
    if isinstance(leaf, Handle | Flat):
        return as_array(leaf)
    is_foreign = hasattr(leaf, "__array__") and not isinstance(leaf, _NUMPYS_OWN)
    values = numpy.asarray(leaf) if is_foreign else leaf
    is_numeric = type(values) is numpy.ndarray and values.dtype.kind in "biufc"
    return from_host(values) if is_numeric else leaf


def _is_inexact(leaf: object) -> TypeGuard[Array]:
    return type(leaf) is Array and leaf.dtype.kind in "fc"


def _at_least(leaf: object, dtype: DType) -> object:
    return astype(leaf, numpy.promote_types(leaf.dtype, dtype)) if _is_inexact(leaf) else leaf


def _at_most(leaf: object, dtype: DType) -> object:
    """An array of real or complex floats with the precision of `dtype`."""
    if not _is_inexact(leaf):
        return leaf
    real = numpy.finfo(dtype).dtype
    return astype(leaf, numpy.promote_types(real, "complex64") if leaf.dtype.kind == "c" else real)


def _on_a_copy(function: Callable[..., object]) -> Callable[..., object]:
    """A function that returns what `function` would make of its first argument."""

    @functools.wraps(function)
    def pure(target: object, /, *args: object, **kwargs: object) -> numpy.ndarray:
        target = numpy.array(target)
        function(target, *args, **kwargs)
        return target

    vars(pure)["__self__"] = getattr(function, "__self__", None)
    return pure
