"""The functions of `mx.np` that are made of built-in ops, and so need no gradient of their own.

The rest run on official NumPy, and have their gradients in `_graft/numpy/families`.
"""

from opgraft._operators.numpy import (  # noqa: F401  (They fill the table.)
    arranging,
    callbacks,
    constraints,
    creation,
    diagonals,
    distributions,
    einsum,
    elementwise,
    fourier,
    linalg,
    memory,
    multilinear,
    multivariate,
    norms,
    products,
    random,
    reductions,
    selection,
    shapes,
    statistics,
)
