"""Weights of which every worker holds a copy.

Only gradients travel: the copies start equal, and stay so because each worker makes the same update
from the same sums. This module checks what that rests on.
"""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy

from opgraft._core.array import Array
from opgraft._core.buffer import Buffer
from opgraft._core.errors import warn_once
from opgraft._core.sparse import SparseData
from opgraft._core.state import unobserved
from opgraft._core.types import DType, Shape
from opgraft._core.write import write
from opgraft.kvstore._workers import Workers
from opgraft.optimizer import Updater

Copies = Mapping[Any, Sequence[Array]]  # For each name, an array on each of a worker's devices.


class Replicas:
    """Gives the workers rank 0's weights, and again whenever they may have come apart."""

    def __init__(self, workers: Workers) -> None:
        self.workers = workers
        self._settled: dict[Hashable, tuple[Buffer, int]] = {}
        self._updates = 0

    def share(self, weights: Copies, action: str = "taking rank 0's values") -> list[Hashable]:
        """Take rank 0's values. Returns the names of those that were different here."""
        self.workers.agree(action, [described(name, xs[0]) for name, xs in weights.items()])
        different = []
        for name, copies in weights.items():
            data = self.workers.broadcast(copies[0].data)
            if self.workers.rank and _contents(data) != _contents(copies[0].data):
                different.append(name)
                overwrite(copies, data)
        self.settle(weights)
        return different

    def reconcile(self, weights: Copies) -> None:
        """Before an update, share the weights that something else has written on any rank.

        After 1, 2, 4, 8 and so on updates all are shared, which exposes an update that is not the
        same everywhere, such as a random one. The workers must have agreed on the names.
        """
        is_audit = self._updates.bit_count() == 1
        self._updates += 1
        written = [self._settled.get(name) != _state(xs) for name, xs in weights.items()]
        counts = zip(weights, self.workers.tally(written), strict=True)
        suspects = {name: weights[name] for name, count in counts if count or is_audit}
        if suspects and (different := self.share(suspects)):
            warn_once(
                f"rank {self.workers.rank} computed gradients with other values of "
                f"{different[0]} than rank 0's, which it now takes. Load, set and update "
                "parameters alike on every worker"
            )

    def settle(self, weights: Copies) -> None:
        """Note that these are now the same on every worker."""
        self._settled.update((name, _state(copies)) for name, copies in weights.items())


def overwrite(arrays: Iterable[Array], data: numpy.ndarray | SparseData) -> None:
    with unobserved():
        for array in arrays:
            write(array, Array(Buffer(data)))


def described(name: Hashable, array: Array) -> str:
    """What the workers must agree on before they exchange an array."""
    return _described(name, array.stype, array.dtype, array.actual_shape)


def settings_of(updater: object) -> list[str]:
    """What the workers must agree on before they make an update."""
    if not isinstance(updater, Updater):
        return ["no updater" if updater is None else "an updater"]
    optimizer = updater.optimizer
    numbers = [
        f"{name}={value}"
        for owner in (optimizer, optimizer.lr_scheduler)
        for name, value in sorted(getattr(owner, "__dict__", {}).items())
        if isinstance(value, int | float | numpy.number)
    ]
    return [type(optimizer).__name__, *numbers, f"states for {len(updater.states)} weights"]


@functools.lru_cache(maxsize=1 << 14)
def _described(name: Hashable, stype: str, dtype: DType, shape: Shape) -> str:
    return f"{name!r} as {'' if stype == 'default' else stype + ' '}{dtype}{list(shape)}"


def _state(copies: Sequence[Array]) -> tuple[Buffer, int]:
    return copies[0].buffer, copies[0].buffer.version


def _contents(data: numpy.ndarray | SparseData) -> list[bytes]:
    return [part.tobytes() for part in getattr(data, "parts", [data])]
