"""Calling code that cannot be followed. It gets NumPy's own arrays, as copies of ours."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy

from opgraft._core.state import changed
from opgraft._core.types import leaves
from opgraft._python import matrices
from opgraft._python.lifted import Lifted, seen
from opgraft._python.places import Contents
from opgraft._python.session import REFILLABLE, Session, holds_same
from opgraft._python.trees import is_matrix
from opgraft._python.trust import is_users_function

Call = Callable[..., Any]


def call_opaque(session: Session, function: Call, /, *args: Any, **kwargs: Any) -> Any:
    """No graph can repeat the call, and no gradient can follow what it computes."""
    reason = f"it calls {name_of(function)}, which cannot be followed"
    session.once(reason)
    for x in *args, *kwargs.values():
        if session.is_outside(x):
            session.rearrange(x, reason)
    if any(map(is_users_function, leaves((args, kwargs)))):
        session.unfollowed()
    return call_on_copies(session, function, *args, **kwargs)


def call_on_copies(session: Session, function: Call, /, *args: Any, **kwargs: Any) -> Any:
    """What the call does to the copies is then done to the arguments themselves."""
    operands, given = matrices.Operands(session, args, kwargs), [*args, *kwargs.values()]
    copies: list[tuple[Lifted, Any]] = []

    def lowered(x: Any) -> Any:
        copy = copy_for_numpy(x)
        copies.extend([(x, copy)] * isinstance(x, Lifted))
        return copy

    args, kwargs = operands.lowered(lowered)
    moves = _Moves(given, [*args, *kwargs.values()])
    with changed(session=None):
        result = function(*args, **kwargs)
    written = [
        (x, copy)
        for x, copy in copies
        if type(copy) is numpy.ndarray and copy.tobytes() != seen(x).tobytes()
    ]
    result, computed = moves.repeated(result)
    if written or not all(map(_is_discrete, leaves(computed))):
        for x, _ in copies:
            x._array.escape(name_of(function))
    for x, copy in written:
        x[...] = copy
    return operands.restored(result, copies)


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


def copy_for_numpy(x: Any) -> Any:
    value = seen(x)
    return value.copy("K") if isinstance(x, Lifted) and type(value) is numpy.ndarray else value


def _is_discrete(x: object) -> bool:
    """Whether its gradient is zero, whatever it was computed from."""
    if isinstance(x, numpy.ndarray | numpy.generic):
        return x.dtype.kind in "biu"
    return x is None or isinstance(x, int)


def name_of(function: object) -> str:
    return getattr(function, "__qualname__", None) or f"a {type(function).__name__}"
