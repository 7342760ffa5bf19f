"""A plan with its sizes filled in, as the table that the driver walks."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy

from opgraft._codegen.kernels import Foreign
from opgraft._codegen.plan import Band, Plan, byte_size
from opgraft._codegen.tasks import Task
from opgraft._core.dim import Size, is_static
from opgraft._core.types import INT64
from opgraft._cpu.driver import ALIGNMENT, BandHeader, Place, TaskHeader
from opgraft._cpu.launch import Table
from opgraft._cpu.pool import Workers
from opgraft._graph.ir import Value

# In multiply-adds, as tasks state their costs.
_WORTH_A_THREAD = 1 << 18
_WORTH_A_CALL = 1 << 14
_LONGEST_CALL = 1 << 33  # Then a region returns to Python, which may have a Ctrl-C to raise.
_TILES_PER_THREAD = 16  # Enough to even out the load.
_LEAST_STUB = 4  # Rows. A register tile of so many is still nearly as quick as a whole one.
_SECOND_CACHE_BYTES = 128 * 1024  # What a long tile may keep there.
_PRIVATE_BYTES = 24 * 1024  # What a tile may keep in the first cache.

Measure = Callable[[Any], int]


class Tabulator:
    """Makes a plan's table for any sizes. What does not depend on them is worked out once."""

    def __init__(
        self, plan: Plan, arrays: Sequence[Value], addresses: Mapping[Task, int], workers: Workers
    ) -> None:
        """`arrays` are the region's inputs and outputs. To the driver, scratch is array 0."""
        self._workers = workers
        positions = {value: position for position, value in enumerate(arrays, 1)}
        slots = sorted(enumerate(plan.shared.sizes), key=lambda slot: not is_static(slot[1]))
        starts: dict[int, Size] = {}
        self._shared_bytes: Size = 0
        for slot, size in slots:
            starts[slot] = self._shared_bytes
            self._shared_bytes += _round_up(size, ALIGNMENT)

        @functools.cache
        def place(storage: Value) -> tuple[int, Size]:
            if storage in positions:
                return positions[storage], 0
            # In the middle of its slot, a thread's rows lie where its own did before.
            spare = plan.shared.sizes[slot := plan.shared.of[storage]] - byte_size(storage)
            return 0, starts[slot] + spare // (2 * ALIGNMENT) * ALIGNMENT

        bands = (band for band in plan.bands if band.rows != 0)
        self._bands = [_BandWords(band, place, addresses, workers.threads) for band in bands]
        used = {operand.storage for task in addresses for operand in task.operands}
        self._counts = [math.prod(value.shape) if value in used else 0 for value in arrays]
        self._most_operands = max((len(task.operands) for task in addresses), default=0)

    def table(self, measure: Measure) -> Table:
        calls: list[list[list[int]]] = [[]]  # The words of each band of each.
        private_bytes, most_threads, cost = 0, 1, 0
        for band in filter(None, (each.fixed or each.filled(measure) for each in self._bands)):
            rows, row_cost = band.rows, band.row_cost
            private_bytes = max(private_bytes, band.private_bytes)
            most_threads = max(most_threads, band.threads)
            for first in range(0, rows, band.stretch):
                if cost > _LONGEST_CALL:
                    calls.append([])
                    cost = 0
                end = min(first + band.stretch, rows)
                cost += (end - first) * row_cost
                calls[-1].append([first, end, *band.words])

        shared_bytes = measure(self._shared_bytes)
        scratch_bytes = shared_bytes + private_bytes * most_threads
        counts = [scratch_bytes, *map(measure, self._counts)]

        def words(own: list[list[int]]) -> Any:
            header = self._workers.address, len(counts), len(own), self._most_operands
            rest = itertools.chain((shared_bytes, private_bytes, most_threads > 1), counts, *own)
            return numpy.array([*header, *rest], INT64)

        return Table(list(map(words, calls)), scratch_bytes, most_threads > 1)


class _Filled(NamedTuple):
    rows: int
    row_cost: int
    stretch: int  # The most rows for one call.
    threads: int
    private_bytes: int
    words: list[int]  # From `TILE_ROWS` on.


