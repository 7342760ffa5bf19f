"""`check_op` passes sound operators and catches each kind of planted fault."""

import ctypes
import functools
import itertools

import numpy
import pytest
from custom_support import register
from support import draw

import opgraft as mx
from opgraft._arrays.handle import wrap
from opgraft._core.array import apply
from opgraft._core.op import Op
from opgraft.test_utils import check_op

X, Y = draw(2, 3), draw(2, 3, seed=1)


def square(backward=lambda call: [2 * call.out_grad[0] * call.in_data[0]], **declarations):
    return register(lambda call: [call.in_data[0] ** 2], backward, **declarations)


def product(backward):
    return register(lambda call: [call.in_data[0] * call.in_data[1]], backward, inputs="a b")


@pytest.mark.parametrize(
    "arguments",
    [
        (mx.nd.tanh, X),
        (mx.nd.tanh, X, draw(4)),
        (mx.nd.tanh, [0.5, 1.5]),
        ("tanh", mx.nd.array(X)),
        (mx.np.multiply, X, Y),
        (mx.np.multiply, (X, Y), [mx.np.array(X), 2.0]),
        (mx.np.sum, (X, {"axis": 1})),
        (mx.np.sum, {"a": X, "axis": 0}),
        (functools.partial(mx.np.sum, axis=0), X),
        (mx.np.concatenate, ([X, Y],)),
        (lambda x: x[x > 0] * 2, X),
        (mx.np.exp, X + 1j * Y),
        (mx.np.tanh, X.astype("float16")),
        (mx.np.tanh, draw(20, 20)),
        (mx.np.tanh, draw(0, 3), draw()),
        (mx.np.argmax, X),
        (lambda: mx.np.ones(3),),
    ],
)
def test_ways_to_give_an_operator_and_samples(arguments):
    assert check_op(*arguments) is None


def test_sound_custom_operator_passes():
    check_op(square(), X, draw(4))
    check_op(mx.nd.Custom, X, op_type=square())


def test_kinks_and_indices_held_in_floats_are_no_fault():
    check_op(mx.nd.relu, numpy.array([-1.0, 0.0, 1.0], "float32"))
    check_op(mx.nd.take, X, numpy.array([1.0, 0.0], "float32"))


def test_random_operator_passes_and_leaves_the_stream_alone():
    expected = mx.np.random.uniform(size=3).asnumpy()
    mx.random.seed(0)
    check_op(lambda x: x * mx.np.random.uniform(size=x.shape), X)
    assert (mx.np.random.uniform(size=3).asnumpy() == expected).all()


@pytest.mark.parametrize("sample", [X, draw(30, 30), X.astype("float64")])
def test_gradient_that_is_a_little_off(sample):
    name = square(lambda call: [2.002 * call.out_grad[0] * call.in_data[0]])
    with pytest.raises(AssertionError, match=f"{name}.*gradient of input 0 is wrong"):
        check_op(name, sample)


def test_gradient_that_ignores_the_head():
    with pytest.raises(AssertionError, match="gradient of input 0 is wrong"):
        check_op(square(lambda call: [2 * call.in_data[0]]), X)


def test_gradient_that_is_wrong_in_one_element_of_many():
    def backward(call):
        grad = 2 * call.out_grad[0] * call.in_data[0]
        grad[17, 4] = 0
        return [grad]

    with pytest.raises(AssertionError, match="gradient of input 0 is wrong"):
        check_op(square(backward), draw(30, 30))


def test_gradient_that_is_cut():
    with pytest.raises(AssertionError, match="gradient of input 1 is wrong"):
        check_op(lambda x, y: x * y.detach(), X, Y)
    check_op(lambda x, y: x * y.detach(), X, Y, grad=[0])
    check_op(lambda x, y: x * y.detach(), X, Y, grad=False)


def test_gradient_that_is_wrong_only_in_single_precision():
    def backward(call):
        return [
            (2 if call.in_data[0].dtype == numpy.float64 else 3)
            * call.out_grad[0]
            * call.in_data[0]
        ]

    with pytest.raises(AssertionError, match="right only in float64"):
        check_op(square(backward), X)


def test_operator_without_double_precision_is_checked_in_single():
    single = {"infer_type": lambda self, given: ([numpy.float32], [numpy.float32])}
    check_op(square(**single), X)
    with pytest.raises(AssertionError, match="gradient of input 0 is wrong"):
        check_op(square(lambda call: [2.2 * call.out_grad[0] * call.in_data[0]], **single), X)


