"""Inputs for tests. As in MXNet, they are drawn from NumPy's global generator."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy
from numpy.typing import DTypeLike

from opgraft import ndarray
from opgraft._arrays.promotion import is_scipy_sparse
from opgraft._core.device import Device
from opgraft._core.errors import ArgumentError, KindError
from opgraft._core.types import Shape
from opgraft._interface.arrays import NDArray
from opgraft._interface.sparse_arrays import BaseSparseNDArray
from opgraft._operators.classic.sparse_creation import csr_matrix, row_sparse_array
from opgraft.test_utils._references import assign_each

Modifier = Callable[[float], float] | None
Member = TypeVar("Member")


def rand_shape_nd(num_dim: int, dim: int = 10, allow_zero_size: bool = False) -> Shape:
    """A shape of `num_dim` lengths, each at most `dim`."""
    return _shape_within([dim] * num_dim, allow_zero_size)


def rand_shape_2d(dim0: int = 10, dim1: int = 10, allow_zero_size: bool = False) -> Shape:
    """A shape with at most these two lengths."""
    return _shape_within([dim0, dim1], allow_zero_size)


def rand_shape_3d(
    dim0: int = 10, dim1: int = 10, dim2: int = 10, allow_zero_size: bool = False
) -> Shape:
    """A shape with at most these three lengths."""
    return _shape_within([dim0, dim1, dim2], allow_zero_size)


def _shape_within(limits: Sequence[int], allow_zero_size: bool) -> Shape:
    return tuple(numpy.random.randint(0 if allow_zero_size else 1, n + 1) for n in limits)


def rand_coord_2d(x_low: int, x_high: int, y_low: int, y_high: int) -> tuple[int, int]:
    """A point with integer coordinates, each below its `high`."""
    return numpy.random.randint(x_low, x_high), numpy.random.randint(y_low, y_high)


def random_arrays(*shapes: Shape) -> numpy.ndarray | list[numpy.ndarray]:
    """A float32 NumPy array of standard normal values, or a list with one for each shape."""
    arrays = [numpy.random.normal(size=shape).astype("float32") for shape in shapes]
    return arrays[0] if len(arrays) == 1 else arrays


def random_uniform_arrays(
    *shapes: Shape, low: float = 0.0, high: float = 1.0, dtype: DTypeLike = numpy.float32
) -> list[numpy.ndarray]:
    """A list with a NumPy array of uniform values for each shape."""
    return [numpy.random.uniform(low, high, shape).astype(dtype) for shape in shapes]


def random_sample(population: Sequence[Member], k: int) -> list[Member]:
    """`k` distinct members of `population`."""
    return random.sample(list(population), k)


def rand_ndarray(
    shape: Shape,
    stype: str = "default",
    density: float | None = None,
    dtype: DTypeLike | None = None,
    modifier_func: Modifier = None,
    shuffle_csr_indices: bool = False,
    distribution: str | None = None,
    ctx: Device | None = None,
) -> NDArray:
    """A dense array of standard normal values, or a sparse one from `rand_sparse_ndarray`."""
    if stype == "default":
        return ndarray.array(numpy.random.normal(size=shape), ctx, dtype)
    given = density, dtype, distribution, None, None, modifier_func, shuffle_csr_indices, ctx
    return rand_sparse_ndarray(shape, stype, *given)[0]


def rand_sparse_ndarray(
    shape: Shape,
    stype: str,
    density: float | None = None,
    dtype: DTypeLike | None = None,
    distribution: str | None = None,
    data_init: float | None = None,
    rsp_indices: Sequence[int] | None = None,
    modifier_func: Modifier = None,
    shuffle_csr_indices: bool = False,
    ctx: Device | None = None,
) -> tuple[BaseSparseNDArray, tuple[numpy.ndarray | NDArray, ...]]:
    """A sparse array of values in [0, 1), and its parts.

    Those are `(data, indices)` for row_sparse and `(indptr, indices, data)` for csr. With the
    `distribution` "powerlaw", each row of a CSR matrix has about twice the elements of the one
    before. CSR indices are always kept sorted, so `shuffle_csr_indices` changes nothing.
    """
    density = numpy.random.rand() if density is None else density
    if not 0 <= density <= 1:
        raise ArgumentError(f"density must be between 0 and 1, not {density}")
    allowed = {"csr": (None, "uniform", "powerlaw"), "row_sparse": (None, "uniform")}
    if distribution not in allowed.get(stype, ()):
        raise ArgumentError(f"there is no {distribution or 'random'} array of storage {stype!r}")

    def values(*lengths: int) -> numpy.ndarray:
        drawn = numpy.random.rand(*lengths) if data_init is None else numpy.full(lengths, data_init)
        return assign_each(drawn, modifier_func).astype(dtype or "float32")

    if stype == "row_sparse":
        chosen = numpy.flatnonzero(numpy.random.rand(shape[0]) < density)
        rows = chosen if rsp_indices is None else numpy.unique(numpy.array(rsp_indices, "int64"))
        parts = values(len(rows), *shape[1:]), rows
        return row_sparse_array(parts, shape, ctx), parts
    count = round(density * shape[0] * shape[1])
    rows, columns = (_uneven if distribution == "powerlaw" else _even)(shape, count)
    matrix = csr_matrix((values(len(rows)), (rows, columns)), shape, ctx)
    return matrix, (matrix.indptr, matrix.indices, matrix.data)


def shuffle_csr_column_indices(csr: Any) -> None:
    """Shuffle the column indices within each row of a SciPy CSR matrix, leaving its values."""
    if not is_scipy_sparse(csr):
        raise KindError("only a SciPy matrix can be shuffled; opgraft keeps its indices sorted")
    for start, stop in itertools.pairwise(csr.indptr):
        numpy.random.shuffle(csr.indices[start:stop])
    csr.has_sorted_indices = False


def _even(shape: Shape, count: int) -> tuple[numpy.ndarray, numpy.ndarray]:
    """Distinct places. The global generator's own `choice` would list every place there is."""
    generator = numpy.random.default_rng(numpy.random.randint(2**31))
    return numpy.divmod(generator.choice(shape[0] * shape[1], count, replace=False), shape[1] or 1)


def _uneven(shape: Shape, count: int) -> tuple[numpy.ndarray, numpy.ndarray]:
    height, width = shape
    doubling = numpy.minimum(2.0 ** numpy.minimum(numpy.arange(height), 62), width).astype("int64")
    lengths = numpy.diff(numpy.minimum(doubling.cumsum(), count), prepend=0)
    rows = numpy.arange(height).repeat(lengths)
    return rows, numpy.arange(len(rows)) - (lengths.cumsum() - lengths)[rows]


def create_sparse_array(
    shape: Shape,
    stype: str,
    data_init: float | None = None,
    rsp_indices: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    modifier_func: Modifier = None,
    density: float = 0.5,
    shuffle_csr_indices: bool = False,
) -> BaseSparseNDArray:
    """The array that `rand_sparse_ndarray` makes."""
    given = data_init, rsp_indices, modifier_func, shuffle_csr_indices
    return rand_sparse_ndarray(shape, stype, density, dtype, None, *given)[0]


def create_sparse_array_zd(
    shape: Shape,
    stype: str,
    density: float,
    data_init: float | None = None,
    rsp_indices: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    modifier_func: Modifier = None,
    shuffle_csr_indices: bool = False,
) -> BaseSparseNDArray:
    """`create_sparse_array`, with the density first."""
    given = data_init, rsp_indices, dtype, modifier_func, density, shuffle_csr_indices
    return create_sparse_array(shape, stype, *given)
