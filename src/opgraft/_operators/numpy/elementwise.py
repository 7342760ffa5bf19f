"""NumPy's elementwise functions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy

from opgraft._arrays.comparison import EXACT_BESIDE, compared, is_outside
from opgraft._arrays.dialect import dialect
from opgraft._arrays.likes import DTypeLike
from opgraft._arrays.promotion import (
    Numeric,
    as_array,
    as_float,
    converted,
    inexact,
    promoted,
    result_type,
)
from opgraft._core.array import Array
from opgraft._core.device import Device
from opgraft._core.op import BUILT_IN
from opgraft._core.types import BOOL, FLOAT64, DType, as_dtype
from opgraft._core.views import view
from opgraft._operators.numpy.creation import copied
from opgraft._operators.table import numeric
from opgraft._ops import elementwise as ops
from opgraft._ops import nn

Typing = Callable[..., DType]  # The dtype to compute in, from the operands.
# Their results may be just the digits that rounding an integer to float32 would lose.
_CANCELLING = {ops.add, ops.subtract, ops.remainder, ops.fmod}


def _as_floats(*operands: Numeric) -> DType:
    return inexact(result_type(*operands))


def _arithmetic(*operands: Numeric) -> DType:
    """In dialect 2.0 an integer array meets a Python float in float64, as in NumPy."""
    dtype = result_type(*operands)
    if dialect.is_2 and dtype.kind == "f":
        kinds = {x.dtype.kind for x in operands if type(x) is Array}
        return FLOAT64 if kinds and "f" not in kinds else dtype
    return dtype


def _as_numbers(*operands: Numeric) -> DType:
    dtype = _arithmetic(*operands)
    return numpy.dtype("int8") if dtype == BOOL else dtype


def _as_booleans(*_operands: Numeric) -> DType:
    return BOOL


def elementwise(
    compute: Callable[..., Array], typing: Typing, *operands: Numeric, dtype: DTypeLike = None
) -> Array:
    """Apply an op in the dtype that `typing` chooses, or in `dtype`."""
    common = typing(*operands) if dtype is None else as_dtype(dtype)
    if not any(type(x) is Array for x in operands):
        operands = (as_array(operands[0], common), *operands[1:])
    elif common == BOOL:
        operands = tuple(x if type(x) is Array else bool(x) for x in operands)
    elif dtype is None and common.kind == "f" and compute in _CANCELLING:
        integers = (x.dtype for x in operands if type(x) is Array and x.dtype.kind in "iu")
        if any(each.itemsize >= common.itemsize for each in integers):
            return ops.astype(compute(*converted(operands, FLOAT64)), common)
    return compute(*converted(operands, common))


def _define(names: str, typing: Typing, compute: Callable[..., Array] | None = None) -> None:
    """Define functions by name; after an equals sign come other names for the same one."""
    for spellings in (entry.split("=") for entry in names.split()):
        ufunc = getattr(numpy, spellings[0])
        op = None if compute else BUILT_IN[spellings[0]]
        function = _function(ufunc, compute or BUILT_IN[spellings[0]], typing)
        is_plain = ufunc.nin == 1 or ufunc.__name__ in ("add", "subtract", "multiply", "divide")
        numeric(*spellings, shortcut=op if is_plain else None, shortcut_operands=ufunc.nin)(
            function
        )


def _function(
    ufunc: numpy.ufunc, compute: Callable[..., Array], typing: Typing
) -> Callable[..., Any]:
    # With nothing but scalars the result is NumPy's, as in MXNet.
    def unary(x: Numeric, *, dtype: DTypeLike = None) -> Array | numpy.generic:
        if type(x) is not Array:
            return ufunc(x, dtype=dtype)
        return elementwise(compute, typing, x, dtype=dtype)

    def binary(x1: Numeric, x2: Numeric, *, dtype: DTypeLike = None) -> Array | numpy.generic:
        if type(x1) is not Array and type(x2) is not Array:
            return ufunc(x1, x2, dtype=dtype)
        return elementwise(compute, typing, x1, x2, dtype=dtype)

    function: Callable[..., Any] = unary if ufunc.nin == 1 else binary
    function.__doc__ = f"`numpy.{ufunc.__name__}` of each element, with float32 as the default."
    return function


def _whole(op: Callable[[Array], Array]) -> Callable[[Array], Array]:
    return lambda x: op(x) if x.dtype.kind in "fc" else copied(x)


def array_first(op: Callable[..., Array]) -> Callable[..., Array]:
    """As in MXNet, an array gets the gradient of a tie with a number, on either side."""
    return lambda x, y: op(x, y) if type(x) is Array else op(y, x)


_define("add subtract multiply", _arithmetic)
_define("maximum", _arithmetic, array_first(ops.maximum))
_define("minimum", _arithmetic, array_first(ops.minimum))
_define("negative sign absolute=abs", result_type)
_define("conjugate=conj isnan isinf isfinite", result_type)
_define("bitwise_and bitwise_or bitwise_xor invert=bitwise_not=bitwise_invert", result_type)
_define("power=pow square floor_divide remainder=mod fmod", _as_numbers)
_define("left_shift=bitwise_left_shift right_shift=bitwise_right_shift", _as_numbers)
_define("divide=true_divide reciprocal sqrt cbrt hypot copysign rint", _as_floats)
_define("logaddexp logaddexp2", _as_floats)
_define("exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh", _as_floats)
_define("arcsin=asin arccos=acos arctan=atan arctan2=atan2", _as_floats)
_define("arcsinh=asinh arccosh=acosh arctanh=atanh", _as_floats)
_define("positive", result_type, copied)
_define("fabs", _as_floats, ops.absolute)
_define("floor", result_type, _whole(ops.floor))
_define("ceil", result_type, _whole(ops.ceil))
_define("trunc", result_type, _whole(ops.trunc))
_define("logical_and", _as_booleans, ops.bitwise_and)
_define("logical_or", _as_booleans, ops.bitwise_or)
_define("logical_xor", _as_booleans, ops.bitwise_xor)
_define("logical_not", _as_booleans, ops.invert)
_define("radians deg2rad", _as_floats, lambda x: x * (math.pi / 180))
_define("degrees rad2deg", _as_floats, lambda x: x * (180 / math.pi))


def _define_comparison(name: str) -> None:
    op = BUILT_IN[name]

    def function(x1: Numeric, x2: Numeric, *, dtype: DTypeLike = None) -> Any:
        if type(x1) is not Array and type(x2) is not Array:
            return op.kernel(x1, x2, dtype=dtype)
        # In NumPy `dtype` is that of the result, and says nothing of the operands.
        return compared(op, x1, x2) if dtype is None or as_dtype(dtype) == BOOL else NotImplemented

    function.__doc__ = f"`numpy.{name}` of each pair of elements."
    numeric(name, doubles_beside=EXACT_BESIDE)(function)


for _name in "equal", "not_equal", "less", "less_equal", "greater", "greater_equal":
    _define_comparison(_name)


def _as_arrays(*operands: Numeric) -> list[Array]:
    dtype = result_type(*operands)
    return [as_array(x, dtype) for x in operands]


def _ignoring_nan(prefers_first: Callable[..., Array]) -> Callable[..., Array]:
    def compute(*operands: Numeric) -> Array:
        x, y = _as_arrays(*operands)
        return ops.where(prefers_first(x, y) | ops.isnan(y), x, y)

    return compute


_define("fmax", result_type, _ignoring_nan(ops.greater_equal))
_define("fmin", result_type, _ignoring_nan(ops.less_equal))
_define("float_power", _as_floats, ops.power)


@numeric(outputs=lambda _: 2)
def divmod_(x1: Numeric, x2: Numeric, /) -> tuple[Array, Array]:
    """`x1 // x2` and `x1 % x2`."""
    quotient, rest = (
        elementwise(op, _as_numbers, x1, x2) for op in (ops.floor_divide, ops.remainder)
    )
    return quotient, rest


@numeric()
def ldexp(x1: Numeric, x2: Numeric) -> Array:
    """`x1 * 2 ** x2`. As in MXNet, the exponent may be a float."""
    if result_type(x2).kind != "f":
        return NotImplemented
    mantissa, exponent = _as_arrays(x1, x2)
    return mantissa * ops.exp2(exponent)


@numeric()
def sinc(x: Array) -> Array:
    """`sin(pi x) / (pi x)`. Near 0 it is a series, since the quotient's slope loses its digits."""
    angle = as_float(x) * math.pi
    is_small = ops.absolute(angle) < 0.1
    small, large = ops.where(is_small, angle, 0), ops.where(is_small, 1, angle)
    series: Any = 1
    for n in 8, 6, 4, 2:
        series = 1 - small * small / (n * (n + 1)) * series
    return ops.where(is_small, series, ops.sin(large) / large)


