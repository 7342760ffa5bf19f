"""Compiling a heavy operator on its own, once eager code keeps calling it in the same way."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast

from opgraft._core.array import Array
from opgraft._core.device_data import is_dense
from opgraft._core.process import settings
from opgraft._core.process.tiers import Earnings
from opgraft._core.state import state
from opgraft._core.types import leaves
from opgraft._graph.rewrite import frozen

if TYPE_CHECKING:
    from opgraft._runtime.cache import TraceCache

Function = TypeVar("Function", bound=Callable[..., Any])

_WORTH_A_GRAPH = 1 << 14  # Bytes of operands.
_PLAIN_CALLS = 2
_MOST_GRAPHS = 512
_CONSTANTS = {bool, int, float, str, type(None)}


def compiled_when_hot(
    function: Function, is_for_any_lengths: bool = False, weights: Sequence[int] = ()
) -> Function:
    """Decorate a function of arrays and constants that returns an array or a list of them.

    The arrays at the positions `weights` seldom change. No graph is ever dropped for another, since
    calls that take turns would then only be traced.
    """
    earnings = Earnings()
    kind_of = operator.attrgetter("ndim" if is_for_any_lengths else "actual_shape")
    graphs: dict[Hashable, TraceCache] = {}

    def graph_for(key: Hashable) -> TraceCache | None:
        if (
            key not in graphs
            and len(graphs) < _MOST_GRAPHS
            and earnings.is_due(key, 1 / _PLAIN_CALLS)
        ):
            from opgraft._runtime.cache import TraceCache  # The tracer loads late.

            graphs[key] = TraceCache(function.__name__, weights=weights)
        return graphs.get(key)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        given = [*args, *kwargs.values()]
        arrays = [each for each in given if type(each) is Array]
        if state.tracer is not None or not _suit_a_graph(arrays) or settings.jit_mode() == "never":
            return function(*args, **kwargs)
        summary = [kind_of(each) if type(each) is Array else each for each in given]
        is_keyable = _CONSTANTS.issuperset(map(type, leaves(summary)))
        if not is_keyable or (graph := graph_for((*kwargs, frozen(summary)))) is None:
            return function(*args, **kwargs)

        def traceable(stand_ins: Sequence[Array]) -> tuple[list[Array], bool]:
            supply = iter(stand_ins)
            own = [next(supply) if type(each) is Array else each for each in given]
            result = function(*own[: len(args)], **dict(zip(kwargs, own[len(args) :], strict=True)))
            return (result, True) if isinstance(result, list) else ([result], False)

        outputs, is_list = graph(traceable, arrays, tuple(type(each) is Array for each in given))
        return outputs if is_list else outputs[0]

    return cast("Function", call)


def _suit_a_graph(arrays: Sequence[Array]) -> bool:
    """Dense, large and separate. The first is of floats, so that no default dtype comes into it."""
    data = [array.data for array in arrays]
    if (
        not data
        or not all(map(is_dense, data))
        or len({array.buffer for array in arrays}) < len(arrays)
    ):
        return False
    return data[0].dtype.kind == "f" and sum(each.nbytes for each in data) >= _WORTH_A_GRAPH
