"""The functions of `mx.np` that are made of built-in ops. The rest run on official NumPy."""

from opgraft._frontend.numeric import (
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
)

__all__ = [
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
]
