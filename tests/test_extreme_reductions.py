"""Norms, spreads, products, softmax and losses at zero, at ties and at the ends of the range."""

import math

import numpy
import pytest
from scipy import special, stats
from support import Traced, slope, variable

from opgraft import autograd, gluon, nd, np, npx
from opgraft.gluon import probability

INF, LOWEST = math.inf, float(numpy.finfo("float32").min)
ROW = numpy.array([1.0, -2.0, 4.0, 3.0])


def check(function, at, value, gradient, dtype="float32"):
    """The value, and the gradient of its sum: eagerly, while tracing, and from the graph."""
    block = Traced(function)
    for runner in function, block, block:
        x = variable(numpy.array(at, dtype))
        with autograd.record():
            result = runner(x)
        result.backward()
        numpy.testing.assert_allclose(result.asnumpy().squeeze(), value, rtol=2e-5)
        margin = 2e-6 * numpy.abs(gradient).max(initial=0, where=numpy.isfinite(gradient))
        numpy.testing.assert_allclose(x.grad.asnumpy(), gradient, rtol=2e-5, atol=margin)


def of_order(order):
    return lambda x: np.linalg.norm(x, order), lambda x: numpy.linalg.norm(x, order)


# Each grows in proportion to its input.
LENGTHS = {
    **{f"order {order}": of_order(order) for order in (2, 3, 20, 1.5, 0.5, -0.5, -1, -3)},
    "complex": (lambda x: np.linalg.norm(x * (0.6 + 0.8j)), numpy.linalg.norm),
    "classic": (nd.norm, numpy.linalg.norm),
    "std": (np.std, numpy.std),
    "sample std": (lambda x: x.std(ddof=1), lambda x: x.std(ddof=1)),
}
SINGLE_LENGTHS = {
    "nanstd": (np.nanstd, numpy.std),
    "lp pooling": (
        lambda x: nd.Pooling(x.reshape(1, 1, 4), (4,), "lp", p_value=3),
        of_order(3)[1],
    ),
}


@pytest.mark.parametrize("scale", [1e-30, 1e30])
@pytest.mark.parametrize("name", LENGTHS | SINGLE_LENGTHS)
def test_length_of_a_tiny_or_huge_row(name, scale, tier):
    function, official = (LENGTHS | SINGLE_LENGTHS)[name]
    check(function, ROW * scale, official(ROW) * scale, slope(official, ROW))
    if name in LENGTHS:
        check(function, ROW * scale**9, official(ROW) * scale**9, slope(official, ROW), "float64")


@pytest.mark.parametrize("name", LENGTHS | SINGLE_LENGTHS)
def test_length_of_zeros(name, tier):
    check((LENGTHS | SINGLE_LENGTHS)[name][0], [0] * 4, 0, [0] * 4)


@pytest.mark.parametrize("function", [np.std, np.var, np.nanstd, np.nanvar])
def test_spread_of_equal_values(function, tier):
    check(function, [2.5] * 4, 0, [0] * 4)


@pytest.mark.parametrize(
    ("order", "at", "value", "gradient"),
    [
        (0.5, [0, 4, 9], 25, [0, 2.5, 5 / 3]),
        (-1, [0, 4, 9], 0, [0, 0, 0]),
        (-1, [INF, 2, -2], 1, [0, 0.25, -0.25]),
        (2, [-INF, 2], INF, [-1, 0]),
        (3, [INF, 2], INF, [1, 0]),
    ],
)
def test_norm_with_a_zero_or_infinite_element(order, at, value, gradient, tier):
    check(of_order(order)[0], at, value, gradient)


def test_directions_of_huge_rows(tier):
    def cosine(x):
        return x @ ROW[::-1] / (ROW @ ROW) ** 0.5 / numpy.linalg.norm(x)

    other = np.array(ROW[None, ::-1] * 1e25, dtype="float32")
    huge, value, gradient = ROW * 1e25, cosine(ROW), slope(cosine, ROW) / 1e25
    loss = gluon.loss.CosineEmbeddingLoss()
    check(lambda x: 1 - loss(x[None], other, np.ones(1)), huge, value, gradient)
    check(
        lambda x: (nd.L2Normalization(x[None]) * nd.L2Normalization(other)).sum(),
        huge,
        value,
        gradient,
    )

    def correlation(x):
        return numpy.corrcoef(x, ROW[::-1])[0, 1]

    gradient = slope(correlation, ROW) / 1e25
    check(lambda x: np.corrcoef(x, other[0])[0, 1], huge, correlation(ROW), gradient)
    check(lambda x: loss(x[None], other, np.ones(1)), [0] * 4, 1, [0] * 4)


