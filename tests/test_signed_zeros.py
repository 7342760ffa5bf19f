"""Compiled code gives each zero the sign that eager code gives it."""

import itertools

import numpy
import pytest
from support import Traced

from opgraft import np, npx


@pytest.fixture(autouse=True)
def compiled(monkeypatch):
    monkeypatch.setenv("OPGRAFT_JIT", "always")


def zeros(*shape):
    """Negative in the first half, and of either sign in the second."""
    values = numpy.random.default_rng(0).choice([0.0, -0.0], shape).astype("float32")
    values[: len(values) // 2] = -0.0
    return values


def assert_same_signs(function, *data):
    arrays, block = [np.array(x) for x in data], Traced(function, strict=True)
    block(*arrays)
    for eager, compiled in zip(function(*arrays), block(*arrays), strict=True):
        eager, compiled = eager.asnumpy(), compiled.asnumpy()
        assert (numpy.signbit(eager) == numpy.signbit(compiled))[eager == 0].all()


@pytest.mark.parametrize("shape", [(40, 1), (1, 40), (40, 3), (40, 37)])
def test_reductions_and_products(shape):
    def reduced(x):
        pairs = itertools.product([np.sum, np.mean, np.prod, np.max, np.min], [0, 1, None])
        products = [x @ np.ones((shape[1], width)) for width in (1, 5)]
        return [*(function(x, axis) for function, axis in pairs), *products]

    assert_same_signs(reduced, zeros(*shape))


def test_an_extreme_takes_negative_zero_to_be_the_smaller():
    x = np.array([[0.0, -0.0], [-0.0, 0.0], [-0.0, -0.0], [0.0, 0.0]])
    assert numpy.signbit(x.max(1).asnumpy()).tolist() == [False, False, True, False]
    assert numpy.signbit(x.min(1).asnumpy()).tolist() == [True, True, True, False]


@pytest.mark.parametrize("side", [1, 2])
def test_windows(side):
    def slid(x):
        how = {"kernel": (side, side), "num_filter": 4, "no_bias": True}
        return [
            *(npx.pooling(x, kernel=(side, side), pool_type=kind) for kind in ("max", "avg")),
            *(
                npx.convolution(x, np.ones((4, 4 // n, side, side)), num_group=n, **how)
                for n in (1, 4)
            ),
        ]

    assert_same_signs(slid, zeros(2, 4, 6, 6))


def test_elementwise():
    values = [0.0, -0.0, 1, -1, 0.3, -0.3, -1e-30, numpy.inf, -numpy.inf]
    unary = np.negative, np.abs, np.sign, np.sqrt, np.tanh, np.expm1, np.log1p, np.rint, npx.relu
    binary = np.add, np.subtract, np.multiply, np.divide, np.maximum, np.minimum, np.copysign

    def mapped(x, y):
        powers = [x**n for n in (1, 2, 3, 0.5, -0.5, -1)]
        return [*(f(x) for f in unary), *(f(x, z) for f in binary for z in (y, 0, 1)), *powers]

    assert_same_signs(mapped, *numpy.array(list(itertools.product(values, values)), "float32").T)
