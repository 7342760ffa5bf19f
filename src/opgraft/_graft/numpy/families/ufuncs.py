"""The elementwise functions that are not built in, and the methods of every ufunc."""

from __future__ import annotations

import importlib
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy

from opgraft._arrays.host import Values
from opgraft._arrays.likes import ArrayLike, AxisLike, DTypeLike
from opgraft._core.types import FLOAT16, as_axes
from opgraft._graft.numpy.families.registry import Data, Known, data, models, plain, varying
from opgraft._graft.numpy.families.statistics import summed_at

_REDUCTIONS = {numpy.add: "sum", numpy.multiply: "prod", numpy.maximum: "max", numpy.minimum: "min"}
_SCANS = {numpy.add: "cumsum", numpy.multiply: "cumprod"}
# `a - b - c` is `a - (b + c)`.
_INVERSES = {numpy.subtract: numpy.add, numpy.divide: numpy.multiply}
_ASSOCIATIVE = {
    *_REDUCTIONS,
    numpy.fmax,
    numpy.fmin,
    numpy.hypot,
    numpy.logaddexp,
    numpy.logaddexp2,
}


@models("elementwise")
def angle(_: Known, z: Data, deg: bool = False) -> Values:
    return numpy.arctan2(z.imag, z.real) * (180 / math.pi if deg else 1)


@models("elementwise")
def frexp(known: Known, x: Data, **_kwargs: object) -> Values:
    return numpy.ldexp(x, -known.result[1])


@models("elementwise")
def ldexp(_: Known, x1: Data, x2: Values | int, **_kwargs: object) -> Values:
    # In two halves, since 2 ** x2 may overflow where the result does not.
    half, one = numpy.asarray(x2) // 2, numpy.ones((), x1.dtype)
    return x1 * numpy.ldexp(one, half) * numpy.ldexp(one, x2 - half)


@models("elementwise")
def heaviside(known: Known, x1: Data, x2: Data, **_kwargs: object) -> Values:
    return numpy.where(x1 == 0, x2, known.result)


@models("elementwise")
def modf(known: Known, x: Data, **_kwargs: object) -> tuple[Values, Values]:
    whole = known.result[1]
    return numpy.where(numpy.isinf(whole), 0, x - whole), whole


@models("elementwise")
def nextafter(known: Known, x1: Data, x2: object, **_kwargs: object) -> Values:
    return known.result + varying(x1)


@models("elementwise")
def real_if_close(_: Known, a: Data, tol: float = 100) -> Values:
    return a


@models("elementwise")
def i0(_: Known, x: Data) -> Values:
    return importlib.import_module("scipy.special").i0(x)


def _continued(name: str, function: Callable[..., Values]) -> None:
    """Model a function of `numpy.emath`, which turns complex outside the real domain."""

    def model(known: Known, *operands: object) -> Values:
        return function(*(data(x).astype(known.result.dtype) for x in operands))

    models("elementwise", f"lib.scimath.{name}")(model)


for _name in "arccos", "arcsin", "arctanh", "log", "log10", "log2", "power", "sqrt":
    _continued(_name, getattr(numpy, _name))
_continued("logn", lambda n, x: numpy.log(x) / numpy.log(n))


@models("composition")
def kaiser(known: Known, M: int, beta: Data) -> Values:
    heights = numpy.sqrt(1 - numpy.linspace(-1, 1, M) ** 2) if M > 1 else numpy.ones(max(M, 0))
    return i0(known, beta * heights) / i0(known, beta)


def _ufunc(known: Known) -> numpy.ufunc:
    return known.function.__self__  # type: ignore[attr-defined]


@models("method", "ufunc.outer", FLOAT16)
def _outer(known: Known, a: Data, b: Data, **kwargs: Any) -> Values:
    return _ufunc(known)(a.reshape(*a.shape, *[1] * b.ndim), b, **kwargs)


