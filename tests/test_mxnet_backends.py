"""Partitioners and graph passes from libraries that were built for MXNet.

The graphs that are spelled out here are those that MXNet 1.9.1 makes with the same library.
"""

import copy
import json
import random
import re
import runpy
from pathlib import Path

import numpy
import pytest
from mxnet_libraries import built
from numpy.testing import assert_allclose

import opgraft as mx
from opgraft import autograd, gluon, nd, sym

X = numpy.array([[0.5, -1, 0], [1, -0.5, -2]], "float32")
WEIGHT = numpy.array([[3, -1, 0.5], [-2, 1, 0]], "float32")


@pytest.fixture(scope="module", autouse=True)
def library():
    mx.library.load(built("operators.cc", "backends.cc"), verbose=False)


@pytest.fixture
def args():
    arrays = {"x": nd.array(X), "weight": nd.array(WEIGHT)}
    nd.waitall()
    return arrays


def test_the_examples_in_the_docs_run(tmp_path, monkeypatch):
    page = (Path(__file__).parents[1] / "docs" / "mxnet-libraries.md").read_text()
    examples = "\n".join(re.findall(r"^```py\n(.*?)^```", page, re.MULTILINE | re.DOTALL))
    monkeypatch.chdir(tmp_path)
    Path("libops.so").symlink_to(built("operators.cc", "backends.cc"))
    Path("examples.py").write_text(examples)
    results = runpy.run_path("examples.py")
    assert results["x"].grad.tolist() == [[1, 2, 3]] * 2
    assert "{" in outline(results["partitioned"])
    assert "{" in outline(sym.load("model-symbol.json"))


def outline(graph):
    """Each operator as `name(inputs)`, followed by its subgraph in braces, and then the heads."""
    graph = json.loads(graph.tojson()) if isinstance(graph, sym.Symbol) else graph
    nodes = graph["nodes"]

    def listed(entries):
        return ", ".join(nodes[i]["name"] + (f".{k}" if k else "") for i, k, _ in entries)

    calls = [
        f"{node['name']}({listed(node['inputs'])})"
        + "".join(f" {{{outline(part)}}}" for part in node.get("subgraphs", []))
        for node in nodes
        if node["op"] != "null"
    ]
    return f"{' '.join(calls)} -> {listed(graph['heads'])}"


def values(symbol, args):
    return [output.asnumpy() for output in symbol.eval(**args)]


def detour():
    """`exp` reaches `total` directly and by way of `sin`, which the library does not take."""
    exp = sym.exp(sym.elemwise_add(sym.var("x"), sym.var("weight"), name="add"), name="exp")
    return sym.negative(sym.elemwise_add(sym.sin(exp, name="sin"), exp, name="total"), name="neg")


@pytest.mark.parametrize(
    ("backend", "options", "expected"),
    [
        (
            "old_marks",
            {},
            "_op0(x, weight) {add(x0, weight0) exp(add) -> exp, exp} sin(_op0) _op1(sin, _op0.1) "
            "{total(sin_output0, _op0_output10) neg(total) -> neg} -> _op1",
        ),
        (
            "old_marks",
            {"ops": "exp negative", "least": 2},
            "add(x, weight) exp(add) sin(exp) total(sin, exp) neg(total) -> neg",
        ),
        (
            "old_marks",
            {"ops": "elemwise_add negative", "least": 2},
            "add(x, weight) exp(add) sin(exp) _op1(sin, exp) "
            "{total(sin_output0, exp_output0) neg(total) -> neg} -> _op1",
        ),
        (
            "old_marks",
            {"ops": "elemwise_add negative", "apart": True},
            "_op0(x, weight) {add(x0, weight0) -> add} exp(_op0) sin(exp) _op1(sin, exp) "
            "{total(sin_output0, exp_output0) -> total} "
            "_op2(_op1) {neg(_op1_output0) -> neg} -> _op2",
        ),
        (
            "old_selects",
            {"ops": "elemwise_add negative", "most": 1},
            "_op0(x, weight) {add(x0, weight0) -> add} exp(_op0) sin(exp) _op1(sin, exp) "
            "{total(sin_output0, exp_output0) -> total} "
            "_op2(_op1) {neg(_op1_output0) -> neg} -> _op2",
        ),
    ],
)
def test_a_partitioner_replaces_groups_of_nodes(backend, options, expected, args):
    original = detour()
    before = original.tojson()
    optimized = original.optimize_for(backend, args, **options)
    assert outline(optimized) == expected
    assert original.tojson() == before
    reloaded = sym.load_json(optimized.tojson())
    assert outline(reloaded) == expected
    assert reloaded.infer_shape(x=(5, 4))[:2] == ([(5, 4), (5, 4)], [(5, 4)])
    assert_allclose(values(reloaded, args), values(original, args), rtol=1e-5)


