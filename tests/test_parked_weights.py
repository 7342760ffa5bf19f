"""A served model keeps a large weight only in its packed form, and gives it back bit for bit."""

import gc
import pickle
import threading
import tracemalloc

import numpy
import pytest
from support import assert_close, draw

import opgraft as mx
from opgraft import autograd, gluon, nd

ROWS = 24


def convolved(x, weight, **how):
    return mx.sym.Convolution(x, weight, num_filter=171, no_bias=True, **how)


# The function, and the shapes of its input and its weight.
MODELS = {
    "dense": (
        lambda x, w: mx.sym.FullyConnected(x, w, num_hidden=531, no_bias=True),
        (ROWS, 517),
        (531, 517),
    ),
    "dot": (mx.sym.dot, (ROWS, 517), (517, 531)),
    "a part": (lambda x, w: mx.sym.dot(x, w.slice_axis(1, 0, 300)), (ROWS, 517), (517, 531)),
    "scaled": (lambda x, w: mx.sym.dot(x, mx.sym.relu(w)), (ROWS, 517), (517, 531)),
    "used twice": (lambda x, w: mx.sym.dot(mx.sym.dot(x, w), w), (ROWS, 517), (517, 517)),
    "strided": (
        lambda x, w: convolved(x, w, kernel=(3, 3), stride=(2, 2)),
        (1, 173, 9, 9),
        (171, 173, 3, 3),
    ),
    "grouped": (
        lambda x, w: convolved(x, w, kernel=(5, 5), num_group=3),
        (1, 201, 7, 7),
        (171, 67, 5, 5),
    ),
}


def served(name, dtype="float32"):
    function, x_shape, shape = MODELS[name]
    x, values = mx.sym.var("x"), draw(*shape, dtype=dtype) / 16
    symbol = function(x, mx.sym.var("w", shape=shape, dtype=dtype))
    (block := gluon.SymbolBlock(symbol, x)).initialize()
    (weight := block.collect_params()["w"]).set_data(values)
    data = nd.array(draw(*x_shape), dtype=dtype)

    def expected(x=data):
        return symbol.eval(x=x, w=nd.array(values, dtype=dtype))[0]

    return block, weight, values, data, expected


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", MODELS)
def test_a_weight_comes_back_as_it_was(name, dtype):
    block, weight, values, x, expected = served(name, dtype)
    values.flat[:4] = -0.0, numpy.finfo(dtype).smallest_subnormal, 0.25, 0
    weight.set_data(values)
    for _ in range(2):
        assert_close(block(x), expected(), 1e-4)
    assert weight.data().asnumpy().tobytes() == values.tobytes()
    assert_close(block(x), expected(), 1e-4)


@pytest.mark.parametrize("name", ["dense", "dot", "strided"])
def test_serving_adds_no_second_copy(name):
    served(name)[0](served(name)[3])  # Whatever compiling keeps is not counted.
    tracemalloc.start()
    try:
        block, _, values, x, _ = served(name)
        gc.collect()
        before = tracemalloc.get_traced_memory()[0]
        block(x)
        gc.collect()
        assert tracemalloc.get_traced_memory()[0] - before < values.nbytes / 2
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("write", ["set_data", "in place", "through a view", "through NumPy"])
def test_a_write_to_a_parked_weight_is_followed(write):
    block, weight, values, x, expected = served("dense")
    array, row = weight.data(), weight.data()[3]
    block(x)
    values[3] *= 2
    if write == "set_data":
        weight.set_data(values)
    elif write == "in place":
        array[3] *= 2
    elif write == "through a view":
        row *= 2
    else:
        numpy.from_dlpack(array)[3] *= 2
    assert_close(block(x), expected(), 1e-4)
    assert_close(array, values, 0)


def recorded(block, x):
    with autograd.record():
        return block(x)[0]


def test_other_shapes_copies_and_training_get_the_weight():
    uses = (
        lambda block, x: block(x[:5].copy())[0],
        lambda block, x: pickle.loads(pickle.dumps(block))(x)[0],
        recorded,
    )
    for use in uses:
        block, _, _, x, expected = served("dense")
        block(x)
        assert_close(use(block, x), expected()[0], 1e-4)


def test_a_write_is_not_lost_beside_the_first_calls_of_blocks_that_share_a_weight():
    def written(weight, values, callers):
        while any(caller.is_alive() for caller in callers):
            values[0, 0] += 1
            weight.set_data(values)

    for _ in range(25):
        block, weight, values, x, _ = served("dense")
        twin = gluon.SymbolBlock(block._symbol, mx.sym.var("x"), block.collect_params())
        callers = [threading.Thread(target=each, args=(x,)) for each in (block, twin) * 2]
        for caller in callers:
            caller.start()
        written(weight, values, callers)
        assert_close(weight.data(), values, 0)
