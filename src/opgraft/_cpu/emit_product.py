"""Code for a matrix product, and for packing its right operand.

A tile of the result stays in registers while a block of the right operand, one panel wide and
small enough for the second cache, is multiplied by single elements of the left operand. The left
operand is therefore read as it lies, whatever its strides.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from opgraft._codegen.kernels import Extent, Packing, Product
from opgraft._core.types import INT64
from opgraft._cpu.builder import Pointer, Register
from opgraft._cpu.kernel_function import KernelFunction
from opgraft._cpu.machine import Processor

_BLOCK_DEPTH = 1024  # Of the widest panel, that is 256 KB.
Masks = Sequence[Register | None]  # One for each vector across a panel; None if it is full.


def emit_product(product: Product, processor: Processor) -> KernelFunction:
    return _ProductEmitter(product, processor).emit()


class _ProductEmitter:
    def __init__(self, product: Product, processor: Processor) -> None:
        self.product, self.code = product, KernelFunction()
        self.lanes = processor.lanes(product.dtype)
        self.tile_rows = processor.register_tile(product.dtype, product.panel)[0]
        self.depth = self.code.size(product.depth)
        self.block = _BLOCK_DEPTH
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
            _across(code, code.size(product.width), product.panel, self.lanes, self._panel)
        return code

    def _panel(self, panel: Any, masks: Masks) -> None:
        code, (first, last) = self.code, self.rows
        # With a depth of 0 there is still one block, which writes the addend or zeros.
        stop = code.operand(self.depth, INT64).intrinsic("smax", 1)
        with code.loop(0, stop, self.block) as start:
            steps = start, code.smaller(start + self.block, self.depth)
            row = code.variable(first)
            for height in self.tile_rows, 2, 1:
                with code.while_(lambda height=height: row.value + height <= last):  # type: ignore[misc]
                    self._tile(row.value, height, panel, masks, steps)
                    row.value += height

    def _tile(self, row: Register, height: int, panel: Any, masks: Masks, steps: Any) -> None:
        product, code, lanes = self.product, self.code, self.lanes
        cells = [(i, j) for i in range(height) for j in range(len(masks))]
        sums = {cell: code.variable(0, product.dtype, lanes) for cell in cells}
        start, stop = steps
        a_row = self.a + code.offset([row, start], product.a[-2:])
        b_panel = self.b + code.offset([start, panel], product.b[-2:])
        with code.loop(0, stop - start) as step:
            a, b = (
                a_row + code.offset([step], product.a[-1:]),
                b_panel + code.offset([step], product.b[-2:]),
            )
            columns = [(b + j * lanes).load(lanes, mask) for j, mask in enumerate(masks)]
            for i in range(height):
                element = a[code.offset([i], product.a[-2:])].spread(lanes)
                for j, column in enumerate(columns):
                    sums[i, j].value = element.intrinsic("fmuladd", column, sums[i, j].value)

        def places(matrix: Pointer, strides: Sequence[Extent]) -> dict[tuple[int, int], Pointer]:
            corner = matrix + code.offset([row, panel * product.panel], strides[-2:])
            return {(i, j): corner + code.offset([i, j * lanes], strides[-2:]) for i, j in cells}

        def add(matrix: dict[tuple[int, int], Pointer], stride: Extent) -> None:
            for (i, j), place in matrix.items():
                sums[i, j].value += _load_strided(code, place, stride, lanes, masks[j])

        out = places(self.out, product.out)
        if product.addend is not None:
            with code.when(start.equals(0)):
                add(places(self.addend[0], product.addend), product.addend[-1])
        if not (isinstance(self.depth, int) and self.depth <= self.block):
            with code.when(start > 0):
                add(out, 1)
        for (i, j), place in out.items():
            place.store(sums[i, j].value, masks[j])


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
        emit(
            whole,
            [
                None if rest - j >= lanes else code.first_lanes(rest - j, lanes)
                for j in range(0, rest, lanes)
            ],
        )


def _load_strided(
    code: KernelFunction, first: Pointer, stride: Extent, lanes: int, mask: Register | None
) -> Register:
    if stride == 0:
        return first.load().spread(lanes)
    return (first if stride == 1 else first + code.lane_numbers(lanes) * code.size(stride)).load(
        lanes, mask
    )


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
                for lane, vector in enumerate(_transposed(square)):
                    (corner + lane * panel).store(vector)
        else:
            masks = [code.first_lanes(count - j, lanes) for j in range(0, panel, lanes)]
            with code.loop(0, depth) as step:
                for column, mask in zip(range(0, panel, lanes), masks, strict=True):
                    place = source + code.offset([step, start + column], packing.source[-2:])
                    (out + (step * panel + column)).store(
                        _load_strided(code, place, column_stride, lanes, mask)
                    )
    return code


def _transposed(square: list[Register]) -> list[Register]:
    """Swap the off-diagonal blocks, from the largest down to single elements."""
    lanes = len(square)
    size = lanes // 2
    while size:
        upper = [lane - size + lanes if lane & size else lane for lane in range(lanes)]
        for row in (row for row in range(lanes) if not row & size):
            one, other = square[row], square[row + size]
            square[row] = one.shuffled(upper, other)
            square[row + size] = one.shuffled([lane + size for lane in upper], other)
        size //= 2
    return square
