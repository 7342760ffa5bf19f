"""The operators behind neural network layers."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

from opgraft._arrays.likes import AxisLike, DTypeLike
from opgraft._arrays.promotion import as_float, as_positions, promoted
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.state import state
from opgraft._core.types import BOOL, Shape, as_axes, as_axis, as_dtype, broadcasts_to, with_axis
from opgraft._operators.numpy.creation import copied
from opgraft._operators.numpy.random import uniform
from opgraft._operators.table import Arguments, classic
from opgraft._ops import nn, random, reduce
from opgraft._ops.create import full_like, iota
from opgraft._ops.elementwise import absolute, astype, detach, erf, expm1, minimum, tanh, where
from opgraft._ops.linalg.products import as_matrix, linear
from opgraft._ops.shape import along, broadcast_to, reshape
from opgraft._ops.widening import widened
from opgraft._runtime.hot import compiled_when_hot


def weight_and_bias(arguments: Arguments) -> list[str]:
    return ["data", "weight"] if arguments["no_bias"] else ["data", "weight", "bias"]


def _dense_shapes(arguments: Arguments) -> dict[str, Shape]:
    data, units = arguments["data"], arguments["num_hidden"]
    if not hasattr(data, "shape"):
        return {}
    width = math.prod(data.shape[1:]) if arguments["flatten"] else data.shape[-1]
    return {"weight": (units, width), "bias": (units,)}


@classic("FullyConnected", also="npx.fully_connected", inputs=weight_and_bias, refine=_dense_shapes)
@compiled_when_hot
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
        if offset[0].actual_shape == (expected[0], 1):  # As a row_sparse one has to be.
            offset[0] = reshape(offset[0], shape=expected[:1])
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


@classic()
def log_sigmoid(data: Array) -> Array:
    """The logarithm of the sigmoid of each element."""
    return activation(data, "log_sigmoid")


@classic()
def mish(data: Array) -> Array:
    """`data * tanh(softplus(data))`."""
    return activation(data, "mish")


_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805


def _elu(x: Array, alpha: float) -> Array:
    # The minimum keeps an overflow on the side that is not used out of the gradient.
    return where(x > 0, x, expm1(minimum(x, 0)) * alpha)


def _learned_slopes(x: Array, gamma: Array | None) -> Array:
    """`gamma`, shaped to broadcast against `x`. Up to two axes end at that of the channels."""
    if gamma is None:
        raise ArgumentError("'prelu' needs gamma, the slopes")
    slopes = astype(gamma, x.dtype)
    if slopes.ndim <= 2 < x.ndim:
        slopes = reshape(slopes, shape=(*slopes.shape, *[1] * (x.ndim - 2)))
    if not broadcasts_to(slopes.actual_shape, x.actual_shape):
        raise ArgumentError("gamma needs one slope, or one for each channel")
    return slopes


def _slope_shape(arguments: Arguments) -> dict[str, Shape]:
    data = arguments["data"]
    return {"gamma": data.shape[1:2] or data.shape} if hasattr(data, "shape") else {}


@classic(
    "LeakyReLU",
    also="npx.leaky_relu",
    inputs=lambda arguments: ["data", "gamma"] if arguments["act_type"] == "prelu" else ["data"],
    refine=_slope_shape,
    initial={"gamma": '["constant", {"value": 0.25}]'},
)
def leaky_relu(
    data: Array,
    gamma: Array | None = None,
    act_type: str = "leaky",
    slope: float = 0.25,
    lower_bound: float = 0.125,
    upper_bound: float = 0.334,
) -> Array:
    """A relative of relu: "leaky", "prelu", "rrelu", "elu", "selu", "gelu" or "gelu_tanh"."""
    x = as_float(data)
    match act_type:
        case "leaky":
            return where(x > 0, x, x * slope)
        case "prelu":
            return where(x > 0, x, x * _learned_slopes(x, gamma))
        case "rrelu" if state.training:
            slopes = uniform(lower_bound, upper_bound, x.shape, x.dtype, x.buffer.device)
            return where(x > 0, x, x * slopes)
        case "rrelu":
            return leaky_relu(x, slope=(lower_bound + upper_bound) / 2)
        case "elu":
            return _elu(x, slope)
        case "selu":
            return _elu(x, _SELU_ALPHA) * _SELU_SCALE
        case "gelu" | "gelu_erf":
            return x * (0.5 + 0.5 * erf(x * math.sqrt(0.5)))
        case "gelu_tanh":
            return x * (0.5 + 0.5 * tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    raise ArgumentError(
        f"act_type must be leaky, prelu, rrelu, elu, selu, gelu or gelu_tanh, not {act_type!r}"
    )


def _logits(data: Array, dtype: DTypeLike = None) -> Array:
    return as_float(data) if dtype is None else astype(data, as_dtype(dtype))


def _normalised(
    op: Callable[..., Array],
    x: Array,
    axis: int,
    temperature: float | None,
    mask: Array | None = None,
    outside: float = 0,
) -> Array:
    """A softmax or its logarithm, of `x / temperature` and of only what `mask` chooses."""
    if temperature is not None and temperature != 1:
        x, op = -x if temperature < 0 else x, functools.partial(_tempered, op, by=abs(temperature))
    return op(x, axis=axis) if mask is None else _among(op, x, mask, axis, outside)


def _tempered(op: Callable[..., Array], x: Array, *, axis: int, by: float) -> Array:
    wide = widened(x)
    if by < 1:  # The largest quotient of a line must not overflow, so it is made 0.
        wide = wide - reduce.peak(detach(wide), axes=(axis,), keepdims=True)
    return astype(op(wide / by, axis=axis), x.dtype)


def _among(op: Callable[..., Array], x: Array, mask: Array, axis: int, outside: float) -> Array:
    mask = broadcast_to(mask, shape=x.shape) if mask.ndim < x.ndim else mask
    # An empty line gets zeros, since a line of nothing but -inf would give NaN.
    is_filled = reduce.peak(astype(mask, x.dtype), axes=(axis,), keepdims=True) > 0
    filler = where(is_filled, full_like(is_filled, -math.inf, x.dtype), 0)
    return where(mask, op(where(mask, x, filler), axis=axis), outside)


def _up_to(
    op: Callable[..., Array],
    x: Array,
    length: Array | None,
    is_used: bool,
    axis: int,
    temperature: float | None,
) -> Array:
    axis = as_axis(axis, x.ndim)
    if is_used and length is None:
        raise ArgumentError("use_length needs the lengths")
    if length is None:
        return _normalised(op, x, axis, temperature)
    if length.actual_shape != (with_axis(x.actual_shape, axis) or length.actual_shape[:1]):
        raise ArgumentError(f"the lengths must have shape {with_axis(x.actual_shape, axis)}")
    positions = along(iota.beside(x, length=x.shape[axis]), axis, x.ndim)
    ends = reshape(as_positions(length), shape=with_axis(x.shape, axis, 1))
    return _normalised(op, x, axis, temperature, positions < ends)


def _softmax_inputs(arguments: Arguments) -> list[str]:
    return ["data", "length"] if arguments["use_length"] else ["data"]


def _length_shape(arguments: Arguments) -> dict[str, Shape]:
    if not hasattr(data := arguments["data"], "shape"):
        return {}
    return {"length": with_axis(data.shape, as_axis(arguments["axis"], data.ndim)) or (1,)}


@classic(also="npx.softmax", inputs=_softmax_inputs, refine=_length_shape)
def softmax(
    data: Array,
    length: Array | None = None,
    axis: int = -1,
    temperature: float | None = None,
    dtype: DTypeLike = None,
    use_length: bool = False,
) -> Array:
    """The softmax along `axis`; with `length`, of only so many leading elements."""
    return _up_to(nn.softmax, _logits(data, dtype), length, use_length, axis, temperature)


def _normaliser(op: Callable[..., Array], name: str, is_negated: bool = False) -> None:
    def function(
        data: Array,
        axis: int = -1,
        temperature: float | None = None,
        dtype: DTypeLike = None,
        use_length: bool = False,
        length: Array | None = None,
    ) -> Array:
        x = _logits(data, dtype)
        return _up_to(op, -x if is_negated else x, length, use_length, axis, temperature)

    function.__doc__ = f"The {name} along `axis`; with `length`, of only so many leading elements."
    classic(name, also=f"npx.{name}", inputs=_softmax_inputs, refine=_length_shape)(function)


_normaliser(nn.log_softmax, "log_softmax")
_normaliser(nn.softmax, "softmin", is_negated=True)


def _masked_normaliser(op: Callable[..., Array], name: str, outside: float) -> None:
    def function(
        data: Array,
        mask: Array,
        axis: int = -1,
        temperature: float | None = 1.0,
        normalize: bool = True,
    ) -> Array:
        if not broadcasts_to(mask.actual_shape, data.actual_shape):
            raise ArgumentError("the mask must broadcast to the shape of the data")
        axis = as_axis(axis, data.ndim)
        return _normalised(op, _logits(data), axis, temperature, astype(mask, BOOL), outside)

    function.__doc__ = f"The {name} of the elements where `mask` is true, and {outside} elsewhere."
    classic(f"masked_{name}", also=f"npx.masked_{name}")(function)


_masked_normaliser(nn.softmax, "softmax", 0)
_masked_normaliser(nn.log_softmax, "log_softmax", -math.inf)


@classic("SoftmaxActivation")
def softmax_activation(data: Array, mode: str = "instance") -> Array:
    """The softmax over the last axis of each "instance", or over the "channel" axis."""
    if mode not in ("instance", "channel"):
        raise ArgumentError(f"mode must be 'instance' or 'channel', not {mode!r}")
    return softmax(data, axis=1 if mode == "channel" else -1)


@classic("Dropout", also="npx.dropout")
def dropout(
    data: Array,
    p: float = 0.5,
    mode: str = "training",
    axes: AxisLike = (),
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
