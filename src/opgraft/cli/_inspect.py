"""Show a model's inputs, outputs, layers and parameters, and any operator that is missing."""

from __future__ import annotations

import argparse
import math
from collections import Counter
from collections.abc import Iterator, Sequence

from opgraft._core.errors import describe as describe_array
from opgraft._export.mxnet.graphs import load_graph
from opgraft._export.mxnet.nodes import is_readable
from opgraft._export.mxnet.unfusing import unfused
from opgraft._formats.files import FormatError
from opgraft._formats.symbol_json import GraphFile, NodeEntry, bodies
from opgraft._formats.text import printable
from opgraft._graft.python.custom_op.operator import PROPS
from opgraft._symbol.composition import symbol_of
from opgraft.cli._model import Model, describe_model, load_model

describe = describe_model


def carry_out(options: argparse.Namespace) -> int:
    """The status is 1 if the model cannot be run as it is."""
    model = load_model(options)
    layers = [node for node in model.graph.nodes if node.op is not None]
    missing = Counter(filter(None, map(_missing_operator, _with_bodies(model.graph))))
    outputs, fault = [model.graph.nodes[position].name for position, _ in model.graph.heads], None
    try:
        outputs = symbol_of(load_graph(model.symbol_file)[0], False).list_outputs()
    except FormatError as error:
        fault = error
    count = sum(math.prod(array.shape) for array in model.arrays.values())
    _print_table([("layer", "operator", "parameters", "arrays"), *_layer_rows(model, layers)])
    print()
    labels = [f"{name} (a label, which prediction does not need)" for name in model.labels]
    _print_table(
        [
            ("symbol:", model.symbol_file),
            ("weights:", model.params_file or "none found, so every variable is an input"),
            ("inputs:", ", ".join([*model.inputs, *labels]) or "none"),
            ("outputs:", ", ".join(outputs)),
            ("layers:", str(len(layers))),
            ("parameters:", f"{count:,} in {len(model.arrays)} arrays"),
            ("missing operators:", ", ".join(f"{op} x{n}" for op, n in missing.items()) or "none"),
        ]
    )
    if fault is not None and not missing:
        raise fault
    return int(bool(missing))


def _with_bodies(graph: GraphFile) -> Iterator[NodeEntry]:
    for node in unfused(graph).nodes:
        if node.op is not None:
            yield node
        for body in bodies(node):
            yield from _with_bodies(body)


def _missing_operator(node: NodeEntry) -> str | None:
    if node.op == "Custom" and (op_type := node.attrs.get("op_type")) not in PROPS:
        return f"Custom({op_type})"
    return None if is_readable(node.op or "") else node.op


def _layer_rows(model: Model, layers: Sequence[NodeEntry]) -> Iterator[tuple[str, ...]]:
    for layer in layers:
        sources = (model.graph.nodes[position] for position, _ in layer.inputs)
        arrays = [model.arrays[x.name] for x in sources if x.op is None and x.name in model.arrays]
        count = f"{sum(math.prod(array.shape) for array in arrays):,}" if arrays else ""
        yield layer.name, layer.op or "", count, " ".join(map(describe_array, arrays))


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
