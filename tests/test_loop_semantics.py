"""Corners of Python and NumPy in which a routine could easily give another answer."""

import cmath
import collections
import itertools
import math
import operator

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
    except (ArithmeticError, ValueError, TypeError) as error:
        return type(error)
    return repr(result)


@on(np.array([*range(1, 10), -1]), 5)
def searched_breadth_first(following, goal):
    queue = [0]
    for node in queue:
        if node == goal:
            break
        if following[node] >= 0:
            queue.append(int(following[node]))
    else:
        return -1
    return len(queue)


@on(COUNT * 1.0)
def shortened_while_iterated(values):
    stack = [x for x in values]  # noqa: C416
    for x in stack:
        stack.pop()
        if x > 80:
            return x
    return -1.0


@on(X)
def product_of_a_list_that_changes(values):
    items = [x for x in values[:12]]  # noqa: C416
    total = 0.0
    for i, x in itertools.product(range(12), items):
        items[i] += 1
        total += x
    return round(total, 9)


@on(X)
def extended_by_its_own_end(values):
    sums = [0.0]
    for i in range(40):
        sums.extend(x + sums[-1] for x in values[i : i + 2])
    return sums[-1]


@on(X)
def array_added_to_a_list(values):
    total = 0.0
    for i in range(40):
        parts = [1.0]
        parts += values[i : i + 2]
        total += len(parts)
    return total


@on(X)
def iterator_kept_in_a_tuple(values):
    kept, total = (enumerate(values), 0), 0.0
    for _ in range(2):
        for i, x in kept[0]:
            total += i * x
    return total


@on(COUNT)
def float_added_at_integers(counts):
    counts = counts.copy()
    for i in range(len(counts)):
        np.add.at(counts, i, -0.5)
    return counts


@on("list")
@on("copyto")
@on("array")
def integers_that_do_not_fit(way):
    out = np.zeros(2, "int8")
    for i in range(40):
        if way == "list":
            out[:] = [i * 30, 1]
        elif way == "copyto":
            np.copyto(out, i * 30)
        else:
            out = np.array([i * 30, 1], "int8")
    return out


@on(np.zeros(2, int))
def large_integer_beside_a_float(out):
    for i in range(40):
        out[:] = [2**60 + i, 1.0]
    return int(out[0]) % 64


@on(X)
def item_of_a_tuple_assigned(values):
    parts = (np.zeros(2),)
    for x in values:
        parts[0] += x
    return parts


@on(np.full(40, 7))
def products_past_64_bits(values):
    total = 0.0
    for i in range(30):
        total += math.prod([int(values[i + j]) * 1000 for j in range(6)]) / 1e20
        total += operator.pow(i, 30) / 1e40
    return total


Flags = collections.namedtuple("Flags", "first second")


@on(COUNT)
def truths_kept_in_records(values):
    total = 0
    for i in range(len(values)):
        flags, table = Flags(i > 3, i > 4), dict(third=i > 5)  # noqa: C408
        total += flags.first + flags.second + table["third"]
    return total


def nearest(centres, points):
    best, position = math.inf, 0
    for i in range(len(points)):
        if points[i] < best:
            best, position = points[i], i
    return centres[position % 3]


@on(X)
def chosen_array_is_written(points):
    centres = [np.zeros(2), np.ones(2), np.full(2, 5.0)]
    for _ in {0}:  # So that only the helper is a routine.
        nearest(centres, points)[:] += 1
    return centres


def either_list(own, values):
    total = 0.0
    for x in values:
        total += abs(x)
    return own if total > 0 else [total, total]


@on(X)
def chosen_list_is_written(values):
    own = [1.0, 2.0]
    for _ in {0}:  # So that only the helper is a routine.
        either_list(own, values)[0] = 9.0
    return own


@on(X)
def growing_list_in_a_dict(values):
    items = []
    for i in range(40):
        items.append(values[i])
    return len(dict(items=items)["items"] * 2)  # noqa: C408


@on(X)
def list_in_a_dict_grows_later(values):
    items, total = [1.0], 0.0
    table = dict(items=items)  # noqa: C408
    for x in values:
        total += x
    items.append(total)
    return len(table["items"])


@on(np.array([np.nan]), "int64")
@on(np.array([300]), "int8")
@on(np.array([-2.5]), "int8")
def element_that_may_not_fit(values, dtype):
    out = np.zeros(1, dtype)
    out[0] = values[0]
    return out


@pytest.mark.parametrize(("function", "arguments"), CASES, ids=[f.__name__ for f, _ in CASES])
def test_the_value_and_its_class_are_pythons(function, arguments):
    compiled = mx.jit(function)
    for _ in range(2):
        assert outcome(compiled, arguments) == outcome(function, arguments)


def test_a_length_must_fit_the_dtype_that_it_meets():
    scaled = mx.jit(lambda x: x * len(x))
    for length in range(2, 8):
        assert scaled(np.ones(length, "uint8")).tolist() == [length] * length
    with pytest.raises(OverflowError):
        scaled(np.ones(300, "uint8"))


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
