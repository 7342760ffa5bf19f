"""`jit(f)` means what `f` means: the same results, errors, and state left behind."""

import collections
import copy
import dataclasses
import functools
import importlib.util
import math
import os
import pickle
import random
import time
import traceback
import types
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_close, draw

import opgraft as mx
from opgraft._transforms.hybrid import Hybrid

X = np.array([0.5, -1.5, 2.0])
CALLS = 7  # Enough for a graph to have become native code.
quiet = pytest.mark.filterwarnings("ignore:.* runs eagerly")


@pytest.fixture
def traces(monkeypatch):
    """A list that gets an item for each trace."""
    made, traced = [], Hybrid._traced
    monkeypatch.setattr(Hybrid, "_traced", lambda *args: made.append(None) or traced(*args))
    return made


def assert_same(actual, expected):
    assert type(actual) is type(expected)
    if isinstance(expected, dict):
        assert list(actual) == list(expected)
        assert_same(list(actual.values()), list(expected.values()))
    elif isinstance(expected, list | tuple | collections.deque):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, np.ndarray | np.generic | float | complex):
        np.testing.assert_allclose(actual, expected, 1e-6, strict=True)
    elif hasattr(expected, "__dict__") and not callable(expected):
        assert_same(vars(actual), vars(expected))
    else:
        assert actual == expected


def outcome(function, *args):
    try:
        return function(*args)
    except Exception as error:
        return type(error).__name__, str(error)


def assert_means_the_same(function, *calls, strict=True):
    compiled = mx.jit(function, strict=strict)
    for args in calls * CALLS:
        ours, theirs = copy.deepcopy(args), copy.deepcopy(args)
        assert_same((outcome(compiled, *ours), ours), (outcome(function, *theirs), theirs))


# Arguments and results.

Pair = collections.namedtuple("Pair", "left right")


@dataclasses.dataclass
class Model:
    weight: np.ndarray
    name: str = "model"


def test_nested_arguments_and_results():
    def function(pair, models, scale):
        total = pair.left * models["a"].weight * scale
        return {"pair": Pair(total, [pair.right + 1, None]), "model": Model(total.sum(), "new")}

    assert_means_the_same(function, *[(Pair(X, n), {"a": Model(X * n)}, 0.5 * n) for n in (1, 2)])


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i4", "i8", "f2", "f4", "f8", "c8"])
def test_dtypes_are_numpys(dtype):
    def function(a):
        mixed = a + np.arange(3), a * 2.5, a / 2, a + np.float32(1), a * a[0], np.sqrt(a * a)
        return *mixed, a.sum(), a.mean(), np.where(a, a, 0), np.cumsum(a), a[1], a @ a

    assert_means_the_same(function, (np.array([1, 0, 3]).astype(dtype),))


def test_results_share_memory_as_numpys_do():
    function = mx.jit(lambda a: (a, a[1:], a.T, a.copy(), a + 0, np.ones(2)), strict=True)
    a, earlier = draw(3, 2), np.empty(1)
    for _ in range(CALLS):
        same, part, turned, *own = function(a)
        assert same is a
        assert np.shares_memory(part, a)
        assert np.shares_memory(turned, a)
        assert not any(np.shares_memory(x, y) for x in own for y in (a, earlier))
        assert own[2].tolist() == [1, 1]
        earlier = own[2]
        earlier += 1


@pytest.mark.parametrize("function", [lambda a: a.copy(), lambda a: np.arange(3.0), lambda a: +a])
def test_a_result_is_the_callers_to_change(function):
    compiled, a = mx.jit(function, strict=True), np.arange(3.0)
    for _ in range(CALLS):
        result = compiled(a)
        assert result.tolist() == [0, 1, 2]
        result += 5


def test_strided_and_read_only_arguments():
    a = draw(4, 6)
    frozen = np.broadcast_to(a[0], (4, 6))
    compiled = mx.jit(lambda x: x * 2 + x.T[1].sum(), strict=True)
    for x in [a, a[::-1, ::2], np.asfortranarray(a), frozen] * 3:
        assert_same(compiled(x), x * 2 + x.T[1].sum())
    with pytest.raises(ValueError, match="read-only"):
        mx.jit(lambda x: x.fill(0))(frozen)


def test_own_arrays_give_own_arrays():
    function = mx.jit(lambda x: np.tanh(x) + np.ones(3, "f"), strict=True)
    for _ in range(2):
        result = function(mx.np.array(X, dtype="f"))
        assert isinstance(result, mx.np.ndarray)
        assert_close(result, np.tanh(X) + 1)


