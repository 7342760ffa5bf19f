"""Short programs of the kinds that people run once. They run on MXNet 1.9 and under `opgraft run`.

    jobs.py NAME FOLDER STEPS

Each prints a number that depends on all of its work.
"""

import io
import random
import sys
import zlib
from pathlib import Path

import mxnet as mx
import numpy

draws = numpy.random.default_rng(1)


class ByName(mx.init.Initializer):
    """The same weights on both engines."""

    def __call__(self, name, array):
        values = numpy.random.default_rng(zlib.crc32(name.encode())).normal(0, 0.04, array.shape)
        if name.endswith(("gamma", "running_var", "running_mean")):
            values = numpy.full(array.shape, not name.endswith("mean"))
        array[:] = mx.nd.array(values, dtype="float32").tostype(array.stype)


def _fit(net, x, optimizer, steps):
    net.initialize(ByName())
    net.hybridize()
    trainer = mx.gluon.Trainer(net.collect_params(), optimizer, {"learning_rate": 1e-4})
    for _ in range(steps):
        with mx.autograd.record():
            loss = (net(x) - 2).abs().mean()
        loss.backward()
        trainer.step(1)
    return loss.asscalar()


def classifier(_folder, steps):
    """ResNet-18 on batches of 24 pictures of 40 x 40."""
    net = mx.gluon.model_zoo.vision.resnet18_v1(classes=20)
    return _fit(net, mx.nd.array(draws.normal(size=(24, 3, 40, 40))), "nag", steps)


def tower(_folder, steps):
    """300 narrow layers, each normalised."""
    net = mx.gluon.nn.HybridSequential()
    for _ in range(300):
        net.add(mx.gluon.nn.Dense(48, "softsign"), mx.gluon.nn.LayerNorm())
    net.add(mx.gluon.nn.Dense(4))
    return _fit(net, mx.nd.array(draws.normal(size=(32, 48))), "sgd", steps)


def sentences(_folder, steps):
    """A language model of GRU cells, unrolled anew for each of five lengths."""
    lengths, words, width, batch = [8, 16, 24, 36, 48], 2000, 128, 32
    cell = mx.rnn.GRUCell(width, prefix="gru_")

    def model(length):
        cell.reset()
        x = mx.sym.Embedding(mx.sym.var("data"), input_dim=words, output_dim=width, name="words")
        states = cell.unroll(length, x, merge_outputs=True)[0].reshape((-1, width))
        scores = mx.sym.FullyConnected(states, num_hidden=words, name="scores")
        label = mx.sym.var("softmax_label").reshape((-1,))
        return mx.sym.SoftmaxOutput(scores, label, name="softmax"), ["data"], ["softmax_label"]

    text = [
        draws.geometric(0.02, length).clip(max=words - 1).tolist()
        for length in lengths
        for _ in range(batch * -(-steps // 2))
    ]
    batches = mx.rnn.BucketSentenceIter(text, batch, buckets=lengths, invalid_label=0)
    module, metric = mx.mod.BucketingModule(model, max(lengths)), mx.metric.Perplexity(0)
    how = {"initializer": ByName(), "optimizer_params": {"learning_rate": 0.01}}
    module.fit(batches, eval_metric=metric, num_epoch=1, **how)
    return metric.get()[1]


def clicks(_folder, steps):
    """A wide model on two million hashed features, with lazy updates."""
    features, batch, filled = 2_000_000, 256, 32
    table = mx.sym.var("table_weight", shape=(features, 8), stype="row_sparse")
    hidden = mx.sym.tanh(mx.sym.dot(mx.sym.var("data", stype="csr"), table))
    score = mx.sym.FullyConnected(hidden, num_hidden=1, name="score")
    module = mx.mod.Module(mx.sym.LogisticRegressionOutput(score, name="softmax"))
    module.bind([("data", (batch, features))], [("softmax_label", (batch, 1))])
    module.init_params(ByName())
    module.init_optimizer(mx.kv.create("local"), "adagrad", {"learning_rate": 0.01})
    fields, starts = numpy.arange(filled) * (features // filled), numpy.arange(batch + 1) * filled
    for _ in range(10 * steps):
        columns = (fields + draws.integers(2000, size=(batch, filled))).ravel()
        x = mx.nd.sparse.csr_matrix(
            (numpy.ones(len(columns), "f"), columns, starts), (batch, features)
        )
        given = mx.io.DataBatch([x], [mx.nd.ones((batch, 1))])
        module.prepare(given, lambda given: {"table_weight": given.data[0].indices})
        module.forward_backward(given)
        module.update()
    return module.get_outputs()[0].mean().asscalar()


def photographs(folder, steps):
    """Reading JPEG records, with random crops and colours."""
    if not (path := Path(folder, "photographs.rec")).exists():
        _write_photographs(path)
    batches = mx.io.ImageRecordIter(
        path_imgrec=str(path),
        data_shape=(3, 192, 192),
        batch_size=32,
        resize=224,
        rand_crop=True,
        rand_mirror=True,
        brightness=0.2,
        saturation=0.2,
    )
    means = []
    for _ in range(steps):
        means += [batch.data[0][:, :, ::8, ::8].asnumpy().mean() for batch in batches]
        batches.reset()
    return numpy.mean(means)


def _write_photographs(path):
    from PIL import Image

    writer = mx.recordio.MXRecordIO(str(path), "w")
    for number in range(96):
        patches, file = draws.integers(256, size=(48, 64, 3), dtype="uint8"), io.BytesIO()
        Image.fromarray(patches).resize((512, 384), Image.BICUBIC).save(file, "JPEG")
        writer.write(mx.recordio.pack((0, float(number), number, 0), file.getvalue()))
    writer.close()


if __name__ == "__main__":
    name, folder, steps = sys.argv[1:]
    random.seed(0)
    numpy.random.seed(0)
    print(float(globals()[name](folder, int(steps))))
