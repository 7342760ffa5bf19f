"""What only a close look at a result tells: its class, its order in memory, and rare errors."""

import functools
import random
import types

import numpy as np
import pytest

import opgraft as mx

CALLS = 7  # Enough for the quick way and for native code.


def largest(x):
    best = 0.0
    for i in range(len(x)):
        best = max(best, x[i])
    return best


def counted(x):
    total = 0
    for value in x:
        if value > 0:
            total += value * 1j
    return total, [total == 0]


def through_a_helper(x):
    with np.errstate(all="ignore"), np.printoptions(precision=3):
        return largest(x) * np.float32(2)


@pytest.mark.filterwarnings("ignore:.*runs eagerly")
@pytest.mark.parametrize("function", [largest, counted, through_a_helper])
@pytest.mark.parametrize("first", [1, -1])
def test_a_number_has_the_class_that_python_gives_it(function, first):
    compiled = mx.jit(function)
    for call in range(CALLS):
        x = np.arange(1.0, 41) * first * (-1) ** call
        assert repr(compiled(x)) == repr(function(x))


CLIPPED = {
    "itself": lambda x: max(0, x[0]),
    "nested": lambda x: min(max(x[0], 0), 1.5),
    "sums": lambda x: (2 * max(0, x[0]) - 1, max(0, x[0]) + max(0.5, x[1]), -max(0, x[0]) / 2),
    "powers": lambda x: (max(0, x[0]) ** 2, abs(min(-1, x[0])) ** -1),
    "arrays": lambda x: (x * max(0, x[0]), np.sqrt(max(0, x[0])), np.array([x[1], max(0, x[0])])),
    "helper": lambda x: largest(np.tile(x, 20)) + 1,
}


@pytest.mark.parametrize("name", CLIPPED)
def test_one_graph_serves_every_class_that_max_gives(name, monkeypatch):
    function = CLIPPED[name]
    compiled = mx.jit(function, strict=True)
    compiled(np.array([1.0, 2.0]))
    monkeypatch.setattr("opgraft._transforms.hybrid.followed", None)  # Python may not step in.
    for x in np.array([[-3, -1], [1, 0.25], [2, 3.0], [-0.5, 1]] * 2):
        assert repr(compiled(x)) == repr(function(x))


@pytest.mark.filterwarnings("ignore:.*runs eagerly")
@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.full(2, max(0, x[0])),
        lambda x: np.ones(2, "f4") * max(0.5, x[0]),
        lambda x: (max(0, x[0]) + 3) ** 40 // 7,
        lambda x: isinstance(max(0, x[0]), int),
        lambda x: [0] * np.argmax(x) + [1],
        lambda x: np.argmax(x) * (0, 1),
    ],
)
def test_where_the_class_matters_it_is_pythons(function):
    compiled = mx.jit(function)
    for x in np.array([[1, 0.25], [-3, -1], [2, 3.0]] * 2):
        assert repr(compiled(x)) == repr(function(x))


@pytest.mark.filterwarnings("ignore:.*runs eagerly")
def test_a_number_of_either_class_may_have_become_a_constant():
    weights = np.ones(2)

    def function(x):
        least = min(weights.sum(), 0)
        return x * (least + len(range(int(weights[0]))) + len(range(int(least))) + least)

    assert mx.jit(function)(np.ones(1)) == function(np.ones(1))


def test_a_number_of_either_class_has_a_gradient():
    for slope in mx.jit(mx.grad(largest), strict=True), mx.grad(mx.jit(largest)):
        for sign in [1, -1] * 3:
            assert slope(np.arange(1.0, 81) * sign).tolist() == [0] * 79 + [sign > 0]


PICKS = np.array([2, 0, 1])
ORDERED = {
    "ufunc": lambda m: np.sin(m.T) * 2,
    "mixed": lambda m: m.T + np.ones(m.shape[::-1]),
    "broadcast": lambda m: m.T - m[..., 0].T,
    "like": lambda m: np.zeros_like(m.T),
    "copy": lambda m: np.copy(m.T),
    "method": lambda m: m.T.copy(),
    "where": lambda m: np.where(m.T > 3, m.T, 0),
    "asked": lambda m: np.ones((3, 4), order="F") * m.sum(),
    "fortran": lambda m: np.asfortranarray(m * 1),
    "positional": lambda m: (m * 1).copy("F"),
    "packed": lambda m: np.ascontiguousarray(m.T * 1),
    "reshaped": lambda m: (m.T * 1).reshape(6, 4),
    "split": lambda m: (m.T * 1).reshape(2, 2, 3, 2),
    "part": lambda m: m.transpose(2, 0, 1)[1:, 1] * 1,
    "columns": lambda m: m[:, PICKS],
    "mask": lambda m: m[..., m[0, 0] >= 0],
    "rows": lambda m: m.T[PICKS],
}


