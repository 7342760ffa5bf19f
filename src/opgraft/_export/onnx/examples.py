"""The inputs on which a model is traced, and comparing it with its file on them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import suppress

import numpy

from opgraft._core.array import Array, quietly
from opgraft._core.errors import MXNetError
from opgraft._core.pullback import array_of
from opgraft._core.types import FLOAT64, DType, Shape
from opgraft._export.onnx.tracing import Pattern, Source, dense

_ONLY_FATAL = 4  # ONNX Runtime's level of logging. It raises its errors anyway.


def made_up(shape: Shape, dtype: DType) -> Array:
    """Values that most operators accept: floats are positive, and as positions are 0."""
    return array_of(numpy.random.default_rng(0).uniform(0.1, 0.9, shape).astype(dtype))


def batched(examples: Mapping[str, Array]) -> dict[str, Pattern]:
    """Their shapes, with the first axis variable."""
    return {name: (None, *x.actual_shape[1:])[: x.ndim] for name, x in examples.items()}


def largest_difference(
    path: str, source: Source, examples: Mapping[str, Array], others: Mapping[str, Array]
) -> float:
    """Between ONNX Runtime's results and ours: on the examples, and on others if we take those."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = _ONLY_FATAL
    trials = [(examples, source.function(examples))]
    with suppress(MXNetError):
        trials.append((others, source.function(others)))
    try:
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        runs = [session.run(None, {k: dense(x.data) for k, x in xs.items()}) for xs, _ in trials]
    except Exception as error:  # Its errors have no class in common.
        raise MXNetError(f"{path} was written, but ONNX Runtime cannot run it: {error}") from None
    return max(
        quietly(_difference, theirs, dense(ours.data))
        for run, (_, results) in zip(runs, trials, strict=True)
        for theirs, ours in zip(run, results.values(), strict=True)
    )


def doubled(examples: Mapping[str, Array], patterns: Mapping[str, Pattern]) -> dict[str, Array]:
    """The examples twice over, where the first axis is variable."""
    batches = {n for pattern in patterns.values() for n in pattern[:1] if isinstance(n, str)}
    return {
        name: array_of(numpy.tile(dense(x.data), [1 + (n in batches) for n in patterns[name]]))
        for name, x in examples.items()
    }


def _difference(theirs: numpy.ndarray, ours: numpy.ndarray) -> float:
    if (theirs.shape, theirs.dtype) != (ours.shape, ours.dtype):
        return math.inf
    is_same = (theirs == ours) | (numpy.isnan(theirs) & numpy.isnan(ours))
    gaps = numpy.where(is_same, 0, abs(theirs.astype(FLOAT64) - ours))
    return float(numpy.where(numpy.isnan(gaps), math.inf, gaps).max(initial=0))
