"""The dtype and the class of array that NumPy mode chooses."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy

from opgraft._arrays.handle import Handle
from opgraft._arrays.mode import (
    is_np_array,
    is_np_default_dtype,
)
from opgraft._core.device import Device
from opgraft._core.errors import KindError
from opgraft._operators.lookup import function_at

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike

    from opgraft._interface.base_array import BaseArray


def dtype_from_number(number: float | numpy.generic) -> DTypeLike:
    """The dtype of an array for a number. Floats beyond float32's exact integers are float64."""
    if isinstance(number, numpy.generic):
        return number.dtype
    if isinstance(number, int):
        if not -(2**63) <= number < 2**64:
            raise OverflowError(f"{number} does not fit in 64 bits")
        return numpy.int64 if number < 2**63 else numpy.uint64
    if not isinstance(number, float):
        raise KindError(f"expected a number, not {type(number).__name__}")
    return numpy.float64 if abs(number) > 2**24 or is_np_default_dtype() else numpy.float32


def default_array(
    source_array: ArrayLike,
    ctx: Device | None = None,
    dtype: DTypeLike | None = None,
    *,
    device: Device | None = None,
) -> BaseArray:
    """A new array of the class that NumPy mode chooses."""
    if dtype is None and not is_np_array() and not isinstance(source_array, Handle):
        dtype = "float32"
    array = function_at("np.array")(source_array, dtype, ctx or device)
    return array if is_np_array() else array.as_nd_ndarray()
