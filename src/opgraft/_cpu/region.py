"""A static region as one native call."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from opgraft._codegen import support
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
from opgraft._cpu.prepared import Prepared
from opgraft._cpu.table import Table, tabulate
from opgraft._graph.interpret import Environment, KernelStep, fetcher
from opgraft._graph.ir import Graph, Node, Value, axes_in

_REMEMBERED_SIZES = 256


def is_native(node: Node) -> bool:
    return support.is_native(node, host())


def plan(graph: Graph, steady: Collection[Value] = ()) -> Plan:
    return plan_region(graph, host(), steady)


class Region:
    """A step that runs a graph of native nodes, with the GIL released.

    An output that the environment has already is computed in that array; see `Plan.can_overwrite`.
    What follows from the `steady` inputs alone is kept for as long as those are the same arrays.
    """

    def __init__(self, graph: Graph, name: str, steady: Collection[Value] = ()) -> None:
        self.graph, self.name, self.needs, self.outputs = graph, name, graph.inputs, graph.outputs
        self._compile(steady)

    @property
    def plan(self) -> Plan:
        return self._code[0].plan

    def run(self, environment: Environment) -> None:
        code, prepared = self._code
        if prepared is not None and not prepared.supply(environment):
            self._compile(steady=())  # The weights change too often for any preparation to pay.
            code, _ = self._code
        if not code.run(environment):
            environment.update(zip(self.outputs, self._interpret(dict(environment)), strict=True))

    def _compile(self, steady: Collection[Value]) -> None:
        graph, planned = self.graph, plan(self.graph, steady)
        settings.debug(
            1,
            lambda: (
                f"{self.name}: a region of {len(graph.nodes)} ops in {len(planned.tasks)} kernels"
            ),
        )
        values = [*graph.inputs, *(node.output for node in graph.nodes)]
        sizes = [[value.shape for value in values], [node.attrs for node in graph.nodes]]
        prepared = None
        if (setup := planned.setup) is not None:
            prepared = Prepared(setup.inputs, setup.outputs, _Code(setup, is_one_off=True).run)
        self._code = _Code(planned, leaves(sizes)), prepared

    def _interpret(self, environment: Environment) -> list[Any]:
        """A kernel only knows that it failed. The nodes themselves raise what eager code would."""
        for node in self.graph.nodes:
            KernelStep(node).run(environment)
        return [environment[value] for value in self.outputs]


class _Launch(NamedTuple):
    table: Table
    makers: list[tuple[Value, Callable[[], Any]]]  # Of the outputs.


class _Code:
    """A plan's kernels, compiled."""

    def __init__(self, plan: Plan, sizes: Sequence[Any] = (), *, is_one_off: bool = False) -> None:
        self.plan, self._workers, self._is_one_off = plan, pool.workers(), is_one_off
        # A sparse input is there only for its lengths.
        self._arrays = [*(value for value in plan.inputs if not is_sparse(value)), *plan.outputs]
        self._fetch = fetcher(self._arrays)
        self._libraries: list[Any] = []
        self._addresses = {task: self._address(task) for task in plan.tasks}
        self._axes = axes_in([*sizes, *(size for task in plan.tasks for size in task.sizes)])
        self._launch = functools.lru_cache(_REMEMBERED_SIZES)(self._prepare)
        self._fixed = None if self._axes else self._prepare()

    def run(self, environment: Environment) -> bool:
        """Add the outputs to the environment, and say whether they are right."""
        launch = self._fixed or self._launch(
            *[environment[value].shape[axis] for value, axis in self._axes]
        )
        if launch is None:
            return False
        (words, scratch_bytes, is_threaded), makers = launch
        if is_threaded and not self._workers.is_started:
            self._workers.start()
        for value, make in makers:
            if value not in environment:
                environment[value] = make()
        scratch = pool.scratch.memory
        if len(scratch) < scratch_bytes:
            scratch = (pool.Scratch() if self._is_one_off else pool.scratch).grown(scratch_bytes)
        arrays = self._fetch(environment)
        status = self._workers.run((words, scratch, *arrays))
        if status == UNUSABLE_ARRAY:  # A NumPy kernel gave a scalar or a strided view.
            status = self._workers.run((words, scratch, *map(contiguous, arrays)))
            assert status != UNUSABLE_ARRAY, "an array is smaller than its type says"
        return not status

    def _address(self, task: Task) -> int:
        if isinstance(task.kernel, Foreign):
            return task.kernel.address
        self._libraries.append(jit.compiled(task.kernel, host()))
        return self._libraries[-1][kernel_function.NAME]

    def _prepare(self, *lengths: int) -> _Launch | None:
        known: dict[Axis, int] = dict(zip(self._axes, lengths, strict=True))
        measure = functools.cache(lambda size: substitute(size, known.__getitem__))
        if any(measure(size) < 1 for size in self.plan.nonempty):
            return None
        table = tabulate(self.plan, self._arrays, self._addresses, measure, self._workers)
        shapes = ((value, tuple(map(measure, value.shape))) for value in self.plan.outputs)
        return _Launch(table, [(v, pool.maker(shape, v.dtype)) for v, shape in shapes])