def test_clipping_a_huge_gradient():
    grads = [nd.array([3e25]), nd.array([4e25])]
    assert gluon.utils.clip_global_norm(grads, 5) == pytest.approx(5e25)
    assert [each.asscalar() for each in grads] == pytest.approx([3, 4])


def test_products_that_overflow_beside_a_zero(monkeypatch):
    monkeypatch.setenv("OPGRAFT_JIT", "never")  # Generated code multiplies in another order.
    check(np.prod, [2, 0, 1e30, 1e30, 1e30], 0, [0, INF, 0, 0, 0])
    check(np.cumprod, [2, 0, 1e30, 1e30, 1e30], [2, 0, 0, 0, 0], [1, INF, 0, 0, 0])
    check(lambda x: np.cumprod(x)[1], [2, 3, INF], 6, [3, 2, 0])


@pytest.mark.parametrize("temperature", [0.25, -0.25, 4])
@pytest.mark.parametrize(
    "row", [[LOWEST] * 3, [-LOWEST, -LOWEST, 1], [1, 2, LOWEST], [1e6, 1e6 + 1, 1e6]]
)
def test_softmax_with_a_temperature(row, temperature, tier):
    odds = special.softmax(numpy.array(row) / temperature)
    gradient = odds[0] * (numpy.eye(3)[0] - odds) / temperature
    options = {"temperature": temperature}
    for function in (
        lambda x: npx.softmax(x, **options),
        lambda x: nd.softmin(-x, **options),
        lambda x: npx.masked_softmax(np.append(x, -LOWEST), np.arange(4) < 3, **options),
    ):
        check(lambda x, function=function: function(x)[0], row, odds[0], gradient)


@pytest.mark.parametrize(
    ("loss", "pred", "label", "value", "gradient"),
    [
        (gluon.loss.SoftmaxCELoss(sparse_label=False), [0, -INF], [1, 0], 0, [0, 0]),
        (gluon.loss.KLDivLoss(), [0, -INF], [1, 0], 0, [-1, 0]),
        (gluon.loss.SigmoidBCELoss(), [INF, -INF], [1, 0], 0, [0, 0]),
        (gluon.loss.LogisticLoss(), [INF, -INF], [1, -1], 0, [0, 0]),
        (gluon.loss.LogisticLoss(), [30], [1], math.exp(-30), [-math.exp(-30)]),
        (gluon.loss.PoissonNLLLoss(), [-INF], [0], 0, [0]),
    ],
)
def test_loss_of_a_certain_prediction(loss, pred, label, value, gradient, tier):
    check(lambda x: loss(x[None], np.array([label])), pred, value, gradient)


@pytest.mark.parametrize(
    ("name", "official", "points"),
    [
        ("Laplace", stats.laplace, [-30, 0, 1]),
        ("Cauchy", stats.cauchy, [-1e10, -1, 0, 3]),
        ("HalfCauchy", stats.halfcauchy, [0.5, 1, 3]),
    ],
)
def test_distribution_function_at_the_median_and_in_the_tail(name, official, points, tier):
    distribution, chances = getattr(probability, name), official.cdf(points)
    check(lambda x: distribution().cdf(x), points, chances, official.pdf(points))
    check(lambda p: distribution().icdf(p), chances, points, 1 / official.pdf(points))
    assert distribution().icdf(np.array([0, 1])).tolist() == [*official.support()]


def test_density_far_in_a_heavy_tail(tier):
    check(lambda x: probability.Cauchy().log_prob(x), 1e25, stats.cauchy.logpdf(1e25), -2e-25)
    check(lambda x: probability.StudentT(3).log_prob(x), 1e25, stats.t.logpdf(1e25, 3), -4e-25)


def test_weibull_scale_below_the_support(tier):
    check(lambda scale: probability.Weibull(0.5, scale, False).cdf(-1), 2, 0, 0)
