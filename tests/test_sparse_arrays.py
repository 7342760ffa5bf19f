"""Making sparse arrays, looking at them and writing to them."""

import copy
import pickle

import numpy
import pytest
import scipy.sparse
from support import assert_close, variable

import opgraft as mx
from opgraft import autograd, nd
from opgraft.base import MXNetError
from opgraft.ndarray import sparse

MATRIX = numpy.array([[0, 2, 0, 3], [0, 0, 0, 0], [-1, 0, 5, 0]], "float32")
PARTS = [2, 3, -1, 5], [1, 3, 0, 2], [0, 2, 2, 4]
CLASSES = {"default": nd.NDArray, "csr": sparse.CSRNDArray, "row_sparse": sparse.RowSparseNDArray}
each_format = pytest.mark.parametrize("stype", ["csr", "row_sparse"])


@pytest.mark.parametrize(
    "source",
    [
        PARTS,
        tuple(map(nd.array, PARTS)),
        ([5, 1, 3, -1, 1], ([2, 0, 0, 2, 0], [2, 1, 3, 0, 1])),
        MATRIX,
        MATRIX.tolist(),
        nd.array(MATRIX),
        nd.array(MATRIX).tostype("row_sparse"),
        scipy.sparse.csr_matrix(MATRIX),
        scipy.sparse.coo_array(MATRIX),
        scipy.sparse.csr_array((numpy.float32([3, 1, 1, 5, -1]), [3, 1, 1, 2, 0], [0, 3, 3, 5])),
    ],
)
def test_every_source_gives_the_same_csr_matrix(source):
    x = sparse.csr_matrix(source)
    x.check_format()
    assert (type(x), x.stype, x.shape, x.dtype) == (CLASSES["csr"], "csr", (3, 4), numpy.float32)
    assert (x.data.tolist(), x.indices.tolist(), x.indptr.tolist()) == PARTS
    assert x.indices.dtype == x.indptr.dtype == numpy.int64
    assert_close(x, MATRIX)


@pytest.mark.parametrize(
    "source", [(MATRIX[::2], [0, 2]), MATRIX, nd.array(MATRIX), sparse.csr_matrix(MATRIX)]
)
def test_every_source_gives_the_same_row_sparse_array(source):
    x = sparse.row_sparse_array(source)
    assert (type(x), x.indices.tolist()) == (CLASSES["row_sparse"], [0, 2])
    assert_close(x.data, MATRIX[::2])
    assert_close(x, MATRIX)


def test_a_constructor_keeps_the_dtype_of_an_array_unless_told():
    doubles = scipy.sparse.csr_matrix(MATRIX.astype("float64"))
    assert nd.array(doubles).dtype == sparse.array(doubles).dtype == numpy.float64
    assert nd.array(doubles, dtype="float16").dtype == numpy.float16
    assert sparse.row_sparse_array((numpy.ones((1, 2), "int32"), [4])).dtype == numpy.int32


@each_format
def test_zeros_store_nothing(stype):
    constructor = sparse.csr_matrix if stype == "csr" else sparse.row_sparse_array
    full = nd.array(MATRIX).tostype(stype)
    made = sparse.zeros(stype, (3, 4)), nd.zeros((3, 4), stype=stype), constructor((3, 4))
    for x in *made, sparse.empty(stype, (3, 4)), full.zeros_like():
        assert (x.stype, x.data.size) == (stype, 0)
        assert_close(x, numpy.zeros((3, 4)))


@pytest.mark.parametrize("dtype", ["float16", "float64", "int32", "bool"])
@pytest.mark.parametrize("first", CLASSES)
@pytest.mark.parametrize("second", CLASSES)
def test_conversion_keeps_values_and_dtype(first, second, dtype):
    x = nd.cast_storage(nd.array(MATRIX, dtype=dtype).tostype(first), second)
    assert (type(x), x.asnumpy().dtype) == (CLASSES[second], dtype)
    assert (x.asnumpy() == MATRIX.astype(dtype)).all()


def test_scipy_and_the_parts_are_copied_both_ways():
    source = scipy.sparse.csr_matrix(MATRIX)
    x = sparse.csr_matrix(source)
    source.data[:] = x.asscipy().data[:] = x.data[:] = x.indices[:] = 1
    assert_close(x.asscipy().toarray(), MATRIX)


def test_indices_on_shared_memory_cannot_change_after_they_were_checked():
    columns = numpy.array(PARTS[1])
    x = sparse.csr_matrix((PARTS[0], nd.from_numpy(columns), PARTS[2]), shape=(3, 4))
    columns[:] = 10**9
    assert_close(x, MATRIX)


@pytest.mark.parametrize(
    ("make", "parts", "complaint"),
    [
        (sparse.csr_matrix, ([1, 2], [0, 4], [0, 1, 1, 2]), "column index"),
        (sparse.csr_matrix, ([1, 2], [0, -1], [0, 1, 1, 2]), "column index"),
        (sparse.csr_matrix, ([1, 2], [0, 1], [1, 1, 1, 2]), "indptr"),
        (sparse.csr_matrix, ([1, 2], [0, 1], [0, 2, 1, 2]), "indptr"),
        (sparse.csr_matrix, ([1, 2], [0, 1], [0, 2]), "indptr"),
        (sparse.csr_matrix, ([1], [0, 1], [0, 1, 1, 2]), "one length"),
        (sparse.row_sparse_array, ([[1] * 4], [3]), "row index"),
        (sparse.row_sparse_array, ([[1] * 3], [0]), "one row for each"),
    ],
)
def test_a_malformed_array_can_be_inspected_but_not_used(make, parts, complaint):
    x = make(parts, shape=(3, 4))
    assert x.indices.tolist() == parts[1]
    dense = nd.ones((3, 4))
    for use in x.check_format, x.asnumpy, lambda: nd.dot(x, dense.T), lambda: dense.__iadd__(x):
        with pytest.raises(MXNetError, match=complaint):
            use()


