"""SciPy's solvers with all kinds of callback. Each gradient is right, or there is an error."""

import math

import numpy as np
import pytest
from scipy import integrate, interpolate, optimize

import opgraft as mx

pytestmark = [
    pytest.mark.usefixtures("interpreted_by_default"),
    pytest.mark.filterwarnings("ignore:.* runs eagerly"),
]
EXACT = {"rtol": 1e-10, "atol": 1e-10}
FORCING = interpolate.CubicSpline([0, 1, 2], [0, 1, 2])
SCALE = 1.0


def close(expected, tolerance=1e-7):
    return pytest.approx(expected, rel=tolerance)


def refuses(reason):
    return pytest.raises(mx.MXNetError, match=reason)


def decay(rate, end=1.0):
    return integrate.odeint(rate, [1.0], [0, end], tfirst=True, **EXACT)[-1, 0]


# What a callback reaches.


def test_parameters_that_come_from_each_other_count_once():
    def area(k):
        twice = 2 * k
        return integrate.quad(lambda x: k * twice * x, 0, 1)[0]

    assert mx.value_and_grad(area)(3.0) == close((9, 6))


def test_a_variable_counts_with_the_value_that_it_had_at_the_call():
    def total(ks):
        parts = []
        for k in ks:
            parts.append(integrate.quad(lambda x: (k * x) ** 2, 0, 1)[0])  # noqa: B023
        return sum(parts)

    assert mx.grad(total)(np.array([3.0, 6.0])) == close([2, 4])


def test_a_compiled_solver_follows_globals_attributes_and_changing_numbers(monkeypatch):
    class Model:
        weights = np.array([1.0, 2.0])

        def __call__(self, x, shift):
            return SCALE * self.weights.sum() * x - shift

    model = Model()
    root = mx.jit(lambda shift: optimize.brentq(model, 0, 99, (shift,)), strict=True)
    for scale, weight, shift in (1.0, 1, 3.0), (2.0, 1, 3.0), (4.0, 3, 5.0), (5.0, 8, 7.0):
        monkeypatch.setitem(globals(), "SCALE", scale)
        model.weights[0] = weight
        assert root(shift) == close(shift / scale / (weight + 2))


def test_arrays_of_new_lengths():
    area = mx.jit(lambda w: integrate.quad(lambda x: np.mean(w * x), 0, 2)[0], strict=True)
    for length in range(1, 6):
        assert area(np.arange(length) * 1.0) == close(length - 1)


def test_the_gradient_of_a_compiled_solver():
    compiled = mx.jit(lambda k: decay(lambda t, y: -k * y), strict=True)
    for k in np.array([0.5, 1.0, 2.0]):
        assert mx.grad(compiled)(k) == close(-math.exp(-k))


def test_gradients_of_many_examples():
    ks = np.array([1.0, 4.0, 9.0])
    slope = mx.grad(lambda k: optimize.brentq(lambda x: x * x - k, 0, 9))
    assert mx.vmap(slope)(ks) == close(0.5 / np.sqrt(ks))


def test_a_third_derivative():
    def root(k):
        return optimize.brentq(lambda x: x * x - k, 0, 9)

    assert mx.grad(mx.grad(mx.grad(root)))(4.0) == close(3 / 8 * 4**-2.5)


def test_a_callback_that_differentiates():
    def lowest(k):
        return optimize.brentq(mx.grad(lambda x: np.exp(x) - k * x), -5, 5)

    assert mx.value_and_grad(lowest)(2.0) == close((math.log(2), 0.5))


def test_a_solver_in_a_callback():
    def rate_to_reach(goal):
        def miss(k):
            solution = integrate.solve_ivp(lambda t, y: -k * y, (0, 1), [1.0], "DOP853", **EXACT)
            return solution.y[0, -1] - goal

        return optimize.brentq(miss, 0, 3)

    compiled = mx.jit(mx.value_and_grad(rate_to_reach), strict=True)
    for goal in 0.5, 0.25, 0.4:
        assert compiled(goal) == close((-math.log(goal), -1 / goal))


