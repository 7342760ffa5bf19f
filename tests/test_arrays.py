"""Arrays of both classes: dtypes, views, indexing, writing, sharing and errors."""

import copy
import pickle
import random

import numpy
import pytest
from support import assert_close, draw

import opgraft as mx
from opgraft import nd, np

DTYPES = ["bool", "int8", "uint8", "int32", "int64", "float16", "float32", "float64", "complex64"]


@pytest.mark.parametrize(
    ("left", "right", "result"),
    [
        ("int32", "float32", "float32"),
        ("int64", "float16", "float16"),
        ("float32", "float64", "float64"),
        ("bool", "int8", "int8"),
        ("uint8", "int8", "int16"),
        ("float64", "complex64", "complex128"),
        ("int32", 2.5, "float32"),
        ("float16", 2.5, "float16"),
        ("float32", numpy.float64(2), "float32"),
        ("int8", 2, "int8"),
        ("bool", 2, "int64"),
        ("float32", 1j, "complex64"),
    ],
)
def test_promotion(left, right, result):
    other = np.ones(2, right) if isinstance(right, str) else right
    assert (np.ones(2, left) * other).dtype == (other * np.ones(2, left)).dtype == result


def test_default_dtypes():
    assert np.array([1, 2]).dtype == np.arange(3).dtype == np.zeros(2).dtype == "float32"
    assert np.array(numpy.arange(2)).dtype == "int64"
    assert nd.array(numpy.arange(2)).dtype is numpy.float32
    assert (np.array([3, 2], "int32") / 2).tolist() == [1.5, 1]
    assert (np.array([3, 2], "int32") * 2.5).tolist() == [7.5, 5]


def test_comparisons_are_exact_across_dtypes():
    assert not (np.array([2**24 + 1], "int64") == np.array([2**24], "float32")).item()
    assert (np.array([200], "uint8") > -1).item()


def test_classic_conventions():
    x = nd.array([[1, 2], [3, 4]])
    assert (x > 2).dtype is numpy.float32
    assert x.sum().shape == x[0][1].shape == (1,)
    assert x.reshape((0, -4, 1, -1)).shape == (2, 1, 2)
    assert isinstance(x + np.ones(2), np.ndarray)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3), (2, 3)])
def test_pickle_and_deepcopy_keep_everything(dtype, shape):
    values = (draw(*shape) * 9 + 9).astype(dtype)
    for duplicate in pickle.loads(pickle.dumps(np.array(values))), copy.deepcopy(np.array(values)):
        assert (type(duplicate), duplicate.dtype) == (np.ndarray, values.dtype)
        numpy.testing.assert_array_equal(duplicate.asnumpy(), values, strict=True)


def test_deepcopy_is_independent():
    original = nd.ones(3)
    copy.deepcopy(original)[:] = 5
    assert_close(original, [1, 1, 1])


def test_repr():
    assert repr(np.array([[1, 2], [3, 4]])) == "array([[1., 2.],\n       [3., 4.]])"
    assert repr(np.arange(2, dtype="int32")) == "array([0, 1], dtype=int32)"
    assert repr(np.zeros((0, 2))) == "array([], shape=(0, 2))"
    assert repr(nd.ones((1, 2))) == "\n[[1. 1.]]\n<NDArray 1x2 @cpu(0)>"
    assert f"{np.array(0.25):.1f} {np.ones(2)}" == "0.2 [1. 1.]"


MASK = numpy.array([True, False, True, True])
KEYS = [
    1,
    -1,
    (1, 2, 3),
    slice(1, 3),
    slice(None, None, -2),
    slice(5, 9),
    (..., 0),
    (None, 1, ..., None),
    [0, 2, 2],
    ([0, 1], [2, 3]),
    ([0, 1], slice(None), [2, 3]),
    (slice(None), [[0], [4]], [1, 2]),
    (1, slice(None), [0, 5]),
    MASK,
    (MASK, 2),
    (MASK, slice(1, None), [0, 1, 2]),
    (slice(None), draw(5, 6) > 0),
    draw(4, 5, 6) > 0,
    numpy.zeros(4, bool),
    [],
    (),
]


@pytest.mark.parametrize("key", KEYS, ids=lambda key: " ".join(str(key).split())[:30])
def test_indexing_and_assignment_follow_numpy(key):
    values = draw(4, 5, 6)
    assert_close(np.array(values)[key], values[key], 0)
    for new in 7, draw(*values[key].shape, seed=1):
        x, expected = np.array(values), values.copy()
        x[key] = expected[key] = new
        assert_close(x, expected, 0)


@pytest.mark.parametrize("make", [np.array, nd.array])
def test_selections_that_share_memory_and_those_that_copy(make):
    x = make(numpy.zeros((3, 4), "float32"))
    shared, copied = [x[1], x[0:2], x[1:2, 1:3], x.reshape(-1), x.detach()], [x[[1]], x + 0]
    (copied if make is nd.array else shared).extend([x[:, 1], x[::2], x.T])
    (shared if make is nd.array else copied).append(x[1, 1])
    x[:] = 1
    assert all(view.asnumpy().all() for view in shared)
    assert not any(other.asnumpy().any() for other in copied)


def test_random_views_and_writes_agree_with_numpy():
    choose = random.Random(0)
    for _ in range(60):
        values = draw(4, 6)
        pairs = [(nd.array(values), values)]
        for _ in range(12):
            ours, theirs = choose.choice(pairs)
            action = choose.randrange(6)
            if action == 0 and len(theirs) > 1:
                pairs.append((ours[1:], theirs[1:]))
            elif action == 1:
                pairs.append((ours.reshape(-1), theirs.reshape(-1)))
            elif action == 2:
                pairs.append((ours.copy(), theirs.copy()))
            elif action == 3:
                ours += 1
                theirs += 1
            elif action == 4:
                ours[:] = ours[::-1]
                theirs[:] = theirs[::-1].copy()
            else:
                ours[-1:] = ours[:1] * 2
                theirs[-1:] = theirs[:1] * 2
        for ours, theirs in pairs:
            assert_close(ours, theirs, 0)


