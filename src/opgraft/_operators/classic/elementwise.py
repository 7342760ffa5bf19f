"""Classic elementwise operators. A result keeps its operands' dtype, a comparison's too."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy

from opgraft._arrays.comparison import compared
from opgraft._arrays.likes import DTypeLike
from opgraft._arrays.promotion import (
    Numeric,
    as_array,
    as_float,
    as_positions,
    as_wide_float,
    converted,
    inexact,
    promoted,
    result_type,
)
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.op import BUILT_IN, Op
from opgraft._core.state import state
from opgraft._core.storage import DENSE, stored_as, stype_of
from opgraft._core.types import BOOL, FLOAT32, as_dtype
from opgraft._operators.classic.declarations import always, named_operands, one_shape
from opgraft._operators.gate import assign
from opgraft._operators.numpy.creation import copied
from opgraft._operators.numpy.elementwise import array_first, elementwise
from opgraft._operators.numpy.shapes import ravel
from opgraft._operators.table import classic
from opgraft._ops import elementwise as ops
from opgraft._ops import nn, reduce
from opgraft._ops.create import full_like
from opgraft._ops.sparse.rows import pruning_gradient
from opgraft._ops.widening import added

Compute = Callable[..., Array]


@classic(
    "BlockGrad",
    "stop_gradient",
    also="npx.stop_gradient",
    shortcut=ops.stop_gradient,
    ignores_gradient=always,
)
def block_grad(data: Array) -> Array:
    """`data`, through which no gradient flows."""
    return ops.stop_gradient(data)


def _unary(compute: Compute, *names: str, also: str = "", on_floats: bool = True) -> None:
    def function(data: Array) -> Array:
        if compute in (ops.sqrt, ops.cbrt) and data.stype == "row_sparse":
            data = pruning_gradient(data)  # Dividing by the result brings in all of its rows.
        return compute(as_float(data) if on_floats else data)

    function.__doc__ = f"`{names[0]}` of each element."
    classic(*names, also=also, shortcut=compute if isinstance(compute, Op) else None)(function)


_ON_FLOATS = """sqrt cbrt reciprocal exp expm1 log log2 log10 log1p sin cos tan sinh cosh tanh
    arcsin arccos arctan arcsinh arccosh arctanh"""
for _name in _ON_FLOATS.split():
    _unary(BUILT_IN[_name], _name)
for _name in ["erf", "erfinv", "gamma", "gammaln", "sigmoid"]:
    _unary(BUILT_IN[_name], _name, also=f"npx.{_name}")
for _name in ["negative", "square", "floor", "ceil", "trunc"]:
    _unary(BUILT_IN[_name], _name, on_floats=False)
_unary(ops.absolute, "abs", on_floats=False)
_unary(copied, "_copy", "identity", "_copyto", on_floats=False)


def _piecewise_linear(op: Op, slope: Compute, also: str = "") -> None:
    """Define an operator whose gradient, as in MXNet, stores every row of a row-sparse operand."""

    def function(data: Array) -> Array:
        if data.stype != "row_sparse":
            return op(data)
        return ops.overwrite(data * ops.astype(slope(data), data.dtype), op(data))

    function.__doc__ = f"`{op.name}` of each element."
    classic(op.name, also=also, shortcut=op)(function)


_piecewise_linear(nn.relu, lambda x: x > 0, also="npx.relu")
_piecewise_linear(ops.sign, lambda x: x > x)


def _stepwise(compute: Compute) -> Compute:
    """A way of rounding, which leaves integers as they are."""
    return lambda x: compute(ops.stop_gradient(x)) if x.dtype.kind == "f" else ops.stop_gradient(x)


def round_halves_away(x: Array) -> Array:
    """Adding a half and cutting would round up the float just below a half."""
    whole = ops.trunc(x)
    return ops.where(ops.absolute(x - whole) >= 0.5, whole + ops.sign(x), whole)


def _round_halves_down(x: Array) -> Array:
    above = ops.ceil(x)
    return ops.where(above - x >= 0.5, ops.floor(x), above)


def _as_identity(x: Array, result: Array) -> Array:
    """`result`, with its gradient handed to `x` as it comes."""
    return nn.with_slope(x, result, full_like(result, 1), chained=True)


def _straight_through(step: Compute, name: str) -> None:
    """Define a step function whose gradient passes as if through the identity."""

    def compute(x: Array) -> Array:
        return stored_as(_as_identity(x, step(x)), x.stype)

    also = f"npx.{name} nd.sparse._contrib_{name}"
    _unary(compute, f"_contrib_{name}", also=also, on_floats=False)


def _test(op: Compute) -> Compute:
    return lambda x: ops.astype(op(x), x.dtype)


_unary(_stepwise(round_halves_away), "round", on_floats=False)
_unary(_stepwise(_round_halves_down), "rint", on_floats=False)
_unary(ops.trunc, "fix", on_floats=False)
_straight_through(_stepwise(round_halves_away), "round_ste")
_straight_through(ops.sign, "sign_ste")
_unary(lambda x: 1 / ops.sqrt(x), "rsqrt")
_unary(lambda x: 1 / ops.cbrt(x), "rcbrt")
_unary(lambda x: x * (180 / math.pi), "degrees")
_unary(lambda x: x * (math.pi / 180), "radians")
_unary(lambda x: x / (1 + ops.absolute(x)), "softsign", also="npx.softsign")
_unary(lambda x: ops.polygamma(x, order=0), "digamma", also="npx.digamma")
_unary(_test(lambda x: ~ops.astype(x, BOOL)), "logical_not", on_floats=False)
for _name in "isnan", "isinf", "isfinite":
    _unary(_test(BUILT_IN[_name]), f"_contrib_{_name}", on_floats=False)


def _kept_whole(lhs: Numeric, rhs: Numeric) -> tuple[Numeric, Numeric]:
    """A whole scalar such as 2.0 leaves an integer array integer."""
    if any(type(x) is Array and x.dtype.kind in "iu" for x in (lhs, rhs)):
        lhs, rhs = (int(x) if type(x) is float and x.is_integer() else x for x in (lhs, rhs))
    return lhs, rhs


def arithmetic(compute: Compute, lhs: Numeric, rhs: Numeric) -> Array:
    """A classic binary operation."""
    if "row_sparse" in (stypes := (stype_of(lhs), stype_of(rhs))):
        is_scaling = compute in (ops.multiply, _divide) and "scalar" in stypes
        if not is_scaling and compute not in (ops.add, ops.subtract):  # MXNet's gradient is dense.
            lhs, rhs = (pruning_gradient(x) if type(x) is Array else x for x in (lhs, rhs))
    return elementwise(compute, result_type, *_kept_whole(lhs, rhs))


def _comparison(op: Op, lhs: Numeric, rhs: Numeric) -> Array:
    lhs, rhs = _kept_whole(lhs, rhs)
    dtype = result_type(lhs, rhs)
    return ops.astype(compared(op, lhs if type(rhs) is Array else as_array(lhs), rhs), dtype)


def _divide(x: Numeric, y: Numeric) -> Array:
    if result_type(x, y).kind in "fc":
        return ops.divide(x, y)
    return ops.floor_divide(x - ops.fmod(x, y), y)  # Integers divide as in C, towards zero.


def _hypot(x: Numeric, y: Numeric) -> Array:
    return ops.hypot(*converted((x, y), inexact(result_type(x, y))))


def _truth(test: Compute) -> Compute:
    return lambda x, y: ops.astype(test(x, y), result_type(x, y))


def _logic(op: Compute) -> Compute:
    def truth(x: Numeric) -> Array | bool:
        return ops.astype(x, BOOL) if type(x) is Array else bool(x)

    return _truth(lambda x, y: op(truth(x), truth(y)))


_NUMPY_NAMES = {"sub": "subtract", "mul": "multiply", "div": "divide"}
_NUMPY_NAMES |= {"lesser": "less", "lesser_equal": "less_equal"}


FOR_EQUAL_SHAPES: dict[str, str] = {}
"""The operators that in MXNet do not broadcast, as here they do, each with its twin that does."""


def _binary(
    compute: Compute,
    name: str,
    aliases: str,
    scalar: str,
    reflected: str = "",
    apply: Compute = arithmetic,
) -> None:
    """Define an operation on two arrays, and MXNet's operators for it on an array and a scalar."""

    def function(lhs: Numeric, rhs: Numeric) -> Array:
        return apply(compute, lhs, rhs)

    def with_scalar(data: Array, scalar: float = 1, is_int: bool = False) -> Array:
        return apply(compute, data, scalar)

    def of_scalar(data: Array, scalar: float = 1, is_int: bool = False) -> Array:
        return apply(compute, scalar, data)

    def of_numbers(x: float, y: float) -> float:
        result = getattr(numpy, _NUMPY_NAMES.get(name, name))(x, float(y) if name == "power" else y)
        return int(result) if result.dtype == BOOL else result.item()

    function.__doc__ = f"`{name}` of each pair of elements, with broadcasting."
    # MXNet has a second operator for equal shapes, and libraries tell the two apart by name.
    plain = [alias for alias in aliases.split() if not alias.startswith("broadcast_")]
    classic(f"broadcast_{name}", *set(aliases.split()).difference(plain))(function)
    plain.sort(key=lambda alias: not alias.startswith(("elemwise_", "_")))
    FOR_EQUAL_SHAPES[plain[0]] = f"broadcast_{name}"
    classic(*plain, f"_{scalar.title()}", of_numbers=of_numbers)(function)
    oldest = f"{scalar.title().replace('_', '')}Scalar"
    classic(f"_{scalar}_scalar", f"_{oldest}")(with_scalar)
    if reflected:
        classic(f"_{reflected}_scalar", f"_R{oldest}")(of_scalar)


