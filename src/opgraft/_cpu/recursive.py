"""A native kernel for recursive filters, which keeps their state in registers."""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Sequence
from typing import Any

from opgraft._codegen.kernels import Argument
from opgraft._core.types import DType, TensorType
from opgraft._cpu import jit
from opgraft._cpu.builder import Pointer, Register, Variable
from opgraft._cpu.driver import KERNEL
from opgraft._cpu.kernel_function import FAILED, KernelFunction
from opgraft._cpu.machine import host


def recursive_filter(x: TensorType, order: int, sections: int) -> tuple[int, bytes]:
    """The `Op.entry` of `sosfilt`, or without `sections` that of `lfilter`."""
    sizes = struct.pack("2q", math.prod(x.shape[:-1]), x.shape[-1])
    return _compiled(x.dtype, order, sections)[KERNEL], sizes


@functools.cache
def _compiled(dtype: DType, order: int, sections: int) -> Any:
    code = KernelFunction()
    *tables, x, start, y, end = (code.operand_at(i, dtype) for i in range(5 if sections else 6))
    pairs = [(tables[0] + 6 * i, tables[0] + (6 * i + 3)) for i in range(sections)]
    filters = []
    for b, a in pairs or [(tables[0], tables[1])]:
        with code.when(a[0].differs(1) if sections else a[0].equals(0)):
            code.finish(FAILED)
        filters.append([_divided(each, a[0], order + 1) for each in (b, a)])
    count, length = len(filters) * order, code.size(Argument(1))
    with code.loop(0, code.size(Argument(0))) as row:
        state = [code.variable(start[row * count + i], dtype) for i in range(count)]
        with code.loop(row * length, (row + 1) * length) as time:
            value = x[time]
            for number, (forward, back) in enumerate(filters):
                value = _step(value, forward, back, state[number * order : (number + 1) * order])
            y[time] = value
        for i, each in enumerate(state):
            end[row * count + i] = each.value
    return jit.link([code], "recursive", host())


def _divided(table: Pointer, divisor: Register, count: int) -> list[Register]:
    return [table[i] / divisor for i in range(count)]


def _step(
    x: Register, b: Sequence[Register], a: Sequence[Register], state: Sequence[Variable]
) -> Register:
    y = state[0].value + b[0] * x
    for i, each in enumerate(state, 1):
        given = state[i].value + b[i] * x if i < len(state) else b[i] * x
        each.value = given - a[i] * y
    return y
