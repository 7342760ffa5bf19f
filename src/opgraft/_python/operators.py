"""Python's operators and statements, on whatever rewritten code applies them to."""

from __future__ import annotations

import functools
import itertools
import operator
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy

from opgraft._arrays.handle import Handle, Symbolic
from opgraft._arrays.promotion import is_scipy_sparse
from opgraft._core.size import TracedSize
from opgraft._core.state import state
from opgraft._core.types import INT64
from opgraft._core.views import view
from opgraft._graph.script import NUMBERS, TracedNumber, plain
from opgraft._interface.flat import flatiter
from opgraft._operators.lookup import function_at
from opgraft._ops.shape import narrow
from opgraft._python.lifted import Lifted, beside, scalar, seen
from opgraft._python.operands import mapped, opened, use, with_twins
from opgraft._python.places import MISSING, Item
from opgraft._python.rewriter import Pattern
from opgraft._python.session import IMMUTABLE, Session
from opgraft._python.trust import Trust, trust_in
from opgraft._symbol.composition import on_arrays

_REFLECTED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
_KEEP_SIZES = ("add", "sub", "mul", "floordiv", "mod")  # Of integers, these give another size.
_BY_POSITION = list, tuple, str, bytes, range, deque, flatiter
_SIMPLE = frozenset([*IMMUTABLE, bool])
_INDEXERS = {id(getattr(numpy, name)): name for name in ("r_", "c_", "mgrid", "ogrid")}


def _is_array(x: object) -> bool:
    return issubclass(type(x), Handle | Symbolic | numpy.ndarray)


def unary(session: Session, name: str, x: Any) -> Any:
    if method := session.special(x, f"__{name}__"):
        return session.call(method, x)
    x = x if name == "neg" else session.number(x)
    return getattr(operator, name)(use(session, x))


def binary(session: Session, name: str, x: Any, y: Any) -> Any:
    function = getattr(operator, f"__{name}__")
    if type(x) in _SIMPLE and type(y) in _SIMPLE:
        return function(x, y)
    reflected = _REFLECTED.get(name, f"r{name}")
    attempts = [(x, f"__{name}__", y), (y, f"__{reflected}__", x)]
    if any(session.special(own, method) for own, method, _ in attempts):
        if _takes_as_an_array(x, y):
            session.abandon(f"it has NumPy convert a {type(y).__name__}")
        is_derived = type(y) is not type(x) and issubclass(type(y), type(x))
        if type(x) is TracedNumber and is_scipy_sparse(y):  # It would multiply unseen.
            del attempts[0]
        for own, method, other in reversed(attempts) if is_derived else attempts:
            found = getattr(type(own), method, None)
            is_inert = isinstance(own, (*IMMUTABLE, Handle))  # It does not look into `other`.
            call = operator.call if is_inert and not session.special(own, method) else session.call
            if found and (result := call(found, own, other)) is not NotImplemented:
                return result
        return function(x, y)  # Python's default, or its error.
    x, y = _operands(session, name, x, y)
    if TracedNumber in (type(x), type(y)) and any(getattr(z, "_values", None) for z in (x, y)):
        return on_arrays(function, (x, y), {})
    return function(x, y)


def _takes_as_an_array(x: Any, y: Any) -> bool:
    """Whether NumPy's `x` would, and so not leave an operator to `y`."""
    if type(x) not in (Lifted, numpy.ndarray) or not (x.ndim or hasattr(type(y), "__len__")):
        return False
    return not any(hasattr(type(y), name) for name in ("__array_ufunc__", "__array_priority__"))


def _operands(session: Session, name: str, x: Any, y: Any) -> tuple[Any, Any]:
    if _is_array(x) or _is_array(y):
        if name != "mod" or not isinstance(x, str):
            return with_twins(session, x), with_twins(session, y)
    elif isinstance(x, NUMBERS) and isinstance(y, NUMBERS):
        is_size = name in _KEEP_SIZES and all(type(z) in (int, TracedSize) for z in (x, y))
        return (x, y) if is_size else (session.number(x), session.number(y))
    if isinstance(x, str):
        return x, shown(session, y)
    look = use if name in _REFLECTED else opened
    return look(session, x), look(session, y)


