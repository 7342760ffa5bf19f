"""Windows past an edge, values beside a NaN, and axes that are empty or very long."""

import numpy
import pytest

import opgraft as mx
from opgraft import autograd, gluon, nd, np

LOWEST = float(numpy.finfo("float32").min)


def hybridized(function):
    block = gluon.nn.HybridLambda(function)
    block.hybridize()
    return block


@pytest.mark.parametrize(("kind", "last"), [("max", LOWEST), ("avg", 0), ("sum", 0)])
def test_a_window_wholly_past_the_edge(kind, last):
    how = {"kernel": (1,), "stride": (2,), "pool_type": kind, "pooling_convention": "full"}
    block = hybridized(lambda F, x: F.Pooling(x, **how))
    x = nd.array([[[-1, -2, -3, -4]]])
    x.attach_grad()
    for pool in lambda x: nd.Pooling(x, **how), block, block:
        with autograd.record():
            pooled = pool(x)
        pooled.backward()
        assert (pooled.tolist(), x.grad.tolist()) == ([[[-1, -3, last]]], [[[1, 0, 1, 0]]])


POOLINGS = {
    "PSROIPooling": {"output_dim": 1, "pooled_size": 2, "group_size": 1},
    "ROIAlign": {"pooled_size": (2, 2)},
}


@pytest.mark.parametrize("name", POOLINGS)
@pytest.mark.parametrize("outlier", [numpy.nan, numpy.inf, 1e30])
def test_an_outlier_stays_in_its_cell(name, outlier):
    image, cell = numpy.ones((1, 1, 8, 8), "float32"), numpy.ones((1, 1, 2, 2), "float32")
    image[0, 0, 1, 1] = cell[0, 0, 0, 0] = outlier
    x, rois = nd.array(image), nd.array([[0, 0, 0, 7, 7]])
    x.attach_grad()
    with autograd.record():
        means = getattr(nd.contrib, name)(x, rois, spatial_scale=1, **POOLINGS[name])
    means.backward(nd.array(cell))
    first, *others = means.asnumpy().ravel()
    assert not first < 1e28
    numpy.testing.assert_allclose(others, 1, rtol=1e-6)
    assert 0 < x.grad[0, 0, 6, 6].asscalar() < 1


def test_positions_on_a_very_long_axis_are_exact():
    last = 2**24 + 1
    x = nd.zeros(last + 1, dtype="uint8")
    x[last] = 1
    assert nd.argmax(x, 0).tolist() == nd.topk(x).tolist() == [last]
    block = hybridized(lambda F, x: F.argmax(x, 0))
    assert [block(x[-length:]).tolist() for length in (5, 6, 7)] == [[4], [5], [6]]
    with pytest.raises(mx.MXNetError, match=f"position {last} is too large"):
        block(x)


def test_a_dtype_that_cannot_hold_the_positions_is_refused():
    assert nd.argsort(nd.arange(256), dtype="uint8").tolist()[-1] == 255
    with pytest.raises(mx.MXNetError, match="uint8 cannot hold every position"):
        nd.argsort(nd.arange(257), dtype="uint8")


@pytest.mark.parametrize("mode", ["clip", "wrap"])
@pytest.mark.parametrize(("shape", "count"), [((0, 3), 0), ((0, 0), 0), ((0, 0), 2)])
def test_taking_nothing_from_an_empty_axis(mode, shape, count):
    block = hybridized(lambda F, x, positions: F.take(x, positions, mode=mode))
    x, positions = nd.zeros(shape), nd.ones(count)
    for result in nd.take(x, positions, mode=mode), block(x, positions), block(x, positions):
        assert result.shape == (count, shape[1])


def test_an_index_is_checked_though_another_axis_is_empty():
    with pytest.raises(IndexError, match="index 7 is out of bounds"):
        np.zeros((0, 3))[:, np.array([7], dtype="int64")]
