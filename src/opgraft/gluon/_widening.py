"""Computing a loss of float16 inputs in float32, whether they are arrays or symbols."""

from __future__ import annotations

import functools
import typing
from types import ModuleType

from opgraft._arrays.handle import Handle
from opgraft._core.op import Function
from opgraft._core.types import FLOAT16, DType, Tensor, map_leaves
from opgraft._symbol.composition import SymbolBase


def _dtype(x: Tensor) -> DType | None:
    """That of an array, or of the one that a symbol carries."""
    if isinstance(x, SymbolBase):
        return getattr(x._values[0], "dtype", None) if x._values else None
    return x._array.dtype if isinstance(x, Handle) else None


def widening(method: Function) -> Function:
    """Decorate a method that takes `F` and inputs. Its result is float16 if all its floats are."""

    @functools.wraps(method)
    def call(self: object, F: ModuleType, *args: Tensor, **kwargs: Tensor) -> Tensor:
        dtypes = {_dtype(x) for x in (*args, *kwargs.values())}
        if FLOAT16 not in dtypes:
            return method(self, F, *args, **kwargs)
        args, kwargs = map_leaves(
            lambda x: F.cast(x, "float32") if _dtype(x) == FLOAT16 else x, (args, kwargs)
        )
        result = method(self, F, *args, **kwargs)
        is_mixed = any(each is not None and each.kind == "f" for each in dtypes - {FLOAT16})
        return result if is_mixed else map_leaves(lambda x: F.cast(x, "float16"), result)

    return typing.cast("Function", call)
