"""Complex arithmetic as real arithmetic on the halves of each number."""

from __future__ import annotations

from typing import Any

import numpy

from opgraft._loops.expressions import Apply, Constant, Expr, Load, constant
from opgraft._loops.statements import Store, Sweep
from opgraft._ops import elementwise as ops
from opgraft._ops.complex_parts import split


def in_reals(expr: Expr, known: dict[Expr, Any]) -> Any:
    """An expression, or two for a complex one. NotImplemented if some op has no such form."""
    if expr not in known:
        parts = [in_reals(part, known) for part in expr.parts]
        is_lacking = any(part is NotImplemented for part in parts)
        known[expr] = NotImplemented if is_lacking else _of_parts(expr, parts)
    return known[expr]


def _of_parts(expr: Expr, parts: list[Any]) -> Any:
    if isinstance(expr, Apply) and expr.op is ops.stop_gradient:
        return parts[0]
    if expr.dtype.kind != "c" and not any(isinstance(part, tuple) for part in parts):
        return expr if tuple(parts) == expr.parts else expr.with_parts(parts)
    if isinstance(expr, Constant):
        half = numpy.finfo(expr.dtype).dtype
        return constant(expr.value.real, half), constant(expr.value.imag, half)
    if isinstance(expr, Load):
        return expr.with_parts(parts).halves()
    assert isinstance(expr, Apply)
    return split(expr.op, *parts, **expr.attrs)


def real_sweep(sweep: Sweep) -> Sweep:
    known: dict[Expr, Any] = {}
    stores: list[Store] = []
    for target, value, combine in sweep.stores:
        targets, values = in_reals(target, known), in_reals(value, known)
        pairs = (
            zip(targets, values, strict=True) if target.dtype.kind == "c" else [(targets, values)]
        )
        stores += (Store(*pair, combine) for pair in pairs)
    return Sweep(sweep.axes, stores, [in_reals(check, known) for check in sweep.checks])
