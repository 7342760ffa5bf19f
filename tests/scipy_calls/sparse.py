"""A matrix may be a constant, a global or an argument, or be built from values that have a
gradient. Both the `_array` and the `_matrix` classes are covered, in the formats CSR, CSC, COO, DIA
and BSR. One in LIL or DOK must be a constant that the function makes, or `jit` leaves it to Python.

- A product in CSR, CSC or COO, and `spsolve` in the first two, read the whole matrix in every call.
  A graph that builds or converts a matrix is [tied](#values-that-a-graph-is-tied-to) to the
  patterns that it starts from.
- A matrix that is computed in a graph, or that has a gradient, keeps storing values that are zero.
- `spsolve` keeps its factorization for the gradient, and for later calls with the same matrix.
- A result that is a `numpy.matrix` has no gradient.
- The gradient is in the stored values, so pass those to `grad` and build the matrix inside.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

draw = np.random.default_rng(6).normal
V, X, VALUES = draw(size=4), draw(size=(4, 2)), draw(size=8) + 3
ROWS, COLUMNS = np.array([0, 3, 1, 2, 0, 1, 3, 0]), np.array([0, 3, 1, 2, 2, 0, 1, 2])
DENSE = (draw(size=(3, 4)) * (draw(size=(3, 4)) > -0.3)).astype("float32")
FORMATS = [sparse.csr_array(DENSE).asformat(x) for x in ("csr", "csc", "coo", "dia", "bsr")]
OLD = sparse.csr_matrix(DENSE)


def built(values, cls=sparse.csr_array):
    """One of its places is given twice."""
    return cls((values, (ROWS, COLUMNS)), shape=(4, 4))


def from_parts(values, x):
    return sparse.csc_array((values[:5], [2, 0, 1, 1, 3], [0, 2, 2, 4, 5])) @ x


def from_constants(x):
    steps = sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(2, 2))
    table = sparse.lil_array((4, 4))
    table[0, 3] = 2
    return (sparse.kron(steps, sparse.eye(2)) + table).tocsr() @ x, table @ x


def refilled(values, x):
    matrix = OLD.astype(float)
    turned = matrix.T
    matrix.data[:3] = values[:3]
    matrix *= values[3]
    return turned @ x[:3]


def diffused(values, x):
    slopes = sparse.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(3, 4))
    return spsolve(
        sparse.eye_array(4) + (slopes.T @ sparse.diags_array(values[:3]) @ slopes).tocsc(), x
    )


def dense(function):
    return lambda values: function(built(values)).toarray(), (VALUES,)


CALLS = {
    "sparse.__matmul__": (lambda v, x: [(a @ v, a @ x) for a in FORMATS], (V, X)),
    "sparse.__matmul__ constants": (from_constants, (V,)),
    "sparse.__matmul__ sparse": dense(lambda a: FORMATS[2] @ a),
    "sparse.__rmatmul__": (lambda v, x: [(v[:3] @ a, x[:3].T @ a) for a in FORMATS], (V, X)),
    "sparse.__mul__": (lambda v: (OLD * v, v[:3] * OLD, (2 * OLD * v[0]) @ v), (V,)),
    "sparse.dot": (lambda values, x: built(values, sparse.coo_matrix).dot(x), (VALUES, X)),
    "sparse.linalg.spsolve": (lambda values, x: spsolve(built(values), x), (VALUES, X)),
    "sparse.linalg.spsolve assembled": (diffused, (VALUES, V)),
    "sparse.csr_array": (lambda values, v: built(values) @ v, (VALUES, V)),
    "sparse.csr_array refilled": (refilled, (VALUES, X)),
    "sparse.csc_array": (from_parts, (VALUES, X)),
    "sparse.coo_array": (lambda values, v: v @ built(values, sparse.coo_array), (VALUES, V)),
    "sparse.dia_array": (lambda x, v: sparse.dia_array((x.T, [0, -2]), (4, 4)).T @ v, (X, V)),
    "sparse.diags": (lambda v: sparse.diags([v[1:], -2.0], [1, 0], (4, 4), "csr") @ v, (V,)),
    "sparse.diags_array": (lambda v: sparse.diags_array(v) @ v, (V,)),
    "sparse.kron": dense(lambda a: sparse.kron(a, OLD)),
    "sparse.block_array": dense(lambda a: sparse.block_array([[a, None], [FORMATS[1], a[:3]]])),
    "sparse.vstack": dense(lambda a: sparse.vstack([a, FORMATS[0]])),
    "sparse.triu": dense(lambda a: sparse.triu(a, 1)),
    "sparse.__getitem__": dense(lambda a: a[[0, 3]][:, 1:]),
    "sparse.__add__": dense(lambda a: a.T + a / 2 - abs(-a).tocoo()),
    "sparse.multiply": (lambda values, v: built(values).multiply(v) @ v, (VALUES, V)),
    "sparse.tocsc": (lambda values: built(values, sparse.coo_array).tocsc().data, (VALUES,)),
    "sparse.sum": (lambda values: (built(values).sum(), built(values).sum(axis=0)), (VALUES,)),
    "sparse.issparse": (lambda v: v * sparse.issparse(OLD) * OLD.nnz + sparse.issparse(v), (V,)),
    "sparse.toarray": dense(lambda a: a),
    "sparse.T": (lambda values, x: built(values).T @ x, (VALUES, X)),
    "sparse.diagonal": (lambda values: built(values).diagonal(), (VALUES,)),
}
