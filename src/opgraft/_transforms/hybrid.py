"""Calling a Python function of public arrays through a cache of compiled graphs."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from enum import Enum
from operator import attrgetter
from typing import Any

import numpy

from opgraft._arrays.handle import Handle
from opgraft._arrays.mode import mode
from opgraft._core.array import Array
from opgraft._core.device import Device
from opgraft._core.errors import user_location
from opgraft._core.size import as_plain
from opgraft._core.state import state
from opgraft._core.types import leaves, map_leaves, type_of
from opgraft._graph.capture import Refusal
from opgraft._graph.rewrite import frozen
from opgraft._runtime.cache import TraceCache
from opgraft._runtime.trace import Trace

_CONSTANTS = (
    type(None),
    int,
    float,
    complex,
    str,
    bytes,
    range,
    Enum,
    numpy.generic,
    numpy.dtype,
    type,
    Device,
)


_BASE = attrgetter("base")


class _Slot:
    """Where an array of some public class goes in a function's result."""

    def __init__(self, cls: type[Handle]) -> None:
        self.cls = cls


class Specimen:
    """What an argument was like. It has no `data` unless that was asked for."""

    def __init__(self, handle: Handle, keeps_data: bool = False) -> None:
        array = handle._array
        self.cls, self.kind, self.device = type(handle), type_of(array.data), array.buffer.device
        self.data = array.data.copy() if keeps_data else None


def specimens_of(call: Any, keeps_data: bool = False) -> Any:
    return map_leaves(lambda x: Specimen(x, keeps_data) if isinstance(x, Handle) else x, call)


class Hybrid:
    """The compiled graphs of one function."""

    def __init__(self, name: str, strict: bool = False, weights: Sequence[int] = ()) -> None:
        self._cache = TraceCache(name, strict, weights)
        self.last_call: Any = None  # The arguments that the graph last used was traced for.
        self.last_layout: Any = None  # Its result, with something in the place of each array.

    @property
    def is_strict(self) -> bool:
        return self._cache.strict

    def __call__(
        self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        if state.tracer is not None:  # The outer graph takes this one in.
            return function(*args, **kwargs)
        try:
            arrays, context = _flattened(args, kwargs)
        except _Unkeyable as error:
            self.last_call = None
            self._cache.refuse(Refusal(str(error), user_location()))
            return function(*args, **kwargs)
        traceable = functools.partial(_call, function, (args, kwargs))
        outputs, (layout, self.last_call) = self._cache(traceable, arrays, context)
        self.last_layout = layout
        if any(map(_BASE, outputs)):
            for handle in filter(lambda x: isinstance(x, Handle), leaves((args, kwargs))):
                handle._own()
        if type(layout) is _Slot:
            return layout.cls._of(outputs[0])
        supply = iter(outputs)
        return map_leaves(lambda x: x.cls._of(next(supply)) if type(x) is _Slot else x, layout)

    def lookup(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Trace | Refusal | None:
        try:
            return self._cache.lookup(*_flattened(args, kwargs))
        except _Unkeyable as error:
            return Refusal(str(error), user_location())


class _Unkeyable(Exception):
    """An argument could change without that being noticed."""


def _flattened(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[list[Array], Hashable]:
    """A call's arrays, and a key for all else about it."""
    if not kwargs and all([isinstance(arg, Handle) for arg in args]):  # noqa: C419
        return [arg._array for arg in args], (*map(type, args), mode.shape, mode.array, mode.floats)
    arrays = []

    def summary(leaf: Any) -> Any:
        if isinstance(leaf, Handle):
            arrays.append(leaf._array)
            return type(leaf)
        if isinstance(leaf, numpy.ndarray):
            return frozenset([(leaf.shape, leaf.dtype, leaf.tobytes())])
        if (
            isinstance(leaf, _CONSTANTS)
            or leaf is Ellipsis
            or (callable(leaf) and isinstance(leaf, Hashable))
        ):
            return leaf
        raise _Unkeyable(f"it is given a {type(leaf).__name__}, which may change between calls")

    summarised = map_leaves(summary, (args, kwargs))
    return arrays, (frozen(summarised), mode.shape, mode.array, mode.floats)


def _call(
    function: Callable[..., Any], call: Any, arrays: Sequence[Array]
) -> tuple[list[Array], Any]:
    """Call `function` with `arrays` in place of those in `call`."""
    supply = iter(arrays)
    tracer = state.tracer
    args, kwargs = given = call
    if tracer is not None:
        args, kwargs = given = map_leaves(
            lambda x: x._of(next(supply)) if isinstance(x, Handle) else x, call
        )
    before, specimens = leaves(given), specimens_of(call)
    originals, handles = (
        [x for x in each if isinstance(x, Handle)] for each in (leaves(call), before)
    )
    result = function(*args, **kwargs)
    if tracer is not None and list(map(id, before)) != list(map(id, leaves(given))):
        tracer.abandon("it changes a list or dict that it was given")
        _copy_back(call, given)
    for original, own, array in zip(originals, handles, arrays, strict=True):
        if own._array is not array:  # It was given another shape in place, which ended the trace.
            original._array = own._array
    outputs = []

    def slot(leaf: Any) -> Any:
        if isinstance(leaf, Handle):
            outputs.append(leaf._array)
            return _Slot(type(leaf))
        if tracer is not None and not isinstance(leaf, _CONSTANTS):
            tracer.abandon(f"it returns a {type(leaf).__name__}, which a graph cannot rebuild")
        return as_plain(leaf)

    return outputs, (map_leaves(slot, result), specimens)


def _copy_back(original: Any, changed: Any) -> Any:
    """Make the caller's own lists and dicts show what the function did to its copies of them."""
    if type(original) is not type(changed) or not isinstance(original, list | tuple | dict):
        is_stand_in = isinstance(original, Handle) and isinstance(changed, Handle)
        return (
            original if is_stand_in and original._array.buffer is changed._array.buffer else changed
        )
    if isinstance(original, dict):
        merged = {key: _copy_back(original.get(key), item) for key, item in changed.items()}
        original.clear()
        original.update(merged)
        return original
    items = [*map(_copy_back, original, changed), *changed[len(original) :]]
    if isinstance(original, tuple):
        return changed
    original[:] = items
    return original
