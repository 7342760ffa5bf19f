"""Some of NumPy's functions in terms of native ones, for a trace, which can then fuse them.

Each gets the function and its arguments, and gives NotImplemented for those that it does not suit.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from opgraft._arrays.handle import Handle, unwrap_all, wrap, wrap_all
from opgraft._core.array import Array
from opgraft._core.dim import is_static
from opgraft._core.types import FLOAT64, INT64
from opgraft._core.write import write
from opgraft._ops.gather import scatter_add
from opgraft._ops.index import ALL, ARRAY, embed

_REDUCTIONS: dict[object, Any] = {
    numpy.add: numpy.sum,
    numpy.multiply: numpy.prod,
    numpy.maximum: numpy.max,
    numpy.minimum: numpy.min,
    numpy.logical_and: numpy.all,
    numpy.logical_or: numpy.any,
}
_SCANS: dict[object, Any] = {numpy.add: numpy.cumsum, numpy.multiply: numpy.cumprod}


def spelled_out(name: str, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if name not in _FORMS or not args or type(args[0]) is not Array or not args[0].ndim:
        return NotImplemented
    args, kwargs = wrap_all(((getattr(function, "__self__", function), *args), kwargs), True)
    try:
        inspect.signature(_FORMS[name]).bind(*args, **kwargs)
    except TypeError:
        return NotImplemented
    return unwrap_all(_FORMS[name](*args, **kwargs))


def _is_ours(x: object) -> bool:
    return isinstance(x, Handle)


def _outer(ufunc: numpy.ufunc, a: Any, b: Any, /) -> Any:
    if not _is_ours(b) or not (a.dtype == b.dtype and ufunc.nout == 1):
        return NotImplemented
    is_plain = ufunc.resolve_dtypes((a.dtype, a.dtype, None))[:2] == (a.dtype, a.dtype)
    return ufunc(a[(..., *[None] * b.ndim)], b) if is_plain else NotImplemented


def _reduce(ufunc: numpy.ufunc, a: Any, /, axis: Any = 0, *, keepdims: bool = False) -> Any:
    return (
        _REDUCTIONS[ufunc](a, axis, keepdims=keepdims) if ufunc in _REDUCTIONS else NotImplemented
    )


def _accumulate(ufunc: numpy.ufunc, a: Any, /, axis: int = 0) -> Any:
    return _SCANS[ufunc](a, axis) if ufunc in _SCANS and type(axis) is int else NotImplemented


def _at(ufunc: numpy.ufunc, a: Any, indices: Any, b: Any, /) -> Any:
    """A narrower float would round otherwise if the terms were summed first."""
    arrays = indices if type(indices) is tuple else (indices,)
    are_positions = all(_is_ours(x) and x.dtype == INT64 for x in arrays)
    is_alike = b.dtype == a.dtype if _is_ours(b) else type(b) in (int, type(a.dtype.type().item()))
    if not (ufunc is numpy.add and a.dtype in (FLOAT64, INT64) and are_positions and is_alike):
        return NotImplemented
    terms, key = (
        numpy.zeros_like(a[arrays]),
        (*[ARRAY] * len(arrays), *[ALL] * (a.ndim - len(arrays))),
    )
    terms[...] = -b  # Taking a 0 away leaves a -0 as it is.
    write(a._array, a._array - embed(*unwrap_all([terms, *arrays]), key=key, shape=a._array.shape))
    return None


def _histogram(_: object, a: Any, bins: Any = 10, range: Any = None, *, weights: Any = None) -> Any:
    """The edges are NumPy's own, since their last digits decide where round numbers fall."""
    is_weighted = _is_ours(weights) and weights.dtype.kind == "f"
    if not (type(bins) is int and a.dtype.kind == "f" and a.dtype.itemsize >= 4):
        return NotImplemented
    shapes = {x._array.actual_shape for x in (a, weights) if _is_ours(x)}
    if (
        not (weights is None or is_weighted)
        or len(shapes) > 1
        or not is_static(*(n := shapes.pop()))
        or 0 in n
    ):
        return NotImplemented
    x = a.ravel()
    sample = numpy.stack([x.min(), x.max()]) if range is None else x[:1]
    edges = numpy.histogram_bin_edges(sample, bins, range)
    is_inside = (x >= edges[0]) & (x <= edges[-1])
    guess = numpy.where(is_inside, (x - edges[0]) / (edges[-1] - edges[0]) * bins, 0)
    cells = numpy.minimum(guess, bins - 1).astype(INT64)
    steps = ((x >= edges[cells + 1]) & (cells < bins - 1)).astype(INT64) - (
        x < edges[cells]
    ).astype(INT64)
    cells = numpy.where(is_inside, cells + steps, 0)
    terms = (
        numpy.where(is_inside, weights.ravel().astype(FLOAT64), 0)
        if is_weighted
        else is_inside.astype(INT64)
    )
    totals: Any = wrap(scatter_add(*unwrap_all([terms, cells]), axis=0, length=bins), True)
    return totals.astype(weights.dtype) if is_weighted else totals, edges


_FORMS: dict[str, Callable[..., Any]] = {
    "numpy.ufunc.outer": _outer,
    "numpy.ufunc.reduce": _reduce,
    "numpy.ufunc.accumulate": _accumulate,
    "numpy.ufunc.at": _at,
    "numpy.histogram": _histogram,
}
