"""Work that only some lanes need, skipped when there are none."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from opgraft._core.types import FLOAT64, INT64
from opgraft._cpu.builder import POINTER, Function, Pointer, Register

_OfScalars = Callable[..., Sequence[Register]]


def all_mended(
    usual: Sequence[Register], is_rare: Register, mend: Callable[[], Sequence[Register]]
) -> list[Register]:
    """`usual`, but what `mend` gives in the rare lanes."""
    code = is_rare.code
    results = [code.variable(each, each.dtype) for each in usual]
    with code.rarely(is_rare.any()):
        for result, old, new in zip(results, usual, mend(), strict=True):
            result.value = is_rare.select(new, old)
    return [result.value for result in results]


def mended(usual: Register, is_rare: Register, mend: Callable[[], Register]) -> Register:
    return all_mended([usual], is_rare, lambda: [mend()])[0]


def either(
    x: Register,
    condition: Register,
    if_true: Callable[[], Register],
    if_false: Callable[[], Register],
) -> Register:
    """One of two functions of `x`, of which neither is rare."""
    code = x.code
    result = code.variable(x, x.dtype)
    with code.when(condition.any()):
        result.value = if_true()
    with code.when((~condition).any()):
        result.value = condition.select(result.value, if_false())
    return result.value


def mended_by_lane(
    usual: Sequence[Register], is_rare: Register, mend: _OfScalars, *operands: Register
) -> list[Register]:
    """As `all_mended`, by a function of float64 scalars that is given every lane in turn.

    A module has that function's code only once, so it may be long.
    """
    code, count = is_rare.code, is_rare.lanes or 1

    def called() -> list[Register]:
        rows = code.stack(FLOAT64, count * max(len(operands), len(usual)))
        for row, operand in enumerate(operands):
            rows[row * count] = operand
        code.call_helper(_helper(mend, len(operands)), rows.address, code.operand(count, INT64))
        return [(rows + row * count).load(is_rare.lanes) for row in range(len(usual))]

    return all_mended(usual, is_rare, called)


@functools.cache
def _helper(mend: _OfScalars, arity: int) -> Function:
    """It is given a row for each operand, and overwrites them with one for each result."""
    code = Function(mend.__name__, POINTER, INT64)
    rows, count = Pointer(code.parameters[0], FLOAT64), code.parameters[1]
    with code.loop(0, count) as lane:
        for row, result in enumerate(mend(*(rows[count * row + lane] for row in range(arity)))):
            rows[count * row + lane] = result
    return code
