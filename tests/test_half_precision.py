"""float16 against float64, where a sum in float16 would stall at 2048 or overflow on the way."""

import numpy
import pytest
from support import Traced

import opgraft as mx
from opgraft import autograd, gluon, nd, np

MANY = 3000
ONES, COLUMNS = numpy.ones(MANY), numpy.ones((MANY, 2))
SPREAD = numpy.tile([0.0, 600.0], 50)
HIGH = numpy.full((1, 1, 4, 4), 30000.0)
SEESAW = numpy.array([300.0, 300.0, 2**-8, 2**-8])
FIRST = numpy.zeros(MANY, "int64")
PAIR = numpy.array([1.0, 2.0])


def added_at(x):
    total = np.zeros(2, x.dtype)
    numpy.add.at(total, FIRST, x)
    return total


def loss(name, **options):
    return lambda *inputs: getattr(gluon.loss, name)(**options)(*inputs)


ONE_OFF = numpy.eye(1, 100) * 600
CASES = {
    "sum": (lambda x: x.sum(0), COLUMNS),
    "sum with initial": (lambda x: np.sum(x, initial=-60000), ONES * 30),
    "mean": (lambda x: x.mean(0), COLUMNS * 100),
    "masked mean": (lambda x: np.mean(x, where=x > 0), ONES * 100),
    "cumsum": (np.cumsum, ONES),
    "prod": (np.prod, SEESAW),
    "cumprod": (lambda x: np.cumprod(x)[-1], SEESAW),
    "max": (lambda x: np.max(x) * 1024, numpy.ones(70000)),
    "std": (np.std, SPREAD),
    "var": (lambda x: np.var(x, ddof=1), ONE_OFF),
    "nanstd": (np.nanstd, SPREAD),
    "nanvar": (np.nanvar, ONE_OFF),
    "nanmean": (np.nanmean, ONES * 100),
    "nancumsum": (np.nancumsum, ONES),
    "nanprod": (lambda x: np.nanprod(x, 0), numpy.stack([SEESAW] * 2, 1)),
    "average": (lambda x, w: np.average(x, weights=w), ONES * 100, ONES),
    "median": (np.nanmedian, numpy.array([[60000.0, 50000.0]])),
    "quantile": (lambda x: np.quantile(x, 0.75), numpy.array([-60000.0, 60000.0])),
    "norm": (np.linalg.norm, SPREAD),
    "cubic norm": (lambda x: np.linalg.norm(x, 3), SPREAD),
    "cov": (np.cov, ONE_OFF),
    "trapezoid": (lambda x: np.trapezoid(x, dx=0.125), HIGH.ravel()[:4] * 2),
    "polyval": (lambda p: np.polyval(p, 0.5), numpy.full(3, 30000.0)),
    "einsum": (lambda x, y: np.einsum("i,i,j", x, x, y), SEESAW, numpy.array([0.125])),
    "multi_dot": (
        lambda x, y: np.linalg.multi_dot([y, x, x]),
        numpy.full((2, 2), 256.0),
        numpy.full((2, 2), 2**-8),
    ),
    "convolve": (lambda x, y: np.convolve(x, y, "valid"), ONES, ONES),
    "bincount": (lambda w: np.bincount(FIRST, w), ONES),
    "histogram": (lambda w: np.histogram(FIRST, [-1, 1, 5], weights=w)[0], ONES),
    "add.reduce": (numpy.add.reduce, COLUMNS),
    "add.accumulate": (numpy.add.accumulate, ONES),
    "add.accumulate as asked": (lambda x: numpy.add.accumulate(x, 0, x.dtype), ONES),
    "add.reduceat": (lambda x: numpy.add.reduceat(x, [0]), COLUMNS),
    "add.at": (added_at, ONES),
    "logaddexp.reduce": (numpy.logaddexp.reduce, ONES),
    "take": (lambda x: np.take(x, FIRST), PAIR),
    "take_along_axis": (lambda x: np.take_along_axis(x, FIRST, 0), PAIR),
    "indexing": (lambda x: x[FIRST, FIRST], numpy.ones((2, 2))),
    "broadcasting": (lambda x, y: x * y, PAIR, COLUMNS),
    "repeat": (lambda x: np.repeat(x, MANY), PAIR),
    "tile": (lambda x: np.tile(x, MANY), PAIR),
    "pad": (lambda x: np.pad(x, MANY, "edge"), PAIR),
    "Embedding": (lambda w: nd.Embedding(FIRST, w, 2, 1), PAIR.reshape(2, 1)),
    "gather_nd": (lambda x: nd.gather_nd(x, FIRST[None]), PAIR),
    "add_n": (lambda x, y: nd.add_n(x, x, y), PAIR * 30000, PAIR * -30000),
    "log_softmax": (lambda x: nd.log_softmax(x)[:, 1:], numpy.zeros((1, 70001))),
    "softmax": (lambda x: nd.softmax(x, temperature=0.01)[0], numpy.array([700.0, 600.0])),
    "Pooling": (lambda x: nd.Pooling(x, (4, 4), "avg"), HIGH),
    "max pooling": (lambda x: nd.Pooling(x, (MANY,), pad=(MANY - 1,)), numpy.ones((1, 1, 1))),
    "adaptive pooling": (nd.contrib.AdaptiveAvgPooling2D, HIGH),
    "col2im": (lambda x: nd.col2im(x, (1,), (MANY,), pad=(1500,)), numpy.ones((1, MANY, 2))),
    "Correlation": (lambda x, y: nd.Correlation(x, y, 3, 0), HIGH / 300, HIGH / 300),
    "L2Normalization": (lambda x: nd.L2Normalization(x)[:, 1], SPREAD[None]),
    "gemm2": (lambda x: nd.linalg.gemm2(x, x, alpha=2**-8), numpy.full((2, 2), 300.0)),
    "L2Loss": (loss("L2Loss"), ONE_OFF, ONE_OFF * 0),
    "SquaredHingeLoss": (loss("SquaredHingeLoss"), -ONE_OFF, ONE_OFF * 0 + 1),
    "TripletLoss": (loss("TripletLoss"), ONE_OFF * 0, ONE_OFF + 0.5, ONE_OFF),
    "KLDivLoss": (lambda x: loss("KLDivLoss")(x, x.detach() < -1), -PAIR[None]),
    "CosineEmbeddingLoss": (
        lambda x, y: loss("CosineEmbeddingLoss")(x, y, np.ones(1)),
        SPREAD[None],
        SPREAD[None] + 100,
    ),
}


