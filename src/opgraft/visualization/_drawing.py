"""A symbol as a drawing, by Graphviz."""

from __future__ import annotations

import re
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from opgraft._core.errors import UnsupportedError
from opgraft._export.mxnet.graphs import attributes_of
from opgraft._formats.text import printable
from opgraft._interface.symbol import Symbol
from opgraft.visualization._network import Network, kind_of

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

_SHOWN = ("act_type", "pool_type", "op_type", "kernel", "stride", "num_filter", "num_hidden")
_COLOURS: dict[str | None, str] = {
    None: "#a8d8c9",
    **dict.fromkeys(["Convolution", "Deconvolution", "FullyConnected"], "#f4a08c"),
    **dict.fromkeys(["Activation", "LeakyReLU"], "#f8efb0"),
    **dict.fromkeys(["BatchNorm", "LayerNorm"], "#c9c2e3"),
    "Pooling": "#9dc3e0",
}


def plot_network(
    symbol: Symbol,
    title: str = "plot",
    save_format: str = "pdf",
    shape: Mapping[str, Sequence[int]] | None = None,
    dtype: Mapping[str, DTypeLike] | None = None,
    node_attrs: Mapping[str, str] | None = None,
    hide_weights: bool = True,
) -> Any:
    """A `graphviz.Digraph` of the symbol. Given the inputs' `shape`, edges show their shapes."""
    try:
        from graphviz import Digraph, nohtml
    except ImportError:
        raise UnsupportedError("drawing needs graphviz: pip install 'opgraft[viz]'") from None
    network = Network(symbol, shape, dtype)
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
        lines = [node.name, kind_of(node), *(f"{k}={attrs[k]}" for k in _SHOWN if k in attrs)]
        look = {"shape": "box" if node.operator else "oval", "style": "filled"}
        look["fillcolor"] = _COLOURS.get(kind_of(node), "#e4e4e4")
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
