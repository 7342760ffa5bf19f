"""NumPy's two protocols, by which its functions and ufuncs hand opgraft arrays over to opgraft."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy

from opgraft._arrays.handle import Handle, Symbolic
from opgraft._arrays.host import read_only
from opgraft._core.errors import NotNumericError
from opgraft._core.types import leaves, map_leaves
from opgraft._graft.numpy.operators import operator_for
from opgraft._operators.gate import Entry, Gate, public

_KNOWN = (Handle, Symbolic, numpy.ndarray)


@functools.lru_cache(1024)
def _gate(function: Callable[..., Any]) -> Entry:
    owner = getattr(function, "__self__", None)
    prefix = f"{owner.__name__}." if isinstance(owner, numpy.ufunc) else ""
    return Gate(
        operator_for(function), prefix + function.__name__, is_numpy=True, symbolic=False
    ).entry()


@functools.lru_cache(1024)
def _function(ufunc: numpy.ufunc) -> Callable[..., Any]:
    """Unlike its gate, it has the operator's shortcut."""
    return public(operator_for(ufunc), ufunc.__name__, is_numpy=True)


def _with_matrices(a: Any, b: Any) -> tuple[Any, Any]:
    """The operands of NumPy 2's `solve`, such that `mx.np`'s cannot take matrices for vectors."""
    rank_a, rank_b = (0 if isinstance(x, Symbolic) else numpy.ndim(x) for x in (a, b))
    return a, numpy.expand_dims(b, 0) if 1 < rank_b < rank_a else b


def _as_numpys(leaf: object) -> object:
    """Read-only, since a write to the copy would be lost."""
    return read_only(leaf) if isinstance(leaf, Handle) else leaf


def dispatch(function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Call the operator for one of NumPy's functions."""
    if function is numpy.linalg.solve:
        args, kwargs = _with_matrices(*args, **kwargs), {}
    try:
        return _gate(function)(args, dict(kwargs))
    except NotNumericError:
        # Only NumPy's arrays can hold the other operands, or the result.
        ours = [x for x in leaves((args, kwargs)) if isinstance(x, Handle | Symbolic)]
        if not ours or any(isinstance(x, Symbolic) for x in ours):
            raise
    args, kwargs = map_leaves(_as_numpys, (args, kwargs))
    return function(*args, **kwargs)


class NumpyProtocols:
    """Each declines a call that involves another library's arrays, which then get their turn."""

    __slots__ = ()

    def __array_function__(
        self,
        function: Callable[..., object],
        types: Iterable[type],
        args: Sequence[object],
        kwargs: Mapping[str, object],
    ) -> object:
        for kind in types:
            if not issubclass(kind, _KNOWN):
                return NotImplemented
        return dispatch(function, args, kwargs)

    def __array_ufunc__(
        self, ufunc: numpy.ufunc, method: str, *inputs: object, **kwargs: object
    ) -> object:
        for operand in inputs:
            if not isinstance(operand, _KNOWN) and hasattr(type(operand), "__array_ufunc__"):
                return NotImplemented
        if method == "__call__":
            return _function(ufunc)(*inputs, **kwargs)
        return _gate(getattr(ufunc, method))(inputs, kwargs)
