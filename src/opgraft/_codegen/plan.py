"""The plan of a static region: its tasks, which of them run together, and where their data lives.

Tasks that have the same rows, and pass data to each other only within a row, form a band. A thread
takes a few rows through all of a band's tasks before it takes more. So what one task leaves for
the next stays in that core's cache, in a buffer just a few rows long, and threads wait for each
other only between bands. This is what fuses a product with its epilogue, or the steps of a softmax.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, field

from opgraft._codegen.epilogues import with_epilogues
from opgraft._codegen.fusion import Fused, fuse
from opgraft._codegen.kernels import Loop, Machine, Packing, can_fail, is_shortcut, only_moves
from opgraft._codegen.loops import loop_task
from opgraft._codegen.products import ProductWriter
from opgraft._codegen.statements import agenda_of
from opgraft._codegen.tasks import Task
from opgraft._codegen.work import Agenda, Assumptions, Multiplication
from opgraft._core.dim import Axis, Size, is_at_least, is_static
from opgraft._core.process.locks import cached_property
from opgraft._core.types import leaves
from opgraft._graph.ir import Graph, Node, Value, axes_in

_SMALL_PACKING = 1 << 17  # Bytes.


@dataclass
class Slots:
    """Stretches of scratch memory. Values whose lives do not overlap share one."""

    sizes: list[Size] = field(default_factory=list)  # In bytes.
    of: dict[Value, int] = field(default_factory=dict)
    _free: defaultdict[Size, list[int]] = field(default_factory=lambda: defaultdict(list))

    def take(self, value: Value, size: Size) -> None:
        """The free slot that fits best, or else the largest, which grows."""
        fixed = [n for n, slots in self._free.items() if slots and isinstance(n, int)]
        best = size
        if isinstance(size, int) and fixed:
            best = min((n for n in fixed if n >= size), default=max(fixed))
        if not self._free[best]:
            self._free[best].append(len(self.sizes))
            self.sizes.append(size)
        slot = self.of[value] = self._free[best].pop()
        self.sizes[slot] = best if is_at_least(best, size) else size

    def release(self, value: Value) -> None:
        self._free[self.sizes[self.of[value]]].append(self.of[value])


@dataclass(eq=False)
class Band:
    rows: Size
    tasks: list[Task] = field(default_factory=list)
    private: Slots = field(default_factory=Slots)  # Each thread's own; the sizes are for one row.

    @cached_property
    def row_bytes(self) -> Size:
        """How much of a row one task leaves in the cache for another."""
        users = Counter(value for task in self.tasks for value in _storages([task], by_rows=True))
        shared = (v for v, count in users.items() if count > 1 and v not in self.private.of)
        return sum(self.private.sizes) + sum(byte_size(value) // self.rows for value in shared)


@dataclass
class Plan:
    inputs: Sequence[Value]
    outputs: Sequence[Value]
    bands: list[Band]
    shared: Slots
    nonempty: Sequence[Size] = ()  # It may run only if these are at least 1.
    setup: Plan | None = None  # Computes some of the inputs, from others that seldom change.

    @property
    def tasks(self) -> list[Task]:
        return [task for band in self.bands for task in band.tasks]

    @property
    def cost(self) -> Size:
        return sum(task.rows * task.cost for task in self.tasks)

    @property
    def has_shortcuts(self) -> bool:
        return any(is_shortcut(task.kernel) for task in self.tasks)

    def axes(self, nodes: Sequence[Node]) -> list[Axis]:
        """The run-time lengths that its sizes are made of, given the nodes that it stands for."""
        shapes = [value.shape for value in (*self.inputs, *(node.output for node in nodes))]
        attrs = leaves([node.attrs for node in nodes if not node.is_fixed])
        return axes_in(itertools.chain(*shapes, attrs, *(task.sizes for task in self.tasks)))

    def can_run(self, measure: Callable[[Size], int]) -> bool:
        lengths = (n for value in (*self.inputs, *self.outputs) for n in value.shape)
        return all(measure(n) >= 0 for n in lengths) and all(measure(n) >= 1 for n in self.nonempty)

    def overwritable_by(self, new: Value) -> list[Value]:
        """Those whose memory `new` may share: one loop reads each element, then writes it."""
        if new not in self._users:
            return []
        task, *others = self._users[new]
        loop = task.kernel
        if not isinstance(loop, Loop) or loop.kept < len(loop.extents) or self._can_fail:
            return []
        places = defaultdict[Value, set[object]](set)
        for access in loop.accesses:
            at = task.operands[access.operand]
            places[at.storage].add((at.offset, access.strides))
        is_alone = {*others} <= {task} and len(places[new]) == 1
        return [
            old
            for old, own in places.items()
            if is_alone and own == places[new] and old is not new and old.type == new.type
            if {*self._users[old]} == {task}
        ]

    @cached_property
    def _users(self) -> dict[Value, list[Task]]:
        users: dict[Value, list[Task]] = {}
        for task in self.tasks:
            for operand in task.operands:
                users.setdefault(operand.storage, []).append(task)
        return users

    @cached_property
    def _can_fail(self) -> bool:
        """A region that fails is run again, which takes its inputs as they were."""
        return any(can_fail(task.kernel) for task in self.tasks)


def plan_region(region: Graph, machine: Machine, assumed: Assumptions) -> Plan:
    """With steady inputs, the tasks that need nothing else make a plan of their own."""
    steady = set(assumed.steady).intersection(region.inputs)
    agenda = agenda_of(region, machine, assumed._replace(steady=steady))
    tasks = _tasks(region, agenda)
    early = _steady_tasks(tasks, set(region.inputs) - steady, region.outputs) if steady else {}
    late = [task for task in tasks if task not in early]
    written = {x.storage for task in early for x in task.operands if x.is_written}
    kept = [value for value in _storages(late) if value in written]
    plan = _plan(_bands(late, agenda.overwritten), [*region.inputs, *kept], region.outputs)
    plan.nonempty = [size for size in agenda.nonempty if not is_static(size)]
    if kept:
        plan.setup = _setup(list(early), steady, kept)
    return plan


def _setup(tasks: Sequence[Task], weights: Container[Value], kept: Sequence[Value]) -> Plan:
    """In their own order, so that only one weight at a time takes scratch memory."""
    used = _storages(tasks)
    inputs, outputs = [x for x in used if x in weights], [x for x in kept if x in used]
    return _plan([Band(task.rows, [task]) for task in tasks], inputs, outputs)


def split_setup(plan: Plan) -> tuple[list[Plan], Plan]:
    """The parts that each just rearrange a large weight which nothing else reads, and the rest."""
    setup = plan.setup
    assert setup is not None
    weights, read_later = set(setup.inputs), _storages(plan.tasks)
    parts, taken = [], set[Task]()
    for weight in (x for x in setup.inputs if x not in read_later):
        tasks, reached = set[Task](), [weight]
        for value in reached:
            new = [task for task in setup._users[value] if task not in tasks]
            tasks.update(new)
            reached += (x for x in _storages(new) if x not in reached)
            if not all(only_moves(task.kernel) for task in new):
                break
        else:
            is_alone = len(weights.intersection(reached)) == 1
            if is_alone and not is_at_least(_SMALL_PACKING, byte_size(weight)):
                taken |= tasks
                parts.append(_setup([x for x in setup.tasks if x in tasks], weights, setup.outputs))
    return parts, _setup([x for x in setup.tasks if x not in taken], weights, setup.outputs)


def plan_in_order(region: Graph, machine: Machine) -> Plan:
    """A plan with a band for each task, and so with no memory that is private to a thread."""
    agenda = agenda_of(region, machine, Assumptions())
    tasks, external = _tasks(region, agenda), {*region.inputs, *region.outputs}
    scratch = [[v for v in _storages([task]) if v not in external] for task in tasks]
    bands = [Band(task.rows, [task]) for task in tasks]
    return Plan(region.inputs, region.outputs, bands, _slots(scratch, 1), agenda.nonempty)


def _storages(tasks: Iterable[Task], *, by_rows: bool = False) -> Iterable[Value]:
    operands = (operand for task in tasks for operand in task.operands)
    return dict.fromkeys(each.storage for each in operands if each.by_rows or not by_rows)


def _steady_tasks(
    tasks: Sequence[Task], varying: set[Value], outputs: Sequence[Value]
) -> dict[Task, None]:
    """The tasks that touch no memory whose contents vary, or belong to one run."""
    varying, steady = varying.union(outputs), dict.fromkeys(tasks)
    while True:  # A task that writes a part of some memory takes with it those that wrote the rest.
        count = len(steady)
        for task in list(steady):
            storages = _storages([task])
            is_fixed = is_static(task.rows, *task.sizes, *map(byte_size, storages))
            if can_fail(task.kernel) or not is_fixed or not varying.isdisjoint(storages):
                varying.update(operand.storage for operand in task.operands if operand.is_written)
                del steady[task]
        if len(steady) == count:
            return steady


def _plan(bands: list[Band], inputs: Sequence[Value], outputs: Sequence[Value]) -> Plan:
    external = {*inputs, *outputs}
    homes: dict[Value, Band | None] = {}  # The one band that uses a value, if it does so by rows.
    for band in bands:
        for operand in (operand for task in band.tasks for operand in task.operands):
            is_home = operand.by_rows and homes.get(operand.storage, band) is band
            homes[operand.storage] = band if is_home else None

    def scratch(tasks: Iterable[Task], home: Band | None) -> list[Value]:
        return [v for v in _storages(tasks) if v not in external and homes[v] is home]

    for band in bands:
        band.private = _slots([scratch([task], band) for task in band.tasks], band.rows)
    return Plan(inputs, outputs, bands, _slots([scratch(band.tasks, None) for band in bands], 1))


def byte_size(value: Value) -> Size:
    return math.prod(value.shape) * value.dtype.itemsize


def _tasks(region: Graph, agenda: Agenda) -> list[Task]:
    tasks, groups, machine = [], fuse(agenda.work, set(region.outputs)), agenda.machine
    groups = with_epilogues(groups, region.outputs, agenda.overwritten)
    multiplications = (each for each in groups if isinstance(each, Multiplication))
    products = ProductWriter(agenda, multiplications)
    rows: dict[Value, Size] = {}  # In how many rows each storage was written.
    for group in groups:
        if isinstance(group, Fused):
            own = [loop_task(group.in_rows_like(rows), machine, agenda.takes_shortcuts)]
        else:
            own = [group] if isinstance(group, Task) else products.tasks(group)
        for task in own:
            rows.update((x.storage, task.rows) for x in task.operands if x.is_written and x.by_rows)
        tasks += own
    return _with_early_packing([task for task in tasks if task.rows != 0])


def _with_early_packing(tasks: Sequence[Task]) -> list[Task]:
    """Packing a small matrix as soon as it is there keeps that from cutting a band in two."""
    written: dict[Value, int] = {}
    places: dict[Task, int] = {}
    for position, task in enumerate(tasks):
        places[task] = position
        if isinstance(task.kernel, Packing):
            packed, source = (operand.storage for operand in task.operands)
            if is_at_least(_SMALL_PACKING, byte_size(packed)):
                places[task] = written.get(source, -1)
        written.update((x.storage, position) for x in task.operands if x.is_written)
    return sorted(tasks, key=places.__getitem__)


def _bands(tasks: Sequence[Task], overwritten: Container[Value]) -> list[Band]:
    """Put each task in the latest band with its rows, if its operands are ready there.

    Tasks that write to one storage write separate parts of it, unless it is `overwritten`.
    """
    bands: list[Band] = []
    latest: dict[Size, int] = {}
    written = defaultdict[Value, list[tuple[int, bool]]](list)  # Where, and if by rows.
    for task in tasks:
        position = latest.get(task.rows)
        if position is None or not all(
            where < position or (where == position and by_rows and operand.by_rows)
            for operand in task.operands
            if operand.storage in overwritten or not operand.is_written
            for where, by_rows in written[operand.storage]
        ):
            position = latest[task.rows] = len(bands)
            bands.append(Band(task.rows))
        bands[position].tasks.append(task)
        for operand in task.operands:
            if operand.is_written:
                written[operand.storage].append((position, operand.by_rows))
    return bands


def _slots(steps: Sequence[Sequence[Value]], rows: Size) -> Slots:
    """Slots for the values that each of some steps uses."""
    last_uses = {value: step for step, values in enumerate(steps) for value in values}
    slots = Slots()
    for step, values in enumerate(steps):
        for value in values:
            if value not in slots.of:
                slots.take(value, byte_size(value) // rows)
        for value in values:
            if last_uses[value] == step:
                slots.release(value)
    return slots
