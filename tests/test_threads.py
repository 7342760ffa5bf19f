"""Threads that share a model get what one thread would."""

import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from itertools import product

import numpy
import pytest
from preemption import DEADLINE, in_child, output_of, paused, places, started
from shared_models import (
    MODELS,
    Repeatable,
    assert_all_close,
    differentiate,
    model,
    predict,
    symbol,
    use,
)
from support import Traced, assert_close, draw

import opgraft as mx
from opgraft import autograd, gluon, nd
from opgraft._core.op import Op
from opgraft._core.write import update
from opgraft.gluon import nn

COUNT = 8
may_initialize_again = pytest.mark.filterwarnings("ignore:.*is initialized already")


def together(work):
    """The results of `work(number)` in threads that start at once and take turns very often."""
    barrier, interval = threading.Barrier(COUNT, timeout=DEADLINE), sys.getswitchinterval()

    def run(number):
        barrier.wait()
        return work(number)

    sys.setswitchinterval(1e-5)
    try:
        return [each.result(DEADLINE) for each in [started(run, n) for n in range(COUNT)]]
    finally:
        sys.setswitchinterval(interval)


def overtaking(place, first, second):
    """The results of two threads. The second runs while the first stands at `place`."""
    with paused(place, first) as slow:
        quick = started(second)
        wait([quick], 0.02)  # It may need a lock that the first holds.
    return slow.result(), quick.result(DEADLINE)


@may_initialize_again
@pytest.mark.parametrize(
    ("how", "name"),
    [*product(["eager", "never"], MODELS), *product(["always"], ["forward", "symbol", "lstm"])],
)
def test_threads_initialize_predict_and_record_through_one_block(name, how, monkeypatch):
    def work(number):
        net.initialize(Repeatable())
        return use(net, 2 + number % 3)

    monkeypatch.setenv("OPGRAFT_JIT", how.replace("eager", "never"))
    net, alone = MODELS[name](), model(name, is_hybridized=False)
    net.hybridize(how != "eager", strict=True)
    expected = [use(alone, rows) for rows in (2, 3, 4)]
    for number, results in enumerate(together(work)):
        assert_all_close(results, expected[number % 3])


@may_initialize_again
def test_a_parameter_gets_its_values_once():
    def start(net):
        net.initialize()
        return predict(net)

    for place in places(partial(start, nn.Dense(3)), "gluon/_parameter.py"):
        net = nn.Dense(3)
        results = overtaking(place, partial(start, net), partial(start, net))
        assert_all_close(results, [predict(net)] * 2)


@pytest.mark.usefixtures("interpreted_by_default")
@pytest.mark.parametrize("name", ["cell", "symbol"])
def test_a_first_call_can_be_overtaken(name):
    def train(net, rows):
        return [differentiate(net, rows, train_mode=True) for _ in range(2)]

    expected = [train(model(name, is_hybridized=False), rows) for rows in (2, 3)]
    files = "_runtime/cache", "gluon/rnn/_modifiers", "_core/write"
    for place in places(partial(train, model(name), 2), *files)[::5]:
        net = model(name)
        results = overtaking(place, partial(train, net, 2), partial(train, net, 3))
        for actual, wanted in zip(results, expected, strict=True):
            assert_all_close(actual, wanted)


def test_threads_share_hot_eager_layers(monkeypatch):
    def work(number):
        x = nd.array(draw(2, 8, 16, 16, seed=number))
        x.attach_grad()
        for _ in range(5):
            with autograd.record(train_mode=False):
                y = net(x)
            y.backward(train_mode=False)
        return net(x), y, x.grad

    net = nn.Sequential()
    net.add(nn.Conv2D(16, 3), nn.BatchNorm(), nn.AvgPool2D(), nn.Dense(9))
    net.initialize()
    monkeypatch.setenv("OPGRAFT_JIT", "always")
    results = together(work)
    monkeypatch.setenv("OPGRAFT_JIT", "never")
    for number, actual in enumerate(results):
        assert_all_close(actual, work(number))


def test_executors_share_a_symbol_and_its_weights(tier):
    def work(number):
        data = nd.array(draw(2 + number % 2, 2, 4, seed=number))
        grads = {"data": nd.zeros_like(data)}
        executor = graph.bind(mx.cpu(), weights | {"data": data}, grads, aux_states=weights)
        for _ in range(3):
            (output,) = executor.forward()
            executor.backward(output, is_train=False)
        return output, grads["data"]

    graph, net = symbol(), model("symbol")
    predict(net)
    weights = {each.name: each.data() for each in net.collect_params().values()}
    for number, actual in enumerate(together(work)):
        assert_all_close(actual, work(number))


