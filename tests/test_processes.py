"""A fork or a Ctrl-C can come at any moment, and leaves a library that gives right answers."""

import itertools
import multiprocessing
import os
import signal
import sys
import threading
import time
from functools import partial

import pytest
from preemption import DEADLINE, at, in_child, output_of, paused, places, started
from shared_models import assert_all_close, model, predict, use
from support import Traced, assert_close, draw

import opgraft as mx
from opgraft import autograd, gluon, nd
from opgraft._core.process.forks import no_fork
from opgraft._cpu.pool import workers

pytestmark = [
    pytest.mark.skipif(os.name != "posix", reason="needs fork and signals"),
    pytest.mark.filterwarnings("ignore:.*use of fork.*:DeprecationWarning"),
]


def in_fork(action):
    child = multiprocessing.get_context("fork").Process(target=action)
    child.start()
    child.join(DEADLINE)
    child.kill()
    assert child.exitcode == 0


# Forks.

# Each of these runs while its thread holds a lock, or is part of the way through a compilation.
BUSY = {
    "Parameter._place",
    "Rewriter._copy",
    "GraphGradient.__init__",
    "Program._work",
    "Region.__init__",
    "update",
}


def test_a_fork_finds_no_lock_held_by_another_thread(monkeypatch):
    def accumulating():
        net = model("forward")
        net.setattr("grad_req", "add")
        return net

    monkeypatch.setenv("OPGRAFT_JIT", "always")
    expected = use(model("forward", is_hybridized=False))
    stops = {place[1]: place for place in places(partial(use, accumulating()), "")[::-1]}
    for function in BUSY:
        net = accumulating()
        with paused(stops[function], partial(use, net)):
            in_fork(lambda net=net: assert_all_close(use(net), expected))


def test_forked_children_draw_their_own_numbers_and_repeat_with_the_seed():
    program = """
        import os, opgraft as mx
        for _ in range(2):
            mx.random.seed(1)
            for _ in range(2):
                if os.fork() == 0:
                    print(mx.np.random.uniform().item(), flush=True)
                    os._exit(0)
                os.wait()
            print(mx.np.random.uniform().item(), flush=True)
    """
    draws = output_of(in_child(program)).split()
    assert draws[:3] == draws[3:]
    assert len(set(draws)) == 3


@pytest.mark.parametrize("loading", ["mx.nd", "import opgraft.ndarray"])
def test_a_fork_waits_for_another_threads_import(loading):
    program = f"""
        import os, signal, threading, time, opgraft as mx
        from preemption import DEADLINE, at, started
        def linger():
            inside.set()
            time.sleep(0.1)
        def load():
            with at(("_operators/table.py", "<module>", 0, 1), linger):
                {loading}
        inside = threading.Event()
        started(load)
        assert inside.wait(DEADLINE)
        if os.fork() == 0:
            signal.alarm(DEADLINE // 2)
            os._exit(int(mx.nd.ones(1).asscalar() != 1))
        assert os.wait()[1] == 0
    """
    output_of(in_child(program))


@pytest.mark.parametrize(
    "work",
    [
        "mx.nd.dot(x, x)",
        "mx.np.linalg.inv(x.as_np_ndarray())",
        "mx.np.cov(x.as_np_ndarray())",
        "mx.nd.Convolution(x.reshape(1, 256, 16, 16), x.reshape(256, 256, 1, 1), None, (1, 1), "
        "num_filter=256, no_bias=True)",
    ],
    ids=["product", "solver", "official NumPy", "convolution"],
)
def test_forks_and_threads_that_use_blas_all_go_on(work):
    program = f"""
        import os, signal, threading, time, opgraft as mx
        from preemption import DEADLINE, started
        signal.alarm(DEADLINE // 2)
        x, done = mx.nd.eye(256), threading.Event()
        def keep_busy():
            while not done.is_set():
                {work}
        def keep_forking():
            for _ in range(5):
                time.sleep(0.01)
                if (child := os.fork()) == 0:
                    signal.alarm(DEADLINE // 2)
                    os._exit(int(mx.nd.dot(x, x).sum().asscalar() != 256))
                assert os.waitpid(child, 0)[1] == 0
        busy = started(keep_busy)
        other = started(keep_forking)
        keep_forking()
        other.result()
        done.set()
        busy.result()
    """
    output_of(in_child(program, OPENBLAS_NUM_THREADS="2", OPGRAFT_JIT="never"))


def test_a_fork_lets_threads_that_need_each_other_finish():
    def first():
        with no_fork():
            inside.set()
            time.sleep(0.05)
            started(lambda: nd.dot(nd.ones((99, 99)), nd.ones((99, 99)))).result(DEADLINE)

    inside = threading.Event()
    waiting = started(first)
    assert inside.wait(DEADLINE)
    in_fork(lambda: nd.ones(1))
    waiting.result(DEADLINE)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere workers are spawned")
def test_workers_need_no_main_guard_and_take_a_lambda(tmp_path):
    (script := tmp_path / "train.py").write_text(
        "from opgraft.gluon import data\n"
        "doubled = data.SimpleDataset([1, 2]).transform(lambda n: 2 * n)\n"
        "for _ in range(2):\n"
        "    print(*data.DataLoader(doubled, 1, batchify_fn=sum, num_workers=2))\n"
    )
    program = f"import runpy; runpy.run_path({str(script)!r}, run_name='__main__')"
    assert output_of(in_child(program)) == "2 4\n" * 2


