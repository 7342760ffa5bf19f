"""Random programs give the same values and gradients eagerly and as native code."""

import math
import os
import random

import numpy
import pytest
from support import Traced, assert_close, value_and_gradients

from opgraft import np, npx

PROGRAMS = int(os.environ.get("OPGRAFT_TEST_PROGRAMS", "30"))
LENGTHS = (1, 2, 3, 7, 16, 33, 70, 131)
LARGEST = 60_000


def some_axes(choose, x):
    return tuple(choose.sample(range(x.ndim), choose.randint(1, x.ndim)))


def partner(choose, x, earlier):
    """An earlier value that broadcasts to `x`."""

    def fits(y):
        pairs = zip(y.shape[::-1], x.shape[::-1], strict=False)
        return y.ndim <= x.ndim and all(n in (1, m) for n, m in pairs)

    return choose.choice([i for i, y in enumerate(earlier) if y is not None and fits(y)])


def unary(choose, x, earlier):
    function = choose.choice(
        [
            np.tanh,
            npx.sigmoid,
            np.sin,
            np.negative,
            lambda x: x**2,
            lambda x: np.log1p(x * x),
            lambda x: np.exp(-x * x),
        ]
    )
    return lambda x, earlier: function(x)


def binary(choose, x, earlier):
    other = partner(choose, x, earlier)
    function = choose.choice([np.add, np.multiply, np.subtract, lambda x, y: x / (2 + y * y)])
    return lambda x, earlier: function(x, earlier[other])


def reduction(choose, x, earlier):
    axes, keepdims = some_axes(choose, x), choose.random() < 0.5
    function = choose.choice([np.sum, np.mean, np.var])
    return lambda x, earlier: np.tanh(function(x, axes, keepdims=keepdims) * 0.1)


def normalisation(choose, x, earlier):
    axis, function = choose.randrange(x.ndim), choose.choice([npx.softmax, npx.log_softmax])
    return lambda x, earlier: function(x, axis=axis)


def transposition(choose, x, earlier):
    axes = choose.sample(range(x.ndim), x.ndim)
    return lambda x, earlier: x.transpose(axes)


def merging(choose, x, earlier):
    cut = choose.randrange(x.ndim + 1)
    return lambda x, earlier: x.reshape(math.prod(x.shape[:cut]), math.prod(x.shape[cut:]))


def slicing(choose, x, earlier):
    items = [
        slice(None),
        slice(1, None),
        slice(None, -1),
        slice(None, None, 2),
        slice(None, None, -1),
    ]
    key = [choose.choice(items) for _ in range(x.ndim)]
    if x.ndim < 3:
        key.insert(choose.randrange(x.ndim + 1), None)
    return lambda x, earlier: x[tuple(key)]


def joining(choose, x, earlier):
    axis = choose.randrange(x.ndim)
    function = choose.choice([np.concatenate, np.stack] if x.ndim < 4 else [np.concatenate])
    return lambda x, earlier: function([x, x * 0.5], axis)


def product(choose, x, earlier):
    sides = choose.choice([(0, 1), (1, 0)])
    other = partner(choose, x, earlier)

    def step(x, earlier):
        pair = x, x + earlier[other]
        left, right = (
            y if side == 0 else y.swapaxes(-1, -2) for y, side in zip(pair, sides, strict=True)
        )
        return np.tanh(left @ right * 0.05)

    return step if x.ndim >= 2 else None


def gathering(choose, x, earlier):
    axis, picks = (
        choose.randrange(x.ndim),
        [choose.randrange(-99, 99) for _ in range(choose.choice(LENGTHS))],
    )
    return lambda x, earlier: np.take(x, np.array(picks, dtype="int64"), axis, mode="wrap")


def masking(choose, x, earlier):
    axis = choose.randrange(x.ndim)

    def step(x, earlier):
        others = tuple(a for a in range(x.ndim) if a != axis)
        keep = np.sin(x.sum(others) * 5) > -0.4
        return x[(*[slice(None)] * axis, keep)]

    return step


def writing(choose, x, earlier):
    def step(x, earlier):
        y = x * 1
        y[::2] = np.tanh(y[::2])
        y[y > 0.7] = 0.25
        return y

    return step


