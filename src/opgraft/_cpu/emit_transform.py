"""Code for the transforms of Winograd's convolution."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import cast

import numpy

from opgraft._codegen.kernels import Matrix, Source, Squares, Transform
from opgraft._core.types import FLOAT32
from opgraft._cpu.builder import Pointer, Register
from opgraft._cpu.epilogue import finished, pixel_operands
from opgraft._cpu.kernel_function import FAILED, KernelFunction
from opgraft._cpu.machine import Processor

_WIDEST_RANGE = 32  # Of a square's products over one of its pixels, in root mean squares.


def emit_transform(kernel: Transform, processor: Processor) -> KernelFunction:
    code, lanes, matrix = KernelFunction(), processor.lanes(FLOAT32), kernel.matrix
    lanes = min(lanes, kernel.channels)
    zeros, spare = code.constants(0, FLOAT32, kernel.channels), code.stack(FLOAT32, kernel.channels)
    with code.loop(code.begin * kernel.in_a_row, code.end * kernel.in_a_row) as number:
        square = code.unravel(number, [0, *kernel.counts])
        targets = _places(code, 0, kernel.target, square, len(matrix), spare)
        sources = _places(code, 1, kernel.source, square, len(matrix[0]), zeros)
        others = {
            operand: _places(code, operand, kernel.target, square, len(matrix), zeros)
            for operand in pixel_operands(kernel.epilogue)
        }
        check = _RangeCheck(code, len(matrix), lanes) if kernel.checks_results else None
        with code.loop(0, kernel.channels, lanes) as start:
            channel = code.smaller(start, kernel.channels - lanes)  # The last vector overlaps.
            halfway = []
            for i, row in enumerate(sources):
                halfway.append(_times(matrix, vectors := [(x + channel).load(lanes) for x in row]))
                if check is not None:
                    check.add_products(i, vectors)
            for j, column in enumerate(zip(*halfway, strict=True)):
                for i, result in enumerate(_times(matrix, column)):
                    at = functools.partial(_place_of, others, i, j, channel)
                    (targets[i][j] + channel).store(finished(result, kernel.epilogue, at))
                    if check is not None:
                        check.add_result(i, j, result)
        if check is not None:
            check.finish(lambda i, j: _is_inside(kernel.target, square, i, j))
    return code


def _place_of(
    squares: dict[int, list[list[Pointer]]], i: int, j: int, channel: Register, source: Source
) -> Pointer:
    code, operand = cast("KernelFunction", channel.code), source.operand
    first = squares[operand][i][j] if source.is_by_pixel else code.operand_at(operand, FLOAT32)
    return first + channel


class _RangeCheck:
    """Compares the squares of each pixel's results with those of the products that they come from.

    All pixels of a square share the rounding errors of its products. Those of a huge input would
    swamp a pixel whose window does not hold it, as an infinity or a NaN would.
    """

    def __init__(self, code: KernelFunction, side: int, lanes: int) -> None:
        self.code, self.lanes = code, lanes
        # Every input reaches the first or the last place of an axis, or all those between.
        self.watched = (0, 1, side + 1)
        self.products = code.variable(0, FLOAT32, lanes)
        self.pixels = {
            place: code.variable(0, FLOAT32, lanes) for place in numpy.ndindex(side, side)
        }

    def add_products(self, row: int, vectors: Sequence[Register]) -> None:
        for x in (vectors[column] for column in self.watched if row in self.watched):
            self.products.value = x.intrinsic("fmuladd", x, self.products.value)

    def add_result(self, row: int, column: int, x: Register) -> None:
        total = self.pixels[row, column]
        total.value = x.intrinsic("fmuladd", x, total.value)

    def finish(self, is_inside: Callable[[int, int], Register]) -> None:
        total = self.products.value.folded(operator.add)
        least = total * (1 / (len(self.watched) ** 2 * self.lanes * _WIDEST_RANGE**2))
        is_sound = total < math.inf
        for place, squares in self.pixels.items():
            is_sound &= (squares.value >= least).folded(operator.or_) | ~is_inside(*place)
        with self.code.when(~is_sound):
            self.code.finish(FAILED)


def _is_inside(squares: Squares, square: Sequence[Register], *within: int) -> Register:
    """Whether a place in a square of an image is a pixel of it."""
    assert squares.lengths is not None
    axes = zip(square[1:], squares.starts, within, squares.lengths, strict=True)
    down, across = (
        (index * squares.side + (start + own)).is_below(length)
        for index, start, own, length in axes
    )
    return down & across


def _places(
    code: KernelFunction,
    operand: int,
    squares: Squares,
    square: Sequence[Register],
    span: int,
    outside: Pointer,
) -> list[list[Pointer]]:
    corner = code.operand_at(operand, FLOAT32) + code.offset(square, squares.strides)

    def place(*within: int) -> Pointer:
        if squares.lengths is None:
            return corner + code.offset(within, squares.strides[3:])
        shifts = [start + index for start, index in zip(squares.starts, within, strict=True)]
        pixel = corner + code.offset(shifts, squares.strides[3:])
        return pixel.unless(~_is_inside(squares, square, *within), outside)

    return [[place(i, j) for j in range(span)] for i in range(span)]


def _times(matrix: Matrix, vectors: Sequence[Register]) -> list[Register]:
    results = []
    for row in matrix:
        terms = [pair for pair in zip(row, vectors, strict=True) if abs(pair[0]) > 1e-9]
        (factor, first), *rest = sorted(terms, key=lambda term: term[0] != 1)
        total = first if factor == 1 else first * factor
        for factor, vector in rest:
            total = vector.intrinsic("fmuladd", factor, total)
        results.append(total)
    return results
