"""The neutral ops, which have no front end's conventions. Each family keeps its ops whole:
kernel, type rule, gradient, decomposition and samples.

Operands that meet in an op already have one dtype, and axes are counted from the front.
"""

from opgraft._ops import (
    chain,
    convolution,
    create,
    elementwise,
    fourier,
    gather,
    index,
    linalg,
    matching,
    nn,
    norms,
    order,
    pooling,
    random,
    reduce,
    regions,
    shape,
    sliding,
    sparse,
    special,
    strided,
)

__all__ = [
    "chain",
    "convolution",
    "create",
    "elementwise",
    "fourier",
    "gather",
    "index",
    "linalg",
    "matching",
    "nn",
    "norms",
    "order",
    "pooling",
    "random",
    "reduce",
    "regions",
    "shape",
    "sliding",
    "sparse",
    "special",
    "strided",
]
