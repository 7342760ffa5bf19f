"""Calls that programs written for MXNet make. The expected values are MXNet's."""

import decimal
import fractions
import gzip
import logging
import struct
import sys
import types

import numpy
import pandas
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opgraft as mx
from opgraft import gluon, nd, sym

pytestmark = pytest.mark.filterwarnings("ignore:.*(no sparse kernel|mixed precision)")


@pytest.mark.parametrize(
    ("source", "dtype", "expected"),
    [
        ([["4", "11"]], "int32", [[4, 11]]),
        (numpy.array(["0.5", "-2e1"]), None, [0.5, -20]),
        ([decimal.Decimal("1.25"), fractions.Fraction(1, 2), None], None, [1.25, 0.5, numpy.nan]),
        (pandas.DataFrame({"a": ["1", "2"], "b": [True, False]}), None, [[1, 1], [2, 0]]),
        (pandas.DataFrame({"a": [1, 2], "b": [0.5, None]}), None, [[1, 0.5], [2, numpy.nan]]),
        (pandas.Series([1, None], dtype="Int64"), None, [1, numpy.nan]),
    ],
)
def test_array_takes_what_numpy_turns_into_numbers(source, dtype, expected):
    for result in nd.array(source, dtype=dtype), mx.np.array(source, dtype or "float32"):
        assert_array_equal(result.asnumpy(), numpy.array(expected, dtype or "float32"), strict=True)


@pytest.mark.parametrize("source", [None, ["one"], [{}], numpy.array(["one"])])
def test_array_refuses_the_rest(source):
    with pytest.raises((TypeError, ValueError), match=r"numbers|convert"):
        nd.array(source)


def test_an_array_stands_for_its_dtype():
    like = nd.zeros(1, dtype="float64")
    assert nd.ones(2).astype(like).dtype == nd.ones(2).astype(like, False).dtype == numpy.float64


def test_a_bias_may_be_a_column():
    weight, bias = nd.ones((2, 3)), nd.array([[1], [2]])
    for stype in "default", "row_sparse":
        y = nd.FullyConnected(nd.ones((1, 3)), weight, bias.tostype(stype), num_hidden=2)
        assert y.asnumpy().tolist() == [[4, 5]]


@pytest.mark.parametrize("name", ["masked_softmax", "masked_log_softmax"])
def test_masked_softmax_of_an_empty_axis(name):
    x = mx.np.zeros((2, 0, 3))
    assert getattr(mx.npx, name)(x, x > 0, axis=1).shape == x.shape


X = sym.var("x")


class Square(mx.operator.NumpyOp):
    """Written for both kinds of array."""

    def forward(self, in_data, out_data):
        self.given = type(in_data[0])
        out_data[0][:] = in_data[0] ** 2

    def backward(self, out_grad, in_data, out_data, in_grad):
        in_grad[0][:] = 2 * in_data[0] * (out_grad[0] if self.need_top_grad() else 1)


class ArraySquare(mx.operator.NDArrayOp):
    forward, backward = Square.forward, Square.backward


def gradient(outputs, heads, request="write"):
    bound = sym.Group(outputs).simple_bind(mx.cpu(), request, x=(1,))
    bound.grad_dict["x"][:] = 100
    bound.forward(True, x=nd.array([2]))
    bound.backward([nd.array([head]) for head in heads])
    return bound.grad_dict["x"].asscalar()


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        (lambda: sym.MakeLoss(X * X), 34),
        (lambda: sym.make_loss(X * X) * 7, 34),
        (lambda: sym.BlockGrad(X) * 2, 30),
        (lambda: sym.LinearRegressionOutput(X, sym.zeros(1)), 32),
        (lambda: Square(need_top_grad=False)(X), 34),
    ],
)
def test_trailing_losses_and_blocked_outputs_need_no_gradient(last, expected):
    assert gradient([X * 3, last()], [10]) == expected


