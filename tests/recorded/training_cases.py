"""Programs on metrics, iterators, stores and modules, and what MXNet 1.9.1 makes of them.

Run this file with a Python that has MXNet to write training_results.json.gz again.
"""

import gzip
import importlib
import json
import os
import random
import struct
import tempfile
import warnings
import zlib
from functools import partial
from pathlib import Path

import numpy

RESULTS = Path(__file__).with_name("training_results.json.gz")
CASES = {}


def case(*variants):
    def enter(function):
        for variant in variants or [{}]:
            CASES[f"{function.__name__}{variant or ''}"] = partial(function, **variant)

    return enter


def draw(*shape, seed=0):
    return numpy.random.RandomState([seed, *shape]).uniform(-1, 1, shape).astype("float32")


def classes(count, kinds, seed=0):
    return numpy.random.RandomState(seed).randint(kinds, size=count).astype("float32")


def plain(value):
    if isinstance(value, dict):
        return [[key, plain(each)] for key, each in sorted(value.items())]
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    value = value.asnumpy() if hasattr(value, "asnumpy") else value
    return value.tolist() if hasattr(value, "tolist") else value


def readings(mx, metric, batches):
    results = []
    for label, pred in batches:
        metric.update([mx.nd.array(label)], [mx.nd.array(pred)])
        results.append(metric.get_name_value())
    metric.reset_local()
    metric.update([mx.nd.array(label)], [mx.nd.array(pred)])
    return [results, metric.get(), metric.get_global_name_value()]


@case(
    *({"metric": name} for name in ["acc", "ce", "nll_loss", "pcc", "loss", ["acc", "ce"]]),
    {"metric": "top_k_acc", "top_k": 2},
    {"metric": "perplexity", "ignore_label": None},
    {"metric": "perplexity", "ignore_label": 1},
    *({"metric": m, "average": a, "kinds": 2} for m in ["f1", "mcc"] for a in ["macro", "micro"]),
)
def class_metric(mx, folder, kinds=4, **options):
    scores = [numpy.exp(draw(size, kinds)) for size in (9, 14, 7)]
    batches = [(classes(len(x), kinds), x / x.sum(1, keepdims=True)) for x in scores]
    return readings(mx, mx.metric.create(**options), batches)


@case(*({"metric": m, "tail": t} for m in ["mae", "mse", "rmse", "pearsonr"] for t in [(), (3,)]))
def value_metric(mx, folder, metric, tail):
    batches = [(draw(size, *tail), draw(size, *tail, seed=1)) for size in (9, 14, 7)]
    return readings(mx, mx.metric.create(metric), batches)


@case()
def pooled_correlation(mx, folder):
    metric = mx.metric.PearsonCorrelation(average="micro")
    for size in 5, 11, 8:
        metric.update([mx.nd.array(draw(size) + size)], [mx.nd.array(draw(size, seed=1) + size)])
    return metric.get()


def epochs(batches):
    results = [[tuple(desc) for desc in batches.provide_data + batches.provide_label]]
    for _ in range(4):
        results.append([plain([batch.data, batch.label, batch.pad]) for batch in batches])
        batches.reset()
    return results


@case(
    *(
        {"last_batch_handle": handle, "batch_size": size, "shuffle": shuffle}
        for handle in ["pad", "discard", "roll_over"]
        for size, shuffle in [(3, False), (4, True), (5, False)]
    ),
    {"batch_size": 23},
)
def array_batches(mx, folder, **options):
    numpy.random.seed(3)
    return epochs(mx.io.NDArrayIter(draw(10, 2), numpy.arange(10), **options))


@case()
def named_and_wrapped_batches(mx, folder):
    several = mx.io.NDArrayIter({"b": draw(5), "a": draw(5, 2)}, [draw(5), draw(5, 1)], 2)
    sparse = mx.nd.array(draw(5, 3).clip(0)).tostype("csr")
    both = [mx.io.NDArrayIter(draw(5, seed=seed), draw(5), 2) for seed in (1, 2)]
    names = [{"data": "x"}, {"data": "y"}], [{"softmax_label": "p"}, {"softmax_label": "q"}]
    return [
        epochs(several),
        epochs(mx.io.ResizeIter(several, 4, reset_internal=False)),
        epochs(mx.io.PrefetchingIter(both, *names)),
        epochs(mx.io.NDArrayIter(sparse, batch_size=2, last_batch_handle="discard")),
    ]


