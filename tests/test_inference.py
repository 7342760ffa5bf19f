"""Shapes and dtypes that flow backward, or are known only in part."""

import numpy
import pytest

import opgraft as mx
from opgraft import nd, sym
from opgraft._operators.table import OPERATORS
from opgraft._symbol.inference.abstract import TypesOnly

A, B, C = map(sym.var, "abc")


def dense(weight):
    return sym.FullyConnected(A, weight, num_hidden=7, no_bias=True)


@pytest.mark.parametrize(
    ("symbol", "given", "found"),
    [
        (A + B, {"a": (0, 10), "b": (12, 0)}, {"a": (12, 10), "b": (12, 10)}),
        (sym.FullyConnected(A, num_hidden=2) + C, {"a": (0, 9), "c": (5, 0)}, {"a": (5, 9)}),
        (sym.split(A, 3)[1] + C, {"a": (0, 15, 0), "c": (3, 5, 2)}, {"a": (3, 15, 2)}),
        (sym.concat(A, B) + C, {"a": (0, 4), "b": (0, 0), "c": (2, 9)}, {"b": (2, 5)}),
        (sym.concat(A, B), {"a": (0, 1), "b": (2, 3)}, {"a": (2, 1)}),
        (sym.dot(A, B), {"a": (4, 0), "b": (10, 3)}, {"a": (4, 10)}),
        (dense(B * 2 + C), {"a": (3, 4)}, {"b": (7, 4), "c": (7, 4)}),
        (dense(sym.softmax(sym.relu(B))), {"a": (3, 4)}, {"b": (7, 4)}),
        (dense(sym.transpose(B)), {"a": (3, 4)}, {"b": (4, 7)}),
        (dense(sym._internal._identity_with_attr_like_rhs(C, B) + B), {"a": (3, 4)}, {"c": (7, 4)}),
        (sym.sample_normal(A, B, shape=2), {"b": (3,)}, {"a": (3,)}),
        (sym.random_pdf_normal(A, B, C), {"a": (2, 3), "b": (2,)}, {"c": (2,)}),
        (sym.pick(A, B, axis=0), {"a": (2, 3)}, {"b": (3,)}),
        (sym.softmax(A, B, use_length=True), {"a": (2, 3)}, {"b": (2,)}),
    ],
)
def test_what_follows(symbol, given, found):
    shapes = dict(zip(symbol.list_arguments(), symbol.infer_shape(**given)[0], strict=True))
    assert {name: shapes[name] for name in found} == found


@pytest.mark.parametrize(
    ("symbol", "given", "first"),
    [
        (sym.flatten(A) + C, {"c": (7, 5)}, ()),
        (sym.sum(A, axis=1) + C, {"c": (7, 5)}, (7, 0, 5)),
        (sym.concat(A, B, dim=0) + C, {"a": (0, 2), "b": (0, 2), "c": (4, 2)}, (0, 2)),
        (sym.pick(A, B, axis=0, keepdims=True) + C, {"b": (1, 3), "c": (1, 3)}, (0, 3)),
        (sym.split(A, 7, axis=0), {"a": (0, 14)}, (0, 14)),
        (sym.broadcast_add(A, B), {"a": (0, 3), "b": (1, 3)}, (0, 3)),
        (
            sym.Pooling(A, kernel=(2, 2), stride=(2, 1)) + C,
            {"a": (0, 0, 0, 0), "c": (5, 3, 4, 4)},
            (5, 3, 0, 5),
        ),
    ],
)
def test_what_several_shapes_would_explain_stays_unknown(symbol, given, first):
    assert symbol.infer_shape_partial(**given)[0][0] == first


def test_a_length_that_a_short_input_would_change_is_not_reported():
    assert sym.slice(A, (0,), (9,)).infer_shape_partial(a=(0, 4))[1] == [(0, 4)]


def test_a_dtype_goes_back_to_the_start_of_a_branch():
    total = A + sym.relu(B + 1)
    assert total.infer_type(a="float64")[0] == [numpy.float64] * 2
    bound = total.simple_bind(mx.cpu(), a=(2,), type_dict={"a": "float16"})
    assert bound.arg_dict["b"].dtype == bound.forward()[0].dtype == numpy.float16


def test_a_range_takes_its_length_from_its_use():
    total = sym.arange(1, step=0.1, repeat=2, infer_range=True) + A
    numpy.testing.assert_allclose(total.eval(a=nd.zeros(4))[0].asnumpy(), [1, 1, 1.1, 1.1])


def test_random_draws_take_their_batch_from_their_use():
    total = sym.random.uniform(shape=(0, 2)) + A
    assert len(numpy.unique(total.eval(a=nd.zeros((3, 2)))[0].asnumpy())) == 6


def test_an_unknown_number_of_steps_is_not_unrolled_at_length(monkeypatch):
    calls, apply = [], TypesOnly.apply
    monkeypatch.setattr(TypesOnly, "apply", lambda *call: calls.append(call[1]) or apply(*call))
    states = sym.RNN(A, state_size=2, num_layers=2, mode="lstm", bidirectional=True)
    assert states.infer_shape_partial(a=(0, 3, 5))[1] == [(0, 3, 4)]
    assert len(calls) < 10_000


