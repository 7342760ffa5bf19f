"""A symbol as a table of its layers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from opgraft._formats.text import printable
from opgraft._interface.symbol import Symbol
from opgraft._symbol.composition import Port
from opgraft.visualization._network import Network, kind_of


def print_summary(
    symbol: Symbol,
    shape: Mapping[str, Sequence[int]] | None = None,
    line_length: int = 120,
    positions: Sequence[float] = (0.44, 0.64, 0.74, 1.0),
) -> None:
    """Print each layer's output shape for one sample, its parameter count and what feeds it.

    `shape` has the inputs' shapes by name. `positions` say where each column ends.
    """
    network = Network(symbol, shape, None)
    ends = [int(line_length * end if positions[-1] <= 1 else end) for end in positions]

    def row(*fields: object) -> str:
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
            title = f"{node.name}({kind_of(node) or 'null'})"
            first = row(title, network.shape(Port(node)), network.count(own), "".join(sources[:1]))
            layers.append("\n".join([first, *(row("", "", "", name) for name in sources[1:])]))
    thin, thick = "_" * line_length, "=" * line_length
    heading = row("Layer (type)", "Output Shape", "Param #", "Previous Layer")
    total = f"Total params: {network.count(learnt)}"
    print(thin, heading, thick, f"\n{thin}\n".join(layers), thick, total, thin, sep="\n")
