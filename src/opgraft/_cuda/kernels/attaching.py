"""Giving an op its GPU kernel."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from opgraft._core.op import Op

Kernel = Callable[..., Any]


def gpu_kernel_of(op: Op) -> Callable[[Kernel], Kernel]:
    def attach(kernel: Kernel) -> Kernel:
        op.gpu_kernel = kernel
        return kernel

    return attach
