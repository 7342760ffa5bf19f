"""The quick ways through a training step notice whatever changes between steps."""

import numpy
import pytest
from support import Traced, assert_close, draw, variable

import opgraft as mx
from opgraft import autograd, gluon, np

STEPS = 24  # By then an update is native code.


def trained(name, disturb, *, is_by_weight):
    """The weights, and what `disturb` gave. The reference updates each by the plain rule."""
    parameters = [gluon.Parameter(f"p{i}", shape=(3, 1 + i % 2)) for i in range(4)]
    for i, parameter in enumerate(parameters):
        parameter.initialize()
        parameter.set_data(draw(*parameter.shape, seed=i))
    kind = base = mx.optimizer.Optimizer.opt_registry[name]
    if is_by_weight:
        kind = type("ByWeight", (base,), {"step": lambda *args: base.step(*args)})
    schedule = mx.lr_scheduler.FactorScheduler(3, 0.9, base_lr=0.05)
    trainer, kept = gluon.Trainer(parameters, kind(lr_scheduler=schedule, wd=0.01)), []
    for step in range(STEPS):
        used = disturb(step, parameters, kept) or parameters
        with autograd.record():
            loss = sum((parameter.data() ** 2).sum() for parameter in used)
        loss.backward()
        trainer.step(1 + step % 2, ignore_stale_grad=True)
    counts = dict(trainer.optimizer._index_update_count)
    return [parameter.data() for parameter in parameters] + kept, counts


def nothing(step, parameters, kept):
    pass


def new_multipliers(step, parameters, kept):
    if step == 15:
        parameters[1].lr_mult, parameters[2].wd_mult = numpy.array(0.25), 0


def one_left_out(step, parameters, kept):
    return parameters[1:] if step in (12, 17) else None


def a_copy_held(step, parameters, kept):
    if step > 12:
        kept.append(parameters[step % 4].data().copy())


def memory_shared(step, parameters, kept):
    if step == 15:
        kept.append(numpy.from_dlpack(parameters[2].data()))


@pytest.mark.parametrize("name", ["sgd", "adam", "nadam", "lars", "ftml"])
@pytest.mark.parametrize(
    "disturb", [nothing, new_multipliers, one_left_out, a_copy_held, memory_shared]
)
def test_weights_updated_together_are_as_if_updated_singly(name, disturb):
    together, counts = trained(name, disturb, is_by_weight=False)
    singly, expected_counts = trained(name, disturb, is_by_weight=True)
    assert counts == expected_counts
    for got, wanted in zip(together, singly, strict=True):
        assert_close(got, wanted, 1e-4)


def summed(optimizer, disturb=lambda step: None):
    """Three weights that start at 0 and always have a gradient of 1."""
    parameters = [gluon.Parameter(f"p{i}", shape=(1,), init="zeros") for i in range(3)]
    for parameter in parameters:
        parameter.initialize()
    trainer = gluon.Trainer(parameters, optimizer)
    for step in range(STEPS):
        disturb(step)
        with autograd.record():
            loss = sum(parameter.data() for parameter in parameters)
        loss.backward()
        trainer.step(1)
    return [parameter.data().asscalar() for parameter in parameters]


def test_a_rate_of_a_subclass_is_asked_for_each_weight():
    class Layered(mx.optimizer.SGD):
        def _get_lr(self, index):
            return 0.5**index

    assert summed(Layered()) == [-24, -12, -6]


@pytest.mark.parametrize("is_on_the_object", [True, False])
def test_so_is_one_that_is_put_in_later(is_on_the_object, monkeypatch):
    optimizer = mx.optimizer.SGD(learning_rate=1)

    def disturb(step):
        if step == 20:
            owner = optimizer if is_on_the_object else mx.optimizer.Optimizer
            monkeypatch.setattr(owner, "_get_lr", lambda *args: args[-1])

    assert summed(optimizer, disturb) == [-20, -24, -28]


def test_a_number_that_is_changed_in_place_is_followed():
    optimizer = mx.optimizer.SGD(learning_rate=1, momentum=numpy.array(1.0))

    def disturb(step):
        optimizer.momentum *= step < 20

    assert summed(optimizer, disturb) == [-sum(range(21)) - 4] * 3


@pytest.mark.parametrize("grad_req", ["write", "add"])
def test_one_graphs_backward_sums_for_a_variable_that_it_is_given_twice(grad_req):
    block = Traced(lambda a, b: (a * b * b).sum())
    x, y = variable([1, 2], grad_req=grad_req), variable([3, 4], grad_req=grad_req)
    for other, wanted in [(y, [9, 16])] * 6 + [(x, [3, 12])] * 6:
        x.grad[:] = 0
        with autograd.record():
            total = block(x, other)
        total.backward()
        assert x.grad.tolist() == wanted


def test_one_graphs_backward_releases_and_refuses_as_any_other():
    block, x = Traced(lambda a, b: (a * b).sum()), variable([1, 2])
    for _ in range(6):
        with autograd.record():
            total = block(x, np.ones(2))
        total.backward(retain_graph=True)
        total.backward()
        with pytest.raises(mx.MXNetError, match=r"released|not in a computational graph"):
            total.backward()
    with autograd.record():
        total = block(x, np.array(numpy.asarray(x * 2)))
    with pytest.raises(mx.MXNetError, match="incomplete"):
        total.backward()


def test_a_repeated_call_follows_the_modes_and_the_kinds_of_its_arguments():
    block = Traced(lambda x: x * (2 + autograd.is_training() + 2 * autograd.is_recording()))
    table = np.arange(8.0).reshape(2, 4)
    arguments = table[0].copy(), table[1], table[:, ::2], table[0].astype("float64"), mx.nd.ones(4)
    scopes = {2: autograd.pause(), 3: autograd.train_mode(), 5: autograd.record()}
    for _ in range(5):
        for x in arguments:
            for factor, scope in scopes.items():
                with scope:
                    result = block(x)
                assert (type(result), result.dtype) == (type(x), x.dtype)
                assert result.tolist() == (x * factor).tolist()
