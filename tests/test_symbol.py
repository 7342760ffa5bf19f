import copy
import pickle

import numpy
import pytest
from support import assert_close, draw

import opgraft as mx
from opgraft import autograd, nd, sym


def perceptron():
    hidden = sym.FullyConnected(sym.var("data"), num_hidden=4, name="one")
    return sym.FullyConnected(sym.tanh(hidden, name="act"), num_hidden=2, name="two")


@mx.operator.register("running_total")
class RunningTotal(mx.operator.CustomOpProp):
    def list_auxiliary_states(self):
        return ["total"]

    def infer_shape(self, given):
        return given, given, given

    def infer_type(self, given):
        return given, given, [numpy.float64]

    def create_operator(self, ctx, shapes, dtypes):
        class Op(mx.operator.CustomOp):
            def forward(self, is_train, req, in_data, out_data, aux):
                aux[0][:] = aux[0] + in_data[0]
                self.assign(out_data[0], req[0], in_data[0] * 2)

            def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
                self.assign(in_grad[0], req[0], out_grad[0] * 2)

        return Op()


def test_weight_shapes_follow_from_the_data():
    expected = [(5, 2, 3), (4, 6), (4,), (2, 4), (2,)], [(5, 2)], []
    assert perceptron().infer_shape(data=(5, 2, 3)) == expected
    assert perceptron().infer_shape((5, 2, 3)) == expected


def test_shapes_pass_back_through_elementwise_operators():
    x, w, scale = sym.var("x"), sym.var("w"), sym.var("scale")
    net = sym.FullyConnected(x * sym.exp(scale), sym.tanh(w) * 2, no_bias=True, num_hidden=7)
    assert net.infer_shape(x=(2, 3)) == ([(2, 3), (2, 3), (7, 3)], [(2, 7)], [])


def test_a_matrix_product_is_not_taken_for_elementwise():
    with pytest.warns(UserWarning, match="do not follow.*b"):
        assert sym.dot(sym.var("a"), sym.var("b")).infer_shape(a=(3, 3)) == (None, None, None)


def test_partial_inference_marks_what_is_unknown():
    assert perceptron().infer_shape_partial()[:2] == ([()] * 5, [()])
    arguments, outputs, _ = perceptron().infer_shape_partial(data=(0, 3))
    assert (arguments[:2], outputs) == ([(0, 3), (4, 3)], [(0, 2)])
    masked = sym.contrib.boolean_mask(sym.var("x"), sym.var("m")) + 1
    assert masked.infer_shape_partial(x=(4, 3), m=(4,))[1] == [(0, 3)]
    mx.npx.set_np()
    assert masked.infer_shape_partial(x=(4, 3), m=(4,))[1] == [(-1, 3)]


def test_contradictory_shapes_name_the_node():
    with pytest.raises(mx.MXNetError, match="FullyConnected 'one'"):
        perceptron().infer_shape(data=(5, 3), one_weight=(4, 9))
    with pytest.raises(mx.MXNetError, match="no variable 'date'"):
        perceptron().infer_shape(date=(5, 3))


def test_inference_allocates_nothing_and_draws_nothing():
    net = sym.Dropout(sym.var("x") + sym.ones((10**6, 10**6)), mode="always")
    expected = mx.np.random.rand(3)
    mx.random.seed(0)
    assert net.infer_shape(x=(10**6, 1))[1] == [(10**6, 10**6)]
    assert_close(mx.np.random.rand(3), expected)


def test_dtypes_follow_without_shapes():
    assert perceptron().infer_type(data="float64") == ([numpy.float64] * 5, [numpy.float64], [])
    assert sym.cast(sym.var("x"), "int32").infer_type(x="float16")[1] == [numpy.int32]
    assert (sym.var("x").as_np_ndarray() > 0).infer_type(x="float32")[1] == [numpy.bool_]
    assert perceptron().infer_type_partial()[1] == [None]


@pytest.mark.parametrize("grad_req", ["write", "add"])
def test_executor_gradients_match_the_tape(tier, grad_req):
    executor = perceptron().simple_bind(mx.cpu(), grad_req, data=(5, 3))
    values = {name: nd.array(draw(*x.shape)) for name, x in executor.arg_dict.items()}
    executor.copy_params_from(values)
    for _ in range(3):
        (output,) = executor.forward(is_train=True)
        executor.backward(nd.array(draw(5, 2)))
    x, w1, b1, w2, b2 = values.values()
    w1.attach_grad()
    with autograd.record():
        expected = nd.FullyConnected(nd.tanh(nd.FullyConnected(x, w1, b1)), w2, b2)
    expected.backward(nd.array(draw(5, 2)))
    assert_close(output, expected)
    assert_close(executor.grad_dict["one_weight"], w1.grad * (3 if grad_req == "add" else 1))


