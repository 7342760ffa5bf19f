"""The root of a sum of squares, which may themselves be too large or too small to hold."""

from __future__ import annotations

import math

import numpy

from opgraft._core.op import ZERO, primitive
from opgraft._core.storage import SparseKernel, is_sparse
from opgraft._core.types import FLOAT64, Tensor, TensorType
from opgraft._ops.chain import over, times
from opgraft._ops.elementwise import astype, cosine, equal, sqrt, square, where
from opgraft._ops.reduce import Axes, reduced_shape, sum_, with_kept_axes
from opgraft._ops.samples import csr, positive, real, row_sparse

_RESCALING = 2.0**600  # Brings the square of any float64 within range. A power of two is exact.
# A sum this large has lost nothing to squares that underflowed. By the size of the float.
_LEAST_SAFE = {4: 2.0**-80, 8: 1 / _RESCALING}


def _within_range(x: Tensor, divisor: Tensor, *, axes: Axes, keepdims: bool, eps: float) -> Tensor:
    def squares(terms: Tensor) -> Tensor:
        return sum_(square(terms), axes=axes, keepdims=keepdims)

    if x.dtype != FLOAT64:
        divisor = astype(divisor, FLOAT64) if hasattr(divisor, "dtype") else divisor
        return astype(sqrt(squares(astype(x, FLOAT64)) / divisor + eps), x.dtype)
    rough = squares(x)
    is_small = rough + eps < 1 / _RESCALING
    scale = where(is_small, _RESCALING, astype(~is_small, FLOAT64))
    scale = where(rough > _RESCALING, 1 / _RESCALING, scale)
    total = squares(x * with_kept_axes(scale, x, axes, keepdims))
    return sqrt(total / divisor + eps * scale * scale) / scale


@primitive(decompose=_within_range, gpu_kernel=_within_range)
def root_of_squares(
    x: Tensor, divisor: Tensor, *, axes: Axes, keepdims: bool, eps: float
) -> Tensor:
    """`sqrt(sum(x * x) / divisor + eps)` of real floats. At 0 its slope is 0."""
    total = sum_.kernel(x * x, axes=axes, keepdims=keepdims) / divisor + eps
    least = _LEAST_SAFE.get(x.dtype.itemsize, math.inf)
    # `argmin` is several times quicker to call than `min`.
    if total.size and total.item(total.argmin()) >= least and total.item(total.argmax()) < math.inf:
        return numpy.sqrt(total)
    return _within_range(x, divisor, axes=axes, keepdims=keepdims, eps=eps)


@root_of_squares.infers
def _(x: TensorType, _divisor: TensorType, *, axes: Axes, keepdims: bool, eps: float) -> TensorType:
    return TensorType(reduced_shape(x.shape, axes, keepdims), x.dtype)


def _rule(
    g: Tensor, out: Tensor, x: Tensor, divisor: Tensor, *, axes: Axes, keepdims: bool, eps: float
) -> Tensor:
    is_zero = equal(out, 0)
    share = with_kept_axes(where(is_zero, 0, g / divisor), x, axes, keepdims)
    length = with_kept_axes(where(is_zero, 1, out), x, axes, keepdims)
    return times(x, over(share, length)) if is_sparse(x) else times(share, cosine(x, length))


root_of_squares.derive(_rule, ZERO)
root_of_squares.sparse = lambda *_operands, axes, **_: SparseKernel(_within_range) if axes else None
root_of_squares.sample(real(3, 21), 1, axes=(1,), keepdims=True, eps=0.0)
root_of_squares.sample(positive(3, 4, 5), 14, axes=(0, 2), keepdims=False, eps=0.5)
root_of_squares.sample(csr(3, 4), 1, axes=(1,), keepdims=True, eps=0.0)
root_of_squares.sample(row_sparse(3, 4), 1, axes=(0, 1), keepdims=False, eps=0.0)


def root(squares: Tensor) -> Tensor:
    """The root of a sum of squares. At 0 its gradient is 0."""
    is_zero = equal(squares, 0)
    return where(is_zero, 0, sqrt(where(is_zero, 1, squares)))
