"""Gamma draws, with a gradient in their shape parameter by implicit reparameterisation."""

from __future__ import annotations

from typing import Any

import numpy

from opgraft._core.op import Op
from opgraft._core.types import FLOAT64, Tensor, TensorType
from opgraft._ops import random
from opgraft._ops.chain import times
from opgraft._ops.special.differences import distribution_slope


def _slopes(draws: Tensor, alpha: Tensor) -> Tensor:
    """How each draw moves with `alpha`, if it keeps its place in the distribution."""
    from scipy import special

    x, a = draws.astype(FLOAT64), alpha.astype(FLOAT64)
    density = numpy.exp(special.xlogy(a - 1, x) - x - special.gammaln(a))
    slopes = -distribution_slope(a, x, name="gammainc", positions=(0,)) / density
    return numpy.where(x == 0, 0, slopes).astype(draws.dtype)


def _draw(key: Tensor, alpha: Tensor, **attrs: Any) -> Tensor:
    return random.sample(key, alpha, family="standard_gamma", **attrs)


_slope = Op("standard_gamma_slope", _slopes, lambda draws, _alpha: draws)
standard_gamma = Op("standard_gamma", _draw, lambda *_, shape, dtype: TensorType(shape, dtype))
standard_gamma.takes_device_data = True
standard_gamma.derive(None, lambda g, out, _key, alpha, **_attrs: times(g, _slope(out, alpha)))
