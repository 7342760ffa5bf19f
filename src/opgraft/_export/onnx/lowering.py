"""From a graph of ops to one of ONNX's operators.

Assumes that weights are constants. Guarantees equal values up to rounding. A node that has neither
a rule nor a decomposition stays, for the writer to refuse if a result needs it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy

from opgraft._core.array import quietly
from opgraft._core.dim import is_static
from opgraft._core.storage import takes_any_storage
from opgraft._core.types import DYNAMIC, Shape, leaves
from opgraft._export.onnx.nodes import LAYERS, ONNX, RULES, WEIGHT, known, stored
from opgraft._export.onnx.rules.control import FORMS
from opgraft._graph.ir import CONSTANT, Graph, Node, Value, constant
from opgraft._graph.rewrite import Rewriter, RewriteRule
from opgraft._operators.outline import LAYER, Control
from opgraft._passes.simplify import decompose, simplify

_SMALL = 1 << 16  # Elements. A constant is folded if it is no larger than this or its sources.


def lowered(graph: Graph) -> Graph:
    """Layers are found in a pass of their own, while their parts are still ops."""
    for conversion in _as_layer, _as_onnx:
        rewriter = Rewriter(graph.inputs, _first_of(_folded, simplify, conversion))
        graph = Graph(graph.inputs, tuple(rewriter.values(graph.outputs)))
    return graph


def _first_of(*choices: RewriteRule) -> RewriteRule:
    return lambda node: next(filter(None, (choice(node) for choice in choices)), None)


def _folded(node: Node) -> Sequence[Value] | None:
    """The results of a node whose operands are constants. One that is a weight keeps its name."""
    op = node.op
    if not node.inputs or op in (ONNX, LAYER) or op.effects or takes_any_storage(op):
        return None
    data = [known(x) for x in node.inputs]
    lengths = [*leaves(node.attrs), *(n for each in node.declared for n in each.shape)]
    if any(x is None for x in data) or not is_static(*lengths):
        return None
    held = [x for x in node.inputs if x.node.op in (WEIGHT, CONSTANT)]
    room = max(_SMALL, sum(x.node.attrs["data"].size for x in held))
    shapes: list[Shape] = [x.shape for x in node.declared if DYNAMIC not in x.shape]
    if any(math.prod(shape) > room for shape in shapes):
        return None
    result = quietly(op.kernel, *data, **node.attrs)
    name = next(filter(None, (x.node.attrs.get("name") for x in held)), "")
    arrays = map(numpy.asarray, result if op.multiple else [result])
    return [stored(x, name) if name else constant(x) for x in arrays]


def _as_layer(node: Node) -> Sequence[Value] | None:
    if node.op is not LAYER:
        return None
    arrays = dict(zip(node.attrs["inputs"], node.inputs, strict=False))
    results = node.inputs[len(arrays) :]
    is_plain = all(x.dtype == results[0].dtype for x in results) and results[0].dtype.kind == "f"
    if not is_plain or known(results[0]) is not None:
        return results
    whole = LAYERS[node.attrs["operator"]](results[0], **arrays, **node.attrs["settings"])
    replaced = _listed(whole) or []
    return [*replaced, *results[len(replaced) :]]


def _as_onnx(node: Node) -> Sequence[Value] | None:
    if any(x.dtype.kind not in "biuf" for x in (*node.inputs, *node.outputs)):
        return None
    if isinstance(node.op, Control):
        return FORMS[node.op.form](node.op, node.declared, *node.inputs)
    convert = RULES.get(node.op)
    results = convert(node.declared[0], *node.inputs, **node.attrs) if convert else None
    return _listed(results) or decompose(node)


def _listed(results: Value | Sequence[Value] | None) -> Sequence[Value] | None:
    return [results] if isinstance(results, Value) else results