def test_as_a_method_and_pickled():
    class Scaler:
        gain = 2

        @mx.jit(strict=True)
        def apply(self, x):
            return x * self.gain

    one, other = Scaler(), Scaler()
    other.gain = 3
    assert [each.apply(X)[0] for each in (one, other, one)] == [1, 1.5, 1]
    assert pickle.loads(pickle.dumps(halved)) is halved
    assert_same(pickle.loads(pickle.dumps(mx.jit(np.sin)))(X), np.sin(X))


@mx.jit
def halved(x):
    return x / 2


def test_threads_share_one_function():
    function = mx.jit(lambda a, n: np.sum(a * a) + n, strict=True)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda n: function(X, n), range(200))) == [6.5 + n for n in range(200)]


# Writes.


def test_writes_reach_the_callers_arrays_and_containers():
    def function(a, table, items, model):
        a[1:] += a[:-1]
        table["sum"] = a.sum()
        items.append(a * 2)
        model.weight *= 2
        model.name = "changed"

    assert_means_the_same(function, (X, {"other": 1}, [0], Model(X + 1)))


@quiet
@pytest.mark.parametrize("parts", [lambda a: (a, a), lambda a: (a[1:], a[:-1])])
def test_arguments_that_overlap_after_some_that_did_not(parts):
    def function(a, b):
        a += 1
        return a * b

    compiled, ours, theirs = mx.jit(function), np.arange(4.0), np.arange(4.0)
    for _ in range(CALLS):
        compiled(*(x.copy() for x in parts(ours)))
    assert_same((compiled(*parts(ours)), ours), (function(*parts(theirs)), theirs))


def state_after(make, wrap):
    """`make` gives a function and all that it changes."""
    function, state = make()
    function = wrap(function)
    return [outcome(function, X * step) for step in range(CALLS)], state()


def counter():
    count = 0

    def function(x):
        nonlocal count
        count += 1
        return x * count

    return function, lambda: count


def running_mean():
    box = types.SimpleNamespace(mean=np.zeros(3), steps=0)

    def function(x):
        box.steps += 1
        box.mean = box.mean + (x - box.mean) / box.steps
        return box.mean

    return function, lambda: box


def buffer_written_in_place():
    latest = np.zeros((2, 3))

    def function(x):
        latest[1] = latest[0]
        latest[0] = x
        return latest.sum()

    return function, lambda: latest


def log_of_values():
    log, totals = [], {}

    def function(x):
        log.append((len(x), float(x.sum()), "step"))
        totals["x"] = totals.get("x", 0.0) + x[0]

    return function, lambda: (log, totals)


def wrapping_integers():
    box = [1]

    def function(x):
        box[0] *= 10**5
        return x * (box[0] % 7)

    return function, lambda: box


def own_generator():
    generator = np.random.default_rng(0)
    return lambda x: x + generator.normal(size=3), generator.random


def pythons_generator():
    generator = random.Random(0)
    return lambda x: x * generator.random(), generator.random


def shared_iterator():
    supply = iter(range(100))
    return lambda x: x + next(supply), lambda: next(supply)


def queue():
    recent = collections.deque(maxlen=2)
    return lambda x: recent.append(x * 2) or sum(recent), lambda: recent


def stack():
    todo = list(range(5))
    return lambda x: x * todo.pop(), lambda: todo


def memo():
    seen = set()
    return lambda x: seen.add(len(seen)) or x * len(seen), lambda: sorted(seen)


def failing_after_a_write():
    box = types.SimpleNamespace(calls=0, last=np.zeros(3))

    def function(x):
        box.calls += 1
        box.last[:] = x
        return math.sqrt(2 - x[0]) + 1 / (box.calls - 3)

    return function, lambda: box


@pytest.mark.parametrize(
    "make", [counter, running_mean, buffer_written_in_place, log_of_values, wrapping_integers]
)
def test_state_is_kept_up_by_the_graph(make, traces):
    assert_same(state_after(make, mx.jit(strict=True)), state_after(make, lambda plain: plain))
    assert len(traces) <= 3


@quiet
@pytest.mark.parametrize(
    "make",
    [own_generator, pythons_generator, shared_iterator, queue, stack, memo, failing_after_a_write],
)
def test_state_that_only_python_can_keep_up(make):
    assert_same(state_after(make, mx.jit), state_after(make, lambda plain: plain))


@quiet
def test_printing_and_clocks_happen_in_every_call(capsys):
    def function(x):
        print(f"sum {x.sum():.1f}", x[:1])
        return time.perf_counter()

    compiled = mx.jit(function)
    assert len({compiled(X) for _ in range(3)}) == 3
    assert capsys.readouterr().out == "sum 1.0 [0.5]\n" * 3


