"""A static region as one native call."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from opgraft._codegen import support
from opgraft._codegen.kernels import Foreign
from opgraft._codegen.plan import Plan, plan_region
from opgraft._codegen.tasks import Task
from opgraft._codegen.work import lets_zero_win
from opgraft._core.array import contiguous
from opgraft._core.dim import Axis, Size, substitute
from opgraft._core.process import settings
from opgraft._core.process.locks import cached_property
from opgraft._core.process.memory import memory_size
from opgraft._core.storage import is_sparse
from opgraft._cpu import jit, kernel_function, pool
from opgraft._cpu.driver import UNUSABLE_ARRAY
from opgraft._cpu.machine import host
from opgraft._cpu.pool import scratch
from opgraft._cpu.prepared import Prepared
from opgraft._cpu.table import tabulate
from opgraft._graph.interpret import Environment, KernelStep, fetcher, run_again
from opgraft._graph.ir import Graph, Node, Value
from opgraft._passes import pipeline

_REMEMBERED_SIZES = 256
_MOST_FAILURES = 3  # Then a shortcut is taken not to suit the data.
_MEMORIES_STREAMED = 256  # A value that is never stored may be this many times the memory.


def is_native(node: Node) -> bool:
    return support.is_native(node, host())


def plan(graph: Graph, steady: Collection[Value] = (), *, is_careful: bool = False) -> Plan:
    return plan_region(graph, host(), steady, takes_shortcuts=not is_careful)


def compiled(
    graph: Graph, name: str, steady: Collection[Value] = (), *, is_careful: bool = False
) -> Region | WeightedRegion | Shortcut:
    """A step for a graph of native nodes, whose `steady` inputs seldom change."""
    planned = plan(graph, steady, is_careful=is_careful)
    counts = f"{len(graph.nodes)} ops in {len(planned.tasks)} kernels"
    settings.debug(1, lambda: f"{name}: a region of {counts}")
    region = Region(planned, graph.nodes)
    step = region if planned.setup is None else WeightedRegion(graph, region, planned.setup)
    return Shortcut(graph, name, steady, step) if planned.has_shortcuts else step


class Shortcut:
    """A region that is quicker for assuming usual data, with a careful way for any other.

    That way is native too, since a backward must compute its forward's values to the same bits.
    """

    def __init__(
        self, graph: Graph, name: str, steady: Collection[Value], quick: Region | WeightedRegion
    ) -> None:
        self.graph, self.needs, self.outputs = graph, graph.inputs, graph.outputs
        self._name, self._steady, self._failures = name, steady, 0
        self._quick: Region | WeightedRegion | None = quick

    def run(self, environment: Environment) -> None:
        if (quick := self._quick) is not None and quick.attempt(environment):
            return
        own = {value: environment[value] for value in self.needs}
        for step in self._careful_steps:
            step.run(own)
        environment.update((value, own[value]) for value in self.outputs)
        self._failures += 1
        if self._failures >= _MOST_FAILURES:
            self._quick = None

    @cached_property
    def _careful_steps(self) -> list[Region | WeightedRegion | Shortcut | KernelStep]:
        return [
            compiled(part, self._name, self._steady, is_careful=True)
            if isinstance(part, Graph)
            else KernelStep(part)
            for part in pipeline.steps(self.graph, lambda node: not lets_zero_win(node))
        ]


class WeightedRegion:
    """A region that keeps what follows from its weights, for as long as those are the same."""

    def __init__(self, graph: Graph, region: Region, setup: Plan) -> None:
        self.graph, self.needs, self.outputs = graph, graph.inputs, graph.outputs
        prepared = Prepared(setup.inputs, setup.outputs, Region(setup, is_one_off=True).run)
        self._parts: tuple[Prepared | None, Region] = prepared, region

    def run(self, environment: Environment) -> None:
        if not self.attempt(environment):
            run_again(self.graph.nodes, self.outputs, environment)

    def attempt(self, environment: Environment) -> bool:
        prepared, region = self._parts
        if prepared is not None and not prepared.supply(environment):
            # They change too often to pay.
            planned = plan(self.graph, is_careful=not region.plan.has_shortcuts)
            self._parts = None, (region := Region(planned, self.graph.nodes))
        return region.attempt(environment)


class _Launch(NamedTuple):
    words: Any
    later: list[Any]
    scratch_bytes: int
    is_threaded: bool
    makers: list[tuple[Value, Callable[[], Any]]]  # Of the outputs.


class Region:
    """A step that runs the plan for some nodes, with the GIL released.

    An output that the environment has already is computed in that array; see `Plan.can_overwrite`.
    """

    def __init__(self, plan: Plan, nodes: Sequence[Node] = (), *, is_one_off: bool = False) -> None:
        self.plan, self.needs, self.outputs = plan, tuple(plan.inputs), tuple(plan.outputs)
        self._nodes, self._workers, self._is_one_off = nodes, pool.workers(), is_one_off
        # A sparse input is there only for its lengths.
        self._arrays = [*(value for value in plan.inputs if not is_sparse(value)), *plan.outputs]
        self._fetch = fetcher(self._arrays)
        self._libraries: list[Any] = []
        self._addresses = {task: self._address(task) for task in plan.tasks}
        self._axes = plan.axes(nodes)
        self._launch = functools.lru_cache(_REMEMBERED_SIZES)(self._prepare)
        self._fixed = None if self._axes else self._prepare()

    def run(self, environment: Environment) -> None:
        if not self.attempt(environment):
            run_again(self._nodes, self.outputs, environment)

    def attempt(self, environment: Environment) -> bool:
        """False if the sizes do not fit the plan, or a kernel's check fails."""
        launch = self._fixed or self._launch(
            *[environment[x].shape[axis] for x, axis in self._axes]
        )
        if launch is None:
            return False
        words, later, _, is_threaded, makers = launch
        if is_threaded and not self._workers.is_started:
            self._workers.start()
        for value, make in makers:
            if value not in environment:
                environment[value] = make()
        if not later:
            status = self._workers.run((words, scratch.memory, *self._fetch(environment)))
        if later or status == UNUSABLE_ARRAY:
            status = self._run_with_care(launch, environment)
        return not status

    def _run_with_care(self, launch: _Launch, environment: Environment) -> int:
        """For several calls, too little scratch memory, or NumPy's scalars and strided views."""
        memory = scratch.memory
        if len(memory) < launch.scratch_bytes:
            del memory
            memory = (pool.Scratch() if self._is_one_off else scratch).grown(launch.scratch_bytes)
        arrays = list(map(contiguous, self._fetch(environment)))
        # Between two calls a signal's handler may run a region too.
        kept, scratch.memory = scratch.memory, pool.Scratch.memory
        try:
            calls = ((words, memory, *arrays) for words in (launch.words, *launch.later))
            status = next(filter(None, map(self._workers.run, calls)), 0)
        finally:
            scratch.memory = kept
        assert status != UNUSABLE_ARRAY, "an array is smaller than its type says"
        return status

    def _address(self, task: Task) -> int:
        if isinstance(task.kernel, Foreign):
            return task.kernel.address
        self._libraries.append(jit.compiled(task.kernel, host()))
        return self._libraries[-1][kernel_function.NAME]

    def _fits(self, measure: Callable[[Size], int]) -> bool:
        """If not, the nodes run one by one, and the first that is too large is refused at once."""

        def size(value: Value) -> int:
            return math.prod(map(measure, value.shape)) * value.dtype.itemsize

        stored = [*map(size, self.outputs), *map(measure, self.plan.shared.sizes)]
        streamed = [size(value) for node in self._nodes for value in node.outputs]
        most = max(max(stored, default=0), max(streamed, default=0) // _MEMORIES_STREAMED)
        return not self._nodes or most <= memory_size()

    def _prepare(self, *lengths: int) -> _Launch | None:
        known: dict[Axis, int] = dict(zip(self._axes, lengths, strict=True))
        measure = functools.cache(lambda size: substitute(size, known.__getitem__))
        if not (self.plan.can_run(measure) and self._fits(measure)):
            return None
        table = tabulate(self.plan, self._arrays, self._addresses, measure, self._workers)
        shapes = ((value, tuple(map(measure, value.shape))) for value in self.plan.outputs)
        return _Launch(*table, [(v, pool.maker(shape, v.dtype)) for v, shape in shapes])
