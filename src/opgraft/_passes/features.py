"""Keeping features first in memory, where a small batch is trained through large dense layers.

Each thread then owns some rows of a weight, and the same rows of its gradient and of the layer's
result. So no weight is packed, and no two threads write to neighbouring memory. Such a product
becomes its transpose, followed by a view that turns it back, which sinks as in `layout.py`.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Container, Sequence

from opgraft._core.dim import is_static
from opgraft._core.op import Op
from opgraft._core.types import FLOAT32, FLOAT64, broadcasts_to
from opgraft._graph.ir import Graph, Node, Value
from opgraft._ops.linalg.products import linear, matmul
from opgraft._ops.reduce import sum_
from opgraft._ops.shape import reshape, transpose

_SMALL_BATCH = range(16, 129)
_LARGE_WEIGHT = 1 << 17  # Bytes.
_SHALLOW = 32  # Such a product costs less to compute again than to transpose.

# A transpose like any other, except that only this one sinks.
batch_first = Op(
    "batch_first",
    lambda x: x.T,
    infer=lambda x: x._replace(shape=x.shape[::-1]),
)


def large_weights(graph: Graph) -> set[Value]:
    """The large matrices among the inputs whose only use is to multiply a small batch."""
    uses = Counter(value for node in graph.nodes for value in node.inputs)
    products = (node.inputs for node in graph.nodes if node.op in (linear, matmul))
    return {
        weight
        for x, weight in products
        if x.ndim == weight.ndim == 2 and is_static(*x.shape, *weight.shape)
        if x.shape[0] in _SMALL_BATCH and uses[weight] == 1 and weight.dtype in (FLOAT32, FLOAT64)
        if math.prod(weight.shape) * weight.dtype.itemsize > _LARGE_WEIGHT
    }.intersection(graph.inputs)


def with_features_first(weights: Container[Value], node: Node) -> Sequence[Value] | None:
    """The result of `node` from operands whose features are first, if that is better."""
    op, inputs, attrs, out = node.op, node.inputs, node.attrs, node.outputs[0]
    if op is matmul and out.ndim == 2:
        right = inputs[1].node.inputs[0] if inputs[1].node.op is transpose else inputs[1]
        is_thin = right.node.op is batch_first and out.shape[0] in range(_SHALLOW)
        return [batch_first(_transposed_product(node))] if right in weights or is_thin else None
    turned = [x for x in inputs if x.node.op is batch_first]
    if not turned:
        return None
    if op is transpose and attrs["axes"] == (1, 0):
        return turned[0].node.inputs
    if op is sum_ and attrs["axes"] == (0,):
        return [reshape(sum_(_turned(*inputs), axes=(1,), keepdims=False), shape=out.shape)]
    fits = op.elementwise and all(broadcasts_to(x.shape, out.shape) for x in inputs)
    if fits and any(x.shape == out.shape for x in turned):
        return [batch_first(op(*map(_turned, inputs), **attrs))]
    return None


def _turned(x: Value) -> Value:
    if x.node.op is matmul and x.ndim == 2 and x.node.inputs[0].shape[1] in range(_SHALLOW):
        return _transposed_product(x.node)
    return transpose(reshape(x, shape=(*[1] * (2 - x.ndim), *x.shape)), axes=(1, 0))


def _transposed_product(node: Node) -> Value:
    a, b = (transpose(x, axes=(1, 0)) for x in node.inputs)
    return matmul(b, a, **node.attrs)