@case({"labels": 0}, {"labels": 1}, {"labels": 2})
def csv_batches(mx, folder, labels):
    files = {"data_csv": f"{folder}/data.csv"}
    numpy.savetxt(files["data_csv"], draw(7, 4), delimiter=",")
    if labels:
        files.update(label_csv=f"{folder}/label.csv", label_shape=(labels,))
        numpy.savetxt(files["label_csv"], draw(7, labels), delimiter=",")
    return epochs(mx.io.CSVIter(data_shape=(2, 2), batch_size=3, **files))


@case({"labels": False}, {"labels": True})
def libsvm_batches(mx, folder, labels):
    path = Path(folder, "data.t")
    path.write_text("1.0 0:0.5 2:1.2\n-2.0\n-3.0 0:0.6 1:2.4 2:1.2\n4 2:-1.2\n")
    files = {"label_libsvm": str(path), "label_shape": (3,)} if labels else {}
    return epochs(mx.io.LibSVMIter(data_libsvm=str(path), data_shape=(3,), batch_size=3, **files))


@case({"flat": False}, {"flat": True})
def mnist_batches(mx, folder, flat):
    image, label = Path(folder, "images"), Path(folder, "labels")
    image.write_bytes(struct.pack(">4i", 2051, 7, 2, 3) + bytes(range(200, 242)))
    label.write_bytes(struct.pack(">2i", 2049, 7) + bytes(range(7)))
    files = {"image": str(image), "label": str(label)}
    return epochs(mx.io.MNISTIter(batch_size=3, shuffle=False, flat=flat, **files))


@case({"keys": [3, 5]}, {"keys": ["a", "b"]})
def store(mx, folder, keys):
    results = []
    values = [[mx.nd.array(draw(4, 2, seed=i + j), mx.cpu(i)) for i in range(3)] for j in (0, 9)]
    outs = [mx.nd.zeros((4, 2)) for _ in keys]
    for prepare in (
        lambda kv: None,
        lambda kv: kv._set_updater(lambda key, total, stored: stored.__iadd__(total * 2)),
        lambda kv: kv.set_optimizer(mx.optimizer.SGD(learning_rate=0.1, momentum=0.9)),
    ):
        kv = mx.kv.create("local")
        kv.init(keys, [mx.nd.ones((4, 2))] * 2)
        prepare(kv)
        kv.push(keys, values)
        kv.pull(keys, outs)
        results.append(plain(outs))
        kv.pushpull(keys[0], values[1], outs[0])
        results.append(plain(outs))
    return results


@case()
def sparse_store(mx, folder):
    kv = mx.kv.create("device")
    kv.init("w", mx.nd.array(draw(5, 2)).tostype("row_sparse"))
    kv.set_optimizer(mx.optimizer.SGD(learning_rate=0.5, wd=0.1))
    grads = [mx.nd.sparse.row_sparse_array((draw(2, 2), [1, k]), (5, 2)) for k in (2, 4)]
    kv.push("w", grads)
    outs = [mx.nd.sparse.zeros("row_sparse", (5, 2)) for _ in range(2)]
    kv.row_sparse_pull("w", outs, row_ids=[mx.nd.array([4, 0, 4]), mx.nd.array([[1, 3]])])
    return [outs, [out.indices for out in outs]]


def network(mx):
    x = mx.sym.Convolution(mx.sym.var("data"), kernel=(3, 3), num_filter=3, name="conv")
    x = mx.sym.Activation(mx.sym.BatchNorm(x, fix_gamma=False, name="norm"), act_type="tanh")
    x = mx.sym.Pooling(x, kernel=(2, 2), stride=(2, 2), pool_type="max")
    weight = mx.sym.var("fc_weight", lr_mult=0.5)
    return mx.sym.SoftmaxOutput(
        mx.sym.FullyConnected(x, weight, num_hidden=4, name="fc"), name="softmax"
    )


def fixed(mx):
    class Fixed(mx.init.Initializer):
        def _init_weight(self, name, array):
            array[:] = draw(*array.shape, seed=len(name)) / 2

    return Fixed()


MOMENTUM = {"learning_rate": 0.1, "momentum": 0.9, "wd": 0.01}