def test_each_use_is_an_input_or_output_unless_deduplicated():
    x = sym.var("x")
    twice = sym.elemwise_add(x, x, name="add")
    both = sym.Group([sym.sin(twice, name="sin"), sym.cos(twice, name="cos")])
    assert outline(both.optimize_for("old_marks")) == (
        "_op0(x, x) {add(x0, x1) -> add, add} sin(_op0) cos(_op0.1) -> sin, cos"
    )
    # Here MXNet gives `cos` a second output of `_op0`, which has only one.
    assert outline(both.optimize_for("old_marks", dedup_subgraph=True)) == (
        "_op0(x) {add(x0, x0) -> add} sin(_op0) cos(_op0) -> sin, cos"
    )


@pytest.mark.parametrize("seed", range(4))
def test_partitioning_never_changes_values(seed, args):
    chance = random.Random(seed)
    for _ in range(10):
        nodes = [sym.var("x"), sym.var("weight")]
        for _ in range(12):
            left, right = (chance.choice(nodes[-5:]) for _ in range(2))
            nodes.append(chance.choice([left + right, left - right, sym.negative(left)]))
        original = sym.Group([nodes[-1], chance.choice(nodes), nodes[0] * nodes[1]])
        options = {"most": chance.choice([2, 3, 99]), "dedup_subgraph": chance.random() < 0.5}
        optimized = original.optimize_for(chance.choice(["old_marks", "old_selects"]), **options)
        assert_allclose(values(optimized, args), values(original, args), rtol=1e-5)


def test_the_library_sees_shapes_dtypes_arrays_and_options(args, tmp_path):
    original = sym.exp(sym.var("x") + sym.var("weight"))
    optimized = original.optimize_for("old_marks", args, offset=10, log=tmp_path / "log")
    whole, part = map(json.loads, (tmp_path / "log").read_text().splitlines())
    assert [node["op"] for node in whole["nodes"]] == ["null", "null", "elemwise_add", "exp"]
    known = {"__ext_shape__": "[[2,3]]", "__ext_dtype__": "[0]"}
    assert all(node["attrs"] == known for node in whole["nodes"])
    weight = next(node for node in part["nodes"] if node["name"] == "weight0")
    assert weight["attrs"] == known | {"isArg": "True", "isAux": "False", "argName": "weight"}
    assert optimized.list_attr()["weights"] == "3"
    assert_allclose(values(optimized, args)[0], numpy.exp(X + WEIGHT) + 10, rtol=1e-5)


@pytest.mark.parametrize(
    ("hints", "shape"),
    [({}, None), ({"shape_dict": {"x": (4, 1)}}, "[[4,1]]"), ({"skip_infer": True}, None)],
)
def test_shapes_come_from_hints_without_arrays(hints, shape):
    optimized = sym.exp(sym.var("x")).optimize_for("old_marks", **hints)
    assert optimized.attr_dict()["_op0"].get("__ext_shape__") == shape


def test_a_sum_that_broadcasts_is_never_run_as_one_for_equal_shapes():
    original, args = sym.var("x") + sym.var("row"), {"x": nd.array(X), "row": nd.ones(3)}
    assert "_op0" not in outline(original.optimize_for("old_marks", args))
    with pytest.raises(mx.MXNetError, match="for equal shapes"):
        values(original.optimize_for("old_marks"), args)


def test_a_subgraph_keeps_its_auxiliary_states():
    tally = sym.old_tally(sym.var("x"), sym.var("total"), sym.var("steps"))
    optimized = sym.exp(tally).optimize_for("old_marks", ops="old_tally exp")
    assert optimized.list_arguments() == ["x"]
    assert optimized.list_auxiliary_states() == ["total", "steps"]
    (inner,) = json.loads(optimized.tojson())["nodes"][-1]["subgraphs"]
    assert [node["attrs"]["isAux"] for node in inner["nodes"][:3]] == ["False", "True", "True"]


def scaled_layer():
    layer = sym.FullyConnected(
        sym.var("x"), sym.var("weight"), num_hidden=2, no_bias=True, name="fc"
    )
    return sym._internal._mul_scalar(layer, scalar=4, name="scale")


