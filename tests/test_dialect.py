"""Where MXNet 1.9.1 and 2.0.0b1 contradict each other, each dialect gives what its release gave."""

import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest

import opgraft as mx
from opgraft import autograd, nd, np, npx
from opgraft.gluon import nn


@pytest.fixture(params=["1.9", "2.0"])
def either(request, monkeypatch):
    """Sets a dialect, and chooses between what 1.9 and 2.0 give."""
    monkeypatch.setenv("OPGRAFT_DIALECT", "1.9")
    mx.set_dialect(request.param)
    yield lambda old, new: old if request.param == "1.9" else new
    mx.set_dialect("1.9")


def network():
    net = nn.HybridSequential(prefix="net_")
    with net.name_scope():
        net.add(nn.Dense(2), nn.BatchNorm())
    net.initialize()
    return net


def test_numpy_mode_starts_on_in_every_thread_of_dialect_2(either):
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(npx.is_np_array).result() == npx.is_np_shape() == either(False, True)
    assert nd.ones(3)[0].shape == either((1,), ())


def test_parameters_are_named_by_prefix_or_by_path(either):
    net = network()
    assert net[0].weight.name == either("net_dense0_weight", "weight")
    assert net[0].weight.shape == (2, either(0, -1))
    assert type(net.collect_params()) is either(mx.gluon.ParameterDict, dict)
    assert list(net.collect_params(".*weight")) == [either("net_dense0_weight", "0.weight")]
    net(np.ones((2, 3)))
    assert type(net[0].weight.data()) is either(nd.NDArray, np.ndarray)


def test_a_trained_model_goes_through_the_dialects_files(either, tmp_path):
    net, x = network(), np.arange(6).reshape(2, 3)
    net.hybridize()
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd")
    with autograd.record():
        loss = net(x) ** 3
    loss.backward()
    trainer.step(2)
    symbol_file, params_file = net.export(tmp_path / "m")
    net.save_parameters(tmp_path / "w")
    assert zipfile.is_zipfile(params_file) == zipfile.is_zipfile(tmp_path / "w") == either(0, 1)
    assert either("arg:net_dense0_weight", "arg:0.weight") in nd.load(params_file)
    others = network(), network(), mx.gluon.SymbolBlock.imports(symbol_file, "data", params_file)
    others[0].load_parameters(tmp_path / "w")
    others[1].load_parameters(params_file)
    for other in others:
        numpy.testing.assert_allclose(other(x).asnumpy(), net(x).asnumpy(), rtol=1e-5)


@pytest.mark.parametrize("dtype", ["int64", "float64"])
def test_numpys_arrays_keep_their_dtype_only_in_1_9(either, dtype):
    assert np.array(numpy.ones(2, dtype)).dtype == either(dtype, "float32")
    assert np.array(np.ones(2, dtype)).dtype == np.asarray(numpy.ones(2, dtype)).dtype == dtype


def test_integers_times_a_float_are_never_truncated(either):
    product = np.array([3, 2], dtype="int32") * 2.5
    assert (product.tolist(), product.dtype) == ([7.5, 5], either("float32", "float64"))


def test_a_gradient_attached_midway_cuts_the_graph_only_in_1_9(either):
    x = np.ones(1)
    x.attach_grad()
    with autograd.record():
        y = x * 2
        y.attach_grad()
        z = y * 3
    z.backward()
    assert (x.grad.item(), y.grad.item()) == (either(0, 6), 3)


def test_dialect_2_keeps_a_gradient_that_is_asked_for_afterwards(either):
    x = np.ones(1)
    x.attach_grad()
    with autograd.record():
        y = x * 2
        z = y * y
    y.attach_grad()
    z.backward(retain_graph=True)
    assert (x.grad.item(), y.grad.item()) == (8, either(0, 4))
    y.drop_grad()
    z.backward()
    assert (x.grad.item(), y.grad) == (8, None)


def test_a_custom_operator_gets_the_dialects_arrays(either):
    seen = []

    class Copy(mx.operator.CustomOp):
        def forward(self, is_train, req, in_data, out_data, aux):
            seen.append(type(in_data[0]))
            self.assign(out_data[0], req[0], in_data[0])

    @mx.operator.register("dialect_copy")
    class CopyProp(mx.operator.CustomOpProp):
        def create_operator(self, ctx, shapes, dtypes):
            return Copy()

    nd.Custom(nd.ones(2), op_type="dialect_copy")
    assert seen == [either(nd.NDArray, np.ndarray)]


def test_an_unknown_dialect_changes_nothing():
    with pytest.raises(ValueError, match=r"must be '1\.9' or '2\.0', not 2"):
        mx.set_dialect(2)
    assert mx.get_dialect() == "1.9"


def test_losses_reduce_as_their_release_does(either):
    loss, x = mx.gluon.loss, np.array([[1.0, 0, 0], [0, 2, 0]])
    assert loss.KLDivLoss()(x, np.ones((2, 3)))[0].item() == pytest.approx(either(-1, -1 / 3))
    assert loss.PoissonNLLLoss()(x, x).size == either(1, 2)
    assert loss.CosineEmbeddingLoss()(x, x, np.ones(2)).shape == either((2, 1), (2,))
    expected = 0.7 * numpy.log(0.7) + 0.3 * numpy.log(0.3) + numpy.log(2)
    assert loss.SDMLLoss()(x * 0, x * 0)[0].item() == pytest.approx(expected / either(1, 2), 1e-5)


def test_metrics_take_arguments_in_the_order_of_their_release(either):
    assert mx.metric.Perplexity(*either([0], [1e-12, 0])).ignore_label == 0
    f1 = mx.metric.F1(class_type="multiclass", average=None)
    f1.update(np.array([0, 1, 1]), np.array([[1, 0], [1, 0], [0, 1]]))
    assert f1.get()[1] == pytest.approx(either(2 / 3, [2 / 3, 2 / 3]))
    assert numpy.ndim(f1.get()[1]) == either(0, 1)


def test_a_hybrid_lambda_gets_f_only_in_dialect_1(either):
    layer = nn.HybridLambda(either(lambda F, x: F.np.sum(x) + x, lambda x: np.sum(x) + x))
    layer.hybridize(strict=True)
    assert layer(np.ones(2)).tolist() == layer(np.ones(2)).tolist() == [3, 3]


def test_cells_infer_their_shapes_as_in_2(either):
    rnn = mx.gluon.rnn
    stack = rnn.SequentialRNNCell()
    stack.add(rnn.BidirectionalCell(rnn.GRUCell(2), rnn.LSTMPCell(4, 3)))
    stack.add(rnn.DropoutCell(0.5))
    stack.add(rnn.ZoneoutCell(rnn.RNNCell(6)))
    stack.infer_shape(0, np.ones((1, 7)), False)
    assert (stack[0]._cells[1].i2h_weight.shape, stack[2].base_cell.i2h_weight.shape) == (
        (16, 7),
        (6, 5),
    )
    later = rnn.LSTMCell(2)
    later.infer_shape(1, np.ones((1, 7)), True)
    assert later.i2h_weight.shape == (8, 4)