_binary(ops.add, "add", "broadcast_plus elemwise_add add _plus _add _grad_add", "plus")
_binary(ops.subtract, "sub", "broadcast_minus elemwise_sub subtract _minus _sub", "minus", "rminus")
_binary(ops.multiply, "mul", "elemwise_mul multiply _mul", "mul")
_binary(_divide, "div", "elemwise_div divide true_divide _div", "div", "rdiv")
_binary(ops.remainder, "mod", "modulo _mod", "mod", "rmod")
_binary(ops.power, "power", "power pow _power", "power", "rpower")
_binary(_hypot, "hypot", "hypot _hypot", "hypot")
_binary(array_first(ops.maximum), "maximum", "maximum _maximum", "maximum")
_binary(array_first(ops.minimum), "minimum", "minimum _minimum", "minimum")
for _name, _op in {
    "equal": ops.equal,
    "not_equal": ops.not_equal,
    "greater": ops.greater,
    "greater_equal": ops.greater_equal,
    "lesser": ops.less,
    "lesser_equal": ops.less_equal,
}.items():
    _binary(_op, _name, f"{_name} _{_name}", _name, apply=_comparison)
for _name in "and", "or", "xor":
    _logical = f"logical_{_name}"
    _binary(_logic(BUILT_IN[f"bitwise_{_name}"]), _logical, f"{_logical} _{_logical}", _logical)


