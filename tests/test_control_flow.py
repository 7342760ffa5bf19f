"""foreach, while_loop and cond: on arrays, in hybridized blocks, as symbols and in files."""

from pathlib import Path

import numpy
import pytest
from support import Traced, assert_close, assert_graph_matches_eager, draw, value_and_gradients

from opgraft import autograd, gluon, nd, np, npx, sym

pytestmark = pytest.mark.usefixtures("interpreted_by_default")
SMALL, LARGE = (numpy.full((2, 3), value, "float32") + draw(2, 3) / 20 for value in (0.2, 3))


def scan(F, x, dense):
    def body(row, states):
        state = dense(F.expand_dims(row, axis=0)) + states[0]
        return state * 2, [state]

    outputs, (last,) = F.contrib.foreach(body, x, [F.ones((1, 3))])
    return F.broadcast_add(F.sum(outputs, axis=1), last)


def loop(F, x, dense):
    outputs, (last,) = F.contrib.while_loop(
        lambda y: F.sum(y) < 5, lambda y: (dense(y), [y * 2 + x]), [x], max_iterations=4
    )
    return F.sum(outputs, axis=0) + last


def choice(F, x, dense):
    return F.contrib.cond(F.sum(x) < 5, lambda: dense(x * x), lambda: x * 3)


def nested(F, x, dense):
    def body(row, states):
        return choice(F, F.expand_dims(row, axis=0), dense), states

    return F.contrib.foreach(body, x, [])[0]


class Network(gluon.HybridBlock):
    def __init__(self, function):
        super().__init__()
        self.function, self.dense = function, gluon.nn.Dense(3)
        self.initialize()

    def hybrid_forward(self, F, x):
        return self.function(F, x, self.dense)


def everything(net, values):
    found = value_and_gradients(net, values, make=nd.array)
    return [*found, net.dense.weight.grad().asnumpy()]


def test_foreach_gives_outputs_and_states_nested_as_its_body_does():
    x = nd.array(draw(4, 2))
    (sums, [doubled]), total = nd.contrib.foreach(
        lambda row, total: ([total + row, [row * 2]], total + row), x, nd.zeros(2)
    )
    assert_close(sums, numpy.cumsum(x.asnumpy(), 0))
    assert_close(doubled, x * 2)
    assert_close(total, x.sum(axis=0))
    assert npx.foreach(lambda row, _: (row, []), np.arange(3), [])[0].shape == (3,)


def test_while_loop_pads_its_outputs_and_stops_at_the_limit():
    def counted(stop):
        return nd.contrib.while_loop(lambda i: i < stop, lambda i: (i, [i + 1]), [nd.ones(1)], 4)

    assert_close(counted(3)[0], [[1], [2], [0], [0]])
    assert_close(counted(9)[1][0], [5])
    assert counted(0)[0] == []


@pytest.mark.parametrize("function", [scan, loop, choice, nested])
def test_hybridized_block_decides_anew_on_every_call(function, tier):
    net = Network(function)
    batches = SMALL, LARGE, SMALL * 2, LARGE, SMALL
    expected = [everything(net, values) for values in batches]
    net.hybridize(strict=True)
    for values, wanted in zip(batches, expected, strict=True):
        found = everything(net, values)
        for index in range(3 if values is not LARGE else 2):  # An unreached gradient is stale.
            assert_close(found[index], wanted[index], 1e-4)


@pytest.mark.parametrize("function", [scan, loop, choice, nested])
def test_exported_block_keeps_its_control_flow(function, tmp_path):
    net = Network(function)
    batches = [nd.array(values) for values in (SMALL, LARGE, draw(5, 3))]
    expected = [net(x) for x in batches]
    net.hybridize()
    net(batches[0])
    graph, weights = net.export(tmp_path / "net")
    loaded = gluon.SymbolBlock.imports(graph, ["data"], weights)
    for x, wanted in zip(batches, expected, strict=True):
        assert_close(loaded(x), wanted)


@pytest.mark.parametrize("function", [scan, loop, choice, nested])
def test_symbol_infers_the_shapes_inside_its_subgraphs(function):
    symbol = function(sym, sym.var("x"), lambda x: sym.FullyConnected(x, num_hidden=3, name="fc"))
    arguments, outputs, _ = symbol.infer_shape(x=(2, 3))
    shapes = dict(zip(symbol.list_arguments(), arguments, strict=True))
    assert shapes == {"x": (2, 3), "fc_weight": (3, 3), "fc_bias": (3,)}
    assert outputs == [function(nd, nd.array(SMALL), lambda x: x).shape]


def test_file_from_mxnet_runs():
    symbol = sym.load(Path(__file__).with_name("files") / "control-symbol.json")
    for values in SMALL, LARGE:
        x = nd.array(values)
        for found, function in zip(symbol.eval(x=x), (scan, loop, choice, nested), strict=True):
            assert_close(found, function(nd, x, nd.tanh))


def test_traced_forward_keeps_both_branches_and_the_views_that_they_take():
    def function(x):
        return npx.cond(lambda y: y.sum() < 5, lambda y: y[0] * x[1], lambda y: np.exp(x[1]), [x])

    assert_graph_matches_eager(function, [SMALL], [LARGE], [SMALL * 2])


def test_loop_in_a_graph_has_a_second_derivative():
    def fourth_power(x):
        return npx.while_loop(lambda y: y < 10, lambda y: (None, [y * y]), [x], 9)[1][0]

    block = Traced(fourth_power, strict=True)
    for _ in range(2):
        x = np.array([2.0])
        x.attach_grad()
        with autograd.record():
            (slope,) = autograd.grad(block(x), [x], create_graph=True)
        slope.backward()
        assert_close(x.grad, [48])


def test_branch_with_an_effect_has_it_once_and_only_when_taken():
    counter = nd.zeros(1)

    def counted(x):
        counter[:] += 1
        return x

    block = Traced(lambda x: nd.contrib.cond(x > 0, lambda: counted(x), lambda: -x))
    with pytest.warns(UserWarning, match="its cond cannot be a graph"):
        assert_close(block(nd.array([-1])), [1])
    assert_close(block(nd.array([2])), [2])
    assert_close(counter, [1])


def test_mistakes_are_named():
    x = nd.ones((2, 2))
    with pytest.raises(ValueError, match="max_iterations"):
        nd.contrib.while_loop(lambda y: y, lambda y: (y, [y]), [x])
    with pytest.raises(ValueError, match="one element"):
        nd.contrib.cond(x, lambda: x, lambda: x)
    with pytest.raises(ValueError, match="got 1 states and gave 2"):
        nd.contrib.foreach(lambda row, _: (row, [row, row]), x, [x])
    with pytest.raises(NotImplementedError, match="outside a hybrid_forward"):
        Traced(lambda y: nd.contrib.cond(y.sum(), lambda: y, lambda: -y)).export(None, inputs=x)
