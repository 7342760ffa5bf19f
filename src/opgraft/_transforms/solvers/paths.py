"""One course through a function that may branch on values: a graph, and when that is right."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy

from opgraft._core.array import Array, apply, contiguous, from_host
from opgraft._core.device import HOST, Device
from opgraft._core.op import Op
from opgraft._core.process.locks import cached_property
from opgraft._core.state import call_traced, state
from opgraft._core.tracer import Tracer
from opgraft._core.types import FLOAT64, Attrs, DType, Shape, Tensor, map_leaves
from opgraft._graph.capture import Capture
from opgraft._graph.interpret import evaluate
from opgraft._graph.ir import CONSTANT, Graph, Node, Value, constant
from opgraft._ops.elementwise import bitwise_and, equal
from opgraft._ops.reduce import all_true
from opgraft._passes.pipeline import Lowering
from opgraft._python.session import Restart
from opgraft._runtime.program import Program
from opgraft._runtime.stand_ins import StandIns
from opgraft._runtime.taping import Taping
from opgraft._transforms.solvers import scalars

Function = Callable[..., Any]
Point = Sequence[Any]  # What a solver calls with: numbers and NumPy's arrays.
Kind = tuple[tuple[type, Shape, DType], ...]  # Of a point.

MOST_PATHS = 16  # Of one function. With more, finding the right one costs what Python would.
_MOST_OPS = 10_000
_INTERPRETED_RUNS = 100  # They take about as long as planning the native code does.
# Ops that pass no gradient and make no step, and those that pass one and do.
_STEADY = (
    "detach",
    "stop_gradient",
    "overwrite",
    "isfinite",
    "isinf",
    "isnan",
    "equal",
    "not_equal",
)
_JUMPING = ("copysign", "fmod", "remainder", "numpy.heaviside")


class PathCapture(Capture):
    """It lets the code see booleans and integers, and makes their values conditions of the graph.

    What no graph can repeat raises `Restart`, before it is done. A capture that `is_lenient` lets
    that pass too, so its graph holds only for the values at hand.
    """

    def __init__(self, below: Tracer[Array] | None, is_lenient: bool = False) -> None:
        super().__init__(below)
        self.is_lenient, self.most_ops = is_lenient, _MOST_OPS
        self.branches: list[Value] = []  # Those of the conditions that chose the code's course.
        self.had_gradient: dict[Array, bool] = {}  # For each input that was written to.

    def run(self, function: Callable[[], Sequence[Array]], arguments: Sequence[Array]) -> Graph:
        """The graph of `function()`. Its first inputs are the `arguments`."""
        for array in arguments:
            self.argument(array, array.actual_shape)
        taping = Taping(self, StandIns(()), is_replayed=False)
        outputs = call_traced(taping, lambda: tuple(map(self.value, function())))
        return Graph(tuple(self.inputs.values()), outputs)

    def apply(self, op: Op, operands: Sequence[Tensor], attrs: Attrs, device: Device) -> Any:
        if op.effects:
            self.abandon(f"{op} has an effect")
        return super().apply(op, operands, attrs, device)

    def writing(self, array: Array, source: Array) -> None:
        self.value(array)
        if array in self.inputs:
            self.abandon("it writes to an array that it has not made")
            self.had_gradient.setdefault(array, array.origin() is not None)
        super().writing(array, source)

    def read(self, array: Array, how: str) -> None:
        if self._is_constant(value := self.value(array)):
            return
        if array.dtype.kind in "biu":
            is_same = equal(value, constant(array.data.copy()))
            self.branches.append(all_true(is_same) if value.ndim else is_same)
        else:
            self.abandon(f"it reads an array's values with {how}")

    def expect(self, condition: Array) -> None:
        self.expected.append(self.value(condition))
        if not condition.data:
            self.abandon("it computes a number that is not finite")

    def once(self, reason: str) -> None:
        self.abandon(reason)

    def abandon(self, reason: str) -> None:
        if not self.is_lenient:
            raise Restart(reason)


class Path:
    """Its inputs are those at the `positions` among the operands of the whole function."""

    def __init__(self, capture: PathCapture, graph: Graph, positions: Sequence[int]) -> None:
        self._positions, self._branches, self._runs = positions, capture.branches, 0
        conditions = [*capture.branches, *capture.expected]
        self._is_checked = bool(conditions) and not capture.is_lenient
        check = [functools.reduce(bitwise_and, conditions)] if self._is_checked else []
        self._graph = Graph(graph.inputs, (*graph.outputs, *check))
        self._binders: dict[int, scalars.Binder | None] = {}

    def run(self, operands: Sequence[Any]) -> Sequence[Any] | None:
        """The results for raw data, or None if the function would take another course or raise."""
        program, self._runs = self._program, self._runs + 1
        is_native = self._runs > _INTERPRETED_RUNS and program.is_due()
        try:
            results = program.run([operands[i] for i in self._positions], is_native)
        except Exception:
            return None
        return results if not self._is_checked else results[:-1] if results[-1] else None

    def bound(self, kind: Kind, parameters: Sequence[Any], otherwise: Function) -> Function:
        """The first result as a function of a point of that kind, given the other operands."""
        parameters = list(map(contiguous, parameters))

        def general(*point: Any) -> Any:
            is_fit = kind_of(point) == kind
            results = self.run([*map(numpy.asarray, point), *parameters]) if is_fit else None
            return otherwise(*point) if results is None else for_scipy(results[0])

        if len(kind) not in self._binders:
            self._binders[len(kind)] = scalars.binder(self._program.graph, len(kind))
        if (bind := self._binders[len(kind)]) is None:
            return general
        others = [parameters[i - len(kind)] for i in self._positions[len(kind) :]]
        try:
            return bind([cls for cls, *_ in kind], others, general)
        except (ArithmeticError, ValueError):
            return general

    def on_arrays(self, operands: Sequence[Array]) -> list[Array]:
        """The results as ops, which are recorded and traced."""
        known = {x: operands[i] for x, i in zip(self._graph.inputs, self._positions, strict=True)}
        for node in self._graph.nodes:
            known.update(zip(node.outputs, _applied(node, known), strict=True))
        results = [known[value] for value in self._graph.outputs]
        if self._is_checked and state.tracer is not None:
            state.tracer.expect(results[-1])
        return results[:-1] if self._is_checked else results

    def steps(self) -> set[frozenset[int]]:
        """For each place where the result may jump, the operands that decide whether it does."""
        nodes, sources = self._sources()
        return {sources[node.output] for node in nodes if _is_step(node)}

    def choosers(self) -> set[int]:
        """The operands that the course depends on."""
        sources = self._sources()[1]
        return {position for value in self._branches for position in sources[value]}

    @cached_property
    def _program(self) -> Program:
        return Program(Lowering(self._graph).graph, "a solver's callback", HOST)

    def _sources(self) -> tuple[Collection[Node], dict[Value, frozenset[int]]]:
        inputs = self._graph.inputs
        nodes = Graph(inputs, (*self._graph.outputs, *self._branches)).nodes
        sources = {x: frozenset([i]) for x, i in zip(inputs, self._positions, strict=True)}
        for node in nodes:
            own = frozenset().union(*(sources[x] for x in node.inputs))
            sources.update(dict.fromkeys(node.outputs, own))
        return nodes, sources


def kind_of(point: Point) -> Kind:
    return tuple([(type(x), getattr(x, "shape", ()), getattr(x, "dtype", FLOAT64)) for x in point])


def for_scipy(data: Any) -> Any:
    return data.copy() if data.ndim else data[()]


def chained(
    paths: Sequence[tuple[Kind, Path]], parameters: Sequence[Any], last: Function
) -> Function:
    """A function of a point, which tries each of the paths and calls the `last` if none serves."""
    for kind, path in paths:
        last = path.bound(kind, parameters, last)
    return last


def _applied(node: Node, known: dict[Value, Array]) -> Sequence[Array]:
    if node.op is CONSTANT:
        return [from_host(node.attrs["data"].copy())]
    attrs = map_leaves(lambda leaf: evaluate(leaf, known), node.attrs)
    result = apply(node.op, [known[x] for x in node.inputs], attrs)
    return result if node.op.multiple else [result]


def _is_step(node: Node) -> bool:
    floats = [i for i, x in enumerate(node.inputs) if x.dtype.kind == "f"]
    if not floats or node.op.name in _STEADY:
        return False
    is_flat = node.output.dtype.kind in "biu" or not any(map(node.op.gradient.passes, floats))
    return is_flat or node.op.name in _JUMPING