def test_a_pass_replaces_a_parameter(args):
    weight = args["weight"]
    optimized = scaled_layer().optimize_for("old_fold_scale", args)
    assert outline(optimized) == "fc(x, weight_folded) scale(fc) -> scale"
    assert sorted(args) == ["weight_folded", "x"]
    assert_allclose(weight.asnumpy(), WEIGHT)
    assert_allclose(values(optimized, args)[0], 4 * X @ WEIGHT.T)


def test_what_a_pass_writes_reaches_that_array_and_no_other(args):
    weight, other = args["weight"], args["weight"].copy()
    scaled_layer().optimize_for("old_fold_scale", args, in_place=True)
    assert weight[0, 0].asscalar() == 0
    assert_allclose(other.asnumpy(), WEIGHT)


def test_a_pass_gives_a_subgraph_an_extra_input(args):
    partitioned = sym.exp(sym.var("x") + sym.var("weight")).optimize_for("old_marks", args)
    optimized = sym.load_json(partitioned.optimize_for("old_add_input", args).tojson())
    assert optimized.list_arguments() == ["x", "weight", "_op0_extra"]
    assert_allclose(values(optimized, args)[0], numpy.exp(X + WEIGHT) + 100, rtol=1e-5)


@pytest.mark.parametrize(
    ("backend", "options", "message"),
    [
        ("old_mark", {}, "no backend named 'old_mark', only .*old_marks"),
        ("old_marks", {"fail": True}, "old_marks: .*marking was told to fail"),
        ("old_marks", {"ops": "_mul_scalar", "least": "few"}, "threw stoul"),
        ("old_fold_scale", {"replacement": "nothing"}, "there is no operator 'nothing'"),
        ("old_fold_scale", {"replacement": 'a"b'}, "broken JSON"),
    ],
)
def test_a_backend_that_fails_changes_nothing(backend, options, message, args):
    with pytest.raises(mx.MXNetError, match=message):
        scaled_layer().optimize_for(backend, args, in_place=True, **options)
    assert sorted(args) == ["weight", "x"]
    assert_allclose(args["weight"].asnumpy(), WEIGHT)


def test_a_pass_needs_somewhere_to_put_new_parameters():
    partitioned = sym.exp(sym.var("x")).optimize_for("old_marks")
    with pytest.raises(mx.MXNetError, match="adds _op0_extra; pass a dictionary as args"):
        partitioned.optimize_for("old_add_input")


def test_mxnets_own_backends_change_nothing():
    assert outline(detour().optimize_for("MKLDNN")) == outline(detour())


# Blocks.


class Classic(gluon.HybridBlock):
    def __init__(self):
        super().__init__(prefix="")
        self.dense = gluon.nn.Dense(2, use_bias=False, prefix="dense_")
        self.factor = 0.5

    def hybrid_forward(self, F, x):
        hidden = self.dense(x) * self.factor
        return F.exp(hidden + F.sin(hidden))


class Imperative(gluon.HybridBlock):
    def __init__(self):
        super().__init__(prefix="")
        self.dense = gluon.nn.Dense(2, use_bias=False, prefix="dense_")
        self.factor = 0.5

    def forward(self, x):
        hidden = self.dense(x) * self.factor
        return nd.exp(hidden + nd.sin(hidden))


@pytest.fixture(params=[Classic, Imperative])
def net(request):
    block = request.param()
    block.initialize(mx.init.Constant(nd.array(WEIGHT)))
    return block


def expected(x, factor=0.5):
    hidden = x @ WEIGHT.T * factor
    return numpy.exp(hidden + numpy.sin(hidden))


def assert_computes(net, x, wanted):
    for _ in range(2):
        assert_allclose(net(nd.array(x)).asnumpy(), wanted, rtol=1e-5)


def exported_ops(net, tmp_path):
    net.export(str(tmp_path / "net"))
    nodes = json.loads((tmp_path / "net-symbol.json").read_text())["nodes"]
    return [node["name"] if node["op"] == "null" else node["op"] for node in nodes]


def test_backends_chain_on_a_block_and_are_exported(net, tier, tmp_path):
    x = nd.array(X)
    net.optimize_for(x, backend="old_fold_scale")
    net.optimize_for(x, backend="old_marks", offset=1)
    net.optimize_for(x, backend="old_add_input")
    assert exported_ops(net, tmp_path) == (
        ["data", "dense_weight_folded", "FullyConnected", "_copy", "sin", "_op0_extra", "old_fused"]
    )
    files = [str(tmp_path / name) for name in ("net-symbol.json", "net-0000.params")]
    for block in net, gluon.SymbolBlock.imports(files[0], ["data"], files[1]):
        for batch in X, X[:1], numpy.vstack([X, X]):
            assert_computes(block, batch, expected(batch) + 101)


