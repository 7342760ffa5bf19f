"""`x.name`, read and written as Python does, with a guard or a note where `x` is from outside."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import FunctionType, GetSetDescriptorType
from typing import Any

import numpy

from opgraft._arrays.handle import Handle, Symbolic
from opgraft._arrays.promotion import is_scipy_sparse
from opgraft._graph.script import is_same
from opgraft._python.places import MISSING, Attribute, Item, OwnAttribute
from opgraft._python.session import CONTAINERS, IMMUTABLE, Session
from opgraft._python.trust import Trust, followed_method, member_of, trust_in

_AS_THEY_ARE = frozenset([*CONTAINERS, *IMMUTABLE, bool])
# The other properties of a sparse matrix are computed from the values of its parts.
_PLAIN_OF_MATRICES = ("col", "dtype", "format", "ndim", "row", "shape")


def proxy(session: Session, owner: Any) -> Any:
    """What has the attributes of `owner`, and tells the session of their use."""
    kind = type(owner)
    if kind in _AS_THEY_ARE or issubclass(kind, Handle | Symbolic):
        return owner
    return session.array(owner) if issubclass(kind, numpy.ndarray) else _Proxy(session, owner)


class _Proxy:
    __slots__ = ("_of",)

    def __init__(self, *of: Any) -> None:
        _set_of(self, of)

    def __getattribute__(self, name: str) -> Any:
        return read(*_get_of(self), name)  # type: ignore[call-arg]

    def __setattr__(self, name: str, value: object) -> None:
        write(*_get_of(self), name, value)  # type: ignore[call-arg]

    def __delattr__(self, name: str) -> None:
        write(*_get_of(self), name, MISSING)  # type: ignore[call-arg]


_get_of, _set_of = vars(_Proxy)["_of"].__get__, vars(_Proxy)["_of"].__set__


def read(session: Session, owner: Any, name: str) -> Any:
    kind = type(owner)
    if kind is super:
        return _inherited(session, owner, name)
    try:
        if method := session.special(owner, "__getattribute__"):
            return session.call(method, owner, name)
        return read_own(session, owner, name)
    except AttributeError:
        if (method := session.special(owner, "__getattr__")) is None:
            raise
    return session.call(method, owner, name)


def read_own(session: Session, owner: Any, name: str) -> Any:
    """`object.__getattribute__`, or a library's version of it."""
    kind = type(owner)
    member = member_of(kind, name)
    is_custom = any(followed_method(kind, hook) for hook in ("__getattribute__", "__getattr__"))
    place = (OwnAttribute if is_custom else Attribute)(owner, name)
    is_computed = isinstance(member, property | GetSetDescriptorType)
    own = OwnAttribute(owner, "__dict__").get()
    is_own = not is_computed and own is not MISSING and name in own
    if not is_own and (getter := _accessor(member, "fget", "__get__")) is not None:
        session.read_of_class(owner, name)
        return session.call(
            getter, *(owner,) if isinstance(member, property) else (member, owner, kind)
        )
    if isinstance(member, functools.cached_property) and trust_in(member.func) is Trust.FOLLOWED:
        return _cached(session, owner, Item(own, name), member.func)
    if isinstance(member, functools.singledispatchmethod):
        session.abandon(f"it uses {place}, which is a singledispatchmethod")
    if isinstance(member, property) and name not in _PLAIN_OF_MATRICES and is_scipy_sparse(owner):
        return session.call(member.fget, owner)
    if not session.is_outside(owner):
        is_shared = member is not None and not is_own and trust_in(kind) is Trust.FOLLOWED
        shared = session.read(Attribute(kind, name)) if is_shared else MISSING
        value = place.get() if hasattr(type(member), "__get__") or not is_shared else shared
    elif not is_computed or is_same(value := place.get(), place.get()):
        value = session.read(place)
    elif trust_in(kind) is not Trust.OURS:
        session.once(f"it reads {place}, which is computed by code that cannot be followed")
    if value is MISSING:
        return object.__getattribute__(owner, name) if is_custom else getattr(owner, name)
    return value


def _cached(session: Session, owner: Any, place: Item, compute: Callable[[Any], Any]) -> Any:
    """A `functools.cached_property`."""
    is_outside = session.is_outside(owner)
    if (value := session.read(place) if is_outside else place.get()) is MISSING:
        if is_outside:
            session.once(f"it computes {type(owner).__name__}.{place.key} to keep it")
        value = session.call(compute, owner)
        session.write(place, value) if is_outside else place.set(value)
    return value


def _inherited(session: Session, owner: Any, name: str) -> Any:
    """An attribute of `super()`."""
    order = owner.__self_class__.__mro__
    later = order[order.index(owner.__thisclass__) + 1 :]
    home = next((base for base in later if name in vars(base)), None)
    if home is not None and trust_in(home) is Trust.FOLLOWED:
        session.watch(Attribute(home, name))
        if isinstance(member := vars(home)[name], property):
            return session.call(member.fget, owner.__self__)
    return getattr(owner, name)


def write(session: Session, owner: Any, name: str, value: object) -> None:
    """`MISSING` deletes it."""
    given = () if value is MISSING else (value,)
    if method := session.special(owner, "__setattr__" if given else "__delattr__"):
        session.call(method, owner, name, *given)
    else:
        write_own(session, Attribute(owner, name), value)


def write_own(session: Session, place: Attribute, value: object) -> None:
    owner, given = place.owner, () if value is MISSING else (value,)
    member = member_of(type(owner), place.key)
    setter = _accessor(member, *("fset", "__set__") if given else ("fdel", "__delete__"))
    if setter is not None:
        session.read_of_class(owner, place.key)
        session.call(setter, *(owner,) if isinstance(member, property) else (member, owner), *given)
    elif not given and place.get() is MISSING:
        raise AttributeError(place.key)
    elif session.is_outside(owner):
        session.write(place, value)
    else:
        place.set(value)


def _accessor(member: object, of_property: str, of_descriptor: str) -> FunctionType | None:
    """The user's function that a descriptor runs."""
    if not isinstance(member, property):
        return followed_method(type(member), of_descriptor)
    function = getattr(member, of_property)
    return function if function is not None and trust_in(function) is Trust.FOLLOWED else None
