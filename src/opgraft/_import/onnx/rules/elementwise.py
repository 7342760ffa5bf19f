"""Arithmetic, logic, casts and activations."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Literal

from opgraft._core.types import FLOAT64, DType
from opgraft._import.onnx.lengths import is_natural
from opgraft._import.onnx.table import rule
from opgraft._import.onnx.tensors import Tensor, nd, np

Operator = Callable[..., Tensor]

_UNARY: dict[str, Operator] = {
    "Abs": np.absolute,
    "Acos": np.arccos,
    "Acosh": np.arccosh,
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Atan": np.arctan,
    "Atanh": np.arctanh,
    "BitwiseNot": np.invert,
    "Ceil": np.ceil,
    "Cos": np.cos,
    "Cosh": np.cosh,
    "Erf": nd.erf,
    "Exp": np.exp,
    "Expm1": np.expm1,
    "Floor": np.floor,
    "HardSwish": lambda x: x * nd.hard_sigmoid(x, alpha=1 / 6, beta=0.5),
    "Identity": lambda x: x,
    "IsNaN": np.isnan,
    "Log": np.log,
    "Log1p": np.log1p,
    "Mish": nd.mish,
    "Neg": np.negative,
    "Not": np.logical_not,
    "Reciprocal": np.reciprocal,
    "Relu": nd.relu,
    "Round": np.round,
    "Sigmoid": nd.sigmoid,
    "Sign": np.sign,
    "Sin": np.sin,
    "Sinh": np.sinh,
    "Softplus": lambda x: nd.Activation(x, act_type="softrelu"),
    "Softsign": nd.softsign,
    "Sqrt": np.sqrt,
    "Tan": np.tan,
    "Tanh": np.tanh,
}
_BINARY: dict[str, Operator] = {  # The last three take any number of inputs.
    "Add": np.add,
    "And": np.logical_and,
    "BitwiseAnd": np.bitwise_and,
    "BitwiseOr": np.bitwise_or,
    "BitwiseXor": np.bitwise_xor,
    "Equal": np.equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Mul": np.multiply,
    "Or": np.logical_or,
    "Sub": np.subtract,
    "Xor": np.logical_xor,
    "Max": np.maximum,
    "Min": np.minimum,
    "Sum": np.add,
}


def _plain(x: Tensor, y: Tensor) -> tuple[Tensor | float, Tensor | float]:
    """A constant float as a number, which stays in step with a block that is cast."""

    def number(z: Tensor) -> Tensor | float:
        is_plain = z.ndim == 0 and z.dtype.kind == "f" and z.value is not None and not z.weights
        return z.constant().item() if is_plain else z

    second = number(y)
    return (x, second) if isinstance(second, float) else (number(x), y)


def _define_unary(name: str, operator: Operator) -> None:
    @rule(name)
    def _(x: Tensor) -> Tensor:
        return operator(x)


def _define_binary(name: str, operator: Operator) -> None:
    @rule(name)
    def _(*operands: Tensor) -> Tensor:
        return functools.reduce(lambda x, y: operator(*_plain(x, y)), operands)


for _name, _operator in _UNARY.items():
    _define_unary(_name, _operator)
for _name, _operator in _BINARY.items():
    _define_binary(_name, _operator)


@rule("Mean")
def _mean(*operands: Tensor) -> Tensor:
    return functools.reduce(np.add, operands) / len(operands)


def _is_natural(x: Tensor) -> bool:
    return x.dtype.kind == "u" or (x.value is not None and all(map(is_natural, x.value.flat)))


@rule("Div")
def _divide(x: Tensor, y: Tensor) -> Tensor:
    """Integers are rounded towards zero, which for lengths is down."""
    if x.dtype.kind == "f":
        return np.divide(*_plain(x, y))
    return x // y if _is_natural(x) and _is_natural(y) else (x - np.fmod(x, y)) // y


@rule("Mod")
def _modulo(x: Tensor, y: Tensor, *, fmod: bool) -> Tensor:
    return np.fmod(x, y) if fmod else x % y


@rule("Pow")
def _power(x: Tensor, y: Tensor) -> Tensor:
    if x.dtype.kind != "f":
        return x.astype(FLOAT64) ** y if y.dtype.kind == "f" else x ** y.astype(x.dtype)
    if y.value is not None and y.value.dtype != object and y.value.size == 1 and y.ndim <= x.ndim:
        return x ** float(y.constant().item())  # So a square is a product, and no exponent learns.
    return x**y


@rule("BitShift")
def _shift(x: Tensor, y: Tensor, *, direction: Literal["LEFT", "RIGHT"]) -> Tensor:
    return np.left_shift(x, y) if direction == "LEFT" else np.right_shift(x, y)


@rule("Where")
def _where(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return np.where(condition, x, y)


@rule("Clip")
def _clip(x: Tensor, min: Tensor | None = None, max: Tensor | None = None) -> Tensor:
    x = x if min is None else np.maximum(x, _bound(min))
    return x if max is None else np.minimum(x, _bound(max))


def _bound(bound: Tensor | float) -> Tensor | float:
    """Before opset 11 it is an attribute."""
    if not isinstance(bound, Tensor):
        return bound
    is_number = bound.value is not None and bound.value.dtype != object
    return bound.constant().item() if is_number else np.reshape(bound, ())


@rule("IsInf")
def _is_infinite(x: Tensor, *, detect_negative: bool, detect_positive: bool) -> Tensor:
    return np.isinf(x) & np.where(x > 0, detect_positive, detect_negative)


# `saturate` and `round_mode` concern only the floats of 8 bits, which are refused.
RoundMode = Literal["up", "down", "nearest"]


@rule("Cast")
def _cast(x: Tensor, *, to: DType, saturate: bool = True, round_mode: RoundMode = "up") -> Tensor:
    return x.astype(to)


@rule("CastLike")
def _cast_like(
    x: Tensor, like: Tensor, *, saturate: bool = True, round_mode: RoundMode = "up"
) -> Tensor:
    return x.astype(like.dtype)


@rule("LeakyRelu")
def _leaky_relu(x: Tensor, *, alpha: float) -> Tensor:
    return nd.LeakyReLU(x, act_type="leaky", slope=alpha)


@rule("PRelu")
def _parametric_relu(x: Tensor, slope: Tensor) -> Tensor:
    return np.where(x < 0, x * slope, x)


@rule("Elu")
def _elu(x: Tensor, *, alpha: float) -> Tensor:
    return nd.LeakyReLU(x, act_type="elu", slope=alpha)


@rule("Selu")
def _selu(x: Tensor, *, alpha: float, gamma: float) -> Tensor:
    return _elu(x, alpha=alpha) * gamma


@rule("Celu")
def _celu(x: Tensor, *, alpha: float) -> Tensor:
    return np.maximum(x, 0) + np.minimum(np.expm1(x / alpha) * alpha, 0)


@rule("Gelu")
def _gelu(x: Tensor, *, approximate: Literal["none", "tanh"]) -> Tensor:
    if approximate == "none":
        return 0.5 * x * (1 + nd.erf(x * math.sqrt(0.5)))
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


@rule("HardSigmoid")
def _hard_sigmoid(x: Tensor, *, alpha: float, beta: float) -> Tensor:
    return nd.hard_sigmoid(x, alpha=alpha, beta=beta)


@rule("Swish")
def _swish(x: Tensor, *, alpha: float) -> Tensor:
    return x * nd.sigmoid(x * alpha)


@rule("ThresholdedRelu")
def _thresholded_relu(x: Tensor, *, alpha: float) -> Tensor:
    return np.where(x > alpha, x, 0)
