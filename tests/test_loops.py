"""Python's loops and branches compile, and mean what they do in Python."""

import copy
import functools
import itertools
import math
import signal
import subprocess
import sys
import textwrap
import threading
import time

import numpy as np
import pytest

import opgraft as mx
from opgraft._cpu import jit
from opgraft._cpu.routines.executable import Executable
from opgraft._loops import reverse
from opgraft._runtime import routine_op

NATIVE, IN_PYTHON = [], []
quiet = pytest.mark.filterwarnings("ignore:.* runs eagerly")


def native(function):
    NATIVE.append(function)
    return function


def in_python(function):
    IN_PYTHON.append(function)
    return function


def arguments(seed, length=24):
    draw = np.random.default_rng(seed)
    return draw.normal(size=length), draw.normal(size=(length, length))


@pytest.fixture
def finished(monkeypatch):
    """The name of each routine that ran to its end."""
    names, run = [], Executable.__call__

    def noting(self, *inputs):
        results = run(self, *inputs)
        names.append(self.name)
        return results

    monkeypatch.setattr(Executable, "__call__", noting)
    return names


@pytest.fixture
def modules(monkeypatch):
    """The size of each piece of code that is compiled."""
    sizes, link = [], jit.link

    def noting(functions, *rest, **options):
        sizes.append(sum(len(function.lines) for function in functions))
        return link(functions, *rest, **options)

    routine_op._known.clear()
    mx.jit(shifted_in_place)(*arguments(0))  # The threads' own code is compiled once.
    monkeypatch.setattr(jit, "link", noting)
    return sizes


@native
def shifted_in_place(v, m):
    for i in range(1, len(v)):
        v[i:] += 0.1 * v[:-i]
        m[i, :i] = m[:i, i] * v[i]


@native
def with_ways_out(v, m):
    total = 0
    for i, row in enumerate(m):
        if v[i] < -1:
            continue
        for x in row:
            if x > 1.5:
                break
            total += x
        else:
            total *= 0.5
        if total > 9:
            return total, i
    return total, -1


@native
def with_a_while_else(v, m):
    i = 0
    while i < len(v) and v[i] < 2:
        i += 1
    else:
        v[0] = i
    return m[i % 3].sum() * v[1]


@native
def trading_names(v, m):
    old, new = m[0], v
    for _ in range(21):
        new[1:-1] = np.sin(old[2:] + old[:-2])
        old, new = new, old
    return old.sum()


@native
def trading_three_names(v, m):
    before, now, after = v.copy(), m[0].copy(), np.zeros(len(v))
    for _ in range(20):
        after[1:] = 0.5 * now[:-1] - 0.3 * before[1:] ** 2
        spare = before
        before = now
        now = after
        after = spare
    return now


@native
def rebinding_an_argument(v, m):
    for row in m:
        v = np.tanh(v + row)
    return v


@native
def with_lists(v, m):
    rows, numbers = [], [v[0]]
    for x, row in zip(v, m, strict=True):
        if x > -0.5:
            rows.append(row[:3] * x)
            numbers.append(numbers[-1] * 0.5 + x)
    joined = np.stack(rows, axis=1), np.vstack(rows), np.hstack(rows), np.column_stack(rows)
    return *joined, np.concatenate(rows), np.array(numbers[1::2]), sum(numbers), max(numbers)


@native
def with_comprehensions(v, m):
    table = np.array([x * y for x in v[:5] for y in m[0] if y > 0])
    return table, sum(x * x for x in v), any(x > 2 for x in v)


@native
def with_masks(v, m):
    total = 0.0
    for x in v:
        chosen = m > x
        m[chosen] = 0.9 * m[chosen] + (m[chosen] - x) ** -1.5 * 1e-6
        total += m[m < x].sum() + v[v >= x].mean() + v[v >= x].max()
    return total


@native
def with_other_masks_of_one_count(v, m):
    for i in range(len(v)):
        above = m[i] > 0
        v[above] = np.sin(v[above[::-1]])


