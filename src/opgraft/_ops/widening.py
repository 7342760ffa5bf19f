"""The one way in which float16 is added up: as float32, with the result rounded once.

In float16 a sum of ones stops at 2048, and a square overflows from 256 on.
"""

from __future__ import annotations

import functools
import inspect
import typing
from collections.abc import Sequence

from opgraft._core.op import Function
from opgraft._core.types import FLOAT16, FLOAT32, Tensor, TensorType, map_leaves
from opgraft._ops.elementwise import add, cast


def widened(x: Tensor) -> Tensor:
    """`x` as float32 if it is a tensor of float16. Anything else is left as it is."""
    is_half = getattr(x, "dtype", None) == FLOAT16 and type(x) is not TensorType
    return cast(x, dtype=FLOAT32) if is_half else x


def _rounded(x: Tensor) -> Tensor:
    return cast(x, dtype=FLOAT16) if getattr(x, "dtype", None) == FLOAT32 else x


def added(terms: Sequence[Tensor]) -> Tensor:
    """The sum of tensors of one dtype."""
    if len(terms) <= 2 or terms[0].dtype != FLOAT16:
        return functools.reduce(add, terms)
    return _rounded(functools.reduce(add, map(widened, terms)))


def widening(function: Function) -> Function:
    """Decorate a kernel, a gradient rule or an operator whose result is like its first operand.

    If that is float16, the function gets `widened` operands, and its results are rounded.
    """
    first = next(iter(inspect.signature(function).parameters))

    @functools.wraps(function)
    def call(*args: Tensor, **kwargs: Tensor) -> Tensor:
        leader = args[0] if args else kwargs.get(first)
        if leader is None or leader.dtype != FLOAT16:
            return function(*args, **kwargs)
        args, kwargs = map_leaves(widened, (args, kwargs))
        return map_leaves(_rounded, function(*args, **kwargs))

    return typing.cast("Function", call)
