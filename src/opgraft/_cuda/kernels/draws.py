"""Random numbers. They follow from the key, but are not the CPU's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import cupy

from opgraft._core.types import FLOAT32, FLOAT64, INT64, DType, Shape, Tensor
from opgraft._cuda.kernels.attaching import gpu_kernel_of
from opgraft._ops import random

_PHILOX = 161  # cuRAND's number for the generator that is quickest to seed.
# For the families that are drawn here: whether the parameters are valid, which CuPy does not check.
_DOMAINS: dict[str, Callable[..., Tensor]] = {
    "poisson": lambda rate: (rate >= 0) & (rate < 1e18),
    "standard_gamma": lambda shape: shape >= 0,
    "binomial": lambda trials, chance: (
        (trials >= 0) & (trials < 2**31) & (chance >= 0) & (chance <= 1)
    ),
}


def _generator(key: Tensor) -> Any:
    high, low = key.get()[:2].tolist()
    return cupy.random.RandomState(high << 32 | low, _PHILOX)


@gpu_kernel_of(random.standard)
def _(key: Tensor, *, family: str, shape: Shape, dtype: DType) -> Tensor:
    if 0 in shape:
        return cupy.empty(shape, dtype)
    draw = getattr(_generator(key), "random_sample" if family == "random" else family)
    draws = draw(shape, FLOAT64 if dtype == FLOAT64 else FLOAT32)
    return random.narrowed(draws, family, dtype)


@gpu_kernel_of(random.sample)
def _(key: Tensor, *parameters: Tensor, family: str, shape: Shape, dtype: DType) -> Tensor:
    if family == "integers" and not any(getattr(bound, "ndim", 0) for bound in parameters):
        low, high = map(int, parameters)
        return _generator(key).randint(low, high, shape, INT64).astype(dtype, copy=False)
    parameters = tuple(map(cupy.asarray, parameters))
    if family not in _DOMAINS or not _DOMAINS[family](*parameters).all():
        return NotImplemented
    return getattr(_generator(key), family)(*parameters, size=shape).astype(dtype, copy=False)
