"""`mx.np.random`. Draws that scale a standard one are differentiable in their parameters."""

from __future__ import annotations

from typing import SupportsIndex

from opgraft._arrays.likes import DTypeLike, ShapeLike
from opgraft._arrays.mode import mode
from opgraft._arrays.promotion import Numeric, as_array, as_shape, converted, inexact, result_type
from opgraft._core.array import Array
from opgraft._core.device import Device, usable_device
from opgraft._core.errors import ArgumentError
from opgraft._core.types import FLOAT64, INT64, DType, Shape, broadcast_shapes
from opgraft._core.write import write
from opgraft._operators.numpy.constraints import not_negative
from opgraft._operators.numpy.creation import arange, dtype_or
from opgraft._operators.table import numeric
from opgraft._ops import random
from opgraft._ops.elementwise import exp
from opgraft._ops.gather import take
from opgraft._ops.order import argsort


def shape_of_draws(size: ShapeLike | None, *parameters: Numeric) -> Shape:
    """`size`, or else the shape that the parameters broadcast to."""
    arrays = [x for x in parameters if type(x) is Array]
    if size is None:
        return (
            arrays[0].shape
            if len(arrays) == 1
            else broadcast_shapes(*(tuple(map(int, x.shape)) for x in arrays))
        )
    shape = as_shape(size)
    if (
        arrays
        and broadcast_shapes(tuple(map(int, shape)), *(x.actual_shape for x in arrays)) != shape
    ):
        raise ArgumentError(f"the parameters do not broadcast to the size {shape}")
    return shape


def standard(family: str, shape: Shape, dtype: DType, device: Device | None) -> Array:
    if dtype.kind != "f":
        raise ArgumentError(f"these draws are floats, so the dtype cannot be {dtype}")
    key = random.new_key(usable_device(device))
    return random.standard(key, family=family, shape=shape, dtype=dtype)


def _scaled(
    family: str,
    size: ShapeLike | None,
    dtype: DTypeLike,
    device: Device | None,
    *parameters: Numeric,
) -> list[Numeric]:
    """Standard draws, followed by the parameters in the same dtype."""
    dtype = dtype_or(dtype, inexact(result_type(*parameters)))
    draws = standard(family, shape_of_draws(size, *parameters), dtype, device)
    return [draws, *converted(parameters, dtype)]


@numeric("random.uniform")
def uniform(
    low: Numeric = 0.0,
    high: Numeric = 1.0,
    size: ShapeLike | None = None,
    dtype: DTypeLike = None,
    device: Device | None = None,
) -> Array:
    """Draws spread evenly from `low` to `high`."""
    draws, low, high = _scaled("random", size, dtype, device, low, high)
    return low + draws * (high - low)


@numeric("random.normal")
def normal(
    loc: Numeric = 0.0,
    scale: Numeric = 1.0,
    size: ShapeLike | None = None,
    dtype: DTypeLike = None,
    device: Device | None = None,
) -> Array:
    """Normal draws with mean `loc` and standard deviation `scale`."""
    scale = not_negative("scale", scale)
    draws, loc, scale = _scaled("standard_normal", size, dtype, device, loc, scale)
    return loc + draws * scale


@numeric("random.lognormal")
def lognormal(
    mean: Numeric = 0.0,
    sigma: Numeric = 1.0,
    size: ShapeLike | None = None,
    dtype: DTypeLike = None,
    device: Device | None = None,
) -> Array:
    """Draws whose logarithm is normal."""
    return exp(normal(mean, sigma, size, dtype, device))


@numeric("random.exponential")
def exponential(
    scale: Numeric = 1.0,
    size: ShapeLike | None = None,
    dtype: DTypeLike = None,
    device: Device | None = None,
) -> Array:
    """Exponential draws with mean `scale`."""
    scale = not_negative("scale", scale)
    draws, scale = _scaled("standard_exponential", size, dtype, device, scale)
    return draws * scale


@numeric("random.rand")
def rand(*size: SupportsIndex, dtype: DTypeLike = None, device: Device | None = None) -> Array:
    """Draws spread evenly from 0 to 1."""
    return standard("random", as_shape(size), dtype_or(dtype, mode.floats), device)


@numeric("random.randn")
def randn(*size: SupportsIndex, dtype: DTypeLike = None, device: Device | None = None) -> Array:
    """Standard normal draws."""
    return standard("standard_normal", as_shape(size), dtype_or(dtype, mode.floats), device)


@numeric("random.randint")
def randint(
    low: Numeric,
    high: Numeric | None = None,
    size: ShapeLike | None = None,
    dtype: DTypeLike = None,
    device: Device | None = None,
) -> Array:
    """Integers from `low` up to, and without, `high`; with one bound, from 0."""
    bounds = [as_array(x, INT64) for x in ((0, low) if high is None else (low, high))]
    shape, key = shape_of_draws(size, *bounds), random.new_key(usable_device(device))
    return random.sample(key, *bounds, family="integers", shape=shape, dtype=dtype_or(dtype, INT64))


@numeric("random.permutation")
def permutation(x: Numeric) -> Array:
    """The rows of `x` in a random order, or the integers below `x`."""
    rows = x if type(x) is Array else arange(x, dtype=INT64)
    if rows.ndim == 0:
        raise ArgumentError("a 0-d array has no rows to permute")
    keys = standard("random", rows.shape[:1], FLOAT64, rows.buffer.device)
    return take(rows, argsort(keys, axis=0), axis=0)


@numeric("random.shuffle")
def shuffle(x: Array) -> None:
    """Put the rows of `x` in a random order, in place."""
    write(x, permutation(x))
