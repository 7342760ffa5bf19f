"""The elementwise ops that the CPU back end generates, each with NumPy's results."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

import numpy

from opgraft._core.types import BOOL, INT32, INT64, DType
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


def _prefer(
    is_better: Callable[[Register, Register], Register], x: Register, y: Register
) -> Register:
    """`x` if it is better or NaN, so that a NaN on either side comes through.

    Choosing by one comparison is one instruction. Against a constant, as in `relu`, that will do.
    """
    if y.number is not None and not math.isnan(y.number):
        is_worse = is_better(y, x) | x.equals(y) if y.number == 0 else is_better(y, x)
        return is_worse.select(y, x)
    chosen = is_better(x, y).select(x, y)
    return x.differs(x).select(x, chosen) if x.dtype.kind == "f" else chosen


def _maximum(x: Register, y: Register) -> Register:
    return _prefer(operator.gt, x, y)


def _minimum(x: Register, y: Register) -> Register:
    return _prefer(operator.lt, x, y)


def _sign(x: Register) -> Register:
    rest = x.differs(x).select(x, 0) if x.dtype.kind == "f" else x
    return (x > 0).select(1, (x < 0).select(-1, rest))


def _safe_divisor(y: Register) -> Register:
    """Dividing by 0 gives 0, and by -1 may overflow; the processor would trap on either."""
    return (y.equals(0) | y.equals(-1) if y.dtype.kind == "i" else y.equals(0)).select(1, y)


def _floor_divmod(x: Register, y: Register) -> tuple[Register, Register]:
    divisor = _safe_divisor(y)
    quotient, rest = x / divisor, x % divisor
    is_over = rest.differs(0) & ((rest ^ divisor) < 0)
    quotient = y.equals(divisor).select(is_over.select(quotient - 1, quotient), x * y)
    return quotient, is_over.select(rest + divisor, rest)


def _whole_power(x: Register, y: Register) -> Register:
    """By repeated squaring, which wraps as NumPy's does."""
    code = x.code
    result = code.variable(1, x.dtype, x.lanes)
    square, left = code.variable(x, x.dtype), code.variable(y, y.dtype)
    with code.while_(lambda: left.value.differs(0).any()):
        result.value *= (left.value & 1).equals(0).select(1, square.value)
        square.value *= square.value
        left.value >>= 1
    return result.value


def _zero_if_nan(result: Register, is_zero: Register) -> Register:
    return (is_zero & result.differs(result)).select(0, result)


def _is_infinite(x: Register) -> Register:
    return x.intrinsic("fabs").equals(math.inf)


def _fits(count: Register) -> Register:
    return (count >= 0) & (count < count.dtype.itemsize * 8)


def _intrinsic(name: str) -> Callable[..., Register]:
    return lambda x, *others: x.intrinsic(name, *others)


def _at_one_width(function: Callable[..., Register]) -> Callable[..., Register]:
    return lambda x, *others: function(*x.code.matched(x, *others))


def _filled(value: int, dtype: DType | None = None) -> Callable[..., Register]:
    return lambda x: x.code.operand(value, dtype or x.dtype, x.lanes)


def _unchanged(x: Register) -> Register:
    return x


# Each op, the kinds of dtype that it is generated for, and how.
_ROWS: list[tuple[str, str, Callable[..., Register]]] = [
    ("add", "iuf", lambda x, y: x + y),
    ("add", "b", lambda x, y: x | y),
    ("subtract", "iuf", lambda x, y: x - y),
    ("multiply", "iuf", lambda x, y: x * y),
    ("multiply", "b", lambda x, y: x & y),
    ("divide", "f", lambda x, y: x / y),
    ("times", "f", lambda x, y: _zero_if_nan(x * y, x.equals(0) | y.equals(0))),
    ("over", "f", lambda x, y: _zero_if_nan(x / y, x.equals(0) | _is_infinite(y))),
    ("negative", "iuf", lambda x: -x),
    ("square", "iuf", lambda x: x * x),
    ("reciprocal", "f", lambda x: 1 / x),
    ("floor_divide", "iu", lambda x, y: _floor_divmod(x, y)[0]),
    ("remainder", "iu", lambda x, y: _floor_divmod(x, y)[1]),
    ("fmod", "iu", lambda x, y: x % _safe_divisor(y)),
    ("power", "u", _at_one_width(_whole_power)),  # NumPy raises for a negative exponent.
    ("absolute", "f", _intrinsic("fabs")),
    ("absolute", "i", lambda x: (x < 0).select(-x, x)),
    ("absolute", "bu", _unchanged),
    ("sign", "iuf", _sign),
    ("conjugate", "iuf", _unchanged),
    ("real", "biuf", _unchanged),
    ("imag", "biuf", _filled(0)),
    ("maximum", "biuf", _maximum),
    ("minimum", "biuf", _minimum),
    # LLVM's ops put -0 below 0, where NumPy's take whichever comes last.
    ("greatest", "f", _intrinsic("maximum")),
    ("greatest", "biu", _maximum),
    ("least", "f", _intrinsic("minimum")),
    ("least", "biu", _minimum),
    ("equal", "biuf", lambda x, y: x.equals(y)),
    ("not_equal", "biuf", lambda x, y: x.differs(y)),
    ("less", "biuf", lambda x, y: x < y),
    ("less_equal", "biuf", lambda x, y: x <= y),
    ("is_below", "i", lambda x, length: x.is_below(length)),
    ("greater", "biuf", lambda x, y: x > y),
    ("greater_equal", "biuf", lambda x, y: x >= y),
    ("isnan", "biuf", lambda x: x.differs(x)),
    ("isinf", "f", _is_infinite),
    ("isinf", "biu", _filled(False, BOOL)),
    ("isfinite", "f", lambda x: x.intrinsic("fabs") < math.inf),
    ("isfinite", "biu", _filled(True, BOOL)),
    ("bitwise_and", "biu", lambda x, y: x & y),
    ("bitwise_or", "biu", lambda x, y: x | y),
    ("bitwise_xor", "biu", lambda x, y: x ^ y),
    ("invert", "biu", lambda x: ~x),
    ("left_shift", "iu", lambda x, n: _fits(n).select(x << n, 0)),
    (
        "right_shift",
        "iu",
        lambda x, n: _fits(n).select(x >> n, x >> (x.dtype.itemsize * 8 - 1) >> 1),
    ),
    ("where", "biuf", lambda condition, x, y: condition.select(x, y)),
    *((op, "f", _intrinsic(op)) for op in ("sqrt", "floor", "ceil", "trunc", "rint", "copysign")),
    *((op, "biu", _unchanged) for op in ("floor", "ceil", "trunc")),
    *((op, "f", _at_one_width(function)) for op, function in vecmath.FUNCTIONS.items()),
]
_OPS = {(op, kind): function for op, kinds, function in _ROWS for kind in kinds}
_IN_THE_EMITTER = ("identity", "cast", "wrap_positions")


def supports(op: str, dtype: DType) -> bool:
    """Whether `op` is generated when its last operand has this dtype."""
    if dtype.kind not in "biuf" or (dtype.kind == "f" and dtype.itemsize not in (4, 8)):
        return False
    return op in _IN_THE_EMITTER or (op, dtype.kind) in _OPS


def compute(op: str, *operands: Register) -> Register:
    """The operands may be vectors, scalars or both. The code may branch, and meets again."""
    return _OPS[op, operands[-1].dtype.kind](*operands)
