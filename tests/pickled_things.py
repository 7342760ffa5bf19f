"""One of each kind of thing that users pickle, and the names that a pickle holds."""

import io
import pickle

import numpy

import opgraft as mx
from opgraft import autograd, gluon, nd, np


@mx.custom_op
def pickled_double(x):
    return x * 2


def named_in(stored):
    """The module and the name of each class and function that loading looks up."""
    found = set()

    class Watching(pickle.Unpickler):
        def find_class(self, module, name):
            found.add((module, name))
            return super().find_class(module, name)

    Watching(io.BytesIO(stored)).load()
    return found


def arrays():
    matrix = nd.array([[0, 1.5], [0, 0]])
    unsorted = nd.sparse.csr_matrix(([1, 2], [1, 0], [0, 2]), shape=(1, 2))
    return [matrix, np.ones(2), matrix.tostype("csr"), matrix.tostype("row_sparse"), unsorted]


def devices():
    return [mx.cpu(1), mx.gpu(2), mx.cpu_pinned(), mx.Device("cpu_shared", 3)]


def symbols():
    return [mx.sym.var("x") + 1, mx.sym.var("x").as_np_ndarray().sum()]


def blocks():
    nn, rnn = gluon.nn, gluon.rnn
    net = nn.HybridSequential()
    net.add(nn.Conv1D(2, 1), nn.BatchNorm(), nn.MaxPool1D(1), nn.Dropout(0.5), nn.Dense(2))
    net.initialize()
    net.hybridize()
    trainer = gluon.Trainer(net.collect_params(), "adam", kvstore="local")
    with autograd.record():
        loss = net(nd.ones((2, 1, 3)))
    loss.backward()
    trainer.step(2)
    lstm = rnn.LSTM(2, input_size=2)
    lstm.initialize()
    lstm(nd.ones((1, 1, 2)))
    data = mx.sym.var("data")
    others = [
        nn.Dense(2),
        nn.Embedding(2, 2),
        nn.HybridLambda("relu"),
        nn.Lambda("tanh"),
        rnn.GRUCell(2),
        rnn.ZoneoutCell(rnn.LSTMCell(2)),
        gluon.loss.L2Loss(),
        gluon.SymbolBlock(mx.sym.FullyConnected(data, num_hidden=2), data),
        gluon.data.vision.transforms.ToTensor(),
    ]
    return [net, net.collect_params(), trainer, lstm, gluon.Constant("c", [1]), *others]


def optimizers():
    schedule = mx.lr_scheduler.CosineScheduler(4)
    kinds = mx.optimizer.Optimizer.opt_registry.values()
    built_in = [kind for kind in kinds if kind.__module__.startswith("opgraft")]
    updaters = [mx.optimizer.get_updater(kind(lr_scheduler=schedule)) for kind in built_in]
    for updater in updaters:
        updater(0, nd.ones((2, 2)), nd.ones((2, 2)))
    return [*updaters, mx.kv.create("local")]


def metrics():
    names = ["acc", "f1", "mcc", "mae", "mse", "rmse", "ce", "nll_loss", "pearsonr", "pcc", "loss"]
    made = [*map(mx.metric.create, names), mx.metric.Perplexity(None), mx.metric.TopKAccuracy(2)]
    return [*made, mx.metric.create(["acc", "f1"]), mx.metric.CustomMetric(numpy.dot)]


def initializers():
    init = mx.init
    plain = [
        "zeros",
        "ones",
        "uniform",
        "normal",
        "xavier",
        "msraprelu",
        "orthogonal",
        "bilinear",
        "lstmbias",
    ]
    return [
        *map(init.create, plain),
        init.Constant(2).set_verbosity(True),
        init.FusedRNN("ones", 2, 1, "lstm"),
        init.RNNFused("gru", 1, 2),
        init.Mixed([".*"], [init.One()]),
        init.Load({"w": nd.ones(1)}),
        init.InitDesc("w"),
    ]


def iterators():
    batches = mx.io.NDArrayIter(numpy.ones((4, 2)), numpy.ones(4), 2)
    dataset = gluon.data.ArrayDataset(nd.ones((4, 2)), numpy.ones(4))
    return [
        batches,
        batches.next(),
        batches.provide_data,
        mx.io.ResizeIter(batches, 3),
        mx.recordio.IRHeader(0, 1, 2, 3),
        mx.image.CreateAugmenter((3, 4, 4), rand_crop=True, rand_mirror=True, mean=True, hue=0.1),
        mx.image.CreateDetAugmenter((3, 4, 4), rand_crop=1, rand_pad=1, rand_mirror=True),
        dataset.transform_first(abs),
        dataset.take(2),
        gluon.data.DataLoader(dataset, 2, shuffle=True),
    ]


def models():
    loss = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2), name="s")
    report = mx.model.BatchEndParam(0, 0, None, None)
    return [mx.model.FeedForward(loss), report, mx.callback.Speedometer(2), mx.rnn.LSTMCell(2)]


def functions():
    return [
        pickled_double,
        nd.CachedOp(mx.sym.var("x") * 3),
        mx.operator.CustomOpProp(),
        nd.relu,
        np.sum,
        mx.cpu,
        mx.image.imresize,
        mx.recordio.unpack_img,
        mx.model.load_checkpoint,
    ]


KINDS = [
    *(arrays, devices, symbols, blocks, optimizers),
    *(metrics, initializers, iterators, models, functions),
]
