"""Turning what users pass into operands, and choosing the dtype in which they meet.

It is NumPy's promotion with float32 as the default: an integer array beside a float one takes
that float's width, and a Python or NumPy scalar never widens an array of its own kind.
"""

from __future__ import annotations

import array
import functools
import operator
import sys
from collections.abc import Collection, Iterable
from typing import Annotated, Any

import numpy

from opgraft._arrays import dlpack
from opgraft._arrays.dialect import dialect
from opgraft._arrays.handle import Flat, Handle
from opgraft._arrays.likes import ShapeLike
from opgraft._arrays.mode import mode
from opgraft._core.array import Array, Order, apply, from_host
from opgraft._core.device import UNPLACED, Device
from opgraft._core.errors import ArgumentError, NotNumericError
from opgraft._core.namespace import is_on_gpu
from opgraft._core.size import TracedSize, as_plain
from opgraft._core.sparse import CSR
from opgraft._core.state import state
from opgraft._core.types import (
    BOOL,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT64,
    OBJECT,
    DType,
    Shape,
    as_dtype,
    leaves,
)
from opgraft._graph.script import TracedNumber, plain
from opgraft._ops.create import full
from opgraft._ops.elementwise import astype, identity
from opgraft._ops.shape import stack

Numeric = Annotated[Any, "an `Array` or a Python scalar"]

_RANKS = {"b": 0, "u": 1, "i": 1, "f": 2, "c": 3}
_DEFAULTS = (BOOL, INT64, FLOAT32, numpy.dtype("complex64"))
_SCALAR_RANKS = {bool: 0, int: 1, TracedSize: 1, float: 2, complex: 3}


def is_scalar(value: object) -> bool:
    return type(value) in _SCALAR_RANKS


def as_numeric(value: object, floats: DType = FLOAT32) -> Numeric:
    """An `Array`, or a Python scalar if `value` is any kind of scalar."""
    if type(value) in _SCALAR_RANKS:
        return value if state.tracer is not None else as_plain(value)
    value = plain(value)
    if isinstance(value, numpy.number | numpy.bool_):
        return value.item()
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    return as_array(value, floats=floats)


def as_array(
    value: Any,
    dtype: DType | None = None,
    device: Device = UNPLACED,
    *,
    floats: DType = FLOAT32,
    order: Order = "C",
) -> Array:
    """`value` as an `Array`. Python's numbers take the default dtype of their kind, or `floats`."""
    if isinstance(value, Handle):
        value = value._array
    elif type(value) is numpy.ndarray and dtype is not None:
        return from_host(value, dtype, device, order)
    if type(value) is Array:
        return value if dtype is None else astype(value, dtype)
    if type(value) is TracedNumber:
        if isinstance(value, float) and dtype is not None and dtype.kind == "f":
            return identity(value.script.array(value, dtype))
        return as_array(value.pin(), dtype, device, floats=floats)
    if is_scalar(value):
        return filled((), value, dtype or _default(_SCALAR_RANKS[type(value)], floats), device)
    if isinstance(value, numpy.ndarray | numpy.generic):
        return from_host(value, as_dtype(value.dtype) if dtype is None else dtype, device, order)
    if isinstance(value, list | tuple) and holds_arrays(value):
        inner = join(floats, floats_beside(leaves(value))) if dtype is None else FLOAT64
        parts = promoted(*(as_numeric(part, inner) for part in value), at_least=dtype)
        common = result_type(*parts)
        return as_array(stack([as_array(part, common) for part in parts], 0), dtype)
    if is_scipy_sparse(value):
        return from_host(CSR.from_scipy(value, dtype or as_dtype(value.dtype)), None, device)
    if is_on_gpu(value):
        return as_array(identity(dlpack.imported(value)), dtype)
    if isinstance(value, Flat):
        return as_array(value.copy(), dtype)
    host = numpy.asarray(value)
    if host.dtype == OBJECT and hasattr(value, "__array__"):  # A frame with columns of two kinds.
        host = numpy.array(host.tolist())
    if host.dtype.kind not in _RANKS:
        raise NotNumericError(f"expected an array or numbers, not {type(value).__name__}")
    if dtype is None:
        is_listed = isinstance(value, list | tuple | range) and not _exceeds_int64(host)
        dtype = _listed_dtype(value, host.dtype, floats) if is_listed else as_dtype(host.dtype)
    return from_host(host, dtype, device, order)


def holds_arrays(nested: Iterable[object]) -> bool:
    """Whether nested lists hold what the tape or a trace may be following."""
    samples = one_of_each_type(nested)
    return any(isinstance(x, Handle | Array) or type(x) is TracedSize for x in samples)


def _listed_dtype(numbers: Iterable[object], numpys: DType, floats: DType) -> DType:
    """NumPy's choice for nested lists, except that Python's own numbers widen nothing."""
    kinds = list(map(type, one_of_each_type(numbers)))
    if not all(issubclass(kind, numpy.generic | int | float | complex) for kind in kinds):
        return numpys
    scalars = [kind for kind in kinds if issubclass(kind, numpy.generic)]
    if len(scalars) == len(kinds) > 0:
        return numpys
    default = _default(_RANKS[numpys.kind], floats)
    return functools.reduce(join, map(numpy.dtype, scalars), default)