@pytest.mark.parametrize("name", ORDERED)
@pytest.mark.parametrize("order", "CF")
def test_a_result_lies_in_memory_as_numpys_does(name, order):
    def in_a_routine(m):
        total = 0.0
        for i in range(20):
            total += m[0, 0, i % 4]
        return ORDERED[name](m), total

    m = np.arange(24.0).reshape(2, 3, 4).copy(order)
    for function in lambda m: (ORDERED[name](m),), in_a_routine:
        compiled, expected = mx.jit(function, strict=True), function(m)[0]
        for _ in range(CALLS):
            np.testing.assert_allclose(result := compiled(m)[0], expected)
            assert result.strides == expected.strides


def test_a_write_through_a_copying_reshape_stays_in_the_copy():
    def function(m):
        columns = m[:, PICKS]
        columns.reshape(-1)[0] = 99
        return columns

    m = np.arange(9.0).reshape(3, 3)
    assert mx.jit(function)(m).tolist() == m[:, PICKS].tolist()


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda x: np.average([1.0, 2.0, 3.0], weights=x), ZeroDivisionError),
        (lambda x: x[x > 1].reshape(len(x[x > 1]), -1), ValueError),
        (lambda x: (y := x[x > 1]).reshape(y.shape[0], -1).sum(), ValueError),
    ],
)
def test_values_that_numpy_refuses_raise_in_a_later_call(function, error):
    compiled, usual = mx.jit(function), np.array([2.0, 1.0, 3.0])
    for _ in range(CALLS):
        np.testing.assert_allclose(compiled(usual), function(usual))
        with pytest.raises(error):
            compiled(np.array([1.0, -1.0, 0.0]))


def test_an_average_without_weight_has_no_gradient_either():
    slope = mx.grad(lambda x: np.average(x, weights=x))
    for _ in range(300):
        slope(np.ones(2))
    with pytest.raises(ZeroDivisionError):
        slope(np.array([1.0, -1.0]))


@pytest.mark.filterwarnings("ignore:.*runs eagerly")
def test_a_cache_is_not_filled_by_a_branch_that_is_not_taken():
    level = [1.0]
    remembered = functools.cache(lambda: level[0])

    @mx.jit
    def function(x):
        return x * remembered() if x[0] > 0 else x

    function(-np.ones(1))
    level[0] = 2.0
    assert function(np.ones(1)) == 2


class Position:
    def __init__(self):
        self.at = 0

    def __index__(self):
        return self.at

    def __len__(self):
        return 2

    def __getitem__(self, item):
        return [0, 1][item]


def test_an_object_as_an_index_is_asked_in_each_call():
    position = Position()

    def function(x, position):
        y, parts = x * 1, [x[0], x[1], x[2]]
        y.flat[position] = -1
        parts[position] += 1
        return y, parts[position], parts[0], (x[2], x[1], x[0])[position]

    compiled = mx.jit(function, strict=True)
    for position.at in 0, 0, 1, 2, 1:
        assert repr(compiled(np.arange(3.0), position)) == repr(
            function(np.arange(3.0), position.at)
        )


def test_a_property_that_is_replaced_gets_the_write():
    class Model:
        size = property(None, lambda self, x: setattr(self, "old", x))

    @mx.jit
    def function(x):
        model.size = x.sum()

    model = Model()
    function(np.ones(1))
    Model.size = property(None, lambda self, x: setattr(self, "new", x))
    function(np.ones(2))
    assert vars(model) == {"old": 1, "new": 2}


def turned_at_times(m):
    for i in range(12):
        if m[0, 0] > i:
            m = m.T * 1
    return m


def relaxed(m):
    for _ in range(12):
        m = m * 0.5 + np.ones(m.shape)
    return m


@pytest.mark.filterwarnings("ignore:.*runs eagerly")
@pytest.mark.parametrize("function", [turned_at_times, relaxed])
def test_the_order_in_memory_may_change_in_a_loop(function):
    compiled = mx.jit(function, strict=function is relaxed)
    for corner in 0.5, 1.5, 2.5:
        m = np.full((3, 3), corner, order="F")
        assert compiled(m).strides == function(m).strides


def test_a_list_that_a_compiled_call_fills_under_a_gradient_gets_plain_values():
    kept = [0.0]

    @mx.jit
    def fill(x, into):
        into[0] = float(x[0])
        return x.sum()

    slope = mx.grad(functools.partial(fill, into=kept))
    for value in 1.0, 2.0, 3.0:
        slope(np.array([value]))
        assert type(kept[0]) is float
        assert kept == [value]


