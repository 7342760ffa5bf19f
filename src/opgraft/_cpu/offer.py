"""All that the rest of opgraft uses of this back end: regions, and two kernels for sparse data."""

from opgraft._cpu.region import compiled, is_native, plan
from opgraft._cpu.sparse import add_scaled, csr_dot

__all__ = ["add_scaled", "compiled", "csr_dot", "is_native", "plan"]
