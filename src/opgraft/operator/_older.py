"""The operators in Python that came before `CustomOp`. Each is run as one."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy

from opgraft._core.device import Device
from opgraft._core.errors import MissingGradientError
from opgraft._graft.python.custom_op.bases import Answer, CustomOp, CustomOpProp
from opgraft._graft.python.custom_op.operator import PROPS
from opgraft._interface.symbol import Symbol
from opgraft._operators.lookup import function_at

_numbers = itertools.count()


class PythonOp:
    """The base of `NumpyOp` and `NDArrayOp`. Calling one on symbols gives a symbol.

    The symbol refers to this object, so a file with it does not load in another process.
    """

    __module__ = "opgraft.operator"
    _takes_numpy = False

    def __init__(self, need_top_grad: bool = True) -> None:
        self.need_top_grad_ = need_top_grad

    def __call__(self, *args: Symbol, **kwargs: object) -> Symbol:
        return self.get_symbol(*args, **kwargs)

    def get_symbol(self, *args: Symbol, **kwargs: object) -> Symbol:
        """The operator applied to its arguments, given in order or by name."""
        op_type = f"{type(self).__name__}_{next(_numbers)}"
        PROPS[op_type] = type(op_type, (_Prop,), {"older": self}), False
        return function_at("nd.Custom", symbolic=True)(*args, op_type=op_type, **kwargs)

    def forward(self, in_data: list[Any], out_data: list[Any]) -> None:
        """Write the outputs in place. By default the first is a copy of the first input."""
        out_data[0][:] = in_data[0]

    def backward(
        self, out_grad: list[Any], in_data: list[Any], out_data: list[Any], in_grad: list[Any]
    ) -> None:
        """Write the inputs' gradients in place."""
        raise MissingGradientError(f"{type(self).__name__} has no gradient; define its backward")

    def infer_shape(self, in_shape: list[list[int]]) -> Answer:
        """The shapes of the arguments, and those of the outputs."""
        return in_shape, [in_shape[0]]

    def list_arguments(self) -> list[str]:
        return ["data"]

    def list_outputs(self) -> list[str]:
        return ["output"]

    def need_top_grad(self) -> bool:
        """Whether `backward` reads `out_grad`. That of a loss does not."""
        return self.need_top_grad_

    def declare_backward_dependency(
        self, out_grad: list[int], in_data: list[int], out_data: list[int]
    ) -> list[int]:
        """The ids of the arrays that `backward` reads."""
        return [*(out_grad if self.need_top_grad() else []), *in_data, *out_data]


class NumpyOp(PythonOp):
    """An operator whose `forward` and `backward` get NumPy's arrays. Prefer `custom_op`."""

    __module__ = "opgraft.operator"
    _takes_numpy = True


class NDArrayOp(PythonOp):
    """An operator whose `forward` and `backward` get `NDArray`s. Prefer `custom_op`."""

    __module__ = "opgraft.operator"


class _Prop(CustomOpProp):
    older: PythonOp

    def list_arguments(self) -> list[str]:
        return self.older.list_arguments()

    def list_outputs(self) -> list[str]:
        return self.older.list_outputs()

    def infer_shape(self, in_shape: list[list[int]]) -> Answer:
        return self.older.infer_shape(in_shape)

    def declare_backward_dependency(
        self, out_grad: list[int], in_data: list[int], out_data: list[int]
    ) -> list[int]:
        return self.older.declare_backward_dependency(out_grad, in_data, out_data)

    def create_operator(self, ctx: Device, in_shapes: object, in_dtypes: object) -> CustomOp:
        return _Call(self.older)


class _Call(CustomOp):
    def __init__(self, older: PythonOp) -> None:
        self.older = older

    def forward(
        self, is_train: int, req: list[str], in_data: list[Any], out_data: list[Any], aux: list[Any]
    ) -> None:
        results = self._blanks(out_data)
        self.older.forward(in_data=self._lent(in_data), out_data=results)
        self._deliver(out_data, req, results)

    def backward(
        self,
        req: list[str],
        out_grad: list[Any],
        in_data: list[Any],
        out_data: list[Any],
        in_grad: list[Any],
        aux: list[Any],
    ) -> None:
        results = self._blanks(in_grad)
        self.older.backward(
            out_grad=self._lent(out_grad),
            in_data=self._lent(in_data),
            out_data=self._lent(out_data),
            in_grad=results,
        )
        self._deliver(in_grad, req, results)

    def _lent(self, arrays: list[Any]) -> list[Any]:
        return [x.asnumpy() for x in arrays] if self.older._takes_numpy else arrays

    def _blanks(self, arrays: list[Any]) -> list[Any]:
        """These operators know nothing of `req`, so they write to arrays of their own."""
        if self.older._takes_numpy:
            return [numpy.zeros(x.shape, x.dtype) for x in arrays]
        return [x.zeros_like() for x in arrays]

    def _deliver(self, targets: list[Any], req: list[str], results: Sequence[Any]) -> None:
        for target, request, result in zip(targets, req, results, strict=True):
            self.assign(target, request, result)
