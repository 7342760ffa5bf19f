"""Blocks that gather losses, such as divergences from a prior, as they run."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any

from opgraft._core.errors import ArgumentError
from opgraft.gluon._hybrid_block import HybridBlock
from opgraft.gluon.nn._containers import _Chain


class _Gathering(threading.local):
    losses: list[object] | None = None  # Of the innermost `forward` that collects them.


_gathering = _Gathering()


class StochasticBlock(HybridBlock):
    """Its `forward`, decorated with `collectLoss`, calls `add_loss`; afterwards see `losses`.

    Inside a hybridized block only that block's `losses` are renewed by each call, so it must pass
    on those of its children, as `StochasticSequential` does.
    """

    _losses: Sequence[object] = ()

    @staticmethod
    def collectLoss(forward: Callable[..., Any]) -> Callable[..., Any]:
        """Make the losses results of `forward`, so that a graph computes them too."""

        @functools.wraps(forward)
        def collecting(self: StochasticBlock, *args: Any, **kwargs: Any) -> Any:
            outer, _gathering.losses = _gathering.losses, []
            try:
                return forward(self, *args, **kwargs), _gathering.losses
            finally:
                _gathering.losses = outer

        vars(collecting)["collects_losses"] = True
        return collecting

    def add_loss(self, loss: object) -> None:
        if _gathering.losses is None:
            raise ArgumentError("add_loss belongs in a forward that is decorated with collectLoss")
        _gathering.losses.append(loss)

    @property
    def losses(self) -> list[Any]:
        """Those of the last call."""
        return list(self._losses)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not hasattr(self.forward, "collects_losses"):
            raise ArgumentError(f"decorate the forward of {type(self).__name__} with collectLoss")
        # As a plain attribute, the losses would count as a change and make the graph stale.
        output, vars(self)["_losses"] = super().__call__(*args, **kwargs)
        return output


class StochasticSequential(_Chain, StochasticBlock):
    """Runs blocks one after another. Its `losses` has a list for each that is stochastic."""

    @StochasticBlock.collectLoss
    def forward(self, x: Any, *args: Any) -> Any:
        for block in self:
            x = block(x, *args)
            x, *args = x if isinstance(x, tuple | list) else (x,)  # type: ignore[assignment]
            if isinstance(block, StochasticBlock):
                self.add_loss(block.losses)
        return (x, *args) if args else x
