"""`grad`, its kin and `vmap`: their conventions, how they nest, and what they refuse."""

import dataclasses
import itertools
import math
import zlib

import numpy as np
import pytest
import scipy.interpolate
import scipy.optimize
from support import Traced, assert_close, draw, variable

import opgraft as mx

X, Y = np.array([0.5, -1.5, 2.0]), np.array([1.0, 0.25, -0.75])


def bowl(x):
    return np.sum(np.exp(x) * x[::-1])


def bowl_gradient(x):
    return np.exp(x) * x[::-1] + np.exp(x)[::-1]


def test_argnums_and_aux():
    def function(x, scale, y):
        return scale * x @ y, {"note": "kept", "twice": x * 2}

    (value, aux), (to_y, to_scale) = mx.value_and_grad(function, (2, 1), has_aux=True)(X, 3.0, Y)
    assert (type(value), type(to_scale), type(aux["twice"])) == (np.float64, np.float64, np.ndarray)
    assert (value, to_scale, aux["note"]) == (3 * X @ Y, X @ Y, "kept")
    assert_close(to_y, 3 * X)
    assert_close(mx.grad(function, -1, has_aux=True)(X, 3.0, Y)[0], 3 * X)


def test_gradient_has_the_structure_and_dtypes_of_its_argument():
    @dataclasses.dataclass(frozen=True)
    class Layer:
        weight: np.ndarray
        unused: np.ndarray
        bias: None = None

    found = mx.grad(lambda p: (p[0].weight ** 2).sum() * p[1]["gain"])(
        (Layer(X.astype("f"), Y), {"gain": 2.0})
    )
    assert (found[0].weight.dtype, found[0].bias) == (np.float32, None)
    assert_close([found[0].weight, found[0].unused], [4 * X, [0, 0, 0]])
    assert found[1] == {"gain": X @ X}


def test_the_same_array_twice_is_two_arguments():
    assert_close(mx.grad(lambda a, b: a @ b * 2 + (b * X).sum())(X, X), 2 * X)


def test_writes_reach_the_caller():
    def function(x, scratch):
        x *= 2
        scratch[:] = x * x
        return scratch.sum()

    x, scratch = X.copy(), np.empty(3)
    assert_close(mx.grad(function)(x, scratch), 8 * X)
    assert_close([x, scratch], [2 * X, 4 * X * X])


def test_what_is_left_in_pythons_state_is_numpys():
    log, best = [], {}

    def function(x):
        log.append(value := (x * x).sum())
        best["x"] = x.copy()
        return value

    mx.grad(function)(X)
    assert (type(log[0]), type(best["x"])) == (np.float64, np.ndarray)


def test_a_fit_by_scipy():
    def misfit(p):
        return sum((p[0] * math.exp(-p[1] * t) - 2 * math.exp(-t / 2)) ** 2 for t in range(5))

    both = mx.jit(mx.value_and_grad(misfit), strict=True)
    assert_close(scipy.optimize.minimize(both, [1, 1], jac=True, tol=1e-12).x, [2, 0.5])


@pytest.mark.parametrize("count", [1, 5], ids=["by rows", "by columns"])
def test_jacobians_of_trees(count):
    def function(x, y):
        return {"outer": np.outer(np.arange(1.0, count + 1), x * y["y"]), "sum": x.sum()}

    found = mx.jacobian(function, (0, 1))(X, {"y": Y})
    assert_close(found["outer"][0], np.arange(1, count + 1)[:, None, None] * np.diag(Y))
    assert_close(found["outer"][1]["y"][0], np.diag(X))
    assert_close([found["sum"][0], found["sum"][1]["y"]], [np.ones(3), np.zeros(3)])


def test_a_pullback_outlives_changes_to_the_primals():
    x = X.copy()
    value, pullback = mx.vjp(lambda a: a * a, x)
    x[:] = value[:] = 0
    for cotangent in X, Y:
        assert_close(pullback(cotangent)[0], 2 * X * cotangent)


WRAPPERS = {
    "jit": lambda f: mx.jit(f, strict=True),
    "vmap": lambda f: lambda x: mx.vmap(f)(np.stack([Y, x]))[1],
    "jvp": lambda f: lambda x: mx.jvp(lambda t: t * f(x), (1.0,), (1.0,))[1],
    "vjp": lambda f: lambda x: mx.vjp(f, x)[0],
}


@pytest.mark.parametrize(("outer", "inner"), list(itertools.product(WRAPPERS, repeat=2)))
def test_they_nest_in_any_order(outer, inner):
    function = WRAPPERS[outer](mx.grad(WRAPPERS[inner](bowl)))
    for x in X, Y, X:
        assert_close(function(x), bowl_gradient(x), 1e-12)


def test_an_inner_derivative_does_not_mistake_the_outer_variable():
    assert mx.grad(lambda x: x * mx.grad(lambda y: x * y * y)(x))(2.0) == 24
    assert mx.grad(mx.grad(mx.grad(math.sin)))(1.0) == pytest.approx(-math.cos(1))


def test_inside_and_around_the_tape_and_blocks(tier):
    block, x = Traced(lambda a: mx.np.tanh(a) * a, strict=True), variable(X)
    slope = np.tanh(X) + X / np.cosh(X) ** 2
    for _ in range(2):
        assert_close(mx.grad(lambda a: block(a).sum())(x), slope)
        with mx.autograd.record():
            penalty = mx.grad(lambda a: (a**3).sum())(x).sum()
        penalty.backward()
        assert_close(x.grad, 6 * X)


