"""Calling anything else: its operators run on abstract arrays, and their ops become statements."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from types import BuiltinFunctionType, FunctionType, ModuleType, UnionType
from typing import Any

import numpy

from opgraft._arrays.handle import Handle
from opgraft._core.array import Array
from opgraft._core.size import TracedSize
from opgraft._core.state import changed
from opgraft._core.types import leaves, map_leaves
from opgraft._core.views import in_order, order_of
from opgraft._graph.script import TracedNumber
from opgraft._loops.expressions import next_serial, whole
from opgraft._loops.views import Order, View
from opgraft._ops.shape import reshape
from opgraft._python import trees
from opgraft._python.lifted import Lifted, LiftedNumber, lifted, present
from opgraft._python.operands import mapped
from opgraft._python.session import IMMUTABLE
from opgraft._python.staged.lists import Growing
from opgraft._python.staged.mixed import settled
from opgraft._python.staged.stage import Stage
from opgraft._python.staged.values import Lazy, Number, Unsupported, described, is_mixed
from opgraft._python.trust import Trust, trust_in

_STEADY = (
    *(*IMMUTABLE, type, ModuleType, BuiltinFunctionType, UnionType, frozenset),
    *(numpy.ufunc, numpy.finfo, numpy.iinfo, numpy.errstate),
)


def is_steady(stage: Stage, x: Any) -> bool:
    """Whether nothing that is staged could change it unseen."""
    is_ours = type(x) is FunctionType and trust_in(x) is not Trust.FOLLOWED
    return is_ours or isinstance(x, _STEADY) or stage.session.is_outside(x)


def _is_users(function: Any) -> bool:
    return hasattr(function, "definition") or trust_in(function) is Trust.FOLLOWED


def call_pure(
    stage: Stage, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
) -> Any:
    """An operator may want an integer as a size or as an array, and says so by refusing."""
    given = leaves((list(args), kwargs))
    is_wide = all(x.dtype.itemsize >= 8 for x in given if type(x) in (View, Number))
    if any(map(is_mixed, given)):
        settle = functools.partial(settled, stage.builder, heeds_twins=not is_wide)
        args, kwargs = map_leaves(settle, (list(args), kwargs))
        given = leaves((args, kwargs))
    if any(x in ("K", "A") for x in given if type(x) is str):
        raise Unsupported("it depends on how an array lies in memory")
    whole_numbers = {x.cls for x in given if type(x) is Number and x.dtype.kind in "iu"}
    ways: list[set[Any]] = [{int}]
    if whole_numbers - {int}:
        ways.append(whole_numbers)
    if (
        int in whole_numbers and is_wide
    ):  # Then NumPy's integer gives the dtypes that Python's does.
        ways.append(set())
    for sizes in ways[:-1]:
        try:
            return _Call(stage, sizes).make(function, args, kwargs)
        except Unsupported:
            continue
    return _Call(stage, ways[-1]).make(function, args, kwargs)


@contextmanager
def _unchanged(containers: Sequence[Any]) -> Iterator[None]:
    """Some may be the caller's, and Python must then find them as they were."""
    before = [(x, *trees.snapshot(x)) for x in containers]
    try:
        yield
    finally:
        altered = [each for each in before if not trees.holds(*each)]
        for each in altered:
            trees.refill(*each)
    if altered:
        raise Unsupported("it has other code change a list or a dict")


