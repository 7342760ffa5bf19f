"""How each op is said in ONNX, by family.

A rule keeps to the dtypes for which ONNX Runtime has kernels, where a cast or a formula allows it.
"""

from opgraft._export.onnx.rules import (
    arithmetic,
    control,
    detection,
    draws,
    functions,
    indexing,
    layers,
    order,
    products,
    reductions,
    shapes,
    windows,
)

__all__ = [
    "arithmetic",
    "control",
    "detection",
    "draws",
    "functions",
    "indexing",
    "layers",
    "order",
    "products",
    "reductions",
    "shapes",
    "windows",
]
