"""The rows that a gradient stores, and so a lazy optimizer updates. They are MXNet 1.9.1's."""

import tracemalloc

import numpy
import pytest

import opgraft as mx
from opgraft import autograd, gluon, nd, sym

TABLE = numpy.linspace(0.1, 0.9, 24, dtype="float32").reshape(8, 3)
FEATURES = numpy.array([[0, 1, 2, 0, 0, 0, 0, 0], [0, 0, 0, 0, 1, 0, 3, 0]], "float32")
USED, EVERY = [1, 2, 4, 6], list(range(8))


def square_sum(F, w):
    if F is nd and w.stype == "default":
        return w.square().sum(axis=1, keepdims=True)
    return F._internal._square_sum(w, axis=1, keepdims=True)


# What stands between the table and the product, the rows, and whether `simple_bind` keeps to them.
CASES = {
    "square_sum": (square_sum, USED, True),
    "scaled": (lambda F, w: -w * 2 / 3 + w, USED, True),
    "add_n": (lambda F, w: F.add_n(w, F.identity(w)), USED, True),
    "dense": (lambda F, w: F.cast_storage(w, "default") + 1, USED, True),
    "scatter": (lambda F, w: F._internal._scatter_plus_scalar(w, scalar=1), USED, True),
    "square": (lambda F, w: F.square(w), EVERY, True),
    "relu": (lambda F, w: F.relu(w), EVERY, True),
    "blocked": (lambda F, w: F.BlockGrad(w), [], True),
    "product": (lambda F, w: w * w, USED, False),
    "sqrt": (lambda F, w: F.sqrt(w), USED, False),
    "power": (lambda F, w: w**2, USED, False),
    "quadratic": (lambda F, w: F.contrib.quadratic(w, a=1, b=2), USED, False),
    "clip": (lambda F, w: F.clip(w, -1, 0.4), [1, 2], False),
}


def arrays():
    return nd.array(FEATURES).tostype("csr"), nd.array(TABLE).tostype("row_sparse")


def dense_gradient(between):
    table = nd.array(TABLE)
    table.attach_grad()
    with autograd.record():
        scores = nd.dot(nd.array(FEATURES), between(nd, table))
    scores.backward()
    return table.grad.asnumpy()


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(("hybridized", "request_"), [(False, "write"), (True, "add")])
def test_a_recorded_gradient_stores_mxnets_rows(name, hybridized, request_):
    (between, rows, _), (x, table) = CASES[name], arrays()
    block = gluon.nn.HybridLambda(lambda F, x, w: F.dot(x, between(F, w)))
    block.hybridize(hybridized)
    table.attach_grad(request_)
    for _ in range(2):
        with autograd.record():
            scores = block(x, table)
        scores.backward()
    assert table.grad.indices.tolist() == rows
    expected = dense_gradient(between) * (2 if request_ == "add" else 1)
    numpy.testing.assert_allclose(table.grad.asnumpy(), expected, rtol=1e-5)


@pytest.mark.parametrize("name", CASES)
def test_simple_bind_stores_a_gradient_as_mxnet_does(name):
    (between, rows, is_sparse), (x, table) = CASES[name], arrays()
    net = sym.dot(sym.var("x", stype="csr"), between(sym, sym.var("w", stype="row_sparse")))
    bound = net.simple_bind(mx.cpu(), grad_req={"w": "write"}, x=x.shape, w=table.shape)
    bound.forward(is_train=True, x=x, w=table)
    bound.backward()
    grad = bound.grad_dict["w"]
    assert grad.indices.tolist() == rows if is_sparse else grad.stype == "default"
    numpy.testing.assert_allclose(grad.asnumpy(), dense_gradient(between), rtol=1e-5)


def test_a_dense_table_gets_rows_through_a_scaling_but_not_beside_a_dense_use():
    table = sym.var("w", shape=TABLE.shape)
    looked_up = sym.Embedding(sym.var("i"), table * 2, input_dim=8, output_dim=3, sparse_grad=True)
    for net, stype in (looked_up, "row_sparse"), (looked_up.sum() + table.sum(), "default"):
        assert net.simple_bind(mx.cpu(), i=(2,)).grad_dict["w"].stype == stype


def factorization_machine(rows):
    x = sym.var("data", stype="csr")
    table = sym.var("table_weight", shape=(rows, 16), stype="row_sparse")
    score = sym.square(sym.dot(x, table)).sum(axis=1, keepdims=True)
    score = score - sym.dot(sym.square(x), square_sum(sym, table))
    module = mx.mod.Module(sym.LogisticRegressionOutput(score, name="softmax"))
    module.bind([("data", (1, rows))], [("softmax_label", (1, 1))])
    weights = nd.full((rows, 16), 0.1).tostype("row_sparse")
    module.init_params(arg_params={"table_weight": weights})
    module.init_optimizer(mx.kv.create("local"), "adam", {"learning_rate": 0.01, "wd": 0.1})
    return module


def step(module, columns, is_prepared=True):
    x = nd.sparse.csr_matrix(([1, 1], columns, [0, 2]), shape=module.data_shapes[0].shape)
    batch = mx.io.DataBatch([x], [nd.ones((1, 1))])
    if is_prepared:
        module.prepare(batch, lambda each: {"table_weight": each.data[0].indices})
    module.forward_backward(batch)
    module.update()


@pytest.mark.parametrize("is_prepared", [True, False])
def test_adam_in_a_module_leaves_the_rows_of_other_batches_alone(is_prepared):
    module = factorization_machine(6)
    step(module, [0, 1])
    step(module, [2, 3], is_prepared)
    moves = module.get_params()[0]["table_weight"].asnumpy()[:, 0] - numpy.float32(0.1)
    second = 0.01 * 0.1 / 0.19 * (0.001999 / 0.001) ** 0.5  # Adam's, from moments of zero.
    numpy.testing.assert_allclose(moves, [0.01, 0.01, second, second, 0, 0], rtol=1e-3)


def test_a_prepared_step_takes_no_memory_for_the_other_rows():
    module = factorization_machine(100_000)
    for first in range(4):
        step(module, [first, 9])
    tracemalloc.start()
    try:
        step(module, [5, 99_999])
        assert tracemalloc.get_traced_memory()[1] < 300_000  # A column of the table is 400,000.
    finally:
        tracemalloc.stop()
