"""Graphs that MXNet partitioned, fused for oneDNN or quantized, and the operators they lack."""

import copy
import json

import numpy
import pytest
from recorded import checkpoint_cases as cases
from support import assert_close

import opgraft as mx
from opgraft import gluon, nd, sym
from opgraft.cli import main

RECORDED = {
    f"{release}: {name}": recorded
    for release, models in cases.load().items()
    for name, recorded in models.items()
}
SOME = ["1.9: convolutions, fused INT8", "1.9: words, INT8", "2.0: attention, fused INT8"]
pytestmark = pytest.mark.usefixtures("interpreted_by_default")


def written(name, folder):
    """The prefix of a model's files, and its input."""
    cases.write_files(RECORDED[name], folder / "model")
    return str(folder / "model"), nd.array(cases.values(RECORDED[name]["shape"]))


def imported(prefix):
    return gluon.SymbolBlock.imports(f"{prefix}-symbol.json", "data", f"{prefix}-0000.params")


def assert_near_the_float_model(name, output):
    """A model that was only fused is the float model. Any other is as near as in MXNet."""
    exact = numpy.array(RECORDED[name]["exact"])
    allowed = abs(exact - RECORDED[name]["output"]).max() if "INT8" in name else 1e-5
    assert output.shape == exact.shape
    assert abs(output.asnumpy() - exact).max() <= min(allowed, 0.02 * abs(exact).max())


@pytest.mark.parametrize("name", RECORDED)
def test_as_a_block(name, tmp_path):
    prefix, x = written(name, tmp_path)
    assert_near_the_float_model(name, imported(prefix)(x))


@pytest.mark.parametrize("name", SOME)
def test_as_a_module_that_is_saved_again(name, tmp_path):
    prefix, x = written(name, tmp_path)
    for _ in range(2):
        module = mx.mod.Module.load(prefix, 0, label_names=None)
        module.bind([("data", x.shape)], for_training=False)
        module.forward(mx.io.DataBatch([x]))
        assert_near_the_float_model(name, module.get_outputs()[0])
        module.save_checkpoint(prefix, 0)


def test_compiled(tmp_path, monkeypatch):
    monkeypatch.setenv("OPGRAFT_JIT", "always")
    prefix, x = written("1.9: words, INT8", tmp_path)
    model = imported(prefix)
    for _ in range(2):
        assert_near_the_float_model("1.9: words, INT8", model(x))


def test_inspect_finds_no_operator_missing(tmp_path, capsys):
    prefix, _ = written("2.0: attention, fused INT8", tmp_path)
    assert main(["inspect", f"{prefix}-symbol.json"]) == 0
    assert "_sg_onednn_selfatt_qk" in capsys.readouterr().out


def test_a_fused_graph_has_the_gradient_of_the_plain_one(tmp_path):
    prefix, x = written("2.0: dense, fused", tmp_path)
    arrays = {**mx.model.load_checkpoint(prefix, 0)[1], "data": x}
    gradients = []
    for symbol in sym.load(f"{prefix}-symbol.json"), cases.dense(mx)[0]:
        executor = symbol.bind(mx.cpu(), arrays, {"a_weight": nd.zeros((6, 5))})
        executor.backward(nd.ones_like(executor.forward(is_train=True)[0]))
        gradients.append(executor.grad_dict["a_weight"].asnumpy())
    assert gradients[1].any()
    assert_close(*gradients)


def edited(name, op, change):
    graph = copy.deepcopy(RECORDED[name]["symbol"])
    change(next(node for node in graph["nodes"] if node["op"] == op))
    return json.dumps(graph)


@pytest.mark.parametrize(
    ("name", "op"),
    [
        ("1.9: dense, fused INT8", "_sg_mkldnn_fully_connected"),
        ("1.9: dense, INT8", "_contrib_quantized_fully_connected"),
        ("1.9: dense, INT8", "_contrib_quantize_v2"),
        ("1.9: dense, INT8", "_contrib_dequantize"),
        ("2.0: attention, fused", "_sg_onednn_selfatt_qk"),
    ],
)
def test_an_unknown_attribute_or_a_missing_input_is_refused(name, op):
    with pytest.raises(mx.MXNetError, match="no attribute 'shifted'"):
        sym.load_json(edited(name, op, lambda node: node.update(attrs={"shifted": "1"})))
    with pytest.raises(mx.MXNetError, match="input"):
        sym.load_json(edited(name, op, lambda node: node["inputs"].pop()))


