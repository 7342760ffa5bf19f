"""No gradient is cut by accident: it is kept, or differentiating raises."""

import copy
import inspect
import math
import pickle
import time

import numpy
import pytest
from scipy import signal, stats
from support import Traced, assert_close, variable

import opgraft as mx
from opgraft import autograd, nd, np


def stored(p):
    table = numpy.zeros(2)
    table[0] = p[0]
    return table.sum()


def added_in_place(p):
    table = numpy.zeros(2, "float32")
    table += p
    return table.sum()


IMPLICIT_READS = {
    "asarray": lambda p: numpy.asarray(p * 2).sum(),
    "array of elements": lambda p: numpy.array([p[0], p[1]]).sum(),
    "float": lambda p: float(p.sum()),
    "complex": lambda p: complex(p[0]).real,
    "math": lambda p: math.exp(p[0]),
    "NumPy scalar": lambda p: numpy.float64(p[0]),
    "stored": stored,
    "added in place": added_in_place,
    "copyto": lambda p: numpy.copyto(numpy.zeros(2), p) or 0,
    "fromiter": lambda p: np.fromiter(p, float).sum(),
    "scipy.stats": lambda p: stats.norm.logpdf(0.3, p[0], p[1]),
    "scipy.signal": lambda p: signal.detrend(p).sum(),
    "DLPack": lambda p: numpy.from_dlpack(p * 2).sum(),
    "pickle": lambda p: pickle.loads(pickle.dumps(p)).sum(),
}


@pytest.mark.parametrize("route", IMPLICIT_READS)
def test_an_implicit_read_is_refused_with_its_line(route):
    p, read = variable([1.5, 2]), IMPLICIT_READS[route]
    with autograd.record():
        loss = read(p) + (p * p).sum()
    lines, first = inspect.getsourcelines(read)
    numbers = "|".join(map(str, range(first, first + len(lines))))
    with pytest.raises(mx.MXNetError, match=f"test_cut_gradients.py:({numbers}),"):
        loss.backward()
    assert not p.grad.any()
    with autograd.record():  # The next step is not held to account.
        loss = (p * p).sum()
    loss.backward()
    assert p.grad.tolist() == [3, 4]


def test_a_variable_that_reaches_the_loss_only_through_a_read():
    p, q = variable([1.0]), variable([2.0])
    with autograd.record():
        loss = q * math.exp(p[0])
    with pytest.raises(mx.MXNetError, match="float"):
        loss.backward()
    with pytest.raises(mx.MXNetError, match="float"):
        autograd.grad(loss, p)
    assert_close(autograd.grad(loss, q)[0], [math.e])


def test_a_loss_with_no_gradient_left_names_the_read():
    p = variable([1.0])
    with autograd.record():
        loss = np.array(math.exp(p[0]))
    with pytest.raises(mx.MXNetError, match=r"float\(\) took .*test_cut_gradients.py"):
        loss.backward()


def test_a_read_inside_a_hybridized_block():
    block, p = Traced(lambda x: x * math.exp(x[0])), variable([1.0, 2])
    with autograd.record(), pytest.warns(UserWarning, match="reads an array"):
        first = block(p)
    with autograd.record():
        second = block(p)
    for loss in first, second:
        with pytest.raises(mx.MXNetError, match="float"):
            loss.backward()


def test_a_read_counts_for_each_loss_that_was_finished_after_it():
    p = variable([1.0])
    with autograd.record():
        early = p * 3
        late = p * math.exp(p[0])
        early.backward()
        with pytest.raises(mx.MXNetError, match="float"):
            late.backward()


def test_a_read_counts_in_a_later_scope_that_goes_on_with_the_work():
    p = variable([1.0])
    with autograd.record():
        hidden = p * 3
        factor = math.exp(hidden[0])
    with autograd.record():
        loss = hidden * factor
    with pytest.raises(mx.MXNetError, match="float"):
        loss.backward()


CONSTANTS = {
    "item": lambda p: p[0].item(),
    "asnumpy": lambda p: p.asnumpy()[0],
    "asscalar": lambda p: p[:1].as_nd_ndarray().asscalar(),
    "tolist": lambda p: p.tolist()[0],
    "detach": lambda p: float(p.detach()[0]),
    "stop_gradient": lambda p: float(mx.npx.stop_gradient(p)[0]),
    "formatted": lambda p: float(f"{p[0]:.1f}"),
    "int": lambda p: int(p[0]),
    "a step": lambda p: float(np.floor(p[0])),
    "a count": lambda p: float((p.as_nd_ndarray() > 0).sum()),
    "a position": lambda p: float(p.argmax() + 1.0),
}


@pytest.mark.parametrize("route", CONSTANTS)
def test_an_explicit_read_or_a_step_is_a_constant(route):
    p = variable([2, 3])
    with autograd.record():
        loss = p * CONSTANTS[route](p)
    loss.backward()
    assert p.grad.tolist() == [2, 2]


def test_a_read_under_pause_is_a_constant():
    p = variable([2.0])
    with autograd.record():
        with autograd.pause():
            factor = float(p[0])
        loss = p * factor
    loss.backward()
    assert p.grad.tolist() == [2]


def test_finished_losses_may_be_logged():
    p, log = variable([2.0]), []
    with autograd.record():
        for _ in range(2):
            losses = []
            for scale in 1, 2:
                losses.append((p * p * scale).sum())
                log.append(float(losses[-1]))
            log.append(float(p[0]))
            autograd.backward(losses)
    assert (log, p.grad.tolist()) == ([4, 8, 2] * 2, [12])


