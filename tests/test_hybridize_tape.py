"""Blocks that record and differentiate by themselves, and outputs that are differentiated apart."""

import functools
import gc
import weakref

import numpy
import pytest
from support import Traced, assert_close, draw, variable

import opgraft as mx
from opgraft import autograd, gluon, nd, np

BATCHES = 3, 3, 4, 5, 6, 7, 2


def agrees(program, function, batches=BATCHES, traces=3, **flags):
    """`program(call, data)` yields the same with `function` and with its graph."""
    block = Traced(function, **{"strict": True, **flags})
    for seed, batch in enumerate(batches):
        data = draw(batch, 4, seed=seed)
        expected, actual = ([x.asnumpy() for x in program(f, data)] for f in (function, block))
        for got, wanted in zip(actual, expected, strict=True):
            assert_close(got, wanted)
    assert traces is None or len(block.runs) == traces


def plainly(call, data):
    yield call(np.array(data))


def and_the_gradient(call, data):
    x = variable(data)
    yield call(x)
    yield x.grad


def then_backward(call, data):
    x = variable(data)
    with autograd.record():
        y = call(x)
        loss = (y * y).sum()
    loss.backward()
    yield from (y, x.grad)


def slope(x):
    with autograd.record():
        y = np.tanh(x * x).mean(axis=0)
    y.backward()
    return x.grad * 2


def saliency(x):
    x.attach_grad()
    return slope(x)


def force(x):
    with autograd.record():
        energy = (np.sin(x) * x).sum()
        return -autograd.grad(energy, [x], create_graph=True)[0]


def constant_force(x):
    with autograd.record():
        (g,) = autograd.grad((x**3).sum(), [x])
        return g * x


def attack(x):
    for _ in range(3):
        x = x.detach()
        x.attach_grad()
        with autograd.record():
            loss = np.log1p(np.exp(x)).mean()
        loss.backward()
        x = x + x.grad
    return x


def twice(x):
    with autograd.record():
        (first,) = autograd.grad(np.exp(x * x).sum(), [x], create_graph=True)
    return autograd.grad(first, [x])[0]


def unrecorded_factor(x):
    with autograd.pause():
        factor = x * 3
    with autograd.record():
        return factor * x


def masked(x):
    with autograd.record():
        loss = (x[x > 0] ** 2).sum()
    loss.backward()
    return loss


@pytest.mark.parametrize(
    ("program", "function"),
    [
        (and_the_gradient, slope),
        (and_the_gradient, saliency),
        (and_the_gradient, twice),
        (and_the_gradient, masked),
        (and_the_gradient, lambda x: x + x.grad),
        (plainly, saliency),
        (plainly, attack),
        (then_backward, force),
        (then_backward, constant_force),
        (then_backward, unrecorded_factor),
        (then_backward, lambda x: attack(x) * x),
    ],
)
def test_a_block_that_differentiates_is_compiled(program, function, tier):
    agrees(program, function)


@pytest.mark.parametrize("function", [force, constant_force, unrecorded_factor])
def test_what_a_block_records_by_itself_can_be_differentiated_afterwards(function):
    def afterwards(call, data):
        x = variable(data)
        call(x).backward()
        yield x.grad

    agrees(afterwards, function)


@pytest.mark.parametrize("dialect", ["1.9", "2.0"])
def test_attaching_to_an_argument_reaches_the_callers_array(dialect, request):
    request.addfinalizer(functools.partial(mx.set_dialect, mx.get_dialect()))
    mx.set_dialect(dialect)

    def computed_first(call, data):
        w = variable(data)
        with autograd.record():
            x = w * 2
            y = call(x)
        y.backward()
        yield from (w.grad, x.grad)

    def attaching(x):
        x.attach_grad()
        return force(x)

    agrees(computed_first, attaching)


def test_a_trace_serves_only_arguments_that_stand_alike_on_the_tape():
    def both(x, y):
        with autograd.record():
            loss = (x * x * y).sum()
        loss.backward()
        return loss

    def variously(call, data):
        for requests in ("write", "write"), ("add", "null"), ("write", "add"), ("null", "write"):
            x, y = (variable(data + i, grad_req=each) for i, each in enumerate(requests))
            for arguments in (x, y), (x, y), (y, x):
                call(*arguments)
            yield from (each.grad for each in (x, y) if each.grad is not None)
        call(x := variable(data), x)
        yield x.grad

    agrees(variously, both, batches=(3, 3), traces=None)


