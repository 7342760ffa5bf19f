"""Tracing: what a graph follows, what makes a new one, and what makes a block run eagerly."""

import copy
import threading

import numpy
import pytest
from support import (
    Traced,
    assert_close,
    assert_graph_matches_eager,
    draw,
    value_and_gradients,
    variable,
)

import opgraft as mx
from opgraft import autograd, gluon, nd, np, npx

FLAGS = [
    {},
    {"static_alloc": True},
    {"static_alloc": True, "static_shape": True},
    {"partition_if_dynamic": False, "inline_limit": 0, "forward_bulk_size": 1},
]


@pytest.mark.parametrize("flags", FLAGS)
def test_mask_of_a_sum_of_a_transpose(flags, tier):
    class Net(gluon.HybridBlock):
        def hybrid_forward(self, F, data, index):
            assert F is mx.sym
            assert isinstance(data, mx.sym.Symbol)
            return F.contrib.boolean_mask(F.sum(F.transpose(data)), index)

    net = Net()
    net.hybridize(**flags)
    for _ in range(2):
        data = variable(numpy.arange(1, 10, dtype="float32").reshape(3, 3), nd.array)
        with autograd.record():
            result = net(data, nd.array([1]))
        result.backward()
        assert_close(result, [45])
        assert_close(data.grad, numpy.ones((3, 3)))


def with_kept_rows(count):
    mask = numpy.arange(6) < count
    return draw(6, 4, seed=count), mask, mask[::-1].copy()


@pytest.mark.parametrize(
    "function",
    [
        lambda x, a, b: x[a] * x[a].shape[0],
        lambda x, a, b: x[a].sum(axis=0) / (x[a].shape[0] + 1),
        lambda x, a, b: x[a] * x[b],
        lambda x, a, b: x[a] @ x[b].T,
        lambda x, a, b: np.concatenate([x[a], x, x[b][1:]])[::-2],
        lambda x, a, b: x[a].reshape(-1) * np.arange(x[a].size),
        lambda x, a, b: np.hstack([x[a], np.dstack([x[a], x[b]]).reshape(x[a].shape[0], 8)]),
        lambda x, a, b: x[a][x[a][:, 0] > -0.5],
        lambda x, a, b: np.unique(np.floor(x[a] * 2)) * x.sum(),
        lambda x, a, b: x[np.nonzero(x * a[:, None] > 0)],
        lambda x, a, b: npx.softmax(x[a]) * np.ones((x[a].shape[0], 1)),
    ],
)
def test_value_dependent_sizes_may_be_any_count(function, tier):
    block = assert_graph_matches_eager(function, *map(with_kept_rows, (3, 0, 1, 6)))
    assert len(block.runs) == 1


def test_a_run_time_size_of_one_broadcasts(tier):
    x, three, _ = with_kept_rows(3)
    one = numpy.arange(6) == 2
    batches = (x, three, three), (x, one, three), (x, three, one)
    assert_graph_matches_eager(lambda x, a, b: x[a] * x[b], *batches)


def test_errors_in_a_graph_are_eager_codes_errors(tier):
    block, x = Traced(lambda x, i, a: x[i].sum() + (x[a] + x[:2]).sum()), np.ones((4, 20))
    two = np.array([1, 1, 0, 0], "bool")
    block(x, np.array([0, 3], "int64"), two)
    with pytest.raises(IndexError, match="index 4 is out of bounds") as caught:
        block(x, np.array([0, 4], "int64"), two)
    assert "test_hybridize.py" in caught.value.__notes__[0]
    with pytest.raises(ValueError, match="broadcast"):
        block(x, np.array([0, 3], "int64"), np.ones(4, "bool"))
    assert block(x, np.array([0, -4], "int64"), two).item() == 120


def test_a_changing_axis_stops_being_traced_again(tier):
    block = Traced(lambda x, y: (x * y[:, None]).sum(axis=0) / x.shape[0])
    for rows in 2, 3, 4, 9, 1, 40:
        x, y = draw(rows, 5), draw(rows)
        assert_close(block(np.array(x), np.array(y)), (x * y[:, None]).mean(axis=0))
    assert len(block.runs) == 3
    assert_close(block(np.ones((4, 5)), np.ones(1)), numpy.ones(5))


def test_python_that_uses_a_changing_length_is_always_right():
    def function(x):
        assert isinstance(x.shape[0], int)
        return sum(x[i] * i for i in range(x.shape[0])) * (2 if len(x) > 5 else 1)

    block = Traced(function, strict=True)
    for rows in (*range(2, 9), 4, 7):
        assert block(np.ones(rows)).item() == sum(range(rows)) * (2 if rows > 5 else 1)


