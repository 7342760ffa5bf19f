import math

import numpy
import pytest
from support import Traced

import opgraft as mx
from opgraft import gluon
from opgraft.gluon import nn

either_way = pytest.mark.parametrize("hybridize", [False, True])


@either_way
@pytest.mark.parametrize("factors", [(2,), (2, 3), (2, 1, 3)])
def test_channels_become_blocks_of_pixels(factors, hybridize):
    rank, block = len(factors), math.prod(factors)
    layer = getattr(gluon.contrib.nn, f"PixelShuffle{rank}D")(factors)
    layer.hybridize(hybridize)
    x = numpy.random.rand(2, 2 * block, *(3, 2, 4)[:rank]).astype("float32")
    y = layer(mx.np.array(x)).asnumpy()
    for channel, offsets in enumerate(numpy.ndindex(factors)):
        pixels = (slice(offset, None, f) for offset, f in zip(offsets, factors, strict=True))
        assert numpy.array_equal(y[..., *pixels], x[:, channel::block])


@either_way
def test_sdml_loss_is_mxnets(hybridize):
    loss = gluon.loss.SDMLLoss()
    loss.hybridize(hybridize)
    found = loss(mx.nd.array([[1, 2], [0, 1], [2, 2]]), mx.nd.array([[1, 1], [0, 0.5], [3, 2]]))
    numpy.testing.assert_allclose(found.asnumpy(), [0.11295001, 1.143102, 0.43578023], atol=1e-5)


@either_way
def test_variants_of_batch_norm(hybridize):
    net = nn.HybridConcatenate(axis=1)
    net.add(gluon.contrib.nn.SyncBatchNorm(1, 1), nn.BatchNormReLU())
    net.initialize()
    net.hybridize(hybridize)
    with mx.autograd.train_mode():
        found = net(mx.nd.array([[1], [5]]))
    numpy.testing.assert_allclose(found.asnumpy(), [[-1, 0], [1, 1]], rtol=1e-5)
    with pytest.raises(NotImplementedError, match="cannot span devices"):
        nn.SyncBatchNorm(num_devices=2)


def test_a_sparse_embedding_learns_only_the_rows_used():
    layer = gluon.contrib.nn.SparseEmbedding(4, 2, weight_initializer="ones")
    layer.initialize()
    trainer = gluon.Trainer(layer.collect_params(), "sgd", {"learning_rate": 0.25})
    with mx.autograd.record():
        y = layer(mx.nd.array([2, 0, 2]))
    y.backward()
    trainer.step(1)
    assert layer(mx.nd.arange(4)).asnumpy()[:, 0].tolist() == [0.75, 1, 0.5, 1]


def test_a_summary_lists_layers_and_counts_shared_parameters_once(capsys):
    net, shared = nn.HybridSequential(), nn.Dense(3, in_units=3)
    net.add(nn.Dense(3), nn.BatchNorm(), shared, nn.Dense(3, params=shared.params))
    net.initialize()
    net.summary(mx.nd.ones((2, 4)))
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[3:6] == ["Input (2, 4) 0", "Dense-1 (2, 3) 15", "BatchNorm-2 (2, 3) 12"]
    assert [line.split()[-1] for line in lines[-6:-1]] == ["51", "45", "6", "12", "39"]
    net.hybridize(strict=True)
    with pytest.raises(AssertionError, match="call summary before"):
        net.summary(mx.nd.ones((2, 4)))
    assert net(mx.nd.ones((2, 4))).shape == (2, 3)  # A hook left behind would stop the trace.


def test_an_op_hook_sees_each_operator_and_changes_no_gradient(tmp_path):
    net, seen, x = nn.Dense(2, "relu", prefix="d_"), [], mx.nd.array([[1, -2], [-3, 4]])
    net.initialize()
    net.hybridize()

    def gradient():
        with mx.autograd.record():
            y = net(x)
        y.backward()
        return y.tolist(), net.weight.grad().tolist()

    expected = gradient()
    net.register_op_hook(lambda *call: seen.append(call), monitor_all=True)
    assert gradient() == expected
    assert [name for name, _, _ in seen] == [
        "d_fwd_data", "d_fwd_weight", "d_fwd_bias", "d_fwd_output",
        "d_relu_fwd_input0", "d_relu_fwd_output",
    ]  # fmt: skip
    assert (seen[-1][1], seen[-1][2].tolist()) == ("Activation", expected[0])
    net.export(tmp_path / "model")
    net.register_op_hook(None)
    assert (gradient(), len(seen)) == (expected, 6)


def test_an_op_hook_sees_a_forward_on_arrays():
    block, seen = Traced(lambda x: mx.np.exp(x[1:] * 0).reshape(-1)), []
    block.register_op_hook(lambda _name, operator, array: seen.append((operator, array.tolist())))
    block(mx.np.ones(2))
    assert seen[1:3] == [("_npi_multiply", [0]), ("_npi_exp", [1])]
