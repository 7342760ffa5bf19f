"""Layers as single operators, which runtimes fuse. Where a rule declines, the layer's ops serve."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy

from opgraft._core.dim import is_static
from opgraft._core.types import FLOAT32, TensorType, as_axis
from opgraft._export.onnx.nodes import each, filled, layer, onnx, several, stored
from opgraft._export.onnx.rules.arithmetic import is_single
from opgraft._export.onnx.rules.products import gemm
from opgraft._export.onnx.rules.windows import convolved, deconvolved, pooled
from opgraft._graph.ir import Value
from opgraft._operators.classic.nn.convolution import per_axis
from opgraft._operators.classic.nn.recurrent import Network
from opgraft._ops.convolution import conv, conv_transposed
from opgraft._ops.create import full_like
from opgraft._ops.elementwise import add, astype, erf
from opgraft._ops.gather import take
from opgraft._ops.linalg.products import as_matrix, matmul
from opgraft._ops.shape import along, concatenate, cut, move_axis, narrow, reshape, stack, swap_axes


@layer("Convolution", "Deconvolution")
def _(result: Value, *, bias: Value | None, **_how: Any) -> Value | None:
    if bias is None or result.node.op is not add:
        return None
    product = result.node.inputs[0].node
    if product.op not in (conv, conv_transposed):
        return None
    convert = convolved if product.op is conv else deconvolved
    return convert(result.type, *product.inputs, astype(bias, result.dtype), **product.attrs)


@layer("FullyConnected")
def _(
    result: Value, *, data: Value, weight: Value, bias: Value | None, no_bias: bool, **_how: Any
) -> Value | None:
    given = [data, weight] if bias is None or no_bias else [data, weight, bias]
    x, weight, *offset = (astype(part, result.dtype) for part in given)
    if result.ndim == 2:
        return gemm(result.type, as_matrix(x, 1), weight, *offset)
    if result.ndim < 2:
        return None
    product = matmul(x, swap_axes(weight))
    return product + offset[0] if offset else product


def _normalised(kind: str, x: Value, *parameters: Value, **attrs: float) -> Value:
    """In float32, as our statistics of float16 are."""
    inputs = [astype(part, FLOAT32) for part in (x, *parameters)]
    return astype(onnx(kind, *inputs, out=inputs[0].type, **attrs), x.dtype)


@layer("BatchNorm", "_contrib_SyncBatchNorm")
def _(
    _result: Value, *, data: Value, gamma: Value, eps: float, axis: int = 1, **how: Any
) -> Value | None:
    if not is_single(data) or as_axis(axis, data.ndim) != 1:
        return None
    gain = full_like(gamma, 1) if how["fix_gamma"] else gamma
    others = how["beta"], how["moving_mean"], how["moving_var"]
    return _normalised("BatchNormalization", data, gain, *others, epsilon=float(eps))


@layer("LayerNorm")
def _(
    _result: Value, *, data: Value, gamma: Value, beta: Value, axis: int, eps: float, **_how: Any
) -> Value | None:
    if not is_single(data):
        return None
    lines = move_axis(data, axis := as_axis(axis, data.ndim), -1)
    result = _normalised("LayerNormalization", lines, gamma, beta, epsilon=float(eps))
    return move_axis(result, -1, axis)


@layer("InstanceNorm")
def _(_result: Value, *, data: Value, gamma: Value, beta: Value, eps: float) -> Value | None:
    if not is_single(data):
        return None
    return _normalised("InstanceNormalization", data, gamma, beta, epsilon=float(eps))


@layer("GroupNorm", "_npx_group_norm")
def _(
    _result: Value,
    *,
    data: Value,
    gamma: Value,
    beta: Value,
    num_groups: int,
    eps: float,
    **_how: Any,
) -> Value | None:
    if data.dtype != FLOAT32 or not is_static(*gamma.shape):
        return None
    shape = data.shape[0], num_groups, data.shape[1] // num_groups * math.prod(data.shape[2:])
    is_by_group = gamma.shape == (num_groups,)
    own = (gamma, beta) if is_by_group else (filled((num_groups,), n, FLOAT32) for n in (1, 0))
    groups = _normalised(
        "InstanceNormalization", reshape(data, shape=shape), *own, epsilon=float(eps)
    )
    result = reshape(groups, shape=data.shape)
    gain, shift = (along(astype(x, FLOAT32), 1, data.ndim) for x in (gamma, beta))
    return result if is_by_group else result * gain + shift


@layer("LRN")
def _(
    _result: Value, *, data: Value, alpha: float, beta: float, knorm: float, nsize: int
) -> Value | None:
    if not is_single(data) or data.ndim != 4 or min(alpha, beta) <= 0:
        return None
    attrs = {"alpha": float(alpha), "beta": float(beta), "bias": float(knorm), "size": int(nsize)}
    return _normalised("LRN", data, **attrs)


@layer("Pooling")
def _(
    result: Value, *, data: Value, pool_type: str, layout: str | None, **how: Any
) -> Value | None:
    if not is_single(data) or (layout or "NC")[1] != "C":
        return None
    if how["global_pool"]:
        kind = {"avg": "GlobalAveragePool", "max": "GlobalMaxPool"}.get(pool_type)
        return onnx(kind, data, out=result.type) if kind else None
    if pool_type != "avg" or how["pooling_convention"] != "valid":
        return None
    kernel, stride, pad = (
        per_axis(name, how[name], data.ndim - 2, least)
        for name, least in (("kernel", 1), ("stride", 1), ("pad", 0))
    )
    margins, counted = tuple((n, n) for n in pad), int(how["count_include_pad"] != 0)
    return pooled("AveragePool", data, kernel, stride, margins, count_include_pad=counted)


@layer("LeakyReLU")
def _(
    _result: Value, *, data: Value, gamma: Value | None, act_type: str, slope: float, **_how: Any
) -> Value | None:
    if not is_single(data):
        return None
    match act_type:
        case "leaky" | "elu":
            return each("Elu" if act_type == "elu" else "LeakyRelu", data, alpha=float(slope))
        case "selu":
            return each("Selu", data)
        case "prelu" if gamma is not None and gamma.ndim == 1 < data.ndim:
            slopes = along(astype(gamma, data.dtype), 0, data.ndim - 1)
            return onnx("PRelu", data, slopes, out=data.type)
        case "gelu" | "gelu_erf":  # In the form that runtimes look for.
            return data * (erf(data / math.sqrt(2)) + 1) * 0.5
    return None


# For each mode: the operator, which of our gates each of its own is, and its attributes.
_CELLS: dict[str, tuple[str, Sequence[int], dict[str, int]]] = {
    "lstm": ("LSTM", (0, 3, 1, 2), {}),
    "gru": ("GRU", (1, 0, 2), {"linear_before_reset": 1}),
    "rnn_tanh": ("RNN", (0,), {}),
    "rnn_relu": ("RNN", (0,), {}),
}
_NOT_IN_ONNX = "projection_size", "lstm_state_clip_min", "lstm_state_clip_max"


def _cells(network: Network, parameters: Value, features: int) -> list[dict[str, Value]]:
    """The weights of each cell by name, with the gates in ONNX's order."""
    layout, size = list(network.shapes(features)), network.state_size
    rows = stored(
        numpy.add.outer(numpy.multiply(_CELLS[network.mode][1], size), range(size)).ravel()
    )
    parts = cut(parameters, axis=0, lengths=tuple(math.prod(shape) for *_, shape in layout))
    cells: list[dict[str, Value]] = [{} for _ in range(network.num_layers * network.directions)]
    for (cell, name, shape), part in zip(layout, parts, strict=True):
        cells[cell][name] = take(reshape(part, shape=shape), rows, axis=0)
    return cells


