"""Distributions agree with SciPy's, and divergences with their estimates."""

import numpy
import pytest
from scipy import stats

import opgraft as mx
from opgraft import np
from opgraft.gluon import probability as P

pytestmark = pytest.mark.usefixtures("interpreted_by_default")

A, B, CHANCE = numpy.float32([[2.5, 4.0], [0.5, 1.5], [0.2, 0.7]])
SHARES = numpy.float32([0.2, 0.3, 0.5])
COV = numpy.float32([[2, 0.5], [0.5, 1]])
ODDS = numpy.log(CHANCE / (1 - CHANCE))
SCALAR = {
    "Normal": ((A, B), stats.norm(A, B)),
    "Laplace": ((A, B), stats.laplace(A, B)),
    "Cauchy": ((A, B), stats.cauchy(A, B)),
    "Gumbel": ((A, B), stats.gumbel_r(A, B)),
    "Logistic": ((A, 2), stats.logistic(A, 2)),
    "Exponential": ((B,), stats.expon(0, B)),
    "HalfNormal": ((B,), stats.halfnorm(0, B)),
    "HalfCauchy": ((B,), stats.halfcauchy(0, B)),
    "Uniform": ((B, A), stats.uniform(B, A - B)),
    "Weibull": ((A, B), stats.weibull_min(A, 0, B)),
    "Pareto": ((A, B), stats.pareto(A, 0, B)),
    "Gamma": ((A, B), stats.gamma(A, 0, B)),
    "Chi2": ((A,), stats.chi2(A)),
    "Beta": ((A, B), stats.beta(A, B)),
    "FisherSnedecor": ((A, A + 3), stats.f(A, A + 3)),
    "StudentT": ((A, 1, B), stats.t(A.tolist(), 1, B)),
    "Bernoulli": ((CHANCE,), stats.bernoulli(CHANCE)),
    "Binomial": ((5, None, ODDS), stats.binom(5, CHANCE)),
    "Geometric": ((None, ODDS), stats.geom(CHANCE, -1)),
    "NegativeBinomial": ((A, CHANCE), stats.nbinom(A, 1 - CHANCE)),
    "Poisson": ((A,), stats.poisson(A)),
}
WITHOUT_ENTROPY = "FisherSnedecor", "Binomial", "NegativeBinomial", "Poisson"


