"""Recurrent layers and cells, and symbols that leave the batch size to their users."""

import json

import numpy
import pytest
from recorded import rnn_cases as cases
from support import Traced, assert_close, draw

import opgraft as mx
from opgraft import autograd, gluon
from opgraft.gluon import rnn

pytestmark = pytest.mark.usefixtures("interpreted_by_default")
RECORDED = json.loads(cases.RESULTS.read_text())


@pytest.fixture
def in_dialect():
    yield mx.set_dialect
    mx.set_dialect("1.9")


@pytest.mark.parametrize("case", RECORDED)
def test_network_matches_mxnet_eagerly_hybridized_and_exported(case, tmp_path):
    net = cases.build(mx, case)
    cases.fill(mx, net, case)
    larger = cases.inputs(mx, case, batch=3)
    expected = net(*larger)
    for is_hybridized in False, True, True:
        net.hybridize(is_hybridized, strict=True, clear=False)
        found = cases.results(mx, net, case)
        assert found.pop("paths") == RECORDED[case]["paths"]
        for key, values in found.items():
            assert_close(values, RECORDED[case][key])
    graph, weights = net.export(tmp_path / "net")
    assert "opgraft_arguments" not in (tmp_path / "net-symbol.json").read_text()
    assert_close(gluon.SymbolBlock.imports(graph, ["data0", "data1"], weights)(*larger), expected)


@pytest.mark.parametrize("case", cases.CELLS)
def test_hybridized_network_follows_the_batch_size(case):
    net = cases.build(mx, case)
    cases.fill(mx, net, case)
    batches = [(mx.nd.array(draw(3, n, 4)), mx.nd.ones(n) * 2) for n in (2, 3, 4, 1, 5, 1)]
    expected = [net(*batch) for batch in batches]
    net.hybridize(strict=True)
    for batch, wanted in zip(batches, expected, strict=True):
        assert_close(net(*batch), wanted)


@pytest.mark.parametrize(("saver", "loader"), [("1.9", "2.0"), ("2.0", "1.9"), ("2.0", "2.0")])
def test_layer_loads_the_weights_of_either_dialect(saver, loader, in_dialect, tmp_path):
    def network(dialect):
        in_dialect(dialect)
        net = gluon.nn.HybridSequential()
        net.add(rnn.LSTM(3, 2, bidirectional=True))
        return net

    x, first = mx.np.array(draw(3, 2, 4)), network(saver)
    first.initialize(mx.init.Xavier())
    expected = first(x)
    first.save_parameters(tmp_path / "weights")
    assert ("0.rnn_param" in mx.nd.load(tmp_path / "weights")) == (saver == "2.0")
    second = network(loader)
    second.load_parameters(tmp_path / "weights")
    second.hybridize(strict=True)
    assert_close(second(x), expected)


def test_layer_carries_states_from_one_call_to_the_next():
    layer, x = rnn.LSTM(3, 2), mx.nd.array(draw(4, 2, 5))
    layer.initialize()
    layer.hybridize(strict=True)
    first, states = layer(x[:2], layer.begin_state(2))
    second, _ = layer(x[2:], states)
    assert_close(mx.nd.concat(first, second, dim=0), layer(x))
    with pytest.raises(ValueError, match="must have shape"):
        layer(x, layer.begin_state(3))


def test_layer_stops_each_sequence_at_its_length():
    layer, x = rnn.GRU(3, bidirectional=True, use_sequence_length=True), mx.nd.array(draw(4, 2, 5))
    layer.initialize()
    padded = layer(x, sequence_length=mx.nd.array([2, 4]))
    assert_close(padded[:2, 0], layer(x[:2], sequence_length=mx.nd.array([2, 2]))[:, 0])


def test_layers_share_parameters():
    first, x = rnn.GRU(3, input_size=5), mx.nd.array(draw(4, 2, 5))
    first.initialize()
    assert_close(rnn.GRU(3).share_parameters(first.collect_params())(x), first(x))
    assert_close(rnn.GRU(3, params=first.collect_params())(x), first(x))


@pytest.mark.parametrize("is_hybridized", [False, True])
def test_variational_dropout_draws_once_for_each_sequence(is_hybridized):
    cell = rnn.VariationalDropoutCell(rnn.RNNCell(64), drop_states=0.1, drop_outputs=0.5)
    cell.initialize()
    cell.hybridize(is_hybridized)
    with autograd.train_mode():
        first, second = (
            cell.unroll(3, mx.nd.ones((1, 3, 2)), merge_outputs=True)[0].asnumpy()[0] == 0
            for _ in range(2)
        )
    assert (first == first[0]).all()
    assert (first != second).any()


def test_unrolled_dropout_is_traced_once_and_draws_on_every_call():
    cell = rnn.VariationalDropoutCell(rnn.RNNCell(64, input_size=2), 0.1, 0.1, 0.5)
    cell.initialize()
    block = Traced(lambda x: cell.unroll(3, x, merge_outputs=True)[0], strict=True)
    block.cell = cell
    with autograd.train_mode():
        dropped = {(block(mx.nd.ones((1, 3, 2))).asnumpy() == 0).tobytes() for _ in range(4)}
    assert (len(dropped), len(block.runs)) == (4, 1)


def test_zoneout_keeps_some_of_the_previous_output():
    cell = rnn.ZoneoutCell(rnn.RNNCell(64), zoneout_outputs=0.5)
    cell.initialize()
    cell.hybridize()
    with autograd.train_mode():
        outputs, _ = cell.unroll(3, mx.nd.array(draw(1, 3, 2)))
    assert 10 < (outputs[2] == outputs[1]).sum().asscalar() < 54


@pytest.mark.parametrize("batch", [1, 5])
def test_unrolled_symbol_infers_its_shapes_and_runs(batch):
    cell = rnn.LSTMCell(4, prefix="rnn_")
    states = cell.begin_state(func=mx.sym.zeros)
    outputs = mx.sym.Group(cell.unroll(2, mx.sym.var("x"), states)[0])
    assert outputs.list_outputs() == ["rnn_t0_out_output", "rnn_t1_out_output"]
    assert outputs.infer_shape(x=(batch, 2, 3))[1] == [(batch, 4)] * 2
    cell.initialize()
    x = mx.nd.array(draw(batch, 2, 3))
    expected = cell.unroll(2, x)[0][1]
    weights = {name: each.data() for name, each in cell.collect_params().items()}
    assert_close(outputs.eval(x=x, **weights)[1], expected)


@pytest.mark.parametrize("batch", [1, 3])
def test_open_length_comes_from_the_other_operand(batch):
    x, values = mx.sym.var("x"), draw(batch, 2)
    symbol = mx.sym.concat(x + mx.sym.ones((0, 2)) * 2, mx.sym.zeros((0, 1)), dim=1)
    assert_close(symbol.eval(x=mx.nd.array(values))[0], numpy.pad(values + 2, [(0, 0), (0, 1)]))