# Reads.


class Base:
    shift = 0.0

    def offset(self):
        return self.shift


class Derived(Base):
    def __init__(self):
        self.table, self.layers, self.options = np.ones(3), [np.sin], {"deep": {"gain": 1}}

    @property
    def gain(self):
        return self.options["deep"]["gain"]

    def __call__(self, x, power=1):
        for layer in self.layers:
            x = layer(x)
        y = x**power * self.gain + super().offset() + self.table * self.table[0]
        return y + getattr(self, "extra", 0) + float(os.environ.get("OPGRAFT_TEST_SHIFT", "0"))


CHANGES = {
    "class attribute": lambda net, patch: patch.setattr(Base, "shift", 2.0),
    "shadowing attribute": lambda net, patch: setattr(net, "shift", 3.0),
    "method": lambda net, patch: patch.setattr(Base, "offset", lambda self: 7),
    "property": lambda net, patch: patch.setattr(Derived, "gain", property(lambda self: 4)),
    "nested item": lambda net, patch: net.options["deep"].update(gain=5),
    "element": lambda net, patch: net.table.fill(2),
    "array": lambda net, patch: setattr(net, "table", np.arange(1, 4)),
    "list": lambda net, patch: net.layers.append(np.cos),
    "new attribute": lambda net, patch: setattr(net, "extra", X),
    "default": lambda net, patch: patch.setattr(Derived.__call__, "__defaults__", (2,)),
    "code": lambda net, patch: patch.setattr(Base.offset, "__code__", (lambda self: 9).__code__),
    "class": lambda net, patch: setattr(net, "__class__", type("Other", (Derived,), {"gain": 8})),
    "environment": lambda net, patch: patch.setenv("OPGRAFT_TEST_SHIFT", "6"),
    "special method": lambda net, patch: patch.setattr(Derived, "__call__", lambda self, x: -x),
    "shadowed built-in": lambda net, patch: patch.setitem(globals(), "float", lambda text: 1),
}


@pytest.mark.parametrize("change", CHANGES)
def test_whatever_is_read_is_watched(change, monkeypatch):
    net = Derived()
    compiled = mx.jit(lambda x: net(x), strict=True)
    for _ in range(3):
        before = compiled(X)
    CHANGES[change](net, monkeypatch)
    results = compiled(X), compiled(X), net(X)
    monkeypatch.undo()
    assert not np.allclose(before, results[2])
    assert_same(results[:2], (results[2],) * 2)


def test_a_number_that_keeps_changing_needs_no_trace_each(traces):
    box = types.SimpleNamespace(rate=1.0)
    function = mx.jit(lambda x, step: x * box.rate * math.cos(step / 10) + step**2, strict=True)
    for step in range(30):
        box.rate *= 0.9
        assert_same(function(X, step), X * box.rate * math.cos(step / 10) + step**2)
    assert len(traces) == 2


def test_lengths_need_no_trace_each(traces):
    def function(x):
        n = len(x)
        return np.eye(n) @ x / n + np.arange(n, 2 * n) + np.zeros(x.shape) + math.sqrt(n), n + 1

    compiled = mx.jit(function, strict=True)
    for n in range(2, 20):
        assert_same(compiled(np.ones(n)), function(np.ones(n)))
    assert len(traces) == 3


def test_shapes_that_depend_on_values():
    def function(x):
        kept = x[x > 0]
        return kept * len(kept), np.unique(np.round(x)), np.nonzero(x < 1)[0]

    assert_means_the_same(function, (X,), (-X,), (-np.abs(X),))


@pytest.mark.parametrize("turns", [1, 100])
def test_a_function_that_dispatches_by_class_is_followed(turns):
    settings = {"scale": 2.0}

    @functools.singledispatch
    def scaled(x):
        return x * settings["scale"]

    def function(x):
        for _ in range(turns):
            x = scaled(x) / 2
        return x

    compiled = mx.jit(function, strict=turns == 1)
    overload = functools.partial(scaled.register, np.ndarray, lambda x: -2 * x)
    for change in (dict, lambda: settings.update(scale=2.1), overload):
        change()
        for _ in range(CALLS):
            assert_same(compiled(X), function(X))


