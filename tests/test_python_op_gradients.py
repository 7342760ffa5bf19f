"""The gradients of `@custom_op` operators."""

import numpy
import pytest
import scipy.special
from support import Traced, assert_close, assert_graph_matches_eager, draw, variable

import opgraft as mx
from opgraft import autograd
from opgraft.test_utils import check_op

pytestmark = pytest.mark.usefixtures("device")
X, Y = draw(2, 3, dtype="float64"), draw(2, 3, seed=1, dtype="float64")


@pytest.fixture(params=["eager", "never", "always"], ids=["eager", "interpreted", "compiled"])
def prepare(request, monkeypatch):
    """Turns a function of one array into one that runs in the tier under test."""
    if request.param == "eager":
        return lambda function: function
    monkeypatch.setenv("OPGRAFT_JIT", request.param)

    def traced(function):
        block = Traced(function, strict=True)
        with autograd.record():
            block(variable(Y))
        return block

    return traced


def derivative(function, order=1):
    x = variable(X)
    with autograd.record():
        y = function(x)
        for _ in range(order - 1):
            (y,) = autograd.grad(y, x, create_graph=True)
    y.backward()
    return x.grad


def host_sine():
    return mx.custom_op(lambda x: numpy.sin(x), name="host_sine", numpy=True)


@pytest.mark.parametrize("is_numpy", [False, True])
def test_gradient_in_opgraft_ops_gives_higher_orders(is_numpy, prepare):
    sine = mx.custom_op(lambda x: numpy.sin(x), name="own_sine", numpy=is_numpy)
    sine.gradient(lambda grad, x: grad * mx.np.cos(x))
    function = prepare(lambda x: sine(2 * x))
    expected = [2 * numpy.cos(2 * X), -4 * numpy.sin(2 * X), -8 * numpy.cos(2 * X)]
    for order, wanted in enumerate(expected, 1):
        assert_close(derivative(function, order), wanted, 1e-12)


def test_gradient_may_use_the_output_and_the_operator_itself(prepare):
    growth = mx.custom_op(lambda x, rate=1: numpy.exp(rate * x), name="growth", numpy=True)
    for rule in lambda g, out, rate: g * rate * out, lambda x, g, rate: g * rate * growth(x, rate):
        growth.gradient(rule)
        function = prepare(lambda x: growth(x, rate=3))
        assert_close(derivative(function, 2), 9 * numpy.exp(3 * X), 1e-12)


@pytest.mark.parametrize(
    ("rule", "is_numpy"),
    [
        (lambda g, x: g * numpy.cos(x), True),
        (lambda g, x: g * mx.np.array(numpy.cos(x.asnumpy()), dtype="float64"), False),
        (lambda g, x: numpy.asarray(g) * numpy.cos(numpy.asarray(x)), False),
    ],
)
def test_gradient_in_numpy_gives_the_first_order_and_refuses_the_second(rule, is_numpy, prepare):
    sine = host_sine()
    sine.gradient(rule, numpy=is_numpy)
    function = prepare(lambda x: sine(x) + x * x)
    assert_close(derivative(function), numpy.cos(X) + 2 * X, 1e-12)
    with pytest.raises(NotImplementedError, match=r"host_sine.*opgraft ops"):
        derivative(function, 2)


def test_attached_gradient_replaces_that_of_the_ops_and_is_fused(prepare):
    runs = []

    @mx.custom_op
    def rounded(x):
        return mx.np.floor(x)

    @rounded.gradient
    def rounded(grad):
        runs.append(None)
        return grad * 3

    function = prepare(lambda x: rounded(x) * x)
    for _ in range(4):
        assert_close(derivative(function), 3 * X + numpy.floor(X))
    if isinstance(function, Traced):
        assert len(runs) == 1
        assert not any(
            node.op.opaque
            for node in function._hybrid.made.cache._traces.popitem()[1][
                0
            ].graph_op.forward.graph.nodes
        )


def test_gradient_attached_later_reaches_a_hybridized_block(prepare):
    doubled = mx.custom_op(lambda x: x * 2, name="doubled")
    function = prepare(doubled)
    assert_close(derivative(function), numpy.full((2, 3), 2))
    doubled.gradient(lambda grad: -grad)
    assert_close(derivative(function), numpy.full((2, 3), -1))


@pytest.mark.parametrize("make", [mx.np.array, numpy.array])
def test_array_that_the_gradient_captures_is_not_frozen(make, prepare):
    gain, sine = make([1.0]), host_sine()
    sine.gradient(lambda grad: grad * gain)
    function = prepare(sine)
    for value in 1, 2, 3:
        gain[:] = value
        assert_close(derivative(function), numpy.full((2, 3), value))


def test_variable_that_an_attached_gradient_would_miss_is_reported():
    weight = variable(Y)
    scaled = mx.custom_op(lambda x: x * weight, name="scaled", grad=lambda g: g * weight)
    with autograd.record(), pytest.raises(ValueError, match=r"scaled: .*not among its arguments"):
        scaled(variable(X))