@case(
    {},
    {"devices": 2},
    {"devices": 2, "work_load_list": [1, 3]},
    {"fixed_param_names": ["conv_weight"]},
)
def fit(mx, folder, devices=1, **options):
    data = mx.io.NDArrayIter(draw(22, 2, 6, 6), classes(22, 4), batch_size=8)
    module = mx.mod.Module(network(mx), context=[mx.cpu(i) for i in range(devices)], **options)
    seen = []
    module.fit(
        data,
        eval_metric="ce",
        optimizer_params=MOMENTUM,
        initializer=fixed(mx),
        batch_end_callback=lambda p: seen.append([p.epoch, p.nbatch, p.eval_metric.get()]),
        num_epoch=3,
    )
    scores = module.score(data, ["acc", "ce"])
    return [module.get_params(), seen, scores, module.predict(data), module.output_shapes]


@case({"devices": 1}, {"devices": 2})
def steps_of_changing_shape(mx, folder, devices):
    x = mx.sym.FullyConnected(mx.sym.var("x"), num_hidden=2, name="fc") * mx.sym.var("y")
    module = mx.mod.Module(x, ["x", "y"], None, context=[mx.cpu(i) for i in range(devices)])
    module.bind([("x", (4, 3)), ("y", (4, 2))], inputs_need_grad=True)
    module.init_params(fixed(mx))
    module.init_optimizer(optimizer="adam", optimizer_params={"learning_rate": 0.1})
    results = []
    for size in 4, 6, 2, 4:
        module.forward(mx.io.DataBatch([mx.nd.array(draw(size, n)) for n in (3, 2)]))
        module.backward([mx.nd.array(draw(size, 2, seed=5))])
        module.update()
        results.append(plain([module.get_outputs(), module.get_input_grads()]))
    return [results, module.get_params()]


@case()
def carried_states(mx, folder):
    total = mx.sym.var("data") + mx.sym.var("total") * 2
    module = mx.mod.Module(
        total, label_names=None, state_names=["total"], context=[mx.cpu(0), mx.cpu(1)]
    )
    module.bind([("data", (4, 2))], for_training=False)
    module.init_params()
    module.set_states(value=1)
    for _ in range(2):
        module.forward(mx.io.DataBatch([mx.nd.array(draw(4, 2))]))
        module.set_states(module.get_outputs(merge_multi_context=False))
    return module.get_states(merge_multi_context=False)


@case()
def buckets(mx, folder):
    def generate(length):
        x = mx.sym.Embedding(mx.sym.var("data"), input_dim=5, output_dim=3)
        x = mx.sym.FullyConnected(mx.sym.sum(x, axis=1) / length, num_hidden=4)
        return mx.sym.SoftmaxOutput(x, name="softmax"), ["data"], ["softmax_label"]

    module, labels = mx.mod.BucketingModule(generate, 6), [("softmax_label", (4,))]
    module.bind([("data", (4, 6))], labels)
    module.init_params(fixed(mx))
    module.init_optimizer(optimizer_params=MOMENTUM)
    for length in 3, 6, 2, 3:
        data = mx.nd.array(classes((4, length), 5))
        batch = mx.io.DataBatch([data], [mx.nd.array(classes(4, 4))], 0, None, length)
        batch.provide_data, batch.provide_label = [("data", data.shape)], labels
        module.forward_backward(batch)
        module.update()
    module.save_checkpoint(f"{folder}/buckets", 1)
    loaded = mx.mod.BucketingModule.load(f"{folder}/buckets", 1, generate, 6)
    loaded.bind([("data", (4, 6))], labels)
    return [module.get_params(), module.get_outputs(), loaded.get_params()]


@case()
def chain(mx, folder):
    first, second = (mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=4, name=n) for n in "ab")
    head = mx.mod.Module(mx.sym.SoftmaxOutput(second, name="softmax"))
    module = mx.mod.SequentialModule().add(mx.mod.Module(mx.sym.tanh(first), label_names=None))
    module.add(head, take_labels=True, auto_wiring=True)
    data = mx.io.NDArrayIter(draw(12, 3), classes(12, 4), batch_size=4)
    module.fit(data, optimizer_params=MOMENTUM, initializer=fixed(mx), num_epoch=2)
    return [module.get_params(), module.score(data, "ce")]


