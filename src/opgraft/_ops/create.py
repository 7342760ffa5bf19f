"""Ops that make arrays from nothing."""

from __future__ import annotations

from typing import Any

import numpy

from opgraft._core.op import primitive
from opgraft._core.types import FLOAT32, INT64, DType, Shape, Tensor, TensorType


@primitive(infer=lambda *, shape, value, dtype: TensorType(shape, dtype))
def full(*, shape: Shape, value: Any, dtype: DType) -> Tensor:
    if value == 0 and isinstance(value, int):
        return numpy.zeros(shape, dtype)  # The system supplies zeroed pages without touching them.
    return numpy.full(shape, value, dtype)


full.sample(shape=(2, 3), value=1.5, dtype=FLOAT32)


@primitive(infer=lambda *, length: TensorType((length,), INT64))
def iota(*, length: int) -> Tensor:
    return numpy.arange(length, dtype=INT64)


iota.sample(length=37)


def full_like(x: Tensor, value: Any, dtype: DType | None = None) -> Tensor:
    return full.beside(x, shape=x.shape, value=value, dtype=dtype or x.dtype)


def zeros(shape: Shape, like: Tensor) -> Tensor:
    """Zeros with the dtype of `like`, as the same kind of tensor."""
    return full.beside(like, shape=shape, value=0, dtype=like.dtype)
