"""The calls that an export records as several others, since MXNet lacks or miscomputes them.

An expansion takes a call's arguments, with arrays, and gives the same result by other operators,
or None to leave the call as it is. It may look at dtypes but at no length, and what it does must
be right for any rank, or fail for another.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from opgraft._arrays.dialect import dialect
from opgraft._arrays.promotion import as_array, result_type
from opgraft._core.array import Array
from opgraft._core.op import Function
from opgraft._core.state import unobserved
from opgraft._core.types import FLOAT64
from opgraft._operators.gate import Gate
from opgraft._operators.table import OPERATORS

EXPANSIONS: dict[str, Callable[..., Any]] = {}  # By the name in the table.
_ALL = slice(None)
_EXACT_IN_FLOAT32 = 2**24


def _expands(name: str) -> Callable[[Function], Function]:
    def define(expansion: Function) -> Function:
        EXPANSIONS[name] = expansion
        return expansion

    return define


def _call(name: str, *args: Any, **kwargs: Any) -> Any:
    return Gate(OPERATORS[name], name, is_numpy=False, symbolic=False).compute(args, kwargs)


def _np(name: str, *args: Any, **kwargs: Any) -> Any:
    return _call(f"_npi_{name}", *args, **kwargs)


def _in_common_dtype(name: str, x1: Any, x2: Any, **others: Any) -> Any:
    """MXNet 1.9 has its own ideas of how integers meet floats."""
    has_integers = any(type(x) is Array and x.dtype.kind in "biu" for x in (x1, x2))
    if others or not has_integers or not {type(x1), type(x2)} <= {Array, int, float}:
        return None
    with unobserved():
        dtype = _np(name, x1, x2).dtype
    if dtype.kind == "b" and result_type(x1, x2).kind == "f":
        dtype = FLOAT64  # A comparison rounds neither side.
    if dtype.kind != "f":
        return None
    operands = (
        _np("astype", x, dtype) if type(x) is Array and x.dtype != dtype else x for x in (x1, x2)
    )
    return _np(name, *operands)


_MIXING = """add subtract multiply divide remainder power maximum minimum equal not_equal greater
    less greater_equal less_equal"""
for _name in _MIXING.split():
    EXPANSIONS[f"_npi_{_name}"] = functools.partial(_in_common_dtype, _name)


@_expands("moments")
def _moments(data: Array, axes: Any = None, keepdims: bool = False) -> Any:
    """MXNet's variance is wrong in a graph that does not use the mean."""
    if data.dtype.kind != "f":
        return None
    x = _call("Cast", data, "float32") if data.dtype == "float16" else data
    over = {} if axes is None else {"axis": axes}
    centred = _call("broadcast_sub", x, _call("mean", x, keepdims=True, **over))
    means = [_call("mean", y, keepdims=keepdims, **over) for y in (x, _call("square", centred))]
    return means if x is data else [_call("Cast", mean, "float16") for mean in means]


@_expands("_npi_concatenate")
def _concatenate(arrays: Any, axis: int | None = 0, **others: Any) -> Any:
    """With no axis, MXNet flattens the inputs for their other users too."""
    if axis is not None:
        return None
    return _np("concatenate", [_np("ravel", x) for x in arrays], 0, **others)


@_expands("_npi_append")
def _append(arr: Any, values: Any, axis: int | None = None) -> Any:
    return _np("concatenate", [arr, values], axis) if _are_arrays(arr, values) else None


@_expands("_npi_outer")
def _outer(a: Any, b: Any) -> Any:
    return _np("multiply", _np("reshape", a, (-1, 1)), _np("ravel", b))


@_expands("_npi_inner")
def _inner(a: Any, b: Any) -> Any:
    return _np("tensordot", a, b, ((-1,), (-1,))) if _are_arrays(a, b) and a.ndim * b.ndim else None


