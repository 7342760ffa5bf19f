"""Whole models and single eager calls, in code that runs on both opgraft and MXNet 1.9."""

import glob
import json

from benchmarks.cases.case import Case, initial, labels, normal
from benchmarks.cases.gluon_common import hybridized, inference, mx, training

nn = mx.gluon.nn


class EncoderLayer(nn.HybridBlock):
    def __init__(self, width, heads):
        super().__init__()
        self.heads, self.scale = heads, (width // heads) ** -0.5
        self.project = nn.Dense(3 * width, flatten=False)
        self.merge = nn.Dense(width, flatten=False)
        self.widen = nn.Dense(4 * width, flatten=False)
        self.narrow = nn.Dense(width, flatten=False)
        self.first_norm, self.second_norm = nn.LayerNorm(), nn.LayerNorm()

    def hybrid_forward(self, F, x):
        query, key, value = (
            part.reshape((0, 0, self.heads, -1)).transpose((0, 2, 1, 3)).reshape((-3, 0, 0))
            for part in F.split(self.project(x), num_outputs=3, axis=2)
        )
        attention = F.softmax(F.batch_dot(query * self.scale, key, transpose_b=True))
        mixed = F.batch_dot(attention, value).reshape((-4, -1, self.heads, 0, 0))
        x = self.first_norm(x + self.merge(mixed.transpose((0, 2, 1, 3)).reshape((0, 0, -3))))
        return self.second_norm(x + self.narrow(F.LeakyReLU(self.widen(x), act_type="gelu")))


class WithLoss(nn.HybridBlock):
    def __init__(self, net, loss):
        super().__init__()
        self.net, self.loss = net, loss

    def hybrid_forward(self, F, x, target):
        return self.loss(self.net(x), target).mean()


def _seeded(net, x):
    net.initialize(mx.init.Zero())
    net(x[:1])  # For the weights' shapes.
    for seed, (name, parameter) in enumerate(net.collect_params().items(), start=1):
        is_scale = name.endswith(("gamma", "running_var"))
        parameter.set_data(mx.nd.array(initial(seed, parameter.shape, is_scale)))
    return net


def _fitting(net, loss, x, target):
    whole = hybridized(WithLoss(net, loss))
    return training(whole, net.collect_params(), [(x, mx.nd.array(target))])


def _predicting(net, x):
    if mx.__name__ == "mxnet":  # It folds BatchNorm and fuses activations only on request.
        net.optimize_for(x, backend="MKLDNN", static_alloc=True, static_shape=True)
        return inference(net, [x])
    return inference(hybridized(net), [x])


def _classifier(net, train, batch, side):
    x = mx.nd.array(normal(0, batch, 3, side, side))
    if not train:
        return _predicting(_seeded(net, x), x)
    loss = mx.gluon.loss.SoftmaxCrossEntropyLoss()
    return _fitting(_seeded(net, x), loss, x, labels(batch, 1000))


def _regressor(net, train, x):
    if not train:
        return _predicting(net, x)
    return _fitting(net, mx.gluon.loss.L2Loss(), x, normal(1, *net(x).shape))


def resnet18(**options):
    return _classifier(mx.gluon.model_zoo.vision.resnet18_v1(), **options)


def mobilenet_v2(**options):
    return _classifier(mx.gluon.model_zoo.vision.mobilenet_v2_1_0(), **options)


def transformer(train, batch, length, width, heads, layers):
    net, x = nn.HybridSequential(), mx.nd.array(normal(0, batch, length, width))
    net.add(*[EncoderLayer(width, heads) for _ in range(layers)])
    return _regressor(_seeded(net, x), train, x)


def _lstm(batch, length, width, layers):
    net, x = nn.HybridSequential(), mx.nd.array(normal(0, length, batch, width))
    net.add(mx.gluon.rnn.LSTM(width, layers, input_size=width))
    return _seeded(net, x), x


def lstm(train, **sizes):
    net, x = _lstm(**sizes)
    return _regressor(net, train, x)


def checkpoint(train, batch, prefix, shape):
    """The first output of a saved model whose input is named `data`, at its last epoch."""
    epochs = glob.glob(f"{glob.escape(prefix)}-[0-9][0-9][0-9][0-9].params")
    if not epochs:
        raise FileNotFoundError(f"there is no {prefix}-NNNN.params")
    symbol = mx.sym.load(f"{prefix}-symbol.json")[0]
    net = mx.gluon.SymbolBlock(symbol, mx.sym.var("data"))
    net.collect_params().load(max(epochs), ignore_extra=True)
    # MXNet 1.9 gets the gradient of PReLU's slopes wrong at some shapes, by its own finite
    # differences. That gradient is still computed, but it moves nothing.
    nodes = json.loads(symbol.tojson())["nodes"]
    for node in nodes:
        if node["op"] == "LeakyReLU" and len(node["inputs"]) == 2:
            net.collect_params()[nodes[node["inputs"][1][0]]["name"]].lr_mult = 0
    return _regressor(net, train, mx.nd.array(normal(0, batch, *shape) * 64 + 128))


def _call(function):
    def step(_number=0):
        result = function()
        result.wait_to_read()
        return result

    return Case(step)


def eager_convolution(batch, channels, side):
    x = mx.nd.array(normal(0, batch, channels, side, side))
    weight = mx.nd.array(initial(1, (channels, channels, 3, 3)))
    options = {"kernel": (3, 3), "pad": (1, 1), "num_filter": channels, "no_bias": True}
    return _call(lambda: mx.nd.Convolution(x, weight, **options))


def eager_pooling(batch, channels, side):
    x = mx.nd.array(normal(0, batch, channels, side, side))
    return _call(lambda: mx.nd.Pooling(x, kernel=(3, 3), stride=(2, 2), pad=(1, 1)))


def eager_lstm(**sizes):
    net, x = _lstm(**sizes)
    return _call(lambda: net(x))