def test_threads_add_to_a_blocks_gradients(tier):
    def work(net, number):
        for _ in range(3):
            differentiate(net, 2 + number % 3)

    shared, alone = model("forward"), model("forward", is_hybridized=False)
    for net in shared, alone:
        net.setattr("grad_req", "add")
    together(partial(work, shared))
    for number in range(COUNT):
        work(alone, number)
    assert_close(shared.dense.weight.grad(), alone.dense.weight.grad(), 1e-4)


def test_threads_train_models_of_their_own(tier):
    def work(number):
        net = model("symbol")
        trainer = gluon.Trainer(net.collect_params(), "sgd", {"momentum": 0.5})
        for _ in range(4):
            differentiate(net, 3, train_mode=True)
            trainer.step(number + 1)
        return predict(net)

    assert_all_close(together(work), map(work, range(COUNT)))


def test_a_weight_that_changes_during_a_trace_keeps_nothing_from_compiling():
    def function(x):
        y = x * weight
        if weight_changes:
            other.submit(weight.__iadd__, weight_changes.pop()).result(DEADLINE)
        return y * weight

    weight, weight_changes, block = nd.ones(1), [1], Traced(function, strict=True)
    with ThreadPoolExecutor(1) as other:
        other.submit(int)  # This starts its thread.
        assert [block(nd.ones(1)).asscalar() for _ in range(2)] == [1 * 2, 2 * 2]


def test_threads_that_each_fill_a_cache_keep_nothing_from_compiling():
    class Late(MODELS["caching"]):
        def forward(self, x):
            if self.table is None:
                barrier.wait()
                self.table = nd.ones(4)
            return x * self.table

    net, barrier = Late(), threading.Barrier(COUNT, timeout=DEADLINE)
    net.hybridize(strict=True)
    assert_all_close(together(lambda _: predict(net)), [predict(net)] * COUNT)


def test_pythons_random_numbers_are_not_frozen_while_another_thread_lives():
    block, done = Traced(lambda x: x + random.random()), threading.Event()
    started(done.wait, DEADLINE)
    with pytest.warns(UserWarning, match=r"calls Random\.random"):
        results = {block(nd.zeros(1, dtype="float64")).asscalar() for _ in range(5)}
    done.set()
    assert len(results) == 5


def test_threads_never_draw_the_same_numbers():
    draws = together(lambda _: [nd.random.uniform(shape=4).asnumpy() for _ in range(20)])
    assert len(numpy.unique(numpy.concatenate(draws), axis=0)) == 20 * COUNT


def test_threads_are_the_first_to_name_modules():
    program = """
        import sys, threading, opgraft as mx
        from preemption import started
        def load(name):
            barrier.wait()
            getattr(mx, name)
            return mx.nd.ones(1).asscalar()
        barrier = threading.Barrier(len(sys.argv) - 1)
        sys.setswitchinterval(1e-5)
        print(sum(each.result() for each in [started(load, name) for name in sys.argv[1:]]))
    """
    names = "gluon", "nd", "np", "npx", "sym", "mod", "optimizer", "autograd"
    assert float(output_of(in_child(program, *names))) == len(names)


def test_weights_that_were_packed_half_written_are_not_kept(monkeypatch):
    monkeypatch.setenv("OPGRAFT_JIT", "always")
    net, x = nn.Dense(200, in_units=64, use_bias=False), nd.ones((100, 64))
    net.initialize("zeros")
    net.hybridize()
    net(x)

    def fill(weight):
        weight[:100] = 1
        started(net, x).result(DEADLINE)
        weight[100:] = 1

    update(net.weight.data()._array, Op("fill", None, in_place=fill))
    assert_close(net(x), numpy.full((100, 200), 64))


def test_a_wrapped_cell_is_unwrapped_for_one_thread_only():
    cell = mx.gluon.rnn.ResidualCell(inner := mx.gluon.rnn.GRUCell(3))

    def begin():
        return [state.shape for state in cell.begin_state(2)]

    for place in places(begin, "gluon/rnn/"):
        assert overtaking(place, begin, begin) == ([(2, 3)], [(2, 3)])
        with paused(place, begin), pytest.raises(mx.MXNetError, match="wrapped in a modifier"):
            inner.begin_state(2)
