"""Blocks that run other blocks in turn."""

from __future__ import annotations

from collections.abc import Iterator
from types import ModuleType
from typing import Any

from opgraft import ndarray
from opgraft._core.errors import warn_once
from opgraft._interface.methods import ArrayOrSymbol
from opgraft._symbol.composition import SymbolBase
from opgraft.gluon._block import Block
from opgraft.gluon._hybrid_block import HybridBlock
from opgraft.gluon._parameter_dict import ParameterDict


class _Chain(Block):
    def add(self, *blocks: Block) -> None:
        """Append blocks."""
        for block in blocks:
            self.register_child(block)

    def __len__(self) -> int:
        return len(self._children)

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Block]:
        return iter(self._children.values())

    def __getitem__(self, key: int | slice) -> Any:
        chosen = list(self)[key]
        if not isinstance(chosen, list):
            return chosen
        part = type(self)(prefix=self.prefix)
        part.add(*chosen)
        return part

    def _run(self, x: Any, *args: Any) -> Any:
        """Each block gets what the last one returned, spread out if that was several arrays."""
        for block in self:
            x = block(x, *args)
            if isinstance(x, SymbolBase) and len(x._ports) > 1:
                x = list(x)  # type: ignore[call-overload]
            x, *args = x if isinstance(x, tuple | list) else (x,)  # type: ignore[assignment]
        return (x, *args) if args else x


class Sequential(_Chain):
    """Runs blocks one after another."""

    __module__ = "opgraft.gluon.nn"
    _is_layer = False

    def forward(self, x: Any, *args: Any) -> Any:
        return self._run(x, *args)

    def hybridize(self, active: bool = True, **kwargs: Any) -> None:
        """Hybridize each of the blocks by itself."""
        if active and len(self) and all(isinstance(block, HybridBlock) for block in self):
            warn_once(
                f"all the blocks of {self.name or 'this Sequential'} can be hybridized; a "
                "HybridSequential would compile them as one graph"
            )
        super().hybridize(active, **kwargs)


class HybridSequential(_Chain, HybridBlock):
    """Runs blocks one after another, as one graph once it is hybridized."""

    __module__ = "opgraft.gluon.nn"
    _is_layer = False

    def hybrid_forward(self, F: ModuleType, x: Any, *args: Any) -> Any:
        return self._run(x, *args)


class _Branches(_Chain):
    def __init__(
        self, axis: int = -1, prefix: str | None = None, params: ParameterDict | None = None
    ) -> None:
        super().__init__(prefix=prefix, params=params)
        self.axis = axis

    def __getitem__(self, key: int | slice) -> Any:
        chosen = super().__getitem__(key)
        if isinstance(key, slice):
            chosen.axis = self.axis
        return chosen


class Concatenate(_Branches, Sequential):
    """Runs blocks on the same input, and joins their results along `axis`."""

    __module__ = "opgraft.gluon.nn"

    def forward(self, x: Any, *args: Any) -> ArrayOrSymbol:
        return ndarray.concat(*(block(x, *args) for block in self), dim=self.axis)


class HybridConcatenate(_Branches, HybridSequential):
    """`Concatenate`, as one graph once it is hybridized."""

    __module__ = "opgraft.gluon.nn"

    def hybrid_forward(self, F: ModuleType, x: Any, *args: Any) -> ArrayOrSymbol:
        return F.concat(*(block(x, *args) for block in self), dim=self.axis)
