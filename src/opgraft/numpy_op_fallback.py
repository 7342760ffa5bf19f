"""Registering a `CustomOpProp` as a function of `mx.np`, and the four that MXNet's graphs name."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as _onp

from opgraft import autograd, numpy, operator, symbol
from opgraft._arrays.mode import np_array
from opgraft._arrays.promotion import as_shape
from opgraft._core.errors import ArgumentError
from opgraft._core.types import broadcast_shapes
from opgraft._graft.python.custom_op.operator import PROPS
from opgraft._operators.lookup import function_at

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
                setattr(module, op_name, _function(op_name, prop_class, is_symbolic))
        return prop_class

    return decorate


def _function(op_name: str, prop_class: type, is_symbolic: bool) -> Callable[..., Any]:
    custom = function_at("npx.custom", symbolic=is_symbolic)

    def function(*args: Any, **kwargs: Any) -> Any:
        return custom(*args, op_type=op_name, **kwargs)

    function.__name__ = function.__qualname__ = op_name
    function.__doc__ = prop_class.__doc__
    return function


class _Recorded(operator.CustomOp):
    """A function of arrays, differentiated on a tape of its own."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def forward(self, is_train: Any, req: Any, in_data: Any, out_data: Any, aux: Any) -> None:
        self.inputs = [x.detach() for x in in_data]
        for x in self.inputs:
            x.attach_grad()
        with autograd.record(train_mode=bool(is_train)):
            self.result = self.function(*self.inputs)
        self.assign(out_data[0], req[0], self.result)

    def backward(
        self, req: Any, out_grad: Any, in_data: Any, out_data: Any, in_grad: Any, aux: Any
    ) -> None:
        if self.result.dtype.kind in "fc" and self.result._array.origin():
            self.result.backward(out_grad[0], retain_graph=True)
        for target, request, x in zip(in_grad, req, self.inputs, strict=True):
            self.assign(target, request, x.grad)


class _BuiltIn(operator.CustomOpProp):
    """One of `mx.np`'s functions, as the `Custom` node that MXNet writes for it."""

    def compute(self, *arrays: Any) -> Any:
        raise NotImplementedError

    def create_operator(self, ctx: Any, in_shapes: Any, in_dtypes: Any) -> operator.CustomOp:
        return _Recorded(self.compute)


def _shape(text: str) -> Any:
    lengths = ast.literal_eval(text)
    return None if lengths is None else as_shape(lengths)


@register("empty_like_fallback")
class _EmptyLike(_BuiltIn):
    def __init__(
        self, dtype: str = "None", order: str = "C", subok: str = "False", shape: str = "None"
    ) -> None:
        super().__init__()
        # MXNet writes whatever `str` gives for the dtype, which may be "<class 'numpy.int32'>".
        name = dtype.removeprefix("<class '").removesuffix("'>").removeprefix("numpy.")
        self.dtype, self.shape = None if name == "None" else _onp.dtype(name), _shape(shape)

    def list_arguments(self) -> list[str]:
        return ["prototype"]

    def infer_shape(self, in_shape: Any) -> Any:
        return in_shape, [in_shape[0] if self.shape is None else self.shape], []

    def infer_type(self, in_type: Any) -> Any:
        return in_type, [in_type[0] if self.dtype is None else self.dtype], []

    def compute(self, *arrays: Any) -> Any:
        return numpy.empty_like(*arrays, dtype=self.dtype, shape=self.shape)


@register("resize_fallback")
class _Resize(_BuiltIn):
    def __init__(self, new_shape: str) -> None:
        super().__init__()
        self.new_shape = _shape(new_shape)

    def list_arguments(self) -> list[str]:
        return ["a"]

    def infer_shape(self, in_shape: Any) -> Any:
        return in_shape, [self.new_shape], []

    def compute(self, *arrays: Any) -> Any:
        return numpy.resize(*arrays, self.new_shape)


@register("unravel_index_fallback")
class _UnravelIndex(_BuiltIn):
    def __init__(self, shape: str) -> None:
        super().__init__()
        self.shape = _shape(shape)

    def list_arguments(self) -> list[str]:
        return ["indices"]

    def infer_shape(self, in_shape: Any) -> Any:
        return in_shape, [(len(self.shape), *in_shape[0])], []

    def compute(self, *arrays: Any) -> Any:
        return numpy.stack(numpy.unravel_index(arrays[0].astype("int64"), self.shape))


@register("mvn_fallback")
class _MultivariateNormal(_BuiltIn):
    def __init__(self, size: str = "None") -> None:
        super().__init__()
        self.size = _shape(size) or ()

    def list_arguments(self) -> list[str]:
        return ["mean", "cov"]

    def infer_shape(self, in_shape: Any) -> Any:
        mean, cov = map(tuple, in_shape)
        batch = broadcast_shapes(mean[:-1], cov[:-2])
        return in_shape, [(*self.size, *batch, *mean[-1:])], []

    def compute(self, *arrays: Any) -> Any:
        return numpy.random.multivariate_normal(*arrays, size=self.size)