def in_place(session: Session, name: str, x: Any, y: Any) -> Any:
    method = getattr(type(x), f"__i{name}__", None)
    if method is None or issubclass(type(x), Symbolic):
        if method is not None and (result := method(x, plain(y))) is not NotImplemented:
            return result
        return binary(session, name, x, y)
    if session.special(x, f"__i{name}__"):
        result = session.call(method, x, y)
        return binary(session, name, x, y) if result is NotImplemented else result
    if _is_array(x):
        own = with_twins(session, x)
        result = getattr(operator, f"i{name}")(own, with_twins(session, y))
        return x if result is own else result
    if type(x) is list and name == "add":
        if isinstance(y, Lifted | numpy.ndarray | numpy.generic):  # Python asks the array first.
            return binary(session, name, x, y)
        session.call(x.extend, y)
        return x
    if session.is_outside(x):
        session.rearrange(x, f"it changes a {type(x).__name__} in place")
    return getattr(operator, f"i{name}")(x, opened(session, y))


def contains(session: Session, x: Any, within: Any, is_wanted: bool) -> bool:
    if method := session.special(within, "__contains__"):
        return bool(tested(session, session.call(method, within, x))) is is_wanted
    if isinstance(within, dict) and session.is_outside(within):
        return (session.read(Item(within, as_key(session, x))) is not MISSING) is is_wanted
    return (use(session, x) in use(session, iterate(session, within))) is is_wanted


def tested(session: Session, x: Any) -> Any:
    """`x`, whose truth is about to be asked for."""
    kind = type(x)
    if kind in _SIMPLE:
        return x
    if kind is TracedSize:
        return session.number(x)
    if method := session.special(x, "__bool__") or session.special(x, "__len__"):
        session.call(method, x)  # For its guards.
        return x
    is_asked = hasattr(kind, "__bool__") or hasattr(kind, "__len__")
    return opened(session, x) if is_asked else x


def shown(session: Session, x: Any) -> Any:
    """`x`, to be made text. No gradient is meant to follow."""

    def value(leaf: Any) -> Any:
        if isinstance(leaf, Lifted) and not leaf.ndim and state.recording:
            session.texts[str(seen(leaf))] = leaf._array
        return seen(leaf)

    return use(session, mapped(session, with_twins(session, x), value))


def iterate(session: Session, x: Any, each: Pattern = None, parts: Pattern = None) -> Any:
    """`x` to be iterated. Its items are then unpacked: `each` alike, or as `parts` says of each."""
    x = _iterable(session, x)
    if each is not None:
        return (iterate(session, item, None, each) for item in x)
    if parts is None or all(part is None for part in parts):
        return x
    pairs = zip(x, itertools.chain(parts, itertools.repeat(None)), strict=False)
    return (item if part is None else iterate(session, item, None, part) for item, part in pairs)


def _iterable(session: Session, x: Any) -> Any:
    kind = type(x)
    if method := session.special(x, "__iter__"):
        iterator = session.call(method, x)
        following = session.special(iterator, "__next__")
        return (
            _until(StopIteration, lambda _: session.call(following, iterator))
            if following
            else iterator
        )
    if not hasattr(kind, "__iter__") and (method := session.special(x, "__getitem__")):
        return _until(IndexError, lambda position: session.call(method, x, position))
    return opened(session, x) if session.is_outside(x) or kind is numpy.ndarray else x


def _until(end: type[Exception], item: Any) -> Iterator[Any]:
    for position in itertools.count():
        try:
            value = item(position)
        except end:
            return
        yield value


def context(session: Session, manager: Any) -> Any:
    if session.special(manager, "__enter__") or session.special(manager, "__exit__"):
        return _Context(session, manager)
    session.has_handlers |= isinstance(manager, suppress)
    return use(session, manager) if session.is_outside(manager) else manager


class _Context:
    def __init__(self, session: Session, manager: Any) -> None:
        self._session, self._manager = session, manager
        session.has_handlers |= isinstance(manager, suppress)

    def __enter__(self) -> Any:
        return self._session.call(type(self._manager).__enter__, self._manager)

    def __exit__(self, *exception: object) -> Any:
        return self._session.call(type(self._manager).__exit__, self._manager, *exception)


# Items.


def items(session: Session, owner: Any) -> Any:
    """What has the items of `owner`, and tells the session of their use."""
    return (
        owner if type(owner) is dict and not session.is_outside(owner) else _Items(session, owner)
    )