def test_writing_rows_one_by_one_does_not_copy_the_array():
    x = np.zeros((4, 3))
    address = x._array.data.ctypes.data
    for row in range(1, 4):
        x[row] = x[row - 1]
        x[row] += 1
    assert x._array.data.ctypes.data == address
    assert x[:, 0].tolist() == [0, 1, 2, 3]


def test_dlpack_shares_memory_both_ways():
    x = np.zeros(3)
    earlier, theirs = x.copy(), numpy.from_dlpack(x)
    later = x.copy()
    x[:] = np.ones(3)
    x += 1
    assert (theirs.tolist(), earlier.tolist(), later.tolist()) == ([2] * 3, [0] * 3, [0] * 3)

    source = numpy.zeros(2, "float32")
    ours = np.from_dlpack(source)
    source[0], ours[1] = 1, 2
    assert source.tolist() == ours.tolist() == [1, 2]
    nd.from_dlpack(x.to_dlpack_for_write())[:] = 9
    assert x.tolist() == [9] * 3


def test_devices():
    assert np.zeros(1, ctx=mx.cpu(1)).device == np.ones(1, device=mx.cpu(1)).ctx == mx.cpu(1)
    with mx.cpu(2):
        assert (nd.zeros(1) + 1).context == mx.cpu(2)
    with pytest.raises(mx.MXNetError, match="GPU"):
        np.zeros(1, device=mx.gpu())


def test_out_and_in_place_operators_keep_the_array():
    x, out = np.array([1, 2]), np.zeros(2)
    assert np.add(x, x, out=out) is out
    out **= 2
    assert out.tolist() == [4, 16]
    counts = np.ones(2, "int32")
    with pytest.raises(TypeError, match="astype"):
        counts += 0.5
    assert counts.tolist() == [1, 1]


def test_seed_repeats_draws():
    draws = []
    for seed in 1, 1, 2:
        mx.random.seed(seed)
        draws.append(np.random.normal(3, 2, size=20_000).asnumpy())
    assert (draws[0] == draws[1]).all()
    assert (draws[0] != draws[2]).any()
    assert_close([draws[0].mean(), draws[0].std()], [3, 2], 0.03)


def test_long_sums_keep_their_digits():
    assert_close(np.full((3_000_000, 2), 0.1).sum(axis=0), [300_000] * 2, 1e-6)


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda: np.ones((2, 3)) + np.ones(4), ValueError, r"add.*broadcast.*float32\[2, 3\]"),
        (lambda: np.ones((2, 3)) @ np.ones((2, 3)), ValueError, r"matmul.*transpose.*\[2, 3\]"),
        (lambda: np.ones(6).reshape(4, -1), ValueError, r"reshape.*6 elements"),
        (lambda: np.ones(3)[3], IndexError, "index 3 is out of bounds"),
        (lambda: np.ones(3)[[0, 5]], IndexError, "index 5 is out of bounds"),
        (lambda: np.ones(3)[np.ones(2) > 0], IndexError, "mask of shape"),
        (lambda: np.ones(3).sum(axis=1), IndexError, "sum: axis 1"),
        (lambda: np.ones(3) & np.ones(3), TypeError, r"bitwise_and.*float32\[3\]"),
        (lambda: np.ones(3, "nonsense"), TypeError, "not a dtype"),
        (lambda: np.ones(2) + ["a"], TypeError, "numbers"),  # noqa: RUF005
        (lambda: bool(np.ones(3)), ValueError, "one element"),
        (lambda: np.zeros(0).max(), ValueError, "length 0"),
    ],
)
def test_errors_name_the_cause_and_are_of_both_kinds(call, kind, words):
    with pytest.raises(kind, match=words) as caught:
        call()
    assert isinstance(caught.value, mx.MXNetError)


def test_python_floats_are_not_rounded_beside_doubles():
    x = np.ones(1, "float64")
    for result in x * [0.1], np.dot(x, 0.1), np.dot(a=[0.1], b=x), np.concatenate([[0.1], x])[0]:
        assert result.item() == 0.1
    assert (np.ones(1) * [0.1]).dtype == "float32"


def test_half_precision_softmax_over_a_large_vocabulary():
    scores = np.zeros(2**17, dtype="float16")
    assert mx.npx.softmax(scores)[0].item() == 2**-17
    assert mx.npx.log_softmax(scores)[0].item() == numpy.float16(-17 * numpy.log(2))


def test_item_out_of_range_is_our_error():
    with pytest.raises(mx.MXNetError, match="item: index 9"):
        np.ones(3).item(9)


def test_reshape_that_keeps_an_empty_batch():
    nothing = nd.contrib.boolean_mask(nd.ones((2, 3, 4)), nd.zeros(2))
    assert nothing.reshape((0, -1)).shape == (0, 12)
    assert mx.npx.reshape(nothing, (-2, -1, 2)).shape == (0, 6, 2)


@pytest.mark.parametrize("dtype", [numpy.dtype("float32"), numpy.float32])
def test_an_error_in_a_call_with_a_dtype_keeps_its_message(dtype):
    with pytest.raises(mx.MXNetError, match=r"array: .*inhomogeneous"):
        mx.np.array([[1], [2, 3]], dtype=dtype)
