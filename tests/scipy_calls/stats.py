"""
Each may be frozen, inside the function or outside, and has gradients in the point and in every
continuous parameter. Other distributions and methods, such as `rvs` and `mean`, are left to Python.

| Distributions | Methods |
|---|---|
| Continuous | `pdf`, `logpdf`, `cdf`, `logcdf`, `sf`, `logsf`, `ppf`, `isf` |
| `truncnorm` | The same without `ppf` and `isf` |
| `vonmises` | `pdf` and `logpdf`; `cdf` and `sf` while `kappa` is below 50 |
| Discrete | `pmf`, `logpmf`, `cdf`, `logcdf`, `sf`, `logsf` |
| `multivariate_normal`, `dirichlet` | `pdf` and `logpdf`, unless the covariance is singular |

A `cdf` or `ppf` that rests on `gammainc`, `betainc` or `stdtr` has two derivatives in its shapes,
from differences that cost about ten times the value. Most densities are the exponentials of their
logarithms, so with counts or shapes of a million they keep about nine digits.
"""

import numpy as np
from scipy import stats

# The shapes of each distribution. POINTS lie in all their supports once those are shifted.
CONTINUOUS = {
    "beta": [2.5, 1.5],
    "cauchy": [],
    "chi2": [3.5],
    "expon": [],
    "gamma": [2.5],
    "gumbel_r": [],
    "halfcauchy": [],
    "halfnorm": [],
    "invgamma": [2.5],
    "laplace": [],
    "logistic": [],
    "lognorm": [0.7],
    "norm": [],
    "pareto": [2.5],
    "rayleigh": [],
    "t": [4.5],
    "truncnorm": [-0.5, 1.5],
    "uniform": [],
    "vonmises": [1.5],
    "weibull_min": [1.5],
}
# Their whole parameters, and the others.
DISCRETE = {
    "bernoulli": ([], [0.3]),
    "binom": ([7], [0.3]),
    "geom": ([], [0.3]),
    "nbinom": ([], [2.5, 0.4]),
    "poisson": ([], [2.5]),
}
POINTS, COUNTS = np.array([0.5, 1.6]), np.array([1, 0, 4])
MEAN, COV = np.array([0.2, -0.4]), np.array([[1.5, 0.3], [0.3, 0.8]])
VECTORS = np.array([[0.1, 0.5], [1.0, -1.2], [-0.3, 0.2]])
ALPHA, SHARES = np.array([1.5, 2.5, 0.8]), np.array([[0.2, 0.5], [0.3, 0.1]])
PRIOR, ARRIVALS = stats.gamma(2.0, scale=1.5), stats.poisson(3)
BELL, SIMPLEX = stats.multivariate_normal(MEAN, COV), stats.dirichlet(ALPHA)


def continuous(name, methods):
    distribution, loc = getattr(stats, name), -2.0 if name == "pareto" else 0.1

    def call(x, p):
        return [getattr(distribution, method)(x, *p[2:], p[0], scale=p[1]) for method in methods]

    return call, (POINTS, np.array([loc, 2.0, *CONTINUOUS[name]]))


def discrete(name):
    distribution, (whole, others) = getattr(stats, name), DISCRETE[name]
    counts = np.clip(COUNTS, *distribution.support(*whole, *others))

    def call(p):
        methods = distribution.logpmf, distribution.pmf, distribution.cdf
        return [method(counts, *whole, *p) for method in methods]

    return call, (np.array(others),)


def tails(x, p):
    frozen = stats.gamma(p[0], scale=p[1])
    return frozen.sf(x), frozen.logsf(x), frozen.logcdf(x), frozen.ppf(x / 2), frozen.isf(q=x / 2)


CALLS = {
    **{
        f"stats.{name} logpdf, pdf, cdf": continuous(name, ["logpdf", "pdf", "cdf"])
        for name in CONTINUOUS
    },
    **{f"stats.{name} logpmf, pmf, cdf": discrete(name) for name in DISCRETE},
    "stats.norm of numbers": (lambda p: stats.norm.logpdf(x=0.5, loc=p[0], scale=p[1]), (POINTS,)),
    "stats.gamma frozen inside": (tails, (POINTS, np.array([2.5, 0.5]))),
    "stats.gamma frozen outside": (lambda x: (PRIOR.logpdf(x), PRIOR.cdf([x[0], 1])), (POINTS,)),
    "stats.poisson frozen": (
        lambda mu: stats.poisson(mu, loc=-1).logpmf(COUNTS[:, None]) * ARRIVALS.sf(2),
        (POINTS,),
    ),
    "stats.multivariate_normal logpdf, pdf": (
        lambda x, mean, cov: (
            stats.multivariate_normal.logpdf(x, mean, cov),
            stats.multivariate_normal.pdf(x[0], cov=cov[0, 0], mean=mean),
        ),
        (VECTORS, MEAN, COV),
    ),
    "stats.multivariate_normal frozen": (
        lambda x, cov: (stats.multivariate_normal(cov=cov).pdf(x), BELL.logpdf(x)),
        (VECTORS, COV),
    ),
    "stats.dirichlet logpdf, pdf": (
        lambda x, alpha: (
            stats.dirichlet.logpdf(x.astype(float), alpha),
            stats.dirichlet.pdf(x[:, 0].astype(float), alpha),
        ),
        (SHARES, ALPHA),
    ),
    "stats.dirichlet frozen": (
        lambda x, alpha: (stats.dirichlet(alpha).pdf(SHARES), SIMPLEX.logpdf(x.astype(float))),
        (SHARES, ALPHA),
    ),
}
