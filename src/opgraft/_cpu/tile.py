"""The register tile that products and convolutions accumulate in."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from opgraft._codegen.kernels import Epilogue, Extent, Source
from opgraft._core.types import DType
from opgraft._cpu.builder import Pointer, Register, Variable
from opgraft._cpu.epilogue import finished
from opgraft._cpu.kernel_function import FAILED, KernelFunction

Masks = Sequence[Register | None]  # One for each vector across a panel; None if it is full.
_ROUND_BYTES, _LINE_BYTES = 256, 64  # Of a panel for a round of its loop, and of the cache.
_SHORT = 4  # Rows. Such a tile only mops up, so its code is kept small.


class Tile:
    """A few rows of one panel of sums, which start at 0."""

    def __init__(
        self, code: KernelFunction, dtype: DType, lanes: int, height: int, masks: Masks
    ) -> None:
        self.code, self.dtype, self.lanes, self.masks = code, dtype, lanes, masks
        self._round = max(1, _ROUND_BYTES // (len(masks) * lanes * dtype.itemsize))  # Steps.
        self.rows = [[code.variable(0, dtype, lanes) for _ in masks] for _ in range(height)]

    def accumulate(
        self, elements: Sequence[Pointer], columns: Pointer, *, is_padded: bool = False
    ) -> None:
        """Add the outer product of an element for each row and a panel's width of `columns`."""
        vectors = [
            (columns + j * self.lanes).load(self.lanes, None if is_padded else mask)
            for j, mask in enumerate(self.masks)
        ]
        for place, row in zip(elements, self.rows, strict=True):
            element = place.load().spread(self.lanes)
            for vector, total in zip(vectors, row, strict=True):
                total.value = element.intrinsic("fmuladd", vector, total.value)

    def steps(self, count: Any, ahead: Callable[[Register], None] | None = None) -> Iterator[Any]:
        """A loop's counter. A full tile takes several steps a round, with one call of `ahead`."""
        code, is_full = self.code, len(self.rows) > _SHORT
        several = self._round if is_full else 1
        whole = count - count % several
        with code.loop(0, whole, several) as first:
            if ahead is not None and is_full:
                ahead(first)
            yield from (first + k for k in range(several))
        if several > 1 and not (isinstance(count, int) and whole == count):
            with code.loop(whole, count) as step:
                yield step

    def look_ahead(self, upcoming: Pointer, turn: Any, steps: Any, step: Any) -> None:
        """Ask for one line of the next panel. The first few tiles, by `turn`, cover all of it."""
        turns = _ROUND_BYTES // _LINE_BYTES
        position = self.code.smaller(turn, turns - 1) * steps + step
        (upcoming + position * (len(self.masks) * self.lanes // turns)).prefetch(level=2)

    def look_beside(self, upcoming: Pointer, turn: Any, stride: Any, step: Any) -> None:
        """Likewise for a panel whose steps lie so far apart."""
        turns = _ROUND_BYTES // _LINE_BYTES
        line, across = turn & turns - 1, max(1, turns // self._round)
        column = line % across * (_LINE_BYTES // self.dtype.itemsize)
        (upcoming + ((step + line / across) * stride + column)).prefetch(level=2)

    def look_below(self, rows: Pointer, step: Any) -> None:
        """Ask for one round's share of a later tile's rows, which follow each other."""
        height, line = len(self.rows), _LINE_BYTES // self.dtype.itemsize
        for offset in range(0, self._round * height, line):
            (rows + (step * height + offset)).prefetch()

    def ask_for(self, rows: Sequence[Pointer], *, to_write: bool = False) -> None:
        """Ask early for what is needed last. Another core may have to give those lines up."""
        step = _LINE_BYTES // self.dtype.itemsize
        for first, column in itertools.product(rows, range(0, len(self.masks) * self.lanes, step)):
            (first + column).prefetch(to_write=to_write)

    def add(self, rows: Sequence[Pointer], stride: Extent = 1) -> None:
        for total, place, mask in self._cells(rows, stride):
            total.value += load_strided(self.code, place, stride, self.lanes, mask)

    def fail_on_nan(self) -> None:
        """A sum has a NaN if any of its terms has. One that arises otherwise costs only time."""
        columns = zip(*([total.value for total in row] for row in self.rows), strict=True)
        sums = (functools.reduce(operator.add, column) for column in columns)
        tests = (
            x.differs(x) if mask is None else x.differs(x) & mask
            for x, mask in zip(sums, self.masks, strict=True)
        )
        with self.code.when(functools.reduce(operator.or_, tests).folded(operator.or_)):
            self.code.finish(FAILED)

    def finish(self, epilogue: Epilogue, pixels: Sequence[Any], channel: Any) -> None:
        """Given the offset of each row in the result, and the first column's channel."""

        def place_of(source: Source, offset: Any, column: int) -> Pointer:
            first = self.code.operand_at(source.operand, self.dtype)
            return first + (offset if source.is_by_pixel else channel) + column

        for j, mask in enumerate(self.masks):
            for offset, row in zip(pixels, self.rows, strict=True):
                at = functools.partial(place_of, offset=offset, column=j * self.lanes)
                row[j].value = finished(row[j].value, epilogue, at, mask)

    def store(self, rows: Sequence[Pointer]) -> None:
        for total, place, mask in self._cells(rows, 1):
            place.store(total.value, mask)

    def _cells(
        self, rows: Sequence[Pointer], stride: Extent
    ) -> Iterator[tuple[Variable, Pointer, Register | None]]:
        for first, row in zip(rows, self.rows, strict=True):
            for j, (total, mask) in enumerate(zip(row, self.masks, strict=True)):
                yield total, first + self.code.offset([j * self.lanes], [stride]), mask


def masks_for(code: KernelFunction, width: int, lanes: int) -> Masks:
    rests = range(width, 0, -lanes)
    return [None if rest >= lanes else code.first_lanes(rest, lanes) for rest in rests]


def in_panel(
    code: KernelFunction, number: Register, width: int, panel: int, emit: Callable[[int], None]
) -> None:
    """Emit the work on one panel of a fixed width. `emit` gets how many columns that has."""
    whole, rest = divmod(width, panel)
    for condition, columns in (number < whole, whole and panel), (number >= whole, rest):
        if columns:
            with code.when(condition):
                emit(columns)


def load_strided(
    code: KernelFunction, first: Pointer, stride: Extent, lanes: int, mask: Any
) -> Register:
    if stride == 0:
        return first.load().spread(lanes)
    places = first if stride == 1 else first + code.lane_numbers(lanes) * code.size(stride)
    return places.load(lanes, mask)
