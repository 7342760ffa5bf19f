"""Sparse arrays: their classes, their constructors and their operators."""

import numpy as _numpy

from opgraft._frontend import namespace as _namespace
from opgraft._frontend.sparse_arrays import INDEX_PARTS as _INDEX_PARTS
from opgraft._frontend.sparse_arrays import (  # noqa: F401
    BaseSparseNDArray,
    CSRNDArray,
    RowSparseNDArray,
)
from opgraft._frontend.sparse_creation import (  # noqa: F401
    array,
    csr_matrix,
    row_sparse_array,
    zeros,
)

__getattr__ = _namespace.publish(__name__, "nd.sparse")
empty = zeros
_STORAGE_AUX_TYPES = {stype: [_numpy.int64] * len(parts) for stype, parts in _INDEX_PARTS.items()}
