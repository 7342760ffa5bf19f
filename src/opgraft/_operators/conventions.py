"""The calls that MXNet's Python functions word differently from the table of operators.

Official NumPy's functions keep their own wording when they are given opgraft arrays.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from numbers import Number
from typing import Any

import numpy

from opgraft._arrays.dialect import dialect
from opgraft._arrays.handle import Handle
from opgraft._arrays.likes import AxisLike
from opgraft._arrays.promotion import join
from opgraft._core.device import Device
from opgraft._core.errors import KindError
from opgraft._core.op import Function
from opgraft._core.types import DType
from opgraft._operators.gate import public
from opgraft._operators.table import OPERATORS

Call = Callable[..., Any]

# What MXNet has from NumPy 1: functions by their present names, and constants.
FORMER_FUNCTIONS = {
    "alltrue": "all",
    "in1d": "isin",
    "msort": "sort",
    "product": "prod",
    "round_": "round",
    "row_stack": "vstack",
    "sometrue": "any",
    "trapz": "trapezoid",
}
_FLOATS = [numpy.dtype(f"f{width}") for width in (2, 4, 8)]
_INTEGERS = [numpy.dtype(f"{kind}{width}") for kind in "iu" for width in (1, 2, 4, 8)]
CONSTANTS = {
    "newaxis": None,
    "NAN": numpy.nan,
    "NaN": numpy.nan,
    "NINF": -numpy.inf,
    "PINF": numpy.inf,
    "NZERO": -0.0,
    "PZERO": 0.0,
    "boolean_dtypes": [numpy.dtype(bool)],
    "floating_dtypes": _FLOATS,
    "integer_dtypes": _INTEGERS,
    "numeric_dtypes": _INTEGERS + _FLOATS,
}

_WORDINGS: dict[str, Call] = {}  # By public path. Each takes the table's function, then a call.


def _wording(path: str, symbolic: bool) -> Call | None:
    return _WORDINGS.get(path.replace("nd.", "sym.") if symbolic else path, _WORDINGS.get(path))


def is_worded(path: str, *, symbolic: bool) -> bool:
    """Whether it takes calls that the operator's own signature does not."""
    return _wording(path, symbolic) is not None


def worded(path: str, function: Call, *, symbolic: bool) -> Call:
    """The table's function for a public path, as MXNet words its calls."""
    wording = _wording(path, symbolic)
    if wording is None:
        return function

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return wording(function, *args, **kwargs)

    return call


def _words(namespace: str, names: str) -> Callable[[Function], Function]:
    def define(wording: Function) -> Function:
        _WORDINGS.update({f"{namespace}.{name}": wording for name in names.split()})
        return wording

    return define


@_words("nd", "sample_multinomial random.multinomial")
def _multinomial(call: Call, *args: Any, **kwargs: Any) -> Any:
    """MXNet 2.0 gave this name to counts, and calls the draws of classes `categorical`."""
    if not dialect.is_2:
        return call(*args, **kwargs)
    counts = public(OPERATORS["_sample_counts"], "_sample_counts", is_numpy=False)
    return counts(*args, **kwargs)


@_words("np", "percentile quantile nanpercentile nanquantile")
def _quantile(call: Call, *args: Any, interpolation: str | None = None, **kwargs: Any) -> Any:
    method = {} if interpolation is None else {"method": interpolation}
    return call(*args, **method, **kwargs)


@_words("np", "histogram histogram2d histogramdd")
def _histogram(call: Call, *args: Any, normed: bool | None = None, **kwargs: Any) -> Any:
    density = {"density": True} if normed else {}
    return call(*args, **density, **kwargs)


@_words("np", "in1d")
def _in1d(call: Call, ar1: object, ar2: object, *args: Any, **kwargs: Any) -> Any:
    return call(ar1, ar2, *args, **kwargs).ravel()


@_words("np", "msort")
def _msort(call: Call, a: object) -> Any:
    return call(a, 0)


@_words("np", "full")
def _full(call: Call, shape: object, fill_value: object, *args: Any, **kwargs: Any) -> Any:
    """A NumPy scalar has a dtype for the array to keep. Beside an array it counts as Python's."""
    is_typed = isinstance(fill_value, numpy.generic) and not dialect.is_2
    return call(shape, numpy.array(fill_value) if is_typed else fill_value, *args, **kwargs)


@_words("np", "result_type")
def _result_type(call: Call, *operands: object) -> DType:
    """The dtype that an operator gives, where NumPy's promotion would widen a float."""
    dtypes = [call(x) for x in operands if not isinstance(x, Number)]
    if not dtypes or any(dtype.kind not in "biufc" for dtype in dtypes):
        return call(*operands)
    return call(functools.reduce(join, dtypes), *(x for x in operands if isinstance(x, Number)))


