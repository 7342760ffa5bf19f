"""Corners of Python and NumPy in which a routine could easily give another answer."""

import cmath
import math

import numpy as np
import pytest

import opgraft as mx

pytestmark = pytest.mark.filterwarnings("ignore")
X = np.random.default_rng(0).normal(size=100)
SINGLE, COUNT = X.astype("float32"), np.arange(100)
CASES = []


def on(*arguments):
    return lambda function: CASES.append((function, arguments)) or function


@on(1_700_000_000_000_000_001 + COUNT)
@on(COUNT + 3)
def least_from_infinity(values):
    best = math.inf
    for x in values:
        best = min(best, x)
    return best


@on(SINGLE)
def clamped_below_float32(values):
    total = 0.0
    for x in values:
        total += np.log(max(x, 1e-300))
    return round(total)


@on(SINGLE)
def steps_of_either_width(values):
    time, count = 0.0, 0
    while time < 1000.0:
        time += min(0.01, 1 / abs(values[count % 100]))
        count += 1
    return count


@on(-abs(X))
@on(COUNT * 1.0)
def mean_of_the_positive(values):
    total, count = 0.0, 0
    for x in values:
        if x > 0:
            total, count = total + x, count + 1
    return total / count


@on(X)
@on(X * 0)
def first_position(values):
    for i, x in enumerate(values):
        if x > 1:
            return i
    return np.nan


@on(-abs(X))
@on(COUNT * 1.0)
def sum_from_zero(values):
    total = 0
    for x in values:
        if x > 0:
            total += x
    return total


@on(X)
def classes_asked(values):
    return sum(isinstance(x if x > 0 else 0, int) for x in values)


@on(COUNT)
@on(COUNT - 5)
def dtype_of_a_list(values):
    return np.array([x if x >= 0 else np.nan for x in values])


@on(X)
def inverted_flags(values):
    return int(sum(~((x > 0) if x > -1 else 0) for x in values))


@on(COUNT.astype("uint8"))
def wrapping_only_as_numpys(values):
    total = 0
    for x in values:
        total += int((x if x % 2 else 200) + 200)
    return total


@on(COUNT * 1.0)
def a_dict_that_changes(values):
    total = 0.0
    for x in values:
        table = {"x": x, "y": 2.0}
        for _, value in table.items():
            table["y"] = value * 2
            total += value
    return total


@on(X)
def stopping_early(values):
    def cleared(i):
        values[i] = 0
        return i > 3

    return any(cleared(i) for i in range(len(values))), np.count_nonzero(values)


@on(COUNT + 1.0)
def complex_parts(values):
    total = 0j
    for x in values:
        total += cmath.sqrt(complex(-4.0, x * -0.0)) + complex(x, x * math.inf).real
    return total


@on(np.full((3, 2), 2**62), np.zeros(2))
@on(np.full((3, 2), 3e38, "float32"), np.zeros(2))
@on(np.ones((2, 2)), np.zeros((2, 2)))
def sums_into(rows, out):
    for _ in range(70):
        np.sum(rows, axis=0, out=out)
    return out


@on(X)
def conjugate_of_reals(values):
    values.conj()[0] = 5
    return values[0]


@on(10**17 + 1)
def integers_beside_floats(first):
    return sum(first + i == 1e17 for i in range(100))


def outcome(function, arguments):
    try:
        result = function(*(np.copy(x) if np.ndim(x) else x for x in arguments))
    except (ArithmeticError, ValueError) as error:
        return type(error)
    return repr(result)


@pytest.mark.parametrize(("function", "arguments"), CASES, ids=[f.__name__ for f, _ in CASES])
def test_the_value_and_its_class_are_pythons(function, arguments):
    compiled = mx.jit(function)
    for _ in range(2):
        assert outcome(compiled, arguments) == outcome(function, arguments)


def test_a_result_may_have_another_class_in_each_call():
    compiled = mx.jit(first_position, strict=True)
    assert repr([compiled(X), compiled(X * 0), compiled(-X)]) == "[6, nan, 9]"


def test_a_clamp_has_the_slope_of_what_it_chose():
    def loss(weights):
        return sum(w * np.log(max(x, 1e-300)) for w, x in zip(weights, SINGLE, strict=True))

    expected = [np.log(max(x, 1e-300)) for x in SINGLE]
    np.testing.assert_allclose(mx.grad(loss)(X), expected, 1e-6)


def test_an_argument_that_overlaps_itself():
    def bumped(values):
        for i in range(len(values)):
            values[i] += 1
        return values[0]

    assert mx.jit(bumped)(np.lib.stride_tricks.as_strided(np.zeros(1), (100,), (0,))) == 100


def test_python_makes_the_call_for_an_example_that_a_routine_cannot():
    def power(count):
        product = 1
        for _ in range(count):
            product *= 3
        return float(product)

    def logarithms(values):
        return sum(math.log(x) for x in values)

    assert mx.vmap(power)(np.array([3, 70])).tolist() == [27, float(3**70)]
    with pytest.raises(ValueError, match=r"domain|positive"):
        mx.vmap(logarithms)(np.stack([abs(X), X]))


def test_explain_says_why_a_loop_is_unrolled():
    def through_a_dict(x):
        state = {"x": x}
        for _ in range(150):
            state["x"] = np.sin(state["x"])
        return state["x"]

    assert "unrolled, since it changes a dict in a loop" in mx.jit(through_a_dict).explain(X)
