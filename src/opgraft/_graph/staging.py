"""Building a graph from code without running it: each array holds a graph value for its data.

Only code without effects can be staged, since it may never run, or run again for its gradient.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn

import numpy

from opgraft._core.array import Array
from opgraft._core.buffer import Buffer
from opgraft._core.device import UNPLACED, Device
from opgraft._core.dim import Dim, Size
from opgraft._core.errors import UnsupportedError, user_location
from opgraft._core.op import BUILT_IN, Op
from opgraft._core.size import size_within, traced
from opgraft._core.state import state
from opgraft._core.tracer import Tracer
from opgraft._core.types import Attrs, Shape, Tensor, TensorType, map_leaves
from opgraft._graph.ir import Node, Value, constant, lift, placeholder
from opgraft._graph.script import TracedNumber


class Staging(Tracer[Array]):
    """The level under which ops only add nodes. It issues none to the level below."""

    def __init__(self, below: Tracer[Array] | None = None) -> None:
        super().__init__(below)
        self.captured: dict[Array, Value] = {}  # The arrays from outside that the code used.
        self.refusal: str | None = None  # Kept in case the code catches the error.
        self._is_plain = True  # No op was opaque, and no constant a NumPy array, which may change.
        self._held: dict[Array, Value] = {}
        self._recording = state.recording

    @property
    def is_self_contained(self) -> bool:
        """Whether the nodes say all that the code does, with nothing to watch or to supply."""
        return self._is_plain and not self.captured and self.refusal is None

    def holding(self, value: Value, device: Device = UNPLACED) -> Array:
        array = Array(Buffer(value, device))
        self._held[array] = value
        return array

    def length(self, size: Size) -> Size:
        """A size as the code may have it: it can compute with it, but not read it."""
        return traced(size, size, self._read_size)

    def stand_in(self, array: Array) -> Value:
        """A value for an array from outside. The levels below are tied to its lengths."""
        if array.stype != "default":
            self.abandon("it uses a sparse array")
        shape = tuple(map(int, super().shape(array, array.actual_shape)))
        return placeholder(TensorType(shape, array.dtype))

    def value(self, array: Array) -> Value:
        if array not in self._held:
            self._held[array] = self.captured[array] = self.stand_in(array)
        return self._held[array]

    def apply(self, op: Op, operands: Sequence[Tensor], attrs: Attrs, device: Device) -> Tensor:
        if op.effects:
            self.abandon(f"{op} has an effect")
        self._is_plain &= not op.opaque
        inputs = lift([self._symbol(operand) for operand in operands])
        node = Node(op, inputs, map_leaves(self._symbol, attrs), user_location())
        arrays = [self.holding(value, device) for value in node.outputs]
        return arrays if op.multiple else arrays[0]

    def shape(self, array: Array, actual: Shape) -> Shape:
        return tuple(map(self.length, self.value(array).shape))

    def equate(self, array: Array, other: Array, *, is_write: bool = False) -> None:
        self._held[array] = self.value(other)

    def viewed(self, view: Array, source: Array) -> None:
        pass  # Staged code cannot write, so sharing memory means nothing.

    def constant(self, array: Array, origin: object) -> None:
        self._held[array] = constant(array.data)
        self._is_plain &= not (isinstance(origin, numpy.ndarray) and origin.ndim)
        super().constant(array, origin)

    def read(self, array: Array, how: str) -> None:
        self.value(array)
        if array in self.captured or type(array.buffer.data) is Value:
            self.abandon(f"it reads an array's values with {how}")

    def knows(self, array: Array) -> bool:
        return False

    def expect(self, condition: Array) -> None:
        self.abandon("it does arithmetic in which Python may raise")

    def writing(self, array: Array, source: Array) -> None:
        self.abandon("it writes to an array")

    def smuggle(self, array: Array, how: str) -> None:
        self.abandon(f"it gives an array to {how} other than as an argument")

    def refer(self, reference: Array, array: Array) -> None:
        self.abandon("it passes an array by reference")

    def storing(self, where: str) -> None:
        self.abandon(f"it keeps an array in {where}")

    def abandon(self, reason: str) -> NoReturn:
        self.refusal = self.refusal or reason
        raise UnsupportedError(self.refusal)

    def _symbol(self, leaf: Tensor) -> Tensor:
        if type(leaf) is not Array:
            return size_within(self._read_size, leaf.pin() if type(leaf) is TracedNumber else leaf)
        value = self.value(leaf)
        return BUILT_IN["detach"](value) if self._recording and not state.recording else value

    def _read_size(self, _size: Dim) -> None:
        self.abandon("it reads a run-time size")
