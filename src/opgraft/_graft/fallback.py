"""A call of official NumPy as an op: recorded, traced, and run again on every call of a graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy

from opgraft._core.array import Array, apply
from opgraft._core.op import Op, missing_gradient
from opgraft._core.state import state
from opgraft._core.storage import dense_only
from opgraft._core.types import FLOAT32, leaves, map_leaves

# The functions whose results' shapes follow from their arguments' shapes, besides every ufunc.
_FIXED_SHAPES = frozenset({"numpy.median", "numpy.nanmedian"})


class _Slot:
    """Where an array goes in the arguments or the result."""


def call_official(function: Callable[..., Any], name: str, args: Any, kwargs: Any) -> Any:
    """`function(*args, **kwargs)`, with core arrays wherever NumPy takes or gives arrays."""
    arrays = [leaf for leaf in leaves((args, kwargs)) if type(leaf) is Array]
    template = map_leaves(lambda leaf: _Slot if type(leaf) is Array else leaf, (args, kwargs))
    layouts: list[Any] = []

    def kernel(*data: Any, template: Any) -> list[Any]:
        args, kwargs = _filled(template, [_read_only(each) for each in data])
        result = function(*args, **kwargs)
        layouts[:] = [map_leaves(lambda leaf: _Slot if _is_array(leaf) else leaf, result)]
        return [_narrowed(leaf, data) for leaf in leaves(result) if _is_array(leaf)]

    op = Op(
        name,
        kernel,
        gradient=missing_gradient(name, "Wrap the call in an autograd.Function to give it one."),
        sparse=dense_only,
        multiple=True,
        opaque="it is official NumPy",
        fixed_shapes=name in _FIXED_SHAPES or isinstance(function, numpy.ufunc),
    )
    results = apply(op, arrays, {"template": template})
    if state.tracer is not None and any(leaf is not _Slot for leaf in leaves(layouts[0])):
        for array in arrays:
            state.tracer.read(array, name)
    return _filled(layouts[0], results)


def _filled(template: Any, arrays: Sequence[Any]) -> Any:
    supply = iter(arrays)
    return map_leaves(lambda leaf: next(supply) if leaf is _Slot else leaf, template)


def _is_array(leaf: Any) -> bool:
    return isinstance(leaf, numpy.ndarray | numpy.generic) and leaf.dtype.kind in "biufc"


def _read_only(data: Any) -> Any:
    view = numpy.asarray(data).view()
    view.flags.writeable = False
    return view


def _narrowed(result: Any, inputs: Sequence[Any]) -> Any:
    """Double precision only if an input has it."""
    if result.dtype.char not in "dD" or any(each.dtype.char in "dD" for each in inputs):
        return result
    return result.astype(FLOAT32 if result.dtype.kind == "f" else "complex64")
