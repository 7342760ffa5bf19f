"""Layers that enlarge an image by moving groups of channels into blocks of pixels."""

from __future__ import annotations

from collections.abc import Sequence
from types import ModuleType
from typing import ClassVar, Unpack

from opgraft._core.errors import ArgumentError
from opgraft._interface.methods import ArrayOrSymbol
from opgraft.gluon._block import BlockOptions
from opgraft.gluon._hybrid_block import HybridBlock


class _PixelShuffle(HybridBlock):
    _rank: ClassVar[int]

    def __init__(self, factor: int | Sequence[int], **kwargs: Unpack[BlockOptions]) -> None:
        super().__init__(**kwargs)
        factors = factor if isinstance(factor, Sequence) else [factor] * self._rank
        self._factors = tuple(map(int, factors))
        if len(self._factors) != self._rank or min(self._factors) < 1:
            raise ArgumentError(f"factor must be one or {self._rank} positive numbers: {factor}")

    def hybrid_forward(self, F: ModuleType, x: ArrayOrSymbol) -> ArrayOrSymbol:
        for factor in reversed(self._factors):
            x = F.reshape(x, (0, -4, -1, factor, -2))
        # From (N, C, f1, f2, H, W) to (N, C, H, f1, W, f2), whose pairs then merge.
        pairs = [axis for at in range(2, 2 + self._rank) for axis in (at + self._rank, at)]
        return F.reshape(F.transpose(x, (0, 1, *pairs)), (0, 0, *[-3] * self._rank))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._factors if self._rank > 1 else self._factors[0]})"


class PixelShuffle1D(_PixelShuffle):
    """From `(N, C * f, W)` to `(N, C, W * f)`."""

    __module__ = "opgraft.gluon.nn"
    _rank = 1


class PixelShuffle2D(_PixelShuffle):
    """From `(N, C * f1 * f2, H, W)` to `(N, C, H * f1, W * f2)`."""

    __module__ = "opgraft.gluon.nn"
    _rank = 2


class PixelShuffle3D(_PixelShuffle):
    """From `(N, C * f1 * f2 * f3, D, H, W)` to `(N, C, D * f1, H * f2, W * f3)`."""

    __module__ = "opgraft.gluon.nn"
    _rank = 3
