"""Operators written in Python."""

from __future__ import annotations

from collections.abc import Callable
from inspect import formatannotation
from typing import NamedTuple, TypeVar

from opgraft import ndarray as _ndarray  # noqa: F401  (Their names are taken.)
from opgraft._arrays.mode import mode
from opgraft._core.errors import KindError
from opgraft._core.homes import shelter as _shelter
from opgraft._export.mxnet.nodes import operator_named
from opgraft._graft.python.custom_op.bases import CustomOp, CustomOpProp
from opgraft._graft.python.custom_op.operator import PROPS
from opgraft._graft.python.decorated.decorator import _defined, custom_op
from opgraft._operators.table import OPERATORS
from opgraft.operator._older import NDArrayOp, NumpyOp, PythonOp

__all__ = [
    "CustomOp",
    "CustomOpProp",
    "NDArrayOp",
    "NumpyOp",
    "OperatorArguments",
    "PythonOp",
    "custom_op",
    "get_all_registered_operators",
    "get_operator_arguments",
    "register",
]
_Prop = TypeVar("_Prop", bound=type)


def register(reg_name: str) -> Callable[[_Prop], _Prop]:
    """Decorate a `CustomOpProp`, so that `Custom(..., op_type=reg_name)` calls its operator.

    The operator gets `mx.np` arrays if NumPy mode is on now or the class has `@use_np`, and
    `NDArray`s otherwise.
    """

    def decorate(prop_class: _Prop) -> _Prop:
        if not (isinstance(prop_class, type) and issubclass(prop_class, CustomOpProp)):
            raise KindError(f"register decorates a subclass of CustomOpProp, not {prop_class!r}")
        PROPS[reg_name] = (prop_class, mode.array or hasattr(prop_class, "_uses_np_array"))
        return prop_class

    return decorate


def get_all_registered_operators() -> list[str]:
    """The names of the built-in operators and of those registered here."""
    return sorted({*OPERATORS, *PROPS})


class OperatorArguments(NamedTuple):
    """How many parameters an operator has, and their names and types."""

    narg: int
    names: list[str]
    types: list[str]


def get_operator_arguments(op_name: str) -> OperatorArguments:
    """The parameters of the operator that a model file calls `op_name`."""
    operator = operator_named(op_name)
    parameters = operator.signature.parameters
    types = [
        "NDArray-or-Symbol"
        if name in operator.converters
        else formatannotation(parameter.annotation)
        for name, parameter in parameters.items()
    ]
    return OperatorArguments(len(parameters), list(parameters), types)


_shelter(__name__, _defined)
