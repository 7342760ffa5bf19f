"""`scipy.fft`."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from opgraft._arrays.promotion import Numeric
from opgraft._core.array import Array
from opgraft._core.types import FLOAT64, as_axes, as_axis
from opgraft._operators.numpy import fourier
from opgraft._operators.numpy.arranging import roll
from opgraft._operators.numpy.fourier import as_norm, as_points, points_and_axes, resized
from opgraft._operators.scipy.table import as_floats, functions_of, is_empty
from opgraft._ops.elementwise import astype, conjugate
from opgraft._ops.fourier import OPPOSITE, Norm
from opgraft._ops.linalg.matrices import conj
from opgraft._ops.scipy import fft as ops

function = functions_of("scipy.fft")
PerAxis = Sequence[int] | int | None
Plan = Sequence[tuple[int | None, int]]  # For each axis the number of points, and the axis.


def _fitted(x: Array, plan: Plan) -> Array:
    return functools.reduce(lambda x, each: resized(x, *each), plan, x)


def _complex(x: Array, plan: Plan, norm: Norm, *, inverse: bool, **how: Any) -> Array:
    return ops.fftn(_fitted(x, plan), norm=norm, inverse=inverse, **how)


def _from_real(x: Array, plan: Plan, norm: Norm, **how: Any) -> Array:
    return ops.rfftn(_fitted(x, plan), norm=norm, **how)


def _to_real(x: Array, plan: Plan, norm: Norm, **how: Any) -> Array:
    *others, (points, axis) = plan
    if points is None and x.actual_shape[axis] == 1:
        return NotImplemented
    length = as_points(2 * (x.shape[axis] - 1) if points is None else points)
    half = astype(_fitted(x, [*others, (length // 2 + 1, axis)]), numpy.promote_types(x.dtype, "F"))
    return ops.irfftn(half, norm=norm, length=length, **how)


def _from_hermitian(x: Array, plan: Plan, norm: Norm, **how: Any) -> Array:
    return _to_real(conj(x), plan, OPPOSITE[norm], **how)


def _to_hermitian(x: Array, plan: Plan, norm: Norm, **how: Any) -> Array:
    return conjugate(_from_real(x, plan, OPPOSITE[norm], **how))


def _real(
    x: Array,
    plan: Plan,
    norm: Norm,
    *,
    inverse: bool,
    type: int = 2,
    orthogonalize: bool | None = None,
    **how: Any,
) -> Array:
    if orthogonalize is not None and x.dtype.kind == "c":  # SciPy 1.17 then ignores it.
        return NotImplemented
    how["orthogonalize"] = norm == "ortho" if orthogonalize is None else bool(orthogonalize)
    type, norm = (ops.TRANSPOSED[type], OPPOSITE[norm]) if inverse else (type, norm)
    return ops.real_transform(_fitted(x, plan), type=type, norm=norm, **how)


def _define(name: str, transform: Callable[..., Array], *, has_planes: bool = True) -> None:
    """Define a transform along one axis, along several, and along the last two."""

    def planned(
        x: Array, plan: Plan, norm: Norm | None = None, workers: int | None = None, **how: Any
    ) -> Array:
        axes = tuple(axis for _, axis in plan)
        if not axes or len(set(axes)) < len(axes) or is_empty(x) or "plan" in how:
            return NotImplemented
        (x,) = as_floats(x if x.dtype.kind in "fc" else astype(x, FLOAT64))
        return transform(x, plan, as_norm(norm), axes=axes, workers=workers, **how)

    @function(name)
    def along_one(x: Array, n: int | None = None, axis: int = -1, **how: Any) -> Array:
        return planned(x, [(n, as_axis(axis, x.ndim))], **how)

    @function(f"{name}n")
    def along_several(x: Array, s: PerAxis = None, axes: PerAxis = None, **how: Any) -> Array:
        lengths, chosen = (_as_sequence(each) for each in (s, axes))
        return planned(x, points_and_axes(x, lengths, chosen), **how)

    def on_planes(x: Array, s: PerAxis = None, axes: PerAxis = (-2, -1), **how: Any) -> Array:
        return along_several(x, s, axes, **how)

    if has_planes:
        function(f"{name}2")(on_planes)


def _as_sequence(given: Any) -> Sequence[int] | None:
    return [int(given)] if isinstance(given, numbers.Integral) else given


_define("rfft", _from_real)
_define("irfft", _to_real)
_define("hfft", _from_hermitian)
_define("ihfft", _to_hermitian)
for _prefix in "", "i":
    _define(f"{_prefix}fft", functools.partial(_complex, inverse=bool(_prefix)))
    for _name in "dct", "dst":
        _transform = functools.partial(_real, inverse=bool(_prefix), sine=_name == "dst")
        _define(_prefix + _name, _transform, has_planes=False)


def _shifted(x: Array, axes: PerAxis, sign: int) -> Array:
    chosen = as_axes(axes, x.ndim)
    return roll(x, [sign * (int(x.shape[axis]) // 2) for axis in chosen], chosen)


@function()
def fftshift(x: Array, axes: PerAxis = None) -> Array:
    return _shifted(x, axes, 1)


@function()
def ifftshift(x: Array, axes: PerAxis = None) -> Array:
    return _shifted(x, axes, -1)


@function()
def fftfreq(n: int, d: Numeric = 1.0) -> Array:
    return fourier.fftfreq(n, d, dtype=FLOAT64)


@function()
def rfftfreq(n: int, d: Numeric = 1.0) -> Array:
    return fourier.rfftfreq(n, d, dtype=FLOAT64)