def test_a_fused_node_needs_its_subgraph():
    with pytest.raises(mx.MXNetError, match="_sg_mkldnn_conv lacks its subgraph"):
        sym.load_json(
            edited("1.9: unsigned, fused", "_sg_mkldnn_conv", lambda n: n.pop("subgraphs"))
        )


def graph_of(op, count, **fields):
    nodes = [{"op": "null", "name": f"x{at}", "inputs": []} for at in range(count)]
    nodes.append({"op": op, "name": "y", "inputs": [[at, 0, 0] for at in range(count)], **fields})
    attrs = {"mxnet_version": ["int", 20000]}
    return {"nodes": nodes, "heads": [[count, 0, 0]], "attrs": attrs}


def evaluated(graph, *arrays):
    symbol = sym.load_json(sym.load_json(json.dumps(graph)).tojson())
    return symbol.eval(**{f"x{at}": nd.array(x, dtype=x.dtype) for at, x in enumerate(arrays)})


def test_a_partition_may_have_several_outputs_and_partitions():
    inner = graph_of("_CachedOp", 2, subgraphs=[graph_of("elemwise_sub", 2)])
    inner["heads"].append([0, 0, 0])
    outer = graph_of("_CachedOp", 2, subgraphs=[inner]) | {"heads": [[2, 1, 0], [2, 0, 0]]}
    results = evaluated(outer, numpy.float32([5]), numpy.float32([2]))
    assert [each.asscalar() for each in results] == [5, 3]


def test_a_partition_may_have_no_inputs():
    graph = graph_of("_CachedOp", 0, subgraphs=[graph_of("_ones", 0, attrs={"shape": "(2,)"})])
    assert_close(evaluated(graph)[0], [1, 1])


def dense_on_integers():
    data, weight = (sym.contrib.quantize_v2(sym.var(name)) for name in "xw")
    inputs = data[0], weight[0], None, *data[1:], *weight[1:]
    return sym.contrib.quantized_fully_connected(*inputs, num_hidden=1, no_bias=True)


def test_integers_that_are_outputs_are_computed():
    symbol, arrays = dense_on_integers(), {"x": nd.array([[1, 0.2]]), "w": nd.array([[-1, 0.6]])}
    for each in symbol, sym.load_json(symbol.tojson()):
        product = each.eval(**arrays)[0]
        assert (product.dtype, product.asscalar()) == (numpy.int32, 127 * -128 + 26 * 76)


def test_rounding_that_feeds_no_layer_is_kept():
    coarse = sym.contrib.quantize_v2(sym.var("x"), min_calib_range=-1, max_calib_range=1)
    both = sym.Group([sym.contrib.dequantize(*coarse), dense_on_integers()])
    arrays = {"x": nd.array([[5, 0.002]]), "w": nd.ones((1, 2))}
    assert_close(sym.load_json(both.tojson()).eval(**arrays)[0], [[127 / 127.5, 0]])


def test_an_input_may_be_quantized_already(tmp_path):
    prefix, x = written("1.9: dense, INT8", tmp_path)
    quantizer = next(n for n in RECORDED["1.9: dense, INT8"]["symbol"]["nodes"] if "v2" in n["op"])
    small = nd.contrib.quantize_v2(x, **quantizer["attrs"])
    assert_close(imported(prefix)(small[0]), imported(prefix)(nd.contrib.dequantize(*small)))


def test_layers_that_mxnet_gets_wrong_are_near_their_float_operators():
    """With a bias or unsigned data in a convolution, and in a sum without calibration."""
    x, w, b = (nd.array(cases.values(shape)) for shape in [(1, 2, 3, 3), (4, 2, 2, 2), (4,)])
    parts = [nd.contrib.quantize_v2(abs(x), "uint8"), *map(nd.contrib.quantize_v2, (w, b))]
    inputs = [each[0] for each in parts] + [end for each in parts for end in each[1:]]
    result = nd.contrib.quantized_conv(*inputs, kernel=(2, 2), num_filter=4)
    exact = nd.Convolution(abs(x), w, b, kernel=(2, 2), num_filter=4)
    assert abs(nd.contrib.dequantize(*result) - exact).max() < 0.03
    signed = nd.contrib.quantize_v2(x)
    total = nd.contrib.quantized_elemwise_add(signed[0], inputs[0], *signed[1:], *parts[0][1:])
    assert abs(nd.contrib.dequantize(*total) - 2 * nd.relu(x)).max() < 0.01


