"""What a substitute may need that plain NumPy cannot say. None of it is rewritten."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy

from opgraft._core.state import state
from opgraft._ops.elementwise import detach
from opgraft._ops.reduce import all_true
from opgraft._python.lifted import Lifted

Function = TypeVar("Function", bound=Callable[..., Any])


def unfollowed(function: Function) -> Function:
    """Decorate a function that needs no watching, or that tells the session all by itself."""

    @functools.wraps(function)
    def ours(*args: Any, **kwargs: Any) -> Any:  # Trust goes by the module, wherever `function` is.
        return function(*args, **kwargs)

    vars(ours)["_is_transformation"] = True
    return cast(Function, ours)


@unfollowed
def constant(x: Any) -> Any:
    """`x` without a gradient, for where that would only cancel."""
    return Lifted._of(detach(x._array)) if isinstance(x, Lifted) else x


@unfollowed
def holds(conditions: Any) -> bool:
    """Whether all are true. If so, a graph checks them again and leaves other calls to Python."""
    if not isinstance(conditions, Lifted):
        return bool(numpy.all(conditions))
    every = all_true(conditions._array)
    if not every.data:
        return bool(every.dense("a check"))
    if state.tracer is not None:
        state.tracer.expect(every)
    return True
