"""The library of a program, in plain NumPy and SciPy."""

import functools
from types import SimpleNamespace

import numpy
from numpy.lib.stride_tricks import sliding_window_view
from references import REFERENCES
from scipy import special

from opgraft._core.op import BUILT_IN
from opgraft._core.storage import is_sparse, stored_as, takes_any_storage
from opgraft._core.types import leaves, map_leaves
from opgraft._ops.samples import Stored

_FLOATS = ("float16", "float32", "float64")


def _windows(x, kernel, stride, pad, padding=0, dilate=None):
    """Of shape (batch, channels, *places, *taps)."""
    dilate = dilate or [1] * len(kernel)
    padded = numpy.pad(x, [(0, 0), (0, 0), *((n, n) for n in pad)], constant_values=padding)
    spans = [(n - 1) * d + 1 for n, d in zip(kernel, dilate, strict=True)]
    every = sliding_window_view(padded, spans, range(2, x.ndim))
    return every[:, :, *(slice(None, None, step) for step in (*stride, *dilate))]


def convolution(x, weight, *, kernel, stride, pad, dilate, num_filter, num_group, no_bias):
    windows = _windows(x, kernel, stride, pad, dilate=dilate)
    places, taps = "hw"[: len(kernel)], "ij"[: len(kernel)]
    formula = f"nc{places}{taps},fc{taps}->nf{places}"
    groups = zip(numpy.split(windows, num_group, 1), numpy.split(weight, num_group), strict=True)
    return numpy.concatenate([numpy.einsum(formula, *group) for group in groups], 1)


def pooling(x, *, pool_type, kernel, stride, pad):
    windows = _windows(x, kernel, stride, pad, -numpy.inf if pool_type == "max" else 0)
    reduce = {"max": numpy.max, "avg": numpy.mean, "sum": numpy.sum}[pool_type]
    return reduce(windows, tuple(range(x.ndim, windows.ndim)))


def _standardized(x, gain, shift, axis, over, eps):
    along = [-1 if each == axis else 1 for each in range(x.ndim)]
    centred = x - x.mean(over, keepdims=True)
    spread = numpy.sqrt((centred * centred).mean(over, keepdims=True) + eps)
    return centred / spread * gain.reshape(along) + shift.reshape(along)


def batch_norm(x, gain, shift, _mean, _variance, *, axis, fix_gamma, eps):
    return _standardized(x, gain, shift, axis, tuple(set(range(x.ndim)) - {axis}), eps)


def _shifted(x, axis):
    return x - x.max(axis, keepdims=True, initial=-numpy.inf)


def softmax(x, axis):
    powers = numpy.exp(_shifted(x, axis))
    return powers / powers.sum(axis, keepdims=True)


def log_softmax(x, axis):
    shifted = _shifted(x, axis)
    return shifted - numpy.log(numpy.exp(shifted).sum(axis, keepdims=True))


_EXTENSIONS = SimpleNamespace(
    relu=lambda x: numpy.maximum(x, 0),
    sigmoid=special.expit,
    erf=special.erf,
    erfinv=special.erfinv,
    gammaln=special.gammaln,
    softmax=softmax,
    log_softmax=log_softmax,
    convolution=convolution,
    pooling=pooling,
    batch_norm=batch_norm,
    layer_norm=lambda x, gain, shift, axis, eps: _standardized(x, gain, shift, axis, axis, eps),
    fully_connected=lambda x, weight, bias, **_how: x @ weight.T + bias,
)
_CLASSIC = SimpleNamespace(
    round=lambda x: numpy.copysign(numpy.trunc(x) + numpy.sign(x) * (abs(x) % 1 >= 0.5), x),
    rsqrt=lambda x: 1 / numpy.sqrt(x),
    softsign=lambda x: x / (1 + abs(x)),
    smooth_l1=lambda x, scalar: numpy.where(abs(x) < 1, x * x / 2, abs(x) - 0.5),
    LeakyReLU=lambda x, slope: numpy.where(x > 0, x, x * slope),
    stop_gradient=lambda x: x,
    broadcast_greater=lambda x, y: (x > y).astype(x.dtype),
    take=lambda x, positions, axis: numpy.take(x, positions, axis, mode="clip"),
    max=numpy.max,
    min=numpy.min,
    slice_axis=lambda x, axis, begin, end: x[*[slice(None)] * axis, begin:end],
)
_SPARSE = SimpleNamespace(
    dot=lambda x, y, transposed: (x.T if transposed else x) @ y,
    scaled=lambda x, stype: x * 2,
    added=lambda x, y, stype: x + y,
    retained=lambda x: numpy.vstack([x[0], numpy.zeros_like(x[1:])]),
)
_CUSTOM = SimpleNamespace(
    classic=lambda x: x * x + x,
    host=numpy.sin,
    inline=lambda x, y: numpy.tanh(x) * y,
)
_CONTROL = SimpleNamespace(
    cond=lambda x: numpy.sin(x) if (x > 0).sum() % 2 else x * 2,
    running_sum=lambda x: numpy.cumsum(x, 0),
)


