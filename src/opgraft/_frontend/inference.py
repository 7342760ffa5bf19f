"""Finding the shapes and dtypes of a symbol's variables and outputs from those of some variables.

Each node is evaluated on abstract arrays as soon as its inputs are known. An unknown input gets
its shape from the operator's `refine`, or from the other operand of an elementwise operator, and
hands it back through elementwise operators to the variable that it comes from.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from opgraft._core.array import Array
from opgraft._core.dim import is_static
from opgraft._core.errors import ArgumentError, MXNetError, UnsupportedError, blame
from opgraft._core.state import changed
from opgraft._core.types import (
    DTYPE_CODES,
    FLOAT32,
    STYPE_CODES,
    DType,
    Shape,
    TensorType,
    as_dtype,
)
from opgraft._formats.literal import parse
from opgraft._frontend.abstract import TypesOnly, abstract_array
from opgraft._frontend.composition import Port, SymbolNode, named_inputs, ordered
from opgraft._frontend.evaluation import Results, evaluate_node, partly_filled, refined
from opgraft._frontend.mode import mode

Partial = tuple[int | None, ...]  # None for a length that is not known.
_DTYPES = {str(code): dtype for dtype, code in DTYPE_CODES.items()} | {"12": FLOAT32, "-1": None}
_STYPES = {str(code): stype for stype, code in STYPE_CODES.items()}
_TRIAL_RANKS = (2, 4, 3, 1, 5)


def as_partial(shape: Any, is_np_shape: bool) -> Partial | None:
    """MXNet's spelling of a shape: -1 is unknown, and so outside NumPy mode are 0 and `()`."""
    if shape is None:
        return None
    lengths = [int(n) for n in (shape if isinstance(shape, Sequence) else [shape])]
    lowest = 0 if is_np_shape else 1
    return tuple(n if n >= lowest else None for n in lengths) if lengths or is_np_shape else None


def declared_shape(variable: SymbolNode) -> Partial | None:
    # A file does not say in which mode a 0 was written, so it is never taken for a length.
    shape = parse(variable.attrs.get("__shape__", "None"))
    return () if shape == () and mode.shape else as_partial(shape, False)


def declared_dtype(variable: SymbolNode) -> DType | None:
    code = variable.attrs.get("__dtype__", "-1")
    return _DTYPES[code] if code in _DTYPES else as_dtype(code)


def declared_stype(variable: SymbolNode) -> str:
    return _STYPES.get(variable.attrs.get("__storage_type__", ""), "default")


