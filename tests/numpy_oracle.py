"""Comparing a function of `np` and some arrays with official NumPy and with finite differences."""

import warnings

import numpy
from support import Traced, assert_close, variable

import opgraft as mx
from opgraft import autograd
from opgraft._core.types import leaves

STEP = 1e-6


def normal(generator, *shape, kind="f"):
    real = generator.normal(size=shape)
    return real + 1j * generator.normal(size=shape) if kind == "c" else real


def official(function, inputs):
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return [numpy.asarray(each) for each in leaves(function(numpy, *inputs))]


def _weighted_sum(np, results):
    """A real number that depends on every result, and not linearly."""
    total = 0
    for number, x in enumerate(results):
        if x.dtype.kind in "fc":
            weights = normal(numpy.random.default_rng(number), *x.shape, kind=x.dtype.kind)
            part = np.real(x * np.array(weights, dtype=x.dtype))
            total = total + np.sum(part + part * part / 8)
    return total


def _projection(np, gradients, directions):
    pairs = zip(gradients, directions, strict=True)
    return sum(np.sum(np.real(g * np.array(d.conj(), dtype=d.dtype))) for g, d in pairs)


def _differentiated(function, inputs, directions=None):
    """The results, the gradients, and how those change along `directions`."""
    arrays = [variable(numpy.asarray(x)) for x in inputs]
    with autograd.record():
        results = leaves(function(*arrays))
        total = _weighted_sum(mx.np, results)
        gradients = autograd.grad(total, arrays, create_graph=directions is not None)
        if directions is None:
            return results, [g.asnumpy() for g in gradients], None
        along = _projection(mx.np, gradients, directions) + 0 * total
    along.backward()
    return results, [g.asnumpy() for g in gradients], [x.grad.asnumpy() for x in arrays]


def _assert_near(actual, expected, tolerance):
    scale = max(1, numpy.abs(expected).max(initial=0))
    assert_close(numpy.asarray(actual) / scale, expected / scale, tolerance)


def assert_matches_numpy(function, *batches):
    """Check values and two derivatives on each batch of double-precision inputs, eager and traced.

    From the third shape on, the trace is one that leaves the changing lengths open.
    """

    def eager(*arrays):
        return function(mx.np, *arrays)

    block, generator = Traced(eager, strict=True), numpy.random.default_rng(0)
    for inputs in batches:
        directions = [numpy.asarray(normal(generator, *x.shape, kind=x.dtype.kind)) for x in inputs]
        ahead, behind = (
            [x + step * d for x, d in zip(inputs, directions, strict=True)]
            for step in (STEP, -STEP)
        )
        high, low = (_weighted_sum(numpy, official(function, each)) for each in (ahead, behind))
        steeper, flatter = (_differentiated(eager, each)[1] for each in (ahead, behind))
        _differentiated(block, ahead)
        for runner in eager, block:
            results, gradients, curvatures = _differentiated(runner, inputs, directions)
            for result, expected in zip(results, official(function, inputs), strict=True):
                assert result.dtype == expected.dtype
                _assert_near(result.asnumpy(), expected, 1e-10)
            _assert_near(_projection(numpy, gradients, directions), (high - low) / (2 * STEP), 1e-6)
            for curvature, one, other in zip(curvatures, steeper, flatter, strict=True):
                _assert_near(curvature, (one - other) / (2 * STEP), 1e-5)
    return block


def assert_keeps_precision(function, inputs):
    """Single and half precision stay as they are, and single precision gives good gradients."""
    for real, tolerance in ("float32", 1e-4), ("float16", 2e-2):
        if real == "float16" and any(x.dtype.kind == "c" for x in inputs):
            continue
        narrow = [numpy.asarray(x, "complex64" if x.dtype.kind == "c" else real) for x in inputs]
        wide = [x.astype(given.dtype) for x, given in zip(narrow, inputs, strict=True)]
        results = leaves(function(mx.np, *map(variable, narrow)))
        for result, expected in zip(results, official(function, wide), strict=True):
            assert result.dtype in (real, "complex64") or result.dtype.kind == "i"
            _assert_near(result.asnumpy(), expected, tolerance)
        if real == "float32":
            gradients, exact = (
                _differentiated(lambda *xs: function(mx.np, *xs), each)[1]
                for each in (narrow, wide)
            )
            for gradient, expected in zip(gradients, exact, strict=True):
                _assert_near(gradient, expected, 1e-3)