@quiet
def test_a_method_that_python_calls_for_a_library_reads_the_present_state():
    settings = {"scale": 2.0}

    class Scaler:
        @functools.singledispatchmethod
        def scaled(self, x):
            return x * settings["scale"]

        def __copy__(self):
            return settings["scale"]

    scaler = Scaler()
    for function in (lambda x: scaler.scaled(x), lambda x: x * copy.copy(scaler)):
        compiled = mx.jit(function)
        for settings["scale"] in (2.0, 2.0, 3.0, 4.0):
            assert_same(compiled(X), function(X))


# Errors.


@pytest.mark.parametrize(
    ("function", "good", "bad"),
    [
        (lambda x: math.log(x[0]), X, -X),
        (lambda x: 1 / float(x[0]), X, X * 0),
        (lambda x: math.exp(x[2] * 300), X, X * 2),
        (lambda x: float(x[0]) ** 0.5, X, -X),
        (lambda x: x[x.argmax() + 1], -X, X),
        (lambda x: [x[x.argmax() + 1], 1][1], -X, X),
        (lambda x: np.linalg.inv(np.diag(x)), X, X * 0),
        (lambda x: np.linalg.cholesky(np.diag(x)), X * X, X),
        (lambda x: x[x > 1].max(), X, X * 0),
        (lambda x: x + np.ones(3), X, np.ones(2)),
    ],
)
@quiet
def test_errors_are_pythons_and_numpys(function, good, bad):
    assert_means_the_same(function, (good,), (good,), (bad,), strict=False)
    assert_means_the_same(function, (bad,), (good,), strict=False)


def test_a_float_is_no_index():
    for function in mx.jit(lambda x: x[1.0]), mx.grad(lambda x: x[0.5]):
        with pytest.raises(IndexError):
            function(X)


def test_traceback_shows_the_users_line():
    def function(x):
        y = x * 2
        return y.missing

    with pytest.raises(AttributeError) as caught:
        mx.grad(function)(X)
    assert "return y.missing" in "".join(traceback.format_tb(caught.tb))


# What stays in Python.


def with_a_call_that_stays(x):
    y = x * 2
    return y + random.random() * 0


def test_strict_and_explain_name_the_line():
    line = f"test_jit.py:{with_a_call_that_stays.__code__.co_firstlineno + 2}"
    with pytest.raises(mx.MXNetError, match=f"{line}.*random"):
        strict = mx.jit(with_a_call_that_stays, strict=True)
        strict(X), strict(X)
    with warnings.catch_warnings(action="ignore"):
        text = mx.jit(with_a_call_that_stays).explain(X)
    assert line in text
    assert "random" in text


@quiet
def test_explain_says_why_it_keeps_being_traced():
    box = types.SimpleNamespace(name="")
    function = mx.jit(lambda x: x * len(box.name))
    for count in range(40):
        box.name = "a" * count
        assert function(X)[0] == count / 2
    box.name = "b"
    assert "SimpleNamespace.name keeps changing" in function.explain(X)


@quiet
def test_source_that_was_edited_since_the_import_is_not_used(tmp_path):
    (path := tmp_path / "edited.py").write_text("def function(x):\n    return x * 2\n")
    spec = importlib.util.spec_from_file_location("edited", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    path.write_text("def function(x):\n    return x * 30\n")
    assert_same(mx.jit(module.function)(X), X * 2)
    assert_same(mx.grad(lambda x: module.function(x).sum())(X), np.full(3, 2.0))


# Training.


@pytest.mark.parametrize("optimizer", ["sgd", "adam", "rmsprop", "lamb"])
def test_a_whole_training_step(optimizer, tier, traces):
    def trained(wrap):
        mx.random.seed(0)
        net = mx.gluon.nn.HybridSequential()
        net.add(mx.gluon.nn.Dense(4), mx.gluon.nn.BatchNorm(), mx.gluon.nn.Dropout(0.3))
        net.add(mx.gluon.nn.Dense(1))
        net.initialize()
        schedule = mx.lr_scheduler.CosineScheduler(20, 0.1)
        trainer = mx.gluon.Trainer(net.collect_params(), optimizer, {"lr_scheduler": schedule})
        loss = mx.gluon.loss.L2Loss()

        @wrap
        def step(x, y):
            with mx.autograd.record():
                losses = loss(net(x), y)
            losses.backward()
            trainer.step(len(x))
            return losses.mean()

        batches = ([mx.nd.array(draw(8, n, seed=i + n)) for n in (3, 1)] for i in range(12))
        return [step(*batch).asscalar() for batch in batches], trainer.optimizer.num_update

    (losses, count), expected = trained(mx.jit(strict=True)), trained(lambda plain: plain)
    assert_close(losses, expected[0], 1e-3)
    assert count == expected[1]
    assert len(traces) <= 4
