# Written by tests/stubs from the table of operators. Do not edit.
# fmt: off
# ruff: noqa
from typing import Any, Unpack
from opgraft._core.device import Device
from opgraft._interface.symbol import Symbol
from opgraft._stubs.likes import ArrayLike, DTypeLike, Flag, Int, Ints, Naming, Real

from opgraft._stubs.symbol import normal as normal, shuffle as shuffle, uniform as uniform
def binomial(n: ArrayLike = 1, p: ArrayLike = 0.5, shape: Any = None, dtype: Any = None, device: Device | None = None, out: ArrayLike | None = None, *, ctx: Device | None = None, **naming: Unpack[Naming]) -> Symbol:
    """Draws from the binomial distribution."""
def binomial_like(data: ArrayLike = ..., n: Real = 1, p: Real = 0.5, **naming: Unpack[Naming]) -> Symbol:
    """Draws from the binomial distribution, shaped as `data`."""
def categorical(data: ArrayLike = ..., shape: Ints | None = None, get_prob: Flag = False, dtype: DTypeLike = None, **naming: Unpack[Naming]) -> Symbol:
    """Classes drawn by the weights on the last axis; with `get_prob`, also their logarithms."""
def exponential(scale: ArrayLike = 1, shape: Ints | None = None, dtype: DTypeLike = None, device: Device | None = None, out: ArrayLike | None = None, *, ctx: Device | None = None, **naming: Unpack[Naming]) -> Symbol:
    """Draws from the exponential distribution with mean `scale`."""
def exponential_like(data: ArrayLike = ..., lam: Real = 1, **naming: Unpack[Naming]) -> Symbol:
    """Draws from the exponential distribution, shaped as `data`."""
def gamma(alpha: ArrayLike = 1, beta: ArrayLike = 1, shape: Any = None, dtype: Any = None, device: Device | None = None, out: ArrayLike | None = None, *, ctx: Device | None = None, **naming: Unpack[Naming]) -> Symbol:
    """Draws from the gamma distribution."""
def gamma_like(data: ArrayLike = ..., alpha: Real = 1, beta: Real = 1, **naming: Unpack[Naming]) -> Symbol:
    """Draws from the gamma distribution, shaped as `data`."""
def generalized_negative_binomial(mu: ArrayLike = 1, alpha: ArrayLike = 1, shape: Any = None, dtype: Any = None, device: Device | None = None, out: ArrayLike | None = None, *, ctx: Device | None = None, **naming: Unpack[Naming]) -> Symbol:
    """Draws from the generalized negative binomial distribution."""
def generalized_negative_binomial_like(data: ArrayLike = ..., mu: Real = 1, alpha: Real = 1, **naming: Unpack[Naming]) -> Symbol:
    """Draws from the generalized negative binomial distribution, shaped as `data`."""
def multinomial(data: ArrayLike = ..., *args: Any, shape: Ints | None = None, get_prob: Flag = False, dtype: DTypeLike = None, **kwargs: Any) -> Symbol:
    """Classes drawn by the weights on the last axis; with `get_prob`, also their logarithms."""
def negative_binomial(k: ArrayLike = 1, p: ArrayLike = 1, shape: Any = None, dtype: Any = None, device: Device | None = None, out: ArrayLike | None = None, *, ctx: Device | None = None, **naming: Unpack[Naming]) -> Symbol:
    """Draws from the negative binomial distribution."""
def negative_binomial_like(data: ArrayLike = ..., k: Real = 1, p: Real = 1, **naming: Unpack[Naming]) -> Symbol:
    """Draws from the negative binomial distribution, shaped as `data`."""
def normal_like(data: ArrayLike = ..., loc: Real = 0, scale: Real = 1, **naming: Unpack[Naming]) -> Symbol:
    """Draws from the normal distribution, shaped as `data`."""
def pdf_dirichlet(sample: ArrayLike = ..., alpha: ArrayLike = ..., is_log: Flag = False, **naming: Unpack[Naming]) -> Symbol:
    """The dirichlet density at `sample`, or with `is_log` its logarithm."""
def pdf_exponential(sample: ArrayLike = ..., lam: ArrayLike = ..., is_log: Flag = False, **naming: Unpack[Naming]) -> Symbol:
    """The exponential density at `sample`, or with `is_log` its logarithm."""
def pdf_gamma(sample: ArrayLike = ..., alpha: ArrayLike = ..., beta: ArrayLike = ..., is_log: Flag = False, **naming: Unpack[Naming]) -> Symbol:
    """The gamma density at `sample`, or with `is_log` its logarithm."""
def pdf_generalized_negative_binomial(sample: ArrayLike = ..., mu: ArrayLike = ..., alpha: ArrayLike = ..., is_log: Flag = False, **naming: Unpack[Naming]) -> Symbol:
    """The generalized negative binomial density at `sample`, or with `is_log` its logarithm."""
def pdf_negative_binomial(sample: ArrayLike = ..., k: ArrayLike = ..., p: ArrayLike = ..., is_log: Flag = False, **naming: Unpack[Naming]) -> Symbol:
    """The negative binomial density at `sample`, or with `is_log` its logarithm."""
def pdf_normal(sample: ArrayLike = ..., mu: ArrayLike = ..., sigma: ArrayLike = ..., is_log: Flag = False, **naming: Unpack[Naming]) -> Symbol:
    """The normal density at `sample`, or with `is_log` its logarithm."""
def pdf_poisson(sample: ArrayLike = ..., lam: ArrayLike = ..., is_log: Flag = False, **naming: Unpack[Naming]) -> Symbol:
    """The poisson density at `sample`, or with `is_log` its logarithm."""
def pdf_uniform(sample: ArrayLike = ..., low: ArrayLike = ..., high: ArrayLike = ..., is_log: Flag = False, **naming: Unpack[Naming]) -> Symbol:
    """The uniform density at `sample`, or with `is_log` its logarithm."""
def poisson(lam: ArrayLike = 1, shape: Any = None, dtype: Any = None, device: Device | None = None, out: ArrayLike | None = None, *, ctx: Device | None = None, **naming: Unpack[Naming]) -> Symbol:
    """Draws from the poisson distribution."""
def poisson_like(data: ArrayLike = ..., lam: Real = 1, **naming: Unpack[Naming]) -> Symbol:
    """Draws from the poisson distribution, shaped as `data`."""
def randint(low: Int = ..., high: Int = ..., shape: Ints | None = None, dtype: DTypeLike = None, device: Device | None = None, out: ArrayLike | None = None, *, ctx: Device | None = None, **naming: Unpack[Naming]) -> Symbol:
    """Integers from `low` up to, and without, `high`. They are int32 by default."""
def randn(*lengths: Int, loc: ArrayLike = 0, scale: ArrayLike = 1, dtype: DTypeLike = None, device: Device | None = None, out: ArrayLike | None = None, ctx: Device | None = None, **naming: Unpack[Naming]) -> Symbol:
    """Normal draws, in a shape that is given length by length."""
def uniform_like(data: ArrayLike = ..., low: Real = 0, high: Real = 1, **naming: Unpack[Naming]) -> Symbol:
    """Draws from the uniform distribution, shaped as `data`."""
