"""A symbol as a table or as a drawing."""

from __future__ import annotations

import math
import re
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from opgraft._arrays.mode import mode
from opgraft._core.errors import ArgumentError, KindError, UnsupportedError
from opgraft._core.types import as_dtype
from opgraft._export.mxnet.graphs import attributes_of
from opgraft._formats.text import printable
from opgraft._interface.symbol import Symbol
from opgraft._symbol.composition import Port, SymbolNode, named_inputs, ordered, variables
from opgraft._symbol.inference.partial import as_partial, is_complete
from opgraft._symbol.inference.shapes import Inference

__all__ = ["plot_network", "print_summary"]

_WEIGHTS = ("weight", "bias", "gamma", "beta", "parameters", "_mean", "_var")
_SHOWN = ("act_type", "pool_type", "op_type", "kernel", "stride", "num_filter", "num_hidden")
_COLOURS: dict[Any, str] = {
    None: "#a8d8c9",
    **dict.fromkeys(["Convolution", "Deconvolution", "FullyConnected"], "#f4a08c"),
    **dict.fromkeys(["Activation", "LeakyReLU"], "#f8efb0"),
    **dict.fromkeys(["BatchNorm", "LayerNorm"], "#c9c2e3"),
    "Pooling": "#9dc3e0",
}


def print_summary(
    symbol: Symbol,
    shape: Mapping[str, Sequence[int]] | None = None,
    line_length: int = 120,
    positions: Sequence[float] = (0.44, 0.64, 0.74, 1.0),
) -> None:
    """Print each layer's output shape for one sample, its parameter count and what feeds it.

    `shape` has the inputs' shapes by name. `positions` say where each column ends.
    """
    network = _Network(symbol, shape, None)
    ends = [int(line_length * end if positions[-1] <= 1 else end) for end in positions]

    def row(*fields: Any) -> str:
        line = ""
        for field, end in zip(fields, ends, strict=True):
            line = f"{line}{printable(str(field))}"[:end].ljust(end)
        return line

    layers, learnt = [], set()
    for node in network.nodes:
        if node not in network.weights:
            own = {port.node for port in node.inputs} & network.learnt
            learnt |= own
            sources = [port.node.name for port in node.inputs if port.node not in network.weights]
            title = f"{node.name}({_kind(node) or 'null'})"
            first = row(title, network.shape(Port(node)), network.count(own), "".join(sources[:1]))
            layers.append("\n".join([first, *(row("", "", "", name) for name in sources[1:])]))
    thin, thick = "_" * line_length, "=" * line_length
    heading = row("Layer (type)", "Output Shape", "Param #", "Previous Layer")
    total = f"Total params: {network.count(learnt)}"
    print(thin, heading, thick, f"\n{thin}\n".join(layers), thick, total, thin, sep="\n")


def plot_network(
    symbol: Symbol,
    title: str = "plot",
    save_format: str = "pdf",
    shape: Mapping[str, Sequence[int]] | None = None,
    dtype: Mapping[str, Any] | None = None,
    node_attrs: Mapping[str, str] | None = None,
    hide_weights: bool = True,
) -> Any:
    """A `graphviz.Digraph` of the symbol. Given the inputs' `shape`, edges show their shapes."""
    try:
        from graphviz import Digraph, nohtml
    except ImportError:
        raise UnsupportedError("drawing needs graphviz: pip install 'opgraft[viz]'") from None
    network = _Network(symbol, shape, dtype)
    drawing = Digraph(title, format=save_format)
    drawing.name = title and nohtml(_dot_text(title))  # The file's name keeps the plain title.
    hidden = network.weights if hide_weights else set()
    names = Counter(node.name for node in network.nodes)
    if repeated := sorted(name for name, count in names.items() if count > 1):
        message = f"There are multiple variables with the same name: {', '.join(repeated)}"
        warnings.warn(printable(message), RuntimeWarning, stacklevel=2)
    ids = {node: f"n{index}" for index, node in enumerate(network.nodes) if node not in hidden}
    for node, node_id in ids.items():
        attrs = attributes_of(node)
        lines = [node.name, _kind(node), *(f"{k}={attrs[k]}" for k in _SHOWN if k in attrs)]
        look = {"shape": "box" if node.operator else "oval", "style": "filled"}
        look["fillcolor"] = _COLOURS.get(_kind(node), "#e4e4e4")
        look.update(node_attrs or {})
        text = r"\n".join(_dot_text(line, look["shape"]) for line in lines if line)
        drawing.node(node_id, nohtml(text), **look)
        for port in node.inputs:
            if port.node in ids:
                array = network.inference.array(port) if dtype else None
                label = network.shape(port) + ("" if array is None else f" {array.dtype}")
                drawing.edge(node_id, ids[port.node], label, dir="back")
    return drawing


def _dot_text(text: str, shape: str = "box") -> str:
    """What Graphviz shows as `text`. It reads escapes and entities, and in a record, fields."""
    special = r"[\\{}|<>]" if shape in ("record", "Mrecord") else r"\\"
    return re.sub(special, r"\\\g<0>", printable(text)).replace("&", "&amp;")


class _Network:
    def __init__(
        self, symbol: Symbol, shapes: Mapping[str, Any] | None, dtypes: Mapping[str, Any] | None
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


def _kind(node: SymbolNode) -> str | None:
    return None if node.operator is None else node.operator.name
