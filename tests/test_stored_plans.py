"""A saved model is compiled at its first call, and the next process finds all of that on disk."""

import pickle
import subprocess
import sys
import threading
from queue import SimpleQueue

import numpy
import pytest
from support import assert_close, in_child, native_runs

import opgraft as mx
from opgraft import autograd, gluon, nd
from opgraft._cpu import llvm, region
from opgraft._cpu.builder import Function, module_text
from opgraft._cpu.machine import host
from opgraft._runtime.cache import TraceCache
from opgraft.gluon import nn


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    mx.random.seed(0)
    net = nn.HybridSequential()
    for _ in range(2):
        net.add(nn.Conv2D(64, 3, padding=1), nn.BatchNorm(), nn.Activation("relu"))
    net.add(nn.Dense(40))
    net.initialize(mx.init.Xavier())
    return net, net.export(tmp_path_factory.mktemp("saved") / "net", inputs=(picture(0),))


def picture(seed, batch=1):
    return nd.array(numpy.random.default_rng(seed).normal(size=(batch, 64, 12, 12)))


def loaded(saved):
    return gluon.SymbolBlock.imports(saved[1][0], "data", saved[1][1])


def test_a_second_process_plans_and_compiles_nothing(saved, tmp_path):
    script = f"""
    import sys
    net = mx.gluon.SymbolBlock.imports({saved[1][0]!r}, "data", {saved[1][1]!r})
    print(net(mx.nd.array(draw(1, 64, 12, 12))).asnumpy().tobytes().hex())
    print("opgraft._codegen.plan" in sys.modules)
    """

    def run():
        return in_child(script, OPGRAFT_CACHE_DIR=str(tmp_path)).stdout.split()

    (bits, has_planned), again = run(), run()
    assert (has_planned, again) == ("True", [bits, "False"])
    min((tmp_path / "kernels").iterdir(), key=lambda file: file.stat().st_size).unlink()
    assert run() == [bits, "True"]


def test_it_follows_its_weights_and_takes_unusual_data(saved, monkeypatch):
    block, x = loaded(saved), picture(1)
    monkeypatch.setattr(TraceCache, "trace", None)
    expected = block(x)
    bias = next(p for name, p in block.collect_params().items() if p.shape == (40,))
    weight = next(
        p for name, p in block.collect_params().items() if p.shape[0] == 40 != p.shape[-1]
    )
    for factor in range(2, 11):  # So often that packing it anew stops paying.
        weight.set_data(weight.data() * factor / (factor - 1))
        assert_close(block(x), expected * factor, 1e-3)
    bias.set_data(bias.data() + 1)
    assert_close(block(x), expected * 10 + 1, 1e-3)
    monkeypatch.undo()
    x[0, :, 3, 3] = 1e12  # Winograd's method would spoil the pixels around it.
    assert_close(loaded(saved)(x) / 1e10, saved[0](x) / 1e10, 1e-3)


def test_it_stays_a_block(saved, tmp_path):
    block = loaded(saved)
    for batch in 1, 2, 3, 4, 1:
        assert_close(block(picture(2, batch)), saved[0](picture(2, batch)), 1e-4)
    assert_close(pickle.loads(pickle.dumps(block))(picture(3)), block(picture(3)), 0)
    (block := loaded(saved))(picture(3))
    assert block.export(tmp_path / "again")
    with autograd.record():
        block(picture(3)).backward()
    assert any(p.grad().norm() > 0 for p in block.collect_params().values() if p.grad_req != "null")


def test_an_index_out_of_range_is_the_operators_error(tmp_path):
    (net := nn.Embedding(3000, 100)).initialize()
    words = mx.sym.take(mx.sym.var("table"), mx.sym.var("data"), mode="raise")
    block = gluon.SymbolBlock(words, mx.sym.var("data"), {"table": net.weight})
    assert_close(block(nd.array([5])), net.weight.data()[5:6])
    with pytest.raises(mx.MXNetError, match="take"):
        block(nd.array([3000]))


def test_a_long_region_is_planned_once(monkeypatch):
    def chain(x):
        for number in range(30):
            x = mx.np.tanh(x) + number
        return x

    monkeypatch.setenv("OPGRAFT_JIT", "always")
    x, first, second = mx.np.ones((3, 5)), mx.jit(chain), mx.jit(chain)
    first(x), first(x)
    monkeypatch.setattr(region, "plan_region", None)
    for _ in range(2):
        assert_close(second(x), chain(x))


def test_optimize_for_leaves_nothing_to_compile(monkeypatch):
    (net := nn.Dense(7, "tanh")).initialize()
    net.optimize_for(x := nd.ones((3, 11)))
    runs = native_runs(monkeypatch)
    monkeypatch.setattr(region, "plan_region", None)
    assert net(x).shape == (3, 7)
    assert runs


@pytest.mark.parametrize("executable", [sys.executable, "/nowhere/python"])
def test_other_processes_compile_the_same_code_or_are_done_without(executable, monkeypatch):
    sources = [module_text([Function(f"empty{number}")]) for number in range(150)]
    target, started, threads = host().target, [], threading.active_count()
    expected = [llvm.object_code(source, target) for source in sources[:: len(sources) - 1]]
    start = subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: started.append(a) or start(*a, **k))
    monkeypatch.setattr(llvm, "_WORTH_A_PROCESS", 1)
    monkeypatch.setattr(sys, "executable", executable)
    assert llvm.Team().object_codes(sources, target, 2)[:: len(sources) - 1] == expected
    assert len(started) == 1
    assert threading.active_count() == threads


def test_another_process_does_compile_and_then_ends(monkeypatch):
    """Its failure would cost only time, and so go unnoticed."""
    source, target = module_text([Function("empty")]), host().target
    team, answers = llvm.Team(), SimpleQueue()
    monkeypatch.setattr(llvm, "_LINGERING", 0.01)
    team._jobs.put((source, target, answers))
    team._delegate()
    assert answers.get_nowait() == (source, llvm.object_code(source, target))
