"""Layers on integers with a range. Each is its float operator between two conversions.

They take that operator's attributes. Their inputs are its operands, and then the ends of the range
of each operand that is quantized.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.op import Function
from opgraft._core.types import FLOAT32, FLOAT64, INT32, DType, Shape
from opgraft._operators.classic import shapes, sparse
from opgraft._operators.classic.int8.conversions import (
    INT8,
    LARGEST,
    UINT8,
    Scaled,
    calibrated,
    nearest,
    scaled,
    symmetric,
    with_range,
)
from opgraft._operators.classic.nn import convolution, layers, normalization, recurrent
from opgraft._operators.numpy.creation import copied
from opgraft._operators.table import OPERATORS, Arguments, classic
from opgraft._ops.elementwise import astype, maximum, minimum, rint, where


class FloatForm(NamedTuple):
    """The operator that a quantized layer stands for."""

    name: str
    quantized: Sequence[int] | None = None  # Which of its operands have a range, if not all.


FLOAT_FORMS: dict[str, FloatForm] = {}


def _layer(name: str, form: FloatForm, **fields: Any) -> Callable[[Function], Function]:
    FLOAT_FORMS[name] = form
    also = name.replace("_contrib_", "npx.").replace("_npx_", "npx.")
    return classic(name, **{"also": also, "outputs": with_range, **fields})


# Layers that keep the range.


def _within_range(name: str, plain: str, also: str | None = None) -> None:
    def layer(data: Array, min_data: Array, max_data: Array, **attributes: Any) -> list[Array]:
        result = OPERATORS[plain].function(astype(data, FLOAT32), **attributes)
        if attributes.get("act_type", "relu") != "relu" or data.dtype not in (INT8, UINT8):
            raise ArgumentError("it takes int8 or uint8, and the only activation is 'relu'")
        return [nearest(result, data.dtype), copied(min_data), copied(max_data)]

    layer.__doc__ = f"`{plain}` of integers, and their range."
    _layer(name, FloatForm(plain), **({} if also is None else {"also": also}))(layer)


_within_range("_contrib_quantized_act", "Activation")
_within_range("_contrib_quantized_flatten", "Flatten")
_within_range("_contrib_quantized_pooling", "Pooling")
_within_range("_contrib_quantized_reshape", "Reshape", "nd.quantized_reshape")
_within_range("_contrib_quantized_transpose", "transpose", "nd.quantized_transpose")
_within_range("_npx_quantized_reshape", "_npx_reshape")
_within_range("_npx_quantized_transpose", "_npi_transpose")


@_layer("_contrib_quantized_embedding", FloatForm("Embedding", [1]))
def embedding(
    data: Array, weight: Array, min_weight: Array, max_weight: Array, **attributes: Any
) -> list[Array]:
    """`Embedding` in a table of integers, and its range."""
    return [sparse.embedding(data, weight, **attributes), copied(min_weight), copied(max_weight)]


@_layer("_contrib_quantized_concat", FloatForm("Concat"))
def concat(*data: Array, dim: int = 1, num_args: int | None = None) -> list[Array]:
    """`Concat` of integers in a range that holds all of theirs, and that range."""
    count = len(data) // 3
    if not data or len(data) % 3:
        raise ArgumentError("it takes arrays, and then the two ends of the range of each")
    lows, highs = data[count::2], data[count + 1 :: 2]
    parts = list(map(Scaled, data[:count], lows, highs))
    low, high = minimum(functools.reduce(minimum, lows), 0), functools.reduce(maximum, highs)
    joined = shapes.concat(*(part.floats() for part in parts), dim=dim)
    return list(scaled(joined, low, high, _common_dtype(parts)))


def _common_dtype(parts: Sequence[Scaled]) -> DType:
    return UINT8 if all(part.data.dtype == UINT8 for part in parts) else INT8


# Products, which are exact in int32.


def _product(exact: Array, x: Scaled, y: Scaled) -> list[Array]:
    step = x.reach / LARGEST[x.data.dtype] * (y.reach / LARGEST[y.data.dtype])
    return [nearest(exact, INT32), *symmetric(step * float(LARGEST[INT32]))]


def _weighted_inputs(arguments: Arguments) -> list[str]:
    operands = layers.weight_and_bias(arguments)
    return [*operands, *(f"{end}_{name}" for name in operands for end in ("min", "max"))]


def _weighted(name: str, plain: str, compute: Callable[..., Array]) -> None:
    def layer(
        data: Array,
        weight: Array,
        bias: Array | None = None,
        min_data: Array | None = None,
        max_data: Array | None = None,
        min_weight: Array | None = None,
        max_weight: Array | None = None,
        min_bias: Array | None = None,
        max_bias: Array | None = None,
        no_bias: bool = False,
        **attributes: Any,
    ) -> list[Array]:
        inputs = data, weight, bias, min_data, max_data, min_weight, max_weight, min_bias, max_bias
        given, count = [x for x in inputs if x is not None], 2 if no_bias else 3
        if len(given) != 3 * count:
            raise ArgumentError(f"it takes {count} arrays, and then the ends of the range of each")
        x, w, *offset = map(Scaled, given[:count], given[count::2], given[count + 1 :: 2])
        step = x.step * w.step
        biases = [rint(each.floats() / where(step > 0, step, 1)) for each in offset]
        operands = (astype(each, FLOAT64) for each in (x.data, w.data, *biases))
        return _product(compute(*operands, no_bias=no_bias, **attributes), x, w)

    def shapes_of_inputs(arguments: Arguments) -> dict[str, Shape]:
        operator = OPERATORS[plain]
        defaults = {name: p.default for name, p in operator.signature.parameters.items()}
        ends = [name for name in _weighted_inputs(arguments) if name.startswith(("min", "max"))]
        assert operator.refine is not None
        return {**operator.refine({**defaults, **arguments}), **dict.fromkeys(ends, (1,))}

    layer.__doc__ = f"`{plain}` of integers as int32, and its range."
    _layer(name, FloatForm(plain), inputs=_weighted_inputs, refine=shapes_of_inputs)(layer)


_weighted("_contrib_quantized_conv", "Convolution", convolution.convolution)
_weighted("_contrib_quantized_fully_connected", "FullyConnected", layers.fully_connected)


@_layer(
    "_contrib_quantized_elemwise_mul",
    FloatForm("elemwise_mul"),
    outputs=lambda arguments: 1 if arguments["enable_float_output"] else with_range(arguments),
)
def elemwise_mul(
    lhs: Array,
    rhs: Array,
    lhs_min: Array,
    lhs_max: Array,
    rhs_min: Array,
    rhs_max: Array,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
    enable_float_output: bool = False,
) -> Array | list[Array]:
    """The product and its range, as int8 if that is calibrated and else as int32; or as floats."""
    x, y = Scaled(lhs, lhs_min, lhs_max), Scaled(rhs, rhs_min, rhs_max)
    product = x.floats() * y.floats()
    if enable_float_output:
        return product
    if min_calib_range is None and max_calib_range is None:
        return _product(astype(lhs, FLOAT32) * astype(rhs, FLOAT32), x, y)
    return list(scaled(product, *calibrated(lhs, min_calib_range, max_calib_range), INT8))


# Layers that compute in floats.


@_layer("_contrib_quantized_elemwise_add", FloatForm("elemwise_add"))
def elemwise_add(
    lhs: Array,
    rhs: Array,
    lhs_min: Array,
    lhs_max: Array,
    rhs_min: Array,
    rhs_max: Array,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> list[Array]:
    """The sum and its range, as small integers if that is calibrated and else as int32."""
    x, y = Scaled(lhs, lhs_min, lhs_max), Scaled(rhs, rhs_min, rhs_max)
    total = x.floats() + y.floats()
    if min_calib_range is None and max_calib_range is None:
        return list(scaled(total, *symmetric(x.reach + y.reach), INT32))
    ends = calibrated(lhs, min_calib_range, max_calib_range)
    return list(scaled(total, *ends, _common_dtype([x, y])))


@_layer(
    "_contrib_quantized_batch_norm",
    FloatForm("BatchNorm", [0]),
    also="",
    mutates=lambda _arguments: ["moving_mean", "moving_var"],
)
def batch_norm(
    data: Array,
    gamma: Array,
    beta: Array,
    moving_mean: Array,
    moving_var: Array,
    min_data: Array,
    max_data: Array,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
    **attributes: Any,
) -> list[Array]:
    """`BatchNorm` of integers by the moving statistics, as int8 in the calibrated range."""
    x = Scaled(data, min_data, max_data).floats()
    attributes |= {"use_global_stats": True, "output_mean_var": False}
    result = normalization.batch_norm(x, gamma, beta, moving_mean, moving_var, **attributes)
    assert type(result) is Array
    return list(scaled(result, *calibrated(x, min_calib_range, max_calib_range), INT8))


def _recurrent_outputs(arguments: Arguments) -> int:
    return 3 if arguments.get("state_outputs") else 1


@_layer("_contrib_quantized_rnn", FloatForm("RNN", [0]), also="", outputs=_recurrent_outputs)
def rnn(
    data: Array,
    parameters: Array,
    state: Array,
    state_cell: Array,
    data_scale: Array,
    data_shift: Array,
    quantized: bool = True,
    **attributes: Any,
) -> Array | list[Array]:
    """`RNN` of the "lstm" kind on what `quantize_asym` gives. The results are floats."""
    x = (astype(data, FLOAT32) - data_shift) / data_scale
    return recurrent.rnn(x, parameters, state, state_cell, **attributes)