def test_python_arguments_and_nested_results():
    block = Traced(lambda pair, *, scale: {"sum": (pair[0] + pair[1]) * scale, "n": (scale, None)})
    for scale in 2.0, 2.5, 2.0, 3.5:
        result = block([np.ones(1), np.zeros(1)], scale=scale)
        assert (result["sum"].item(), result["n"]) == (scale, (scale, None))
    assert len(block.runs) == 2


def test_one_array_passed_twice_is_two_inputs():
    block, x = Traced(lambda a, b: a - b), np.ones(2)
    block(x, x)
    assert block(x, x * 3).tolist() == [-2, -2]


def test_captured_arrays_and_attributes_are_followed():
    class Net(gluon.HybridBlock):
        def forward(self, x):
            return x * self.ours + self.theirs + self.number

    net, outer = Net(), gluon.nn.HybridSequential()
    net.ours, net.theirs, net.number = np.ones(1), numpy.zeros(1, "float32"), 0
    outer.add(net)
    outer.hybridize()
    assert outer(np.ones(1)).item() == outer(np.ones(1)).item() == 1
    net.ours[:] = 2
    assert outer(np.ones(1)).item() == 2
    net.theirs[:] = 10
    assert outer(np.ones(1)).item() == 12
    net.number = 100
    assert outer(np.ones(1)).item() == 112
    net.ours = np.zeros(1)
    assert outer(np.ones(1)).item() == 110


def test_writes_to_inputs_and_captured_arrays_happen_on_every_call(tier):
    total = np.zeros(2)

    def function(x, y):
        x[0] += 1
        total[:] = total + x + y
        return total * 1

    block, x = Traced(function), np.zeros((2, 2))
    results = [block(x[1], np.zeros(2)).tolist() for _ in range(3)]
    assert (results, x.tolist()) == ([[1, 0], [3, 0], [6, 0]], [[0, 0], [3, 0]])
    assert len(block.runs) == 1
    assert block(x[1], x[1]).tolist() == [14, 0]


def test_a_paused_part_has_no_gradient(tier):
    def function(x):
        y = x * 2
        with autograd.pause():
            scale = x * x
            y += 1
        return y * scale

    assert_graph_matches_eager(function, [draw(3)], [draw(3, seed=1)])


def test_random_draws_are_eager_codes_draws(tier):
    def function(x):
        return npx.dropout(x, 0.5, mode="always") + np.random.uniform(size=x.shape)

    runs = []
    for candidate in function, Traced(function):
        mx.random.seed(3)
        runs.append([candidate(np.ones(50)).asnumpy() for _ in range(3)])
    assert_close(runs[1], runs[0], 1e-6)
    assert (runs[0][1] != runs[0][2]).all()


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: x * 2 if x.sum() > 0 else -x, "values with bool"),
        (lambda x: np.array(x.asnumpy() * 2), "values with asnumpy"),
        (lambda x: x * sum(range(len(x[x > 0]))), "length that depends on values"),
    ],
)
def test_reading_values_runs_eagerly_and_warns_once(function, reason):
    block = Traced(function)
    with pytest.warns(UserWarning, match=reason) as caught:
        for values in [1, 2], [-3, 1], [-1, -1]:
            assert_close(block(np.array(values)), function(np.array(values)))
    assert [each.filename for each in caught] == [__file__]
    assert reason in block.explain(np.ones(2))
    with pytest.raises(mx.MXNetError, match=f"test_hybridize.py:.*{reason}"):
        Traced(function, strict=True)(np.ones(2))


def test_children_of_an_eager_block_stay_compiled():
    child = Traced(lambda x: x * 2)
    parent = Traced(lambda x: child(x) if x.item() > 0 else x)
    with pytest.warns(UserWarning, match="runs eagerly"):
        assert [parent(np.array(value)).item() for value in range(1, 6)] == [2, 4, 6, 8, 10]
    assert len(child.runs) == 2


def test_state_kept_on_the_block_or_in_an_argument_is_not_frozen():
    class Running(gluon.HybridBlock):
        total = 0

        def forward(self, x):
            self.total = self.total + x
            return self.total

    running, collector, items = Running(), Traced(lambda x, items: items.append(x * 2)), []
    running.hybridize(strict=True)
    assert [running(np.ones(1)).item() for _ in range(4)] == [1, 2, 3, 4]
    for value in 1, 2, 3:
        collector(np.full(1, value), items)
    assert [each.item() for each in items] == [2, 4, 6]


def test_graphs_nest_in_both_styles_to_second_order(tier):
    class Symbolic(gluon.HybridBlock):
        def __init__(self, inner):
            super().__init__()
            self.inner = inner

        def hybrid_forward(self, F, x):
            return self.inner(x) * x

    net = Traced(lambda x: x[x > 0])
    for _ in range(3):
        net = Traced(Symbolic(net))
        net(np.ones(3))
    for _ in range(2):
        x = variable([1, 2, 3])
        with autograd.record():
            (first,) = autograd.grad(net(x), x, create_graph=True)
        first.backward()
        assert_close(x.grad, [12, 48, 108])


