"""Each call in `scipy_calls` gives SciPy's results under every transformation."""

import numpy
import pytest
from scipy_calls import CALLS

import opgraft as mx

pytestmark = [
    pytest.mark.usefixtures("interpreted_by_default"),
    pytest.mark.parametrize("name", CALLS),
]
ORIGIN = numpy.zeros(2)


def parts(result):
    is_many = isinstance(result, tuple | list)
    return [x for each in result for x in parts(each)] if is_many else [result]


def assert_alike(actual, expected, tolerance):
    assert type(actual) is type(expected)
    for one, other in zip(parts(actual), parts(expected), strict=True):
        assert type(one) is type(other)
        scale = numpy.max(numpy.abs(other), initial=1, where=numpy.isfinite(other))
        numpy.testing.assert_allclose(one, other, 0, tolerance * scale, strict=True)


def nearby(examples, seed):
    draw = numpy.random.default_rng(seed).uniform
    return [numpy.asarray(x * draw(0.999, 1.001, numpy.shape(x))) for x in examples]


def on_a_plane(name):
    """A real function of two coordinates, which move all the arguments and see all the results."""
    function, examples = CALLS[name]
    draw = numpy.random.default_rng(0).uniform
    planes = [(x, *draw(-1, 1, (2, *numpy.shape(x)))) for x in examples]
    weights = [draw(-1, 1, numpy.shape(y)) * (1 + 2j) for y in parts(function(*examples))]

    def loss(t):
        results = parts(function(*[x + t[0] * u + t[1] * v for x, u, v in planes]))
        pairs = zip(results, weights, strict=True)
        return numpy.sin(0.1 * sum(numpy.sum(y * weight).real for y, weight in pairs))

    return loss


def slopes(function, step=1e-6):
    moves = numpy.eye(2) * step
    return numpy.array([(function(move) - function(-move)) / (2 * step) for move in moves])


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-10), ("float32", 1e-4)])
def test_compiled(name, dtype, tolerance):
    function, examples = CALLS[name]
    compiled = mx.jit(function, strict=True)
    for seed in range(3):
        given = [x.astype(dtype) for x in nearby(examples, seed)]
        assert_alike(compiled(*map(numpy.copy, given)), function(*given), tolerance)


def test_derivatives(name):
    loss = on_a_plane(name)
    expected, gradient = slopes(loss), mx.jit(mx.grad(loss), strict=True)
    assert_alike(mx.grad(loss)(ORIGIN), expected, 1e-6)
    assert_alike(mx.jvp(loss, (ORIGIN,), (numpy.array([1.0, 2.0]),))[1], expected @ [1, 2], 1e-6)
    assert_alike(mx.hessian(loss)(ORIGIN), slopes(gradient), 1e-5)
    assert_alike(gradient(ORIGIN), expected, 1e-6)


def test_mapped(name):
    function, examples = CALLS[name]
    rows = [nearby(examples, seed) for seed in range(2)]
    found = mx.vmap(lambda *given: parts(function(*given)))(
        *map(numpy.array, zip(*rows, strict=True))
    )
    expected = zip(*(parts(function(*row)) for row in rows), strict=True)
    assert_alike(found, list(map(numpy.array, expected)), 1e-10)
