"""The neutral ops, which have no front end's conventions. Each family keeps its ops whole:
kernel, type rule, gradient, decomposition and samples.

Operands that meet in an op already have one dtype, and axes are counted from the front.
"""

from opgraft._ops import (
    create,
    elementwise,
    gather,
    index,
    linalg,
    nn,
    order,
    random,
    reduce,
    shape,
    sparse,
)

__all__ = [
    "create",
    "elementwise",
    "gather",
    "index",
    "linalg",
    "nn",
    "order",
    "random",
    "reduce",
    "shape",
    "sparse",
]
