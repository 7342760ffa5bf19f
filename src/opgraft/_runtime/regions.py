"""Choosing the parts of a graph that run as routines, which have code for more ops than regions.

Regions are better at what both can do, so a routine takes only a stretch that would otherwise keep
coming back to Python, or that mostly streams large matrices past vectors.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Collection, Sequence
from typing import Any

from opgraft._core.errors import CheckFailedError
from opgraft._core.process.back_ends import back_ends
from opgraft._graph.interpret import fetcher, run_again
from opgraft._graph.ir import Graph, Node, Value
from opgraft._graph.listing import Environment
from opgraft._loops.expansion import expanded
from opgraft._loops.graphs import needs_no_python, routine_of
from opgraft._loops.optimize import optimized
from opgraft._ops.linalg.products import matmul
from opgraft._passes import pipeline
from opgraft._passes.views import is_free

_MOST_NODES = 400  # A routine is compiled as a whole, while regions share their kernels.
_WORTH_A_ROUTINE = 1 << 13  # Elements.
_LARGE_MATRIX = 1 << 18


class Stretch(Graph):
    """A part that is to be a routine."""

    def compiled(self, name: str) -> RoutineStep:
        return RoutineStep(self, name)


def parts_of(graph: Graph, steady: Collection[Value]) -> list[Node | Graph]:
    is_native: Callable[[Node], bool] = functools.cache(back_ends.cpu().is_native)
    is_lowered = functools.cache(needs_no_python)

    def is_better_lowered(node: Node) -> bool:
        if is_native(node):
            return _streams_a_matrix(node, steady)
        return _is_large(node, _WORTH_A_ROUTINE) and not is_free(node) and is_lowered(node)

    def of_part(part: Node | Graph) -> Sequence[Node | Graph]:
        if not isinstance(part, Graph):
            return [part]
        nodes = part.nodes
        if (
            len(nodes) <= _MOST_NODES
            and any(map(is_better_lowered, nodes))
            and all(map(is_lowered, nodes))
        ):
            return [Stretch(part.inputs, part.outputs)]
        return pipeline.steps(part, is_native)

    if not any(map(is_better_lowered, graph.nodes)):
        return pipeline.steps(graph, is_native)
    coarse = pipeline.steps(graph, lambda node: is_native(node) or is_lowered(node))
    return [each for part in coarse for each in of_part(part)]


def _is_large(node: Node, least: int) -> bool:
    sizes = (math.prod(value.shape) for value in (*node.inputs, *node.outputs))
    return any(size >= least for size in sizes if isinstance(size, int))


def _streams_a_matrix(node: Node, steady: Collection[Value]) -> bool:
    """A region would pack the matrix, which pays only if it is kept."""
    if (
        node.op is not matmul
        or 1 not in node.output.shape[-2:]
        or not _is_large(node, _LARGE_MATRIX)
    ):
        return False
    sources = list(node.inputs)
    for value in sources:
        sources += value.node.inputs if is_free(value.node) else ()
    return not any(value in steady for value in sources)


class RoutineStep:
    def __init__(self, graph: Graph, name: str) -> None:
        self.graph, self.needs, self.outputs = graph, graph.inputs, graph.outputs
        routine = optimized(expanded(optimized(routine_of(graph))))
        self._executable = back_ends.cpu().Executable(routine, name, _own_kernel)
        self._fetch = fetcher(graph.inputs)

    def run(self, environment: Environment) -> None:
        try:
            results = self._executable(*self._fetch(environment))
        except CheckFailedError:
            run_again(self.graph.nodes, self.outputs, environment)
        else:
            environment.update(zip(self.outputs, results, strict=True))


def _own_kernel(call: Any, _steady: Sequence[bool]) -> Callable[..., Any]:
    return call.op.kernel
