"""Many shapes take bounded memory, and very large arrays are indexed correctly."""

import gc
import sys

import pytest
from preemption import in_child, output_of
from support import Traced

from opgraft import autograd, gluon, nd, np
from opgraft._core.process.memory import memory_size
from opgraft._graph.ir import Graph
from opgraft._runtime import cache, hot


def live_graphs():
    gc.collect()
    return sum(type(each) is Graph for each in gc.get_objects())


def assert_graphs_stop_growing(call):
    counts = []
    for start in 1, 31:
        for length in range(start, start + 30):
            call(length)
        counts.append(live_graphs())
    assert counts[1] <= counts[0]


@pytest.mark.parametrize("reads_lengths", [False, True])
def test_training_on_ever_new_shapes_keeps_few_graphs(reads_lengths, tier, monkeypatch):
    def train(rows):
        with autograd.record():
            y = block(nd.ones((rows, 4)))
        y.backward()
        trainer.step(rows)

    monkeypatch.setattr(cache, "_CAPACITY", 8)
    dense = gluon.nn.Dense(3)
    dense.initialize()
    block = Traced(lambda x: dense(x) / (len(x) if reads_lengths else 2))
    trainer = gluon.Trainer(dense.collect_params(), "sgd")
    assert_graphs_stop_growing(train)


def test_a_hot_layer_keeps_few_graphs(monkeypatch):
    monkeypatch.setenv("OPGRAFT_JIT", "auto")
    monkeypatch.setattr(hot, "_MOST_GRAPHS", 8)
    double = hot.compiled_when_hot(lambda x: x + x)
    assert_graphs_stop_growing(lambda n: [double(nd.ones((n, 4096))._array) for _ in range(4)])


ROWS, COLUMNS = 2**16 + 3, 2**15 + 1


@pytest.mark.skipif(memory_size() < 2**32, reason="needs 2 GiB of address space to spare")
def test_positions_beyond_two_to_the_31(monkeypatch):
    def probe(x, flat, rows, columns):
        line = x.reshape(-1)
        picked = line[-3:], line[:: -(2**30)], x[-2:, 5], np.take(x, flat), x[rows, columns]
        return [each + 1 for each in picked] + [x.max(axis=1)[-2:], line.argmax(), x.sum()]

    # Pages of zeros that are only read take no memory.
    x = np.zeros((ROWS, COLUMNS), dtype="int8")
    x[-1, -1], x[-2, 5] = 7, 3
    rows, columns = np.array([[ROWS - 1, ROWS - 2], [-1, 5]], dtype="int32")
    flat = np.array([x.size - 1, 0], dtype="int64")
    expected = [[1, 1, 8], [8, 1, 1], [4, 1], [8, 1], [8, 4], [3, 7], x.size - 1, 10]
    monkeypatch.setenv("OPGRAFT_JIT", "always")
    block = Traced(probe, strict=True)
    for _ in "eager", "compiled":
        assert [each.asnumpy().tolist() for each in block(x, flat, rows, columns)] == expected
    assert len(block.runs) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="it counts on how Linux places mappings")
def test_a_kernel_links_when_free_memory_lies_far_apart():
    script = """
        import mmap, os
        os.environ["OPGRAFT_JIT"] = "always"
        from llvmlite.binding import JITLibraryBuilder
        from opgraft import gluon, nd

        def tanh_of_ones(shape):
            block, x = gluon.nn.Activation("tanh"), nd.ones(shape)
            block.hybridize()
            block(x)
            return block(x).max().asscalar()

        def link_beside_one_free_page(*args, link=JITLibraryBuilder.link):
            pages.pop().close()
            return link(*args)

        tanh_of_ones(9)
        pages = [mmap.mmap(-1, mmap.PAGESIZE) for _ in range(20_000)]  # They fill every hole.
        large_array = mmap.mmap(-1, 8 << 30, prot=0)
        JITLibraryBuilder.link = link_beside_one_free_page
        print(tanh_of_ones((1, 1)), tanh_of_ones((2, 3, 4)))
    """
    assert output_of(in_child(script)).split() == ["0.7615942"] * 2
