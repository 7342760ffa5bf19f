"""The neutral ops, which have no front end's conventions. Each family keeps its ops whole:
kernel, type rule, gradient, decomposition and samples.

Operands that meet in an op already have one dtype, and axes are counted from the front.
"""

from opgraft._ops import (
    create,
    elementwise,
    factorizations,
    fourier,
    gather,
    index,
    linalg,
    matrices,
    nn,
    order,
    random,
    reduce,
    shape,
    solvers,
    sparse,
    spectra,
)

__all__ = [
    "create",
    "elementwise",
    "factorizations",
    "fourier",
    "gather",
    "index",
    "linalg",
    "matrices",
    "nn",
    "order",
    "random",
    "reduce",
    "shape",
    "solvers",
    "sparse",
    "spectra",
]
