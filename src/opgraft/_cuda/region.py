"""A static region as a sequence of kernel launches. Products stay outside it, for cuBLAS."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import cupy
import numpy

from opgraft._codegen import support
from opgraft._codegen.convolutions import is_depthwise
from opgraft._codegen.kernels import Loop, can_fail
from opgraft._codegen.plan import Plan, plan_in_order
from opgraft._codegen.tasks import Task
from opgraft._core.device import accelerator, current_device
from opgraft._core.dim import Axis, Size, substitute
from opgraft._core.process import settings
from opgraft._core.storage import is_sparse
from opgraft._core.types import INT32, DType, Shape
from opgraft._cuda import emit
from opgraft._graph.interpret import run_again
from opgraft._graph.ir import Graph, Node, Value
from opgraft._graph.listing import Environment
from opgraft._ops.gather import scatter_add, scatter_along_axis
from opgraft._ops.linalg.products import matmul
from opgraft._passes import layout

_REMEMBERED_SIZES, _REMEMBERED_KERNELS = 256, 4096
_BUSY_THREADS = 1 << 17  # About as many as a large GPU runs at once.
_MOST_BLOCKS = 1 << 16
_WARP, _SECTOR = 32, 8  # Threads that run in step, and floats that memory delivers together.
_ALIGNMENT = 256


class _Machine:
    has_vectors = False
    supports = staticmethod(emit.supports)

    def lanes(self, dtype: DType) -> int:
        return 1

    def register_tile(self, dtype: DType, width: Any) -> tuple[int, int]:
        return 1, 1


def is_native(node: Node) -> bool:
    op = node.op
    if op is matmul or op.opaque:
        return False
    if op in (layout.conv, layout.conv_transposed, layout.conv_weight):
        weight = node.output if op is layout.conv_weight else node.inputs[1]
        if not is_depthwise(weight.shape, node.attrs["groups"]):
            return False
    if op in (scatter_add, scatter_along_axis) and not emit.has_atomic_addition(node.output.dtype):
        return False
    return support.is_native(node, _Machine())


def plan(graph: Graph, steady: Collection[Value] = ()) -> Plan:
    return plan_in_order(graph, _Machine())


def compiled(graph: Graph, name: str, steady: Collection[Value] = ()) -> Region:
    """A step for a graph of native nodes. It runs on the current device."""
    region = Region(graph)
    counts = f"{len(graph.nodes)} ops in {len(region.tasks)} CUDA kernels"
    settings.debug(1, lambda: f"{name}: a region of {counts}")
    return region


@functools.lru_cache(_REMEMBERED_KERNELS)
def _kernel(loop: Loop) -> Any:
    """NVRTC compiles it at its first launch, and CuPy keeps the result on disk."""
    return cupy.RawKernel(emit.source(loop), emit.NAME, emit.OPTIONS)


class _Launch(NamedTuple):
    kernel: Any
    blocks: int
    places: list[tuple[int, int]]  # Of each operand: which array, and how many bytes into it.
    numbers: list[Any]


class _Schedule(NamedTuple):
    """What a run does, for one set of run-time sizes."""

    shapes: list[Shape]  # Of the outputs.
    scratch_bytes: int
    launches: list[_Launch]


class Region:
    def __init__(self, graph: Graph) -> None:
        self.needs, self.outputs, self._nodes = graph.inputs, graph.outputs, graph.nodes
        self._plan = plan(graph)
        self.tasks, self._axes = self._plan.tasks, self._plan.axes(graph.nodes)
        # A sparse input is there only for its lengths.
        self._inputs = [value for value in graph.inputs if not is_sparse(value)]
        self._can_fail = any(can_fail(task.kernel) for task in self.tasks)
        self._schedule = functools.lru_cache(_REMEMBERED_SIZES)(self._prepare)

    def run(self, environment: Environment) -> None:
        gpu = accelerator(current_device())
        schedule = self._schedule(*[environment[x].shape[axis] for x, axis in self._axes])
        results = None if schedule is None else self._launch(schedule, environment)
        if results is None:
            run_again(self._nodes, self.outputs, environment, gpu.device)
        else:
            environment.update(zip(self.outputs, map(gpu.placed, results), strict=True))

    def _launch(self, schedule: _Schedule, environment: Environment) -> list[Any] | None:
        """The outputs, or None if a position was out of range. Only then does it wait."""
        inputs = [cupy.ascontiguousarray(environment[value].raw) for value in self._inputs]
        pairs = zip(schedule.shapes, self.outputs, strict=True)
        results = [cupy.empty(shape, value.dtype) for shape, value in pairs]
        scratch = cupy.empty(schedule.scratch_bytes, "uint8")
        failed = cupy.zeros(1, INT32) if self._can_fail else scratch
        addresses = [array.data.ptr for array in (*inputs, *results, scratch)]
        for kernel, blocks, places, numbers in schedule.launches:
            pointers = [numpy.int64(addresses[array] + offset) for array, offset in places]
            kernel((blocks,), (emit.BLOCK,), (*pointers, *numbers, failed))
        return None if self._can_fail and failed.item() else results

    def _prepare(self, *lengths: int) -> _Schedule | None:
        known: dict[Axis, int] = dict(zip(self._axes, lengths, strict=True))
        measure = functools.cache(lambda size: substitute(size, known.__getitem__))
        required = [
            task.sizes[extent.position]  # type: ignore[union-attr]
            for task in self.tasks
            for extent in task.kernel.required_extents  # type: ignore[union-attr]
        ]
        if not self._plan.can_run(measure) or 0 in map(measure, required):
            return None
        arrays, slots = [*self._inputs, *self.outputs], self._plan.shared
        padded = (-(-measure(size) // _ALIGNMENT) * _ALIGNMENT for size in slots.sizes)
        starts = list(itertools.accumulate(padded, initial=0))
        homes = {value: (position, 0) for position, value in enumerate(arrays)}
        homes.update((value, (len(arrays), starts[slot])) for value, slot in slots.of.items())
        launches = [_launch_of(task, homes, measure) for task in self.tasks]
        shapes = [tuple(map(measure, value.shape)) for value in self.outputs]
        return _Schedule(shapes, starts[-1], [each for each in launches if each.blocks])


def _launch_of(
    task: Task, homes: dict[Value, tuple[int, int]], measure: Callable[[Size], int]
) -> _Launch:
    loop, sizes = task.kernel, list(map(measure, task.sizes))
    assert isinstance(loop, Loop)
    extents = [n if isinstance(n, int) else sizes[n.position] for n in loop.extents]
    count = measure(task.rows) * math.prod(extents[: loop.kept])
    ways = _ways(count, math.prod(extents[loop.kept :]), emit.is_across(loop))
    places = [
        (array, start + measure(operand.offset) * operand.storage.dtype.itemsize)
        for operand in task.operands
        for array, start in [homes[operand.storage]]
    ]
    blocks = min(-(-count * ways // emit.BLOCK), _MOST_BLOCKS)
    return _Launch(_kernel(loop), blocks, places, list(map(numpy.int64, (*sizes, count, ways))))


def _ways(count: int, steps: int, is_across: bool) -> int:
    """How many threads share each of `count` reductions, so that all are busy and read together."""
    wanted = max(_BUSY_THREADS // max(count, 1), _WARP if is_across else 1)
    room = emit.BLOCK if is_across else emit.BLOCK // min(max(count, 1), _SECTOR)
    return 1 << (max(min(wanted, room, steps), 1).bit_length() - 1)
