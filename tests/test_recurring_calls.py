"""A call that keeps recurring takes a quicker way, to the same result."""

import numpy
import pytest
from numpy.testing import assert_array_equal

import opgraft as mx
from opgraft import autograd, nd, np, npx
from opgraft._operators import habits
from opgraft._operators.gate import Gate

OFTEN = range(habits._TIMES_TO_LEARN + 3)
CALLS = {
    "add": lambda a, b: np.add(a, b),
    "official": lambda a, b: numpy.subtract(a, b),
    "number": lambda a, b: np.maximum(a, 0.25),
    "whole sum": lambda a, b: a.sum(),
    "mean": lambda a, b: a.mean(axis=(0,), keepdims=True),
    "product": lambda a, b: np.dot(a, b),
    "softmax": lambda a, b: npx.softmax(a),
    "classic": lambda a, b: nd.sum(a.as_nd_ndarray() * b.as_nd_ndarray()),
}


def operands(seed, dtype="float32"):
    return [np.array(x, dtype) for x in numpy.random.default_rng(seed).normal(size=(2, 3, 3))]


def observed(function, arrays):
    plain = function(*arrays)
    for array in arrays:
        array.attach_grad()
    with autograd.record():
        recorded = function(*arrays)
    recorded.backward()
    kind = type(plain), plain.dtype, plain.shape, plain._array.buffer.is_scalar
    return kind, [x.asnumpy() for x in (plain, recorded, *(array.grad for array in arrays))]


@pytest.mark.parametrize("name", CALLS)
def test_the_quick_way_gives_the_same_bits(name, monkeypatch):
    expected = observed(CALLS[name], [x.T.copy().T for x in operands(99)])  # It takes no layouts.
    for seed in OFTEN:
        observed(CALLS[name], operands(seed))
    arrays = operands(99)
    monkeypatch.setattr(Gate, "compute", None)
    kind, values = observed(CALLS[name], arrays)
    assert kind == expected[0]
    numpy.testing.assert_allclose(values[0], expected[1][0], 1e-6)
    assert_array_equal(values[0], values[1])
    numpy.testing.assert_allclose(values[2:], expected[1][2:], 1e-6, 1e-7)


def test_whatever_could_change_the_answer_is_another_kind_of_call():
    whole, zeros = np.arange(3, dtype="int32"), np.zeros(3)
    for _ in OFTEN:
        np.add(whole, 1), np.multiply(zeros, 0.0), np.sqrt(whole), nd.sum(nd.ones(3))
    assert np.add(whole, 1.0).dtype == "float32"
    assert np.signbit(np.multiply(zeros, -0.0)).all()
    with mx.np_default_dtype():
        assert np.sqrt(whole).dtype == "float64"
    with mx.np_shape():
        assert nd.sum(nd.ones(3)).shape == ()


def test_values_still_decide_errors_lengths_and_draws():
    x, draws = np.arange(4.0), set()
    for turn in OFTEN:
        assert np.take(x, np.array([turn % 4], "int64"), mode="raise") == turn % 4
        assert len(np.unique(x % (1 + turn % 4))) == 1 + turn % 4
        draws.add(np.random.normal(x).sum().item())
    assert len(draws) == len(OFTEN)
    with pytest.raises(IndexError, match="take"):
        np.take(x, np.array([7], "int64"), mode="raise")


def test_a_result_is_never_shared():
    x = np.zeros(3)
    for _ in OFTEN:
        result = np.positive(np.zeros_like(x) + np.copy(x))
        result += 1
    assert (result.tolist(), x.tolist()) == ([1] * 3, [0] * 3)


def test_a_lazy_update_does_not_copy_its_table():
    table = mx.nd.ones((100_000, 8))
    grad = mx.nd.sparse.row_sparse_array((numpy.ones((1, 8), "float32"), [3]), shape=table.shape)
    place = table._array.data.ctypes.data
    for _ in range(20):
        mx.nd.sparse.sgd_update(table, grad, lr=0.5, lazy_update=True, out=table)
        assert table._array.data.ctypes.data == place
    assert table[3, 0].asscalar() == -9