@classic("_identity_with_attr_like_rhs", refine=one_shape)
def identity_like(lhs: Array, rhs: Array) -> Array:
    """`lhs`, stored as `rhs` is. In a symbol it also takes its shape from it."""
    if lhs.actual_shape != rhs.actual_shape:
        raise ArgumentError("the arrays must have one shape")
    return stored_as(copied(lhs), rhs.stype)


@classic("Cast", "cast", also="npx.cast")
def cast(data: Array, dtype: DTypeLike) -> Array:
    """`data` converted to `dtype`. As in MXNet, a gradient passes through integers too."""
    result = ops.cast(data, dtype=as_dtype(dtype))
    is_cut = data.dtype.kind == "f" and result.dtype.kind in "iu" and data.stype == DENSE
    is_followed = state.recording or state.tracer is not None
    return _as_identity(data, result) if is_cut and is_followed else result


@classic()
def clip(data: Array, a_min: float, a_max: float) -> Array:
    """`data` limited to an interval."""
    return arithmetic(ops.minimum, arithmetic(ops.maximum, pruning_gradient(data), a_min), a_max)


@classic("add_n", "ElementWiseSum", also="npx.add_n", restate=named_operands)
def add_n(*args: Array, num_args: int | None = None) -> Array:
    """The sum of arrays of one shape."""
    if not args or any(x.actual_shape != args[0].actual_shape for x in args):
        raise ArgumentError("give one or more arrays, all of the same shape")
    return added(promoted(*args)) if len(args) > 1 else copied(args[0])


