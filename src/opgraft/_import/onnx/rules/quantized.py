"""Linear quantization to integers of 8 and 16 bits.

Products of such integers are taken in float64, which is exact for them and has fast kernels.
"""

from __future__ import annotations

from typing import Literal

import numpy

from opgraft._core.errors import UnsupportedError
from opgraft._core.types import FLOAT32, FLOAT64, INT32, DType, as_axis, with_axis
from opgraft._import.onnx.rules.reductions import extremes
from opgraft._import.onnx.rules.windows import AutoPad, convolution
from opgraft._import.onnx.table import Ints, rule
from opgraft._import.onnx.tensors import Tensor, np


def _spread(numbers: Tensor, axis: int, like: Tensor) -> Tensor:
    """One number, or one for each position on an axis, ready to broadcast."""
    if numbers.ndim != 1 or like.ndim <= 1:
        return numbers if like.ndim else np.reshape(numbers, ())
    return np.reshape(numbers, with_axis((1,) * like.ndim, as_axis(axis, like.ndim), -1))


def _centered(x: Tensor, zero: Tensor | None, axis: int, dtype: DType = FLOAT64) -> Tensor:
    return x.astype(dtype) if zero is None else x.astype(dtype) - _spread(zero, axis, x)


def _rounded(x: Tensor, zero: Tensor | int, dtype: DType) -> Tensor:
    if dtype.kind not in "iu":
        raise UnsupportedError(f"quantizing to {dtype} is not supported")
    wide = np.round(x).astype(numpy.result_type(x.dtype, FLOAT32))
    return np.clip(wide + zero, *extremes(dtype)).astype(dtype)


@rule("QuantizeLinear")
def _quantize(
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    output_dtype: DType | None = None,
    precision: DType | None = None,
    block_size: Literal[0] = 0,
    saturate: bool = True,  # It concerns only the floats of 8 bits.
) -> Tensor:
    real = precision or scale.dtype
    steps = x.astype(real) / _spread(scale, axis, x).astype(real)
    if zero is None:
        return _rounded(steps, 0, output_dtype or numpy.dtype("uint8"))
    return _rounded(steps, _spread(zero, axis, x), zero.dtype)


@rule("DequantizeLinear")
def _dequantize(
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    output_dtype: DType | None = None,
    block_size: Literal[0] = 0,
) -> Tensor:
    result = _centered(x, zero, axis, FLOAT32) * _spread(scale, axis, x)
    return result.astype(output_dtype or scale.dtype)


@rule("DynamicQuantizeLinear")
def _quantize_to_fit(x: Tensor) -> list[Tensor]:
    low, high, uint8 = np.minimum(np.min(x), 0), np.maximum(np.max(x), 0), numpy.dtype("uint8")
    scale = np.where(high > low, (high - low) / 255, 1)
    zero = _rounded(-low / scale, 0, uint8)
    return [_rounded(x / scale, zero, uint8), scale, zero]


@rule("MatMulInteger")
def _integer_matmul(
    x: Tensor, y: Tensor, x_zero: Tensor | None = None, y_zero: Tensor | None = None
) -> Tensor:
    return (_centered(x, x_zero, -2) @ _centered(y, y_zero, -1)).astype(INT32)


@rule("QLinearMatMul")
def _quantized_matmul(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor,
    y: Tensor,
    y_scale: Tensor,
    y_zero: Tensor,
    scale: Tensor,
    zero: Tensor,
) -> Tensor:
    x_scale, y_scale = _spread(x_scale, -2, x).astype(FLOAT32), y_scale.astype(FLOAT32)
    product = _integer_matmul(x, y, x_zero, y_zero)
    return _rounded(product * (x_scale * y_scale / scale), zero, zero.dtype)


@rule("ConvInteger")
def _integer_convolution(
    x: Tensor,
    weight: Tensor,
    x_zero: Tensor | None = None,
    weight_zero: Tensor | None = None,
    *,
    auto_pad: AutoPad,
    group: int,
    kernel_shape: Ints = (),
    strides: Ints = (),
    dilations: Ints = (),
    pads: Ints = (),
) -> Tensor:
    x, weight = _centered(x, x_zero, 1), _centered(weight, weight_zero, 0)
    steps = {"kernel_shape": kernel_shape, "strides": strides, "dilations": dilations, "pads": pads}
    total = convolution(x, weight, None, auto_pad=auto_pad, group=group, **steps)
    # Winograd's method may leave the exact sum off by a rounding.
    return np.round(total).astype(INT32)


@rule("QLinearConv")
def _quantized_convolution(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor,
    weight: Tensor,
    weight_scale: Tensor,
    weight_zero: Tensor,
    scale: Tensor,
    zero: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: AutoPad,
    group: int,
    kernel_shape: Ints = (),
    strides: Ints = (),
    dilations: Ints = (),
    pads: Ints = (),
) -> Tensor:
    steps = {"kernel_shape": kernel_shape, "strides": strides, "dilations": dilations, "pads": pads}
    total = _integer_convolution(
        x, weight, x_zero, weight_zero, auto_pad=auto_pad, group=group, **steps
    )
    total = total if bias is None else total + _spread(bias, 1, total)
    return _rounded(total * (x_scale * _spread(weight_scale, 1, total) / scale), zero, zero.dtype)
