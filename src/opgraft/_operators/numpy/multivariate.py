"""The draws of `mx.np.random` that take a whole vector or matrix of parameters."""

from __future__ import annotations

import warnings
from collections.abc import Callable

import numpy

from opgraft._arrays.likes import DTypeLike, ShapeLike
from opgraft._arrays.promotion import (
    Numeric,
    as_array,
    as_shape,
    as_shape_or_0d,
    inexact,
    result_type,
)
from opgraft._core.array import Array
from opgraft._core.device import Device, usable_device
from opgraft._core.errors import ArgumentError
from opgraft._core.op import ZERO_GRADIENT, Op
from opgraft._core.process.forks import uses_blas
from opgraft._core.pullback import gradient_through
from opgraft._core.types import (
    FLOAT32,
    FLOAT64,
    INT64,
    DType,
    Shape,
    Tensor,
    TensorType,
    as_axis,
    broadcast_shapes,
)
from opgraft._operators.numpy.creation import dtype_or
from opgraft._operators.numpy.linalg import cholesky
from opgraft._operators.numpy.random import standard
from opgraft._operators.table import numeric
from opgraft._ops import random
from opgraft._ops.elementwise import astype
from opgraft._ops.gather import take
from opgraft._ops.linalg.products import matmul
from opgraft._ops.shape import expand_dims, reshape, swap_axes


def _normalised(p: Tensor) -> Tensor:
    """Probabilities in double precision. What rounding to their own dtype left over is spread."""
    total = p.sum(-1, FLOAT64, keepdims=True)
    is_rounded = abs(total - 1) < numpy.finfo(inexact(p.dtype)).eps ** 0.5
    return p / numpy.where(is_rounded, total, 1)


def _positions(key: Tensor, *p: Tensor, length: int, shape: Shape, replace: bool) -> Tensor:
    weights = _normalised(p[0]) if p else None
    return numpy.asarray(random.generator(key).choice(length, shape, replace, weights), INT64)


def _tallies(key: Tensor, n: Tensor, pvals: Tensor, *, shape: Shape) -> Tensor:
    return random.generator(key).multinomial(n, _normalised(pvals), shape[:-1])


def _counting(name: str, kernel: Callable[..., Tensor]) -> Op:
    return Op(name, kernel, lambda *_, shape, **_attrs: TensorType(shape, INT64), ZERO_GRADIENT)


_choice, _multinomial = _counting("choice", _positions), _counting("multinomial", _tallies)


@numeric("random.choice")
def choice(
    a: Numeric,
    size: ShapeLike | None = None,
    replace: bool = True,
    p: Array | None = None,
    device: Device | None = None,
) -> Array:
    """Rows of `a`, or integers below it, drawn evenly or with the probabilities `p`."""
    if type(a) is Array and a.ndim == 0:
        raise ArgumentError("draw from a number or from an array of one dimension or more")
    length = a.shape[0] if type(a) is Array else as_shape(a)[0]
    operands = [random.new_key(usable_device(device)), *([] if p is None else [p])]
    positions = _choice(*operands, length=length, shape=as_shape_or_0d(size), replace=bool(replace))
    return take(a, positions, axis=0) if type(a) is Array else positions


@numeric("random.multinomial")
def multinomial(
    n: Numeric, pvals: Array, size: ShapeLike | None = None, device: Device | None = None
) -> Array:
    """How often each outcome comes up in `n` trials."""
    trials = as_array(n, INT64)
    batch = broadcast_shapes(trials.actual_shape, tuple(map(int, pvals.shape[:-1])))
    shape = (
        *(batch if size is None else as_shape_or_0d(size)),
        pvals.shape[as_axis(-1, pvals.ndim)],
    )
    return _multinomial(random.new_key(usable_device(device)), trials, pvals, shape=shape)


def _shares(key: Tensor, alpha: Tensor, *, shape: Shape, dtype: DType) -> Tensor:
    return random.generator(key).dirichlet(alpha, shape[:-1]).astype(dtype)


_dirichlet = Op("dirichlet", _shares, lambda *_, shape, dtype: TensorType(shape, dtype))


@numeric("random.dirichlet")
def dirichlet(
    alpha: Array,
    size: ShapeLike | None = None,
    dtype: DTypeLike = None,
    device: Device | None = None,
) -> Array:
    """Shares that sum to 1, with the concentrations `alpha`."""
    key, dtype = random.new_key(usable_device(device)), dtype_or(dtype, inexact(alpha.dtype))
    return _dirichlet(key, alpha, shape=(*as_shape_or_0d(size), *alpha.shape), dtype=dtype)


@uses_blas
def _root(cov: Tensor, *, check_valid: str, tol: float) -> list[Tensor]:
    """A matrix whose product with its transpose is `cov`, which may be singular."""
    try:
        return [numpy.linalg.cholesky(cov)]
    except numpy.linalg.LinAlgError:
        values, vectors = numpy.linalg.eigh(cov)
    if check_valid != "ignore" and (values < -tol * abs(values).max(-1, keepdims=True)).any():
        if check_valid == "raise":
            raise ArgumentError("the covariance is not positive semidefinite")
        warnings.warn("the covariance is not positive semidefinite", RuntimeWarning, stacklevel=1)
    return [vectors * numpy.sqrt(numpy.maximum(values, 0))[..., None, :]]


_covariance_root = Op(
    "covariance_root",
    _root,
    lambda cov, **_attrs: [cov],
    gradient_through(lambda cov: [cholesky(cov)], "covariance_root"),
    multiple=True,
)


@numeric("random.multivariate_normal")
def multivariate_normal(
    mean: Array,
    cov: Array,
    size: ShapeLike | None = None,
    check_valid: str | None = None,
    tol: float | None = None,
) -> Array:
    """Normal vectors, with the shape `size`, then that of the batch, then the vector's.

    Batches of means and covariances broadcast. A covariance that is not positive semidefinite
    raises, unless `check_valid` is "warn" or "ignore". Draws are differentiable in the mean and in
    a covariance that is not singular.
    """
    if mean.ndim < 1 or cov.ndim < 2 or cov.actual_shape[-2:] != mean.actual_shape[-1:] * 2:
        raise ArgumentError(
            "the mean must have a shape (..., n) and the covariance (..., n, n), with the same n"
        )
    if check_valid not in (None, "warn", "raise", "ignore"):
        raise ArgumentError(f"check_valid must be 'warn', 'raise' or 'ignore', not {check_valid!r}")
    if cov.ndim == 2:
        batch = mean.shape[:-1]
    else:
        batch = broadcast_shapes(*(tuple(map(int, n)) for n in (mean.shape[:-1], cov.shape[:-2])))
    dtype = inexact(result_type(mean, cov))
    wide = FLOAT64 if dtype == FLOAT64 else FLOAT32
    cov, rounding = astype(cov, wide), 16 * numpy.finfo(inexact(cov.dtype)).eps.item()
    (root,) = _covariance_root(
        (cov + swap_axes(cov)) / 2, check_valid=check_valid or "raise", tol=max(tol or 0, rounding)
    )
    shape = (*as_shape_or_0d(size), *batch, mean.shape[-1])
    noise = standard("standard_normal", shape, wide, mean.buffer.device)
    rows = noise if cov.ndim == 2 and noise.ndim > 1 else expand_dims(noise, noise.ndim - 1)
    return astype(astype(mean, wide) + reshape(matmul(rows, swap_axes(root)), shape=shape), dtype)
