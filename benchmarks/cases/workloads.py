"""The workloads' data and arithmetic, written once for every framework.

A function gets `ops`, which has the operations that frameworks spell differently, then the weights,
then one batch. It gives one number.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy

from benchmarks.cases.case import initial, labels, normal


class Workload(NamedTuple):
    function: Callable
    batches: Sequence
    weights: Sequence = ()
    statistics: Sequence = ()  # BatchNorm's running ones. The function gets them after the weights.


def _weights(*shapes):
    return [initial(seed, shape) for seed, shape in enumerate(shapes, start=1000)]


def chain(length, operations):
    def function(ops, _weights, x):
        y = x
        for _ in range(operations // 4):
            y = ops.tanh(y * 0.9 + x) - 0.1
        return y.sum()

    return Workload(function, [[normal(0, length)]])


def mlp(batch, inputs, hidden, classes):
    def function(ops, weights, x, label):
        first, second, last = weights
        x = ops.relu(ops.dense(ops.relu(ops.dense(x, first)), second))
        return ops.cross_entropy(ops.dense(x, last), label)

    weights = _weights((hidden, inputs), (hidden, hidden), (classes, hidden))
    return Workload(function, [[normal(0, batch, inputs), labels(batch, classes)]], weights)


def rowwise(rows, columns):
    """GELU, normalisation and softmax, from primitives."""

    def function(ops, _weights, x):
        active = x * (ops.tanh((x * x * 0.044715 + 1) * x * 0.79788456) + 1) / 2
        centred = active - active.mean(axis=1, keepdims=True)
        scores = centred / ops.sqrt((centred * centred).mean(axis=1, keepdims=True) + 1e-5)
        odds = ops.exp(scores - ops.row_maximum(scores))
        return (x * odds / odds.sum(axis=1, keepdims=True)).sum()

    return Workload(function, [[normal(0, rows, columns)]])


def recurrent(batch, width, steps):
    """A gated cell, unrolled."""

    def function(ops, weights, state, *inputs):
        for x in inputs:
            forget = ops.sigmoid(ops.dense(x, weights[0]) + ops.dense(state, weights[1]))
            proposal = ops.tanh(ops.dense(x, weights[2]) + ops.dense(state, weights[3]))
            state = proposal + forget * (state - proposal)
        return (state * state).mean()

    sequence = list(normal(0, 1 + steps, batch, width))
    return Workload(function, [sequence], _weights(*[(width, width)] * 4))


def masked(rows, width):
    """A layer for only the rows with a positive score: from a sixth to five sixths of them."""

    def function(ops, weights, x, score):
        def swish(kept):
            y = ops.dense(kept, weights[1])
            return y * ops.sigmoid(y)

        return ops.mean_over_rows(swish, ops.tanh(ops.dense(x, weights[0])), score > 0)

    offsets = numpy.cos(numpy.arange(64)).tolist()
    batches = [[normal(i, rows, width), normal(i, rows) + each] for i, each in enumerate(offsets)]
    return Workload(function, batches, _weights((width, width), (width, width)))


def softplus(x):
    """With `softplus_slope`, the NumPy code that `ops.softplus` calls as an opaque operator."""
    return numpy.log1p(numpy.exp(x))


def softplus_slope(x):
    return 1 / (1 + numpy.exp(-x))


def opaque(batch, width, layers):
    def function(ops, weights, x):
        for weight in weights:
            x = ops.softplus(ops.dense(x, weight))
        return (x * x).mean()

    return Workload(function, [[normal(0, batch, width)]], _weights(*[(width, width)] * layers))


def residual(batch, channels, side):
    """A stem, then three stages that halve the side, each with a residual pair of convolutions."""
    widths = [3, channels, *(channels * factor for factor in (2, 4, 8) for _ in range(3))]
    units = len(widths) - 1

    def function(ops, weights, x, label):
        def unit(index, x, stride=1):
            kernel, *normalisation = weights[1 + index :: units]
            return ops.batch_norm(ops.convolution(x, kernel, stride), *normalisation)

        x = ops.relu(unit(0, x))
        for index in range(1, units, 3):
            x = ops.relu(unit(index, x, stride=2))
            x = ops.relu(unit(index + 2, ops.relu(unit(index + 1, x))) + x)
        return ops.cross_entropy(ops.dense(x.mean(axis=(2, 3)), weights[0]), label)

    def vectors(seed, is_scale):
        return [initial(seed + i, (width,), is_scale) for i, width in enumerate(widths[1:])]

    kernels = [(outputs, inputs, 3, 3) for inputs, outputs in itertools.pairwise(widths)]
    weights = _weights((10, widths[-1]), *kernels) + vectors(100, True) + vectors(200, False)
    batches = [[normal(0, batch, 3, side, side), labels(batch, 10)]]
    return Workload(function, batches, weights, vectors(300, False) + vectors(400, True))


def bags(batch, features, per_row, width):
    """The columns and the values of each row of a sparse matrix, and a table to multiply it by."""
    generator = numpy.random.RandomState(0)
    # One column from each of `per_row` ranges keeps a row's columns distinct and in order.
    span = features // per_row
    columns = generator.randint(span, size=(batch, per_row)) + numpy.arange(per_row) * span
    return columns, normal(1, batch, per_row), initial(2, (features, width))


def create(kind, sizes):
    return globals()[kind](**sizes)
