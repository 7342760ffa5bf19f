"""Linear algebra, on stacks of matrices."""

from opgraft._ops.linalg import factorizations, matrices, products, solvers, spectra

__all__ = ["factorizations", "matrices", "products", "solvers", "spectra"]