@pytest.mark.parametrize("size", [1, 500])
def test_a_callback_computes_as_numpy_does_whatever_its_size(size):
    """A small one becomes Python's arithmetic, which raises where NumPy gives no finite number."""

    def height(x, k):
        x = x * np.ones(size)
        waves = np.sin(x) * np.cos(k) + np.tan(x / 2) - np.arctan2(x, k) + np.arcsin(x / 3)
        growth = np.expm1(x) / np.cosh(x) + np.log1p(abs(x)) ** k + np.hypot(x, k) + np.tanh(-x)
        masked = np.where((x > 0.5) & ~np.equal(k, 0), np.log(x - 0.5) * (x - 0.5) ** 4, 0)
        return np.sum(waves + growth + masked + np.maximum(x, -1) + np.minimum(1 / (x + 1), 2))

    def area(k):
        return integrate.fixed_quad(np.vectorize(height), 0, 1, (k,), 60)[0]

    solved = mx.jit(mx.value_and_grad(lambda k: integrate.quad(height, 0, 1, (k,))[0]), strict=True)
    with np.errstate(invalid="ignore"):
        for k in 2.0, 3.0:
            assert solved(k) == close((area(k), (area(k + 1e-5) - area(k - 1e-5)) / 2e-5), 1e-6)


# Branches.


def test_a_callback_that_branches_is_compiled():
    def end(k):
        return decay(lambda t, y: -k * y if t < 0.5 else 0 * y)

    compiled = mx.jit(mx.value_and_grad(end), strict=True)
    for k in 1.0, 2.0, 3.0:
        assert compiled(k) == close((math.exp(-k / 2), -math.exp(-k / 2) / 2))


def test_a_branch_that_was_not_traced():
    def area(k):
        return integrate.quad(lambda x: x * k if k > 0 else x * k * k, 0, 2)[0]

    ks, compiled = np.array([1.0, 2.0, -3.0]), mx.jit(mx.grad(area))
    assert [compiled(k) for k in ks] == close([2, 2, -12])
    assert mx.vmap(area)(ks) == close([2, 4, 18])


def test_a_comparison_of_pythons_floats_gives_pythons_booleans():
    area = mx.grad(lambda k: integrate.quad(lambda x: k * ((x > 1) + (x > 2)), 0, 4)[0])
    assert area(1.0) == close(5)


def test_a_kink_that_moves_has_a_slope_but_is_refused_a_curvature():
    def payoff(strike):
        return integrate.quad(lambda x: max(x - strike, 0.0), 0, 2)[0]

    assert mx.grad(payoff)(0.5) == close(-1.5)
    with refuses("jumps at a place"):
        mx.hessian(payoff)(0.5)


@pytest.mark.parametrize(
    "function",
    [
        lambda p: integrate.quad(lambda x: p if x < p else 0.0, 0, 2)[0],
        lambda p: integrate.quad(lambda x: np.heaviside(x - p, 0.5), 0, 2)[0],
        lambda p: decay(lambda t, y: np.where(t < p, -y, 0)),
        lambda p: decay(lambda t, y: -p * y if y[0] > 0.8 else -3 * y),
    ],
)
def test_a_jump_that_moves_is_refused(function):
    with refuses("jumps at a place"):
        mx.grad(function)(0.6)


# Callbacks that only Python can run.


def test_a_callback_with_an_effect_has_it_as_often_as_in_scipy():
    def area(k):
        points = []
        return integrate.quad(lambda x: points.append(x) or k * x, 0, 2)[0] * len(points)

    assert mx.jit(area)(3.0) == area(3.0) == close(6 * 21)
    assert mx.jvp(area, (3.0,), (1.0,)) == close((6 * 21, 2 * 21))
    with refuses("the callback of scipy.integrate.quad stays in Python"):
        mx.jit(area, strict=True)(3.0)


