"""A static region as one native call."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any

from opgraft._codegen import support
from opgraft._codegen.kernels import Foreign, Generated
from opgraft._codegen.plan import Plan, byte_size, plan_region, split_setup
from opgraft._codegen.products import FEW_ROWS, variable_heights
from opgraft._codegen.tasks import Task
from opgraft._codegen.work import Assumptions, lets_zero_win
from opgraft._core.dim import Axis, Size, is_at_least, substitute
from opgraft._core.process import settings
from opgraft._core.process.collector import collector_paused
from opgraft._core.process.locks import cached_property
from opgraft._core.process.memory import memory_size
from opgraft._core.storage import is_sparse
from opgraft._cpu import pool
from opgraft._cpu.emit import code_of
from opgraft._cpu.launch import Launch
from opgraft._cpu.machine import host
from opgraft._cpu.prepared import Prepared
from opgraft._cpu.sealed import Part, Sealed, key_of, load
from opgraft._cpu.table import Tabulator
from opgraft._graph.interpret import KernelStep, evaluate, fetcher, run_again
from opgraft._graph.ir import Graph, Node, Value
from opgraft._graph.listing import Environment, Listing, Step
from opgraft._graph.structure import has_fixed_sizes, structure_of
from opgraft._passes import pipeline

_REMEMBERED_SIZES = 256
_WORTH_STORING = 48  # Nodes. Fewer are planned in about the time that loading takes.
_MOST_FAILURES = 3  # Then a shortcut is taken not to suit the data.
_CHEAP_SETUP = 32  # A setup that costs this many times less than its run may precede each.
_MEMORIES_STREAMED = 256  # A value that is never stored may be this many times the memory.


def is_native(node: Node) -> bool:
    return support.is_native(node, host())


def plan(graph: Graph, steady: Collection[Value] = ()) -> Plan:
    return plan_region(graph, host(), Assumptions(steady, takes_shortcuts=True))


def compiled(graph: Graph, name: str, steady: Collection[Value] = ()) -> Step:
    """A step for a graph of native nodes, whose `steady` inputs seldom change."""
    assumed = Assumptions(steady, takes_shortcuts=True)
    with collector_paused():
        if len(graph.nodes) >= _WORTH_STORING and (found := sealed(graph, name, steady)):
            return StoredRegion(graph, name, assumed, found)
        if heights := variable_heights(graph.nodes):
            return ByHeight(graph, name, assumed, heights)
        return _planned(graph, name, assumed)


def sealed(graph: Graph, name: str, steady: Collection[Value]) -> Sealed | None:
    """It comes from the disk, or goes there. None if its sizes vary or it calls a library."""
    if not has_fixed_sizes(graph) or any(node.op.entry for node in graph.nodes):
        return None
    # Planning looks at what made an input, too.
    origins = [(value.node.op, value in steady) for value in graph.inputs]
    if found := load(key := key_of(repr((structure_of(graph), origins)))):
        return found
    planned = _logged_plan(graph, name, Assumptions(steady, takes_shortcuts=True))
    if (main := Region(planned, graph.nodes).launch_for()) is None:
        return None
    inputs, outputs = ({x: i for i, x in enumerate(each)} for each in (graph.inputs, graph.outputs))
    pairs = [(x, out) for out in outputs for x in planned.overwritable_by(out) if x in inputs]
    overwritable = [[inputs[old], outputs[new]] for old, new in pairs]
    found = Sealed(main, _setup_parts(planned) if planned.setup else [], overwritable)
    found.store(key)
    return found


def _setup_parts(planned: Plan) -> list[Part]:
    places = {value: position for position, value in enumerate(planned.inputs)}
    (rearranging, rest), parts = split_setup(planned), []
    for plan in (*rearranging, rest):
        launch = Region(plan, is_one_off=True).launch_for()
        assert launch is not None
        part = Part(launch, [places[x] for x in plan.inputs], [places[x] for x in plan.outputs])
        is_reversible = plan is not rest and part.keeps_all(plan.inputs[0])
        parts.append(part._replace(is_reversible=is_reversible))
    return parts


def _logged_plan(graph: Graph, name: str, assumed: Assumptions) -> Plan:
    planned = plan_region(graph, host(), assumed)
    counts = f"{len(graph.nodes)} ops in {len(planned.tasks)} kernels"
    settings.debug(1, lambda: f"{name}: a region of {counts}")
    code_of(_generated([*planned.tasks, *(planned.setup.tasks if planned.setup else ())]))
    return planned


def _planned(graph: Graph, name: str, assumed: Assumptions) -> Step:
    region = Region(planned := _logged_plan(graph, name, assumed), graph.nodes)
    step = region if planned.setup is None else WeightedRegion(graph, region, assumed)
    return Shortcut(graph, name, assumed, step) if planned.has_shortcuts else step


def _generated(tasks: Sequence[Task]) -> list[Generated]:
    return [task.kernel for task in tasks if not isinstance(task.kernel, Foreign)]


class StoredRegion:
    """A sealed region as a step. Once that meets anything unusual, the graph is planned anew."""

    def __init__(self, graph: Graph, name: str, assumed: Assumptions, usual: Sealed) -> None:
        self.graph, self.needs, self.outputs = graph, graph.inputs, graph.outputs
        self._name, self._assumed, self._fetch = name, assumed, fetcher(graph.inputs)
        self._usual: Sealed | None = usual
        self._pairs = {(self.needs[i], self.outputs[j]) for i, j in usual.overwritable}

    def can_overwrite(self, old: Value, new: Value) -> bool:
        return (old, new) in self._pairs

    def run(self, environment: Environment) -> None:
        given = list(map(environment.get, self.outputs)) if self._pairs else ()
        if (usual := self._usual) and (results := usual.run(self._fetch(environment), given)):
            environment.update(zip(self.outputs, results))  # noqa: B905
            return
        self._usual = usual = None  # Its weights are packed again.
        for value in self.outputs:
            environment.pop(value, None)
        self._otherwise.run(environment)

    @cached_property
    def _otherwise(self) -> Step:
        return _planned(self.graph, self._name, self._assumed)


class ByHeight:
    """A region with a plan for when its large products have few rows, and one for when not."""

    def __init__(self, graph: Graph, name: str, assumed: Assumptions, heights: set[Size]) -> None:
        self.graph, self.needs, self.outputs = graph, graph.inputs, graph.outputs
        self._name, self._assumed, self._heights = name, assumed, heights
        self._steps: dict[bool, Step] = {}

    def run(self, environment: Environment) -> None:
        are_few = all(evaluate(height, environment) <= FEW_ROWS for height in self._heights)
        if are_few not in self._steps:
            assumed = self._assumed._replace(has_few_rows=are_few)
            with collector_paused():
                self._steps[are_few] = _planned(self.graph, self._name, assumed)
        self._steps[are_few].run(environment)


class Shortcut:
    """A region that is quicker for assuming usual data, with a careful way for any other.

    That way is native too, since a backward must compute its forward's values to the same bits.
    """

    def __init__(
        self, graph: Graph, name: str, assumed: Assumptions, quick: Region | WeightedRegion
    ) -> None:
        self.graph, self.needs, self.outputs = graph, graph.inputs, graph.outputs
        self._name, self._careful, self._failures = name, assumed._replace(takes_shortcuts=False), 0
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

    def write(self, listing: Listing) -> None:
        if isinstance(self._quick, Region):
            self._quick.write(listing, self, f"{listing.name(self)}._quick")
        else:
            listing.add(listing.running(self))

    @cached_property
    def _careful_steps(self) -> list[Step]:
        return [
            _planned(part, self._name, self._careful)
            if isinstance(part, Graph)
            else KernelStep(part)
            for part in pipeline.steps(self.graph, lambda node: not lets_zero_win(node))
        ]


class WeightedRegion:
    """A region that keeps what follows from its weights, for as long as those are the same."""

    def __init__(self, graph: Graph, region: Region, assumed: Assumptions) -> None:
        self.graph, self.needs, self.outputs = graph, graph.inputs, graph.outputs
        setup, self._unsteady = region.plan.setup, assumed._replace(steady=())
        assert setup is not None
        self._weights, self._kept = fetcher(setup.inputs), setup.outputs
        is_cheap = is_at_least(region.plan.cost, _CHEAP_SETUP * setup.cost)
        prepared = Prepared(Region(setup, is_one_off=True).results_for, is_cheap)
        self._parts: tuple[Prepared | None, Region] = prepared, region

    def run(self, environment: Environment) -> None:
        if not self.attempt(environment):
            run_again(self.graph.nodes, self.outputs, environment)

    def attempt(self, environment: Environment) -> bool:
        prepared, region = self._parts
        if prepared is None:
            return region.attempt(environment)
        if (results := prepared.results_for(self._weights(environment))) is not None:
            environment.update(zip(self._kept, results, strict=True))
        else:  # They change too often to pay.
            assumed = self._unsteady._replace(takes_shortcuts=region.plan.has_shortcuts)
            planned = plan_region(self.graph, host(), assumed)
            self._parts = None, (region := Region(planned, self.graph.nodes))
        return region.attempt(environment)


class Region:
    """A step that runs the plan for some nodes, with the GIL released.

    An output that the environment has already is computed in that array; see `can_overwrite`.
    """

    def __init__(self, plan: Plan, nodes: Sequence[Node] = (), *, is_one_off: bool = False) -> None:
        self.plan, self.needs, self.outputs = plan, tuple(plan.inputs), tuple(plan.outputs)
        self._nodes, self._is_one_off = nodes, is_one_off
        # A sparse input is there only for its lengths.
        self._arrays = [*(value for value in plan.inputs if not is_sparse(value)), *plan.outputs]
        self._fetch = fetcher(self._arrays)
        self._codes = code_of(_generated(plan.tasks))
        addresses = {
            task: (
                task.kernel if isinstance(task.kernel, Foreign) else self._codes[task.kernel]
            ).address
            for task in plan.tasks
        }
        self._tabulator = Tabulator(plan, self._arrays, addresses, pool.workers())
        self._stored = {*map(byte_size, self.outputs), *plan.shared.sizes}
        self._streamed = {byte_size(value) for node in nodes for value in node.outputs}
        self._axes = plan.axes(nodes)
        self.launch_for = functools.lru_cache(_REMEMBERED_SIZES)(self._launch_for)
        self._fixed = None if self._axes else self.launch_for()

    def can_overwrite(self, old: Value, new: Value) -> bool:
        return old in self.plan.overwritable_by(new)

    def run(self, environment: Environment) -> None:
        if not self.attempt(environment):
            run_again(self._nodes, self.outputs, environment)

    def write(self, listing: Listing, owner: Step | None = None, is_tried: str = "True") -> None:
        """Its `owner`, if it has one, sees to whatever is unusual."""
        otherwise = listing.running(owner or self)
        if self._fixed is None:
            listing.add(otherwise)
        else:
            self._fixed.write(listing, self._arrays, otherwise, is_tried)

    def results_for(self, inputs: Sequence[Any]) -> list[Any]:
        self.run(environment := dict(zip(self.needs, inputs, strict=True)))
        return [environment[value] for value in self.outputs]

    def attempt(self, environment: Environment) -> bool:
        """False if the sizes do not fit the plan, or a kernel's check fails."""
        launch = self._fixed or self.launch_for(
            *[environment[x].shape[axis] for x, axis in self._axes]
        )
        if launch is None:
            return False
        for value, make in zip(self.outputs, launch.makers):  # noqa: B905
            if value not in environment:
                environment[value] = make()
        return launch.run(self._fetch(environment))

    def _fits(self, measure: Callable[[Size], int]) -> bool:
        """If not, the nodes run one by one, and the first that is too large is refused at once."""
        stored, streamed = (max(map(measure, x), default=0) for x in (self._stored, self._streamed))
        most = max(stored, streamed // _MEMORIES_STREAMED)
        return not self._nodes or most <= memory_size()

    def _launch_for(self, *lengths: int) -> Launch | None:
        known: dict[Axis, int] = dict(zip(self._axes, lengths, strict=True))
        measure = functools.cache(lambda size: substitute(size, known.__getitem__))
        if not (self.plan.can_run(measure) and self._fits(measure)):
            return None
        table = self._tabulator.table(measure)
        outputs = [(tuple(map(measure, x.shape)), x.dtype) for x in self.outputs]
        return Launch(table, list(self._codes.values()), outputs, self._is_one_off)