@pytest.mark.parametrize(
    ("function", "culprit"),
    [
        (lambda x: np.frombuffer(zlib.decompress(zlib.compress(x.tobytes())))[0], "tobytes"),
        (lambda x: scipy.interpolate.Akima1DInterpolator([0, 1, 2], x)(0.5) + 0, "Akima"),
        (lambda x: x[0] + float(str(x[1])), "str"),
        (lambda x: math.nextafter(x[0], 0), "float"),
    ],
)
def test_a_gradient_that_cannot_be_had_names_the_call_and_the_line(function, culprit):
    with pytest.raises(mx.MXNetError, match=rf"{culprit}.*test_derivatives.py:\d+"):
        mx.grad(function)(X)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: mx.grad(np.sin)(X), "one real number"),
        (lambda: mx.grad(np.sin)(1), "write 1.0 for 1"),
        (lambda: mx.grad(np.sum, 1)(X), "argnums"),
        (lambda: mx.grad(np.sum, has_aux=True)(X), "pair"),
        (lambda: mx.grad(X), "takes a function"),
        (lambda: mx.jvp(np.sin, X, X), "as tuples"),
        (lambda: mx.jvp(np.sin, (X,), (X[:2],)), "tangents must be like"),
        (lambda: mx.vmap(np.add)(X, Y[:2]), "one length"),
        (lambda: mx.vmap(np.sin, (0, 0))(X), "in_axes has 2"),
        (lambda: mx.vmap(lambda x: x[x > 0])(np.stack([X, -X])), "cannot stack"),
        (lambda: mx.vmap(np.sin, out_axes=None)(X), "differs"),
    ],
)
def test_mistakes(call, words):
    with pytest.raises(mx.MXNetError, match=words):
        call()


# Mapping.


def test_axes_of_arguments_and_results():
    def function(pair, weight):
        return pair["a"] @ weight + pair["b"], weight.sum()

    a, b, weight = draw(4, 5), draw(5, 2), draw(4, 2)
    found, total = mx.vmap(function, ({"a": 1, "b": 0}, None), (-1, None))({"a": a, "b": b}, weight)
    assert_close(found, (a.T @ weight + b).T)
    assert_close(total, weight.sum())


def test_maps_nest_and_take_no_examples():
    assert_close(mx.vmap(mx.vmap(math.hypot, (None, 0)), (0, None))(X, Y), np.hypot.outer(X, Y))
    assert mx.vmap(lambda x: x[:2] * 2)(np.empty((0, 3))).shape == (0, 2)


def test_each_example_takes_its_own_course():
    def steps(x):
        count = 0
        while abs(x) < 10:
            x, count = x * 2, count + 1
        return x, count

    assert [list(each) for each in mx.vmap(steps)(X)] == [[16, -12, 16], [5, 3, 3]]


def test_each_example_draws_and_writes_for_itself():
    def function(row):
        row[0] = generator.normal()
        return row.sum()

    generator, rows = np.random.default_rng(0), np.ones((4, 2))
    draws = np.random.default_rng(0).normal(size=4)
    assert_close(mx.vmap(function)(rows), draws + 1)
    assert_close(rows[:, 0], draws)


def test_an_example_that_fails_raises():
    mapped = mx.vmap(math.sqrt)
    assert_close(mapped(X * X), abs(X))
    with pytest.raises(ValueError):
        mapped(X)


# Operators in NumPy.


def smoothed(x, rate=0.5):
    out = np.zeros(x.shape)
    for i in range(1, len(x)):
        out[i] = math.tanh(out[i - 1] * rate + x[i])
    return out


def test_an_operator_in_numpy_gets_its_gradient_and_is_fused(tier):
    operator = mx.custom_op(smoothed, name="smoothed_in_numpy", numpy=True)
    block = Traced(lambda x: operator(x * 1, rate=0.25) * 1, strict=True)
    for function in lambda x: operator(x, rate=0.25), block, block:
        x = variable(X.astype("f"))
        with mx.autograd.record():
            y = function(x)
        y.backward()
        assert y.dtype == np.float32
        assert_close(x.grad, mx.grad(lambda a: smoothed(a, 0.25).sum())(X))
    with mx.autograd.record():
        graph = block._hybrid.made.lookup((x,), {})[0].graph_op.source
    assert not any(node.op.opaque for node in graph.nodes)


def test_an_operator_in_numpy_may_branch_and_has_second_derivatives():
    cube = mx.custom_op(lambda x: x**3 if x[0] > 0 else x, name="cube_if_positive", numpy=True)
    assert_close(mx.hessian(lambda x: cube(x).sum())(mx.np.array(X)), np.diag(6 * X))


def test_an_operator_with_effects_runs_once_for_each_call():
    calls = []
    counted = mx.custom_op(lambda x: calls.append(1) or x * 2, name="counted_twice", numpy=True)
    block, x = Traced(counted, strict=True), variable(X)
    for _ in range(3):
        with mx.autograd.record():
            y = block(x)
        y.backward()
    assert (len(calls), x.grad.tolist()) == (3, [2, 2, 2])


def test_an_operator_that_does_not_repeat_itself_has_no_gradient():
    noisy = mx.custom_op(lambda x: x * np.random.rand(3), name="noisy_in_numpy", numpy=True)
    with pytest.raises(mx.MXNetError, match="other results"):
        mx.grad(lambda x: noisy(x).sum())(mx.np.array(X))
