"""Dense layers on int8, under the names of the intgemm library that MXNet 2.0 runs them with.

A prepared weight keeps its shape, but its elements lie in tiles. MXNet's tiles are as wide as the
CPU's registers. These are those of AVX2 on every machine.
"""

from __future__ import annotations

import math

from opgraft._arrays.promotion import as_positions
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError, KindError
from opgraft._core.types import FLOAT32, FLOAT64, INT32, DType, Shape
from opgraft._operators.classic.int8.conversions import INT8, LARGEST
from opgraft._operators.classic.nn import layers
from opgraft._operators.table import OPERATORS, Arguments, classic
from opgraft._ops import reduce
from opgraft._ops.elementwise import absolute, astype, equal, rint, where
from opgraft._ops.gather import take
from opgraft._ops.nn import clip
from opgraft._ops.shape import reshape, swap_axes

_TILE_HEIGHT, _TILE_WIDTH = 8, 32


def _retiled(weight: Array, *, is_prepared: bool) -> Array:
    """A weight's elements from rows into tiles, or from a prepared one's tiles back into rows."""
    if weight.dtype != INT8:
        raise KindError(f"the weight must be int8, not {weight.dtype}")
    height, width = int(math.prod(weight.shape[:-1])), int(math.prod(weight.shape[-1:]))
    if weight.ndim < 2 or height % _TILE_HEIGHT or width % (2 * _TILE_WIDTH):
        raise ArgumentError("a weight needs a multiple of 8 rows and a multiple of 64 columns")
    inner = (width // _TILE_WIDTH, _TILE_HEIGHT)[:: 1 if is_prepared else -1]
    apart = reshape(weight, shape=(height // _TILE_HEIGHT, *inner, _TILE_WIDTH))
    return reshape(swap_axes(apart, 1, 2), shape=weight.shape)


@classic("_contrib_intgemm_maxabsolute", also="npx.intgemm_maxabsolute")
def maxabsolute(data: Array) -> Array:
    """The largest absolute value, with shape (1,)."""
    flat = reshape(absolute(data), shape=(math.prod(data.shape),))
    return reduce.max_(flat, axes=(0,), keepdims=True)


@classic(
    "_contrib_intgemm_prepare_data",
    also="npx.intgemm_prepare_data",
    refine=lambda _arguments: {"maxabs": (1,)},
)
def prepare_data(data: Array, maxabs: Array) -> Array:
    """Floats as int8 from -127 to 127, which stands for `maxabs`."""
    reach, largest = reshape(astype(maxabs, FLOAT32), shape=()), LARGEST[INT8]
    steps = astype(data, FLOAT32) * (largest / where(equal(reach, 0), 1, reach))
    return astype(clip(rint(steps), -largest, largest), INT8)


@classic(
    "_contrib_intgemm_prepare_weight",
    also="npx.intgemm_prepare_weight",
    inputs=lambda arguments: ["weight"] if arguments["already_quantized"] else ["weight", "maxabs"],
    refine=lambda _arguments: {"maxabs": (1,)},
    refine_dtypes=lambda arguments: {"weight": INT8} if arguments["already_quantized"] else {},
)
def prepare_weight(
    weight: Array, maxabs: Array | None = None, already_quantized: bool = False
) -> Array:
    """`intgemm_prepare_data` of a weight, unless it is int8 already, in the order for a product."""
    if bool(already_quantized) == (maxabs is not None):
        raise ArgumentError("give either maxabs or already_quantized=True")
    return _retiled(weight if maxabs is None else prepare_data(weight, maxabs), is_prepared=False)


@classic("_contrib_intgemm_take_weight", also="npx.intgemm_take_weight")
def take_weight(weight: Array, indices: Array) -> Array:
    """Some rows of a prepared weight, a multiple of 8, as another prepared weight."""
    rows = take(_retiled(weight, is_prepared=True), as_positions(indices), axis=0)
    return _retiled(rows, is_prepared=False)


def _inputs(arguments: Arguments) -> list[str]:
    scaling = ["scaling"] if arguments["out_type"] == "float32" else []
    return ["data", "weight", *scaling, *([] if arguments["no_bias"] else ["bias"])]


def _shapes(arguments: Arguments) -> dict[str, Shape]:
    refine = OPERATORS["FullyConnected"].refine
    assert refine is not None
    return {**refine(arguments), "scaling": (1,)}


def _dtypes(arguments: Arguments) -> dict[str, DType]:
    bias = FLOAT32 if arguments["out_type"] == "float32" else INT32
    return {"weight": INT8, "scaling": FLOAT32, "bias": bias}


@classic(
    "_contrib_intgemm_fully_connected",
    also="npx.intgemm_fully_connected",
    inputs=_inputs,
    refine=_shapes,
    refine_dtypes=_dtypes,
)
def fully_connected(
    data: Array,
    weight: Array,
    scaling: Array | None = None,
    bias: Array | None = None,
    num_hidden: int | None = None,
    no_bias: bool = False,
    flatten: bool = True,
    out_type: str = "float32",
) -> Array:
    """`data @ weight.T * scaling + bias` with a prepared weight. "int32" takes no `scaling`.

    Data that is not int8 is first prepared by its own largest value.
    """
    if out_type not in ("float32", "int32"):
        raise ArgumentError(f"out_type must be 'float32' or 'int32', not {out_type!r}")
    is_scaled, others = out_type == "float32", [x for x in (scaling, bias) if x is not None]
    if len(others) != is_scaled + (not no_bias):
        raise ArgumentError("it takes `scaling` for a float32 result, and `bias` unless no_bias")
    factor = reshape(others[0], shape=()) if is_scaled else None
    if data.dtype != INT8:
        if factor is None:
            raise KindError("for an int32 result the data must be int8")
        reach = maxabsolute(data)
        data, factor = prepare_data(data, reach), factor * reach / LARGEST[INT8]
    wide, rows = FLOAT32 if is_scaled else FLOAT64, _retiled(weight, is_prepared=True)
    product = layers.fully_connected(
        astype(data, wide), astype(rows, wide), num_hidden=num_hidden, flatten=flatten
    )
    result = astype(product, INT32) if factor is None else product * astype(factor, FLOAT32)
    return result if no_bias else result + astype(others[-1], result.dtype)
