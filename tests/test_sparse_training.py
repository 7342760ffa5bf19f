"""Row-sparse gradients, lazy updates and row-sparse parameters."""

import tracemalloc

import numpy
import pytest
from support import assert_close, draw

import opgraft as mx
from opgraft import autograd, gluon, nd
from opgraft.base import MXNetError
from opgraft.ndarray import sparse

IDS = [[1, 4], [4, 7]]
COUNTS = numpy.bincount(numpy.ravel(IDS), minlength=9)[:, None] * numpy.ones(3)


def embedding(rows=9, **options):
    layer = gluon.nn.Embedding(rows, 3, **options)
    layer.initialize()
    return layer


@pytest.mark.parametrize("make", [nd.array, mx.np.array])
@pytest.mark.parametrize("sparse_grad", [False, True])
def test_embedding_gradients_are_written_or_added(sparse_grad, make, tier):
    layer = embedding(sparse_grad=sparse_grad)
    layer.hybridize()
    for request, times in ("write", 2), ("add", 6):
        layer.weight.grad_req = request
        for _ in range(3):
            with autograd.record():
                rows = layer(make(IDS)) + layer(make(IDS))
            rows.backward()
        assert_close(rows, 2 * layer.weight.data().asnumpy()[IDS])
        assert_close(layer.weight.grad(), times * COUNTS)
    if sparse_grad:
        assert layer.weight.grad().indices.tolist() == [1, 4, 7]
    layer.weight.zero_grad()
    assert_close(layer.weight.grad(), 0 * COUNTS)


def test_embedding_clips_indices_and_checks_its_weight():
    table = nd.array(draw(3, 2))
    assert_close(nd.Embedding(nd.array([-1, 5, 1.7]), table, 3, 2), draw(3, 2)[[0, 2, 1]])
    with pytest.raises(MXNetError, match="input_dim"):
        nd.Embedding(nd.array([0]), table, 4, 2)


# The weight and states after a step from a weight of 2, a gradient of 3 and states of 0.5. Those
# of the first three are MXNet 1.9.1's.
STEPS = [
    (nd.sgd_update, {}, [1.83]),
    (nd.sgd_mom_update, {"momentum": 0.9}, [2.28, 0.28]),
    (nd.adam_update, {}, [1.9194655, 0.57, 0.50094]),
    (sparse.adagrad_update, {}, [2 - 0.1 * (1.2 / 1.94**0.5 + 0.5), 1.94]),
]
SETTINGS = {"lr": 0.1, "wd": 0.25, "rescale_grad": 0.5, "clip_gradient": 1.2}


@pytest.mark.parametrize("stype", ["default", "row_sparse"])
@pytest.mark.parametrize(("update", "options", "expected"), STEPS)
def test_a_lazy_update_changes_only_the_stored_rows(update, options, expected, stype):
    starts = [2, *[0.5] * (len(expected) - 1)]
    weight, *states = arrays = [nd.full((2, 1), start).tostype(stype) for start in starts]
    grad = sparse.row_sparse_array(([[3]], [1]), shape=(2, 1))
    before = weight.copy()
    update(weight, grad, *states, out=weight, **SETTINGS, **options)
    for array, start, end in zip(arrays, starts, expected, strict=True):
        assert array.stype == stype
        assert_close(array, [[start], [end]])
    assert_close(before, [[2], [2]])


@pytest.mark.parametrize(("update", "options", "expected"), STEPS)
def test_an_update_without_out_leaves_the_weight_alone(update, options, expected):
    weight, states = nd.array([2]), [nd.array([0.5]) for _ in expected[1:]]
    result = update(weight, nd.array([3]), *states, **SETTINGS, **options)
    assert_close(nd.concat(weight, result, *states, dim=0), [2, *expected])


def test_without_lazy_update_every_row_decays():
    weight, grad = nd.full((2, 1), 2), sparse.row_sparse_array(([[3]], [1]), shape=(2, 1))
    assert_close(nd.sgd_update(weight, grad, lazy_update=False, **SETTINGS), [[1.95], [1.83]])


OPTIMIZERS = [("sgd", {}), ("sgd", {"momentum": 0.9, "wd": 0.1}), ("adam", {}), ("adagrad", {})]


def train(layer, name, options, steps=3):
    trainer = gluon.Trainer(layer.collect_params(), name, {"learning_rate": 0.1, **options})
    for _ in range(steps):
        with autograd.record():
            loss = layer(nd.array(IDS)).square()
        loss.backward()
        trainer.step(2)
    return layer.weight.data().asnumpy()


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize(("name", "options"), OPTIMIZERS)
def test_a_trainer_moves_used_rows_as_if_dense_and_no_others(name, options, dtype):
    start, results = draw(9, 3, dtype=dtype), []
    for sparse_grad in False, True:
        layer = embedding(sparse_grad=sparse_grad, dtype=dtype)
        layer.weight.set_data(start)
        results.append(train(layer, name, {**options, "multi_precision": True}))
    assert_close(results[1], numpy.where(COUNTS, results[0], start))
    assert (results[1] != start)[[1, 4, 7]].all()


class Lookup(gluon.Block):
    """A table of which only the rows in use are fetched."""

    def __init__(self, rows):
        super().__init__()
        stypes = {"stype": "row_sparse", "grad_stype": "row_sparse"}
        self.weight = gluon.Parameter("weight", shape=(rows, 3), **stypes)
        self.initialize()

    def forward(self, ids):
        return nd.Embedding(ids, self.weight.row_sparse_data(ids), sparse_grad=True)


@pytest.mark.parametrize(("name", "options"), OPTIMIZERS)
def test_a_row_sparse_parameter_learns_like_a_dense_one(name, options):
    layers = embedding(sparse_grad=True), Lookup(9)
    for layer in layers:
        layer.weight.set_data(draw(9, 3))
    assert_close(*(train(layer, name, options) for layer in layers))
    rows = layers[1].weight.row_sparse_data(nd.array([7, 0, 7]))
    assert (rows.stype, rows.indices.tolist()) == ("row_sparse", [0, 7])


def test_rows_fetched_before_recording_still_send_their_gradient():
    weight = Lookup(9).weight
    rows = weight.row_sparse_data(nd.array(IDS))
    with autograd.record():
        loss = nd.Embedding(nd.array(IDS), rows, sparse_grad=True)
    loss.backward()
    assert_close(weight.grad(), COUNTS)


@pytest.mark.parametrize("kind", ["eager", "hybridized", "row-sparse weight"])
@pytest.mark.parametrize("name", ["sgd", "adam"])
def test_a_step_allocates_nothing_as_large_as_the_table(name, kind, tier):
    rows = 500_000
    layer = Lookup(rows) if kind == "row-sparse weight" else embedding(rows, sparse_grad=True)
    layer.hybridize(kind == "hybridized")
    trainer = gluon.Trainer(layer.collect_params(), name)

    def step():
        with autograd.record():
            loss = layer(nd.array(IDS)).square()
        loss.backward()
        trainer.step(1)

    for _ in range(3):
        step()
    tracemalloc.start()
    try:
        step()
        assert tracemalloc.get_traced_memory()[1] < rows
    finally:
        tracemalloc.stop()
