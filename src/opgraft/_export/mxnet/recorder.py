"""Making a symbol of code that runs on arrays.

The code runs for real under a capture, whose variable lengths show which numbers depend on the
batch. Each outermost call of a public operator becomes a node. Whatever else touches an array is
either one of the few things in `_EQUIVALENTS`, or is refused: nothing is frozen unnoticed.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import numpy

from opgraft._arrays.handle import unwrap_all
from opgraft._arrays.promotion import as_array
from opgraft._core.array import Array, apply
from opgraft._core.device import Device
from opgraft._core.dim import Axis, Dim, is_static
from opgraft._core.errors import UnsupportedError, settle, user_location
from opgraft._core.op import Op
from opgraft._core.size import TracedSize
from opgraft._core.state import call_traced, state
from opgraft._core.types import Attrs, Shape, Tensor, leaves, map_leaves, type_of
from opgraft._core.views import step_of
from opgraft._export.mxnet.table import wording_of
from opgraft._export.rehearsal import Rehearsal
from opgraft._formats.literal import Measure, Written
from opgraft._graph.capture import Capture
from opgraft._operators.table import OPERATORS, Arguments, Nested, Operator
from opgraft._operators.watcher import Compute, Label, Watcher
from opgraft._ops.index import filled_key, getitem, setitem
from opgraft._ops.strided import splice
from opgraft._symbol.composition import Port, SymbolNode, mutated_inputs, named_arguments
from opgraft._symbol.drafts import is_still_shapeless
from opgraft._symbol.making import var
from opgraft._symbol.naming import NameManager
from opgraft._symbol.open_shapes import is_shapeless

CONSTANT = {"__grad_req__": "null"}  # The attributes of a stored variable that does not learn.

# The ops that `+=`, `detach`, `copyto` and writes through views apply directly, as operators.
_EQUIVALENTS = {
    "add": "broadcast_add",
    "subtract": "broadcast_sub",
    "multiply": "broadcast_mul",
    "divide": "broadcast_div",
    "remainder": "broadcast_mod",
    "power": "broadcast_power",
    "identity": "_copy",
    "detach": "BlockGrad",
    "cast": "Cast",
    "cast_storage": "cast_storage",
    "broadcast_to": "_npi_broadcast_to",
    "reshape": "_npi_reshape",
    "transpose": "_npi_transpose",
    "getitem": "_npi_getitem",
    "setitem": "_setitem",
    "window": "_window",
    "splice": "_splice",
}


class ExportError(UnsupportedError):
    """The code does something that a model file cannot express."""


class Recorder(Watcher):
    """The level that makes a node of each operator call."""

    def __init__(self, name: str, variables: Mapping[Array, SymbolNode]) -> None:
        self.capture = Capture(on_abandon=self._abandoned)
        self.rehearsal = Rehearsal(self.capture)
        super().__init__(self.rehearsal)
        self.stored: dict[SymbolNode, Tensor] = {}  # The data of each variable that is no input.
        self.mutators: list[SymbolNode] = []
        self.has_seen_shapes = False
        self.error: Exception | None = None  # Kept in case the code catches it.
        self._name, self._variables, self._names = name, variables, NameManager()
        self._ports: weakref.WeakKeyDictionary[Array, tuple[Port, int]]
        self._ports = weakref.WeakKeyDictionary()  # With the version of the array's buffer.
        self._lengths: dict[Dim, Measure] = {}
        self._arguments: set[Array] = set()
        # The results of operators that looked at a variable length, and what depends on them.
        self._specialised: set[SymbolNode] = set()

    def input(self, array: Array, name: str, shape: Shape) -> Shape:
        """Make `array` an input of the model, and return `shape` with its variable lengths."""
        value = self.capture.argument(array, shape)
        self._arguments.add(array)
        self._assign(array, Port(SymbolNode(name, {})))
        return value.shape

    def port(self, array: Array) -> Port:
        """What `array` holds now."""
        if array not in self._ports and array.base and step_of(array) and self.capture.held(array):
            self.equate(
                array, array.step_from(array.base).take(array.base)
            )  # It was made inside an operator.
        if array not in self._ports:
            return self._store(array)
        if array not in self.capture.inputs:
            array.refresh()
        port, version = self._ports[array]
        if version != array.buffer.version:
            self.refuse("it reads an array that was written through another on the same memory")
        return port

    def call(
        self,
        operator: Operator,
        args: Sequence[object],
        kwargs: dict[str, object],
        compute: Compute,
    ) -> Any:
        label, self.label = self.label, None
        arguments = _with_arrays(operator, named_arguments(operator, args, kwargs))
        if (result := self._expanded(operator, arguments, label)) is not None:
            return result
        ports = {x: self.port(x) for x in leaves(arguments) if type(x) is Array}
        result, is_tied = self._inside(lambda: compute(args, kwargs))
        is_tied |= any(port.node in self._specialised for port in ports.values())
        outputs = [leaf for leaf in leaves(result) if type(leaf) is Array]
        if any(type(leaf) is not Array and leaf is not None for leaf in leaves(result)):
            if self.capture.refusal is not None and ports:
                self.refuse(f"{operator.name} gives Python values that it computes from arrays")
            self.capture.is_specialised |= is_tied
            self.has_seen_shapes |= bool(ports)
        is_free = not ports and TracedSize not in map(type, leaves(arguments))
        if (
            (label is None or wording_of(operator.name).is_stored)
            and is_free
            and all(map(self.capture.holds_constant, outputs))
        ):
            return result  # It is stored if it is used.

        states, written = self._sort_writes(operator, arguments, ports)
        name, attrs = label or (self._names.get(None, operator.name.lower()), {})
        spelled = self._spelled(self._portable(operator, arguments, outputs), ports, written)
        node = SymbolNode(name, attrs, operator, spelled, len(outputs) + len(written))
        if is_tied:
            self._specialised.add(node)
        for array in states:
            self.mutators.append(node)
            self._assign(array, ports[array])
        for index, array in enumerate(outputs + written):
            if array not in ports or array in written:
                self._assign(array, Port(node, index))
        return result

    def refuse(self, reason: str) -> NoReturn:
        self.error = self.error or settle(
            ExportError(f"{self._name} cannot be exported: at {user_location()} {reason}"),
            "A model file holds only operators; express that step with them, or move it out.",
        )
        raise self.error

    # What dispatch reports, of the code between the operators.

    def apply(self, op: Op, operands: Sequence[Tensor], attrs: Attrs, device: Device) -> Tensor:
        if op.name not in _EQUIVALENTS or op.opaque:
            self.refuse(f"it computes {op.name} by other means than a registered operator")
        operator = OPERATORS[_EQUIVALENTS[op.name]]
        args, kwargs = _as_call(op, operands, attrs)
        return self.call(operator, args, kwargs, lambda *_: apply(op, operands, attrs, device))

    def writing(self, array: Array, source: Array) -> None:
        self._require_writable(array)
        port = self.port(source)
        super().writing(array, source)
        self._ports[array] = port, array.buffer.version + 1

    def equate(self, array: Array, other: Array, *, is_write: bool = False) -> None:
        super().equate(array, other, is_write=is_write)
        if other in self._ports:
            self._ports[array] = self._ports[other][0], array.buffer.version

    def shape(self, array: Array, actual: Shape) -> Shape:
        node = self._ports[array][0].node if array in self._ports else None
        if node is not None and node not in self.stored:
            if (refusal := self.capture.refusal) is not None:
                self.refuse(f"it uses a shape, and at {refusal.location} {refusal.reason}")
            self.has_seen_shapes = True
            self.capture.is_specialised |= node in self._specialised
        return super().shape(array, actual)

    def read(self, array: Array, how: str) -> None:
        if not self.capture.holds_constant(array):
            self.refuse(f"it reads an array's values with {how}")
        super().read(array, how)

    def storing(self, where: str) -> None:
        self.refuse(f"it keeps an array in {where}")

    # Helpers.

    def _abandoned(self, reason: str) -> None:
        """Inside an operator that does no harm, since the model runs the operator anew."""
        if state.tracer is self:
            self.refuse(reason)

    def _expanded(self, operator: Operator, arguments: Arguments, label: Label | None) -> Any:
        """The call's result by other operators, of which the last takes its label; or None."""
        expansion = wording_of(operator.name).expand
        result = None if expansion is None else expansion(**arguments)
        if label is not None and type(result) is Array and result in self._ports:
            node = self._ports[result][0].node
            node.name, node.attrs = label
        return result

    def _inside(self, compute: Callable[[], Any]) -> tuple[Any, bool]:
        """An operator's result, and whether it read a variable length.

        That ties only the shapes of its results, since the model runs the operator anew.
        """
        capture, self.rehearsal.written = self.capture, []
        before, capture.is_specialised = capture.is_specialised, False
        try:
            return call_traced(self.below, compute), capture.is_specialised
        finally:
            capture.is_specialised = before

    def _sort_writes(
        self, operator: Operator, arguments: Arguments, ports: Mapping[Array, Port]
    ) -> tuple[list[Array], list[Array]]:
        """The auxiliary states that an operator has just updated, and the other inputs it wrote."""
        writes = [x for x in self.rehearsal.written if x in self._ports or x in self.capture.inputs]
        declared = mutated_inputs(operator, arguments) if writes else []
        states = [array for array in declared if ports[array].node in self.stored]
        others = [array for array in writes if array not in states]
        for array in others:
            self._require_writable(array)
        return states, [array for array in ports if array in others]

    def _is_captured(self, array: Array) -> bool:
        if array in self._ports or self.capture.held(array):
            return array in self.capture.inputs and array not in self._arguments
        return True

    def _require_writable(self, array: Array) -> None:
        if self._is_captured(array):
            self.refuse("it writes to a parameter, or to an array that outlives the call")

    def _assign(self, array: Array, port: Port) -> None:
        self._ports[array] = port, array.buffer.version
        if self.capture.refusal is None and (value := self.capture.held(array)):
            for axis, size in enumerate(value.shape):
                if type(size) is Dim:
                    self._lengths.setdefault(size, Measure("length", port, axis))

    def _store(self, array: Array) -> Port:
        if self._is_captured(array):
            self.capture.value(array)
        elif not self.capture.holds_constant(array):
            self.refuse("it uses an array that no registered operator gave")
        node = self._variables.get(array)
        if node is None:
            name, (shape, dtype, stype) = self._names.get(None, "_constant"), type_of(array.data)
            node = var(name, CONSTANT, shape, dtype=dtype, stype=stype)._ports[0].node
        self.stored[node] = array.data.copy() if array.buffer.shared else array.data
        self._assign(array, Port(node))
        return Port(node)

    def _portable(
        self, operator: Operator, arguments: Arguments, outputs: list[Array]
    ) -> Arguments:
        """A reshape to one variable length is one to -1, which MXNet can load.

        A single draw says that it is one, or its users in the model would choose its shape.
        """
        if is_shapeless(operator, arguments) and not is_still_shapeless(outputs[0]):
            return {**arguments, "shape": outputs[0].actual_shape}
        key = "newshape" if arguments.get("newshape") is not None else "shape"
        is_traced = TracedSize in map(type, leaves(arguments.get(key)))
        if is_traced and operator.name in ("Reshape", "_npi_reshape") and not self.capture.refusal:
            shape = self.capture.value(outputs[0]).shape
            if sum(not is_static(n) for n in shape) == 1 and 0 not in shape:
                return {**arguments, key: tuple(n if is_static(n) else -1 for n in shape)}
        return arguments

    def _spelled(
        self, arguments: Arguments, ports: Mapping[Array, Port], written: list[Array]
    ) -> dict[str, Any]:
        def symbol(leaf: Any) -> Any:
            if type(leaf) is Array:
                return Written(ports[leaf]) if leaf in written else ports[leaf]
            if type(leaf) is TracedSize:
                return self._measure(leaf.dim)
            return leaf.copy() if isinstance(leaf, numpy.ndarray) else leaf

        return map_leaves(symbol, dict(arguments))

    def _measure(self, size: Any) -> Any:
        """A size, as arithmetic on the lengths of arrays that the symbol has."""
        if type(size) is not Dim or size in self._lengths:
            return self._lengths.get(size, size)
        terms = []
        for monomial, coefficient in size.terms.items():
            factors = [self._factor(f) for f, power in monomial for _ in range(power)]
            factors += [coefficient] * (coefficient != 1 or not factors)
            terms.append(functools.reduce(functools.partial(Measure, "product"), factors))
        return functools.reduce(functools.partial(Measure, "sum"), terms)

    def _factor(self, factor: Any) -> Any:
        if not isinstance(factor, Axis):
            return Measure(factor.function.__name__, *map(self._measure, factor[1:]))
        if Dim.of(factor) not in self._lengths:
            self.refuse("it uses a length that arises inside an operator")
        return self._lengths[Dim.of(factor)]


def _as_call(op: Op, operands: Sequence[Tensor], attrs: Attrs) -> tuple[Sequence[Tensor], Attrs]:
    """An op's operands and attributes as its equivalent takes them."""
    if op is getitem:
        return operands[:1], {"key": (*filled_key(attrs["key"], operands[1:]), ...)}
    if op is setitem:
        return operands[:1], {"key": filled_key(attrs["key"], operands[2:]), "value": operands[1]}
    return operands, {name: x for name, x in attrs.items() if (op, name) != (splice, "shape")}


def _with_arrays(operator: Operator, arguments: Arguments) -> dict[str, Any]:
    """The arguments with core arrays for public ones, and for NumPy's where they are inputs."""

    def converted(leaf: Any) -> Any:
        return as_array(leaf) if isinstance(leaf, numpy.ndarray) else leaf

    result = unwrap_all(dict(arguments))
    for name in result.keys() & operator.converters.keys():
        if Nested not in operator.types_of(name):
            result[name] = map_leaves(converted, result[name])
    return result
