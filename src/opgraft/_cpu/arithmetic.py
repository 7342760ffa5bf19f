"""The elementwise ops that the CPU back end generates, each with NumPy's results."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy

from opgraft._core.types import BOOL, FLOAT32, INT32, INT64, DType
from opgraft._cpu import vecmath
from opgraft._cpu.builder import Register


def cast(x: Register, dtype: DType) -> Register:
    source = x.dtype
    if dtype == source:
        return x
    if dtype == BOOL:
        return x.differs(0)
    if dtype.kind == "f":
        widening = "fpext" if dtype.itemsize > source.itemsize else "fptrunc"
        return x.converted({"f": widening, "i": "sitofp"}.get(source.kind, "uitofp"), dtype)
    if source.kind == "f":
        return cast(_truncated(x, dtype), dtype)
    if source != BOOL and dtype.itemsize == source.itemsize:
        return Register(x.code, x.name, dtype, x.lanes)
    if source != BOOL and dtype.itemsize < source.itemsize:
        return x.converted("trunc", dtype)
    return x.converted("sext" if source.kind == "i" else "zext", dtype)


def _truncated(x: Register, dtype: DType) -> Register:
    """A float as a signed integer that covers `dtype`. Out of range it is arbitrary, as in C."""
    whole = x.converted("fptosi", INT32 if numpy.can_cast(dtype, INT32) else INT64)
    return whole.like(f"freeze {whole}")


def _prefer(is_better: Register, x: Register, y: Register) -> Register:
    """`x` if it is better or NaN, so that a NaN on either side comes through."""
    return (is_better | x.differs(x) if x.dtype.kind == "f" else is_better).select(x, y)


def _sign(x: Register) -> Register:
    rest = x.differs(x).select(x, 0) if x.dtype.kind == "f" else x
    return (x > 0).select(1, (x < 0).select(-1, rest))


def _floor_divmod(x: Register, y: Register) -> tuple[Register, Register]:
    """Dividing by 0 gives 0, and by -1 may overflow; the processor would trap on either."""
    is_zero = y.equals(0)
    is_negation = y.equals(-1) if y.dtype.kind == "i" else is_zero
    divisor = (is_zero | is_negation).select(1, y)
    quotient, rest = x / divisor, x % divisor
    is_over = rest.differs(0) & ((rest ^ divisor) < 0)
    quotient = is_negation.select(-x, is_over.select(quotient - 1, quotient))
    return is_zero.select(0, quotient), is_over.select(rest + divisor, rest)


def _zero_if_nan(result: Register, is_zero: Register) -> Register:
    return (is_zero & result.differs(result)).select(0, result)


def _is_infinite(x: Register) -> Register:
    return x.intrinsic("fabs").equals(math.inf)


def _fits(count: Register) -> Register:
    return (count >= 0) & (count < count.dtype.itemsize * 8)


def _intrinsic(name: str) -> Callable[..., Register]:
    return lambda x, *others: x.intrinsic(name, *others)


def _extreme(name: str) -> Callable[..., Register]:
    """LLVM's op of this name puts -0 below 0, where NumPy's takes whichever comes last."""
    return lambda x, y: x.intrinsic(name, y) if x.dtype.kind == "f" else compute(name, x, y)


# Each op with the kinds of dtype that it is generated for.
_OPS: dict[str, tuple[str, Callable[..., Register]]] = {
    "add": ("iuf", lambda x, y: x + y),
    "subtract": ("iuf", lambda x, y: x - y),
    "multiply": ("iuf", lambda x, y: x * y),
    "divide": ("f", lambda x, y: x / y),
    "times": ("f", lambda x, y: _zero_if_nan(x * y, x.equals(0) | y.equals(0))),
    "over": ("f", lambda x, y: _zero_if_nan(x / y, x.equals(0) | _is_infinite(y))),
    "negative": ("iuf", lambda x: -x),
    "square": ("iuf", lambda x: x * x),
    "reciprocal": ("f", lambda x: 1 / x),
    "floor_divide": ("iu", lambda x, y: _floor_divmod(x, y)[0]),
    "remainder": ("iu", lambda x, y: _floor_divmod(x, y)[1]),
    "absolute": (
        "if",
        lambda x: x.intrinsic("fabs") if x.dtype.kind == "f" else (x < 0).select(-x, x),
    ),
    "sign": ("iuf", _sign),
    "maximum": ("biuf", lambda x, y: _prefer(x > y, x, y)),
    "minimum": ("biuf", lambda x, y: _prefer(x < y, x, y)),
    "greatest": ("biuf", _extreme("maximum")),
    "least": ("biuf", _extreme("minimum")),
    "equal": ("biuf", lambda x, y: x.equals(y)),
    "not_equal": ("biuf", lambda x, y: x.differs(y)),
    "less": ("biuf", lambda x, y: x < y),
    "less_equal": ("biuf", lambda x, y: x <= y),
    "is_below": ("i", lambda x, length: x.is_below(length)),
    "greater": ("biuf", lambda x, y: x > y),
    "greater_equal": ("biuf", lambda x, y: x >= y),
    "isnan": ("biuf", lambda x: x.differs(x)),
    "isinf": ("f", _is_infinite),
    "isfinite": ("f", lambda x: x.intrinsic("fabs") < math.inf),
    "bitwise_and": ("biu", lambda x, y: x & y),
    "bitwise_or": ("biu", lambda x, y: x | y),
    "bitwise_xor": ("biu", lambda x, y: x ^ y),
    "invert": ("biu", lambda x: ~x),
    "left_shift": ("iu", lambda x, n: _fits(n).select(x << n, 0)),
    "right_shift": (
        "iu",
        lambda x, n: _fits(n).select(x >> n, x >> (x.dtype.itemsize * 8 - 1) >> 1),
    ),
    "where": ("biuf", lambda condition, x, y: condition.select(x, y)),
    **{
        name: ("f", _intrinsic(name))
        for name in ("sqrt", "floor", "ceil", "trunc", "rint", "copysign")
    },
    **{
        name: ("f", getattr(vecmath, name))
        for name in ("exp", "expm1", "log", "log2", "log1p", "tanh", "erf")
    },
}
_IN_THE_EMITTER = ("identity", "cast", "wrap_positions")


def supports(op: str, dtype: DType) -> bool:
    if dtype.kind not in "biuf" or (dtype.kind == "f" and dtype.itemsize not in (4, 8)):
        return False
    if op in _IN_THE_EMITTER:
        return True
    return op in _OPS and dtype.kind in _OPS[op][0] and (op != "erf" or dtype == FLOAT32)


def compute(op: str, *operands: Register) -> Register:
    return _OPS[op][1](*operands)
