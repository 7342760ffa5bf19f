"""Floats to integers with a range, and back.

This follows MXNet's oneDNN builds: 0 stands for 0, and the largest integer for the end of the range
that lies farther from it. Most of their operators put that end half a step beyond the largest
integer. `quantize` and `requantize` put it on the integer.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy

from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError, KindError
from opgraft._core.types import FLOAT32, FLOAT64, INT32, DType, Shape
from opgraft._operators.numpy.creation import copied
from opgraft._operators.table import Arguments, classic
from opgraft._ops import reduce
from opgraft._ops.create import full
from opgraft._ops.elementwise import absolute, astype, maximum, rint, where
from opgraft._ops.nn import clip
from opgraft._ops.shape import reshape

INT8, UINT8 = numpy.dtype("int8"), numpy.dtype("uint8")
LARGEST = {INT8: 127, UINT8: 255, INT32: 2**31 - 1}
STEPS = {INT8: 127.5, UINT8: 255.5, INT32: 2**31 - 1}  # From 0 to the end of the range.


class Scaled(NamedTuple):
    """Integers and their range, whose ends have shape (1,)."""

    data: Array
    low: Array
    high: Array

    @property
    def reach(self) -> Array:
        return _reach(self.low, self.high)

    @property
    def step(self) -> Array:
        """What the integer 1 stands for."""
        if self.data.dtype not in STEPS:
            raise KindError(f"quantized data is int8, uint8 or int32, not {self.data.dtype}")
        return self.reach / STEPS[self.data.dtype]

    def floats(self) -> Array:
        return astype(self.data, FLOAT32) * self.step


def _reach(low: Array, high: Array) -> Array:
    if not low.actual_shape == high.actual_shape == (1,):
        raise ArgumentError("each end of a range must have shape (1,)")
    return reshape(astype(maximum(absolute(low), absolute(high)), FLOAT32), shape=())


def nearest(x: Array, dtype: DType) -> Array:
    """The nearest integers that `dtype` has."""
    limits = numpy.iinfo(dtype)
    wide = astype(x, FLOAT64) if dtype == INT32 else x
    return astype(clip(rint(wide), float(limits.min), float(limits.max)), dtype)


def scaled(x: Array, low: Array, high: Array, dtype: DType, steps: float | None = None) -> Scaled:
    """Floats as integers with the given range."""
    reach = _reach(low, high)
    factor = (steps or STEPS[dtype]) / where(reach > 0, reach, 1)
    return Scaled(nearest(astype(x, FLOAT32) * factor, dtype), low, high)


def symmetric(reach: Array) -> tuple[Array, Array]:
    return reshape(-reach, shape=(1,)), reshape(reach, shape=(1,))


def calibrated(like: Array, low: float | None, high: float | None) -> tuple[Array, Array]:
    if low is None or high is None:
        raise ArgumentError("it needs both min_calib_range and max_calib_range")
    return (
        full.beside(like, shape=(1,), value=low, dtype=FLOAT32),
        full.beside(like, shape=(1,), value=high, dtype=FLOAT32),
    )


def _range(x: Array, low: float | None, high: float | None) -> tuple[Array, Array]:
    """The calibrated range, or else that of the values."""
    if low is not None or high is not None:
        return calibrated(x, low, high)
    flat = reshape(astype(x, FLOAT32), shape=(reduce.count(x.shape, tuple(range(x.ndim))),))
    return reduce.min_(flat, axes=(0,), keepdims=True), reduce.max_(flat, axes=(0,), keepdims=True)


def _small_dtype(out_type: str, least: float | None = None) -> DType:
    if out_type not in ("int8", "uint8", "auto"):
        raise ArgumentError(f"out_type must be 'int8', 'uint8' or 'auto', not {out_type!r}")
    is_unsigned = out_type == "uint8" or (out_type == "auto" and least is not None and least >= 0)
    return UINT8 if is_unsigned else INT8


def _quantized(x: Array, low: Array, high: Array, dtype: DType, steps: float) -> list[Array]:
    ends = symmetric(_reach(low, high)) if dtype == INT8 else (low, high)
    return list(scaled(x, *ends, dtype, steps))


def with_range(_arguments: Arguments) -> list[str]:
    return ["output", "min_output", "max_output"]


def _range_shapes(_arguments: Arguments) -> dict[str, Shape]:
    return {"min_range": (1,), "max_range": (1,)}


@classic("_contrib_quantize", also="npx.contrib_quantize", outputs=with_range, refine=_range_shapes)
def quantize(
    data: Array, min_range: Array, max_range: Array, out_type: str = "uint8"
) -> list[Array]:
    """Floats as "int8" or "uint8", and the range of those. In uint8 a negative value becomes 0."""
    dtype = _small_dtype(out_type)
    return _quantized(data, min_range, max_range, dtype, LARGEST[dtype])


@classic("_contrib_quantize_v2", also="npx.contrib_quantize_v2", outputs=with_range)
def quantize_v2(
    data: Array,
    out_type: str = "int8",
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> list[Array]:
    """`quantize` to the calibrated range, or else to that of `data`.

    "auto" is uint8 for a calibrated range without negative values, and otherwise int8. Data that is
    int8 or uint8 already stays as it is.
    """
    dtype = _small_dtype(out_type, min_calib_range)
    if data.dtype not in (INT8, UINT8):
        return _quantized(
            data, *_range(data, min_calib_range, max_calib_range), dtype, STEPS[dtype]
        )
    if min_calib_range is None and max_calib_range is None:
        max_calib_range = STEPS[data.dtype]
        min_calib_range = -max_calib_range if data.dtype == INT8 else 0
    return [copied(data), *calibrated(data, min_calib_range, max_calib_range)]


@classic("_unrounded")
def unrounded(
    data: Array, min_calib_range: float | None = None, max_calib_range: float | None = None
) -> Array:
    """The floats that `quantize_v2` stands for, without its rounding."""
    if data.dtype not in (INT8, UINT8):
        return copied(data)
    return Scaled(*quantize_v2(data, "auto", min_calib_range, max_calib_range)).floats()


@classic("_restored", refine=_range_shapes)
def restored(data: Array, min_range: Array, max_range: Array) -> Array:
    """The floats that `quantize` made int8 of, even if those were cast to another dtype since."""
    return astype(data, FLOAT32) * (_reach(min_range, max_range) / LARGEST[INT8])


@classic("_contrib_dequantize", refine=_range_shapes)
def dequantize(data: Array, min_range: Array, max_range: Array, out_type: str = "float32") -> Array:
    """The floats that integers with a range stand for."""
    if out_type != "float32":
        raise ArgumentError(f"out_type must be 'float32', not {out_type!r}")
    return Scaled(data, min_range, max_range).floats()


@classic("_contrib_requantize", also="npx.requantize", outputs=with_range, refine=_range_shapes)
def requantize(
    data: Array,
    min_range: Array,
    max_range: Array,
    out_type: str = "int8",
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> list[Array]:
    """The int32 result of a layer as small integers, in the calibrated range or else its own."""
    x, dtype = dequantize(data, min_range, max_range), _small_dtype(out_type, min_calib_range)
    low, high = symmetric(_reach(*_range(x, min_calib_range, max_calib_range)))
    return _quantized(x, low if dtype == INT8 else high * 0, high, dtype, LARGEST[dtype])


@classic("_contrib_quantize_asym", outputs=lambda _arguments: ["output", "scale", "shift"])
def quantize_asym(
    data: Array, min_calib_range: float | None = None, max_calib_range: float | None = None
) -> list[Array]:
    """`data * scale + shift` as uint8, with the `scale` and `shift` that fit the range into it."""
    low, high = _range(data, min_calib_range, max_calib_range)
    scale = LARGEST[UINT8] / where(high > low, high - low, 1)
    shift = LARGEST[UINT8] - high * scale
    return [nearest(astype(data, FLOAT32) * scale + shift, UINT8), scale, shift]
