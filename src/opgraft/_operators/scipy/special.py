"""The ufuncs of `scipy.special` that have derivatives. The others run as plain fallbacks."""

from __future__ import annotations

from collections.abc import Callable

from opgraft._arrays.promotion import Numeric, as_array, inexact, result_type
from opgraft._core.array import Array
from opgraft._core.op import Op, Rules
from opgraft._operators.numpy.elementwise import sinc
from opgraft._operators.table import Operator, register
from opgraft._ops.special import SPECIAL

# SciPy takes only one of their operands as complex, while an op gives them all one dtype.
_PARTLY_REAL = {
    SPECIAL[name]
    for name in ("hyp1f1", "hyp2f1", "iv", "ive", "jv", "kv", "polygamma", "yv", "zeta")
}


def _function(op: Op) -> Callable[..., Array]:
    def apply(*operands: Numeric) -> Array:
        dtype = inexact(result_type(*operands))
        if dtype.kind == "c" and op in _PARTLY_REAL:
            return NotImplemented
        return op(*(as_array(x, dtype) for x in operands))

    def unary(x: Numeric, /) -> Array:
        return apply(x)

    def binary(x1: Numeric, x2: Numeric, /) -> Array:
        return apply(x1, x2)

    def ternary(x1: Numeric, x2: Numeric, x3: Numeric, /) -> Array:
        return apply(x1, x2, x3)

    def quaternary(x1: Numeric, x2: Numeric, x3: Numeric, x4: Numeric, /) -> Array:
        return apply(x1, x2, x3, x4)

    assert isinstance(op.gradient, Rules)
    functions: list[Callable[..., Array]] = [unary, binary, ternary, quaternary]
    return functions[len(op.gradient.rules) - 1]


def _zeta(x: Numeric, q: Numeric | None = None) -> Array:
    """Hurwitz's function. Without `q` it is Riemann's, which SciPy computes in another way."""
    return NotImplemented if q is None else _function(SPECIAL["zeta"])(x, q)


_FUNCTIONS = {name: _function(op) for name, op in SPECIAL.items()} | {"sinc": sinc, "zeta": _zeta}
for _name, _compute in _FUNCTIONS.items():
    register(Operator(f"_special_{_name}", _compute), [f"special.{_name}"])
