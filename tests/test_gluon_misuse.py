"""Mistakes raise errors of the classes that programs written for MXNet catch."""

import pytest

import opgraft as mx
from opgraft import gluon, nd
from opgraft.gluon import nn


def twice(first, second, method="get"):
    parameters = gluon.ParameterDict()
    getattr(parameters, method)("w", **first)
    getattr(parameters, method)("w", **second)


def load_into(block):
    block.load_dict({"weight": nd.ones((2, 2)), "bias": nd.ones(2)})


@pytest.mark.parametrize(
    ("mistake", "kind", "message"),
    [
        (lambda: load_into(nn.Dense(3)), AssertionError, "has shape"),
        (lambda: load_into(nn.Dense(2, use_bias=False)), AssertionError, "ignore_extra"),
        (lambda: load_into(nn.Dense(2, dtype="float16")), AssertionError, "cast_dtype"),
        (lambda: twice({"shape": 2}, {"shape": 3}), AssertionError, "contradicts"),
        (lambda: twice({}, {"lr_mult": 2}), AssertionError, "with lr_mult=1.0"),
        (lambda: twice({"value": [1]}, {"value": [2]}, "get_constant"), AssertionError, "that con"),
        (lambda: setattr(nn.Dense(2), "weight", nd.ones(2)), TypeError, "set_data"),
        (lambda: gluon.Trainer(3, "sgd"), ValueError, "takes parameters"),
        (lambda: mx.metric.create("f0"), AssertionError, "is named"),
        (lambda: nn.Lambda(3), ValueError, "a function"),
        (
            lambda: mx.mod.Module(mx.sym.var("data"), label_names=None).init_params(),
            AssertionError,
            "bind",
        ),
        (lambda: mx.rnn.ZoneoutCell(mx.rnn.FusedRNNCell(2)), AssertionError, "single steps"),
        (lambda: mx.rnn.encode_sentences([["b"]], {"a": 0}), AssertionError, "lacks 'b'"),
        (lambda: mx.contrib.text.vocab.Vocabulary().to_tokens(-1), ValueError, "not the number"),
        (lambda: mx.contrib.text.embedding.create("glove", embedding_root="."), OSError, "never"),
        (lambda: gluon.contrib.estimator.Estimator(nn.Dense(1), len), ValueError, "must be a Loss"),
        (lambda: mx.contrib.quantization, AttributeError, "does not provide 'quantization'"),
    ],
)
def test_a_mistake_is_named(mistake, kind, message):
    with pytest.raises(kind, match=message):
        mistake()


def test_a_sequential_that_could_be_one_graph_says_so():
    net = nn.Sequential()
    net.add(nn.Dense(1))
    with pytest.warns(UserWarning, match="HybridSequential"):
        net.hybridize()
