"""Sparse arrays: their classes, their constructors and their operators."""

import numpy as _numpy

from opgraft._interface import namespace as _namespace
from opgraft._interface.sparse_arrays import INDEX_PARTS as _INDEX_PARTS
from opgraft._interface.sparse_arrays import BaseSparseNDArray, CSRNDArray, RowSparseNDArray  # noqa: F401
from opgraft._operators.classic.sparse_creation import array, csr_matrix, row_sparse_array, zeros  # noqa: F401

__getattr__ = _namespace.publish(__name__, "nd.sparse")
empty = zeros
_STORAGE_AUX_TYPES = {stype: [_numpy.int64] * len(parts) for stype, parts in _INDEX_PARTS.items()}
