"""Traced code that reaches beyond its arguments: a graph follows it, or says that it cannot."""

import random

import numpy
import pytest
from support import Traced, assert_close, variable

import opgraft as mx
from opgraft import autograd, gluon, np


def ones(count=2):
    return variable(numpy.ones(count, "float32"))


class Scale(autograd.Function):
    def __init__(self, factor):
        self.factor = factor

    def forward(self, x):
        return x * self.factor

    def backward(self, grad):
        return grad * self.factor


def scale_by_closure(x):
    factor = x.sum().detach()

    class Closed(autograd.Function):
        def forward(self, x):
            return x * factor

    return Closed()(x)


def seeded(x):
    mx.random.seed(3)
    return x + np.random.uniform(size=2)


def forgiving(x):
    try:
        return x[(3 - x[:1]).astype("int32")]
    except IndexError:
        return -x


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: Scale(x.sum().detach())(x), "other than as an argument"),
        (scale_by_closure, "other than as an argument"),
        (seeded, "seeds"),
        (forgiving, "catches an error"),
        (lambda x: x * np.array(numpy.random.rand(2)), "calls RandomState.rand"),
    ],
)
def test_what_a_graph_cannot_repeat_runs_eagerly(function, reason):
    def results(call):
        numpy.random.seed(0)
        for value in 1, 2, 3:
            x = variable(numpy.full(2, value, "float32"))
            yield call(x).tolist()

    with pytest.warns(UserWarning, match=reason):
        actual = list(results(Traced(function)))
    assert actual == list(results(function))


def test_strict_block_refuses_python_random_numbers():
    block = Traced(lambda x: x * random.random(), strict=True)
    block(ones())  # One draw may be part of setting up.
    with pytest.raises(mx.MXNetError, match=r"calls Random\.random"):
        block(ones())


def test_recorded_write_to_an_argument_is_compiled(tier):
    def double(x):
        x *= 2
        return x + 1

    block = Traced(double, strict=True)
    for _ in range(3):
        x = ones()
        with autograd.record():
            h = x * 1
            total = block(h) + h
        total.backward()
        assert_close(x.grad, [4, 4])
    assert len(block.runs) == 1


def test_running_total_on_the_block_is_compiled(tier):
    class Total(gluon.HybridBlock):
        def forward(self, x):
            self.total += x
            return self.total * 1

    block = Total()
    block.total = np.zeros(1)
    block.hybridize(strict=True)
    assert [block(np.ones(1)).item() for _ in range(4)] == [1, 2, 3, 4]


def test_deleted_layer_leaves_the_graph_and_the_parameters():
    block = Traced(lambda x: block.head(x) if hasattr(block, "head") else x)
    block.head = gluon.nn.Dense(3, flatten=False)
    block.initialize()
    assert block(ones()).shape == (3,)
    del block.head
    assert block(ones()).shape == (2,)
    assert len(block.collect_params()) == 0


def test_gradient_of_a_parameter_is_followed_when_it_is_replaced():
    weight = gluon.Parameter(shape=2)
    weight.initialize()
    block = Traced(lambda x: x + weight.grad(), strict=True)
    for value, request in enumerate(["write", "add", "write"]):
        weight.grad_req = request
        weight.grad()[:] = value
        assert_close(block(np.zeros(2)), [value, value])


def test_function_sees_the_mode_that_the_block_set():
    class InTraining(autograd.Function):
        def forward(self, x):
            return x * autograd.is_training()

    def predict(x):
        with autograd.predict_mode():
            return InTraining()(x)

    block = Traced(predict, strict=True)
    with autograd.train_mode():
        assert [block(np.ones(1)).item() for _ in range(2)] == [0, 0]


def test_outputs_keep_their_devices():
    block = Traced(lambda x: (x.to_device(mx.cpu(1)), x + 1), strict=True)
    for _ in range(2):
        assert [y.device for y in block(ones())] == [mx.cpu(1), mx.cpu(0)]


def test_array_replaced_in_a_list_on_the_block(tier):
    block = Traced(lambda x: x * block.scales[0], strict=True)
    block.scales = [None]
    for value in 2, 3:
        block.scales[0] = np.full(2, value)
        assert [block(ones()).tolist() for _ in range(2)] == [[value, value]] * 2
    assert len(block.runs) == 2


def test_state_kept_in_a_dict_on_the_block_is_compiled():
    def accumulate(x):
        block.memory["total"] = block.memory.get("total", 0) + x
        return block.memory["total"]

    block = Traced(accumulate, strict=True)
    block.memory = {}
    assert [block(np.ones(1)).item() for _ in range(4)] == [1, 2, 3, 4]


def test_first_call_that_initializes_from_data_is_not_replayed(tier):
    def centre(x):
        if not block.is_ready:
            block.mean.set_data(x)
            block.is_ready = True
        return x - block.mean.data()

    block = Traced(centre, strict=True)
    block.mean, block.is_ready = gluon.Parameter(shape=1), False
    block.initialize()
    assert [block(np.array([value])).item() for value in (1, 2, 3, 4)] == [0, 1, 2, 3]
    assert len(block.runs) == 2


def test_attribute_changed_in_place_from_outside():
    block = Traced(lambda x: x * float(block.schedule[0]))
    block.schedule = numpy.zeros(1)
    for value in 1, 2:
        block.schedule += 1
        assert block(np.ones(1)).item() == value


TEMPERATURE = 1


class Stepping(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.reset()
        self.hybridize()

    def reset(self):
        self.steps = 0

    @property
    def progress(self):
        return self.steps


class WarmUp(Stepping):
    def forward(self, x):
        self.steps += 1
        return x * self.progress


class Counting(Stepping):
    def forward(self, x):
        self.steps += 1
        return x


def test_a_count_that_any_method_reads_is_kept_up():
    used, counted = WarmUp(), Counting()
    assert [used(counted(mx.np.ones(1))).item() for _ in range(4)] == [1, 2, 3, 4]
    assert counted.progress == 4


def test_globals_enclosed_variables_and_settings_in_lists_are_watched(monkeypatch):
    shift, traces = 0, 0

    class Scaled(gluon.HybridBlock):
        @mx.util.use_np
        def forward(self, x):
            nonlocal traces
            traces += 1
            return x * self.scales[0] / TEMPERATURE + shift

    block = Scaled()
    block.scales = [8]
    block.hybridize()

    def twice():
        return {block(mx.np.ones(1)).item() for _ in range(2)}

    assert twice() == {8}
    monkeypatch.setitem(globals(), "TEMPERATURE", 2)
    assert twice() == {4}
    shift = 1
    assert twice() == {5}
    block.scales[0] = 4
    assert twice() == {3}
    assert traces == 4


@pytest.mark.filterwarnings("ignore:Traced runs eagerly")
@pytest.mark.parametrize("second", [lambda y: y, lambda y: y[:1]], ids=["twice", "a view"])
@pytest.mark.parametrize("is_captured", [False, True])
def test_the_traced_call_differentiates_a_write_to_shared_memory(second, is_captured):
    def results(prepare):
        x = variable([1, 2])
        with autograd.record():
            y = x * 1

            def function(a, b):
                b *= 3
                c = (y if is_captured else a) * 1
                a += 1
                return c * b

            total = prepare(function)(y, second(y)).sum() + y.sum()
        total.backward()
        return [each.tolist() for each in (total, y, x.grad)]

    assert results(Traced) == results(lambda function: function)
