"""A plan with its sizes filled in, as the table that the driver walks."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy

from opgraft._codegen.kernels import Foreign
from opgraft._codegen.plan import Band, Plan, Slots, byte_size
from opgraft._codegen.tasks import Task
from opgraft._core.dim import Size
from opgraft._core.types import INT64
from opgraft._cpu.driver import ALIGNMENT, BandHeader, TaskHeader
from opgraft._cpu.launch import Table
from opgraft._cpu.pool import Workers
from opgraft._graph.ir import Value

# In multiply-adds, as tasks state their costs.
_WORTH_A_THREAD = 1 << 18
_WORTH_A_CALL = 1 << 14
_LONGEST_CALL = 1 << 33  # Then a region returns to Python, which may have a Ctrl-C to raise.
_TILES_PER_THREAD = 16  # Enough to even out the load.
_PRIVATE_BYTES = 24 * 1024  # What a tile may keep in the first cache.

Measure = Callable[[Size], int]


def tabulate(
    plan: Plan,
    arrays: Sequence[Value],
    addresses: Mapping[Task, int],
    measure: Measure,
    workers: Workers,
) -> Table:
    """`arrays` are the region's inputs and outputs. To the driver, scratch memory is array 0."""
    positions = {value: position for position, value in enumerate(arrays, 1)}
    *shared, shared_bytes = _offsets(plan.shared, measure, 1)
    calls: list[list[list[int]]] = [[]]  # The words of each band of each.
    private_bytes, most_threads, cost = 0, 1, 0
    bands = [(band, rows) for band in plan.bands if (rows := measure(band.rows))]
    for band, rows in bands:
        tile_rows, threads = _tiling(band, rows, measure, workers.threads)
        *private, size = _offsets(band.private, measure, tile_rows)
        private_bytes, most_threads = max(private_bytes, size), max(most_threads, threads)
        body: list[int] = []
        for task in band.tasks:
            places: list[int] = []
            for storage, offset, _, _ in task.operands:
                start = measure(offset) * storage.dtype.itemsize
                if storage in positions:
                    places += positions[storage], start, 0
                elif (slot := band.private.of.get(storage)) is not None:
                    places += 0, private[slot] + start, measure(byte_size(storage)) // rows
                else:
                    slot = plan.shared.of[storage]
                    # In the middle of its slot, a thread's rows lie where its own did before.
                    spare = measure(plan.shared.sizes[slot]) - measure(byte_size(storage))
                    margin = spare // (2 * ALIGNMENT) * ALIGNMENT
                    places += 0, shared[slot] + margin + start, 0
            rest = [*places, *_sizes(task, measure)]
            body += addresses[task], len(task.operands), len(TaskHeader) + len(rest), *rest
        row_cost, length = _row_cost(band, measure), len(BandHeader) + len(body)
        stretch = _round_up(_LONGEST_CALL // row_cost + 1, tile_rows * threads)
        for first in range(0, rows, stretch):
            if cost > _LONGEST_CALL:
                calls.append([])
                cost = 0
            end = min(first + stretch, rows)
            cost += (end - first) * row_cost
            calls[-1].append([first, end, tile_rows, threads, len(band.tasks), length, *body])

    scratch_bytes = shared_bytes + private_bytes * most_threads
    counts = [scratch_bytes, *(math.prod(map(measure, value.shape)) for value in arrays)]
    most_operands = max((len(task.operands) for task in addresses), default=0)

    def words(own: list[list[int]]) -> Any:
        header = workers.address, len(counts), len(own), most_operands, shared_bytes, private_bytes
        return numpy.array([*header, *counts, *itertools.chain(*own)], INT64)

    return Table(list(map(words, calls)), scratch_bytes, most_threads > 1)


def table_of_one(address: int, operands: int, rows: int, cost: int, workers: Workers) -> Table:
    """For a single kernel that is given whole arrays, which nothing checks."""
    threads = max(1, min(workers.threads, rows, cost // _WORTH_A_THREAD))
    return table_of_calls([(address, range(operands), ())], operands, workers, rows, threads)


def table_of_calls(
    calls: Sequence[tuple[int, Sequence[int], Sequence[int]]],
    arrays: int,
    workers: Workers,
    rows: int = 1,
    threads: int = 1,
) -> Table:
    """Likewise for several in turn: each an address, the positions of its arrays, and its sizes."""
    tasks: list[int] = []
    for address, positions, sizes in calls:
        rest = [*(word for position in positions for word in (position + 1, 0, 0)), *sizes]
        tasks += address, len(positions), len(TaskHeader) + len(rest), *rest
    band = [0, rows, max(1, -(-rows // threads)), threads, len(calls), len(BandHeader) + len(tasks)]
    most_operands = max(len(positions) for _, positions, _ in calls)
    header = [workers.address, 1 + arrays, 1, most_operands, 0, 0, *[0] * (1 + arrays)]
    return Table([numpy.array([*header, *band, *tasks], INT64)], 0, threads > 1)


def _sizes(task: Task, measure: Measure) -> list[int]:
    if not isinstance(task.kernel, Foreign):
        return list(map(measure, task.sizes))
    padded = task.kernel.descriptor + bytes(-len(task.kernel.descriptor) % INT64.itemsize)
    return numpy.frombuffer(padded, INT64).tolist()


def _offsets(slots: Slots, measure: Measure, rows: int) -> list[int]:
    """Where each slot starts, and then where the last ends."""
    sizes = (_round_up(measure(size) * rows, ALIGNMENT) for size in slots.sizes)
    return list(itertools.accumulate(sizes, initial=0))


def _row_cost(band: Band, measure: Measure) -> int:
    return max(1, sum(measure(task.cost) for task in band.tasks))


def _tiling(band: Band, rows: int, measure: Measure, available: int) -> tuple[int, int]:
    """How many rows make a tile, and how many threads share the tiles."""
    cost = _row_cost(band, measure)
    threads = max(1, min(available, rows, cost * rows // _WORTH_A_THREAD))
    granule = max(task.granule for task in band.tasks)
    most = min(
        _PRIVATE_BYTES // (measure(band.row_bytes) or 1), rows // (threads * _TILES_PER_THREAD)
    )
    least = max(_WORTH_A_CALL * len(band.tasks) // cost, *(task.appetite for task in band.tasks))
    target = _round_up(max(most, least, 1), granule)
    share = -(-rows // threads)
    if share <= target + granule:
        return share, threads

    def tile_rows(count: int) -> int:
        return _round_up(-(-share // count), granule)

    # Rounding up leaves the last thread short. One tile fewer for each may even that out.
    count = -(-share // target)
    counts = (count, count - 1) if threads > 1 else (count,)
    return tile_rows(min(counts, key=lambda count: count * tile_rows(count))), threads


def _round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple
