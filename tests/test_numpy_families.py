"""NumPy's functions, with varied arguments, against NumPy itself and finite differences."""

import zlib

import numpy
import pytest
from numpy_calls import CALLS, Chooser
from support import Traced, assert_close, draw, variable

import opgraft as mx
from opgraft import autograd
from opgraft._graft.numpy.families.registry import Data, on_core_arrays

SEEDS = range(3)


def flattened(result):
    if isinstance(result, list | tuple):
        return [leaf for item in result for leaf in flattened(item)]
    return [result]


def loss(results):
    floats = [x for x in flattened(results) if hasattr(x, "dtype") and x.dtype.kind == "f"]
    return sum((numpy.sin(x) * draw(*x.shape, dtype="float64")).sum() for x in floats)


def arrays_of(inputs):
    inputs = map(numpy.asarray, inputs)
    return [variable(x) if x.dtype.kind == "f" else mx.np.array(x) for x in inputs]


def gradients(function, inputs):
    arrays = arrays_of(inputs)
    with autograd.record():
        total = loss(function(*arrays))
    total.backward()
    return [x.grad.asnumpy() for x in arrays if x.grad is not None]


def along(directions, vectors):
    return sum((d * v).sum() for d, v in zip(directions, vectors, strict=True))


def difference(function, inputs, directions, step=1e-6):
    """The derivative of `function` as the float inputs move in `directions`."""

    def moved(distance):
        supply = iter(directions)
        return function([x + distance * next(supply) if x.dtype.kind == "f" else x for x in inputs])

    return (moved(step) - moved(-step)) / (2 * step)


def case(name, seed):
    chooser = Chooser([seed, zlib.crc32(name.encode())])
    function, *inputs = CALLS[name](chooser)
    inputs = [numpy.asarray(x) for x in inputs]
    directions = [chooser.rng.normal(size=x.shape) for x in inputs if x.dtype.kind == "f"]
    return function, inputs, directions


@pytest.mark.parametrize("name", CALLS)
def test_values_and_gradients_match_numpy(name):
    for seed in SEEDS:
        function, inputs, directions = case(name, seed)
        results, expected = (flattened(function(*x)) for x in (arrays_of(inputs), inputs))
        for got, wanted in zip(results, expected, strict=True):
            assert isinstance(got, mx.np.ndarray)
            assert got.dtype == numpy.asarray(wanted).dtype
            assert_close(got, wanted, 1e-11)
        slope = difference(lambda x, f=function: loss(f(*x)), inputs, directions)
        assert_close(along(directions, gradients(function, inputs)), slope, 1e-5)


@pytest.mark.parametrize("name", CALLS)
def test_second_derivatives_match_differences_of_the_first(name):
    function, inputs, directions = case(name, 0)
    arrays = arrays_of(inputs)
    floats = [x for x in arrays if x.grad is not None]
    with autograd.record():
        slope = along(directions, autograd.grad(loss(function(*arrays)), floats, create_graph=True))
    slope.backward()
    expected = difference(lambda x: along(directions, gradients(function, x)), inputs, directions)
    assert_close(along(directions, [x.grad.asnumpy() for x in floats]), expected, 1e-5)


@pytest.mark.parametrize("name", CALLS)
def test_a_graph_in_single_precision_matches_eager_execution(name):
    function, inputs, _ = case(name, 1)
    inputs = [x.astype("float32") if x.dtype.kind == "f" else x for x in inputs]
    block = Traced(function, strict=True)
    for scale in 1, 0.99:
        scaled = [numpy.asarray(x * scale) if x.dtype.kind == "f" else x for x in inputs]
        for got, wanted in zip(gradients(block, scaled), gradients(function, scaled), strict=True):
            assert_close(got, wanted, 1e-3)
    assert len(block.runs) == 1


def test_a_model_gets_an_array_for_each_parameter_that_is_data():
    def model(_, plain: Data, optional: Data | None, number: Data | float, other: numpy.ndarray):
        return [isinstance(x, numpy.ndarray | float) for x in (plain, optional, number, other)]

    run = on_core_arrays(model, numpy.add)
    given = [numpy.ones(2), numpy.ones(2), 1.0, numpy.ones(2)]
    assert run(None, given, {}) == [False, False, False, True]