class Inference:
    """What follows from the given shapes, dtypes and storage types, which are by variable name."""

    def __init__(
        self,
        ports: Sequence[Port],
        shapes: Mapping[str, Partial | None],
        dtypes: Mapping[str, DType],
        stypes: Mapping[str, str] | None = None,
    ) -> None:
        self.nodes, self.shapes = ordered(ports), dict[str, Partial | None]()
        variables = [node for node in self.nodes if node.operator is None]
        self.dtypes = {v.name: dtype for v in variables if (dtype := declared_dtype(v)) is not None}
        self.dtypes.update(dtypes)
        self.stypes = {v.name: declared_stype(v) for v in variables} | dict(stypes or {})
        for variable in variables:
            given = shapes.get(variable.name)
            self._learn(variable.name, declared_shape(variable) if given is None else given)
        self._results: Results = {}
        with changed(recording=False, training=False):
            while self._sweep(guessing=False) or self._sweep(guessing=True):
                pass

    def shape(self, port: Port) -> Partial | None:
        if port.node.operator is None:
            return self.shapes.get(port.node.name)
        if (array := self.array(port)) is None:
            return None
        return tuple(n if is_static(n) else None for n in array.actual_shape)

    def array(self, port: Port) -> Array | None:
        node = port.node
        if node.operator is None and is_complete(shape := self.shapes.get(node.name)):
            dtype = self.dtypes.get(node.name, FLOAT32)
            return abstract_array(TensorType(shape or (), dtype, self.stypes[node.name]))
        return self._results[node][port.index] if self._results.get(node) else None

    def _sweep(self, guessing: bool) -> bool:
        """Settle the nodes that can be, and say if that taught anything."""
        before = len(self._results), dict(self.shapes)
        for node in self.nodes:
            if node.operator is not None and node not in self._results:
                self._refine(node)
                if guessing:
                    self._guess(node)
                self._evaluate(node)
        return before != (len(self._results), self.shapes)

    def _known(self, node: SymbolNode) -> dict[Port, Array]:
        return {port: array for port in node.inputs if (array := self.array(port)) is not None}

    def _refine(self, node: SymbolNode) -> None:
        known = self._known(node)
        if len(known) == len(set(node.inputs)):
            return
        try:
            shapes = refined(node, known)
        except Exception as error:
            if _has_fixed_shapes(known):
                raise blame(error, _title(node), known.values()) from error.__cause__
            return
        for port, shape in shapes.items():
            if port not in known and all(isinstance(n, int) for n in shape):
                self._hand_back(port, shape)

    def _guess(self, node: SymbolNode) -> None:
        known = self._known(node)
        unknown = [port for port in node.inputs if port not in known]
        if known and unknown and _has_fixed_shapes(known):
            shape = max((array.actual_shape for array in known.values()), key=len)
            if self._keeps(node, shape):
                for port in unknown:
                    self._hand_back(port, shape, is_guess=True)

    def _hand_back(self, port: Port, shape: Shape, is_guess: bool = False) -> None:
        pending = [port.node]
        for node in pending:
            if node.operator is None:
                if not is_guess or _merged(self.shapes.get(node.name), shape) is not None:
                    self._learn(node.name, shape)
            elif self._keeps(node, shape):
                sources = (port.node for port in node.inputs if self.array(port) is None)
                pending += [source for source in sources if source not in pending]

    def _keeps(self, node: SymbolNode, shape: Shape) -> bool:
        """Whether `node` is elementwise, and gives `shape` if its unknown inputs have it."""
        trial, tracer = abstract_array(TensorType(shape, FLOAT32)), TypesOnly()
        arrays = dict.fromkeys(node.inputs, trial) | self._known(node)
        with suppress(Exception), changed(tracer=tracer):
            results = evaluate_node(node, arrays)
            return tracer.is_elementwise and [x.actual_shape for x in results] == [shape]
        return False

    def _evaluate(self, node: SymbolNode) -> None:
        if len(self._known(node)) < len(set(node.inputs)):
            return
        if node.inputs and not any(map(self._is_typed, node.inputs)):
            self.dtypes[node.inputs[0].node.name] = FLOAT32
        typed = {port: x.dtype for port, x in self._known(node).items() if self._is_typed(port)}
        _complete_dtypes(node, typed, self.dtypes)
        arrays = self._known(node)
        try:
            with changed(tracer=TypesOnly()):
                self._results[node] = evaluate_node(node, arrays)
        except Exception as error:
            if not isinstance(error, UnsupportedError) and _has_fixed_shapes(arrays):
                raise
            self._results[node] = []  # Only running it on real values can tell.

    def _is_typed(self, port: Port) -> bool:
        return port.node.operator is not None or port.node.name in self.dtypes

    def _learn(self, name: str, shape: Partial | None) -> None:
        if shape is not None:
            merged = _merged(self.shapes.get(name), shape)
            if merged is None:
                raise ArgumentError(
                    f"{name} has shape {spelled(self.shapes[name])}, but is used as "
                    f"{spelled(shape)}"
                )
            self.shapes[name] = merged


def is_complete(shape: Partial | None) -> bool:
    return shape is not None and None not in shape


def spelled(shape: Partial | None) -> Any:
    """The inverse of `as_partial`, in the present mode."""
    if shape is None:
        return None if mode.shape else ()
    return tuple((-1 if mode.shape else 0) if n is None else n for n in shape)


