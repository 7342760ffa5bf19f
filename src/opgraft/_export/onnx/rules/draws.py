"""Random numbers. The runtime draws each key, and all else is hashed from that."""

from __future__ import annotations

import math

from opgraft._core.types import FLOAT16, FLOAT64, DType, Shape, TensorType
from opgraft._export.onnx.nodes import RANDOM_ONNX, rule, several
from opgraft._graph.ir import Value
from opgraft._ops.elementwise import astype, log, minimum, sin, sqrt
from opgraft._ops.index import unstack
from opgraft._ops.random import draw_key, random_bits, standard

_KINDS_OF_BITS = 2.0**32


@rule(draw_key)
def _(out: TensorType) -> Value:
    how = {"shape": list(out.shape), "high": _KINDS_OF_BITS, "dtype": FLOAT64}
    (draws,) = several("RandomUniform", out=[out._replace(dtype=FLOAT64)], op=RANDOM_ONNX, **how)
    return astype(draws, out.dtype)


@rule(standard)
def _(_out: TensorType, key: Value, *, family: str, shape: Shape, dtype: DType) -> Value | None:
    bits = astype(random_bits(key, shape=(2, *shape)), FLOAT64)
    first, second = unstack((bits + 0.5) / _KINDS_OF_BITS, axis=0, count=2)
    match family:
        case "random":  # Rounding must not reach 1.
            return astype(minimum(first, 1 - 2.0 ** (-11 if dtype == FLOAT16 else -24)), dtype)
        case "standard_exponential":
            return astype(-log(first), dtype)
        case "standard_normal":
            return astype(sqrt(-2 * log(first)) * sin(math.tau * second), dtype)
    return None
