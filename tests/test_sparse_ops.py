"""Operators on sparse arrays agree with the same operators on dense ones."""

import tracemalloc
import warnings

import numpy
import pytest
import scipy.sparse
from cells import cell
from support import Traced, assert_close, draw

import opgraft as mx
from opgraft import autograd, nd
from opgraft.base import MXNetError
from opgraft.ndarray import sparse

SAME, DENSE = "the operands'", "default"
WEIGHTS = nd.array(draw(4, 4) + 2)

ON_BOTH = {
    "x + y": SAME,
    "x - y": SAME,
    "x * y": SAME,
    "-x / 2 + 0": SAME,
    "x**2": SAME,
    "x > 0": SAME,
    "x * w": SAME,
    "w[0] * x": SAME,
    "x / w[:, :1]": SAME,
    "x + w": DENSE,
    "w - x": DENSE,
    "nd.relu(x).tanh()": SAME,
    "x.clip(-0.5, 0.5)": SAME,
    "nd.round(x * 4) + nd.rint(x) + nd.fix(x) + x.sign() + x.floor() + x.ceil()": SAME,
    "nd.degrees(x) + nd.radians(x) + x.expm1() + x.arcsinh()": SAME,
    "nd.add_n(x, y, x)": SAME,
    "nd.BlockGrad(x) * y": SAME,
    "x.astype('float64')": SAME,
    "nd.where(x, w, -w)": DENSE,
    "x.sum()": DENSE,
    "x.sum(0) + x.mean(1)": DENSE,
    "nd.norm(x)": DENSE,
    "x[1:3]": SAME,
    "x[::-1, 1::2]": SAME,
    "x[:, 2]": DENSE,
    "nd.slice(x, (0, 1), (3, 3))": SAME,
    "nd.concat(x, y, dim=0)": SAME,
    "x.flatten()": SAME,
    "nd._internal._square_sum(x, axis=1)": DENSE,
}
ON_CSR = {
    "x.T": SAME,
    "nd.take(x, nd.array([3, 0, 3]))": SAME,
    "nd.concat(x, y, dim=1)": SAME,
    "nd.dot(x, w)": DENSE,
    "nd.dot(x, w[:3], transpose_b=True)": DENSE,
    "nd.dot(x, w[0])": DENSE,
    "nd.dot(x, w, transpose_a=True)": "row_sparse",
    "nd.dot(x, w[0], transpose_a=True)": "row_sparse",
    "nd.dot(x, w, transpose_a=True, forward_stype='default')": DENSE,
    "nd.dot(x, y.tostype('row_sparse'))": DENSE,
    "nd.dot(x, y.tostype('row_sparse'), transpose_a=True)": "row_sparse",
    "nd.dot(x, y, transpose_b=True)": "csr",
    "nd.dot(w[:3], x)": "csr",
    "nd.dot(w[:, :3], x, transpose_a=True, transpose_b=True)": "csr",
    "nd.dot(w, x, forward_stype='default')": DENSE,
    "nd.dot(w[0], x)": DENSE,
    "nd.FullyConnected(x, w, w[0], num_hidden=4)": DENSE,
}
ON_ROW_SPARSE = {
    "nd.dot(x, w) + nd.dot(w, y)": DENSE,
    "nd.take(x, nd.array([[3, 0], [3, 1]]))": DENSE,
    "nd.Embedding(nd.array([3, 0, 3]), x, 4, 4, sparse_grad=True)": DENSE,
    "nd._internal._square_sum(x, axis=1, keepdims=True)": SAME,
}
CASES = [
    (stype, *case)
    for stype, table in [("csr", ON_BOTH | ON_CSR), ("row_sparse", ON_BOTH | ON_ROW_SPARSE)]
    for case in table.items()
]


def holey(seed, height=4, width=4):
    """A matrix with zeros scattered in it, and whole rows of them."""
    is_stored = (draw(height, width, seed=seed) > -0.2) & (draw(height, 1, seed=seed) > -0.5)
    return draw(height, width, seed=seed + 100) * is_stored


