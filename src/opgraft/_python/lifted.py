"""NumPy's arrays and Python's floats as ours: recorded and traced, but with their own rules.

The operators that compute are those of `mx.np`. NumPy itself says which dtype and class each result
has, the first time that a function is called in some way. What it makes is `UNPLACED`, as NumPy's
arrays are, whatever the current device.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from typing import Any

import numpy

from opgraft._arrays.handle import Handle, Symbolic
from opgraft._arrays.mode import numpys_rules
from opgraft._arrays.promotion import as_array, filled
from opgraft._core.array import Array, from_host, holding, quietly
from opgraft._core.device import UNPLACED
from opgraft._core.dim import is_static, substitute
from opgraft._core.errors import OutOfRangeError
from opgraft._core.size import TracedSize, example_of
from opgraft._core.state import state
from opgraft._core.types import FLOAT64, INT64, DType, leaves, map_leaves
from opgraft._graph.ir import Value
from opgraft._graph.rewrite import frozen
from opgraft._graph.script import TracedNumber, plain
from opgraft._interface.arrays import ndarray
from opgraft._interface.numpy_protocols import dispatch
from opgraft._ops.elementwise import astype, identity

_SOME_LENGTH = 3
_REMEMBERED = 4096
_PYTHONS = {"b": bool, "i": int, "f": float, "c": complex}


class Lifted(ndarray):
    """What one of NumPy's arrays or scalars is inside a transformed function."""

    __slots__ = ()
    __hash__ = ndarray.__hash__
    _is_lifted = True
    _classes: tuple[type, ...] = ()  # An `Either` has several.

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        return call_numpy(ufunc if method == "__call__" else getattr(ufunc, method), inputs, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return call_numpy(function, args, kwargs)

    def __getitem__(self, key: Any) -> Any:
        with numpys_rules():
            return _relifted(ndarray.__getitem__(self, _as_key(key)))

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(value, list | tuple):
            value = call_numpy(numpy.array, (value, self.dtype), {})
        _require_room(value, self.dtype)
        ndarray.__setitem__(self, _as_key(key), value)

    def __round__(self, digits: int | None = None) -> Any:
        if digits is None or self._is_weak or self._classes:  # Python's rounding is not NumPy's.
            return round(seen(self), digits)
        return self.round(digits)

    def __bool__(self) -> bool:
        return bool(seen(self))

    def __repr__(self) -> str:
        return repr(seen(self))

    def __format__(self, spec: str) -> str:
        return format(seen(self), spec)

    def item(self, *position: Any) -> Any:
        where = position[0] if len(position) == 1 else position
        chosen = self[where] if isinstance(where, tuple) and where else None
        return as_number(
            (self.flat[where] if position else self.reshape(())) if chosen is None else chosen
        )

    def tolist(self) -> Any:
        if self.dtype.kind not in "fc" or is_known(self._array):
            return seen(self).tolist()
        return [row.tolist() for row in self] if self.ndim else self.item()

    def conjugate(self, *args: Any) -> Any:  # type: ignore[override]
        is_itself = self.dtype.kind != "c" and not args
        return self if is_itself else call_numpy(numpy.conjugate, (self, *args), {})

    conj = conjugate

    def sort(self, axis: Any = -1, *args: Any, **kwargs: Any) -> None:
        self[...] = numpy.sort(self, operator.index(axis), *args, **kwargs)


class LiftedNumber(Lifted):
    """One of Python's floats or complex numbers, which was computed from arrays."""

    __slots__ = ()
    _is_weak = True

    def __hash__(self) -> int:
        return hash(seen(self))

    def is_integer(self) -> bool:
        return seen(self).is_integer()

    def as_integer_ratio(self) -> tuple[int, int]:
        return float(self).as_integer_ratio()

    def hex(self) -> str:
        return float(self).hex()


def as_number(x: Any, dtype: DType | None = None) -> Any:
    """A single value as Python's number. Only a float can be followed any further."""
    if not isinstance(x, Handle):
        return x.item() if isinstance(x, numpy.generic) else x
    dtype = dtype or x._array.dtype
    if dtype.kind not in "fc" or is_known(x._array):
        return _PYTHONS.get(dtype.kind, int)(ndarray._of(x._array).item())
    wide = numpy.promote_types(dtype, FLOAT64)
    return scalar(astype(ndarray._of(x._array).reshape(())._array, wide), LiftedNumber)


def scalar(array: Array, cls: type[Lifted] = Lifted) -> Any:
    own = identity(array)
    own.buffer.is_scalar = True
    return cls._of(own)


def lifted(value: Any) -> Any:
    """A number, or a NumPy array that nothing else refers to, as a constant of ours."""
    if type(value) is numpy.ndarray:
        array = holding(value, UNPLACED) if value.flags.forc else from_host(value, order="K")
        if state.tracer is not None:
            state.tracer.constant(array, None)
        return Lifted._of(array)
    kind = value.kind() if type(value) is TracedNumber else type(example_of(value))
    is_pythons = not issubclass(kind, numpy.generic)
    return scalar(_operand(value, numpy.dtype(kind)), LiftedNumber if is_pythons else Lifted)


def settled(x: Any) -> Any:
    """`x` as something of one class."""
    return x._settled() if is_either(x) else x


def is_either(x: Any) -> bool:
    return issubclass(type(x), Lifted) and bool(x._classes)


def _unmixed(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    given = leaves((args, kwargs))
    return map_leaves(lambda x: x._for_call(function, given) if is_either(x) else x, (args, kwargs))


def is_known(array: Array) -> bool:
    """Whether Python may have the values, with no loss to a gradient or to a trace."""
    if state.tracer is not None and not state.tracer.knows(array):
        return False
    array.refresh()
    return array.dtype.kind not in "fc" or not state.recording or array.origin() is None


def seen(x: Any, how: str = "Python") -> Any:
    """What a lifted array stands for, for a use that has no gradient."""
    if not isinstance(x := settled(x), Lifted):
        return plain(x)
    return _as_numpys(x, x._array.dense(how))


def specimen(x: Any) -> Any:
    """Something of the class that `x` stands for."""
    if not isinstance(x := settled(x), Lifted):
        return x.kind()(0) if type(x) is TracedNumber else _some(example_of(x))
    return _as_numpys(x, numpy.zeros((), x.dtype))


def _as_numpys(x: Lifted, data: numpy.ndarray) -> Any:
    return data.item() if x._is_weak else data[()] if x._array.buffer.is_scalar else data


def _relifted(x: Any) -> Any:
    """A result of `mx.np`'s. A scalar that nothing follows is quicker as NumPy's own."""
    if not isinstance(x, Handle):
        return x
    if x._array.buffer.is_scalar and is_known(x._array):
        return x._array.dense("Python")[()]
    return x if type(x) is Lifted else Lifted._of(x._array)


def _as_key(key: Any) -> Any:
    for part in key if isinstance(key, tuple) else (key,):
        if isinstance(part, Lifted | numpy.ndarray) and part.dtype.kind not in "biu":
            raise OutOfRangeError("arrays used as indices must be of integer (or boolean) type")
        if isinstance(part, float | numpy.floating):
            raise OutOfRangeError(f"only integers, slices and arrays are valid indices, not {part}")
    return key


def _operand(x: Any, dtype: DType) -> Array:
    if type(x) is TracedNumber:
        return x.script.array(x, dtype)
    if isinstance(x, Handle):
        return astype(x._array, dtype)
    return (
        as_array(x, dtype) if isinstance(x, numpy.generic | numpy.ndarray) else filled((), x, dtype)
    )


# Calling NumPy's functions.


def call_numpy(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """What one of NumPy's functions gives for arguments that are lifted, or are numbers."""
    given = leaves((args, kwargs))
    if any(map(is_either, given)):
        return call_numpy(function, *_unmixed(function, args, kwargs))
    if function in CONSTRUCTORS:
        return _constructed(function, *args, **kwargs)
    if any(isinstance(x, Handle | Symbolic) and not isinstance(x, Lifted) for x in given):
        return dispatch(function, args, kwargs)  # Our own arrays keep their rules.
    if isinstance(function, numpy.ufunc) and len(args) == function.nin and kwargs.keys() <= {"out"}:
        return _by_ufunc(function, args, kwargs)
    return beside(function, lambda *args, **kwargs: dispatch(function, args, kwargs), args, kwargs)


def _by_ufunc(ufunc: numpy.ufunc, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """NumPy says in which dtypes it computes."""
    args = [
        _constructed(numpy.asarray, x) if isinstance(x, list | tuple | range) else x for x in args
    ]
    dtypes = resolved_dtypes(ufunc, *map(_promoted_as, args))
    for x, dtype in zip(args, dtypes, strict=False):
        if type(x) is TracedSize:
            _require_room(x, dtype)
    has_array = any(isinstance(x, Handle | TracedNumber | numpy.ndarray) for x in args)
    operands = [
        x
        if has_array and type(x) in (int, float, complex, TracedSize)
        else ndarray._of(_operand(x, to))
        for x, to in zip(args, dtypes, strict=False)
    ]
    with numpys_rules(), UNPLACED:
        results = dispatch(ufunc, operands, dict(kwargs))
    if kwargs.get("out") is not None:
        return results[0] if isinstance(results, tuple) and ufunc.nout == 1 else results
    pairs = zip(results if ufunc.nout > 1 else [results], dtypes[ufunc.nin :], strict=True)
    fitted = [_fitted(result, dtype, numpy.generic) for result, dtype in pairs]
    return tuple(fitted) if ufunc.nout > 1 else fitted[0]


@functools.lru_cache(_REMEMBERED)
def resolved_dtypes(ufunc: numpy.ufunc, *kinds: tuple[Any, bool]) -> tuple[DType, ...]:
    """A kind is a dtype or the class of a Python number, and which; they would compare equal."""
    return ufunc.resolve_dtypes((*(kind for kind, _ in kinds), *[None] * ufunc.nout))


def _promoted_as(x: Any) -> tuple[Any, bool]:
    like = specimen(x) if not isinstance(x, Lifted) or x._is_weak else x
    if type(like) in (int, float, complex):
        return type(like), True
    return like.dtype if hasattr(like, "dtype") else numpy.asarray(like).dtype, False


def _fitted(result: Any, dtype: DType | None, cls: type) -> Any:
    """A result of ours, with the dtype of NumPy's, whose class is `cls` if it has no axes."""
    if not isinstance(result, Handle) or dtype is None:
        return seen(_relifted(result)) if isinstance(result, Handle) else result
    array = astype(result._array, dtype)
    if not array.ndim and array.buffer.is_scalar == (cls is numpy.ndarray):
        array = identity(array)
        array.buffer.is_scalar = cls is not numpy.ndarray
    own = _relifted(result if array is result._array else Lifted._of(array))
    return own if issubclass(cls, numpy.ndarray | numpy.generic) else as_number(own)


_kinds_of_results: dict[Hashable, Any] = {}


def beside(
    theirs: Callable[..., Any], ours: Callable[..., Any], args: Any, kwargs: dict[str, Any]
) -> Any:
    """`ours(...)`, with the classes and dtypes of `theirs(...)`."""
    given = leaves((args, kwargs))
    if any(map(is_either, given)):
        return beside(theirs, ours, *_unmixed(theirs, args, kwargs))
    calls_back = any(callable(x) and not isinstance(x, type) for x in given)
    signature = None if calls_back else (theirs, frozen(map_leaves(_summary, (args, kwargs))))
    before = None
    if signature is not None and signature not in _kinds_of_results:
        before = result_of(theirs, args, kwargs)  # It raises NumPy's own error.
    floats = [x.dtype for x in given if isinstance(x, Lifted) and not x._is_weak]
    weak = numpy.result_type(*floats, 0.0) if floats else FLOAT64
    own_args, own_kwargs = map_leaves(lambda x: _as_ours(x, weak), (args, kwargs))
    with numpys_rules(), UNPLACED:
        results = ours(*own_args, **own_kwargs)
    if signature is None:
        return map_leaves(_relifted, results)
    own = [
        (x._array.dtype, x._array.ndim) if isinstance(x, Handle) else None for x in leaves(results)
    ]
    known = _kinds_of_results.get(signature)
    if known is None or known[0] != own:  # A dtype may depend on values, as that of `eig` does.
        expected = before[0] if before else result_of(theirs, args, kwargs)[0]
        if len(_kinds_of_results) >= _REMEMBERED:
            _kinds_of_results.clear()
        known = _kinds_of_results[signature] = own, map_leaves(_Kind.of, expected)
    originals = {id(x._array): x for x in given if isinstance(x, Lifted)}
    supply = iter(leaves(results))

    def fit(kind: Any) -> Any:
        result = next(supply)
        same = originals.get(id(result._array)) if isinstance(result, Handle) else None
        return _fitted(result if same is None or same._is_weak else same, kind.dtype, kind.cls)

    return (
        map_leaves(fit, known[1])
        if len(own) == len(leaves(known[1]))
        else map_leaves(_relifted, results)
    )


class _Kind:
    def __init__(self, cls: type, dtype: DType | None) -> None:
        self.cls, self.dtype = cls, dtype

    @staticmethod
    def of(result: Any) -> _Kind:
        is_numeric = isinstance(result, numpy.ndarray | numpy.generic | int | float | complex)
        return _Kind(type(result), numpy.asarray(result).dtype if is_numeric else None)


def _summary(x: Any) -> Any:
    if isinstance(x, Lifted):
        return type(x), x.dtype.str, x.ndim, x._array.buffer.is_scalar
    if isinstance(x, numpy.ndarray):
        return x.dtype.str, x.ndim
    is_data = type(x) in (TracedSize, TracedNumber) or isinstance(x, float | complex)
    return type(specimen(x)) if is_data else x if isinstance(x, Hashable) else type(x)


def present(x: Any, length: int = _SOME_LENGTH) -> Any:
    """A copy of the value that `x` has in this call. No trace is told."""
    if isinstance(x, Lifted):
        data: Any = (
            _made_up(x._array.data, length) if type(x._array.data) is Value else x._array.data
        )
        return _as_numpys(x, data.copy("K") if type(data) is numpy.ndarray else data.dense())
    return x.example if type(x) is TracedNumber else _some(example_of(x), length)


def result_of(function: Callable[..., Any], args: Any, kwargs: Any) -> tuple[Any]:
    """NumPy's result for the `present` values. A staged length is any that suits the others."""

    def attempt(length: int) -> tuple[Any]:
        own_args, own_kwargs = map_leaves(lambda x: present(x, length), (args, kwargs))
        return (quietly(function, *own_args, **own_kwargs),)

    arrays = (x._array for x in leaves((args, kwargs)) if isinstance(x, Lifted))
    lengths = [length for array in arrays for length in array.actual_shape]
    if not is_static(*lengths):
        for length in dict.fromkeys([_SOME_LENGTH, *filter(is_static, lengths)]):
            with suppress(ValueError, IndexError):
                return attempt(length)
    return attempt(_SOME_LENGTH)


def _some(size: Any, length: int = _SOME_LENGTH) -> Any:
    return substitute(size, lambda _axis: length)


def _made_up(value: Value, length: int) -> numpy.ndarray:
    """Data for a staged array, on which most functions work: a matrix is positive definite."""
    data = numpy.full([_some(size, length) for size in value.shape], 0.5).astype(value.dtype)
    if data.ndim > 1 and data.dtype.kind in "fc":
        data += numpy.eye(*data.shape[-2:], dtype=data.dtype) / 4
    return data


def _as_ours(x: Any, weak: DType) -> Any:
    if isinstance(x, Lifted):
        is_real = x._is_weak and x.dtype.kind == "f" == weak.kind
        return ndarray._of(astype(x._array, weak) if is_real else x._array)
    if issubclass(type(x), numpy.inexact):
        return ndarray._of(scalar(as_array(x))._array)
    if callable(x) and not isinstance(x, type):
        return lambda *args, **kwargs: x(*map_leaves(_relifted, args), **kwargs)
    return x


CONSTRUCTORS = frozenset(
    getattr(numpy, name)
    for name in """array asarray asanyarray ascontiguousarray asfortranarray full zeros ones empty
        arange eye identity""".split()  # noqa: SIM905
)


def _constructed(function: Any, *args: Any, **kwargs: Any) -> Any:
    """An array from numbers and other arrays, in the dtype that NumPy would choose."""

    def relabelled(x: Any) -> Any:
        return (
            Lifted._of(identity(x._array))
            if isinstance(x, Handle) and not isinstance(x, Lifted)
            else x
        )

    args, kwargs = map_leaves(relabelled, (args, kwargs))
    kwargs.pop("like", None)
    position = _DTYPE_POSITIONS.get(function.__name__, 1)
    dtype = args[position] if len(args) > position else kwargs.get("dtype")
    if dtype is None:
        dtype = _natural_dtype(function, args, kwargs)
    if numpy.dtype(dtype).kind not in "biufc":
        args, kwargs = map_leaves(seen, (args, kwargs))
        return function(*args, **kwargs)
    if len(args) > position:
        args = (*args[:position], dtype, *args[position + 1 :])
    else:
        kwargs["dtype"] = dtype
    if function.__name__ not in ("zeros", "ones", "empty", "arange", "eye", "identity"):
        first = int(function is numpy.full)
        held = map_leaves(lambda x: _element(x, numpy.dtype(dtype)), args[first:][:1])
        args = (*args[:first], *held, *args[first + 1 :])
    with numpys_rules(), UNPLACED:
        result = dispatch(function, args, kwargs)
    same = next((x for x in args if type(x) is Lifted and x._array is result._array), None)
    return Lifted._of(result._array) if same is None else same


_DTYPE_POSITIONS = {"full": 2, "arange": 3, "eye": 3}


def _element(x: Any, dtype: DType) -> Any:
    if type(x) in (int, float) and dtype.kind in "iu":
        return dtype.type(x)  # It raises as NumPy does, and no float rounds it.
    if type(x) is TracedSize:
        _require_room(x, dtype)
    return ndarray._of(_operand(x, dtype)) if type(x) is TracedNumber else x


def _require_room(x: Any, dtype: DType) -> None:
    """NumPy raises for a number that an integer dtype cannot hold, though it wraps an array."""
    is_single = type(x) is TracedSize or (isinstance(x, Lifted) and x._array.buffer.is_scalar)
    given = getattr(x, "dtype", INT64) if is_single else dtype
    if dtype.kind not in "iu" or given.kind not in "iuf" or numpy.can_cast(given, dtype):
        return
    value, limits = _operand(x, FLOAT64), numpy.iinfo(dtype)
    fits = (value > limits.min - 1.0) & (value < limits.max + 1.0)
    if state.tracer is not None:
        state.tracer.expect(fits)
    if type(fits.data) is numpy.ndarray and not fits.data:
        numpy.empty(1, dtype)[0] = seen(x)


def _natural_dtype(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> DType:
    name = function.__name__
    if name in ("zeros", "ones", "empty", "eye", "identity"):
        return FLOAT64
    given = [
        x
        for key, x in kwargs.items()
        if key in ("object", "a", "fill_value", "start", "stop", "step")
    ]
    given += args[:3] if name == "arange" else args[1:2] if name == "full" else args[:1]
    numbers = {
        (x.__class__, getattr(x, "dtype", None)): x  # A traced number goes by its value's class.
        for x in leaves(given)
        if x is not None or name != "arange"
    }
    dtypes = [
        x._array.dtype if isinstance(x, Handle) else numpy.asarray(specimen(x)).dtype
        for x in numbers.values()
    ]
    return numpy.result_type(*dtypes, *[INT64] * (name == "arange")) if dtypes else FLOAT64
