"""NumPy's products beyond `dot` and `matmul`, and its convolutions."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence

from opgraft._arrays.likes import DTypeLike, ShapeLike
from opgraft._arrays.promotion import promoted, result_type
from opgraft._core.array import Array
from opgraft._core.dim import may_equal
from opgraft._core.errors import ArgumentError, KindError, LinAlgError
from opgraft._core.types import INT64, as_axis, with_axis
from opgraft._operators.numpy import products
from opgraft._operators.numpy.core_axes import CoreAxes, generalized
from opgraft._operators.numpy.einsum import einsum
from opgraft._operators.numpy.shapes import ravel
from opgraft._operators.table import numeric
from opgraft._ops import fourier
from opgraft._ops.create import iota, zeros
from opgraft._ops.elementwise import astype, equal, not_equal
from opgraft._ops.gather import mask_positions, take
from opgraft._ops.index import flip, slice_axis
from opgraft._ops.linalg.matrices import conj
from opgraft._ops.reduce import cumsum
from opgraft._ops.shape import expand_dims, narrow, reshape, stack
from opgraft._ops.widening import widened, widening

# Sums over one axis.


def _contracted(subscripts: str, a: Array, b: Array, axis_of_b: int) -> Array:
    """`einsum` over the last axis of `a` and one of `b`, which must not broadcast."""
    axis = as_axis(axis_of_b, b.ndim)
    lengths = a.actual_shape[as_axis(-1, a.ndim)], b.actual_shape[axis]
    if not may_equal(*lengths):
        raise ArgumentError(f"the lengths to sum over differ, {lengths[0]} and {lengths[1]}")
    b = reshape(b, shape=with_axis(b.shape, axis, a.shape[-1]))  # The same check, in a graph.
    return einsum(subscripts, a, b)


@numeric()
def vdot(a: Array, b: Array, /) -> Array:
    """The dot product of the flattened arrays, of which the first is conjugated."""
    return products.dot(conj(ravel(a)), ravel(b))


@numeric("vecdot", "linalg.vecdot")
def vecdot(
    x1: Array,
    x2: Array,
    /,
    *,
    axes: CoreAxes | None = None,
    axis: int = -1,
    keepdims: bool = False,
    dtype: DTypeLike = None,
) -> Array:
    """The dot products of the vectors along an axis, of which the first is conjugated."""
    if axis != -1:
        if axes is not None:
            raise KindError("give axis or axes, but not both")
        axes = [axis, axis, axis if keepdims else ()]
    elif axes is not None and keepdims and len(axes) == 2:
        axes = [*axes, -1]

    def product(a: Array, b: Array) -> Array:
        result = _contracted("...i,...i", conj(a), b, -1)
        return expand_dims(result, result.ndim) if keepdims else result

    return generalized(product, (x1, x2), (1, 1, int(keepdims)), axes, dtype)


@numeric()
def matvec(
    x1: Array, x2: Array, /, *, axes: CoreAxes | None = None, dtype: DTypeLike = None
) -> Array:
    """The products of matrices and vectors. The stacks broadcast."""
    product = functools.partial(_contracted, "...ij,...j", axis_of_b=-1)
    return generalized(product, (x1, x2), (2, 1, 1), axes, dtype)


@numeric()
def vecmat(
    x1: Array, x2: Array, /, *, axes: CoreAxes | None = None, dtype: DTypeLike = None
) -> Array:
    """The products of conjugated vectors and matrices. The stacks broadcast."""
    product = functools.partial(_contracted, "...i,...ij", axis_of_b=-2)
    return generalized(product, (conj(x1), x2), (1, 2, 1), axes, dtype)


@numeric("linalg.tensordot")
def tensordot(x1: Array, x2: Array, /, *, axes: int | Sequence[ShapeLike] = 2) -> Array:
    """The sum of products over pairs of axes: the given ones, or that many last and first."""
    return products.tensordot(x1, x2, axes)


@numeric("linalg.multi_dot")
def multi_dot(arrays: Sequence[Array]) -> Array:
    """The product of several matrices in the cheapest order. The first and last may be vectors."""
    if len(arrays) < 2:
        raise ArgumentError("there must be at least two arrays to multiply")
    if len(arrays) == 2:
        return products.dot(*arrays)
    first, *middle, last = arrays
    if any(x.ndim != 2 for x in middle) or not {first.ndim, last.ndim} <= {1, 2}:
        raise LinAlgError("expected matrices, of which only the first and last may be vectors")
    # The order changes only the rounding, so the present lengths may decide it.
    lengths = [(1, *first.actual_shape)[-2], *(x.actual_shape[0] for x in arrays[1:])]
    lengths.append((*last.actual_shape, 1)[1])

    @functools.cache
    def cheapest(start: int, stop: int) -> tuple[int, int]:
        """The work of multiplying `arrays[start:stop]`, and where to split them."""
        ends = lengths[start] * lengths[stop]
        options = (
            (cheapest(start, cut)[0] + cheapest(cut, stop)[0] + ends * lengths[cut], cut)
            for cut in range(start + 1, stop)
        )
        return min(options, default=(0, start))

    def product(start: int, stop: int) -> Array:
        cut = cheapest(start, stop)[1]
        if cut == start:
            return widened(arrays[start])
        return products.dot(product(start, cut), product(cut, stop))

    return astype(product(0, len(arrays)), result_type(*arrays))


# Products without sums.


@numeric("linalg.outer")
def outer(x1: Array, x2: Array, /) -> Array:
    """The outer product of two vectors."""
    if x1.ndim != 1 or x2.ndim != 1:
        raise ArgumentError("both arrays must be vectors; np.outer flattens others")
    return products.outer(x1, x2)


@numeric()
def kron(a: Array, b: Array) -> Array:
    """The Kronecker product: a copy of `b` for each element of `a`, scaled by it."""
    a, b = promoted(a, b)
    ndim = max(a.ndim, b.ndim)
    blocks, cells = ((1,) * (ndim - x.ndim) + x.shape for x in (a, b))
    a = reshape(a, shape=tuple(itertools.chain(*((n, 1) for n in blocks))))
    b = reshape(b, shape=tuple(itertools.chain(*((1, n) for n in cells))))
    return reshape(a * b, shape=tuple(m * n for m, n in zip(blocks, cells, strict=True)))


@numeric()
def cross(
    a: Array, b: Array, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Array:
    """The cross product of vectors of length 3, or of length 2 with a third component of 0."""
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = promoted(a, b)
    return _crossed(a, b, axisa, axisb, axisc)


@widening
def _crossed(a: Array, b: Array, axisa: int, axisb: int, axisc: int) -> Array:
    u, v = _components(a, axisa), _components(b, axisb)
    if len(u) == len(v) == 2:
        return u[0] * v[1] - u[1] * v[0]
    u, v = ([*parts, zeros((), a)] for parts in (u, v))
    parts = [u[i] * v[j] - u[j] * v[i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return stack(parts, as_axis(axisc, parts[0].ndim + 1))


def _components(vectors: Array, axis: int) -> list[Array]:
    axis = as_axis(axis, vectors.ndim)
    if vectors.shape[axis] not in (2, 3):
        raise ArgumentError(f"a cross product needs 2 or 3 components along axis {axis}")
    return [slice_axis(vectors, axis, i) for i in range(vectors.shape[axis])]


@numeric("linalg.cross")
def cross_of_triples(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    """The cross product of vectors of length 3."""
    if any(x.shape[as_axis(axis, x.ndim)] != 3 for x in (x1, x2)):
        raise ArgumentError(f"both arrays must have 3 components along axis {axis}")
    return cross(x1, x2, axis=axis)


# Convolutions.

_MODES: dict[str | int, str] = {0: "valid", 1: "same", 2: "full"}


def _as_signals(*arrays: Array) -> list[Array]:
    if any(x.ndim > 1 or x.actual_shape == (0,) for x in arrays):
        raise ArgumentError("both arrays must be vectors, and neither may be empty")
    return promoted(*(x if x.ndim else ravel(x) for x in arrays))


@numeric()
def convolve(a: Array, v: Array, mode: str | int = "full") -> Array:
    """The convolution of two vectors: 'full', as long as the longer ('same'), or 'valid'."""
    a, v = _as_signals(a, v)
    mode = _MODES.get(mode, mode)
    if mode == "full":
        return fourier.convolve(a, v)
    longer, shorter = (v, a) if v.shape[0] > a.shape[0] else (a, v)
    if mode == "valid":
        return fourier.sliding_dot(longer, flip(shorter, 0))
    if mode != "same":
        raise ArgumentError(f"mode must be 'full', 'same' or 'valid', not {mode!r}")
    start = (shorter.shape[0] - 1) // 2
    return narrow(fourier.convolve(a, v), axis=0, start=start, length=longer.shape[0])


@numeric()
def correlate(a: Array, v: Array, mode: str | int = "valid") -> Array:
    """The products of `a` with each shift of the conjugate of `v`; for `mode` see `convolve`."""
    a, v = _as_signals(a, v)
    if _MODES.get(mode, mode) == "same" and v.shape[0] > a.shape[0]:
        # NumPy exchanges the two and reverses the result, which moves the middle of an even span.
        return flip(convolve(conj(v), flip(a, 0), mode), 0)
    return convolve(a, flip(conj(v), 0), mode)


@numeric()
def polymul(a1: Array, a2: Array) -> Array:
    """The coefficients of the product of two polynomials, whose leading zeros are dropped."""
    return fourier.convolve(*map(_without_leading_zeros, _as_signals(a1, a2)))


def _without_leading_zeros(p: Array) -> Array:
    is_last = equal(iota.beside(p, length=p.shape[0]), p.shape[0] - 1)
    has_begun = cumsum(astype(not_equal(p, 0) | is_last, INT64), axis=0) > 0
    return take(p, mask_positions(has_begun, shape=p.shape), axis=0)
