"""Whether a sparse op has done enough work to earn the CPU's native kernel for it."""

from __future__ import annotations

import math

from opgraft._core.namespace import is_on_gpu
from opgraft._core.process import settings
from opgraft._core.process.tiers import Earnings
from opgraft._core.types import FLOAT32, FLOAT64, Tensor

_WORTH_A_CALL = 1 << 13  # Multiply-adds. For fewer, calling native code costs more than it saves.
_COMPILING_COST = 1 << 21
_earnings = Earnings()


def is_native(dense: Tensor, sparse: Tensor) -> bool:
    width = math.prod(dense.shape[1:])
    is_supported = dense.dtype == sparse.dtype and dense.dtype in (FLOAT32, FLOAT64) and width > 0
    if not is_supported or is_on_gpu(dense):
        return False
    if (work := len(sparse.values) * width) < _WORTH_A_CALL:
        return settings.jit_mode() == "always"
    return _earnings.is_due((dense.dtype, width), work / _COMPILING_COST)
