"""Entering and leaving a transformation. In it all arrays are ours; outside, the caller's."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy

from opgraft._arrays.handle import Handle, wrap
from opgraft._core.array import Array
from opgraft._core.errors import KindError
from opgraft._core.state import changed, state
from opgraft._graph.script import NUMBERS
from opgraft._interface.arrays import ndarray
from opgraft._python.hooks import new_session
from opgraft._python.lifted import Lifted, lifted
from opgraft._python.memory import Memory, is_lendable
from opgraft._python.session import Session
from opgraft._python.trees import IsLeaf, flatten, refill, snapshot, unflatten

Function = TypeVar("Function", bound=Callable[..., Any])


def transformation(of: Callable[..., Any], name: str) -> Callable[[Function], Function]:
    """Decorate what `name` makes of a function. Rewritten code calls it as it is."""
    if not callable(of):
        raise KindError(f"{name} takes a function, not {type(of).__name__}")

    def decorate(function: Function) -> Function:
        functools.update_wrapper(function, of, ("__module__", "__doc__"), ())
        function.__name__ = function.__qualname__ = f"{name}({name_of(of)})"
        vars(function)["_is_transformation"] = True
        return function

    return decorate


def name_of(function: object) -> str:
    return getattr(function, "__name__", None) or type(function).__name__


def within(body: Callable[[Session], Any], given: object, *, outlives: bool = False) -> Any:
    """`body` of a session that lifts, with its results in the classes of what is `given`.

    If they `outlive` the call, NumPy's arrays are copied.
    """
    leaves, outer = flatten(given).leaves, state.session
    is_own = any(isinstance(x, Handle) and not isinstance(x, Lifted) for x in leaves)
    if outer is not None and outer.lifts:
        if outlives:
            outer.memory.stop_lending()
        return _mapped(lambda x: _inside(x, is_own), body(outer))
    session = outer or new_session(None, Memory(outlives or state.recording), lifts=True)
    if outer is None:
        session.all_outside([*leaves, *flatten(given).containers])

    def leaving(x: Any) -> Any:
        return _outside(x, is_own, session.memory)

    with changed(session=session, memory=session.memory), session.lifting(True):
        result = None
        try:
            result = body(session)
        finally:
            if outer is None:
                _tidy(session)
                session.memory.settle(
                    x._array for x in flatten(result).leaves if isinstance(x, Handle)
                )
        return _mapped(leaving, result)


def _mapped(function: Callable[[Any], Any], tree: object, is_leaf: IsLeaf = None) -> Any:
    """The tree itself, unless a leaf changes."""
    structure, leaves, _ = flatten(tree, (), is_leaf)
    new = list(map(function, leaves))
    return (
        tree if all(x is y for x, y in zip(new, leaves, strict=True)) else unflatten(structure, new)
    )


def _inside(x: Any, is_own: bool) -> Any:
    if not isinstance(x, Handle) or isinstance(x, Lifted) != is_own or x.stype != "default":  # type: ignore[attr-defined]
        return x
    return (ndarray if is_own else Lifted)._of(x._array)


def _outside(x: Any, is_own: bool, memory: Memory) -> Any:
    if not isinstance(x, Handle):
        return x
    if is_own or (state.recording and x._array.origin() is not None):
        return _inside(x, True)
    return _lowered(x, memory)


def _lowered(x: Any, memory: Memory) -> Any:
    if state.tracer is not None:
        state.tracer.read(x._array, "a NumPy result")
    value = memory.lowered(x._array)
    return value.item() if getattr(x, "_is_weak", False) else value


def _tidy(session: Session) -> None:
    """Whatever the function left in Python's state must be NumPy's again."""

    def lowered(x: object) -> Any:
        return _lowered(x, session.memory) if isinstance(x, Lifted) else x

    def restored(tree: object) -> Any:
        return _mapped(lowered, tree, session.is_outside)

    for place in session.writes:
        if (new := restored(old := place.get())) is not old:
            place.set(new)
    for container, start in session.grown_lists():
        container[start:] = map(restored, container[start:])
    for container in session.refilled:
        keys, children = snapshot(container)
        refill(container, keys, list(map(restored, children)))


def as_ours(session: Session, leaf: Any, what: str) -> Any:
    """An array or a number as a public array of ours."""
    if isinstance(leaf, Handle):
        return leaf
    if is_lendable(leaf):
        return session.array(leaf)
    if isinstance(leaf, NUMBERS):
        return lifted(leaf)
    kind = f"an array of {leaf.dtype}" if type(leaf) is numpy.ndarray else type(leaf).__name__
    raise KindError(
        f"{what} must be arrays or numbers, or lists, dicts and the like of them, not {kind}"
    )


def like(handle: Any, array: Array) -> Any:
    """`array` in the class of `handle`, and if that is a scalar, as one."""
    if not array.ndim and array.base is None:
        array.buffer.is_scalar = handle._array.buffer.is_scalar
    cls = Lifted if isinstance(handle, Lifted) else type(handle)
    return cls._of(array) if array.stype == handle._array.stype else wrap(array, handle._is_numpy)
