"""Losses, and the output operators that end a symbol.

An output operator's result is a prediction, but its gradient is that of a loss, whatever gradient
arrives from above.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from opgraft._arrays.promotion import as_float, as_positions
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.state import changed, state
from opgraft._core.storage import stored_as
from opgraft._core.types import Shape, with_axis
from opgraft._core.write import write
from opgraft._operators.classic.declarations import always
from opgraft._operators.classic.reductions import never_0d
from opgraft._operators.classic.selection import one_hot, pick
from opgraft._operators.table import Arguments, classic
from opgraft._ops import nn, reduce
from opgraft._ops.create import full_like, iota
from opgraft._ops.elementwise import absolute, astype, equal, maximum, not_equal, sign, where
from opgraft._ops.linalg.products import as_matrix
from opgraft._ops.shape import along, reshape
from opgraft._ops.widening import widening


def _total(x: Array) -> Array:
    return reduce.sum_(x, axes=tuple(range(x.ndim)), keepdims=False)


def _normalized(slope: Array, normalization: str, batch: int, is_valid: Array) -> Array:
    if normalization == "batch":
        return slope / batch
    if normalization == "valid":
        count = maximum(_total(as_positions(is_valid)), 1)
        return slope * astype(1 / as_float(count), slope.dtype)
    if normalization != "null":
        raise ArgumentError(
            f"normalization must be 'null', 'batch' or 'valid', not {normalization!r}"
        )
    return slope


@classic("MakeLoss", ignores_gradient=always)
@widening
def scaled_loss(
    data: Array, grad_scale: float = 1.0, valid_thresh: float = 0.0, normalization: str = "null"
) -> Array:
    """`data` as a loss, over the "batch" size or the count of elements that are "valid"."""
    x = as_float(data)
    batch = x.shape[0] if x.ndim else 1
    slope = _normalized(full_like(x, grad_scale), normalization, batch, x > valid_thresh)
    return nn.with_slope(x, x, slope, chained=False)


@classic(outputs=lambda _arguments: ["loss"], ignores_gradient=always)
def make_loss(data: Array) -> Array:
    """`data` as a loss: its gradient is one."""
    return stored_as(scaled_loss(data), data.stype)


def _data_and_label(_arguments: Arguments) -> list[str]:
    return ["data", "label"]


def _label_shape(arguments: Arguments) -> dict[str, Shape]:
    data = arguments["data"]
    if not hasattr(data, "shape"):
        return {}
    if arguments.get("multi_output"):
        return {"label": (data.shape[0], math.prod(data.shape[2:]))}
    return {"label": data.shape[:-1] or (1,)}


@classic(
    "SoftmaxOutput",
    "Softmax",
    inputs=_data_and_label,
    refine=_label_shape,
    ignores_gradient=lambda arguments: not arguments["out_grad"],
)
@widening
def softmax_output(
    data: Array,
    label: Array | None = None,
    grad_scale: float = 1.0,
    ignore_label: float = -1.0,
    multi_output: bool = False,
    use_ignore: bool = False,
    preserve_shape: bool = False,
    normalization: str = "null",
    out_grad: bool = False,
    smooth_alpha: float = 0.0,
) -> Array:
    """A softmax, with the gradient of its cross-entropy against classes or distributions.

    It is over axis 1 with `multi_output`, over the last with `preserve_shape`, and otherwise over
    all but the first.
    """
    x, shape = as_float(data), data.shape
    split = x.ndim - 1 if preserve_shape and not multi_output else 1
    places = math.prod(shape[2:]) if multi_output else 1
    classes = shape[1] if multi_output else math.prod(shape[split:])
    lines = reshape(x, shape=(math.prod(shape[:split]), classes, places))
    odds = nn.softmax(lines, axis=1)
    result = reshape(odds, shape=shape)
    if label is None:
        return result
    label = label.detached()
    if label.actual_shape == data.actual_shape:
        slope = (result - astype(label, x.dtype)) * grad_scale
        return nn.with_slope(x, result, slope, chained=bool(out_grad))
    if math.prod(label.actual_shape) != math.prod(with_axis(lines.actual_shape, 1)):
        raise ArgumentError("the label needs one class for each softmax, or the shape of the data")
    label = as_positions(reshape(label, shape=with_axis(lines.shape, 1, 1)))
    target = astype(equal(along(iota.beside(x, length=classes), 1, 3), label), x.dtype)
    if smooth_alpha and not multi_output:
        target = target * (1 - smooth_alpha) + (1 - target) * smooth_alpha / (classes - 1)
    slope, is_valid = (odds - target) * grad_scale, not_equal(label, int(ignore_label))
    slope = where(is_valid, slope, 0) if use_ignore else slope  # MXNet counts the valid either way.
    slope = _normalized(slope, normalization, lines.shape[0], is_valid)
    if multi_output and normalization != "valid":
        slope = slope / places
    return nn.with_slope(x, result, reshape(slope, shape=shape), chained=bool(out_grad))


def _target_shape(arguments: Arguments) -> dict[str, Shape]:
    data = arguments["data"]
    if not hasattr(data, "shape"):
        return {}
    return {"label": data.shape[:1] if data.shape[1:] == (1,) else data.shape}


def _regression(
    name: str, predict: Callable[[Array], Array], slope_of: Callable[[Array], Array], doc: str
) -> None:
    @widening
    def function(data: Array, label: Array | None = None, grad_scale: float = 1.0) -> Array:
        x = as_float(data)
        result = predict(x)
        if label is None:
            return result
        error = result - reshape(astype(label.detached(), x.dtype), shape=x.shape)
        slope = slope_of(error) * grad_scale / math.prod(x.shape[1:])
        return nn.with_slope(x, result, slope, chained=False)

    function.__doc__ = f"{doc}, averaged over each sample."
    classic(
        f"{name}RegressionOutput",
        inputs=_data_and_label,
        refine=_target_shape,
        ignores_gradient=always,
    )(function)


_regression("Linear", as_float, as_float, "`data`, with the gradient of half the squared error")
_regression("MAE", as_float, sign, "`data`, with the gradient of the absolute error")
_regression("Logistic", nn.sigmoid, as_float, "A sigmoid, with the gradient of its cross-entropy")


@classic("SVMOutput", inputs=_data_and_label, refine=_label_shape, ignores_gradient=always)
def svm_output(
    data: Array,
    label: Array | None = None,
    margin: float = 1.0,
    regularization_coefficient: float = 1.0,
    use_linear: bool = False,
) -> Array:
    """`data`, with the gradient of the squared hinge loss, or with `use_linear` the plain one."""
    if label is None:
        return as_float(data)
    x = as_matrix(as_float(data), 1)
    classes = reshape(label.detached(), shape=x.shape[:1])
    side = one_hot(classes, x.shape[1], on_value=1, off_value=-1, dtype=x.dtype)
    shortfall = nn.relu(margin - side * x)
    slope = side * (sign(shortfall) if use_linear else 2 * shortfall) * -regularization_coefficient
    return reshape(nn.with_slope(x, x, slope, chained=False), shape=data.shape)


def _average_shape(arguments: Arguments) -> dict[str, Shape]:
    data = arguments["data"]
    return {"moving_avg": (math.prod(data.shape[1:]),)} if hasattr(data, "shape") else {}


@classic(
    "IdentityAttachKLSparseReg",
    mutates=lambda _arguments: ["moving_avg"],
    refine=_average_shape,
    initial={"moving_avg": '["zero", {}]'},
)
def with_sparseness_penalty(
    data: Array,
    moving_avg: Array,
    sparseness_target: float = 0.1,
    penalty: float = 0.001,
    momentum: float = 0.9,
) -> Array:
    """`data`, whose gradient gains that of the divergence of each unit's mean from a target.

    Training updates `moving_avg`, the running mean.
    """
    x = as_matrix(as_float(data), 1)
    if moving_avg.actual_shape != x.actual_shape[1:]:
        raise ArgumentError(f"moving_avg must have shape {x.actual_shape[1:]}")
    if state.training:
        with changed(recording=False):
            present = astype(reduce.mean(x, axes=(0,), keepdims=False), moving_avg.dtype)
            write(moving_avg, moving_avg * momentum + present * (1 - momentum))
    level, nothing = astype(moving_avg.detached(), x.dtype), full_like(x, 0)
    slope = penalty * ((1 - sparseness_target) / (1 - level) - sparseness_target / level)
    return reshape(x + nn.with_slope(x, nothing, nothing + slope, chained=False), shape=data.shape)


@classic(also="npx.smooth_l1")
def smooth_l1(data: Array, scalar: float = 1.0) -> Array:
    """`(scalar * x) ** 2 / 2` within `1 / scalar ** 2` of zero, and straight lines beyond."""
    x, curvature = as_float(data), scalar * scalar
    size = absolute(x)
    return where(size > 1 / curvature, size - 0.5 / curvature, x * x * (0.5 * curvature))


@classic()
def softmax_cross_entropy(data: Array, label: Array) -> Array:
    """The sum over a batch of the negative log-probabilities of the labels."""
    logs = nn.log_softmax(as_float(data), axis=data.ndim - 1)
    return never_0d(-_total(pick(logs, label)))
