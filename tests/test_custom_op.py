"""MXNet's `CustomOp` protocol, in every way that an operator can be called."""

import functools

import numpy
import pytest
from custom_support import (
    CALLS,
    WAYS,
    Symbolic,
    both_classes,
    calling,
    cube,
    every_way,
    every_way_but_bound,
    gradient,
    register,
)
from support import Traced, assert_close, assert_graph_matches_eager, draw, variable

import opgraft as mx
from opgraft import autograd, gluon

pytestmark = pytest.mark.usefixtures("device")
X, Y = draw(2, 3), draw(2, 3, seed=1)


@pytest.mark.parametrize("grad_req", ["write", "add"])
@every_way
@both_classes
def test_value_and_gradient(way, make, grad_req):
    name = cube()
    function, x = way(lambda F, x: F.Custom(x * 2, op_type=name) + x), variable(X, make, grad_req)
    for step in CALLS:
        assert type(function(x)) is type(x)
        assert_close(function(x), 8 * X**3 + X)
        assert_close(
            gradient(function, x), (24 * X**2 + 1) * (step + 1 if grad_req == "add" else 1)
        )


@every_way
@both_classes
def test_state_is_written_in_both_passes(way, make):
    def forward(call):
        call.aux[0][:] += 1
        return [call.in_data[0] * call.aux[0]]

    def backward(call):
        call.aux[0][0] = call.aux[0][0] + 10
        return [call.out_grad[0] * 2]

    name = register(forward, backward, states="count")
    function = way(lambda F, x, s: F.Custom(F.Custom(x, s, op_type=name), s, op_type=name))
    for _ in CALLS:
        x, count = variable(X, make), make(numpy.zeros((2, 3), "float32"))
        with autograd.record():
            y = function(x, count)
        assert_close(y, 2 * X)
        assert_close(count, numpy.full((2, 3), 2))
        y.backward()
        assert_close(count, [[22] * 3, [2] * 3])
        assert_close(x.grad, numpy.full((2, 3), 4))


