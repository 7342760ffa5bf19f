"""Code for what a convolution does to its sums before it stores them."""

from __future__ import annotations

from collections.abc import Callable

import numpy

from opgraft._codegen.kernels import Epilogue, Source
from opgraft._cpu.arithmetic import compute
from opgraft._cpu.builder import Pointer, Register


def pixel_operands(epilogue: Epilogue) -> list[int]:
    return [x.detail.operand for x in epilogue if x.op == "load" and x.detail.is_by_pixel]


def finished(
    total: Register,
    epilogue: Epilogue,
    place_of: Callable[[Source], Pointer],
    mask: Register | None = None,
) -> Register:
    values: list[Register] = []
    for op, dtype, arguments, detail in epilogue:
        if op == "sum":
            values.append(total)
        elif op == "load":
            values.append(place_of(detail).load(total.lanes, mask))
        elif op == "constant":
            values.append(total.code.operand(numpy.frombuffer(detail, dtype).item(), dtype))
        else:
            values.append(compute(op, *(values[number] for number in arguments)))
    return values[-1] if values else total
