"""Data types, and questions about them."""

from __future__ import annotations

import builtins
from dataclasses import dataclass

import numpy

from opgraft import numpy as np
from opgraft._core.device import Device
from opgraft._core.errors import KindError
from opgraft._core.types import DType, as_dtype
from opgraft._interface.arrays import ndarray
from opgraft.array_api._operands import Operand, default_dtype

__all__ = [
    "astype",
    "bool",
    "can_cast",
    "complex64",
    "complex128",
    "finfo",
    "float16",
    "float32",
    "float64",
    "iinfo",
    "int8",
    "int16",
    "int32",
    "int64",
    "isdtype",
    "result_type",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]

# Not NumPy's classes, which equal an array's dtype but do not hash as it does.
bool = numpy.dtype("bool")
int8, int16, int32, int64 = (numpy.dtype(f"int{bits}") for bits in (8, 16, 32, 64))
uint8, uint16, uint32, uint64 = (numpy.dtype(f"uint{bits}") for bits in (8, 16, 32, 64))
float16, float32, float64 = (numpy.dtype(f"float{bits}") for bits in (16, 32, 64))
complex64, complex128 = numpy.dtype("complex64"), numpy.dtype("complex128")


@dataclass(frozen=True)
class FloatLimits:
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


@dataclass(frozen=True)
class IntegerLimits:
    bits: int
    max: int
    min: int
    dtype: DType


def _dtype_of(value: DType | ndarray) -> DType:
    return value.dtype if isinstance(value, ndarray) else as_dtype(value)


def astype(
    x: ndarray, dtype: DType, /, *, copy: builtins.bool = True, device: Device | None = None
) -> ndarray:
    """`x` converted to `dtype`; without `copy`, itself if nothing would change."""
    if x.dtype.kind == "c" and as_dtype(dtype).kind in "iuf":
        raise KindError(f"{as_dtype(dtype)} cannot hold {x.dtype}; choose real(), imag() or abs()")
    return x.to_device(device or x.device).astype(dtype, copy=copy)


def can_cast(from_: DType | ndarray, to: DType, /) -> builtins.bool:
    """Whether the standard's promotion, which never turns integers into floats, leads to `to`."""
    source, goal = _dtype_of(from_), as_dtype(to)
    are_kin = any(source.kind in kinds and goal.kind in kinds for kinds in ("b", "iu", "fc"))
    return are_kin and numpy.can_cast(source, goal)


def finfo(type: DType | ndarray, /) -> FloatLimits:
    """The limits of a dtype of floats, or of the parts of complex numbers."""
    limits = numpy.finfo(_dtype_of(type))
    eps, largest, smallest = map(float, (limits.eps, limits.max, limits.smallest_normal))
    return FloatLimits(limits.bits, eps, largest, -largest, smallest, limits.dtype)


def iinfo(type: DType | ndarray, /) -> IntegerLimits:
    """The limits of a dtype of integers."""
    limits = numpy.iinfo(_dtype_of(type))
    return IntegerLimits(limits.bits, limits.max, limits.min, limits.dtype)


def isdtype(dtype: DType, kind: DType | str | tuple[DType | str, ...]) -> builtins.bool:
    """Whether `dtype` is of a kind, such as "real floating", or of any in a tuple."""
    return numpy.isdtype(dtype, kind)


def result_type(*arrays_and_dtypes: Operand | DType) -> DType:
    """The dtype in which arrays, dtypes and Python's numbers meet."""
    numbers = [x for x in arrays_and_dtypes if isinstance(x, int | float | complex)]
    dtypes = [_dtype_of(x) for x in arrays_and_dtypes if not isinstance(x, int | float | complex)]
    if any(dtype.kind in "fc" for dtype in dtypes) or default_dtype(*numbers).kind in "bi":
        return np.result_type(*dtypes, *numbers)
    return default_dtype(*numbers)
