"""Recording, gradient requests, writes, higher orders and user functions."""

from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest
from support import Traced, assert_close, draw, slope, variable

import opgraft as mx
from opgraft import autograd, nd, np


def test_scopes_nest_and_restore():
    with autograd.record():
        with autograd.pause():
            assert (autograd.is_recording(), autograd.is_training()) == (False, False)
        with autograd.predict_mode():
            assert (autograd.is_recording(), autograd.is_training()) == (True, False)
        assert autograd.is_training()
    assert not autograd.is_recording()
    scope = autograd.record()
    with scope, scope:
        pass
    assert not autograd.is_recording()


def test_write_overwrites_add_accumulates_and_null_has_no_gradient():
    written, added, ignored = (variable([2], grad_req=req) for req in ("write", "add", "null"))
    for _ in range(2):
        with autograd.record():
            y = written * written + added * ignored
        y.backward()
    assert (written.grad.tolist(), added.grad.tolist(), ignored.grad) == ([4], [4], None)


@pytest.mark.parametrize("wrap", [lambda f: f, Traced], ids=["eager", "hybridized"])
def test_zero_gradients_reset_and_unreached_ones_stay(wrap):
    function = wrap(lambda a, b, c, d: a + np.floor(b) + c.detach())
    for _ in range(2):
        arrays = [variable([1.5]) for _ in range(4)]
        for array in arrays:
            array.grad[:] = 7
        with autograd.record():
            y = function(*arrays)
        y.backward()
        assert [array.grad.item() for array in arrays] == [1, 0, 7, 7]


def test_mark_variables_uses_the_given_buffer():
    x, grad = nd.array([1, 2]), nd.zeros(2)
    autograd.mark_variables([x], [grad])
    with autograd.record():
        y = x * x
    autograd.backward([y], [nd.array([1, 10])])
    assert_close(grad, [2, 40])


def test_backward_sees_values_as_they_were_recorded():
    x, shared = variable(numpy.full(2000, 3, "float32")), numpy.full(2000, 2, "float32")
    with autograd.record():
        y = x * x * np.from_dlpack(shared)
    x[:5] = 10
    shared[:] = 0
    y.backward()
    assert_close(x.grad, numpy.full(2000, 12))


@pytest.mark.parametrize("wrap", [lambda f: f, Traced], ids=["eager", "hybridized"])
def test_writes_through_views_are_differentiated(wrap, tier):
    def program(x, np=np):
        table = np.zeros((3, 4), dtype=x.dtype)
        row, tail = table[1], table[1:]
        row[:] = x * x
        tail *= x
        table[0, ::2] = row[:2]
        table[[2, 2], [0, 0]] = x[2:]
        return (table * table).sum() + row.sum()

    function = wrap(program)
    for seed in range(3):
        values = draw(4, seed=seed, dtype="float64")
        x = variable(values)
        with autograd.record():
            y = function(x)
        y.backward()
        assert_close(y, program(values, numpy))
        assert_close(x.grad, slope(lambda v: program(v, numpy), values))


def test_a_variable_stays_one_after_a_recorded_write():
    x = variable([1])
    for expected in 6, 6:
        with autograd.record():
            x *= 2
            y = x * 3
        y.backward()
        assert x.grad.item() == expected


def test_a_view_can_be_a_variable():
    x = nd.array([0, 1, 2, 3]).reshape((2, 2))
    x.attach_grad()
    for _ in range(2):
        with autograd.record():
            y = x[1] * x[1]
        y.backward()
        assert_close(x.grad, [[0, 0], 2 * x[1].asnumpy()])
        x += 1


@pytest.mark.parametrize("wrap", [lambda f: f, Traced], ids=["eager", "hybridized"])
def test_fourth_derivative(wrap, tier):
    function = wrap(lambda x: np.sin(x) * 2)
    for _ in range(2):
        x = variable([0.3, 1.2])
        with autograd.record():
            y = function(x)
            for _ in range(4):
                (y,) = autograd.grad(y, x, create_graph=True)
        assert_close(y, 2 * numpy.sin([0.3, 1.2]))
        assert x.grad.tolist() == [0, 0]


