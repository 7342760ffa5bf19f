"""Building a graph from code as it runs on real arrays.

The traced call is the real call: every op also runs, and is recorded if recording is on. So when
the code does something that a graph cannot repeat, the trace is simply abandoned and the call
goes on.
"""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy

from opgraft._core.array import Array, apply
from opgraft._core.buffer import Buffer
from opgraft._core.device import UNPLACED, Device, share_memory
from opgraft._core.dim import Axis, Dim, Size, is_at_least, is_static, substitute
from opgraft._core.errors import Location, UnsupportedError, user_location
from opgraft._core.op import BUILT_IN, Op
from opgraft._core.size import TracedSize, as_plain, example_of, is_size_of, size_within, traced
from opgraft._core.state import call_traced, changed, state
from opgraft._core.tracer import Tracer
from opgraft._core.types import DYNAMIC, Attrs, Shape, Tensor, TensorType, map_leaves, type_of
from opgraft._core.views import step_of
from opgraft._graph.ir import (
    INPUT,
    Node,
    Value,
    axes_in,
    constant,
    lift,
    measured_by,
    placeholder,
    schedule,
)
from opgraft._graph.script import LENGTHS, Script, TracedNumber
from opgraft._graph.sharing import Sharing


class Refusal(NamedTuple):
    """Why a trace was abandoned, and where."""

    reason: str
    location: Location


class Snapshot(NamedTuple):
    """A NumPy array that became a constant. The graph holds only while the two agree."""

    origin: Callable[[], Any]  # It may be a weak reference.
    data: Any

    def holds(self) -> bool:
        origin = self.origin()
        return origin is None or (
            origin.shape == self.data.shape and origin.tobytes() == self.data.tobytes()
        )