@pytest.mark.parametrize(
    "rule",
    [
        lambda g, a, b: (g[0] * b + g[1], g[0] * a - g[1]),
        lambda g, h, b, a: [g * b + h, g * a - h],
        lambda *g, a, b: (g[0] * b + g[1], g[0] * a - g[1]),
        lambda g, *x: (g[0] * x[1] + g[1], g[0] * x[0] - g[1]),
        lambda g, **given: (g[0] * given["b"] + g[1], g[0] * given["a"] - g[1]),
    ],
)
@pytest.mark.parametrize("is_numpy", [False, True])
def test_ways_to_write_the_gradient_of_several_outputs(rule, is_numpy):
    both = mx.custom_op(lambda a, b: (a * b, a - b), name="both", numpy=True)
    both.gradient(rule, numpy=is_numpy)
    check_op(both, X, Y, grad=True)
    check_op(lambda a, b: both(a, b)[1], X, Y[0], grad=True)


def test_none_stands_for_zeros_and_for_absent_inputs():
    @mx.custom_op(numpy=True)
    def picked(x, places, bias=None):
        return x[places] if bias is None else x[places] + bias

    @picked.gradient(numpy=True)
    def _(grad, x, places):
        result = numpy.zeros_like(x)
        numpy.add.at(result, places, grad)
        return result, None, grad

    places = numpy.array([1, 1, 0])
    check_op(picked, (X, places), (X, places, Y[0]), grad=True)


def test_gradient_after_a_mask(tier):
    sine = mx.custom_op(lambda x: numpy.sin(x), name="sized_sine", numpy=True, shape=lambda x: x)
    sine.gradient(lambda g, x: g * mx.np.cos(x) * mx.np.ones(x.shape, "float64"))
    assert_graph_matches_eager(lambda x: sine(x[x > 0]), (X,), (Y,), (-abs(X),))


def test_complex_gradient():
    cube = mx.custom_op(lambda z: z**3, name="complex_cube", numpy=True)
    cube.gradient(lambda g, z: g * numpy.conj(3 * z**2), numpy=True)
    check_op(cube, X + 1j * Y, grad=True)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda g: g.T, r"gave float64\[3, 2\] for x"),
        (lambda g: g.sum(axis=0), r"gave float64\[3\] for x"),
        (lambda g: (g, g), "returned 2 arrays for 1 inputs"),
        (lambda g, y: g, "has the parameters g, y"),
    ],
)
def test_unusable_gradient_is_reported(rule, message, prepare):
    sine = host_sine()
    sine.gradient(rule)
    with pytest.raises(ValueError, match=f"the gradient of host_sine {message}"):
        derivative(prepare(sine))


def test_exception_in_a_gradient_arrives_during_backward(prepare):
    sine = host_sine()
    sine.gradient(lambda grad: {}["lost"])
    function = prepare(sine)
    with autograd.record():
        y = function(variable(X))
    with pytest.raises(KeyError, match=r"(?s)lost.*the gradient of the operator 'host_sine'"):
        y.backward()


def test_missing_gradient_says_what_to_do(prepare):
    sine = mx.custom_op(
        lambda x: numpy.sin(numpy.frombuffer(x.tobytes(), x.dtype)).reshape(x.shape),
        name="by_bytes",
        numpy=True,
    )
    with pytest.raises(NotImplementedError, match=r'by_bytes has no.*tobytes.*grad="numerical"'):
        derivative(prepare(sine))
    for without in (
        lambda x: sine(x).detach(),
        lambda x: sine(x.detach()),
        lambda x: sine(mx.nd.BlockGrad(x)),
    ):
        assert_close(derivative(prepare(lambda x, f=without: x * f(x))), numpy.sin(X))


def test_numerical_gradient(prepare):
    bessel = mx.custom_op(
        lambda x, order=0: scipy.special.jv(order, x), name="bessel", numpy=True, grad="numerical"
    )
    function = prepare(lambda x: bessel(x, order=2) + x * x)
    assert_close(derivative(function), scipy.special.jvp(2, X) + 2 * X, 1e-7)
    with pytest.raises(NotImplementedError, match=r"bessel.*only the first"):
        derivative(function, 2)


def single_only(x):
    if x.dtype != "float32":
        raise TypeError("no matching signature")
    return numpy.tanh(x)


@pytest.mark.parametrize(
    ("function", "sample"),
    [
        (lambda a, b: (numpy.sort(a * b), a.argmax(), (a @ b.T).sum()), (X, Y)),
        (lambda x: numpy.log(x), (numpy.array([1e-3, 1, 1e6], "float32"),)),
        (lambda x: x[x > 0] ** 2, (X.astype("float32"),)),
        (lambda x: numpy.tanh(x.astype("float32")), (X.astype("float32"),)),
        (lambda x: x * abs(x), (X + 1j * Y,)),
        (lambda x, w: x @ w, (scipy.sparse.csr_matrix(X * (X > 0)), Y.T)),
        (single_only, (X.astype("float32"),)),
    ],
)
def test_numerical_gradient_of_awkward_functions(function, sample):
    check_op(
        mx.custom_op(function, name="awkward", numpy=True, grad="numerical"), sample, grad=True
    )


def test_numerical_gradient_on_the_edge_of_a_shape_is_refused():
    kept = mx.custom_op(lambda x: x[x > X[0, 0]], name="kept", numpy=True, grad="numerical")
    with pytest.raises(NotImplementedError, match=r"kept .* changes the shape"):
        derivative(kept)
