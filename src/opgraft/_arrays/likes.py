"""The forms in which users give dtypes, shapes, axes and arrays, and in which kernels get data.

Operators are annotated with these, so each exists at run time.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy

from opgraft._arrays.handle import Handle
from opgraft._core.types import DType, Shape

DTypeLike = DType | type | str | None
ShapeLike = int | Sequence[int]  # A `TracedSize` counts as an `int`.
AxisLike = int | Sequence[int] | None
Floats = float | Sequence[float]
ArrayLike = Handle | numpy.ndarray | numpy.generic | complex | Sequence[object]


class Raw(Protocol):
    """Raw data of any storage, NumPy's or CuPy's."""

    @property
    def shape(self) -> Shape: ...

    @property
    def dtype(self) -> DType: ...
