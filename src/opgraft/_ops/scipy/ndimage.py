"""The filters of images whose cost does not grow with their reach."""

from __future__ import annotations

import numpy
from scipy import ndimage

from opgraft._core.types import Tensor, TensorType, with_axis
from opgraft._ops.batching import along_axes
from opgraft._ops.fourier import with_zeros
from opgraft._ops.scipy.kernels import by_scipy

_SHORT = 48  # Along a longer axis, what one end does to the other is below rounding.


def _mean_type(x: TensorType, *, axis: int, size: int) -> TensorType:
    return TensorType(with_axis(x.shape, axis, x.shape[axis] - size + 1), x.dtype)


@by_scipy(_mean_type, batch=along_axes)
def running_mean(x: Tensor, *, axis: int, size: int) -> Tensor:
    """The mean of each stretch of `size` elements."""
    whole = slice(size // 2, x.shape[axis] - (size - 1) // 2)
    return ndimage.uniform_filter1d(x, size, axis, mode="constant")[(*[slice(None)] * axis, whole)]


running_mean.derive(
    lambda g, _out, _x, *, axis, size: running_mean(
        with_zeros(g, axis, size - 1, size - 1), axis=axis, size=size
    )
)


@by_scipy(lambda x, **_how: x, batch=along_axes)
def spline_coefficients(x: Tensor, *, axis: int, order: int, mode: str, transposed: bool) -> Tensor:
    """`spline_filter1d` in the mode "mirror", "reflect" or "grid-wrap", or its transpose."""
    length = x.shape[axis]
    if not transposed:
        return ndimage.spline_filter1d(x, order, axis, x.dtype, mode)
    if length <= _SHORT:  # SciPy's filter is then not quite symmetric.
        matrix = ndimage.spline_filter1d(numpy.eye(length), order, 0, x.dtype, mode)
        return numpy.moveaxis(numpy.tensordot(x, matrix, (axis, 0)), -1, axis)
    counts = numpy.ones(length, x.dtype)  # A mirror repeats all elements but those at the ends.
    counts[[0, -1]] = 0.5 if mode == "mirror" else 1
    counts = counts.reshape(with_axis((1,) * x.ndim, axis, length))
    return ndimage.spline_filter1d(x / counts, order, axis, x.dtype, mode) * counts


spline_coefficients.derive(
    lambda g, _out, _x, *, transposed, **how: spline_coefficients(
        g, transposed=not transposed, **how
    )
)
