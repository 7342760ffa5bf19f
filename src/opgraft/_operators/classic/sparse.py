"""Classic operators that are about storage, and the lookup table."""

from __future__ import annotations

from collections.abc import Callable

from opgraft._arrays.likes import AxisLike, DTypeLike
from opgraft._arrays.promotion import Numeric, as_float, as_positions, filled, promoted
from opgraft._core.array import Array, apply
from opgraft._core.device import UNPLACED, Device
from opgraft._core.errors import ArgumentError, KindError
from opgraft._core.storage import DENSE, is_sparse, stored_as
from opgraft._core.types import INT64, DType, Shape, as_dtype
from opgraft._operators.classic.elementwise import arithmetic
from opgraft._operators.classic.reductions import classic_axes, never_0d
from opgraft._operators.numpy.selection import bounded
from opgraft._operators.table import Arguments, classic
from opgraft._ops.create import full_like
from opgraft._ops.elementwise import add, overwrite, square, subtract, where
from opgraft._ops.gather import take
from opgraft._ops.reduce import reduced_shape, sum_
from opgraft._ops.shape import reshape
from opgraft._ops.sparse import formats
from opgraft._ops.sparse.rows import divide_rows, row_squares
from opgraft._ops.sparse.selection import take_rows


@classic()
def cast_storage(data: Array, stype: str) -> Array:
    """`data` stored as "default", "csr" or "row_sparse". Zeros of a dense array are left out."""
    return formats.cast_storage(data, stype=stype)


@classic("_stored_part")
def stored_part(data: Array, part: str) -> Array:
    """The "data", "indices" or "indptr" of a sparse array."""
    if not is_sparse(data) or (part == "indptr" and data.stype != "csr"):
        raise KindError(f"an array stored as {data.stype!r} has no {part}")
    return (
        formats.stored_values(data) if part == "data" else formats.stored_indices(data, part=part)
    )


@classic("_sparse_retain")
def retain(data: Array, indices: Array) -> Array:
    """A row-sparse array with only those rows of `data` whose numbers are among `indices`."""
    return formats.retain(data, as_positions(indices))


def stored_zeros(stype: str, shape: Shape, dtype: DType, device: Device = UNPLACED) -> Array:
    if stype == DENSE:
        return filled(shape, 0, dtype, device)
    return apply(formats.sparse_zeros, (), {"shape": shape, "dtype": dtype, "stype": stype}, device)


def _stored_ones(data: Array) -> Array:
    return formats.with_values(data, full_like(formats.stored_values(data), 1, INT64))


@classic("_contrib_getnnz")
def getnnz(data: Array, axis: int | None = None) -> Array:
    """How many elements a CSR matrix stores, in all or along an axis, as int64."""
    if data.stype != "csr":
        raise KindError("only a CSR array counts its elements; convert with tostype('csr')")
    return never_0d(sum_(_stored_ones(data), axes=classic_axes(axis, 2), keepdims=False))


@classic("_contrib_edge_id")
def edge_id(data: Array, u: Array, v: Array) -> Array:
    """`data[u[i], v[i]]` where a CSR matrix stores that element, and -1 where it does not."""
    if data.stype != "csr":
        raise KindError("the graph must be a CSR array; convert it with tostype('csr')")
    if u.ndim != 1 or u.actual_shape != v.actual_shape:
        raise ArgumentError("u and v must be vectors of one length")
    ends = as_positions(u), as_positions(v)
    is_stored = formats.pick_coordinates(_stored_ones(data), *ends) > 0
    return where(is_stored, formats.pick_coordinates(data, *ends), -1)


def _on_stored(name: str, compute: Callable[[Array, Numeric], Array]) -> None:
    def function(data: Array, scalar: float = 1, is_int: bool = False) -> Array:
        if not is_sparse(data):
            return arithmetic(compute, data, scalar)
        values = arithmetic(compute, formats.stored_values(data), scalar)
        return overwrite(data, formats.with_values(data, values))  # The gradient keeps its rows.

    function.__doc__ = f"`data` {name} `scalar`, but only for the elements that it stores."
    classic(f"_scatter_{name}_scalar")(function)


_on_stored("plus", add)
_on_stored("minus", subtract)


@classic("_scatter_elemwise_div")
def divide_stored(lhs: Array, rhs: Array) -> Array:
    """`lhs / rhs`, but if `lhs` is row-sparse only for the rows that it stores."""
    if lhs.actual_shape != rhs.actual_shape:
        raise ArgumentError("the arrays must have one shape")
    x, y = promoted(as_float(lhs), stored_as(rhs, DENSE))
    if x.stype != "row_sparse":
        return stored_as(x, DENSE) / y
    return divide_rows(x, y)


@classic("_square_sum")
def square_sum(
    data: Array, axis: AxisLike = None, keepdims: bool = False, exclude: bool = False
) -> Array:
    """The sum of squares. It is row-sparse if `data` is and it keeps the rows and dimensions."""
    axes = classic_axes(axis, data.ndim, exclude)
    if data.stype != "row_sparse" or 0 in axes:
        return never_0d(sum_(square(data), axes=axes, keepdims=bool(keepdims)))
    totals = row_squares(data, axes=axes)
    if keepdims:
        return totals
    return stored_as(reshape(totals, shape=reduced_shape(data.shape, axes, False)), DENSE)


def _table_shape(arguments: Arguments) -> dict[str, Shape]:
    return {"weight": (arguments["input_dim"], arguments["output_dim"])}


def _table_dtype(arguments: Arguments) -> dict[str, DType]:
    return {"weight": as_dtype(arguments["dtype"] or "float32")}


@classic("Embedding", also="npx.embedding", refine=_table_shape, refine_dtypes=_table_dtype)
def embedding(
    data: Array,
    weight: Array,
    input_dim: int | None = None,
    output_dim: int | None = None,
    dtype: DTypeLike = None,
    sparse_grad: bool = False,
) -> Array:
    """The row of `weight` for each index in `data`. As in MXNet, one out of range is clipped.

    With `sparse_grad` the gradient of `weight` is row-sparse.
    """
    declared = input_dim, output_dim
    pairs = zip(declared, weight.actual_shape, strict=False)
    if weight.ndim != 2 or any(given not in (None, actual) for given, actual in pairs):
        raise ArgumentError(f"the weight must have shape (input_dim, output_dim), here {declared}")
    positions = bounded(data, weight.shape[0], "clip")
    return take_rows(weight, positions) if sparse_grad else take(weight, positions, axis=0)


@classic("_contrib_SparseEmbedding", refine=_table_shape)
def sparse_embedding(
    data: Array,
    weight: Array,
    input_dim: int | None = None,
    output_dim: int | None = None,
    dtype: DTypeLike = None,
    deterministic: bool = False,
    sparse_grad: bool = True,
) -> Array:
    """`Embedding` with `sparse_grad`, by its older name."""
    return embedding(data, weight, input_dim, output_dim, dtype, sparse_grad=True)
