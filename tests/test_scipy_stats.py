"""SciPy's distributions and special functions at the ends of their ranges, and beyond."""

import itertools
import math

import numpy as np
import pytest
from scipy import integrate, special, stats
from scipy_calls.stats import CONTINUOUS, DISCRETE

import opgraft as mx
from opgraft._ops.special.formulas import FORMULAS

pytestmark = [
    pytest.mark.usefixtures("interpreted_by_default"),
    pytest.mark.filterwarnings("ignore:.* runs eagerly", "ignore::RuntimeWarning"),
]
INF, NAN = math.inf, math.nan
POINTS = np.array([-INF, -30, -1, 0, 1e-3, 0.5, 1, 1.5, 2, 7, 30, INF, NAN])
SHARES = np.array([-1, 0, 1e-3, 0.3, 0.5, 0.9, 1, 2, NAN])


def assert_compiles(function, *args, rtol=1e-11, atol=1e-300):
    """The second call runs the graph, in which a ufunc is its formula."""
    compiled = mx.jit(function, strict=True)
    compiled(*args)
    np.testing.assert_allclose(compiled(*args), function(*args), rtol, atol, strict=True)


def all_shapes(distribution):
    rows = itertools.product([-1, 0, 0.3, 1, 2, 7, NAN], repeat=distribution.numargs)
    return np.array(list(rows)).T[..., None]


@pytest.mark.parametrize("name", sorted(CONTINUOUS))
def test_a_continuous_distribution_everywhere(name):
    distribution = getattr(stats, name)
    methods = ["pdf", "logpdf", "cdf", "sf", *["logcdf", "logsf"] * (name != "vonmises")]

    def of_points(x, shapes):
        return [getattr(distribution, method)(x, *shapes) for method in methods]

    def quantiles(q, shapes):
        return distribution.ppf(q, *shapes, 1, 2), distribution.isf(q, *shapes, 1, 2)

    # SciPy's own series for von Mises is right only to that much.
    assert_compiles(
        of_points, POINTS, all_shapes(distribution), atol=1e-300 + 1e-11 * (name == "vonmises")
    )
    if name not in ("truncnorm", "vonmises"):
        assert_compiles(quantiles, SHARES, all_shapes(distribution))


@pytest.mark.parametrize("name", sorted(DISCRETE))
def test_a_discrete_distribution_everywhere(name):
    distribution = getattr(stats, name)

    def of_counts(k, shapes):
        methods = distribution.pmf, distribution.logpmf, distribution.cdf, distribution.sf
        return [method(k, *shapes) for method in methods]

    assert_compiles(of_counts, POINTS, all_shapes(distribution))


def test_a_scale_that_is_not_positive_gives_nan():
    scales = np.array([[-1.0], [0], [2], [NAN]])
    assert_compiles(
        lambda s: [stats.uniform.pdf(POINTS, 0, s), stats.t.cdf(POINTS, INF, 1, s)], scales
    )


def test_slopes_in_the_tails():
    assert mx.grad(stats.norm.logcdf)(-1e3) == pytest.approx(1e3 + 1e-3)
    assert mx.grad(stats.logistic.cdf)(50.0) == pytest.approx(math.exp(-50), 1e-6, 0)
    assert mx.grad(lambda mu: stats.poisson.logcdf(2, mu))(1e-9) == pytest.approx(-5e-19, 1e-6, 0)
    tail = mx.grad(lambda a: stats.truncnorm.logpdf(41.0, a, INF))
    assert tail(40.0) == pytest.approx(math.exp(stats.norm.logpdf(40) - stats.norm.logsf(40)))


def test_slopes_at_the_middle_and_at_the_ends():
    assert mx.hessian(stats.logistic.logpdf)(0.0) == pytest.approx(-0.5)
    assert [mx.grad(x.cdf)(0.0) for x in (stats.laplace, stats.logistic)] == [0.5, 0.25]
    assert mx.grad(stats.laplace.ppf)(0.5) == 2
    assert mx.grad(lambda p: stats.binom.pmf([0, 1, 2], 5, p) @ [1, 2, 4])(0.0) == 5
    assert mx.grad(lambda mu: stats.poisson.pmf([0, 1, 2], mu) @ [1, 2, 4])(0.0) == 1


def test_points_outside_the_support_add_nothing_to_a_gradient():
    def mass(a, x):
        return np.sum(stats.gamma.pdf(x, a) + stats.lognorm.cdf(x, a) + stats.pareto.sf(x, a))

    slope = mx.grad(mass)
    assert slope(1.5, np.array([-1.0, 2.0])) == pytest.approx(slope(1.5, np.array([2.0])))


def test_a_frozen_distribution_is_scipys_and_follows_its_parameters():
    prior = stats.norm(np.zeros(2), scale=2.0)
    compiled = mx.jit(lambda x: prior.logpdf(x), strict=True)
    for shift in 1.0, 2.0, 3.0:
        prior.args[0][0], prior.kwds["scale"] = shift, shift
        np.testing.assert_allclose(compiled(SHARES[:2]), prior.logpdf(SHARES[:2]))
    made = mx.jit(lambda mu: stats.poisson(mu))(np.array(3.0))
    assert type(made) is type(stats.poisson(3)) and made.mean() == 3


