"""What a library keeps of the values that it is given, and what it shares with them."""

import array
import functools
import io
import json
import pickle
import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from scipy import interpolate, ndimage
from test_jit import X, assert_same, quiet

import opgraft as mx

pytestmark = quiet


def through_a_queue(x):
    waiting = queue.Queue()
    waiting.put(2 * x)
    return waiting.get().sum()


def through_an_array(x):
    values = array.array("d")
    values.extend(x)
    return sum(values)


def through_a_stream(x):
    pickle.dump(x, stream := io.BytesIO())
    return pickle.loads(stream.getvalue()).sum()


def through_a_file(x):
    np.save("values", x)
    return np.load("values.npy").sum()


def through_an_interpolator(x):
    curve = interpolate.BarycentricInterpolator([0, 1, 2])
    curve.set_yi(x)
    return curve(0.5).sum()


def through_a_pool(x):
    with ThreadPoolExecutor(2) as pool:
        return sum(pool.map(lambda i: x[i] ** 2, range(3)))


def through_a_thread(x):
    results = []
    (thread := threading.Thread(target=lambda: results.append(x @ x))).start()
    thread.join()
    return results[0]


def through_exact_numbers(x):
    return sum(json.loads(json.dumps(x.tolist()))) + float(Fraction(x.item(1)))


@pytest.mark.parametrize(
    "function",
    [
        *(through_a_queue, through_an_array, through_a_stream, through_a_file),
        *(through_an_interpolator, through_a_pool, through_a_thread, through_exact_numbers),
    ],
)
def test_a_gradient_that_is_cut_on_the_way_raises(function, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.testing.assert_allclose(mx.vmap(function)(np.stack([X, -X])), [function(X), function(-X)])
    with pytest.raises(mx.MXNetError, match="gradient would be incomplete"):
        mx.grad(lambda x: function(x) + x[0])(X)


def test_saving_checking_and_choosing_cut_nothing(tmp_path):
    def function(x):
        np.save(tmp_path / "values", x)
        np.testing.assert_array_less(x, 9)
        return x[np.random.default_rng(0).choice(3, p=0 * x + [0, 1, 0])]

    assert_same(mx.grad(function)(X), np.array([0.0, 1, 0]))


def test_a_cache_holds_no_gradient_of_an_earlier_call():
    @functools.cache
    def power(base, exponent):
        return (
            1.0 if exponent < 2 else base * (power(base, exponent - 1) + power(base, exponent - 2))
        )

    expected = (power(0.6 + 1e-7, 60) - power(0.6 - 1e-7, 60)) / 2e-7
    for _ in range(2):
        assert mx.grad(lambda x: power(float(x), 60))(0.6) == pytest.approx(expected, 1e-5)


def sums_of_neighbours(line, out):
    out[...] = line[:-2] + line[2:]


def doubled_edge(line, *_how):
    line[0] = 2 * line[1]


def written_while_enumerated(x):
    y = x.copy()
    for (i,), value in np.ndenumerate(y):
        y[(i + 1) % 3] += value
    return y


def changed_beneath(view_of):
    def function(x):
        view = view_of(y := np.outer(x, x))
        y[0] += x
        return np.asarray(view) * 1

    return function


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * ndimage.generic_filter1d(np.arange(3.0), sums_of_neighbours, 3),
        lambda x: x * np.pad(np.ones(2), 1, doubled_edge).sum(),
        written_while_enumerated,
        changed_beneath(lambda y: as_strided(y, (2, 2), (8, 24))),
        changed_beneath(lambda y: as_strided(y[:, ::2], (2, 2), (24, 16))),
        changed_beneath(lambda y: np.diff(y, 0)),
        changed_beneath(lambda y: np.ix_(y[0], y[1])[0]),
        changed_beneath(lambda y: np.linalg.matrix_power(y, 1)),
    ],
)
def test_writes_reach_what_shares_their_memory(function):
    assert_same(mx.jit(function)(X), function(X))
    value, slope = mx.jvp(function, (X,), (np.ones(3),))
    assert_same(value, function(X))
    np.testing.assert_allclose(slope, (function(X + 1e-6) - function(X - 1e-6)) / 2e-6, 0, 1e-6)


def written_by_an_iterator(x):
    y = np.ones(3)
    for element in np.nditer(y, op_flags=["readwrite"]):
        element[...] = 2
    return x * y


@pytest.mark.parametrize("function", [changed_beneath(np.ma.asarray), written_by_an_iterator])
def test_a_copy_that_a_library_keeps_does_not_fall_behind_unnoticed(function):
    assert_same(mx.jit(function)(X), function(X))
    with pytest.raises(mx.MXNetError, match="overlaps another"):
        mx.vjp(function, X)


@pytest.mark.parametrize("part", [slice(1), slice(None, None, 2)])
def test_strides_cannot_leave_the_array(part):
    def function(x):
        return as_strided(x[part], (2,), (8,)).sum()

    assert mx.jit(function)(X) == function(X)
    with pytest.raises(ValueError, match="only to elements"):
        mx.grad(function)(X)
