"""Generated code stays inside its arrays. A stray access kills the process, which fails the run."""

import os
import signal
import subprocess
import sys

import guard_pages
import numpy
import pytest
import test_convolution_kernels as convolutions
import test_ops
from support import Traced, assert_close, assert_graph_matches_eager, draw

import opgraft as mx

SEEDS = [seed + 100 for seed in convolutions.SEEDS]
# How a process ends that touches a fence: by an access violation, or by one of two signals.
FAULTS = {0xC0000005} if sys.platform == "win32" else {-signal.SIGSEGV, -signal.SIGBUS}


@pytest.fixture(autouse=True)
def fenced(monkeypatch):
    monkeypatch.setenv("OPGRAFT_JIT", "always")
    monkeypatch.setattr("opgraft._runtime.hot._WORTH_A_GRAPH", numpy.inf)
    guard_pages.install(monkeypatch)


def test_a_fence_stops_a_stray_read():
    code = """if True:
        import guard_pages, numpy
        edge = guard_pages.fenced(numpy.ones(3), at_start=False)
        for length in 3, 4:
            print(numpy.lib.stride_tricks.as_strided(edge, (length,)).sum(), flush=True)
    """
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert done.stdout.splitlines() == [b"3.0"] and done.returncode in FAULTS


@pytest.mark.parametrize(("op", "operands", "attrs"), test_ops.SAMPLES)
def test_every_op(op, operands, attrs):
    data = test_ops.drawn(operands, "float32", 1)
    block = Traced(test_ops.as_function(op, operands, attrs))
    _, results = (block(*test_ops.arrays_of(data)) for _ in range(2))
    for result, wanted in zip(results, test_ops.reference(op, operands, attrs, data), strict=True):
        assert_close(result, wanted)


@pytest.mark.parametrize("seed", SEEDS)
def test_convolution_and_pooling(seed):
    convolutions.test_random_convolution(["Convolution", "Deconvolution"][seed % 2], seed)
    convolutions.test_random_pooling(["max", "avg"][seed % 2], seed)


@pytest.mark.parametrize("shape", [(1, 67, 23, 25), (9, 70, 29, 26)])
def test_winograd(shape):
    block, x = convolutions.layer(shape[1], 75), mx.nd.array(draw(*shape))
    assert "Winograd" in block.explain(x)
    assert_close(block(x), convolutions.exact(block, x), 1e-3)


@pytest.mark.parametrize(("m", "k", "n"), [(7, 3, 5), (3, 1031, 67), (67, 201, 211), (131, 17, 33)])
def test_products_and_transposes(m, k, n):
    def function(a, b, c):
        return (a @ b.T + c).T * (b @ a.T)

    assert_graph_matches_eager(function, [draw(m, k), draw(n, k), draw(n)], tolerance=2e-3)