class Shifted(type(stats.expon)):
    def _pdf(self, x):
        return np.exp(1 - x)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: stats.fisk.pdf(x, 2.0),
        lambda x: Shifted(a=1, name="expon").pdf(x),
        lambda x: stats.norm(x, 1).mean(),
        lambda x: stats.vonmises.cdf(0.1, 50 * x),
        lambda x: stats.multivariate_normal([x, 0]).entropy(),
        lambda x: stats.multivariate_normal.pdf([x, x], cov=np.ones((2, 2)), allow_singular=True),
    ],
)
def test_what_has_no_formula_is_left_to_scipy(function):
    assert mx.jit(function)(np.array(1.5)) == function(1.5)
    with pytest.raises(mx.MXNetError, match=r"took the values .*test_scipy_stats.py"):
        mx.grad(function)(1.5)


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda r: stats.multivariate_normal.pdf([0, 1], cov=[[1, 0], [3 * r, 1]]), ValueError),
        (lambda r: stats.multivariate_normal([0, 0], [1, 1 - r]).pdf(0), ValueError),
        (lambda r: stats.dirichlet.pdf([r, 0.5], [2, 2, 2]), ValueError),
        (lambda r: stats.dirichlet([0.5 - r, 2]).pdf([0.5]), ValueError),
    ],
)
def test_a_compiled_call_raises_scipys_error(function, error):
    compiled = mx.jit(function)
    for r in np.array([0.1, 0.2, 0.3]):
        assert compiled(r) == pytest.approx(function(r))
    with pytest.raises(error) as expected:
        function(np.float64(1))
    with pytest.raises(type(expected.value)) as found:
        compiled(np.float64(1))
    assert str(found.value) == str(expected.value)


@pytest.mark.parametrize("call", [{"a": 2, "b": 1}, {}, {"a": 2, "size": 3}])
def test_wrong_parameters_raise(call):
    with pytest.raises(TypeError):
        mx.grad(lambda x: stats.gamma.pdf(x, **call))(1.0)


@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 3e-13), ("float32", 1e-6)])
def test_a_fused_ufunc_is_scipys(name, dtype, tolerance):
    ufunc, spread = getattr(special, name), np.random.default_rng(0).normal(0, 8, 40)
    x = np.concatenate([POINTS, SHARES, spread, [0.5 + 1e-6, 1e-30]]).astype(dtype)
    arrays = [x, x[:, None]][
        : 2 if name in ("huber", "kl_div", "rel_entr") or "xlog" in name else 1
    ]
    assert_compiles(
        lambda *given: ufunc(*given), *arrays, rtol=tolerance, atol=np.finfo(dtype).tiny
    )


def test_sums_of_exponentials_at_the_extremes():
    pairs = np.array(list(itertools.product([-INF, -800, -40, 0, 800, INF, NAN], repeat=2)))
    assert_compiles(lambda a: special.logsumexp(a, 1, return_sign=True), pairs)
    assert_compiles(lambda a: [special.softmax(a, 1), special.log_softmax(a, 1)], pairs)
    assert_compiles(lambda a: special.logsumexp(a, b=[0, 2]), np.array([INF, 1]))
    assert_compiles(lambda a: special.logsumexp(a, 0), np.arange(6).reshape(2, 3))


@pytest.mark.parametrize("weights", [[1.0, 1.0], [-1.0, 3.0], [1.0, -2.0]])
def test_a_tiny_weighted_term_still_counts(weights):
    def size(a):
        return special.logsumexp(a, b=weights, return_sign=True)[0]

    a, share = np.array([0.0, -50.0]), weights[1] / weights[0] * math.exp(-50)
    compiled = mx.jit(size, strict=True)
    for _ in range(2):
        assert compiled(a) == pytest.approx(share, rel=1e-12, abs=0)
    assert mx.grad(size)(a) == pytest.approx([1, share], rel=1e-12, abs=0)


def test_slopes_of_a_sum_of_exponentials():
    slope = mx.grad(special.logsumexp)
    assert slope(np.array([1e20, 1e20, -INF])).tolist() == [0.5, 0.5, 0]
    in_weights = mx.grad(lambda b: special.logsumexp([1.0, 0.0], b=b))
    assert in_weights(np.array([0.0, 1.0])) == pytest.approx([math.e, 1])


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5, 6])
def test_rules_for_few_samples_and_for_repeated_places(count):
    y, x = np.arange(2.0 * count).reshape(2, -1) ** 2, np.array([0, 1, 1, 3, 4, 6])[:count]

    def areas(y, x):
        rules = integrate.simpson, integrate.trapezoid
        return [area for rule in rules for area in (rule(y, x=x), rule(y, dx=2))]

    assert_compiles(areas, y, x)


def test_a_masked_array_is_left_to_scipy():
    samples = np.ma.array([1.0, 2, 3, 4], mask=[0, 1, 0, 0])
    assert mx.grad(lambda k: k * integrate.trapezoid(samples))(1.0) == 3.5
