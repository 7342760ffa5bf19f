"""Normalization. Statistics of float16 data are taken in float32."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from opgraft._arrays.promotion import as_wide_float, inexact
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError, KindError
from opgraft._core.process.job import warn_of_unshared_statistics
from opgraft._core.state import changed, state
from opgraft._core.types import FLOAT16, FLOAT32, DType, Shape, as_axis
from opgraft._core.write import write
from opgraft._operators.table import Arguments, classic
from opgraft._ops import reduce
from opgraft._ops.elementwise import astype, sqrt, square
from opgraft._ops.nn import relu, rescale, standardize
from opgraft._ops.norms import root_of_squares
from opgraft._ops.pooling import sum_pool
from opgraft._ops.shape import along, reshape
from opgraft._runtime.hot import compiled_when_hot

_STATISTICS = ("moving_mean", "moving_var")


def _moments(x: Array, axes: Sequence[int]) -> tuple[Array, Array, Array]:
    """The mean, the deviations from it and the variance, all with the dimensions of `x`."""
    mean = reduce.mean(x, axes=tuple(axes), keepdims=True)
    deviation = x - mean
    return mean, deviation, reduce.mean(square(deviation), axes=tuple(axes), keepdims=True)


def _batch_moments(x: Array, axis: int) -> tuple[Array, Array]:
    """The mean and variance of each channel. Each image is summed while it is in the cache."""
    within = [each for each in range(1, x.ndim) if each != axis]
    if axis == 0 or not within:
        mean, _, variance = _moments(x, [each for each in range(x.ndim) if each != axis])
        return mean, variance
    means, _, variances = _moments(x, within)
    mean, _, between = _moments(means, [0])
    return mean, between + reduce.mean(variances, axes=(0,), keepdims=True)


def _spread(x: Array, axis: int, **vectors: Array) -> list[Array]:
    """Parameters that have a value for each position on `axis`, ready to broadcast against `x`."""
    for name, vector in vectors.items():
        if vector.actual_shape != (x.actual_shape[axis],):
            raise ArgumentError(f"{name} must have shape ({x.actual_shape[axis]},)")
    return [along(astype(vector, x.dtype), axis, x.ndim) for vector in vectors.values()]


def _like(data: Array, result: Array) -> Array:
    return astype(result, inexact(data.dtype))


def _one_per_position(*names: str) -> Callable[[Arguments], dict[str, Shape]]:
    def refine(arguments: Arguments) -> dict[str, Shape]:
        data = arguments["data"]
        if not hasattr(data, "shape"):
            return {}
        return dict.fromkeys(names, (data.shape[as_axis(arguments.get("axis", 1), data.ndim)],))

    return refine


def _with_statistics(*names: str) -> Callable[[Arguments], list[str]]:
    return lambda arguments: ["output", *names] if arguments["output_mean_var"] else ["output"]


def _single_beside_half(arguments: Arguments) -> dict[str, DType]:
    is_half = getattr(arguments["data"], "dtype", None) == FLOAT16
    return dict.fromkeys(("gamma", "beta", *_STATISTICS), FLOAT32) if is_half else {}


_BATCH_NORM: dict[str, Any] = {
    "outputs": _with_statistics("mean", "var"),
    "initial": {"moving_mean": '["zero", {}]', "moving_var": '["one", {}]'},
    "mutates": lambda _arguments: _STATISTICS,
    "refine": _one_per_position("gamma", "beta", *_STATISTICS),
    "refine_dtypes": _single_beside_half,
}


@classic("BatchNorm", "BatchNorm_v1", "CuDNNBatchNorm", also="npx.batch_norm", **_BATCH_NORM)
@compiled_when_hot
def batch_norm(
    data: Array,
    gamma: Array,
    beta: Array,
    moving_mean: Array,
    moving_var: Array,
    eps: float = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    axis: int = 1,
    cudnn_off: bool = False,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> Array | list[Array]:
    """Each channel standardised, scaled by `gamma` unless `fix_gamma`, and shifted by `beta`.

    Training uses the batch's statistics and updates the moving ones, which prediction uses.
    `output_mean_var` adds the mean and the reciprocal of the standard deviation to the result.
    """
    if moving_mean.dtype.kind != "f" or moving_var.dtype.kind != "f":
        raise KindError("the moving statistics must be floats; convert them with astype()")
    x, axis = as_wide_float(data), as_axis(axis, data.ndim)
    # Unlike a constant, a power gives a fixed gamma a gradient of zero, which optimizers expect.
    gamma, beta = _spread(x, axis, gamma=gamma**0 if fix_gamma else gamma, beta=beta)
    mean, variance = _spread(
        x, axis, moving_mean=moving_mean.detached(), moving_var=moving_var.detached()
    )
    is_of_batch = state.training and not use_global_stats
    if is_of_batch:
        mean, variance = _batch_moments(x, axis)
        with changed(recording=False):
            for moving, present in (moving_mean, mean), (moving_var, variance):
                present = astype(reshape(present, shape=moving.shape), moving.dtype)
                write(moving, moving * momentum + present * (1 - momentum))
    precision = 1 / sqrt(variance + eps)
    others = tuple(each for each in range(x.ndim) if each != axis)
    operands = x, gamma, beta, mean, precision
    result = _like(data, standardize(*operands, axes=others) if is_of_batch else rescale(*operands))
    if not output_mean_var:
        return result
    return [result, *(reshape(each, shape=moving_mean.shape) for each in (mean, precision))]


@classic("_contrib_BatchNormWithReLU", also="npx.batch_norm_with_relu", **_BATCH_NORM)
@functools.wraps(batch_norm, assigned=())
def batch_norm_with_relu(*args: Any, **kwargs: Any) -> Array | list[Array]:
    """`BatchNorm`, and then `relu`."""
    result = batch_norm(*args, **kwargs)
    return [relu(result[0]), *result[1:]] if isinstance(result, list) else relu(result)


@classic("_contrib_SyncBatchNorm", also="npx.sync_batch_norm", **_BATCH_NORM)
def sync_batch_norm(
    data: Array,
    gamma: Array,
    beta: Array,
    moving_mean: Array,
    moving_var: Array,
    eps: float = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    ndev: int = 1,
    key: str = "",
) -> Array | list[Array]:
    """`BatchNorm`, for models that were written for several devices and now run on one."""
    if ndev != 1 and state.training and not use_global_stats:
        raise ArgumentError(f"statistics cannot be shared among {ndev} devices; train on one")
    if state.training and not use_global_stats:
        warn_of_unshared_statistics()
    flags = fix_gamma, use_global_stats, output_mean_var
    return batch_norm(data, gamma, beta, moving_mean, moving_var, eps, momentum, *flags)


@classic(
    "LayerNorm",
    also="npx.layer_norm",
    outputs=_with_statistics("mean", "std"),
    refine=_one_per_position("gamma", "beta"),
)
@compiled_when_hot
def layer_norm(
    data: Array,
    gamma: Array,
    beta: Array,
    axis: int = -1,
    eps: float = 1e-5,
    output_mean_var: bool = False,
) -> Array | list[Array]:
    """Each line along `axis` standardised, then scaled and shifted element by element."""
    x, axis = as_wide_float(data), as_axis(axis, data.ndim)
    gamma, beta = _spread(x, axis, gamma=gamma, beta=beta)
    mean, deviation, variance = _moments(x, [axis])
    std = sqrt(variance + eps)
    result = _like(data, deviation * (1 / std) * gamma + beta)
    return [result, _like(data, mean), _like(data, std)] if output_mean_var else result


@classic("InstanceNorm", also="npx.instance_norm", refine=_one_per_position("gamma", "beta"))
def instance_norm(data: Array, gamma: Array, beta: Array, eps: float = 1e-3) -> Array:
    """Each channel of each sample standardised, then scaled and shifted."""
    if data.ndim < 3:
        raise ArgumentError("the data needs a batch axis, a channel axis and at least one more")
    x = as_wide_float(data)
    gamma, beta = _spread(x, 1, gamma=gamma, beta=beta)
    mean, _, variance = _moments(x, axes := tuple(range(2, x.ndim)))
    return _like(data, standardize(x, gamma, beta, mean, 1 / sqrt(variance + eps), axes=axes))


@classic(
    "GroupNorm",
    outputs=_with_statistics("mean", "std"),
    refine=lambda arguments: dict.fromkeys(("gamma", "beta"), (arguments["num_groups"],)),
)
def group_norm(
    data: Array,
    gamma: Array,
    beta: Array,
    num_groups: int = 1,
    eps: float = 1e-5,
    output_mean_var: bool = False,
) -> Array | list[Array]:
    """Each group of a sample's channels standardised, then scaled and shifted.

    `gamma` and `beta` have a value for each group, as in MXNet 1.9, or each channel, as in 2.0.
    """
    if data.ndim < 2 or num_groups < 1 or data.actual_shape[1] % num_groups:
        raise ArgumentError(f"axis 1 must hold the channels, in {num_groups} equal groups")
    batch, channels, *space = data.shape
    x = reshape(
        as_wide_float(data), shape=(batch, num_groups, channels // num_groups * math.prod(space))
    )
    mean, deviation, variance = _moments(x, [2])
    std = sqrt(variance + eps)
    x = deviation * (1 / std)
    if gamma.actual_shape != (num_groups,):
        x = reshape(x, shape=data.shape)
    gamma, beta = _spread(x, 1, gamma=gamma, beta=beta)
    result = _like(data, reshape(x * gamma + beta, shape=data.shape))
    if not output_mean_var:
        return result
    return [
        result,
        *(_like(data, reshape(each, shape=(batch, num_groups))) for each in (mean, std)),
    ]


@classic(
    "_npx_group_norm",
    also="npx.group_norm",
    outputs=_with_statistics("mean", "std"),
    refine=_one_per_position("gamma", "beta"),
)
def channel_group_norm(
    data: Array,
    gamma: Array,
    beta: Array,
    num_groups: int = 1,
    eps: float = 1e-3,
    output_mean_var: bool = False,
) -> Array | list[Array]:
    """Each group of a sample's channels standardised, then each channel scaled and shifted."""
    return group_norm(data, gamma, beta, num_groups, eps, output_mean_var)


