"""Finding the dtypes of a symbol's variables and outputs, although no shape is known."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from opgraft._core.array import Array
from opgraft._core.errors import KindError
from opgraft._core.state import changed
from opgraft._core.types import (
    DTYPE_CODES,
    FLOAT32,
    DType,
    TensorType,
    as_dtype,
)
from opgraft._symbol.composition import Port, SymbolNode, named_inputs, ordered
from opgraft._symbol.evaluation import evaluate_node, partly_filled, refined
from opgraft._symbol.inference.abstract import TypesOnly, abstract_array
from opgraft._symbol.inference.refusal import unless_refused

_DTYPES = {str(code): dtype for dtype, code in DTYPE_CODES.items()} | {"12": FLOAT32, "-1": None}
_TRIAL_RANKS = (2, 4, 3, 1, 5)


def declared_dtype(variable: SymbolNode) -> DType | None:
    code = variable.attrs.get("__dtype__", "-1")
    return _DTYPES[code] if code in _DTYPES else as_dtype(code)


def wanted_dtypes(node: SymbolNode, known: Mapping[Port, DType]) -> dict[Port, DType]:
    """The dtypes of the node's inputs that are not `known`: as it declares, or like its others'."""
    operator = node.operator
    unknown = [port for port in node.inputs if port not in known]
    if operator is None or not unknown:
        return {}
    declared: dict[Port, DType] = {}
    if operator.refine_dtypes is not None:
        typed = {port: abstract_array(TensorType((), dtype)) for port, dtype in known.items()}
        answer = operator.refine_dtypes(partly_filled(node, typed))
        inputs = named_inputs(operator, node.arguments)
        declared = {port: answer[name] for name, port in inputs.items() if name in answer}
    like = [dtype for dtype in known.values() if dtype.kind in "fc" or operator.refine is None]
    usual = like[0] if like else FLOAT32 if known else None
    return {port: dtype for port in unknown if (dtype := declared.get(port, usual)) is not None}


def _hand_back(port: Port, dtype: DType, dtypes: dict[str, DType]) -> None:
    """Give `dtype` to the variable that `port` comes from, through first inputs that keep it."""
    while (node := port.node).operator is not None:
        if not node.inputs or "dtype" in node.arguments:
            return
        first = {node.inputs[0]: dtype}
        if _output_dtypes(node, first | wanted_dtypes(node, first))[port.index] != dtype:
            return
        port = node.inputs[0]
    dtypes.setdefault(node.name, dtype)


def infer_dtypes(ports: Sequence[Port], given: Mapping[str, DType]) -> Callable[[Port], Any]:
    """A function that gives each value's dtype, or None."""
    nodes = ordered(ports)
    variables = [node for node in nodes if node.operator is None]
    dtypes = {v.name: dtype for v in variables if (dtype := declared_dtype(v)) is not None}
    dtypes.update(given)
    results: dict[SymbolNode, list[DType]] = {}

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
                for port, dtype in wanted_dtypes(node, known(node)).items():
                    _hand_back(port, dtype, dtypes)
                if len(inputs := known(node)) == len(set(node.inputs)):
                    results[node] = _output_dtypes(node, inputs)
    return dtype_of


def _output_dtypes(node: SymbolNode, inputs: Mapping[Port, DType]) -> list[DType]:
    """An operator tells its dtypes only along with its shapes, so some likely ones are tried."""
    with changed(recording=False, training=False, tracer=TypesOnly()):
        for arrays in _trials(node, inputs):
            with unless_refused(KindError):  # Official NumPy refuses with a `TypeError` too.
                return [array.dtype for array in evaluate_node(node, arrays)]
    asked = node.arguments.get("dtype")
    return [next(iter(inputs.values()), FLOAT32) if asked is None else as_dtype(asked)] * node.count


def _trials(node: SymbolNode, inputs: Mapping[Port, DType]) -> Iterator[dict[Port, Array]]:
    for rank in _TRIAL_RANKS:
        arrays = {p: abstract_array(TensorType((12,) * rank, dtype)) for p, dtype in inputs.items()}
        with unless_refused():
            first = dict(list(arrays.items())[:1])
            for port, shape in refined(node, first).items():
                arrays[port] = abstract_array(TensorType(shape, inputs[port]))
        yield arrays
