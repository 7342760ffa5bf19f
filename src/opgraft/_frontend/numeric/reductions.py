"""NumPy's reductions and running totals."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy

from opgraft._core.array import Array
from opgraft._core.types import BOOL, INT64, as_axes, as_axis, as_dtype
from opgraft._frontend.numeric.shapes import ravel
from opgraft._frontend.promotion import as_float
from opgraft._frontend.table import numeric
from opgraft._ops import reduce
from opgraft._ops.elementwise import absolute, astype, sqrt
from opgraft._ops.shape import reshape


def _accumulated(a: Array, dtype: Any) -> Array:
    """`a` in the dtype that its sum has: small integers widen."""
    if dtype is not None:
        return astype(a, as_dtype(dtype))
    return astype(
        a, {"b": INT64, "i": INT64, "u": numpy.dtype("uint64")}.get(a.dtype.kind, a.dtype)
    )


def _over(op: Callable[..., Array], a: Array, axis: Any, keepdims: bool) -> Array:
    return op(a, axes=as_axes(axis, a.ndim), keepdims=bool(keepdims))


@numeric()
def sum_(a: Array, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Array:
    """The sum over some axes, by default all."""
    return _over(reduce.sum_, _accumulated(a, dtype), axis, keepdims)


@numeric()
def prod(a: Array, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Array:
    """The product over some axes, by default all."""
    return _over(reduce.prod, _accumulated(a, dtype), axis, keepdims)


@numeric()
def mean(a: Array, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Array:
    """The mean over some axes, by default all."""
    if dtype is None:
        return _over(reduce.mean, as_float(a), axis, keepdims)
    return astype(mean(astype(a, as_dtype(dtype)), axis, keepdims=keepdims), as_dtype(dtype))


@numeric()
def var(
    a: Array, axis: Any = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False
) -> Array:
    """The variance, with `ddof` taken from the count that it divides by."""
    a = as_float(a if dtype is None else astype(a, as_dtype(dtype)))
    deviation = a - mean(a, axis, keepdims=True)
    deviation = absolute(deviation) if a.dtype.kind == "c" else deviation
    if ddof == 0:
        return mean(deviation * deviation, axis, keepdims=keepdims)
    freedom = reduce.count(a.shape, as_axes(axis, a.ndim)) - ddof
    return sum_(deviation * deviation, axis, keepdims=keepdims) / max(freedom, 0)


@numeric()
def std(
    a: Array, axis: Any = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False
) -> Array:
    """The standard deviation; see `var`."""
    return sqrt(var(a, axis, dtype, ddof=ddof, keepdims=keepdims))


@numeric("max", "amax")
def max_(a: Array, axis: Any = None, *, keepdims: bool = False) -> Array:
    """The largest value. Equal ones share its gradient."""
    return _over(reduce.max_, a, axis, keepdims)


@numeric("min", "amin")
def min_(a: Array, axis: Any = None, *, keepdims: bool = False) -> Array:
    """The smallest value. Equal ones share its gradient."""
    return _over(reduce.min_, a, axis, keepdims)


@numeric()
def count_nonzero(a: Array, axis: Any = None, *, keepdims: bool = False) -> Array:
    """How many values are not zero."""
    return sum_(astype(a, BOOL), axis, keepdims=keepdims)


@numeric()
def any_(a: Array, axis: Any = None, *, keepdims: bool = False) -> Array:
    """Whether any value is true."""
    return count_nonzero(a, axis, keepdims=keepdims) > 0


@numeric()
def all_(a: Array, axis: Any = None, *, keepdims: bool = False) -> Array:
    """Whether every value is true."""
    return ~any_(~astype(a, BOOL), axis, keepdims=keepdims)


def _position(op: Callable[..., Array], a: Array, axis: int | None, keepdims: bool) -> Array:
    result = op(ravel(a), axis=0) if axis is None else op(a, axis=as_axis(axis, a.ndim))
    if keepdims:
        return reshape(result, shape=reduce.reduced_shape(a.shape, as_axes(axis, a.ndim), True))
    return result


@numeric()
def argmax(a: Array, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """The position of the first largest value."""
    return _position(reduce.argmax, a, axis, keepdims)


@numeric()
def argmin(a: Array, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """The position of the first smallest value."""
    return _position(reduce.argmin, a, axis, keepdims)


def _running(op: Callable[..., Array], a: Array, axis: int | None, dtype: Any) -> Array:
    a = _accumulated(ravel(a) if axis is None or a.ndim == 0 else a, dtype)
    return op(a, axis=as_axis(axis or 0, a.ndim))


@numeric()
def cumsum(a: Array, axis: int | None = None, dtype: Any = None) -> Array:
    """The running sum along an axis, or of the flattened array."""
    return _running(reduce.cumsum, a, axis, dtype)


@numeric()
def cumprod(a: Array, axis: int | None = None, dtype: Any = None) -> Array:
    """The running product along an axis, or of the flattened array."""
    return _running(reduce.cumprod, a, axis, dtype)
