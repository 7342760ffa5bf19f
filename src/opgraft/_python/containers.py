"""The methods of lists, dicts and sets."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from opgraft._python.operands import opened, use
from opgraft._python.operators import as_key, as_position, get_item, iterate, set_item
from opgraft._python.places import MISSING, Item
from opgraft._python.session import Session

_ONLY_READ = """keys values items copy count index union intersection difference issubset issuperset
    isdisjoint symmetric_difference __iter__ __len__ __contains__ __eq__ __repr__ __reversed__"""
_COMPARING = ("count", "index", "remove", "sort")


def method_of(session: Session, owner: Any, method: Any) -> Callable[..., Any]:
    name = method.__name__
    if session.is_outside(owner) and not isinstance(owner, tuple | frozenset):
        if name in _REPEATABLE and isinstance(
            owner, list if name in ("append", "extend") else dict
        ):
            return functools.partial(_REPEATABLE[name], session, owner)
        if name in ("__getitem__", "__setitem__") and type(owner).__module__ == "builtins":
            return functools.partial(
                get_item if name == "__getitem__" else set_item, session, owner
            )
        if name in _ONLY_READ.split():
            session.read_whole(owner)
        else:
            session.rearrange(owner, f"it changes a {type(owner).__name__} with {name}")

    def call(*args: Any, **kwargs: Any) -> Any:
        if name in _COMPARING:
            use(session, [owner, args])
        if name in ("insert", "pop") and args and not isinstance(owner, dict):
            args = as_position(session, args[0]), *args[1:]
        if name in ("extend", "update"):
            args = tuple((iterate if name == "extend" else opened)(session, x) for x in args)
        if "key" in kwargs and name == "sort":
            kwargs["key"] = (
                functools.partial(session.call, kwargs["key"]) if kwargs["key"] else None
            )
        return method(*args, **kwargs)

    return call


def _get(session: Session, owner: dict[Any, Any], key: object, default: object = None) -> Any:
    value = session.read(Item(owner, as_key(session, key)))
    return default if value is MISSING else value


def _set_default(
    session: Session, owner: dict[Any, Any], key: object, default: object = None
) -> Any:
    if (value := _get(session, owner, key, MISSING)) is MISSING:
        set_item(session, owner, key, value := default)
    return value


def _update(session: Session, owner: dict[Any, Any], *others: Any, **named: object) -> None:
    for key, value in dict(*(opened(session, other) for other in others), **named).items():
        set_item(session, owner, key, value)


def _extend(session: Session, owner: list[Any], values: Any) -> None:
    for value in list(opened(session, values)) if values is owner else iterate(session, values):
        session.append(owner, value)


_REPEATABLE: dict[str, Callable[..., Any]] = {
    "append": Session.append,
    "extend": _extend,
    "get": _get,
    "setdefault": _set_default,
    "update": _update,
    "__setitem__": set_item,
}