@pytest.mark.parametrize("training", [False, True])
def test_draws_without_a_shape_take_that_of_their_use(training):
    noisy = sym.exp(sym.random.normal() * 2) + A
    bound = noisy.simple_bind(mx.cpu(), a=(3, 2))
    for _ in range(3):
        assert len(numpy.unique(bound.forward(is_train=training)[0].asnumpy())) == 6


def test_a_draw_without_a_shape_is_one_number_where_it_broadcasts():
    block = mx.gluon.nn.HybridLambda(lambda F, x: F.broadcast_add(F.random.normal(), x))
    block.hybridize()
    (stretched,) = sym.broadcast_add(sym.random.normal(), A).eval(a=nd.zeros(4))
    for result in block(nd.zeros(4)), block(nd.zeros(4)), stretched:
        assert len(numpy.unique(result.asnumpy())) == 1


@pytest.mark.parametrize("shape", [None, (0, 2)])
def test_all_users_of_open_draws_see_the_same(shape):
    noise = sym.random.normal(shape=shape)
    (difference,) = ((noise + A) - (noise + B)).eval(a=nd.zeros((3, 2)), b=nd.zeros((3, 2)))
    assert not difference.asnumpy().any()


def test_a_dtype_flows_back_through_a_layer():
    net = mx.sym.FullyConnected(mx.sym.var("x"), num_hidden=2) + mx.sym.var("y")
    assert net.infer_type(y="float64") == ([numpy.float64] * 4, [numpy.float64], [])


# What is found for the arguments and for the output is MXNet 1.9.1's answer.
@pytest.mark.parametrize(
    ("symbol", "given", "arguments", "output"),
    [
        (sym.slice_like(A, B), [(8, 3), (0, 3)], [(8, 3), (0, 3)], (0, 3)),
        (sym.Crop(A, B), [(1, 2, 8, 8), (1, 2, 5, 0)], [(1, 2, 8, 8), (1, 2, 5, 0)], (1, 2, 5, 0)),
        (sym.scatter_nd(A, B, (2, 3, 2)), [(2, 2), (0, 2)], [(2, 2), (0, 2)], (2, 3, 2)),
        (sym.slice(A, (0,), (None,), (1000,)), [(0, 2)], [(0, 2)], (0, 2)),
        (
            sym._internal._slice_assign(A, B, (1, 0), (3, 2)),
            [(3, 4), (0, 2)],
            [(3, 4), (2, 2)],
            (3, 4),
        ),
    ],
)
def test_partial_shapes_are_those_of_mxnet(symbol, given, arguments, output):
    assert symbol.infer_shape_partial(*given)[:2] == (arguments, [output])


@pytest.mark.parametrize(
    ("symbol", "given", "first"),
    [
        (sym.reshape(A, (4, 6)) + C, {"a": (0, 0), "c": (4, 6)}, (0, 0)),
        (sym.broadcast_to(A, (5, 3)), {"a": (1, 0)}, (1, 0)),
        (sym.broadcast_like(A, B), {"a": (2, 0), "b": (2, 3)}, (2, 0)),
        (sym.LeakyReLU(A, B, act_type="prelu"), {"a": (2, 0), "b": (1,)}, (2, 0)),
        (sym.squeeze(A) + C, {"c": (3,)}, ()),
    ],
)
def test_a_length_with_a_rival_stays_unknown(symbol, given, first):
    assert symbol.infer_shape_partial(**given)[0][0] == first


def test_a_length_that_only_other_inputs_would_change_is_not_reported():
    assert sym.Pooling(A, kernel=(1,), stride=(1000,)).infer_shape_partial((1, 2, 0))[1] == [
        (1, 2, 0)
    ]
    assert sym.diag(A, k=2).infer_shape_partial((3, 0))[1] == [(0,)]


def test_a_length_that_an_operator_needs_as_a_number_may_be_unknown():
    joined = sym.UpSampling(A, B, scale=2, sample_type="nearest")
    assert joined.infer_shape_partial((1, 2, 0, 4), (1, 3, 0, 4))[1] == [(1, 5, 0, 8)]


@pytest.mark.parametrize("fault", [AttributeError, KeyError, TypeError])
def test_a_fault_in_an_operator_is_no_refusal(monkeypatch, fault):
    def broken(*_args, **_kwargs):
        raise fault("broken")

    turned = sym.transpose(A)
    monkeypatch.setattr(OPERATORS["transpose"], "function", broken)
    with pytest.raises(fault, match="broken"):
        turned.infer_shape_partial(a=(0, 3))


def test_official_numpy_may_refuse_a_made_up_dtype():
    counts = sym.np.bitwise_count(A.as_np_ndarray()).as_nd_ndarray()
    assert counts.infer_shape_partial(a=(0, 3))[0] == [(0, 3)]


def test_the_users_code_may_refuse_made_up_shapes_in_any_way():
    @mx.operator.register("of_seven_rows")
    class OfSevenRows(mx.operator.CustomOpProp):
        def infer_shape(self, in_shape):
            assert in_shape[0][0] == 7
            return in_shape, in_shape

    picky = sym.Custom(A, op_type="of_seven_rows")
    assert picky.infer_shape_partial(a=(0, 3))[1] == [()]
    assert picky.infer_type(a="float64")[1] == [numpy.float64]
    with pytest.raises(AssertionError):
        picky.infer_shape(a=(6, 3))