@_words("np.linalg", "svd")
def _svd(
    call: Call, a: object, full_matrices: bool | None = None, *args: Any, **kwargs: Any
) -> Any:
    return call(a, full_matrices, *args, **kwargs)


@_words("np.linalg", "eigh eigvalsh")
def _hermitian(
    call: Call, a: object, UPLO: object = "L", *, upper: bool = False, **kwargs: Any
) -> Any:
    """MXNet 2.0 has `upper` where the others have `UPLO`."""
    return call(a, "U" if upper or UPLO is True else UPLO or "L", **kwargs)


@_words("np.linalg", "cholesky")
def _cholesky(call: Call, a: object, upper: bool = False, **kwargs: Any) -> Any:
    return call(a, upper=True, **kwargs) if upper else call(a, **kwargs)


@_words("np.linalg", "lstsq")
def _lstsq(call: Call, a: object, b: object, rcond: object = None, **kwargs: Any) -> Any:
    """NumPy 1's "warn" stood for the machine's precision."""
    return call(a, b, -1 if isinstance(rcond, str) and rcond == "warn" else rcond, **kwargs)


@_words("np.linalg", "vector_norm")
def _vector_norm(
    call: Call,
    x: object,
    ord: object = 2,
    axis: AxisLike = None,
    keepdims: bool = False,
    **kwargs: Any,
) -> Any:
    return call(x, ord=ord, axis=axis, keepdims=keepdims, **kwargs)


@_words("np.linalg", "matrix_norm")
def _matrix_norm(
    call: Call, x: Any, ord: Any = "fro", axis: Any = None, keepdims: bool = False, **kwargs: Any
) -> Any:
    if axis is None:
        return call(x, ord=ord, keepdims=keepdims, **kwargs)
    return numpy.linalg.norm(x, ord, axis, keepdims)


@_words("np", "sort argsort")
def _sort(call: Call, *args: Any, **kwargs: Any) -> Any:
    """MXNet 2.0 has `descending` and `stable` where the others have `kind` and `order`."""
    if len(args) > 2 and isinstance(args[2], bool):
        return call(*args[:2], descending=args[2], **kwargs)
    return call(*args, **kwargs)


@_words("np", "take")
def _take(call: Call, *args: Any, **kwargs: Any) -> Any:
    """MXNet has `mode` before `out`."""
    if len(args) > 3 and isinstance(args[3], str):
        return call(*args[:3], **_named("mode out", args[3:]), **kwargs)
    return call(*args, **kwargs)


@_words("np", "trace")
def _trace(call: Call, *args: Any, **kwargs: Any) -> Any:
    """MXNet has `out` where NumPy has `dtype`."""
    if len(args) == 5 and isinstance(args[4], Handle):
        return call(*args[:4], out=args[4], **kwargs)
    return call(*args, **kwargs)


@_words("np", "asarray empty_like full_like indices linspace logspace ones_like tri zeros_like")
@_words("np.random", "exponential f gumbel logistic pareto power rayleigh weibull")
def _with_device(call: Call, *args: Any, **kwargs: Any) -> Any:
    """MXNet has the device, and then `out`, where these have other parameters or none."""
    for position, argument in enumerate(args):
        if isinstance(argument, Device):
            return call(*args[:position], **_named("device out", args[position:]), **kwargs)
    return call(*args, **kwargs)


def _reordered(names: str, applies: Callable[[], bool], call: Call, *args: Any, **kw: Any) -> Any:
    return call(**_named(names, args), **kw) if applies() else call(*args, **kw)


def _named(names: str, args: Sequence[object]) -> dict[str, object]:
    if len(args) > len(names.split()):
        raise KindError(f"too many arguments by position; the last can be {names.split()[-1]}")
    return dict(zip(names.split(), args, strict=False))


# Where MXNet's function has its parameters in another order than the operator.
_ORDERS = {
    "sym.zeros": "shape dtype",
    "sym.ones": "shape dtype",
    "sym.full": "shape val dtype",
    "sym.eye": "N M k dtype",
}
_ORDERS_IN_2 = {
    "npx.log_softmax": "data axis length temperature use_length dtype",
    "npx.pick": "data index axis mode keepdims",
    "npx.pooling": """data kernel stride pad pool_type pooling_convention global_pool cudnn_off
        p_value count_include_pad layout""",
    "npx.rnn": """data parameters state state_cell sequence_length mode state_size num_layers
        bidirectional state_outputs p use_sequence_length projection_size lstm_state_clip_min
        lstm_state_clip_max lstm_state_clip_nan""",
    "npx.softmax": "data length axis temperature use_length dtype",
}
for _orders, _applies in (_ORDERS, lambda: True), (_ORDERS_IN_2, lambda: dialect.is_2):
    for _path, _names in _orders.items():
        _WORDINGS[_path] = functools.partial(_reordered, _names, _applies)
