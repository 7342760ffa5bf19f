"""Random views, writes and reads beside NumPy: values, aliasing and gradients, in every tier."""

import itertools
import os
import random
import warnings

import numpy
import pytest
from support import Traced, assert_close, draw, variable
from view_programs import generate

from opgraft import autograd, np

FIRST_SEED, COUNT = map(int, os.environ.get("VIEW_PROGRAMS", "0 40").split())
SEEDS = range(FIRST_SEED, FIRST_SEED + COUNT)
# Enough lengths that a trace makes them variables, and then meets the odd ones.
SHAPES = ((4, 4), (4, 4), (3, 6), (5, 2), (6, 4), (1, 4), (2, 1), (2, 2), (4, 4))
# How the two inputs come from two matrices: apart, strided, or on the same memory.
ARGUMENTS = (
    lambda x, y: (x, y),
    lambda x, y: (x, y),
    lambda x, y: (x.T, y[0]),
    lambda x, y: (x[::-1], y[:, ::2]),
    lambda x, y: (x.T * 1, y.sum()),
    lambda x, _y: (x[:, :2], x.T),
)


def matrices(shape):
    return [draw(*shape, seed=seed, dtype="float64") for seed in range(2)]


def case(seed):
    arguments = random.Random(seed).choice(ARGUMENTS)
    return generate(seed, lambda: arguments(*matrices(SHAPES[0]))), arguments


@pytest.fixture(params=["eager", "never", "always"], ids=["eager", "interpreted", "compiled"])
def runner(request, monkeypatch):
    """Makes a function of a program, for the tier under test."""
    if request.param == "eager":
        yield lambda program: lambda *inputs: program.run(np, *inputs)
        return
    monkeypatch.setenv("OPGRAFT_JIT", request.param)
    with warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", ".* runs eagerly, because it .* (inputs share|same memory)"
        )
        yield lambda program: Traced(lambda *inputs: program.run(np, *inputs))


def outcome(run, arguments, x, y):
    """All that the caller holds, after it has also written through each result that it can."""
    results = run(*arguments(x, y))
    for number, result in enumerate(results):
        if result.flags.writeable and result.ndim:
            result *= 1 + number / 8
    return [x, y, *results]


def expected_outcome(program, arguments, data):
    try:
        copies = [each.copy() for each in data]
        return outcome(lambda *inputs: program.run(numpy, *inputs), arguments, *copies)
    except (IndexError, ValueError):
        return None  # The program does not suit this shape.


def loss(arrays):
    return sum((x * x * (1 + number / 4)).sum() for number, x in enumerate(arrays))


@pytest.mark.parametrize("seed", SEEDS)
def test_values_and_aliasing(seed, runner):
    program, arguments = case(seed)
    run = runner(program)
    for shape in SHAPES:
        data = matrices(shape)
        if (expected := expected_outcome(program, arguments, data)) is None:
            continue
        actual = outcome(run, arguments, *map(np.array, data))
        for got, wanted in zip(actual, expected, strict=True):
            assert_close(got, wanted, 1e-9)
            assert np.isscalar(got) == numpy.isscalar(wanted), program
            for flag in ("C", "F", "W") if wanted.size and wanted.ndim else ():
                assert got.flags[flag] == wanted.flags[flag], program
        pairs = zip(*(itertools.combinations(each, 2) for each in (actual, expected)), strict=True)
        for ours, theirs in pairs:
            is_scalar = any(map(numpy.isscalar, theirs))
            assert is_scalar or np.shares_memory(*ours) == numpy.shares_memory(*theirs), program


@pytest.mark.parametrize("seed", SEEDS)
def test_first_and_second_derivatives(seed, runner):
    program, arguments = case(seed)
    run, step = runner(program), 1e-4
    for shape in SHAPES:
        data, way = matrices(shape), [draw(*shape, seed=s, dtype="float64") for s in (2, 3)]
        moved = ([x + k * step * d for x, d in zip(data, way, strict=True)] for k in (-1, 0, 1))
        outcomes = [expected_outcome(program, arguments, each) for each in moved]
        if outcomes[1] is None:
            continue
        before, at, after = map(loss, outcomes)
        inputs = list(map(variable, data))
        with autograd.record():
            total = loss(outcome(run, arguments, *(x * 1 for x in inputs)))
            total = total + loss(inputs) * 0
            grads = autograd.grad(total, inputs, create_graph=True)
            slope = sum((grad * d).sum() for grad, d in zip(grads, way, strict=True))
        slope.backward()
        bend = sum((x.grad * d).sum() for x, d in zip(inputs, way, strict=True))
        assert_close(total, at, 1e-9)
        assert slope.item() == pytest.approx((after - before) / (2 * step), 1e-3, 1e-4), program
        assert bend.item() == pytest.approx((after - 2 * at + before) / step**2, 1e-2, 1e-2), (
            program
        )
