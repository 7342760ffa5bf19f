"""The convolutions and the recursive filters of `scipy.signal`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy
from scipy import signal

from opgraft._arrays.promotion import Numeric
from opgraft._core.array import Array
from opgraft._core.types import as_axes, as_axis, may_broadcast_to, with_axis
from opgraft._operators.scipy.boundaries import extended
from opgraft._operators.scipy.table import as_floats, functions_of, is_empty, settled, settled_shape
from opgraft._ops import fourier
from opgraft._ops.create import zeros
from opgraft._ops.elementwise import equal, not_equal
from opgraft._ops.fourier import is_short, with_zeros
from opgraft._ops.index import flip, slice_axis
from opgraft._ops.linalg.matrices import as_column, conj
from opgraft._ops.reduce import cumprod, cumsum, sum_
from opgraft._ops.scipy import signal as ops
from opgraft._ops.shape import broadcast_to, move_axis, narrow, reshape, split

function = functions_of("scipy.signal")
Filtered = tuple[Array, Array]  # The result, and the state at the end.
_BOUNDARIES = {"fill": "constant", "wrap": "wrap", "symm": "reflect"}


# Convolutions. Each result is a part of the full one.


def _can_convolve(x: Array, y: Array, mode: str) -> bool:
    """Only SciPy's own sums give the same integers."""
    is_inexact = x.dtype.kind in "fc" or y.dtype.kind in "fc"
    if not is_inexact or x.ndim != y.ndim or not x.ndim or is_empty(x, y):
        return False
    return mode != "valid" or _covers(x, y, range(x.ndim)) or _covers(y, x, range(x.ndim))


def _covers(x: Array, y: Array, axes: Sequence[int]) -> bool:
    return all(x.shape[axis] >= y.shape[axis] for axis in axes)


