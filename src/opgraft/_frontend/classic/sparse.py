"""Classic operators that are about storage."""

from __future__ import annotations

from opgraft._core.array import Array, apply
from opgraft._core.device import HOST, Device
from opgraft._core.errors import KindError
from opgraft._core.storage import DENSE, is_sparse
from opgraft._core.types import DType, Shape
from opgraft._frontend.promotion import as_positions, filled
from opgraft._frontend.table import classic
from opgraft._ops.sparse import formats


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


def stored_zeros(stype: str, shape: Shape, dtype: DType, device: Device = HOST) -> Array:
    if stype == DENSE:
        return filled(shape, 0, dtype, device)
    return apply(formats.sparse_zeros, (), {"shape": shape, "dtype": dtype, "stype": stype}, device)