def has_doubles(arguments: Iterable[object]) -> bool:
    """Whether there is a NumPy scalar in double precision. MXNet 2.0 would round it."""
    return not dialect.is_2 and any(type(x) in (numpy.float64, numpy.complex128) for x in arguments)


def is_buffer(value: object) -> bool:
    return isinstance(value, memoryview | bytearray | array.array)


def _exceeds_int64(host: numpy.ndarray) -> bool:
    return host.dtype == numpy.uint64 and bool((host > numpy.iinfo(INT64).max).any())


def _default(rank: int, floats: DType) -> DType:
    return _DEFAULTS[rank] if rank < _RANKS["f"] else join(_DEFAULTS[rank], floats)


def floats_beside(arguments: Iterable[Any], wide: str = "dD") -> DType:
    """The dtype for Python's floats in a call: beside `wide` dtypes they must not be rounded."""
    for argument in arguments:
        for item in argument if type(argument) in (list, tuple) else (argument,):
            x = getattr(item, "_array", item)
            if type(x) is Array and x.dtype.char in wide:
                return FLOAT64
    return mode.floats


def is_scipy_sparse(value: object) -> bool:
    """Nothing can be a SciPy matrix before SciPy is imported, which is slow."""
    module = sys.modules.get("scipy.sparse")
    return module is not None and issubclass(type(value), (module.sparray, module.spmatrix))


def one_of_each_type(nested: Iterable[object]) -> Collection[object]:
    """Samples of what nested lists hold."""
    items = [0] if isinstance(nested, range) else nested
    found = dict(zip(map(type, items), items, strict=True))
    if list in found or tuple in found:
        return one_of_each_type([x for item in items for x in _inner_samples(item)])
    return found.values()


def _inner_samples(item: Any) -> Collection[object]:
    return one_of_each_type(item) if type(item) in (list, tuple) else (item,)


def filled(shape: Shape, value: complex, dtype: DType, device: Device = UNPLACED) -> Array:
    return apply(full, (), {"shape": shape, "value": value, "dtype": dtype}, device)


def join(left: DType, right: DType) -> DType:
    """The dtype in which arrays of two dtypes meet."""
    return numpy.promote_types(left, right) if mode.is_numpys else _joined(left, right)


@functools.cache
def _joined(left: DType, right: DType) -> DType:
    low, high = sorted((left, right), key=lambda dtype: _RANKS[dtype.kind])
    return high if low.kind in "biu" and high.kind in "fc" else numpy.promote_types(low, high)


def result_type(*operands: Numeric) -> DType:
    dtype, rank = None, 0
    for operand in operands:
        if type(operand) is Array:
            dtype = operand.dtype if dtype is None else join(dtype, operand.dtype)
        else:
            rank = max(rank, _SCALAR_RANKS[type(operand)])
    if dtype is None:
        return _default(rank, mode.floats)
    if rank <= _RANKS[dtype.kind]:
        return dtype
    return join(dtype, _default(rank, dtype if dtype.kind == "f" else mode.floats))


def inexact(dtype: DType) -> DType:
    """The dtype in which a function of real numbers takes operands of `dtype`."""
    return dtype if dtype.kind in "fc" else mode.floats


def promoted(*operands: Numeric, at_least: DType | None = None) -> list[Numeric]:
    """The operands with every array in their common dtype."""
    dtype = result_type(*operands)
    return converted(operands, dtype if at_least is None else join(dtype, at_least))


def converted(operands: Iterable[Numeric], dtype: DType) -> list[Numeric]:
    return [astype(x, dtype) if type(x) is Array else x for x in operands]


def as_float(x: Array) -> Array:
    return astype(x, inexact(x.dtype))


def as_wide_float(x: Array) -> Array:
    """`x` as floats for statistics: float16 would overflow, and float32 round large integers."""
    dtype = x.dtype
    if dtype.kind in "fc" and dtype != FLOAT16:
        return x
    return astype(x, numpy.result_type(dtype, inexact(dtype), FLOAT32))


def exact_type(*operands: Numeric) -> DType:
    """The dtype in which NumPy's operands meet. Unlike `result_type` it spares integers' digits."""
    kinds = (x.dtype if type(x) is Array else 0 if type(x) is TracedSize else x for x in operands)
    return numpy.result_type(*kinds)


def as_positions(x: Array) -> Array:
    """Indices as int64. MXNet's are often floats."""
    return astype(x, INT64)


def as_size(length: Any) -> Any:
    """An integer, left as it is if a trace is following it."""
    return length if type(length) is TracedSize else operator.index(length)


def as_shape(shape: Any, *, lowest: int = 0) -> Shape:
    """A length or a sequence of lengths as a shape."""
    is_one = not isinstance(shape, Iterable) or getattr(shape, "ndim", 1) == 0
    lengths = tuple(map(as_size, [shape] if is_one else shape))
    if any(type(length) is int and length < lowest for length in lengths):
        raise ArgumentError(f"{lengths} is not a shape: lengths cannot be negative")
    return lengths


def as_shape_or_0d(shape: ShapeLike | None) -> Shape:
    return () if shape is None else as_shape(shape)