def test_workers_compute_while_the_parent_uses_its_pool():
    program = """
        import multiprocessing, os, threading, numpy, opgraft as mx
        from preemption import started
        net, x = mx.gluon.nn.Dense(256, "tanh"), mx.nd.random.uniform(shape=(256, 256))
        net.initialize()
        net.hybridize()
        expected = [net(x).asnumpy() for _ in range(2)][-1]
        done = threading.Event()
        def keep_busy():
            while not done.is_set():
                assert (net(x).asnumpy() == expected).all()
        busy = started(keep_busy)
        data = mx.gluon.data.SimpleDataset([x] * 3).transform(net)
        multiprocessing.set_start_method("fork")
        results = [batch[0] for batch in mx.gluon.data.DataLoader(data, 1, num_workers=3)]
        with multiprocessing.Pool(2) as pool:
            results += pool.map(net, [x, x])
        done.set()
        busy.result()
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            results += pool.map(net, [x])
        for result in results:
            numpy.testing.assert_allclose(result.asnumpy(), expected, atol=1e-5)
        print(len(results))
    """
    assert output_of(in_child(program, OPGRAFT_JIT="always", OPGRAFT_NUM_THREADS="3")) == "6\n"


# Ctrl-C.


def press_ctrl_c():
    raise KeyboardInterrupt


def assert_no_scope_is_open():
    assert not autograd.is_recording() and not autograd.is_training()
    assert gluon.nn.Dense(1).name.startswith("dense")
    assert mx.sym.zeros(1).list_outputs()
    block = Traced(nd.relu)
    for _ in range(2):
        block(nd.ones(1))
    assert len(block.runs) == 1


def assert_survives(make, action, stops):
    """Interrupt `action` on a new model at each place. Done again, it must be as if it was not."""

    def trial(place):
        net = make()
        with pytest.raises(KeyboardInterrupt), at(place, press_ctrl_c):
            action(net)
        assert_no_scope_is_open()
        assert_all_close(action(net), expected)

    expected = action(make())
    for place in stops(partial(action, make())):
        started(trial, place).result(DEADLINE)  # A scope left open must not reach other tests.


@pytest.mark.usefixtures("interpreted_by_default")
def test_ctrl_c_in_tracing_and_backward():
    files = "gluon/_block", "gluon/_param", "_core/tape", "_runtime/graph_op"
    assert_survives(partial(model, "hybrid_forward"), use, lambda run: places(run, *files)[::11])


@pytest.mark.usefixtures("interpreted_by_default")
def test_ctrl_c_in_lowering_drops_no_effect():
    def noisy(x):
        nd.random.uniform(shape=2)
        return x + nd.random.uniform(shape=x.shape)

    def action(net):
        mx.random.seed(1)
        return [predict(net) for _ in range(2)]

    files = "_graph/rewrite", "_core/state"
    assert_survives(partial(Traced, noisy), action, lambda run: places(run, *files))


def test_ctrl_c_in_compiling(monkeypatch):
    monkeypatch.setenv("OPGRAFT_JIT", "always")
    files = "_runtime/program", "_cpu/region", "_cpu/prepared"
    assert_survives(partial(model, "symbol"), use, lambda run: places(run, *files)[::9])


def test_ctrl_c_in_the_middle_of_a_long_region(monkeypatch):
    def interrupt_the_second(arrays):
        return press_ctrl_c() if next(calls) == 2 else run(arrays)

    x, run, calls = nd.array(draw(299, 299) / 9), workers().run, itertools.count(1)
    monkeypatch.setenv("OPGRAFT_JIT", "always")
    monkeypatch.setattr("opgraft._cpu.table._LONGEST_CALL", 1000)
    block = Traced(lambda x: nd.dot(nd.dot(x, x).tanh(), x))
    expected = block(x)
    assert_close(block(x), expected)
    monkeypatch.setattr(workers(), "run", interrupt_the_second)
    with pytest.raises(KeyboardInterrupt):
        block(x)
    assert_close(block(x), expected)


def test_ctrl_c_in_a_step_leaves_each_weight_old_or_new(tier):
    def ready():
        net = gluon.nn.Dense(3, in_units=8)
        net.initialize(mx.init.One())
        trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.5})
        return net, partial(step, net, trainer)

    def step(net, trainer):
        with autograd.record():
            y = net(nd.ones((1, 8)))
        y.backward()
        trainer.step(1)

    ready()[1]()
    for place in places(ready()[1], "gluon/trainer", "optimizer/", "_runtime/trace")[::2]:
        net, train = ready()
        with pytest.raises(KeyboardInterrupt), at(place, press_ctrl_c):
            train()
        left = net.weight.data().asnumpy()
        assert {*left.flat} in ({1}, {0.5})
        train()
        assert_close(net.weight.data(), left - 0.5)


def test_a_real_ctrl_c_in_loading_and_in_training():
    program = """
        import signal, opgraft as mx
        from preemption import visiting
        def press_amid_the_table(place):
            if place[:2] == ("_operators/table.py", "numeric") and place[3] == 20:
                signal.raise_signal(signal.SIGINT)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            with visiting(press_amid_the_table):
                mx.nd
        except KeyboardInterrupt:
            from shared_models import assert_all_close, differentiate, model, use
        import numpy.random  # Loading it would swallow a Ctrl-C.
        net = model("symbol")
        try:
            print("training", flush=True)
            while True:
                differentiate(net)
        except KeyboardInterrupt:
            assert_all_close(use(net), use(model("symbol", is_hybridized=False)))
            print("stopped")
    """
    child = in_child(program)
    assert child.stdout.readline() == "training\n"
    child.send_signal(signal.SIGINT)
    assert output_of(child) == "stopped\n"