def test_executor_leaves_the_tape_of_bound_arrays_alone():
    x, grad = nd.array([1, 2]), nd.zeros(2)
    x.attach_grad()
    with autograd.record():
        y = x * 5
        executor = sym.square(sym.var("x")).bind(mx.cpu(), [x], [grad])
        executor.forward(is_train=True)
    executor.backward()
    assert_close(x.grad, [0, 0])
    y.backward()
    assert_close(x.grad, [5, 5])
    assert_close(grad, [2, 4])


def test_unreached_gradients_are_zeroed():
    net = sym.Group([sym.var("a") * 2, sym.zeros_like(sym.var("b"))])
    grads = {"a": nd.ones(2), "b": nd.ones(2)}
    executor = net.bind(mx.cpu(), [nd.ones(2), nd.ones(2)], grads)
    executor.forward()
    executor.backward()
    assert_close(grads["a"], [2, 2])
    assert_close(grads["b"], [0, 0])


def test_outputs_stay_current_and_returned_arrays_do_not_change():
    executor = (sym.var("x") + 1).simple_bind(mx.cpu(), x=(2,))
    (held,) = executor.outputs
    (first,) = executor.forward(x=nd.array([1, 2]))
    executor.forward(x=numpy.array([3, 4]))
    assert_close(first, [2, 3])
    assert_close(held, [4, 5])


def test_auxiliary_states_are_inferred_and_updated(tier):
    net = sym.Custom(sym.var("x"), op_type="running_total", name="t")
    executor = net._simple_bind(mx.cpu(), x=(2,))
    for _ in range(3):
        executor.forward(x=nd.array([1, 2]))
    assert executor.aux_arrays[0].dtype == numpy.float64
    assert_close(executor.aux_dict["t_total"], [3, 6])


def test_reshaped_executor_shares_weights():
    small = perceptron().simple_bind(mx.cpu(), data=(2, 3))
    large = small.reshape(allow_up_sizing=True, data=(7, 3))
    small.arg_dict["two_bias"][:] = 4
    assert_close(large.forward()[0], numpy.full((7, 2), 4))
    with pytest.raises(mx.MXNetError, match="one_weight would change"):
        small.reshape(data=(2, 9))


def test_binding_mistakes_are_named():
    net = perceptron()
    with pytest.raises(mx.MXNetError, match="no array for one_weight"):
        net.bind(mx.cpu(), {"data": nd.ones((2, 3))})
    with pytest.raises(mx.MXNetError, match="shape of data"):
        net.simple_bind(mx.cpu())
    executor = net.simple_bind(mx.cpu(), data=(2, 3))
    with pytest.raises(mx.MXNetError, match="call forward"):
        executor.backward()
    with pytest.raises(mx.MXNetError, match="reshape"):
        executor.forward(data=nd.ones((1, 3)))


def test_calling_a_symbol_replaces_variables_in_a_copy():
    inner = sym.var("a") - sym.var("b")
    outer = inner(b=sym.square(sym.var("c")), name="gap")
    assert (outer.name, outer.list_arguments(), inner.list_arguments()) == (
        "gap",
        ["a", "c"],
        ["a", "b"],
    )
    assert_close(outer.eval(a=nd.array([10]), c=nd.array([3]))[0], [1])


def test_attributes_come_from_scopes_keywords_and_operators():
    with mx.AttrScope(ctx_group="left"):
        net = sym.FullyConnected(sym.var("x", lr_mult=2), num_hidden=3, name="fc", wd_mult=0)
    own = {"ctx_group": "left", "wd_mult": "0"}
    assert net.list_attr() == {"num_hidden": "3", **own, **{f"__{k}__": own[k] for k in own}}
    assert net.attr("ctx_group") == net.attr_dict()["fc_weight"]["__ctx_group__"] == "left"
    assert net.get_children()[0].attr("__lr_mult__") == "2"


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_of_a_deep_symbol_are_independent(duplicate):
    net = sym.var("x")
    for _ in range(1200):
        net = sym.negative(net)
    twin = duplicate(net)
    assert twin.tojson() == net.tojson()
    twin._set_attr(__mood__="calm")
    assert net.attr("__mood__") is None