def test_recurrent_layer_on_integers():
    x, weights = (nd.array(cases.values(shape)) for shape in [(3, 2, 4), (64,)])
    small, scale, shift = nd.contrib.quantize_asym(x)
    assert small.asnumpy().ravel()[:4].tolist() == [141, 185, 155, 140]  # As MXNet 1.9.1 has it.
    rest, options = (weights, *nd.zeros((2, 1, 2, 2))), {"state_size": 2, "mode": "lstm"}
    result = nd.contrib.quantized_rnn(small, *rest, scale, shift, **options)
    assert abs(result - nd.RNN(x, *rest, **options)).max() < 0.005


def test_zeros_can_be_quantized():
    assert_close(nd.contrib.dequantize(*nd.contrib.quantize_v2(nd.zeros(2))), [0, 0])


GRID = numpy.arange(6, dtype="float32").reshape(3, 2)


@pytest.mark.parametrize(
    ("op", "attrs", "inputs", "expected"),
    [
        ("_npi_fill_diagonal", {"val": "[8, 9]"}, [GRID], [[8, 1], [2, 9], [4, 5]]),
        ("_npi_fill_diagonal", {"val": "[7]", "wrap": "1"}, [GRID.reshape(6, 1)],
         [[7], [1], [7], [3], [7], [5]]),
        ("_npi_boolean_mask_assign_scalar", {"value": "7", "start_axis": "1"}, [GRID, GRID[0] > 0],
         [[0, 7], [2, 7], [4, 7]]),
        ("_npi_boolean_mask_assign_tensor", {"start_axis": "0"}, [GRID, GRID > 3, -GRID[1]],
         [[0, 1], [2, 3], [-2, -3]]),
        ("_npi_advanced_indexing", {}, [GRID, numpy.array([2, 0])], [[4, 5], [0, 1]]),
        ("_npi_delete", {"int_ind": "0", "axis": "1"}, [GRID], [[1], [3], [5]]),
        ("_npi_insert_scalar", {"int_ind": "1", "val": "9"}, [GRID[0]], [0, 9, 1]),
        ("_cvimresize", {"w": "2", "h": "1"}, [GRID[:2, :1, None]], [[[1], [1]]]),
    ],
)  # fmt: skip
def test_nodes_that_gluon_does_not_export(op, attrs, inputs, expected):
    assert (
        evaluated(graph_of(op, len(inputs), attrs=attrs), *inputs)[0].asnumpy().tolist() == expected
    )


def test_dynamic_reshape():
    assert nd.contrib.dynamic_reshape(nd.ones((2, 3, 4)), nd.array([0, -1])).shape == (2, 12)


@pytest.mark.parametrize("op", ["_npi_svd", "_npi_gumbel", "_npi_delete", "_npi_lstsq"])
def test_a_reader_hides_no_attribute(op):
    attrs = {"tilt": "1"} | ({"int_ind": "0"} if op == "_npi_delete" else {})
    with pytest.raises((mx.MXNetError, TypeError), match="tilt"):
        evaluated(graph_of(op, 1, attrs=attrs), GRID)


@pytest.mark.parametrize("op", ["_contrib_dgl_subgraph", "_cvimread", "_npi_share_memory"])
def test_an_operator_that_is_left_out_is_named(op):
    with pytest.raises(mx.MXNetError, match=f"there is no operator '{op}'"):
        sym.load_json(json.dumps(graph_of(op, 1)))


def test_windows_need_positive_dilations():
    x = nd.ones((1, 3, 1, 2))
    with pytest.raises(mx.MXNetError, match="dilation must be positive"):
        nd.contrib.sldwin_atten_score(x, x, nd.array([0]), w=1, symmetric=True)