@classic("L2Normalization")
def l2_normalization(data: Array, eps: float = 1e-10, mode: str = "instance") -> Array:
    """`data` over the norm of each "instance", of each "channel" vector, or "spatial" plane."""
    choices = {"instance": range(1, data.ndim), "channel": [1], "spatial": range(2, data.ndim)}
    if mode not in choices:
        raise ArgumentError(f"mode must be one of {', '.join(choices)}, not {mode!r}")
    if data.ndim <= list(choices).index(mode):
        raise ArgumentError(f"the data has too few dimensions for the mode {mode!r}")
    x = as_wide_float(data)
    lengths = root_of_squares(x, 1, axes=tuple(choices[mode]), keepdims=True, eps=eps)
    return _like(data, x / lengths)


@classic("LRN")
def local_response_norm(
    data: Array, alpha: float = 1e-4, beta: float = 0.75, knorm: float = 2, nsize: int = 5
) -> Array:
    """Each element over `(knorm + alpha * mean square of nsize neighbouring channels) ** beta`."""
    if data.ndim < 3 or nsize < 1 or nsize % 2 == 0:
        raise ArgumentError("the data must be a batch of images, and nsize an odd number")
    x = as_wide_float(data)
    planes = reshape(square(x), shape=(x.shape[0], 1, x.shape[1], math.prod(x.shape[2:])))
    total = sum_pool(planes, kernel=(nsize, 1), stride=(1, 1), pad=((nsize // 2,) * 2, (0, 0)))
    return _like(data, x * (knorm + reshape(total, shape=x.shape) * (alpha / nsize)) ** -beta)
