"""`jit` and `vmap`."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from types import MethodType
from typing import Any

from opgraft._arrays.handle import Handle
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError, KindError
from opgraft._core.state import followed, state
from opgraft._core.types import as_axis
from opgraft._core.views import viewed
from opgraft._ops.elementwise import equal, identity, not_equal
from opgraft._ops.index import slice_axis
from opgraft._ops.reduce import all_true
from opgraft._ops.shape import move_axis
from opgraft._python.lifted import Lifted
from opgraft._python.operands import local_state
from opgraft._python.session import Session
from opgraft._python.trees import flatten, leaves_like, unflatten
from opgraft._transforms.batching import mapped_over
from opgraft._transforms.boundary import as_ours, name_of, transformation, within
from opgraft._transforms.hybrid import Hybrid

Function = Callable[..., Any]


class Compiled:
    """What `jit` makes of a function."""

    def __init__(self, function: Function, strict: bool = False, is_quiet: bool = False) -> None:
        if not callable(function):
            raise KindError(f"jit takes a function, not {type(function).__name__}")
        functools.update_wrapper(self, function, updated=())
        self._compiles = function
        self._hybrid = Hybrid(name_of(function), strict, lifts=True)
        self._hybrid.cache.is_quiet = is_quiet

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._hybrid(self._compiles, args, kwargs)

    def __get__(self, instance: object, _owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def explain(self, *args: Any, **kwargs: Any) -> str:
        """What is compiled of a call with these arguments, and what stays in Python, where and why.

        Unless the function has been traced for such arguments, this calls it.
        """
        return self._hybrid.explain(self._compiles, args, kwargs)

    def __reduce__(self) -> tuple[object, ...] | str:
        name: str = vars(self).get("__qualname__", "")
        home: object = sys.modules.get(self.__module__)
        for part in name.split("."):
            home = getattr(home, part, None)
        # As a decorator it has taken the name that the function would go by.
        return (
            name
            if home is self
            else (functools.partial(jit, strict=self._hybrid.is_strict), (self._compiles,))
        )


def jit(fun: Function | None = None, /, *, strict: bool = False) -> Any:
    """`fun`, compiled. It gives the same results and errors, and leaves the same state behind.

    What cannot be compiled runs in Python, with a warning, or with `strict` raises.
    """
    return functools.partial(jit, strict=strict) if fun is None else Compiled(fun, strict)


def vmap(fun: Function, in_axes: Any = 0, out_axes: Any = 0) -> Function:
    """A function that applies `fun` to each slice of its arguments, and stacks the results.

    `in_axes` has the axis of each argument, or None for one that all examples share, and `out_axes`
    the new axis of each result. One entry may serve a whole list or dict. Keywords are mapped along
    0.
    """
    if isinstance(in_axes, list):
        in_axes = tuple(in_axes)

    @transformation(fun, "vmap")
    def mapped(*args: Any, **kwargs: Any) -> Any:
        return within(
            lambda session: _mapped(session, fun, (args, kwargs), in_axes, out_axes), (args, kwargs)
        )

    # Finding the ops takes far longer than running them, so it is done once where it can be.
    return transformation(fun, "vmap")(_plain(Compiled(mapped, is_quiet=True)))


def _plain(compiled: Compiled) -> Function:
    return lambda *args, **kwargs: compiled(*args, **kwargs)


def _mapped(session: Session, fun: Function, call: Any, in_axes: Any, out_axes: Any) -> Any:
    args, kwargs = call
    if isinstance(in_axes, tuple) and len(in_axes) != len(args):
        raise ArgumentError(f"in_axes has {len(in_axes)} entries, for {len(args)} arguments")
    axes = [*(in_axes if isinstance(in_axes, tuple) else [in_axes] * len(args)), *[0] * len(kwargs)]
    given = [*args, *kwargs.values()]
    chosen = [position for position, axis in enumerate(axes) if axis is not None]
    structure, leaves, _ = flatten([session.watched_tree(given[position]) for position in chosen])
    leaf_axes = leaves_like(structure, [axes[position] for position in chosen], spreads=True)
    places = [
        i
        for i, (x, axis) in enumerate(zip(leaves, leaf_axes, strict=True))
        if x is not None and axis is not None
    ]
    handles = [as_ours(session, leaves[i], "mapped arguments") for i in places]
    arrays = [
        viewed(move_axis, x._array, as_axis(leaf_axes[i], x.ndim), 0)
        for i, x in zip(places, handles, strict=True)
    ]
    lengths = {x.actual_shape[0] for x in arrays}
    if len(lengths) != 1:
        raise ArgumentError(
            f"vmap needs one length along the mapped axes, not {sorted(lengths) or 'none'}"
        )
    for x in arrays[1:]:
        bool(
            session.number(x.shape[0]) == session.number(arrays[0].shape[0])
        )  # It must hold in every call.
    shapes: list[Any] = []

    def on_example(parts: Sequence[Array]) -> list[Array]:
        own, arguments = list(leaves), list(given)
        for place, handle, part in zip(places, handles, parts, strict=True):
            own[place] = _as_example(handle, part)
        for position, tree in zip(chosen, unflatten(structure, own), strict=True):
            arguments[position] = tree
        named = dict(zip(kwargs, arguments[len(args) :], strict=True))
        call = functools.partial(followed(fun), *arguments[: len(args)], **named)
        returned = call() if shapes else _watching_state(session, call, [fun, *given])
        out_structure, results, _ = flatten(returned)
        results = [None if x is None else as_ours(session, x, "its results") for x in results]
        shapes.append((out_structure, [x if x is None else type(x) for x in results]))
        if out_structure != shapes[0][0]:
            raise ArgumentError("vmap cannot stack results that are nested differently")
        return [x._array for x in results if x is not None]

    stacked = iter(mapped_over(on_example, arrays))
    out_structure, classes = shapes[0]
    pairs = zip(classes, leaves_like(out_structure, out_axes, spreads=True), strict=True)
    return unflatten(
        out_structure, (cls and _as_result(cls, next(stacked), axis) for cls, axis in pairs)
    )


def _watching_state(session: Session, call: Callable[[], Any], roots: Sequence[object]) -> Any:
    """The first example's call. If it changes Python's state, each example needs its own."""
    before = local_state(session, roots)
    with session.without_writes():
        result = call()
    if list(map(id, before)) != list(map(id, local_state(session, roots))):
        session.abandon("it changes a variable of the function around it")
    return result


def _as_example(handle: Any, part: Array) -> Any:
    if not part.ndim and handle._is_numpy:  # An element is a value.
        part = identity(part)
        part.buffer.is_scalar = True
    return handle._of(part)


def _as_result(cls: type[Handle], stacked: Array, axis: int | None) -> Any:
    cls = Lifted if issubclass(cls, Lifted) else cls
    if axis is not None:
        return cls._of(move_axis(stacked, 0, as_axis(axis, stacked.ndim)))
    first = slice_axis(stacked, 0, 0)
    is_same = all_true(equal(stacked, first) | not_equal(stacked, stacked))
    if not is_same.data:
        raise ArgumentError("out_axes is None for a result that differs between the examples")
    if state.tracer is not None:
        state.tracer.expect(is_same)
    return cls._of(first)


for _function in jit, vmap, Compiled.__call__, Compiled.explain:
    vars(_function)["_is_transformation"] = True
