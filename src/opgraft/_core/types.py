"""What is known about an array without its values, and the arithmetic of shapes."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from enum import Enum
from typing import Any, Final, NamedTuple

import numpy

from opgraft._core.dim import is_static, may_equal
from opgraft._core.errors import ArgumentError, AxisError, KindError, NotNumericError

# Anything that an `Op` accepts: raw data, an `Array` or a graph value. All have `shape`, `ndim`,
# `dtype` and Python's arithmetic, so one gradient rule or decomposition serves all three.
Tensor = Any
Shape = tuple[Any, ...]  # Of `int` and `Dim`.
DType = numpy.dtype[Any]
Attrs = dict[str, Any]

BOOL: Final = numpy.dtype("bool")
FLOAT16: Final = numpy.dtype("float16")
FLOAT32: Final = numpy.dtype("float32")
FLOAT64: Final = numpy.dtype("float64")
INT32: Final = numpy.dtype("int32")
INT64: Final = numpy.dtype("int64")
UINT32: Final = numpy.dtype("uint32")
OBJECT: Final = numpy.dtype("object")  # The state that an opaque operator hands to its backward.
_BY_CODE = "float32 float64 float16 uint8 int32 int8 int64 bool int16 uint16 uint32 uint64"
DTYPE_CODES: Final = {numpy.dtype(name): code for code, name in enumerate(_BY_CODE.split())}
"""The numbers by which MXNet's files and protocols name dtypes."""
STYPE_CODES: Final = {"default": 0, "row_sparse": 1, "csr": 2}
SCALARS: Final = (bool, int, float, complex)


class _Dynamic(Enum):
    DYNAMIC = "?"

    def __repr__(self) -> str:
        return self.value

    __str__ = __repr__


DYNAMIC: Final = _Dynamic.DYNAMIC
"""What a type rule puts for a length that depends on values. The graph names it with a `Dim`."""


class TensorType(NamedTuple):
    """A shape, a dtype and a storage type."""

    shape: Shape
    dtype: DType
    stype: str = "default"

    @property
    def ndim(self) -> int:
        return len(self.shape)


def type_of(tensor: Tensor) -> TensorType:
    stype = "default" if type(tensor) is numpy.ndarray else getattr(tensor, "stype", "default")
    return tuple.__new__(TensorType, (tensor.shape, tensor.dtype, stype))  # Skips a Python call.


def as_dtype(dtype: Any) -> DType:
    """Any spelling of a numeric dtype, in the machine's byte order."""
    # An `NDArray` stands for its dtype, which is a class. Before 2.4, NumPy took it so too.
    kind = getattr(dtype, "dtype", None)
    try:
        resolved = numpy.dtype(kind if isinstance(kind, type) else dtype)
    except TypeError:
        raise KindError(f"{dtype!r} is not a dtype; use a name such as 'float32'") from None
    if resolved.kind not in "biufc":
        raise NotNumericError(f"arrays hold booleans and numbers, not {resolved}")
    return resolved if resolved.isnative else resolved.newbyteorder("=")


def as_axis(axis: int, ndim: int) -> int:
    """`axis` counted from the front."""
    axis = operator.index(axis)
    if not -ndim <= axis < ndim:
        raise AxisError(f"axis {axis} is out of bounds for an array of {ndim} dimensions")
    return axis % ndim


def as_axes(axis: int | Iterable[int] | None, ndim: int) -> tuple[int, ...]:
    """One axis, several, or None for all, each counted from the front."""
    if axis is None:
        return tuple(range(ndim))
    axes = tuple(as_axis(a, ndim) for a in (axis if isinstance(axis, Iterable) else [axis]))
    if len(set(axes)) < len(axes):
        raise ArgumentError(f"an axis is repeated in {axis}")
    return axes


def with_axis(shape: Shape, axis: int, *lengths: Any) -> Shape:
    """`shape` with one axis replaced by any number of others."""
    return (*shape[:axis], *lengths, *shape[axis + 1 :])


def broadcast_shapes(*shapes: Shape) -> Shape:
    """NumPy's broadcasting. Of two different run-time sizes either may be 1, so neither wins."""
    if len(distinct := {*shapes} - {()}) == 1:
        return distinct.pop()
    ndim = max(map(len, shapes), default=0)
    result = []
    for column in zip(*((1,) * (ndim - len(shape)) + shape for shape in shapes), strict=True):
        lengths = set(column) - {1}
        fixed = [length for length in lengths if is_static(length)]
        if len(fixed) > 1:
            listed = " and ".join(map(str, shapes))
            raise ArgumentError(
                f"shapes {listed} do not broadcast; from the last axis on, lengths must be "
                "equal or 1, so reshape an operand"
            )
        result.append(DYNAMIC if len(lengths) > 1 and not fixed else (fixed or [*lengths, 1])[0])
    return tuple(result)


def broadcasts_to(shape: Shape, target: Shape) -> bool:
    """Whether `shape` broadcasts to `target` whatever the run-time sizes."""
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(length in (1, goal) for length, goal in pairs)


def may_broadcast_to(shape: Shape, target: Shape) -> bool:
    """False only if `shape` is known not to broadcast to `target`."""
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(n == 1 or may_equal(n, goal) for n, goal in pairs)


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """Apply `function` to everything inside nested tuples, lists, dicts and slices."""
    kind = type(tree)
    if kind is tuple or kind is list:
        return kind([map_leaves(function, item) for item in tree])
    if kind is dict:
        return {key: map_leaves(function, item) for key, item in tree.items()}
    if kind is slice:
        return slice(*map_leaves(function, (tree.start, tree.stop, tree.step)))
    if isinstance(tree, tuple) and hasattr(kind, "_make") and kind is not TensorType:
        return kind._make(map_leaves(function, item) for item in tree)
    return function(tree)


def leaves(tree: Any) -> list[Any]:
    """Everything that `map_leaves` would visit, in order."""
    found: list[Any] = []
    _gather((tree,), found)
    return found


def _gather(trees: Iterable[Any], found: list[Any]) -> None:
    for tree in trees:
        kind = type(tree)
        if kind is tuple or kind is list:
            _gather(tree, found)
        elif kind is dict:
            _gather(tree.values(), found)
        elif kind is slice or isinstance(tree, tuple):
            map_leaves(found.append, tree)
        else:
            found.append(tree)