def test_a_callback_that_calls_compiled_code():
    def end(k):
        solution = integrate.odeint(lambda y, t: k * k * FORCING(t), 0.0, [0, 1, k])
        return solution[-1, 0]

    def root(k):
        return optimize.fsolve(lambda x: x * x - k * FORCING(2.0), 1.0)[0]

    assert mx.jit(mx.value_and_grad(end))(1.5) == close((1.5**4 / 2, 2 * 1.5**3), 1e-6)
    assert mx.hessian(root)(2.0) == close(-1 / 8)
    with refuses("only the first derivative"):
        mx.hessian(end)(1.5)


def test_a_callback_that_fills_a_buffer():
    def end(k):
        change = np.zeros(1)

        def rate(t, y):
            change[0] = k * t
            return change

        return decay(rate)

    assert mx.value_and_grad(end)(3.0) == close((2.5, 0.5))


def test_a_buffer_that_has_a_gradient_is_refused():
    def end(k):
        change = np.array([k, k])
        return integrate.odeint(lambda y, t: change.__setitem__(0, t) or change, [0, 0], [0, 1])

    with refuses("writes to an array that has a gradient"):
        mx.jacobian(end)(3.0)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda k: integrate.quad(lambda x: FORCING(k * x), 0, 1)[0], "took the values"),
        (lambda k: decay(lambda t, y: -k * FORCING(y)), "took the values"),
        (lambda k: optimize.brentq(lambda x: FORCING(x) - k, 0, 2), "took the values"),
        (lambda k: integrate.quad(lambda x: FORCING(x) * (x < k), 0, 1)[0], "branches on"),
        (lambda k: integrate.quad(lambda x: k * x, 0, 1)[1], "This result of"),
        (lambda k: integrate.quad(np.exp, 0, 1, weight="cos", wvar=k)[0], "incomplete"),
        (lambda k: integrate.quad(np.exp, 0, k, weight="cos", wvar=1)[0], "with a weight"),
        (lambda k: integrate.quad(lambda x: k * x, 0, 1, complex_func=True)[0].real, "incomplete"),
        (lambda k: abs(integrate.solve_ivp(lambda t, y: k * y, (0, 1), [1j]).y[0, -1]), "incomp"),
        (lambda k: optimize.brentq(lambda x: x + np.sign(x - k), 0, 1), "not a root"),
        (lambda k: optimize.root(lambda x: x * x + k, [1.0]).x[0], "not a root"),
        (lambda k: optimize.root(lambda x: [x[0], x[0] - k], 1, method="lm").x[0], "as many"),
    ],
)
def test_what_has_no_gradient_keeps_its_value(function, reason):
    assert mx.jit(function)(0.5) == close(function(0.5))
    with refuses(reason):
        mx.grad(function)(0.5)


# Results and errors.


def test_the_result_is_scipys_own():
    def solve(k):
        return integrate.solve_ivp(lambda t, y: -k * y, (0, 3), [1.0, 2.0])

    compiled = mx.jit(solve, strict=True)
    for k in 1.0, 5.0, 20.0:  # The number of steps grows.
        found, expected = compiled(k), solve(k)
        assert type(found) is type(expected) and found.keys() == expected.keys()
        assert all(np.array_equal(found[key], expected[key]) for key in expected)
    _, found = mx.grad(lambda k: ((own := solve(k)).y[0, -1], own), has_aux=True)(1.0)
    assert type(found.y) is np.ndarray and found.nfev == solve(1.0).nfev


def test_full_outputs():
    def roots(k):
        x, report = optimize.brentq(lambda x: x * x - k, 0, 9, full_output=True)
        ys, _, status, _ = optimize.fsolve(lambda x: x * x - k, [1.0], full_output=True)
        assert report.converged and status == 1
        return x + report.root + ys[0]

    compiled = mx.jit(mx.value_and_grad(roots), strict=True)
    for k in 1.0, 4.0, 9.0:
        assert compiled(k) == close((3 * k**0.5, 1.5 / k**0.5))


