"""The calls and methods that MXNet has beyond NumPy's, or words otherwise."""

import math
import threading

import numpy
import pytest
from support import Traced, assert_close, assert_graph_matches_eager, draw, slope, variable

import opgraft as mx
from opgraft import autograd, nd, np, npx
from opgraft._arrays.dialect import dialect
from opgraft.numpy_op_signature import _get_builtin_op

MATRIX, STACK = draw(3, 4), draw(3, 3, 3) + 3 * numpy.eye(3, dtype="float32")
SQUARE = STACK[0]

# What `mx.np` is asked, the same in NumPy's words, and the operand.
CALLS = {
    "keywords": (lambda x: np.add(x1=np.sin(x=x), x2=1), lambda x: numpy.sin(x) + 1, MATRIX),
    "matmul": (lambda x: np.matmul(a=x, b=x.T), lambda x: x @ x.T, MATRIX),
    "matmul axes": (
        lambda x: np.matmul(x, x[0, 0], axes=[(2, 0), 0, 0]),
        lambda x: numpy.matmul(x, x[0, 0], axes=[(2, 0), 0, 0]),
        STACK,
    ),
    "seq": (lambda x: np.concatenate(seq=[x, x], axis=1), lambda x: numpy.hstack([x, x]), MATRIX),
    "interpolation": (
        lambda x: np.quantile(x, 0.3, interpolation="lower"),
        lambda x: numpy.quantile(x, 0.3, method="lower"),
        MATRIX,
    ),
    "descending": (lambda x: np.sort(x, descending=True), lambda x: -numpy.sort(-x), MATRIX),
    "descending by position": (lambda x: np.sort(x, 0, True), lambda x: -numpy.sort(-x, 0), MATRIX),
    "axis of a scalar": (lambda x: x[0, 0].squeeze(0).sum(-1), lambda x: x[0, 0], MATRIX),
    "norms by position": (
        lambda x: np.linalg.matrix_norm(x, 1, (0, 1)) + np.linalg.vector_norm(x[0], 1, 0),
        lambda x: numpy.linalg.norm(x, 1, (0, 1)) + abs(x[0]).sum(0),
        STACK,
    ),
    "lstsq": (
        lambda x: np.linalg.lstsq(x.T, x[0] ** 2, "warn")[0],
        lambda x: numpy.linalg.lstsq(x.T, x[0] ** 2)[0],
        MATRIX,
    ),
    "msort": (np.msort, lambda x: numpy.sort(x, 0), MATRIX),
    "trapz": (np.trapz, numpy.trapezoid, MATRIX),
    "ldexp": (lambda x: np.ldexp(x, x) + np.ldexp(x, 2), lambda x: x * 2**x + 4 * x, MATRIX),
    "kept lengths": (lambda x: np.broadcast_to(x, (2, -2, 4)), lambda x: [x, x], MATRIX),
    "norm": (lambda x: np.linalg.norm(x, "-inf", 1), lambda x: abs(x).min(1), MATRIX),
    "window": (lambda x: x * np.hanning(4, "float64"), lambda x: x * numpy.hanning(4), MATRIX),
    "upper": (
        lambda x: np.linalg.eigvalsh(x, upper=True),
        lambda x: numpy.linalg.eigvalsh(x, "U"),
        SQUARE,
    ),
    "stack of vectors": (
        lambda x: np.linalg.solve(x, x[0]),
        lambda x: numpy.linalg.solve(x, x[0][..., None])[..., 0],
        STACK,
    ),
    **{
        name: (function, function, operand)
        for name, function, operand in [
            ("NumPy's own solve", lambda x: numpy.linalg.solve(x, x[0]), STACK),
            ("a boolean among indices", lambda x: x[1:, True, [0, 2]], MATRIX),
            ("emath", lambda x: abs(numpy.emath.sqrt(x) + numpy.emath.logn(2, x)), MATRIX),
        ]
    },
}


