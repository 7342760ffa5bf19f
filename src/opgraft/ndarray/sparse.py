"""Sparse arrays: their classes, their constructors and their operators."""

from typing import TYPE_CHECKING as _TYPE_CHECKING

import numpy as _numpy

from opgraft._interface import namespace as _namespace
from opgraft._interface.sparse_arrays import INDEX_PARTS as _INDEX_PARTS
from opgraft._interface.sparse_arrays import BaseSparseNDArray as BaseSparseNDArray
from opgraft._interface.sparse_arrays import CSRNDArray as CSRNDArray
from opgraft._interface.sparse_arrays import RowSparseNDArray as RowSparseNDArray
from opgraft._operators.classic.sparse_creation import array as array
from opgraft._operators.classic.sparse_creation import csr_matrix as csr_matrix
from opgraft._operators.classic.sparse_creation import row_sparse_array as row_sparse_array
from opgraft._operators.classic.sparse_creation import zeros as zeros

if _TYPE_CHECKING:
    from opgraft._stubs.ndarray_sparse import *  # noqa: F403

_namespace.publish(__name__, "nd.sparse")
empty = zeros
_STORAGE_AUX_TYPES = {stype: [_numpy.int64] * len(parts) for stype, parts in _INDEX_PARTS.items()}