@classic()
def hard_sigmoid(data: Array, alpha: float = 0.2, beta: float = 0.5) -> Array:
    """`alpha * data + beta`, limited to the range from 0 to 1."""
    line = as_float(data) * alpha + beta
    return ops.where(line >= 1, 1, nn.relu(line))


@classic("_contrib_quadratic")
def quadratic(data: Array, a: float = 0.0, b: float = 0.0, c: float = 0.0) -> Array:
    """`a * data ** 2 + b * data + c`."""
    if data.stype != DENSE:  # Adding `b` would make it dense.
        curve = arithmetic(ops.multiply, arithmetic(ops.multiply, data, a), data)
        return arithmetic(ops.add, arithmetic(ops.add, curve, arithmetic(ops.multiply, data, b)), c)
    line = arithmetic(ops.add, arithmetic(ops.multiply, data, a), b)
    return arithmetic(ops.add, arithmetic(ops.multiply, line, data), c)


@classic("_contrib_gradientmultiplier")
def gradient_multiplier(data: Array, scalar: float = 1.0, is_int: bool = False) -> Array:
    """`data`, whose gradient is multiplied by `scalar` on its way back."""
    return nn.with_slope(data, data, full_like(data, scalar), chained=True)


@classic()
def amp_cast(data: Array, dtype: DTypeLike) -> Array:
    """`data` converted to `dtype`, if it holds floats."""
    return cast(data, dtype if data.dtype.kind == "f" else data.dtype)


@classic(outputs=lambda arguments: arguments["num_outputs"])
def amp_multicast(*data: Array, num_outputs: int, cast_narrow: bool = False) -> list[Array]:
    """The arrays, with all floats in the widest of their dtypes, or in the narrowest."""
    floats = sorted((x.dtype for x in data if x.dtype.kind == "f"), reverse=not cast_narrow)
    return [amp_cast(x, floats[0] if floats else x.dtype) for x in data]


def _holds_everywhere(*tests: Array) -> Array:
    failures = (reduce.sum_(as_positions(~ravel(x)), axes=(0,), keepdims=False) for x in tests)
    return ops.equal(functools.reduce(ops.add, failures), 0)


@classic()
def multi_all_finite(
    *data: Array, num_arrays: int | None = None, init_output: bool = True, out: Array | None = None
) -> Array:
    """`[1]` if no element is infinite or NaN, and otherwise `[0]`.

    Without `init_output`, a 0 that is already in `out` stays.
    """
    if not data or (out is None and not init_output):
        raise ArgumentError("give one or more arrays, and without init_output also out")
    earlier = [] if out is None or init_output else [ops.not_equal(out, 0)]
    result = ops.astype(ravel(_holds_everywhere(*map(ops.isfinite, data), *earlier)), FLOAT32)
    if out is not None:
        assign(out, result)
    return result if out is None else out


@classic()
def all_finite(data: Array, init_output: bool = True, out: Array | None = None) -> Array:
    """`multi_all_finite` of one array."""
    return multi_all_finite(data, init_output=init_output, out=out)


@classic("_contrib_allclose")
def allclose(
    a: Array, b: Array, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = True
) -> Array:
    """A uint8 scalar: 1 if `abs(a - b) <= atol + rtol * abs(b)` everywhere, and otherwise 0."""
    if a.actual_shape != b.actual_shape:
        raise ArgumentError("the arrays must have one shape")
    x, y = promoted(as_wide_float(a), as_wide_float(b))
    is_near = ops.isfinite(y) & (ops.absolute(x - y) <= atol + rtol * ops.absolute(y))
    is_same = ops.equal(x, y) | (ops.isnan(x) & ops.isnan(y) & bool(equal_nan))
    return ops.astype(_holds_everywhere(is_near | is_same), as_dtype("uint8"))
