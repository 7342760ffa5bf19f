import json
from collections import namedtuple

import numpy
import pytest
from support import Traced, assert_close, draw

import opgraft as mx
from opgraft import autograd, gluon, nd, np, sym
from opgraft._arrays.dialect import dialect
from opgraft.gluon import nn


@pytest.fixture
def reload(tmp_path):
    def run(block, names="data", **options):
        graph, weights = block.export(tmp_path / "model", **options)
        return gluon.SymbolBlock.imports(graph, names, weights)

    return run


def operators(path):
    return [node["op"] for node in json.loads(path.read_text())["nodes"] if node["op"] != "null"]


def perceptron():
    net = nn.HybridSequential(prefix="net_")
    with net.name_scope():
        net.add(nn.Dense(4, "tanh"), nn.Dropout(0.5), nn.Dense(2))
    net.initialize()
    net.hybridize()
    net(nd.ones((2, 3)))
    return net


def assigning(x):
    y = np.zeros_like(x)
    y[:, 1:] = x[:, :-1]
    y[y > 0.5] = 0
    y[:, 0] += 2
    y *= x
    y -= 1
    return y


def writing_out(x):
    y = x.copy()
    np.multiply(x, 3, out=y)
    y.sort()
    return y.astype("float64") + x.detach()


def masked_mean(x):
    kept = x[x[:, 0] > 0]
    return kept.sum(axis=0) / (2 * kept.shape[0] + 1)


