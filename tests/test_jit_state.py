"""State that has two names, or that changes where no assignment shows it."""

import collections
import functools
import heapq
import operator
import types

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
from cells import cell
from fuzz.state.check import check, shortened
from fuzz.state.generate import program_for
from test_jit import CALLS, X, assert_same, outcome, quiet

import opgraft as mx
from opgraft._python.session import Session

pytestmark = quiet


def counted_words():
    seen = collections.Counter("aab")
    return lambda x: seen.update("b") or x * seen["b"], lambda: seen.update("a"), lambda: dict(seen)


def set_by_operator():
    table = {"a": 1.0}

    def function(x):
        before = table["a"]
        operator.setitem(table, "a", x[0])
        return x * before

    return function, lambda: operator.iadd([], [1]), lambda: table


def set_through_vars():
    box = types.SimpleNamespace(gain=0.5)

    def function(x):
        vars(box).update(gain=2.0)
        return x * box.gain

    return function, lambda: setattr(box, "gain", box.gain + len(vars(box)) % 2), lambda: box


def set_on_the_class():
    class Layer:
        rate = 0.5

    layer, turns = Layer(), iter(range(100))

    def function(x):
        Layer.rate = x[0]
        return x * layer.rate

    return function, lambda: next(turns) == 4 and setattr(layer, "rate", 9.0), lambda: Layer.rate


def keywords_of_a_partial():
    scaled = functools.partial(lambda x, gain: x * gain, gain=1)

    def change():
        scaled.keywords["gain"] += 1

    return lambda x: scaled(x), change, lambda: None


def last_of_a_growing_list():
    log = [1.0]

    def function(x):
        log[-1] += x[0]
        log.append(x[1])
        log[-1] *= 0.5
        return x * log[-2]

    return function, lambda: None, lambda: log


def views_of_a_dict():
    table = {"a": 1.0}
    frozen, values = types.MappingProxyType(table), table.values()

    def change():
        table["a"] += 1

    return lambda x: x * frozen["a"] + frozen.get("a") + sum(values), change, lambda: None


def mutable_bytes():
    data = bytearray(b"a")
    return lambda x: x * data.count(b"a") + len(data), lambda: data.extend(b"a"), lambda: None


def integers_among_floats():
    numbers = [0.5, 2]

    def change():
        numbers[:] = numbers[0] + 0.25, numbers[1] + 1

    return lambda x: x[:2] * np.array(numbers), change, lambda: None


def object_that_gives_an_array():
    weights = np.ones(3)

    class Source:
        def __array__(self, *_args, **_options):
            return weights * 2

    source = Source()

    def function(x):
        weights[:] = x
        return np.add(x, source) * np.asarray(source)

    return function, lambda: None, lambda: weights


def heap_of_values():
    def function(x):
        heap = []
        for value in x:
            heapq.heappush(heap, value)
        return x * heapq.heappop(heap) + len(heap)

    return function, lambda: None, lambda: None


def heap_that_lasts():
    heap, recent = [], collections.deque(maxlen=2)

    def function(x):
        heap.append((x[0], "first"))
        heapq.heapify(heap)
        heapq.heappush(heap, (x[1], "second"))
        recent.append(heapq.heappop(heap)[0])
        return x * sum(recent)

    return function, lambda: None, lambda: (heap, recent)


def emptied_log():
    log = []

    def function(x):
        log.append(x[0])
        total = sum(log)
        log.clear()
        return x * total

    return function, lambda: None, lambda: log


def shape_of_a_sparse_matrix():
    widths = [5, 4, 3, 6, 4, 4, 5]

    def function(x):
        return scipy.sparse.csr_array((x, ([0, 1, 1], [0, 1, 2])), (2, widths[0])).toarray()

    return function, lambda: widths.pop(0), lambda: None


def updated_after_a_loop():
    table = {"a": 0.5}

    def function(x):
        for _ in range(100):
            x = x + len(table)
        table.update(b=1.0)
        operator.setitem(table, "a", 2.0)
        return x

    return function, lambda: table.pop("b"), lambda: table


def position_that_an_object_gives():
    class Cursor:
        position = 0

        def __index__(self):
            return self.position % 3

    cursor = Cursor()
    return lambda x: x[cursor], lambda: setattr(cursor, "position", cursor.position + 1), list


def forgetful_property():
    class Model:
        size = 1.0

        @functools.cached_property
        def first_size(self):
            return self.size

    model = Model()

    def function(x):
        model.size += 1
        return x * model.first_size

    def change():
        if model.size % 2:
            del model.first_size

    return function, change, lambda: model.size


def cleared_cache():
    box = types.SimpleNamespace(gain=1.0)
    scaled = functools.cache(lambda factor: factor * box.gain)

    def change():
        box.gain += 1
        if box.gain % 2:
            scaled.cache_clear()

    return lambda x: x * scaled(2), change, list


