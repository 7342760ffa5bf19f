"""Native code: accuracy, awkward sizes, fusion, threads, caching and other processors."""

import os
import re

import numpy
import pytest
from support import (
    Traced,
    assert_close,
    assert_graph_matches_eager,
    draw,
    in_child,
    native_runs,
    variable,
)

from opgraft import autograd, gluon, np, npx
from opgraft._cpu import emit, jit, llvm, region
from opgraft._cpu.builder import module_text
from opgraft._cpu.driver import driver_functions
from opgraft._cpu.machine import Processor, host


@pytest.fixture(autouse=True)
def always_compile(monkeypatch):
    monkeypatch.setenv("OPGRAFT_JIT", "always")


def compiled(function, *values):
    block, arrays = Traced(function, strict=True), [np.array(x) for x in values]
    block(*arrays)
    assert "0 steps in Python" in block.explain(*arrays)
    return block(*arrays).asnumpy()


def test_nan_and_infinity_come_through():
    x = numpy.array([[numpy.nan, 1, 2], [1, numpy.inf, -numpy.inf], [0, -0.0, 3]], "float32")

    def function(x, np=np):
        pointwise = [np.maximum(x, 1), np.minimum(1, x), np.sign(x), x * 0, x - x]
        folded = [x.max(axis=1), x.min(axis=0), x.sum(axis=1), x.argmax(axis=1)]
        return np.concatenate([each.ravel().astype("float32") for each in pointwise + folded])

    with numpy.errstate(all="ignore"):
        numpy.testing.assert_array_equal(compiled(function, x), function(x, numpy))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64"])