@pytest.mark.parametrize("hybridized", [False, True])
def test_state_may_be_a_deferred_parameter(hybridized, tier):
    def forward(call):
        call.aux[0][:] += call.in_data[0]
        return [call.in_data[0]]

    def backward(call):
        call.aux[0][:] *= 2
        return call.out_grad

    name = register(forward, backward, states="total")

    class Tally(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.total = gluon.Parameter("total", "null", init="zeros", allow_deferred_init=True)

        def hybrid_forward(self, F, x, total):
            return F.Custom(x, total, op_type=name)

    net = Tally()
    net.initialize()
    net.hybridize(hybridized)
    for _ in CALLS:
        gradient(net, variable(X, mx.nd.array))
    assert_close(net.total.data(), 14 * X)


@pytest.mark.parametrize("is_numpy_mode", [False, True])
@every_way
@both_classes
def test_what_the_operator_is_given(way, make, is_numpy_mode):
    calls = []

    def note(call):
        calls.append(call)
        assert (autograd.is_recording(), autograd.is_training()) == (False, True)
        return [call.in_data[0]]

    mx.npx.set_np(is_numpy_mode, is_numpy_mode)
    name = register(note, note, inputs="a b", states="s")
    mx.npx.reset_np()
    function = way(calling(name, window=(1, 2), gain=0.5, on=True, label="x"))
    for _ in CALLS:
        gradient(function, variable(X, make), make(Y), make(Y))
        forward, backward = calls[-2:]
        assert forward.op is backward.op
        assert (forward.is_train, forward.req, backward.req[0]) == (1, ["write"], "write")
        assert backward.req[1] == ("write" if way.__name__ == "bound" else "null")
        arrays = [*forward.in_data, *forward.out_data, *forward.aux, *backward.in_grad]
        assert {type(x) for x in arrays} == {mx.np.ndarray if is_numpy_mode else mx.nd.NDArray}
        assert {x.shape for x in arrays + backward.out_grad + backward.out_data} == {(2, 3)}
    assert len({call.op for call in calls}) == len(CALLS)
    assert forward.op.created_with == (mx.current_device(), [[2, 3]] * 3, [0] * 3)
    assert forward.op.prop.options == {
        "window": "(1, 2)",
        "gain": "0.5",
        "on": "True",
        "label": "x",
    }


@every_way
def test_is_train_follows_the_mode(way):
    function = way(calling(register(lambda call: [call.is_train])))
    for _ in CALLS:
        assert_close(function(mx.nd.ones(1)), [0])
        with autograd.train_mode():
            assert_close(function(mx.nd.ones(1)), [1])


@every_way
@both_classes
def test_several_inputs_and_outputs(way, make):
    name = register(
        lambda call: [call.in_data[0] * call.in_data[1], call.in_data[0] - call.in_data[1]],
        lambda call: [
            call.out_grad[0] * call.in_data[1] + call.out_grad[1],
            call.out_grad[0] * call.in_data[0] - call.out_grad[1],
        ],
        inputs="a b",
        outputs="product gap",
    )
    function = way(lambda F, a, b: F.Custom(b=b, a=a, op_type=name)[1])
    for _ in CALLS:
        a, b = variable(X, make), variable(Y, make)
        assert_close(gradient(function, a, b), numpy.ones((2, 3)))
        assert_close(b.grad, -numpy.ones((2, 3)))


def test_no_inputs_and_no_outputs(tier):
    seen = []
    source = register(lambda call: [len(seen)], inputs="", infer_shape=lambda *_: ([], [[2]]))
    sink = register(lambda call: seen.append(call.in_data[0].asnumpy()[0]) or [], outputs="")

    def body(F, x):
        F.Custom(x, op_type=sink)
        return x + F.Custom(op_type=source)

    for function in WAYS["eager"](body), WAYS["forward"](body), Symbolic(body):
        seen.clear()
        for step in CALLS:
            assert_close(function(mx.nd.ones(2)), [step + 2] * 2)


def test_symbol_names_and_inference():
    def infer_shape(self, given):
        (batch, width), units = given[0], int(self.options["units"])
        return [given[0], [units, width]], [[batch, units], [batch]], [[1]]

    def infer_type(self, given):
        return [given[0]] * 2, [given[0], numpy.int32], [numpy.int64]

    layout = {"inputs": "data weight", "outputs": "y best", "states": "steps"}
    name = register(list, **layout, infer_shape=infer_shape, infer_type=infer_type)
    with mx.name.NameManager():
        made = mx.sym.Custom(mx.sym.var("x"), op_type=name, units=4)
    for symbol in made, mx.sym.load_json(made.tojson()):
        assert symbol.list_arguments() == ["x", "custom0_weight"]
        assert symbol.list_outputs() == ["custom0_y", "custom0_best"]
        assert symbol.list_auxiliary_states() == ["custom0_steps"]
        assert symbol.infer_shape(x=(2, 3)) == ([(2, 3), (4, 3)], [(2, 4), (2,)], [(1,)])
        dtypes = [numpy.float64] * 2, [numpy.float64, numpy.int32], [numpy.int64]
        assert symbol.infer_type(x="float64") == dtypes


def test_shape_that_infer_shape_leaves_unknown_is_not_made_up():
    symbol = mx.sym.Custom(mx.sym.var("x"), op_type=cube(inputs="data label"), name="c")
    with pytest.raises(ValueError, match="the shape of c_label does not follow"):
        symbol.simple_bind(mx.cpu(), x=(2, 3))


def test_what_a_prop_keeps_from_inference_is_of_the_present_call(tier):
    def infer_shape(self, given):
        self.length = given[0][0]
        return given, given

    name = register(lambda call: [call.op.prop.length], infer_shape=infer_shape)
    block = Traced(lambda x: mx.nd.Custom(x, op_type=name), strict=True)
    for length in 1, 2, 3, 4, 5, 4, 5, 1:
        assert_close(block(mx.nd.zeros(length)), [length] * length)


@every_way
def test_only_declared_dependencies_reach_backward(way):
    shapes, big = [], draw(40, 40)

    def backward(call):
        shapes.append([call.in_data[0].shape, call.out_data[0].shape])
        return [call.out_grad[0] * call.out_data[0]]

    def outputs_only(self, out_grad, in_data, out_data):
        assert (out_grad, in_data, out_data) == ([0], [1], [2])
        return out_grad + out_data

    needs = {"declare_backward_dependency": outputs_only}
    function = way(calling(register(lambda call: [mx.nd.exp(call.in_data[0])], backward, **needs)))
    for _ in CALLS:
        assert_close(gradient(function, variable(big)), numpy.exp(big))
    assert shapes == [[(), (40, 40)]] * len(CALLS)
    with pytest.raises(ValueError, match="declare_backward_dependency left out"):
        gradient(way(calling(cube(**needs))), variable(big))


@pytest.mark.parametrize("after", [lambda F, y: y * 5, lambda F, y: F.BlockGrad(y)])
@every_way
def test_loss_needs_no_output_gradient(way, after):
    name = register(lambda call: call.in_data, lambda call: call.in_data, top_grad=False)
    function = way(lambda F, x: after(F, F.Custom(x * 2, op_type=name)))
    for _ in CALLS:
        assert_close(gradient(function, variable(X, mx.nd.array)), 4 * X)


@every_way
def test_operator_may_call_a_hybridized_block_and_differentiate_it(way):
    inner = Symbolic(calling(cube()))

    def backward(call):
        x = call.in_data[0].copy()
        x.attach_grad()
        return [gradient(inner, x) * call.out_grad[0]]

    function = way(calling(register(lambda call: [inner(call.in_data[0])], backward)))
    for _ in CALLS:
        assert_close(function(mx.nd.array(Y)), Y**3)
        assert_close(gradient(function, variable(X)), 3 * X**2)


@every_way
@both_classes
def test_shape_may_depend_on_values(way, make):
    def forward(call):
        call.op.chosen = call.in_data[0].asnumpy() > 0
        return [call.in_data[0].asnumpy()[call.op.chosen]]

    def backward(call):
        grad = numpy.zeros(call.op.chosen.shape)
        grad[call.op.chosen] = call.out_grad[0].asnumpy()
        return [grad]

    name = register(forward, backward, infer_shape=lambda self, given: (given, [[-1]]))
    function = way(lambda F, x: F.Custom(x, op_type=name) * 2)
    for x in X, Y, -abs(X), abs(X):
        assert_close(function(make(x)), 2 * x[x > 0])
        assert_close(gradient(function, variable(x, make)), 2 * (x > 0))


@pytest.mark.parametrize(
    "infer_shape",
    [lambda self, given: (given, given), lambda self, given: (given, [list(map(int, given[0]))])],
    ids=["passes lengths on", "reads lengths"],
)
def test_after_a_mask(infer_shape, tier):
    name, weight = cube(infer_shape=infer_shape), mx.np.array(draw(3, 2))
    batches = [(draw(5, 3, seed=seed),) for seed in range(3)] + [(-abs(draw(5, 3)),)]
    block = assert_graph_matches_eager(
        lambda x: mx.npx.custom(x[x[:, 0] > 0], op_type=name) @ weight, *batches
    )
    assert len(block.runs) == 1


def test_new_batch_sizes_stop_needing_traces(tier):
    name = cube()
    block = Traced(lambda x: mx.npx.custom(x, op_type=name) + 1, strict=True)
    for batch in range(2, 12):
        assert_close(block(mx.np.array(draw(batch, 3))), draw(batch, 3) ** 3 + 1)
    assert len(block.runs) <= 3


@every_way_but_bound
@both_classes
def test_higher_derivatives_of_a_backward_in_opgraft_ops(way, make):
    steps, two = make(numpy.zeros((2, 3), "float32")), make(numpy.full((2, 3), 2, "float32"))

    def backward(call):
        call.aux[0][:] += 1
        return [call.out_grad[0] * call.out_data[0] * call.aux[1] * call.in_data[0]]

    name = register(lambda call: [mx.nd.exp(call.in_data[0] ** 2)], backward, states="steps two")
    function, bell = way(calling(name)), numpy.exp(X**2)
    for _ in CALLS:
        assert_close(
            gradient(function, variable(X, make), steps, two, order=2), (2 + 4 * X**2) * bell
        )
    third = gradient(function, variable(X, make), steps, two, order=3)
    assert_close(third, (12 * X + 8 * X**3) * bell)


SHELF = []


def test_a_float_kept_in_a_list_that_was_there_before_has_no_second_derivative():
    class Square(mx.operator.CustomOp):
        def __init__(self):
            self.slopes = []

        def forward(self, is_train, req, in_data, out_data, aux):
            self.slopes.append(2 * in_data[0].asnumpy().item())
            self.assign(out_data[0], req[0], in_data[0] ** 2)

        def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
            self.assign(in_grad[0], req[0], out_grad[0] * self.slopes[-1])

    @mx.operator.register("square_with_a_list")
    class Prop(mx.operator.CustomOpProp):
        def create_operator(self, ctx, shapes, dtypes):
            return Square()

    function = functools.partial(mx.nd.Custom, op_type="square_with_a_list")
    assert_close(gradient(function, variable([3], mx.nd.array)), [6])
    with pytest.raises(NotImplementedError, match="has no second derivative"):
        gradient(function, variable([3], mx.nd.array), order=2)


@pytest.mark.parametrize(
    "slope",
    [
        lambda call: mx.nd.array(2 * call.in_data[0].asnumpy()),
        lambda call: call.op.array,
        lambda call: mx.nd.array(call.op.values),
        lambda call: mx.nd.array(2 * SHELF[-1]),
        lambda call: 2 * call.aux[0],
    ],
    ids=["reads values", "kept array", "kept values", "values kept elsewhere", "kept state"],
)
@every_way_but_bound
def test_second_derivative_is_never_silently_zero(slope, way):
    def forward(call):
        SHELF[:] = [call.in_data[0].asnumpy()]
        call.aux[0][:] = call.in_data[0]
        if "op" in slope.__code__.co_names:
            call.op.array, call.op.values = 2 * call.in_data[0], 2 * SHELF[0]
        return [call.in_data[0] ** 2]

    name = register(forward, lambda call: [call.out_grad[0] * slope(call)], states="last")
    function = way(calling(name))
    for _ in CALLS:
        assert_close(gradient(function, variable(X), mx.nd.array(Y)), 2 * X)
        with pytest.raises(NotImplementedError, match=f"{name} has no second derivative"):
            gradient(function, variable(X), mx.nd.array(Y), order=2)


@pytest.mark.parametrize(
    ("req", "source", "expected"),
    [
        ("write", [1, 2], [1, 2]),
        ("inplace", numpy.array([[1.0, 2.0]]), [1, 2]),
        ("write", 7, [7, 7]),
        ("add", numpy.array([1, 2]), [6, 7]),
        ("add", lambda: mx.np.ones(1), [6, 6]),
        ("null", None, [5, 5]),
    ],
)
@both_classes
def test_assign(req, source, expected, make):
    source = source() if callable(source) else source
    target = make([5.0, 5.0])
    mx.operator.CustomOp().assign(target, req, source)
    assert_close(target, expected)


@every_way
def test_ways_to_write_an_output(way):
    def forward(call):
        call.out_data[0][1, :2] = 4
        mx.nd.relu(call.in_data[0], out=call.out_data[1])
        call.out_data[2] = call.in_data[0].asnumpy().astype("float64")
        numpy.from_dlpack(call.out_data[3])[:] = numpy.from_dlpack(call.in_data[0])
        return []

    name = register(forward, outputs="part out replaced exported")
    function = way(lambda F, x: F.stack(*F.Custom(x, op_type=name)))
    for _ in CALLS:
        assert_close(function(mx.nd.array(X)), [[[0, 0, 0], [4, 4, 0]], X.clip(0), X, X])