@pytest.mark.parametrize("last", [lambda: X * 5, lambda: sym.MakeLoss(X) + X, lambda: Square()(X)])
def test_any_other_output_needs_one(last):
    with pytest.raises(ValueError, match="2 outputs and 1 out_grads"):
        gradient([X * 3, last()], [10])


def test_a_module_passes_fewer_gradients_on():
    module = mx.mod.Module(sym.Group([X * 3, sym.MakeLoss(X * X)]), ["x"], None)
    module.bind([("x", (1, 1))], inputs_need_grad=True)
    module.init_params()
    module.forward(mx.io.DataBatch([nd.array([[2]])]))
    module.backward([nd.array([[10]])])
    assert module.get_input_grads()[0].asscalar() == 34


@pytest.mark.parametrize(("kind", "given"), [(Square, numpy.ndarray), (ArraySquare, nd.NDArray)])
def test_the_operators_before_custom_op(kind, given):
    op = kind()
    y = op(data=X, name="square")
    assert y.list_outputs() == ["square_output"] and y.infer_shape(x=(2, 3))[1] == [(2, 3)]
    assert y.eval(x=nd.array([3]))[0].asscalar() == 9 and issubclass(op.given, given)
    assert gradient([y], [10]) == 40 and gradient([y], [10], "add") == 140


def test_a_gradients_storage_may_be_left_undefined():
    class Twice(mx.operator.CustomOp):
        def forward(self, is_train, req, in_data, out_data, aux):
            self.assign(out_data[0], req[0], in_data[0] * 2)

        def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
            self.assign(in_grad[0], req[0], out_grad[0] * 2)

    @mx.operator.register("leaves_undefined")
    class Prop(mx.operator.CustomOpProp):
        def infer_storage_type_backward(self, *stypes):
            return stypes

        def create_operator(self, ctx, shapes, dtypes):
            return Twice()

    assert gradient([sym.Custom(X, op_type="leaves_undefined")], [10]) == 20


def holding(*names):
    total = sym.add_n(X, *(sym.var(name, shape=(1,)) for name in names))
    outer = gluon.nn.HybridSequential()
    outer.add(gluon.SymbolBlock(total, X))
    return outer


@pytest.mark.parametrize(
    ("names", "saved"),
    [
        (["dense0_w", "dense1_w"], ["0.0_w", "0.1_w"]),
        (["a_w"], ["0."]),
        (["a_a_b", "a_b"], ["0.a_b", "0.b"]),
    ],
)
def test_a_symbol_block_saves_without_the_common_prefix_and_loads_either_way(
    names, saved, tmp_path
):
    path, values = tmp_path / "net.params", [nd.array([n]) for n in range(len(names))]
    for keys in saved, [f"0.{name}" for name in names], names:
        net = holding(*names)
        net.load_dict(dict(zip(keys, values, strict=True)))
        net.save_parameters(path)
        found = {key: x.asscalar() for key, x in nd.load(path).items()}
        assert found == {key: n for n, key in enumerate(saved)}


def fit(metric, callback):
    scores = sym.FullyConnected(sym.var("data"), num_hidden=1)
    module = mx.mod.Module(sym.LinearRegressionOutput(scores, name="softmax"))
    batches = mx.io.NDArrayIter(numpy.ones((6, 3)), numpy.ones((6, 1)), batch_size=2)
    module.fit(batches, eval_metric=metric, num_epoch=2, batch_end_callback=callback)


class Seven(mx.metric.EvalMetric):
    def update(self, labels, preds):
        self.sum_metric, self.num_inst = self.sum_metric + 7, self.num_inst + 1


def test_an_epochs_figure_outlasts_a_speedometer_on_its_last_batch(caplog):
    with caplog.at_level(logging.INFO):
        fit(Seven("seven"), mx.callback.Speedometer(2, 1))
    assert caplog.text.count("Train-seven=7.0") == 2