def read_by_python_itself():
    class Base:
        rate = 1.0

    class Derived(Base):
        def scaled(self, x, gain=1.0, *, shift=0.0):
            return x * gain * super().rate + shift

    layer, turns = Derived(), iter(range(1, 100))

    def change():
        Base.rate = turn = float(next(turns))
        Derived.scaled.__defaults__, Derived.scaled.__kwdefaults__ = (turn,), {"shift": turn}

    return lambda x: layer.scaled(x), change, list


def imported_in_each_call():
    def function(x):
        from test_jit_state import SETTING

        return x * SETTING

    globals()["SETTING"] = 1.0
    return function, lambda: globals().update(SETTING=globals()["SETTING"] + 1), list


def life(make, wrap):
    """`make` gives a function, what happens between its calls, and all that it changes."""
    function, change, state = make()
    function = wrap(function)
    return [(outcome(function, X * step), change())[0] for step in range(1, CALLS)], state()


MAKERS = [
    *(counted_words, set_by_operator, set_through_vars, set_on_the_class, keywords_of_a_partial),
    *(last_of_a_growing_list, views_of_a_dict, mutable_bytes, integers_among_floats),
    *(object_that_gives_an_array, heap_of_values, heap_that_lasts, emptied_log),
    *(shape_of_a_sparse_matrix, updated_after_a_loop, position_that_an_object_gives),
    *(forgetful_property, cleared_cache, read_by_python_itself, imported_in_each_call),
]


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize("wrap", [mx.jit, lambda f: lambda x: mx.vjp(f, x)[0]], ids=["jit", "vjp"])
def test_results_and_state_are_pythons(make, wrap):
    assert_same(life(make, wrap), life(make, lambda plain: plain))


def test_a_gradient_passes_through_an_object_that_gives_an_array():
    function, *_ = object_that_gives_an_array()
    assert_same(mx.grad(lambda x: function(x).sum())(X), 12 * X)


def test_a_vectorized_function_keeps_float32():
    doubled = np.vectorize(lambda x: x * 2)
    assert mx.vjp(doubled, X.astype("float32"))[0].dtype == "float32"


def test_a_gradient_follows_what_a_library_only_moves():
    def second_least(x):
        heap = [(value, position) for position, value in enumerate(x[1:])]
        heapq.heapify(heap)
        heapq.heappush(heap, (x[0], -1))
        heapq.heappop(heap)
        return 2 * heap[0][0]

    assert_same(mx.value_and_grad(second_least)(X), (2 * X[0], np.array([2.0, 0, 0])))


@pytest.mark.parametrize("wrap", [lambda f: f, mx.jit], ids=["plain", "jit"])
def test_each_slice_changes_the_state_in_turn(wrap):
    box, log = types.SimpleNamespace(count=0), []

    def counting(x):
        box.count += 1
        log.append(box.count)
        return x * box.count

    mapped = wrap(mx.vmap(counting))
    for call in range(3):
        assert_same(mapped(X), X * (3 * call + np.arange(1, 4)))
    assert log == list(range(1, 10))


def in_a_cell(x):
    total = 0.0

    def running(value):
        nonlocal total
        total += value
        return total

    return mx.vmap(running)(x)


def in_a_list(x):
    totals = [0.0]
    return mx.vmap(lambda value: totals.append(totals[-1] + value) or totals[-1])(x)


def in_an_iterator(x):
    totals = iter(list(np.cumsum(x)))
    return mx.vmap(lambda _value: next(totals))(x)


@pytest.mark.parametrize("function", [in_a_cell, in_a_list, in_an_iterator])
def test_slices_share_the_variables_of_a_transformed_function(function):
    compiled = mx.jit(function)
    for step in range(1, 4):
        assert_same(compiled(X * step), np.cumsum(X * step))
    assert_same(mx.grad(lambda x: function(x).sum())(X), np.array([3.0, 2.0, 1.0]))


def test_unseen_code_is_not_shown_an_array_that_is_out_of_date():
    centre = np.zeros(1)

    def nearest(x):
        centre[0] = x
        return scipy.optimize.minimize_scalar(lambda t: (t - centre[0]) ** 2).x

    scope = {"centre": centre}
    exec("def without_source(): return centre[0]", scope)
    exec(cell("def read(x): centre[0] = x; return without_source()"), scope)
    for function in nearest, scope["read"]:
        assert mx.jit(function)(2.0) == pytest.approx(2.0)
        with pytest.raises(mx.MXNetError, match="writes to the NumPy array in centre"):
            mx.grad(function)(3.0)


def judged(seeds):
    tally = collections.Counter()
    for program in map(program_for, seeds):
        try:
            tally.update(check(program))
        except Exception as error:
            program, error = shortened(program, error)
            error.add_note(str(program))
            raise error from None
    return tally


def test_random_programs_agree():
    tally = judged(range(400))
    assert tally["values and state"] >= 390
    assert min(tally["replayed"], tally["native"], tally["slope"], tally["nested"]) >= 10


def test_a_missing_guard_is_caught(monkeypatch):
    monkeypatch.setattr(Session, "read_whole", lambda *_: None)
    with pytest.raises(Exception, match="should be"):
        judged(range(200))