def _part(n: int, m: int, mode: str) -> tuple[int, int]:
    """Where a result starts in the full one, and its length."""
    if mode == "valid":
        return min(n, m) - 1, abs(n - m) + 1
    return ((m - 1) // 2, n) if mode == "same" else (0, n + m - 1)


def _directly(
    x: Array,
    y: Array,
    parts: Sequence[tuple[int, int]],
    boundary: str = "constant",
    fill: Numeric = 0,
) -> Array:
    for axis, (start, length) in enumerate(parts):
        before, after = int(y.shape[axis]) - 1 - start, start + length - int(x.shape[axis])
        x = extended(x, axis, before, after, boundary, fill)
    return fourier.sliding_dot(x, flip(y, *range(y.ndim)))


def _by_sums(x: Array, y: Array, mode: str) -> Array:
    parts = [_part(n, m, mode) for n, m in zip(settled_shape(x), settled_shape(y), strict=True)]
    is_turned = (
        _covers(y, x, range(x.ndim)) if mode == "valid" else math.prod(x.shape) < math.prod(y.shape)
    )
    x, y = (y, x) if is_turned else (x, y)
    if x.ndim == 1 and mode == "full" and not is_short(y):  # Margins could double the work.
        return fourier.convolve(x, y)
    return _directly(x, y, parts)


def _by_transforms(x: Array, y: Array, mode: str, axes: Sequence[int], method: str) -> Array:
    lengths = settled_shape(x)
    summed = tuple(axis for axis in axes if 1 not in (x.shape[axis], y.shape[axis]))
    if mode == "valid" and not _covers(x, y, summed):
        x, y = y, x
    pairs = enumerate(zip(x.shape, y.shape, strict=True))
    fits = all(axis in summed or n == m or 1 in (n, m) for axis, (n, m) in pairs)
    if not fits or (mode == "valid" and not _covers(x, y, summed)):
        return NotImplemented
    kept = "valid" if mode == "valid" else "full"
    out = ops.fftconvolve(x, y, axes=summed, mode=kept, method=method) if summed else x * y
    for axis, length in enumerate(lengths if mode == "same" else ()):
        out = narrow(out, axis=axis, start=(int(out.shape[axis]) - length) // 2, length=length)
    return out


def _is_quick_to_sum(x: Array, y: Array) -> bool:
    return x.dtype.kind == "f" and (is_short(x) or is_short(y))


@function()
def convolve(in1: Array, in2: Array, mode: str = "full", method: str = "auto") -> Array:
    if not _can_convolve(in1, in2, mode):
        return NotImplemented
    x, y = as_floats(in1, in2)
    if method == "auto":
        blanks = (numpy.broadcast_to(x.dtype.type(), settled_shape(each)) for each in (x, y))
        method = signal.choose_conv_method(*blanks, mode)
    if method == "direct" or _is_quick_to_sum(x, y):
        return _by_sums(x, y, mode)
    return _by_transforms(x, y, mode, range(x.ndim), "fftconvolve")


@function()
def correlate(in1: Array, in2: Array, mode: str = "full", method: str = "auto") -> Array:
    return convolve(in1, conj(flip(in2, *range(in2.ndim))), mode, method)


def _spectral(method: str) -> None:
    @function(method)
    def spectral(
        in1: Array, in2: Array, mode: str = "full", axes: Sequence[int] | int | None = None
    ) -> Array:
        if not _can_convolve(in1, in2, "full"):
            return NotImplemented
        (x, y), chosen = as_floats(in1, in2), as_axes(axes, in1.ndim)
        is_plain = all(axis in chosen or y.shape[axis] == 1 for axis in range(x.ndim))
        if is_plain and _is_quick_to_sum(x, y) and _can_convolve(x, y, mode):
            return _by_sums(x, y, mode)
        return _by_transforms(x, y, mode, chosen, method)


_spectral("fftconvolve")
_spectral("oaconvolve")


def _on_planes(x: Array, y: Array, mode: str, boundary: str, fill: Numeric, lag: int) -> Array:
    if x.ndim != 2 or boundary not in _BOUNDARIES or not _can_convolve(x, y, mode):
        return NotImplemented
    x, y = as_floats(x, y)
    if mode == "valid":
        return _by_sums(x, y, mode)
    pairs = zip(settled_shape(x), settled_shape(y), strict=True)
    parts = [((m - 1 + lag) // 2, n) if mode == "same" else _part(n, m, mode) for n, m in pairs]
    return _directly(x, y, parts, _BOUNDARIES[boundary], fill)


@function()
def convolve2d(
    in1: Array, in2: Array, mode: str = "full", boundary: str = "fill", fillvalue: Numeric = 0
) -> Array:
    return _on_planes(in1, in2, mode, boundary, fillvalue, lag=0)


@function()
def correlate2d(
    in1: Array, in2: Array, mode: str = "full", boundary: str = "fill", fillvalue: Numeric = 0
) -> Array:
    if mode == "valid" and in1.ndim == in2.ndim == 2 and not _covers(in1, in2, (0, 1)):
        in1, in2 = conj(in1), conj(in2)  # SciPy exchanges them, and so conjugates the first.
    return _on_planes(in1, conj(flip(in2, 0, 1)), mode, boundary, fillvalue, lag=1)


# Recursive filters.


def _are_coefficients(b: Array, a: Array) -> bool:
    return b.ndim <= 1 and a.ndim <= 1 and not is_empty(b, a)


def _as_long(b: Array, a: Array) -> list[Array]:
    b, a = (reshape(x, shape=x.shape or (1,)) for x in (b, a))
    count = max(int(b.shape[0]), int(a.shape[0]), 2)
    return [with_zeros(x, 0, 0, count - int(x.shape[0])) for x in (b, a)]


def _are_sections(sos: Array) -> bool:
    return sos.ndim == 2 and not is_empty(sos) and settled_shape(sos)[1] == 6


def _last(x: Array, axis: int) -> Array:
    return move_axis(x, axis, x.ndim - 1)


@function()
def lfilter(
    b: Array, a: Array, x: Array, axis: int = -1, zi: Array | None = None
) -> Array | Filtered:
    if not _are_coefficients(b, a) or not x.ndim or is_empty(x):
        return NotImplemented
    b, a, x, *given = as_floats(b, a, x, *([] if zi is None else [zi]))
    axis, taps = as_axis(axis, x.ndim), math.prod(settled_shape(b))
    if zi is None and math.prod(a.shape) == 1:
        window = flip(reshape(b / a, shape=with_axis((1,) * x.ndim, axis, taps)), axis)
        return fourier.sliding_dot(with_zeros(x, axis, taps - 1, 0), window)
    if math.prod(a.shape) == taps == 1:  # It has no state, but `_as_long` would give it one.
        return NotImplemented
    b, a = _as_long(b, a)
    shape = with_axis(x.shape, axis, b.shape[0] - 1)
    if zi is not None and not (
        zi.ndim == x.ndim and zi.shape[axis] == shape[axis] and may_broadcast_to(zi.shape, shape)
    ):
        return NotImplemented
    start = broadcast_to(*given, shape=shape) if given else zeros(shape, x)
    results = ops.lfilter(b, a, _last(x, axis), _last(start, axis))
    y, end = (move_axis(each, x.ndim - 1, axis) for each in results)
    return y if zi is None else (y, end)


@function()
def sosfilt(sos: Array, x: Array, axis: int = -1, zi: Array | None = None) -> Array | Filtered:
    if not _are_sections(sos) or not x.ndim or is_empty(x):
        return NotImplemented
    sos, x, *given = as_floats(sos, x, *([] if zi is None else [zi]))
    axis = as_axis(axis, x.ndim)
    shape = (sos.shape[0], *with_axis(x.shape, axis, 2))
    if zi is not None and zi.shape != shape:
        return NotImplemented
    start = move_axis(_last(given[0] if given else zeros(shape, x), axis + 1), 0, x.ndim - 1)
    y, end = ops.sosfilt(sos, _last(x, axis), start)
    y = move_axis(y, x.ndim - 1, axis)
    return y if zi is None else (y, move_axis(move_axis(end, x.ndim - 1, 0), x.ndim, axis + 1))


def _total(x: Array) -> Array:
    return sum_(x, axes=(x.ndim - 1,), keepdims=True)


def _steady(b: Array, a: Array) -> Filtered:
    """The gain of each filter, and its state after a long run of ones; neither if it has none."""
    first, last = narrow(a, axis=a.ndim - 1, start=0, length=1), a.ndim - 1
    if not settled(not_equal(first, 0) & not_equal(_total(a), 0)).all():
        return NotImplemented
    gain = _total(b) / _total(a)
    terms = slice_axis((b - gain * a) / first, last, slice(None, 0, -1))
    return gain, flip(cumsum(terms, axis=last), last)


@function()
def lfilter_zi(b: Array, a: Array) -> Array:
    if not _are_coefficients(b, a) or math.prod(a.shape) == math.prod(b.shape) == 1:
        return NotImplemented
    steady = _steady(*_as_long(*as_floats(b, a)))
    return NotImplemented if steady is NotImplemented else steady[1]


@function()
def sosfilt_zi(sos: Array) -> Array:
    if not _are_sections(sos):
        return NotImplemented
    steady = _steady(*split(*as_floats(sos), axis=1, count=2))
    if steady is NotImplemented:
        return NotImplemented
    gains, states = steady
    before = slice_axis(extended(gains, 0, 1, 0, "constant", 1), 0, slice(None, -1))
    return cumprod(before, axis=0) * states


def _both_ways(
    run: Callable[[Array, Array], Array], x: Array, axis: int, padtype: str | None, margin: int
) -> Array:
    """`run` takes the signal along its last axis, and the value that went before it."""
    axis, last = as_axis(axis, x.ndim), x.ndim - 1
    x, margin = _last(x, axis), 0 if padtype is None else int(margin)
    length = x.shape[-1]
    if not 0 <= margin < x.actual_shape[-1]:
        return NotImplemented
    mirrored, level = (extended(x, last, margin, margin, mode) for mode in ("mirror", "nearest"))
    x = 2 * level - mirrored if padtype == "odd" else level if padtype == "constant" else mirrored
    for _ in range(2):
        x = flip(run(x, narrow(x, axis=last, start=0, length=1)), last)
    return move_axis(narrow(x, axis=last, start=margin, length=length), last, axis)


@function()
def filtfilt(
    b: Array,
    a: Array,
    x: Array,
    axis: int = -1,
    padtype: str | None = "odd",
    padlen: int | None = None,
    method: str = "pad",
) -> Array:
    b, a, x = as_floats(b, a, x)
    if (
        method != "pad"
        or not x.ndim
        or is_empty(x)
        or (state := lfilter_zi(b, a)) is NotImplemented
    ):
        return NotImplemented
    b, a = _as_long(b, a)
    margin = 3 * b.shape[0] if padlen is None else padlen
    return _both_ways(
        lambda x, first: ops.lfilter(b, a, x, state * first)[0], x, axis, padtype, margin
    )


@function()
def sosfiltfilt(
    sos: Array, x: Array, axis: int = -1, padtype: str | None = "odd", padlen: int | None = None
) -> Array:
    sos, x = as_floats(sos, x)
    if not x.ndim or is_empty(x) or (state := sosfilt_zi(sos)) is NotImplemented:
        return NotImplemented
    if padlen is None:  # Sections of the first order count for less.
        unused = settled(equal(slice_axis(sos, 1, slice(2, None, 3)), 0)).sum(0).min()
        padlen = 3 * (2 * sos.shape[0] + 1 - int(unused))

    def run(x: Array, first: Array) -> Array:
        return ops.sosfilt(sos, x, state * as_column(first))[0]

    return _both_ways(run, x, axis, padtype, padlen)