@case({"is_table": True}, {"is_table": False})
def lazy_fit(mx, folder, is_table):
    weight = mx.sym.var("weight", shape=(9, 4))
    if is_table:
        inputs = classes(8, 9)
        x = mx.sym.Embedding(mx.sym.var("data"), weight, 9, 4, sparse_grad=True)
    else:
        inputs = mx.nd.array((draw(8, 9) - 0.6).clip(0)).tostype("csr")
        x = mx.sym.sparse.dot(mx.sym.var("data", stype="csr"), weight)
    data = mx.io.NDArrayIter(inputs, classes(8, 4), 4, last_batch_handle="discard")
    module = mx.mod.Module(mx.sym.SoftmaxOutput(x, name="softmax"))
    module.fit(data, optimizer_params=MOMENTUM, initializer=fixed(mx), num_epoch=2)
    return module.get_params()


@case()
def feed_forward(mx, folder):
    numpy.random.seed(1)
    images, labels = draw(22, 2, 6, 6), classes(22, 4)
    options = {"num_epoch": 3, "numpy_batch_size": 8, "initializer": fixed(mx), **MOMENTUM}
    mx.model.FeedForward.create(network(mx), images, labels, **options).save(f"{folder}/old")
    model = mx.model.FeedForward.load(f"{folder}/old", 3)
    data = mx.io.NDArrayIter(images[:5], labels[:5], batch_size=3)
    results = model.predict(images), model.predict(data, return_data=True), model.score(data, "ce")
    return [model.arg_params, model.aux_params, results]


def symbolic_cell(rnn, kind):
    if kind == "stack":
        stack = rnn.SequentialRNNCell()
        stack.add(rnn.ResidualCell(rnn.GRUCell(4, prefix="a_")))
        stack.add(rnn.DropoutCell(0.5))
        stack.add(rnn.ZoneoutCell(rnn.LSTMCell(3, prefix="b_"), 0.5, 0.5))
        return stack
    if kind == "both":
        return rnn.BidirectionalCell(rnn.LSTMCell(3, prefix="l_"), rnn.GRUCell(2, prefix="r_"))
    if kind.startswith("fused"):
        return rnn.FusedRNNCell(3, 2, kind[6:], bidirectional=True, get_next_state=True)
    if kind.startswith("Conv"):
        return getattr(rnn, kind)((2, 4, 5, 5), 2, i2h_pad=(0, 0), h2h_dilate=(2, 1))
    return getattr(rnn, kind)(3)


CELLS = (
    "RNNCell LSTMCell GRUCell ConvRNNCell ConvLSTMCell ConvGRUCell stack both fused_lstm fused_gru"
)


@case(*({"kind": kind, "merge": merge} for kind in CELLS.split() for merge in (False, True)))
def unrolled(mx, folder, kind, merge):
    cell = symbolic_cell(mx.rnn, kind)
    with warnings.catch_warnings(action="ignore"):  # MXNet advises against this layout.
        outputs, states = cell.unroll(3, mx.sym.var("data"), merge_outputs=merge)
    states = states[0] + states[1] if kind == "both" else states
    net = mx.sym.Group([*outputs, *states])
    names = net.list_arguments()
    shapes = net.infer_shape(data=(2, 3, 4, 5, 5) if "Conv" in kind else (2, 3, 4))[0]
    arrays = {n: mx.nd.array(draw(*shape, seed=len(n))) for n, shape in zip(names, shapes)}  # noqa: B905
    unpacked = cell.unpack_weights(arrays)
    results = net.bind(mx.cpu(), cell.pack_weights(unpacked)).forward()
    is_named = not merge and (kind == "both" or kind.endswith("Cell"))
    sums = {name: (x.shape, x.sum()) for name, x in unpacked.items()}
    return [net.list_outputs() if is_named else None, cell.state_shape, sums, results]


@case()
def module_states(mx, folder):
    cell = mx.rnn.LSTMCell(2)
    first = cell.begin_state(func=mx.sym.var)
    last = mx.sym.Group(cell.unroll(2, mx.sym.var("data"), first)[1])
    options = {"context": [mx.cpu(0), mx.cpu(1)], "state_names": [x.name for x in first]}
    module = mx.mod.Module(last, label_names=None, **options)
    module.bind([("data", (4, 2, 3))], for_training=False)
    module.init_params(mx.init.Constant(0.3))
    module.set_states(value=1)
    for _ in range(2):
        module.forward(mx.io.DataBatch([mx.nd.array(draw(4, 2, 3))]))
        module.set_states(module.get_outputs(merge_multi_context=False))
    return module.get_outputs()