class _BandWords:
    def __init__(
        self,
        band: Band,
        place: Callable[[Value], tuple[int, Size]],
        addresses: Mapping[Task, int],
        threads: int,
    ) -> None:
        self._band, self._threads = band, threads
        self._cost: Size = sum(task.cost for task in band.tasks)
        self._private: list[tuple[int, int]] = []  # The word of an offset, and its slot.
        self._words: list[Any] = []
        for task in band.tasks:
            rest: list[Size] = []
            for storage, offset, _, _ in task.operands:
                start = offset * storage.dtype.itemsize
                if (slot := band.private.of.get(storage)) is None:
                    array, first = place(storage)
                    rest += array, first + start, 0
                else:
                    word = len(self._words) + len(TaskHeader) + len(rest) + Place.OFFSET
                    self._private.append((word, slot))
                    rest += 0, start, byte_size(storage) // band.rows
            rest += _sizes(task)
            self._words += addresses[task], len(task.operands), len(TaskHeader) + len(rest), *rest
        self._varying = [(i, x) for i, x in enumerate(self._words) if not is_static(x)]
        sizes = band.rows, band.row_bytes, self._cost, *band.private.sizes
        self.fixed = self.filled(int) if is_static(*sizes) and not self._varying else None

    def filled(self, measure: Measure) -> _Filled | None:
        band, words = self._band, self._words[:]
        if not (rows := measure(band.rows)):
            return None
        row_cost = max(1, measure(self._cost))
        tile_rows, threads = _tiling(band, rows, row_cost, measure(band.row_bytes), self._threads)
        sizes = (_round_up(measure(size) * tile_rows, ALIGNMENT) for size in band.private.sizes)
        starts = list(itertools.accumulate(sizes, initial=0))
        for position, size in self._varying:
            words[position] = measure(size)
        for position, slot in self._private:
            words[position] += starts[slot]
        stretch = _round_up(_LONGEST_CALL // row_cost + 1, tile_rows * threads)
        head = tile_rows, threads, len(band.tasks), len(BandHeader) + len(words)
        return _Filled(rows, row_cost, stretch, threads, starts[-1], [*head, *words])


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
    header = [workers.address, 1 + arrays, 1, most_operands, 0, 0, threads > 1, *[0] * (1 + arrays)]
    return Table([numpy.array([*header, *band, *tasks], INT64)], 0, threads > 1)


def _sizes(task: Task) -> Sequence[Size]:
    if not isinstance(task.kernel, Foreign):
        return task.sizes
    padded = task.kernel.descriptor + bytes(-len(task.kernel.descriptor) % INT64.itemsize)
    return numpy.frombuffer(padded, INT64).tolist()


def _tiling(band: Band, rows: int, cost: int, row_bytes: int, available: int) -> tuple[int, int]:
    """How many rows, of that cost each, make a tile, and how many threads share the tiles."""
    threads = max(1, min(available, rows, cost * rows // _WORTH_A_THREAD))
    granule = max(task.granule for task in band.tasks)
    most = min(_PRIVATE_BYTES // (row_bytes or 1), rows // (threads * _TILES_PER_THREAD))
    least = max(_WORTH_A_CALL * len(band.tasks) // cost, *(task.appetite for task in band.tasks))
    target = _round_up(max(most, least, 1), granule)
    share = -(-rows // threads)
    # Splitting a share into two or three evens out little, and each part reads a product's panels.
    is_light = least > most and share * row_bytes <= _SECOND_CACHE_BYTES
    if share <= (3 * target if is_light and granule <= 2 * _LEAST_STUB else target + granule):
        return share, threads

    def tile_rows(count: int) -> int:
        return _round_up(-(-share // count), granule)

    # Rounding up leaves the last thread short. One tile fewer for each may even that out.
    count = -(-share // target)
    counts = (count, count - 1) if threads > 1 else (count,)
    count = min(counts, key=lambda count: count * tile_rows(count))
    # If the shares are exactly equal, a thread has the same rows in other bands too.
    is_even = rows % (threads * count * _LEAST_STUB) == 0 and granule <= 2 * _LEAST_STUB
    return share // count if is_even else tile_rows(count), threads


def _round_up(size: Any, multiple: int) -> Any:
    return (size + multiple - 1) // multiple * multiple