@layer("RNN")
def _(result: Value, *, data: Value, parameters: Value, **how: Any) -> list[Value] | None:
    is_special = how["use_sequence_length"] or any(how[name] is not None for name in _NOT_IN_ONNX)
    if result.dtype != FLOAT32 or is_special or not is_static(data.shape[2]):
        return None
    network = Network(*(how[name] for name in Network._fields))
    (kind, _, attrs), ways, size = _CELLS[network.mode], network.directions, network.state_size
    steps, batch, features = (x := astype(data, FLOAT32)).shape
    cells = _cells(network, astype(parameters, FLOAT32), features)
    states = [astype(how[name], FLOAT32) for name in network.state_shapes(batch)]
    options: dict[str, Any] = {**attrs, "direction": "bidirectional" if ways == 2 else "forward"}
    if network.mode == "rnn_relu":
        options["activations"] = ["Relu"] * ways
    last = TensorType((ways, batch, size), FLOAT32)
    out, finals = [last._replace(shape=(steps, *last.shape)), *[last] * len(states)], []
    for first in range(0, len(cells), ways):
        own = {name: stack([c[name] for c in cells[first : first + ways]], 0) for name in cells[0]}
        weights = own["i2h"], own["h2h"], concatenate(own["i2h_bias"], own["h2h_bias"], axis=1)
        # A state for no samples stands for zeros.
        starts = (
            None if s.shape[1] == 0 else narrow(s, axis=0, start=first, length=ways) for s in states
        )
        x, *ends = several(kind, x, *weights, None, *starts, out=out, hidden_size=size, **options)
        x = reshape(swap_axes(x, 1, 2), shape=(steps, batch, ways * size))
        finals.append(ends)
    ends = [concatenate(*parts, axis=0) for parts in zip(*finals, strict=True)]
    return [x, *ends] if how["state_outputs"] else [x]
