"""Code that transposes, a square of vectors at a time."""

from __future__ import annotations

from contextlib import ExitStack

from opgraft._codegen.kernels import Transposition
from opgraft._cpu.builder import Register
from opgraft._cpu.kernel_function import KernelFunction
from opgraft._cpu.machine import Processor


def emit_transposition(kernel: Transposition, processor: Processor) -> KernelFunction:
    code, lanes = KernelFunction(), processor.lanes(kernel.dtype)
    across, along = kernel.target.index(1), kernel.source.index(1)
    sides = {axis: min(code.size(kernel.extents[axis]), lanes) for axis in (across, along)}
    with ExitStack() as loops:
        indices = []
        for axis, length in enumerate(map(code.size, kernel.extents)):
            steps = -(-length // lanes) if axis in sides else length
            step = loops.enter_context(code.loop(*((0, steps) if axis else (code.begin, code.end))))
            indices.append(
                code.smaller(step * lanes, length - sides[axis]) if axis in sides else step
            )
        target, source = (
            code.operand_at(position, kernel.dtype) + code.offset(indices, strides)
            for position, strides in enumerate((kernel.target, kernel.source))
        )
        step_across, step_along = code.size(kernel.source[across]), code.size(kernel.target[along])
        square = [(source + i * step_across).load(sides[along]) for i in range(sides[across])]
        widened = [row.shuffled(min(i, row.lanes - 1) for i in range(lanes)) for row in square]
        columns = transposed(widened + widened[-1:] * (lanes - len(square)))
        for i, column in enumerate(columns[: sides[along]]):
            (target + i * step_along).store(column.shuffled(range(sides[across])))
    return code


def transposed(square: list[Register]) -> list[Register]:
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