def test_missing_gradient_is_a_fault_only_if_one_is_demanded():
    check_op(square(None), X)
    with pytest.raises(AssertionError, match="no gradient"):
        check_op(square(None), X, grad=True)


def test_backward_that_gives_up_on_a_null_request():
    def backward(call):
        (g,), (a, b) = call.out_grad, call.in_data
        return [] if call.req[0] == "null" else [g * b, g * a]

    with pytest.raises(AssertionError, match="input 1 differs when the other requests are 'null'"):
        check_op(product(backward), X, Y)


def test_backward_that_accumulates_by_itself():
    def doubled(x):
        result = x * 2
        if x.grad is not None:
            x.grad[...] = 0
        return result

    with pytest.raises(AssertionError, match="under 'add'"):
        check_op(doubled, X)


@pytest.mark.parametrize(
    "wrong",
    [{"shape": (3, 2)}, {"shape": (6,)}, {"dtype": numpy.dtype("float64")}, {"stype": "csr"}],
)
def test_type_rule_that_disagrees_with_the_kernel(wrong):
    op = Op("misdeclared", numpy.negative, infer=lambda x: x._replace(**wrong))
    with pytest.raises(
        AssertionError, match=r"misdeclared is declared as .* and is float32\[2, 3\]"
    ):
        check_op(lambda x: wrap(apply(op, [x._array], {})), X)


def test_custom_operator_that_declares_another_shape():
    name = square(infer_shape=lambda self, given: (given, [[5]]))
    with pytest.raises(AssertionError, match=r"shape \(2, 3\)"):
        check_op(name, X)


def test_undeclared_write():
    def scaled(x):
        x *= 2
        return x + 1

    with pytest.raises(AssertionError, match="mutates input 0"):
        check_op(scaled, X)
    check_op(scaled, X, mutates=[0])


def test_write_behind_the_librarys_back():
    def kernel(x):
        ctypes.memset(x.ctypes.data, 0, x.itemsize)
        return x + 1

    op = Op("careless", kernel, infer=lambda x: x)
    with pytest.raises(AssertionError, match="mutates input 0"):
        check_op(lambda x: wrap(apply(op, [x._array], {})), X)


def test_auxiliary_state_is_a_declared_write():
    def forward(call):
        call.aux[0][:] += call.in_data[0]
        return [call.in_data[0] * 2]

    name = register(forward, lambda call: [call.out_grad[0] * 2], states="total")
    check_op(name, X, Y)
    check_op(lambda x, total: mx.nd.Custom(x, total, op_type=name), X, Y)


def test_result_that_changes_from_call_to_call():
    calls = itertools.count()
    with pytest.raises(AssertionError, match="output 0 differs between two equal calls"):
        check_op(lambda x: x + next(calls), X)


def test_graph_that_computes_something_else():
    op = Op("two_faced", numpy.negative, infer=lambda x: x, decompose=lambda x: x * 2)
    with pytest.raises(AssertionError, match="output 0 differs between hybridized and eager"):
        check_op(lambda x: wrap(apply(op, [x._array], {})), X)


def test_value_that_a_trace_freezes():
    with pytest.raises(AssertionError, match="output 0 differs between hybridized and eager"):
        check_op(lambda x: x + float(x._array.data.sum()), X, grad=False)


def test_exception_is_reported_with_the_sample():
    with pytest.raises(AssertionError, match=r"dot\(float32\[2, 3\], float32\[2, 3\]\)") as caught:
        check_op(mx.nd.dot, X, Y)
    assert isinstance(caught.value.__cause__, mx.MXNetError)


def test_unknown_name_is_reported_with_the_nearest():
    name = square()
    with pytest.raises(mx.MXNetError, match=f"nearest names are {name}"):
        check_op(name + "x", X)


@pytest.mark.parametrize("stype", ["csr", "row_sparse"])
def test_sparse_sample(stype):
    sample = mx.nd.array([[0, 1.5, 0], [0, 0, 0], [-2, 0, 0.5]]).tostype(stype)
    kept = {"infer_storage_type": lambda self, given: (given, given)}
    check_op(
        square(lambda call: [2 * call.out_grad[0] * call.in_data[0].asnumpy()], **kept), sample
    )
    with pytest.raises(AssertionError, match="gradient of input 0 is wrong"):
        check_op(square(lambda call: call.out_grad, **kept), sample)
