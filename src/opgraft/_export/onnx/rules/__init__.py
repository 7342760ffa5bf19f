"""How each op is said in ONNX, by family. Importing this enters the rules in their tables.

A rule keeps to the dtypes for which ONNX Runtime has kernels, where a cast or a formula allows it.
"""

from opgraft._export.onnx.rules import (  # noqa: F401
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
