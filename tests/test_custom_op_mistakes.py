"""Mistakes in a `CustomOp` give clear errors, and spoil no later call."""

import traceback

import numpy
import pytest
from custom_support import (
    CALLS,
    WAYS,
    calling,
    cube,
    every_way,
    gradient,
    register,
)
from support import assert_close, draw, variable

import opgraft as mx
from opgraft import autograd

X, Y = draw(2, 3), draw(2, 3, seed=1)


@every_way
def test_what_is_never_written_is_zero(way):
    function = way(calling(register(lambda call: [], lambda call: [])))
    for _ in CALLS:
        x = variable(X)
        x.grad[:] = 9
        assert not function(x).asnumpy().any()
        assert not gradient(function, x).asnumpy().any()


@pytest.mark.parametrize("method", ["forward", "backward"])
@pytest.mark.parametrize("kind", [ValueError, KeyError, type("Sour", (Exception,), {})])
@every_way
def test_exception_keeps_its_type_message_and_traceback(method, kind, way):
    def taste(call):
        if is_armed and hasattr(call, "in_grad") == (method == "backward"):
            raise kind("the milk has turned")
        return [call.in_data[0]]

    name = register(taste, taste)
    function = way(calling(name))
    for is_armed in True, False, True, False:
        if not is_armed:
            assert_close(gradient(function, variable(X)), X)
            continue
        with pytest.raises(kind) as caught:
            gradient(function, variable(X))
        assert (type(caught.value), caught.value.args) == (kind, ("the milk has turned",))
        assert f"in {method} of the operator {name!r}" in caught.value.__notes__
        assert traceback.extract_tb(caught.value.__traceback__)[-1].name == "taste"
        assert not autograd.is_recording()


@pytest.mark.parametrize("method", ["__init__", "infer_shape", "infer_type", "create_operator"])
def test_exception_in_a_prop(method):
    name = cube(**{method: lambda self, *_: 1 / 0})
    with pytest.raises(ZeroDivisionError, match=f"of the operator '{name}'"):
        mx.nd.Custom(mx.nd.array(X), op_type=name)


@pytest.mark.parametrize("top_grad", [True, False])
@every_way
def test_missing_backward(way, top_grad):
    name = register(lambda call: call.in_data, top_grad=top_grad)
    blocked = way(lambda F, x: F.BlockGrad(F.Custom(x, op_type=name)) * x)
    shielded = way(lambda F, x: F.Custom(F.BlockGrad(x) * 2, op_type=name) * x)
    bare = way(calling(name))
    for _ in CALLS:
        with pytest.raises(NotImplementedError, match=f"^{name} has no gradient. Define backward"):
            gradient(bare, variable(X))
        assert_close(gradient(blocked, variable(X, mx.nd.array)), X)
        assert_close(gradient(shielded, variable(X, mx.nd.array)), 2 * X)


def replacing(call):
    call.out_data[0] = call.in_data[0].T
    return []


def overwriting(call):
    call.in_data[0][:] = 0
    return []


@pytest.mark.parametrize(
    ("forward", "backward", "message"),
    [
        (lambda call: [X.T], None, r"assigns shape \(3, 2\) to an array of shape \(2, 3\)"),
        (lambda call: [X], lambda call: [X.ravel()], r"assigns shape \(6,\)"),
        (replacing, None, r"declares output as float32\[2, 3\], not float32\[3, 2\]"),
        (overwriting, None, "wrote to an input"),
    ],
)
@every_way
def test_misbehaving_operator_is_named(forward, backward, message, way):
    name, x = register(forward, backward), variable(X)
    with pytest.raises(ValueError, match=f"{name} {message}"):
        gradient(way(calling(name)), x)
    assert_close(x, X)


@pytest.mark.parametrize(
    ("declarations", "message"),
    [
        ({"infer_shape": lambda *_: None}, "infer_shape of .* must return lists"),
        ({"infer_shape": lambda _, s: (s, s * 2)}, "infer_shape of .* must return lists"),
        ({"infer_shape": lambda _, s: ([[3, 2]], s)}, r"requires \(3, 2\) for data"),
        ({"infer_type": lambda _, t: ([numpy.int8], t)}, "requires int8 for data"),
        ({"infer_storage_type": lambda _, s: (["csr"], s)}, "requires csr for data"),
        ({"infer_storage_type": lambda _, s: (s, ["dense"])}, "gave 'dense'"),
        ({"infer_storage_type_backward": lambda _, *s: s[:4]}, "must return five lists"),
        ({"declare_backward_dependency": lambda *_: [9]}, "made up an id"),
        ({"create_operator": lambda *_: None}, "must return a CustomOp"),
        ({"inputs": "data label"}, "needs the input label"),
        ({"inputs": ""}, r"takes the inputs \(none\)"),
    ],
)
def test_misbehaving_prop_is_named(declarations, message):
    name = cube(**declarations)
    with pytest.raises(mx.MXNetError, match=message) as caught:
        gradient(WAYS["eager"](calling(name)), variable(X))
    assert name in str(caught.value)


def test_unknown_op_type_says_how_to_register_it():
    name = cube()
    text = mx.sym.Custom(mx.sym.var("x"), op_type=name).tojson().replace(name, name + "x")
    for attempt in (
        lambda: mx.nd.Custom(mx.nd.array(X), op_type=name + "x"),
        lambda: mx.sym.Custom(mx.sym.var("x"), op_type=name + "x"),
        lambda: mx.sym.load_json(text),
    ):
        with pytest.raises(mx.MXNetError, match=f"nearest names are {name}.*register.*loading"):
            attempt()


def test_result_is_on_the_device_of_the_input():
    name = register(lambda call: [mx.nd.ones((2, 3), call.op.created_with[0]) * call.in_data[0]])
    assert mx.nd.Custom(mx.nd.array(X, mx.cpu(1)), op_type=name).context == mx.cpu(1)
