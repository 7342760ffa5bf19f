"""What there is to show of a symbol: its layers, its weights and their shapes."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from opgraft._arrays.mode import mode
from opgraft._core.errors import ArgumentError, KindError
from opgraft._core.types import as_dtype
from opgraft._interface.symbol import Symbol
from opgraft._symbol.composition import Port, SymbolNode, named_inputs, ordered, variables
from opgraft._symbol.inference.partial import as_partial, is_complete
from opgraft._symbol.inference.shapes import Inference

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

_WEIGHTS = ("weight", "bias", "gamma", "beta", "parameters", "_mean", "_var")


class Network:
    def __init__(
        self,
        symbol: Symbol,
        shapes: Mapping[str, Sequence[int]] | None,
        dtypes: Mapping[str, DTypeLike] | None,
    ) -> None:
        if not isinstance(symbol, Symbol):
            raise KindError(f"expected a symbol, not a {type(symbol).__name__}")
        given = {name: as_partial(shape, mode.shape) for name, shape in (shapes or {}).items()}
        if strays := given.keys() - set(symbol.list_inputs()):
            raise ArgumentError(f"the symbol has no input {min(strays)!r}")
        dtypes = {name: as_dtype(dtype) for name, dtype in (dtypes or {}).items()}
        self.nodes, self.inference = ordered(symbol._ports), Inference(symbol._ports, given, dtypes)
        arguments, states = variables(symbol)
        by_role = {
            port.node
            for node in self.nodes
            if node.operator is not None
            for role, port in named_inputs(node.operator, node.arguments).items()
            if role in _WEIGHTS and port is not None
        }
        self.learnt = {x for x in arguments if x in by_role or x.name.endswith(_WEIGHTS)}
        self.weights = self.learnt | set(states)

    def shape(self, port: Port) -> str:
        """Without the batch axis, unless it is a weight's."""
        lengths = (self.inference.shape(port) or ())[port.node not in self.weights :]
        return "x".join("?" if length is None else str(length) for length in lengths)

    def count(self, nodes: set[SymbolNode]) -> int | str:
        shapes: list[Any] = [self.inference.shapes.get(node.name) for node in nodes]
        return sum(map(math.prod, shapes)) if all(map(is_complete, shapes)) else "?"


def kind_of(node: SymbolNode) -> str | None:
    return None if node.operator is None else node.operator.name
