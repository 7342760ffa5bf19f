"""Code for the transforms of Winograd's convolution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from opgraft._codegen.kernels import Matrix, Squares, Transform
from opgraft._core.types import FLOAT32
from opgraft._cpu.builder import Pointer, Register
from opgraft._cpu.kernel_function import FAILED, KernelFunction
from opgraft._cpu.machine import Processor


def emit_transform(kernel: Transform, processor: Processor) -> KernelFunction:
    code, lanes, matrix = KernelFunction(), processor.lanes(FLOAT32), kernel.matrix
    lanes = min(lanes, kernel.channels)
    zeros, spare = code.constants(0, FLOAT32, kernel.channels), code.stack(FLOAT32, kernel.channels)
    nans = code.variable(0, FLOAT32, lanes)  # 0 times a result is 0, unless that is not finite.
    with code.loop(code.begin * kernel.in_a_row, code.end * kernel.in_a_row) as number:
        square = code.unravel(number, [0, *kernel.counts])
        targets = _places(code, 0, kernel.target, square, len(matrix), spare)
        sources = _places(code, 1, kernel.source, square, len(matrix[0]), zeros)
        with code.loop(0, kernel.channels, lanes) as start:
            channel = code.smaller(start, kernel.channels - lanes)  # The last vector overlaps.
            halfway = [_times(matrix, [(x + channel).load(lanes) for x in row]) for row in sources]
            for places, column in zip(
                zip(*targets, strict=True), zip(*halfway, strict=True), strict=True
            ):
                for place, result in zip(places, _times(matrix, column), strict=True):
                    (place + channel).store(result)
                    if kernel.must_be_finite:
                        nans.value = result.intrinsic("fmuladd", 0, nans.value)
    with code.when(nans.value.folded(lambda x, y: x + y).differs(0)):
        code.finish(FAILED)
    return code


def _places(
    code: KernelFunction, operand: int, squares: Squares, square: Any, span: int, outside: Pointer
) -> list[list[Pointer]]:
    corner = code.operand_at(operand, FLOAT32) + code.offset(square, squares.strides)

    def place(*within: int) -> Pointer:
        if squares.lengths is None:
            return corner + code.offset(within, squares.strides[3:])
        shifts = [start + index for start, index in zip(squares.starts, within, strict=True)]
        down, across = (
            (index * squares.side + shift).is_below(length)
            for index, shift, length in zip(square[1:], shifts, squares.lengths, strict=True)
        )
        return (corner + code.offset(shifts, squares.strides[3:])).unless(~(down & across), outside)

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
