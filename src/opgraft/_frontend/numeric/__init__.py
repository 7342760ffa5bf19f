"""The functions of `mx.np` that are made of built-in ops. The rest run on official NumPy."""

from opgraft._frontend.numeric import (
    arranging,
    callbacks,
    creation,
    einsum,
    elementwise,
    fourier,
    linalg,
    multilinear,
    norms,
    products,
    random,
    reductions,
    selection,
    shapes,
    special,
    statistics,
)

__all__ = [
    "arranging",
    "callbacks",
    "creation",
    "einsum",
    "elementwise",
    "fourier",
    "linalg",
    "multilinear",
    "norms",
    "products",
    "random",
    "reductions",
    "selection",
    "shapes",
    "special",
    "statistics",
]
