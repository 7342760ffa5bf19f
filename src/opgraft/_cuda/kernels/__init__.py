"""GPU kernels for the built-in ops whose own would be wrong, or would not run, on CuPy's arrays."""

from opgraft._cuda.kernels import draws, elementwise, indexing, linalg, reductions

__all__ = ["draws", "elementwise", "indexing", "linalg", "reductions"]