def windows(choose, x):
    rank = x.ndim - 2
    kernel = [min(choose.choice([1, 2, 3, 3]), n) for n in x.shape[2:]]
    return {
        "kernel": kernel,
        "stride": [choose.choice([1, 1, 2]) for _ in range(rank)],
        "pad": [choose.randint(0, n // 2) for n in kernel],
    }


def convolving(choose, x, earlier):
    if x.ndim not in (3, 4):
        return None
    how, channels = windows(choose, x), x.shape[1]
    groups, filters = choose.choice([(1, channels), (1, 19), (channels, channels)])
    weight = np.random.normal(size=(filters, channels // groups, *how["kernel"]), dtype="float64")
    how |= {"num_filter": filters, "num_group": groups, "no_bias": True}
    return lambda x, earlier: npx.convolution(x, np.tanh(weight) * 0.2, **how)


def pooling(choose, x, earlier):
    if x.ndim not in (3, 4):
        return None
    how = windows(choose, x)
    return lambda x, earlier: npx.pooling(x, pool_type="avg", **how)


def standardising(choose, x, earlier):
    axis = choose.randrange(x.ndim)
    gain = np.random.normal(size=x.shape[axis], dtype="float64")

    def step(x, earlier):
        moving = np.zeros_like(gain), np.ones_like(gain)
        return npx.batch_norm(x, gain, gain, *moving, axis=axis, fix_gamma=False, eps=0.1)

    return step


SIZED = normalisation, gathering, convolving, pooling, standardising  # They need fixed lengths.
KINDS = [
    convolving,
    convolving,
    convolving,
    pooling,
    standardising,
    unary,
    binary,
    binary,
    binary,
    reduction,
    normalisation,
    transposition,
    merging,
    slicing,
    joining,
    product,
    product,
    gathering,
    masking,
    writing,
]


def generate(seed):
    """A function of two arrays, and their shapes."""
    choose = random.Random(seed)
    shape = [choose.choice(LENGTHS) for _ in range(choose.randint(1, 3))]
    if choose.random() < 0.4:
        shape = [choose.choice([1, 2, 3, 5, 9, 18]) for _ in range(4)]
    while math.prod(shape) > LARGEST:
        shape.pop()
    shapes = shape, [choose.choice([1, n]) for n in shape]
    values, steps = [np.random.normal(size=each, dtype="float64") for each in shapes], []
    # Lengths that a mask made may be equal by chance, so such a value only meets itself.
    is_masked = [False, False]
    while len(steps) < 9:
        source = choose.choice([*range(len(values)), *[len(values) - 1] * 6])
        x, kind = values[source], choose.choice(KINDS)
        alone = is_masked[source]
        visible = [
            y if i == source or not (alone or is_masked[i]) else None for i, y in enumerate(values)
        ]
        if x.ndim == 0 or x.size == 0 or (alone and kind in SIZED):
            continue
        if (step := kind(choose, x, visible)) and (result := step(x, values)).size <= LARGEST:
            steps.append((source, step))
            values.append(result)
            is_masked.append(alone or kind is masking)

    def program(*inputs):
        values = list(inputs)
        for source, step in steps:
            values.append(step(values[source], values))
        return values[-1] + sum(np.tanh(value).sum() * 0.01 for value in values[:-1:3])

    return program, shapes


@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_native_code_agrees_with_eager(seed, monkeypatch):
    monkeypatch.setenv("OPGRAFT_JIT", "always")
    monkeypatch.setattr("opgraft._runtime.hot._WORTH_A_GRAPH", math.inf)
    program, shapes = generate(seed)
    block, generator = Traced(program, strict=True), numpy.random.default_rng(seed)
    for _ in range(3):
        inputs = [generator.normal(size=shape) for shape in shapes]
        expected = value_and_gradients(program, *inputs)
        for actual, wanted in zip(value_and_gradients(block, *inputs), expected, strict=True):
            assert_close(actual, wanted, 1e-9)
    assert len(block.runs) == 1
    for _ in range(3):  # Unrecorded, what follows from the captured arrays alone is kept.
        inputs = [np.array(generator.normal(size=shape), dtype="float64") for shape in shapes]
        assert_close(block(*inputs), program(*inputs), 1e-9)
