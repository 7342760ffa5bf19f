"""Defining the functions of `mx.np` that give views."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from opgraft._core.array import Array
from opgraft._core.op import Function
from opgraft._core.types import map_leaves
from opgraft._core.views import Viewer
from opgraft._operators.table import numeric


def viewing(
    *names: str, is_read_only: bool = False, **fields: Any
) -> Callable[[Function], Function]:
    """`numeric` for a function that only rearranges its first parameter.

    Users get views. Other operators, which call the function itself, get values that they own.
    """

    def define(function: Function) -> Function:
        code = function.__code__
        is_variadic = bool(code.co_flags & inspect.CO_VARARGS)

        @functools.wraps(function)
        def on_memory(*args: Any, **kwargs: Any) -> Any:
            count = len(args) if is_variadic else 1
            if type(first := kwargs.get(code.co_varnames[0])) is Array:
                kwargs[code.co_varnames[0]] = Viewer(first)
            result = function(*map(Viewer, args[:count]), *args[count:], **kwargs)
            result = map_leaves(lambda x: x.array if type(x) is Viewer else x, result)
            return result.protected() if is_read_only else result

        numeric(*names, gives_views=True, **fields)(on_memory)
        return function

    return define