class Capture(Tracer[Array]):
    """The level that builds a graph of the ops that it passes on."""

    def __init__(
        self,
        below: Tracer[Array] | None = None,
        on_abandon: Callable[[str], None] = lambda _reason: None,
        on_result: Callable[[Value, Array], None] = lambda _value, _array: None,
    ) -> None:
        super().__init__(below)
        self.inputs: dict[Array, Value] = {}  # The arguments, then whatever else the code used.
        self.updates: dict[Array, bool] = {}  # Inputs written to; True if while recording.
        self.effects: list[Node] = []
        self.refusal: Refusal | None = None
        self.device = UNPLACED  # A graph runs on one device: the first that the code uses.
        self.has_read = False  # The refusal is for a value that Python needed.
        self.is_disturbed = False  # The refusal may be due to another thread.
        self.is_specialised = False  # The code read a length that was meant to be variable.
        self.is_exact = False  # It holds only for arguments of just these lengths and strides.
        self.has_inspected = False  # The code may have asked whether two inputs share memory.
        self.sharing, self.script = Sharing(), Script()
        self.expected: list[Value] = []  # Conditions for the graph to be right.
        self.fallible: list[Value] = []  # Results of ops that raise for some values.
        self.may_be_caught = False  # The code must get each error where Python would raise it.
        self.specialised_at: Location | None = None
        self.most_ops: int | None = None
        self.on_abandon = on_abandon
        self.guards: dict[int, Callable[[], bool]] = {}  # The graph holds while all are true.
        self.references: dict[Array, Array] = {}  # Inputs that stand for another input itself.
        self.stores: Refusal | None = None  # The code kept an array for later; see `once`.
        self.has_numpy_constants = False
        self.is_recording = state.recording
        self._on_result, self._count = on_result, 0
        # The value that each array holds, and its buffer's version when it came to.
        self._held: weakref.WeakKeyDictionary[Array, tuple[Value, int]]
        self._held = weakref.WeakKeyDictionary()
        self._written: set[Buffer] = set()
        self._constants: set[Value] = set()
        self._measures: dict[Dim, Callable[[Sequence[Shape]], int]] = {}
        self._origins: list[weakref.ref[Any]] = []

    def argument(self, array: Array, shape: Shape) -> Value:
        """Make `array` the next input. `shape` may mark lengths as variable."""
        for length in super().shape(array, array.actual_shape):
            as_plain(length)  # The levels below cannot follow it through this graph.
        value = self.inputs[array] = placeholder(type_of(array.data)._replace(shape=shape))
        self._hold(array, value)
        return value

    def value(self, array: Array) -> Value:
        """What `array` holds now."""
        if array not in self._held:
            if array.buffer in self._written:
                self.abandon("it writes to memory that two of its inputs share")
            with changed(tracer=None):
                array.refresh()
            return self.argument(array, array.actual_shape)
        if array not in self.inputs:
            array.refresh()
        value, version = self._held[array]
        if version != array.buffer.version and not self._may_change(array):
            self.is_disturbed |= self.refusal is None and threading.active_count() > 1
            self.abandon("it reads an array that was written through another on the same memory")
        return value

    def held(self, array: Array) -> Value | None:
        """What `array` was last known to hold, if it has been met."""
        return self._held[array][0] if array in self._held else None

    def arrays(self) -> Iterable[Array]:
        """All that it has met and that are still alive."""
        return self._held.keys()

    def holds_constant(self, array: Array) -> bool:
        held = self._held.get(array)
        return held is not None and held[1] == array.buffer.version and self._is_constant(held[0])

    def cut(self, array: Array) -> None:
        """No gradient flows to what the present contents of `array` were computed from."""
        if self.refusal is not None:
            return
        value, first = self.value(array), self.inputs.get(array)
        op, operands = ("detach", [value]) if first is None else ("overwrite", [first, value])
        if not (value is first or value.node.op is BUILT_IN[op] or self._is_constant(value)):
            self._hold(array, BUILT_IN[op](*operands))

    def number(self, size: TracedSize) -> Any:
        """A length as a number that Python computes for each run, if the inputs decide it."""
        positions = {value: position for position, value in enumerate(self.inputs.values())}
        if not is_size_of(self._read_size, size) or not all(
            x in positions for x in measured_by([size.dim])
        ):
            return size
        axes = {axis: (positions[axis.value], axis.axis) for axis in axes_in([size.dim])}
        measure = self._measures.setdefault(size.dim, functools.partial(_measured, size.dim, axes))
        expression = f"{self.script.name(measure)}(shapes)"
        return self.script.number(expression, example_of(size), frozenset([LENGTHS]))

    def show(self, results: Sequence[Array]) -> None:
        """The caller gets `results`, and can find out what memory they share."""
        self._tie(self.sharing.decided_by_showing([*self.inputs, *results]))

    def guard_constants(self) -> None:
        """Watch the NumPy arrays behind constants that outlive the trace, and so may change."""
        for reference in self._origins:
            if (origin := reference()) is not None:
                self.require(origin, Snapshot(reference, origin.copy()).holds)

    # What dispatch reports.

    def apply(self, op: Op, operands: Sequence[Tensor], attrs: Attrs, device: Device) -> Any:
        symbols = [self._symbol(x) for x in operands] if self.refusal is None else []
        examples = list(map(self._example, operands)), map_leaves(self._example, attrs)
        try:
            result = call_traced(self.below, apply, op, *examples, device)
        except Exception:
            # If the code goes on, its course was decided by values that the next call won't have.
            self.abandon(f"it catches an error of {op}")
            raise
        if self.refusal is None:
            arrays = result if op.multiple else [result]
            node = self._node(op, lift(symbols), map_leaves(self._symbol, attrs), arrays)
            for array, value in zip(arrays, node.outputs, strict=True):
                self._on_result(value, array)
                self._hold(array, value)
                if array.stype != value.stype and not op.opaque:
                    self.abandon(f"the storage type of {op}'s result depends on a length")
        return result

    def writing(self, array: Array, source: Array) -> None:
        super().writing(array, source)
        if self.refusal is not None:
            return
        old, new = self.value(array), self.value(source)
        if new.shape != old.shape:  # They agree now, but need not in every run.
            new = BUILT_IN["broadcast_to"](new, shape=old.shape)
        new = self._written_over(array, old, new)
        self._tie(self.sharing.decided_by_writing(array))
        if array in self.inputs:
            self.updates[array] = self.updates.get(array, False) or state.recording
        self._written.add(array.buffer)
        self._held[array] = (new, array.buffer.version + 1)

    def equate(self, array: Array, other: Array, *, is_write: bool = False) -> None:
        super().equate(array, other, is_write=is_write)
        if self.refusal is None:
            old, new = self.held(array), self.held(other) or self.value(other)
            self._hold(array, self._written_over(array, old, new) if is_write and old else new)

    def viewed(self, view: Array, source: Array) -> None:
        super().viewed(view, source)
        self.sharing.sources[view] = source
        if self.refusal is None:
            self._hold(view, value := self._held[view][0])
            # With a length of 1, a transposed array and what is computed from it pass for C order.
            is_turned = (step := step_of(view)) is not None and step.op is BUILT_IN["transpose"]
            if is_turned or not source.is_contiguous:
                pairs = zip(value.shape, view.actual_shape, strict=True)
                self.is_exact |= any(n == 1 and not is_at_least(1, size) for size, n in pairs)

    def may_share(self, array: Array, source: Array) -> None:
        super().may_share(array, source)
        if self.refusal is None:
            self.sharing.doubt(array, source, [*self._sizes(array), *self._sizes(source)])

    def inspect(self, array: Array) -> None:
        super().inspect(array)
        self.has_inspected = True
        if self.refusal is None:
            self.value(array)
            self._tie(self._sizes(array))

    def constant(self, array: Array, origin: object) -> None:
        super().constant(array, origin)
        self._hold(array, constant(array.data))
        self.has_numpy_constants |= isinstance(origin, numpy.ndarray | numpy.generic)
        if isinstance(origin, numpy.ndarray):
            owner = origin.base if isinstance(origin.base, numpy.ndarray) else origin
            self._origins.append(weakref.ref(owner))

    def shape(self, array: Array, actual: Shape) -> Shape:
        lower = super().shape(array, actual)
        if self.refusal is not None:
            return lower
        lengths = zip((self.held(array) or self.value(array)).shape, lower, strict=True)
        return tuple(traced(size, length, self._read_size) for size, length in lengths)

    def read(self, array: Array, how: str) -> None:
        super().read(array, how)
        if self.refusal is not None or self._is_constant(value := self.value(array)):
            return
        if not self._pin(value):
            self.has_read = True
            self.abandon(f"it reads an array's values with {how}")

    def knows(self, array: Array) -> bool:
        is_own = self.refusal is not None or self._is_constant(self.value(array))
        return is_own and super().knows(array)

    def has_written(self, array: Array) -> bool:
        return array in self.updates

    def expect(self, condition: Array) -> None:
        super().expect(condition)
        if self.refusal is None:
            self.expected.append(self.value(condition))
            if not condition.data:
                self.abandon("it computes a number that is not finite")

    def smuggle(self, array: Array, how: str) -> None:
        super().smuggle(array, how)
        if array in self._held and not self._is_constant(self._held[array][0]):
            self.abandon(f"it gives an array to {how} other than as an argument")

    def refer(self, reference: Array, array: Array) -> None:
        super().refer(reference, array)
        self.value(array)
        self.value(reference)
        self.references[reference] = array

    def require(self, owner: object, guard: Callable[[], bool]) -> None:
        super().require(owner, guard)
        self.guards[id(owner)] = guard

    def storing(self, where: str) -> None:
        super().storing(where)
        self.once(f"it keeps an array in {where}")

    def once(self, reason: str) -> None:
        """The code did what is harmless in setting itself up, but not in every call."""
        self.stores = self.stores or Refusal(reason, user_location())

    def abandon(self, reason: str) -> None:
        super().abandon(reason)
        self.refusal = self.refusal or Refusal(reason, user_location())
        self.on_abandon(reason)

    # Helpers.

    def _may_change(self, array: Array) -> bool:
        """Whether a write to an input must be another thread's, which a replay would see too."""
        is_unwritten = array in self.inputs and array.buffer not in self._written
        return is_unwritten and not any(node.op.opaque for node in self.effects)

    def _pin(self, value: Value) -> bool:
        """Make `value` a constant, if guards can watch all the inputs that it comes from."""
        nodes = schedule([value], self._constants)
        pins = {self.inputs.get(array): pin for array, pin in self.script.pins.items()}
        sources = [node.output for node in nodes if node.op is INPUT]
        if any(node.op.effects for node in nodes) or not all(map(pins.get, sources)):
            return False
        for source in sources:
            pins[source]()
        self._constants.add(value)
        return True

    def _written_over(self, array: Array, old: Value, new: Value) -> Value:
        """Unless a write is recorded, the array keeps its gradient's path."""
        has_path = self.is_recording or array.entry is not array.variable
        return BUILT_IN["overwrite"](old, new) if has_path and not state.recording else new

    def _sizes(self, array: Array) -> list[Size]:
        """The lengths that the layout of `array` follows from."""
        values = filter(None, map(self.held, self.sharing.lineage(array)))
        return [size for value in values for size in value.shape]

    def _tie(self, sizes: Collection[Size] | None) -> None:
        """What the code does depends on layouts, and so on `sizes`, if any are given."""
        self.is_exact |= sizes is not None
        for size in sizes or ():
            if type(size) is Dim:
                self._read_size(size)

    def _hold(self, array: Array, value: Value) -> None:
        self._held[array] = (value, array.buffer.version)
        device = array.buffer.device
        if self.device is UNPLACED:
            self.device = device
        elif device is not UNPLACED and not share_memory(device, self.device):
            self.abandon(f"it uses arrays on both {self.device} and {device}")

    def _example(self, leaf: Tensor) -> Tensor:
        """An operand or an attribute as the level below takes it."""
        if type(leaf) is TracedNumber:
            return leaf.pin()
        if self.below is None:
            return example_of(leaf)
        return leaf.example if is_size_of(self._read_size, leaf) else leaf

    def _symbol(self, leaf: Tensor) -> Tensor:
        if type(leaf) is not Array:
            return leaf.pin() if type(leaf) is TracedNumber else size_within(self._read_size, leaf)
        value = self.value(leaf)
        if self.is_recording and not state.recording and not self._is_constant(value):
            return BUILT_IN["detach"](value)
        return value

    def _node(self, op: Op, inputs: list[Value], attrs: Attrs, results: list[Array]) -> Node:
        try:
            node = Node(op, inputs, attrs, user_location())
        except UnsupportedError:
            if not op.opaque:
                raise
            sizes = [length for value in inputs for length in value.shape]
            is_fixed = op.fixed_shapes and all(is_static(n) or self._specialise(n) for n in sizes)
            observed = [_observed(array, is_fixed) for array in results]
            node = Node(op, inputs, attrs, user_location(), observed)
        if op.effects:
            self.effects.append(node)
        elif all(map(self._is_constant, node.needs)):
            self._constants.update(node.outputs)
        elif op.opaque or any(
            x.dtype.kind in op.fails_on and not self._is_constant(x) for x in inputs
        ):
            self.fallible.append(node.output)
        self._count += 1
        if self._count == self.most_ops:
            self.abandon(
                f"it takes more than {self.most_ops:,} steps, which would be slow to compile"
            )
        return node

    def _is_constant(self, value: Value) -> bool:
        node = value.node
        return value in self._constants or not (node.needs or node.op.effects or node.op is INPUT)

    def _specialise(self, size: Dim) -> bool:
        """Tie the trace to the present value of `size`, if the inputs' shapes decide it."""
        is_of_inputs = all(value.node.op is INPUT for value in measured_by([size]))
        self.is_specialised |= is_of_inputs
        self.specialised_at = user_location() if is_of_inputs else self.specialised_at
        return is_of_inputs

    def _read_size(self, size: Dim) -> None:
        if not self._specialise(size):
            self.has_read = True
            self.abandon("it reads a length that depends on values")


def _measured(size: Dim, axes: dict[Axis, tuple[int, int]], shapes: Sequence[Shape]) -> int:
    return substitute(size, lambda axis: shapes[axes[axis][0]][axes[axis][1]])


def _observed(array: Array, is_fixed: bool) -> TensorType:
    seen = type_of(array.data)
    return seen if is_fixed else seen._replace(shape=(DYNAMIC,) * seen.ndim)