@native
def with_a_mask_that_changes(v, m):
    for row in m:
        chosen = v > 0
        kept = row[chosen]
        v[:] = v[::-1] + 0.01 * row
        v[v > 0] *= 0.9
        row[chosen] = kept * row[chosen]


@native
def with_shrinking_arrays(v, m):
    total = 0.0
    while len(v) > 2:
        total += np.sort(v)[1] + np.median(m[0, : len(v)])
        v = v[v < v.max()] * 1.01
    return total


@native
def with_complex_numbers(v, m):
    z = v + 1j * m[0]
    for k in range(12):
        z = np.exp(0.1j * k) * z / (1 + abs(z)) + np.conj(z[::-1]) * 0.1
    return z.real, np.angle(z)


@native
def with_small_matrices(v, m):
    total = 0.0
    for i in range(len(v) - 4):
        part = m[i : i + 4, i : i + 4] + 6 * np.eye(4)
        total += np.linalg.solve(part, v[i : i + 4]) @ np.linalg.inv(part)[0]
        total += np.linalg.det(part) * 1e-3 + np.linalg.cholesky(part @ part.T)[3, 1]
    return total


@native
def with_calls_of_python(v, m):
    for i in range(12):
        v += np.fft.irfft(np.fft.rfft(v) * 0.1) + np.unique(m[i])[0] * 0.1
        v[i] += np.interp(v[0], np.arange(24) - 12.0, m[i])
    return np.linalg.eigvalsh(m + m.T + np.diag(v))


@native
def with_large_products(v, m):
    m = np.tile(m, (3, 3)) * 0.1
    h = m[:8] * v[0]
    for _ in range(10):
        h = np.tanh(h @ m.T)
    return h


@native
def with_lengths_that_move(v, m):
    for k in range(1, len(v)):
        v[k:] += 0.01 * np.einsum("ij,j->i", m[k:, :k], v[:k]) * np.arange(len(v) - k)
        v[k] += 0.01 * np.dot(m[k, :k], v[-k:]) + np.reshape(m[:k], (2 * k, -1))[-1, 0]


