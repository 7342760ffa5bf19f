"""The rest of `mx.np.random`.

A draw that is a formula of parameter-free noise is differentiable in its parameters. The others
come from NumPy's generator, and backward raises if it reaches one of their parameters.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from opgraft._arrays.likes import ShapeLike
from opgraft._arrays.promotion import Numeric, as_array, inexact, result_type
from opgraft._core.array import Array
from opgraft._core.device import Device, usable_device
from opgraft._core.errors import ArgumentError
from opgraft._core.types import FLOAT32, FLOAT64, INT64, DType, Shape
from opgraft._operators.numpy.constraints import not_negative, positive
from opgraft._operators.numpy.creation import dtype_or
from opgraft._operators.numpy.gamma_draws import standard_gamma
from opgraft._operators.numpy.random import randint, shape_of_draws, standard
from opgraft._operators.signatures import REQUIRED, with_parameters
from opgraft._operators.table import numeric
from opgraft._ops import random
from opgraft._ops.elementwise import astype, exp, expm1, log, maximum, sqrt, where

_PLACE = (object, dict.fromkeys(["size", "dtype", "device"]))
# Of the formulas' parameters, by name.
_DOMAINS = {"scale": not_negative, "a": positive, "df": positive}


class _Noise:
    """Draws of one shape and dtype."""

    def __init__(self, shape: Shape, dtype: DType, device: Device) -> None:
        self.shape, self.dtype, self.device = shape, dtype, device

    def standard(self, family: str) -> Array:
        return standard(family, self.shape, self.dtype, self.device)

    def exponential(self) -> Array:
        """Never 0, so that its logarithm is finite."""
        return maximum(self.standard("standard_exponential"), 1e-30)

    def gamma(self, alpha: Array) -> Array:
        key = random.new_key(self.device)
        return standard_gamma(key, alpha, shape=self.shape, dtype=self.dtype)

    def sample(self, family: str, *parameters: Array) -> Array:
        key = random.new_key(self.device)
        return random.sample(key, *parameters, family=family, shape=self.shape, dtype=self.dtype)


def _define(
    names: str,
    draw: Callable[..., Array] | None = None,
    *,
    counts: bool = False,
    **defaults: object,
) -> None:
    """Define a distribution with the parameters `defaults`, by default as NumPy's generator has it.

    `counts` says that its draws are integers.
    """
    family = names.split()[0]

    def drawn(*arguments: Any) -> Array:
        *given, size, dtype, device = arguments
        dtype = dtype_or(dtype, INT64 if counts else inexact(result_type(*given)))
        if not counts and dtype.kind != "f":
            raise ArgumentError(f"these draws are floats, so the dtype cannot be {dtype}")
        shape, device = shape_of_draws(size, *given), usable_device(device)
        if draw is None:
            exact = (
                as_array(x, INT64 if type(x) is int else FLOAT64 if type(x) is float else None)
                for x in given
            )
            return _Noise(shape, dtype, device).sample(family, *exact)
        noise = _Noise(shape, FLOAT64 if dtype == FLOAT64 else FLOAT32, device)
        parameters = [
            as_array(_DOMAINS[name](name, x) if name in _DOMAINS else x, noise.dtype, device)
            for name, x in zip(defaults, given, strict=True)
        ]
        return astype(draw(noise, *parameters), dtype)

    doc = f"Draws as from `numpy.random.{family}`, by default in float32 or int64."
    function = with_parameters(drawn, doc, (Numeric, defaults), _PLACE)
    numeric(*(f"random.{name}" for name in names.split()))(function)


def _triangular(noise: _Noise, left: Array, mode: Array, right: Array) -> Array:
    share, width = noise.standard("random"), right - left
    is_rising = share * width < mode - left
    reach = sqrt(width * where(is_rising, share * (mode - left), (1 - share) * (right - mode)))
    return where(is_rising, left + reach, right - reach)


def _located(name: str, unit: Callable[[_Noise], Array]) -> None:
    _define(name, lambda n, loc, scale: loc + scale * unit(n), loc=0.0, scale=1.0)


_located("gumbel", lambda n: -log(n.exponential()))
_located("laplace", lambda n: n.exponential() - n.exponential())
_located("logistic", lambda n: log(n.exponential()) - log(n.exponential()))
_define("rayleigh", lambda n, s: s * sqrt(2 * n.exponential()), scale=1.0)
_define("weibull", lambda n, a: exp(log(n.exponential()) / a), a=REQUIRED)
_define("pareto", lambda n, a: expm1(n.exponential() / a), a=REQUIRED)
_define("power", lambda n, a: exp(-n.exponential() / a), a=REQUIRED)
_define("triangular", _triangular, left=REQUIRED, mode=REQUIRED, right=REQUIRED)
_define("gamma", lambda n, shape, scale: scale * n.gamma(shape), shape=REQUIRED, scale=1.0)
_define("random random_sample ranf sample", lambda n: n.standard("random"))
_define("standard_normal", lambda n: n.standard("standard_normal"))
_define("standard_exponential", _Noise.exponential)
_define("standard_cauchy")
_define("standard_gamma", _Noise.gamma, shape=REQUIRED)
_define("standard_t", df=REQUIRED)
_define("beta", a=REQUIRED, b=REQUIRED)
_define("chisquare", lambda n, df: 2 * n.gamma(df / 2), df=REQUIRED)
_define("f", dfnum=REQUIRED, dfden=REQUIRED)
_define("noncentral_chisquare", df=REQUIRED, nonc=REQUIRED)
_define("noncentral_f", dfnum=REQUIRED, dfden=REQUIRED, nonc=REQUIRED)
_define("vonmises", mu=REQUIRED, kappa=REQUIRED)
_define("wald", mean=REQUIRED, scale=REQUIRED)
_define("binomial", counts=True, n=REQUIRED, p=REQUIRED)
_define("geometric", counts=True, p=REQUIRED)
_define("hypergeometric", counts=True, ngood=REQUIRED, nbad=REQUIRED, nsample=REQUIRED)
_define("logseries", counts=True, p=REQUIRED)
_define("negative_binomial", counts=True, n=REQUIRED, p=REQUIRED)
_define("poisson", counts=True, lam=1.0)
_define("zipf", counts=True, a=REQUIRED)


@numeric("random.random_integers")
def random_integers(
    low: Numeric, high: Numeric | None = None, size: ShapeLike | None = None
) -> Array:
    """Integers from `low` to `high`, with both included; with one bound, from 1."""
    return randint(1, low + 1, size) if high is None else randint(low, high + 1, size)
