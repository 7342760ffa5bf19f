"""Compiling a heavy operator on its own, once eager code keeps calling it in the same way."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar, cast

from numpy import ndarray

from opgraft._core import settings
from opgraft._core.array import Array
from opgraft._core.state import state
from opgraft._graph.rewrite import frozen
from opgraft._runtime.cache import TraceCache

Function = TypeVar("Function", bound=Callable[..., Any])

_WORTH_A_GRAPH = 1 << 14  # Bytes of operands.
_PLAIN_CALLS = 2
_REMEMBERED_CALLS = 1024


def compiled_when_hot(function: Function) -> Function:
    """Decorate a function of arrays and constants that returns an array or a list of them."""
    seen: dict[Hashable, int | TraceCache] = {}

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        given = [*args, *kwargs.values()]
        arrays = [each for each in given if type(each) is Array]
        if state.tracer is not None or not _are_heavy(arrays) or settings.jit_mode() == "never":
            return function(*args, **kwargs)
        key = (*kwargs, *(x.actual_shape if type(x) is Array else frozen(x) for x in given))
        if isinstance(traces := seen.get(key, 0), int):
            if len(seen) > _REMEMBERED_CALLS:
                seen.clear()
            if traces < _PLAIN_CALLS:
                seen[key] = traces + 1
                return function(*args, **kwargs)
            traces = seen[key] = TraceCache(function.__name__)

        def traceable(stand_ins: Sequence[Array]) -> tuple[list[Array], bool]:
            supply = iter(stand_ins)
            own = [next(supply) if type(each) is Array else each for each in given]
            result = function(*own[: len(args)], **dict(zip(kwargs, own[len(args) :], strict=True)))
            return (result, True) if isinstance(result, list) else ([result], False)

        outputs, is_list = traces(traceable, arrays, None)
        return outputs if is_list else outputs[0]

    return cast("Function", call)


def _are_heavy(arrays: Sequence[Array]) -> bool:
    data = [array.data for array in arrays]
    return all(type(x) is ndarray for x in data) and sum(x.nbytes for x in data) >= _WORTH_A_GRAPH