def run(function, stype, seed):
    x, y = (nd.array(holey(seed + i)).tostype(stype) for i in range(2))
    arrays = x, y, WEIGHTS.copy()
    for array in arrays:
        array.attach_grad()
    with autograd.record():
        result = function(*arrays)
    result.backward(nd.array(draw(*result.shape)))
    assert x.grad.stype == stype
    return result, *(array.grad for array in arrays)


@pytest.mark.parametrize("hybridized", [False, True], ids=["eager", "hybridized"])
@pytest.mark.parametrize(("stype", "expression", "result_stype"), CASES)
def test_values_gradients_and_storage(stype, expression, result_stype, hybridized):
    function = eval(cell(f"lambda x, y, w: {expression}", "eval"))
    block = Traced(function, strict=True) if hybridized else function
    for seed in 0, 2, 4:
        actual = run(block, stype, seed)
        assert actual[0].stype == (stype if result_stype is SAME else result_stype)
        for got, wanted in zip(actual, run(function, "default", seed), strict=True):
            assert_close(got, wanted)
    assert not hybridized or len(block.runs) == 1


@pytest.mark.parametrize(("stype", "expression", "_result"), CASES)
def test_arrays_that_store_nothing(stype, expression, _result):
    function, zeros = eval(f"lambda x, y, w: {expression}"), nd.zeros((4, 4))
    empty = zeros.tostype(stype)
    assert_close(function(empty, empty, WEIGHTS), function(zeros, zeros, WEIGHTS))


def test_a_block_follows_a_changing_batch_size_and_storage_type(tier):
    def function(x, w):
        return nd.dot(x * 2, w).tanh() + x.sum(1, keepdims=True), (x > 0) * x

    block, w = Traced(function, strict=True), WEIGHTS.copy()
    w.attach_grad(stype="row_sparse")
    for height, stype in zip([3, 5, 6, 1, 7, 7], [*["csr"] * 5, "default"], strict=True):
        x, outcomes = nd.array(holey(1, height)).tostype(stype), []
        for each in function, block:
            with autograd.record():
                dense, kept = each(x, w)
            dense.backward()
            assert kept.stype == stype
            outcomes.append([dense, kept, w.grad.copy()])
        for got, wanted in zip(*outcomes, strict=True):
            assert_close(got, wanted)


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("cos", nd.cos),
        ("add", lambda x: x + 1),
        ("divide", lambda x: x / x),
        ("softmin", nd.softmin),
        ("median", lambda x: mx.np.median(x, axis=0)),
    ],
)
@pytest.mark.parametrize("hybridized", [False, True], ids=["eager", "hybridized"])
def test_an_op_without_a_sparse_kernel_warns_once(name, function, hybridized, monkeypatch):
    monkeypatch.setattr("opgraft._core.errors._warned", set())
    dense = nd.array(holey(0))
    block = Traced(function, strict=True) if hybridized else function
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        results = [block(dense.tostype("csr")) for _ in range(4)]
    (warning,) = caught
    assert name in str(warning.message) and "dense copy" in str(warning.message)
    for result in results:
        assert result.stype == DENSE
        assert_close(result, function(dense))


def test_a_sparse_gradient_enters_a_dense_rule_without_a_warning():
    table = nd.array(draw(4, 6))
    table.attach_grad()
    with autograd.record():
        rows = nd.Embedding(nd.array([1, 1]), table.exp().T, 6, 4, sparse_grad=True)
    rows.backward()
    assert_close(table.grad, numpy.exp(table.asnumpy()) * [0, 2, 0, 0, 0, 0])


def test_counting_stored_elements():
    x, is_stored = sparse.csr_matrix(holey(0)), holey(0) != 0
    assert nd.contrib.getnnz(x).tolist() == [is_stored.sum()]
    assert nd.contrib.getnnz(x, axis=1).tolist() == is_stored.sum(1).tolist()


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int32"])
@pytest.mark.parametrize("width", [1, 7, 16, 150])
def test_products_and_updates_at_any_width(width, dtype, tier):
    a, b = (holey(0, 40, 9) * 4).round(), (draw(9, width) * 4).round()
    x, table = sparse.csr_matrix(a, dtype=dtype), nd.array(b, dtype=dtype)
    product = nd.dot(x, table)
    grad = nd.dot(x, product.sign(), transpose_a=True)
    assert product.dtype == grad.dtype == table.dtype
    assert (product.asnumpy() == a @ b).all()
    if dtype != "int32":
        sparse.sgd_update(table, grad, lr=0.5, out=table)
        assert (table.asnumpy() == b - 0.5 * a.T @ numpy.sign(a @ b)).all()