def test_a_window_that_moves_with_a_length_keeps_its_own():
    def function(table, seen):
        n = len(seen)
        table[n : n + 2][0] += 1
        return table[n : n + 2] @ table[:, n - 1 : n + 1][:3], table[n - 6 : n - 4]

    def total(table, seen):
        return np.sum(table[len(seen) : len(seen) + 2] ** 2)

    compiled, slope = mx.jit(function, strict=True), mx.jit(mx.grad(total), strict=True)
    ours, theirs = (np.arange(36.0).reshape(12, 3) for _ in range(2))
    for seen in map(np.ones, [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 7, 2]):
        for result, expected in zip(compiled(ours, seen), function(theirs, seen), strict=True):
            np.testing.assert_array_equal(result, expected, strict=True)
        np.testing.assert_array_equal(ours, theirs)
        is_inside = np.isin(np.arange(12), [len(seen), len(seen) + 1])
        np.testing.assert_array_equal(slope(ours, seen), 2 * ours * is_inside[:, None])
    assert "smaller" not in slope.explain(ours, np.ones(7))


@pytest.mark.filterwarnings("ignore:.*runs eagerly")
def test_an_object_as_a_bound_is_asked_in_each_call():
    position = Position()

    def function(x):
        for _ in range(20):
            x = x + len(range(position))
        return x

    compiled = mx.jit(function)
    for position.at in 0, 0, 1, 2:
        assert compiled(np.zeros(1)) == 20 * position.at


def returns_the_old(x, y):
    old = x.copy()
    x[0] = 5
    return old, old[1:], (x * 1, y + 0)


def exchanges(x, y):
    old = x.copy()
    x[:] = y
    y[:] = old


def keeps_a_part(x, y):
    part, first = np.array(y[1:]), y[0]
    y *= 2
    return part, first


@pytest.mark.parametrize("function", [returns_the_old, exchanges, keeps_a_part])
def test_a_copy_of_an_argument_does_not_follow_a_write_to_it(function):
    def differentiated(x, y):
        return mx.grad(lambda t: (t, function(x, y)), has_aux=True)(1.0)[1]

    for ours in mx.jit(function, strict=True), differentiated:
        for _ in range(CALLS):
            given, theirs = ([np.arange(3.0), np.arange(7.0, 10)] for _ in range(2))
            np.testing.assert_equal(ours(*given), function(*theirs))
            np.testing.assert_equal(given, theirs)


def test_a_copy_that_ends_up_in_one_of_our_arrays_is_not_the_callers():
    @mx.jit
    def store(x):
        old = x.copy()
        kept[...] = old
        return mx.np.array(old)

    kept = mx.np.zeros(2, "float64")
    for _ in range(CALLS):
        result = store(x := np.ones(2))
        x[:] = 9
        assert kept.tolist() == result.tolist() == [1, 1]


@pytest.mark.filterwarnings("ignore:.*runs eagerly")
def test_an_object_that_is_used_whole_after_a_write_keeps_none_of_ours():
    state, weights = types.SimpleNamespace(level=0.5), np.ones(2)

    @mx.jit
    def function(x):
        state.level = float(weights.sum())
        match state:
            case types.SimpleNamespace(other=1):
                return -x
        return x

    for weights[0] in 1, 1, 2, 3:
        function(np.ones(1))
        assert type(state.level) is float
        assert state.level == weights.sum()


def test_a_diagonal_is_read_only_in_a_routine_too():
    @mx.jit
    def function(x):
        diagonal = np.diagonal(np.diag(x))
        for i in range(20):
            diagonal[i % 2] += 1
        return diagonal.sum()

    with pytest.raises(ValueError, match="read-only"):
        function(np.ones(2))


@pytest.mark.filterwarnings("ignore:.*runs eagerly")
def test_an_array_asks_an_object_for_each_element():
    class Tally:
        def __radd__(self, other):
            return np.ndim(other)

    tally = Tally()
    assert mx.jit(lambda x: x + tally)(np.ones(2)).tolist() == [0, 0]


def test_pythons_float_is_rounded_as_python_does():
    value, slope = mx.value_and_grad(lambda x: round(float(x), 2) * x)(np.float64(2.675))
    assert (value, slope) == (2.67 * 2.675, 2.67)


@pytest.mark.filterwarnings("ignore:.*runs eagerly")
def test_a_call_that_is_undone_leaves_an_inherited_attribute_inherited():
    class Model:
        rate = 1.0

    @mx.jit
    def function(x):
        names = list(vars(model))
        model.rate = 2.0
        return x, names, random.random()

    model = Model()
    assert function(np.ones(1))[1] == []
