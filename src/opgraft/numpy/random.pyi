# Written by tests/stubs from the table of operators. Do not edit.
# fmt: off
# ruff: noqa
from typing import Any
from opgraft._core.device import Device
from opgraft._interface.arrays import ndarray
from opgraft._stubs.likes import ArrayLike, DTypeLike, Flag, Int, Ints, Out, Real

from opgraft._interface.runtime import seed as seed
def beta(a: ArrayLike, b: ArrayLike, size: Any = None, dtype: Any = None, device: Any = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Draws as from `numpy.random.beta`, by default in float32 or int64."""
def binomial(n: ArrayLike, p: ArrayLike, size: Any = None, dtype: Any = None, device: Any = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Draws as from `numpy.random.binomial`, by default in float32 or int64."""
def chisquare(df: ArrayLike, size: Any = None, dtype: Any = None, device: Any = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Draws as from `numpy.random.chisquare`, by default in float32 or int64."""
def choice(a: ArrayLike, size: Ints | None = None, replace: Flag = True, p: ArrayLike | None = None, device: Device | None = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Rows of `a`, or integers below it, drawn evenly or with the probabilities `p`."""
def dirichlet(alpha: ArrayLike, size: Ints | None = None, dtype: DTypeLike = None, device: Device | None = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Shares that sum to 1, with the concentrations `alpha`."""
def exponential(scale: ArrayLike = 1.0, *args: Any, size: Ints | None = None, dtype: DTypeLike = None, device: Device | None = None, ctx: Device | None = None, **kwargs: Any) -> ndarray:
    """Exponential draws with mean `scale`."""
def f(dfnum: ArrayLike, *args: Any, dfden: ArrayLike = ..., size: Any = None, dtype: Any = None, device: Any = None, ctx: Device | None = None, **kwargs: Any) -> ndarray:
    """Draws as from `numpy.random.f`, by default in float32 or int64."""
def gamma(shape: ArrayLike, scale: ArrayLike = 1.0, size: Any = None, dtype: Any = None, device: Any = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Draws as from `numpy.random.gamma`, by default in float32 or int64."""
def geometric(p: ArrayLike, size: Any = None, dtype: Any = None, device: Any = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Draws as from `numpy.random.geometric`, by default in float32 or int64."""
def gumbel(loc: ArrayLike = 0.0, *args: Any, scale: ArrayLike = 1.0, size: Any = None, dtype: Any = None, device: Any = None, ctx: Device | None = None, **kwargs: Any) -> ndarray:
    """Draws as from `numpy.random.gumbel`, by default in float32 or int64."""
def hypergeometric(ngood: ArrayLike, nbad: ArrayLike, nsample: ArrayLike, size: Any = None, dtype: Any = None, device: Any = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Draws as from `numpy.random.hypergeometric`, by default in float32 or int64."""
def laplace(loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Any = None, dtype: Any = None, device: Any = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Draws as from `numpy.random.laplace`, by default in float32 or int64."""
def logistic(loc: ArrayLike = 0.0, *args: Any, scale: ArrayLike = 1.0, size: Any = None, dtype: Any = None, device: Any = None, ctx: Device | None = None, **kwargs: Any) -> ndarray:
    """Draws as from `numpy.random.logistic`, by default in float32 or int64."""
def lognormal(mean: ArrayLike = 0.0, sigma: ArrayLike = 1.0, size: Ints | None = None, dtype: DTypeLike = None, device: Device | None = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Draws whose logarithm is normal."""
def logseries(p: ArrayLike, size: Any = None, dtype: Any = None, device: Any = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Draws as from `numpy.random.logseries`, by default in float32 or int64."""
def multinomial(n: ArrayLike, pvals: ArrayLike, size: Ints | None = None, device: Device | None = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """How often each outcome comes up in `n` trials."""
def multivariate_normal(mean: ArrayLike, cov: ArrayLike, size: Ints | None = None, check_valid: str | None = None, tol: Real | None = None, *, out: Out = None, name: str | None = None) -> ndarray:
    """Normal vectors, with the shape `size`, then that of the batch, then the vector's."""
def negative_binomial(n: ArrayLike, p: ArrayLike, size: Any = None, dtype: Any = None, device: Any = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Draws as from `numpy.random.negative_binomial`, by default in float32 or int64."""
def noncentral_chisquare(df: ArrayLike, nonc: ArrayLike, size: Any = None, dtype: Any = None, device: Any = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Draws as from `numpy.random.noncentral_chisquare`, by default in float32 or int64."""
def noncentral_f(dfnum: ArrayLike, dfden: ArrayLike, nonc: ArrayLike, size: Any = None, dtype: Any = None, device: Any = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Draws as from `numpy.random.noncentral_f`, by default in float32 or int64."""
def normal(loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Ints | None = None, dtype: DTypeLike = None, device: Device | None = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Normal draws with mean `loc` and standard deviation `scale`."""
def pareto(a: ArrayLike, *args: Any, size: Any = None, dtype: Any = None, device: Any = None, ctx: Device | None = None, **kwargs: Any) -> ndarray:
    """Draws as from `numpy.random.pareto`, by default in float32 or int64."""
def permutation(x: ArrayLike, *, out: Out = None, name: str | None = None) -> ndarray:
    """The rows of `x` in a random order, or the integers below `x`."""
def poisson(lam: ArrayLike = 1.0, size: Any = None, dtype: Any = None, device: Any = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Draws as from `numpy.random.poisson`, by default in float32 or int64."""
def power(a: ArrayLike, *args: Any, size: Any = None, dtype: Any = None, device: Any = None, ctx: Device | None = None, **kwargs: Any) -> ndarray:
    """Draws as from `numpy.random.power`, by default in float32 or int64."""
def rand(*size: Int, dtype: DTypeLike = None, device: Device | None = None, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Draws spread evenly from 0 to 1."""
def randint(low: ArrayLike, high: ArrayLike | None = None, size: Ints | None = None, dtype: DTypeLike = None, device: Device | None = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Integers from `low` up to, and without, `high`; with one bound, from 0."""
def randn(*size: Int, dtype: DTypeLike = None, device: Device | None = None, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Standard normal draws."""
def random(size: Any = None, dtype: Any = None, device: Any = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Draws as from `numpy.random.random`, by default in float32 or int64."""
def random_integers(low: ArrayLike, high: ArrayLike | None = None, size: Ints | None = None, *, out: Out = None, name: str | None = None) -> ndarray:
    """Integers from `low` to `high`, with both included; with one bound, from 1."""
random_sample = random
ranf = random
def rayleigh(scale: ArrayLike = 1.0, *args: Any, size: Any = None, dtype: Any = None, device: Any = None, ctx: Device | None = None, **kwargs: Any) -> ndarray:
    """Draws as from `numpy.random.rayleigh`, by default in float32 or int64."""
sample = random
def shuffle(x: ArrayLike, *, out: Out = None, name: str | None = None) -> None:
    """Put the rows of `x` in a random order, in place."""
def standard_cauchy(size: Any = None, dtype: Any = None, device: Any = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Draws as from `numpy.random.standard_cauchy`, by default in float32 or int64."""
def standard_exponential(size: Any = None, dtype: Any = None, device: Any = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Draws as from `numpy.random.standard_exponential`, by default in float32 or int64."""
def standard_gamma(shape: ArrayLike, size: Any = None, dtype: Any = None, device: Any = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Draws as from `numpy.random.standard_gamma`, by default in float32 or int64."""
def standard_normal(size: Any = None, dtype: Any = None, device: Any = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Draws as from `numpy.random.standard_normal`, by default in float32 or int64."""
def standard_t(df: ArrayLike, size: Any = None, dtype: Any = None, device: Any = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Draws as from `numpy.random.standard_t`, by default in float32 or int64."""
def triangular(left: ArrayLike, mode: ArrayLike, right: ArrayLike, size: Any = None, dtype: Any = None, device: Any = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Draws as from `numpy.random.triangular`, by default in float32 or int64."""
def uniform(low: ArrayLike = 0.0, high: ArrayLike = 1.0, size: Ints | None = None, dtype: DTypeLike = None, device: Device | None = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Draws spread evenly from `low` to `high`."""
def vonmises(mu: ArrayLike, kappa: ArrayLike, size: Any = None, dtype: Any = None, device: Any = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Draws as from `numpy.random.vonmises`, by default in float32 or int64."""
def wald(mean: ArrayLike, scale: ArrayLike, size: Any = None, dtype: Any = None, device: Any = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Draws as from `numpy.random.wald`, by default in float32 or int64."""
def weibull(a: ArrayLike, *args: Any, size: Any = None, dtype: Any = None, device: Any = None, ctx: Device | None = None, **kwargs: Any) -> ndarray:
    """Draws as from `numpy.random.weibull`, by default in float32 or int64."""
def zipf(a: ArrayLike, size: Any = None, dtype: Any = None, device: Any = None, *, ctx: Device | None = None, out: Out = None, name: str | None = None) -> ndarray:
    """Draws as from `numpy.random.zipf`, by default in float32 or int64."""