@pytest.mark.parametrize(("ours", "numpys", "operand"), CALLS.values(), ids=CALLS)
def test_a_call_has_numpys_value_and_slope(ours, numpys, operand, interpreted_by_default):
    operand = operand.astype("float64")
    x = variable(operand)
    with autograd.record():
        y = ours(x)
    y.backward()
    assert_close(y, numpy.asarray(numpys(operand)))
    assert_close(x.grad, slope(lambda at: numpy.sum(numpys(numpy.asarray(at))), operand))
    assert_graph_matches_eager(ours, [operand])


def test_emath_in_a_graph_never_drops_an_imaginary_part(tier):
    block = Traced(lambda x: numpy.emath.sqrt(x) + 1)
    assert block(np.array([4.0])).tolist() == block(np.array([4.0])).tolist() == [3]
    assert block(np.array([-4.0])).tolist() == [1 + 2j]


def test_svd_of_a_wide_matrix_is_reduced_unless_numpy_is_asked():
    x = np.array(MATRIX)
    u, s, vh = np.linalg.svd(x)
    assert_close(u * s @ vh, MATRIX)
    assert numpy.linalg.svd(x).Vh.shape == np.linalg.svd(x.T).U.shape == (4, 4)


def test_a_descending_order_keeps_equal_values_in_theirs():
    assert np.argsort(np.array([1, 2, 1, 2]), descending=True).tolist() == [1, 3, 0, 2]


def test_names_from_numpy_1():
    x = np.array([[1, 2], [3, 4]])
    assert np.in1d(x, [2, 3]).tolist() == [False, True, True, False]
    assert (np.product(x), np.NINF, np.nonzero(x[0, 0])[0].tolist()) == (24, -math.inf, [0])
    assert _get_builtin_op("_np_linalg_norm") is np.linalg.norm


def test_result_type_is_what_operators_give():
    floats, integers = np.ones(1), np.ones(1, "int32")
    assert np.result_type(floats, integers, 2.0) == (floats + integers + 2.0).dtype == "float32"
    assert np.zeros(1, float).dtype == nd.ones(1, dtype=float).dtype == numpy.float64


def test_float64_can_be_the_default():
    def made():
        halves = np.ones(1, "int32") / 2
        return np.array([0.1]), np.eye(1), np.linspace(0, 1), np.random.normal(), halves

    block = Traced(lambda x: x + np.ones(1))
    assert block(np.zeros(1)).dtype == "float32"
    with mx.np_default_dtype():
        assert {x.dtype.name for x in (*made(), block(np.zeros(1, "float32")))} == {"float64"}
        assert (np.array(0.1).item(), np.arange(2).dtype) == (0.1, "int64")
        assert nd.ones(1).dtype is nd.arange(2).dtype is numpy.float32
    assert {x.dtype.name for x in made()} == {"float32"}


def test_a_constraint_raises_in_a_graph_too(tier):
    def root(x):
        return np.sqrt(x) * npx.constraint_check(x >= 0, "no root")

    for function in root, Traced(root, strict=True):
        assert function(np.array([4.0])).tolist() == [2]
        with pytest.raises(ValueError, match="no root"):
            function(np.array([-4.0]))


def test_methods_of_np_arrays():
    x = np.array([1.26, -2.5])
    assert [math.floor(x).tolist(), math.ceil(x).tolist()] == [[1, -3], [2, -2]]
    assert_close(round(x, 1), [1.3, -2.5])
    assert x.tile(2).shape == x.broadcast_to((2, 2)).ravel().shape == (4,)
    assert x.__array_namespace__() is mx.array_api
    x.reshape_view(2, 1)[0] = 7
    x[True, 1:] = 8
    assert x.tolist() == [7, 8]
    with pytest.raises(TypeError, match="casting='safe'"):
        x.astype("int32", casting="safe")


def test_classic_reshapings_are_views_only_in_place():
    x = nd.zeros((1, 3))
    x.flatten()[:] = 9
    x.flatten(inplace=True)[0, 0] = 1
    x.squeeze(inplace=True)[1] = 2
    x.expand_dims(0, inplace=True).slice_assign_scalar(3, (0, 0, 2), (1, 1, 3), ())
    assert x.tolist() == [[1, 2, 3]]
    assert nd.onehot_encode(nd.array([1]), x).tolist() == x.tolist() == [[0, 1, 0]]