def _merged(old: Partial | None, new: Partial) -> Partial | None:
    """Both shapes in one; None if they contradict each other."""
    old = new if old is None else old
    pairs = list(zip(old, new, strict=False))
    if len(old) != len(new) or any(a != b and None not in (a, b) for a, b in pairs):
        return None
    return tuple(b if a is None else a for a, b in pairs)


def _has_fixed_shapes(arrays: Mapping[Port, Array]) -> bool:
    return all(is_static(*array.actual_shape) for array in arrays.values())


def _title(node: SymbolNode) -> str:
    return f"{node.operator and node.operator.name} {node.name!r}"


def _complete_dtypes(
    node: SymbolNode, known: Mapping[Port, DType], dtypes: dict[str, DType]
) -> None:
    """Enter in `dtypes` those of the node's variables that are not `known`: like its others'."""
    operator = node.operator
    unknown = [port for port in node.inputs if port not in known and port.node.operator is None]
    if operator is None or not unknown:
        return
    declared: dict[Port, DType] = {}
    if operator.refine_dtypes is not None:
        typed = {port: abstract_array(TensorType((), dtype)) for port, dtype in known.items()}
        answer = operator.refine_dtypes(partly_filled(node, typed))
        inputs = named_inputs(operator, node.arguments)
        declared = {port: answer[name] for name, port in inputs.items() if name in answer}
    like = [dtype for dtype in known.values() if dtype.kind in "fc" or operator.refine is None]
    usual = like[0] if like else FLOAT32 if known else None
    for port in unknown:
        if (dtype := declared.get(port, usual)) is not None:
            dtypes[port.node.name] = dtype


def infer_dtypes(ports: Sequence[Port], given: Mapping[str, DType]) -> Callable[[Port], Any]:
    """A function that gives each value's dtype, or None, although no shape is known."""
    nodes = ordered(ports)
    variables = [node for node in nodes if node.operator is None]
    dtypes = {v.name: dtype for v in variables if (dtype := declared_dtype(v)) is not None}
    dtypes.update(given)
    results: dict[SymbolNode, list[Any]] = {}

    def dtype_of(port: Port) -> DType | None:
        if port.node.operator is None:
            return dtypes.get(port.node.name)
        return results[port.node][port.index] if port.node in results else None

    def known(node: SymbolNode) -> dict[Port, DType]:
        found = {port: dtype_of(port) for port in node.inputs}
        return {port: dtype for port, dtype in found.items() if dtype is not None}

    count = -1
    while count < (count := len(results) + len(dtypes)):
        for node in nodes:
            if node.operator is not None and node not in results:
                _complete_dtypes(node, known(node), dtypes)
                if len(inputs := known(node)) == len(set(node.inputs)):
                    results[node] = _output_dtypes(node, inputs)
    return dtype_of


def _output_dtypes(node: SymbolNode, inputs: Mapping[Port, DType]) -> list[DType]:
    """An operator tells its dtypes only along with its shapes, so some likely ones are tried."""
    with changed(recording=False, training=False, tracer=TypesOnly()):
        for arrays in _trials(node, inputs):
            with suppress(Exception):
                return [array.dtype for array in evaluate_node(node, arrays)]
    asked = node.arguments.get("dtype")
    return [next(iter(inputs.values()), FLOAT32) if asked is None else as_dtype(asked)] * node.count


def _trials(node: SymbolNode, inputs: Mapping[Port, DType]) -> Iterator[dict[Port, Array]]:
    for rank in _TRIAL_RANKS:
        arrays = {p: abstract_array(TensorType((12,) * rank, dtype)) for p, dtype in inputs.items()}
        with suppress(MXNetError, ValueError, IndexError):
            first = dict(list(arrays.items())[:1])
            for port, shape in refined(node, first).items():
                arrays[port] = abstract_array(TensorType(shape, inputs[port]))
        yield arrays
