"""Applying a function of arrays to graph values, when there are no real arrays to trace it on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy

from opgraft._core.array import Array
from opgraft._core.buffer import Buffer
from opgraft._core.device import Device
from opgraft._core.dim import Dim
from opgraft._core.errors import UnsupportedError, user_location
from opgraft._core.op import Op
from opgraft._core.state import changed
from opgraft._core.types import Attrs, Shape, Tensor, map_leaves
from opgraft._graph.capture import Capture
from opgraft._graph.ir import Node, Value, lift
from opgraft._graph.size import TracedSize


def inline(
    function: Callable[[Sequence[Array], Attrs], Sequence[Array | None]],
    values: Sequence[Value],
    attrs: Attrs,
) -> list[Value | None] | None:
    """What `function(arrays, attrs)` computes, or None if it is more than pure ops on those."""
    with changed(recording=False):
        inliner = _Inliner()
        try:
            with changed(tracer=inliner):
                arrays = [inliner.adopt(value) for value in values]
                results = function(arrays, map_leaves(inliner.as_traced, attrs))
                outputs = [None if x is None else inliner.value(x) for x in results]
        except Exception:  # If it is the function's own fault, it fails on real arrays too.
            return None
    return outputs if inliner.refusal is None else None


class _Inliner(Capture):
    """A capture that runs nothing: each of its arrays holds a graph value for its data."""

    def adopt(self, value: Value) -> Array:
        self._hold(array := Array(Buffer(value)), value)
        return array

    def as_traced(self, leaf: Any) -> Any:
        return TracedSize(leaf, leaf, self._read_size) if type(leaf) is Dim else leaf  # type: ignore[arg-type]

    def apply(self, op: Op, operands: Sequence[Tensor], attrs: Attrs, device: Device) -> Any:
        if op.effects or op.opaque:
            self.abandon(f"it calls {op}")
        inputs = lift([self._symbol(operand) for operand in operands])
        node = Node(op, inputs, map_leaves(self._symbol, attrs), user_location())
        arrays = [self.adopt(value) for value in node.outputs]
        return arrays if op.multiple else arrays[0]

    def argument(self, array: Array, shape: Shape) -> Any:
        self.abandon("it uses an array that it was not given")

    def constant(self, array: Array, origin: Any) -> None:
        if isinstance(origin, numpy.ndarray) and origin.ndim:
            self.abandon("it uses a NumPy array, which may change")
        super().constant(array, origin)

    def writing(self, array: Array, source: Array) -> None:
        self.abandon("it writes to an array")

    def abandon(self, reason: str) -> None:
        super().abandon(reason)
        raise UnsupportedError(reason)

    def _read_size(self, size: Dim) -> None:
        self.abandon("it reads a run-time size")
