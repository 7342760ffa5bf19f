"""The calls that an export records as several others, since MXNet lacks or miscomputes them.

An expansion takes a call's arguments, with arrays, and gives the same result by other operators,
or None to leave the call as it is. It may look at dtypes but at no length, and what it does must
be right for any rank, or fail for another.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from opgraft._arrays.dialect import dialect
from opgraft._arrays.promotion import as_array, result_type
from opgraft._core.array import Array
from opgraft._core.state import unobserved
from opgraft._core.types import FLOAT64
from opgraft._export.mxnet.wording import Result
from opgraft._operators.gate import Gate
from opgraft._operators.table import OPERATORS

Axes = int | Sequence[int] | None
_ALL = slice(None)
_EXTREMES: dict[object, str] = {math.inf: "max", "inf": "max", -math.inf: "min", "-inf": "min"}
_EXACT_IN_FLOAT32 = 2**24


def _call(name: str, *args: object, **kwargs: object) -> Array:
    return Gate(OPERATORS[name], name, is_numpy=False, symbolic=False).compute(args, kwargs)


def _np(name: str, *args: object, **kwargs: object) -> Array:
    return _call(f"_npi_{name}", *args, **kwargs)


def in_common_dtype(name: str, x1: object, x2: object, **others: object) -> Result:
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


def moments(data: Array, axes: Axes = None, keepdims: bool = False) -> Result:
    """MXNet's variance is wrong in a graph that does not use the mean."""
    if data.dtype.kind != "f":
        return None
    x = _call("Cast", data, "float32") if data.dtype == "float16" else data
    over = {} if axes is None else {"axis": axes}
    centred = _call("broadcast_sub", x, _call("mean", x, keepdims=True, **over))
    means = [_call("mean", y, keepdims=keepdims, **over) for y in (x, _call("square", centred))]
    return means if x is data else [_call("Cast", mean, "float16") for mean in means]


def concatenate(arrays: Sequence[object], axis: int | None = 0, **others: object) -> Result:
    """With no axis, MXNet flattens the inputs for their other users too."""
    if axis is not None:
        return None
    return _np("concatenate", [_np("ravel", x) for x in arrays], 0, **others)


def append(arr: object, values: object, axis: int | None = None) -> Result:
    return _np("concatenate", [arr, values], axis) if _are_arrays(arr, values) else None


def outer(a: object, b: object) -> Result:
    return _np("multiply", _np("reshape", a, (-1, 1)), _np("ravel", b))


def inner(a: object, b: object) -> Result:
    is_plain = type(a) is Array and type(b) is Array and a.ndim * b.ndim and _are_arrays(a, b)
    return _np("tensordot", a, b, ((-1,), (-1,))) if is_plain else None


def vdot(a: object, b: object) -> Result:
    is_real = type(a) is Array and _are_arrays(a, b) and a.dtype.kind != "c"
    return _np("dot", _np("ravel", a), _np("ravel", b)) if is_real else None


def flip(m: object, axis: Axes = None) -> Result:
    return _call("reshape_like", _np("flip", _np("ravel", m), 0), m) if axis is None else None


def triu(m: object, k: int = 0) -> Result:
    """MXNet 1.9 has only `tril`."""
    if dialect.is_2 or type(m) is not Array or m.ndim < 2:
        return None
    return _np("swapaxes", _np("tril", _np("swapaxes", m, -1, -2), -k), -1, -2)


def logical(arithmetic: str, x1: object, x2: object, **others: object) -> Result:
    """MXNet 1.9 has these only for classic arrays."""
    if dialect.is_2 or others or type(x1) is not Array or type(x2) is not Array:
        return None
    truths = (x if x.dtype.kind == "b" else _np("not_equal", x, 0) for x in (x1, x2))
    return _np("not_equal", _np(arithmetic, *(_np("astype", x, "float32") for x in truths)), 0)


def where(condition: object, x: object = None, y: object = None) -> Result:
    if type(x) is not int or type(y) is not int or max(abs(x), abs(y)) > _EXACT_IN_FLOAT32:
        return None
    return _np("astype", _np("where", condition, float(x), float(y)), result_type(x, y))


def norm(x: object, ord: object = None, axis: Axes = None, keepdims: bool = False) -> Result:
    extreme = _EXTREMES.get(ord)
    if extreme is None or type(axis) is not int or type(x) is not Array or x.dtype.kind != "f":
        return None
    return _np(extreme, _np("absolute", x), axis, keepdims=keepdims)


def getitem(data: Array, key: object) -> Result:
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


def _indexed_by_array(data: Array, key: tuple[object, ...]) -> Result:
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


def _are_arrays(a: object, b: object) -> bool:
    """Whether they are arrays of one dtype. MXNet promotes in few operators."""
    return type(a) is Array and type(b) is Array and a.dtype == b.dtype