@numeric(gives_views=True)
def real(val: Array) -> Array:
    """The real part, as a view."""
    return view(val, ops.real_part) if val.dtype.kind == "c" else val


@numeric(gives_views=True)
def imag(val: Array) -> Array:
    """The imaginary part: a view, or for real numbers zeros that are read-only."""
    if val.dtype.kind == "c":
        return view(val, ops.imaginary_part)
    return ops.imaginary_part(val).protected()


@numeric(gives_views=True, gives_arrays=True)
def astype(
    x: Array, dtype: DTypeLike, /, *, copy: bool = True, device: Device | None = None
) -> Array:
    """`x` converted to `dtype`, and brought to `device`."""
    result = ops.astype(x, as_dtype(dtype))
    if device not in (None, x.buffer.device):
        result = copied(result, device)
    elif copy and result is x:
        result = copied(x)
    result.buffer.is_scalar = x.buffer.is_scalar
    return result


@numeric()
def clip(
    a: Array,
    a_min: Numeric | None = None,
    a_max: Numeric | None = None,
    *,
    min: Numeric | None = None,
    max: Numeric | None = None,
) -> Array:
    """`a` limited to an interval, of which either end may be None."""
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    # As in NumPy, an integer beyond what the array can hold sets no limit.
    bounds = (
        None if type(low) is int and low < 0 and is_outside(low, a.dtype) else low,
        None if type(high) is int and high > 0 and is_outside(high, a.dtype) else high,
    )
    x, *given = promoted(a, *(bound for bound in bounds if bound is not None))
    low, high = (None if bound is None else given.pop(0) for bound in bounds)
    return copied(nn.clip(x, low, high))


@numeric("round", "around")
def round_(a: Array, decimals: int = 0) -> Array:
    """`a` rounded to `decimals` places, with halves going to the even neighbour."""
    if a.dtype.kind != "f":
        return copied(a) if a.dtype.kind != "c" and decimals >= 0 else NotImplemented
    scale = 10.0 ** abs(decimals)
    return ops.rint(a * scale) / scale if decimals >= 0 else ops.rint(a / scale) * scale