@_expands("_npi_vdot")
def _vdot(a: Any, b: Any) -> Any:
    is_real = _are_arrays(a, b) and a.dtype.kind != "c"
    return _np("dot", _np("ravel", a), _np("ravel", b)) if is_real else None


@_expands("_npi_flip")
def _flip(m: Any, axis: Any = None) -> Any:
    return _call("reshape_like", _np("flip", _np("ravel", m), 0), m) if axis is None else None


@_expands("_npi_triu")
def _triu(m: Any, k: int = 0) -> Any:
    """MXNet 1.9 has only `tril`."""
    if dialect.is_2 or not _are_arrays(m) or m.ndim < 2:
        return None
    return _np("swapaxes", _np("tril", _np("swapaxes", m, -1, -2), -k), -1, -2)


def _logical(arithmetic: str, x1: Any, x2: Any, **others: Any) -> Any:
    """MXNet 1.9 has these only for classic arrays."""
    if dialect.is_2 or others or not (_are_arrays(x1) and _are_arrays(x2)):
        return None
    truths = (x if x.dtype.kind == "b" else _np("not_equal", x, 0) for x in (x1, x2))
    return _np("not_equal", _np(arithmetic, *(_np("astype", x, "float32") for x in truths)), 0)


for _name, _arithmetic in ("and", "multiply"), ("or", "add"), ("xor", "subtract"):
    EXPANSIONS[f"_npi_logical_{_name}"] = functools.partial(_logical, _arithmetic)


@_expands("_npi_where")
def _where(condition: Any, x: Any = None, y: Any = None) -> Any:
    if not all(type(n) is int and abs(n) <= _EXACT_IN_FLOAT32 for n in (x, y)):
        return None
    return _np("astype", _np("where", condition, float(x), float(y)), result_type(x, y))


@_expands("_npi_linalg_norm")
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    extreme = {math.inf: "max", "inf": "max", -math.inf: "min", "-inf": "min"}.get(ord)
    if extreme is None or type(axis) is not int or not _are_arrays(x) or x.dtype.kind != "f":
        return None
    return _np(extreme, _np("absolute", x), axis, keepdims=keepdims)


@_expands("_npi_getitem")
def _getitem(data: Array, key: Any) -> Any:
    key = key if type(key) is tuple else (key,)
    if not all(item is None or item is ... or type(item) in (int, slice) for item in key):
        return _indexed_by_array(data, key)
    if ... in key[:-1]:  # Reversing the axes brings the last ones first, however many there are.
        head, tail = key[: key.index(...)], key[key.index(...) + 1 :]
        if ... in tail:
            return None
        turned = _np("transpose", _np("getitem", data, head) if head else data)
        return _np("transpose", _np("getitem", turned, tail[::-1]))
    if None in key and int in map(type, key):
        taken = _np("getitem", data, tuple(item for item in key if item is not None))
        added = tuple(
            _ALL if type(item) is slice else item for item in key if type(item) is not int
        )
        return _np("getitem", taken, added)
    return None


def _indexed_by_array(data: Array, key: tuple[Any, ...]) -> Any:
    """One array of positions among whole axes, or one mask."""
    used = [i for i, item in enumerate(key) if type(item) is not slice or item != _ALL]
    axis, index = used[0], key[used[0]]
    if type(index) is list and index and all(type(position) is int for position in index):
        index = as_array(index)
    if len(used) > 1 or type(index) is not Array:
        return None
    if index.dtype.kind != "b":
        return _np("take", data, index, axis)
    if axis == 0 and index.ndim == 1:
        return _call("_contrib_boolean_mask", data, index)
    if axis == 0 and index.ndim == data.ndim > 0:
        return _call("_contrib_boolean_mask", _np("ravel", data), _np("ravel", index))
    return None


def _are_arrays(*operands: Any) -> bool:
    """Whether they are arrays of one dtype. MXNet promotes in few operators."""
    return all(type(x) is Array for x in operands) and len({x.dtype for x in operands}) == 1