def test_a_compiled_solver_fails_as_scipy_does():
    root = mx.jit(lambda k: optimize.brentq(lambda x: math.sqrt(x + k) - 2, 0, 9))
    succeeds = mx.jit(lambda k: optimize.root(lambda x: x * x - k, [1.0]).success)
    assert [root(k) for k in (1.0, 2.0, 3.0)] == close([3, 2, 1])
    with pytest.raises(ValueError, match=r"^f\(a\) and f\(b\) must have different signs"):
        root(5.0)
    with pytest.raises(ValueError, match=r"math domain error|nonnegative"):
        root(-1.0)
    assert [succeeds(k) for k in (4.0, 5.0, 6.0, -1.0)] == [True, True, True, False]


def test_the_slope_of_an_integral_has_its_own_steps():
    """The value is 0 throughout, so SciPy never divides the interval."""
    slope = mx.grad(lambda k: integrate.quad(lambda x: k / math.sqrt(x), 0, 1)[0])
    assert slope(0.0) == close(2)


def test_an_empty_interval():
    area = mx.grad(lambda k, b: integrate.quad(lambda x: k * x, 1, b)[0], (0, 1))
    assert area(3.0, 1.0) == (0, 3)
    assert mx.grad(lambda k: integrate.quad(lambda x: k / x, 0, 0)[0])(1.0) == 0


def test_a_weight_and_an_infinite_limit_that_is_followed():
    wave = mx.grad(lambda k: integrate.quad(lambda x: k * x, 0, np.pi, weight="sin", wvar=1)[0])
    tail = mx.grad(lambda ends: integrate.quad(lambda x: x * np.exp(-x), *ends)[0])
    assert wave(2.0) == close(np.pi)
    assert tail(np.array([1, np.inf])) == close([-1 / np.e, 0])


@pytest.mark.parametrize("method", ["BDF", "Radau", "LSODA"])
def test_a_stiff_equation(method):
    def end(k):
        matrix = np.array([[-1e7, 1e7], [0, -k]])
        options = {"jac": lambda t, y: matrix, "rtol": 1e-6, "vectorized": True}
        return integrate.solve_ivp(lambda t, y: matrix @ y, (0, 1), [0, 1], method, **options).y[
            0, -1
        ]

    assert mx.grad(end)(2.0) == close(-math.exp(-2), 1e-5)


def test_events_that_do_not_end_the_solution():
    def crossings(w):
        options = {"events": [lambda t, y: y[0], lambda t, y: y[0] - 9], "t_eval": [1, 2], **EXACT}
        found = integrate.solve_ivp(lambda t, y: [y[1], -w * w * y[0]], (0, 3), [1, 0], **options)
        return found.t_events[0].sum() + found.y[0, -1]

    expected = math.pi + math.cos(4), -math.pi / 2 - 2 * math.sin(4)
    assert mx.value_and_grad(crossings)(2.0) == close(expected, 1e-6)


def test_a_value_that_is_far_from_the_solution_has_no_gradient():
    def end(k):
        """Its one step sees the wave only at the crests."""
        options = {"method": "RK23", "first_step": 1}
        return integrate.solve_ivp(lambda t, y: k * np.cos(8 * np.pi * t), (0, 1), [0], **options)

    with refuses("a more exact solution is far"):
        mx.grad(lambda k: end(k).y[0, -1])(5.0)


def test_backward_in_time():
    def start(k, end):
        return integrate.solve_ivp(lambda t, y: k * t * y, (1, end), [1.0], **EXACT).y[0, -1]

    value = math.exp(0.25 - 1)
    assert mx.grad(start, (0, 1))(2.0, 0.5) == close((value * -0.375, value))
