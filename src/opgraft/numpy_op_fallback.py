"""Registering a `CustomOpProp` as a function of `mx.np`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from opgraft import numpy, operator, symbol
from opgraft._arrays.mode import np_array
from opgraft._core.errors import ArgumentError
from opgraft._graft.python.custom_op.operator import PROPS, as_function

__all__ = ["register"]
_Prop = TypeVar("_Prop", bound=type)


def register(
    op_name: str, imperative: bool = True, symbolic: bool = True
) -> Callable[[_Prop], _Prop]:
    """Decorate a `CustomOpProp`, whose operators then get `mx.np` arrays.

    It becomes the function `op_name` of `ndarray.numpy._internal` if `imperative`, and of
    `symbol.numpy._internal` if `symbolic`.
    """
    modules = {False: (numpy._internal, imperative), True: (symbol.np._internal, symbolic)}

    def decorate(prop_class: _Prop) -> _Prop:
        if op_name in PROPS or any(hasattr(module, op_name) for module, _ in modules.values()):
            raise ArgumentError(f"the name {op_name!r} is already registered; choose another")
        with np_array():
            operator.register(op_name)(prop_class)
        for is_symbolic, (module, is_wanted) in modules.items():
            if is_wanted:
                setattr(module, op_name, as_function(op_name, is_symbolic))
        return prop_class

    return decorate