def test_a_gradient_that_is_also_an_argument_is_read_before_it_is_written():
    def aliased(call, data):
        x, y = variable(data), variable(data + 1)
        x.grad[:] = 5
        yield from (call(y, np.ones_like(y)), call(y, np.ones_like(y)), call(x, x.grad), x.grad)

    with pytest.warns(UserWarning, match="runs eagerly"):
        agrees(aliased, lambda x, g: slope(x) + g, batches=(3, 3), traces=None, strict=False)


def test_a_gradient_held_from_before_is_not_the_arguments():
    first = variable(draw(3, 4))
    held = first.grad
    block = Traced(lambda x: x.grad + held * 10, strict=True)
    for x, value in (first, 1), (variable(draw(3, 4)), 2), (variable(draw(3, 4)), 3):
        x.grad[:] = value
        assert_close(block(x), numpy.full((3, 4), 10 + value))


def test_a_walk_that_leaves_the_call_runs_eagerly():
    def derived(call, data):
        for is_derived in False, False, True:
            x = variable(data)
            with autograd.record():
                yield call(x, (x if is_derived else variable(data)) * 3)

    def total(x, y):
        return autograd.grad((x * y).sum(), [x], retain_graph=True)[0]

    with pytest.warns(UserWarning, match="recorded before the call"):
        agrees(derived, total, batches=(3, 3), traces=None, strict=False)


def test_a_result_that_was_differentiated_inside_is_a_constant_in_the_next_step():
    def carried(call, data):
        x = variable(data)
        with autograd.record():
            loss = call(x)
        with autograd.record():
            product = loss * x
        product.backward()
        yield x.grad
        with pytest.raises(mx.MXNetError, match=r"retain_graph"):
            call(x).backward()

    agrees(carried, masked, traces=6)


