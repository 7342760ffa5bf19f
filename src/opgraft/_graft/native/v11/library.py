"""Reading a library of MXNet's, with what its host needs from the layers above it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from opgraft._core.dim import is_static
from opgraft._core.errors import ArgumentError, UnsupportedError
from opgraft._core.state import unobserved
from opgraft._core.types import INT32, Shape, TensorType, type_of
from opgraft._cpu import jit
from opgraft._cpu.builder import POINTER, Function
from opgraft._cpu.machine import host
from opgraft._export.mxnet.graphs import from_graph
from opgraft._formats import symbol_json
from opgraft._graft.native.protocol import Contents
from opgraft._graft.native.shared_object import SharedObject
from opgraft._graft.native.v11 import guard, registry
from opgraft._graft.native.v11.abi import Library
from opgraft._graft.native.v11.backends import backends
from opgraft._graft.native.v11.operator import LibraryOperator
from opgraft._operators.classic.elementwise import FOR_EQUAL_SHAPES
from opgraft._symbol.composition import symbol_of, variables
from opgraft._symbol.inference.partial import is_complete
from opgraft._symbol.inference.shapes import Inference


def read(file: SharedObject) -> Contents:
    library = Library(file.open(), file.path, _guard())
    registry.initialize(library)
    operators = [LibraryOperator(each, _Subgraph) for each in registry.definitions(library)]
    return Contents(operators, backends(library))


@functools.cache
def _guard() -> Callable[[guard.Words], int]:
    guard.expose_runtime()
    entry = Function("entry", POINTER)
    entry.declarations[guard.SOURCE] = None
    entry.finish(entry.call("guard", INT32, 0, *entry.parameters))
    return guard.GUARD(jit.immortal(jit.link([entry], "guard", host()))[entry.name])


class _Subgraph:
    """The signature of an operator that stands for a subgraph, which is the subgraph's own."""

    def __init__(self, text: str) -> None:
        file = symbol_json.loads(text)._replace(version=symbol_json.VERSION)
        self._ports = from_graph(file)
        self._names = [node.name for node in file.nodes if node.op is None]
        self.input_count, self.output_count = len(self._names), len(self._ports)
        states = variables(symbol_of(self._ports, False))[1]
        self.mutated: Sequence[int] = sorted(self._names.index(node.name) for node in states)

    def input_shapes(self, known: Sequence[Shape | None]) -> Sequence[Shape | None]:
        fixed = (shape if shape is not None and is_static(*shape) else None for shape in known)
        with unobserved():
            found = Inference(self._ports, dict(zip(self._names, fixed, strict=True)), {})
        return [s if is_complete(s := found.shapes.get(name)) else None for name in self._names]

    def result_types(self, given: Sequence[TensorType]) -> list[TensorType]:
        named = list(zip(self._names, given, strict=True))
        fields: list[Any] = [{name: kind[field] for name, kind in named} for field in range(3)]
        with unobserved():
            found = Inference(self._ports, *fields)
        for node in found.nodes:  # The library's kernel would run off the end of the smaller one.
            is_plain = node.operator is not None and node.operator.name in FOR_EQUAL_SHAPES
            if is_plain and len(set(map(found.shape, node.inputs))) > 1:
                raise ArgumentError(
                    f"{node.name} was given to the library as an operator for equal shapes; pass "
                    "these shapes to optimize_for, or use a broadcast_ operator"
                )
        arrays = [found.array(port) for port in self._ports]
        types = [type_of(x.data) for x in arrays if x is not None and is_static(*x.actual_shape)]
        if len(types) < len(arrays):
            raise UnsupportedError("the shape of a result of its subgraph depends on values")
        return types