@case({"is_fused": False}, {"is_fused": True})
def language_model(mx, folder, is_fused):
    words = numpy.random.RandomState(0).choice(list("abcde"), (16, 5)).tolist()
    coded, vocab = mx.rnn.encode_sentences(
        [row[: 2 + i % 4] for i, row in enumerate(words)], invalid_label=0, start_label=0
    )
    random.seed(0)
    numpy.random.seed(0)
    data = mx.rnn.BucketSentenceIter(coded, 4, [3, 5], invalid_label=0, layout="TN")
    fused = mx.rnn.FusedRNNCell(3, num_layers=2)
    cell = fused if is_fused else fused.unfuse()

    def generate(length):
        x = mx.sym.Embedding(mx.sym.var("data"), input_dim=6, output_dim=2, name="embed")
        x = cell.unroll(length, x, layout="TNC", merge_outputs=True)[0].reshape((-1, 3))
        x = mx.sym.FullyConnected(x, num_hidden=6, name="scores")
        label = mx.sym.var("softmax_label").reshape((-1,))
        return mx.sym.SoftmaxOutput(x, label, name="softmax"), ["data"], ["softmax_label"]

    module = mx.mod.BucketingModule(generate, data.default_bucket_key)
    saving = mx.rnn.do_rnn_checkpoint(cell, f"{folder}/words")
    options = {"initializer": mx.init.Constant(0.3), "optimizer_params": MOMENTUM, "num_epoch": 2}
    module.fit(data, eval_metric=mx.metric.Perplexity(0), epoch_end_callback=saving, **options)
    return [vocab, mx.rnn.load_rnn_checkpoint(fused, f"{folder}/words", 2)[1]]


def settle(mx, block, *inputs):
    """Give a block's parameters values that depend only on their paths and shapes."""
    block.initialize()
    block(*inputs)
    for path, parameter in block._collect_params_with_prefix().items():
        parameter.set_data(mx.nd.array(draw(*parameter.shape, seed=len(path))))
    return block


@case(*({"name": f"{kind}DeformableConvolution"} for kind in ("", "Modulated")))
def deformable_layer(mx, folder, name):
    x = mx.nd.array(draw(1, 2, 5, 5))
    options = {"num_deformable_group": 2, "activation": "tanh", "prefix": "layer_"}
    layer = settle(mx, getattr(mx.gluon.contrib.cnn, name)(2, 2, strides=2, **options), x)
    eager = layer(x)
    layer.hybridize()
    return [sorted(layer.collect_params()), eager, layer(x)]


@case({"layout": "TNC", "lengths": [1, 3, 2]}, {"layout": "NTC", "lengths": None})
def dynamic_unroll(mx, folder, layout, lengths):
    x, states = mx.nd.array(draw(3, 3, 2)), [mx.nd.array(draw(3, 2, seed=i)) for i in (1, 2)]
    cell = settle(mx, mx.gluon.rnn.LSTMCell(2), x[0], states)
    rnn = mx.gluon.contrib.rnn
    options = {"layout": layout, "valid_length": lengths and mx.nd.array(lengths)}
    return getattr(rnn, "rnn_cell", rnn).dynamic_unroll(cell, x, states, **options)


@case({"stype": "default"}, {"stype": "row_sparse"})
def group_adagrad(mx, folder, stype):
    updater = mx.optimizer.get_updater(mx.optimizer.create("groupadagrad", clip_gradient=0.7))
    weight = mx.nd.array(draw(3, 2)).tostype(stype)
    for step in range(3):
        grad = draw(3, 2, seed=step + 1) * (numpy.arange(3) != step)[:, None]
        updater(0, mx.nd.array(grad).tostype(stype), weight)
    return [weight, updater.states[0]]


