"""Code for a matrix product, and for packing its right operand.

A tile of the result stays in registers while a block of the right operand, one panel wide and
small enough for the second cache, is multiplied by single elements of the left operand. The left
operand is therefore read as it lies, unless each step would then touch another page.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from opgraft._codegen.kernels import Extent, Packing, Product
from opgraft._core.types import INT64
from opgraft._cpu.builder import Pointer, Register
from opgraft._cpu.emit_transposition import transposed
from opgraft._cpu.kernel_function import KernelFunction
from opgraft._cpu.machine import Processor
from opgraft._cpu.tile import Masks, Tile, load_strided, masks_for

Steps = tuple[Register, Register]  # The start and the end of a block, in depth.
_ROWS_AHEAD = 12
_SHALLOW = range(128)  # Such a panel is fetched too soon for asking ahead to pay.
_BLOCK_DEPTH = 1024  # Of the widest panel, that is 256 KB.
_GATHERED_DEPTH, _GATHERED_TILES, _GATHERED_BYTES = 256, 12, 24 << 10  # At most, on the stack.


def emit_product(product: Product, processor: Processor) -> KernelFunction:
    return _ProductEmitter(product, processor).emit()


class _ProductEmitter:
    def __init__(self, product: Product, processor: Processor) -> None:
        self.product, self.code = product, KernelFunction()
        self.lanes = processor.lanes(product.dtype)
        self.tile_rows = processor.register_tile(product.dtype, product.panel)[0]
        self.depth = self.code.size(product.depth)
        self.block = _GATHERED_DEPTH if product.gathers_left else _BLOCK_DEPTH
        if isinstance(self.depth, int) and self.depth:  # Blocks of equal depth leave no stub.
            self.block = -(-self.depth // -(-self.depth // self.block))

    def emit(self) -> KernelFunction:
        product, code = self.product, self.code
        with code.batch(product.batch, code.size(product.height)) as (indices, first, last):
            self.rows = first, last
            layouts = [product.out, product.a, product.b, *filter(None, [product.addend])]
            self.out, self.a, self.b, *self.addend = (
                code.operand_at(position, product.dtype) + code.offset(indices, strides)
                for position, strides in enumerate(layouts)
            )
            self.a_strides, width = product.a[-2:], code.size(product.width)
            if product.gathers_left:
                with self._gathering() as steps:
                    _across(code, width, product.panel, self.lanes, partial(self._block, steps))
            else:
                _across(code, width, product.panel, self.lanes, self._panel)
        return code

    @contextmanager
    def _blocks(self) -> Iterator[Steps]:
        # With a depth of 0 there is still one block, which writes the addend or zeros.
        with self.code.loop(0, self.code.larger(self.depth, 1), self.block) as start:
            yield start, self.code.smaller(start + self.block, self.depth)

    @contextmanager
    def _gathering(self) -> Iterator[Steps]:
        """A loop over blocks of `a`, each of which is copied to lie close together."""
        code, dtype, lanes, (begin, end) = self.code, self.product.dtype, self.lanes, self.rows
        fitting = _GATHERED_BYTES // (self.block * dtype.itemsize * self.tile_rows)
        most = min(fitting, _GATHERED_TILES) * self.tile_rows
        copy = code.stack(dtype, self.block * (pitch := -(-most // lanes) * lanes))
        with code.loop(begin, end, most) as first, self._blocks() as (start, stop):
            count, corner = code.smaller(most, end - first), copy + -(first + start * pitch)
            with code.loop(start, stop) as step, code.loop(0, count, lanes) as row:
                place = self.a + code.offset([first + row, step], self.a_strides)
                vector = place.load(lanes, code.first_lanes(count - row, lanes))
                (corner + (step * pitch + first + row)).store(vector)
            self.a, self.a_strides, self.rows = corner, (1, pitch), (first, first + count)
            yield start, stop

    def _panel(self, panel: Any, masks: Masks) -> None:
        with self._blocks() as steps:
            self._block(steps, panel, masks)

    def _block(self, steps: Steps, panel: Any, masks: Masks) -> None:
        code, (first, last) = self.code, self.rows
        row = code.variable(first)
        for height, fewest in (self.tile_rows, self.tile_rows), (4, 3), (2, 1):
            with code.while_(lambda fewest=fewest: row.value + fewest <= last):  # type: ignore[misc]
                # A short tile may repeat its last row, which saves code for odd heights.
                lowest = height if height == fewest else code.smaller(height, last - row.value)
                self._tile(row.value, [*range(height - 1), lowest - 1], panel, masks, steps)
                row.value += height

    def _tile(self, row: Register, rows: list[Any], panel: Any, masks: Masks, steps: Steps) -> None:
        product, code, lanes = self.product, self.code, self.lanes
        tile, (start, stop) = Tile(code, product.dtype, lanes, len(rows), masks), steps
        a_row = self.a + code.offset([row, start], self.a_strides)
        b_panel = self.b + code.offset([start, panel], product.b[-2:])

        is_far = product.depth not in _SHALLOW and product.b[-2] not in range(2 * product.panel + 1)

        def ahead(step: Register) -> None:
            turn = (row - self.rows[0]) / self.tile_rows
            if product.is_packed:
                tile.look_ahead(b_panel + (stop - start) * product.panel, turn, stop - start, step)
            elif is_far:
                tile.look_beside(b_panel + product.panel, turn, code.size(product.b[-2]), step)
            if self.a_strides == (product.depth, 1):  # Its rows follow each other.
                tile.look_below(a_row + self.depth * _ROWS_AHEAD, step)

        def rows_of(matrix: Pointer, strides: Sequence[Extent]) -> list[Pointer]:
            corner = matrix + code.offset([row, panel * product.panel], strides[-2:])
            return [corner + code.offset([i], strides[-2:]) for i in rows]

        tile.ask_for(out := rows_of(self.out, product.out), to_write=True)
        for step in tile.steps(stop - start, ahead):
            a = a_row + code.offset([step], self.a_strides[1:])
            elements = [a + code.offset([i], self.a_strides) for i in rows]
            columns = b_panel + code.offset([step], product.b[-2:])
            tile.accumulate(elements, columns, is_padded=product.is_packed)

        if product.fails_on_nan:
            tile.fail_on_nan()
        if product.addend is not None:
            with code.when(start.equals(0)):
                tile.add(rows_of(self.addend[0], product.addend), product.addend[-1])
        if not (isinstance(self.depth, int) and self.depth <= self.block):
            with code.when(start > 0):
                tile.add(out)
        tile.store(out)


def _across(
    code: KernelFunction, width: Any, panel: int, lanes: int, emit: Callable[[Any, Masks], None]
) -> None:
    """Emit the whole panels of a width in a loop, and then what is left over."""
    is_static = isinstance(width, int)
    whole, rest = width // panel if is_static else width / panel, width % panel
    if not is_static or whole:
        with code.loop(0, whole) as index:
            emit(index, [None] * (panel // lanes))
    if not is_static:
        with code.when(rest > 0):
            emit(whole, [code.first_lanes(rest - j, lanes) for j in range(0, panel, lanes)])
    elif rest:
        emit(whole, masks_for(code, rest, lanes))


def emit_packing(packing: Packing, processor: Processor) -> KernelFunction:
    """What pads the last panel and the last square is never part of a result."""
    code, lanes, panel = KernelFunction(), processor.lanes(packing.dtype), packing.panel
    depth, width = code.size(packing.depth), code.size(packing.width)
    depth_stride, column_stride = packing.source[-2:]
    panels = code.operand(width + panel - 1, INT64) / panel
    with (
        code.batch(packing.batch, panels) as (indices, first, last),
        code.loop(first, last) as number,
    ):
        out = code.operand_at(0, packing.dtype) + code.offset([*indices, number], packing.out)
        source = code.operand_at(1, packing.dtype) + code.offset(indices, packing.source)
        start, count = number * panel, code.smaller(panel, width - number * panel)
        if depth_stride == 1:
            with code.loop(0, count, lanes) as j, code.loop(0, depth, lanes) as step:
                mask = code.first_lanes(depth - step, lanes)
                columns = (code.smaller(start + j + lane, width - 1) for lane in range(lanes))
                square = [
                    (source + code.offset([step, c], packing.source[-2:])).load(lanes, mask)
                    for c in columns
                ]
                corner = out + (step * panel + j)
                for lane, vector in enumerate(transposed(square)):
                    (corner + lane * panel).store(vector)
        else:
            masks = [code.first_lanes(count - j, lanes) for j in range(0, panel, lanes)]
            with code.loop(0, depth) as step:
                for column, mask in zip(range(0, panel, lanes), masks, strict=True):
                    place = source + code.offset([step, start + column], packing.source[-2:])
                    (out + (step * panel + column)).store(
                        load_strided(code, place, column_stride, lanes, mask)
                    )
    return code