def test_grad_of_an_intermediate_and_of_an_unrelated_array():
    x, unrelated = variable([2]), variable([1])
    with autograd.record():
        h = x * x
        y = h * h
    assert [g.item() for g in autograd.grad(y, [h, x], retain_graph=True)] == [8, 32]
    with pytest.raises(ValueError, match="do not depend on variable 1"):
        autograd.grad(y, [x, unrelated])


def test_second_backward_needs_retain_graph():
    x = variable([2])
    with autograd.record():
        shared = x * x
        first, second = shared * 2, shared * 3
    first.backward()
    for head in first, second:
        with pytest.raises(mx.MXNetError, match="retain_graph"):
            head.backward()


def test_state_from_a_finished_step_is_a_constant():
    w, state = variable([2]), np.ones(1)
    for expected in 1, 2, 4:
        with autograd.record():
            state = state * w
        state.backward()
        assert w.grad.item() == expected


def test_a_long_chain_needs_no_recursion():
    x = variable([1])
    with autograd.record():
        y = x
        for _ in range(20_000):
            y = y + 1
    y.backward()
    assert x.grad.item() == 1


def test_equal_maxima_share_the_gradient_but_not_in_the_classic_api():
    for make, expected in (np.array, [0.5, 0.5, 0]), (nd.array, [1, 1, 0]):
        x = variable([3, 3, 1], make)
        with autograd.record():
            y = x.max()
        y.backward()
        assert_close(x.grad, expected)


def test_a_product_with_zeros_has_a_gradient():
    x = variable([2, 0, 5])
    with autograd.record():
        y = x.prod()
    y.backward()
    assert x.grad.tolist() == [0, 10, 0]


class Cube(autograd.Function):
    def forward(self, x):
        self.save_for_backward(x)
        return x**3

    def backward(self, dy):
        return 3 * self.saved_tensors[0] ** 2 * dy


@pytest.mark.parametrize("wrap", [lambda f: f, Traced], ids=["eager", "hybridized"])
def test_function_keeps_each_calls_state_and_has_a_second_derivative(wrap):
    cube = Cube()
    function = wrap(lambda x: cube(x) + cube(2 * x))
    for value in 1, 2:
        x = variable([value])
        with autograd.record():
            (first,) = autograd.grad(function(x), x, create_graph=True)
        first.backward()
        assert (first.item(), x.grad.item()) == (27 * value**2, 54 * value)


def test_gradient_of_a_lone_variable_comes_in_a_list():
    x = nd.array([1, 2, 3])
    x.attach_grad()
    with autograd.record():
        y = x * x
    assert autograd.grad(y, x)[0].tolist() == [2, 4, 6]


def test_threads_that_add_to_one_gradient_lose_nothing():
    x = np.ones(50_000)
    x.attach_grad("add")

    def work(_):
        with autograd.record():
            y = x * 2
        y.backward()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(400)))
    assert (x.grad == 800).all()


@pytest.mark.parametrize("length", [2, 1000])
def test_get_symbol_repeats_what_was_recorded(length):
    def function(x, y):
        return (mx.nd.exp(x * 2) + y * x).mean()

    x, y = mx.nd.ones(length), mx.nd.ones(length)
    x.attach_grad()
    with autograd.record():
        symbol = autograd.get_symbol(function(x, y))
    assert symbol.list_arguments() == ["var0", "var1"]
    assert_close(symbol.eval(var0=x / 3, var1=y * 5)[0], function(x / 3, y * 5))
    with pytest.raises(mx.MXNetError):
        symbol.eval(var0=mx.nd.ones(3), var1=mx.nd.ones(3))
    with pytest.raises(ValueError, match="not computed inside"):
        autograd.get_symbol(y)
