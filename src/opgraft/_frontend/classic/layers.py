"""The operators behind neural network layers."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.state import state
from opgraft._core.types import Shape, as_axes, as_axis, as_dtype
from opgraft._frontend.numeric.creation import copied
from opgraft._frontend.promotion import as_float, promoted
from opgraft._frontend.table import Arguments, classic
from opgraft._ops import nn, random
from opgraft._ops.create import iota
from opgraft._ops.elementwise import absolute, astype, tanh, where
from opgraft._ops.linalg import as_matrix, linear
from opgraft._ops.shape import along, expand_dims, reshape


def weight_and_bias(arguments: Arguments) -> list[str]:
    return ["data", "weight"] if arguments["no_bias"] else ["data", "weight", "bias"]


def _dense_shapes(arguments: Arguments) -> dict[str, Shape]:
    data, units = arguments["data"], arguments["num_hidden"]
    if not hasattr(data, "shape"):
        return {}
    width = math.prod(data.shape[1:]) if arguments["flatten"] else data.shape[-1]
    return {"weight": (units, width), "bias": (units,)}


@classic("FullyConnected", also="npx.fully_connected", inputs=weight_and_bias, refine=_dense_shapes)
def fully_connected(
    data: Array,
    weight: Array,
    bias: Array | None = None,
    num_hidden: int | None = None,
    no_bias: bool = False,
    flatten: bool = True,
) -> Array:
    """`data @ weight.T + bias`, over the last axis or, with `flatten`, over all but the first."""
    split = 1 if flatten else data.ndim - 1
    width = math.prod(data.actual_shape[split:])
    expected = (weight.actual_shape[0] if num_hidden is None else num_hidden, width)
    if data.ndim == 0 or weight.actual_shape != expected:
        raise ArgumentError(f"for data with {width} features the weight must have shape {expected}")
    x, weight, *offset = promoted(data, weight, *([] if bias is None or no_bias else [bias]))
    result = linear(as_matrix(x, split), weight)
    if offset:
        if offset[0].actual_shape != expected[:1]:
            raise ArgumentError(f"the bias must have shape {expected[:1]}")
        result = result + offset[0]
    return result if split == 1 else reshape(result, shape=(*data.shape[:split], expected[0]))


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": nn.relu,
    "sigmoid": nn.sigmoid,
    "tanh": tanh,
    "softrelu": nn.softplus,
    "softsign": lambda x: x / (1 + absolute(x)),
    "log_sigmoid": lambda x: -nn.softplus(-x),
    "mish": lambda x: x * tanh(nn.softplus(x)),
}


def activation_named(name: str) -> Callable[[Array], Array]:
    if name not in ACTIVATIONS:
        raise ArgumentError(f"an activation must be one of {', '.join(ACTIVATIONS)}, not {name!r}")
    return ACTIVATIONS[name]


@classic("Activation", also="npx.activation")
def activation(data: Array, act_type: str = "relu") -> Array:
    """An activation function of each element."""
    return activation_named(act_type)(data if act_type == "relu" else as_float(data))


def _normaliser(op: Callable[..., Array], name: str, sign: int = 1) -> None:
    def function(
        data: Array,
        length: Array | None = None,
        axis: int = -1,
        temperature: float | None = None,
        dtype: Any = None,
        use_length: bool = False,
    ) -> Array:
        axis = as_axis(axis, data.ndim)
        x = as_float(data) if dtype is None else astype(data, as_dtype(dtype))
        scale = sign * (1 if temperature is None else temperature)
        x = x if scale == 1 else x / scale
        if length is None:
            return op(x, axis=axis)
        positions = along(iota.beside(x, length=x.shape[axis]), axis, x.ndim)
        inside = positions < expand_dims(astype(length, positions.dtype), axis)
        # An empty line stays as it is, since a line of nothing but -inf would give NaN.
        is_used = inside | (expand_dims(length, axis) <= 0)
        return where(inside, op(where(is_used, x, -math.inf), axis=axis), 0)

    function.__doc__ = f"The {name} along `axis`; with `length`, of only so many leading elements."
    classic(name, also=f"npx.{name}")(function)


_normaliser(nn.softmax, "softmax")
_normaliser(nn.log_softmax, "log_softmax")
_normaliser(nn.softmax, "softmin", sign=-1)


@classic("Dropout", also="npx.dropout")
def dropout(
    data: Array,
    p: float = 0.5,
    mode: str = "training",
    axes: Any = (),
    cudnn_off: bool | None = False,
) -> Array:
    """In training, zero each element with probability `p` and scale up the rest.

    One draw serves all elements along `axes`. With `mode="always"` it acts in prediction too.
    """
    if not 0 <= p <= 1:
        raise ArgumentError(f"p is a probability, from 0 to 1, not {p}")
    if mode not in ("training", "always"):
        raise ArgumentError(f"mode must be 'training' or 'always', not {mode!r}")
    if p == 0 or not (state.training or mode == "always"):
        return copied(data)
    shared = as_axes(axes or (), data.ndim)
    shape = tuple(1 if axis in shared else n for axis, n in enumerate(data.shape))
    bits = random.random_bits(random.new_key(data.buffer.device), shape=shape)
    is_kept = bits > max(round(p * 2**32) - 1, 0)
    return where(is_kept, as_float(data) * (1 / (1 - p) if p < 1 else 0), 0)