class _Items:
    __slots__ = ("_owner", "_session")

    def __init__(self, session: Session, owner: Any) -> None:
        self._session, self._owner = session, owner

    def __getitem__(self, key: Any) -> Any:
        if method := self._session.special(self._owner, "__getitem__"):
            return self._session.call(method, self._owner, key)
        return get_item(self._session, self._owner, key)

    def __setitem__(self, key: Any, value: object) -> None:
        given = () if value is MISSING else (value,)
        if method := self._session.special(self._owner, "__setitem__" if given else "__delitem__"):
            self._session.call(method, self._owner, key, *given)
        else:
            set_item(self._session, self._owner, key, value)

    def __delitem__(self, key: Any) -> None:
        self[key] = MISSING


def as_key(session: Session, key: Any) -> Any:
    return mapped(session, key, seen)


def _index(session: Session, array: Any, key: Any) -> Any:
    """A key for an array, in which a changing position need not be pinned."""

    def part(x: Any) -> Any:
        if type(x) is TracedNumber and type(x.example) is int and isinstance(array, Lifted):
            return scalar(x.script.array(x, INT64))
        return mapped(session, with_twins(session, x), functools.partial(as_position, session))

    return tuple(map(part, key)) if type(key) is tuple else part(key)


def _with_windows(session: Session, array: Any, key: Any) -> tuple[Any, Any]:
    """Apply the slices such as `n : n + 1`, so that their lengths are known.

    One that reaches past the end is shorter, and a guard leaves that to another trace.
    """
    parts = list(key) if type(key) is tuple else [key]
    for axis, part in enumerate(itertools.takewhile(lambda x: type(x) is slice, parts)):
        is_moving = type(part.start) is type(part.stop) is TracedSize and part.step is None
        if not (is_moving and type(array) is Lifted and axis < array.ndim):
            continue
        start, stop, end = map(session.number, (part.start, part.stop, array.shape[axis]))
        length = part.stop - part.start
        if type(length) is not int or TracedSize in map(type, (start, stop, end)):
            continue
        if length > 0 and start >= 0 and stop <= end:
            window = view(array._array, narrow, axis=axis, start=part.start, length=length)
            array, parts[axis] = Lifted._of(window), slice(None)
            key = tuple(parts)
    return array, key


def as_position(session: Session, x: Any) -> Any:
    if type(x) not in _SIMPLE and (method := session.special(x, "__index__")):
        x = session.call(method, x)
    return x.pin() if type(x) is TracedNumber else x


def _place(session: Session, owner: Any, key: Any, is_set: bool = False) -> Item | None:
    if isinstance(owner, dict):
        return Item(owner, as_key(session, key))
    if not isinstance(owner, list) or isinstance(key, slice):
        return None
    return session.element(owner, operator.index(as_position(session, key)), is_set=is_set)


def get_item(session: Session, owner: Any, key: Any) -> Any:
    if _is_array(owner):
        owner = with_twins(session, owner)
        owner, key = _with_windows(session, owner, _index(session, owner, key))
        return owner[key]
    if type(key) not in _SIMPLE and isinstance(owner, _BY_POSITION):
        key = _index(session, owner, key)
    if id(owner) in _INDEXERS and session.lifts:
        ours = function_at(f"np.{_INDEXERS[id(owner)]}")
        return beside(owner.__getitem__, ours, (with_twins(session, key),), {})
    if (
        not session.is_outside(owner)
        or isinstance(owner, type)
        or trust_in(type(owner)) is Trust.OURS
    ):
        return owner[key]
    if (place := _place(session, owner, key)) is None:
        return opened(session, owner)[key]
    if (value := session.read(place)) is not MISSING:
        return value
    if hasattr(owner, "__missing__"):
        session.once(f"it adds to a {type(owner).__name__}")
    return session.outside(owner[key])


def set_item(session: Session, owner: Any, key: Any, value: object) -> None:
    """`MISSING` deletes it."""
    if _is_array(owner) or isinstance(owner, flatiter):
        owner, value = with_twins(session, owner), with_twins(session, value)
    if _is_array(owner) or (type(key) not in _SIMPLE and isinstance(owner, _BY_POSITION)):
        key = _index(session, owner, key)
    if not _is_array(owner) and session.is_outside(owner):
        place = None if value is MISSING else _place(session, owner, key, is_set=True)
        if place is not None and (isinstance(owner, dict) or place.get() is not MISSING):
            session.write(place, value)
            return
        session.rearrange(owner, f"it changes a {type(owner).__name__}")
    if value is MISSING:
        del owner[key]
    else:
        owner[key] = value
