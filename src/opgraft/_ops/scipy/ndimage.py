"""The filters of images whose cost does not grow with their reach."""

from __future__ import annotations

from typing import Literal

import numpy
from scipy import ndimage

from opgraft._core.op import Op
from opgraft._core.types import Tensor, with_axis
from opgraft._ops.batching import along_axes
from opgraft._ops.scipy.kernels import by_scipy

_SHORT = 48  # Along a longer axis, what one end does to the other is below rounding.
_PADDED_AS: dict[str, Literal["symmetric", "reflect", "edge", "wrap"]] = {
    "reflect": "symmetric",
    "mirror": "reflect",
    "nearest": "edge",
    "wrap": "wrap",
}


@by_scipy(lambda x, **_how: x, batch=along_axes)
def running_mean(
    x: Tensor, *, axis: int, size: int, origin: int, mode: str, transposed: bool
) -> Tensor:
    """`uniform_filter1d`, with zeros for a constant margin, or its transpose."""
    if not transposed:
        return ndimage.uniform_filter1d(x, size, axis, mode=mode, origin=origin)
    x, margins = numpy.moveaxis(x, axis, 0), (size // 2 + origin, (size - 1) // 2 - origin)
    wide = numpy.pad(x, [margins, *[(0, 0)] * (x.ndim - 1)])
    wide = ndimage.uniform_filter1d(wide, size, 0, mode="constant", origin=size % 2 - 1 - origin)
    out = wide[margins[0] : margins[0] + len(x)]
    if mode != "constant":  # What falls on a margin goes to the element that is repeated there.
        sources = numpy.pad(numpy.arange(len(x)), margins, _PADDED_AS[mode])
        outside = numpy.r_[: margins[0], margins[0] + len(x) : len(wide)]
        numpy.add.at(out, sources[outside], wide[outside])
    return numpy.moveaxis(out, 0, axis)


@by_scipy(lambda x, **_how: x, batch=along_axes)
def spline_coefficients(x: Tensor, *, axis: int, order: int, mode: str, transposed: bool) -> Tensor:
    """`spline_filter1d` in the mode "mirror", "reflect" or "grid-wrap", or its transpose."""
    length = x.shape[axis]
    if not transposed:
        return ndimage.spline_filter1d(x, order, axis, x.dtype, mode)
    if length <= _SHORT:  # SciPy's filter is then not quite symmetric.
        matrix = ndimage.spline_filter1d(numpy.eye(length, dtype=x.dtype), order, 0, x.dtype, mode)
        return numpy.moveaxis(numpy.tensordot(x, matrix, (axis, 0)), -1, axis)
    counts = numpy.ones(length, x.dtype)  # A mirror repeats all elements but those at the ends.
    counts[[0, -1]] = 0.5 if mode == "mirror" else 1
    counts = counts.reshape(with_axis((1,) * x.ndim, axis, length))
    return ndimage.spline_filter1d(x / counts, order, axis, x.dtype, mode) * counts


def _transposing(op: Op) -> None:
    op.derive(lambda g, _out, _x, *, transposed, **how: op(g, transposed=not transposed, **how))


_transposing(running_mean)
_transposing(spline_coefficients)
