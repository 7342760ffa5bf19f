"""A static region as one native call."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from opgraft._codegen import statements
from opgraft._codegen.kernels import Foreign
from opgraft._codegen.plan import Plan, plan_region
from opgraft._codegen.tasks import Task
from opgraft._core import settings
from opgraft._core.array import contiguous
from opgraft._core.dim import Axis, substitute
from opgraft._core.storage import is_sparse
from opgraft._core.types import leaves
from opgraft._cpu import jit, kernel_function, pool
from opgraft._cpu.driver import UNUSABLE_ARRAY
from opgraft._cpu.machine import host
from opgraft._cpu.table import Table, tabulate
from opgraft._graph.interpret import Environment, KernelStep, fetcher
from opgraft._graph.ir import Graph, Node, Value, axes_in

_REMEMBERED_SIZES = 256


def is_native(node: Node) -> bool:
    return statements.is_native(node, host())


def plan(graph: Graph) -> Plan:
    return plan_region(graph, host())


class _Launch(NamedTuple):
    table: Table
    makers: list[tuple[Value, Callable[[], Any]]]  # Of the outputs.


class Region:
    """A step that runs a graph of native nodes, with the GIL released.

    An output that the environment has already is computed in that array; see `Plan.can_overwrite`.
    """

    def __init__(self, graph: Graph, name: str) -> None:
        self.graph, self.needs, self.outputs = graph, graph.inputs, graph.outputs
        # A sparse input is there only for its lengths.
        self._arrays = [*(value for value in graph.inputs if not is_sparse(value)), *graph.outputs]
        self._fetch = fetcher(self._arrays)
        self.plan, self._workers = plan(graph), pool.workers()
        tasks = [task for band in self.plan.bands for task in band.tasks]
        settings.debug(
            1, lambda: f"{name}: a region of {len(graph.nodes)} ops in {len(tasks)} kernels"
        )
        self._libraries: list[Any] = []
        self._addresses = {task: self._address(task) for task in tasks}
        values = [*graph.inputs, *(node.output for node in graph.nodes)]
        sizes = [[value.shape for value in values], [node.attrs for node in graph.nodes]]
        self._axes = axes_in(leaves([sizes, [list(task.sizes) for task in tasks]]))
        self._launch = functools.lru_cache(_REMEMBERED_SIZES)(self._prepare)
        self._fixed = None if self._axes else self._prepare()

    def run(self, environment: Environment) -> None:
        (words, scratch_bytes, is_threaded), makers = self._fixed or self._launch(
            *[environment[value].shape[axis] for value, axis in self._axes]
        )
        if is_threaded and not self._workers.is_started:
            self._workers.start()
        for value, make in makers:
            if value not in environment:
                environment[value] = make()
        scratch = pool.scratch.memory
        if len(scratch) < scratch_bytes:
            scratch = pool.scratch.grown(scratch_bytes)
        arrays = self._fetch(environment)
        status = self._workers.run((words, scratch, *arrays))
        if status == UNUSABLE_ARRAY:  # A NumPy kernel gave a scalar or a strided view.
            status = self._workers.run((words, scratch, *map(contiguous, arrays)))
            assert status != UNUSABLE_ARRAY, "an array is smaller than its type says"
        if status:
            environment.update(zip(self.outputs, self._interpret(dict(environment)), strict=True))

    def _interpret(self, environment: Environment) -> list[Any]:
        """A kernel only knows that it failed. The nodes themselves raise what eager code would."""
        for node in self.graph.nodes:
            KernelStep(node).run(environment)
        return [environment[value] for value in self.outputs]

    def _address(self, task: Task) -> int:
        if isinstance(task.kernel, Foreign):
            return task.kernel.address
        self._libraries.append(jit.compiled(task.kernel, host()))
        return self._libraries[-1][kernel_function.NAME]

    def _prepare(self, *lengths: int) -> _Launch:
        known: dict[Axis, int] = dict(zip(self._axes, lengths, strict=True))
        measure = functools.cache(lambda size: substitute(size, known.__getitem__))
        table = tabulate(self.plan, self._arrays, self._addresses, measure, self._workers)
        makers = [(v, pool.maker(tuple(map(measure, v.shape)), v.dtype)) for v in self.outputs]
        return _Launch(table, makers)