def test_native_and_reference_products_agree(monkeypatch):
    x, table, results = sparse.csr_matrix(holey(0, 30, 200)), nd.array(draw(200, 19)), []
    for mode in "never", "always":
        monkeypatch.setenv("OPGRAFT_JIT", mode)
        results.append(nd.dot(x, table).asnumpy())
    assert_close(*results, 1e-6)


@pytest.fixture(scope="module")
def huge():
    generator, size = numpy.random.default_rng(0), 10**6
    places = generator.integers(size, size=(2, size // 5))
    return scipy.sparse.csr_array((draw(size // 5), tuple(places)), shape=(size, size))


def test_a_huge_matrix_costs_what_it_stores(huge):
    tracemalloc.start()
    try:
        x, v = sparse.csr_matrix(huge), nd.ones(10**6)
        v.attach_grad(stype="row_sparse")
        x.attach_grad()
        with autograd.record():
            y = (x.detach() + x.detach().T * 2)[10:-10]
            loss = nd.dot(y, v).sum() + x.square().sum()
            squares = x.square()
        autograd.backward([loss, squares])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 300e6
    assert_close(v.grad, (huge + 2 * huge.T).tocsr()[10:-10].sum(0))
    assert_close(x.grad.data, 4 * huge.data)


@pytest.mark.parametrize("use", [nd.exp, lambda x: x.asnumpy(), lambda x: x.tostype("default")])
def test_a_dense_copy_that_cannot_fit_is_refused(huge, use):
    with pytest.raises(
        MXNetError, match=r"csr float32\[1000000, 1000000\] would take 3,725"
    ) as info:
        use(sparse.csr_matrix(huge))
    assert isinstance(info.value, MemoryError)


def _of_values(values, columns, starts, shape):
    return sparse.csr_matrix((values, columns, starts), shape=shape)


@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize("is_traced", [False, True])
def test_the_stored_values_of_a_huge_matrix_get_their_gradient(is_transposed, is_traced):
    side, columns = 400_000, [7, 3, 399_999]  # The dense matrix would take 640 GB.
    starts = nd.array(numpy.minimum(numpy.arange(side + 1) * 2, 3), dtype="int64")
    values, table = nd.array([1, 2, 3]), nd.array(draw(side, 2))

    def loss(values, table):
        matrix = _of_values(values, nd.array(columns, dtype="int64"), starts, (side, side))
        return (nd.dot(matrix, table, transpose_a=is_transposed) * table).sum()

    function = Traced(loss) if is_traced else loss
    values.attach_grad()
    for _ in range(3):
        with autograd.record():
            total = function(values, table)
        total.backward()
        rows = table.asnumpy()
        assert_close(values.grad, (rows[[0, 0, 1]] * rows[columns]).sum(axis=1))


def test_a_matrix_made_of_values_has_its_whole_gradient_if_that_is_asked_for():
    values, table = nd.array([1, 2, 3]), nd.array(draw(4, 2))
    values.attach_grad()
    with autograd.record():
        matrix = _of_values(values, [1, 3, 0], [0, 2, 3], (2, 4))
        total = nd.dot(matrix, table).square().sum()
        of_values, of_matrix = autograd.grad(total, [values, matrix], retain_graph=True)
        (slopes,) = autograd.grad(total, [values], create_graph=True)
    rows = table.asnumpy()
    whole = 2 * matrix.asnumpy() @ rows @ rows.T
    assert_close(of_matrix.tostype("default"), whole)
    assert_close(of_values, whole[[0, 0, 1], [1, 3, 0]])
    slopes.backward()
    pattern = numpy.array([[0, 1, 0, 1], [1, 0, 0, 0]])
    assert_close(values.grad, (2 * pattern @ rows @ rows.T)[[0, 0, 1], [1, 3, 0]])
