"""Summaries, drawings and profiles."""

import json
import sys

import numpy
import pytest

import opgraft as mx
from opgraft import profiler, sym
from opgraft._core.process import timing


@pytest.fixture
def network():
    features = sym.Convolution(sym.var("data"), kernel=(3, 3), num_filter=4, name="c")
    return sym.FullyConnected(sym.BatchNorm(features, name="b"), num_hidden=3, name="f")


def test_a_summary_has_each_layers_shape_and_parameters(network, capsys):
    mx.viz.print_summary(network, {"data": (1, 3, 8, 8)})
    rows = [line.split() for line in capsys.readouterr().out.splitlines()[3::2]]
    assert rows == [
        ["data(null)", "3x8x8", "0"],
        ["c(Convolution)", "4x6x6", "112", "data"],
        ["b(BatchNorm)", "4x6x6", "8", "c"],
        ["f(FullyConnected)", "3", "435", "b"],
        ["Total", "params:", "555"],
    ]
    mx.viz.print_summary(network)
    assert "Total params: ?" in capsys.readouterr().out


def test_a_drawing_hides_weights_unless_asked(network):
    source = mx.viz.plot_network(network, shape={"data": (1, 3, 8, 8)}).source
    assert (source.count("->"), source.count("4x6x6"), "c_weight" in source) == (3, 2, False)
    assert "c_weight" in mx.viz.plot_network(network, hide_weights=False).source


def test_a_profile_has_operators_graphs_and_the_users_own_spans(tmp_path):
    net, x = mx.gluon.nn.Dense(2), mx.nd.ones((2, 3))
    net.initialize()
    net.hybridize()
    for _ in range(2):
        with mx.autograd.record():
            net(x)
    domain = profiler.Domain("training")
    profiler.set_config(profile_all=True, filename=tmp_path / "trace.json")
    profiler.set_state("run")
    (step := domain.new_task("step")).start()
    with mx.autograd.record():
        loss = net(x).exp().exp()
    loss.backward()
    step.stop()
    domain.new_counter("samples", 2).increment()
    profiler.pause()
    x.exp()
    profiler.dump()
    assert not timing.profilers
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert events[-1]["args"] == {"samples": 3}
    assert "exp" in profiler.dumps()
    times = json.loads(profiler.dumps(reset=True, format="json"))["Time"]
    counts = {name: row["Count"] for name, row in times["operator"].items()}
    assert counts == {"Dense": 1, "exp": 2, "backward": 1}
    assert times["training"]["step"]["Total"] > times["operator"]["backward"]["Total"] > 0
    assert not profiler.dumps()


def test_a_profile_counts_each_call_once_beside_pythons_own_profiler():
    x, calls = mx.nd.ones(2), []
    profiler.dumps(reset=True)
    sys.setprofile(hook := lambda *event: calls.append(event[1]))
    try:
        profiler.set_state("run")
        x += x * 2
        mx.nd.ones(2, dtype="int32") * 2  # A shortcut declines integers.
        profiler.set_state("stop")
        assert sys.getprofile() is hook
    finally:
        sys.setprofile(None)
    times = json.loads(profiler.dumps(reset=True, format="json"))["Time"]["operator"]
    assert (times["add"]["Count"], times["multiply"]["Count"]) == (1, 2)


def test_a_dense_copy_is_blamed_on_the_users_call_not_on_an_op_within():
    x = mx.nd.ones((2, 2)).tostype("csr")
    with pytest.warns(UserWarning, match="^log_softmax has no sparse kernel"):
        mx.nd.log_softmax(x)
    with pytest.warns(UserWarning, match="^hstack has no sparse kernel"):
        numpy.hstack([mx.np.ones((2, 2)), x])


def test_bulk_execution_restores_its_size():
    with mx.engine.bulk(8):
        assert mx.engine.set_bulk_size(8) == 8
    assert mx.engine.set_bulk_size(0) == 0


def test_a_drawing_warns_of_a_name_that_two_nodes_have():
    twice = mx.sym.relu(mx.sym.relu(mx.sym.var("data"), name="layer"), name="layer")
    with pytest.warns(RuntimeWarning, match="same name: layer"):
        mx.viz.plot_network(twice)
