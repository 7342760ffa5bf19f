"""Classic elementwise operators. A result keeps its operands' dtype, a comparison's too."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.op import BUILT_IN
from opgraft._core.types import BOOL, as_dtype
from opgraft._frontend.numeric.creation import copied
from opgraft._frontend.numeric.elementwise import elementwise
from opgraft._frontend.promotion import Numeric, as_float, promoted, result_type
from opgraft._frontend.table import classic
from opgraft._ops import elementwise as ops
from opgraft._ops import nn

Compute = Callable[..., Array]


def _unary(compute: Compute, *names: str, also: str = "", on_floats: bool = True) -> None:
    def function(data: Array) -> Array:
        return compute(as_float(data) if on_floats else data)

    function.__doc__ = f"`{names[0]}` of each element."
    classic(*names, also=also)(function)


_ON_FLOATS = """sqrt cbrt reciprocal exp expm1 log log2 log10 log1p sin cos tan sinh cosh tanh
    arcsin arccos arctan arcsinh arccosh arctanh"""
for _name in _ON_FLOATS.split():
    _unary(BUILT_IN[_name], _name)
for _name in ["erf", "erfinv", "gamma", "gammaln", "sigmoid"]:
    _unary(BUILT_IN[_name], _name, also=f"npx.{_name}")
for _name in ["negative", "square", "sign", "floor", "ceil", "trunc"]:
    _unary(BUILT_IN[_name], _name, on_floats=False)
_unary(ops.absolute, "abs", on_floats=False)
_unary(nn.relu, "relu", also="npx.relu", on_floats=False)
_unary(copied, "_copy", "identity", on_floats=False)
_unary(ops.stop_gradient, "BlockGrad", "stop_gradient", also="npx.stop_gradient", on_floats=False)


def arithmetic(compute: Compute, lhs: Numeric, rhs: Numeric) -> Array:
    """A classic binary operation. A whole scalar such as 2.0 leaves an integer array integer."""
    if any(type(x) is Array and x.dtype.kind in "iu" for x in (lhs, rhs)):
        lhs, rhs = (int(x) if type(x) is float and x.is_integer() else x for x in (lhs, rhs))
    return elementwise(compute, result_type, lhs, rhs)


def _divide(x: Numeric, y: Numeric) -> Array:
    if result_type(x, y).kind in "fc":
        return ops.divide(x, y)
    return ops.floor_divide(x - ops.fmod(x, y), y)  # Integers divide as in C, towards zero.


def _truth(test: Compute) -> Compute:
    return lambda x, y: ops.astype(test(x, y), result_type(x, y))


def _logic(op: Compute) -> Compute:
    def truth(x: Numeric) -> Any:
        return ops.astype(x, BOOL) if type(x) is Array else bool(x)

    return _truth(lambda x, y: op(truth(x), truth(y)))


def _binary(compute: Compute, name: str, aliases: str, scalar: str, reflected: str = "") -> None:
    """Define an operation on two arrays, and MXNet's operators for it on an array and a scalar."""

    def function(lhs: Numeric, rhs: Numeric) -> Array:
        return arithmetic(compute, lhs, rhs)

    def with_scalar(data: Array, scalar: float, is_int: bool = False) -> Array:
        return arithmetic(compute, data, scalar)

    def of_scalar(data: Array, scalar: float, is_int: bool = False) -> Array:
        return arithmetic(compute, scalar, data)

    function.__doc__ = f"`{name}` of each pair of elements, with broadcasting."
    # MXNet has a second operator for equal shapes, and libraries tell the two apart by name.
    plain = [alias for alias in aliases.split() if not alias.startswith("broadcast_")]
    classic(f"broadcast_{name}", *set(aliases.split()).difference(plain))(function)
    classic(*sorted(plain, key=lambda alias: not alias.startswith(("elemwise_", "_"))))(function)
    classic(f"_{scalar}_scalar")(with_scalar)
    if reflected:
        classic(f"_{reflected}_scalar")(of_scalar)


_binary(ops.add, "add", "broadcast_plus elemwise_add add _plus", "plus")
_binary(ops.subtract, "sub", "broadcast_minus elemwise_sub subtract _minus", "minus", "rminus")
_binary(ops.multiply, "mul", "elemwise_mul multiply _mul", "mul")
_binary(_divide, "div", "elemwise_div divide true_divide _div", "div", "rdiv")
_binary(ops.remainder, "mod", "modulo _mod", "mod", "rmod")
_binary(ops.power, "power", "power pow _power", "power", "rpower")
_binary(ops.maximum, "maximum", "maximum _maximum", "maximum")
_binary(ops.minimum, "minimum", "minimum _minimum", "minimum")
for _name, _op in {
    "equal": ops.equal,
    "not_equal": ops.not_equal,
    "greater": ops.greater,
    "greater_equal": ops.greater_equal,
    "lesser": ops.less,
    "lesser_equal": ops.less_equal,
}.items():
    _binary(_truth(_op), _name, f"{_name} _{_name}", _name)
for _name in "and", "or", "xor":
    _logical = f"logical_{_name}"
    _binary(_logic(BUILT_IN[f"bitwise_{_name}"]), _logical, f"{_logical} _{_logical}", _logical)


@classic("Cast", "cast", also="npx.cast")
def cast(data: Array, dtype: Any) -> Array:
    """`data` converted to `dtype`."""
    return ops.cast(data, dtype=as_dtype(dtype))


@classic()
def clip(data: Array, a_min: float, a_max: float) -> Array:
    """`data` limited to an interval."""
    return arithmetic(ops.minimum, arithmetic(ops.maximum, data, a_min), a_max)


@classic("add_n", "ElementWiseSum", also="npx.add_n")
def add_n(*args: Array, num_args: int | None = None) -> Array:
    """The sum of arrays of one shape."""
    if not args or any(x.actual_shape != args[0].actual_shape for x in args):
        raise ArgumentError("give one or more arrays, all of the same shape")
    return functools.reduce(ops.add, promoted(*args)) if len(args) > 1 else copied(args[0])