def test_many_reads_of_a_long_computation_take_linear_time():
    def seconds(steps):
        hidden, start = variable([0.5]), time.process_time()
        with autograd.record():
            for _ in range(steps):
                hidden = np.tanh(hidden)
                float(hidden.sum())
        return time.process_time() - start

    assert seconds(5000) < 30 * seconds(500)


@pytest.mark.parametrize("make", [np.array, nd.array])
@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_keeps_the_gradient(duplicate, make):
    p = variable([1, 2], make)
    with autograd.record():
        twin = duplicate(p)
        loss = twin * p
    loss.backward()
    twin[:] = 0
    assert (type(twin), p.tolist(), p.grad.tolist()) == (type(p), [1, 2], [2, 4])


@pytest.mark.parametrize("second", [autograd.grad, lambda head, _x: head.backward()])
@pytest.mark.parametrize("first", [autograd.grad, lambda head, _x: head.backward()])
def test_a_second_walk_through_released_results_raises(first, second):
    x = variable([1, 2])
    with autograd.record():
        squares = x * x
        first(squares[0] + x.sum(), x)
        with pytest.raises(mx.MXNetError, match="retain_graph"):
            second(squares[1] + x.sum(), x)


def test_rows_of_a_jacobian_in_scopes_of_their_own():
    x = variable([1, 2])
    with autograd.record():
        squares = x * x

    def row(i, **options):
        with autograd.record():
            return autograd.grad(squares[i] + x.sum(), x, **options)[0].tolist()

    assert [row(0, retain_graph=True), row(1)] == [[3, 1], [1, 5]]
    with pytest.raises(mx.MXNetError, match="retain_graph"):
        row(0)


def test_a_step_starts_from_the_state_that_the_last_one_left():
    weight, hidden = variable([2.0]), np.ones(1)
    for _ in range(3):
        with autograd.record():
            hidden = hidden * weight
        hidden.backward()
    assert (hidden.item(), weight.grad.item()) == (8, 4)


def test_halves_that_are_used_many_times_add_up_in_single_precision():
    x = variable(numpy.ones(1, "float16"))
    with autograd.record():
        hidden = x * 1
        uses = np.stack([*[hidden] * 3000, *[x] * 3000])
    uses.backward()
    assert (x.grad.dtype, x.grad.item()) == ("float16", 6000)


# Gradients that users write.


def second_derivative(function, at=2.0):
    x = variable([at], nd.array)
    with autograd.record():
        (first,) = autograd.grad(function(x), x, create_graph=True)
    first.backward()
    return x.grad.asscalar()


def as_custom_op(forward, backward):
    class Operator(mx.operator.CustomOp):
        def forward(self, is_train, req, in_data, out_data, aux):
            self.assign(out_data[0], req[0], forward(in_data[0]))

        def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
            self.assign(in_grad[0], req[0], backward(out_grad[0], in_data[0]))

    return with_operator(Operator)


def with_operator(operator):
    @mx.operator.register("under_test")
    class Prop(mx.operator.CustomOpProp):
        def create_operator(self, ctx, shapes, dtypes):
            return operator()

    return lambda x: nd.Custom(x, op_type="under_test")


def as_function(forward, backward):
    class Function(autograd.Function):
        def forward(self, x):
            self.save_for_backward(x)
            return forward(x)

        def backward(self, grad):
            return backward(grad, *self.saved_tensors)

    return lambda x: Function()(x)


def as_decorated(forward, backward):
    operator = mx.custom_op(name="under_test")(lambda x: forward(x))
    operator.gradient(lambda grad, x: backward(grad, x))
    return operator


KINDS = [as_custom_op, as_function, as_decorated]


@pytest.mark.parametrize("at", [0.0, 2.0])
@pytest.mark.parametrize("kind", KINDS)
def test_no_second_derivative_through_a_number_that_forward_kept(kind, at):
    kept = {}

    def forward(x):
        kept["x"] = x.item()
        return x**3

    with pytest.raises(NotImplementedError, match="no second derivative"):
        second_derivative(kind(forward, lambda grad, x: 3 * kept["x"] * x * grad), at)
    assert kept == {"x": at}


@pytest.mark.parametrize("kind", KINDS)
def test_second_derivative_with_true_constants_and_a_forward_in_numpy(kind):
    scale = 0.5

    def forward(x):
        return nd.array(scale * x.asnumpy() ** 3)

    assert second_derivative(kind(forward, lambda grad, x: 3 * scale * x * x * grad)) == 6


@pytest.mark.parametrize("kind", [as_function, as_decorated])
def test_a_gradient_function_that_returns_nothing(kind):
    x = variable([1.0])
    with autograd.record():
        forgetful, zero = (kind(np.sin, lambda *_, r=result: r)(x) for result in (None, (None,)))
    zero.backward()
    assert x.grad.tolist() == [0]
    with pytest.raises(TypeError, match="returned nothing"):
        forgetful.backward()


def test_a_custom_op_that_returns_its_gradient():
    class Returning(mx.operator.CustomOp):
        def forward(self, is_train, req, in_data, out_data, aux):
            self.assign(out_data[0], req[0], in_data[0])

        def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
            return out_grad[0]

    with autograd.record():
        result = with_operator(Returning)(variable([1.0], nd.array))
    with pytest.raises(mx.MXNetError, match="wrote none"):
        result.backward()


def test_a_function_writes_to_its_input(tier):
    def doubled(x):
        x *= 2
        return x + 1

    def model(x):
        hidden = x + 1
        return as_function(doubled, lambda grad, _x: 2 * grad)(hidden), hidden

    for function in model, *[Traced(model, strict=True)] * 3:
        x = variable([1, 2])
        with autograd.record():
            result, hidden = function(x)
        result.backward()
        assert [each.tolist() for each in (result, hidden, x.grad)] == [[5, 7], [4, 6], [2, 2]]