def assert_close(actual, expected, tolerance=2e-4):
    assert actual.shape == numpy.shape(expected)
    numpy.testing.assert_allclose(actual.asnumpy(), expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("name", SCALAR)
def test_a_scalar_distribution_is_scipys(name):
    arguments, exact = SCALAR[name]
    ours, levels = getattr(P, name)(*arguments, validate_args=True), [[0.1], [0.55], [0.9]]
    points = exact.ppf(levels)
    assert_close(
        ours.log_prob(points),
        getattr(exact, "logpdf" if hasattr(exact, "pdf") else "logpmf")(points),
    )
    assert_close(ours.mean, exact.mean())
    assert_close(ours.variance, exact.var())
    if name not in WITHOUT_ENTROPY:
        assert_close(ours.entropy(), exact.entropy())
    if type(ours).__module__.endswith("continuous"):
        assert_close(ours.cdf(points), exact.cdf(points))
        assert_close(ours.icdf(levels), points)
    below = ours.sample_n(4000) <= np.array(points[:, None], dtype="float32")
    assert_close(below.astype("float32").mean(1), exact.cdf(points), 0.03)
    assert ours.broadcast_to((3, 2)).sample().shape == ours.sample((3, 2)).shape == (3, 2)


@pytest.mark.parametrize(
    ("make", "exact"),
    [
        (lambda: P.Dirichlet(A), stats.dirichlet(A)),
        (lambda: P.Multinomial(3, SHARES, total_count=4), stats.multinomial(4, [0.2, 0.3, 0.5])),
        (
            lambda: P.OneHotCategorical(3, None, numpy.log(SHARES) + 1),
            stats.multinomial(1, [0.2, 0.3, 0.5]),
        ),
        (lambda: P.MultivariateNormal(A, COV), stats.multivariate_normal(A, COV)),
        (
            lambda: P.MultivariateNormal(A, None, numpy.linalg.inv(COV)),
            stats.multivariate_normal(A, COV),
        ),
        (lambda: P.Independent(P.Normal(A, B), 1), stats.multivariate_normal(A, numpy.diag(B**2))),
    ],
)
def test_a_joint_distribution_is_scipys(make, exact):
    ours, point = make(), exact.rvs(2, random_state=0)[0]
    density = exact.logpdf if hasattr(exact, "pdf") else exact.logpmf
    assert_close(ours.log_prob(point), density(point))
    draws, theirs = ours.broadcast_to(2).sample_n(4000), exact.rvs(20000, random_state=0)
    for mean, variance in (ours.mean, ours.variance), (draws.mean((0, 1)), draws.var((0, 1))):
        assert_close(mean, theirs.mean(0), 0.05)
        assert_close(variance, theirs.var(0), 0.05)


def test_relaxed_densities_are_mxnets():
    relaxed = P.RelaxedBernoulli(0.7, [0.2, 0.6])
    assert_close(relaxed.log_prob([0.3, 0.4]), [-0.3356495, -0.43235373])
    assert_close((relaxed.sample_n(4000) > 0.5).astype("float32").mean(0), [0.2, 0.6], 0.03)
    rows = numpy.float32([SHARES, [0.1, 0.1, 0.8]])
    assert_close(
        P.RelaxedOneHotCategorical(0.7, 3, rows).log_prob(rows[::-1]), [1.2964067, -0.7173209]
    )


def test_impossible_classes_cost_nothing_until_they_are_asked_for():
    choice = P.Categorical(3, [0, 0.25, 0.75])
    assert_close(choice.pdf(choice.enumerate_support()), [0, 0.25, 0.75])
    assert_close(choice.entropy(), stats.entropy([0.25, 0.75]))
    assert choice.sample(500).min() == 1


PAIRS = [
    *((name, (A, B), name, (B, A)) for name in ["Normal", "Laplace", "Cauchy", "Gumbel", "Gamma"]),
    *((name, (B,), name, (A,)) for name in ["Exponential", "HalfNormal", "Poisson", "Dirichlet"]),
    *((name, (CHANCE,), name, (0.4,)) for name in ("Bernoulli", "Geometric")),
    *(("Exponential", (B,), name, (A, B)) for name in ("Normal", "Gumbel", "Gamma")),
    *(("Uniform", (B, A), name, (0, 5)) for name in ("Normal", "Gumbel", "Uniform")),
    ("Beta", (A, 2), "Beta", (B, A)),
    ("Pareto", (A, A), "Pareto", (B, B)),
    ("Binomial", (3, CHANCE), "Binomial", (3, 0.4)),
    ("Categorical", (3, SHARES), "Categorical", (3, None, SHARES * 5)),
    ("MultivariateNormal", (A, COV), "MultivariateNormal", (B, COV[::-1, ::-1])),
]


@pytest.mark.parametrize(("first", "of_first", "second", "of_second"), PAIRS)
def test_a_divergence_is_near_its_estimate(first, of_first, second, of_second):
    p, q = getattr(P, first)(*of_first), getattr(P, second)(*of_second)
    assert_close(P.kl_divergence(p, q), P.empirical_kl(p, q, 30000).asnumpy(), 0.03)


def test_a_transformed_distribution_follows_a_falling_function():
    falling = P.TransformedDistribution(P.Normal(0, B), P.biject_to(P.constraint.LessThan(2)))
    exact, points = stats.lognorm(B), numpy.float32([1.5, -1])
    assert_close(falling.log_prob(points), exact.logpdf(2 - points))
    assert_close(falling.cdf(points), exact.sf(2 - points))
    assert_close(falling.icdf(falling.cdf(points)), points)


class Noisy(P.StochasticBlock):
    @P.StochasticBlock.collectLoss
    def forward(self, scale):
        posterior = P.Normal(0, scale, validate_args=True)
        self.add_loss(P.kl_divergence(posterior, P.Normal()))
        return abs(posterior.sample()) + 1


@pytest.mark.parametrize("is_hybrid", [False, True])
def test_losses_and_checks_belong_to_each_call(is_hybrid):
    net = P.StochasticSequential()
    net.add(Noisy(), mx.gluon.nn.Identity(), Noisy())
    net.hybridize(is_hybrid, strict=True)
    for values in A, B, A:
        scale = np.array(values)
        scale.attach_grad()
        with mx.autograd.record():
            net(scale)
        (first,), _ = net.losses
        first.backward()
        assert_close(scale.grad, values - 1 / values)
    with pytest.raises(ValueError, match="outside Positive"), mx.autograd.record():
        net(-scale)
