"""All that the rest of opgraft uses of this back end: regions, routines, and a few kernels."""

from opgraft._cpu.arithmetic import supports
from opgraft._cpu.recursive import recursive_filter
from opgraft._cpu.region import compiled, is_native, plan, sealed
from opgraft._cpu.routines.executable import Executable
from opgraft._cpu.sparse import add_scaled, csr_dot, pattern_product

__all__ = [
    "Executable",
    "add_scaled",
    "compiled",
    "csr_dot",
    "is_native",
    "pattern_product",
    "plan",
    "recursive_filter",
    "sealed",
    "supports",
]