def _typed(function, default, is_numpys):
    """With opgraft's documented dtypes: floats are as wide as the widest given, or the default."""

    def call(*args, **kwargs):
        result = function(*args, **kwargs)
        if not (is_numpys and isinstance(result, numpy.ndarray | numpy.generic)):
            result = numpy.array(result, order="C")
        if result.dtype.kind != "f":
            return result
        given = [x.dtype for x in leaves(args) if hasattr(x, "dtype")]
        floats = [numpy.finfo(dtype).dtype for dtype in given if dtype.kind in "fc"]
        if floats:
            return result.astype(numpy.result_type(*floats), copy=False)
        if result.dtype == "float16":  # NumPy's choice for the smallest integers.
            args = map_leaves(lambda x: x.astype(default) if hasattr(x, "dtype") else x, args)
            result = function(*args, **kwargs)
        return result.astype(default)

    return call


class _Typed:
    def __init__(self, module, default, is_numpys):
        self._module, self._options = module, (default, is_numpys)

    def __getattr__(self, name):
        found = getattr(self._module, name)
        if name in ("astype", "array"):  # These are told their dtype.
            typed = found
        elif name == "reciprocal":  # NumPy's would round to an integer.
            typed = _typed(lambda x: 1 / x, *self._options)
        else:
            typed = (_typed if callable(found) else _Typed)(found, *self._options)
        setattr(self, name, typed)
        return typed


def with_constants(operands, arrays):
    """A sample's operands, given those that are drawn."""
    supply = iter(arrays)
    given = [next(supply) if callable(operand) else operand for operand in operands]
    pairs = zip(operands, given, strict=True)
    return [operand.holding(x) if isinstance(operand, Stored) else x for operand, x in pairs]


def _sample(name, number, *arrays):
    """For most ops this is their own kernel, and so no independent answer."""
    op = BUILT_IN[name]
    operands, attrs = op.samples[number]
    inputs = with_constants(operands, arrays)
    if not takes_any_storage(op):
        inputs = [x.dense() if is_sparse(x) else x for x in inputs]
    result = REFERENCES.get(name, op.kernel)(*inputs, **attrs)
    results = result if op.multiple else [result]
    return [numpy.array(stored_as(each, "default"), order="C") for each in results]


@functools.cache
def library(is_wide=False):
    """A wide library computes all floats in double precision, for finite differences."""
    floats = {name: "float64" if is_wide else name for name in _FLOATS}
    modules = {
        "np": numpy,
        "npx": _EXTENSIONS,
        "nd": _CLASSIC,
        "sparse": _SPARSE,
        "custom": _CUSTOM,
        "control": _CONTROL,
    }
    return {
        **floats,
        **{
            name: _Typed(module, floats["float32"], module is numpy)
            for name, module in modules.items()
        },
        "sample": _sample,
        "block": lambda function: function,
        "noise": lambda x: numpy.full_like(x, 0.5),  # Only its shape and dtype mean anything.
    }
