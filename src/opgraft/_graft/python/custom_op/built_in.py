"""The four functions of `mx.np` that MXNet's graphs hold as `Custom` nodes."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy

from opgraft._arrays.promotion import as_shape
from opgraft._core.state import recording
from opgraft._core.types import broadcast_shapes
from opgraft._graft.python.custom_op.bases import Answer, CustomOp, CustomOpProp
from opgraft._operators.lookup import function_at

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from opgraft._arrays.handle import Handle
    from opgraft._core.device import Device
    from opgraft._core.types import Shape


class _Recorded(CustomOp):
    """A function of arrays, differentiated on a tape of its own."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def forward(self, is_train: int, req: list[str], in_data: Any, out_data: Any, aux: Any) -> None:
        self.inputs = [x.detach() for x in in_data]
        for x in self.inputs:
            x.attach_grad()
        with recording(training=bool(is_train)):
            self.result = self.function(*self.inputs)
        self.assign(out_data[0], req[0], self.result)

    def backward(
        self, req: list[str], out_grad: Any, in_data: Any, out_data: Any, in_grad: Any, aux: Any
    ) -> None:
        if self.result.dtype.kind in "fc" and self.result._array.origin():
            self.result.backward(out_grad[0], retain_graph=True)
        for target, request, x in zip(in_grad, req, self.inputs, strict=True):
            self.assign(target, request, x.grad)


class _BuiltIn(CustomOpProp):
    """One of `mx.np`'s functions, as the `Custom` node that MXNet writes for it."""

    def compute(self, *arrays: Handle) -> Handle:
        raise NotImplementedError

    def create_operator(
        self, ctx: Device, in_shapes: list[list[int]], in_dtypes: list[DTypeLike]
    ) -> CustomOp:
        return _Recorded(self.compute)


def _shape(text: str) -> Shape | None:
    lengths = ast.literal_eval(text)
    return None if lengths is None else as_shape(lengths)


class _EmptyLike(_BuiltIn):
    def __init__(
        self, dtype: str = "None", order: str = "C", subok: str = "False", shape: str = "None"
    ) -> None:
        super().__init__()
        # MXNet writes whatever `str` gives for the dtype, which may be "<class 'numpy.int32'>".
        name = dtype.removeprefix("<class '").removesuffix("'>").removeprefix("numpy.")
        self.dtype, self.shape = None if name == "None" else numpy.dtype(name), _shape(shape)

    def list_arguments(self) -> list[str]:
        return ["prototype"]

    def infer_shape(self, in_shape: list[list[int]]) -> Answer:
        return in_shape, [in_shape[0] if self.shape is None else self.shape], []

    def infer_type(self, in_type: list[DTypeLike]) -> Answer:
        return in_type, [in_type[0] if self.dtype is None else self.dtype], []

    def compute(self, *arrays: Handle) -> Handle:
        return function_at("np.empty_like")(*arrays, dtype=self.dtype, shape=self.shape)


class _Resize(_BuiltIn):
    def __init__(self, new_shape: str) -> None:
        super().__init__()
        self.new_shape = _shape(new_shape)

    def list_arguments(self) -> list[str]:
        return ["a"]

    def infer_shape(self, in_shape: list[list[int]]) -> Answer:
        return in_shape, [self.new_shape], []

    def compute(self, *arrays: Handle) -> Handle:
        return function_at("np.resize")(*arrays, self.new_shape)


class _UnravelIndex(_BuiltIn):
    def __init__(self, shape: str) -> None:
        super().__init__()
        self.shape = as_shape(ast.literal_eval(shape))

    def list_arguments(self) -> list[str]:
        return ["indices"]

    def infer_shape(self, in_shape: list[list[int]]) -> Answer:
        return in_shape, [(len(self.shape), *in_shape[0])], []

    def compute(self, *arrays: Any) -> Handle:
        places = function_at("np.unravel_index")(arrays[0].astype("int64"), self.shape)
        return function_at("np.stack")(places)


class _MultivariateNormal(_BuiltIn):
    def __init__(self, size: str = "None") -> None:
        super().__init__()
        self.size = _shape(size) or ()

    def list_arguments(self) -> list[str]:
        return ["mean", "cov"]

    def infer_shape(self, in_shape: list[list[int]]) -> Answer:
        mean, cov = map(tuple, in_shape)
        batch = broadcast_shapes(mean[:-1], cov[:-2])
        return in_shape, [(*self.size, *batch, *mean[-1:])], []

    def compute(self, *arrays: Handle) -> Handle:
        return function_at("np.random.multivariate_normal")(*arrays, size=self.size)


BUILT_IN_PROPS = {
    "empty_like_fallback": _EmptyLike,
    "resize_fallback": _Resize,
    "unravel_index_fallback": _UnravelIndex,
    "mvn_fallback": _MultivariateNormal,
}
