"""Metrics, iterators, checkpoints, callbacks and stores, beyond the recorded results."""

import json
import logging
import math
import pickle

import numpy
import pytest
from support import assert_close, draw

import opgraft as mx
from opgraft._arrays.dialect import dialect

LABELS = numpy.array([0, 1, 1, 0, 1])
SCORES = numpy.array([[0.8, 0.2], [0.3, 0.7], [0.6, 0.4], [0.1, 0.9], [0.2, 0.8]], "float32")
NAMES = ["acc", "f1", "fbeta", "mcc", "pcc", "ce", "perplexity", "top_k_acc", "nll_loss", "loss"]


@pytest.mark.parametrize("name", NAMES)
def test_a_metric_and_its_configuration_go_in_json(name):
    metric = mx.gluon.metric.create(name)
    assert math.isnan(metric.get()[1])
    twin = mx.metric.create(json.dumps(metric.get_config()))
    metric.update(mx.nd.array(LABELS), mx.nd.array(SCORES))
    twin.update([mx.np.array(LABELS)], [mx.np.array(SCORES)])
    assert type(metric.get()[1]) is float
    assert twin.get() == metric.get()


@pytest.mark.parametrize(
    ("metric", "label", "pred", "expected"),
    [
        (mx.metric.Fbeta(beta=2), [1, 1, 1, 0], [0.9, 0.1, 0.2, 0.3], 5 / 13),
        (mx.metric.F1(class_type="multiclass", average="macro"), LABELS, SCORES, 7 / 12),
        (mx.metric.F1(class_type="multilabel"), [[1, 0], [1, 1]], [[1, 1], [0, 1]], 2 / 3),
        (mx.metric.BinaryAccuracy(threshold=0.6), [0, 1, 0], [0.7, 1, 0.55], 2 / 3),
        (mx.metric.MeanPairwiseDistance(), [[0, 0], [1, 1]], [[3, 4], [1, 2]], 3),
        (mx.metric.MeanCosineSimilarity(), [[1, 0], [1, 1]], [[0, 2], [3, 3]], 0.5),
        (mx.metric.CrossEntropy(from_logits=True), [0], [[5, 5]], math.log(2)),
        (mx.metric.np(lambda label, pred: (pred.sum(), 4)), [0], [1, 5], 1.5),
    ],
)
def test_further_metrics(metric, label, pred, expected):
    metric.update([mx.nd.array(label)], [mx.nd.array(pred)])
    assert metric.get()[1] == pytest.approx(expected)


def test_dialect_2_weighs_examples_and_not_batches(monkeypatch):
    monkeypatch.setattr(dialect, "is_2", True)
    metric = mx.metric.RMSE()
    metric.update([mx.np.zeros(3)], [mx.np.zeros(3)])
    metric.update([mx.np.zeros(1)], [mx.np.array([4])])
    assert metric.get() == ("rmse", 2)


def test_labels_that_do_not_fit_are_refused():
    with pytest.raises(ValueError, match="do not match"):
        mx.metric.Accuracy().update([mx.nd.zeros(4)], [mx.nd.array(SCORES)])
    with pytest.raises(IndexError, match="2 classes"):
        mx.metric.CrossEntropy().update([-mx.nd.ones(5)], [mx.nd.array(SCORES)])


def test_a_description_is_a_pair_that_pickles_with_its_dtype():
    desc = pickle.loads(pickle.dumps(mx.io.DataDesc("x", (2, 3), "int32", "TN")))
    assert (desc, desc.dtype, desc.get_batch_axis(desc.layout)) == (("x", (2, 3)), "int32", 1)


def test_sparse_data_gives_sparse_batches():
    data = draw(5, 3).clip(0)
    *_, last = mx.io.NDArrayIter(mx.nd.array(data).tostype("csr"), batch_size=2)
    assert last.data[0].stype == "csr"
    assert_close(last.data[0], data[[4, 0]])


def test_an_error_while_prefetching_reaches_the_caller():
    class Faulty(mx.io.NDArrayIter):
        def next(self):
            raise KeyError("lost")

    with pytest.raises(KeyError, match="lost"):
        next(mx.io.PrefetchingIter(Faulty(draw(4, 2))))


def test_a_table_of_another_width_names_its_file(tmp_path):
    (tmp_path / "a.csv").write_text("1,2,3\n")
    with pytest.raises(ValueError, match=r"a\.csv: 3 columns"):
        mx.io.CSVIter(data_csv=tmp_path / "a.csv", data_shape=(2,), batch_size=1)


def test_checkpoints_are_saved_every_period_and_load(tmp_path):
    save = mx.callback.do_checkpoint(tmp_path / "net", period=2)
    for epoch in range(3):
        save(epoch, mx.sym.var("w") * 2, {"w": mx.nd.ones(2) * epoch}, {"m": mx.nd.zeros(1)})
    assert [path.name for path in tmp_path.glob("*.params")] == ["net-0002.params"]
    symbol, args, states = mx.model.load_checkpoint(tmp_path / "net", 2)
    assert_close(symbol.eval(**args)[0], [2, 2])
    assert list(states) == ["m"]


def test_speedometer_logs_the_metric_and_starts_it_afresh(caplog):
    metric, speedometer = mx.metric.Loss(), mx.callback.Speedometer(8, frequent=2)
    with caplog.at_level(logging.INFO):
        for batch in range(5):
            metric.update(None, [mx.nd.array([batch])])
            speedometer(mx.model.BatchEndParam(0, batch, metric, None))
    assert [line.split("\t")[::2] for line in caplog.messages] == [
        ["Epoch[0] Batch [0-2]", "loss=1.000000"],
        ["Epoch[0] Batch [2-4]", "loss=3.500000"],
    ]


def test_a_store_says_what_it_cannot_do():
    with pytest.raises(NotImplementedError, match=r"parameter servers.*dist_sync"):
        mx.kv.create("dist_async")
    store = mx.kv.create()
    with pytest.raises(ValueError, match="call init"):
        store.push(1, mx.nd.ones(2))
    store.init(1, mx.nd.ones(2))
    with pytest.raises(ValueError, match="has shape"):
        store.push(1, mx.nd.ones(1))


def test_a_trainer_takes_a_store():
    weight = mx.gluon.Parameter("weight", shape=(1,), init="ones")
    weight.initialize(ctx=[mx.cpu(0), mx.cpu(1)])
    trainer = mx.gluon.Trainer([weight], "sgd", {"learning_rate": 0.25}, mx.kv.create("device"))
    with mx.autograd.record():
        losses = [copy * 1 for copy in weight.list_data()]
    mx.autograd.backward(losses)
    trainer.step(1)
    assert_close(weight.data(mx.cpu(1)), [0.5])