def test_a_classic_power_is_never_in_place():
    before = after = nd.array([3])
    after **= 2
    assert (before.tolist(), after.tolist()) == ([3], [9])


def test_a_device_can_follow_the_size_of_a_draw():
    assert np.random.gumbel(0, 1, 2, mx.cpu(1)).device == mx.cpu(1)


def test_arguments_in_mxnets_order(monkeypatch):
    x, total = np.array([[1, 2], [3, 4]]), np.zeros(())
    assert np.trace(x, 0, 0, 1, total) is total and total == 5
    assert x.take(np.array([2]), 0, "wrap").tolist() == [[1, 2]]
    assert np.zeros_like(x, None, "C", mx.cpu(1)).device == mx.cpu(1)
    assert mx.sym.ones(2, "int8").eval()[0].dtype is numpy.int8
    assert len(mx.sym.np.unravel_index(mx.sym.var("i"), (2, 3, 4), "C")) == 3
    monkeypatch.setattr(dialect, "is_2", True)
    assert npx.pick(x, np.array([2, 3]), 1, "wrap").tolist() == [1, 4]
    assert_close(npx.log_softmax(x, 0, None, 2), npx.log_softmax(x / 2, axis=0))


def test_activations_are_methods():
    x = nd.array(MATRIX)
    assert_close(x.log_sigmoid(), -numpy.log1p(numpy.exp(-MATRIX)))
    assert_close(x.mish(), MATRIX * numpy.tanh(numpy.log1p(numpy.exp(MATRIX))))


def test_an_integer_variable_gets_its_gradient_through_a_diagonal():
    x = variable(numpy.arange(3, dtype="int32"))
    with autograd.record():
        y = np.diag(x, -1)
    y.backward()
    assert (y.tolist(), x.grad.tolist()) == (numpy.diag([0, 1, 2], -1).tolist(), [1, 1, 1])


def test_multinomial_gives_counts_in_dialect_2(monkeypatch):
    trials, chances = nd.array([5, 3]), nd.array([[1, 0], [0, 1]])
    assert nd.random.multinomial(chances).tolist() == [0, 1]
    monkeypatch.setattr(dialect, "is_2", True)
    assert nd.random.multinomial(trials, chances, 2).tolist() == [[[5, 0]] * 2, [[0, 3]] * 2]
    assert nd.random.categorical(chances).tolist() == [0, 1]
    assert nd.random.binomial(trials, chances[0], 2).tolist() == [[5, 5], [0, 0]]


def test_a_mode_scope_can_be_entered_again():
    scope = mx.np_shape()
    for _ in range(2):
        with scope, scope:
            assert mx.is_np_shape()
        assert not mx.is_np_shape()


def test_a_capsule_is_used_once():
    capsule = nd.to_dlpack_for_read(data=nd.ones(2))
    assert nd.from_dlpack(capsule).tolist() == [1, 1]
    with pytest.raises(mx.MXNetError, match="only once"):
        nd.from_dlpack(capsule)


def test_a_constant_gradient_has_the_gradient_zero():
    x = variable([1.0, 2.0])
    x.grad[:] = 5
    with autograd.record():
        (constant,) = autograd.grad(-x, x, create_graph=True)
    constant.backward()
    assert (constant.tolist(), x.grad.tolist()) == ([-1, -1], [0, 0])


@pytest.mark.parametrize(
    "like", [nd.zeros_like, nd.ones_like, np.zeros_like, lambda x: np.ones_like(x, "i4")]
)
def test_a_recorded_constant_has_the_gradient_zero(like, tier):
    x = variable([1.0, 2.0])
    block = Traced(like)
    for function in like, block, block, block:
        x.grad[:] = 5
        with autograd.record():
            y = function(x)
        y.backward()
        assert (y.tolist(), x.grad.tolist()) == (function(x).tolist(), [0, 0])


def test_the_default_context_belongs_to_its_thread():
    found = []

    def choose():
        mx.Context.default_ctx = mx.cpu(3)
        found.append(nd.ones(1).context)

    thread = threading.Thread(target=choose)
    thread.start()
    thread.join()
    assert (found, mx.Context.default_ctx) == ([mx.cpu(3)], mx.cpu(0))