def test_hybridize_applies_a_backend_at_the_next_call_until_it_is_cleared(net):
    net.hybridize(backend="old_marks", offset=1)
    assert_computes(net, X, expected(X) + 1)
    net.hybridize(backend="old_add_input", clear=False)
    assert_computes(net, X, expected(X) + 101)
    net.hybridize()
    assert_computes(net, X, expected(X))


def test_a_rewritten_block_follows_its_attributes_and_parameters(net):
    net.optimize_for(nd.array(X), backend="old_marks", offset=1)
    assert_computes(net, X, expected(X) + 1)
    net.factor = 0.25
    assert_computes(net, X, expected(X, 0.25) + 1)
    net.dense.weight.set_data(nd.array(-WEIGHT))
    assert_computes(net, X, expected(X, -0.25) + 1)
    assert_computes(copy.deepcopy(net), X, expected(X, -0.25) + 1)


def test_a_parameter_that_a_pass_adds_follows_those_it_came_from(net):
    net.optimize_for(nd.array(X), backend="old_fold_scale")
    assert_computes(net, X, expected(X))
    net.dense.weight.set_data(nd.array(-WEIGHT))
    assert_computes(net, X, expected(X, -0.5))
    assert_computes(copy.deepcopy(net), X, expected(X, -0.5))


def test_a_block_keeps_its_earlier_backends_when_one_fails(net):
    net.optimize_for(nd.array(X), backend="old_marks", offset=1)
    with pytest.raises(mx.MXNetError, match="told to fail"):
        net.optimize_for(nd.array(X), backend="old_marks", fail=True)
    assert_computes(net, X, expected(X) + 1)
    with pytest.raises(mx.MXNetError, match="no backend named"):
        net.hybridize(backend="old_mark")
    with pytest.raises(TypeError, match="no flag 'offset'"):
        net.hybridize(offset=1)


class Regularizer(gluon.HybridBlock):
    """Its operators follow the training mode, and it has auxiliary states."""

    def __init__(self, width):
        super().__init__()
        for name, request in (
            ("gamma", "write"),
            ("beta", "write"),
            ("mean", "null"),
            ("var", "null"),
        ):
            setattr(self, name, self.params.get(name, grad_req=request, shape=width, init="ones"))

    def hybrid_forward(self, F, x, gamma, beta, mean, var):
        return F.Dropout(F.BatchNorm(x, gamma, beta, mean, var, fix_gamma=False), p=0.3)


def test_a_rewritten_block_trains_as_it_did():
    def trained(**backend):
        mx.random.seed(1)
        net = gluon.nn.HybridSequential()
        net.add(gluon.nn.Dense(4), Regularizer(4), gluon.nn.Dense(1))
        net.initialize()
        net(nd.array(X))
        net.hybridize(**backend)
        trainer = gluon.Trainer(net.collect_params(), "sgd")
        for _ in range(3):
            with autograd.record():
                loss = net(nd.array(X)) ** 2
            loss.backward()
            trainer.step(2)
        return numpy.hstack([p.data().asnumpy().ravel() for p in net.collect_params().values()])

    assert_allclose(trained(backend="old_fold_scale"), trained(), rtol=1e-5, atol=1e-6)


def test_code_that_branches_on_training_cannot_train_with_a_backend():
    class Moody(gluon.HybridBlock):
        def forward(self, x):
            return nd.sin(x) if autograd.is_training() else nd.exp(x)

    net = Moody()
    net.hybridize(backend="old_marks")
    assert_computes(net, X, numpy.exp(X))
    with autograd.record(), pytest.raises(NotImplementedError, match="other operators in training"):
        net(nd.array(X))


def test_an_imported_model_takes_a_backend(net, tmp_path):
    net.hybridize()
    net(nd.array(X))
    symbol_file, parameter_file = net.export(tmp_path / "net")
    imported = gluon.SymbolBlock.imports(symbol_file, ["data"], parameter_file)
    imported.optimize_for(nd.array(X), backend="old_marks", offset=1)
    assert_computes(imported, X, expected(X) + 1)


def test_a_block_with_a_backend_inside_another(net, tmp_path):
    class Outer(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.inner = net

        def forward(self, x):
            return 2 * self.inner(x)

    outer = Outer()
    net(nd.array(X))
    outer.hybridize()
    net.hybridize(backend="old_marks", offset=1)
    symbol_file, parameter_file = outer.export(tmp_path / "outer", inputs=nd.array(X))
    for block in outer, gluon.SymbolBlock.imports(symbol_file, ["data"], parameter_file):
        assert_computes(block, X, 2 * expected(X) + 2)
