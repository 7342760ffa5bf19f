"""The gradients of the functions that run on official NumPy, by family. See `registry`."""

from opgraft._graft.numpy.families import (
    grids,
    polynomials,
    rearrangements,
    selections,
    statistics,
    steps,
    ufuncs,
)
from opgraft._graft.numpy.families.registry import MEMBERS, Known, on_core_arrays

__all__ = [
    "MEMBERS",
    "Known",
    "grids",
    "on_core_arrays",
    "polynomials",
    "rearrangements",
    "selections",
    "statistics",
    "steps",
    "ufuncs",
]