def test_an_unused_output_costs_no_gradient(tier):
    block = Traced(lambda x: (x * 2, np.log(x * 0)))
    for _ in range(2):
        x = variable([1])
        with autograd.record():
            y = block(x)[0]
        y.backward()
        assert x.grad.item() == 2


def test_cached_op(tier):
    a, b = mx.sym.var("a"), mx.sym.var("b")
    op, out = nd.CachedOp(a * b + 1, [("static_alloc", True)]), nd.zeros(2)
    for _ in range(2):
        x = variable([1, 2], nd.array)
        with autograd.record():
            y = op(x, nd.array([3, 4]))
        y.backward()
        assert_close(x.grad, [3, 4])
    assert op(x, x, out=out) is out
    assert_close(out, [2, 5])


def test_optimize_for_traces_at_once():
    block = Traced(lambda x: x + 1)
    block.hybridize(False)
    block.optimize_for(np.ones(2), static_alloc=True)
    assert (block(np.zeros(2)).tolist(), len(block.runs)) == ([1, 1], 1)


def test_threads_make_the_first_call_together(tier):
    net, results, gate = gluon.nn.Dense(3), {}, threading.Barrier(6)
    net.initialize()
    net.hybridize()

    def work(number):
        gate.wait()
        results[number] = [net(np.full((2, 4), number)).asnumpy() for _ in range(5)]

    threads = [threading.Thread(target=work, args=(number,)) for number in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    row = net.weight.data().asnumpy().sum(axis=1)
    assert_close([results[n] for n in range(6)], [[[n * row] * 2] * 5 for n in range(6)])


def test_a_copy_of_a_hybridized_block_has_its_own_weights():
    net = gluon.nn.Dense(1, in_units=1, weight_initializer="ones")
    net.initialize()
    net.hybridize()
    net(np.ones((1, 1)))
    other = copy.deepcopy(net)
    other.weight.set_data([[5]])
    assert [each(np.ones((1, 1))).item() for each in (net, other)] == [1, 5]


def test_reducing_over_a_value_dependent_axis(tier):
    assert_graph_matches_eager(
        lambda x, a, b: npx.softmax(x[a], axis=0), *map(with_kept_rows, (3, 0, 6))
    )
    block = assert_graph_matches_eager(
        lambda x, a, b: x[a].max(axis=0), *map(with_kept_rows, (3, 1))
    )
    with pytest.raises(ValueError, match="length 0"):
        value_and_gradients(block, *with_kept_rows(0))


def test_updating_an_input_spares_whatever_else_holds_its_values(tier):
    def function(x, y, z):
        x *= 2
        y[:] = y[::-1] + 1
        z[:] = x + 1

    block, arrays = Traced(function), [np.arange(64) for _ in range(3)]
    expected = [numpy.arange(64.0) for _ in range(3)]
    for step in range(4):
        kept, before = arrays[0].copy() if step % 2 else None, expected[0].copy()
        block(*arrays)
        function(*expected)
        assert_close([array.asnumpy() for array in arrays], expected)
        assert kept is None or kept.tolist() == before.tolist()


def test_each_device_uses_its_own_parameters():
    net, devices = gluon.nn.Dense(1, in_units=1, use_bias=False), [mx.cpu(0), mx.cpu(1)]
    net.initialize(ctx=devices)
    net.hybridize()
    for _ in range(2):
        with autograd.record():
            outputs = [net(np.full((1, 1), 1 + i, ctx=each)) for i, each in enumerate(devices)]
        autograd.backward(outputs)
        assert [output.device for output in outputs] == devices
        assert [grad.item() for grad in net.weight.list_grad()] == [1, 2]


def test_a_child_that_is_used_without_being_called_is_followed():
    child = gluon.HybridBlock()
    child.scale = 2
    parent = Traced(lambda x: x * child.scale)
    parent.register_child(child)
    assert parent(np.ones(1)).item() == 2
    child.scale = 3
    assert parent(np.ones(1)).item() == 3


def test_an_input_may_take_the_old_contents_of_another(monkeypatch):
    class Countdown(gluon.HybridBlock):
        def forward(self, now, before):
            before[:] = now
            now[:] = now - 1
            return now * 1

    monkeypatch.setenv("OPGRAFT_JIT", "always")
    block, now, before = Countdown(), mx.nd.zeros(1), mx.nd.zeros(1)
    block.hybridize(strict=True)
    for _ in range(5):
        block(now, before)
    assert (now.asscalar(), before.asscalar()) == (-5, -4)
