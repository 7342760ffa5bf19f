"""Deciding once what a kind of call on small arrays comes to, and then just running those ops.

An operator spends far longer on promotion, axes and errors than NumPy does on sixteen numbers. All
of that follows from the shapes, the dtypes and the attributes.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

from numpy import ndarray

from opgraft._arrays.dialect import dialect
from opgraft._arrays.handle import Handle
from opgraft._arrays.mode import mode
from opgraft._core.array import QUIET, Array, run
from opgraft._core.device import accelerators
from opgraft._core.process.timing import profilers
from opgraft._core.shortcuts import new_array
from opgraft._core.state import call_traced, state
from opgraft._core.types import type_of
from opgraft._graph.ir import Graph, placeholder
from opgraft._graph.staging import Staging
from opgraft._graph.structure import has_fixed_sizes, has_outputs_of_its_own

Call = Callable[[Sequence[Any], dict[str, Any]], Any]
_SMALL = 1 << 14  # Bytes. Beside more, the time to decide is nothing.
_MOST_KINDS, _MOST_STEPS = 256, 12
_TIMES_TO_LEARN = 16
_CONSTANTS = frozenset([bool, int, str, type(None), type])
_new, _DATA = object.__new__, attrgetter("buffer.data")


def with_habits(call: Call) -> Call:
    """`call` must depend on nothing but its arguments and the modes, and must give no view."""
    habits: dict[Any, _Habit | int | None] = {}  # A count until it is known; None if it has none.
    latest: tuple[list[Any], _Habit | int | None] = [], 0

    def habitual(args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        nonlocal latest
        fields = state.__dict__
        if fields["tracer"] is not None or accelerators or profilers:
            return call(args, kwargs)
        recording, arrays = fields["recording"], []
        key = [recording, fields["training"], mode.shape, mode.floats, mode.is_numpys, dialect.is_2]
        for x in (*args, *kwargs.values()) if kwargs else args:
            kind = type(x)
            if isinstance(x, Handle):
                # No variable holds raw data, since a write would then have to copy it.
                buffer = (array := x._array).buffer
                if type(buffer.data) is not ndarray or array.layout or buffer.shared:
                    return call(args, kwargs)
                key += kind, buffer.data.shape, buffer.data.dtype, buffer.is_scalar
                arrays.append(array)
            elif kind in _CONSTANTS or (kind is tuple and {*map(type, x)} <= {int}):
                key += kind, x
            elif kind is float:
                key.append(x.hex())
            else:
                return call(args, kwargs)
        if kwargs:
            key += kwargs
        known, habit = latest
        if key != known:  # Comparing is quicker than hashing.
            habit = habits.get(kind_of_call := tuple(key), 0)
            latest = (key, habit) if type(habit) is _Habit else latest
        if type(habit) is _Habit:
            try:
                if recording:
                    result = habit.recorded(arrays)
                elif len(arrays) == 1:
                    only = arrays[0].buffer
                    result = new_array(QUIET.copy().run(habit.kernel, only.data), only.device)
                else:
                    data = QUIET.copy().run(habit.kernel, *map(_DATA, arrays))
                    result = new_array(data, arrays[0].buffer.device)
            except Exception:  # The operator words it better.
                return call(args, kwargs)
            result.buffer.is_scalar = habit.is_scalar
            handle = _new(habit.cls)
            handle._array = result
            return handle
        result = call(args, dict(kwargs))
        if type(habit) is int:
            if len(habits) > _MOST_KINDS:
                habits.clear()
            is_due = habit == _TIMES_TO_LEARN
            habits[kind_of_call] = _learnt(call, args, kwargs, result) if is_due else habit + 1
        return result

    return habitual


class _Habit:
    def __init__(self, graph: Graph, like: Handle) -> None:
        self.cls, self.is_scalar = type(like), like._array.buffer.is_scalar
        sources = [node for node in graph.nodes if not node.inputs]
        nodes = [node for node in graph.nodes if node.inputs]
        values = [*(node.output for node in sources), *graph.inputs, *(x.output for x in nodes)]
        self._constants = [QUIET.copy().run(node.op, **node.attrs) for node in sources]
        self._steps = [(x.op, list(map(values.index, x.inputs)), x.attrs) for x in nodes]
        self.kernel: Callable[..., Any] = self._computed
        if len(nodes) == 1 and nodes[0].inputs == graph.inputs:
            self.kernel = functools.partial(nodes[0].op.kernel, **nodes[0].attrs)

    def _computed(self, *inputs: Any) -> Any:
        values = [*self._constants, *inputs]
        for op, positions, attrs in self._steps:
            values.append(op.kernel(*[values[position] for position in positions], **attrs))
        return values[-1]

    def recorded(self, arrays: Sequence[Array]) -> Array:
        values, device = [*self._constants, *arrays], arrays[0].buffer.device
        for op, positions, attrs in self._steps:
            values.append(run(op, [values[position] for position in positions], attrs, device))
        return values[-1]


def _learnt(call: Call, args: Sequence[Any], kwargs: dict[str, Any], result: Any) -> _Habit | None:
    """None unless the call just applies a few pure ops, to give one new array like `result`."""
    arrays = [x._array for x in (*args, *kwargs.values()) if isinstance(x, Handle)]
    if not (arrays and isinstance(result, Handle) and result._array.layout is None):
        return None
    made, staging, inputs = result._array.buffer, Staging(), []
    is_new = type(made.data) is ndarray and all(x.buffer is not made for x in arrays)
    if not is_new or made.device is not arrays[0].buffer.device:
        return None
    if made.data.nbytes + sum(x.data.nbytes for x in arrays) > _SMALL:
        return None

    def staged(x: Any) -> Any:
        if not isinstance(x, Handle):
            return x
        inputs.append(placeholder(type_of(x._array.data)))
        array = staging.holding(inputs[-1], x._array.buffer.device)
        array.buffer.is_scalar = x._array.buffer.is_scalar
        return x._of(array)

    try:
        given = list(map(staged, args)), {name: staged(x) for name, x in kwargs.items()}
        output = staging.value(call_traced(staging, call, *given)._array)
    except Exception:
        return None
    graph = Graph(tuple(inputs), (output,))
    is_plain = (
        staging.is_self_contained and has_outputs_of_its_own(graph) and has_fixed_sizes(graph)
    )
    is_short = len(graph.nodes) <= _MOST_STEPS and not any(x.op.multiple for x in graph.nodes)
    return (
        _Habit(graph, result)
        if is_plain and is_short and output.type == type_of(made.data)
        else None
    )
