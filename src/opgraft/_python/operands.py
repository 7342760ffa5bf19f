"""Handing values to code that is not rewritten, which may look at any part of them."""

from __future__ import annotations

import gc
import operator
from collections.abc import Callable, Iterator, Sequence
from types import CellType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy

from opgraft._arrays.handle import Handle, Symbolic
from opgraft._graph.script import TracedNumber
from opgraft._python.places import Attribute
from opgraft._python.session import CONTAINERS, IMMUTABLE, Session
from opgraft._python.trees import contents_of
from opgraft._python.trust import Trust, followed_method, trust_in

_INERT = (*IMMUTABLE, Handle, Symbolic, TracedNumber, type, ModuleType, FunctionType, type(len))
_VIEWS: tuple[type, ...] = (MappingProxyType, type({}.keys()), type({}.values()), type({}.items()))
_UNWATCHED = (Iterator, bytearray, memoryview)
# Through these, compiled code would run the user's without the session seeing it.
CONVERSIONS = ("array", "bool", "eq", "float", "index", "int", "iter", "len", "lt", "str")
SPECIAL = (*CONVERSIONS, "call", "contains", "copy", "deepcopy", "getitem", "repr")


def opened(session: Session, x: Any) -> Any:
    """`x`, whose items are about to be taken out, but not looked into."""
    if not issubclass(type(x), CONTAINERS):
        return use(session, x)
    if session.is_outside(x):
        session.read_whole(x)
    return x


def use(session: Session, x: Any, special: Sequence[str] = SPECIAL) -> Any:
    """`x`, or what stands for it, with a guard on all that can be reached from it.

    The code that gets it may call these `special` methods.
    """
    if type(x) is numpy.ndarray:
        return session.array(x)
    stack, met = [x], {id(x)}
    while stack:
        parts = [part for part in _parts(session, stack.pop(), special) if id(part) not in met]
        met.update(map(id, parts))
        stack += parts
    return x


def _parts(session: Session, x: Any, special: Sequence[str]) -> Iterator[Any]:
    kind = type(x)
    if issubclass(kind, _INERT):
        return
    if issubclass(kind, numpy.ndarray):
        session.pinned(x)
    elif any(followed_method(kind, f"__{name}__") for name in special):
        session.once(f"it gives a {kind.__name__} to code that cannot be followed")
        session.unfollowed()
    elif issubclass(kind, CONTAINERS):
        yield from dict.values(opened(session, x)) if issubclass(kind, dict) else opened(session, x)
    elif trust_in(kind) is Trust.OURS:
        return
    elif kind in _VIEWS:  # Only the collector tells which mapping it shows.
        shown = gc.get_referents(x)
        yield from map(session.outside, shown) if session.is_outside(x) else shown
    elif session.is_outside(x) and (isinstance(x, _UNWATCHED) or trust_in(kind) is Trust.OPAQUE):
        session.once(f"it uses a {kind.__name__}, whose state cannot be watched")
    elif hasattr(x, "__dict__"):
        yield session.outside(vars(x)) if session.is_outside(x) else vars(x)
    elif trust_in(kind) is Trust.FOLLOWED:
        yield from (session.attribute(x, name) for name in getattr(kind, "__slots__", ()))


def mapped(session: Session, x: Any, change: Callable[[Any], Any]) -> Any:
    """`x` with `change` of all in its lists, tuples and dicts; itself if that is the same."""
    kind: type = type(x)
    if kind is slice:
        old: Any = [x.start, x.stop, x.step]
    elif kind in (list, dict) or issubclass(kind, tuple):
        old = opened(session, x).values() if kind is dict else opened(session, x)
    else:
        return change(x)
    new = [mapped(session, item, change) for item in old]
    if all(map(operator.is_, new, old)):
        return x
    if kind is dict:
        return dict(zip(x, new, strict=True))
    return kind(*new) if kind is slice or hasattr(kind, "_fields") else kind(new)


def use_structure(session: Session, tree: Any) -> Any:
    """`tree`, with a guard on how it is nested and on which leaves it has."""
    if (contents := contents_of(tree)) is not None:
        is_record = not isinstance(tree, CONTAINERS)
        if is_record and session.is_outside(tree):
            for name in contents[0] or ():
                session.watch(Attribute(tree, name))
        elif not is_record:
            opened(session, tree)
        for child in contents[1]:
            use_structure(session, child)
    return tree


def local_state(session: Session, roots: Sequence[object]) -> list[object]:
    """What can be reached from `roots` and is of this call's own making, so that no hook sees it.

    If none of that changes, a later list has the very same things in it.
    """
    found, stack, met = [], list(roots), set()
    while stack:
        found.append(x := stack.pop())
        if id(x) in met or session.is_outside(x):
            continue
        met.add(id(x))
        if type(x) is FunctionType:
            stack += (*(x.__closure__ or ()), x.__defaults__)
        elif isinstance(x, Iterator):
            found.append(object())  # Its position does not show.
        elif not isinstance(x, _INERT) and trust_in(type(x)) in (Trust.FOLLOWED, Trust.PURE):
            stack += gc.get_referents(x) if type(x) is not CellType or session.is_fresh(x) else ()
    return found


def with_twins(session: Session, x: Any) -> Any:
    """`x` for an operator: with what stands for each of NumPy's arrays in it."""
    return mapped(session, x, lambda y: session.array(y) if isinstance(y, numpy.ndarray) else y)