def test_unsorted_indices_fail_the_check_and_still_give_the_right_values():
    columns = sparse.csr_matrix(([3, 2, 5, -1], [3, 1, 2, 0], PARTS[2]))
    rows = sparse.row_sparse_array((MATRIX[[2, 0, 0]] * [[1], [0.5], [0.5]], [2, 0, 0]))
    for x in columns, rows:
        with pytest.raises(MXNetError, match="ascend"):
            x.check_format()
        assert_close(x + x, 2 * MATRIX)


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        (lambda: nd.ones(3).tostype("csr"), "two dimensions"),
        (lambda: nd.ones(3).tostype("coo"), "'row_sparse'"),
        (lambda: sparse.csr_matrix(MATRIX, shape=(4, 4)), "shape"),
        (lambda: sparse.csr_matrix(([1], ([3], [0])), shape=(3, 4)), "outside"),
        (lambda: sparse.csr_matrix(([], [], [0, 0])), "shape"),
        (lambda: sparse.array(MATRIX), "tostype"),
        (lambda: sparse.csr_matrix(MATRIX)[3], "out of bounds"),
        (lambda: sparse.row_sparse_array(MATRIX).retain([3]), "retain"),
        (lambda: nd.dot(sparse.csr_matrix(MATRIX), nd.ones((3, 2))), "4 and 3"),
    ],
)
def test_a_mistake_is_explained(mistake, complaint):
    with pytest.raises(MXNetError, match=complaint):
        mistake()


@each_format
def test_copies_are_independent(stype):
    x = nd.array(MATRIX).tostype(stype)
    copies = x.copy(), x.copyto(mx.cpu()), nd.array(x), copy.deepcopy(x)
    copies += pickle.loads(pickle.dumps(x)), x.astype("float64")
    x *= 2
    for each in copies:
        assert type(each) is CLASSES[stype]
        assert_close(each, MATRIX)


@pytest.mark.parametrize("source_stype", CLASSES)
@pytest.mark.parametrize("stype", CLASSES)
def test_a_write_keeps_the_storage_type_of_its_target(stype, source_stype):
    source = nd.array(MATRIX).tostype(source_stype)
    targets = [nd.ones((3, 4)).tostype(stype) for _ in range(4)]
    targets[0][:] = source
    targets[1][:] = scipy.sparse.csr_matrix(MATRIX)
    source.copyto(targets[2])
    nd.identity(source, out=targets[3])
    for target in targets:
        assert target.stype == stype
        assert_close(target, MATRIX)


@each_format
def test_in_place_arithmetic(stype):
    x, dense = nd.array(MATRIX).tostype(stype), nd.ones((2, 3, 4))
    alias, view = x, dense[1]
    x += x
    x -= nd.array(MATRIX)
    x *= 3
    view -= x
    dense += x
    assert x is alias and x.stype == stype
    assert_close(dense, [1 + 3 * MATRIX, numpy.ones((3, 4))])


def test_writing_rows_leaves_copies_and_parts_alone():
    x = sparse.row_sparse_array(MATRIX)
    before, values = x.copy(), x.data
    x[[2]] = 8
    x[[1, -3]] = nd.array([[1], [2]])
    assert_close(x, numpy.repeat([[2], [1], [8]], 4, axis=1))
    assert_close(before, MATRIX)
    assert_close(values, MATRIX[::2])


def test_row_numbers_can_use_all_of_int64():
    x = sparse.row_sparse_array(([[1], [2], [3]], [2**62, 5, 2**62]), shape=(2**62 + 1, 1))
    assert (x.indices.tolist(), x.data.tolist()) == ([5, 2**62], [[2], [4]])


def test_retain_stores_exactly_the_rows_asked_for():
    kept = sparse.row_sparse_array(MATRIX).retain(nd.array([2, 1, 2]))
    assert kept.indices.tolist() == [1, 2]
    assert_close(kept, MATRIX * [[0], [1], [1]])


def test_a_row_of_a_csr_matrix_is_a_matrix():
    x = sparse.csr_matrix(MATRIX)
    assert [(row.stype, row.shape) for row in x] == [("csr", (1, 4))] * 3
    assert_close(x[-1], MATRIX[2:])


def test_gradients_pass_through_construction_and_parts():
    values = variable(PARTS[0], nd.array)
    with autograd.record():
        x = sparse.csr_matrix((values, *PARTS[1:]))
        loss = nd.dot(x, nd.arange(4)).sum() + (x.data**2).sum()
    loss.backward()
    assert_close(values.grad, numpy.add(PARTS[1], 2 * values.asnumpy()))


def test_dense_results_follow_numpy_mode():
    mx.npx.set_np()
    x = mx.np.array(MATRIX).tostype("csr")
    assert type(x) is type(x * 2) is sparse.CSRNDArray
    results = x.data, x.sum(), x.tostype("default"), mx.np.dot(x, mx.np.ones(4))
    assert {type(result) for result in results} == {mx.np.ndarray}
    assert_close(mx.np.ones((2, 3)) @ x, numpy.ones((2, 3)) @ MATRIX)
