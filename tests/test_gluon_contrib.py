import math

import numpy
import pytest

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
    with pytest.raises(NotImplementedError, match="register_forward_hook"):
        net.register_op_hook(print)