class _Call:
    def __init__(self, stage: Stage, sizes: set[Any]) -> None:
        """Numbers of the classes `sizes` are lent as sizes."""
        self._stage, self._sizes = stage, sizes
        self._lent: dict[Array, View] = {}
        self._results: dict[Array, Any] = {}
        self._containers: dict[int, Any] = {}  # What each list and dict that is lent stands for.
        self._axes: dict[Array, Sequence[int] | None] = {}
        self._order, self._start = Order.PACKED, 0

    def make(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        stage, lender = self._stage, self._stage.lender
        lender.expected.clear()
        given = mapped(stage.session, (list(args), kwargs), self._lend)
        self._pair((args, kwargs), given)
        self._start = next_serial()
        with _unchanged(trees.flatten(given, (), stage.session.is_outside).containers):
            result = function(*given[0], **given[1])
        for array, value in lender.captured.items():
            if value not in stage.lowering.views:
                stage.input(array)
                stage.lowering.views[value] = stage.inputs[array]
            self._lent[array] = stage.inputs[array]
        for condition in lender.expected:
            stage.builder.check(stage.lowering.view(lender.value(condition)).at())
        is_asked = "order" in kwargs or any(type(x) is str and x in ("F", "f") for x in args)
        if is_asked or any(x.order is Order.UNKNOWN for x in self._lent.values()):
            self._order = Order.UNKNOWN
            self._learn_orders(result, function, given)
        return self._taken(result)

    def _learn_orders(self, result: Any, function: Any, given: Any) -> None:
        """How the new arrays would lie in memory. Only a call on data tells."""

        def with_data(x: Any) -> Any:
            if not isinstance(x, Lifted) or x._array not in self._lent:
                return present(x) if type(x) is TracedSize else x
            made = lifted(present(x))
            return Lifted._of(in_order(made._array, self._lent[x._array].axes)) if x.ndim else made

        arrays = [x._array if isinstance(x, Lifted) else None for x in leaves(result)]
        self._axes = dict.fromkeys(x for x in arrays if x is not None and x.ndim > 1)
        if self._axes and all(x.axes is not None for x in self._lent.values()):
            with changed(tracer=None), suppress(Exception):  # The made-up data may not suit it.
                args, kwargs = map_leaves(with_data, given)
                pairs = zip(arrays, leaves(function(*args, **kwargs)), strict=True)
                self._axes = {x: order_of(y._array) for x, y in pairs if x is not None}

    def _pair(self, own: Any, lent: Any) -> None:
        if type(own) in (list, dict):
            self._containers[id(lent)] = own
        if lent is not own and isinstance(own, list | tuple | dict):
            for pair in zip(
                *(x.values() if type(x) is dict else x for x in (own, lent)), strict=True
            ):
                self._pair(*pair)
        elif isinstance(own, list | tuple | dict) and not self._stage.session.is_outside(own):
            self._containers.update((id(x), x) for x in trees.flatten(own).containers)

    def _lend(self, x: Any) -> Any:
        stage = self._stage
        if type(x) is Growing:
            x = x.as_array()
        x = settled(stage.builder, x)  # One inside an object that is no plain container.
        if type(x) is Number and x.cls in self._sizes:
            return stage.lender.length(stage.lowering.dim(whole(stage.builder.bounded(x.expr))))
        if type(x) not in (View, Number):
            if isinstance(x, Lazy) or (callable(x) and not is_steady(stage, x) and _is_users(x)):
                raise Unsupported(f"it gives {described(x)} to other code")
            return x
        view = x if type(x) is View else stage.builder.filled((), x.expr)
        array = stage.lender.holding(stage.lowering.value(view))
        self._lent[array], array.buffer.is_scalar = view, type(x) is Number
        is_weak = type(x) is Number and x.cls in (float, complex)
        return (LiftedNumber if is_weak else Lifted)._of(array)

    def _taken(self, x: Any) -> Any:
        stage = self._stage
        if id(x) in self._containers:
            return self._containers[id(x)]
        if isinstance(x, Lifted):
            if x._array not in self._results:
                self._results[x._array] = self._array(x)
            return self._results[x._array]
        if type(x) is TracedSize and stage.is_own(x):
            return Number(stage.lowering.size(x.dim), int)
        if type(x) in (TracedSize, TracedNumber) or is_steady(stage, x):
            return stage.adopted(x)
        if type(x) is numpy.ndarray and x.dtype.kind in "biufc":
            return stage.builder.copy(stage.builder.constants(x.copy()))
        if isinstance(x, Handle) or trees.contents_of(x) is None:
            raise Unsupported(f"it uses {described(x)}")
        structure, parts, _ = trees.flatten(x, (), lambda y: y is not x)
        return trees.unflatten(structure, map(self._taken, parts))

    def _array(self, x: Lifted) -> Any:
        stage, b = self._stage, self._stage.builder
        value = stage.lender.value(array := x._array)
        if array in stage.lender.captured:
            return stage.input(array, x)
        view = stage.lowering.view(value)
        if array.buffer.is_scalar:
            cls = type(numpy.zeros((), view.dtype).item()) if x._is_weak else None
            return Number(b.let(view.at()), cls)
        view = view.protected() if array in stage.lender.read_only else view
        source, is_sure = array, True
        while source in stage.lender.views:
            source, op = stage.lender.views[source]
            below = stage.lowering.view(stage.lender.value(source))
            is_sure &= op is not reshape or below.order is Order.PACKED
            if op.put_back is None:
                view = view.protected()
        if (lent := self._lent.get(source)) is not None:
            if source is array:  # Unless it is packed, NumPy may have made it so.
                is_sure = lent.order is Order.PACKED and self._order is Order.PACKED
            if is_sure and view.memory is lent.memory:
                return view
            return stage.in_doubt(view, lent).laid_out(self._axes.get(array, view.axes))
        is_fresh = view.is_whole and view.memory.serial > self._start and view.memory.data is None
        is_fresh &= type(view) is View
        if not is_fresh or any(
            getattr(y, "memory", None) is view.memory for y in self._results.values()
        ):
            view = b.copy(view)
        view.order = self._order if view.ndim > 1 else Order.PACKED
        return view.laid_out(self._axes.get(array, range(view.ndim)))
