"""Initializers that draw random numbers."""

from __future__ import annotations

import math

import numpy

from opgraft import numpy as np
from opgraft._core.errors import ArgumentError
from opgraft._core.process.forks import no_fork
from opgraft._interface.base_array import BaseArray
from opgraft.initializer._base import (
    Initializer,
    register,
    require_matrix,
)


@register
class Uniform(Initializer):
    """Draws spread evenly from `-scale` to `scale`."""

    def __init__(self, scale: float = 0.07) -> None:
        super().__init__(scale=scale)
        self.scale = scale

    def _init_weight(self, _name: str, arr: BaseArray) -> None:
        arr[...] = np.random.uniform(-self.scale, self.scale, arr.shape)


@register
class Normal(Initializer):
    """Normal draws with mean 0 and standard deviation `sigma`."""

    def __init__(self, sigma: float = 0.01) -> None:
        super().__init__(sigma=sigma)
        self.sigma = sigma

    def _init_weight(self, _name: str, arr: BaseArray) -> None:
        arr[...] = np.random.normal(0, self.sigma, arr.shape)


@register
class Xavier(Initializer):
    """Draws, "uniform" or "gaussian", at the scale `sqrt(magnitude / fan)`.

    The fan is the number of connections of a unit: "in", "out", or the "avg" of the two.
    """

    def __init__(
        self, rnd_type: str = "uniform", factor_type: str = "avg", magnitude: float = 3
    ) -> None:
        if rnd_type not in ("uniform", "gaussian") or factor_type not in ("avg", "in", "out"):
            raise ArgumentError(
                "rnd_type must be 'uniform' or 'gaussian', and factor_type 'avg', 'in' or 'out'"
            )
        super().__init__(rnd_type=rnd_type, factor_type=factor_type, magnitude=magnitude)
        self.rnd_type, self.factor_type, self.magnitude = rnd_type, factor_type, float(magnitude)

    def _init_weight(self, name: str, arr: BaseArray) -> None:
        require_matrix(self, name, arr)
        fan_out, fan_in = (length * math.prod(arr.shape[2:]) for length in arr.shape[:2])
        fan = {"avg": (fan_in + fan_out) / 2, "in": fan_in, "out": fan_out}[self.factor_type]
        draws = Uniform if self.rnd_type == "uniform" else Normal
        draws(math.sqrt(self.magnitude / fan))._init_weight(name, arr)


@register
class MSRAPrelu(Xavier):
    """The normal draws that keep the variance steady through a leaky relu of this `slope`."""

    def __init__(self, factor_type: str = "avg", slope: float = 0.25) -> None:
        super().__init__("gaussian", factor_type, 2 / (1 + slope**2))
        self._kwargs = {"factor_type": factor_type, "slope": slope}


@register
class Orthogonal(Initializer):
    """`scale` times orthonormal rows, or columns if those are fewer, from random draws."""

    def __init__(self, scale: float = 1.414, rand_type: str = "uniform") -> None:
        if rand_type not in ("uniform", "normal"):
            raise ArgumentError(f"rand_type must be 'uniform' or 'normal', not {rand_type!r}")
        super().__init__(scale=scale, rand_type=rand_type)
        self.scale, self.rand_type = scale, rand_type

    def _init_weight(self, _name: str, arr: BaseArray) -> None:
        draws = np.zeros((arr.shape[0], math.prod(arr.shape[1:])), "float64")
        (Uniform if self.rand_type == "uniform" else Normal)(1.0)._init_weight("", draws)
        with no_fork():
            left, _, right = numpy.linalg.svd(draws.asnumpy(), full_matrices=False)
            arr[...] = self.scale * (left @ right).reshape(arr.shape)
