"""Calling operators on arrays that have types and no values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy

from opgraft._core.array import Array, run, zeros_of
from opgraft._core.buffer import Buffer
from opgraft._core.device import Device
from opgraft._core.dim import is_static
from opgraft._core.errors import UnsupportedError
from opgraft._core.op import Op
from opgraft._core.state import changed
from opgraft._core.tracer import Tracer
from opgraft._core.types import DYNAMIC, Attrs, Tensor, TensorType, type_of
from opgraft._graph.ir import Node, Value, lift, placeholder


def abstract_array(kind: TensorType) -> Array:
    return Array(Buffer(placeholder(kind)))


class TooManyOps(BaseException):
    """Ends a trial that takes too long. It is no `Exception`, which an operator might catch."""


class TypesOnly(Tracer[Array]):
    """The level under which an op gives its result's type instead of running."""

    def __init__(self, *, may_run: bool = True, most_ops: float = math.inf) -> None:
        super().__init__()
        self._ops_left = most_ops
        self.may_run = may_run  # Whether an op that has no type rule may be run on zeros.
        self.is_elementwise = True  # Every op so far was.

    def apply(self, op: Op, operands: Sequence[Tensor], attrs: Attrs, device: Device) -> Any:
        self._ops_left -= 1
        if self._ops_left < 0:
            raise TooManyOps
        self.is_elementwise &= op.elementwise or not operands
        data = [x.data if type(x) is Array else x for x in operands]
        if operands and not op.effects and not any(type(x) is Value for x in data):
            with changed(tracer=None):
                return run(op, operands, attrs, device)
        values = lift(data)
        # Official NumPy says only by running how its results are nested.
        is_official = op.opaque and not op.effects and op.infer is None
        observed = self._observe(op, data, attrs, device) if is_official else None
        try:
            node = Node(op, values, attrs, observed=observed)
        except UnsupportedError:
            if op.opaque:  # A user's code must not be run on made-up values.
                raise
            node = Node(op, values, attrs, observed=self._observe(op, data, attrs, device))
        arrays = [Array(Buffer(value, device)) for value in node.outputs]
        return arrays if op.multiple else arrays[0]

    def _observe(
        self, op: Op, data: Sequence[Any], attrs: Attrs, device: Device
    ) -> list[TensorType]:
        if not self.may_run:
            raise UnsupportedError(f"{op} must run to give a shape")
        return _types_on_zeros(op, data, attrs, device)

    def read(self, array: Array, how: str) -> None:
        if type(array.buffer.data) is Value:
            raise UnsupportedError(f"the result depends on values, which it reads with {how}")


def _types_on_zeros(op: Op, data: Sequence[Any], attrs: Attrs, device: Device) -> list[TensorType]:
    """The types that `op` gives for zeros. Its lengths count only if values cannot change them."""
    if not all(is_static(*x.shape) for x in data if type(x) is Value):
        raise UnsupportedError(f"{op} must run to give a shape, and its input's depends on values")
    operands = [Array(Buffer(zeros_of(x.type))) if type(x) is Value else x for x in data]
    try:
        with changed(tracer=None):
            result = run(op, operands, attrs, device)
    except numpy.linalg.LinAlgError as error:
        raise UnsupportedError(f"{op} must run to give a shape, and cannot on zeros") from error
    types = [type_of(array.data) for array in (result if op.multiple else [result])]
    return types if op.fixed_shapes else [t._replace(shape=(DYNAMIC,) * t.ndim) for t in types]
