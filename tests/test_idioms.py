"""Ordinary NumPy code gives NumPy's results under every transformation."""

import numpy
import pytest
from idioms import BRANCHING, COMPILED

import opgraft as mx

IDIOMS = COMPILED | BRANCHING
POINTS = numpy.array([[0.7, 0.35, 0.9, 0.45, 0.25], [0.3, 0.85, 0.55, 0.15, 0.75]])
pytestmark = pytest.mark.filterwarnings("ignore:.* runs eagerly")
each_idiom = pytest.mark.parametrize("name", IDIOMS)


def slopes(function, point, step=1e-6):
    moves = numpy.eye(len(point)) * step
    columns = [(function(point + move) - function(point - move)) / (2 * step) for move in moves]
    return numpy.stack(columns, axis=-1)


def assert_alike(actual, expected, tolerance=1e-10):
    assert type(actual) is type(expected)
    numpy.testing.assert_allclose(actual, expected, tolerance, tolerance, strict=True)


@each_idiom
def test_compiled(name):
    function = IDIOMS[name]
    compiled = mx.jit(function, strict=name in COMPILED)
    for point in *POINTS, *POINTS:
        assert_alike(compiled(point.copy()), function(point.copy()))


@each_idiom
def test_gradient(name):
    def loss(p):
        return numpy.sum(numpy.sin(IDIOMS[name](p)))

    compiled = mx.jit(mx.grad(loss), strict=name in COMPILED)
    assert_alike(mx.grad(loss)(POINTS[0]), slopes(loss, POINTS[0]), 1e-5)
    for point in *POINTS, POINTS[0]:
        assert_alike(compiled(point), slopes(loss, point), 1e-5)


@each_idiom
def test_forward_mode(name):
    function, (point, direction) = IDIOMS[name], POINTS
    found = mx.jvp(function, (point,), (direction,))[1]
    numpy.testing.assert_allclose(found, slopes(function, point) @ direction, 1e-5, 1e-5)


@each_idiom
def test_mapped(name):
    function = IDIOMS[name]
    assert_alike(mx.vmap(function)(POINTS), numpy.array([function(p) for p in POINTS]))


@each_idiom
def test_second_derivative(name):
    def loss(p):
        return numpy.sum(numpy.sin(IDIOMS[name](p)))

    assert_alike(mx.hessian(loss)(POINTS[0]), slopes(mx.grad(loss), POINTS[0]), 1e-4)
