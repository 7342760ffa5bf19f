"""Giving the hottest sparse ops native kernels, once they have done enough work to earn them."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any

from opgraft._core import settings
from opgraft._core.namespace import is_on_gpu
from opgraft._core.storage import is_sparse
from opgraft._core.types import FLOAT32, FLOAT64, DType, Tensor
from opgraft._ops.chain import letting_zero_win
from opgraft._ops.sparse.arithmetic import add_scaled
from opgraft._ops.sparse.products import csr_dot

_WORTH_A_CALL = 1 << 13  # Multiply-adds. For fewer, calling native code costs more than it saves.
_WORTH_COMPILING = 1 << 21
_work: Counter[tuple[DType, int]] = Counter()  # By what a kernel is specialised to.
_reference_dot: Any = csr_dot.kernel
_reference_addition: Any = add_scaled.in_place


def _is_due(dense: Tensor, sparse: Tensor) -> bool:
    """Count a call's work, and say whether it should run as native code."""
    width, mode = math.prod(dense.shape[1:]), settings.jit_mode()
    if dense.dtype != sparse.dtype or dense.dtype not in (FLOAT32, FLOAT64) or width == 0:
        return False
    if is_on_gpu(dense):
        return False
    work = len(sparse.values) * width
    if mode != "auto" or work < _WORTH_A_CALL:
        return mode == "always"
    has_earned = _work[dense.dtype, width] > _WORTH_COMPILING
    _work[dense.dtype, width] += work
    return has_earned


@letting_zero_win
def _dot(a: Tensor, b: Tensor) -> Tensor:
    if is_sparse(b) or a.shape[1] != b.shape[0] or not _is_due(b, a):
        return _reference_dot(a, b)
    from opgraft._cpu import sparse  # Here, so that importing opgraft does not load LLVM.

    return sparse.csr_dot(a, b)


def _add(x: Tensor, y: Tensor, *, scale: float) -> None:
    if x.shape != y.shape or not x.flags.c_contiguous or not _is_due(x, y):
        _reference_addition(x, y, scale=scale)
        return
    from opgraft._cpu import sparse

    sparse.add_scaled(x, y, scale)


csr_dot.kernel, add_scaled.in_place = _dot, _add
