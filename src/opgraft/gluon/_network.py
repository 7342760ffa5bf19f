"""A symbol with its weights, as a function of named arrays."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence

from opgraft._arrays.mode import mode
from opgraft._core.array import Array
from opgraft._export.mxnet.graphs import load_graph
from opgraft._formats.files import Path
from opgraft._symbol.composition import Port, ordered, symbol_of
from opgraft._symbol.evaluation import evaluate
from opgraft._symbol.prediction import told_apart, without_labels
from opgraft.gluon._export import Interface


class Network:
    """It predicts, and so takes no labels."""

    def __init__(
        self,
        ports: Sequence[Port],
        weights: Mapping[str, Array],
        name: str,
        is_np_shape: bool,
        interface: Interface | None = None,
    ) -> None:
        self.symbol, self.weights, self.name = (
            symbol_of(without_labels(ports), False),
            weights,
            name,
        )
        self._is_np_shape, self._interface = is_np_shape, interface

    @classmethod
    def load(cls, path: Path, weights: Mapping[str, Array]) -> Network:
        ports, graph = load_graph(path)
        interface = None if graph.interface is None else Interface.loads(graph.interface)
        name = re.sub(r"(-symbol)?\.json$", "", os.path.basename(path))
        return cls(ports, weights, name or "model", (interface or graph).is_np_shape, interface)

    @property
    def inputs(self) -> list[str]:
        """In the order of the graph, unless `export` numbered them."""
        variables = (node.name for node in ordered(self.symbol._ports) if node.operator is None)
        names = [name for name in dict.fromkeys(variables) if name not in self.weights]
        is_numbered = all(re.fullmatch(r"data\d+", name) for name in names)
        return sorted(names, key=lambda name: int(name[4:])) if is_numbered else names

    def __call__(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        if self._interface is not None:
            self._interface.require_shapes(inputs)
        before = mode.shape
        try:
            mode.shape = self._is_np_shape
            results = evaluate(self.symbol, {**self.weights, **inputs})
        finally:
            mode.shape = before
        return dict(zip(told_apart(self.symbol.list_outputs()), results, strict=True))
