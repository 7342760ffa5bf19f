"""Calling code that cannot be followed. It gets NumPy's own arrays, as copies of ours."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy

from opgraft._arrays.handle import Handle
from opgraft._core.state import changed
from opgraft._core.types import leaves
from opgraft._python import matrices
from opgraft._python.lifted import Lifted, seen
from opgraft._python.memory import Lease
from opgraft._python.operands import local_state
from opgraft._python.places import Contents
from opgraft._python.session import IMMUTABLE, REFILLABLE, Session, holds_same
from opgraft._python.trees import is_matrix
from opgraft._python.trust import is_users_function

Call = Callable[..., Any]
_CONCURRENT = ("_thread", "concurrent", "multiprocessing", "threading")  # No other thread records.
_KEEPING_NOTHING = (*IMMUTABLE, Handle, type, ModuleType, os.PathLike, numpy.ndarray)


def call_opaque(session: Session, function: Call, /, *args: Any, **kwargs: Any) -> Any:
    """No graph can repeat the call, and no gradient can follow what it computes."""
    reason = f"it calls {name_of(function)}, which cannot be followed"
    session.once(reason)
    for x in *args, *kwargs.values():
        if session.is_outside(x):
            session.rearrange(x, reason)
    if any(map(is_users_function, given := leaves((args, kwargs)))):
        session.unfollowed()
    if str(getattr(function, "__module__", "")).partition(".")[0] in _CONCURRENT:
        _escape(local_state(session, given), function)
    return call_on_copies(session, function, *args, **kwargs)


def call_on_copies(session: Session, function: Call, /, *args: Any, **kwargs: Any) -> Any:
    """What the call does to the copies is then done to the arguments themselves."""
    operands, copies = matrices.Operands(session, args, kwargs), Copies(session)
    given, others = [*args, *kwargs.values()], leaves((args, kwargs))
    args, kwargs = operands.lowered(copies.of)
    moves = _Moves(given, [*args, *kwargs.values()])
    with changed(session=None):
        result = function(*args, **kwargs)
    result, computed = moves.repeated(result)
    lent, owner = [x for x, _ in copies.pairs], getattr(function, "__self__", None)
    has_path = any(isinstance(x, str | os.PathLike) for x in others)
    if not all(map(_is_discrete, leaves(computed))):
        _escape([*lent, *session.filed * has_path], function)
    elif copies.written() or (result is None and any(map(_may_keep, [*others, owner]))):
        _escape(lent, function)
    elif has_path:
        session.filed += lent
    copies.bring_back()
    return operands.restored(result, copies.pairs)


def _escape(things: Sequence[object], function: Call) -> None:
    for x in things:
        if isinstance(x, Lifted):
            x._array.escape(name_of(function))


def _may_keep(x: object) -> bool:
    is_generator = "random" in type(x).__module__.split(".")
    return not (isinstance(x, _KEEPING_NOTHING) or is_generator or is_matrix(x))


class Copies:
    """Those that one call gets."""

    def __init__(self, session: Session) -> None:
        self.pairs: list[tuple[Lifted, Any]] = []
        self._memory = session.memory

    def of(self, x: Any) -> Any:
        value = seen(x)
        if isinstance(x, Lifted):
            is_array = type(value) is numpy.ndarray
            self.pairs.append((x, value := numpy.asarray(Lease(value)) if is_array else value))
        return value

    def written(self) -> list[tuple[Lifted, Any]]:
        return [(x, copy) for x, copy in self._arrays() if copy.tobytes() != seen(x).tobytes()]

    def bring_back(self) -> None:
        for x, copy in self.written():
            x[...] = copy
        for x, copy in self._arrays():
            self._memory.watch(copy.base, x._array)

    def _arrays(self) -> list[tuple[Lifted, Any]]:
        return [(x, copy) for x, copy in self.pairs if type(copy) is numpy.ndarray]


class _Moves:
    """What a call only moves, as `heapq` does from list to list, keeps its gradient."""

    def __init__(self, given: list[Any], lowered: list[Any]) -> None:
        pairs = list(zip(given, lowered, strict=True))
        self._collections = [
            (own, copy, Contents(copy).get()) for own, copy in pairs if isinstance(own, REFILLABLE)
        ]
        for own, _, before in self._collections:
            pairs += zip(_items(Contents(own).get()), _items(before), strict=True)
        self._pairs = pairs  # It keeps their identities taken.
        self._sources = {id(copy): own for own, copy in pairs if not is_matrix(own)}

    def repeated(self, result: Any) -> tuple[Any, list[Any]]:
        """The result, and all that the call has computed rather than moved."""
        computed = []

        def source(x: Any) -> Any:
            if id(x) not in self._sources:
                computed.append(x)
            return self._sources.get(id(x), x)

        for own, copy, before in self._collections:
            if not holds_same(copy, before):
                items = list(map(source, _items(after := Contents(copy).get())))
                is_mapping = isinstance(own, dict)
                Contents(own).set(dict(zip(after, items, strict=True)) if is_mapping else items)
        return source(result), computed


def _items(contents: list[Any] | dict[Any, Any]) -> list[Any]:
    return list(contents.values()) if isinstance(contents, dict) else contents


def _is_discrete(x: object) -> bool:
    """Whether its gradient is zero, whatever it was computed from."""
    if isinstance(x, numpy.ndarray | numpy.generic):
        return x.dtype.kind in "biu"
    return x is None or isinstance(x, int)


def name_of(function: object) -> str:
    return getattr(function, "__qualname__", None) or f"a {type(function).__name__}"
