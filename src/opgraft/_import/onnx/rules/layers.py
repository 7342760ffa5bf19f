"""Normalization, softmax and dropout."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

import numpy

from opgraft._core.errors import ArgumentError, UnsupportedError
from opgraft._core.types import FLOAT32, DType, as_axis
from opgraft._import.onnx.rules.shapes import flatten
from opgraft._import.onnx.table import rule
from opgraft._import.onnx.tensors import Tensor, draft, freeze, nd, np, positions


@rule("BatchNormalization")
def _batch_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float,
    momentum: float,
    spatial: Literal[1] = 1,
    training_mode: Literal[0] = 0,
) -> Tensor:
    """Its statistics are fixed, until the whole model shows that nothing else uses them."""
    present, statistics = draft.get(), [mean.port.node, variance.port.node]
    is_stored = [node.operator is None and node.name in present.stored for node in statistics]
    freeze(node for node, is_ours in zip(statistics, is_stored, strict=True) if is_ours)
    given = [s if is_ours else nd.BlockGrad(s) for s, is_ours in zip((mean, variance), is_stored)]  # noqa: B905
    x, how = x.assuming(1, scale.fixed(0)), {"eps": epsilon, "momentum": momentum}
    result = nd.BatchNorm(x, scale, bias, *given, fix_gamma=False, use_global_stats=True, **how)
    if all(is_stored):
        present.normalizers.append(result.port.node)
    return result


@rule("InstanceNormalization")
def _instance_norm(x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float) -> Tensor:
    return nd.InstanceNorm(x.assuming(1, scale.fixed(0)), scale, bias, eps=epsilon)


@rule("GroupNormalization")
def _group_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    *,
    epsilon: float,
    num_groups: int,
    stash_type: Literal[1] = 1,
) -> Tensor:
    """The scale is for each group in opset 18, and for each channel later. Ours takes either."""
    return nd.GroupNorm(x, scale, bias, num_groups=num_groups, eps=epsilon, gives=[x.kind])


def _trailing(x: Tensor, axis: int, stash_type: DType) -> tuple[Tensor, tuple[int, ...]]:
    """`x` in the dtype for its statistics, and the axes that those are taken over."""
    wide = numpy.result_type(x.dtype, stash_type, FLOAT32)
    return x.astype(wide), tuple(range(as_axis(axis, x.ndim), x.ndim))


@rule("LayerNormalization")
def _layer_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    *,
    axis: int,
    epsilon: float,
    stash_type: DType,
    outputs: int,
) -> list[Tensor]:
    wide, axes = _trailing(x, axis, stash_type)
    is_plain = outputs == len(axes) == scale.ndim == 1 and scale.known not in ((1,), (None,))
    if is_plain and bias is not None and bias.known == scale.known:
        return [nd.LayerNorm(x.assuming(-1, scale.fixed(0)), scale, bias, eps=epsilon)]
    mean = np.mean(wide, axes, keepdims=True)
    deviation = wide - mean
    precision = 1 / np.sqrt(np.mean(np.square(deviation), axes, keepdims=True) + epsilon)
    result = (deviation * precision).astype(x.dtype) * scale
    statistics = mean.astype(stash_type), precision.astype(stash_type)
    return [result if bias is None else result + bias, *statistics]


@rule("RMSNormalization")
def _rms_norm(x: Tensor, scale: Tensor, *, axis: int, epsilon: float, stash_type: DType) -> Tensor:
    wide, axes = _trailing(x, axis, stash_type)
    root = np.sqrt(np.mean(np.square(wide), axes, keepdims=True) + epsilon)
    return (wide / root).astype(x.dtype) * scale


@rule("LpNormalization")
def _unit_norm(x: Tensor, *, axis: int, p: Literal[1, 2]) -> Tensor:
    total = np.sum(np.absolute(x) if p == 1 else np.square(x), axis, keepdims=True)
    total = np.where(np.equal(total, 0), 1, total)
    return x / (total if p == 1 else np.sqrt(total))


@rule("LRN")
def _local_response_norm(x: Tensor, *, size: int, alpha: float, beta: float, bias: float) -> Tensor:
    if size % 2 == 0:
        raise UnsupportedError(f"size={size} is not supported, only an odd number")
    return nd.LRN(x, alpha=alpha, beta=beta, knorm=bias, nsize=size)


def _log_softmax(x: Tensor, axis: int) -> Tensor:
    """The 1 that the largest element adds to the sum is kept apart, or it would drown the rest."""
    wide = x.astype(numpy.result_type(x.dtype, FLOAT32))
    shifted = wide - nd.BlockGrad(np.max(wide, axis, keepdims=True))
    is_top = np.equal(shifted, 0)
    rest = np.sum(np.exp(shifted) - is_top, axis, keepdims=True)
    return shifted - np.log1p(rest + (np.sum(is_top, axis, keepdims=True) - 1))


def _hardmax(x: Tensor, axis: int) -> Tensor:
    return np.equal(np.argmax(x, axis, keepdims=True), positions(x.shape[axis], axis, x.ndim))


def _define_softmax(name: str, function: Callable[..., Tensor]) -> None:
    @rule(name)
    def _(x: Tensor, *, axis: int, opset: int) -> Tensor:
        """Before opset 13 it takes all the axes from `axis` on together."""
        axis = as_axis(axis, x.ndim)
        if opset >= 13 or axis == x.ndim - 1:
            return function(x, axis=axis)
        return np.reshape(function(flatten(x, axis=axis), axis=1), x.shape)


_define_softmax("Softmax", nd.softmax)
_define_softmax("LogSoftmax", _log_softmax)
_define_softmax("Hardmax", _hardmax)


@rule("Dropout")
def _dropout(
    x: Tensor,
    ratio: Tensor | None = None,
    training_mode: bool | None = None,
    *,
    seed: int = 0,
) -> list[Tensor]:
    """It drops nothing in prediction, for which `seed` has no meaning, and acts in training."""
    if isinstance(ratio, Tensor):
        share = ratio.constant().item() if training_mode or ratio.value is not None else 0
    else:
        share = 0.5 if ratio is None else ratio  # Before opset 12 it is an attribute.
    if training_mode and share:
        raise UnsupportedError("training_mode=True is not supported")
    if not 0 <= share < 1:
        raise ArgumentError(f"ratio cannot be {share}")
    return [nd.Dropout(x, p=share), np.ones(x.shape, "bool")]