def test_integer_edge_cases_match_numpy(dtype):
    limits = numpy.iinfo(dtype)
    edges = numpy.array([limits.min, -7, -1, 0, 1, 3, 8, 70, limits.max]).astype(dtype)

    def function(x, y, np=np):
        return np.stack([x // y, x % y, x << y, x >> y, x * y, np.sign(x) - y, np.maximum(x, y)])

    with numpy.errstate(all="ignore"):
        expected = function(edges[:, None], edges, numpy)
    numpy.testing.assert_array_equal(compiled(function, edges[:, None], edges), expected)


def test_casts_out_of_range_match_eager_code():
    x = np.array([-1e30, -3.5, 1e19, 1e30, numpy.nan] * 8, dtype="float64")
    block = Traced(lambda x: x.astype("uint64"))
    assert [block(x).tolist() for _ in range(7)] == [x.astype("uint64").tolist()] * 7


def test_long_sums_keep_their_digits():
    x = numpy.full((2_000_000, 2), 0.1, "float32")
    totals = compiled(lambda x: np.stack([x.sum(axis=0)[0], x.sum() / 2]), x)
    assert_close(totals, [200_000] * 2, 2e-6)


@pytest.mark.parametrize(
    ("m", "k", "n"),
    [(2, 1, 2), (13, 200, 67), (101, 37, 150), (7, 300, 200), (9, 0, 4), (9, 2101, 70)],
)
def test_products_of_any_size_and_layout(m, k, n):
    def function(a, b, bias):
        return np.tanh(a @ b.T * 0.1) + (a @ (b.T * 0.1) + bias)

    inputs = draw(m, k), draw(n, k), draw(n)
    assert_graph_matches_eager(function, inputs, tolerance=1e-4)


def test_large_values_are_computed_again_in_backward():
    def function(x):
        y = np.tanh(x * 2)
        return npx.softmax(y - y.max(axis=1, keepdims=True)) * x

    block = assert_graph_matches_eager(function, [draw(300, 257)])
    with autograd.record():
        assert "tanh" in block.explain(variable(draw(300, 257))).partition("Backward")[2]


def test_explain_shows_regions_fusion_and_reasons():
    def function(x, w):
        h = np.tanh(np.dstack([x.T, x.T]).reshape(4, -1).T @ np.hstack([w, w]) + 1)
        return numpy.median(h[h[:, 0] > 0], axis=0)

    report = Traced(function).explain(np.ones((3, 4)), np.ones((4, 5)))
    assert "Forward: 2 native regions, 2 steps in Python" in report
    assert "product: matmul, add" in report
    assert "mask_positions -> int64[n" in report
    assert "because its shape depends on values" in report
    assert "numpy.median" in report
    assert "return numpy.median(h[h[:, 0] > 0], axis=0)" in report


def test_a_new_count_compiles_nothing(monkeypatch):
    block, w = Traced(lambda x, w: np.tanh(x[x[:, 0] > 0] @ w).mean()), variable(draw(8, 8))

    def step(seed):
        with autograd.record():
            y = block(np.array(draw(50, 8, seed=seed)), w)
        y.backward()

    for seed in range(2):
        step(seed)
    monkeypatch.setattr(jit, "object_codes", None)
    for seed in range(2, 12):
        step(seed)


def test_tiers(monkeypatch):
    runs = native_runs(monkeypatch)
    for mode, expected in ("never", 0), ("auto", 1), ("always", 5):
        monkeypatch.setenv("OPGRAFT_JIT", mode)
        runs.clear()
        block = Traced(lambda x: x + 1)
        assert [block(np.ones(1)).item() for _ in range(6)] == [2] * 6
        assert len(runs) == expected
    monkeypatch.setenv("OPGRAFT_JIT", "sometimes")
    with pytest.raises(ValueError, match="OPGRAFT_JIT"):
        compiled(np.exp, [1])


WORK = """
    block, x = Traced(lambda x: np.tanh(x @ x.T).sum(axis=0)), np.array(draw(301, 200))
    results = [block(x).asnumpy() for _ in range(6)]
    assert_close(results[-1], results[0], 1e-3)
    print(results[-1].tobytes().hex())
"""


def test_the_disk_cache_saves_compiling_and_survives_damage(tmp_path):
    def run(threads):
        settings = {"OPGRAFT_CACHE_DIR": str(tmp_path), "OPGRAFT_DEBUG": "1"}
        done = in_child(WORK, OPGRAFT_NUM_THREADS=threads, **settings)
        return sum(map(int, re.findall(r"compiled (\d+)", done.stderr))), done.stdout

    (count, result), files = run("1"), sorted((tmp_path / "kernels").iterdir())
    assert count == len(files) > 0
    assert run("2") == (0, result)  # The bits do not depend on the number of threads either.
    files[0].write_bytes(files[0].read_bytes()[:-9])
    assert run("5") == (1, result)


def test_debug_levels_print_graphs_and_code(capsys, monkeypatch):
    monkeypatch.setenv("OPGRAFT_DEBUG", "3")
    compiled(lambda x: x * 1.2345, draw(3))
    printed = capsys.readouterr().err
    assert "%2: float32[3] = multiply(%0, %1)" in printed
    assert "fmul" in printed


def test_importing_loads_neither_llvm_nor_scipy():
    in_child("import sys; assert not {'llvmlite', 'scipy'} & set(sys.modules)")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_the_pool_sleeps_when_idle_and_works_after_a_fork():
    rest = """
    import time
    time.sleep(0.5)
    start = time.process_time()
    time.sleep(0.3)
    assert time.process_time() - start < 0.05
    if (child := os.fork()) == 0:
        os._exit(int((block(x).asnumpy() != results[-1]).any()))
    assert os.waitpid(child, 0)[1] == 0
    """
    in_child(WORK + rest, OPGRAFT_NUM_THREADS="3")


def mixed_program(x, w, rows):
    return npx.log_softmax(np.tanh(x[rows] @ w.T + 1)).sum(axis=0) * (x > 0).sum()


MIXED_INPUTS = draw(9, 21), draw(35, 21), numpy.array([0, 8, 8, -2, 3, 1, 5])


def image_program(x, weight, taps):
    how = {"kernel": (3, 3), "pad": (1, 1), "num_filter": 21, "no_bias": True}
    x = npx.pooling(npx.convolution(x, weight, stride=(2, 1), **how), kernel=(2, 2))
    return npx.convolution(x, taps, num_group=21, **how) / 10


IMAGE_INPUTS = draw(2, 11, 9, 7), draw(21, 11, 3, 3), draw(21, 1, 3, 3)


@pytest.mark.parametrize(
    "processor",
    [
        Processor("x86_64-unknown-linux-gnu", "x86-64", ""),
        Processor("x86_64-unknown-linux-gnu", "haswell", "+avx,+avx2,+fma"),
        Processor("x86_64-unknown-linux-gnu", "skylake-avx512", "+avx,+avx512f"),
        Processor("aarch64-unknown-linux-gnu", "generic", "+neon"),
        Processor("x86_64-pc-windows-msvc", "haswell", "+avx,+avx2,+fma"),
    ],
    ids=lambda processor: processor.name,
)
def test_other_processors(processor, monkeypatch):
    """Code is generated for each, and run wherever this machine has the instructions."""
    own, needed = host(), set(filter(None, processor.features.split(",")))
    assert llvm.object_code(module_text(driver_functions(processor)), processor.target)
    if own.triple == processor.triple and needed <= set(own.features.split(",")):
        monkeypatch.setattr(region, "host", lambda: processor)
    else:
        plan = region.plan

        def plan_for_both(graph, steady, **how):
            theirs = region.plan_region(graph, processor, region.Assumptions(steady, True))
            for task in theirs.tasks + (theirs.setup.tasks if theirs.setup else []):
                function = emit.EMITTERS[type(task.kernel)](task.kernel, processor)
                assert llvm.object_code(module_text([function]), processor.target)
            return plan(graph, steady, **how)

        monkeypatch.setattr(region, "plan", plan_for_both)
    assert_graph_matches_eager(mixed_program, MIXED_INPUTS, tolerance=1e-4)
    assert_graph_matches_eager(image_program, IMAGE_INPUTS, tolerance=1e-4)
    weight, x = np.array(draw(67, 70, 3, 3) / 9), np.array(draw(1, 70, 22, 25))
    layer = Traced(lambda x: npx.convolution(x, weight, kernel=(3, 3), num_filter=67, no_bias=True))
    assert_close(layer(x), layer(x), 1e-4)  # The first call is eager, and the second Winograd's.


def test_an_optimizer_step_works_in_the_weights_own_memory():
    weight, addresses = gluon.Parameter(shape=(5, 7)), set()
    weight.initialize()
    trainer = gluon.Trainer([weight], "adam")
    for _ in range(4):
        with autograd.record():
            loss = weight.data() ** 2
        loss.backward()
        trainer.step(1)
        addresses.add(weight.data()._array.data.ctypes.data)
    assert len(addresses) == 1


def test_a_long_chain_of_views_needs_no_recursion():
    def function(x):
        for _ in range(1500):
            x = x[1:]
        return x

    block = Traced(function)
    assert [block(np.arange(1502)).tolist() for _ in range(2)] == [[1500, 1501]] * 2


@pytest.mark.parametrize("rows", [1024, 2051])
def test_a_small_weight_gets_its_gradient_from_many_masked_rows(rows, tier):
    def function(x, w):
        return (x @ w.T)[x[:, 0] > 0] @ w / 50

    everything, nothing = abs(draw(rows, 21)), -abs(draw(rows, 21))
    batches = ([x, draw(70, 21)] for x in (draw(rows, 21), everything, nothing))
    assert_graph_matches_eager(function, *batches, tolerance=1e-4)