@native
def with_ufunc_methods(v, m):
    for i in range(10):
        m[:] = np.minimum(m, np.add.outer(m[:, i], v)) * 0.9
        v[:] = np.tanh(np.maximum.reduce(m) + np.add.accumulate(v) * 0.1)
        np.add.at(v, np.argsort(m[i]) // 2, m[0] * 0.1)


@native
def with_a_new_shape(v, m):
    rows, columns = np.mgrid[0:4, 0:6]
    grid = m[rows, columns]
    grid.shape = 24
    for i in range(20):
        v[i] += grid[i] * v[i - 1]


@native
def with_products_of_ranges(v, m):
    for i, j in itertools.product(range(len(v)), range(0, 20, 3)):
        m[i, j] = math.hypot(m[i - 1, j], v[j]) * 0.5


@native
def with_what_no_turn_changes(v, m):
    for i in range(int(v[0] > 9) * 30):
        v[1] = m[int(v[0]) * 1000].sum() * i  # Computing it before the loop would go astray.
    for i in range(len(v)):
        v[i] = np.exp(m[0]) @ np.sin(v) * 0.01


@native
def until_it_settles(v, m):
    for turn in range(500):
        new = np.cos(v) * math.sqrt(turn + 1) / math.sqrt(turn + 1)
        if np.allclose(new, v, atol=1e-3):
            break
        v = new
    return v


@native
def with_numbers_of_several_classes(v, m):
    total, least = 0, math.inf
    for x in v:
        clipped = max(0, x)
        total += clipped * 2 + clipped**2 / (1 + min(0.5, abs(x))) + math.sqrt(1 + clipped)
        least = min(least, x * x)
    return total, least, np.array([max(0, x) for x in m[0]])


def branches_after_writing(v, m):
    v *= 2
    for i in range(3):
        m[i] += 1
    if v[0] > 0:
        return m[0] * v
    return -v


NATIVE.append(branches_after_writing)


@in_python
def with_a_huge_integer(v, m):
    number = 3
    for x in v:
        number = number * 1001 + int(x > 0)
        m[0, 0] += 1
    return number % 1000 * v


@in_python
def with_an_index_out_of_range(v, m):
    for i in range(len(v)):
        m[i] += 1
        v[i] = v[i + 1]


@in_python
def with_a_division_by_zero(v, m):
    for i in range(len(v)):
        v[i] = 1 / (12 - i)


@in_python
def with_an_error_of_its_own(v, m):
    for i, x in enumerate(v):
        m[i] = x
        if i > 10 and x > 0:
            raise ValueError(f"{i} is too many")


@in_python
def writing_to_what_may_be_shared(v, m):
    chosen = v
    for i in range(len(v)):
        if v[i] > 0:
            chosen = m[i]
        chosen[0] += 1


@in_python
def with_a_set(v, m):
    seen = set()
    for x in v:
        seen.add(round(x))
    return len(seen) * v


def outcome(function, given):
    given = copy.deepcopy(given)
    try:
        result = function(*given)
    except (ArithmeticError, IndexError, ValueError) as error:
        result = type(error).__name__, str(error)
    return [*(result if isinstance(result, tuple) else [result]), *given]


def assert_agree(compiled, function, given):
    for ours, theirs in zip(outcome(compiled, given), outcome(function, given), strict=True):
        if theirs is None or isinstance(theirs, str | int):
            assert ours == theirs
        else:
            np.testing.assert_allclose(ours, theirs, 1e-9, 1e-9, strict=True)


def loss_of(function):
    def loss(v, m):
        result = function(v := v.copy(), m := m.copy())
        results = [] if result is None else result if isinstance(result, tuple) else [result]
        return sum(np.sum(np.sin(x * 1.0)) for x in (*results, v, m))

    return loss


def difference(function, given, moves, step=1e-7):
    ahead, behind = (
        function(*(x + h * d for x, d in zip(given, moves, strict=True))) for h in (step, -step)
    )
    return (ahead - behind) / (2 * step)


def name_of(function):
    return function.__name__


@pytest.mark.parametrize("function", NATIVE, ids=name_of)
def test_a_function_is_one_routine(function, finished):
    compiled = mx.jit(function, strict=True)
    for seed in range(3):
        assert_agree(compiled, function, arguments(seed))
    assert finished == [function.__name__] * 3


@quiet
@pytest.mark.parametrize("function", IN_PYTHON, ids=name_of)
def test_what_a_routine_cannot_do_python_does(function):
    compiled = mx.jit(function)
    for seed in range(3):
        assert_agree(compiled, function, arguments(seed))


@pytest.mark.parametrize("function", NATIVE, ids=name_of)
def test_both_modes_give_the_slope(function):
    loss, given, moves = loss_of(function), arguments(0), arguments(9)
    expected = pytest.approx(difference(loss, given, moves), rel=1e-5)
    grads = mx.jit(mx.grad(loss, (0, 1)), strict=True)(*given)
    assert sum(np.sum(grad * move) for grad, move in zip(grads, moves, strict=True)) == expected
    assert mx.jit(lambda *given: mx.jvp(loss, given, moves)[1], strict=True)(*given) == expected


SOME = [shifted_in_place, with_ways_out, with_complex_numbers, with_large_products]


@pytest.mark.parametrize("function", SOME, ids=name_of)
def test_second_derivatives(function, finished):
    (v, m), (move, _), loss = arguments(0), arguments(9), loss_of(function)
    gradient = mx.jit(mx.grad(loss))
    expected = difference(lambda v: gradient(v, m), [v], [move], 1e-6)
    finished.clear()
    np.testing.assert_allclose(mx.hessian(loss)(v, m) @ move, expected, 1e-4, 1e-4)
    assert len(finished) < len(v)  # Its rows are one batch.
    mixed = mx.grad(lambda m: mx.grad(loss)(v, m) @ move)(m)
    in_m = mx.jit(mx.grad(loss, 1))
    np.testing.assert_allclose(
        mixed, difference(lambda v: in_m(v, m), [v], [move], 1e-6), 1e-4, 1e-4
    )


@pytest.mark.parametrize("function", SOME, ids=name_of)
def test_a_batch_is_one_routine(function, finished):
    loss, m = loss_of(function), arguments(0)[1]
    batched = mx.jit(mx.vmap(loss, (0, None)), strict=True)
    batched(m, m)
    finished.clear()
    np.testing.assert_allclose(batched(m[::-1].copy(), m), [loss(v, m) for v in m[::-1]], 1e-9)
    assert "loss, for many" in finished and len(finished) <= 2


def swinging(u, steps):
    for _ in range(steps):
        u[1:-1] += 0.01 * np.sin(u[2:] - u[:-2])
    return np.sum(u * u)


def test_the_code_does_not_grow_with_the_turns(modules):
    for steps in 1000, 10_000_000:
        mx.jit(functools.partial(swinging, steps=steps), strict=True)(np.ones(5))
    few, many = modules
    assert many < 1.2 * few


def test_the_code_does_not_grow_with_a_list(modules):
    def tables(x, length):
        best, order, pairs = [0.0] * length, list(range(length)), [(x[0], 1)] * length
        for i in range(500):
            best[i % length] = best[(i + 1) % length] + x[i % 5] * order[7 * i % length]
            order[i % length] = np.int64(i)
            pairs[i % length] = pairs[(i + 3) % length][0] + best[i % length], i
        return best[3] + pairs[5][0] + order[length - 1]

    for length in 200, 2000:
        function, x = functools.partial(tables, length=length), np.arange(5.0)
        assert mx.jit(function, strict=True)(x) == function(x)
    few, many = modules
    assert many < 1.5 * few


def test_new_lengths_and_counts_soon_compile_nothing(modules):
    compiled = mx.jit(swinging, strict=True)
    for length in range(20, 32):
        count = len(modules)
        assert_agree(compiled, swinging, [arguments(0, length)[0], 2 * length])
        assert length < 24 or len(modules) == count


def test_nesting_deeply_takes_no_exponential_time(tmp_path, modules):
    def nested(depth):
        body = "s = np.sin(a[0]); a[0] = s * a[1]"
        for level in range(depth):
            inner = textwrap.indent(f"{body}\nt{level} += np.tanh(s)", "    ")
            body = f"t{level} = 0\nfor _ in range(n[{level}]):\n{inner}\ns = t{level}"
        (path := tmp_path / "nested.py").write_text(
            f"def f(a, n):\n{textwrap.indent(body, ' ')}\n return s"
        )
        exec(
            compile(path.read_text(), str(path), "exec"), scope := {"np": np, "__name__": "nested"}
        )
        return scope["f"]

    function, counts = nested(16), np.array([2] * 3 + [1] * 13)
    grad = mx.jit(mx.grad(function), strict=True)(np.ones(2), counts)
    expected = difference(lambda a: function(a, counts), [np.ones(2)], [np.ones(2)])
    assert grad.sum() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("function", [shifted_in_place, with_ways_out, with_lists], ids=name_of)
def test_a_gradient_past_its_budget_is_the_same(function, monkeypatch):
    gradient = mx.grad(loss_of(function), (0, 1))
    expected = mx.jit(gradient)(*arguments(0))
    monkeypatch.setattr(reverse, "BUDGET", 64)
    monkeypatch.setattr(routine_op, "_known", {})
    for ours, theirs in zip(mx.jit(gradient)(*arguments(0)), expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak memory as Linux gives it")
def test_a_long_gradient_stays_within_its_budget(tmp_path):
    (tmp_path / "long.py").write_text(
        textwrap.dedent("""
        import numpy as np, opgraft

        def loss(u):
            for _ in range(4000):
                u[1:-1, 1:-1] += 1e-4 * (u[2:, 1:-1] * u[1:-1, 2:] - u[1:-1, 1:-1] ** 2)
            return u.sum()

        assert np.isfinite(opgraft.jit(opgraft.grad(loss))(np.ones((300, 300)))).all()
        print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
        """)
    )
    peak = subprocess.check_output([sys.executable, tmp_path / "long.py"], timeout=120)
    assert int(peak) < 700_000  # Kilobytes. Every step's grid would take 2,900,000.


def endless(v):
    while v[0] < 2:
        v[1] = math.sin(v[1]) + 1


def endless_on_threads(v):
    for i in range(len(v)):
        x = v[i]
        while x < 2:
            x = math.sin(x)
        v[i] = x


@pytest.mark.parametrize("function", [endless, endless_on_threads], ids=name_of)
def test_ctrl_c_stops_a_loop(function, finished, request):
    # A shell's background job starts with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    compiled, sent = mx.jit(function, strict=True), []
    compiled(np.full(10_000, 3.0))
    assert finished

    def interrupt():
        sent.append(time.perf_counter())
        signal.raise_signal(signal.SIGINT)

    (timer := threading.Timer(0.1, interrupt)).start()
    with pytest.raises(KeyboardInterrupt):
        compiled(np.ones(10_000))
    assert time.perf_counter() - sent[0] < 1
    timer.join()


def test_explain_names_the_routine_and_what_it_calls():
    text = mx.jit(with_calls_of_python).explain(*arguments(0))
    assert "Routine 1: with_calls_of_python" in text
    assert "it calls numpy.interp through Python" in text


@quiet
def test_explain_says_why_a_loop_stays_in_python():
    text = mx.jit(with_a_set).explain(*arguments(0))
    assert "its loops and branches cannot be compiled, since it uses a set" in text
    assert "seen = set()" in text


def complex_powers(v, m):
    z = m + 1j * v
    return np.abs(z * z / (1 + z)) + np.exp(z).imag


def running_sums(v, m):
    return np.cumsum(m * v, axis=1) + np.cumprod(np.tanh(m), axis=0) + m.argmax(axis=0)


def masked_writes(v, m):
    m[m > 0] = m[m > 0] ** 1.5
    m[[1, 5, 1]] = v
    return m[m < 0].sum()


def scattered_sums(v, m):
    np.add.at(v, (abs(m) * 9).astype(int), m)
    return np.multiply.outer(v, v)


def matrices_and_vectors(v, m):
    m = np.tile(m, (5, 5))
    return (m @ np.tile(v, 5)) @ m


@pytest.mark.parametrize(
    "function",
    [complex_powers, running_sums, masked_writes, scattered_sums, matrices_and_vectors],
    ids=name_of,
)
def test_straight_code_needs_no_step_in_python(function, monkeypatch):
    monkeypatch.setenv("OPGRAFT_JIT", "always")
    compiled, loss = mx.jit(function, strict=True), loss_of(function)
    for seed in range(3):
        assert_agree(compiled, function, given := arguments(seed, 110))
    assert "1 routine, 0 steps in Python" in compiled.explain(*given)
    gradient, moves = mx.jit(mx.grad(loss, (0, 1))), arguments(9, 110)
    gradient(*given)
    found = sum(np.sum(grad * move) for grad, move in zip(gradient(*given), moves, strict=True))
    assert found == pytest.approx(difference(loss, given, moves, 1e-9), rel=1e-3)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("limits", [None, (0.1, 0.7)])
def test_a_histogram_puts_round_numbers_where_numpy_does(dtype, limits, tier):
    def counted(x, weights):
        return *np.histogram(x, 30, limits), np.histogram(x, 7, limits, weights=weights)[0]

    compiled, x = mx.jit(counted, strict=True), (np.arange(3001) % 301 / 300).astype(dtype)
    for each in x, x[::-1] * 0.9, np.full_like(x, 0.5):
        assert_agree(compiled, counted, [each, np.cos(np.arange(len(x)))])
    if limits is None:
        x[5] = np.nan
        assert_agree(compiled, counted, [x, x.astype(float)])