def test_nodes_are_named_as_in_mxnet():
    a, b = sym.var("a"), sym.var("b")
    with mx.name.NameManager():
        nodes = a + b, a + b, 1 - a, 2 * a, sym.split(a, 1), sym.zeros(2), sym.Flatten(a)
    expected = "_plus0 _plus1 _rminusscalar0 _mulscalar0 split0 _zeros0 flatten0"
    assert [node.name for node in nodes] == expected.split()


def test_half_precision_keeps_single_precision_statistics():
    executor = sym.BatchNorm(sym.var("x")).simple_bind(type_dict={"x": "float16"}, x=(4, 3))
    assert [x.dtype for x in executor.aux_arrays] == [numpy.float32] * 2
    assert executor.forward(is_train=True)[0].dtype == numpy.float16


def test_a_first_state_takes_its_batch_size_from_the_rnn():
    state = sym.zeros((1, 0, 4))
    net = sym.RNN(sym.var("x"), state=state, state_size=4, num_layers=1, mode="gru")
    assert net.simple_bind(x=(5, 3, 2)).forward()[0].shape == (5, 3, 4)


def gapped(name, *shape):
    return sym.var(name, shape=shape)


@pytest.mark.parametrize(
    ("net", "expected"),
    [
        (gapped("a", 0, 10) + gapped("b", 0, 0) + gapped("c", 12, 0), [(12, 10)] * 3),
        (
            sym.FullyConnected(gapped("a", 0, 10), num_hidden=7) + gapped("c", 5, 0),
            [(5, 10), (7, 10), (7,), (5, 7)],
        ),
        (
            sym.Convolution(gapped("a", 0, 4, 0, 0), num_filter=2, kernel=(3, 3), no_bias=True)
            + gapped("c", 5, 2, 8, 9),
            [(5, 4, 10, 11), (2, 4, 3, 3), (5, 2, 8, 9)],
        ),
        (sym.split(gapped("a", 0, 0), 3)[1] + gapped("c", 2, 5), [(2, 15), (2, 5)]),
        (
            sym.concat(gapped("a", 0, 4), gapped("b", 0, 5)) + gapped("c", 2, 0),
            [(2, 4), (2, 5), (2, 9)],
        ),
    ],
)
def test_an_open_length_follows_from_later_operands(net, expected):
    assert net.infer_shape()[0] == expected
    assert [x.shape for x in net.simple_bind(mx.cpu()).arg_arrays] == expected


@pytest.mark.parametrize(
    "net",
    [
        sym.Pooling(gapped("a", 1, 1, 0), kernel=(2,), stride=(2,)) + gapped("c", 1, 1, 4),
        sym.concat(gapped("a", 2, 0), gapped("b", 2, 0)) + gapped("c", 2, 8),
    ],
)
def test_a_length_that_could_have_several_values_stays_open(net):
    assert 0 in net.infer_shape_partial()[0][0]


def test_a_smaller_executor_shares_the_start_of_each_array():
    executor = (sym.var("x") * 2).simple_bind(mx.cpu(), x=(3, 2))
    executor.arg_dict["x"][:] = 1
    smaller = executor.reshape(x=(2, 2))
    assert smaller.forward(is_train=True)[0].tolist() == [[2, 2]] * 2
    smaller.backward()
    assert executor.grad_dict["x"].tolist() == [[2, 2], [2, 2], [0, 0]]


def test_simple_bind_warns_of_a_shape_that_no_variable_takes():
    with pytest.warns(UserWarning, match="no variable 'label'"):
        assert list(sym.var("x").simple_bind(mx.cpu(), x=(2,), label=(2,)).arg_dict) == ["x"]


def test_a_symbol_can_be_looked_at_and_composed_in_place():
    net = sym.clip(sym.var("x"), 0, 1, name="limit")
    net._compose(x=sym.var("y"))
    assert net.get_inputs().list_outputs() == ["y"]
    assert "Op:clip, Name=limit\nInputs:\n\targ[0]=y(0)\nAttrs:\n\ta_max=1" in net.debug_str()
    for use in bool, sym.Symbol.asnumpy, sym.Symbol.backward:
        with pytest.raises(mx.base.NotImplementedForSymbol):
            use(net)


def test_the_innermost_scopes_are_current():
    with mx.AttrScope(a="1"), mx.AttrScope(b="2") as attrs, mx.name.Prefix("p_") as names:
        assert mx.AttrScope.current is mx.attribute.current() is attrs
        assert mx.name.NameManager.current is mx.name.current() is names
        assert attrs.get(None) == {"a": "1", "b": "2"}
    assert mx.attribute.current().get(None) == {}