TABLE = np.array([1.0, 2.0, 3.0, 4.0])
NUMPY_PROGRAMS = {
    "scalars": lambda x: (2 - x) / 3 + 1.5**x * (x > 0),
    "constants": lambda x: x * TABLE + np.arange(4) - numpy.ones(4, "float32") + np.array([[1.0]]),
    "indexing": lambda x: x[:, 1, None] + x[-1, ::-1] + x[..., :1] + x[:, [3, 1, 1, 0]],
    "reshape to the batch": lambda x: x.reshape(x.shape[0], 2, -1).sum(axis=1),
    "lengths": lambda x: np.concatenate([x / x.shape[0], np.ones((x.shape[0] // 2, 4))]),
    "assigning": assigning,
    "out": writing_out,
    "masked mean": masked_mean,
    "official numpy": lambda x: x - np.median(x, axis=0, keepdims=True) + np.gradient(x)[1],
    "several results": lambda x: np.split(x, 2, axis=1)[1] + np.nonzero(x > -2)[1].sum(),
}


@pytest.mark.parametrize("name", NUMPY_PROGRAMS)
def test_exported_forward_works_at_other_batch_sizes(reload, name):
    block = Traced(NUMPY_PROGRAMS[name])
    block(np.array(draw(2, 4)))
    imported = reload(block)
    for rows in 2, 5, 3, 7, 6:
        x = np.array(draw(rows, 4))
        expected, actual = NUMPY_PROGRAMS[name](x), imported(x)
        assert (type(actual), actual.dtype) == (type(expected), expected.dtype)
        assert_close(actual, expected)


def test_classic_methods_are_exported(reload):
    def function(x):
        y = x.reshape(0, 2, -1).copy()
        y += 1
        y[:] = y * y
        return (1 - y[:, 0]) * nd.array([2, 3]) + nd.sum(x)

    block = Traced(function)
    block(nd.array(draw(2, 4)))
    assert_close(reload(block)(nd.array(draw(5, 4))), function(nd.array(draw(5, 4))))


def test_files_have_mxnets_names(tmp_path):
    perceptron().export(tmp_path / "model", epoch=7)
    assert operators(tmp_path / "model-symbol.json") == [
        "FullyConnected", "Activation", "Dropout", "FullyConnected",
    ]  # fmt: skip
    assert sym.load(tmp_path / "model-symbol.json").list_outputs() == ["net_dense1_fwd_output"]
    assert "arg:net_dense0_weight" in nd.load(tmp_path / "model-0007.params")


def test_imported_block_trains_like_the_original(tier, reload):
    net = perceptron()
    imported, x = reload(net), nd.array(draw(6, 3))
    for block in net, imported, imported:
        mx.random.seed(1)
        with autograd.record():
            output = block(x)
        output.backward()
    for name, parameter in net.collect_params().items():
        assert_close(imported.collect_params()[name].grad(), parameter.grad())


def test_blocks_of_both_styles_and_imported_ones_export_together(reload):
    class Mixed(gluon.HybridBlock):
        def __init__(self, inner):
            super().__init__()
            self.inner, self.head = inner, nn.Dense(3)
            self.weight = gluon.Parameter("weight", shape=(3,))

        def forward(self, x):
            return self.head(self.inner(x)) * self.weight.data()

    net = Mixed(reload(perceptron()))
    net.head.initialize()
    net.weight.initialize()
    net.hybridize()
    net(nd.ones((1, 3)))
    assert_close(reload(net)(nd.array(draw(4, 3))), net(nd.array(draw(4, 3))))


def test_nested_arguments_and_results_survive(reload):
    pair = namedtuple("pair", "low high")

    def function(x, others, *, scale):
        return {"sum": [x + others["a"], None], "both": pair(x * scale, others["b"])}

    block, (x, a, b) = Traced(function), (np.array(draw(2, seed=i)) for i in range(3))
    block(x, {"a": a, "b": b}, scale=3)
    imported = reload(block, ["data0", "data1", "data2"])
    for result in imported(x, {"b": b, "a": a}, scale=3), imported(x, a, b):
        assert (type(result["both"]), result["sum"][1]) == (tuple, None)
        assert_close(result["sum"][0], x + a)
        assert_close(result["both"][1], b)
    with pytest.raises(mx.MXNetError, match="call with 3 here"):
        imported(x, {"a": a, "b": b}, scale=4)


def test_the_last_call_is_the_one_exported(reload):
    block = Traced(lambda x, power: x**power)
    for power in 2, 3, 2:
        block(np.ones(2), power)
    assert_close(reload(block)(np.array([3.0])), [9])


@mx.operator.register("counting")
class Counting(mx.operator.CustomOpProp):
    def __init__(self, step, limit="inf"):
        super().__init__()
        self.step, self.limit = float(step), float(limit)

    def list_auxiliary_states(self):
        return ["count"]

    def infer_shape(self, given):
        return given, given, [(1,)]

    def create_operator(self, ctx, shapes, dtypes):
        prop = self

        class Op(mx.operator.CustomOp):
            def forward(self, is_train, req, in_data, out_data, aux):
                if in_data[0].max() > prop.limit:
                    raise ValueError("over the limit")
                aux[0][:] += prop.step
                self.assign(out_data[0], req[0], in_data[0] + aux[0])

        return Op()


class Counter(gluon.HybridBlock):
    def __init__(self, **options):
        super().__init__(prefix="")
        self.options = options
        self.count = self.params.get("count", shape=(1,), init="zeros", grad_req="null")
        self.initialize()
        self.hybridize()

    def hybrid_forward(self, F, x, count):
        x = F.Dropout(x, mode="always")
        return F.Custom(x, count, op_type="counting", step=2, **self.options)


@pytest.mark.parametrize("options", [{}, {"limit": 0}], ids=["any values", "only some values"])
def test_export_leaves_states_and_the_random_stream_alone(reload, tmp_path, options):
    block = Counter(**options)
    block(nd.zeros(30))
    mx.random.seed(3)
    imported = reload(block)
    drawn = np.random.rand(2)
    mx.random.seed(3)
    assert_close(drawn, np.random.rand(2))
    assert_close(block.count.data(), [2])
    assert list(nd.load(tmp_path / "model-0000.params")) == ["aux:count"]
    assert_close(imported(nd.zeros(1)), [4])
    assert_close(imported(nd.zeros(1)), [6])


def test_a_batch_size_used_as_a_number_is_announced_and_enforced(reload):
    def function(x):
        y = x * 1
        y[0] += 1
        return sum(y[row] for row in range(len(y)))

    block, x = Traced(function), np.array(draw(3, 2))
    block(x)
    with pytest.warns(UserWarning, match="accepts only inputs of shape"):
        imported = reload(block)
    assert_close(imported(x), function(x))
    with pytest.raises(mx.MXNetError, match=r"only data \(3, 2\)"):
        imported(np.ones((4, 2)))


def test_other_lengths_that_python_has_seen_are_enforced(reload):
    block = Traced(lambda x: x / x.shape[1])
    block(np.ones((2, 4)))
    imported = reload(block)
    for rows in 1, 2, 3, 4:
        assert_close(imported(np.ones((rows, 4))), numpy.full((rows, 4), 0.25))
    with pytest.raises(mx.MXNetError, match=r"only data \(n0, 4\)"):
        imported(np.ones((2, 5)))


class Twice(autograd.Function):
    def forward(self, x):
        return x * 2


def swallowing(x):
    try:
        return x * float(x.sum())
    except mx.MXNetError:
        return x


def accumulating(x):
    TABLE[:] += x
    return x


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: x if x.sum() > 0 else -x, "reads an array's values"),
        (lambda x: x * TABLE.asnumpy()[0], "reads an array's values"),
        (swallowing, "reads an array's values"),
        (lambda x: np.ones(len(x[x > 0])), "length that depends on values"),
        (lambda x: Twice()(x), "Twice by other means"),
        (accumulating, "writes to a parameter"),
    ],
)
def test_what_a_file_cannot_express_is_refused(tmp_path, function, reason):
    with pytest.raises(mx.MXNetError, match=rf"cannot be exported: at .*test_export.py.*{reason}"):
        Traced(function).export(tmp_path / "model", inputs=np.ones(4))
    assert_close(TABLE, [1, 2, 3, 4])
    assert not list(tmp_path.iterdir())


def test_export_says_what_it_needs(tmp_path, reload):
    with pytest.raises(mx.MXNetError, match=r"hybridize.*call it once"):
        nn.Dense(2).export(tmp_path / "model")
    with pytest.raises(mx.MXNetError, match="no input 'x'"):
        reload(perceptron(), "x")


def test_symbol_block_shares_or_infers_its_parameters():
    net, data, x = perceptron(), sym.var("data"), nd.array(draw(5, 3))
    hidden = net(data).get_internals()["net_dense0_tanh_fwd_output"]
    assert_close(gluon.SymbolBlock(hidden, data, net.collect_params())(x), net[0](x))
    fresh = gluon.SymbolBlock(sym.FullyConnected(data, num_hidden=7, name="fc"), data)
    fresh.initialize(mx.init.One())
    assert fresh(x).shape == (5, 7)
    assert fresh(sym.var("other")).list_arguments() == ["other", "fc_weight", "fc_bias"]


def test_sparse_inputs_constants_and_gradients_are_exported(reload):
    mixing = nd.array([[0, 2], [0, 0]]).tostype("csr")
    block, x = Traced(lambda x: nd.dot(x, mixing)), nd.array(draw(5, 2)).tostype("csr")
    block(x[:2])
    assert_close(reload(block)(x), draw(5, 2) @ mixing.asnumpy())
    table = nn.Embedding(9, 2, sparse_grad=True)
    table.initialize()
    imported = reload(table, inputs=nd.array([1]))
    with autograd.record():
        rows = imported(nd.array([7, 3]))
    rows.backward()
    assert_close(imported.params[table.weight.name].grad().indices, [3, 7])


def test_an_operator_may_write_to_its_input(reload):
    def function(x):
        y = x * 1
        np.random.shuffle(y)
        return np.stack([x, y])

    imported = reload(Traced(function), inputs=np.ones(2))
    before, after = imported(np.arange(50)).tolist()
    assert before == sorted(after) != after


def test_a_model_that_could_not_be_loaded_is_not_saved(tmp_path):
    block = Traced(numpy.emath.sqrt)
    with pytest.raises(mx.MXNetError, match=r"cannot (save|be exported)"):
        block.export(tmp_path / "model", inputs=np.ones((2, 2)))
    assert not list(tmp_path.iterdir())


def integers(x):
    return (x * 5).astype("int32")


# What MXNet lacks or miscomputes, and the operators that it gets instead.
EXPANDED = {
    "integers and a float": (lambda x: integers(x) * 0.5, "cast multiply_scalar"),
    "comparing": (lambda x: integers(x) + 2**24 > 2.0**24, "cast greater_scalar"),
    "no axis": (lambda x: np.concatenate([x, x], axis=None), "reshape reshape concatenate"),
    "append": (lambda x: np.append(x, x, axis=1), "concatenate"),
    "outer": (lambda x: np.outer(x, x), "reshape reshape multiply"),
    "inner": (lambda x: np.inner(x, x), "tensordot"),
    "vdot": (lambda x: np.vdot(x, x), "reshape reshape dot"),
    "flip": (np.flip, "reshape flip reshape_like"),
    "triu": (lambda x: np.triu(x, 1), "swapaxes tril swapaxes"),
    "and": (lambda x: np.logical_and(x > 0, x < 0.5), "multiply not_equal_scalar"),
    "or": (lambda x: np.logical_or(x > 0.5, x < 0), "add not_equal_scalar"),
    "xor": (lambda x: np.logical_xor(integers(x), x > 0), "subtract not_equal_scalar"),
    "where": (lambda x: np.where(x > 0, 1, -2), "where_scalar2 cast"),
    "largest": (lambda x: np.linalg.norm(x, "inf", 1), "absolute max"),
    "ellipsis": (lambda x: x[1:, ..., None, -1], "squeeze expand_dims transpose"),
    "positions": (lambda x: x[:, [3, -1, 0]], "take"),
    "mask": (lambda x: x[x > 0], "reshape boolean_mask"),
    "linspace": (lambda x: x + np.linspace(0, 1, 4), "add"),
}


@pytest.mark.parametrize(("function", "last"), EXPANDED.values(), ids=EXPANDED)
def test_a_call_that_mxnet_lacks_is_written_as_others(reload, tmp_path, function, last):
    block, x = Traced(function), np.array(draw(5, 4))
    block(np.array(draw(2, 4)))
    actual, expected = reload(block)(x), function(x)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert_close(actual, expected)
    names = operators(tmp_path / "model-symbol.json")
    assert not any("." in name for name in names)
    assert all(map(str.endswith, names[::-1], last.split()[::-1]))


def test_integers_meet_a_float_in_the_dialects_dtype(reload, monkeypatch):
    monkeypatch.setattr(dialect, "is_2", True)
    block, x = Traced(lambda x: integers(x) * 0.1), np.ones(2)
    assert block(x).dtype == reload(block)(x).dtype == "float64"


def test_an_ellipsis_still_stands_for_any_number_of_axes(reload):
    block, x = Traced(lambda x: x[..., 1:3]), np.array(draw(2, 3, 4))
    block(np.array(draw(2, 4)))
    assert_close(reload(block)(x), x[..., 1:3])


def test_a_variance_is_exported_without_moments(reload, tmp_path):
    block, x = Traced(lambda x: nd.moments(x, axes=(1,))[1]), draw(5, 4)
    block(nd.ones((2, 4)))
    assert_close(reload(block)(nd.array(x)), x.var(1))
    assert "moments" not in operators(tmp_path / "model-symbol.json")


def test_a_symbol_that_mxnet_would_miscompute_is_saved_for_opgraft_alone():
    x, values = sym.var("x"), draw(2, 3)
    moments, flat = sym.moments(x, axes=(1,)), sym.np.concatenate([x.as_np_ndarray()], axis=None)
    assert "opgraft." not in moments.tojson()
    for symbol, expected in (moments[1], values.var(1)), (flat, values.ravel()):
        assert "opgraft." in symbol.tojson()
        assert_close(sym.load_json(symbol.tojson()).eval(x=nd.array(values))[0], expected)


def test_a_shapeless_draw_is_saved_as_one_for_each_element():
    noisy = sym.load_json((2 * sym.random.normal() + sym.var("x")).tojson())
    assert len(set(noisy.eval(x=nd.zeros(6))[0].tolist())) == 6


@pytest.mark.parametrize(("on_symbols", "draws"), [(True, 6), (False, 1)])
def test_a_model_draws_as_often_as_its_block(reload, on_symbols, draws):
    class OnArrays(nn.HybridBlock):
        def forward(self, x):
            return nd.random.normal() + x

    block = nn.HybridLambda(lambda F, x: F.random.normal() + x) if on_symbols else OnArrays()
    block.hybridize()
    for model in lambda: block, lambda: reload(block):
        assert len(set(model()(nd.zeros(6)).tolist())) == draws