@models("method", "ufunc.reduce")
def _reduce(
    known: Known,
    array: Data,
    axis: AxisLike = 0,
    dtype: DTypeLike = None,
    *,
    keepdims: bool = False,
    initial: Data | None = None,
    where: Any = True,
) -> Values:
    ufunc, axes = _ufunc(known), as_axes(axis, array.ndim) if array.ndim else ()
    if ufunc in _REDUCTIONS:
        mask = None if where is True else where
        return getattr(numpy, _REDUCTIONS[ufunc])(array, axes, initial=initial, where=mask)
    length = math.prod(array.shape[each] for each in axes)
    rows, counted = (
        numpy.moveaxis(x, axes, range(len(axes))).reshape(length, known.result.size)
        for x in (array, numpy.broadcast_to(where, array.shape))
    )
    if initial is None and ufunc.identity is not None and not (length and counted.all()):
        initial = data(ufunc.identity)
    if initial is not None:
        rows = numpy.concatenate([numpy.broadcast_to(initial, (1, rows.shape[1])), rows])
        counted = numpy.concatenate([numpy.ones((1, rows.shape[1]), bool), counted])
    if counted.all():
        return _folded(ufunc, rows)
    total, *others = numpy.unstack(rows)
    for row, is_counted in zip(others, counted[1:], strict=True):
        total = ufunc(total, row, where=is_counted, out=total.copy())
    return total


def _folded(ufunc: numpy.ufunc, rows: Values) -> Values:
    if ufunc in _INVERSES and len(rows) > 1:
        return ufunc(rows[0], _folded(_INVERSES[ufunc], rows[1:]))
    while ufunc in _ASSOCIATIVE and len(rows) > 1:
        paired = len(rows) // 2 * 2
        rows = numpy.concatenate([ufunc(rows[0:paired:2], rows[1:paired:2]), rows[paired:]])
    return _scanned(ufunc, rows)[-1]


def _scanned(ufunc: numpy.ufunc, rows: Values) -> Values:
    if len(rows) < 2:
        return rows
    if ufunc in _SCANS:
        return getattr(numpy, _SCANS[ufunc])(rows, 0)
    if ufunc in _INVERSES:
        return numpy.concatenate([rows[:1], ufunc(rows[0], _scanned(_INVERSES[ufunc], rows[1:]))])
    if ufunc not in _ASSOCIATIVE:
        return numpy.stack(list(itertools.accumulate(numpy.unstack(rows), ufunc)))
    # Scan the pairs, and then fill in the places between them.
    odd = _scanned(ufunc, ufunc(rows[:-1:2], rows[1::2]))
    result = rows.copy()
    result[1::2], result[2::2] = odd, ufunc(odd[: (len(rows) - 1) // 2], rows[2::2])
    return result


@models("method", "ufunc.accumulate")
def _accumulate(known: Known, array: Data, axis: int = 0, dtype: DTypeLike = None) -> Values:
    return numpy.moveaxis(_scanned(_ufunc(known), numpy.moveaxis(array, axis, 0)), 0, axis)


@models("method", "ufunc.reduceat")
def _reduceat(
    known: Known, array: Data, indices: ArrayLike, axis: int = 0, dtype: DTypeLike = None
) -> Values:
    rows, starts = numpy.moveaxis(array, axis, 0), numpy.asarray(indices)
    lengths = numpy.maximum(numpy.diff(starts, append=len(rows)), 1)
    # Stretches of one length are reduced together.
    groups = [numpy.flatnonzero(lengths == length) for length in numpy.unique(lengths)]
    stretches = [starts[each] + numpy.arange(lengths[each[0]])[:, None] for each in groups]
    totals = numpy.concatenate([_ufunc(known).reduce(rows[each]) for each in stretches])
    return numpy.moveaxis(totals[numpy.argsort(numpy.concatenate(groups))], 0, axis)


@models("method", "ufunc.at")
def _at(known: Known, a: Data, indices: object, b: Data | None = None) -> Values:
    ufunc = _ufunc(known)
    chosen = numpy.asarray(numpy.arange(a.size).reshape(a.shape)[plain(indices)])
    places, result = chosen.ravel(), a.ravel().astype(known.result.dtype)
    operands = [] if b is None else [numpy.broadcast_to(b, chosen.shape).ravel()]
    if ufunc in (numpy.add, numpy.subtract):
        return ufunc(result, summed_at(places, operands[0], a.size))
    # Each round applies the ufunc at most once to each place.
    order = numpy.argsort(places, kind="stable")
    rounds = numpy.arange(places.size) - numpy.searchsorted(places[order], places[order])
    for each in range(rounds.max(initial=-1) + 1):
        due = order[rounds == each]
        result[places[due]] = ufunc(result[places[due]], *(x[due] for x in operands))
    return result