@case({"epochs": 3}, {"batches": 7})
def estimator(mx, folder, **goal):
    tools = importlib.import_module(f"{mx.__name__}.gluon.contrib.estimator")
    x, place = mx.nd.array(draw(6, 2)), tempfile.mkdtemp(dir=folder)
    data = mx.gluon.data.DataLoader(mx.gluon.data.ArrayDataset(x, classes(6, 3)), batch_size=2)
    results = []
    for factor in 1, 2:
        net = settle(mx, mx.gluon.nn.Dense(3), x)
        net.hybridize()
        trainer = mx.gluon.Trainer(net.collect_params(), "sgd", dict(MOMENTUM))
        model = tools.Estimator(net, mx.gluon.loss.SoftmaxCELoss(), trainer=trainer)
        options = {"max_checkpoints": 2, "resume_from_checkpoint": factor > 1}
        options |= {"batch_period": 2, "epoch_period": None} if "batches" in goal else {}
        saving = tools.CheckpointHandler(
            place, monitor=model.val_metrics[1], save_best=True, mode="min", **options
        )
        with warnings.catch_warnings(action="ignore"):  # At first there is no validation loss.
            model.fit(data, data, event_handlers=saving, **{k: n * factor for k, n in goal.items()})
        readings = [each.get() for each in model.train_metrics + model.val_metrics]
        results.append([readings, sorted(os.listdir(place)), net.weight.data()])
    return results


@case()
def embeddings(mx, folder):
    text, path = importlib.import_module(f"{mx.__name__}.contrib.text"), f"{folder}/vectors.txt"
    Path(path).write_text("b 1 2\nc 3 4\nz 5 6\n")
    counts = text.utils.count_tokens_from_str(" A b c\nc B d  a b", to_lower=True)
    vocab = text.vocab.Vocabulary(counts, 3, 2, reserved_tokens=["<pad>"])
    whole = text.embedding.CustomEmbedding(path, init_unknown_vec=mx.nd.ones)
    part = text.embedding.CustomEmbedding(path, vocabulary=vocab)
    whole.update_token_vectors("c", mx.nd.array([7, 8]))
    both = text.embedding.CompositeEmbedding(vocab, [whole, part])
    found = both.get_vecs_by_tokens(["B", "q"], True), both.get_vecs_by_tokens("c")
    tables = [(each.token_to_idx, each.idx_to_vec, each.vec_len) for each in (whole, part, both)]
    return [dict(counts), vocab.to_indices(["a", "d"]), vocab.to_tokens([1, 2]), tables, found]


@case()
def loader_iterator(mx, folder):
    loader = mx.gluon.data.DataLoader(mx.gluon.data.ArrayDataset(draw(5, 2), classes(5, 3)), 3)
    batches = mx.contrib.io.DataLoaderIter(loader)
    return [(b.pad, b.data[0].shape, b.data[0][: 3 - b.pad], b.label[0][:2]) for b in batches]


def grey_png(rows):
    header = struct.pack(">2I5B", len(rows[0]), len(rows), 8, 0, 0, 0, 0)
    data = zlib.compress(b"".join(bytes([0, *row]) for row in rows))
    chunks = b"IHDR" + header, b"IDAT" + data, b"IEND"
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


@case(
    {"rotate": 90},
    {"rotate": 180, "min_random_scale": 2, "max_random_scale": 2},
    {"min_aspect_ratio": 2, "max_aspect_ratio": 2, "max_img_size": 5},
    {"min_crop_size": 2, "max_crop_size": 2},
)
def warped_record(mx, folder, **options):
    """The pixels rise evenly, so that OpenCV interpolates them exactly."""
    pixels = [[8 * x + 24 * y for x in range(6)] for y in range(6)]
    writer = mx.recordio.MXRecordIO(f"{folder}/ramp.rec", "w")
    writer.write(mx.recordio.pack((0, 0, 0, 0), grey_png(pixels)))
    writer.close()
    given = {"path_imgrec": f"{folder}/ramp.rec", "data_shape": (1, 4, 4), "batch_size": 1}
    return mx.io.ImageRecordUInt8Iter(**given, **options).next().data[0]


if __name__ == "__main__":
    import mxnet

    with tempfile.TemporaryDirectory() as scratch:
        recorded = {name: plain(run(mxnet, scratch)) for name, run in CASES.items()}
    RESULTS.write_bytes(gzip.compress(json.dumps(recorded).encode(), mtime=0))