def test_metrics_go_to_mxboard(monkeypatch, tmp_path):
    logged = []

    class SummaryWriter:
        def __init__(self, folder):
            logged.append(folder)

        def add_scalar(self, tag, value, global_step):
            logged.append((tag, float(value), global_step))

    monkeypatch.setitem(sys.modules, "mxboard", types.SimpleNamespace(SummaryWriter=SummaryWriter))
    fit(Seven("seven"), mx.contrib.tensorboard.LogMetricsCallback(tmp_path, "train"))
    assert logged == [str(tmp_path), *[("train-seven", 7, epoch // 3) for epoch in range(6)]]
    monkeypatch.setitem(sys.modules, "mxboard", None)
    with pytest.raises(ImportError, match="pip install mxboard"):
        mx.contrib.tensorboard.LogMetricsCallback(tmp_path)


@pytest.fixture
def layer():
    dense = gluon.nn.Dense(1, in_units=2)
    dense.initialize(mx.init.One())
    return dense


def test_a_trainer_tells_packages_where_its_states_are(layer):
    trainer = gluon.Trainer(layer.collect_params(), "sgd")
    trainer._init_kvstore()
    trainer._init_params()
    assert trainer._kv_initialized and trainer._contexts == [mx.cpu()]
    assert not (trainer._update_on_kvstore or trainer._params_to_init or trainer._distributed)
    assert trainer._params[trainer._param2idx[layer.weight.name]] is layer.weight
    mx.amp.init_trainer(trainer)
    assert trainer._amp_loss_scaler.loss_scale == 1


def test_devices_are_reset_by_either_keyword(layer):
    for number, owner in enumerate([layer, layer.collect_params(), layer.weight]):
        owner.reset_ctx(device=mx.cpu(2 * number + 1))
        assert layer.weight.list_ctx() == [mx.cpu(2 * number + 1)]
        owner.reset_device(ctx=mx.cpu(2 * number + 2))
        assert layer.weight.list_ctx() == [mx.cpu(2 * number + 2)]


def test_converting_for_mixed_precision_keeps_the_model(layer):
    layer.hybridize()
    layer(nd.ones((1, 2)))
    converted = mx.amp.convert_hybrid_block(layer, "bfloat16", ctx=mx.cpu(1))
    assert converted(nd.ones((1, 2), mx.cpu(1))).asscalar() == 2
    assert layer.weight.list_ctx() == [mx.cpu()]
    weights = {"w": nd.ones(1)}
    symbol, args, aux = mx.amp.convert_model(X, weights, {})
    assert symbol is X is mx.amp.convert_symbol(X) and args["w"] is weights["w"] and not aux


def test_the_older_way_to_ask_for_a_backend():
    y = sym.relu(X).get_backend_symbol("MKLDNN")
    assert y.eval(x=nd.array([-1, 2]))[0].asnumpy().tolist() == [0, 2]
    with pytest.raises(ValueError, match="no backend named"):
        y.get_backend_symbol("absent")


def test_npx_multinomial_counts():
    counts = mx.npx.random.multinomial(mx.np.array([5, 7]), mx.np.array([[0, 1], [0.5, 0.5]]), 3)
    assert type(counts) is mx.np.ndarray and counts[0].tolist() == [[0, 5]] * 3
    assert_allclose(counts[1].sum(axis=1).asnumpy(), [7] * 3)


@pytest.mark.parametrize("folder", [".", "data"])
def test_get_mnist_finds_the_archives_that_mxnet_left(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MXNET_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("MXNET_GLUON_REPO", (tmp_path / "nowhere").as_uri())
    (tmp_path / folder).mkdir(exist_ok=True)
    files = {
        "labels-idx1": struct.pack(">IIB", 2049, 1, 3),
        "images-idx3": struct.pack(">IIII", 2051, 1, 28, 28) + bytes(28 * 28),
    }
    for part in "train", "t10k":
        for name, contents in files.items():
            (tmp_path / folder / f"{part}-{name}-ubyte.gz").write_bytes(gzip.compress(contents))
    assert mx.test_utils.get_mnist()["test_label"].tolist() == [3]