class Learner(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.net, self.runs = gluon.nn.HybridSequential(), []
        self.net.add(gluon.nn.Dense(5), gluon.nn.BatchNorm(), gluon.nn.Dense(1))
        self.trainer = None

    def forward(self, x):
        self.runs.append(None)
        with autograd.record():
            loss = nd.square(self.net(x) - 1).mean()
        loss.backward()
        if self.trainer is not None:
            self.trainer.step(1)
        return loss


@pytest.mark.parametrize("steps_inside", [False, True])
def test_training_with_backward_inside_the_block(steps_inside, tier):
    def trained(is_hybrid):
        mx.random.seed(0)
        learner = Learner()
        learner.initialize()
        learner.net(nd.ones((2, 4)))
        learner.hybridize(is_hybrid, strict=True)
        trainer = gluon.Trainer(learner.collect_params(), "sgd", {"momentum": 0.9})
        learner.trainer = trainer if steps_inside else None
        for step in range(6):
            trainer.set_learning_rate(0.1 / (step + 1))
            learner(nd.array(draw(8, 4, seed=step)))
            if not steps_inside:
                trainer.step(1)
        return len(learner.runs), [each.data() for each in learner.collect_params().values()]

    expected = trained(False)[1]
    runs, actual = trained(True)
    assert runs == (3 if steps_inside else 1)  # It makes the states, and finds what changes.
    for got, wanted in zip(actual, expected, strict=True):
        assert_close(got, wanted.asnumpy())


def test_unrelated_outputs_are_differentiated_one_after_the_other(tier):
    def in_turn(call, data):
        x = variable(data)
        with autograd.record():
            outputs = call(x)
        for output in outputs:
            output.backward()
            yield x.grad.copy()
        with pytest.raises(mx.MXNetError, match="retain_graph"):
            outputs[0].backward()

    agrees(in_turn, lambda x: (x * x, x, np.sin(x), np.exp(x).sum()))


def test_outputs_with_a_common_part_are_released_together():
    def parted(x):
        hidden = np.tanh(x)
        return hidden * 2, hidden + 1

    block = Traced(parted)
    for _ in range(2):
        with autograd.record():
            first, second = block(variable(draw(3)))
        first.backward()
        with pytest.raises(mx.MXNetError, match="retain_graph"):
            second.backward()


def test_saved_values_go_once_every_output_is_differentiated():
    block = Traced(lambda x: (x * x, np.sin(x), x > 0))
    for _ in range(2):
        x = variable(draw(300))
        with autograd.record():
            outputs = block(doubled := x * 2)
        saved = weakref.ref(doubled._array.data)
        del doubled
        autograd.backward(outputs[0], retain_graph=True)
        autograd.backward(outputs[:2])
    gc.collect()
    assert saved() is None


def hidden_and_loss(x):
    hidden = np.tanh(x)
    left, right = np.split(hidden * x, 2, axis=1)
    return hidden, left, (left * right).sum() + (hidden**3).sum(), hidden


def test_gradient_of_one_output_in_another(tier):
    def among_outputs(call, data):
        x = variable(data)
        with autograd.record():
            hidden, left, loss, same = call(x)
            loss = loss + np.cos(same).sum()
        yield from autograd.grad(loss, [hidden, left, x, same], retain_graph=True)
        with autograd.record():
            grads = autograd.grad(loss, [hidden, left, x], create_graph=True)
            norm = sum((grad * grad).sum() for grad in grads)
        yield from autograd.grad(norm, [hidden, left, x])

    agrees(among_outputs, hidden_and_loss)


def test_a_gradient_attached_to_an_output_counts_its_uses_inside(request):
    request.addfinalizer(functools.partial(mx.set_dialect, mx.get_dialect()))
    mx.set_dialect("2.0")

    def watched(call, data):
        x = variable(data)
        with autograd.record():
            hidden, _, loss, _ = call(x)
            hidden.attach_grad()
        loss.backward()
        yield from (hidden.grad, x.grad)

    agrees(watched, hidden_and_loss)


def test_an_output_that_was_overwritten_unrecorded_keeps_its_place():
    def rounded(x):
        y = x * x
        z = np.sin(y) * x
        with autograd.pause():
            y[:] = np.round(y)
        return y, z * y

    def in_the_first(call, data):
        with autograd.record():
            y, z = call(variable(data))
            (first,) = autograd.grad(z, [y], create_graph=True)
        yield from (first, *autograd.grad(first, [y]))

    agrees(in_the_first, rounded)


def test_only_the_outputs_that_backward_went_through_become_constants():
    def outputs(x):
        hidden = np.tanh(x)
        return hidden * 2, hidden, hidden + 1, x * x

    block, data = Traced(outputs, strict=True), draw(3)
    for _ in range(3):
        with autograd.record():
            loss, hidden, sibling, apart = block(x := variable(data))
        loss.backward()
        autograd.grad(apart, [x])
        with autograd.record():
            products = [each * x for each in (hidden, sibling, apart)]
        products[0].backward()
        assert_close(x.grad, numpy.tanh(data))
        for product in products[1:]:
            with pytest.raises(mx.MXNetError, match="retain_graph"):
                product.backward()


def test_results_that_are_arguments_or_their_gradients_stay_so():
    def handing_back(x):
        x.attach_grad()
        with autograd.record():
            y = x * x
        return y, y, x, x.grad

    def later(call, data):
        y, same, x, grad = call(np.array(data))
        y.backward()
        same += 1
        yield from (y, x.grad, grad)

    agrees(later, handing_back)


def attached_inside(x, _):
    hidden = x * 2
    hidden.attach_grad()
    with autograd.record():
        return hidden * hidden, hidden.grad


def attached_by_another_name(x, same):
    with autograd.record():
        y = x * x
    same.attach_grad()
    return y, same.grad


@pytest.mark.parametrize("function", [attached_inside, attached_by_another_name])
def test_gradients_that_a_graph_could_not_keep_track_of_run_eagerly(function):
    def later(call, data):
        x = variable(data)
        before, (y, grad) = x.grad, call(x, x)
        y.backward()
        yield from (before, grad)

    with pytest.warns(UserWarning, match="runs eagerly"):
        agrees(later, function, traces=None, strict=False)


def test_a_function_is_differentiated_inside():
    class Cube(autograd.Function):
        def forward(self, x):
            self.save_for_backward(x)
            return x**3

        def backward(self, grad):
            return 3 * grad * self.saved_tensors[0] ** 2

    def through(x):
        with autograd.record():
            loss = (Cube()(x) * x).sum()
        loss.backward()
        return loss

    agrees(and_the_gradient, through)
