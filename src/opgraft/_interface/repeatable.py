"""Telling whether one call of a loop's body can stand for all, as far as Python's state goes."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from types import BuiltinFunctionType, CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy

from opgraft._arrays.handle import Handle
from opgraft._core.errors import UnsupportedError
from opgraft._core.size import TracedSize
from opgraft._core.state import state

_STEADY = (Handle, TracedSize, ModuleType, type, str, int, float, type(None), slice, numpy.generic)


@contextmanager
def changing_nothing(body: object) -> Iterator[None]:
    """A scope that raises, and puts all back, if it changes anything that `body` can reach.

    The session sees to what was there before the traced call. What that has made is compared here.
    """
    session = state.session
    before = [(x, _contents(x)) for x in _reached(body) if type(x) in (CellType, list, dict)]
    try:
        with nullcontext() if session is None else session.without_writes():
            yield
    finally:
        changed = [(x, old) for x, old in before if not _are_same(old, _contents(x))]
        for thing, old in changed:
            _restore(thing, old)
    if changed:
        raise UnsupportedError("it changes a variable or a list")


def _reached(root: object) -> list[Any]:
    found, session = {id(root): root}, state.session
    things = [root]
    for thing in things:
        if not (isinstance(thing, _STEADY) or (session is not None and session.is_outside(thing))):
            new = {id(x): x for x in _contents(thing) if id(x) not in found}
            found |= new
            things += new.values()
    return things


def _contents(x: Any) -> list[Any]:
    if type(x) is CellType:
        with suppress(ValueError):
            return [x.cell_contents]
        return []
    if type(x) is FunctionType:
        written = x if state.session is None else state.session.watched_function(x)
        return [*(written.__closure__ or ()), written.__defaults__, written.__kwdefaults__]
    if type(x) in (MethodType, BuiltinFunctionType):
        return [x.__self__, getattr(x, "__func__", None)]
    if type(x) is functools.partial:
        return [x.func, x.args, x.keywords]
    if type(x) is dict or isinstance(x, tuple) or type(x) is list:
        return [part for pair in x.items() for part in pair] if type(x) is dict else list(x)
    raise UnsupportedError(f"it may change a {type(x).__name__}")


def _are_same(old: list[Any], new: list[Any]) -> bool:
    return len(old) == len(new) and all(map(operator.is_, old, new))


def _restore(thing: Any, old: list[Any]) -> None:
    if type(thing) is list:
        thing[:] = old
    elif type(thing) is dict:
        thing.clear()
        thing.update(zip(old[::2], old[1::2], strict=True))
    elif old:
        thing.cell_contents = old[0]
    else:
        del thing.cell_contents
