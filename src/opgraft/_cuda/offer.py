"""All that the rest of opgraft uses of this back end: regions, devices, and CuPy's functions."""

from opgraft._cuda.gpu import Gpu, count
from opgraft._cuda.libraries import counterpart, csr_matrix
from opgraft._cuda.region import compiled, is_native, plan

__all__ = ["Gpu", "compiled", "count", "counterpart", "csr_matrix", "is_native", "plan"]