def results(function, inputs, dtype):
    arrays = [np.array(x.astype("float16"), dtype=dtype) for x in inputs]
    for array in arrays:
        array.attach_grad()
    with autograd.record():
        result = function(*arrays)
    result.backward()
    return [result.asnumpy(), *(array.grad.asnumpy() for array in arrays)]


@pytest.mark.parametrize("name", CASES)
def test_value_and_gradients_are_those_of_float64(name, tier):
    function, *inputs = CASES[name]
    expected, block = results(function, inputs, "float64"), Traced(function)
    for runner in function, block, block:
        for actual, wanted in zip(results(runner, inputs, "float16"), expected, strict=True):
            assert actual.dtype == "float16"
            with numpy.errstate(over="ignore"):
                wanted = wanted.astype("float16")
            numpy.testing.assert_allclose(actual, wanted, rtol=4e-3, atol=2e-5)
    assert numpy.isfinite(expected[0].astype("float16")).all()


def test_a_loss_beside_float32_labels_stays_float32():
    result = gluon.loss.L2Loss()(nd.array([[600]], dtype="float16"), nd.zeros((1, 1)))
    assert (result.dtype, result.asscalar()) == (numpy.float32, 180000)


@pytest.mark.parametrize("stype", ["default", "row_sparse"])
def test_clipping_by_a_factor_that_float16_cannot_hold(stype):
    grad = nd.full((100, 1), 60000, dtype="float16").tostype(stype)
    assert gluon.utils.clip_global_norm([grad], 0.01) == pytest.approx(600000)
    assert grad.stype == stype
    numpy.testing.assert_allclose(grad.asnumpy(), 0.001, rtol=1e-3)


def test_metrics():
    metric, rows = mx.metric.MeanCosineSimilarity(), nd.array(SPREAD[None], dtype="float16")
    metric.update([rows], [rows])
    assert metric.get()[1] == pytest.approx(1)
