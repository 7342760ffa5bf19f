"""The functions of `mx.np` that are made of built-in ops. The rest run on official NumPy."""

from opgraft._frontend.numeric import (
    creation,
    elementwise,
    products,
    random,
    reductions,
    selection,
    shapes,
)

__all__ = ["creation", "elementwise", "products", "random", "reductions", "selection", "shapes"]
