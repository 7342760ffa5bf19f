"""The two classes that the author of an operator derives from."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy
from numpy import ndarray

from opgraft._arrays.handle import Handle
from opgraft._arrays.promotion import as_array
from opgraft._core.errors import ArgumentError, KindError, MissingGradientError
from opgraft._core.state import state
from opgraft._core.storage import stored_as
from opgraft._core.types import Shape, broadcasts_to
from opgraft._core.write import write
from opgraft._graft.python.custom_op.call import UNSIZED
from opgraft._ops.elementwise import identity

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike

    from opgraft._core.device import Device

Answer = tuple[list[Any], ...]  # A list for the arguments, one for the outputs, and so on.


class CustomOp:
    """One call of an operator. What `forward` keeps on `self` is there for its `backward`."""

    __module__ = "opgraft.operator"
    _op_type = "the operator"  # The name that it was registered under.

    def forward(
        self, is_train: int, req: list[str], in_data: list[Any], out_data: list[Any], aux: list[Any]
    ) -> None:
        """Write the outputs. `in_data` is read-only; `aux` may be changed."""
        raise NotImplementedError(f"{self._op_type} needs a forward in {type(self).__name__}")

    def backward(
        self,
        req: list[str],
        out_grad: list[Any],
        in_data: list[Any],
        out_data: list[Any],
        in_grad: list[Any],
        aux: list[Any],
    ) -> None:
        """Write the gradient of each input whose `req` is not "null"."""
        raise MissingGradientError(
            f"{self._op_type} has no gradient. Define backward in {type(self).__name__}, or put "
            "BlockGrad on its inputs or its result"
        )

    def assign(self, dst: Any, req: str, src: ArrayLike) -> None:
        """Write `src` to `dst`, add it, or do nothing, as `req` says."""
        if req == "write" and type(src) is ndarray and isinstance(dst, Handle):
            # The usual case is NumPy's result as it is, while nothing is watching.
            buffer, fields = dst._array.buffer, state.__dict__
            is_watched = fields["recording"] or fields["tracer"] or buffer.shared
            is_plain = type(data := buffer.data) is ndarray and not dst._array.layout
            if is_plain and not is_watched and src.shape == data.shape and src.dtype is data.dtype:
                buffer.data = src.copy()
                buffer.version += 1
                return
        if req not in ("null", "write", "inplace", "add"):
            raise ArgumentError(f"req must be 'null', 'write', 'inplace' or 'add', not {req!r}")
        if req == "null":
            return
        if isinstance(dst, ndarray):
            dst[...] = dst + src if req == "add" else src
            return
        target = dst._array
        source = as_array(src, target.dtype)
        if req != "add" and source.actual_shape == target.actual_shape:
            write(target, source)
        elif target in UNSIZED:
            dst._array = stored_as(identity(source), target.stype)
        elif _fits(source.actual_shape, target.actual_shape):
            dst[...] = dst + src if req == "add" else src
        else:
            raise ArgumentError(
                f"{self._op_type} assigns shape {source.actual_shape} to an array of shape "
                f"{target.actual_shape}. An output has the shape that infer_shape gives it, and a "
                "gradient that of its input"
            )


def _fits(source: Shape, target: Shape) -> bool:
    return broadcasts_to(source, (1,) * (len(source) - len(target)) + target)


class CustomOpProp:
    """What an operator takes and gives. By default: one input, and one output just like it."""

    __module__ = "opgraft.operator"

    def __init__(self, need_top_grad: bool = True) -> None:
        self.need_top_grad_ = need_top_grad

    def list_arguments(self) -> list[str]:
        return ["data"]

    def list_outputs(self) -> list[str]:
        return ["output"]

    def list_auxiliary_states(self) -> list[str]:
        return []

    def infer_shape(self, in_shape: list[list[int]]) -> Answer:
        """The shapes of the arguments, outputs and states. -1 leaves a length to the values."""
        return in_shape, in_shape[:1] * len(self.list_outputs()), []

    def infer_type(self, in_type: list[DTypeLike]) -> Answer:
        """The dtypes of the arguments, the outputs and the states."""
        first = in_type[:1] or [numpy.float32]
        return in_type, first * len(self.list_outputs()), first * len(self.list_auxiliary_states())

    def infer_storage_type(self, in_stype: list[str]) -> Answer:
        """The storage types of the arguments, the outputs and the states."""
        self._require_dense(in_stype, "infer_storage_type")
        return (
            in_stype,
            ["default"] * len(self.list_outputs()),
            ["default"] * len(self.list_auxiliary_states()),
        )

    def infer_storage_type_backward(
        self,
        ograd_stype: list[str],
        in_stype: list[str],
        out_stype: list[str],
        igrad_stype: list[str],
        aux_stype: list[str],
    ) -> Answer:
        """The same five lists, with the storage in which backward takes or gives each array."""
        return (
            ["default"] * len(ograd_stype),
            in_stype,
            out_stype,
            ["default"] * len(igrad_stype),
            aux_stype,
        )

    def declare_backward_dependency(
        self, out_grad: list[int], in_data: list[int], out_data: list[int]
    ) -> list[int]:
        """The ids of the arrays that backward reads. The inputs left out are not kept."""
        return [*(out_grad if getattr(self, "need_top_grad_", True) else []), *in_data, *out_data]

    def create_operator(
        self, ctx: Device, in_shapes: list[list[int]], in_dtypes: list[DTypeLike]
    ) -> CustomOp:
        """A new `CustomOp`, for one call."""
        return CustomOp()

    def _require_dense(self, stypes: Sequence[str], method: str) -> None:
        if sparse := [stype for stype in stypes if stype != "default"]:
            raise KindError(
                f"{type(self).__name__} got a {sparse[0]} input; define its {method}, or convert "
                "the input with tostype('default')"
            )
