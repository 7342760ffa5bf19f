"""Builders and oracles that the tests share."""

import os
import subprocess
import sys
import textwrap

import numpy

import opgraft as mx
from opgraft import autograd, gluon


def draw(*shape, seed=0, dtype="float32"):
    return numpy.random.default_rng([seed, *shape]).uniform(-1, 1, shape).astype(dtype)


def native_runs(monkeypatch):
    """A list that gets an item for each call of the driver which does some work."""
    from opgraft._cpu import driver, pool

    runs, run = [], pool.workers().run

    def noted(call):
        if (status := run(call)) != driver.NEEDS_CARE:
            runs.append(status)
        return status

    monkeypatch.setattr(pool.workers(), "run", noted)
    return runs


def variable(values, make=mx.np.array, grad_req="write"):
    values = values if isinstance(values, numpy.ndarray) else numpy.array(values, "float32")
    array = make(values, dtype=values.dtype)
    array.attach_grad(grad_req)
    return array


def assert_close(actual, expected, tolerance=1e-5):
    actual = actual.asnumpy() if hasattr(actual, "asnumpy") else numpy.asarray(actual)
    expected = expected.asnumpy() if hasattr(expected, "asnumpy") else numpy.asarray(expected)
    assert actual.shape == expected.shape
    numpy.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def slope(function, at, step=1e-6):
    """The gradient of a scalar NumPy function, by central differences in double precision."""
    at = numpy.array(at, numpy.result_type(at, "float64"))
    result = numpy.zeros_like(at)
    for index in numpy.ndindex(at.shape):
        for direction in (1, 1j) if at.dtype.kind == "c" else (1,):
            bump = numpy.zeros_like(at)
            bump[index] = step * direction
            result[index] += direction * (function(at + bump) - function(at - bump)) / (2 * step)
    return result


class Traced(gluon.HybridBlock):
    """A function as a hybridized block, which counts how often Python runs it."""

    def __init__(self, function, **flags):
        super().__init__()
        self.function, self.runs = function, []
        self.hybridize(**flags)

    def forward(self, *args, **kwargs):
        self.runs.append(None)
        return self.function(*args, **kwargs)


def value_and_gradients(function, *inputs, make=mx.np.array):
    """The result, and for each float input the gradient of a fixed weighted sum of the result."""
    arrays = [variable(x, make) if x.dtype.kind in "fc" else make(x, dtype=x.dtype) for x in inputs]
    with autograd.record():
        result = function(*arrays)
    result.backward(make(draw(*result.shape, seed=99), dtype=result.dtype))
    return [result.asnumpy(), *(x.grad.asnumpy() for x in arrays if x.grad is not None)]


def assert_graph_matches_eager(function, *batches, tolerance=1e-5, make=mx.np.array, **flags):
    """Trace on the first batch of inputs, replay on all, and compare values and gradients."""
    block = Traced(function, strict=True, **flags)
    for inputs in batches[0], *batches:
        expected = value_and_gradients(function, *inputs, make=make)
        actual = value_and_gradients(block, *inputs, make=make)
        for got, wanted in zip(actual, expected, strict=True):
            assert got.dtype == wanted.dtype
            assert_close(got, wanted, tolerance)
    assert len(block.runs) <= len(batches)
    return block


def in_child(code, **environment):
    head = "import os, numpy\nfrom support import *\nfrom opgraft import np\n"
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), **environment}
    command = [sys.executable, "-c", head + textwrap.dedent(code)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done
