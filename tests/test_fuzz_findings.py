"""What random programs once got wrong, each as a plain program with its right answer."""

import numpy
import pytest
from support import Traced, assert_close, value_and_gradients, variable

from opgraft import autograd, gluon, np


def every_call(function, *inputs):
    """The value and the gradients: eagerly, in the traced call, and from the graph."""
    block = Traced(function, strict=True)
    return [value_and_gradients(each, *inputs) for each in (function, block, block)]


def test_zeroth_power_stops_an_infinite_slope(tier):
    for value, gradient in every_call(lambda x: (x**-2) ** 0, numpy.array([0.0, 2.0])):
        assert value.tolist() == [1, 1]
        assert gradient.tolist() == [0, 0]


def test_inverse_root_is_pow_at_the_edges(tier):
    x = numpy.array([-numpy.inf, -0.0, 4])
    for value, _ in every_call(lambda x: x**-0.5, x):
        assert value.tolist() == [0, numpy.inf, 0.5]


@pytest.mark.parametrize(("alias", "slope"), [(lambda y: y, [3, 3]), (lambda y: y[:1], [3, 1])])
@pytest.mark.filterwarnings("ignore:.*runs eagerly")
def test_write_to_an_aliased_argument_reaches_the_gradient(alias, slope, tier):
    def triple_second(first, second):
        second *= 3
        return first * 1

    block = Traced(triple_second)
    for _ in range(2):
        x = variable([1, 1])
        with autograd.record():
            y = x * 1
            result = block(y, alias(y))
        result.backward()
        assert_close(x.grad, slope)


def test_ambiguous_reshape_raises_whatever_calls_came_before(tier):
    block = Traced(lambda x: x.reshape(x.shape[0], -1))
    for length in 1, 2, 3:
        block(np.ones((length, 4, 5)))
    with pytest.raises(ValueError, match="ambiguous"):
        block(np.ones((0, 4, 5)))


def test_mixed_derivative_of_a_power_at_exponent_zero():
    x, y = variable([4.0]), variable([0.0])
    with autograd.record():
        (slope,) = autograd.grad(x**y, x, create_graph=True)
    slope.backward()
    assert_close(y.grad, [0.25])


@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (lambda x: np.median(x, axis=0), (4, 0)),
        (lambda x: np.quantile(x, 0.3, axis=0), (1, 0)),
        (lambda x: np.quantile(x, [], axis=0), (4, 3)),
    ],
)
def test_fallback_with_an_empty_result_has_a_zero_gradient(function, shape, tier):
    for _, gradient in every_call(function, numpy.ones(shape)):
        assert_close(gradient, numpy.zeros(shape))


def test_backward_accepts_the_positions_that_an_empty_take_did(tier):
    for value, gradient in every_call(lambda x: np.take(x, [-1], 1), numpy.ones((0, 0))):
        assert (value.shape, gradient.shape) == ((0, 1), (0, 0))


def test_where_refuses_a_number_that_its_dtype_cannot_hold():
    def choose(x):
        return np.where(x > 1, x, -1)

    for each in choose, Traced(choose):
        with pytest.raises(ValueError, match="-1 out of bounds for uint8"):
            each(np.array([1, 2], dtype="uint8"))


def assign(x):
    y = x * 1
    y[np.array([7], dtype="int64")] = 0
    return y


def add_in_place(x):
    y = x * 1
    y += x[:2]
    return y


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: np.max(x[x < 0]), "max: an axis of length 0"),
        (assign, "index 7 is out of bounds"),
        (add_in_place, "in-place add"),
    ],
)
def test_export_reports_the_error_of_an_operator(function, message):
    with pytest.raises((ValueError, IndexError), match=message):
        Traced(function).export(None, inputs=(np.ones(3),))


@pytest.mark.parametrize("name", ["sum", "prod", "any", "all"])
def test_exported_reduction_keeps_its_mask(name, tmp_path):
    x = numpy.array([3, -1, 2], "float32")
    block = Traced(lambda x: getattr(np, name)(x, 0, where=x > 0))
    graph, weights = block.export(tmp_path / "model", inputs=(np.array(x),))
    imported = gluon.SymbolBlock.imports(graph, "data", weights)
    assert_close(imported(np.array(x)), getattr(numpy, name)(x, 0, where=x > 0))


def test_roll_compiles_at_a_length_that_depends_on_values(tier):
    block = Traced(lambda x: np.roll(x[x > 0], 2), strict=True)
    for x in [1, 2, 3, -1], [1, -1, -1, -1], [-1, -1, -1, -1], [1, 2, 3, 4]:
        assert_close(block(np.array(x)), numpy.roll([each for each in x if each > 0], 2))
    assert len(block.runs) == 1


@pytest.mark.parametrize("extreme", [np.maximum, np.minimum])
def test_an_array_gets_the_gradient_of_a_tie_with_a_number_before_it(extreme, tier):
    x = numpy.array([0.5], "float32")
    wanted = value_and_gradients(lambda x: x * 1, x)[1]
    for _, gradient in every_call(lambda x: extreme(0.5, x), x):
        assert_close(gradient, wanted)
